"""How many scenarios a statement needs.

Errors are shares of the objective's range. The mean of N independent scenarios is more than e above its
expectation with probability at most exp(-2 N e^2), and likewise below: Hoeffding (1963), "Probability
inequalities for sums of bounded random variables".
"""

import math

from csdsl.core.problem import Objective, Sampling, Stream
from csdsl.runtime import thresholds

# The fast search takes the scenarios that would value one plan to this error, or fewer if they are dear,
# but never fewer than this many.
_FAST_EPSILON = 0.1
_MIN_FAST_SAMPLES = 16
_MIN_LONG_PLAN_SAMPLES = 4  # or this many, where each gain is already a mean over the landings of many probes
_MIN_VALUE_SAMPLES = 4  # however dear they are
_LONG_PLAN_COST_RATIO = 20  # of the earlier probes' part of a step to the sites' part


def value_samples(epsilon: float, delta: float) -> int:
    """Return N = ln(2 / delta) / (2 epsilon^2), rounded up.

    The mean for one plan, chosen beforehand, is then within epsilon of its value with probability 1 - delta.
    """
    return math.ceil(math.log(2 / delta) / (2 * epsilon**2))


def affordable_epsilon(scenario_work: float, delta: float) -> float:
    """Return the error of a value on as many scenarios as can be afforded, if each takes so many kernel entries."""
    samples = max(_MIN_VALUE_SAMPLES, thresholds.DRIVE_BY_VALUE_WORK // max(scenario_work, 1))
    return math.sqrt(math.log(2 / delta) / (2 * samples))


def value_sampling(
    objective: Objective, epsilon: float, delta: float, seed: int, stream: int = Stream.VALUE
) -> Sampling:
    """Return fresh scenarios on which to value a plan. Separately sampled means split delta between them."""
    delta_each = delta / max(1, objective.n_sampled_means)
    return Sampling(value_samples(epsilon, delta_each), seed, stream, delta=delta_each)


def is_long_plan(objective: Objective, n_probes: int) -> bool:
    """Return whether a step's cost lies mostly in the earlier probes of a plan this long, and is high."""
    history_cost = objective.mean_step_cost(n_probes) - objective.step_cost
    return history_cost > max(
        _LONG_PLAN_COST_RATIO * objective.step_cost, thresholds.FEW_SCENARIOS_HISTORY_COST
    )


def fast_samples(delta: float, step_cost: float, is_long: bool = False) -> int:
    """Return the number of scenarios for `search = fast`, where `is_long` comes from `is_long_plan`."""
    affordable = int(thresholds.FAST_SEARCH_MAX_ENTRIES / max(step_cost, 1))
    fewest = _MIN_LONG_PLAN_SAMPLES if is_long else _MIN_FAST_SAMPLES
    return min(value_samples(_FAST_EPSILON, delta), max(fewest, affordable))


def proven_samples(factor: float, candidates: int, max_size: int, epsilon: float, delta: float) -> int:
    """Return the number of scenarios for `search = proven`: the least whose `slack` is at most epsilon."""
    return math.ceil(slack(factor, candidates, max_size, 1, delta) ** 2 / epsilon**2)


def slack(factor: float, candidates: int, max_size: int, samples: int, delta: float) -> float:
    """Return what a solver's guarantee loses when it sees only a sample of N scenarios.

    With probability 1 - delta, a plan that keeps the factor on the sample has a true value of at least
    factor * optimum - slack, where

        slack = factor * e1 + e2,    e1 = sqrt(ln(2 / delta) / 2N),    e2 = sqrt(ln(2 M / delta) / 2N).

    The sample underrates the best plan by at most e1. The chosen plan depends on the sample, so e2 must bound
    the overrating of all M plans at once, by the union bound. Each statement takes half of delta.
    """
    log_confidence = math.log(2 / delta)
    log_plans = _log_subsets(candidates, max_size)
    at_one_sample = factor * math.sqrt(log_confidence) + math.sqrt(log_confidence + log_plans)
    return at_one_sample / math.sqrt(2 * samples)


def _log_subsets(n: int, max_size: int) -> float:
    """Return ln M, where M is the sum of C(n, k) for k up to `max_size`. M itself may overflow."""
    sizes = range(min(max_size, n) + 1)
    log_terms = [math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) for k in sizes]
    largest = max(log_terms)
    return largest + math.log(sum(math.exp(term - largest) for term in log_terms))
