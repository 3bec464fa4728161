"""Searches that take shortcuts, against those in double precision."""

import numpy as np
import pytest

from csdsl.core.objectives.gaussian.approximate import ApproximatePosterior
from csdsl.core.objectives.gaussian.operators import Precision
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.problem import Sampling
from csdsl.runtime import thresholds
from tests.support.gaussian import NO_READINGS, fixed_outcomes, kernel

SIZE = 200
EVERYTHING = np.arange(SIZE)


@pytest.fixture(autouse=True)
def small_searches_take_shortcuts(monkeypatch):
    monkeypatch.setattr(thresholds, "SINGLE_PRECISION_ENTRIES", 0)


def utility_of(noise=0.1, length=0.15):
    covariance = kernel(SIZE, length, nugget=0)
    return VarianceReduction(fixed_outcomes(EVERYTHING, noise), covariance, np.ones((1, SIZE)), NO_READINGS)


def greedy(state, count):
    picks = []
    for key in range(count):
        picks.append(int(state.gains(EVERYTHING, averaged=True).argmax()))
        state.add(key, np.array(picks[-1:]))
    return picks


def test_the_precision_follows_the_sampling_and_the_noise():
    assert utility_of().precision(Sampling()) is Precision.MIXED
    assert utility_of().precision(Sampling(count=4)) is Precision.SINGLE
    assert utility_of().precision(Sampling(precise=True)) is Precision.DOUBLE
    assert utility_of(noise=1e-5).precision(Sampling()) is Precision.DOUBLE


def test_mixed_precision_picks_the_same_and_confirms_gains_exactly():
    mixed = utility_of().initial_state(Sampling())
    exact = utility_of().initial_state(Sampling(precise=True))
    assert greedy(mixed, 12) == greedy(exact, 12)
    few = EVERYTHING[:5]
    np.testing.assert_allclose(mixed.gains(few, averaged=True), exact.gains(few, averaged=True), rtol=1e-10)


@pytest.mark.parametrize(("pruned_share", "tolerance"), [(0, 1e-4), (thresholds.PRUNED_WEIGHT_SHARE, 0.03)])
def test_single_precision_keeps_mean_gains_close(monkeypatch, pruned_share, tolerance):
    monkeypatch.setattr(thresholds, "PRUNED_WEIGHT_SHARE", pruned_share)
    single = utility_of().initial_state(Sampling(count=8))
    exact = utility_of().initial_state(Sampling(count=8, precise=True))
    for key, landed in enumerate(np.random.default_rng(0).integers(-1, SIZE, (15, 8))):
        single.add(key, landed)
        exact.add(key, landed)
    gains = exact.gains(EVERYTHING, averaged=True)
    np.testing.assert_allclose(single.gains(EVERYTHING, averaged=True), gains, atol=tolerance * gains.max())


def test_gains_that_drift_are_started_afresh_in_double_precision():
    utility = utility_of(noise=0.002, length=3)
    sampling = Sampling(count=2)
    (single,) = utility.observation_models(sampling, Precision.SINGLE)
    (double,) = utility.observation_models(sampling, Precision.DOUBLE)
    state = ApproximatePosterior(single, 2, 0.0, lambda: double)
    landed = np.random.default_rng(0).integers(SIZE, size=(2, 60))
    for key, outcomes in enumerate(landed.T):
        state.add(key, outcomes)
    assert state.model is double
    np.testing.assert_allclose(state.values, utility.values(landed), atol=1e-9)
