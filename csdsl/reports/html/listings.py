"""The tables of pages and notebook fragments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from csdsl.reports import words
from csdsl.results import PlanRecord, Probe, SweepPointRecord, SweepRecord

if TYPE_CHECKING:
    from csdsl.commands.solve import Solution

MAX_PAGE_ROWS = 1_000


@dataclass(frozen=True)
class FormattedNumber:
    """A cell that is aligned as a number, but is already written in its own way."""

    text: str

    def __str__(self) -> str:
        return self.text


class Listing(NamedTuple):
    """A table's first rows, as text."""

    title: str
    header: list[str]
    numeric: list[bool]  # for each column, whether it holds numbers alone
    rows: list[list[str]]
    more: int  # how many rows are left out
    has_file: bool = True  # whether the answer's .csv or .json file has those
    remark: str = ""


def make_listing(
    title: str, columns: Mapping[str, Sequence[object]], max_rows: int = MAX_PAGE_ROWS
) -> Listing:
    """List the first rows of these columns. None is a blank, and a column that shows only blanks is left out."""
    heads = {name: list(cells[:max_rows]) for name, cells in columns.items()}
    shown = {name: cells for name, cells in heads.items() if any(cell is not None for cell in cells)}
    rows = [[_cell_text(cell) for cell in row] for row in zip(*shown.values(), strict=True)]
    n_rows = max(map(len, columns.values()), default=0)
    return Listing(
        title=title,
        header=list(shown),
        numeric=[not any(isinstance(cell, str) for cell in cells) for cells in shown.values()],
        rows=rows,
        more=n_rows - len(rows),
    )


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    return words.table_cell(cell) if isinstance(cell, float) else str(cell)


def probes_listing(
    title: str,
    plan: PlanRecord,
    probes: Sequence[Probe],
    solution: Solution | None,
    max_rows: int = MAX_PAGE_ROWS,
) -> Listing:
    """List some of a plan's probes. Only its `solution` can tell which of them read in every slot."""
    pools = solution.compiled.workspace.spec.pools if solution else {}
    schedules = {
        name: f"every {words.duration(pool.every)}" if pool.every else "every slot"
        for name, pool in pools.items()
        if pool.mounted
    }
    columns: dict[str, Sequence[object]] = {
        "Pool": [probe.pool for probe in probes],
        "Sensor": [probe.sensor for probe in probes],
    }
    if any(probe.owner != probe.sensor for probe in probes):
        columns["Owner"] = [probe.owner for probe in probes]
    columns["Time"] = [probe.time and schedules.get(probe.pool, _time_text(probe.time)) for probe in probes]
    if plan.cost:
        columns["Cost"] = [probe.cost for probe in probes]
    return make_listing(title, columns, max_rows)


def _time_text(time: str) -> str:
    """Write an ISO 8601 time for a reader. Its offset stays, since an hour repeats when clocks go back."""
    return time.replace("T", " ")


def settings_listing(sweep: SweepRecord, max_rows: int = MAX_PAGE_ROWS) -> Listing:
    """List a sweep's points."""
    rows = [{"Row": number, **_point_cells(point)} for number, point in enumerate(sweep.points, 1)]
    names = dict.fromkeys(name for row in rows for name in row)
    columns: dict[str, Sequence[object]] = {name: [row.get(name) for row in rows] for name in names}
    columns["Why there is no plan"] = [point.infeasible for point in sweep.points]
    return make_listing("The settings", columns, max_rows)


def _point_cells(point: SweepPointRecord) -> dict[str, object]:
    # The space keeps a parameter apart from a column of the same name.
    cells: dict[str, object] = {f"{name} ": value for name, value in point.settings.items()}
    if plan := point.plan:
        value = plan.value
        cells["Probes"] = len(plan.probes)
        cells["Cost"] = plan.cost
        if replay := plan.replay:
            cells["Validated"] = replay.plan
            cells["Random choice"] = replay.random
            cells["Busiest vehicles"] = replay.busiest
        cells["Model's value" if plan.from_traces else "Value"] = value.estimate
        interval = f"{words.rounded_down(value.low)} to {words.rounded_up(value.high)}"
        cells["Interval"] = FormattedNumber(interval) if value.low < value.high else None
        bound_name = "Bound on cost" if plan.aim == "least_cost" else "Bound"
        cells[bound_name] = FormattedNumber(words.bound(plan, plan.certificate)) if plan.certificate else None
    if error := point.error:
        cells["Unseen error"] = error.plan
        cells["With random plans"] = error.random
        cells["With no sensor"] = error.none
    return cells
