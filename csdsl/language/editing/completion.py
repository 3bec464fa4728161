"""Completion: which candidates to offer, in which order, and what to write for each."""

from typing import NamedTuple

from csdsl.language.catalog.parameters import Parameter
from csdsl.language.catalog.types import TRUTH_WORDS, Type
from csdsl.language.editing.candidates import ColumnReader, candidates
from csdsl.language.editing.cursor import Cursor, argument_name
from csdsl.language.editing.meanings import Meaning, WordRole
from csdsl.language.editing.outline import code_of, pieces_of

_SEPARATORS = {WordRole.KEY: "=", WordRole.ARGUMENT: ":"}


class Offer(NamedTuple):
    """A completion, whose `text` replaces what stands between two offsets."""

    meaning: Meaning
    text: str
    start: int
    end: int


def complete(cursor: Cursor, read_columns: ColumnReader) -> list[Offer]:
    """Return what can be typed at the cursor, the likeliest first."""
    word = cursor.word
    start, end = word.start, cursor.offset
    if word.kind == "TEXT":
        start += 1  # The quotes stay.
    if word.kind in ("TEXT", "QUOTED") and not word.is_unclosed:
        end = word.end - (word.kind == "TEXT")
    given = _given(cursor)
    defined = code_of(cursor.before[1:2]) if code_of(cursor.before[2:3]) == "=" else None
    offers = []
    for meaning in candidates(cursor, read_columns):
        is_repeated = meaning.role in _SEPARATORS and meaning.word in given
        is_circular = meaning.role is WordRole.NAME and meaning.word == defined
        if is_repeated or is_circular or not _may_start_value(meaning, cursor):
            continue
        if text := _written(meaning, cursor):
            offers.append(Offer(meaning, text, start, end))
    parameter = cursor.levels[-1].parameter

    return sorted(offers, key=lambda offer: _is_poor_fit(offer.meaning, parameter))


def _given(cursor: Cursor) -> set[str]:
    """Return the keys that the block has already, or the arguments that the call has."""
    level = cursor.levels[-1]
    if level.builtin is None:
        others = [
            line for line in cursor.lines if line.heading is cursor.line.heading and line is not cursor.line
        ]
        return {code_of(line.pieces[:1]) for line in others}
    names = [argument_name(argument) for argument in level.others if argument]
    positional = [name for name, parameter in level.builtin.parameters.items() if parameter.positional]
    return {*names, *positional[: names.count("")]}


def _is_poor_fit(meaning: Meaning, parameter: Parameter | None) -> bool:
    if meaning.role is WordRole.KEYWORD:
        return parameter is not None
    if parameter is None or meaning.type is None or meaning.role is WordRole.COLUMN:
        return False
    return meaning.type not in parameter.types


def _may_start_value(meaning: Meaning, cursor: Cursor) -> bool:
    """Tell whether a word can be the first of the value that is wanted. Later in a value, any word may stand."""
    level = cursor.levels[-1]
    is_value = meaning.type is not None or meaning.role is WordRole.NAME or meaning.word == "not"
    if level.value or not is_value or cursor.word.kind == "TEXT":
        return True
    if level.parameter is None:
        return level.builtin is None  # In a call, the name of an argument must come next.
    kind = Type.TRUTH if meaning.role is WordRole.KEYWORD else meaning.type
    return kind is None or kind in _starting_types(level.parameter)


def _starting_types(parameter: Parameter) -> set[Type]:
    types = set(parameter.types)
    if types & {Type.TABLE, Type.PATH}:
        types.add(Type.TEXT)
    if types & {Type.LENGTH, Type.DURATION, Type.KERNEL, Type.OBJECTIVE}:
        types.add(Type.NUMBER)  # as a factor
    if parameter.varies or Type.DEMAND in types:
        types |= {Type.TABLE, Type.CELL, Type.NUMBER}
    return types


def _written(meaning: Meaning, cursor: Cursor) -> str | None:
    """Return the text for a word, or None if it cannot be written here."""
    word = meaning.word
    if cursor.word.kind == "TEXT":
        quote = cursor.word.text[0]
        if quote in word:
            return None
        return word + quote if cursor.word.is_unclosed else word
    if meaning.role is WordRole.COLUMN and (cursor.word.kind == "QUOTED" or _needs_backticks(word, cursor)):
        return None if "`" in word else f"`{word}`"
    if meaning.role in _SEPARATORS and cursor.following != _SEPARATORS[meaning.role]:
        return f"{word} = " if meaning.role is WordRole.KEY else f"{word}: "
    return word


def _needs_backticks(column: str, cursor: Cursor) -> bool:
    if [(piece.kind, piece.text) for piece in pieces_of(column)] != [("NAME", column)]:
        return True
    if cursor.previous == ".":
        return False
    return column in (*TRUTH_WORDS, *cursor.expected) or cursor.declarations.hides_column(column)
