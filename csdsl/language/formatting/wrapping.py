"""Breaking one statement into lines. A statement may run on only inside ( ) and [ ]."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from csdsl.language.formatting.words import Word

WIDTH = 100  # columns, not counting a comment beside the code
INDENT = "  "

_NARROWEST_BROKEN = 20  # columns; less than this reads worse on a line of its own than in a long line
_OPENERS = ("(", "[")
_CLOSERS = (")", "]")
_OPERATORS = (("WHERE",), ("OR",), ("AND",), ("PLUS", "MINUS"), ("STAR", "SLASH"))  # loosest first


def on_one_line(words: list[Word]) -> str:
    """Join words, and leave their comments out."""
    text = words[0].text
    for word in words[1:]:
        if word.follows_comma:
            text += ","
        text += f" {word.text}" if word.spaced else word.text
    return text


def holds_comment(words: list[Word]) -> bool:
    """Tell whether a comment stands between the first word and the last."""
    return any(before.comment_beside or word.comments_above for before, word in pairwise(words))


def with_comment(code: str, last: Word) -> str:
    """Add the comment that stands beside a line's last word."""
    return f"{code}  {last.comment_beside}" if last.comment_beside else code


def wrap(words: list[Word], indent: str, ending: str = "") -> list[str]:
    """Lay out words, followed by `ending`, breaking only inside their brackets.

    The comments above the first word are left to the caller.
    """
    pair = None if _fits(words, indent, ending) else _brackets_to_break(words)
    if pair is None:
        return [with_comment(indent + on_one_line(words) + ending, words[-1])]
    opening, closing = pair
    return [
        *wrap(words[: opening + 1], indent),
        *_bracketed(words[opening : closing + 1], indent + INDENT),
        *wrap(words[closing:], indent, ending),
    ]


def _fits(words: list[Word], indent: str, ending: str = "") -> bool:
    return not holds_comment(words) and len(indent + on_one_line(words) + ending) <= WIDTH


def _outermost_pairs(words: list[Word]) -> Iterator[tuple[int, int]]:
    """Yield where brackets open and close. The first word may close, and the last open, some other pair."""
    opened = []
    for index, word in enumerate(words):
        if word.text in _OPENERS:
            opened.append(index)
        elif word.text in _CLOSERS and opened:
            opening = opened.pop()
            if not opened:
                yield opening, index


def _brackets_to_break(words: list[Word]) -> tuple[int, int] | None:
    """Choose the first pair that holds a comment, or else the widest that is worth breaking."""
    widths = {}
    for opening, closing in _outermost_pairs(words):
        if holds_comment(words[opening : closing + 1]):
            return opening, closing
        inner = words[opening + 1 : closing]
        if len(inner) > 1 and (width := len(on_one_line(inner))) >= _NARROWEST_BROKEN:
            widths[opening, closing] = width
    return max(widths, key=widths.__getitem__, default=None)


def _split_before(words: list[Word], is_cut: Callable[[Word, Word], object]) -> list[list[Word]]:
    """Cut between each two neighbours that pass a test, outside brackets."""
    enclosed = {index for first, last in _outermost_pairs(words) for index in range(first + 1, last + 1)}
    cuts = [
        index
        for index in range(1, len(words))
        if index not in enclosed and is_cut(words[index - 1], words[index])
    ]
    return [words[start:end] for start, end in pairwise([0, *cuts, len(words)]) if start < end]


def _bracketed(words: list[Word], indent: str) -> list[str]:
    """Lay out what stands between the first word and the last, which are a pair of brackets."""
    opening, *inner, closing = words
    items = _split_before(inner, lambda _, word: word.follows_comma)
    # Brackets that only group take no comma, and a call's only argument needs none.
    comma = "," if opening.text == "[" or len(items) > 1 else ""
    if not holds_comment(words):
        if _fits(inner, indent, comma):
            return wrap(inner, indent, comma)
        if opening.text == "[" and not any(_outermost_pairs(inner)):
            return _filled(items, indent)
    lines = []
    for item in items:
        lines += _comments_above(item[0], indent) + _expression(item, indent, indent + INDENT, comma)
    return lines + _comments_above(closing, indent)


def _comments_above(word: Word, indent: str) -> list[str]:
    return [indent + comment.text for comment in word.comments_above]


def _filled(items: list[list[Word]], indent: str) -> list[str]:
    """Put as many plain values on each line as fit."""
    lines: list[str] = []
    for item in items:
        text = on_one_line(item) + ","
        if lines and len(f"{lines[-1]} {text}") <= WIDTH:
            lines[-1] += f" {text}"
        else:
            lines.append(indent + text)
    return lines


def _expression(words: list[Word], indent: str, later_indent: str, ending: str) -> list[str]:
    """Lay out an expression inside brackets, where it may also break at a comment or before an operator."""
    first, *others = _parts(words, indent, ending)
    if not others:
        return wrap(words, indent, ending)
    lines = _expression(first, indent, later_indent, "")
    for part in others:
        lines += _comments_above(part[0], later_indent)
        lines += _expression(part, later_indent, later_indent, ending if part is others[-1] else "")
    return lines


def _parts(words: list[Word], indent: str, ending: str) -> list[list[Word]]:
    """Cut an expression at its comments or, if it is too long, before its loosest operators."""
    parts = _split_before(words, lambda before, word: before.comment_beside or word.comments_above)
    if len(parts) > 1 or holds_comment(words) or _fits(words, indent, ending):
        return parts
    for kinds in _OPERATORS:
        if len(parts := _split_at_operators(words, kinds)) > 1:
            break
    return parts


def _split_at_operators(words: list[Word], kinds: tuple[str, ...]) -> list[list[Word]]:
    # After a value, a keyword is an operator, and `-` is no sign.
    return _split_before(words, lambda _, word: word.kind in kinds and word.follows_value)
