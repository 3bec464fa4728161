"""Rounding the relaxation against enumeration."""

import numpy as np
import pytest

from csdsl.core.problem import Problem
from csdsl.core.solvers.polish.rounding import relax_and_round
from csdsl.runtime import thresholds
from tests.core.toys import BestScore, at_most, best_level, plain_level, random_problems, random_scores

# Candidates 0 and 1 cover five of the six targets, and 2 and 3 all of them. No single swap leads from one to the other.
TRAP = [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0], [0, 0, 0, 1]]


def rounded(problem, plan, is_thorough=False, polish=tuple):
    return relax_and_round(problem, plan, problem.objective.function(plan), is_thorough, polish)


def test_the_plan_gets_no_worse_and_the_bound_holds():
    for problem, plans in random_problems(25, linear=True):
        plan, bound = rounded(problem, plans[-1])
        assert plan in plans
        assert plain_level(problem, plan) >= plain_level(problem, plans[-1])
        assert bound >= best_level(problem, plans) - 1e-9


def test_rounding_leaves_a_local_optimum():
    problem = Problem(BestScore(TRAP, linear=True), at_most(2, size=4))
    assert rounded(problem, (0, 1)) == ((2, 3), pytest.approx(6))
    assert rounded(problem, (0, 1), polish=None) == ((0, 1), pytest.approx(6))


def test_a_large_relaxation_is_solved_only_on_request_and_never_rounded(monkeypatch):
    monkeypatch.setattr(thresholds, "ROUNDING_MAX_STEP_COST", 0)
    problem = Problem(BestScore(TRAP, linear=True), at_most(2, size=4))
    assert rounded(problem, (0, 1)) == ((0, 1), None)
    assert rounded(problem, (0, 1), is_thorough=True) == ((0, 1), pytest.approx(6))


def test_a_wider_core_finds_the_best_plans_that_the_first_one_lacks(monkeypatch):
    problems = [
        Problem(
            BestScore(random_scores(np.random.default_rng(seed), 12, 30, 0.3), linear=True),
            at_most(2, size=12),
        )
        for seed in range(20)
    ]
    widened = [plain_level(problem, rounded(problem, ())[0]) for problem in problems]
    pairs = [(first, second) for first in range(12) for second in range(first)]
    assert widened == pytest.approx([best_level(problem, pairs) for problem in problems], rel=1.2e-3)
    monkeypatch.setattr(thresholds, "ROUNDING_WIDEN_MAX_CORE", 0)
    assert sum(plain_level(problem, rounded(problem, ())[0]) for problem in problems) < sum(widened)
