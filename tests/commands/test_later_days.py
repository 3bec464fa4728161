"""A plan replayed on later traces, against plain replays of made-up days."""

import json

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.cli import run
from tests.support.fleets import MONDAY, N_SITES, fleet_model, mounted_value, traces, variance_removed

BEFORE = np.random.default_rng(0).integers(N_SITES, size=(4, 3, 3))
LATER = np.random.default_rng(1).integers(N_SITES, size=(4, 3, 3))
LATER_DAYS = [11, 12, 14]  # a Friday, a Saturday and a Monday
PLAN = pd.DataFrame({"sensor": ["v1", "v3"]})


@pytest.fixture
def mounted():
    return fleet_model(traces(BEFORE), "reads = always; cost = 5")


def test_a_mounted_plan_is_replayed_on_every_whole_day(mounted):
    delivered = mounted.evaluate(PLAN, traces=traces(LATER, LATER_DAYS)).delivered
    assert [day.plan for day in delivered.by_day] == pytest.approx(
        [mounted_value(LATER[:, day], [1, 3]) for day in range(3)]
    )
    assert delivered.days == 3
    assert any("for a weekday, and the replay includes 1 weekend day" in note for note in mounted.notes)


def test_polled_probes_read_where_the_vehicle_is_as_their_slot_starts():
    plan = pd.DataFrame({"sensor": ["v0", "v2"], "time": ["2026-04-06T08:00Z", "2026-04-06T10:00Z"]})
    delivered = fleet_model(traces(BEFORE)).evaluate(plan, traces=traces(LATER, LATER_DAYS)).delivered
    expected = [variance_removed([(0, LATER[0, day, 0]), (2, LATER[2, day, 2])], 3) for day in range(3)]
    assert delivered.plan == pytest.approx(np.mean(expected))


def test_an_absent_vehicle_gives_no_readings_and_a_new_one_is_passed_over(mounted):
    later = traces(LATER, LATER_DAYS).replace({"sensor": {"v3": "new"}})
    delivered = mounted.evaluate(PLAN, traces=later).delivered
    assert delivered.plan == pytest.approx(np.mean([mounted_value(LATER[:, day], [1]) for day in range(3)]))


def test_a_vehicle_that_the_model_lacks_gives_no_readings_but_is_paid(mounted):
    evaluation = mounted.evaluate(pd.DataFrame({"sensor": ["v1", "gone", "lost"]}))
    assert evaluation.value == mounted.evaluate(PLAN[:1]).value
    assert (evaluation.probes, evaluation.cost, evaluation.feasible) == (3, 15, False)
    assert any('"gone", "lost"' in note for note in mounted.notes)


def test_another_spelling_of_a_known_vehicle_is_a_mistake(mounted):
    with pytest.raises(csdsl.CsdslError, match="is no sensor"):
        mounted.evaluate(pd.DataFrame({"sensor": ["V1"]}))


def test_a_day_that_is_cut_short_is_not_replayed(mounted):
    later = traces(LATER, [7, 8, 9])
    later = later[later["time"] < MONDAY + pd.Timedelta(days=9, hours=9)]
    assert mounted.evaluate(PLAN, traces=later).delivered.days == 2


def test_days_that_the_model_has_seen_are_noted(mounted):
    mounted.evaluate(PLAN, traces=traces(BEFORE))
    assert any("include 3 replayed days" in note for note in mounted.notes)


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (traces(LATER[:, :1], [20], first_hour=15), "no whole day"),
        (traces(LATER).assign(sensor="other"), "has no sensor of the pool"),
        (traces(LATER).drop(columns="time"), "has no column"),
        ("nowhere.csv", "cannot open"),
    ],
)
def test_traces_that_cannot_be_replayed_are_refused(mounted, later, message):
    with pytest.raises(csdsl.CsdslError, match=message):
        mounted.evaluate(PLAN, traces=later)


def test_later_files_are_read_as_the_models_own_are(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder, fixes in (("before", traces(BEFORE)), ("later", traces(LATER, LATER_DAYS))):
        (tmp_path / folder).mkdir()
        for sensor, rows in fixes.groupby("sensor"):
            rows.drop(columns="sensor").rename(columns={"time": "seen"}).to_csv(
                f"{folder}/{sensor}.csv", index=False
            )
    pd.DataFrame({"id": range(N_SITES), "x": 1000 * np.arange(N_SITES), "y": 0}).to_csv(
        "sites.csv", index=False
    )
    PLAN.to_csv("plan.csv", index=False)
    (tmp_path / "m.cs").write_text("""sites area = "sites.csv"
        time { start = "2026-04-06 08:00"; slots = 3; step = 1 h; zone = "UTC" }
        let gps = table("before/*.csv", sensor: filename, time: "seen")
        sensors cars { availability = traces(gps where seen < "2026-03-04", snap: 100 m); reads = always }
        maximize coverage(radius: 0 m)
        subject to { count <= 2 }""")
    assert run(["evaluate", "m.cs", "plan.csv", "--traces", "later/*.csv", "--json"]) == 0
    delivered = json.loads(capsys.readouterr().out)["delivered"]
    assert delivered["plan"] == pytest.approx((1 + (LATER[1] != LATER[3])).mean() / N_SITES)
    assert {"plan", "random", "busiest", "days"} <= set(delivered)
