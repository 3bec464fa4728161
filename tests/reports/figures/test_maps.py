"""The layout and the colour scales of maps. All data is made up."""

import numpy as np
import pytest

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT, PLANAR
from csdsl.reports.figures.backdrop import node_positions
from csdsl.reports.figures.colours import ColourScale
from csdsl.reports.figures.maps import SiteMap
from csdsl.reports.figures.overlay import Markers, overlay
from csdsl.reports.figures.squares import SquareGrid


def test_a_map_is_whole_across_the_date_line():
    site_map = SiteMap(Coordinates(np.array([[179.9, 60], [-179.9, 60], [np.nan, np.nan]]), LON_LAT))
    assert site_map.extent == pytest.approx([11_119.5, 0], abs=1) and list(site_map.located) == [0, 1]


def test_a_large_map_needs_values_at_few_of_its_sites():
    positions = np.random.default_rng(0).uniform(0, 9000, (60_000, 2))
    site_map = SiteMap(Coordinates(positions, PLANAR))
    assert site_map.has_squares and 15_000 < len(site_map.representatives) <= 141**2


def test_only_a_robust_scale_ignores_a_far_value():
    values = np.append(np.linspace(1, 2, 200), [1000, np.nan])
    assert ColourScale.spanning("", "Blues", values, None)[2:] == (1, 1000)
    assert ColourScale.robust("", "Blues", values, 0)[2:] == (0, pytest.approx(2, abs=0.05))


def test_equal_values_get_a_scale_of_some_length():
    assert ColourScale.robust("", "Blues", np.full(3, 5.0), None)[2:] == (5, 10)


def test_a_grid_is_drawn_in_its_own_cells_and_scattered_sites_are_not():
    cells = np.array([[0, 0], [1, 0], [3, 0], [0, 1], [2, 2]])
    grid = SquareGrid.of_cells(cells * [40.0, 25.0] + 1000)
    assert grid.extent == (980, 1140, 987.5, 1062.5)
    assert grid.means(np.arange(5.0))[cells[:, 1], cells[:, 0]].tolist() == [0, 1, 2, 3, 4]
    assert SquareGrid.of_cells(np.random.default_rng(0).uniform(0, 100, (30, 2))) is None


def test_nodes_are_found_from_the_middles_of_their_links():
    nodes = np.array([[0.0, 0], [1000, 0], [1000, 800], [0, 900], [2000, 0]])
    links = np.array([[0, 1], [1, 2], [2, 0], [2, 3], [3, 0], [1, 4]])
    assert node_positions(links, nodes[links].mean(axis=1)) == pytest.approx(nodes, abs=5)


def test_symbols_lie_over_their_sites_and_names_cover_nothing():
    positions = np.random.default_rng(1).uniform(0, 5000, (30, 2))
    frame = SiteMap(Coordinates(positions, PLANAR)).frame
    names = [f"Station {number}" for number in range(30)]
    laid = overlay(frame, [Markers("new", "New", positions, names, names)])
    symbols = np.array([symbol[:2] for symbol in laid.groups[0].symbols])
    (west, _), (east, north) = frame.corners
    assert symbols == pytest.approx(
        (positions - [west, north]) * [1, -1] * laid.width / (east - west), abs=0.06
    )
    middles = np.array([name[:2] for name in laid.names])
    assert len(middles) > 20 and len(middles) + laid.n_unnamed == 30
    assert not (np.abs(middles[:, None] - symbols) < [30, 10]).all(axis=2).any()
    assert (np.abs(middles[:, None] - middles) < [55, 11]).all(axis=2).sum() == len(middles)
