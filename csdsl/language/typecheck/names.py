"""Which names an expression may use, and what to say about one that it may not."""

from collections.abc import Iterable
from typing import NamedTuple

from csdsl.diagnostics import CsdslError, error
from csdsl.language.catalog.builtins import BUILTINS, MEASURES
from csdsl.language.catalog.parameters import Parameter
from csdsl.language.catalog.types import TRUTH_WORDS
from csdsl.language.catalog.units import PERIODS, SPELLED_UNITS
from csdsl.language.syntax import tree
from csdsl.language.wording import quote, suggest


class NameScope(NamedTuple):
    """What an expression may read, besides the declared names."""

    columns: bool = False  # the columns of the rows at hand, by their bare names
    owner: bool = False  # `owner.column`
    probe_count: bool = False  # `n` and `answers`


GLOBAL_SCOPE = NameScope()
ROW_SCOPE = NameScope(columns=True)
SENSOR_SCOPE = NameScope(columns=True, owner=True)
CLAUSE_SCOPE = NameScope(owner=True)
PAY_SCOPE = NameScope(owner=True, probe_count=True)


def scope_of_key(block: str, key: Parameter) -> NameScope:
    """Return what the value of a block's key may read."""
    if key.name == "trend":
        return ROW_SCOPE
    return SENSOR_SCOPE if block == "sensors" and key.varies else GLOBAL_SCOPE


def unknown_name(name: tree.Name, scope: NameScope, declared: Iterable[str]) -> CsdslError:
    """Make the error for a name that means nothing in its scope."""
    if name.text in MEASURES and not name.quoted and not scope.owner:
        return misplaced_measure(name)
    hint = _hint(name.text, scope, declared)
    return error("unknown-name", f"{quote(name.text)} is not declared", hint, name.span)


def _hint(name: str, scope: NameScope, declared: Iterable[str]) -> str:
    if name in ("n", "answers"):
        return f"`{name}` stands only in a `pay` clause."
    if name == "owner":
        return "Name a column, as in `owner.tier`."
    if name in PERIODS and scope == CLAUSE_SCOPE:
        window = "30 d" if name == "month" else f"1 {SPELLED_UNITS[name]}"
        return f"Write `per calendar {name}`. For a window that slides, write `per {window}`."
    if name in SPELLED_UNITS:
        return f"A unit follows a number, as in `1 {SPELLED_UNITS[name]}`."
    if name in BUILTINS:
        return f"It is a function: `{BUILTINS[name].signature}`."
    column = "`owner.column`" if scope.owner else "`table.column`"
    otherwise = f"Check the name, or declare it. A text needs quotes, and a column is written {column}."
    return suggest(name, [*declared, *TRUTH_WORDS], otherwise)


def misplaced_measure(name: tree.Name) -> CsdslError:
    """Make the error for `count`, `cost` or `spacing` inside an expression."""
    hint = f"It stands alone on one side of a constraint, as in `{name.text}(pool) <= 10`."
    match name.text:
        case "spacing":
            hint = "Write `spacing(pool) >= 500 m` among the constraints."
        case "cost":
            hint += " A goal takes `f - 0.01 * cost`, or `minimize cost`."
        case "count":
            hint += " For the fewest probes, give each `cost = 1` and `minimize cost`."
    return error("unsupported", f"`{name.text}` cannot be used here", hint, name.span)
