"""The best plan of a small problem, found by valuing every plan that could be it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csdsl.core.goals import Incumbent
from csdsl.core.plan_tree import PlanLevel, PlanTree
from csdsl.core.problem import Problem, Selection
from csdsl.core.solvers.plan_order import in_old_order
from csdsl.runtime.arrays import Floats, Ints, chunks

_MAX_PLANS = 12_000_000  # whatever the work allowed: the tree and its values take about 40 bytes for each
# In array entries: the work of listing one plan, and of checking it against the constraints for each of its probes.
_LISTING_WORK = 25
_CHECKING_WORK = 30
_TIE_SHARE = 5e-8  # The known plan stays, unless another has more value by this share.
_CHECKED_PLANS = 1 << 16  # at a time


class Enumerated(NamedTuple):
    """The best plan, and the level that no plan exceeds. That is -inf if no plan reaches the target."""

    plan: Selection
    level: float


def enumerate_plans(problem: Problem, known: Selection, max_work: float) -> Enumerated | None:
    """Return the best plan, which is `known` if none is better; or None if that would take more than `max_work`."""
    if _fewest_plans(problem, known) > min(_MAX_PLANS, max_work / _LISTING_WORK):
        return None
    if problem.objective.tree_work(len(known), [1]) > max_work:
        return None
    start = _exactly(problem, known)
    if start is None:
        return None
    tree = _TreeBuilder(problem, start, max_work).build()
    values = None if tree is None else problem.objective.tree_values(tree)
    if tree is None or values is None:
        return None
    best = start
    for depth, level_values in enumerate(values):
        best = _best_of_level(problem, tree, depth, level_values, best)
    is_tie = not problem.better(best, replace(start, value=start.value * (1 + _TIE_SHARE)))
    plan = known if is_tie and problem.level(start) > -np.inf else best.plan
    if plan != known:
        plan = in_old_order(known, _without_idle_probes(problem, best).plan)
    # A plan that rounding made a tie of may be a little better.
    margin = min(problem.rounding_error(best.value), max(problem.max_value - best.value, 0))
    return Enumerated(plan, problem.level(best) + problem.goal.linear_form.value_weight * margin)


def _fewest_plans(problem: Problem, known: Selection) -> int:
    """Return a number of plans that the tree is all but sure to have: all of the least depth, or parts of `known`."""
    feasible_set = problem.feasible_set
    n_required = len(feasible_set.required)
    min_depth = _min_depth(problem)
    n_free = max(int(feasible_set.usable.sum()) - n_required, 0)
    return max(math.comb(n_free, min_depth), 2 ** max(len(known) - n_required - min_depth, 0))


def _min_depth(problem: Problem) -> int:
    """Return how many probes beside the required ones a best plan may be taken to have.

    If more probes never hurt, a plan to which any probe could be added is no better than the longer one.
    """
    if problem.goal.priced or not problem.objective.monotone:
        return 0
    return max(problem.feasible_set.free_size - len(problem.feasible_set.required), 0)


def _exactly(problem: Problem, plan: Selection) -> Incumbent | None:
    values = problem.objective.tree_values(PlanTree.of_one(plan))
    return None if values is None else problem.incumbent(plan, float(values[0][0]))


class _TreeBuilder:
    """Lists the plans that keep every maximum and might beat a known one, with the plans that lead to them."""

    def __init__(self, problem: Problem, known: Incumbent, max_work: float) -> None:
        self._problem = problem
        self._max_work = max_work
        self._feasible_set = feasible_set = problem.feasible_set
        self._root = feasible_set.required
        self._max_cost = problem.goal.useful_cost(known, problem)
        self._free_size = feasible_set.free_size if self._max_cost == np.inf else 0
        self._min_depth = _min_depth(problem)
        self._own_work = 0.0

    def build(self) -> PlanTree | None:
        """Return the tree, or None as soon as it is clear that it would take too much work."""
        candidates = np.flatnonzero(self._feasible_set.allowed(self._root))
        tree = PlanTree(self._root, candidates, [PlanLevel.of_root()])
        for depth in range(1, self._feasible_set.max_size - len(self._root) + 1):
            n_children = self._count_children(tree)
            if not n_children.any():
                break
            needs_checking = len(self._root) + depth > self._free_size
            if not self._can_afford(tree, int(n_children.sum()), needs_checking):
                return None
            level = _children(tree, n_children)
            if needs_checking:
                level = level.subset(self._within_maximums(replace(tree, levels=[*tree.levels, level])))
            tree = replace(tree, levels=[*tree.levels, level])
        return tree if self._can_afford(tree, 0, needs_checking=False) else None

    def _count_children(self, tree: PlanTree) -> Ints:
        """Return how many later siblings each plan of the last level has, or 0 if they are too few to matter."""
        depth = len(tree.levels) - 1
        if not depth:
            return np.array([len(tree.candidates)])
        parents = tree.levels[-1].parent
        ends = np.cumsum(np.bincount(parents))[parents]
        n_later = ends - np.arange(len(parents)) - 1
        return np.where(depth + n_later >= self._min_depth, n_later, 0)

    def _can_afford(self, tree: PlanTree, n_new: int, needs_checking: bool) -> bool:
        """Count the work of listing a new level, and tell whether the tree so far can then be valued too."""
        n_probes = len(self._root) + len(tree.levels)
        self._own_work += n_new * (_LISTING_WORK + needs_checking * _CHECKING_WORK * n_probes)
        valuing = self._problem.objective.tree_work(len(self._root), tree.counts)
        return sum(tree.counts) + n_new <= _MAX_PLANS and self._own_work + valuing <= self._max_work

    def _within_maximums(self, tree: PlanTree) -> Ints:
        """Return the positions of those plans of the last level that keep the maximums and are cheap enough."""
        depth = len(tree.levels) - 1
        kept = []
        for rows in chunks(tree.counts[-1], 1, _CHECKED_PLANS):
            checked = self._feasible_set.check_many(tree.plans(depth, rows))
            kept.append(
                rows.start + np.flatnonzero(checked.keep_maximums & (checked.costs <= self._max_cost))
            )
        return np.concatenate(kept)


def _children(tree: PlanTree, n_children: Ints) -> PlanLevel:
    """Return the next level, which joins each plan of the last one with so many of its later siblings."""
    parent = np.repeat(np.arange(len(n_children), dtype=np.int32), n_children)
    positions = np.arange(len(parent), dtype=np.int32)
    if len(tree.levels) == 1:
        return PlanLevel(parent, parent, positions)
    first_child = np.cumsum(n_children) - n_children
    offsets = (np.arange(len(n_children)) + 1 - first_child).astype(np.int32)
    other = positions + np.repeat(offsets, n_children)
    return PlanLevel(parent, other, tree.levels[-1].last[other])


def _best_of_level(
    problem: Problem, tree: PlanTree, depth: int, values: Floats, best: Incumbent
) -> Incumbent:
    """Return the best of `best` and the plans of one level. Only those whose value could win are costed."""
    contenders = np.flatnonzero(values >= problem.goal.least_winning_value(best, problem))
    if not problem.goal.priced and not problem.feasible_set.has_minimums and len(contenders):
        contenders = contenders[[values[contenders].argmax()]]
    for chunk in chunks(len(contenders), 1, _CHECKED_PLANS):
        plans = tree.plans(depth, contenders[chunk])
        checked = problem.feasible_set.check_many(plans)
        plan_values = values[contenders[chunk]]
        keys = problem.goal.key(0, 0, plan_values, checked.costs, problem)
        winner = np.lexsort((plan_values, keys, checked.meet_minimums))[-1]
        best = problem.best_of(
            best, problem.incumbent(tuple(plans[winner].tolist()), float(plan_values[winner]))
        )
    return best


def _without_idle_probes(problem: Problem, best: Incumbent) -> Incumbent:
    """Drop the probes that add nothing. Nobody should be asked, or paid, for those."""
    shortest = best
    for probe in best.plan:
        shorter = _exactly(problem, tuple(other for other in shortest.plan if other != probe))
        if shorter and shorter.meets_minimums and not problem.better(best, shorter):
            shortest = shorter
    return shortest
