"""What a summary says to do, and how a page marks and lists the sensors. All data is made up."""

import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.reports import words
from csdsl.reports.decision.benefit_words import amount, lead
from csdsl.reports.html.base_map import base_map
from csdsl.reports.html.rendering import render

GOAL = "\nmaximize variance_reduction(f)\n"
SLOTS = 'time { start = "2026-03-02 16:00"; slots = 2; step = 1 h; zone = "UTC" }\n'
HISTORY = pd.DataFrame(np.random.default_rng(0).normal(5, 3, (40, 8)), columns=[f"s{n}" for n in range(8)])
RENEWAL = """sensors reference { availability = fixed(s where id == "s0"); installed = true }
    sensors others { availability = fixed(s where id != "s0"); cost = 2; currency = "EUR" }
    maximize variance_reduction(f)
    subject to { count <= 3; require others where id in ["s1", "s2", "s9"] }"""
IN_DEGREES = pd.DataFrame(
    {
        "id": ["a", "b", "c", "d"],
        "lat": [47.31234, 47.35678, 47.32, 47.36],
        "lon": [8.51234, 8.56789, 8.58, 8.5],
        "name": ["Mill Lane", "Old <Quarry>", None, "Ford"],
    }
)


def rows(page, title):
    table = re.search(f"(?s)<h2>{title}</h2>.*?</table>", page)[0]
    return [
        [unescape(cell) for cell in re.findall("<t[dh][^>]*>(.*?)</t[dh]>", row)]
        for row in re.findall("<tr>(.*)</tr>", table)
    ]


def tooltips(page):
    first_map = re.search("(?s)<figure>.*?</figure>", page)[0]
    groups = re.findall(r'(?s)<g class="(\w+)">(.*?)</g>', first_map)
    return {role: sorted(map(unescape, re.findall("<title>(.*?)</title>", group))) for role, group in groups}


@pytest.mark.parametrize(
    ("pool", "slots", "instruction"),
    [
        ("availability = fixed(s)", "", "Place 3 sensors."),
        ('availability = fixed(s); label = "buoy"', "", "Place 3 buoys."),
        ('availability = fixed(s); label = "observatory"', "", "Place 3 observatories."),
        ('availability = fixed(s); label = ["antenna", "antennae"]', "", "Place 3 antennae."),
        ('availability = fixed(s); label = "box"; reads = always', SLOTS, "Place 3 boxes."),
        ("availability = fixed(s); existing = true", "", "Keep 3 of the 12 sensors; the other 9 can close."),
        ('availability = fixed(s where id == "s0"); existing = true', "", "Keep the 1 sensor."),
        ('availability = fixed(s where id in ["s0", "s1"])', SLOTS, "Send 3 requests to the 2 sensors."),
        ("availability = cells(size: 10 km)", "", "Send 3 requests to the 1 area."),
    ],
)
def test_the_instruction_fits_the_pool(model, pool, slots, instruction):
    field = "temporal = white()" if slots else ""
    plan = model(f"{slots}sensors c {{ {pool} }}{GOAL}subject to {{ count <= 3 }}", field).solve()
    assert str(plan).splitlines()[0] == instruction


def test_the_decision_comes_before_any_technical_word(model):
    lead_text, details = str(model(RENEWAL, "history = past", past=HISTORY).solve()).split(
        "Technical details"
    )
    assert not re.search("(?i)probe|submodular|guarantee|certificate", lead_text)
    assert re.search("Cost +6 EUR", lead_text) and "with only the installed ones" in lead_text
    assert all(f"\n{label} " in details for label in ("Certificate", "Submodular", "Guarantee", "Solver"))


def test_pools_are_named_where_their_sensors_are_called_alike(model):
    pools = """sensors a { availability = fixed(s where id == "s0") }
        sensors b { availability = fixed(s where id == "s1") }"""
    plan = model(f"{pools}{GOAL}subject to {{ count <= 2 }}").solve()
    assert str(plan).splitlines()[0] == "Place 1 sensor (pool a). Place 1 sensor (pool b)."


def test_kept_new_closed_and_installed_sensors_are_told_apart(model, page_of):
    plan = model(RENEWAL, "history = past", past=HISTORY).solve()
    assert str(plan).splitlines()[0] == (
        "Keep 2 of the 7 stations; the other 5 can close. Add 1 new station. The 1 installed station stays."
    )
    page = page_of(plan)
    assert tooltips(page) == {
        "closed": [f"s{n}: Can close" for n in range(3, 8)],
        "installed": ["s0: Installed"],
        "kept": ["s1: Keep", "s2: Keep"],
        "new": ["s9: New"],
    }
    assert sorted(row[:2] for row in rows(page, "For the field crew")[1:]) == [
        ["Keep", "s1"],
        ["Keep", "s2"],
        ["New", "s9"],
    ]
    assert [row[0] for row in rows(page, "Those that can close")[1:]] == ["s3", "s4", "s5", "s6", "s7"]


def test_an_empty_plan_closes_nothing(model, page_of):
    plan = model(
        f"sensors c {{ availability = fixed(s); existing = true }}{GOAL}subject to {{ count <= 0 }}"
    ).solve()
    assert (
        str(plan).startswith("The plan is empty: no probe is allowed")
        and "close" not in page_of(plan).split("<main>")[1]
    )


def placed(model, pool="", rest="", **tables):
    spec = f"""sensors c {{ availability = fixed(s); existing = id != "b"; {pool} }}{GOAL}{rest}
        subject to {{ count <= 2; require c where id in ["a", "b"] }}"""
    return model(spec, places=IN_DEGREES, **tables).solve()


def test_the_crew_gets_names_and_coordinates(model, page_of):
    page = page_of(placed(model))
    assert rows(page, "For the field crew") == [
        ["Action", "Site", "Name", "Latitude", "Longitude"],
        ["New", "b", "Old <Quarry>", "47.35678", "8.56789"],
        ["Keep", "a", "Mill Lane", "47.31234", "8.51234"],
    ]
    assert tooltips(page)["closed"] == ["Ford (d): Can close", "c: Can close"]
    assert sorted(map(unescape, re.findall("<text[^>]*>(.*?)</text>", page))) == ["Mill Lane", "Old <Quarry>"]
    assert "<td>47.31234</td>" in page_of(placed(model, rest="report { names = s.lat }"))


@pytest.mark.parametrize(
    ("pool", "rest"), [("", "contract terms for c { at most 1 probe }"), ("owners = hosts", "")]
)
def test_sensors_that_may_be_at_homes_have_no_names_or_coordinates(model, page_of, pool, rest):
    plan = placed(model, pool, rest, hosts=pd.DataFrame({"owner": IN_DEGREES.id}))
    page = page_of(plan)
    words = re.sub('src="[^"]*"', "", page)
    assert not re.search(r"47\.3\d\d|8\.5\d\d|Mill|Quarry|Ford", words) and set(tooltips(page)) == {
        "kept",
        "new",
    }
    assert not base_map(plan.solution.compiled.workspace)[0].backdrop.shows_degrees


def test_only_a_stated_outline_is_drawn_and_never_a_private_zone(model, tmp_path):
    ring = [[8.49, 47.3], [8.6, 47.3], [8.6, 47.305], [8.49, 47.3]]
    (tmp_path / "area.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    region = f'region("{(tmp_path / "area.geojson").as_posix()}")'

    def rings(rest):
        site_map, _ = base_map(placed(model, rest=rest).solution.compiled.workspace)
        return [set(map(tuple, each.values.tolist())) for each in site_map.backdrop.rings]

    assert rings(f"report {{ outline = {region} }}") == [set(map(tuple, ring))]
    assert rings(f"contract terms for c {{ never inside {region} }}") == []


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("sensors c { availability = fixed(s); existing = built == 1 }", "unknown-column"),
        ("sensors c { availability = fixed(s); existing = true; installed = true }", "unsupported"),
        ("sensors c { availability = cells(size: 1 km); existing = true }", "unsupported"),
        ('sensors c { availability = fixed(s); label = ["a", "b", "c"] }', "bad-value"),
        ('sensors c { availability = fixed(s); label = " " }', "bad-value"),
        ("report { names = s.town }", "unknown-column"),
        ('report { outline = region("nowhere.geojson") }', "missing-file"),
        ("report { outline = around(s) }", "wrong-type"),
    ],
)
def test_a_fault_in_the_keys_for_reports_is_found_by_check(model, statement, code):
    with pytest.raises(csdsl.CsdslError) as raised:
        model(statement).check()
    assert raised.value.diagnostics[0].code == code


def benefit(after, less_is_better=True, **fields):
    fields = {"quantity": "error", "label": "", "basis": "model", "before": 10.0} | fields
    return csdsl.Benefit(after=after, less_is_better=less_is_better, **fields)


def test_a_lead_is_rounded_and_never_claimed_in_doubt():
    assert lead(benefit(4.01), 5) == "about 20% lower"
    assert lead(benefit(0.58, less_is_better=False), 0.3) == "about 1.93 times as high"
    assert [lead(benefit(5), rival) for rival in (4, 5, 5.04)] == ["no better", "no better", "about the same"]
    assert [lead(benefit(4), 5, is_clear) for is_clear in (None, False)] == [
        "not clearly better",
        "no better",
    ]


def test_numbers_have_four_digits_unless_they_are_prices_or_settings():
    assert [words.number(each) for each in (596.0847, 1.9691e-6, 12345.6, 0.99996, -2.5, 0)] == [
        "596.1",
        "0.000001969",
        "12,346",
        "1",
        "-2.5",
        "0",
    ]
    assert (words.rounded_down(596.0847), words.rounded_up(12345.2)) == ("596", "12,346")
    assert [words.table_cell(each) for each in (12500.75, 0.123456, 1 / 3)] == [
        "12,500.75",
        "0.123456",
        "0.3333",
    ]
    assert [words.money(each, "EUR") for each in (11.2, 1275, 0.125)] == [
        "11.20 EUR",
        "1,275 EUR",
        "0.125 EUR",
    ]


def test_a_page_sets_quoted_syntax_as_code_and_escapes_it():
    page = render("report.html", notes=["Say `a <b>`.", "A lone ` stays."], pictures=[])
    assert "<li>Say <code>a &lt;b&gt;</code>.</li>" in page and "<li>A lone ` stays.</li>" in page


def test_figures_get_the_digits_that_tell_them_apart():
    assert amount(benefit(9.9991, unit="m"), 9.9991) == "9.999 m"
    assert amount(benefit(1234.5), 1234.6) == "1,235"
    assert amount(benefit(0.125, is_share=True), 0.125) == "12.5%"
