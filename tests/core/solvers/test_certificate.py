"""Certificates against the best plan by enumeration."""

import numpy as np
import pytest

from csdsl.core.constraints.relaxation import LinearRelaxation
from csdsl.core.goals import Cover, Maximize
from csdsl.core.problem import Effort, Problem
from csdsl.core.solvers.certificate import certify
from tests.core.toys import BestScore, at_most, best_level, knapsack, random_problems

ADDITIVE = BestScore(np.diag([6, 4, 1]))


def bound_near(problem, plan):
    return certify(
        problem, problem.exact_incumbent(plan), LinearRelaxation(problem.feasible_set), Effort(1e9)
    )


def test_the_bound_holds_from_any_plan():
    for problem, plans in random_problems(40):
        best = best_level(problem, plans)
        for plan in (plans[0], plans[-1]):
            assert bound_near(problem, plan).level >= best - 1e-9


@pytest.mark.parametrize(("goal", "level"), [(Maximize(), 10), (Maximize(cost_weight=1), 6), (Cover(8), -3)])
def test_for_additive_values_the_online_bound_is_the_fractional_optimum(goal, level):
    bound = bound_near(Problem(ADDITIVE, knapsack([2, 2, 2], 4), goal, submodular=True), (0, 1))
    assert (bound.level, bound.method) == (pytest.approx(level, abs=1e-5), "online")


def test_a_target_out_of_reach_is_proved_so():
    assert bound_near(Problem(ADDITIVE, at_most(1, size=3), Cover(7), submodular=True), (0,)).level == -np.inf


def test_without_submodularity_only_the_range_is_left():
    bound = bound_near(Problem(ADDITIVE, at_most(2, size=3)), (0, 1))
    assert (bound.level, bound.method) == (11, "range")
