"""The front end's entry points."""

import subprocess
import sys

import pytest

from csdsl.diagnostics import CsdslError
from csdsl.language.catalog.types import Type
from csdsl.language.load import analyse, load_file, load_text
from tests.language.helpers import write


def test_the_published_specs_load(real_data):
    specs = list(real_data("specs").rglob("*.cs"))
    assert specs
    for path in specs:
        assert load_file(path).goal


def test_loading_needs_no_numerical_library():
    code = "import sys, csdsl.language.load as l; l.load_text('sites s = \"a.csv\"'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pandas", "charset_normalizer", "pygments"} & set(modules.split())


def symbols_of(analysis):
    return [(symbol.name, symbol.kind, symbol.span.line, symbol.type) for symbol in analysis.symbols]


def test_an_analysis_lists_every_declared_name():
    text = 'param k = 2 km\nlet f = uniform()\nsites s = "s.csv"\ndemand d = s.flow\nphenomenon v { }\nsensors p { }'
    analysis = analyse(text)
    assert symbols_of(analysis) == [
        ("k", "param", 1, Type.LENGTH),
        ("f", "let", 2, Type.DEMAND),
        ("s", "sites", 3, Type.TABLE),
        ("d", "demand", 4, Type.CELL),
        ("v", "phenomenon", 5, Type.PHENOMENON),
        ("p", "sensors", 6, Type.POOL),
    ]
    assert [text[symbol.span.start : symbol.span.end] for symbol in analysis.symbols] == text.splitlines()
    assert analysis.diagnostics == ()
    assert analysis.whole_spec() == load_text(text)


def test_a_type_error_leaves_the_rest():
    text = "param a = 1 km + 1\nparam b = 2 * a\nparam c = 1 h\nsensors p { cost = c }\nsensors q { }"
    analysis = analyse(text)
    assert [symbol.type for symbol in analysis.symbols] == [None, None, Type.DURATION, Type.POOL, Type.POOL]
    assert [diagnostic.span.line for diagnostic in analysis.diagnostics] == [1, 4]
    assert list(analysis.partial_spec.parameters) == ["c"]
    assert list(analysis.partial_spec.pools) == ["q"]
    with pytest.raises(CsdslError) as caught:
        load_text(text)
    assert caught.value.diagnostics == analysis.diagnostics


def test_a_syntax_error_leaves_the_rest_and_causes_no_other():
    analysis = analyse("let a = 1 +\nlet b = a\nlet c = 07:00")
    assert symbols_of(analysis) == [("b", "let", 2, None), ("c", "let", 3, Type.CLOCK)]
    assert [diagnostic.code for diagnostic in analysis.diagnostics] == ["syntax"]


def test_a_bad_import_leaves_the_rest(tmp_path):
    write(tmp_path, {"part.cs": "let a = 1\nlet = 2"})
    analysis = analyse('import "part.cs"; import "gone.cs"; let b = a', folder=tmp_path)
    assert symbols_of(analysis) == [("a", "let", 1, Type.NUMBER), ("b", "let", 1, Type.NUMBER)]
    assert {diagnostic.code for diagnostic in analysis.diagnostics} == {"syntax", "missing-file"}


def test_a_number_in_place_of_a_column_is_a_mistake_of_type():
    (mistake,) = analyse("phenomenon p { survey = 1 }").diagnostics
    assert (mistake.code, mistake.hint) == (
        "wrong-type",
        "Write a column of a table, such as `samples.zinc`.",
    )
