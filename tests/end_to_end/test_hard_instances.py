"""Inputs on which tools of this kind have gone wrong."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.runtime import thresholds
from tests.support.models import chosen, covering, gaussian, matern, model, removed

SOLVERS = ["greedy", "celf", "matroid_greedy", "supermodular_cost", "exact"]
FIXED = "sensors s { availability = fixed(area) }"
VARIANCE = "maximize variance_reduction(f)"
LEARNED = f"phenomenon f {{ history = past; kernel = empirical(); noise = 0.1 }}; {FIXED}; {VARIANCE}"


def refusal(build):
    with pytest.raises(csdsl.CsdslError) as raised:
        build().solve()
    return raised.value.diagnostics[0]


def history(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, len(columns))).cumsum(axis=1)
    return pd.DataFrame(values, columns=list(columns))


def test_forbidden_sites_stay_out_with_fewer_snapshots_than_picks():
    spots = {"id": list("abcdefghijkl"), "closed": [1, 0] * 6}
    body = f"{LEARNED}; subject to {{ count <= 6; forbid s where closed == 1 }}"
    plans = [chosen(model(body, spots=spots, past=history(3, spots["id"])).solve()) for _ in range(2)]
    assert plans[0] == plans[1] and sorted(plans[0]) == list("bdfhjl")


def test_sites_that_are_all_alike_need_one_sensor():
    plan = gaussian(np.ones((5, 5)), "count <= 3").solve()
    assert (chosen(plan), plan.stopped) == (["0"], "nothing more is gained")
    assert plan.value.estimate == pytest.approx(1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tie_goes_to_the_first_corner(solver):
    body = f"""phenomenon f {{ kernel = rbf(length: 700 m, sd: 1); noise = 0.1 }}
        {FIXED}; {VARIANCE}; subject to {{ count <= 1 }}"""
    spots = {"id": list("dcba"), "x": [0.1, 0.1, 1000.1, 1000.1], "y": [0.7, 1000.7, 0.7, 1000.7]}
    assert chosen(model(body, spots=spots).solve(solver=solver)) == ["d"]


def test_what_is_no_covariance_is_refused():
    assert 'row "0", column "1"' in refusal(lambda: gaussian([[1, np.nan], [0, 1]], "count <= 1")).message
    assert refusal(lambda: gaussian([[1, 2], [2, 1]], "count <= 1")).code == "not-covariance"


def test_a_gap_is_handled_and_an_empty_site_is_named():
    past, body = history(30, "abcd"), f"{LEARNED}; subject to {{ count <= 2 }}"
    whole = model(body, spots={"id": list("abcd")}, past=past.copy()).solve()
    past.loc[3, "b"] = np.nan
    gapped = model(body, spots={"id": list("abcd")}, past=past).solve()
    assert gapped.value.estimate == pytest.approx(whole.value.estimate, abs=0.02)
    assert (
        '"c"' in refusal(lambda: model(body, spots={"id": list("abcd")}, past=past.assign(c=np.nan))).message
    )


def test_the_order_of_history_columns_does_not_matter():
    past, body = history(30, "abcdef"), f"{LEARNED}; subject to {{ count <= 2 }}"
    plans = [
        model(body, spots={"id": list("abcdef")}, past=past[list(order)]).solve()
        for order in ("abcdef", "fbdcae")
    ]
    assert plans[0].probes == plans[1].probes and plans[0].value == plans[1].value


@pytest.mark.parametrize("step", [0, 0.001])
def test_noise_free_sensors_at_one_point_gain_once(step):
    body = f"""phenomenon f {{ kernel = rbf(length: 1 km, sd: 2); noise = 0; mean = 0 }}
        {FIXED}; {VARIANCE}; subject to {{ count <= 5 }}"""
    built = model(body, spots={"id": range(21), "x": [*(step * np.arange(20)), 5e4], "y": 0})
    plan = built.solve()
    assert len(plan.probes) == 2 and 0.999999 < plan.value.estimate <= plan.certificate.bound <= 1
    assert built.predict(pd.DataFrame({"site": range(20), "value": 1.0}))["sd"].between(0, 2).all()


@pytest.mark.parametrize(
    "spots",
    [{"lat": [-122.3, -122.2], "lon": [47.6, 47.7]}, {"lat": [5270e3, 5271e3], "lon": [550e3, 551e3]}],
)
def test_swapped_or_metric_degrees_are_refused(spots):
    body = f"{FIXED}; maximize coverage(radius: 1 km)"
    assert refusal(lambda: model(body, spots={"id": ["a", "b"], **spots})).code == "bad-coordinates"


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_installed_sensors_twin_is_passed_over(solver):
    body = f"""phenomenon f {{ kernel = exponential(length: 1 km, sd: 1); noise = 0.1 }}
        sensors old {{ availability = fixed(area where id == "A"); installed = true }}
        sensors new {{ availability = fixed(area where id != "A") }}
        {VARIANCE}; subject to {{ count <= 1 }}"""
    assert chosen(
        model(body, spots={"id": ["A", "twin", "B"], "x": [0, 0, 9000], "y": 0}).solve(solver=solver)
    ) == ["B"]


def test_the_dear_sensor_that_fills_the_budget_wins():
    assert chosen(
        covering({"x": 2, "y": 10}, {"a": ("a", 1, "x"), "b": ("b", 10, "y")}, "cost <= 10").solve()
    ) == ["b"]


def test_a_clash_names_its_lines_and_no_others():
    offers = {"a": ("a", 1, "x"), "b": ("b", 1, "y"), "c": ("c", 1, "y")}
    with pytest.raises(csdsl.Infeasible) as raised:
        covering({"x": 1, "y": 1}, offers, 'count <= 3\nrequire s where id in ["a", "b"]\ncost <= 1').solve()
    (clash,) = raised.value.diagnostics
    assert [span.text.split()[0] for span in (clash.span, *clash.related)] == ["require", "cost"]
    assert "line 7" in clash.message and "line 8" in clash.message


def test_a_required_sensor_uses_its_owners_cap_and_the_budget():
    offers = {
        "poor": ("ann", 2, "x"),
        "rich": ("ann", 1, "y"),
        "fair": ("bob", 1, "z"),
        "dear": ("cyd", 2, "y"),
    }
    limits = 'count per owner <= 1; require s where id == "poor"; cost <= 3'
    assert chosen(covering({"x": 1, "y": 9, "z": 3}, offers, limits).solve()) == ["poor", "fair"]


def test_ten_probes_at_a_tenth_fit_a_budget_of_one():
    plan = gaussian(np.eye(12), "cost <= 1", 1, keys="cost = 0.1").solve()
    assert (len(plan.probes), plan.cost) == (10, 1)


def test_two_hundred_thousand_sites_need_no_matrix():
    places = np.random.default_rng(0).random((200_000, 2)) * 1e4
    body = f"""phenomenon f {{ kernel = matern(nu: 1.5, length: 2 km, sd: 1); noise = 0.3 }}
        {FIXED}; {VARIANCE}; subject to {{ count <= 5 }}"""
    plan = model(body, spots={"id": range(len(places)), "x": places[:, 0], "y": places[:, 1]}).solve()
    picks = places[list(map(int, chosen(plan)))]
    links = matern(picks, places, 2000)
    plain = (links * np.linalg.solve(matern(picks, picks, 2000) + 0.09 * np.eye(5), links)).sum(axis=0).mean()
    assert plan.value.estimate == pytest.approx(plain)
    quincunx = np.vstack(
        [[[2300, 2300], [2300, 7700], [7700, 2300], [7700, 7700], [5000, 5000]], places[:2000]]
    )
    assert plain > 0.98 * removed(matern(quincunx, quincunx, 2000), list(range(5)), 0.09)


def test_a_search_that_cannot_fit_is_refused_with_its_size():
    built = gaussian(np.eye(2000), "count <= 1000", 1, keys="response = 0.5")
    with pytest.raises(csdsl.CsdslError, match=r"needs about [\d,.]+ GB"):
        built.check(search="proven")


def test_a_solver_that_does_not_fit_says_why():
    built = gaussian(np.eye(3), "cost <= 2", 1, keys="cost = 1; response = 0.5")
    for solver, reason in (("greedy", "a count alone"), ("exact", "always answer")):
        with pytest.raises(csdsl.CsdslError, match=reason):
            built.solve(solver=solver)


def test_cost_needs_every_sensor_priced():
    assert refusal(lambda: gaussian(np.eye(3), "cost <= 2", 1)).code == "unpriced"


def test_a_target_out_of_reach_is_the_answer_no():
    offers = {"a": ("a", 1, "x"), "b": ("b", 1, "y")}
    built = covering(
        {"x": 1, "y": 1},
        offers,
        "count <= 1; coverage(reach, demand: area.weight) >= 0.9",
        goal="minimize cost",
    )
    assert refusal(lambda: built).code == "infeasible"


def test_exact_stopped_early_gives_its_plan_and_the_gap(monkeypatch):
    places = np.random.default_rng(3).random((40, 2))
    built = gaussian(matern(places, places, 0.15), "count <= 4", 0.1)
    finished = built.solve(solver="exact")
    monkeypatch.setattr(thresholds, "ENUMERATION_WORK", 0)
    early = built.solve(solver="exact", nodes=3)
    assert finished.certificate.ratio == pytest.approx(1)
    assert early.value.estimate <= finished.value.estimate + 1e-12 < early.certificate.bound


def test_a_cell_may_be_asked_again_and_again():
    body = f"""phenomenon f {{ kernel = white(sd: 1); noise = 0 }}
        sensors s {{ availability = cells(size: 1 km) }}; {VARIANCE}; subject to {{ count <= 3 }}"""
    plan = model(body, spots={"id": list("abcd"), "x": [0, 10, 20, 30], "y": 0}).solve()
    assert len(set(chosen(plan))) == 1 and len(plan.probes) == 3
    assert plan.value.estimate == pytest.approx(1 - 0.75**3, abs=0.01)


def test_the_next_plan_asks_for_what_is_still_unknown():
    body = f"""time {{ start = "2026-01-01 12:00"; slots = 1; step = 1 h; zone = "UTC" }}
        phenomenon f {{ kernel = white(sd: 1); temporal = exponential(length: 5 h); noise = 0; readings = log }}
        {FIXED}; maximize variance_reduction(f, demand: area.users); subject to {{ count <= 1 }}"""
    log = {"site": ["a"], "time": ["2026-01-01T11:00Z"], "value": [3]}
    plan = model(body, spots={"id": ["a", "b"], "users": [2, 1]}, log=log).solve()
    assert chosen(plan) == ["b"]
    assert plan.value.estimate == pytest.approx((2 * np.exp(-2 / 5) + 1) / 3)
