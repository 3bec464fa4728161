"""Facility-location objectives as programs on HiGHS, by Benders decomposition.

The program has the variables of the constraints, and one more for each target: t, its best score. With scores
s_j, and y_j = 1 if row j is read, every cutoff c >= 0 gives a valid cut

    t <= c + sum_j max(s_j - c, 0) y_j.

At a fractional y the tightest cutoff is the score at which the y_j, best first, add up to 1. Only the cuts that
a solution breaks are added, so the program stays far smaller than one with a variable for each pair of target
and sensor. See Fischetti, Ljubic and Sinnl (2017), "Redesigning Benders decomposition for large-scale facility
location".
"""

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack

from csdsl.core.goals import Incumbent
from csdsl.core.highs import MIP_TOLERANCE, HighsModel, ProgramSolution
from csdsl.core.problem import MaxScoreTerm, Problem, Selection
from csdsl.core.solvers.certificate import capped_costs
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats
from csdsl.runtime.progress import advance

_MAX_CUT_ROUNDS = 60  # on the relaxation; its bound holds after any number
_MIN_VIOLATION = 1e-8  # a cut is added if it is broken by more than this share of the highest score
_FILL_TOLERANCE = 1e-7  # fractions that are this near to adding up to 1 do
_INVISIBLE_SCORE = 10 * MIP_TOLERANCE  # HiGHS may take a smaller share of the highest score for 0
_TINY = 1e-300  # stands in for a divisor of 0


class BendersProgram:
    """The master program, with the cuts found so far. Its objective plus `_offset` is the goal's level."""

    def __init__(self, problem: Problem, terms: list[MaxScoreTerm], known: Incumbent) -> None:
        """Build it with no cuts. `known` is any good plan; it only serves to cap the costs."""
        self._problem = problem
        self._size = problem.feasible_set.size
        # (targets, rows), as shares of the highest score, with each target's entries in falling order.
        self._scores, scale = _sorted_scores(terms)
        self._n_targets = self._scores.shape[0]
        self._entry_targets = np.repeat(np.arange(self._n_targets), np.diff(self._scores.indptr))
        # (rows, candidates), so that y = self._reads @ x.
        self._reads = hstack([term.chance for term in terms], format="csr").T.tocsr()

        program = problem.feasible_set.program(integral=True)
        self._n_integers = len(program.variable_bounds)
        top_scores = self._scores.data[self._scores.indptr[:-1]]
        self._highs = HighsModel(program, extra_bounds=top_scores)
        if thresholds.BENDERS_PLAIN_BRANCHING:
            self._highs.branch_plainly()

        goal = problem.goal.linear_form
        costs = capped_costs(problem, program, known)
        constant = sum(term.constant for term in terms)
        self._weights = np.append(
            -goal.cost_weight * costs, np.full(self._n_targets, goal.value_weight * scale)
        )
        self._offset = goal.value_weight * constant

        # `_margin` is how far HiGHS's tolerances may put its bound too low.
        invisible = MIP_TOLERANCE + top_scores[top_scores < _INVISIBLE_SCORE].sum()
        if goal.min_value > -np.inf:
            self._require_total_score((goal.min_value - constant) / scale - invisible)
            self._margin = MIP_TOLERANCE * costs.max(initial=0)
        else:
            self._margin = invisible * scale
        self.relaxed = ProgramSolution(None, np.inf)  # the last solution of the linear relaxation

    def solve_relaxation(self, plan: Selection, max_iterations: int | None = None) -> float:
        """Return an upper bound on the level, from the linear relaxation. The first cuts are tight at `plan`.

        It ends early, with no solution, at the first round that would take more than `max_iterations` of simplex.
        """
        bound = np.inf
        self._add_cuts(self._indicator(plan), claimed=None)
        for _ in range(_MAX_CUT_ROUNDS):
            previous = self.relaxed.x
            self.relaxed = self._highs.solve_lp(self._weights, max_iterations)
            bound = min(bound, self.relaxed.bound)
            x = self.relaxed.x
            # A cut that is broken by less than HiGHS's tolerance moves nothing, and would be added for ever.
            if x is None or (previous is not None and np.array_equal(previous, x)):
                break
            if not self._add_cuts(x, claimed=x[self._n_integers :]):
                break
        return self._offset + bound

    def restrict(self, candidates: Bools) -> None:
        """Allow only these candidates from now on. Later bounds hold only for plans among them."""
        self._highs.restrict(candidates)

    def solve_integral(
        self, best: Incumbent, relaxed_bound: float, max_nodes: int, gap: float
    ) -> tuple[Incumbent, float]:
        """Return the best plan found, which is `best` itself if none is better, and an upper bound on the level.

        A whole-number solution that claims more than its plan scores is cut off, and the program solved again,
        until the relative gap is closed or the nodes are used up.
        """
        problem = self._problem
        bound = relaxed_bound
        nodes = 0
        while nodes < max_nodes and bound - problem.level(best) > gap * problem.goal.gap_unit(best, problem):
            advance("proving", nodes)
            solution = self._highs.solve_mip(
                self._weights,
                self._n_integers,
                max_nodes - nodes,
                self._gap_for_highs(best, gap),
                start=self._indicator(best.plan),
            )
            bound = min(bound, self._offset + solution.bound)
            nodes += max(1, solution.nodes)
            if solution.x is None:
                break
            plan = solution.plan(self._size)
            if problem.feasible_set.feasible(plan):
                best = problem.best_of(best, problem.exact_incumbent(plan))
            if not self._add_cuts(self._indicator(plan), claimed=solution.x[self._n_integers :]):
                break
        level = problem.level(best)
        # The relaxation's bound was recomputed from duals, and needs no margin.
        safe_bound = min(relaxed_bound, max(bound, level) + self._margin)
        return best, max(safe_bound, level)

    def _gap_for_highs(self, best: Incumbent, gap: float) -> float:
        """Return `gap` as a share of HiGHS's own objective, if that makes it smaller."""
        level = self._problem.level(best)
        if level == -np.inf:
            return gap
        absolute_gap = gap * self._problem.goal.gap_unit(best, self._problem)
        return min(gap, absolute_gap / max(abs(level - self._offset), _TINY))

    def _require_total_score(self, total: float) -> None:
        row = np.append(np.zeros(self._n_integers), np.ones(self._n_targets))
        self._highs.add_rows(csr_array(row[None]), lower=np.array([total]), upper=np.array([np.inf]))

    def _indicator(self, plan: Selection) -> Floats:
        return np.bincount(np.array(plan, int), minlength=self._size).astype(float)

    def _add_cuts(self, x: Floats, claimed: Floats | None) -> bool:
        """Add the tightest cut at x for each target whose claimed score breaks it, or for all without claims.

        Return whether any cut was added.
        """
        scores = self._scores
        entry_targets = self._entry_targets
        y = (self._reads @ x[: self._size])[scores.indices]  # for each entry of `scores`
        cutoffs = self._tightest_cutoffs(y)
        excess = np.maximum(scores.data - cutoffs[entry_targets], 0)
        if claimed is None:
            targets = np.arange(self._n_targets)
        else:
            allowed = cutoffs + np.bincount(entry_targets, excess * y, self._n_targets)
            targets = np.flatnonzero(claimed > allowed + _MIN_VIOLATION)
        if not len(targets):
            return False

        # Each row reads t - excess @ reads @ x <= cutoff.
        on_candidates = (
            csr_array((excess, scores.indices, scores.indptr), scores.shape)[targets] @ self._reads
        )
        on_other_integers = csr_array((len(targets), self._n_integers - self._size))
        on_targets = eye_array(self._n_targets, format="csr")[targets]
        rows = hstack([-on_candidates, on_other_integers, on_targets], format="csr")
        rows.eliminate_zeros()
        self._highs.add_rows(rows, lower=np.full(len(targets), -np.inf), upper=cutoffs[targets])
        return True

    def _tightest_cutoffs(self, y: Floats) -> Floats:
        """Return each target's score at which its entries of y add up to 1, or 0 if they never do."""
        running_sums = np.cumsum(y)
        before_target = (running_sums - y)[self._scores.indptr[:-1]]
        is_filled = running_sums - before_target[self._entry_targets] >= 1 - _FILL_TOLERANCE
        cutoffs = np.zeros(self._n_targets)
        np.maximum.at(cutoffs, self._entry_targets, self._scores.data * is_filled)
        return cutoffs


def _sorted_scores(terms: list[MaxScoreTerm]) -> tuple[csr_array, float]:
    """Return the scores of all terms over the highest one, and that one. Targets without scores are left out."""
    scores = block_diag([term.scores for term in terms], format="csr")
    scores = csr_array(scores[np.diff(scores.indptr) > 0])
    highest = scores.data.max(initial=0) or 1.0
    entry_targets = np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    order = np.lexsort((-scores.data, entry_targets))
    return csr_array(
        (scores.data[order] / highest, scores.indices[order], scores.indptr), scores.shape
    ), highest
