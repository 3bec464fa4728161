"""Several coolings on the sketch. The objective ranks their plans, and the best few are made feasible and polished."""

from typing import NamedTuple

import numpy as np

from csdsl.core.goals import Cover, Incumbent
from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.rules import best_ratio, net_of_cost
from csdsl.core.solvers.greedy.search import Search
from csdsl.core.solvers.plan_order import in_old_order
from csdsl.core.solvers.polish.local_search import improve_locally
from csdsl.core.solvers.polish.sketch.chain import Chain
from csdsl.core.solvers.polish.sketch.model import CACHED_ENTRIES, Sketch
from csdsl.core.solvers.polish.sketch.overlaps import SINGLE_SCENARIOS, LandmarkOverlaps, MeasuredOverlaps
from csdsl.core.solvers.polish.walk.records import Records
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats

_PROBES = (3, 300)  # the fewest and the most that are not required
_MOST_GAINS = 100_000  # in a move, which bounds the memory
_MEASURED_STEPS = 2.5  # for each candidate: if the search can afford so many, it needs no landmarks
_PARTS_STEPS = 0.5  # the same with several parts, for which landmarks will not do
_LANDMARKS_PER_PROBE = 3
_LANDMARKS = (40, 200)  # the fewest and the most
_LOSSES = 6  # The mean loss is that of so many probes.
_MOVE_OVERHEAD = 3_000  # the fixed cost of a move, in sketched gains
_MOVES_PER_PROBE = (100, 200)  # in a cooling: the fewest, unless there is only one, and the most
_LEAST_MOVES_PER_PROBE = 30  # Fewer could not cool.
_MOST_COOLINGS = 24
_ENOUGH_MATCHES = 4
_MATCH = 0.005  # of the mean loss: plans that differ by less are as good as each other
_LEAST_ALLOWANCE = 0.8  # of the last one, under a target
_MOST_FINALISTS = 3
_FINALIST_PROBES = 90  # in all, unless there is only one finalist


class _Trial(NamedTuple):
    found: Incumbent
    slope: float


def improve_by_sketch(search: Search, plan: Selection, max_steps: int) -> Selection | None:
    """Return a plan that is at least as good, or None if no sketch is to be had for at most so many steps."""
    feasible_set = search.problem.feasible_set
    probes = tuple(probe for probe in plan if probe not in feasible_set.required)
    if not _PROBES[0] <= len(probes) <= _PROBES[1]:
        return None
    parts = search.problem.objective.weakest_of((), search.sampling)
    n_gains = feasible_set.size * (len(parts.values) if parts else 1)
    n_moves = int(thresholds.SKETCH_ENTRIES / (n_gains + _MOVE_OVERHEAD))
    if n_gains > _MOST_GAINS or n_moves < _LEAST_MOVES_PER_PROBE * len(probes):
        return None
    if search.problem.objective.has_rough_gains:  # Most of the steps here take fewer scenarios.
        max_steps = int(max_steps * max(1, search.sampling.count / SINGLE_SCENARIOS))
    random = np.random.default_rng([search.sampling.seed, search.sampling.stream])
    overlaps = _overlaps(search, len(probes), n_gains, max_steps, random)
    if overlaps is None or not (mean_loss := _mean_loss(search, plan, probes)):
        return None

    records = Records(search, plan)
    chain = Chain(search.greedy, Sketch(overlaps, probes), records.best, mean_loss, random)
    trials = _run_trials(search, chain, records, n_moves, max_steps, mean_loss)
    n_finalists = int(np.clip(_FINALIST_PROBES // len(plan), 1, _MOST_FINALISTS))
    for finalist in _best_first(trials)[:n_finalists]:
        if (repaired := _repaired(search, finalist)) is not None:
            records.judge(improve_locally(search, repaired))
    return in_old_order(plan, records.best.plan)


def _overlaps(
    search: Search, n_probes: int, n_gains: int, max_steps: int, random: np.random.Generator
) -> MeasuredOverlaps | None:
    """Return measured overlaps if they are cheap, and else those of landmarks if they will do."""
    size = search.problem.feasible_set.size
    if n_gains > size:
        return MeasuredOverlaps(search) if max_steps >= _PARTS_STEPS * size else None
    if search.problem.objective.is_rugged:
        return None  # One probe alone says nothing of such a value.
    if max_steps >= _MEASURED_STEPS * size and size * n_gains <= CACHED_ENTRIES:
        return MeasuredOverlaps(search)
    n_landmarks = int(np.clip(_LANDMARKS_PER_PROBE * n_probes, *_LANDMARKS))
    return LandmarkOverlaps(search, n_landmarks, random) if n_landmarks <= max_steps else None


def _mean_loss(search: Search, plan: Selection, probes: Selection) -> float:
    """Return what taking out a probe loses on average. Where the weakest spot sets the value, it is cut to a gain."""
    state = search.new_state(plan)
    losses = [
        abs(state.value - state.without(probe).value) for probe in probes[:: 1 + len(probes) // _LOSSES]
    ]
    mean_gain = abs(state.value - search.new_state(()).value) / len(plan)
    return min(float(np.mean(losses)), mean_gain)


def _run_trials(
    search: Search, chain: Chain, records: Records, n_moves: int, max_steps: int, mean_loss: float
) -> list[_Trial]:
    """Cool until the moves or the steps are used up, or several plans are as good as the best."""
    goal = search.problem.goal
    feasible_set = search.problem.feasible_set
    # The chain follows only the largest budget. A plan that passes another is cut down afterwards.
    budgets = feasible_set.spendable(())[feasible_set.budgeted]
    budget = budgets.max() if len(budgets) else np.inf
    allowance = min(budget, records.best.cost) if isinstance(goal, Cover) else budget
    fewest, most = (moves * len(records.best.plan) for moves in _MOVES_PER_PROBE)
    n_coolings = int(np.clip(n_moves // fewest, 1, _MOST_COOLINGS))
    last_step = search.greedy.steps + max_steps
    trials = []
    for _ in range(n_coolings):
        plan, slope = chain.cool(min(n_moves // n_coolings, most), allowance)
        found = records.judge(_within_maximums(search, plan))
        trials.append(_Trial(found, slope))
        if isinstance(goal, Cover):
            needed = found.cost + (goal.target - found.value) / slope
            allowance = min(budget, records.best.cost, max(needed, _LEAST_ALLOWANCE * allowance))
        merits = _merits(trials)
        n_matches = np.count_nonzero(merits > merits.max() - _MATCH * mean_loss)
        if n_matches == _ENOUGH_MATCHES or search.greedy.steps > last_step:
            break
    return trials


def _merits(trials: list[_Trial]) -> Floats:
    """Return each plan's value less the worth of its cost, which compares plans that are not yet filled or trimmed."""
    slope = np.median([trial.slope for trial in trials])
    return np.array([found.value - slope * found.cost for found, _ in trials])


def _best_first(trials: list[_Trial]) -> list[Selection]:
    """Return the distinct plans in order of merit."""
    plans = (tuple(sorted(trials[index].found.plan)) for index in np.argsort(-_merits(trials)))
    return list(dict.fromkeys(plans))


def _within_maximums(search: Search, plan: Selection) -> Selection:
    """Return the plan less each probe that does not fit beside those before it."""
    feasible_set = search.problem.feasible_set
    if feasible_set.feasible(plan):
        return plan
    kept: Selection = ()
    for probe in plan:
        if feasible_set.allowed(kept)[probe]:
            kept += (probe,)
    return kept


def _repaired(search: Search, plan: Selection) -> Selection | None:
    """Return the plan with what greedy adds to it, or None if the minimums cannot then be met."""
    reserve = search.problem.feasible_set.quick_completion(plan)
    if reserve is None:
        return None
    rule = net_of_cost(search.problem.goal.cost_weight, best_ratio)
    best, _ = search.greedy.run(search.greedy.queue(search.new_state(plan)), plan, rule, reserve)
    return best.plan if best.meets_minimums else None
