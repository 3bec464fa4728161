"""A sweep's page: how the value, and any error on unseen history, change with the settings."""

from collections.abc import Callable, Sequence
from math import isfinite, nan
from typing import NamedTuple

from csdsl.commands.decision.yardsticks import value_label
from csdsl.commands.solve import Solution
from csdsl.diagnostics import counted
from csdsl.reports.figures import charts
from csdsl.reports.figures.charts import ChartPoint
from csdsl.reports.figures.drawing import Picture
from csdsl.reports.html.listings import settings_listing
from csdsl.reports.html.rendering import render
from csdsl.results import PlanRecord, Setting, SweepPointRecord, SweepRecord, UnseenError
from csdsl.runtime.host import borrowed_settings

_MAX_POINTS_PER_LINE = 50


class _ChartLayout(NamedTuple):
    """A sweep's points, arranged as the lines of a chart."""

    x_label: str
    # Each point is paired with its x. A lone line's name is empty.
    lines: dict[str, list[tuple[float, SweepPointRecord]]]


@borrowed_settings()
def sweep_page(sweep: SweepRecord, solution: Solution | None) -> str:
    """Return the page. The `solution` of its first plan, if it has one, tells what the value is called."""
    plans = [point.plan for point in sweep.points if point.plan]
    pictures = []
    if plans:
        layout = _arrange(sweep.points)
        pictures.append(_value_picture(layout, _value_label(plans[0], solution)))
        if any(point.error for point in sweep.points):
            pictures.append(_error_picture(layout))
    remarks = []
    if n_failed := len(sweep.points) - len(plans):
        remarks.append(f"There is no plan for {counted(n_failed, 'setting')}; the table says why.")
    return render(
        "report.html",
        kind="Sweep",
        title=plans[0].model if plans else None,
        goal=plans[0].goal if plans else None,
        pictures=pictures,
        remarks=remarks,
        listing=settings_listing(sweep),
        notes=list(dict.fromkeys(note for plan in plans for note in plan.notes)),
    )


def _arrange(points: Sequence[SweepPointRecord]) -> _ChartLayout:
    """Put the numeric parameter with the most values on the x axis, and let the others name the lines.

    Without such a parameter, or with too many lines or points, one line runs through the rows of the table.
    """
    by_row = _ChartLayout("row of the table", {"": list(enumerate(points, 1))})
    values = {name: {point.settings[name] for point in points} for name in points[0].settings}
    numeric = [name for name in values if all(map(_is_number, values[name]))]
    if not numeric:
        return by_row
    x_name = max(numeric, key=lambda name: len(values[name]))
    varied = [name for name in values if name != x_name and len(values[name]) > 1]
    layout = _ChartLayout(x_name, {})
    for point in points:
        line_name = ", ".join(f"{name} = {point.settings[name]}" for name in varied)
        layout.lines.setdefault(line_name, []).append((float(point.settings[x_name]), point))
    longest = max(map(len, layout.lines.values()))
    return layout if len(layout.lines) <= charts.MAX_LINES and longest <= _MAX_POINTS_PER_LINE else by_row


def _is_number(value: Setting) -> bool:
    return not isinstance(value, bool | str) and isfinite(value)


def _value_label(plan: PlanRecord, solution: Solution | None) -> str:
    if plan.aim == "least_cost":
        return "Cost of reaching the target"
    return value_label(solution.compiled.goal) if solution else "Value"


def _value_picture(layout: _ChartLayout, label: str) -> Picture:
    lines = {
        name or "Plan": [_value_point(x, point.plan) for x, point in line]
        for name, line in layout.lines.items()
    }
    caption = "Each point is a plan of its own, with any interval. No plan for a setting beats its bound."
    if any(
        point.plan and _shows_validated(point.plan) for line in layout.lines.values() for _, point in line
    ):
        caption = (
            "Each point is what a plan's method delivered on held-out days, with the interval of one day."
        )
    return Picture(
        title=label,
        url=charts.sweep_chart(lines, layout.x_label, label),
        alt=f"Line chart of {label.lower()} by {layout.x_label}. The table has the numbers.",
        caption=caption,
    )


def _shows_validated(plan: PlanRecord) -> bool:
    return plan.replay is not None and plan.aim != "least_cost"


def _value_point(x: float, plan: PlanRecord | None) -> ChartPoint:
    if plan is None:
        return ChartPoint(x)
    bound = plan.certificate.bound if plan.certificate else nan
    if plan.aim == "least_cost":
        return ChartPoint(x, plan.cost, low=plan.cost, high=plan.cost, bound=bound)
    if plan.replay:
        low, high = (nan if end is None else end for end in (plan.replay.low, plan.replay.high))
        return ChartPoint(x, plan.replay.plan, low=low, high=high)
    return ChartPoint(x, plan.value.estimate, low=plan.value.low, high=plan.value.high, bound=bound)


def _error_picture(layout: _ChartLayout) -> Picture:
    lines = _error_lines(layout, "Plan", lambda error: error.plan)
    if len(lines) == 1:
        lines |= _error_lines(layout, "Random plans", lambda error: error.random)
        lines |= _error_lines(layout, "No sensor", lambda error: error.none)
    return Picture(
        title="Error on unseen history",
        url=charts.sweep_chart(lines, layout.x_label, "Root mean squared error"),
        alt=f"Line chart of the error by {layout.x_label}. The table has the numbers.",
        caption="Demand-weighted, and averaged over the snapshots of the test history. Lower is better.",
    )


def _error_lines(
    layout: _ChartLayout, lone_name: str, pick: Callable[[UnseenError], float]
) -> dict[str, list[ChartPoint]]:
    """Return the lines of one kind of error. `lone_name` names the line if there is only one."""
    return {
        name or lone_name: [ChartPoint(x, pick(point.error) if point.error else nan) for x, point in line]
        for name, line in layout.lines.items()
    }
