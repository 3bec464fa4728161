"""Live forecasts, against their plain formulas."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from csdsl.core.constraints.pacing import stopping_levels
from csdsl.core.mobility import live
from csdsl.core.mobility.answers import Answers, reliability, with_answered_places
from csdsl.core.mobility.live import DayTracks, Sightings, after_sightings, given_online

NOON = 43_200.0


@pytest.mark.parametrize("age", [0, 450, 1_800, 20_000])
def test_a_sighting_follows_the_fleets_transitions_and_fades_into_habit(age):
    generator = np.random.default_rng(0)
    moves = generator.choice([0, 1], (300, live.TRACK_LENGTH), p=[0.7, 0.3])
    states = ((generator.integers(4, size=(300, 1)) + moves.cumsum(axis=1)) % 4 - 1).astype(np.int8)
    habit = generator.dirichlet(np.ones(4), 4)[:, 1:]
    sightings = Sightings(np.arange(4) - 1, np.full(4, float(age)))
    found = after_sightings(csr_array(habit), sightings, np.zeros(1), DayTracks(states), NOON).toarray()

    one_step = 0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1)
    lower, upper = (
        np.linalg.matrix_power(one_step, int(steps)) for steps in (np.floor(age / 300), np.ceil(age / 300))
    )
    weight = np.exp(-age / 3_600) * (age <= live.LONGEST_LAG)
    expected = weight * (lower + upper)[:, 1:] / 2 + (1 - weight) * habit
    assert found == pytest.approx(expected, abs=0.12 if 0 < weight < 1 else 1e-12)


def test_time_that_was_not_recorded_is_not_off_duty():
    states = np.zeros((2, live.TRACK_LENGTH), np.int8)
    states[0, 1::2] = live.UNRECORDED
    sightings = Sightings(np.array([0, 1]), np.full(2, 300.0))
    found = after_sightings(csr_array((2, 2)), sightings, np.zeros(1), DayTracks(states), NOON)
    assert found.toarray() == pytest.approx(np.exp(-300 / 3_600) * np.eye(2))


def test_being_online_sets_the_duty_and_keeps_the_places():
    habit = csr_array(np.repeat([[0.1, 0.3], [0.1, 0.3], [0, 0]], 2, axis=0))
    found = given_online(
        habit, np.array([True, False, True]), np.array([0, 3_600.0]), csr_array(np.full((6, 2), 0.5))
    )
    kept = np.exp(-1)
    duty = [1, kept + 0.4 * (1 - kept), 0, 0.4 * (1 - kept), 1, kept]
    assert found.toarray() == pytest.approx(np.array([[0.25, 0.75]] * 4 + [[0.5, 0.5]] * 2) * np.c_[duty])


def test_answers_move_a_sensors_rate_and_its_places():
    answers = Answers(np.array([0, 0, 1, 1]), np.array([1, 1, -1, -1]), np.full(4, 0.5), np.ones(4))
    assert reliability(answers, 3) == pytest.approx([4 / 3, 2 / 3, 1])
    found = with_answered_places(csr_array([[0.8, 0]] * 3), answers, np.full(3, 6.0))
    assert found.toarray() == pytest.approx(np.array([[0.6, 0.2], [0.8, 0], [0.8, 0]]))


@pytest.mark.parametrize("allowance", [0.1, 0.9, 2.0, 7.3])
def test_slots_spend_their_allowance_on_average(allowance):
    levels = stopping_levels(np.array(allowance), np.array(2.0), np.arange(500, 1_500))
    assert (2 * np.ceil(levels / 2).clip(0)).mean() == pytest.approx(allowance, abs=0.01)
