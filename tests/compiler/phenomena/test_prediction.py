import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from csdsl.compiler.phenomena.prediction import predict, unseen
from csdsl.diagnostics import CsdslError

KERNEL = "kernel = exponential(length: 400 m, sd: 3); noise = 1; mean = 10"
TIMED = f"{KERNEL}; temporal = rbf(length: 90 min)"
TIME = 'time { start = "2026-03-02 16:00"; slots = 3; step = 1 h; zone = "UTC" }'
POOLS = """
sensors poles { availability = fixed(spots); noise = spots.x / 1000 }
sensors cars { availability = cells(size: 500 m); noise = 2 }
"""


def spatial(at):
    return 9 * np.exp(-cdist(at[["x", "y"]], at[["x", "y"]]) / 400)


def joint(at, hours):
    return np.kron(np.exp(-(np.subtract.outer(hours, hours) ** 2) / 4.5), spatial(at))


def kriged(matrix, points, noise, values):
    """The plain formula, about a mean of 10."""
    points = np.asarray(points, int)
    weights = np.linalg.solve(matrix[np.ix_(points, points)] + np.diag(noise), matrix[points])
    return 10 + (np.asarray(values) - 10) @ weights, matrix - matrix[points].T @ weights


def assert_predicts(frame, estimates, covariance):
    np.testing.assert_allclose(frame.estimate, estimates)
    np.testing.assert_allclose(frame.sd, np.sqrt(covariance.diagonal()))


def test_predict_is_the_plain_formula_however_a_reading_is_placed(build, places):
    at = places(9)
    workspace, field = build(KERNEL, POOLS, at=at)
    log = pd.DataFrame(
        [
            {"sensor": "s2", "value": 14},
            {"site": "s4", "value": 7},
            {"pool": "cars", "site": "s4", "value": 8},
            {"pool": "cars", "x": at.x[6] + 1, "y": at.y[6], "value": 11},
            {"sensor": "s0", "value": None},
            {"pool": "cars", "x": 90_000, "y": 0, "value": 99},
        ]
    )
    frame = predict(workspace, field, log)
    assert list(frame) == ["site", "estimate", "sd", "median", "low", "high"]
    assert_predicts(
        frame, *kriged(spatial(at), [2, 4, 4, 6], [(at.x[2] / 1000) ** 2, 1, 4, 4], [14, 7, 8, 11])
    )
    assert "1 readings lie at no site" in " ".join(workspace.notes)
    assert_predicts(predict(workspace, field, log[:0]), 10, spatial(at))


def test_earlier_readings_keep_their_true_times(build, places):
    at = places(5)
    times = ["2026-02-01 00:00", "2026-03-02 15:15", "2026-03-02 17:40", "2026-03-02 19:00"]
    log = pd.DataFrame({"site": ["s0", "s1", "s2", "s3"], "time": times, "value": [50, 13, 6, 50]})
    workspace, field = build(f"{TIMED}; readings = log", TIME, at=at, log=log)
    matrix = joint(at, [-0.75, 0, 1, 2])
    np.testing.assert_allclose(field.posterior.dense(), kriged(matrix, [1], [1], [13])[1][5:, 5:])
    np.testing.assert_array_equal(field.known, [[7], [1]])
    assert len(workspace.notes) == 2
    frame = predict(workspace, field, pd.DataFrame({"site": ["s4"], "time": "2026-03-02 18:00", "value": 12}))
    estimates, left = kriged(matrix, [1, 12, 19], [1, 1, 1], [13, 6, 12])
    assert_predicts(frame, estimates[5:], left[5:, 5:])
    assert frame.time[5] == "2026-03-02T17:00:00+00:00"


def test_noise_free_twins_do_not_break_the_formula(build, places):
    workspace, field = build(
        KERNEL.replace("noise = 1", "noise = 0"), at=places(3).assign(x=[0, 0, 400], y=0)
    )
    frame = predict(workspace, field, pd.DataFrame({"site": ["s0", "s0", "s1"], "value": 13}))
    np.testing.assert_allclose(frame.estimate, [13, 13, 10 + 3 / np.e])


@pytest.mark.parametrize(
    ("body", "rest", "log", "words"),
    [
        (KERNEL, "", {"sensor": ["ghost"], "value": 1}, "does not say where"),
        (KERNEL, "", {"site": ["ghost"], "value": 1}, "is no site"),
        (KERNEL, "", {"site": ["s1"]}, "`value`"),
        (KERNEL, POOLS, {"pool": "vans", "site": ["s1"], "value": 1}, "is no pool"),
        (TIMED, TIME, {"site": ["s1"], "value": 1}, "time"),
        ("kernel = white(sd: 1); noise = 1", "", {"site": ["s1"], "value": 1}, "need the mean"),
    ],
)
def test_a_log_that_cannot_be_used_is_refused(build, places, body, rest, log, words):
    with pytest.raises(CsdslError, match=words):
        predict(*build(body, rest, at=places(3)), pd.DataFrame(log))


def test_the_mean_follows_the_readings_time(build, places):
    times = pd.date_range("2026-01-05", periods=24 * 28, freq="h")
    values = np.random.default_rng(0).normal(size=(len(times), 3)) + np.outer(times.hour == 8, [0, 20, 20])
    past = pd.DataFrame(values).add_prefix("s").assign(time=times)
    workspace, field = build("history = past; kernel = empirical(); noise = 1", at=places(3), past=past)
    log = pd.DataFrame({"site": ["s0"], "value": 0})
    rush, night = (
        predict(workspace, field, log.assign(time=f"2026-03-03 {hour}:00")) for hour in ("08", "02")
    )
    assert rush.estimate[1] > 15 and abs(night.estimate[1]) < 1
    assert predict(workspace, field, log).sd[1] == pytest.approx(values[:, 1].std(), rel=0.2)


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("moving", [False, True])
def test_unseen_error_is_the_plain_loop(build, places, slots, moving):
    random, at = np.random.default_rng(0), places(6)
    test = 10 + 3 * random.normal(size=(12, 6))
    test[random.random(test.shape) < 0.25] = np.nan
    workspace, field = build(TIMED, TIME, at=at) if slots > 1 else build(KERNEL, at=at)
    backtest, matrix = unseen(workspace, field, test), joint(at, np.arange(slots))
    weights, noise = random.random(6 * slots), np.array([0.5, 1, 2, 3])
    points = random.integers(-1, 6 * slots, size=(len(backtest), 4) if moving else 4)
    errors = []
    for case, read in enumerate(np.broadcast_to(points, (13 - slots, 4))):
        truth = test[case : case + slots].ravel()
        for slot in range(slots):
            usable = (read >= 0) & (read // 6 <= slot) & np.isfinite(truth[read])
            estimates = kriged(matrix, read[usable], noise[usable], truth[read[usable]])[0]
            estimates[read[usable]] = truth[read[usable]]
            here = np.isfinite(truth) & (np.arange(len(truth)) // 6 == slot)
            errors.append(np.sqrt(np.average((estimates - truth)[here] ** 2, weights=weights[here])))
    assert backtest.error(weights, points, noise) == pytest.approx(np.mean(errors))
    assert backtest.error(weights, [], []) > 0


def test_a_fixed_sensor_is_not_mistaken_for_its_twin_at_the_same_place(build, places):
    workspace, field = build("kernel = white(sd: 1); mean = 0", POOLS, at=places(2).assign(x=[0, 0], y=0))
    frame = predict(workspace, field, pd.DataFrame({"sensor": ["s1"], "x": 0, "y": 0, "value": 5}))
    np.testing.assert_allclose(frame.estimate, [0, 5])


def test_the_spread_follows_the_hour_in_predict_and_in_backtest_alike(build, places):
    times, random = pd.date_range("2026-01-05", periods=24 * 42, freq="h"), np.random.default_rng(0)
    day = ((times.hour >= 7) & (times.hour < 19))[:, None]
    values = (
        random.multivariate_normal(np.zeros(4), spatial(places(4)), len(times)) * (1 + 3 * day) + 30 * day
    )
    past = pd.DataFrame(values).add_prefix("s").assign(time=times)
    workspace, field = build("history = past; kernel = empirical(); noise = 2", at=places(4), past=past[:-24])
    noon, night = (
        predict(workspace, field, pd.DataFrame({"site": ["s0"], "time": times[row], "value": values[row, 0]}))
        for row in (-12, -22)
    )
    assert (noon.sd > 2 * night.sd)[1:].all()
    expected = np.sqrt(np.sum((noon.estimate - values[-12])[1:] ** 2) / 4)
    assert unseen(workspace, field, past[-12:-11]).error(np.ones(4), [0], [4]) == pytest.approx(expected)


def test_sites_that_the_test_history_lacks_are_noted(build, places):
    workspace, field = build(KERNEL, at=places(4))
    unseen(workspace, field, np.array([[1, np.nan, 3, 4], [1, 2, np.nan, 4]]))
    assert not list(workspace.notes)
    unseen(workspace, field, np.array([[1, np.nan, 3, 4], [1, np.nan, np.nan, 4]]))
    assert "no value at 1 of the 4 sites" in "".join(workspace.notes)


def test_leaving_out_slightly_correlated_readings_changes_little(build, places, monkeypatch):
    times = pd.date_range(end="2026-03-02 15:30", periods=12, freq="h")
    log = pd.DataFrame({"site": "s0", "time": times, "value": np.linspace(8, 13, 12)})
    body = f"{KERNEL}; temporal = exponential(length: 1 h); readings = log"
    with_all = predict(*build(body, TIME, at=places(3), log=log), None)
    monkeypatch.setattr("csdsl.runtime.thresholds.MANY_EARLIER_READINGS", 5)
    workspace, field = build(body, TIME, at=places(3), log=log)
    assert "5 readings from before the first slot are too old" in " ".join(workspace.notes)
    pd.testing.assert_frame_equal(predict(workspace, field, None), with_all, atol=1e-3)


def test_under_lags_the_daily_cycle_counts_in_what_a_reading_may_be(build, places):
    times = pd.date_range("2026-01-05", periods=24 * 21, freq="h")
    values = np.random.default_rng(0).normal(size=(len(times), 3)) + 20 * (times.hour >= 12)[:, None]
    past = pd.DataFrame(values).add_prefix("s").assign(time=times)
    field = build("history = past; kernel = empirical()", TIME, at=places(3), past=past)[1]
    assert field.process.expectation().variances == pytest.approx(values.var(axis=0), rel=0.2)
