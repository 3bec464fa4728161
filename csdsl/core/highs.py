"""Linear and mixed-integer programs on HiGHS.

`scipy.optimize.milp` would not do: it can neither add rows nor start from a known solution.
"""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.core.problem import LinearProgram, Selection
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats

MIP_TOLERANCE = 1e-9  # how far a mixed-integer solution may break a row, or be from whole numbers
_IGNORED_ENTRY = 1e-9  # HiGHS takes matrix entries up to this size for 0
_NO_LIMIT = 2**31 - 1
_POLL_SECONDS = 0.1  # On Windows, a wait without a limit cannot be interrupted.
_PLAIN_BRANCHING = {
    "mip_pscost_minreliable": 0,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
}


@dataclass(frozen=True)
class ProgramSolution:
    """The outcome of one run."""

    x: Floats | None  # None if no solution was found
    bound: float  # an upper bound on the maximum; -inf if the program is infeasible
    nodes: int = 0  # of a mixed-integer program: the nodes searched
    reduced_costs: Floats | None = None  # of a linear program: one for each variable

    def plan(self, size: int) -> Selection:
        """Return which of the first `size` variables, the candidates, are 1. Without a solution, none are."""
        return () if self.x is None else tuple(np.flatnonzero(self.x[:size] > 0.5).tolist())


class HighsModel:
    """A program to be maximized again and again, with other weights or more rows."""

    def __init__(self, program: LinearProgram, extra_bounds: Floats | None = None) -> None:
        """Load the program. `extra_bounds` are the upper bounds of further variables, which follow its own."""
        import highspy

        self._highspy = highspy
        self._variable_bounds = np.append(
            program.variable_bounds, [] if extra_bounds is None else extra_bounds
        )
        width = len(self._variable_bounds)

        self._highs: Any = highspy.Highs()
        self._highs.silent()
        if np.count_nonzero(self._variable_bounds) > thresholds.HIGHS_PRESOLVE_MAX_VARIABLES:
            self._highs.setOptionValue("presolve", "off")
        self._highs.HandleUserInterrupt = True
        self._highs.addVars(width, np.zeros(width), self._variable_bounds.astype(np.float64))
        self._highs.changeObjectiveSense(highspy.ObjSense.kMaximize)

        # A copy of the rows, from which `solve_lp` recomputes its bound.
        self._matrix = csr_array((0, width))
        self._lower: Floats = np.zeros(0)
        self._upper: Floats = np.zeros(0)
        rows = program.matrix
        widened = csr_array((rows.data, rows.indices, rows.indptr), (rows.shape[0], width))
        self.add_rows(widened, program.lower, program.upper)

    def add_rows(self, matrix: csr_array, lower: Floats, upper: Floats) -> None:
        """Require lower <= matrix @ x <= upper."""
        is_ignored = (np.abs(matrix.data) <= _IGNORED_ENTRY) & (matrix.data != 0)
        if is_ignored.any():
            # The sides give way by all that the ignored entries could add, so that no solution is lost.
            ignored = csr_array((matrix.data * is_ignored, matrix.indices, matrix.indptr), matrix.shape)
            lower = lower - ignored.maximum(0) @ self._variable_bounds
            upper = upper - ignored.minimum(0) @ self._variable_bounds
            matrix = matrix - ignored
        self._highs.addRows(
            len(lower), lower, upper, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )
        self._matrix = vstack([self._matrix, matrix], format="csr")
        self._lower = np.append(self._lower, lower)
        self._upper = np.append(self._upper, upper)

    def restrict(self, allowed: Bools) -> None:
        """Of the first len(allowed) variables, hold those that are not allowed at 0 and free the others."""
        count = len(allowed)
        upper = np.where(allowed, self._variable_bounds[:count], 0.0)
        self._highs.changeColsBounds(count, np.arange(count), np.zeros(count), upper)

    def branch_plainly(self) -> None:
        """Turn off strong branching, restarts, cuts below the root and the dearer heuristics."""
        self._set_options(_PLAIN_BRANCHING)

    def solve_lp(self, weights: Floats, max_iterations: int | None = None) -> ProgramSolution:
        """Maximize weights @ x over fractional x. Variables beyond `weights` have weight 0.

        The bound is recomputed from the duals, so it holds whatever the solver's tolerances. For any duals y,
        with reduced costs r = weights - y @ matrix, every feasible x has

            weights @ x = y @ (matrix @ x) + r @ x <= y @ side + max(r, 0) @ variable_bounds,

        where side is a row's upper side if its dual is positive, and its lower side if not. See Neumaier and
        Shcherbina (2004), "Safe bounds in linear and mixed-integer linear programming". It therefore also holds
        if the simplex method stops at `max_iterations`, after which there is no x.
        """
        weights, scale = self._set_objective(weights)
        self._highs.setOptionValue("simplex_iteration_limit", max_iterations or _NO_LIMIT)
        self._run()
        self._highs.setOptionValue("simplex_iteration_limit", _NO_LIMIT)
        if self._is_infeasible():
            return ProgramSolution(None, -np.inf)
        solution = self._highs.getSolution()
        duals = np.array(solution.row_dual) if solution.dual_valid else np.zeros(len(self._lower))
        sides = np.where(duals > 0, self._upper, self._lower)
        # A dual that points at an open side would make the bound infinite, and 0 is a valid dual too.
        is_closed = np.isfinite(sides)
        duals = np.where(is_closed, duals, 0)
        sides = np.where(is_closed, sides, 0)
        reduced_costs = weights - duals @ self._matrix
        bound = duals @ sides + np.maximum(reduced_costs, 0) @ self._variable_bounds
        if self._highs.getModelStatus() == self._highspy.HighsModelStatus.kIterationLimit:
            return ProgramSolution(None, float(bound * scale))
        return ProgramSolution(
            np.array(solution.col_value), float(bound * scale), reduced_costs=reduced_costs * scale
        )

    def solve_mip(
        self, weights: Floats, n_integers: int, max_nodes: int, gap: float, start: Floats | None = None
    ) -> ProgramSolution:
        """Maximize weights @ x with the first `n_integers` variables whole, down to this relative gap.

        `start` gives the first variables of a solution to beat. The variables stay whole from then on.
        """
        _, scale = self._set_objective(weights)
        kinds = np.full(n_integers, int(self._highspy.HighsVarType.kInteger), np.uint8)
        self._highs.changeColsIntegrality(n_integers, np.arange(n_integers), kinds)
        self._set_options(
            {
                "mip_max_nodes": max_nodes,
                "mip_rel_gap": gap,
                "mip_abs_gap": 0.0,
                "mip_feasibility_tolerance": MIP_TOLERANCE,
            }
        )
        if start is not None:
            self._highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
        self._run()
        if self._is_infeasible():
            return ProgramSolution(None, -np.inf)
        info = self._highs.getInfo()
        has_solution = info.primal_solution_status == self._highspy.SolutionStatus.kSolutionStatusFeasible
        x = np.array(self._highs.getSolution().col_value) if has_solution else None
        return ProgramSolution(x, info.mip_dual_bound * scale, info.mip_node_count)

    def _set_objective(self, weights: Floats) -> tuple[Floats, float]:
        """Scale the weights to at most 1, as HiGHS's tolerances are absolute. Return them and the divisor."""
        scale = float(np.abs(weights).max(initial=0)) or 1.0
        weights = np.pad(weights / scale, (0, len(self._variable_bounds) - len(weights)))
        self._highs.changeColsCost(len(weights), np.arange(len(weights)), weights)
        return weights, scale

    def _set_options(self, options: Mapping[str, object]) -> None:
        for name, value in options.items():
            self._highs.setOptionValue(name, value)

    def _is_infeasible(self) -> bool:
        return self._highs.getModelStatus() == self._highspy.HighsModelStatus.kInfeasible

    def _run(self) -> None:
        """Solve the program so that Ctrl-C stops HiGHS and reaches the caller.

        highspy's own handling swallows the interrupt, and lets only one program run in the whole process.
        """
        if threading.current_thread() is not threading.main_thread():
            self._highs.run()  # Only the main thread gets signals.
            return
        outcome: Future[None] = Future()

        # Both names, of newer and of older releases, reset this thread's scheduler alone.
        reset_scheduler = (
            getattr(self._highs, "resetThreadScheduler", None) or self._highs.resetGlobalScheduler
        )

        def solve() -> None:
            try:
                self._highs.run()
                reset_scheduler(False)  # Without this, Windows may hang as a thread ends.
                outcome.set_result(None)
            except Exception as failure:
                outcome.set_exception(failure)

        solver = threading.Thread(target=solve)
        try:
            solver.start()
            while solver.is_alive():
                solver.join(_POLL_SECONDS)
        except BaseException:
            self._highs.cancelSolve()
            raise
        outcome.result()
