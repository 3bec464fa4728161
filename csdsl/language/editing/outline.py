"""Cutting any text into statements and tokens, however many quotes and brackets it leaves open."""

import re
from functools import cache
from typing import NamedTuple

from csdsl.language.syntax.grammar import grammar
from csdsl.language.syntax.parser import expected_after

CLOSERS = {"(": ")", "[": "]"}
_NEVER_BRACKETED = ("{", "}", ";", "=")


class Piece(NamedTuple):
    """A token, or what has been typed of one."""

    kind: str  # NAME, NUMBER, TEXT or QUOTED as in the grammar, or else COMMENT, BREAK or SIGN
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_unclosed(self) -> bool:
        return self.kind in ("TEXT", "QUOTED") and not self.text[1:].endswith(self.text[0])

    @property
    def unquoted(self) -> str:
        if self.kind not in ("TEXT", "QUOTED"):
            return self.text
        return self.text[1:] if self.is_unclosed else self.text[1:-1]


class Line(NamedTuple):
    """A statement, a block's heading, or one statement within a block."""

    pieces: list[Piece]
    heading: "Line | None"  # of the block that holds it


def code_of(pieces: list[Piece]) -> str:
    """Join pieces into one line of code."""
    return " ".join(piece.text for piece in pieces)


@cache
def statement_keywords() -> frozenset[str]:
    """Return the words with which a statement may start."""
    return frozenset(word for word in expected_after("") if word.islower())


@cache
def _lexer() -> re.Pattern[str]:
    patterns = {terminal.name: terminal.pattern.to_regexp() for terminal in grammar().terminals}
    kinds = {
        "COMMENT": r"#[^\r\n]*",
        "BREAK": r"\r\n|\r|\n",
        "TEXT": r""""[^"\r\n]*"?|'[^'\r\n]*'?""",
        "QUOTED": r"`[^`\r\n]*`?",
        "NUMBER": f"{patterns['CLOCK']}|{patterns['NUMBER']}",
        "NAME": patterns["NAME"],
        "SIGN": r"[<>=!]=|\.\.|[^\s\u200b\ufeff]",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()))


def pieces_of(text: str) -> list[Piece]:
    """Return all pieces of a text, with its comments and line breaks."""
    return [Piece(str(match.lastgroup), match[0], match.start()) for match in _lexer().finditer(text)]


def lines_of(pieces: list[Piece]) -> list[Line]:
    """Group pieces into statements, without comments, line breaks, `;` and braces.

    A bracket that is never closed holds the following lines that are indented deeper than its statement.
    A block that is never closed ends at the next statement.
    """
    closed = _closed_brackets(pieces)
    lines: list[Line] = []
    line = heading = None
    opened: list[Piece] = []
    brace = None  # that opens the current block
    row_start = 0
    indent = statement_indent = 0
    starts_row = True
    for piece in pieces:
        if piece.kind == "BREAK":
            row_start, starts_row = piece.end, True
        if piece.kind in ("BREAK", "COMMENT"):
            continue
        if starts_row:
            indent = piece.start - row_start
            runs_on = closed.intersection(opened) or (opened and indent > statement_indent)
            if not runs_on and piece.text != "{":
                line = None
        starts_row = False
        if piece.text == "{":
            heading, brace = line, piece
        elif piece.text == "}":
            heading = None
        if piece.text in ("{", "}", ";"):
            line = None
            continue
        if line is None:
            if brace not in closed and piece.text in statement_keywords():
                heading = None
            line, opened, statement_indent = Line([], heading), [], indent
            lines.append(line)
        line.pieces.append(piece)
        if piece.text in CLOSERS:
            opened.append(piece)
        elif piece.text in CLOSERS.values() and opened:
            opened.pop()
    return lines


def _closed_brackets(pieces: list[Piece]) -> set[Piece]:
    """Return each `(`, `[` and `{` that has its partner."""
    closed = set()
    opened: list[Piece] = []
    brace = None
    for piece in pieces:
        if piece.text in CLOSERS:
            opened.append(piece)
        elif opened and piece.text == CLOSERS[opened[-1].text]:
            closed.add(opened.pop())
        elif piece.text in _NEVER_BRACKETED:
            opened.clear()
        if piece.text == "{":
            brace = piece
        elif piece.text == "}" and brace:
            closed.add(brace)
    return closed
