"""An open spec, and the conversion between its offsets and the protocol's positions."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable

from lsprotocol.types import Location, Position, Range
from pygls.uris import from_fs_path, to_fs_path

from csdsl.diagnostics import Span
from csdsl.language.editing.cursor import Cursor
from csdsl.language.syntax.source import LINE_BREAK


class OpenSpec:
    """One version of a document. `count_units` measures text as the editor does, as a rule in UTF-16.

    pygls' own conversion also ends lines at a form feed and at U+2028, which editors and the parser do not.
    """

    def __init__(self, uri: str, text: str, count_units: Callable[[str], int]) -> None:
        self.uri = uri
        self.text = text
        self._count_units = count_units
        path = to_fs_path(uri) if uri.startswith("file:") else None  # A new buffer has no file yet.
        self.file = path or "<spec>"
        self.folder = os.path.dirname(path) if path else os.getcwd()
        breaks = list(LINE_BREAK.finditer(text))
        self._starts = [0, *(each.end() for each in breaks)]
        self._ends = [*(each.start() for each in breaks), len(text)]

    def cursor(self, position: Position, is_typing: bool = False) -> Cursor:
        """Return the cursor at a position. One past the end of a line, or of the text, stands at that end."""
        offset = len(self.text)
        if position.line < len(self._starts):
            start = self._starts[position.line]
            line = self.text[start : self._ends[position.line]]
            sizes = range(len(line))
            offset = start + bisect_left(sizes, position.character, key=lambda n: self._count_units(line[:n]))
        return Cursor(self.text, offset, self.file, self.folder, is_typing)

    def range(self, start: int, end: int) -> Range:
        """Return the range between two offsets."""
        return Range(self._position(start), self._position(end))

    def location(self, span: Span) -> Location:
        """Return where a span starts and ends, in this text or in an imported file."""
        if span.file == self.file:
            return Location(self.uri, self.range(span.start or 0, span.end or 0))
        line = (span.line or 1) - 1
        start = self._count_units(span.source_line[: (span.column or 1) - 1])
        end = start + self._count_units(span.text.partition("\n")[0])
        uri = from_fs_path(os.path.abspath(span.file)) or self.uri
        return Location(uri, Range(Position(line, start), Position(line, end)))

    def _position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset) - 1
        return Position(line, self._count_units(self.text[self._starts[line] : offset]))
