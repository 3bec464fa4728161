"""The layout of a whole spec: a statement to a line, blocks, blank lines and comments."""

from collections import deque
from dataclasses import replace

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language.catalog import limits
from csdsl.language.formatting.words import Word, content, split_words
from csdsl.language.formatting.wrapping import INDENT, WIDTH, holds_comment, on_one_line, with_comment, wrap
from csdsl.language.syntax.parser import parse
from csdsl.language.syntax.source import LINE_BREAK

_Statement = list[Word]  # A block is several: its heading, each of its lines, and its `}`.


def format_text(text: str, file: str = "<spec>") -> str:
    """Return a spec in the one style, or raise its syntax errors. All lines end as its first one does."""
    limits.SPEC_SIZE.check(len(text), Span(file))
    if mistakes := parse(text, file).diagnostics:
        raise CsdslError(*mistakes)
    words = split_words(LINE_BREAK.sub("\n", text))
    formatted = "".join(f"{line}\n" for line in _trimmed(_lines(_statements(words))))
    if parse(formatted, file).diagnostics or content(split_words(formatted)) != content(words):
        message = f"formatting would change what {file} says, so it is left as it is"
        raise error("unsupported", message, "This is a fault of csdsl. Please report it.", Span(file))
    first_break = LINE_BREAK.search(text)
    return formatted.replace("\n", first_break[0]) if first_break else formatted


def _statements(words: list[Word]) -> deque[_Statement]:
    statements: deque[_Statement] = deque()
    for word in words:
        if word.starts_statement:
            statements.append([])
        statements[-1].append(word)
    return statements


def _lines(statements: deque[_Statement]) -> list[str]:
    lines = []
    while len(statements) > 1:  # The last one is the empty word that ends the text.
        statement = statements.popleft()
        lines += _above(statement[0], "")
        if statements[0][0].follows_brace:
            body = []
            while (line := statements.popleft())[0].text != "}":
                body.append(line)
            lines += _block(statement, body, closing=line[0])
        else:
            lines += wrap(statement, "")
    return lines + _above(statements[0][0], "")


def _above(word: Word, indent: str) -> list[str]:
    """Return the comments and blank lines above a statement."""
    lines = []
    for comment in word.comments_above:
        if comment.follows_blank_line:
            lines.append("")
        lines.append(indent + comment.text)
    return [*lines, ""] if word.follows_blank_line else lines


def _trimmed(lines: list[str]) -> list[str]:
    """Drop a blank line at the start and at the end."""
    return [line for index, line in enumerate(lines) if line or 0 < index < len(lines) - 1]


def _block(heading: _Statement, body: list[_Statement], closing: Word) -> list[str]:
    """Lay out a block. It stays on one line if it was written on one, fits, and holds no comment."""
    inner = [word for statement in body for word in statement]
    was_one_line = not body or not any(word.starts_line for word in [*inner, closing])
    if was_one_line and not holds_comment([*heading, *inner, closing]):
        joined = "; ".join(map(on_one_line, body))
        line = f"{on_one_line(heading)} {{ {joined} }}" if body else f"{on_one_line(heading)} {{}}"
        if len(line) <= WIDTH:
            return [with_comment(line, closing)]
    lines = []
    for statement in _aligned(body):
        lines += _above(statement[0], INDENT) + wrap(statement, INDENT)
    lines += _above(closing, INDENT)
    return [*wrap(heading, "", " {"), *_trimmed(lines), with_comment("}", closing)]


def _aligned(body: list[_Statement]) -> list[_Statement]:
    """Pad the keys of `key = value` lines to one width. A block has only such lines, or none."""
    if not body or body[0][1].text != "=":
        return body
    width = max(len(key.text) for key, *_ in body)
    return [[replace(key, text=key.text.ljust(width)), *rest] for key, *rest in body]
