"""What owners did not agree to show is not shown. All data is made up."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.reports.figures.layers import plan_maps
from csdsl.reports.html.base_map import base_map

WILLING = [f"d{number}" for number in range(6)]
OWNERS = pd.DataFrame({"owner": [*WILLING, "zed"], "consent": ["yes"] * 6 + ["no"]})
CONSENT = 'contract c for cars { only if owner.consent == "yes" }'


def fixes():
    """All pass four squares; d0 also parks in a fifth, and zed in a sixth and on another day."""
    rows = [(owner, minute, 50 + 0.01 * (minute % 4)) for owner in WILLING for minute in range(20)]
    rows += [("d0", 20 + minute, 50.1) for minute in range(9)]
    rows += [("zed", 1000 + minute, 49.9) for minute in range(40)]
    table = pd.DataFrame(rows, columns=["owner", "time", "lat"]).assign(lon=8.0)
    return table.assign(time=pd.Timestamp("2026-03-02") + pd.to_timedelta(table.time, "min"))


def fleet(gps, terms=CONSENT, sites="grid(gps, spacing: 500 m)", demand="area.count", field="", **tables):
    tables = {"gps": gps, "copy": gps.copy(), "owners": OWNERS} | tables
    spec = f"""{"; ".join(f'param {name} = "{name}.csv"' for name in tables)}
        sites area = {sites}
        phenomenon f {{ kernel = rbf(length: 700 m, sd: 1); noise = 0.5; mean = 0; {field} }}
        sensors cars {{ availability = traces(gps, snap: 400 m); owners = owners }}
        {terms}
        maximize variance_reduction(f, demand: {demand}); subject to {{ count <= 6 }}"""
    return csdsl.loads(spec, tables)


@pytest.mark.parametrize(
    "terms", [CONSENT, 'contract c for cars where owner.consent == "yes" { at most 5 probes }']
)
@pytest.mark.parametrize("sites", ["grid(gps, spacing: 500 m)", "grid(copy, spacing: 500 m)"])
def test_the_fixes_of_an_owner_who_said_no_feed_nothing(terms, sites):
    with_them, without = (
        fleet(gps, terms, sites).solve() for gps in (fixes(), fixes().query("owner != 'zed'"))
    )
    assert (with_them.probes, with_them.value) == (without.probes, without.value)


def test_nor_do_their_readings():
    log = pd.DataFrame({"sensor": ["zed", "d1"], "site": ["area_0_0", "area_0_2"], "value": [3.0, 1.0]})
    model = fleet(fixes())
    pd.testing.assert_frame_equal(model.predict(log), model.predict(log[1:]))


@pytest.mark.parametrize(
    ("readers", "is_mapped"), [(WILLING[:1], False), ([*WILLING[:4], "zed"], False), (WILLING[:5], True)]
)
def test_estimates_are_mapped_only_from_a_crowds_readings(readers, is_mapped, predict_with_page):
    log = pd.DataFrame({"sensor": readers, "site": "area_0_2", "value": 1.0})
    _, page = predict_with_page(fleet(fixes()), log)
    assert ("<figure" in page, "Standard deviation" in page) == (is_mapped, is_mapped)


@pytest.mark.skipif(not os.path.exists("/dev/stdin"), reason="it needs a path for standard input")
def test_a_piped_log_is_held_to_the_same_rule(tmp_path):
    (tmp_path / "s.csv").write_text("id,x,y\na,0,0\nb,900,0\n")
    (tmp_path / "p.csv").write_text("sensor,site,probability\nu,a,0.5\nv,b,0.5\n")
    (tmp_path / "m.cs").write_text("""sites s = "s.csv"
        phenomenon f { kernel = rbf(length: 1 km, sd: 1); mean = 0; noise = 1 }
        sensors cars { availability = probabilities("p.csv") }""")
    command = [sys.executable, "-m", "csdsl", "predict", "m.cs", "/dev/stdin", "-o", "page.html"]
    subprocess.run(command, input=b"sensor,site,value\nu,a,3\n", cwd=tmp_path, check=True)
    assert "fewer than 5 moving owners" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_square_that_one_owner_visited_is_on_no_map():
    workspace = fleet(fixes()).solve().solution.compiled.workspace
    site_map, remarks = base_map(workspace)
    assert len(workspace.sites) == 5
    assert site_map.located.tolist() == [0, 1, 2, 3]
    assert "fewer than 3 owners" in remarks[0]


def test_demand_from_traces_is_not_shaded_where_one_owner_went(tmp_path):
    spots = pd.DataFrame({"id": ["busy", "home"], "lat": [50.0, 50.1], "lon": 8.0})
    plan = fleet(fixes(), sites="table(spots)", demand="points(gps, bandwidth: 300 m)", spots=spots).solve()
    demand = plan_maps(plan.solution.compiled, plan.solution.selection, 0, np.arange(2)).layers[0]
    assert np.isnan(demand.values).tolist() == [False, True]
    plan.save(tmp_path / "plan.html")
    assert "not shaded where fewer than 3" in (tmp_path / "plan.html").read_text()


def test_the_pages_of_erased_owners_go_and_nothing_else_does(tmp_path):
    def write(spec, owners):
        (tmp_path / "owners.csv").write_text("\n".join(["owner", *owners]), encoding="utf-8")
        (tmp_path / spec).write_text(
            'sensors p { owners = "owners.csv" }; contract c for p { at most 1 probe }'
        )
        return csdsl.load(tmp_path / spec).contracts(pages)

    pages = tmp_path / "pages"
    write("other.cs", ["olga"])
    write("study.cs", ["kim", "lee", "Zo\u00eb & <Co>"])
    shutil.copy(pages / "lee.html", pages / "lee-signed.html")
    (pages / "notes.html").write_text("<title>Your terms: notes</title>")
    write("study.cs", ["kim"])
    assert sorted(path.stem for path in pages.iterdir()) == ["kim", "lee-signed", "notes", "olga"]
    write("study.cs", [])
    assert not (pages / "kim.html").exists()


def test_a_map_says_where_it_lies_only_if_no_single_fix_shapes_it():
    spec = """param gps = "gps.csv"; param spots = "spots.csv"
        sites area = {}
        sensors cars {{ availability = traces(gps, snap: 400 m) }}
        maximize coverage(radius: 1 km{}); subject to {{ count <= 1 }}"""
    tables = {"gps": fixes(), "spots": pd.DataFrame({"id": ["a", "b"], "lat": [50.0, 50.1], "lon": 8.0})}
    cases = [
        ("spots", ""),
        ("grid(gps, spacing: 500 m)", ""),
        ("spots", ", demand: points(gps, bandwidth: 300 m)"),
    ]
    plans = [csdsl.loads(spec.format(*case), tables).solve() for case in cases]
    maps = [base_map(plan.solution.compiled.workspace)[0] for plan in plans]
    assert [each.backdrop.shows_degrees for each in maps] == [True, False, False]
