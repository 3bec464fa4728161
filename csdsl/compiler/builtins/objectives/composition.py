"""The builders of the functions that take objectives: `min`, `sqrt`, `log1p` and `worst`."""

import copy

from csdsl.compiler.builtins.demand import NoDemand
from csdsl.compiler.objective import ObjectiveContext, ObjectiveTerm, build_term
from csdsl.core.objectives.base import ModelObjective
from csdsl.core.objectives.composition import Capped, Logarithm, SquareRoot, Sum
from csdsl.core.objectives.worst import Worst
from csdsl.data.tables.cells import labels, listing
from csdsl.diagnostics import error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Cell, Expr, Split

_MOST_DISTRICTS = 200


def minimum(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `min(f, limit)`, whose arguments the type rule has named."""
    part = _build_part(context, call.arguments["objective"])
    return ObjectiveTerm(Capped(part.objective, call.number("limit")), call, (part,))


def sqrt(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `sqrt(f)`."""
    part = _build_part(context, call.arguments["of"])
    return ObjectiveTerm(SquareRoot([part.objective]), call, (part,))


def log1p(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `log1p(f)`."""
    part = _build_part(context, call.arguments["of"])
    return ObjectiveTerm(Logarithm([part.objective]), call, (part,))


def worst(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `worst(f, g, ...)`. Impacts get one baseline, so that the least avoided is the most suffered."""
    parts = tuple(part for operand in call.operands for part in _build_parts(context, operand))
    baseline = max(part.baseline for part in parts)
    return ObjectiveTerm(Worst([_measured_from(baseline, part) for part in parts]), call, parts, baseline)


def _measured_from(baseline: float, term: ObjectiveTerm) -> ModelObjective:
    """Return the term's impact avoided, counted down from a baseline that is at least its own."""
    if term.baseline < baseline:
        return Sum([term.objective], [1], baseline - term.baseline)
    return term.objective


def _build_part(context: ObjectiveContext, expr: Expr) -> ObjectiveTerm:
    part = build_term(context, expr)
    if part.offset:
        hint = "Use it alone or in a sum, or give the phenomenon a `survey`."
        raise error(
            "unsupported", "under a `trend` with no data, this value may be far below 0", hint, expr.span
        )
    return part


def _build_parts(context: ObjectiveContext, operand: Expr) -> list[ObjectiveTerm]:
    """Build an operand of `worst`. One with `per` gives a part for each district that has demand."""
    if not isinstance(operand, Split):
        return [_build_part(context, operand)]
    workspace = context.cache.workspace
    column = Cell(span=operand.span, type=Type.CELL, name=operand.column)
    districts, names = labels(workspace.site_scope().text(column))
    if len(names) > _MOST_DISTRICTS:
        message = f"`{operand.column}` has {len(names):,} values, and the limit is {_MOST_DISTRICTS}"
        raise error(
            "past-limit", message, "Use larger districts or, for single sites, `worst_sd`.", operand.span
        )
    if n_blank := int((districts < 0).sum()):
        workspace.notes.add(f"{n_blank:,} sites have no `{operand.column}`, and count in no part of `worst`.")
    parts = []
    without_demand = []
    context.outcomes()  # Built before the context is copied, their table serves every district.
    for number, name in enumerate(names):
        within = copy.copy(context)
        within.district = (districts == number) & (True if context.district is None else context.district)
        within.n_districts = context.n_districts * len(names)
        try:
            parts.append(_build_part(within, operand.objective))
        except NoDemand:
            without_demand.append(name)
    if not parts:
        _build_part(context, operand.objective)  # It raises the error for a demand that is 0 everywhere.
        message = f"no site with demand has a value of `{operand.column}`"
        raise error("bad-value", message, "Fill that column in.", operand.span)
    if without_demand:
        workspace.notes.add(f"`worst` leaves out {listing(without_demand)}, where there is no demand.")
    return parts
