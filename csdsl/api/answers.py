"""Plans and sweeps as Python users get them: the records, with the ways to show, save and load them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import PrivateAttr, ValidationError

from csdsl.api.lazy import LazyModule
from csdsl.diagnostics import error
from csdsl.reports import files, frames, summaries
from csdsl.reports.decision.lead import decision_of
from csdsl.results import Benefit, PlanRecord, Record, SavableRecord, SweepPointRecord, SweepRecord
from csdsl.runtime.outputs import PathLike

if TYPE_CHECKING:
    import pandas as pd

    from csdsl.commands import solve, sweep
else:
    pd = LazyModule("pandas")
    solve = LazyModule("csdsl.commands.solve")

R = TypeVar("R", bound=Record)


class Plan(PlanRecord, SavableRecord):
    """The probes to make, with their value and what can be claimed about it.

    It prints as a summary, and shows as tables in a notebook.

    Examples
    --------
    >>> plan = csdsl.load("air.cs").solve()
    >>> len(plan.probes), plan.aim
    (8, 'maximize')
    """

    # The property gives the type. pydantic would evaluate it here, and so import the solvers.
    _solution: Any = PrivateAttr(None)

    @property
    def solution(self) -> solve.Solution | None:
        """The compiled model that the plan's figures are drawn from; None for a loaded or pickled plan.

        It plays no part in comparing plans, and its contents may change between releases.
        """
        return self._solution

    @property
    def benefit(self) -> Benefit | None:
        """The figures that the summary leads with, worked out on first use; None for a loaded or pickled plan."""
        return decision_of(self, self._solution).benefit

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a plan that was saved as JSON.

        Parameters
        ----------
        path : str or path
            A file of the format `csdsl-plan/1`.

        Returns
        -------
        Plan
            It equals the plan that was saved, but has no model behind it, and so no maps.

        Raises
        ------
        CsdslError
            If the file cannot be read, or holds no plan.

        Examples
        --------
        >>> plan = csdsl.load("air.cs").solve()
        >>> plan.save("plan.json")
        >>> csdsl.Plan.load("plan.json") == plan
        True
        """
        return _read_record(cls, path, "csdsl-plan/1 file", "Save one with `solve -o plan.json`.")

    def save(self, path: PathLike) -> None:
        """Write the plan to a file, whole or not at all.

        Parameters
        ----------
        path : str or path
            Its ending chooses the format: `.json`, `.csv`, `.geojson` or `.html`.

        Raises
        ------
        CsdslError
            If the path is one of the model's inputs, has another ending, or cannot be written. GeoJSON
            also needs sites in degrees, and a plan that comes straight from solving.

        Examples
        --------
        >>> csdsl.load("air.cs").solve().save("plan.csv")
        """
        files.save_plan(self, self._solution, path, self._inputs)

    def to_frame(self) -> pd.DataFrame:
        """Return the probes as a data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each probe, with the columns `pool`, `sensor`, `owner`, `time` and `cost`.

        Examples
        --------
        >>> csdsl.load("air.cs").solve().to_frame().shape
        (8, 5)
        """
        return frames.plan_frame(self)

    def __str__(self) -> str:
        return summaries.of_plan(self, decision_of(self, self._solution))

    def _repr_html_(self) -> str:
        from csdsl.reports.html.notebook import plan_fragment

        return plan_fragment(self, self._solution)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the solution out of a pickle, since it holds the owners' data."""
        state = super().__getstate__()
        state["__pydantic_private__"] = state["__pydantic_private__"] | {"_solution": None}
        return state


class SweepPoint(SweepPointRecord):
    """One combination of the parameters' values, and its plan."""

    plan: Plan | None
    """The plan for these settings, if there is one."""


class Sweep(SweepRecord, SavableRecord):
    """A plan for each combination of some parameters' values.

    It prints as a table, and shows as one in a notebook.

    Examples
    --------
    >>> sweep = csdsl.load("air.cs").sweep({"keep": [2, 4]})
    >>> [len(point.plan.probes) for point in sweep.points]
    [2, 4]
    """

    points: list[SweepPoint]
    """A point for each combination of the parameters' values. The last parameter varies fastest."""

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a sweep that was saved as JSON.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        Sweep
            It equals the sweep that was saved, but its plans have no maps.

        Raises
        ------
        CsdslError
            If the file cannot be read, or holds no sweep.

        Examples
        --------
        >>> sweep = csdsl.load("air.cs").sweep({"keep": [2, 4]})
        >>> sweep.save("sweep.json")
        >>> csdsl.Sweep.load("sweep.json") == sweep
        True
        """
        return _read_record(cls, path, "saved sweep", "Save one with `sweep -o sweep.json`.")

    def save(self, path: PathLike) -> None:
        """Write the sweep to a file, whole or not at all.

        Parameters
        ----------
        path : str or path
            Its ending chooses the format: `.json`, `.csv` or `.html`.

        Raises
        ------
        CsdslError
            If the path is one of the sweep's inputs, has another ending, or cannot be written.

        Examples
        --------
        >>> csdsl.load("air.cs").sweep({"keep": [2, 4]}).save("curve.csv")
        """
        solutions = (point.plan.solution for point in self.points if point.plan)
        files.save_sweep(self, next(solutions, None), path, self._inputs)

    def to_frame(self) -> pd.DataFrame:
        """Return the points as a data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each point, with its settings and its plan's `probes`, `cost`, `value`, `low`, `high`
            and `bound`. A test history adds `error_plan`, `error_none` and `error_random`.

        Examples
        --------
        >>> list(csdsl.load("air.cs").sweep({"keep": [2, 4]}).to_frame())
        ['keep', 'probes', 'cost', 'value', 'low', 'high', 'bound']
        """
        return frames.sweep_frame(self)

    def __str__(self) -> str:
        return summaries.of_sweep(self)

    def _repr_html_(self) -> str:
        from csdsl.reports.html.notebook import sweep_fragment

        return sweep_fragment(self)


def plan_answer(record: PlanRecord, solution: solve.Solution, inputs: list[str]) -> Plan:
    """Return the record as a plan that draws its figures from `solution`, and never replaces `inputs`."""
    plan = Plan.model_construct(**dict(record))
    plan._solution = solution
    return plan.with_inputs(inputs)


def sweep_answer(solved_points: list[sweep.SolvedPoint], inputs: list[str]) -> Sweep:
    """Return the points as a sweep. Neither it nor any of its plans replaces `inputs`."""
    points = []
    for record, solution in solved_points:
        fields = dict(record)
        if record.plan and solution:
            fields["plan"] = plan_answer(record.plan, solution, inputs)
        points.append(SweepPoint.model_construct(**fields))
    return Sweep.model_construct(points=points).with_inputs(inputs)


def _read_record(record_class: type[R], path: PathLike, what: str, hint: str) -> R:
    """Read a JSON file. `what` and `hint` word the error for one that holds something else."""
    try:
        return record_class.model_validate_json(Path(path).read_bytes())
    except OSError as failure:
        raise error("missing-file", f"{path} cannot be read: {failure.strerror}", "Check the path.") from None
    except ValidationError:
        raise error("bad-file", f"{path} is no {what}", hint) from None
