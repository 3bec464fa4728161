import re
from html import unescape

import matplotlib
import numpy as np
import pandas as pd
import pytest

import csdsl

FIXED = "sensors c { availability = fixed(s); cost = 1 }\n"
THREE = "\nsubject to { count <= 3 }"
SIMPLE = FIXED + "maximize variance_reduction(f)" + THREE


def text(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)).split())


def figures(page):
    return re.findall(r"<figure>\s*<h2>(.*)</h2>", page)


@pytest.mark.parametrize(
    ("goal", "third"),
    [
        ("maximize information_gain(f)" + THREE, "Remaining uncertainty"),
        ("maximize mutual_information(f)" + THREE, "Remaining uncertainty"),
        ("maximize facility_location(rbf(length: 1 km, sd: 1))" + THREE, "What is covered"),
        ("maximize worst(coverage(radius: 1 km), sqrt(variance_reduction(f)))" + THREE, "What is covered"),
        ("minimize cost\nsubject to { variance_reduction(f) >= 0.5 }", "Remaining uncertainty"),
    ],
)
def test_every_goal_has_its_figures_and_its_claims(model, goal, third, page_of):
    plan = model(FIXED + goal).solve()
    page = page_of(plan)
    assert figures(page) == ["Sites and chosen sensors", third, "Value against spending"]
    assert f"{plan.value.estimate:.4g} (exact)" in text(page) and plan.submodular.verdict in text(page)
    assert all(f"<td>{probe.sensor}</td>" in page for probe in plan.probes)


def test_cells_an_empty_plan_and_a_single_site(model, sites, page_of):
    cells = model("sensors c { availability = cells(size: 2 km) }\nmaximize coverage(radius: 1 km)" + THREE)
    assert "Where readings are expected" in figures(page_of(cells.solve()))
    empty = model(SIMPLE.replace("<= 3", "<= 0")).solve()
    assert figures(page_of(empty)) == ["Remaining uncertainty"]
    assert len(figures(page_of(model(SIMPLE, places=sites[:1]).solve()))) == 3


def test_missing_coordinates_are_told(sites, page_of):
    spec = (
        'param places = "p.csv"\nsites s = table(places)\nphenomenon f { kernel = white(sd: 1); noise = 1 }\n'
    )
    some = sites.assign(x=sites.x.where(sites.index > 1), y=sites.y.where(sites.index > 1))
    page = page_of(csdsl.loads(spec + SIMPLE, {"places": some}).solve())
    assert "leave out 2 sites without coordinates, of 12" in page and "has 2 sensors among" in page
    page = page_of(csdsl.loads(spec + SIMPLE, {"places": sites[["id"]]}).solve())
    assert figures(page) == ["Value against spending"] and "the sites have no coordinates" in page


def test_a_loaded_plan_has_words_and_no_figure(model, tmp_path):
    model(SIMPLE).solve().save(tmp_path / "plan.json")
    csdsl.Plan.load(tmp_path / "plan.json").save(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text("utf-8")
    assert not figures(page) and "3 probes costing 3" in page


def test_the_schedule_and_private_zones(bundled, page_of):
    model = bundled("volunteers", budget=12)
    plan = model.solve(polish=False, certify=False, epsilon=0.1)
    page = page_of(plan)
    tracks = re.findall(r"(?s)<bdi>(.*?)</bdi>(.*?)</svg>", page)
    drawn = {(sensor, int(slot)) for sensor, bars in tracks for slot in re.findall(r'<rect x="(\d+)"', bars)}
    start = pd.Timestamp("2026-03-02T16:00-08:00")
    assert drawn == {(p.sensor, (pd.Timestamp(p.time) - start) // pd.Timedelta("15min")) for p in plan.probes}
    owners = pd.read_csv(next(source for source in model.spec.sources if source.endswith("owners.csv")))
    homes = owners[["home_lat", "home_lon"]].dropna().abs().to_numpy().ravel()
    assert not any(str(degrees)[:5] in text(page) for degrees in homes)


def test_one_owners_traces_draw_no_map(page_of):
    times = pd.date_range("2026-03-02", periods=9, freq="5min", tz="UTC")
    fixes = pd.DataFrame({"owner": "ann", "time": times, "lat": 47 + np.arange(9) / 100, "lon": 8.0})
    spec = """param gps = "gps.csv"
        sites s = grid(gps, spacing: 500 m)
        sensors cars { availability = traces(gps, snap: 500 m) }
        maximize coverage(radius: 1 km)"""
    page = page_of(csdsl.loads(spec + THREE, {"gps": fixes}).solve())
    assert figures(page) == ["Value against spending"]


def test_a_large_page_is_light(model, page_of):
    x, y, people = np.random.default_rng(0).uniform(0, 9000, (3, 60_000))
    places = pd.DataFrame({"id": np.arange(len(x)), "x": x, "y": y, "people": people})
    rest = FIXED + "maximize coverage(radius: 30 m, demand: s.people)" + THREE
    page = page_of(model(rest, places=places).solve(polish=False, certify=False))
    assert len(figures(page)) == 3 and len(page) < 1_000_000


def test_the_users_matplotlib_settings_neither_apply_nor_change(model, page_of):
    plan = model(SIMPLE).solve()
    plain = page_of(plan)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert page_of(plan) == plain and matplotlib.rcParams["text.usetex"]


def test_a_sweep_lists_errors_and_settings_without_a_plan(bundled, model, page_of):
    air = bundled("air")
    sweep = air.sweep({"keep": [2, 4]}, test=air.spec.sources[0].replace("air.cs", "air_later.csv.gz"))
    page = page_of(sweep)
    assert figures(page) == ["Share of variance removed", "Error on unseen history"]
    assert all(f"{point.error.plan:.4g}" in text(page) for point in sweep.points)
    goal = "param least = 0.5\nminimize cost\nsubject to { variance_reduction(f) >= least }"
    for targets, drawn in (([0.999, 0.3, 0.6], ["Cost of reaching the target"]), ([0.999], [])):
        page = page_of(model(FIXED + goal).sweep({"least": targets}))
        assert figures(page) == drawn and "no plan for 1 setting" in page


def test_estimates(model, bundled, predict_with_page):
    _, page = predict_with_page(model(SIMPLE), pd.DataFrame({"site": ["s0"], "value": [15.0]}))
    assert figures(page) == ["Estimate of f", "Uncertainty"] and f"s0 14 {0.9**0.5:.4g}" in text(page)
    frame, page = predict_with_page(bundled("asset_search"), None)
    assert re.search("<td>(.*?)</td>", page)[1] == frame.site[frame.estimate.idxmax()]


def test_a_notebook_gets_a_light_fragment(model):
    built = model("param k = 3\n" + SIMPLE.replace("<= 3", "<= k"))
    for answer in (built.solve(), built.sweep({"k": [1, 2]})):
        fragment = answer._repr_html_()
        assert "<table" in fragment and not re.search("<(style|html|img)", fragment) and len(fragment) < 5_000
