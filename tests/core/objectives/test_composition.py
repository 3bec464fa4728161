"""Functions of objectives, against the same functions of plain values."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from csdsl.core.objectives.composition import Capped, Logarithm, SquareRoot, Sum
from csdsl.core.objectives.worst import Worst
from csdsl.core.problem import Effort, LinearBound, Sampling
from tests.support.set_functions import objective_of

WEIGHTS = np.array([[1, 0, 2, 4], [3, 2, 0.5, 0]])  # of two additive parts, made up
PLANS = [plan for size in range(3) for plan in combinations(range(4), size)]
AT_MOST_TWO = SimpleNamespace(size=4, maximize=lambda weights: (np.sort(weights)[-2:].sum(), None))
CASES = {
    "sum": (lambda f, g: Sum([f, g], [2, 3], 1), lambda f, g: 1 + 2 * f + 3 * g),
    "min": (lambda f, g: Capped(f, 4.5), lambda f, g: min(f, 4.5)),
    "sqrt": (lambda f, g: SquareRoot([f]), lambda f, g: f**0.5),
    "log1p": (lambda f, g: Logarithm([g]), lambda f, g: np.log(1 + g)),
    "worst": (lambda f, g: Worst([f, g]), min),
}


def additive(weights):
    objective = objective_of(lambda read: weights[list(read)].sum(), weights.sum(), np.eye(4), monotone=True)
    objective.bounds = lambda plan, relaxation, effort: [LinearBound(0.0, weights, "exact")]
    return objective


def parts_at(plan):
    return WEIGHTS[:, list(plan)].sum(axis=1)


@pytest.mark.parametrize("name", CASES)
def test_values_gains_and_bounds(name):
    build, formula = CASES[name]
    objective = build(*map(additive, WEIGHTS))
    (bound,) = objective.bounds((), AT_MOST_TWO, Effort(1e9))
    for plan in PLANS:
        value = formula(*parts_at(plan))
        assert objective.value(plan, Sampling()).estimate == pytest.approx(value)
        assert value <= bound.constant + bound.weights[list(plan)].sum() + 1e-12
        gains = [formula(*parts_at({*plan, new})) - value for new in range(4)]
        assert objective.state_at(plan, Sampling()).gains(np.arange(4)) == pytest.approx(gains)


def test_saturation_caps_each_part_of_a_worst_inside_another_function():
    objective = SquareRoot([Worst([*map(additive, WEIGHTS)])])
    surrogate = objective.saturated(0.5)
    assert objective.has_worst and not surrogate.has_worst
    for plan in PLANS:
        expected = np.minimum(parts_at(plan), 0.5 * 5.5).mean() ** 0.5
        assert surrogate.value(plan, Sampling()).estimate == pytest.approx(expected)


def test_only_a_sum_keeps_the_submodularity_of_a_part_that_may_fall():
    rising = additive(WEIGHTS[0])
    unknown = objective_of(len, 4, np.eye(4))
    assert Sum([rising, unknown], [1, 1]).submodularity_proof() and SquareRoot([rising]).submodularity_proof()
    assert SquareRoot([unknown]).submodularity_proof() is None
    assert Worst([rising, rising]).submodularity_proof() is None
