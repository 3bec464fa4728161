"""The nearest-landing bound against the expected value of every plan, summed over all landings."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.sparse import csr_array

from csdsl.core.constraints.relaxation import LinearRelaxation
from csdsl.core.linalg.covariance import Dense, Kronecker
from csdsl.core.objectives.gaussian.nearest_landing import bound as nearest_landing
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Effort
from tests.core.toys import at_most
from tests.support.gaussian import NO_READINGS, kernel, readings_of, variance_removed
from tests.support.models import model

N_CANDIDATES = 5


def random_case(seed):
    """Six points in one slot or two, each read with any of several noises, and one installed moving sensor or none."""
    random = np.random.default_rng(seed)
    factor = random.normal(size=(6, random.choice([2, 8])))
    n_slots, covariance = [
        (1, kernel(6, random.choice([0.2, 1]), seed)),
        (1, Dense(factor @ factor.T)),
        (2, Kronecker(np.array([[1, 0.7], [0.7, 1]]), kernel(3, 0.5, seed))),
    ][seed % 3]
    noises = random.choice([0.02, 0.1, 0.3, 0.5, 1, 3], random.choice([1, 2, 6]), replace=False)
    chance = np.zeros((N_CANDIDATES + seed % 2, 6 * len(noises)))
    for row in chance:
        n_places = random.integers(1, 4)
        row[random.choice(len(row), n_places, replace=False)] = random.dirichlet(np.ones(n_places))
        row *= random.choice([1, 1, 0.6])
    readings = np.tile(np.arange(6), len(noises))[:, None]
    installed = np.array([0] if seed % 5 == 0 else [], int)
    outcomes = Outcomes(csr_array(chance), readings, np.repeat(noises, 6), N_CANDIDATES, installed)
    return covariance, random.random((n_slots, 6 // n_slots)), outcomes


def expected_value(covariance, demand, outcomes, plan):
    ways = [list(zip(*outcomes.choices(row), strict=True)) for row in (*plan, *outcomes.installed_rows)]
    return sum(
        np.prod([chance for _, chance in landed])
        * variance_removed(
            covariance.dense(), demand, *readings_of(outcomes, [outcome for outcome, _ in landed])
        )
        for landed in product(*ways)
    )


@pytest.mark.parametrize("single_precision", [False, True])
@pytest.mark.parametrize("max_points", [2, 20])
def test_no_plan_exceeds_it(monkeypatch, single_precision, max_points):
    monkeypatch.setattr(nearest_landing, "_DOUBLE_PRECISION_POINTS", 0 if single_precision else 100)
    monkeypatch.setattr(nearest_landing, "_DETAILS", [nearest_landing.Detail(max_points, 5, 1, 3, 8)])
    slacks = []
    for seed in range(
        100 * max_points + 15 * single_precision, 100 * max_points + 15 * single_precision + 15
    ):
        covariance, demand, outcomes = random_case(seed)
        utility = VarianceReduction(outcomes, covariance, demand, NO_READINGS)
        relaxation = LinearRelaxation(at_most(2, N_CANDIDATES))
        bound = utility.chance_bound(outcomes, (0, 1), relaxation, Effort(1e9, is_thorough=True))
        for plan in (each for size in range(4) for each in combinations(range(N_CANDIDATES), size)):
            limit = bound.constant + bound.weights[list(plan)].sum()
            slacks.append(limit - expected_value(covariance, demand, outcomes, plan))
    assert 0 <= min(slacks) < 0.05


def test_it_sees_the_gaps_that_chance_leaves():
    random = np.random.default_rng(0)
    places = random.random((150, 2)) * 4_000
    chances = {"sensor": np.arange(40).repeat(150), "site": np.tile(np.arange(150), 40), "p": 1 / 150}
    body = """phenomenon f { kernel = matern(nu: 1.5, length: 600 m, sd: 1); noise = 0.3 }
        sensors s { availability = probabilities(chances) }
        maximize variance_reduction(f); subject to { count <= 15 }"""
    built = model(body, spots={"id": range(150), "x": places[:, 0], "y": places[:, 1]}, chances=chances)
    plan = built.solve(certify=True, polish=False)
    # All sensors are alike, so every full plan is the best.
    assert plan.certificate.method == "nearest landing" and plan.value.low < plan.certificate.bound
    assert plan.certificate.ratio > 0.8 and not plan.certificate.can_tighten
