"""Grids, areas and networks."""

import json
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from csdsl.data import row_chunks
from csdsl.data.geo import grids
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT, METRES_PER_DEGREE
from csdsl.diagnostics import Span
from tests.support.tables import LINE, SITES, refused

GRAPH = 'param e = "e.csv"\nphenomenon f { kernel = diffusion(network(e), length: 1 km, sd: 1); noise = 1 }'


def test_a_grid_counts_rows_from_the_south_west(build):
    sites = build(
        'sites g = grid("p.csv", spacing: 10 m)', p="x,y\n105,200\n114,209\n115,200\n105,231\n,\n"
    ).sites
    assert list(sites.ids) == ["g_0_0", "g_1_0", "g_0_3"]
    assert sites.positions(None).tolist() == [[110, 205], [120, 205], [110, 235]]
    assert sites.tables["g"].numbers("count").tolist() == [2, 1, 1]


def test_a_grid_crosses_the_date_line(build):
    spec = 'sites g = grid(around("p.csv"), spacing: 1 km)'
    positions = build(spec, p="lat,lon\n-17,179.99\n-17,-179.99\n").sites.positions(None)
    assert np.linalg.norm(np.diff(positions, axis=0), axis=1) == pytest.approx([1000, 1000], rel=1e-3)


def test_grids_fill_areas_within_a_limit(build):
    assert len(build('sites g = grid(around("s.csv", margin: 500 m), spacing: 500 m)', s=LINE).sites) == 6 * 2
    triangle = json.dumps({"type": "Polygon", "coordinates": [[[0, 0], [0.1, 0], [0, 0.1], [0, 0]]]})
    spec = 'sites g = grid(region("r.json"), spacing: {})'
    assert len(build(spec.format("100 m"), r_json=triangle).sites) == pytest.approx(111.195**2 / 2, rel=0.02)
    with refused("past-limit"):
        len(build(spec.format("0.001 m")).sites)


def distances(workspace):
    network = workspace.network(workspace.spec.phenomena["f"].kernel.arguments["network"])
    return dijkstra(network.graph)[: len(workspace.sites), : len(workspace.sites)]


def test_zero_lengths_parallel_edges_junctions_and_islands(build):
    edges = "from,to,length_m\na,b,0\nb,j,5\nb,j,3\nc,j,4\nc,c,1\n"
    assert distances(build(SITES + GRAPH, s="id\na\nb\nc\nd\n", e=edges))[0].tolist() == [0, 0, 7, np.inf]


def test_links_as_sites_stand_at_their_middles(build):
    files = {"s": "id,from,to\np,1,2\nq,4,3\n", "e": "from,to,length_km\n1,2,1\n2,3,2\n3,4,4\n"}
    assert distances(build(SITES + GRAPH, **files))[0, 1] == 500 + 2000 + 2000


def test_a_networkx_graph_gives_its_own_distances(build):
    graph = nx.gnm_random_graph(12, 20, seed=1)
    nx.set_edge_attributes(graph, {edge: k % 5 for k, edge in enumerate(graph.edges)}, "weight")
    found = distances(build("sites s = table(e)\n" + GRAPH, {"e": graph}))
    expected = dict(nx.all_pairs_dijkstra_path_length(graph))
    assert found.tolist() == [[expected[a].get(b, np.inf) for b in graph] for a in graph]


@pytest.mark.parametrize("middle", [11.0, 0.0, -70.0, 180.0])
def test_occupied_squares_are_those_of_the_plain_formula(monkeypatch, middle):
    monkeypatch.setattr(row_chunks, "CHUNK_ROWS", 97)
    values = np.random.default_rng(1).normal([middle, 40], 0.02, (1_000, 2))
    metres = METRES_PER_DEGREE * np.array([np.cos(np.radians(np.median(values[:, 1]))), 1])
    squares = ((values - values.min(axis=0)) * metres // 500).astype(int)
    expected = [f"g_{column}_{row}" for column, row in squares]
    values[:, 0] = (values[:, 0] + 180) % 360 - 180
    (frame, _), square_of = grids.occupied(Coordinates(values, LON_LAT), 500, "g", Span("made up"))
    assert frame["id"][square_of].tolist() == expected
    assert dict(zip(frame["id"], frame["count"], strict=True)) == Counter(expected)
