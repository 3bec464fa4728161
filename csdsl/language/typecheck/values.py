"""Literals, and whether a value fits its parameter."""

import math
from collections.abc import Iterator
from decimal import Decimal

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language import ir
from csdsl.language.catalog import limits
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.parameters import Parameter
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.catalog.types import TRUTH_WORDS, Type
from csdsl.language.catalog.units import DAY, HOUR, MINUTE, SPELLED_UNITS, UNITS
from csdsl.language.syntax import tree
from csdsl.language.wording import closest, either, quote, suggest

NUMBERS = (Type.NUMBER, Type.CELL)
QUANTITIES = (*NUMBERS, Type.LENGTH, Type.DURATION)

_WHOLE_TOLERANCE = 1e-14  # relative; with it, 0.1 * 30 counts as 3
# The coordinates of a private zone's centre. No message may show where their values come from.
_PRIVATE_PARAMETERS = [
    parameter
    for builtin in BUILTINS.values()
    if builtin.result is Type.POINT
    for parameter in builtin.parameters.values()
    if parameter.varies
]
_EXAMPLE_UNITS = {Type.LENGTH: "m", Type.DURATION: "min"}
# How to write a value of each type.
_HINTS = {
    Type.NUMBER: "Write a number, such as 2 or 0.5.",
    Type.CLOCK: "Write a time of day, such as 07:00, or `owner.column`.",
    Type.TEXT: "Put it in double quotes.",
    Type.TRUTH: 'Write `true`, `false` or a comparison, such as `consent == "yes"`.',
    Type.LIST: "Write a list in square brackets.",
    Type.PATH: 'Write a path in quotes, such as "data.csv".',
    Type.TABLE: 'Write a path in quotes, `table("file.csv")` or the name of some sites.',
    Type.NETWORK: 'Write `network("edges.csv")`.',
    Type.AREA: 'Write `region("area.geojson")`.',
    Type.POINT: 'Write `point(lat, lon)` or `places("places.csv")`.',
    Type.CELL: "Write a column of a table, such as `samples.zinc`.",
    Type.KERNEL: "Write a kernel, such as `exponential(length: 2 km, sd: 1)`.",
    Type.DEMAND: "Write `uniform()`, a column such as `roads.flow`, or `poisson(roads.flow)`.",
    Type.AVAILABILITY: 'Write `fixed(sites)` or `traces("gps.csv", snap: 200 m)`, for instance.',
    Type.PHENOMENON: "Give the name of a `phenomenon` block.",
    Type.POOL: "Give the name of a `sensors` block.",
    Type.OBJECTIVE: "Write an objective, such as `variance_reduction(phenomenon)`.",
}


def constant(span: Span, kind: Type, value: bool | float | str) -> ir.Constant:
    """Make a constant, and refuse a number that is not finite."""
    if isinstance(value, float) and not math.isfinite(value):
        raise error("bad-value", "this is not a finite number", "Use a smaller value.", span)
    return ir.Constant(span=span, type=kind, value=value)


def number(node: tree.Number) -> ir.Constant:
    """Convert a written number. With a unit, it becomes metres or seconds."""
    bare = constant(node.span, Type.NUMBER, float(node.digits))
    if node.unit is None:
        return bare
    if node.unit.text not in UNITS:
        raise _unknown_unit(node.unit)
    unit = UNITS[node.unit.text]
    # In decimal arithmetic 1.1 h is exactly 66 min, which matters because gaps are compared exactly.
    converted = Decimal(repr(bare.value)) * Decimal(repr(unit.size))
    return constant(node.span, unit.type, float(converted))


def _unknown_unit(name: tree.Name) -> CsdslError:
    if close := closest(name.text.removesuffix("s"), SPELLED_UNITS):
        hint = f"Did you mean `{SPELLED_UNITS[close]}`?"
    else:
        hint = f"The units are {', '.join(UNITS)}. To multiply, write `*`."
    return error("unknown-name", f"{quote(name.text)} is not a unit", hint, name.span)


def clock(node: tree.Clock) -> ir.Constant:
    """Convert a written time of day to seconds after midnight."""
    hours, minutes, *rest = map(int, node.digits.split(":"))
    seconds = rest[0] if rest else 0
    total = hours * HOUR + minutes * MINUTE + seconds
    if total > DAY or minutes > 59 or seconds > 59:
        raise error("bad-value", "this is no time of day", "Use 00:00 to 24:00.", node.span)
    return constant(node.span, Type.CLOCK, float(total))


def amount(expr: ir.Expr) -> float:
    """Return the value of an expression that is known to be a constant quantity."""
    assert isinstance(expr, ir.Constant)
    return float(expr.value)


def as_number(expr: ir.Expr) -> ir.Expr:
    """Return a raster as the column of its values, whose name is left blank. Anything else stays as it is."""
    entry = expr.entry if isinstance(expr, ir.Call) else None
    if isinstance(entry, DataBuiltin) and entry.gridded:
        return ir.Column(span=expr.span, type=Type.CELL, table=expr, name="")
    return expr


def children(expr: ir.Expr) -> list[ir.Expr]:
    """Return the expressions directly below this one."""
    match expr:
        case ir.Call():
            return list(expr.arguments.values())
        case ir.Items():
            return list(expr.items)
    return [value for value in vars(expr).values() if isinstance(value, ir.Expr)]


def walk(expr: ir.Expr) -> Iterator[ir.Expr]:
    """Yield an expression and all those below it."""
    pending = [expr]
    while pending:
        current = pending.pop()
        yield current
        pending += children(current)


def accept(expr: ir.Expr, parameter: Parameter, span: Span) -> ir.Expr:
    """Check the type and range of a value that is written, or named, at `span`, and return it."""
    if parameter.words and isinstance(expr, ir.Constant) and expr.type is Type.TEXT:
        if expr.value not in parameter.words:
            raise _unknown_word(str(expr.value), parameter, span)
        return expr
    takes_column = Type.NUMBER in parameter.types or Type.TRUTH in parameter.types
    if expr.type not in parameter.types and not (expr.type is Type.CELL and takes_column):
        raise mismatch(expr, parameter, span)
    if isinstance(expr, ir.Constant):
        return _accept_number(expr, parameter, span) if isinstance(expr.value, float) else expr
    if expr.type in (*QUANTITIES, Type.TRUTH) and not parameter.varies:
        hint = "Write a constant, or the name of a `param`."
        raise error("wrong-type", f"{_label(parameter)} cannot vary from row to row", hint, span)
    if isinstance(expr, ir.Items) and parameter.item:
        if not expr.items:
            raise error(
                "bad-value", f"{_label(parameter)} is an empty list", "Give at least one value.", span
            )
        for item in expr.items:
            accept(item, parameter.item, item.span)
    return expr


def _accept_number(expr: ir.Constant, parameter: Parameter, span: Span) -> ir.Constant:
    """Check a number's range and limits. One that must be whole loses its rounding error."""
    value = amount(expr)
    allowed = parameter.range
    if allowed.whole and math.isclose(value, round(value), rel_tol=_WHOLE_TOLERANCE):
        value = float(round(value))
    if not allowed.holds(value) or (allowed.whole and not value.is_integer()):
        label = _label(parameter)
        hint = "Change the value."
        if parameter.doc:
            hint += f" {label}: {parameter.doc[0].lower()}{parameter.doc[1:]}"
        raise error(
            "bad-value", f"{label} must be {allowed.words}", hint, span, _origin(expr, parameter, span)
        )
    if parameter.limit:
        parameter.limit.check(value, span)
    if value != 0:
        limits.LARGEST.check(abs(value), span)
        limits.SMALLEST.check(abs(value), span)
    return expr if value == expr.value else constant(expr.span, expr.type, value)


def mismatch(expr: ir.Expr, parameter: Parameter, span: Span) -> CsdslError:
    """Make the error for a value whose type the parameter does not take."""
    found = "data given from Python" if isinstance(expr, ir.Supplied) else expr.type
    message = f"{_label(parameter)} needs {describe(parameter)}, but this is {found}"
    related = _origin(expr, parameter, span)
    wanted = parameter.types[0] if parameter.types else None
    if expr.type in QUANTITIES and wanted in QUANTITIES and wanted is not Type.CELL:
        return error("wrong-unit", message, unit_hint(expr, wanted), span, related)
    hint = _HINTS[wanted] if wanted in _HINTS else f"Write {describe(parameter)}."
    return error("wrong-type", message, hint, span, related)


def describe(parameter: Parameter) -> str:
    """Say what a parameter takes, as in "a number or a text"."""
    options = [f"`{word}`" for word in parameter.words]
    if parameter.every:
        options.append("`every` and a duration")
    for kind in parameter.types:
        is_switch = kind is Type.TRUTH and parameter.default is not None
        options.append("true or false" if is_switch else kind)
    return either(options)


def unit_hint(expr: ir.Expr, wanted: Type) -> str:
    """Say how to give a quantity the dimension that is wanted."""
    if wanted not in _EXAMPLE_UNITS:
        return f"Leave the unit out, or divide by one, as in `/ 1 {_EXAMPLE_UNITS[expr.type]}`."
    if expr.type in NUMBERS and not isinstance(expr, ir.Constant):
        return f"Multiply the column by its unit, as in `* 1 {_EXAMPLE_UNITS[wanted]}`."
    units = either(symbol for symbol, unit in UNITS.items() if unit.type is wanted)
    return f"Write the number with a unit: {units}."


def _unknown_word(word: str, parameter: Parameter, span: Span) -> CsdslError:
    known = parameter.words
    if Type.TRUTH in parameter.types:
        known += TRUTH_WORDS
    return error("unknown-name", f"{_label(parameter)} cannot be {quote(word)}", suggest(word, known), span)


def _label(parameter: Parameter) -> str:
    """Name a parameter for a message: a word of the language in backticks, and a phrase as it is."""
    return parameter.name if " " in parameter.name else f"`{parameter.name}`"


def _origin(expr: ir.Expr, parameter: Parameter, span: Span) -> list[Span]:
    """Return where a named value was written, if that is another line and no part of a zone's centre."""
    same_line = expr.span.file == span.file and expr.span.line == span.line
    return [] if same_line or parameter in _PRIVATE_PARAMETERS else [expr.span]
