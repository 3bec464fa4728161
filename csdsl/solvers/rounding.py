"""The linear relaxation as a bound, and as a guide out of the local optima in which swaps stall."""

from collections.abc import Callable

import numpy as np

from csdsl.problem import Plan, Problem
from csdsl.solvers.greedy import Found, Greedy
from csdsl.solvers.linear import Cuts

_CHEAP_WORK = 15_000
_NODES, _GAP = 20, 1e-6
# While this share of the bound is open, a try on few candidates that gained is followed by one on some more.
_OPEN, _FEW, _MORE = 3e-4, 100, 48


def relax(
    problem: Problem, plan: Plan, value: float, thorough: bool, polish: Callable[[Plan], Plan] | None
) -> tuple[Plan, float | None]:
    """The relaxation's bound, where there is one and it is cheap. Given `polish`, also a plan at least as good."""
    cheap = problem.objective.work < _CHEAP_WORK
    if not (cheap or thorough) or not (terms := problem.objective.linear()):
        return plan, None
    greedy = Greedy(problem)
    cuts = Cuts(problem, terms, greedy.found(plan, value))
    bound = cuts.tighten(plan)
    if polish and cheap and cuts.relaxed.x is not None:
        plan = _rounded(cuts, greedy, greedy.exactly(plan), bound, polish).plan
    return plan, bound


def _rounded(cuts: Cuts, greedy: Greedy, best: Found, bound: float, polish: Callable[[Plan], Plan]) -> Found:
    """The best plan among the probes that `best` or the relaxation use, and then among those it nearly uses."""
    assert cuts.relaxed.x is not None and cuts.relaxed.slopes is not None
    size = greedy.limits.size
    used, slopes = cuts.relaxed.x[:size] > 1e-6, cuts.relaxed.slopes[:size]
    for more in (0, _MORE):
        used[list(best.plan)] = True
        others = np.flatnonzero(greedy.limits.usable & ~used)
        used[others[np.argsort(-slopes[others], kind="stable")[:more]]] = True
        cuts.highs.allow(used)
        if (found := cuts.solve(greedy, best, bound, _NODES, _GAP)[0]) is best:
            break
        best = found
        if bound - greedy.level(best) > _GAP * abs(bound):
            polished = greedy.exactly(polish(best.plan))
            best = polished if greedy.better(polished, best) else best
        if bound - greedy.level(best) <= _OPEN * abs(bound) or used.sum() > _FEW:
            break
    return best
