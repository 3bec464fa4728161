"""Enumeration against a plain listing of all plans, and its recursion against the plain formulas."""

from itertools import combinations

import numpy as np
import pytest

from csdsl.core.solvers.exact.enumeration import enumerate_plans
from tests.core.toys import (
    best_level,
    is_feasible,
    plain_cost,
    plain_level,
    random_feasible_set,
    random_problems,
)
from tests.support.models import chosen, gaussian, matern, model, removed

PLACES = np.random.default_rng(0).random((30, 2))
MATRIX = matern(PLACES, PLACES, 0.3)


def test_the_best_plan_is_found_from_any_other():
    for problem, plans in random_problems(90):
        best = best_level(problem, plans)
        found = enumerate_plans(problem, plans[len(plans) // 2], max_work=1e9)
        assert found.level == pytest.approx(best)
        assert tuple(sorted(found.plan)) in plans and plain_level(problem, found.plan) == pytest.approx(best)


def test_many_plans_are_checked_as_each_is():
    for seed in range(40):
        feasible_set = random_feasible_set(np.random.default_rng(seed))
        plans = [
            plan for plan in combinations(range(8), 3) if is_feasible(feasible_set, plan[:2], minimums=False)
        ]
        checked = feasible_set.check_many(np.array(plans, int).reshape(-1, 3))
        assert checked.keep_maximums.tolist() == [
            is_feasible(feasible_set, plan, minimums=False) for plan in plans
        ]
        assert (checked.keep_maximums & checked.meet_minimums).tolist() == [
            is_feasible(feasible_set, plan) for plan in plans
        ]
        assert checked.costs == pytest.approx([plain_cost(feasible_set.pricing, plan) for plan in plans])
        for plan in combinations(np.flatnonzero(feasible_set.usable), feasible_set.free_size):
            assert is_feasible(feasible_set, plan, minimums=False)


@pytest.mark.parametrize(
    ("limits", "size", "required"),
    [("count <= 3", 3, ()), ("count <= 28", 28, ()), ('count <= 4; require s where id == "7"', 4, (7,))],
)
def test_a_small_problem_is_solved_by_default(limits, size, required):
    plan = gaussian(MATRIX, limits, noise=0.1).solve()
    plans = [list(each) for each in combinations(range(30), size) if set(required) <= set(each)]
    best = max(removed(MATRIX, each, 0.1) for each in plans)
    assert plan.value.estimate == pytest.approx(best, rel=1e-9) == plan.certificate.bound
    assert (plan.certificate.ratio, plan.certificate.method) == (1, "enumeration")


def test_without_polish_the_bound_is_still_the_best_value():
    built = gaussian(MATRIX, "count <= 5", noise=0.1)
    greedy, best = built.solve(polish=False), built.solve()
    assert greedy.value.estimate < greedy.certificate.bound == pytest.approx(best.value.estimate)
    assert greedy.certificate.ratio < 1


def test_bits_are_enumerated_beside_an_installed_sensor():
    body = """phenomenon f { kernel = matrix(given); noise = 0.5 }
        sensors old { availability = fixed(area where id == 0); installed = true }
        sensors s { availability = fixed(area where id > 0) }
        maximize information_gain(f); subject to { count <= 3 }"""
    plan = model(body, spots={"id": range(30)}, given=MATRIX).solve()

    def bits(picks):
        return np.log2(np.linalg.det(np.eye(4) + MATRIX[np.ix_(picks, picks)] / 0.25)) / 2

    assert plan.certificate.bound == pytest.approx(
        max(bits([0, *each]) for each in combinations(range(1, 30), 3))
    )
    assert plan.certificate.bound == pytest.approx(bits([0, *map(int, chosen(plan))]))


def test_too_many_plans_get_a_bound():
    assert gaussian(MATRIX, "count <= 14", noise=0.1).solve().certificate.method == "relaxation"
