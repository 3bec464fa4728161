"""A syntax error in plain words."""

import re
from typing import NamedTuple

from csdsl.diagnostics import CsdslError, error
from csdsl.language.catalog import blocks
from csdsl.language.catalog.builtins import MEASURES
from csdsl.language.syntax.source import SourceText
from csdsl.language.wording import closest, either, either_word, quote

_TERMINAL_PHRASES = {"NAME": "a name", "TEXT": "a text in quotes", "_END": "the end of the line"}
_VALUE_STARTS = {"NUMBER", "CLOCK", "TEXT", "NAME", "QUOTED", "(", "[", "+", "-", "not"}
_VALUE_CONTINUATIONS = {"+", "-", "*", "/", "^", ".", "(", "and", "or", "not", "in", "where", "NAME"}
_RELATIONS = {"==", "!=", "<=", ">=", "<", ">"}
_OTHER_SPELLINGS = {"QUOTED", "probe", "bit"}  # of NAME, `probes` and `bits`
_CONSTRAINT_STARTS = (*MEASURES, "require", "forbid")


class _Slip(NamedTuple):
    """A common mistake, such as a habit from another language."""

    pattern: str  # what stands at the error
    expected: str | None  # what the grammar must expect there, if it matters
    hint: str


# The first that fits gives the hint.
_SLIPS = (
    _Slip(r"//|/\*|--|/(?<=//)", None, "A comment starts with `#`."),
    _Slip(r"&", None, "Write `and`."),
    _Slip(r"\|", None, "Write `or`."),
    _Slip(r"!", None, "Write `not` or `!=`."),
    _Slip(r"\*(?<=\*\*)", None, "Write a power as `n^2`."),
    _Slip(r"%", None, "Write a share as a fraction, such as 0.8."),
    _Slip(r"[$€£]", None, "Write a price as a bare number."),
    _Slip(r"=<|=>|[≤≥]", None, "Write `<=` or `>=`."),
    _Slip(r"[\u2212\u2013\u2014]", None, "Retype the dash as a plain `-`."),
    _Slip(r"=", ":", "An argument is named with a colon, as in `length: 2 km`. To compare, write `==`."),
    _Slip(r"=", "==", "To compare, write `==`."),
    _Slip(r":", "=", "Write `=` here; the colon is for arguments."),
    _Slip(r"(?<=\d),\d", None, "Write numbers without commas, such as 0.5 or 10000."),
    _Slip(r",", "_END", "Separate statements with `;` or a new line."),
    _Slip(r"", "..", "Write hours as `07:00 .. 19:00`."),
    _Slip(r"[\n;]|$", "NUMBER", "Complete it. A statement runs on to the next line only inside ( ) or [ ]."),
)
# The form of each statement, by its first word.
FORMS = {
    **{key: f"{key} = value" for keys in blocks.BLOCKS.values() for key in keys},
    "model": 'model "Title"',
    "import": 'import "terms.cs"',
    "param": "param budget = 60",
    "let": "let name = value",
    "sites": 'sites roads = table("sites.csv")',
    "demand": "demand trips = poisson(roads.flow)",
    "time": 'time { zone = "Europe/Paris" }',
    "solve": "solve { seed = 1 }",
    "report": 'report { outline = region("county.geojson") }',
    "phenomenon": "phenomenon speed { noise = 2 }",
    "sensors": "sensors cars { cost = 1 }",
    "contract": "contract basic for cars { at most 6 probes }",
    "maximize": "maximize variance_reduction(speed)",
    "minimize": "minimize cost",
    "subject": "subject to { count <= 10 }",
    "at": "at most 2 probes per 1 h` or `at least 20 min between probes",
    "only": 'only during 07:00 .. 19:00 on mon .. fri` or `only if owner.consent == "yes"',
    "never": "never during 22:00 .. 06:00` or `never within 500 m of point(lat, lon)",
    "pay": "pay 0.5 * n per calendar month",
    "count": 'count(cars where kind == "bus") per owner <= 3',
    "spacing": "spacing(cameras) >= 500 m",
    "require": 'require cameras where id == "a1"',
    "forbid": "forbid cameras where lanes < 2",
    "cost": "cost <= 100",  # in place of the form of the pool's key
}


def explain(source: SourceText, start: int, end: int, expected: set[str]) -> CsdslError:
    """Make the error for the unexpected text between two offsets.

    `expected` holds keywords and signs as they are written, and other terminals by name.
    """
    span = source.span(start, end)
    at_line_end = source.code[start:end] in ("", "\n")
    found = _TERMINAL_PHRASES["_END"] if at_line_end else quote(span.text)
    message = f"expected {_describe(expected)}, but found {found}"
    return error("syntax", message, _hint(source, start, end, expected), span)


def _expects_statement(expected: set[str]) -> bool:
    return "import" in expected


def _describe(expected: set[str]) -> str:
    """Sum up the expected terminals in a few phrases."""
    if _expects_statement(expected):
        return "a statement"
    phrases = []
    listed = expected - _OTHER_SPELLINGS
    if "NUMBER" in expected:
        phrases.append("a value")
        listed -= _VALUE_STARTS
    elif "+" in expected or "and" in expected:
        # Any value can go on with an operator, which is seldom what is missing.
        listed -= _VALUE_CONTINUATIONS | _RELATIONS | {":"}
        if "<=" in expected and "and" not in expected:
            phrases.append("a comparison such as `<=`")
    if "_END" in expected:
        listed -= {"}"}
    phrases += [_TERMINAL_PHRASES[name] for name in listed if name in _TERMINAL_PHRASES]
    literals = [f"`{name}`" for name in listed if name not in _TERMINAL_PHRASES]
    return either(sorted(literals) + sorted(phrases))


def _hint(source: SourceText, start: int, end: int, expected: set[str]) -> str:
    for slip in _SLIPS:
        applies = slip.expected is None or slip.expected in expected
        if applies and re.compile(slip.pattern).match(source.code, start):
            return slip.hint
    words = _words_of_statement(source, start, end)
    keywords = sorted(name for name in expected - _VALUE_CONTINUATIONS if name.isalpha() and name.islower())
    # After a number, a mistyped keyword is taken for a unit, and the error comes a word later.
    for word in reversed(words[-2:]):
        close = closest(word, keywords)
        if close and word not in keywords:
            return f"Did you mean `{close}`?"
    first_word = words[0] if words else ""
    if _expects_statement(expected):
        if first_word in _CONSTRAINT_STARTS:
            return "Put constraints inside `subject to { ... }`."
        return f"A statement starts with {either_word(keywords)}."
    if first_word in FORMS:
        return f"The form is `{FORMS[first_word]}`."
    return "Check the text just before this place."


def _words_of_statement(source: SourceText, start: int, end: int) -> list[str]:
    """Return the words from the start of the statement, or of the block's line, up to `end`."""
    line_start = max(source.outline.rfind(separator, 0, start) for separator in "\n;{") + 1
    return re.findall(r"[^\W\d]\w*", source.outline[line_start:end])
