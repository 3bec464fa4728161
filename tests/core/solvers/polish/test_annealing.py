"""Annealing against its start and the best plan."""

import numpy as np
import pytest

from csdsl.core.goals import Cover
from csdsl.core.problem import Problem, Sampling
from csdsl.core.solvers.polish.annealing import anneal
from tests.core.toys import BestScore, at_most, count, is_feasible
from tests.support.models import gaussian, matern

RISING = BestScore(np.diag(np.arange(1, 11)))
WORST_FIVE = (0, 1, 2, 3, 4)


def test_unhindered_swaps_reach_the_best_plan():
    annealed = anneal(Problem(RISING, at_most(5, size=10)), WORST_FIVE, Sampling())
    assert (sorted(annealed.plan), annealed.settled) == ([5, 6, 7, 8, 9], True)


def test_required_and_banned_probes_stay_as_they_are():
    feasible_set = (
        at_most(5, size=10).with_constraint(count([0], 10, lower=1)).with_constraint(count([9], 10, upper=0))
    )
    assert sorted(anneal(Problem(RISING, feasible_set), WORST_FIVE, Sampling()).plan) == [0, 5, 6, 7, 8]


def test_a_cap_that_refuses_a_swap_leaves_the_plan_unsettled():
    feasible_set = at_most(5, size=10).with_constraint(count([7, 8, 9], 10, upper=1))
    annealed = anneal(Problem(RISING, feasible_set), WORST_FIVE, Sampling())
    assert is_feasible(feasible_set, annealed.plan)
    assert RISING.total(annealed.plan) > RISING.total(WORST_FIVE)
    assert not annealed.settled


def test_a_target_is_left_to_local_search():
    problem = Problem(RISING, at_most(5, size=10), Cover(3))
    assert anneal(problem, WORST_FIVE, Sampling()) == (WORST_FIVE, False)


@pytest.mark.parametrize(
    "limits", ["", "count per kind <= 10", 'require s where id == "0"; count(s where kind == 1) >= 25']
)
def test_annealing_raises_the_value_within_the_limits(limits):
    places = np.random.default_rng(5).random((400, 2))
    built = gaussian(
        matern(places, places, 0.15), f"count <= 40; {limits}", 0.1, kind=(places[:, 0] ** 2 * 5) // 1
    )
    plain = built.solve(polish=False, certify=False)
    polished = built.solve(certify=False)
    assert built.validate(polished).ok
    assert polished.value.estimate > plain.value.estimate + 0.003
