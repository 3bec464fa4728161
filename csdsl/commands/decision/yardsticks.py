"""The terms in which a plan's worth is told: an error in the data's own unit if there is one, else the goal's."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.objective import ObjectiveTerm, PredictionTask
from csdsl.core.objectives.gaussian.deviation_map import conditioning_work
from csdsl.core.problem import Selection
from csdsl.language.catalog.objectives import ObjectiveEntry
from csdsl.language.ir import Call, Expr, GoalStatement, Ref, Split
from csdsl.runtime import thresholds

# From a plan and its value before any cost is taken off, as the user reads it. None if it cannot be told.
Conversion = Callable[[Selection, float], float | None]


def _unchanged(plan: Selection, value: float) -> float:
    return value


class Yardstick(NamedTuple):
    """One way to tell what a plan is worth. The fields are those of a `Benefit`."""

    quantity: Literal["error", "misclassified", "value"]
    label: str
    unit: str | None
    is_share: bool
    less_is_better: bool
    convert: Conversion = _unchanged
    needs_plan: bool = False  # whether the value alone does not settle it


def value_label(goal: GoalStatement) -> str:
    """Return what the goal's value is called, with any cost that it weighs."""
    label = _objective_label(goal)
    if not goal.cost_weight:
        return label
    return f"{label}, {'plus' if goal.kind == 'minimize' else 'less'} weighted cost"


def _objective_label(goal: GoalStatement) -> str:
    entry = _entry(goal)
    if entry is None:
        return "Value of the goal"
    return entry.label if _measured(goal) is goal.objective else f"{entry.label}, where it is worst"


def _measured(goal: GoalStatement) -> Expr:
    """Return the objective or, if it is the worst of parts of one kind, the first of those."""
    objective = goal.objective
    if not isinstance(objective, Call):
        return objective
    # `min` and `max` take many values too, but they are arithmetic.
    if not (isinstance(objective.entry, ObjectiveEntry) and objective.entry.variadic):
        return objective
    parts = [part.objective if isinstance(part, Split) else part for part in objective.operands]
    kinds = {part.name if isinstance(part, Call) else None for part in parts}
    return parts[0] if len(kinds) == 1 and None not in kinds else objective


def _entry(goal: GoalStatement) -> ObjectiveEntry | None:
    measured = _measured(goal)
    entry = measured.entry if isinstance(measured, Call) else None
    return entry if isinstance(entry, ObjectiveEntry) else None


def goal_yardstick(compiled: CompiledModel) -> Yardstick:
    """Return the objective's own value, which every model has."""
    goal = compiled.goal
    entry = _entry(goal)
    is_share = bool(entry and entry.is_share)
    label = _objective_label(goal)
    return Yardstick("value", label, _stated_unit(compiled), is_share, compiled.minimized)


def _stated_unit(compiled: CompiledModel) -> str | None:
    """Return the unit of an objective that stands alone. The parts of another may each have their own."""
    call = compiled.goal.objective
    entry = _entry(compiled.goal)
    if entry is None or not isinstance(call, Call) or compiled.term.parts:
        return None
    if "unit" in entry.parameters and call.get("unit"):
        return call.text("unit")
    subject = call.get("phenomenon") if entry.in_own_unit else None
    if (
        not isinstance(subject, Ref)
        or not compiled.cache.field(subject.name).process.learned.transform.is_linear
    ):
        return None
    return compiled.workspace.spec.phenomena[subject.name].unit


def best_yardstick(compiled: CompiledModel, plan: Selection) -> Yardstick:
    """Return the terms that say most about this plan."""
    term = compiled.term
    task = term.prediction
    if task is None:
        return goal_yardstick(compiled)
    error = error_yardstick(compiled, task.field.name)
    if term.judges_limit:
        assert term.remainder is not None
        return error._replace(
            quantity="misclassified",
            label=_misclassified_label(compiled, task.field.name),
            is_share=True,
            convert=term.remainder.after,
            needs_plan=True,
        )
    if task.field.process.learned.transform.is_linear:
        return error._replace(convert=_error_from_share(term, task))
    if convert := _error_through_transform(compiled, task, plan):
        return error._replace(convert=convert, needs_plan=True)
    return goal_yardstick(compiled)


def _misclassified_label(compiled: CompiledModel, phenomenon: str) -> str:
    call = compiled.term.expr
    assert isinstance(call, Call)
    limit = compiled.workspace.spec.phenomena[phenomenon].limit_text(call.number("limit"))
    return f"Share of the map where {phenomenon} is misjudged as above or below {limit}"


def error_yardstick(compiled: CompiledModel, phenomenon: str) -> Yardstick:
    """Return the root mean square error of a phenomenon's estimates, for figures that need no conversion."""
    unit = compiled.workspace.spec.phenomena[phenomenon].unit
    return Yardstick("error", f"Typical error in {phenomenon}", unit, is_share=False, less_is_better=True)


def _error_from_share(term: ObjectiveTerm, task: PredictionTask) -> Conversion:
    """Return the conversion error = sqrt(V (1 - value)), where V is the demand-weighted variance without readings."""
    process = task.field.process
    variances = task.field.prior.diagonal().reshape(task.demand.shape)
    mean = process.learned.mean
    if mean and process.clock.starts is not None:  # A daily cycle scales the variance of each slot.
        variances = variances * np.square(mean.over(process.clock.local(process.clock.starts)).scale)
    whole = float((task.demand * variances).sum()) / term.objective.max_value

    def error(plan: Selection, value: float) -> float | None:
        if term.remainder is None:
            return float(np.sqrt(whole * max(1 - value, 0)))
        variance = term.remainder.after(plan, term.unreported(value))
        return None if variance is None else float(np.sqrt(max(variance, 0)))

    return error


def _error_through_transform(
    compiled: CompiledModel, task: PredictionTask, plan: Selection
) -> Conversion | None:
    """Return the conversion for a transformed field, whose error depends on each site's likely value.

    It takes one slot, a known mean and sure readings, and a plan that can be conditioned on quickly.
    """
    from csdsl.compiler.phenomena.prediction import posterior_moments
    from csdsl.core.gp.expected_error import expected_squared_errors

    field = task.field
    learned = field.process.learned
    readings = task.outcomes.sure_readings(plan)
    has_values = learned.mean is not None and not np.isnan(field.readings.values).any()
    if readings is None or len(task.demand) > 1 or learned.free_trend or not has_values:
        return None
    if conditioning_work(len(readings[0]), field.posterior.size) > thresholds.FIGURE_WORK:
        return None
    now = posterior_moments(compiled.workspace, field, field.readings)

    def error(plan: Selection, value: float) -> float | None:
        readings = task.outcomes.sure_readings(plan)
        if readings is None:
            return None
        shares_left = field.variance_shares_left(*readings)
        squares = expected_squared_errors(now, now.variance * shares_left, learned.transform)
        return float(np.sqrt(task.demand.ravel() @ squares))

    return error
