"""A spec's text, prepared for the parser and for messages."""

import re
from bisect import bisect_right
from typing import NamedTuple

from csdsl.diagnostics import Diagnostic, Span
from csdsl.language.catalog import limits
from csdsl.language.syntax.redaction import Stretch, redact, replace_within

_CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb"
# The pieces of text in which punctuation has no meaning.
_NOT_CODE = re.compile(
    rf"""
      (?P<comment> \#.* )
    | (?P<quoted> "[^"\n]*" | '[^'\n]*' | `[^`\n]*` )
    | (?P<stray_quote> ["'`{_CURLY_QUOTES}] .* )
    | (?P<odd_space> [^\S \n] | [\u200b\ufeff] )
    """,
    re.VERBOSE,
)
LINE_BREAK = re.compile(r"\r\n|\r|\n")
_BLANK_LINES = re.compile(r"\n[ \n]*")
_BRACKET = re.compile(r"[][(){}]")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class _Unpaired(NamedTuple):
    """A quote or a bracket that lacks its partner."""

    offset: int
    message: str
    hint: str


class SourceText:
    """Views of one file's text. In all of them a line ends in one "\\n", so they share their offsets.

    `code` is for the parser. Comments, odd spaces and line breaks that end no statement are blanked.
    `outline` has quoted text blanked as well, so that all its punctuation is the spec's own.
    Spans quote a third view, in which the centres of private zones are hidden.
    """

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self._line_starts_as_given = _line_starts(text)
        text = LINE_BREAK.sub("\n", text)
        self._line_starts = _line_starts(text)

        self._comments: list[Stretch] = []
        self._stray_quotes: list[_Unpaired] = []
        code = _NOT_CODE.sub(self._blank_unless_quoted, text)
        outline = _NOT_CODE.sub(lambda quoted: "~" * len(quoted[0]), code)
        bracketed, self._stray_brackets = _pair_brackets(outline)
        continued = bracketed + _gaps_before_braces(outline)
        self.code = replace_within(code, continued, "\n", " ")
        self.outline = replace_within(outline, continued, "\n", " ")

        self._redacted = redact(text, self.outline)
        self._redacted_lines = self._redacted.split("\n")

    def is_paired_up_to(self, offset: int) -> bool:
        """Tell whether each quote and bracket up to this offset has its partner."""
        return all(mark.offset > offset for mark in self._stray_quotes[:1] + self._stray_brackets)

    def pairing_mistakes(self) -> tuple[Diagnostic, ...]:
        """Return a diagnostic for each quote or bracket that lacks its partner."""
        # A stray quote hides the rest of its line, and so may be why a bracket seems open.
        unpaired = self._stray_quotes[: limits.MISTAKES_SHOWN] or self._stray_brackets
        return tuple(
            Diagnostic("syntax", mark.message, mark.hint, self.span(mark.offset, mark.offset + 1))
            for mark in unpaired
        )

    def comments(self) -> list[Span]:
        """Return the span of each comment, from its `#` to the end of its line."""
        return [self.span(start, end) for start, end in self._comments]

    def span(self, start: int, end: int) -> Span:
        """Return the span between two offsets of the views."""
        line = bisect_right(self._line_starts, start)
        return Span(
            file=self.file,
            line=line,
            column=start - self._line_starts[line - 1] + 1,
            text=self._redacted[start:end],
            source_line=self._redacted_lines[line - 1],
            start=self._offset_as_given(start),
            end=self._offset_as_given(end),
        )

    def _offset_as_given(self, offset: int) -> int:
        """Convert an offset of the views to one of the given text, whose lines may end in two characters."""
        line_index = bisect_right(self._line_starts, offset) - 1
        return self._line_starts_as_given[line_index] + offset - self._line_starts[line_index]

    def _blank_unless_quoted(self, match: re.Match[str]) -> str:
        """Return what stands in `code` for a match of `_NOT_CODE`, and record comments and stray quotes."""
        if match["quoted"]:
            return match[0]
        if match["comment"]:
            self._comments.append(match.span())
        if match["stray_quote"]:
            self._stray_quotes.append(_stray_quote(match))
        return " " * len(match[0])


def _line_starts(text: str) -> list[int]:
    return [0, *(line_break.end() for line_break in LINE_BREAK.finditer(text))]


def _stray_quote(match: re.Match[str]) -> _Unpaired:
    if any(curly in match[0] for curly in _CURLY_QUOTES):
        hint = 'Retype it as a straight quote ("). Word processors put in curly ones.'
        return _Unpaired(match.start(), "this text has a curly quote", hint)
    return _Unpaired(match.start(), "this quote is never closed", "Close it on the same line.")


def _gaps_before_braces(outline: str) -> list[Stretch]:
    """Find the line breaks between a block's heading and a brace that opens on a later line."""
    return [gap.span() for gap in _BLANK_LINES.finditer(outline) if outline.startswith("{", gap.end())]


def _pair_brackets(outline: str) -> tuple[list[Stretch], list[_Unpaired]]:
    """Return the stretches inside outermost ( ) and [ ], and the first bracket without a partner, if any."""
    stretches: list[Stretch] = []
    opened: list[int] = []  # the offsets of the brackets that are still open

    def innermost() -> str | None:
        return outline[opened[-1]] if opened else None

    for match in _BRACKET.finditer(outline):
        bracket = match[0]
        enclosing = innermost()
        if bracket in "([" or (bracket == "{" and enclosing is None):
            opened.append(match.start())
        elif enclosing and bracket == _CLOSERS[enclosing]:
            start = opened.pop()
            if enclosing != "{" and innermost() in (None, "{"):
                stretches.append((start, match.end()))
        elif bracket != "{" and enclosing in (None, "{"):
            message = f"this `{bracket}` closes nothing"
            return stretches, [_Unpaired(match.start(), message, "Remove it, or open it earlier.")]
        else:
            break  # The enclosing bracket should have closed by now.
    if unclosed := innermost():
        hint = f"Add the `{_CLOSERS[unclosed]}` that ends it."
        return stretches, [_Unpaired(opened[-1], f"this `{unclosed}` is never closed", hint)]
    return stretches, []
