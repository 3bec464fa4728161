"""Symbols and names over a map. They are part of the page, and not of the picture, so that each has a tooltip."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from csdsl.reports.figures.drawing import WIDTH
from csdsl.reports.figures.frame import Frame
from csdsl.runtime.arrays import Floats

# The template has a symbol for each.
Role = Literal["sampled", "closed", "installed", "kept", "new"]

_UNITS_PER_INCH = 100  # of the overlay, in which all lengths below are
_RADIUS_RANGE = (2.4, 6.5)  # of a symbol; the more there are, the smaller each is
_RADIUS_OF_ONE = 42.0  # n symbols have this radius over the square root of n
_MINOR_ROLES = {"sampled": 0.45, "closed": 0.7}  # with their share of the radius
_LINE_HEIGHT = 12.0  # of a name; the template sets the font's size
_LETTER_WIDTH = 6.6
_LONGEST_NAME = 22  # letters; the tooltip has the whole name
_MOST_NAMES = 40  # More sensors than this get tooltips alone.


class Markers(NamedTuple):
    """The sensors of one role."""

    role: Role
    legend: str
    positions: Floats  # (sensors, 2), in metres
    tooltips: Sequence[str]
    names: Sequence[str] = ()  # to write beside them, if any


class PlacedSymbol(NamedTuple):
    """A sensor on the overlay."""

    x: float
    y: float
    tooltip: str


class SymbolGroup(NamedTuple):
    """The symbols of one role."""

    role: Role
    legend: str
    radius: float
    symbols: list[PlacedSymbol]


class PlacedName(NamedTuple):
    """A name on the overlay, by the middle of its text."""

    x: float
    y: float
    text: str


class Overlay(NamedTuple):
    """What a page lays over a map."""

    width: float
    height: float
    groups: list[SymbolGroup]  # from the bottom up
    names: list[PlacedName]
    n_unnamed: int  # names for which there was no room


def overlay(frame: Frame, markers: Sequence[Markers]) -> Overlay | None:
    """Lay out the markers that are within the frame, or return None if there are none."""
    width = WIDTH * _UNITS_PER_INCH
    height = frame.figure_height * _UNITS_PER_INCH
    map_size = np.array([width, height * (1 - frame.key_share)])
    n_major = sum(len(each.positions) for each in markers if each.role not in _MINOR_ROLES)
    radius = float(np.clip(_RADIUS_OF_ONE / np.sqrt(max(n_major, 1)), *_RADIUS_RANGE))
    groups = []
    named: list[tuple[Floats, str]] = []
    obstacles: list[Floats] = [np.zeros((0, 2))]
    for each in markers:
        points = (frame.to_inches(each.positions) * _UNITS_PER_INCH).round(1)
        shown = np.flatnonzero(((points >= 0) & (points <= map_size)).all(axis=1)).tolist()
        if not shown:
            continue
        symbols = [PlacedSymbol(points[row, 0], points[row, 1], each.tooltips[row]) for row in shown]
        groups.append(
            SymbolGroup(each.role, each.legend, round(radius * _MINOR_ROLES.get(each.role, 1), 1), symbols)
        )
        if len(each.names):
            named += [(points[row], each.names[row]) for row in shown]
        if each.role not in _MINOR_ROLES:
            obstacles.append(points[shown])
    if not groups:
        return None
    tried = named if len(named) <= _MOST_NAMES else []
    names = _placed_names(tried, np.concatenate(obstacles), radius, map_size)
    return Overlay(width, round(height, 1), groups, names, len(named) - len(names))


def _placed_names(
    named: list[tuple[Floats, str]], symbols: Floats, radius: float, map_size: Floats
) -> list[PlacedName]:
    """Put each name at the first of eight places around its symbol where it covers no symbol and no other name."""
    # Each taken rectangle is its middle and its half sides.
    middles = symbols
    halves = np.full(symbols.shape, radius)
    directions = np.array([[1, 0], [-1, 0], [0, -1], [0, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]])
    placed = []
    for point, name in named:
        text = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        half = np.array([_LETTER_WIDTH * len(text), _LINE_HEIGHT]) / 2
        for middle in point + directions * (half + radius + 1):
            is_inside = (middle >= half).all() and (middle + half <= map_size).all()
            if is_inside and not (np.abs(middles - middle) < halves + half).all(axis=1).any():
                placed.append(PlacedName(round(middle[0], 1), round(middle[1], 1), text))
                middles = np.vstack([middles, middle])
                halves = np.vstack([halves, half])
                break
    return placed
