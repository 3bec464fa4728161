"""How kernels and objectives combine: only in ways that leave a covariance, or something to gain."""

from collections.abc import Sequence
from typing import Literal

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language import ir
from csdsl.language.catalog.objectives import ObjectiveEntry
from csdsl.language.catalog.parameters import NOT_NEGATIVE, NUMBER, POSITIVE, Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.syntax import tree
from csdsl.language.typecheck.values import accept, amount, children, constant

COMBINABLE = (Type.KERNEL, Type.OBJECTIVE)

_HINTS = {
    Type.KERNEL: "Kernels combine by `+`, `*` and positive numbers.",
    Type.OBJECTIVE: "Objectives combine by `+`, weights, `min(f, number)`, `sqrt`, `log1p` and `worst`.",
}
_FACTORS = {
    Type.KERNEL: Parameter("a kernel's factor", NUMBER, range=POSITIVE),
    Type.OBJECTIVE: Parameter("an objective's weight", NUMBER, range=NOT_NEGATIVE),
}
_DIVISOR = Parameter("the divisor", NUMBER, range=POSITIVE)
# What each operator makes of its right operand, for a message.
_PHRASES = {
    "+": "added to",
    "-": "subtracted from",
    "*": "multiplied by",
    "/": "a divisor of",
    "^": "a power of",
}


def combine(node: tree.Binary, left: ir.Expr, right: ir.Expr) -> ir.Binary:
    """Type arithmetic on a kernel or an objective. A number always ends up as the left factor."""
    kind = left.type if left.type in COMBINABLE else right.type

    def joined(first: ir.Expr, symbol: Literal["+", "*"], second: ir.Expr) -> ir.Binary:
        return ir.Binary(span=node.span, type=kind, operator=symbol, left=first, right=second)

    match node.operator:
        case "+" if left.type is right.type:
            if kind is Type.OBJECTIVE:
                require_same_direction([left, right], node.span)
            return joined(left, "+", right)
        case "*" if left.type is right.type is Type.KERNEL:
            return joined(left, "*", right)
        case "*" if right.type not in COMBINABLE:
            return joined(accept(right, _FACTORS[kind], node.right.span), "*", left)
        case "*" if left.type not in COMBINABLE:
            return joined(accept(left, _FACTORS[kind], node.left.span), "*", right)
        case "/" if right.type not in COMBINABLE:
            divisor = amount(accept(right, _DIVISOR, node.right.span))
            return joined(constant(node.right.span, Type.NUMBER, 1 / divisor), "*", left)
    message = f"{right.type} cannot be {_PHRASES[node.operator]} {left.type}"
    raise error("wrong-type", message, _HINTS[kind], node.span)


def cannot_be_negated(kind: Type, span: Span) -> CsdslError:
    """Make the error for a sign before a kernel or an objective."""
    return error("wrong-type", f"{kind} cannot be negated", _HINTS[kind], span)


def minimized(objective: ir.Expr) -> bool:
    """Tell whether less is better. All parts of an objective agree, so the first one decides."""
    entry = objective.entry if isinstance(objective, ir.Call) else None
    if isinstance(entry, ObjectiveEntry) and entry.minimized:
        return True
    for part in children(objective):
        if part.type in (Type.OBJECTIVE, Type.LIST):
            return minimized(part)
    return False


def require_same_direction(parts: Sequence[ir.Expr], span: Span) -> None:
    """Refuse objectives of which some are minimized and some maximized."""
    if len({minimized(part) for part in parts}) > 1:
        message = "an objective that is minimized cannot be combined with one that is maximized"
        raise error("unsupported", message, "Keep one of them, or solve for each in turn.", span)
