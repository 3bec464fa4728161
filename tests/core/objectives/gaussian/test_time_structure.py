"""The stand-ins and the shortcuts that use the structure of time, against one factorization of all readings."""

import numpy as np
import pytest
from scipy.sparse import csr_array, eye_array

from csdsl.core.gp.smoother import smoothed
from csdsl.core.linalg.conditioning import merge_readings
from csdsl.core.linalg.covariance import Dense, Kronecker
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.overlaps import PairOverlaps, SearchedByOverlaps
from csdsl.core.objectives.gaussian.spans import markov_memory
from csdsl.core.objectives.gaussian.steady import SearchedAsStatic, static_stand_in
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Sampling
from csdsl.runtime import thresholds
from tests.core.objectives.gaussian.test_filters import plainly
from tests.support.models import matern

N_SITES = 9
NOTHING_READ = (np.zeros(0, int), np.zeros(0))
PLACES = np.random.default_rng(0).random((N_SITES, 2))
SPATIAL = matern(PLACES, PLACES, 0.4)


def lags(n_slots):
    return np.abs(np.arange(n_slots)[:, None] - np.arange(n_slots))


def utility_of(temporal, readings, noise, demand, correlation=None, chance=None, known=NOTHING_READ):
    chance = eye_array(len(readings), format="csr") if chance is None else chance
    outcomes = Outcomes(chance, readings, noise, chance.shape[0], np.zeros(0, int))
    return VarianceReduction(outcomes, Kronecker(temporal, Dense(SPATIAL)), demand, known, correlation)


def polled(n_slots, correlation, chance=None, known=NOTHING_READ):
    """Return a utility with an outcome at each point, and a demand that is a product of slots and sites."""
    generator = np.random.default_rng(1)
    demand = np.outer(generator.random(n_slots), generator.random(N_SITES))
    points = np.arange(n_slots * N_SITES)
    noise = np.full(len(points), 0.1)
    return utility_of(
        correlation ** lags(n_slots), points[:, None], noise, demand, correlation, chance, known
    )


@pytest.mark.parametrize(
    "temporal",
    [0.8 ** lags(20), 0.2 ** lags(20), np.eye(20), np.ones((20, 20)), np.exp(-((lags(20) / 4) ** 2))],
    ids=["slow", "quick", "independent", "constant", "smooth"],
)
def test_static_problems_stand_in_for_steady_sensors(temporal):
    generator = np.random.default_rng(2)
    readings = np.arange(20) * N_SITES + np.arange(N_SITES)[:, None]
    utility = utility_of(
        temporal, readings, generator.uniform(0.02, 2, N_SITES), generator.random((20, N_SITES))
    )
    stand_in = static_stand_in(utility, utility.outcomes)
    for plan in [(3,), (0, 4, 7), tuple(range(N_SITES))]:
        exact = utility.values(np.array([plan]))[0]
        assert stand_in.state_at(plan, Sampling()).value == pytest.approx(exact, rel=0.005)


def test_the_swaps_of_a_sum_are_differences_of_its_values():
    readings = np.arange(6) * N_SITES + np.arange(N_SITES)[:, None]
    utility = utility_of(0.8 ** lags(6), readings, np.full(N_SITES, 0.3), np.ones((6, N_SITES)))
    stand_in = static_stand_in(utility, utility.outcomes)
    before, after = (stand_in.value(plan, Sampling()).estimate for plan in [(0, 4, 7), (0, 5, 7)])
    table = stand_in.swaps((0, 4, 7), Sampling())
    assert table.value == pytest.approx(before)
    assert table.changes[1, 5] == pytest.approx(after - before, abs=1e-5)


def test_polled_sensors_have_no_static_stand_in():
    utility = polled(4, 0.5)
    assert static_stand_in(utility, utility.outcomes) is None


@pytest.mark.parametrize("correlation", [0, 0.6, 1])
def test_overlaps_are_exact_for_two_readings(correlation):
    utility = polled(5, correlation)
    objective = SearchedByOverlaps(utility, PairOverlaps(utility))
    noise = np.full(2, 0.1)
    for first in (2, 22, 40):
        state = objective.state_at((first,), Sampling())
        others = np.setdiff1d(np.arange(5 * N_SITES), first)
        exact = [
            plainly(SPATIAL, correlation, utility.demand, np.array([first, other]), noise) for other in others
        ]
        assert state.value + state.gains(others) == pytest.approx(exact, rel=1e-3)
        assert state.without(first).gains(others) == pytest.approx(
            objective.state_at((), Sampling()).gains(others)
        )


def test_overlaps_are_not_trusted_for_a_dense_plan():
    utility = polled(5, 0.6)
    assert PairOverlaps.of(utility, n_probes=4) is not None
    assert PairOverlaps.of(utility, n_probes=400) is None


@pytest.mark.parametrize("correlation", [0.1, 0.5, 0.7])
def test_readings_beyond_the_memory_do_not_matter(correlation):
    n_slots = markov_memory(correlation) + 4
    demand = np.zeros((n_slots, N_SITES))
    demand[-1] = 1 / np.trace(SPATIAL)
    old, recent = np.arange(3 * N_SITES), np.array([5 * N_SITES + 1, (n_slots - 1) * N_SITES])
    both = np.append(old, recent)
    with_old = plainly(SPATIAL, correlation, demand, both, np.full(len(both), 1e-4))
    assert with_old - plainly(SPATIAL, correlation, demand, recent, np.full(2, 1e-4)) < 1e-7


@pytest.mark.parametrize("known", [NOTHING_READ, (np.array([40, 300]), np.array([0.2, 0.2]))])
def test_scoring_one_span_is_unbiased(monkeypatch, known):
    monkeypatch.setattr(thresholds, "SPAN_SAVING", 0)
    utility = polled(60, 0.3, known=known)
    landed = np.random.default_rng(3).choice(60 * N_SITES, (1, 90), replace=False)
    scores = utility.values(np.repeat(landed, 3_000, axis=0), seed=(4,))
    assert 0 <= scores.min() < scores.max() <= 1
    assert scores.mean() == pytest.approx(
        utility.values(landed)[0], abs=4 * scores.std() / len(scores) ** 0.5
    )


def test_a_dear_value_stops_within_its_tolerance_and_holds_the_truth(monkeypatch):
    monkeypatch.setattr(thresholds, "VALUE_WORK", 1)
    chance = csr_array(0.5 * np.eye(2 * N_SITES))
    objective = ExpectedUtility(polled(2, 0.5, chance))
    truth = objective.subsets((1, 5, 12), np.inf)[1, 1, 1]
    values = [
        objective.value((1, 5, 12), Sampling(4_612, seed, delta=0.05, tolerance=0.02)) for seed in range(60)
    ]
    assert all(value.samples < 4_612 for value in values)
    assert all(max(value.high - value.estimate, value.estimate - value.low) < 0.0201 for value in values)
    assert sum(value.low <= truth <= value.high for value in values) >= 57


@pytest.mark.parametrize("n_slots", [1, 2, 11])
@pytest.mark.parametrize("noise", [0.3, 0])
def test_the_smoother_is_kriging_on_all_readings(n_slots, noise):
    generator = np.random.default_rng(n_slots)
    times = np.cumsum(generator.exponential(size=n_slots))
    temporal = np.exp(-np.abs(times[:, None] - times))
    joint = np.kron(temporal, SPATIAL)
    points = generator.choice(len(joint), len(joint) // 5, replace=False)
    values = generator.normal(size=len(points))
    weights = np.linalg.solve(joint[np.ix_(points, points)] + noise * np.eye(len(points)), joint[points])
    readings = merge_readings(points, np.full(len(points), float(noise)), values)
    found = smoothed(Dense(SPATIAL), temporal.diagonal(1), readings)
    assert found.mean == pytest.approx(values @ weights, abs=1e-7)
    assert found.variance == pytest.approx(joint.diagonal() - (weights * joint[points]).sum(axis=0), abs=1e-7)


def test_a_precise_search_gets_true_values_and_no_stand_in():
    readings = np.arange(6) * N_SITES + np.arange(N_SITES)[:, None]
    steady = utility_of(0.8 ** lags(6), readings, np.full(N_SITES, 0.3), np.ones((6, N_SITES)))
    single = polled(5, 0.6)
    plan = (0, 2, 4, 7)
    for objective in (
        SearchedAsStatic(steady, static_stand_in(steady, steady.outcomes)),
        SearchedByOverlaps(single, PairOverlaps(single)),
    ):
        exact = pytest.approx(objective.value(plan, Sampling()).estimate, rel=1e-9)
        assert objective.state_at(plan, Sampling(precise=True)).value == exact
        assert objective.state_at(plan, Sampling()).value != exact
