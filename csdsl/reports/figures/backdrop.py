"""What lets a reader place a map: the study area, the network, lines of latitude and longitude, and a scale."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from csdsl.data.geo.coordinates import Coordinates, signed_longitudes
from csdsl.data.geo.network import Network
from csdsl.reports.figures.drawing import GREY, LIGHT_GREY, tick_label
from csdsl.reports.figures.frame import Frame, Plane
from csdsl.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LAND = "#f4f2ec"
_LINK = "#9aa3ad"
_FLOAT_ERROR = 1e-9  # relative
_LINES_OF_DEGREES = 7  # at most, in each direction
_EDGE_SHARE = 0.1  # A line this near to the map's edge gets no label, which would be cut off.
_NODE_DAMPING = 0.02  # settles the nodes that the middles of their links leave open


class Backdrop(NamedTuple):
    """What is drawn with the sites."""

    rings: Sequence[Coordinates] = ()  # the boundary of the study area
    network: Network | None = None
    shows_degrees: bool = False


def draw_area(axes: Axes, rings: list[Floats], is_given: bool) -> None:
    """Fill the area within these rings. Only a boundary that `is_given` by the user gets a line."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    if rings:
        path = Path.make_compound_path(*(Path(ring) for ring in rings))
        axes.add_artist(PathPatch(path, facecolor=_LAND, linewidth=0, zorder=0))
        if is_given:
            axes.add_artist(PathPatch(path, fill=False, edgecolor=GREY, linewidth=0.7, zorder=3))


def draw_links(axes: Axes, network: Network, positions: Floats, is_on_top: bool) -> None:
    """Draw the network as straight lines. A site whose position is NaN is left out, and so are its links."""
    if network.links is None:
        ends = np.column_stack([network.tails, network.heads])
        segments = positions[ends[(ends < network.site_count).all(axis=1)]]
    else:
        is_placed = ~np.isnan(positions).any(axis=1)
        links = network.links[is_placed]
        segments = node_positions(links, positions[is_placed])[links]
    # One line with gaps draws much faster than many lines.
    with_gaps = np.concatenate([segments, np.full((len(segments), 1, 2), np.nan)], axis=1).reshape(-1, 2)
    if is_on_top:
        axes.plot(*with_gaps.T, color=GREY, linewidth=0.15, alpha=0.5, zorder=3)
    else:
        axes.plot(*with_gaps.T, color=_LINK, linewidth=0.6, zorder=1)


def node_positions(links: Ints, middles: Floats) -> Floats:
    """Return where the nodes (nodes, 2) lie, given the nodes (links, 2) at each link's ends and its middle.

    It solves (p_tail + p_head) / 2 = middle by damped least squares, from the mean of each node's middles.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import lsqr

    rows = np.repeat(np.arange(len(links)), 2)
    halves = csr_array((np.full(links.size, 0.5), (rows, links.ravel())))
    means = halves.T @ middles / np.maximum(halves.sum(axis=0), 0.5)[:, None]
    residuals = middles - halves @ means
    return means + np.column_stack([lsqr(halves, column, damp=_NODE_DAMPING)[0] for column in residuals.T])


def draw_degrees(axes: Axes, frame: Frame, plane: Plane) -> None:
    """Draw a few lines of longitude and latitude, with their labels at the top and the left edge."""
    from matplotlib.ticker import MaxNLocator

    locator = MaxNLocator(_LINES_OF_DEGREES, steps=[1, 2, 5, 10])
    line: dict[str, Any] = {"color": LIGHT_GREY, "linewidth": 0.5, "zorder": 0.5, "transform": axes.transAxes}
    text: dict[str, Any] = {"color": GREY, "size": 7.5, "transform": axes.transAxes}
    for axis, (low, high) in enumerate(plane.to_degrees(frame.corners).T):
        for degrees in locator.tick_values(low, high):
            share = (degrees - low) / (high - low)
            if not _EDGE_SHARE < share < 1 - _EDGE_SHARE:
                continue
            if axis == 0:
                longitude = float(signed_longitudes(np.array([degrees]))[0])
                axes.plot([share, share], [0, 1], **line)
                axes.text(share + 0.006, 0.995, _in_degrees(longitude, "EW"), verticalalignment="top", **text)
            elif abs(degrees) <= 90:
                axes.plot([0, 1], [share, share], **line)
                axes.text(0.004, share + 0.006, _in_degrees(degrees, "NS"), **text)


def _in_degrees(degrees: float, sides: str) -> str:
    return f"{abs(degrees):.8g}°{sides[int(degrees < 0)]}"


def draw_scale_bar(axes: Axes, frame: Frame) -> None:
    """Draw a bar of the longest round length that is at most a sixth of the map's width."""
    map_metres = frame.size[0]
    longest = map_metres / 6
    round_lengths = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest))
    length = float(round_lengths[round_lengths <= longest * (1 + _FLOAT_ERROR)].max())
    text = f"{tick_label(length / 1000)} km" if length >= 1000 else f"{tick_label(length)} m"
    # Positions are shares of the axes, from their lower left corner.
    left = 0.03
    right = left + length / map_metres
    axes.plot(
        [left, right],
        [0.025, 0.025],
        color=GREY,
        linewidth=1.5,
        solid_capstyle="butt",
        transform=axes.transAxes,
    )
    axes.text(
        right + 0.012, 0.023, text, color=GREY, size=9, verticalalignment="center", transform=axes.transAxes
    )
