"""The formatter keeps a spec's meaning and comments, and gives one layout for all ways to write it."""

import random
import re
import textwrap
from pathlib import Path

import pytest

from csdsl.diagnostics import CsdslError, Span
from csdsl.language.formatting import style
from csdsl.language.formatting.style import format_text
from csdsl.language.load import analyse
from csdsl.language.syntax.parser import parse
from tests.language.test_fuzz import GOOD, mutated, well_formed

ROOT = Path(__file__).resolve().parents[3]
FILES = sorted([*ROOT.glob("models/*.cs"), *ROOT.glob("examples/**/*.cs")])
SPECS = [(path.read_text("utf-8"), path.parent) for path in FILES] + [(GOOD, ROOT)]
SPECS += [
    (textwrap.dedent(block), ROOT)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    for block in re.findall(r"^ *```csdsl.*?\n(.*?)^ *```", page.read_text("utf-8"), re.M | re.S)
]
# A lexer of the tests' own, so that the formatter is not its own judge.
PIECE = re.compile(
    r"""#.*|"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|\d+:\d\d|[\d.]*\d(?:e-?\d+)?|\w+|[<>=!]=|\.\.|\n|\S"""
)


def comments(text):
    return [piece.rstrip() for piece in PIECE.findall(text.replace("\r", "\n")) if piece.startswith("#")]


def without_spans(value):
    if isinstance(value, Span):
        return None
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(without_spans, value)]
    if isinstance(value, dict):
        return {key: without_spans(item) for key, item in value.items()}
    return (type(value), without_spans(vars(value))) if hasattr(value, "model_copy") else value


def meaning(text, folder):
    analysis = analyse(text, folder=folder)
    codes = [diagnostic.code for diagnostic in analysis.diagnostics]
    return without_spans([analysis.partial_spec, parse(text, "").statements, codes])


def laid_out(text, generator, free):
    """Change the spaces, and the breaks inside brackets. If `free`, also change lines and add comments."""
    pieces = PIECE.findall(text)
    result, depth = [], 0

    def line_break():
        remark = f'# {generator.random():.2f} "(;{{ é ' if free and generator.random() < 0.4 else ""
        return remark + "\n"

    for before, piece, after in zip(["", *pieces], pieces, [*pieces[1:], ""], strict=False):
        beside_comment = "#" in (before[:1], piece[:1])
        if (depth or piece == "{") and not beside_comment and before != "\n":
            result += [line_break() for _ in range(generator.choice([0, 0, 0, 1, 2]))]
        is_tight = not (before[-1:].isalnum() and piece[0].isalnum()) and "." not in before[-1:] + piece[0]
        result.append(generator.choice(["", " ", "   ", "\t"][0 if is_tight else 1 :]))
        depth += (piece in "([") - (piece in ")]")
        if free and not depth and piece in "\n;" and not beside_comment and after != "{":
            piece = generator.choice([";", ";;", line_break(), line_break() + line_break() + "\n"])
        if piece == "]" and before not in "[,\n" and generator.random() < 0.3:
            piece = ",]"
        result.append(piece)
        if free and piece == "{" and generator.random() < 0.5:
            result.append(line_break())
    return "".join(result)


def assert_faithful(text, folder):
    formatted = format_text(text)
    assert format_text(formatted) == formatted, text
    assert comments(formatted) == comments(text), text
    assert meaning(formatted, folder) == meaning(text, folder), text
    assert not re.search(r"[ \t]$|\n\n\n", formatted, re.M), text


def test_every_spec_and_random_layouts_of_it_keep_their_meaning_and_comments():
    assert len(SPECS) > len(FILES) + 10 > 25
    generator = random.Random(0)
    for text, folder in SPECS:
        assert_faithful(text, folder)
        shuffled = laid_out(text, generator, free=True)
        assert meaning(shuffled, folder) == meaning(text, folder), shuffled
        assert_faithful(shuffled, folder)


def test_layouts_that_differ_in_spaces_and_in_breaks_inside_brackets_converge():
    generator = random.Random(1)
    for text, _ in SPECS:
        assert format_text(laid_out(text, generator, free=False)) == format_text(text)


def test_fuzzed_specs_are_formatted_or_refused_for_their_syntax(tmp_path):
    generator = random.Random(2)
    n_formatted = 0
    for _ in range(30):
        text = generator.choice([well_formed, mutated])(generator)
        if mistakes := parse(text, "<spec>").diagnostics:
            with pytest.raises(CsdslError) as refusal:
                format_text(text)
            assert refusal.value.diagnostics == mistakes
        else:
            assert_faithful(text, tmp_path)
            n_formatted += 1
    assert n_formatted > 10


IDS = [f'"station {number}"' for number in range(10, 20)]
LAYOUTS = {
    "": "",
    "\n\n#only a comment  \n\n\n": "#only a comment\n",
    "let a=-b^ -2*( c . d+2km );let e=[ 1,-2, ]#f": "let a = -b^-2 * (c.d + 2 km)\nlet e = [1, -2]  #f\n",
    "solve\n{seed=1;;polish=false;}\ntime {\n\n}": "solve { seed = 1; polish = false }\ntime {}\n",
    "solve {\n\nseed=1;polish=false\n\n\n#a\n\n}": "solve {\n  seed   = 1\n  polish = false\n\n  #a\n}\n",
    "solve #a\n#b\n{ seed=1 } #c": "solve {  #a\n  #b\n  seed = 1\n}  #c\n",
    "contract c for p{only on[mon..fri,sun];pay -(n)}": (
        "contract c for p { only on [mon .. fri, sun]; pay -(n) }\n"
    ),
    "sensors s{reads=every (1min)}": "sensors s { reads = every (1 min) }\n",
    "let a = f(1 #b\n, #c\nd: 2 #e\n+ 3\n#g\n)": "let a = f(\n  1,  #b\n  #c\n  d: 2  #e\n    + 3,\n  #g\n)\n",
    f"let a = [{','.join(IDS)}]": f"let a = [\n  {', '.join(IDS[:7])},\n  {', '.join(IDS[7:])},\n]\n",
    f"let a = f({','.join(IDS[:6])}) + white(sd: 2)": (
        f"let a = f(\n  {', '.join(IDS[:6])},\n) + white(sd: 2)\n"
    ),
    f"let a = f({','.join(IDS)})": "let a = f(\n" + "".join(f"  {text},\n" for text in IDS) + ")\n",
    f"let a = ({' or '.join(IDS)})": "let a = (\n  " + "\n    or ".join(IDS) + "\n)\n",
    f'time {{ zone = "{"x" * 90}" }}': f'time {{\n  zone = "{"x" * 90}"\n}}\n',
    "let a=1\r\nlet b=2\n": "let a = 1\r\nlet b = 2\r\n",
}


@pytest.mark.parametrize(("text", "expected"), LAYOUTS.items(), ids=range(len(LAYOUTS)))
def test_the_style(text, expected):
    assert format_text(text) == expected
    assert format_text(expected) == expected


@pytest.mark.parametrize("damaged", ["let a = 2  # b", "let a = 1", "let a = (1  # b"])
def test_a_layout_that_changes_a_token_or_a_comment_is_refused(monkeypatch, damaged):
    monkeypatch.setattr(style, "wrap", lambda *_: [damaged])
    with pytest.raises(CsdslError, match="left as it is"):
        format_text("let a = 1  # b")
