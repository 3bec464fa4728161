"""Every history here is made up, except in the tests that take `real_data`."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from csdsl.compiler.phenomena.prediction import unseen
from csdsl.core.linalg.covariance import LowRank
from csdsl.diagnostics import CsdslError

TIME = 'time { start = "2026-03-02 16:00"; slots = 3; step = 1 h; zone = "UTC" }'


def draw(matrix, count, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.full(len(matrix), 30), matrix, count)


def dated(values, step="h"):
    frame = pd.DataFrame(values).add_prefix("s")
    return frame.assign(time=pd.date_range("2026-01-05", periods=len(frame), freq=step))


def smooth(at):
    return 9 * np.exp(-cdist(at[["x", "y"]], at[["x", "y"]]) / 400)


def greedy(covariance, count, noise=0.1):
    left, points = covariance.dense(), []
    for _ in range(count):
        points.append(best := (np.square(left).sum(axis=0) / (left.diagonal() + noise)).argmax())
        left = left - np.outer(left[best], left[best]) / (left[best, best] + noise)
    return np.array(points), np.full(count, noise)


@pytest.mark.parametrize("count", [5, 40])
def test_a_given_shrink_is_the_plain_formula(build, places, count):
    past = draw(smooth(places(12)), count)
    field = build("history = past; kernel = empirical(shrink: 0.2)", at=places(12), past=past)[1]
    sample = np.cov(past.T)
    np.testing.assert_allclose(field.prior.dense(), 0.8 * sample + 0.2 * np.diag(sample.diagonal()))
    assert isinstance(field.prior, LowRank) == (count < 12)
    assert field.learned and field.fitted is None


def test_long_shuffled_and_wide_history_agree(build, places):
    wide = dated(draw(smooth(places(6)), 30))
    wide.iloc[3, 2] = np.nan
    long = wide.melt("time", var_name="id").dropna().sample(frac=1, random_state=0)
    first, second = (
        build("history = past; kernel = empirical()", at=places(6), past=past)[1].prior.dense()
        for past in (wide[wide.columns[::-1]], long)
    )
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize(("count", "sites"), [(2, 1), (2, 12), (3, 12), (9, 2), (13, 30), (60, 3)])
@pytest.mark.parametrize("kind", ["plain", "gaps", "alike", "constant"])
def test_any_history_gives_a_covariance(build, places, count, sites, kind):
    past = draw(smooth(places(sites)), count)
    past = {"alike": np.repeat(past[:, :1], sites, axis=1), "constant": 0 * past + 7}.get(kind, past)
    if kind == "gaps":
        past[2:][np.random.default_rng(0).random(past[2:].shape) < 0.4] = np.nan
    field = build("history = past; kernel = empirical()", at=places(sites), past=dated(past, "7h"))[1]
    assert np.linalg.eigvalsh(field.prior.dense())[0] > -1e-12
    share = field.validated(lambda prior, _: greedy(prior, 1), np.ones(sites))
    assert share is None or share <= 1


def test_a_site_without_history_is_named_or_anchored(build, places):
    at = places(30)
    past = draw(smooth(at), 300)
    past[:, 7] = np.nan
    with pytest.raises(CsdslError, match=r"under two values for .s7."):
        build("history = past; kernel = empirical()", at=at, past=past)
    field = build("history = past; kernel = anchored(exponential())", at=at, past=past)[1]
    np.testing.assert_allclose(field.prior.dense()[7], smooth(at)[7], atol=1.5)
    assert field.process.learned.mean.level[7] == pytest.approx(np.nanmean(past), abs=0.3)
    with pytest.raises(CsdslError, match="s7"):
        build("history = past; kernel = anchored(exponential(), at: spots)", at=at, past=past)


@pytest.mark.parametrize("days", [6, 30])
def test_a_rhythm_is_learned_only_where_there_is_one(build, places, days):
    hours = np.arange(24 * days)
    noise = draw(smooth(places(8)), len(hours))
    rush = 20 * np.exp(-((hours % 24 - 8) ** 2) / 8) * (hours // 24 % 7 < 5)
    plain, rhythmic = (
        build("history = past; kernel = empirical()", at=places(8), past=dated(past))[1]
        for past in (noise, noise + rush[:, None])
    )
    assert "hour" not in plain.fitted and "hour" in rhythmic.fitted
    assert rhythmic.prior.diagonal().mean() < 0.5 * (9 + rush.var())


@pytest.mark.parametrize(("count", "sites", "gaps"), [(150, 60, 0), (150, 60, 0.3), (20, 900, 0)])
def test_fitting_recovers_a_simulated_field(build, places, count, sites, gaps):
    at = places(sites)
    r = np.sqrt(3) * cdist(at[["x", "y"]], at[["x", "y"]]) / 200
    past = draw(25 * (1 + r) * np.exp(-r) + np.eye(sites), count)
    past[np.random.default_rng(1).random(past.shape) < gaps] = np.nan
    field = build("history = past; kernel = matern(nu: 1.5) + white()", at=at, past=past)[1]
    found = [float(number) for number in re.findall(r"(?:length|sd): ([\d.]+)", field.fitted)]
    assert found == pytest.approx([200, 5, 1], rel=0.08)
    np.testing.assert_allclose(build(f"kernel = {field.fitted}", at=at)[1].prior.dense(), field.prior.dense())


@pytest.mark.parametrize("error", [0, 1])
def test_fitting_sets_aside_measurement_error_if_the_history_has_any(build, places, error):
    at = places(50)
    truth = 9 * np.exp(-cdist(at[["x", "y"]], at[["x", "y"]], "sqeuclidean") / 2 / 250**2)
    field = build(
        "history = past; kernel = rbf(); noise = 1", at=at, past=draw(truth + error * np.eye(50), 200)
    )[1]
    np.testing.assert_allclose(field.prior.dense(), truth, atol=0.7)


@pytest.mark.parametrize("call", ["exponential(along: roads", "free_field(roads", "diffusion(roads"])
def test_fitting_recovers_a_field_on_a_network(build, places, call):
    ids = places(40)[["id"]]
    links = pd.DataFrame(
        {"from": ids.id[np.arange(39) // 2].to_numpy(), "to": ids.id[1:].to_numpy(), "length": 100}
    )
    tables, roads = {"at": ids, "links": links}, "let roads = network(links)"
    truth = build(f"kernel = {call}, length: 150 m, sd: 3) + white(sd: 1)", roads, **tables)[1].prior.dense()
    field = build(f"history = past; kernel = {call}) + white(sd: 1)", roads, past=draw(truth, 400), **tables)[
        1
    ]
    np.testing.assert_allclose(field.prior.dense(), truth, atol=0.5)
    pasted = build(f"kernel = {field.fitted}", roads, **tables)[1]
    np.testing.assert_allclose(pasted.prior.dense(), field.prior.dense())


def test_empirical_spans_the_lags(build, places):
    signal = np.random.default_rng(0).normal(size=3001)
    past = dated(np.column_stack([signal[1:], signal[:-1]])).drop(index=range(5, 3000, 50))
    log = pd.DataFrame({"site": ["s0"], "time": ["2026-03-02 15:00"], "value": [1.0]})
    body = "history = past; kernel = empirical(shrink: 0); readings = log; noise = 0.01"
    field = build(body, TIME, at=places(2), past=past, log=log)[1]
    expected = np.eye(6) + np.diag([1, 0, 1], 3) + np.diag([1, 0, 1], -3)
    np.testing.assert_allclose(field.prior.dense(), expected, atol=0.08)
    np.testing.assert_allclose(field.posterior.diagonal(), [1, 0, 1, 1, 1, 1], atol=0.08)
    assert field.lag_one_correlation is None
    with pytest.raises(CsdslError, match="temporal"):
        build("history = past; kernel = empirical()", TIME, at=places(2), past=dated(np.eye(9, 2), "D"))


def test_the_validated_share_is_not_fooled_by_chance_correlation(build, places):
    noise = np.random.default_rng(0).normal(size=(30, 200))
    field = build("history = past; kernel = empirical(shrink: 0)", at=places(200), past=noise)[1]
    assert field.validated(lambda prior, _: greedy(prior, 10), np.ones(200)) < 0.05


def test_the_validated_share_matches_a_true_model(build, places):
    at, weights = places(25), np.random.default_rng(0).random(25)
    truth, points, noise = smooth(at), np.array([1, 5, 5, 9]), np.array([0.1, 9, 4, 25])
    field = build("history = past; kernel = empirical()", at=at, past=draw(truth, 6000))[1]
    removed = (
        truth[points] * np.linalg.solve(truth[np.ix_(points, points)] + np.diag(noise), truth[points])
    ).sum(0)
    expected = removed @ weights / (9 * weights.sum())
    assert field.validated(lambda prior, _: (points, noise), weights) == pytest.approx(expected, abs=0.02)
    assert (
        build("kernel = white(sd: 1); history = past", at=at, past=truth)[1].validated(None, weights) is None
    )


def test_two_sources_are_fused(build, places):
    from csdsl.core.fusion.gaussian import fuse_gaussian

    whole, sparse = np.split(draw(smooth(places(4)), 215), [15])
    sparse[np.arange(200), np.arange(200) % 4] = np.nan
    body = "history = fuse(whole, sparse, weight: 0.5); kernel = empirical()"
    field = build(body, at=places(4), whole=whole, sparse=sparse)[1]
    np.testing.assert_allclose(field.prior.dense(), fuse_gaussian(whole, sparse, weight=0.5).covariance)
    assert field.validated(lambda prior, _: greedy(prior, 2), np.ones(4)) > 0


def test_unseen_ozone_error_falls_as_sensors_are_added(build, real_data):
    folder = real_data("data/ozone_midwest")
    at, past = pd.read_csv(folder / "sites.csv", dtype={"id": str}), pd.read_csv(folder / "history.csv")
    workspace, field = build(
        "history = past; kernel = anchored(exponential() + white())", at=at, past=past[:59]
    )
    backtest = unseen(workspace, field, past[59:])
    errors = [backtest.error(np.ones(len(at)), *greedy(field.prior, count)) for count in (5, 10, 20, 50)]
    assert errors == sorted(errors, reverse=True)


def test_a_taper_is_not_fitted_to_the_rows_that_it_tapers(build, places):
    body = "history = past; kernel = empirical(shrink: 0.05) * wendland(length: 3 km)"
    field = build(body, at=places(60), past=draw(smooth(places(60)), 30))[1]
    assert field.prior.diagonal().mean() > 0.9 * 9
