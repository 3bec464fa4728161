"""Classes of constraints by name, and p against its definition."""

import numpy as np
import pytest

from csdsl.core.constraints.classify import classify
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint, Prices
from csdsl.core.constraints.spacing import MinimumSpacing
from tests.core.toys import NOWHERE, SIZE, count, feasible_plans, flat_prices, subsets

BUDGET = LinearConstraint.on_all("budget", SIZE, 9)
UNIT_PRICES = flat_prices(np.ones(SIZE))


def class_of(constraints, prices=UNIT_PRICES, spacings=()):
    return classify(LinearFeasibleSet(constraints, prices, spacings), np.arange(SIZE))


def caps(*rows):
    return [count(row, upper=1) for row in rows]


def pay(*steps):
    """Return prices under which the first three candidates share a pay curve."""
    return Prices(np.ones(SIZE), np.where(np.arange(SIZE) < 3, 0, -1), np.array(steps, float))


@pytest.mark.parametrize(
    ("constraints", "name"),
    [
        ([], "unconstrained"),
        ([count([0, 1], upper=2), count([2], upper=0), count([3], lower=1, kind="require")], "unconstrained"),
        ([count(range(SIZE), upper=3)], "count"),
        ([count(range(SIZE), upper=3), *caps([0, 5], [1, 2])], "laminar matroid"),
        (caps([0, 1, 2], [1, 2, 3], [2, 3, 4]), "2-system"),
        (caps([0, 2], [0, 4], [0, 6]), "3-system"),
        ([BUDGET], "knapsack"),
        ([BUDGET, *caps([0, 1])], "laminar matroid and knapsack"),
        ([BUDGET, BUDGET], "general (several budgets)"),
        ([count([0, 1], lower=1)], "general (a minimum count)"),
    ],
)
def test_classes_have_their_names(constraints, name):
    assert class_of(constraints).name == name


def test_pay_and_spacing_change_the_class():
    assert class_of([BUDGET], pay(1, 2, 3)).name == "convex budget"
    assert class_of([BUDGET], pay(3, 2, 1)).name == "general (pay that is not convex)"
    assert class_of([], pay(3, 2, 1)).name == "unconstrained"
    spacing = MinimumSpacing(np.arange(SIZE), np.arange(SIZE)[:, None], 2, NOWHERE)
    assert class_of([], spacings=[spacing]).obstacle == "spacing"


@pytest.mark.parametrize(
    ("rows", "prices", "uniform"),
    [
        ([[0, 1], [2, 3]], flat_prices([1, 1, 2, 2, 3, 4, 5, 6]), True),
        ([[0, 1], [2, 3]], flat_prices([1, 2, 2, 2, 3, 4, 5, 6]), False),
        ([[0, 1], [1, 2]], UNIT_PRICES, False),
        ([[0, 1, 2], [4, 5]], pay(1, 2, 3), True),
        ([[0, 1]], pay(1, 2, 3), False),
    ],
)
def test_groups_are_uniform_if_disjoint_and_at_one_price(rows, prices, uniform):
    assert class_of([BUDGET, *caps(*rows)], prices).uniform_groups == uniform


@pytest.mark.parametrize("seed", range(20))
def test_no_maximal_plan_is_more_than_p_times_another(seed):
    generator = np.random.default_rng(seed)
    size = 6
    rows = [generator.choice(size, generator.integers(2, 4), replace=False) for _ in range(seed % 4)]
    rows += [range(start, start + 3) for start in generator.choice(4, 2)]
    feasible_set = LinearFeasibleSet([count(row, size, upper=1) for row in rows], flat_prices(np.ones(size)))
    p = classify(feasible_set, np.arange(size)).p
    plans = [set(plan) for plan in feasible_plans(feasible_set)]
    for ground in subsets(size):
        inside = [plan for plan in plans if plan.issubset(ground)]
        sizes = [len(plan) for plan in inside if not any(plan < other for other in inside)]
        assert max(sizes) <= p * min(sizes)
