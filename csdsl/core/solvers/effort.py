"""How much a certificate may spend: by default, about what the rest of the solve did.

The work is estimated from sizes and never read off the clock, so that a seed fixes the certificate too.
"""

from csdsl.core.problem import Effort, Objective, Sampling
from csdsl.core.solvers.greedy.search import step_entries
from csdsl.runtime import thresholds

_DELTA_SHARE = 0.2  # of the value's `delta`: the chance that a sampled bound may be false
_WORK_PER_STEP_ENTRY = 10  # A step passes over its entries several times.
_STEPS_PER_PROBE = 3  # in the search and the polish
_SETUP_STEPS = 100  # Storing a covariance takes as long as so many first uses of a candidate.
_WORK_PER_KERNEL_ENTRY = 30


def certificate_effort(
    objective: Objective, search: Sampling, n_probes: int, n_valued: int, delta: float, is_thorough: bool
) -> Effort:
    """Return the effort for a plan of so many probes, which was valued on `n_valued` scenarios."""
    searching = (
        _STEPS_PER_PROBE * n_probes * step_entries(objective, search)
        + _SETUP_STEPS * objective.first_use_cost
    )
    valuing = min(n_valued * objective.value_work(n_probes, 1), thresholds.VALUE_WORK)
    work = thresholds.LEAST_BOUND_WORK + _WORK_PER_STEP_ENTRY * searching + _WORK_PER_KERNEL_ENTRY * valuing
    if is_thorough:
        work = max(work, thresholds.THOROUGH_BOUND_WORK)
    return Effort(work, is_thorough, _DELTA_SHARE * delta, search.seed)
