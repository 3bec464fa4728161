"""Where the cursor stands: in which statement, which call and which argument."""

from bisect import bisect_left
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.builtins import BUILTINS, MEASURES
from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import OBJECTIVE, Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.editing.declarations import Declarations
from csdsl.language.editing.outline import CLOSERS, Piece, code_of, lines_of, pieces_of
from csdsl.language.syntax.parser import expected_after, short_heading
from csdsl.language.typecheck.checker import DEFINITIONS

GOAL = Parameter("goal", OBJECTIVE)
_POOL = Parameter("pool", (Type.POOL,))
# What follows the first word of a statement that has no `=`.
_OPERANDS = {
    **dict.fromkeys(("maximize", "minimize"), GOAL),
    **dict.fromkeys(("require", "forbid"), _POOL),
}


class Level(NamedTuple):
    """The statement that holds the cursor, or a bracket in it that is open there."""

    function: str  # that the bracket calls, if any
    parameter: Parameter | None  # for which the value at the cursor is written
    value: list[Piece]  # what is written of it, up to the cursor or the next open bracket
    name: str = ""  # of the argument, if it is given by name
    others: tuple[list[Piece], ...] = ()  # the call's other arguments, on both sides

    @property
    def builtin(self) -> Builtin | None:
        return BUILTINS.get(self.function)


class Cursor:
    """An offset in a spec's text, and the `word` that it touches, which is empty if there is none.

    While typing, that is the word which ends at the offset. While pointing, it is the one which starts there.
    """

    def __init__(self, text: str, offset: int, file: str, folder: str, is_typing: bool) -> None:
        self.offset = offset
        self.file = file
        self.folder = folder
        pieces = pieces_of(text)
        touched = _touched(pieces, offset, is_typing)
        self.word = touched or Piece("NAME", "", offset)
        marker = self.word
        if touched is None or touched.kind == "COMMENT":
            marker = Piece("NAME", "", offset)
            pieces.insert(bisect_left(pieces, offset, key=lambda piece: piece.start), marker)
        self.lines = lines_of(pieces)
        self.line = next(line for line in self.lines if marker in line.pieces)
        index = self.line.pieces.index(marker)
        self.before = self.line.pieces[:index]
        self.after = self.line.pieces[index + 1 :]
        if not marker.text:  # It must not spoil a line that is whole without it.
            del self.line.pieces[index]
        self.heading = self.line.heading.pieces if self.line.heading else []

    @cached_property
    def declarations(self) -> Declarations:
        return Declarations([line for line in self.lines if line.pieces], self.file, self.folder)

    @property
    def block(self) -> str:
        """The first word of the block around the cursor, or nothing outside blocks."""
        return code_of(self.heading[:1])

    @property
    def first_word(self) -> str:
        return code_of(self.before[:1])

    @property
    def previous(self) -> str:
        return code_of(self.before[-1:])

    @property
    def following(self) -> str:
        return code_of(self.after[:1])

    @cached_property
    def expected(self) -> set[str]:
        """What the grammar takes here. After a mistake in the statement, that is taken to be a value."""
        heading = short_heading(self.block) if self.heading else ""
        return expected_after(f"{heading} {code_of(self.before)}") or {"NAME", "NUMBER"}

    @cached_property
    def levels(self) -> list[Level]:
        """The statement, and then each bracket that is open at the cursor."""
        openers: list[int] = []
        for index, piece in enumerate(self.before):
            if piece.text in CLOSERS:
                openers.append(index)
            elif piece.text in CLOSERS.values() and openers:
                openers.pop()
        ends = [*openers, len(self.before)]
        levels = [self._statement_level(self.before[: ends[0]])]
        for opening, end in pairwise(ends):
            later = self.after if end == len(self.before) else []
            levels.append(_bracket_level(self.before[opening:end], later, levels[-1]))
        return levels

    def _statement_level(self, pieces: list[Piece]) -> Level:
        if self.block in BLOCKS and code_of(pieces[1:2]) == "=":
            return Level("", BLOCKS[self.block].get(self.first_word), pieces[2:])
        if code_of(pieces[2:3]) == "=":
            return Level("", DEFINITIONS.get(self.first_word), pieces[3:])
        if self.first_word in _OPERANDS:
            return Level("", _OPERANDS[self.first_word], pieces[1:])
        return Level("", None, pieces)


def _touched(pieces: list[Piece], offset: int, is_typing: bool) -> Piece | None:
    words = [piece for piece in pieces if piece.start <= offset <= piece.end]
    words = [piece for piece in words if piece.kind not in ("SIGN", "BREAK")]
    if not is_typing:
        return words[-1] if words else None
    for word in words:
        is_open_ended = word.kind not in ("TEXT", "QUOTED") or word.is_unclosed
        if word.start < offset and (offset < word.end or is_open_ended):
            return word
    return None


def _bracket_level(pieces: list[Piece], later: list[Piece], outer: Level) -> Level:
    """Describe the bracket that is the first of `pieces`. `later` is what follows the cursor."""
    *earlier, current = _items(pieces[1:])
    if pieces[0].text == "[":
        item = outer.parameter.item if outer.parameter else None
        return Level("", item, current)
    function = code_of(outer.value[-1:])
    if function in MEASURES:
        return Level(function, _POOL, current)
    if function not in BUILTINS:
        return Level("", outer.parameter, current)
    builtin = BUILTINS[function]
    others = (*earlier, *_items(later)[1:])
    if name := argument_name(current):
        return Level(function, builtin.parameters.get(name), current[2:], name, others)
    positional = [parameter for parameter in builtin.parameters.values() if parameter.positional]
    remaining = positional if builtin.variadic else positional[len(earlier) :]
    return Level(function, next(iter(remaining), None), current, "", others)


def argument_name(argument: list[Piece]) -> str:
    """Return the name of an argument, or nothing if it is given without one."""
    return argument[0].text if code_of(argument[1:2]) == ":" else ""


def _items(pieces: list[Piece]) -> list[list[Piece]]:
    """Split the inside of a bracket at its commas, up to where it closes."""
    items: list[list[Piece]] = [[]]
    depth = 0
    for piece in pieces:
        depth += (piece.text in CLOSERS) - (piece.text in CLOSERS.values())
        if depth < 0:
            break
        if piece.text == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(piece)
    return items
