"""Completion, hover and definitions in half-typed specs. `|` marks the cursor."""

from pathlib import Path

import pytest

from csdsl.language.catalog.blocks import BLOCKS, SOLVERS
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.parameters import TEXT, Parameter
from csdsl.language.catalog.units import UNITS
from csdsl.language.editing.completion import complete
from csdsl.language.editing.cursor import Cursor
from csdsl.language.editing.lookup import declaration_at, meaning_at

COLUMNS = {
    "roads.csv": ["id", "flow", "road type", "budget"],
    "owners.csv": ["owner_id", "tier"],
    "fixes.csv": ["speedometer"],
    "other.csv": ["zinc"],
}
NAMES = """
param budget = 3
sites roads = table("roads.csv") where flow > 0
let smooth = rbf(length: 1 km)
let driving = traces("fixes.csv", snap: 1 m)
phenomenon speed { kernel = smooth }
sensors cars { availability = driving; owners = "owners.csv"; cost = "a mistake" }
"""


def read_columns(call):
    path = call.text("path")
    return path, COLUMNS[Path(path).name]


def cursor(marked, is_typing, folder="."):
    text = (marked + NAMES).replace("|", "")
    return Cursor(text, marked.index("|"), "main.cs", str(folder), is_typing)


def offered(marked):
    return [offer.text for offer in complete(cursor(marked, True), read_columns)]


@pytest.mark.parametrize(
    ("marked", "wanted", "unwanted"),
    [
        ("|", "sites maximize subject contract", "table budget"),
        ("let a = (\nma|", "maximize", "max"),
        ("subject |", "to", "budget"),
        ("sensors s { cost = 1\n  |\n  repeat = 2 }", "noise_=_", "cost_=_ repeat_=_ kernel_=_"),
        ("phenomenon p {\n  ker|", "kernel_=_", "cost_=_"),
        ("phenomenon p { ker| = 1 }", "kernel", "kernel_=_"),
        ("phenomenon p { kernel = |", "matern smooth", "table roads fixed true not"),
        ("phenomenon p { kernel = white() + | }", "matern smooth", ""),
        ("phenomenon p { trend = [sqrt(|)] }", "flow", "tier"),
        ("sensors s { reads = | }", "once always every", "budget matern"),
        ("sensors s { reads = every 1 |", "min", "where"),
        ("sensors s { installed = | }", "true false", "roads"),
        ("sensors s { availability = | }", "fixed traces driving", "matern"),
        ("sensors s { availability = traces('fixes.csv'); cost = |", "speedometer owner budget", "tier"),
        ("let a = matern(nu: 1.5, |, sd: 2)", "length:_", "nu:_ sd:_ budget"),
        ("let a = grid(|", "roads around spacing:_", "matern"),
        ("let a = grid(\n  roads,  # a remark (\n  |", "spacing:_", "over:_ roads"),
        ("let a = gtfs('feed', by: |)", "block route trip", "budget"),
        ("let a = gtfs('feed', by: 'b|')", "block", "budget"),
        ("let a = table('other.csv', id: \"|", 'zinc"', "flow"),
        ("let a = table('other.csv', ignore: ['|'], skip: )", "zinc", "flow"),
        ("let a = table('other.csv', dates: '|')", "spreadsheet", "zinc"),
        ("let a = 2 |", "km min where", "budget"),
        ("let a = roads.|", "flow budget `road_type`", "tier table"),
        ("let a = 2 * table('other.csv').z|", "zinc", "flow"),
        ("let a = roads where |", "flow `budget` budget `road_type`", "tier owner"),
        ("let a = roads where `ro|", "`road_type` `flow`", "budget"),
        ("let a = fixed('other.csv' where (1 + log(|", "zinc", "flow"),
        ("let a = roads where id in [|", "budget", "tier"),
        ("let broken = matern(\nlet b = |", "broken budget", ""),
        ("maximize |", "variance_reduction cost", "table fixed"),
        ("maximize variance_reduction(|", "speed demand:_", "cars"),
        ("maximize worst(variance_reduction(speed) per |)", "flow", "tier slot"),
        ("subject to { |", "count cost spacing require forbid", "sites"),
        ("subject to { count(|", "cars", "roads"),
        ("subject to { count(cars) per | <= 1 }", "owner slot calendar tier", "flow"),
        ("subject to { cost per calendar |", "day week month", "tier"),
        ("subject to { forbid cars where |", "tier speedometer owner", "flow"),
        ("contract c for |", "cars", "roads"),
        ("contract c for cars where owner.| {}", "tier", "flow"),
        ("contract c for cars {\n  |\n}", "at only never pay", "budget"),
        ("contract c for cars { at |", "most least", "mon"),
        ("contract c for cars { at most 2 |", "probes", ""),
        ("contract c for cars { only on mon .. |", "fri", "budget"),
        ("contract c for cars { pay 2 * | }", "n answers owner", "tier"),
        ("contract c for cars { never within 5 m of point(owner.|", "tier", "flow"),
    ],
)
def test_completion(marked, wanted, unwanted):
    texts = {text.replace(" ", "_") for text in offered(marked)}
    assert set(wanted.split()) <= texts
    assert texts.isdisjoint(unwanted.split())


@pytest.mark.parametrize("marked", ["# ro|", "let |", "let a = 2|", 'model "|"', "let a = owner.|"])
def test_nothing_is_offered_where_nothing_can_be_known(marked):
    assert offered(marked) == []


def test_the_offers_are_the_catalogs(monkeypatch):
    assert offered("solve { solver = | }") == list(SOLVERS)
    assert offered("let a = 1 |")[: len(UNITS)] == list(UNITS)
    for keyword, keys in BLOCKS.items():
        assert offered(f"{keyword} {{ | }}") == [f"{key} = " for key in keys]
    novel = {"shade": Parameter("shade", TEXT, "A new argument.", words=("pale",))}
    builtin = type(BUILTINS["white"])(**{**vars(BUILTINS["white"]), "name": "grey", "parameters": novel})
    monkeypatch.setitem(BUILTINS, "grey", builtin)
    assert "grey" in offered("phenomenon p { kernel = |")
    assert offered("let a = grey(|") == ["shade: "]
    assert offered("let a = grey(shade: |") == ["pale"]


def test_what_fits_comes_first():
    texts = offered("phenomenon p { kernel = 2 * | }")
    assert texts.index("matern") < texts.index("table") and texts.index("smooth") < texts.index("budget")


@pytest.mark.parametrize(
    ("marked", "part"),
    [
        ("let a = mat|ern(", BUILTINS["matern"].signature),
        ("let a = |min(1, 2)", BUILTINS["min"].doc),
        ("let a = 1 m|in", "minute"),
        ("let a = traces('x', ho|ld: ", "a duration (above 0; by default `600 s`)"),
        ("let a = rbf(|length: 1 km)", BUILTINS["rbf"].parameters["length"].doc),
        ("sensors s { co|st = + }", BLOCKS["sensors"]["cost"].doc),
        ("solve { search = prov|en }", BLOCKS["solve"]["search"].doc),
        ("sens|ors s {}", "`availability`"),
        ("subject to { cou|nt(cars) <= 1 }", "per owner"),
        ("phenomenon p { noise = smo|oth }", "`let smooth` is a kernel."),
        ("let a| = 1 km", "`let a` is a length."),
        ("let a| = (", "has a mistake"),
        ("let a = roads.bud|get", "budget is a column of roads.csv."),
        ("let a = roads where bud|get > 1", "`param budget` is a number."),
        ("let a = roads where `bud|get` > 1", "is a column"),
    ],
)
def test_hover(marked, part):
    assert part in meaning_at(cursor(marked, False), read_columns).doc


def test_definitions_are_found_here_and_through_imports_while_the_spec_is_broken(tmp_path):
    (tmp_path / "near.cs").write_text('import "far.cs"')
    (tmp_path / "far.cs").write_text("let oops = +\n\nparam  rate = 2")

    def found(marked):
        return declaration_at(cursor(marked, False, tmp_path), read_columns)

    assert found("let a = 1 + (bud|get").start == len("let a = 1 + (budget\nparam ")
    assert found("contract c for ca|rs {").text == "cars"
    assert str(found('import "near.cs"\nlet a = ra|te *')) == f"{tmp_path / 'far.cs'}:3:8"
    assert found('import "ne|ar.cs"').file == str(tmp_path / "near.cs")
    assert found("let a = roads.bud|get") is None
    assert found("# bud|get") is None
