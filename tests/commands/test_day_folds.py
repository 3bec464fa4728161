"""The validated figure for traces, against plain replays of made-up days."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import csdsl
from tests.support.fleets import N_SITES, fleet_model, mounted_value, numbers, traces

WEEKDAYS = [day for day in range(28) if day % 7 < 5]


def wanderers(n_sensors, n_days, seed=0):
    """Vehicles with no habit at all, so that no choice is better than another."""
    return np.random.default_rng(seed).integers(N_SITES, size=(n_sensors, n_days, 3))


def test_each_day_scores_the_best_plan_of_the_other_days():
    sites = wanderers(5, 4)
    plan = fleet_model(traces(sites), "reads = always", "count <= 1", ", smooth: false").solve()
    values = np.array([[mounted_value(sites[:, day], [sensor]) for day in range(4)] for sensor in range(5)])
    expected = [values[np.delete(values, day, axis=1).mean(axis=1).argmax(), day] for day in range(4)]
    assert [day.plan for day in plan.replay.by_day] == pytest.approx(expected)
    assert [day.date for day in plan.replay.by_day] == [
        "2026-03-02",
        "2026-03-03",
        "2026-03-04",
        "2026-03-05",
    ]
    margin = stats.t.ppf(0.975, 3) * np.std(expected, ddof=1) * np.sqrt(1 + 1 / 4)
    assert (plan.validated_low, plan.validated, plan.validated_high) == pytest.approx(
        np.mean(expected) + np.array([-margin, 0, margin])
    )


@pytest.mark.parametrize(("pool", "limits"), [("reads = always", "count <= 2"), ("", "count per slot <= 2")])
def test_luck_is_not_validated(pool, limits):
    days = wanderers(2, 300, seed=99)
    truth = np.mean([mounted_value(days[:, day], [0, 1]) for day in range(300)])
    plans = [
        fleet_model(traces(wanderers(25, 3, seed)), pool, limits, ", smooth: false").solve(
            epsilon=0.05, polish=False, certify=False
        )
        for seed in range(8)
    ]
    assert np.mean([plan.value.estimate for plan in plans]) > truth + 0.02
    assert np.mean([plan.validated for plan in plans]) == pytest.approx(truth, abs=0.015)
    assert sum(plan.replay.beats_random is True for plan in plans) <= 2


def test_the_simple_rules_are_replayed_on_the_same_days():
    # The two busiest stand together at one end. Two others are spread out, but miss the first hour.
    day = np.array([[0, 0, 0], [0, 0, 0], [-1, 1, 1], [-1, 4, 4]])
    plan = fleet_model(traces(np.repeat(day[:, None], 3, axis=1)), "reads = always").solve()
    pairs = [mounted_value(day, pair) for pair in combinations(range(4), 2)]
    assert plan.validated == pytest.approx(max(pairs))
    assert plan.replay.busiest == pytest.approx(mounted_value(day, [0, 1]))
    assert plan.replay.random == pytest.approx(np.mean(pairs), abs=0.04)
    assert plan.replay.beats_busiest is True
    labels = [line.split("  ")[0] for line in str(plan).splitlines()]
    assert labels[2:6] == ["Result", "Random choice", "Busiest vehicles", "Tested"]
    assert labels.index("Validated") < labels.index("Simple rules") < labels.index("Model's value")


def test_a_plan_that_is_no_better_says_so():
    plan = fleet_model(traces(np.full((3, 3, 3), 2)), "reads = always").solve()
    assert "the plan is no better than random choice or the busiest vehicles" in str(plan)


@pytest.mark.parametrize("arguments", ["", ", smooth: false"])
def test_one_day_validates_nothing_and_is_never_exact(arguments, tmp_path):
    model = fleet_model(traces(wanderers(4, 1)), "reads = always", arguments=arguments)
    plan = model.solve()
    record = plan.to_dict()
    assert (record["validated"], record["validated_low"], record["validated_high"]) == (None, None, None)
    plan.save(tmp_path / "plan.html")
    from csdsl.reports.summaries import of_evaluation

    for text in (str(plan), (tmp_path / "plan.html").read_text(encoding="utf-8")):
        assert "nothing is validated" in text
        assert "(exact)" not in text and "exact under" not in text
    assert "exact" not in of_evaluation(model.evaluate(plan))


def test_two_days_show_both_values():
    plan = fleet_model(traces(wanderers(4, 2)), "reads = always").solve()
    assert [plan.validated_low, plan.validated_high] == sorted(day.plan for day in plan.replay.by_day)
    assert "the two days gave" in str(plan)


def test_many_days_cap_the_folds():
    plan = fleet_model(traces(wanderers(4, 20), WEEKDAYS), "reads = always").solve(epsilon=0.1)
    assert plan.replay.days == 12
    assert plan.replay.by_day[-1].date == "2026-03-27"


def test_validation_can_be_turned_off():
    model = fleet_model(traces(wanderers(4, 3)), "reads = always")
    plan = model.solve(validate=False)
    assert plan.validated is None and "turned off" in plan.why_not_validated
    assert plan.probes == model.solve().probes


def test_a_validated_plan_is_stored_whole_and_leads_its_report(tmp_path):
    plan = fleet_model(traces(wanderers(6, 3)), "reads = always").solve()
    plan.save(tmp_path / "plan.json")
    plan.save(tmp_path / "plan.html")
    assert csdsl.Plan.load(tmp_path / "plan.json") == plan
    assert json.loads((tmp_path / "plan.json").read_text())["validated"] == plan.replay.plan
    page = (tmp_path / "plan.html").read_text(encoding="utf-8")
    assert page.index("Yes, on 3 recorded days") < page.index("if days to come are as modelled")


def test_weekends_are_planned_and_validated_apart():
    sites = np.full((2, 14, 3), -1)
    is_weekend = np.arange(14) % 7 >= 5
    sites[0, ~is_weekend] = 2
    sites[1, is_weekend] = 3
    for start, sensor, n_days in (("2026-04-05 08:00", 1, 4), ("2026-04-06 08:00", 0, 10)):
        for pool in ("", "reads = always"):
            plan = fleet_model(traces(sites), pool, "count <= 1", start=start).solve(epsilon=0.1)
            assert (numbers(plan), plan.replay.days) == ([sensor], n_days)


def test_a_model_of_several_days_holds_out_runs_of_days():
    sites = np.tile(np.arange(3)[:, None, None] * 2, (1, 4, 24))
    plan = fleet_model(
        traces(sites, first_hour=0), "reads = always", "count <= 1", start="2026-04-06 00:00", slots=48
    ).solve()
    assert [day.date for day in plan.replay.by_day] == ["2026-03-02", "2026-03-04"]
    assert plan.validated == pytest.approx(mounted_value(np.full((1, 48), 2), [0]))


def test_a_night_is_one_day_although_it_crosses_midnight():
    sites = wanderers(1, 3)
    plan = fleet_model(traces(sites, first_hour=23), "reads = always", start="2026-04-06 23:00").solve()
    expected = [mounted_value(sites[:, day], [0]) for day in range(3)]
    assert [day.plan for day in plan.replay.by_day] == pytest.approx(expected)


def test_net_value_and_targets_are_validated_in_their_own_terms():
    day = np.array([[0, 0, 0], [2, 2, 2], [5, 5, 5]])
    gps = traces(np.repeat(day[:, None], 3, axis=1))
    net = fleet_model(
        gps, "reads = always; cost = 2", goal="maximize variance_reduction(f) - 0.01 * cost"
    ).solve()
    assert net.validated == pytest.approx(mounted_value(day, numbers(net)) - 0.04)
    cheap = fleet_model(
        gps, "reads = always; cost = 1", "variance_reduction(f) >= 0.3", goal="minimize cost"
    ).solve()
    assert cheap.validated == pytest.approx(mounted_value(day, numbers(cheap)))


def test_a_target_that_later_days_miss_is_noted():
    gps = traces(wanderers(40, 2, seed=3))
    model = fleet_model(
        gps, "cost = 1", "variance_reduction(f) >= 0.42", ", smooth: false", goal="minimize cost"
    )
    plan = model.solve(epsilon=0.03)
    assert plan.validated < 0.42 <= plan.value.low
    assert any("misses it" in note for note in plan.notes)


def test_an_installed_fleet_is_replayed_too():
    sites = wanderers(1, 3)
    goal = "sensors poles { availability = fixed(area) }; maximize variance_reduction(f)"
    plan = fleet_model(traces(sites), "installed = true", "count <= 0", goal=goal).solve()
    assert plan.validated == pytest.approx(np.mean([mounted_value(sites[:, day], [0]) for day in range(3)]))
    assert plan.replay.busiest is None


def test_a_sweep_shows_the_validated_figures(tmp_path):
    model = fleet_model(
        traces(wanderers(4, 3)),
        "reads = always",
        "count <= k",
        goal="param k = 1; maximize variance_reduction(f)",
    )
    sweep = model.sweep({"k": [1, 2]}, epsilon=0.1)
    assert sweep.to_frame()["validated"].tolist() == [point.plan.validated for point in sweep.points]
    sweep.save(tmp_path / "sweep.html")
    assert "held-out days" in (tmp_path / "sweep.html").read_text(encoding="utf-8")


def test_real_cabs_deliver_what_is_validated(real_data):
    model = csdsl.load(real_data("data/sf_cabs/mounted.cs"))
    later = real_data("data/sf_cabs/later.csv.gz")
    plan = model.solve(epsilon=0.1)
    delivered = model.evaluate(plan, traces=later, epsilon=0.1).delivered
    assert [day.date for day in delivered.by_day] == list(
        pd.date_range("2008-06-02", periods=7).strftime("%F")
    )
    assert plan.validated == pytest.approx(delivered.plan, abs=0.02)
    assert delivered.beats_random
    assert any("the feed collapses from 2008-06-09" in note for note in model.notes)
