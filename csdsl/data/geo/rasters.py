"""A raster: values on a grid of cells whose sides run east and north."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csdsl.data.geo.systems import System
from csdsl.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Raster:
    """Coordinates are in the unit of `system`, or in metres if there is none."""

    values: Floats  # (times, rows, columns), with NaN for no data
    east_edges: Floats  # (columns + 1,), rising or falling
    north_edges: Floats  # (rows + 1,)
    system: System | None
    column: str  # what a table calls the values
    times: Floats | None = None  # Unix seconds, if there is a time axis on the real calendar

    @cached_property
    def cells(self) -> Ints:
        """The cells that ever have a value, numbered row by row."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=0))

    @property
    def sides(self) -> Floats:
        """The mean width and height of a cell."""
        return np.array([np.ptp(edges) / (len(edges) - 1) for edges in (self.east_edges, self.north_edges)])

    def centres(self, cells: Ints) -> Floats:
        """Return the coordinates (cells, 2) of the middle of each of these cells."""
        rows, columns = np.divmod(cells, self.values.shape[2])
        return np.column_stack([_middles(self.east_edges)[columns], _middles(self.north_edges)[rows]])

    def cells_holding(self, places: Floats) -> Ints:
        """Return the cell of each of these (n, 2) coordinates, or -1 outside the raster."""
        east, north = places.T
        if self.system and self.system.is_geographic:  # Longitudes may count from 0 to 360.
            west = self.east_edges.min()
            east = west + (east - west) % 360
        columns = _intervals(self.east_edges, east)
        rows = _intervals(self.north_edges, north)
        return np.where((columns < 0) | (rows < 0), -1, rows * self.values.shape[2] + columns)


def edges_around(centres: Floats) -> Floats:
    """Return the edges of cells that have these centres, of which there are two or more."""
    widened = np.concatenate([[2 * centres[0] - centres[1]], centres, [2 * centres[-1] - centres[-2]]])
    return _middles(widened)


def _middles(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


def _intervals(edges: Floats, values: Floats) -> Ints:
    """Return the interval that holds each value, or -1. As in GDAL, an edge belongs to the cell after it."""
    found = np.digitize(values, edges, right=edges[0] > edges[-1]) - 1
    return np.where((found < len(edges) - 1) & ~np.isnan(values), found, -1)
