"""The one error record, which feeds the terminal, JSON and Python exceptions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

# Control codes, line separators and the marks that reverse the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_EXCERPT_WIDTH = 160  # characters of a line that an error shows
_LEAST_SIMILARITY = 0.7  # of a near miss, as difflib's ratio from 0 to 1


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot give commands to a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0]).strip("'"), text)


@lru_cache(maxsize=1024)  # An audit may say the same amount for each of thousands of owners.
def counted(count: float, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun, as in "1 probe" or "1,200 probes"."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,.10g} {noun}"


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """Return the known name of which `name` is probably a misspelling, if there is one."""
    from difflib import get_close_matches  # Few runs need it.

    by_folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold(), by_folded, n=1, cutoff=_LEAST_SIMILARITY)
    return by_folded[matches[0]] if matches else None


@dataclass(frozen=True)
class Span:
    """A place in a spec or a data file. Lines and columns count from 1.

    `text` and `source_line` are safe to show: the digits of a private zone's centre are hidden in them.
    In a spec, `start` and `end` slice the file's text. They take no part in comparisons, so a span
    stays equal when an earlier line changes its length.
    """

    file: str
    line: int | None = None
    column: int | None = None
    text: str = ""
    source_line: str = ""
    start: int | None = field(default=None, compare=False)
    end: int | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)

    @property
    def one_line(self) -> str:
        """Its text, with each run of spaces and line breaks as one space."""
        return " ".join(self.text.split())

    def excerpt(self) -> list[str]:
        """Return the lines that show this place: its address and, if known, its text underlined."""
        address = f"  --> {printable(str(self))}"
        if not (self.source_line and self.column):
            return [address]
        skipped = max(0, self.column - _EXCERPT_WIDTH // 2)
        shown = self.source_line.replace("\t", " ")[skipped : skipped + _EXCERPT_WIDTH]
        first = self.column - 1 - skipped
        indent = " " * len(printable(shown[:first]))
        carets = "^" * max(1, min(len(self.text), len(shown) - first))
        return [address, f"{self.line:>4} | {printable(shown)}", f"     | {indent}{carets}"]


@dataclass(frozen=True)
class Diagnostic:
    """One mistake: its stable code, what is wrong, what to try, and where."""

    code: str
    message: str
    hint: str
    span: Span | None = None
    related: tuple[Span, ...] = ()  # other places that are involved, such as an earlier declaration

    def __str__(self) -> str:
        heading = f"error[{self.code}]: {printable(self.message)}"
        excerpts = [line for span in (self.span, *self.related) if span for line in span.excerpt()]
        return "\n".join([heading, *excerpts, f"  hint: {printable(self.hint)}"])

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `--json` prints."""
        record = {"code": self.code, "message": self.message, **_address(self.span), "hint": self.hint}
        if self.related:
            record["related"] = [_address(span) for span in self.related]
        return record


def _address(span: Span | None) -> dict[str, Any]:
    if span is None:
        return {"file": None, "line": None, "column": None}
    return {"file": span.file, "line": span.line, "column": span.column}


class CsdslError(Exception):
    """A bad spec, file or call. `diagnostics` holds a record for each mistake."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class Infeasible(CsdslError):
    """The spec is sound, but no plan meets its constraints or was found to reach its target."""


def error(
    code: str, message: str, hint: str, span: Span | None = None, related: Iterable[Span] = ()
) -> CsdslError:
    """Make the exception for one mistake. `code` is listed in `csdsl.language.catalog.errors`."""
    return CsdslError(Diagnostic(code, message, hint, span, tuple(related)))
