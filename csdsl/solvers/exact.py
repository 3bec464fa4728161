"""The best plan of all, for fixed sensors. Stopped early, it gives its best plan and what is left open."""

import numpy as np

from csdsl.problem import BestOf, Plan, Problem, Sampling, State
from csdsl.progress import advance
from csdsl.solvers.certificate import Ceiling
from csdsl.solvers.greedy import Found, Greedy
from csdsl.solvers.linear import Cuts

BRANCHING_CANDIDATES = 400
_GAP = 1e-8


def solve_exactly(problem: Problem, plan: Plan, nodes: int) -> tuple[Plan, Ceiling]:
    greedy = Greedy(problem)
    best = _valued(greedy, plan)
    if terms := problem.objective.linear():
        return _by_cuts(greedy, terms, best, nodes)
    tree = _Tree(greedy, best, nodes)
    required = problem.limits.required
    tree.branch(problem.objective.at(required, Sampling(precise=True)), required, problem.limits.usable)
    return tree.best.plan, Ceiling(max(_level(problem, tree.best), tree.open), "branch and bound")


def _valued(greedy: Greedy, plan: Plan) -> Found:
    return greedy.found(plan, greedy.problem.objective.value(plan, Sampling(), 0).estimate)


def _level(problem: Problem, found: Found) -> float:
    target = problem.aim.target
    if target is None:
        return found.worth
    return -found.cost if found.worth > -1 else -np.inf


def _by_cuts(greedy: Greedy, terms: list[BestOf], best: Found, nodes: int) -> tuple[Plan, Ceiling]:
    problem = greedy.problem
    cuts = Cuts(problem, terms, whole=True)
    bound, used = cuts.tighten(best.plan), 0
    tolerance = _GAP * (problem.objective.top if problem.aim.target is None else best.cost)
    while bound > _level(problem, best) + tolerance and used < nodes:
        advance("proving", used)
        solution = cuts.highs.whole(
            cuts.weights, cuts.integers, nodes - used, _GAP, cuts.indicator(best.plan)
        )
        bound, used = min(bound, cuts.offset + solution.bound), used + max(1, solution.nodes)
        if solution.x is None:
            break
        plan = tuple(np.flatnonzero(solution.x[: problem.limits.size] > 0.5).tolist())
        if problem.limits.feasible(plan) and greedy.better(found := _valued(greedy, plan), best):
            best = found
        if not cuts.cut(cuts.indicator(plan), solution.x[cuts.integers :]):
            break
    return best.plan, Ceiling(max(bound, _level(problem, best)), "integer program")


class _Tree:
    """Depth first, the largest gain first; each later branch leaves out the earlier ones."""

    def __init__(self, greedy: Greedy, best: Found, nodes: int) -> None:
        self.greedy, self.problem, self.best, self.left = greedy, greedy.problem, best, nodes
        self.nodes, self.open = nodes, -np.inf

    def branch(self, state: State, plan: Plan, free: np.ndarray) -> None:
        limits, greedy = self.problem.limits, self.greedy
        self._offer(greedy.found(plan, state.value))
        free = free & limits.allowed(plan)
        picker = greedy.picker(state)
        picker.refresh(np.flatnonzero(free))
        self._offer(greedy.last_pick(picker, plan, free))
        order = np.flatnonzero(free)[np.argsort(-picker.gains[free], kind="stable")]
        more = limits.most - len(plan)
        for place, candidate in enumerate(order.tolist()[:-1] if more > 1 else []):
            value = self.problem.objective.ceiling(plan, tuple(order[place:].tolist()), more)
            if self.problem.submodular:
                value = min(
                    value, state.value + np.maximum(picker.gains[order[place : place + more]], 0).sum()
                )
            cost = limits.cost(plan) + limits.prices(plan)[order[place:]].min()
            hope = Found(plan, value, cost, float(greedy.worth(value, cost)))
            if not greedy.better(hope, self.best) or (level := _level(self.problem, hope)) == -np.inf:
                return
            if self.left <= 0 or len(plan) > 200:
                self.open = max(self.open, level)
                return
            self.left -= 1
            advance("proving", self.nodes - self.left, self.nodes)
            free[candidate] = False
            state.add(candidate)
            child, state = state, state.without(candidate)
            self.branch(child, (*plan, candidate), free)

    def _offer(self, found: Found | None) -> None:
        if found and self.greedy.better(found, self.best):
            confirmed = _valued(self.greedy, found.plan)
            self.best = confirmed if self.greedy.better(confirmed, self.best) else self.best
