"""Whose columns can be read at the cursor."""

from typing import NamedTuple

from csdsl.language import ir
from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.types import Type
from csdsl.language.editing.cursor import Cursor, Level, argument_name
from csdsl.language.editing.outline import CLOSERS, Piece, code_of
from csdsl.language.typecheck.names import (
    CLAUSE_SCOPE,
    GLOBAL_SCOPE,
    PAY_SCOPE,
    ROW_SCOPE,
    SENSOR_SCOPE,
    NameScope,
    scope_of_key,
)


class RowsAtHand(NamedTuple):
    """What an expression may read besides the declared names, and the calls that read those rows."""

    scope: NameScope
    files: list[ir.Call]


def rows_at(cursor: Cursor) -> RowsAtHand:
    """Find the rows at hand as the type checker would: from the nearest `where`, or else the block."""
    declarations = cursor.declarations
    for level in reversed(cursor.levels):
        if (filtered := _before_where(level.value)) is not None:
            is_contract = code_of(filtered[:1]) == "contract" and level is cursor.levels[0]
            rows = declarations.expression(code_of(filtered[-1:] if is_contract else filtered))
            if pool := declarations.pool_in(rows):
                return RowsAtHand(SENSOR_SCOPE, declarations.files_of_pool(pool))
            return RowsAtHand(ROW_SCOPE, declarations.files_behind(rows))
        if level.function and not (level.parameter and level.parameter.varies):
            return RowsAtHand(GLOBAL_SCOPE, [])
    if cursor.block == "contract":
        scope = PAY_SCOPE if cursor.first_word == "pay" else CLAUSE_SCOPE
        return RowsAtHand(scope, declarations.files_of_pool(code_of(cursor.heading[3:4])))
    key = BLOCKS.get(cursor.block, {}).get(cursor.first_word)
    scope = scope_of_key(cursor.block, key) if key else GLOBAL_SCOPE
    if scope.owner:
        return RowsAtHand(scope, declarations.files_of_pool(code_of(cursor.heading[1:2])))
    return RowsAtHand(scope, declarations.files_of_sites() if scope.columns else [])


def files_before_dot(cursor: Cursor) -> list[ir.Call]:
    """Return the calls that read the table in `table.column`, or the owners in `owner.column`."""
    base = code_of(_last_operand(cursor.before[:-1]))
    if base == "owner":
        rows = rows_at(cursor)
        return rows.files if rows.scope.owner else []
    return cursor.declarations.files_behind(cursor.declarations.expression(base))


def files_after_per(cursor: Cursor) -> list[ir.Call]:
    """Return the calls that read what `per` groups: the sites in a call, and in a bound the sensors."""
    declarations = cursor.declarations
    if len(cursor.levels) > 1:
        return declarations.files_of_sites()
    pools = declarations.named(Type.POOL)
    counted = [piece.text for piece in cursor.before if piece.text in pools]
    return [call for pool in counted or pools for call in declarations.files_of_pool(pool)]


def files_of_call(cursor: Cursor, call: Level) -> list[ir.Call]:
    """Return the call of `table` in which the cursor stands, without the argument that is being typed."""
    whole = [
        code_of(argument) for argument in call.others if len(argument) > 2 * bool(argument_name(argument))
    ]
    table = cursor.declarations.expression(f"{call.function}({', '.join(whole)})")
    return cursor.declarations.files_behind(table)


def _before_where(value: list[Piece]) -> list[Piece] | None:
    """Return what the first `where` outside brackets filters, if there is one."""
    depth = 0
    for index, piece in enumerate(value):
        depth += (piece.text in CLOSERS) - (piece.text in CLOSERS.values())
        if piece.text == "where" and depth == 0:
            return value[:index]
    return None


def _last_operand(pieces: list[Piece]) -> list[Piece]:
    """Return the name, text, call or bracketed expression with which some code ends."""
    depth = 0
    for index in reversed(range(len(pieces))):
        depth += (pieces[index].text in CLOSERS.values()) - (pieces[index].text in CLOSERS)
        if depth <= 0:
            is_call = pieces[index].text == "(" and code_of(pieces[index - 1 : index]) in BUILTINS
            return pieces[index - is_call :]
    return []
