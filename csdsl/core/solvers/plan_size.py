"""How long a plan will be when its goal, and no constraint, decides that."""

from dataclasses import replace

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint
from csdsl.core.problem import Problem, Sampling
from csdsl.core.solvers.greedy.search import Search, SearchPasses

_PILOT_SCENARIOS = 4
_PILOT_BYTES = 5e8  # the memory that the pilot's probes may take
_LEEWAY = 1.5  # Other passes and other scenarios may give a plan that is longer by this factor.
_SPARE_PROBES = 5


def likely_size(problem: Problem, feasible_set: LinearFeasibleSet) -> int:
    """Return a number of probes that the plan is unlikely to pass, from one greedy pass on a few scenarios."""
    objective = problem.objective
    scenarios = _PILOT_SCENARIOS if objective.n_sampled_means else 1
    cap = feasible_set.max_size
    while objective.memory_bytes(scenarios, cap) - objective.memory_bytes(scenarios, 0) > _PILOT_BYTES:
        cap = cap * 3 // 4
    capped = feasible_set.with_constraint(LinearConstraint.on_all("count", feasible_set.size, cap))
    if capped.quick_completion(()) is None:
        return feasible_set.max_size
    pilot = Search(
        replace(problem, feasible_set=capped), Sampling(scenarios, stratified=True), SearchPasses()
    )
    n_probes = len(pilot.first_pass().plan)
    if n_probes >= cap:
        return feasible_set.max_size
    return min(feasible_set.max_size, int(_LEEWAY * n_probes) + _SPARE_PROBES)
