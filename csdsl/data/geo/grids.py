"""Squares laid over places or an area, counted from the south-west corner."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.formats.size_limits import MOST_SQUARES
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import Crs
from csdsl.data.geo.systems import System
from csdsl.data.row_chunks import map_rows
from csdsl.diagnostics import Span, error
from csdsl.runtime.arrays import Floats, Ints, chunks

_EDGE_ROUNDING = 1e-9  # in sides of a square: a place this near to an edge lies on it
_MOST_NUMBERED_SQUARES = 1e18  # A square's number must fit in 64 bits.
_DIAGONAL_POINTS = 721  # at most half a degree apart


class Squares(NamedTuple):
    """A table with the id and the centre of each square."""

    frame: pd.DataFrame
    system: System | None  # of `x` and `y`, which are in its unit


@dataclass(frozen=True)
class Lattice:
    """An unbounded grid of squares, each known by its column and row."""

    corner: Floats
    step: Floats  # the sides of a square, in the unit of the coordinates
    crs: Crs
    wraps: bool  # whether longitudes count from 0 to 360, as they must across the date line

    def in_sides(self, values: Floats) -> tuple[Floats, Floats]:
        """Return how many sides east and north of the corner these (n, 2) coordinates lie."""
        east = values[:, 0] % 360 if self.wraps else values[:, 0]
        return (east - self.corner[0]) / self.step[0], (values[:, 1] - self.corner[1]) / self.step[1]

    def centres(self, squares: Ints) -> Floats:
        """Return the coordinates of the centre of each (column, row)."""
        return self.corner + (squares + 0.5) * self.step

    def frame(self, squares: Ints, prefix: str) -> Squares:
        """Return the table of each (column, row)."""
        east, north = self.centres(squares).T
        ids = prefix + "_" + pd.Series(squares[:, 0]).astype(str) + "_" + pd.Series(squares[:, 1]).astype(str)
        if not self.crs.is_geographic:
            system = self.crs.projection
            unit = system.unit if system else 1.0
            return Squares(pd.DataFrame({"id": ids, "x": east / unit, "y": north / unit}), system)
        longitudes = np.where(east > 180, east - 360, east)
        return Squares(pd.DataFrame({"id": ids, "lat": north.clip(-90, 90), "lon": longitudes}), None)


def occupied(places: Coordinates, side: float, prefix: str, span: Span) -> tuple[Squares, Ints]:
    """Return the squares that hold a place, from the south, with their `count`; and each place's square."""
    lattice, extent = _fit_lattice(places, side)
    n_columns, _ = _checked_shape(np.floor(extent + _EDGE_ROUNDING) + 1, _MOST_NUMBERED_SQUARES, span)
    square_of = np.empty(len(places.values), dtype=np.int64)

    def number_squares(part: slice) -> Ints:
        columns, rows = (
            (sides + _EDGE_ROUNDING).astype(np.int64) for sides in lattice.in_sides(places.values[part])
        )
        square_of[part] = rows * n_columns + columns
        return pd.unique(square_of[part])

    numbers = np.unique(np.concatenate(map_rows(number_squares, len(square_of))))
    index = pd.Index(numbers)
    for part in chunks(len(square_of), 1):
        square_of[part] = index.get_indexer(square_of[part])
    counts = np.bincount(square_of)
    squares = np.column_stack([numbers % n_columns, numbers // n_columns])
    frame, system = lattice.frame(squares, prefix)
    return Squares(frame.assign(count=counts), system), square_of


def around(places: Coordinates, margin: float, side: float, prefix: str, span: Span) -> Squares:
    """Return the squares that cover the places' bounding box, widened by `margin`."""
    lattice, extent = _fit_lattice(places, side, margin)
    return lattice.frame(_all_squares(extent + margin / side, span), prefix)


def within(area: Any, crs: Crs, side: float, prefix: str, span: Span) -> Squares:
    """Return the squares whose centres lie in a shapely area."""
    import shapely

    shapely.prepare(area)
    west, south, east, north = area.bounds
    # With places all along the diagonal, no width is taken for a crossing of the date line.
    diagonal = np.linspace([west, south], [east, north], _DIAGONAL_POINTS)
    lattice, extent = _fit_lattice(Coordinates(diagonal, crs), side)
    squares = _all_squares(extent, span)
    inside = shapely.intersects_xy(area, lattice.centres(squares))
    if not inside.any():
        raise error("bad-value", "no square has its centre in the region", "Use a smaller spacing.", span)
    return lattice.frame(squares[inside], prefix)


def _fit_lattice(places: Coordinates, side: float, margin: float = 0.0) -> tuple[Lattice, Floats]:
    """Return a lattice that starts `margin` outside the places, and how many sides east and north they reach."""
    east, north = places.values.T
    low, high = np.array([east.min(), north.min()]), np.array([east.max(), north.max()])
    wraps = False
    if places.crs.is_geographic and low[0] < 0 <= high[0]:
        # The places cross the date line if they span over a degree less when counted from 0 to 360.
        west_end = east.min(where=east >= 0, initial=np.inf)
        east_end = east.max(where=east < 0, initial=-np.inf) % 360
        wraps = bool(east_end - west_end < high[0] - low[0] - 1)
        if wraps:
            low[0], high[0] = west_end, east_end
    metres = places.crs.local_scale(float(np.median(north)))
    lattice = Lattice(low - margin / metres, side / metres, places.crs, wraps)
    return lattice, (high - lattice.corner) / lattice.step


def _all_squares(extent: Floats, span: Span) -> Ints:
    """Return every (column, row) that a rectangle of this many sides touches, from the south."""
    n_columns, n_rows = _checked_shape(np.maximum(1, np.ceil(extent - _EDGE_ROUNDING)), MOST_SQUARES, span)
    rows, columns = np.indices((n_rows, n_columns)).reshape(2, -1)
    return np.column_stack([columns, rows])


def _checked_shape(shape: Floats, most: float, span: Span) -> tuple[int, int]:
    """Return the numbers of columns and rows as integers, unless they make more than `most` squares."""
    n_columns, n_rows = shape.tolist()
    count = n_columns * n_rows
    if not count <= most:
        message = f"this grid would span {count:,.0f} squares, and the limit is {most:,.0f}"
        raise error("past-limit", message, "Use larger squares.", span)
    return int(n_columns), int(n_rows)
