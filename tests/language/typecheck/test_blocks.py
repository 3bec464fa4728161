"""What a block becomes."""

from tests.language.helpers import load, show


def test_a_pool_and_its_defaults():
    text = """sensors q { availability = traces(table("g.csv", separator: "\\t"), snap: 9 m)
        cost = 2 * price; reads = always; installed = true; repeat = 3 }"""
    availability = "traces(table: table(path: g.csv, separator: '\\t'), snap: 9, hold: 600, smooth: 1)"
    assert (
        show(load(text).pools["q"])
        == f"Pool(q, {availability}, (2 * Cell(price)), 3, True, True, False, [], [])"
    )
