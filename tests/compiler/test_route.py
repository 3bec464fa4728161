"""Solvers, guarantees and numbers of scenarios, on problems that need no spec."""

from types import SimpleNamespace

import numpy as np
import pytest

import csdsl
from csdsl.compiler.route import SearchSize, route
from csdsl.core.constraints.classify import classify
from csdsl.core.goals import Cover
from csdsl.core.problem import Problem
from csdsl.language.ir import SolveSettings
from tests.core.toys import SIZE, BestScore, at_most, count, knapsack

PRICES = np.arange(1, SIZE + 1)
COUNT = at_most(3)


def routed(feasible_set=COUNT, facts=None, verdict="proved", on_average=False, problem=None, **options):
    """Return the route for an additive objective. `facts` overrides what it says of itself."""
    objective = BestScore(np.eye(feasible_set.size))
    vars(objective).update(facts or {})
    return route(
        Problem(objective, feasible_set, **(problem or {})),
        feasible_set,
        classify(feasible_set, np.arange(feasible_set.size)),
        SimpleNamespace(verdict=verdict, on_average=on_average),
        SolveSettings(**options),
        SearchSize(feasible_set.max_size),
    )


@pytest.mark.parametrize(
    ("feasible_set", "solver", "factor", "threshold_budget"),
    [
        (at_most(SIZE), "greedy", 1, None),
        (COUNT, "greedy", 19 / 27, None),
        (COUNT.with_constraint(count([0, 1], upper=1)), "matroid_greedy", 1 / 2, None),
        (knapsack(PRICES, 9), "celf", 1 / 2, None),
        (
            knapsack(PRICES, 9, count([0, 1], upper=1), count([3], lower=1, kind="require")),
            "matroid_greedy",
            1 / 4.2,
            5,
        ),
    ],
)
def test_each_class_has_its_solver_and_factor(feasible_set, solver, factor, threshold_budget):
    chosen = routed(feasible_set)
    assert chosen.config.solver == solver
    assert (chosen.guarantee.factor, chosen.guarantee.slack) == (pytest.approx(factor), 0)
    assert chosen.config.passes.threshold_budget == pytest.approx(threshold_budget)
    assert chosen.config.search.precise


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"solver": "random"}, "random"),
        ({"facts": {"has_worst": True}}, "`worst`"),
        ({"facts": {"monotone": False}}, "not monotone"),
        ({"verdict": "unknown"}, "proof of submodularity"),
        ({"problem": {"goal": Cover(2)}}, "cost in the goal"),
        ({"feasible_set": COUNT.with_constraint(count([0, 1], lower=1))}, "a minimum count"),
        ({"on_average": True}, "of the expectation"),
        ({"facts": {"n_sampled_means": 1, "additive": False}}, "sums of expectations"),
        ({"facts": {"why_inexact": lambda: "the gains are rough"}}, "rough"),
        ({"facts": {"n_sampled_means": 1, "step_cost": 1e9}}, "slack of 16 scenarios"),
    ],
)
def test_each_failed_premise_voids_the_guarantee(change, reason):
    chosen = routed(**change)
    assert chosen.guarantee is None
    assert reason in chosen.why_no_guarantee


def test_a_fast_search_checks_its_factor_and_a_proven_one_draws_enough():
    fast = routed(facts={"n_sampled_means": 1})
    assert fast.config.search.stratified
    assert fast.config.factor == fast.guarantee.factor
    proven = routed(facts={"n_sampled_means": 1}, search="proven", epsilon=0.05)
    assert not proven.config.search.stratified
    assert proven.config.factor is None
    assert proven.guarantee.slack == pytest.approx(0.05 * SIZE, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feasible_set": knapsack(PRICES, 9), "solver": "greedy"}, "these constraints are: knapsack"),
        ({"problem": {"goal": Cover(2)}, "solver": "celf"}, "count, with cost in the goal"),
        ({"facts": {"n_sampled_means": 1}, "solver": "exact"}, "fixed and always answer"),
        ({"feasible_set": at_most(3, size=401), "solver": "exact"}, "400 possible probes"),
    ],
)
def test_a_solver_that_cannot_take_the_problem_is_refused(change, message):
    with pytest.raises(csdsl.CsdslError, match=message):
        routed(**change)


def test_a_more_general_solver_may_be_asked_for():
    assert routed(solver="supermodular_cost").config.solver == "supermodular_cost"
