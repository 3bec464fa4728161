"""A spec as the formatter sees it: the parser's tokens, each with the comments around it."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from csdsl.language.syntax.grammar import grammar
from csdsl.language.syntax.source import SourceText

_VALUE_ENDS = {"NAME", "NUMBER", "CLOCK", "TEXT", "QUOTED", "RPAR", "RSQB"}  # as the grammar names them
_NO_SPACE_AFTER = ("(", "[", ".", "^")
_NO_SPACE_BEFORE = (")", "]", ".", "^", ":")


class Comment(NamedTuple):
    """A comment on a line of its own."""

    text: str
    follows_blank_line: bool


@dataclass
class Word:
    """A token. Commas, `;` and `{` are no words: they are facts about the word that follows them."""

    kind: str  # the name of its terminal
    text: str
    spaced: bool = False  # from the word before it, if they share a line
    follows_value: bool = False  # which tells the operator `-` from the sign
    follows_comma: bool = False
    follows_brace: bool = False
    starts_statement: bool = False
    starts_line: bool = False  # A line break outside brackets comes before it, and after any `{`.
    follows_blank_line: bool = False
    comments_above: list[Comment] = field(default_factory=list)
    comment_beside: str = ""


def split_words(text: str) -> list[Word]:
    """Return the words of a text that parses, and whose lines end in "\\n".

    An empty word comes last, and holds the comments at the end of the text.
    """
    source = SourceText("", text)
    comments = deque(source.comments())
    words: list[Word] = []
    done = 0  # the end of the last word or comment

    def add(word: Word, start: int) -> None:
        nonlocal done
        while comments and (comments[0].start or 0) < start:
            span = comments.popleft()
            comment = text[span.start : span.end].rstrip()
            n_breaks = text.count("\n", done, span.start)
            if words and n_breaks == 0:
                words[-1].comment_beside = comment
            else:
                word.comments_above.append(Comment(comment, n_breaks > 1))
            done = span.end or 0
        word.follows_blank_line = text.count("\n", done, start) > 1
        done = start + len(word.text)
        if words:
            word.follows_value = words[-1].kind in _VALUE_ENDS and not _is_set_apart(word)
            word.spaced = _is_spaced(words[-1], word)
        words.append(word)

    word = Word("", "", starts_statement=True)
    for token in grammar().parse_interactive(source.code).iter_parse():
        if token.type == "_END":
            word.starts_statement = True
            word.starts_line |= token == "\n"
        elif token == "{":
            word.follows_brace = word.starts_statement = True
        elif token == ",":
            word.follows_comma = True
        else:
            word.kind, word.text = token.type, str(token)
            word.follows_comma &= token not in (")", "]")  # A last comma is a matter of layout.
            word.starts_statement |= token == "}"
            add(word, token.start_pos or 0)
            word = Word("", "")
    add(Word("", "", starts_statement=True), len(text))
    return words


def _is_set_apart(word: Word) -> bool:
    return word.follows_comma or word.starts_statement


def _is_spaced(before: Word, word: Word) -> bool:
    is_signed = before.text in ("+", "-") and not before.follows_value
    is_call = before.kind == "NAME" and word.text == "(" and word.follows_value
    return not (is_signed or is_call or before.text in _NO_SPACE_AFTER or word.text in _NO_SPACE_BEFORE)


def content(words: list[Word]) -> list[object]:
    """List all that formatting must keep: the tokens, the bounds of statements, and the comments in place."""
    kept: list[object] = []
    for word in words:
        kept += [comment.text for comment in word.comments_above]
        kept.append((word.kind, word.text, word.follows_comma, word.follows_brace, word.starts_statement))
        kept += filter(None, [word.comment_beside])
    return kept
