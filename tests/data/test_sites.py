import networkx as nx
import numpy as np
import pandas as pd
import pytest

from tests.support.tables import LINE, SITES, refused

GIVEN = 'param given = "none.csv"\nsites s = table(given)'


def test_declarations_add_up_and_must_not_clash(build):
    spec = SITES + 'sites t = table("t.csv")'
    sites = build(spec, s=LINE, t="id\nd\n").sites
    assert sites.index(["d", "a", "z"]).tolist() == [3, 0, -1]
    with refused("bad-coordinates", '"d"'):
        sites.positions(None)
    with refused("duplicate", "s.csv", "t.csv"):
        len(build(spec, t="id\nb\n").sites)
    with refused("bad-coordinates", "degrees with metres"):
        build(spec, t="id,lat,lon\nd,1,2\n").sites.positions(None)


def test_distance_is_the_chord(build):
    positions = build(SITES, s="id,lat,lon\na,0,10\nb,0,100\nc,90,0\n").sites.positions(None)
    assert np.linalg.norm(positions[0] - positions[1:], axis=1) == pytest.approx([6371008.8 * 2**0.5] * 2)


@pytest.mark.parametrize(
    ("content", "code", "word"),
    [
        ("id,lat,lon\na,-122.3352,47.6\n", "bad-coordinates", "swapped"),
        ("id,lat,lon\na,5273352,550000\n", "bad-coordinates", "metres"),
        ("id,x,y\na,-122.3352,47.61\nb,-122.31,47.62\n", "ambiguous", "lon:"),
        ("id,lat,lon\na,47.3352N,1\n", "bad-cell", "line 2"),
    ],
)
def test_wrong_coordinates_are_refused_and_not_shown(build, content, code, word):
    with refused(code, word) as caught:
        build(SITES, s=content).sites.positions(None)
    assert "3352" not in str(caught.value).replace(str(caught.value.diagnostics[0].span.file), "")


def test_sites_a_millimetre_apart_are_metres(build):
    content = "id,x,y\n" + "".join(f"s{k},{k / 1000},0\n" for k in range(20))
    assert build(SITES, s=content).sites.positions(None)[-1, 0] == 0.019


def test_sites_from_python(build):
    assert list(build(GIVEN, {"given": np.array([[0.0, 0], [3, 4]])}).sites.ids) == ["0", "1"]
    frame = pd.DataFrame({"lat": [1.0, 2], "lon": [3.0, 4]}, index=["p", "q"])
    assert list(build(GIVEN, {"given": frame}).sites.ids) == ["p", "q"]
    assert list(build(GIVEN, {"given": frame.assign(id=[7.0, 8.0])}).sites.ids) == ["7", "8"]
    assert list(build(GIVEN, {"given": nx.path_graph(2)}).sites.ids) == ["0", "1"]


def test_seattle_needs_no_coordinates(build, real_data):
    folder = real_data("data/seattle_loops")
    workspace = build(f'sites s = table("{folder}/sites.csv")')
    assert (~workspace.sites.coordinates.known).sum() == 45
    assert workspace.history(folder / "history.csv.gz").values.shape == (720, 323)
