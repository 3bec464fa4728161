"""Greedy in batches, and annealing with prices, against plain kriging. All data is made up."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from csdsl.core.problem import Batched, Sampling
from csdsl.runtime import thresholds
from tests.support.models import chosen, matern, model, removed

RANDOM = np.random.default_rng(3)
PLACES = RANDOM.random((1_100, 2)) * 12_000
SPOTS = {
    "id": range(1_100),
    "x": PLACES[:, 0],
    "y": PLACES[:, 1],
    "people": RANDOM.lognormal(size=1_100),
    "price": RANDOM.uniform(0.5, 2, 1_100),
    "district": (PLACES // 4_000) @ [1, 3],
}
MATRIX = matern(PLACES, PLACES, 900)
GAIN = "variance_reduction(f, demand: area.people)"
EVERY_SITE = np.arange(1_100)


@pytest.fixture(autouse=True)
def small_batched_maps(monkeypatch):
    monkeypatch.setattr(thresholds, "BATCHED_POINTS", 0)


def built(goal):
    field = "phenomenon f { kernel = matern(nu: 1.5, length: 900 m, sd: 1); noise = 0.2 }"
    return model(f"{field}; sensors s {{ availability = fixed(area); cost = price }}; {goal}", spots=SPOTS)


def kriged(picks):
    return removed(MATRIX, list(picks), 0.04, SPOTS["people"])


def state_at(plan):
    objective = built(f"maximize {GAIN}; subject to {{ count <= 99 }}")._compiled.objective
    state = objective.state_at(plan, Sampling(stratified=True))
    assert isinstance(state, Batched)
    return state


def test_a_batch_leaves_the_value_and_gains_of_plain_kriging():
    state = state_at(tuple(range(30)))
    state.add_batch(range(30, 70), np.arange(30, 70))
    state = state.without(41)
    plan = [site for site in range(70) if site != 41]
    assert state.value == pytest.approx(kriged(plan), rel=1e-5)
    gains = [kriged([*plan, site]) - kriged(plan) for site in range(100, 120)]
    assert state.gains(EVERY_SITE)[100:120] == pytest.approx(gains, abs=2e-6)


def test_least_gains_are_at_most_those_that_are_left_and_near_them_far_away():
    state = state_at(tuple(range(40)))
    least = state.least_gains(state.gains(EVERY_SITE), 500)
    state.add(500)
    left = state.gains(EVERY_SITE)
    is_far = np.linalg.norm(PLACES - PLACES[500], axis=1) > 6_000
    assert (least <= left + 2e-6).all() and least[is_far] == pytest.approx(left[is_far], rel=0.05, abs=2e-6)


def test_a_state_that_drifts_takes_its_batches_again_in_double_precision():
    state = state_at(tuple(range(30)))
    state.utility_state.cdc = state.utility_state.cdc._replace(diagonal=0 * state.utility_state.cdc.diagonal)
    state.add_batch(range(30, 50), np.arange(30, 50))
    assert state.value == pytest.approx(kriged(range(50)), rel=1e-10)


@pytest.mark.parametrize(
    ("limits", "is_feasible"),
    [
        ("count <= 120", lambda picks: len(picks) == 120),
        ("cost <= 90", lambda picks: SPOTS["price"][picks].sum() <= 90),
        (
            "count per district <= 9",
            lambda picks: np.bincount(SPOTS["district"][picks].astype(int)).max() == 9,
        ),
        ("count <= 80; spacing(s) >= 800 m", lambda picks: pdist(PLACES[picks]).min() >= 800),
    ],
)
def test_batches_keep_the_limits_and_gain_what_single_picks_do(monkeypatch, limits, is_feasible):
    def solved():
        return built(f"maximize {GAIN}; subject to {{ {limits} }}").solve(polish=False, certify=False)

    batched = solved()
    monkeypatch.setattr(thresholds, "BATCHED_POINTS", np.inf)
    assert batched.value.estimate == pytest.approx(kriged(map(int, chosen(batched))))
    assert batched.value.estimate == pytest.approx(solved().value.estimate, rel=0.005)
    assert is_feasible(list(map(int, chosen(batched))))


def test_annealing_raises_a_net_value():
    def net_value(**options):
        picks = list(
            map(int, chosen(built(f"maximize {GAIN} - 0.0007 * cost").solve(certify=False, **options)))
        )
        return kriged(picks) - 0.0007 * SPOTS["price"][picks].sum()

    assert net_value() > 1.002 * net_value(polish=False)
