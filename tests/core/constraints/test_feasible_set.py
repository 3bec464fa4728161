"""The feasible set's answers against all subsets."""

import numpy as np
import pytest

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint, Prices
from csdsl.diagnostics import Span
from csdsl.runtime import thresholds
from tests.core.toys import (
    SIZE,
    count,
    feasible_plans,
    is_feasible,
    knapsack,
    plain_cost,
    random_feasible_set,
    subsets,
)


@pytest.fixture(params=range(25))
def feasible_set(request):
    return random_feasible_set(np.random.default_rng(request.param))


def test_feasibility_cost_and_size_agree_with_the_constraints(feasible_set):
    plans = feasible_plans(feasible_set)
    assert [plan for plan in subsets(SIZE) if feasible_set.feasible(plan)] == plans
    for plan in plans:
        assert feasible_set.cost(plan) == plain_cost(feasible_set.pricing, plan)
        assert set(feasible_set.required) <= set(plan)
        assert len(plan) <= feasible_set.max_size


def test_a_candidate_may_join_if_it_passes_no_maximum(feasible_set):
    partial_plans = {plan for plan in subsets(SIZE) if is_feasible(feasible_set, plan, minimums=False)}
    plans = set(feasible_plans(feasible_set))
    for plan in partial_plans:
        longer = [tuple(sorted((*plan, candidate))) for candidate in range(SIZE)]
        allowed = feasible_set.allowed(plan)
        assert allowed.tolist() == [each in partial_plans for each in longer]
        assert (allowed & feasible_set.completing(plan)).tolist() == [each in plans for each in longer]


def test_a_completion_is_found_whenever_there_is_one(feasible_set):
    plans = feasible_plans(feasible_set)
    for start in [(), (0,), (5,)]:
        completion = feasible_set.completion(start)
        assert (completion is not None) == any(set(start) <= set(plan) for plan in plans)
        if completion is not None:
            assert is_feasible(feasible_set, start + completion)


def test_a_trimmed_reserve_has_no_probe_to_spare(feasible_set):
    for reserve in feasible_plans(feasible_set):
        trimmed = feasible_set.trimmed((), reserve)
        assert is_feasible(feasible_set, trimmed)
        assert not any(is_feasible(feasible_set, set(trimmed) - {probe}) for probe in trimmed)


def test_the_integer_program_completes_what_the_heuristic_cannot():
    # The cheapest probe for the first minimum blocks the only one that fits the second.
    minimums = [count([0, 1], 4, lower=1), count([2, 3], 4, lower=1)]
    feasible_set = knapsack([1, 2, 3, 4], 5, *minimums, count([0, 2, 3], 4, upper=1))
    assert feasible_set.quick_completion(()) is None
    assert feasible_set.completion(()) == (1, 2)


@pytest.mark.parametrize("max_candidates", [0, np.inf])
def test_a_weighted_completion_is_the_heaviest_with_or_without_a_shortlist(monkeypatch, max_candidates):
    monkeypatch.setattr(thresholds, "COMPLETION_MAX_CANDIDATES", max_candidates)
    feasible_set = knapsack(np.ones(500), 3, count(range(250), 500, lower=2))
    weights = np.zeros(500)
    weights[[120, 240, 300, 400]] = [2, 3, 4, 9]
    assert feasible_set.completion((), weights, reserve=(0, 1)) == (120, 240, 400)


def test_rounding_does_not_break_a_budget():
    feasible_set = knapsack(np.full(4, 0.1), 0.3)
    assert feasible_set.feasible((0, 1, 2))
    assert feasible_set.max_size == 3
    assert not feasible_set.feasible((0, 0))


@pytest.mark.parametrize("seed", range(20))
def test_a_remainder_allows_and_charges_what_the_whole_set_does(seed):
    generator = np.random.default_rng(seed)
    groups = generator.integers(-1, 4, 40)
    prices = Prices(generator.random(40), groups, generator.random((groups >= 0).sum()))
    caps = LinearConstraint.grouped("count", generator.integers(-1, 6, 40), 0, 2, Span(""))
    whole = LinearFeasibleSet([caps, LinearConstraint.on_all("budget", 40, 9)], prices)
    plan = ()
    for _ in range(3):
        plan += (int(generator.choice(np.flatnonzero(whole.allowed(plan)))),)
    listed = np.setdiff1d(generator.choice(40, 25), plan)
    remainder = whole.remainder(plan, listed)
    picks = ()
    while True:
        extended = (*plan, *listed[list(picks)].tolist())
        allowed = remainder.allowed(picks)
        assert (allowed == whole.allowed(extended)[listed]).all()
        assert remainder.cost(picks) == pytest.approx(whole.cost(extended) - whole.cost(plan))
        if not allowed.any():
            break
        picks += (int(generator.choice(np.flatnonzero(allowed))),)
