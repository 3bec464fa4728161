import pickle
from itertools import combinations

import numpy as np
import pytest

from csdsl.core.objectives.detection.information import information_range
from csdsl.core.objectives.detection.objective import Detection
from csdsl.core.objectives.detection.response_model import ResponseModel
from csdsl.core.problem import Effort, Sampling
from tests.oracles.detection import detectors_of, information, random_instance, site_by_site


def objective(detectors, belief, copies=1, **more):
    detector_of = np.repeat(np.arange(len(detectors.response)), copies)
    return Detection(detectors, np.array(belief, float), detector_of, **more)


def value_of(detection, plan):
    return detection.value(plan, Sampling())


def greedy(detection, count, of):
    state, plan = detection.state_at((), Sampling()), []
    for _ in range(count):
        gains = state.gains(np.arange(of))
        gains[plan] = -1
        plan.append(int(gains.argmax()))
        state.add(plan[-1])
    return tuple(plan)


def test_the_two_site_detector():
    detectors, belief = detectors_of([[0.9, 0.8]], 0.05), np.array([0.2, 0.3])
    detection = objective(detectors, belief)
    assert ResponseModel(detectors, belief).singles.silence[0] == pytest.approx(0.59204)
    assert detection.state_at((), Sampling()).gains(np.array([0]))[0] == pytest.approx(0.473206, abs=1e-6)
    value = value_of(detection, (0,))
    assert value.low == value.estimate == value.high == pytest.approx(0.575122, abs=1e-6)
    assert value.samples == 0


def test_the_lower_bound_is_not_submodular_and_says_so():
    detectors, belief = detectors_of([[1, 0, 1], [0, 1, 1]]), np.full(3, 0.5)
    detection = objective(detectors, belief)
    assert ResponseModel(detectors, belief).singles.lower_bound == pytest.approx(0.6226, abs=1e-4)
    assert site_by_site(detectors, belief, [0, 1]) == pytest.approx(1.3351, abs=1e-4)
    assert "lower bound" in detection.why_inexact()


@pytest.mark.parametrize("seed", range(40))
def test_single_detectors_match_enumeration(seed):
    detectors, belief = random_instance(seed)
    singles = ResponseModel(detectors, belief).singles
    lower, upper = singles.lower_bound, singles.upper_bound
    exact = np.array([information(detectors, belief, [one]) for one in range(7)])
    assert lower == pytest.approx([site_by_site(detectors, belief, [one]) for one in range(7)], abs=1e-10)
    assert (lower <= exact + 1e-10).all() and (exact <= upper + 1e-10).all()


@pytest.mark.parametrize("seed", range(40))
def test_batches_match_enumeration_and_intervals_hold(seed):
    detectors, belief = random_instance(seed)
    asked = np.random.default_rng(seed).integers(0, 7, 6).tolist()
    exact = information(detectors, belief, asked)
    model = ResponseModel(detectors, belief)
    assert information_range(model, asked) == pytest.approx((exact, exact), abs=1e-9)
    assert site_by_site(detectors, belief, asked) <= exact + 1e-10
    for max_cells in (3, 4, 16):
        low, high = information_range(model, asked, max_cells)
        assert low - 1e-9 <= exact <= high + 1e-9


def test_a_group_too_large_to_enumerate_gets_an_interval():
    rates = 0.9 * (np.random.default_rng(0).random((18, 4)) < 0.6)
    detectors, belief = detectors_of(rates, 0.2), np.full(4, 0.3)
    value = value_of(objective(detectors, belief), tuple(range(18)))
    assert value.low < information(detectors, belief, range(18)) < value.high


def test_very_faint_rates_widen_the_interval_rather_than_bend_it():
    detectors, belief = detectors_of([[1e-7, 1e-5, 0.5]]), np.full(3, 0.5)
    value = value_of(objective(detectors, belief), (0,))
    assert value.low <= information(detectors, belief, [0]) <= value.high < value.low + 1e-5


def test_no_site_is_asked_about_twice():
    detection = objective(detectors_of(0.99 * np.eye(3)[[0, 1, 0, 2]], 0.01), [0.5, 0.4, 0.3])
    assert greedy(detection, 3, of=4) == (0, 1, 3)
    assert value_of(detection, (0, 1, 3)).estimate == pytest.approx(2.617, abs=2e-3)
    assert value_of(detection, (0, 1, 2)).estimate == pytest.approx(1.870, abs=1e-3)


def test_the_twin_of_a_perfect_wide_detector_gains_nothing():
    rates = np.zeros((3, 21))
    rates[:2, :20], rates[2, 20] = 1, 1
    detection = objective(detectors_of(rates), [*[0.035] * 20, 0.001])
    assert detection.state_at((0,), Sampling()).gains(np.array([1]))[0] == pytest.approx(0, abs=1e-12)
    assert greedy(detection, 2, of=3) == (0, 2)


def test_a_noisy_detector_is_worth_repeating():
    detection = objective(detectors_of(0.7 * np.eye(2), 0.2), [0.5, 0.01], copies=3)
    assert greedy(detection, 3, of=6) == (0, 1, 2)


def test_batches_come_close_to_the_best():
    shares = []
    for seed in range(25):
        detectors, belief = random_instance(seed)
        best = max(information(detectors, belief, batch) for batch in combinations(range(7), 3))
        shares.append(information(detectors, belief, greedy(objective(detectors, belief), 3, of=7)) / best)
    assert min(shares) > 0.85 and np.mean(shares) > 0.98


@pytest.mark.parametrize("seed", range(15))
def test_without_equals_never_having_added(seed):
    detectors, belief = random_instance(seed, sites=8)
    detection = objective(detectors, belief, n_responses=np.array([1, 2, 1, 1, 1, 1, 1]), installed=(6,))
    everyone, state = np.arange(7), detection.state_at((3, 1, 0), Sampling())
    before = state.gains(everyone)
    for out, rest in ((1, (3, 0)), (3, (1, 0))):
        less, fresh = state.without(out), detection.state_at(rest, Sampling())
        assert less.gains(everyone) == pytest.approx(fresh.gains(everyone), abs=1e-12)
        assert less.value == pytest.approx(fresh.value)
        less.add(5)
    assert (state.gains(everyone) == before).all()
    assert state.value == pytest.approx(information(detectors, belief, [6, 3, 1, 1, 0]), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_bounds_hold_for_every_plan(seed):
    detectors, belief = random_instance(seed, count=5)
    detection = objective(detectors, belief, installed=(0,))
    (bound,) = detection.bounds((), None, Effort(1e9))
    for plan in (plan for size in range(6) for plan in combinations(range(5), size)):
        exact = information(detectors, belief, [0, *plan]) - 1e-9
        assert exact <= min(detection.max_value, bound.constant + bound.weights[list(plan)].sum())
        assert exact <= detection.completion_bound(plan[:1], tuple(range(5)), len(plan[1:]))


def test_it_can_be_sent_to_a_worker():
    detection = objective(*random_instance(1))
    value = value_of(detection, (0, 1))
    assert value_of(pickle.loads(pickle.dumps(detection)), (0, 1)) == value
