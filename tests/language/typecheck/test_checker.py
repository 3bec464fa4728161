"""What a name means."""

import pytest

from csdsl.language.load import load_text
from tests.language.helpers import load, show


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("lanes >= k", "(Cell(lanes) >= 2)"),
        ("open and lit == true", "(Cell(open) and (Cell(lit) == True))"),
        ("opens <= 01:00", "(Cell(opens) <= 3600)"),
        ("`k` == k", "(Cell(k) == 2)"),
        (
            "p == 1 or time == 2 and order != 3",
            "((Cell(p) == 1) or ((Cell(time) == 2) and (Cell(order) != 3)))",
        ),
        ("`road type` not in ['a']", "Unary(not, (Cell(road type) in Items(['a'])))"),
        ("notes * 1 ft < 1 m", "((Cell(notes) * 0.3048) < 1)"),
        ("count > s.höhe", "(Cell(count) > Column(Ref(s), höhe))"),
    ],
)
def test_a_bare_name_in_where_is_a_column_unless_declared(condition, expected):
    assert show(load(f"sites t = s where {condition}; param k = 2").sites["t"].table.condition) == expected


def test_order_does_not_matter():
    lines = [
        "param k = j + 1",
        "let j = 2",
        "maximize variance_reduction(v, demand: d)",
        "demand d = t.flow * k",
    ]
    lines += ["phenomenon v { kernel = rbf(sd: k) * 2 }", "sites t = 'a.csv'", "solve { }"]
    forward, backward = (load_text("\n".join(order)) for order in (lines, lines[::-1]))
    assert show(forward.goal) == show(backward.goal)
    assert (
        show(forward.phenomena["v"])
        == show(backward.phenomena["v"])
        == "Phenomenon(v, (2 * rbf(sd: 3)), False)"
    )
