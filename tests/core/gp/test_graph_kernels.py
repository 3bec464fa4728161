import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse.csgraph import dijkstra

from csdsl.core.gp import graph_kernels
from csdsl.core.gp.kernels import Matern, SquaredExponential
from tests.core.gp.networks import FOREST, chain, graph_of
from tests.support.covariances import assert_holds


def test_exponential_on_a_forest_uses_the_distances_themselves():
    graph = graph_of(FOREST, 9)
    lengths = np.zeros((9, 9))
    for start, end, length in FOREST[:5] + FOREST[6:7]:
        lengths[start, end] = length or 1e-7
    assert graph.is_forest
    expected = 2 * np.exp(-dijkstra(lengths, directed=False) / 4)
    assert_holds(graph_kernels.forest_exponential(graph, np.arange(9), 4, 2), expected)


def test_laplacian_kernels_match_the_matrix_formulas():
    graph = graph_of([*FOREST, (1, 2, 0.01)], 9)
    assert not graph.is_forest
    conductances = graph.matrix(1 / graph.lengths).toarray()
    operator = np.diag(conductances.sum(axis=1)) - conductances
    masses = graph.matrix(graph.lengths).toarray().sum(axis=1) / 2
    masses[masses == 0] = 1
    for build, raw in (
        (graph_kernels.free_field, np.linalg.inv(operator + np.diag(masses) / 16)),
        (graph_kernels.diffusion, expm(-8 * operator / masses[:, None]) / masses),
    ):
        raw = raw[np.ix_(graph.nodes, graph.nodes)]
        expected = 3 * raw / np.sqrt(np.outer(raw.diagonal(), raw.diagonal()))
        assert_holds(build(graph, np.arange(9), 4, 3), expected)
        assert expected[0, 6] == 0


def test_length_means_the_same_on_a_long_road():
    graph, apart = chain(401, 10), 10.0 * np.abs(np.arange(401) - 200)
    for build, profile in (
        (graph_kernels.free_field, Matern(0.5, 200, 1)),
        (graph_kernels.diffusion, SquaredExponential(200, 1)),
    ):
        found = build(graph, np.arange(401), 200, 1).rows(np.array([200]))[0]
        np.testing.assert_allclose(found, profile(apart.copy()), atol=2e-3)


def test_a_sparse_row_is_the_same_from_the_cache():
    kernel = graph_kernels.forest_exponential(chain(400, 1), np.arange(400), 1, 2)
    points = np.array([7, 200])
    first = kernel.rows(points)
    np.testing.assert_allclose(first, 2 * np.exp(-np.abs(points[:, None] - np.arange(400))), atol=1e-9)
    np.testing.assert_array_equal(kernel.rows(points), first)


@pytest.mark.parametrize("lengths_of_reach", [5.5, 1], ids=["enough", "leaking"])
def test_rows_of_heat_from_a_part_of_the_network_are_those_of_the_whole(monkeypatch, lengths_of_reach):
    monkeypatch.setattr(graph_kernels, "_HEAT_LENGTHS", lengths_of_reach)
    lengths = np.random.default_rng(0).uniform(2, 20, 500)
    graph = graph_of([(node, (node + 1) % 500, length) for node, length in enumerate(lengths)], 500)
    conductances = graph.matrix(1 / graph.lengths).toarray()
    masses = graph.degrees(graph.lengths / 2)
    raw = expm(-(60**2) / 2 * (np.diag(conductances.sum(axis=1)) - conductances) / masses[:, None]) / masses
    expected = raw / np.sqrt(np.outer(raw.diagonal(), raw.diagonal()))
    points = np.array([3, 5, 250])
    found = graph_kernels.diffusion(graph, np.arange(500), 60, 1).rows(points)
    np.testing.assert_allclose(found, expected[points], atol=1e-8)
