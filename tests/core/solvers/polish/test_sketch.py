"""The sketch against plain formulas and all plans of small problems, and on a packing whose best plan is known."""

import numpy as np
import pytest

from csdsl.core.problem import Problem, Sampling
from csdsl.core.solvers.greedy.search import Search, SearchPasses
from csdsl.core.solvers.polish.sketch.model import Sketch
from csdsl.core.solvers.polish.sketch.overlaps import LandmarkOverlaps, MeasuredOverlaps
from csdsl.core.solvers.polish.sketch.tally import Tally
from csdsl.core.solvers.polish.sketch.trials import improve_by_sketch
from csdsl.runtime import thresholds
from tests.core.toys import BestScore, at_most, best_level, plain_cost, plain_level, random_problems
from tests.support.models import model


def search_of(problem):
    return Search(problem, Sampling(), SearchPasses())


def coverage(covers):
    size = covers.shape[1]
    return search_of(Problem(BestScore(covers), at_most(size, size)))


def test_landmarks_that_span_the_targets_give_every_overlap_of_coverage():
    covers = (np.random.default_rng(0).random((5, 30)) < 0.5).astype(float)
    overlaps = LandmarkOverlaps(coverage(covers), 20, np.random.default_rng(0))
    assert np.vstack([overlaps.of(probe) for probe in range(30)]) == pytest.approx(
        covers.T @ covers, abs=1e-3
    )


def test_the_value_is_exact_where_probes_overlap_only_in_pairs():
    covers = np.zeros((12, 4))
    for probe, (first, end) in enumerate([(0, 4), (2, 6), (6, 9), (8, 12)]):
        covers[first:end, probe] = 1
    search = coverage(covers)
    tally = Tally(search.greedy, sketch := Sketch(MeasuredOverlaps(search), (0, 1, 2)))
    for probe in range(4):
        tally.add(probe)
        covered = covers[:, : probe + 1].any(axis=1).sum()
        assert sketch.values(tally.probes, np.exp(tally.log_gains)) == pytest.approx([covered], abs=1e-4)


def test_a_tally_follows_the_cost_and_what_would_break_a_maximum():
    random = np.random.default_rng(0)
    for problem, plans in random_problems(60):
        feasible_set = problem.feasible_set
        if feasible_set.has_minimums or not problem.goal.priced or len(feasible_set.budgets):
            continue
        search = search_of(problem)
        tally = Tally(search.greedy, Sketch(MeasuredOverlaps(search), ()))
        for index in random.integers(len(plans), size=5):
            while tally.probes:
                tally.remove(random.integers(len(tally.probes)))
            for probe in plans[index]:
                tally.add(probe)
            assert tally.cost == pytest.approx(plain_cost(feasible_set.pricing, plans[index]))
            if len(plans[index]) < feasible_set.max_size:
                fits = [tuple(sorted((*plans[index], candidate))) in plans for candidate in range(8)]
                assert ((tally.breaches < 1e-4) & (tally.is_barred == 0)).tolist() == fits


def test_from_a_poor_plan_it_stays_feasible_and_nearly_always_finds_the_best(monkeypatch):
    monkeypatch.setattr(thresholds, "SKETCH_ENTRIES", 3e6)
    is_best = []
    for problem, plans in random_problems(45):
        if (result := improve_by_sketch(search_of(problem), plans[-1], max_steps=400)) is not None:
            assert tuple(sorted(result)) in plans
            assert plain_level(problem, result) >= plain_level(problem, plans[-1])
            is_best.append(plain_level(problem, result) >= best_level(problem, plans) - 1e-9)
    assert len(is_best) > 20 and np.mean(is_best) > 0.9


def test_a_planted_packing_is_found_among_sites_that_gain_more():
    """Made-up sites in a square of 3 km. Only the 16 on a grid of 1 km fit all together, and each has least demand."""
    grid = 1_000.0 * np.argwhere(np.ones((4, 4)))
    places = np.vstack([grid, np.random.default_rng(0).uniform(0, 3_000, (200, 2))])
    spots = {"id": range(216), "x": places[:, 0], "y": places[:, 1], "people": [10] * 16 + [11] * 200}
    body = """sensors s { availability = fixed(area) }
        maximize coverage(radius: 1 m, demand: area.people); subject to { spacing(s) >= 1 km }"""
    problem = model(body, spots=spots)._compiled.problem
    greedy = search_of(problem).first_pass().plan
    assert len(greedy) < 12
    assert sorted(improve_by_sketch(search_of(problem), greedy, max_steps=1_000)) == list(range(16))
