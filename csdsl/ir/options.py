"""Solve options, checked alike whether a spec, a flag or a Python call sets them."""

from collections.abc import Mapping

from csdsl.catalog.blocks import SOLVE
from csdsl.diagnostics import Span, error
from csdsl.ir import nodes as ir
from csdsl.ir.given import from_python
from csdsl.ir.values import accept, describe
from csdsl.syntax.mistakes import each, quote, suggest


def override(options: ir.Options, changes: Mapping[str, object]) -> ir.Options:
    """`options` with these changes. A value of None changes nothing."""

    def checked(name: str) -> ir.Expr | None:
        span = Span(f"option {name}")
        if name not in SOLVE:
            raise error("unknown-name", f"there is no option {quote(str(name))}", suggest(str(name), SOLVE))
        if changes[name] is None:
            return None
        value = from_python(changes[name], span)
        if value is None:
            raise error("wrong-type", f"`{name}` needs {describe(SOLVE[name])}", SOLVE[name].doc, span)
        return accept(value, SOLVE[name], span)

    return updated(options, dict(zip(changes, each(checked, changes), strict=True)))


def updated(options: ir.Options, values: Mapping[str, ir.Expr | None]) -> ir.Options:
    changes = {
        name: int(value.value) if SOLVE[name].range.whole else value.value
        for name, value in values.items()
        if isinstance(value, ir.Constant)
    }
    return options.model_copy(update=changes)
