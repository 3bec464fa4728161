"""One cooling of a plan on the sketch, by the Gibbs sampler.

A move takes a probe out, or none, and draws a candidate, or none, in proportion to exp(energy / temperature), where

    energy = sketched gain - slope * price - weight * breaches

The largest of energy + temperature * Gumbel noise is such a draw. Caps, minimums and spacing are soft at first, and
their weight rises until they are walls. The slope rises while the plan spends too much, and falls otherwise. A fee
starts spread over its owner's probes, so that a first probe can afford it, and is gathered as the plan cools.
The least of several parts starts soft too.
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.goals import Incumbent
from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.polish.sketch.model import Sketch
from csdsl.core.solvers.polish.sketch.tally import Tally
from csdsl.runtime.arrays import Floats, soft_least
from csdsl.runtime.progress import advance

_STAGES = 40
_WALLED_STAGES = 3  # the last ones, in which nothing may be breached or overspent
_ANCHORED_STAGES = (20, 32)  # Before these, the values of several parts are set right.
_GATHERED_STAGE = 25  # From this one on, the pay is the true one.
# At the first stage and the last, as multiples of the mean loss from taking a probe out:
_TEMPERATURES = (0.15, 0.008)
_WEIGHTS = (0.15, 10)
_WALL = 1e3
_BAR = 1e9
_SOFTNESSES = (0.15, 0.015)  # as shares of a good plan's value
_BIRTH_SHARE = 0.05  # of the moves take no probe out
_SLOPE_STEP = 1.02
_SLOPE_RANGE = (1e-3, 30)  # times the mean loss over the mean price
_NOISE_LENGTH = 4  # times the candidates. Each move takes a random stretch of it.


class Cooled(NamedTuple):
    """Where a cooling ended. The plan may break constraints."""

    plan: Selection
    slope: float  # what a unit of cost was worth


class _Stage(NamedTuple):
    temperature: float
    weight: float
    softness: float
    is_walled: bool


class Chain:
    """A plan on the sketch. Each cooling melts what the last one left."""

    def __init__(
        self, greedy: Greedy, sketch: Sketch, start: Incumbent, mean_loss: float, random: np.random.Generator
    ) -> None:
        self._feasible_set = feasible_set = greedy.feasible_set
        self._sketch = sketch
        self._random = random
        self._tally = Tally(greedy, sketch)
        for probe in start.plan:
            if probe not in feasible_set.required:
                self._tally.add(probe)
        self._n_places = feasible_set.max_size - len(feasible_set.required)
        self._n_probes = len(start.plan)
        self._has_parts = len(sketch.single_gains) > 1
        self._mean_loss = mean_loss
        self._stages = _stages(mean_loss, start.value or mean_loss)

        usual_slope = mean_loss * len(start.plan) / (self._tally.cost or 1)
        cost_weight = greedy.problem.goal.cost_weight
        self._least_slope = cost_weight or _SLOPE_RANGE[0] * usual_slope
        self._most_slope = max(self._least_slope, _SLOPE_RANGE[1] * usual_slope)
        self._slope = cost_weight or usual_slope

    def cool(self, n_moves: int, allowance: float) -> Cooled:
        """Make about so many moves, towards a plan that costs at most the allowance."""
        tally = self._tally
        spread_pay = self._spread_pay()
        true_pay = self._feasible_set.pricing.steps
        noise = self._random.gumbel(size=_NOISE_LENGTH * self._feasible_set.size).astype(np.float32)
        for number, stage in enumerate(self._stages):
            advance("polishing", number, _STAGES)
            if len(true_pay) and number <= _GATHERED_STAGE:
                tally.set_pay(spread_pay + (true_pay - spread_pay) * number / _GATHERED_STAGE)
            if self._has_parts and number in _ANCHORED_STAGES:
                self._sketch.anchor(tally.probes, np.exp(tally.log_gains))
            self._run(stage, 1 + n_moves // _STAGES, allowance, noise * stage.temperature)
        return Cooled((*self._feasible_set.required, *tally.probes), self._slope)

    def _spread_pay(self) -> Floats:
        """Return the steps of pay, with those that fall replaced by their mean over a random number of probes."""
        pricing = self._feasible_set.pricing
        if not pricing.has_pay:
            return pricing.steps
        n_shared = int(self._n_probes ** self._random.uniform(0.5, 1))
        means = pricing.least_mean_pay(np.zeros(0, int), n_shared)
        falls = np.isin(pricing.step_groups, pricing.groups[pricing.has_falling_pay])
        return np.where(falls, means[pricing.step_groups], pricing.steps)

    def _run(self, stage: _Stage, n_moves: int, allowance: float, noise: Floats) -> None:
        tally = self._tally
        size = self._feasible_set.size
        weights = np.array([stage.weight, 0, _BAR * self._mean_loss], np.float32)  # of the tally's burdens
        leaving_shares = self._random.uniform(-_BIRTH_SHARE, 1, n_moves).tolist()
        offsets = self._random.integers(1, len(noise) - size + 1, size=n_moves).tolist()
        for leaving_share, offset in zip(leaving_shares, offsets, strict=True):
            if leaving_share >= 0 and tally.probes:
                tally.remove(int(leaving_share * len(tally.probes)))
            if len(tally.probes) >= self._n_places:
                continue
            weights[1] = self._slope
            energies = self._gains(stage.softness)
            energies -= weights @ tally.burdens
            energies += noise[offset : offset + size]
            if stage.is_walled:
                energies[tally.prices > allowance - tally.cost] = -np.inf
            candidate = int(energies.argmax())
            if energies[candidate] > noise[offset - 1]:  # That is the noise of adding none.
                tally.add(candidate)
            if not stage.is_walled:
                slope = self._slope * _SLOPE_STEP if tally.cost > allowance else self._slope / _SLOPE_STEP
                self._slope = min(max(slope, self._least_slope), self._most_slope)

    def _gains(self, softness: float) -> Floats:
        """Return what each candidate would add to the one part, or to the soft least of several."""
        gains = np.exp(self._tally.log_gains)
        if not self._has_parts:
            return gains[0]
        values = self._sketch.values(self._tally.probes, gains).astype(np.float32)[:, None]
        gains += values
        return soft_least(gains, softness) - soft_least(values, softness)


def _stages(mean_loss: float, value: float) -> list[_Stage]:
    is_walled = np.arange(_STAGES) >= _STAGES - _WALLED_STAGES
    temperatures = mean_loss * np.geomspace(*_TEMPERATURES, _STAGES)
    weights = mean_loss * np.where(is_walled, _WALL, np.geomspace(*_WEIGHTS, _STAGES))
    softnesses = abs(value) * np.geomspace(*_SOFTNESSES, _STAGES)
    columns = (temperatures, weights, softnesses, is_walled)
    return [_Stage(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
