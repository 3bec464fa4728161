"""Estimates at sites that have no history, from readings that are counted once."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.runtime import thresholds
from tests.support.models import matern, model

ANCHORED = "phenomenon f { history = past; kernel = anchored(exponential() + white()); noise = 0.1 }"


def wells():
    """Made-up wells on a slope of 1 for each 100 m, and a new site halfway between the last two."""
    x = np.append(np.arange(9) * 700.0, 5250)
    past = x[:9] / 100 + np.random.default_rng(1).normal(0, 0.4, (40, 9))
    spots = {"id": [*"abcdefghi", "new"], "x": x, "y": 0}
    return spots, pd.DataFrame(past, columns=list("abcdefghi"))


def test_one_survey_gives_the_simple_kriging_map():
    spots = {"id": ["a", "b", "c"], "x": [0, 800, 100], "y": 0}
    survey = pd.DataFrame({"time": "2026-03-02", "site": ["a", "b"], "value": [20.0, 60.0]})
    body = "phenomenon f { history = past; kernel = exponential(length: 400 m, sd: 25) }"
    found = model(body, spots=spots, past=survey).predict(survey[["site", "value"]])
    kernel = 625 * np.exp(-np.abs(np.subtract.outer(spots["x"], spots["x"])) / 400)
    weights = np.linalg.solve(kernel[:2, :2], kernel[:2, 2])
    assert found.estimate[2] == pytest.approx(40 + weights @ [-20, 20])
    assert found.sd[2] == pytest.approx(np.sqrt(625 - weights @ kernel[:2, 2]))


def test_a_new_site_takes_its_neighbours_level_and_is_uncertain():
    spots, past = wells()
    now = pd.DataFrame({"site": past.columns, "value": past.mean()})
    new = model(ANCHORED, spots=spots, past=past).predict(now).iloc[-1]
    assert new.estimate == pytest.approx(52.5, abs=1)
    assert 1 < new.sd < 7


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("slots", [1, 2])
def test_a_large_map_counts_the_error_of_the_means_as_a_small_one_does(monkeypatch, installed, slots):
    random = np.random.default_rng(5)
    places = random.uniform(0, 9000, (400, 2))
    levels = 4 * np.sin(places[:25] / 1200).sum(axis=1)
    past = random.multivariate_normal(levels, matern(places[:25], places[:25], 4000), 60)
    clock = f'time {{ start = "2026-04-01 08:00"; slots = {slots}; step = 1 h; zone = "UTC" }}'
    body = f"""{clock}
        phenomenon f {{
          history = past; kernel = exponential(); temporal = exponential(length: 2 h); noise = 0.3
        }}
        sensors s {{ availability = fixed(area where id >= 25) }}
        {"sensors old { availability = fixed(area where id < 10); installed = true }" * installed}
        maximize variance_reduction(f); subject to {{ count <= 12 }}"""
    spots = {"id": range(400), "x": places[:, 0], "y": places[:, 1]}
    small = model(body, spots=spots, past=pd.DataFrame(past))
    best = small.solve(polish=False, certify=False)
    for name in ("DENSIFY_POINTS", "DENSE_SEARCH_SITES", "CACHED_KERNEL_POINTS"):
        monkeypatch.setattr(thresholds, name, 100)
    large = model(body, spots=spots, past=pd.DataFrame(past))
    plan = large.solve(polish=False, certify=False)
    assert large._compiled.objective.why_inexact()
    assert plan.value.estimate == pytest.approx(small.evaluate(plan).value.estimate)
    assert plan.value.estimate > 0.995 * best.value.estimate


def test_hidden_german_stations_are_estimated_with_honest_intervals(real_data):
    folder = real_data("data/german_pm10")
    stations = pd.read_csv(folder / "stations.csv").query("active == 'yes'").reset_index(drop=True)
    history = pd.read_csv(folder / "history.csv", index_col="date").loc["2005":]
    later = pd.read_csv(folder / "later.csv", index_col="date").iloc[::3]
    misses, sds = [], []
    for third in range(3):
        is_hidden = stations.index % 3 == third
        read = stations.id[~is_hidden]
        body = "phenomenon f { history = past; kernel = anchored(exponential() + white()) }"
        fitted = model(body, spots=stations, past=history[read])
        for date, day in later.iterrows():
            found = fitted.predict(pd.DataFrame({"site": read, "time": date, "value": day[read].to_numpy()}))
            misses.append((found.estimate - day[stations.id].to_numpy())[is_hidden])
            sds.append(found.sd[is_hidden])
    misses, sds = np.concatenate(misses), np.concatenate(sds)
    known = ~np.isnan(misses)
    error = np.sqrt(np.mean(misses[known] ** 2))
    held = np.mean(np.abs(misses[known]) <= 1.96 * sds[known])
    print(f"RMSE {error:.3f}; 95% intervals hold {held:.1%}")
    assert error <= 6.0
    assert 0.92 <= held <= 0.98


@pytest.mark.parametrize("given", ["the same", "a copy", "nothing"])
def test_a_reading_in_both_logs_counts_once(given):
    own = pd.DataFrame({"site": ["a"], "value": [6.0]})
    body = "phenomenon f { kernel = rbf(length: 1 km, sd: 2); noise = 2; mean = 0; readings = own }"
    log = {"the same": own, "a copy": own.copy(), "nothing": None}[given]
    found = model(body, spots={"id": ["a"], "x": 0, "y": 0}, own=own).predict(log)
    assert (found.estimate[0], found.sd[0]) == pytest.approx((3, np.sqrt(2)))


def test_estimates_need_some_readings():
    field = model("phenomenon f { kernel = white(sd: 1); mean = 0 }", spots={"id": ["a"]})
    with pytest.raises(csdsl.CsdslError, match="no readings"):
        field.predict()


def test_many_readings_of_one_site_count_as_their_mean():
    def solved(count, noise):
        readings = pd.DataFrame({"site": np.tile(["a", "b"], count), "value": 1.0})
        body = f"""phenomenon f {{ kernel = rbf(length: 1 km, sd: 1); noise = {noise}; readings = own }}
            sensors s {{ availability = fixed(area); noise = 1 }}
            maximize variance_reduction(f); subject to {{ count <= 1 }}"""
        return model(body, spots={"id": list("abc"), "x": [0, 900, 2000], "y": 0}, own=readings).solve()

    assert solved(40_000, 200).value.estimate == pytest.approx(solved(1, 1).value.estimate)


def test_last_months_reading_is_not_averaged_with_todays():
    spots, past = wells()
    past.index = pd.date_range("2026-01-01", periods=len(past))
    field = model(ANCHORED, spots=spots, past=past)
    log = pd.DataFrame({"site": "a", "time": ["2026-03-01", "2026-04-01"], "value": [-1.0, 1.0]})
    pd.testing.assert_frame_equal(field.predict(log), field.predict(log[1:]))


def test_a_plan_for_sites_without_history_is_not_validated_on_the_stations():
    spots, past = wells()
    body = f"""{ANCHORED}
        sensors old {{ availability = fixed(area where id != "new"); installed = true }}
        sensors new {{ availability = fixed(area where id == "new") }}
        maximize variance_reduction(f); subject to {{ count <= 1 }}"""
    plan = model(body, spots=spots, past=past).solve()
    assert plan.validated is None
    assert "Nothing is validated" in plan.notes[-1]


@pytest.mark.parametrize("kernel", ["exponential", "rbf"])
def test_a_temporal_length_is_fitted(kernel):
    hours = np.arange(1500)
    lags = np.abs(hours[:, None] - hours) / 5
    correlation = np.exp(-lags) if kernel == "exponential" else np.exp(-(lags**2) / 2) + 1e-8 * np.eye(1500)
    values = np.linalg.cholesky(correlation) @ np.random.default_rng(3).normal(size=(1500, 12))
    past = pd.DataFrame(values, pd.date_range("2026-01-01", periods=1500, freq="h"), list("abcdefghijkl"))
    body = f"""time {{ start = "2026-04-01 08:00"; slots = 3; step = 20 min; zone = "UTC" }}
        phenomenon f {{ history = past; kernel = white(sd: 1); temporal = {kernel}() }}"""
    fitted = model(body, spots={"id": past.columns}, past=past).check().fitted["f"]
    seconds = float(fitted.split("length: ")[1].split()[0])
    assert seconds == pytest.approx(5 * 3600, rel=0.1)
    csdsl.loads(f"phenomenon f {{ kernel = {fitted} }}")
