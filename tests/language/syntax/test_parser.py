"""Statements, comments and their spans."""

import pytest

from csdsl.language.syntax.grammar import build_parser
from csdsl.language.syntax.parser import parse
from tests.language.helpers import load


def test_the_grammar_has_no_conflicts():
    build_parser(strict=True)


def test_a_span_is_the_text_as_written():
    span = load("\nmaximize (f + g) * 2  # both").goal.objective.span
    assert (span.line, span.column, span.text) == (2, 10, "(f + g) * 2")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_offsets_slice_the_text_as_it_was_given(newline):
    text = '# Zürich\n\nlet a = (1 +  # one\n 2) * 3\nlet b = "#2" #\n'.replace("\n", newline)
    parsed = parse(text, "a.cs")
    first, second = parsed.statements
    spans = [first.value.span, second.name.span, second.span, *parsed.comments]
    assert [text[span.start : span.end] for span in spans] == [
        f"(1 +  # one{newline} 2) * 3",
        "b",
        'let b = "#2"',
        "# Zürich",
        "# one",
        "#",
    ]
    assert [(comment.line, comment.column) for comment in parsed.comments] == [(1, 1), (3, 15), (5, 14)]


@pytest.mark.parametrize(
    ("mistake", "kept"),
    [
        ("let b = +", "ac"),
        ("let b = (1", "a"),
        ("let b = 1)", "a"),
        ('let b = "x', "a"),
        ("sensors b {", "a"),
        ("sensors b { cost = (", "a"),
    ],
)
def test_a_mistake_leaves_the_statements_that_are_certain(mistake, kept):
    parsed = parse(f"let a = 1\n{mistake}\nlet c = 3  # last", "a.cs")
    assert [statement.name.text for statement in parsed.statements] == list(kept)
    assert [(diagnostic.code, diagnostic.span.line) for diagnostic in parsed.diagnostics] == [("syntax", 2)]
    assert [comment.text for comment in parsed.comments] == ["# last"]
