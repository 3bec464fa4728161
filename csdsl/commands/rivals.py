"""The plans that a given one is compared with: they keep the same constraints, and spend no more."""

from dataclasses import replace

import numpy as np

from csdsl.compiler.compiled import CompiledModel
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint
from csdsl.core.problem import Sampling, Selection, Stream
from csdsl.core.solvers.random_plans import plan_by_priority, random_priorities
from csdsl.runtime.arrays import Bools

RANDOM_PLANS = 20
# A rough value needs only a sample of the targets, which is smaller for a longer plan.
_SAMPLED_PAIRS = 700_000  # the most pairs of a probe and a target
_SAMPLE_STEP = 1_000  # targets; the sample is a whole multiple of this
_MAX_SAMPLE = 20_000  # targets
_DRAW_WORK = 0.1  # kernel entries, for each candidate in each step of drawing a random plan
_STREAM_STRIDE = 1000  # between the streams of random plans, which keeps them clear of every other `Stream`


def random_plans(
    compiled: CompiledModel, plan: Selection, seed: int, count: int = RANDOM_PLANS
) -> list[Selection]:
    """Return random plans that are comparable with this one."""
    comparable = comparable_plans(compiled, plan)
    is_idle = _not_in_timetable(compiled)
    priorities = (random_priorities(comparable.size, seed, number) for number in range(1, count + 1))
    return [plan_by_priority(comparable, each - is_idle) for each in priorities]


def drawing_work(compiled: CompiledModel, n_probes: int) -> float:
    """Return the work of drawing one random plan of this length, in kernel entries."""
    return n_probes * compiled.feasible_set.size * _DRAW_WORK


def rough_target_count(n_probes: int) -> int:
    """Return the most targets on which plans of this length are roughly valued."""
    n_targets = _SAMPLED_PAIRS // max(1, n_probes)
    return int(np.clip(n_targets - n_targets % _SAMPLE_STEP, _SAMPLE_STEP, _MAX_SAMPLE))


def rival_sampling(n_scenarios: int, seed: int, number: int) -> Sampling:
    """Return scenarios of its own for the random plan of this number. Few will do, as the errors average out."""
    return Sampling(n_scenarios, seed, Stream.BASELINE + _STREAM_STRIDE * number)


def _not_in_timetable(compiled: CompiledModel) -> Bools:
    """Mark the candidates that a timetable shows to give no reading. Nobody would pick one, even at random."""
    is_idle = np.zeros(compiled.candidates.size, bool)
    for each in compiled.candidates.pools:
        if each.pool.kind.itineraries:
            is_idle[each.indices] = (compiled.cache.landings(each.pool).chance.sum(axis=1) == 0)[each.rows]
    return is_idle


def comparable_plans(compiled: CompiledModel, plan: Selection) -> LinearFeasibleSet:
    """Return the plans within the constraints, and within the plan's cost or, if cost is no matter, its length."""
    feasible_set = compiled.feasible_set
    cost = feasible_set.cost(plan)
    if cost > 0 and (feasible_set.budgeted.any() or compiled.solver_goal.priced):
        allowance = LinearConstraint.on_all("budget", feasible_set.size, cost)
    else:
        allowance = LinearConstraint.on_all("count", feasible_set.size, len(plan))
    constraints = [_raised_to(allowance, constraint) for constraint in feasible_set.constraints]
    comparable = LinearFeasibleSet([*constraints, allowance], feasible_set.pricing, feasible_set.spacings)
    # The plan may spend too little to meet the minimums.
    return feasible_set if comparable.completion(()) is None else comparable


def _raised_to(allowance: LinearConstraint, constraint: LinearConstraint) -> LinearConstraint:
    """Return the constraint, raised to the allowance if it limits the same total.

    A plan made elsewhere may spend more than the model allows, and its rivals then may too. A ban stays.
    """
    n_rows, n_candidates = constraint.members.shape
    is_total = n_rows == 1 and constraint.members.nnz == n_candidates
    if constraint.kind == allowance.kind and is_total and constraint.upper[0]:
        return replace(constraint, upper=np.maximum(constraint.upper, allowance.upper))
    return constraint
