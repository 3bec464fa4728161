"""The functions of numbers. The concave ones also take an objective, for which they have a builder."""

from dataclasses import dataclass

from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import (
    DURATION,
    LENGTH,
    NUMBER,
    OBJECTIVE,
    by_name,
    positional,
)
from csdsl.language.catalog.types import Type


@dataclass(frozen=True, kw_only=True)
class Arithmetic(Builtin):
    """A function of numbers. If it has a builder, that has the form of an `ObjectiveEntry`'s."""

    result: Type = Type.NUMBER
    on_constants: str  # what folds constants, without NumPy
    on_columns: str  # the NumPy ufunc that does the same for columns


_OF = positional("of", OBJECTIVE + NUMBER, "An objective that is maximized, or a number.", varies=True)
_SCALARS = positional("parts", NUMBER + LENGTH + DURATION, "Values of one type.", varies=True)


ARITHMETIC = (
    Arithmetic(
        name="min",
        doc="The least value. `min(f, 0.8)` is an objective that stops gaining at 0.8.",
        parameters=by_name(_SCALARS._replace(types=_SCALARS.types + OBJECTIVE)),
        variadic=True,
        type_rule="csdsl.language.typecheck.rules:minimum",
        on_constants="builtins:min",
        on_columns="numpy:minimum",
        builder="csdsl.compiler.builtins.objectives.composition:minimum",
    ),
    Arithmetic(
        name="max",
        doc="The greatest value.",
        parameters=by_name(_SCALARS),
        variadic=True,
        type_rule="csdsl.language.typecheck.rules:arithmetic",
        on_constants="builtins:max",
        on_columns="numpy:maximum",
    ),
    Arithmetic(
        name="sqrt",
        doc="The square root.",
        parameters=by_name(_OF),
        type_rule="csdsl.language.typecheck.rules:concave",
        on_constants="math:sqrt",
        on_columns="numpy:sqrt",
        builder="csdsl.compiler.builtins.objectives.composition:sqrt",
    ),
    Arithmetic(
        name="log",
        doc="The natural logarithm.",
        parameters=by_name(positional("of", NUMBER, "A number above 0.", varies=True)),
        type_rule="csdsl.language.typecheck.rules:arithmetic",
        on_constants="math:log",
        on_columns="numpy:log",
    ),
    Arithmetic(
        name="log1p",
        doc="The natural logarithm of 1 plus the value.",
        parameters=by_name(_OF),
        type_rule="csdsl.language.typecheck.rules:concave",
        on_constants="math:log1p",
        on_columns="numpy:log1p",
        builder="csdsl.compiler.builtins.objectives.composition:log1p",
    ),
)
