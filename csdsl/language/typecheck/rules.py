"""The type rules that span several arguments of one built-in. The catalog names each as a `type_rule`."""

import codecs

from csdsl.diagnostics import error
from csdsl.language import ir
from csdsl.language.catalog.arithmetic import Arithmetic
from csdsl.language.catalog.parameters import NOT_NEGATIVE, NUMBER, TEXT, Parameter
from csdsl.language.catalog.tables import DATE_WORDS, LISTED
from csdsl.language.catalog.types import Type
from csdsl.language.catalog.units import UNITS
from csdsl.language.typecheck import operators
from csdsl.language.typecheck.combinations import minimized, require_same_direction
from csdsl.language.typecheck.times import find_zone
from csdsl.language.typecheck.values import accept, amount, constant, mismatch
from csdsl.language.wording import quote, suggest

_CEILING = Parameter("an objective's ceiling", NUMBER, range=NOT_NEGATIVE)
_TAB_SPELLINGS = ("\\t", "tab")  # A text in a spec has no escapes.


def arithmetic(call: ir.Call) -> ir.Expr:
    """Type a function of numbers, and fold it if they are constant."""
    operands = call.operands
    for operand in operands:
        operators.require_same_dimension(operands[0], operand, f"`{call.name}` cannot compare", call.span)
    kind = operators.dimension(operands[0])
    if not all(isinstance(operand, ir.Constant) for operand in operands):
        return call.model_copy(update={"type": kind})
    entry = call.entry_as(Arithmetic)
    compute = entry.load(entry.on_constants, call.span)
    amounts = [amount(operand) for operand in operands]
    return operators.fold(call.span, kind, compute, amounts if entry.variadic else amounts[0])


def concave(call: ir.Call) -> ir.Expr:
    """Type a rising, concave function of one number or of one objective."""
    (operand,) = call.operands
    if operand.type is not Type.OBJECTIVE:
        return arithmetic(call)
    _require_maximized(call, operand)
    return call.model_copy(update={"type": Type.OBJECTIVE})


def minimum(call: ir.Call) -> ir.Expr:
    """Type the least of some numbers, or an objective that stops gaining at the least of them."""
    objectives = [part for part in call.operands if part.type is Type.OBJECTIVE]
    if not objectives:
        return arithmetic(call)
    if len(objectives) > 1:
        raise error("wrong-type", "`min` takes only one objective", "Write `worst(f, g)`.", call.span)
    _require_maximized(call, objectives[0])
    ceilings = [
        accept(part, _CEILING, call.span) for part in call.operands if part.type is not Type.OBJECTIVE
    ]
    if not ceilings:
        raise error("missing", "`min` needs a number beside the objective", "Write `min(f, 0.8)`.", call.span)
    arguments = {"objective": objectives[0], "limit": min(ceilings, key=amount)}
    return call.model_copy(update={"type": Type.OBJECTIVE, "arguments": arguments})


def worst(call: ir.Call) -> ir.Expr:
    """Require that all parts are maximized, or all minimized."""
    require_same_direction(call.operands, call.span)
    return call


def anisotropy(call: ir.Call) -> ir.Expr:
    """Require both of `angle` and `ratio` or neither, and no network beside them."""
    if ("angle" in call.arguments) != ("ratio" in call.arguments):
        hint = "Give both, as in `angle: 40, ratio: 0.5`."
        raise error("missing", "`angle` and `ratio` go together", hint, call.span)
    if "angle" in call.arguments and "along" in call.arguments:
        raise error(
            "unsupported", "distance along a network has no direction", "Leave out `angle`.", call.span
        )
    return call


def coverage(call: ir.Call) -> ir.Expr:
    """Require exactly one of a table and a radius."""
    has_table = "table" in call.arguments
    has_radius = "radius" in call.arguments
    if has_table != has_radius:
        return call
    hint = 'Write `coverage(radius: 500 m)` or `coverage("reach.csv")`.'
    code = "unsupported" if has_table else "missing"
    raise error(code, "`coverage` takes exactly one of a table and `radius`", hint, call.span)


def table(call: ir.Call) -> ir.Expr:
    """Check the arguments that say how to read a file, and bring each to its one form."""
    arguments = {name: _table_argument(name, value) for name, value in call.arguments.items()}
    return call.model_copy(update={"arguments": arguments})


def _require_maximized(call: ir.Call, objective: ir.Expr) -> None:
    if minimized(objective):
        hint = "Impacts combine only by `+`, weights and `worst`."
        message = f"`{call.name}` cannot take an impact, which is minimized"
        raise error("unsupported", message, hint, call.span)


def _as_list(name: str, value: ir.Expr) -> ir.Items:
    """Make a list, which may be empty, of an argument that takes one value or several."""
    items = value.items if isinstance(value, ir.Items) else (value,)
    kinds = TEXT if name == "ignore" else NUMBER + TEXT
    for item in items:
        if not isinstance(item, ir.Constant) or item.type not in kinds:
            raise mismatch(item, Parameter(name, kinds), item.span)
    return ir.Items(span=value.span, type=Type.LIST, items=items)


def _table_argument(name: str, value: ir.Expr) -> ir.Expr:
    if name in LISTED:
        return _as_list(name, value)
    if not isinstance(value, ir.Constant):
        return value
    text = str(value.value)
    if name == "separator" and text in _TAB_SPELLINGS:
        return constant(value.span, Type.TEXT, "\t")
    if name == "zone":
        find_zone(value)
    if hint := _hint_if_invalid(name, text):
        raise error("bad-value", f"`{name}` cannot be {quote(text)}", hint, value.span)
    return value


def _hint_if_invalid(name: str, text: str) -> str | None:
    """Say what an argument of `table` takes, if it does not take this text."""
    match name:
        case "separator" if len(text) != 1 or text in '"\0\r\n':
            return 'Give one character, such as ";", or "\\t" for a tab.'
        case "decimal" if text not in (".", ","):
            return 'Use "." or ",".'
        case "dates" if text not in DATE_WORDS and "%" not in text:
            return suggest(text, DATE_WORDS, f'Use {", ".join(DATE_WORDS)}, or a format such as "%d.%m.%Y".')
        case "unit" if text not in UNITS or UNITS[text].type is not Type.LENGTH:
            return 'Use "m", "km", "ft" or "mi".'
        case "encoding" if not _is_text_encoding(text):
            return 'Name an encoding, such as "utf-8" or "cp1250".'
    return None


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(codecs.lookup(name).name)  # Some codecs, such as "hex", are not for text.
    except (LookupError, ValueError):
        return False
    return True
