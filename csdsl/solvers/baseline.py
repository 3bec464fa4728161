"""Random feasible plans, to set others against."""

import numpy as np

from csdsl.problem import Limits, Plan, Stream


def random_plan(limits: Limits, seed: int, number: int = 0, size: int | None = None) -> Plan:
    """Probes in random order, each taken if it fits, up to `size` of them."""
    keys = np.random.default_rng([seed, Stream.BASELINE, number]).random(limits.size)
    plan = limits.required
    if not limits.feasible(plan):
        plan += limits.trimmed(plan, limits.completion(plan, keys - 1) or ())
    while (size is None or len(plan) < size) and (allowed := limits.allowed(plan)).any():
        plan += (int(np.argmax(np.where(allowed, keys, -1))),)
    return plan
