"""The linear relaxation as a bound, and as a way out of the local optima in which swaps stall.

The relaxation of a facility-location objective is nearly whole, so a good plan usually lies within a small
*core*: the candidates that the relaxation or the plan in hand use. Rounding solves the integer program on the
core. If that gains and leaves a gap, it widens the core by the candidates of best reduced cost and solves again.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from csdsl.core.goals import Incumbent
from csdsl.core.problem import Problem, Selection
from csdsl.core.solvers.exact.benders import BendersProgram
from csdsl.runtime import thresholds

Polisher = Callable[[Selection], Selection]

# Of the simplex method, in one round of cuts. Coverage that is nearly whole is so degenerate that it may stall.
_USUAL_ITERATIONS = 4_000
_THOROUGH_ITERATIONS = 50_000
_MIN_FRACTION = 1e-6  # the relaxation uses the candidates to which it gives more than this


class _Attempt(NamedTuple):
    """One integer program on the core."""

    # It is worth making if the best plan falls short of the bound by more than this share.
    min_open_gap: float
    n_added: int  # how many candidates it adds to the core
    max_nodes: int
    gap: float  # the relative gap at which it stops


_FIRST_ATTEMPT = _Attempt(min_open_gap=1e-6, n_added=0, max_nodes=20, gap=1e-6)
# A second attempt is the first of these whose gap is open: a wide and rough one, or a narrow and exact one.
_SECOND_ATTEMPTS = (
    _Attempt(min_open_gap=1.2e-3, n_added=300, max_nodes=60, gap=2e-4),
    _Attempt(min_open_gap=3e-4, n_added=48, max_nodes=20, gap=1e-6),
)


def relax_and_round(
    problem: Problem, plan: Selection, value: float, is_thorough: bool, polish: Polisher | None
) -> tuple[Selection, float | None]:
    """Return a plan at least as good as `plan`, and the relaxation's bound on the level.

    The bound is None if the objective is no linear program, or large and the effort not thorough. The plan changes only
    on small problems, and only if `polish` is given, which is applied to each rounded plan.
    """
    is_small = problem.objective.step_cost < thresholds.ROUNDING_MAX_STEP_COST
    feasible_set = problem.feasible_set
    # Pairs of near sensors and steps of falling pay make a program both long and far from whole.
    if feasible_set.spacings or not feasible_set.pricing.convex:
        is_small &= feasible_set.size <= thresholds.ROUNDING_HARD_MAX_CANDIDATES
    if not is_small and not is_thorough:
        return plan, None
    terms = problem.objective.linear_terms()
    if not terms:
        return plan, None
    program = BendersProgram(problem, terms, problem.incumbent(plan, value))
    bound = program.solve_relaxation(plan, _THOROUGH_ITERATIONS if is_thorough else _USUAL_ITERATIONS)
    if polish and is_small and program.relaxed.x is not None:
        plan = _Rounding(problem, program, bound, polish).improve(problem.exact_incumbent(plan)).plan
    return plan, bound


class _Rounding:
    """A solved relaxation, and the core of candidates among which plans are sought."""

    def __init__(self, problem: Problem, program: BendersProgram, bound: float, polish: Polisher) -> None:
        self._problem = problem
        self._program = program
        self._bound = bound
        self._polish = polish
        relaxed = program.relaxed
        assert relaxed.x is not None and relaxed.reduced_costs is not None
        size = problem.feasible_set.size
        self._in_core = relaxed.x[:size] > _MIN_FRACTION
        self._reduced_costs = relaxed.reduced_costs[:size]

    def improve(self, start: Incumbent) -> Incumbent:
        """Return the best plan found, which is `start` itself if none is better."""
        best = self._solve_core(start, _FIRST_ATTEMPT)
        if best is start or self._in_core.sum() > thresholds.ROUNDING_WIDEN_MAX_CORE:
            return best
        for attempt in _SECOND_ATTEMPTS:
            if self._is_open(best, attempt):
                return self._solve_core(best, attempt)
        return best

    def _is_open(self, best: Incumbent, attempt: _Attempt) -> bool:
        """Return whether the gap between the plan and the bound is wide enough for this attempt."""
        return self._bound - self._problem.level(best) > attempt.min_open_gap * abs(self._bound)

    def _solve_core(self, best: Incumbent, attempt: _Attempt) -> Incumbent:
        self._widen_core(best, attempt.n_added)
        self._program.restrict(self._in_core)
        found, _ = self._program.solve_integral(best, self._bound, attempt.max_nodes, attempt.gap)
        if found is best or not self._is_open(found, _FIRST_ATTEMPT):
            return found
        return self._problem.best_of(found, self._problem.exact_incumbent(self._polish(found.plan)))

    def _widen_core(self, best: Incumbent, n_added: int) -> None:
        """Add the plan's probes to the core, and the `n_added` other candidates of best reduced cost."""
        self._in_core[list(best.plan)] = True
        # Reduced-cost fixing: a candidate that would lower the bound to the plan's level is in no better plan.
        could_help = self._reduced_costs > self._problem.level(best) - self._bound
        others = np.flatnonzero(self._problem.feasible_set.usable & ~self._in_core & could_help)
        ranking = others[np.argsort(-self._reduced_costs[others], kind="stable")]
        self._in_core[ranking[:n_added]] = True
