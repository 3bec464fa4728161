"""Sites as the squares of a raster: a grid's own cells, or squares that each hold several sites of a large map."""

from typing import Self

import numpy as np

from csdsl.runtime.arrays import Floats

_MAX_SQUARES = 140  # along the longer side
# Along a side. Squares a little wider than a full grid's own leave no empty stripes.
_SQUARES_PER_SITE = 0.95
_MOST_CELLS_PER_SITE = 10  # Sites that fill less of a grid are better seen as dots.
_OFF_CENTRE = 0.05  # the share of a cell by which a site may miss its middle
_FEWEST_LINES = 3  # of a grid, in each direction


class SquareGrid:
    """A raster over some positions."""

    def __init__(self, positions: Floats, corner: Floats, sides: Floats) -> None:
        """Lay squares of these `sides` (2,) from the south-west `corner`. All are in metres."""
        columns, rows = ((positions - corner) // sides).astype(int).T
        self.shape = (rows.max() + 1, columns.max() + 1)
        self.square_of_site = rows * self.shape[1] + columns
        self.corners = np.array([corner, corner + sides * self.shape[::-1]])  # south-west and north-east
        (west, south), (east, north) = self.corners
        self.extent = (west, east, south, north)

    @classmethod
    def covering(cls, positions: Floats) -> Self:
        """Return squares that are about as many as the positions, up to a limit."""
        extent = np.ptp(positions, axis=0)
        span = extent.max() or 1
        # So many sites would lie along the longer side, if they filled the extent as a regular grid.
        sites_across = np.sqrt(len(positions) * span / max(extent.min(), 1))
        side = span / min(_MAX_SQUARES, _SQUARES_PER_SITE * sites_across)
        return cls(positions, positions.min(axis=0), np.full(2, side))

    @classmethod
    def of_cells(cls, positions: Floats) -> Self | None:
        """Return the grid whose cells have these positions as their middles, if there is one."""
        lines = [np.unique(coordinates.round(1)) for coordinates in positions.T]
        if min(map(len, lines)) < _FEWEST_LINES:
            return None
        extent = np.ptp(positions, axis=0)
        n_steps = np.round(extent / [np.diff(each).min() for each in lines])
        sides = extent / n_steps
        steps = (positions - positions.min(axis=0)) / sides
        is_sparse = np.prod(n_steps + 1) > _MOST_CELLS_PER_SITE * len(positions)
        if is_sparse or np.abs(steps - steps.round()).max() > _OFF_CENTRE:
            return None
        return cls(positions, positions.min(axis=0) - sides / 2, sides)

    def footprint(self) -> Floats:
        """Return (rows, columns): 0 for a square that holds a site, and NaN for the others."""
        return self.means(np.zeros(len(self.square_of_site)))

    def means(self, values: Floats) -> Floats:
        """Return (rows, columns): the mean of each square's finite values, or NaN if it has none."""
        is_finite = np.isfinite(values)
        squares = self.square_of_site[is_finite]
        n_squares = self.shape[0] * self.shape[1]
        counts = np.bincount(squares, minlength=n_squares)
        sums = np.bincount(squares, weights=values[is_finite], minlength=n_squares)
        means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
        return means.reshape(self.shape)
