"""Every bound on variance reduction against every plan of a small problem."""

from itertools import combinations

import numpy as np
import pytest

from csdsl.core.linalg.algebra import Combination
from csdsl.core.linalg.covariance import Dense, Kronecker, LowRank
from csdsl.core.objectives.gaussian import variance_bounds
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.problem import Effort, Sampling
from csdsl.diagnostics import CsdslError
from csdsl.runtime import thresholds
from tests.support.gaussian import NO_READINGS, fixed_outcomes, kernel, readings_of, variance_removed

PICKS = 3
RANDOM = np.random.default_rng(0)
LOW_RANK = LowRank(RANDOM.normal(size=(2, 8)), RANDOM.random(8) / 5)
# The covariance of 8 points, its slots, and its correlation from slot to slot.
FORMS = {
    "stationary": (kernel(8), 1, None),
    "low rank": (LOW_RANK, 1, None),
    "sum": (Combination(np.add, kernel(8), LOW_RANK), 1, None),
    "markov": (Kronecker(np.array([[1, 0.6], [0.6, 1]]), kernel(4)), 2, 0.6),
    "joint": (kernel(8), 2, None),
}
# The work of the dearer methods is raised until they cannot be afforded.
NO_EIGENVALUES = {"_RELAXATION_WORK": 1e30, "_EIGENVALUE_WORK": 1e30}
METHODS = {
    "relaxation": {},
    "eigenvalues": {"_RELAXATION_WORK": 1e30},
    "partial factor": NO_EIGENVALUES | {"_SOME_WORK": 1e-6, "_NORM_WORK": 1e30},
    "norm": NO_EIGENVALUES | {"_SOME_WORK": 0},
}
CHEAP = Effort(1e9)
THOROUGH = Effort(1e9, is_thorough=True)


class AtMostPicks:
    """Fractional plans of at most PICKS outcomes."""

    def __init__(self, size):
        self.counts = np.full(size, PICKS / size)

    def maximize(self, weights):
        counts = np.zeros(len(weights))
        counts[np.argsort(-weights)[:PICKS]] = 1
        return float(weights @ counts), counts

    def climb(self, slopes):
        if slopes is not None:
            masses = self.counts * slopes
            self.counts = np.minimum(PICKS * masses / masses.sum(), 1)
        return self.counts


def bounds_of(utility, effort):
    counts = AtMostPicks(len(utility.outcomes))
    return list(utility.bounds(lambda: utility.initial_state(Sampling(precise=True)), counts, effort))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("installed", [(), (2,)])
def test_no_plan_exceeds_a_bound(monkeypatch, form, method, installed):
    for name, value in METHODS[method].items():
        monkeypatch.setattr(variance_bounds, name, value)
    monkeypatch.setattr(thresholds, "CACHED_KERNEL_POINTS", 0)
    covariance, slots, correlation = FORMS[form]
    demand = np.random.default_rng(1).random((slots, 8 // slots))
    outcomes = fixed_outcomes([0, 1, 2, 4, 5, 7, 7], np.linspace(0.1, 0.7, 7), installed)
    utility = VarianceReduction(outcomes, covariance, demand, NO_READINGS, correlation)
    bounds = bounds_of(utility, CHEAP)
    methods = {bound.method for bound in bounds}
    assert "spectral" in methods
    assert ("relaxation" in methods) == (method == "relaxation")

    matrix = covariance.dense()
    best = 0
    for plan in map(list, combinations(range(len(outcomes)), PICKS)):
        value = variance_removed(matrix, demand, *readings_of(outcomes, plan))
        best = max(best, value)
        assert all(value <= bound.constant + bound.weights[plan].sum() for bound in bounds)
        others = np.setdiff1d(range(len(outcomes)), plan[:1])
        assert value <= utility.completion_bound(np.array(plan[:1]), others, PICKS - 1) + 1e-12
    if method == "relaxation":
        assert min(bound.constant + np.sort(bound.weights)[-PICKS:].sum() for bound in bounds) < 1.3 * best


def test_an_unverified_matrix_is_factorized_before_a_bound_rests_on_it():
    def utility_of(matrix):
        covariance = Dense(matrix, verified=False)
        return VarianceReduction(fixed_outcomes(range(8), 0.1), covariance, np.ones((1, 8)), NO_READINGS)

    matrix = kernel(8).dense()
    assert [(bound.method, bound.is_rough) for bound in bounds_of(utility_of(matrix), CHEAP)] == [
        ("range", True)
    ]
    assert "relaxation" in {bound.method for bound in bounds_of(utility_of(matrix), THOROUGH)}
    with pytest.raises(CsdslError, match="not positive semidefinite"):
        bounds_of(utility_of(matrix - 0.5 * np.eye(8)), THOROUGH)
