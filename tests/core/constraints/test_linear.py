"""Rows, prices and spacing against their plain definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from csdsl.core.constraints.linear import LinearConstraint, Prices, StackedRows
from csdsl.core.constraints.spacing import MinimumSpacing
from tests.core.toys import NOWHERE, plain_cost, subsets

PRICES = Prices(
    np.array([1.0, 2, 3, 4, 5, 6]), np.array([1, 0, -1, 1, 0, 1]), np.array([10.0, 30, 100, 50, 700])
)


def test_stacked_rows_count_and_sum_the_probes_in_each_row():
    by_group = LinearConstraint.grouped("count", np.array([1, -1, 0, 1]), 0, np.array([1, 2]), NOWHERE)
    ban = LinearConstraint.ban(np.array([False, True, False, True]), NOWHERE)
    rows = StackedRows.of([by_group, ban], 4)
    assert rows.members.toarray().tolist() == [[0, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1]]
    assert rows.upper.tolist() == [1, 2, 0]
    assert rows.usage(np.array([3, 0])).tolist() == [0, 2, 1]
    assert rows.usage(np.array([3, 0]), np.array([5.0, 7])).tolist() == [0, 12, 5]
    assert rows.candidates_in(np.array([True, False, True])).tolist() == [2, 1, 3]


def test_charges_and_marginal_prices_are_differences_of_the_cost():
    generator = np.random.default_rng(0)
    for subset in subsets(6):
        plan = generator.permutation(np.array(subset, int))
        costs = [plain_cost(PRICES, plan[:length]) for length in range(len(plan) + 1)]
        assert PRICES.charges(plan).tolist() == np.diff(costs).tolist()
        for candidate in set(range(6)) - set(subset):
            assert PRICES.marginal(plan)[candidate] == plain_cost(PRICES, (*subset, candidate)) - costs[-1]


@pytest.mark.parametrize(
    ("steps", "convex"),
    [([5, 9, 1, 1, 2], True), ([5, 9, 1, 3, 2], False), ([0.1 + 0.2, 0.3, 1, 1, 1], True)],
)
def test_pay_is_convex_if_no_step_falls_within_a_group(steps, convex):
    assert Prices(PRICES.probes, PRICES.groups, np.array(steps, float)).convex == convex


@pytest.mark.parametrize("distance", [0, 0.4])
def test_spacing_follows_the_distances_between_different_sensors(distance):
    positions = np.random.default_rng(1).random((5, 2))
    sensors = np.array([0, 0, 1, 2, -1, 3, 4])
    spacing = MinimumSpacing(sensors, positions, distance, NOWHERE)
    too_near = (cdist(positions, positions) < distance) & ~np.eye(5, dtype=bool)
    assert sorted(spacing.pairs().tolist()) == np.argwhere(np.triu(too_near)).tolist()
    for plan in subsets(7):
        chosen = [sensors[probe] for probe in plan if sensors[probe] >= 0]
        expected = [sensor >= 0 and too_near[sensor, chosen].any() for sensor in sensors]
        assert spacing.crowded(np.array(plan, int)).tolist() == expected


def test_exactly_the_distance_is_far_enough():
    spacing = MinimumSpacing(np.array([0, 1, -1]), np.array([[0.0], [1.0]]), 0.1 + 0.2, NOWHERE)
    assert spacing.near(np.array([[0.3], [0.8]])).tolist() == [False, True, False]
