"""Whole searches against plain greedy and the plain formula."""

from itertools import product

import numpy as np
import pytest

from csdsl.core.problem import Sampling
from csdsl.runtime import thresholds
from tests.support.models import chosen, gaussian, matern, model, removed


def plain_greedy(matrix, count, noise):
    left, picks = matrix.copy(), []
    for _ in range(count):
        gains = np.einsum("ij,ij->i", left, left) / (left.diagonal() + noise)
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        left -= np.outer(left[picks[-1]], left[picks[-1]] / (left[picks[-1], picks[-1]] + noise))
    return picks


def test_single_precision_products_pick_as_double_precision_does():
    places = np.random.default_rng(0).random((3200, 2))
    matrix = matern(places, places, 0.2)
    plan = gaussian(matrix, "count <= 25", 0.1).solve(polish=False, certify=False)
    assert list(map(int, chosen(plan))) == plain_greedy(matrix, 25, 0.1)


def test_single_precision_products_allow_for_installed_sensors():
    places = np.random.default_rng(0).random((4200, 2)) * 5000
    body = """phenomenon f { kernel = matern(nu: 1.5, length: 1 km, sd: 1); noise = 0.3 }
        sensors s { availability = fixed(area) }
        sensors old { availability = fixed(area where id < 5); installed = true }
        maximize variance_reduction(f); subject to { count <= 6 }"""
    spots = {"id": range(4200), "x": places[:, 0], "y": places[:, 1]}
    plan = model(body, spots=spots).solve(polish=False, certify=False)
    matrix = matern(places, places, 1000)
    left = matrix - matrix[:, :5] @ np.linalg.solve(matrix[:5, :5] + 0.09 * np.eye(5), matrix[:5])
    assert list(map(int, chosen(plan))) == plain_greedy(left, 6, 0.09)


def test_few_snapshots_give_the_plan_of_their_full_covariance():
    snapshots = np.random.default_rng(1).normal(size=(12, 90)).cumsum(axis=1)
    sample = np.cov(snapshots.T)
    matrix = 0.9 * sample + 0.1 * np.diag(sample.diagonal())
    body = """phenomenon f { history = past; kernel = empirical(shrink: 0.1); noise = 1 }
        sensors s { availability = fixed(area) }
        maximize variance_reduction(f); subject to { count <= 8 }"""
    plan = model(body, spots={"id": range(90)}, past=snapshots).solve(polish=False)
    picks = plain_greedy(matrix, 8, 1)
    assert list(map(int, chosen(plan))) == picks
    assert plan.value.estimate == pytest.approx(removed(matrix, picks, 1))


@pytest.mark.parametrize("merged_sites", [100, 10_000])
@pytest.mark.parametrize(
    "pools", ["", "sensors old { availability = fixed(area where id < 20); installed = true }"]
)
def test_a_large_maps_sparsified_kernel_picks_well_and_never_sets_the_value(monkeypatch, merged_sites, pools):
    generator = np.random.default_rng(2)
    places, demand = generator.random((900, 2)) * 3000, generator.lognormal(size=900)
    spots = {"id": range(900), "x": places[:, 0], "y": places[:, 1], "users": demand}
    body = f"""phenomenon f {{ kernel = matern(nu: 1.5, length: 150 m, sd: 1); noise = 0.3 }}
        sensors s {{ availability = fixed(area) }}; {pools}
        maximize variance_reduction(f, demand: area.users); subject to {{ count <= 30 }}"""
    exact = model(body, spots=spots).solve()
    monkeypatch.setattr(thresholds, "DENSE_SEARCH_SITES", 500)
    monkeypatch.setattr(thresholds, "CACHED_KERNEL_POINTS", 500)
    monkeypatch.setattr(thresholds, "COARSE_CELLS", merged_sites)
    monkeypatch.setattr(thresholds, "LEAST_BOUND_WORK", 0)
    plan = model(body, spots=spots).solve()
    picks = [*map(int, chosen(plan)), *range(20 * bool(pools))]
    assert plan.value.estimate == pytest.approx(removed(matern(places, places, 150), picks, 0.09, demand))
    assert plan.value.estimate > 0.995 * exact.value.estimate
    assert plan.certificate.bound >= exact.value.estimate


def test_every_swap_at_once_equals_each_swap_by_itself():
    generator = np.random.default_rng(4)
    places, demand, plan = generator.random((30, 2)), generator.random(30), [3, 9, 14, 20, 27]
    matrix = matern(places, places, 0.3)
    table = gaussian(matrix, "count <= 5", 0.1, demand)._compiled.objective.swaps(tuple(plan), Sampling())
    assert table.value == pytest.approx(removed(matrix, plan, 0.1, demand))
    for place, other in product(range(5), np.setdiff1d(range(30), plan)):
        swapped = removed(matrix, [*plan[:place], other, *plan[place + 1 :]], 0.1, demand)
        assert table.value + table.changes[place, other] == pytest.approx(swapped, abs=1e-5)


def test_a_large_map_with_a_nugget_reads_its_heavy_sites(monkeypatch):
    generator = np.random.default_rng(5)
    places, demand = generator.random((900, 2)) * 3000, generator.lognormal(0, 2, 900)
    spots = {"id": range(900), "x": places[:, 0], "y": places[:, 1], "users": demand}
    body = """phenomenon f { kernel = matern(nu: 1.5, length: 1 km, sd: 1) + white(sd: 0.6); noise = 0.2 }
        sensors s { availability = fixed(area) }
        maximize variance_reduction(f, demand: area.users); subject to { count <= 20 }"""
    exact = model(body, spots=spots).solve(certify=False)
    for name, value in {"DENSE_SEARCH_SITES": 500, "CACHED_KERNEL_POINTS": 500, "COARSE_CELLS": 200}.items():
        monkeypatch.setattr(thresholds, name, value)
    monkeypatch.setattr(thresholds, "COARSE_NEIGHBOURS", 50)
    merged = model(body, spots=spots).solve(certify=False)
    matrix = matern(places, places, 1000) + 0.36 * np.eye(900)
    assert merged.value.estimate > removed(matrix, np.argsort(-demand)[:20], 0.04, demand)
    assert merged.value.estimate > 0.998 * exact.value.estimate
