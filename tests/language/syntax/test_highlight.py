"""The colourers stay in step with the grammar and the catalog."""

import json
import re

import pytest
from pygments import token

from csdsl.language.catalog.builtins import MEASURES
from csdsl.language.catalog.units import UNITS
from csdsl.language.load import load_text
from csdsl.language.syntax import highlight
from csdsl.language.syntax.grammar import grammar
from tests.language.helpers import ROOT

LANGUAGE_PAGE = (ROOT / "docs/reference/language.md").read_text("utf-8")
EXAMPLES = re.findall(r"```csdsl\n(.*?)```", LANGUAGE_PAGE, re.S)
TEXTMATE = json.loads((ROOT / "grammar/csdsl.tmLanguage.json").read_text("utf-8"))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_load_and_are_coloured(example):
    load_text(example)
    assert token.Error not in {kind for kind, _ in highlight.CsdslLexer().get_tokens(example)}


def test_the_lexer_knows_the_grammars_keywords():
    literals = {terminal.pattern.value for terminal in grammar().terminals if terminal.pattern.type == "str"}
    assert set(highlight.KEYWORDS) == {literal for literal in literals if literal.isalpha()}


def test_the_lexer_tells_words_apart():
    tokens = highlight.CsdslLexer().get_tokens("let order = min(5 min, s.time) # in")
    kinds = [(text.strip(), kind) for kind, text in tokens]
    assert {
        ("let", token.Keyword),
        ("min", token.Name.Builtin),
        ("min", token.Keyword.Type),
        ("time", token.Name.Attribute),
        ("# in", token.Comment.Single),
    } <= set(kinds)


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ("keyword.control", highlight.KEYWORDS),
        ("support.variable", MEASURES),
        ("constant.language", highlight.CONSTANTS),
        ("constant.numeric", UNITS),
    ],
)
def test_the_textmate_grammar_has_the_same_words(scope, expected):
    patterns = {rule["name"]: re.compile(rule["match"]) for rule in TEXTMATE["patterns"]}
    listed = re.search(r"\(([\w|]+)\)", patterns[f"{scope}.csdsl"].pattern)[1]
    assert set(listed.split("|")) == set(expected)


def test_no_colourer_claims_c_sharp():
    assert (TEXTMATE["fileTypes"], highlight.CsdslLexer.filenames) == (["csdsl"], ("*.csdsl",))
