"""Which kinds of polish a plan gets, and for how many steps."""

from csdsl.core.goals import Cover
from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.search import Search
from csdsl.core.solvers.polish.annealing import anneal
from csdsl.core.solvers.polish.local_search import improve_locally
from csdsl.core.solvers.polish.sketch.trials import improve_by_sketch
from csdsl.core.solvers.polish.walk.rounds import walk
from csdsl.runtime import thresholds

_SATURATED_SHARE = 0.995  # of the range: a plan with this value has too little left to gain
_REACHABLE_SHARE = 0.7  # of a target: a plan with less is too far from it
_SKETCHED_CANDIDATES = 50  # With fewer, a walk alone soon meets the best plan.
_SHORT_PLAN = 30  # probes
_LONG_PACKING = 70
_LONG_PLAN = 100
_PACKED_SHARE = 0.7  # of the candidates, which a packing rules out
_WANTED_STEPS_PER_PROBE = 20  # A walk may take these if they are more than its usual steps,
_LONGEST_WALK = 5  # but no more than this many times those.
# Towards so many probes that allowance shrinks to none, since good luck and bad even out in a long plan.
_UNSTRETCHED_PLAN = 300
# A walk after a sketch takes these shares of its steps. Where the weakest spot sets the value, more is left to find.
_SHARE_AFTER_SKETCH = 0.25
_RUGGED_SHARE = 0.5
_LEAST_STEPS_AFTER_SKETCH = 10  # for each probe. A shorter walk would not catch up with the sketch.
_LEAST_STEPS_PER_PROBE = 3  # A shorter walk could not cool.


def improve_packing(search: Search, plan: Selection) -> Selection | None:
    """Return a better plan from the sketch alone, if this one is a long packing. Swaps and walks hardly move those."""
    is_packing = len(plan) > _LONG_PACKING and search.crowded_share(plan) > _PACKED_SHARE
    if not is_packing or search.problem.objective.is_rugged:
        return None
    sketched = improve_by_sketch(search, plan, int(_walk_steps(search, plan)))
    return None if sketched == plan else sketched


def improve_by_walk(search: Search, plan: Selection) -> Selection:
    """Return a plan that is at least as good, by a sketch and a walk if swaps are known to stall on such problems."""
    n_steps = int(_walk_steps(search, plan))
    if n_steps <= _LEAST_STEPS_PER_PROBE * len(plan):
        return plan
    if _is_sketched(search, plan) and (sketched := improve_by_sketch(search, plan, n_steps)) is not None:
        plan = sketched
        share = _RUGGED_SHARE if search.problem.objective.is_rugged else _SHARE_AFTER_SKETCH
        n_steps = int(share * n_steps)
        if n_steps <= _LEAST_STEPS_AFTER_SKETCH * len(plan):
            return plan
    walked = walk(search, plan, n_steps)
    # Otherwise the walk has judged its plans more surely than local search would.
    has_true_values = not search.problem.objective.is_steered and not search.problem.objective.n_sampled_means
    return improve_locally(search, walked) if walked != plan and has_true_values else walked


def improve_by_swaps(search: Search, plan: Selection) -> Selection:
    """Return a plan that is at least as good, by annealing where that applies, and then by local search."""
    if search.takes_shortlists:
        return plan  # Only a few of its probes could be tried, each against all candidates.
    problem = search.problem
    annealed = anneal(problem, plan, search.sampling)
    if annealed.plan != plan:
        plan = problem.best_of(problem.exact_incumbent(plan), problem.exact_incumbent(annealed.plan)).plan
    # Without prices, local search on a long plan would only repeat the swaps that annealing has tried.
    is_settled = annealed.settled and plan == annealed.plan
    is_long = len(plan) > thresholds.POLISH_AFTER_ANNEALING_MAX_PROBES
    if is_settled and is_long and not search.greedy.prices(()).any():
        return plan
    # With them it could still put two probes in one's place, which counts for little among very many.
    if is_settled and len(plan) > _LONG_PLAN and problem.goal.priced:
        return plan
    return improve_locally(search, plan)


def _is_sketched(search: Search, plan: Selection) -> bool:
    """Return whether the constraints or the goal make the choice hard, and not the objective alone."""
    problem = search.problem
    if problem.feasible_set.size < _SKETCHED_CANDIDATES:
        return False
    if isinstance(problem.goal, Cover) or problem.feasible_set.spacings or search.greedy.is_bundled.any():
        return True
    if problem.objective.is_rugged:
        return problem.objective.has_rough_gains
    return search.is_hemmed_in(plan) or _is_short_and_chancy(search, plan)


def _is_short_and_chancy(search: Search, plan: Selection) -> bool:
    """No table of swaps has annealed a plan whose probes land by chance. Each probe of a short one matters."""
    objective = search.problem.objective
    is_chancy = objective.n_sampled_means > 0 and not objective.is_steered and not search.passes.rotation
    return is_chancy and len(plan) <= _SHORT_PLAN


def _walk_steps(search: Search, plan: Selection) -> float:
    """Return many steps where swaps often stall more than 1% from the best plan, and few where they seldom do."""
    problem = search.problem
    feasible_set = problem.feasible_set
    is_cover = isinstance(problem.goal, Cover)
    if is_cover or problem.objective.is_rugged or feasible_set.spacings or search.greedy.is_bundled.any():
        if is_cover and not problem.reaches_target(search.state_at(plan).value / _REACHABLE_SHARE):
            return 0
        if not problem.goal.priced and search.state_at(plan).value >= _SATURATED_SHARE * problem.max_value:
            return 0
        return _stretched(search.affordable_steps(thresholds.LONG_WALK_ENTRIES, len(plan)), plan)
    if _is_short_and_chancy(search, plan):
        return _stretched(search.affordable_steps(thresholds.LONG_WALK_ENTRIES, len(plan)), plan)
    # Rough gains are too dear for the many moves that get a long plan round its caps.
    is_hemmed_in = search.is_hemmed_in(plan) and not problem.objective.has_rough_gains
    if problem.goal.priced or feasible_set.has_minimums or is_hemmed_in:
        return search.affordable_steps(thresholds.SHORT_WALK_ENTRIES, len(plan))
    return 0


def _stretched(usual_steps: float, plan: Selection) -> float:
    """Return the usual steps, or more if they are too few for a plan of this length."""
    longest = usual_steps * min(_LONGEST_WALK, _UNSTRETCHED_PLAN / (len(plan) + 1))
    return max(usual_steps, min(_WANTED_STEPS_PER_PROBE * (len(plan) + 1), longest))
