import numpy as np
import pandas as pd
import pytest

from tests.support.models import chosen, model
from tests.support.surveys import POOL, cells, exponential
from tests.support.tables import refused

SITES = cells(4, 100)
READ = list(SITES.id[::3])


def snapshots(count, seed):
    root = np.linalg.cholesky(exponential(SITES, SITES, 600, 0.7) + 0.02 * np.eye(16))
    z = 2 + np.random.default_rng(seed).normal(size=(count, 16)) @ root.T
    return pd.DataFrame(z, pd.date_range(f"202{seed}-01-01", periods=count, name="time"), SITES.id.tolist())


def learned(history, keys=""):
    goal = "maximize variance_reduction(f); subject to { count <= 4 }"
    return model(
        f"phenomenon f {{ history = past; kernel = empirical(shrink: 0); {keys} }}; {POOL}; {goal}",
        spots=SITES,
        past=history,
    )


def log_of(table):
    return table.reset_index().melt("time", READ, "site")


def test_intervals_of_a_skewed_history_hold_at_high_levels():
    history, later = np.exp(snapshots(600, 0)), np.exp(snapshots(300, 2))
    held = {}
    for transform in ("none", "auto"):
        found = learned(history, f"transform = {transform}").predict(log_of(later), each_time=True)
        found = found.assign(truth=later.to_numpy().ravel()).query("site not in @READ")
        high = found.nlargest(200, "estimate")
        held[transform] = high.truth.between(high.low, high.high).mean()
    assert held["none"] < 0.75 and 0.9 < held["auto"] < 0.99 and found.low.min() > 0


def test_auto_changes_no_plan():
    history = np.exp(snapshots(200, 0))
    by_default, plain = learned(history), learned(history, "transform = none")
    assert (
        chosen(by_default.solve()) == chosen(plain.solve())
        and by_default.solve().value == plain.solve().value
    )
    assert any("transform = log" in note for note in by_default.check().notes)


def test_a_stated_logarithm_is_the_model_of_the_logarithms():
    z, later = snapshots(100, 0).clip(lower=0), snapshots(1, 2)
    under_log, of_logs = learned(np.exp(z), "transform = log"), learned(z, "transform = none")
    found = under_log.predict(log_of(np.exp(later)))
    np.testing.assert_allclose(
        np.log(found[["median", "high"]]), of_logs.predict(log_of(later))[["median", "high"]]
    )
    plans = under_log.solve(), of_logs.solve()
    assert plans[0].validated == pytest.approx(plans[1].validated)


@pytest.mark.parametrize("shift", [20, -2])
def test_a_gaussian_history_is_left_as_it_is(shift):
    history, reading = snapshots(300, 0) + shift, log_of(snapshots(1, 2) + shift)
    pd.testing.assert_frame_equal(
        learned(history).predict(reading), learned(history, "transform = none").predict(reading)
    )


def test_a_negative_reading_shows_that_the_quantity_is_not_positive():
    history, reading = np.exp(snapshots(200, 0)), {"site": ["c0"], "value": [-15.5]}
    assert learned(history).predict(reading)["estimate"][0] == pytest.approx(-15.5)
    with refused("bad-cell", "modelled as positive"):
        learned(history, "transform = log").predict(reading)


@pytest.mark.parametrize("transform", ["none", "sqrt", "log"])
def test_the_unseen_error_is_that_of_predict(transform):
    fitted, later = learned(np.exp(snapshots(200, 0)), f"transform = {transform}"), np.exp(snapshots(20, 2))
    later.iloc[3, 0] = np.nan
    misses = fitted.predict(log_of(later), each_time=True)["estimate"].to_numpy().reshape(later.shape) - later
    misses[READ] = np.nan
    error = fitted.evaluate({"sensor": READ}, test=later).error
    assert (
        error.unread == pytest.approx(np.sqrt((misses**2).mean(axis=1)).mean()) and error.plan < error.unread
    )


def test_each_time_needs_times():
    with refused("unknown-column", "needs a `time`"):
        learned(snapshots(30, 0)).predict({"site": ["c0"], "value": [2]}, each_time=True)
