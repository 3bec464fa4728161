"""The walk against all plans of small problems."""

import numpy as np

from csdsl.core.problem import Sampling
from csdsl.core.solvers.greedy.search import Search, SearchPasses
from csdsl.core.solvers.polish.walk.rounds import walk
from tests.core.toys import best_level, plain_level, random_problems


def test_from_any_plan_it_stays_feasible_and_nearly_always_finds_the_best():
    is_best = []
    for problem, plans in random_problems(45):
        start = plans[len(plans) // 2]
        result = walk(Search(problem, Sampling(), SearchPasses()), start, max_steps=400)
        assert tuple(sorted(result)) in plans
        assert plain_level(problem, result) >= plain_level(problem, start)
        is_best.append(plain_level(problem, result) >= best_level(problem, plans) - 1e-9)
    assert np.mean(is_best) > 0.95
