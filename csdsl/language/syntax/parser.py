"""Text to statements. Each statement is parsed alone, so a mistake in one does not hide the others."""

import re
from contextlib import suppress
from typing import NamedTuple

from lark import UnexpectedInput, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from csdsl.diagnostics import CsdslError, Diagnostic, Span
from csdsl.language.mistakes import Mistakes
from csdsl.language.syntax import tree
from csdsl.language.syntax.explain import explain
from csdsl.language.syntax.grammar import grammar
from csdsl.language.syntax.source import SourceText
from csdsl.language.syntax.tree_builder import TreeBuilder

# In an outline: from a first word to the next line break or `;` that is outside braces.
_STATEMENT = re.compile(r"(?=[^\n; ])[^\n;{]*(?:\{[^}]*\}?[^\n;{]*)*")
# Short headings under which one line of a block can be parsed alone, by the block's first word.
_HEADINGS = {"contract": "contract c for p {", "subject": "subject to {"}
_SETTINGS_HEADING = "solve {"  # All other blocks hold `key = value` lines.
_END_OF_INPUT = "$END"  # Lark's name for it


class ParsedFile(NamedTuple):
    """The statements of one file that could be parsed, its comments, and its syntax errors."""

    statements: list[tree.Statement]  # Those inside `subject to` stand among the others.
    comments: list[Span]
    diagnostics: tuple[Diagnostic, ...]


class _PrivateSourceText(SourceText):
    """A source whose spans quote nothing."""

    def span(self, start: int, end: int) -> Span:
        return Span(self.file)


def parse(text: str, file: str) -> ParsedFile:
    """Parse the text of one file, which spans call `file`. Mistakes are returned, not raised."""
    return _parse_source(SourceText(file, text))


def parse_value(text: str, origin: str) -> tree.Expr | None:
    """Parse one expression that is given outside a spec, or return None.

    Its spans name only `origin`, because the value may be private.
    """
    match _parse_source(_PrivateSourceText(origin, f"let value = {text}")):
        case ParsedFile(statements=[tree.Definition(value=value)], diagnostics=()):
            return value
    return None


def short_heading(keyword: str) -> str:
    """Return a heading under which a line of the block that starts with this word can be parsed alone."""
    return _HEADINGS.get(keyword, _SETTINGS_HEADING)


def expected_after(code: str) -> set[str]:
    """Return what may follow the start of a statement, or nothing if that start has a mistake already.

    Keywords and signs come as they are written, and other terminals by name.
    """
    parser = grammar().parse_interactive(f"{code} next")  # `every` is a keyword only before a value.
    with suppress(UnexpectedInput):
        for token in parser.iter_parse():  # It yields each token before it takes it.
            if (token.start_pos or 0) > len(code):
                return _accepted_terminals(parser)
    return set()


def _parse_source(source: SourceText) -> ParsedFile:
    statements = []
    mistakes = Mistakes()
    with suppress(CsdslError):  # raised by `mistakes` once it is full
        for match in _STATEMENT.finditer(source.outline):
            if not source.is_paired_up_to(match.end()):
                break  # Nothing from here on can be parsed with confidence.
            with mistakes:
                statements += _parse_statement(source, *match.span())
    # An unpaired quote or bracket may be the cause of any other mistake, so it is reported alone.
    diagnostics = source.pairing_mistakes() or mistakes.diagnostics
    return ParsedFile(statements, source.comments(), diagnostics)


def _parse_statement(source: SourceText, start: int, end: int) -> list[tree.Statement]:
    """Parse the statement between two offsets. `subject to` gives one for each of its lines."""
    mistakes = Mistakes()
    try:
        return TreeBuilder(source, start).build(grammar().parse(source.code[start:end]))
    except UnexpectedInput as unexpected:
        mistakes.add(_translate(unexpected, source, start, end))
    _check_block_lines(source, start, end, mistakes)
    raise mistakes.as_error()


def _check_block_lines(source: SourceText, start: int, end: int, mistakes: Mistakes) -> None:
    """Find the further mistakes of a statement that is a block, by parsing each of its lines alone."""
    opening = source.outline.find("{", start, end)
    if opening < 0:
        return
    own_heading = source.code[start : opening + 1]
    if _unexpected_input(own_heading + "}"):
        return
    heading = short_heading(own_heading.split()[0])
    closing = source.outline.find("}", start, end)
    for line in _STATEMENT.finditer(source.outline, opening + 1, closing):
        with_line_end = source.code[line.start() : line.end() + 1].rstrip("}")
        if unexpected := _unexpected_input(heading + with_line_end + "}"):
            with mistakes:
                raise _translate(unexpected, source, line.start() - len(heading), line.end())


def _unexpected_input(code: str) -> UnexpectedInput | None:
    try:
        grammar().parse(code)
    except UnexpectedInput as unexpected:
        return unexpected
    return None


def _translate(unexpected: UnexpectedInput, source: SourceText, start: int, end: int) -> CsdslError:
    """Turn Lark's error, in the code between two offsets, into ours."""
    expected = _accepted_terminals(unexpected.interactive_parser)
    position = start + (unexpected.pos_in_stream or 0)
    if not isinstance(unexpected, UnexpectedToken):
        return explain(source, position, position + 1, expected)
    if unexpected.token.type == _END_OF_INPUT:
        return explain(source, end, end, expected)
    return explain(source, position, position + len(unexpected.token), expected)


def _accepted_terminals(parser: InteractiveParser) -> set[str]:
    """Return what the parser can take next: keywords and signs as written, other terminals by name."""
    patterns = {terminal.name: terminal.pattern for terminal in grammar().terminals}
    accepted = parser.accepts() - {_END_OF_INPUT}
    return {patterns[name].value if patterns[name].type == "str" else name for name in accepted}
