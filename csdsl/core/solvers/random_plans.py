"""Feasible plans by chance or by a simple rule, as baselines for others."""

import numpy as np

from csdsl.core.problem import FeasibleSet, Selection, Stream
from csdsl.runtime.arrays import Floats


def random_plan(feasible_set: FeasibleSet, seed: int, number: int = 0) -> Selection:
    """Return a seed's plan of this number: the minimums met at random, then all that fits in random order."""
    return plan_by_priority(feasible_set, random_priorities(feasible_set.size, seed, number))


def random_priorities(n_candidates: int, seed: int, number: int) -> Floats:
    """Return the priorities of a seed's random plan of this number."""
    return np.random.default_rng([seed, Stream.BASELINE, number]).random(n_candidates)


def plan_by_priority(feasible_set: FeasibleSet, priorities: Floats) -> Selection:
    """Meet the minimums, and then take all that fits, from the highest priority down. Each is below 1."""
    plan = feasible_set.required
    if reserve := feasible_set.reserve:
        # Negative weights keep the completion from taking more than the minimums need.
        preferred_reserve = feasible_set.completion(plan, priorities - 1, reserve) or reserve
        plan += feasible_set.trimmed(plan, preferred_reserve)
    while (allowed := feasible_set.allowed(plan)).any():
        plan += (int(np.argmax(np.where(allowed, priorities, -np.inf))),)
    return plan
