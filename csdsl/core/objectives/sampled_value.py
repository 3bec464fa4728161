"""A utility's mean over fresh scenarios, with its interval. Dear scenarios are scored only until that is narrow."""

import math

import numpy as np

from csdsl.core.objectives.betting import betting_interval
from csdsl.core.objectives.utility import Utility
from csdsl.core.problem import Sampling, ValueInterval
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.cluster import cluster_map

# The most scenarios in one task, and the most kernel entries. No result may depend on the number of workers.
_SCENARIOS_PER_BATCH = 256
_BATCH_WORK = 3e7
_SPARE_SCENARIOS = 1.2  # The first try takes so many times the fewest scenarios that could meet a tolerance,
_SCENARIO_GROWTH = 1.5  # and each further try so many times those of the last.
_SCORE_ROUNDING = 1e-6  # as a share of the range: a scenario may be scored in single precision


def sampled_value(utility: Utility, landed: Ints, sampling: Sampling) -> ValueInterval:
    """Return the value from the first few, or all, of the scenarios `landed` (scenarios, probes)."""
    scenario_work = max(utility.value_work(landed.shape[1], 1), 1)
    batch_size = math.ceil(min(_BATCH_WORK / scenario_work, _SCENARIOS_PER_BATCH))
    n_planned = n_wanted = _planned_scenarios(scenario_work, sampling)
    scores = np.zeros(0)
    while True:
        scores = np.append(scores, _scores(utility, landed[:n_wanted], len(scores), batch_size, sampling))
        low, high = betting_interval(scores, sampling.delta, n_planned)
        mean = float(scores.mean())
        is_narrow = max(mean - low, high - mean) <= sampling.tolerance
        if is_narrow or len(scores) == sampling.count:
            break
        n_wanted = min(sampling.count, math.ceil(_SCENARIO_GROWTH * len(scores)))
    return ValueInterval(
        estimate=utility.max_value * mean,
        low=float(utility.max_value * max(low - _SCORE_ROUNDING, 0)),
        high=float(utility.max_value * min(high + _SCORE_ROUNDING, 1)),
        samples=len(scores),
    )


def _planned_scenarios(scenario_work: float, sampling: Sampling) -> int:
    """Return all scenarios or, if they are dear, those that can be afforded or that the tolerance needs."""
    if not sampling.tolerance or not sampling.delta:
        return sampling.count
    affordable = thresholds.VALUE_WORK / scenario_work
    # Even scores that never vary take about so many.
    fewest = math.log(2 / sampling.delta) / sampling.tolerance
    return math.ceil(min(sampling.count, max(affordable, _SPARE_SCENARIOS * fewest)))


def _scores(utility: Utility, landed: Ints, first: int, batch_size: int, sampling: Sampling) -> Floats:
    """Return the values of the scenarios from the `first` on, as shares of the range."""
    unscored = landed[first:]
    # The fourth number sets a batch's seed apart from those with which the probes' outcomes are drawn.
    batches = [
        (unscored[chunk], (sampling.seed, sampling.stream, first + chunk.start, 1))
        for chunk in chunks(len(unscored), 1, batch_size)
    ]
    values = np.concatenate(cluster_map(_batch_values, utility, batches, "evaluating"))
    return np.clip(values / (utility.max_value or 1), 0, 1)


def _batch_values(utility: Utility, batch: tuple[Ints, tuple[int, ...]]) -> Floats:
    landed, seed = batch
    return utility.values(landed, seed)
