"""Local search against all neighbours of its result."""

import numpy as np

from csdsl.core.problem import Problem, Sampling
from csdsl.core.solvers.greedy.search import Search, SearchPasses
from csdsl.core.solvers.polish.local_search import improve_locally
from tests.core.toys import BestScore, SetFunction, at_most, knapsack, plain_level, random_problems


def polished(problem, plan):
    return improve_locally(Search(problem, Sampling(), SearchPasses()), plan)


def test_no_single_drop_or_swap_improves_the_result():
    for problem, plans in random_problems(30):
        start = plans[len(plans) // 2]
        result = polished(problem, start)
        level = plain_level(problem, result)
        assert tuple(sorted(result)) in plans
        assert level >= plain_level(problem, start)
        for other in plans:
            if len(set(result) - set(other)) == 1 and len(other) <= len(result):
                assert plain_level(problem, other) <= level + 1e-9


def test_a_newcomer_takes_the_place_of_the_probe_that_left():
    problem = Problem(BestScore(np.diag([9, 1, 7, 8])), at_most(3, size=4))
    assert polished(problem, (0, 1, 2)) == (0, 3, 2)


def test_two_cheap_probes_replace_a_dear_one():
    problem = Problem(BestScore(np.diag([3, 2, 2])), knapsack([2, 1, 1], 2))
    assert polished(problem, (0,)) == (1, 2)


def test_a_pair_is_replaced_where_no_single_probe_can_be():
    def with_partners(plan):
        chosen = set(plan)
        return len(chosen) + 1.0 * ({0, 1} <= chosen) + 2.0 * ({2, 3} <= chosen)

    assert polished(Problem(SetFunction(with_partners, 4), at_most(2, size=4)), (0, 1)) == (2, 3)
