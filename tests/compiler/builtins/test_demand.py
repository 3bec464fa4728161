"""Each kind of demand against a plain count, on made-up tables and on published flows."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from csdsl.compiler.builtins.demand import weights
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.demand import DEMANDS, Demand
from tests.support.tables import LINE, SITES, refused

TIME = 'time { start = "2026-06-01 08:30"; slots = 3; step = 20 min; zone = "Europe/Paris" }\n'
TRIPS = 'trips("od.csv", along: network("e.csv"))'


def demand(build, expr, spec=SITES, params=None, **files):
    goal = f"sensors p {{ availability = fixed(s) }}\nmaximize coverage(radius: 1 m, demand: {expr})"
    workspace = build(f"{spec}\n{goal}", params, **files)
    return weights(workspace, workspace.spec.goal.objective.get("demand"))


def test_columns(build):
    assert demand(build, "uniform()", SITES + TIME, s=LINE).tolist() == [[1] * 3] * 3
    assert demand(build, "poisson(s.x / 1000 + 1)").tolist() == [[1, 2, 3]]
    assert demand(build, "s.x", SITES + 'sites t = table("t.csv")', t="id\nd\n").tolist() == [
        [0, 1000, 2000, 0]
    ]
    with refused("bad-value", '"a"', "negative"):
        demand(build, "s.x - 1")
    with refused("bad-value", "0 at every site"):
        demand(build, "s.y")
    with refused("bad-cell", "line 3"):
        demand(build, "s.n", s="id,n\na,1\nb,\n")


def test_tables_by_slot_and_by_time_of_day(build):
    assert demand(build, '"d.csv"', s=LINE, d="site,value\nc,2\na,1\n").tolist() == [[1, 0, 2]]
    hourly = "site,time,value\na,07:00,9\na,08:00,2\na,09:00,4\nb,09:00,6\n"
    assert demand(build, '"d.csv"', SITES + TIME, d=hourly).tolist() == [[2, 0, 0], [3, 3, 0], [4, 6, 0]]
    assert demand(build, '"d.csv"').tolist() == [[5, 2, 0]]
    dated = "site,time,value\na,2026-06-01T06:30Z,1\nb,2026-06-01T07:15Z,2\nb,2026-05-31T06:30Z,7\n"
    assert demand(build, '"d.csv"', SITES + TIME, d=dated).tolist() == [[1, 0, 0], [0, 0, 0], [0, 2, 0]]
    with refused("duplicate", "line 3"):
        demand(build, '"d.csv"', d="site,value\na,2\na,1\n")


def test_a_route_counts_once_at_a_site(build):
    assert demand(build, 'routes("r.csv")', s=LINE, r="route,site\n1,a\n1,b\n1,a\n2,b\n").tolist() == [
        [1, 2, 0]
    ]


def test_points_follow_the_plain_formula(build):
    events = np.random.default_rng(0).uniform(-500, 2500, (200, 2))
    text = pd.DataFrame(events, columns=["x", "y"]).to_csv(index=False)
    squares = ((events[:, None] - [[0, 0], [1000, 0], [2000, 0]]) ** 2).sum(axis=2)
    found = demand(build, 'points("p.csv", bandwidth: 300 m)', s=LINE, p=text)
    assert found[0] == pytest.approx(np.exp(-squares / 2 / 300**2).sum(axis=0))
    timed = "x,y,time\n0,0,2026-05-01 08:31\n0,0,2026-05-02 08:40\n2000,0,2026-05-09 09:10\n"
    found = demand(build, 'points("p.csv", bandwidth: 10 m)', SITES + TIME, p=timed)
    assert found.tolist() == [[2, 0, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("directed", [False, True])
def test_trips_follow_the_paths_of_networkx(build, directed):
    draw = np.random.default_rng(1)
    graph = nx.gnm_random_graph(15, 40, seed=2, directed=directed)
    nx.set_edge_attributes(graph, {edge: draw.random() for edge in graph.edges}, "length")
    trips = pd.DataFrame(draw.integers(15, size=(60, 3)), columns=["origin", "destination", "trips"])
    nodes, links = np.zeros(15), dict.fromkeys(graph.edges, 0)
    for origin, destination, count in trips.to_numpy():
        if nx.has_path(graph, origin, destination):
            path = nx.shortest_path(graph, origin, destination, weight="length")
            nodes[path] += count
            for link in pairwise(path):
                links[link if link in links else link[::-1]] += count
    call, od = 'trips("od.csv", along: network(e))', trips.to_csv(index=False)
    spec = 'param e = "x"\nsites s = table({})'
    assert demand(build, call, spec.format("e"), {"e": graph}, od=od)[0] == pytest.approx(nodes)
    listed = "id,from,to\n" + "".join(f"l{k},{tail},{head}\n" for k, (tail, head) in enumerate(links))
    assert demand(build, call, spec.format('"s.csv"'), {"e": graph}, s=listed)[0].tolist() == [
        *links.values()
    ]


def test_directions_are_read_from_the_edge_table(build):
    files = {"s": LINE, "od": "from,to,trips\nc,a,5\n"}
    ring = "from,to,length\na,b,1\nb,c,1\na,c,1\n"
    assert demand(build, TRIPS, e=ring, **files).tolist() == [[5, 0, 5]]
    assert demand(build, TRIPS, e=ring + "b,a,1\nc,b,1\n").tolist() == [[5, 5, 5]]
    with refused("ambiguous", "oneway"):
        demand(build, TRIPS, e=ring + "b,a,1\n")
    assert demand(build, TRIPS, e="from,to,length,oneway\na,b,1,no\nb,c,1,no\na,c,1,yes\n").tolist() == [
        [5] * 3
    ]


def test_anaheim_trips_resemble_the_published_flows(build, real_data):
    folder = real_data("data/net_anaheim")
    edges = pd.read_csv(folder / "edges.csv")
    published = real_data("data/as_published/anaheim_links.geojson")

    def correlation(sites, network, flows):
        call = f'trips("{folder}/od.csv", along: network({network}))'
        return np.corrcoef(demand(build, call, f'sites s = table("{sites}")')[0], flows)[0, 1]

    by_length, by_time = f'"{folder}/edges.csv"', f'table("{folder}/edges.csv", length: "free_flow_min")'
    node_flows = pd.read_csv(folder / "sites.csv")["demand"]
    found = [
        correlation(published, by_length, edges["flow"]),
        correlation(published, by_time, edges["flow"]),
        correlation(folder / "sites.csv", by_length, node_flows),
        correlation(folder / "sites.csv", by_time, node_flows),
    ]
    assert found == pytest.approx([0.65, 0.99, 0.39, 0.93], abs=0.02)


@pytest.mark.parametrize("entry", DEMANDS, ids=lambda entry: entry.name)
def test_each_demand_is_built(entry):
    assert entry.load(entry.builder, None).__name__ == f"build_{entry.name}"
    assert "table" in entry.parameters or not entry.from_positions


def test_a_demand_that_is_declared_and_not_built_is_refused(build, monkeypatch):
    monkeypatch.setitem(BUILTINS, "tides", Demand(name="tides", doc="", parameters={}, from_positions=False))
    with refused("unsupported", "`tides` is declared"):
        demand(build, "tides()", s=LINE)
