"""Where things lie on a map: from coordinates to metres on a plane, and from those to the picture."""

from typing import NamedTuple, Self

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.reports.figures.drawing import WIDTH
from csdsl.runtime.arrays import Floats

_SINGLE_SITE_SPAN = 100.0  # metres that the map of a single position covers
_HEIGHT_RANGE = (0.6, 1.05)  # of a map, as a share of its width
_MARGIN_FACTOR = 1.16  # by which a map is larger than the extent of what it shows
_KEY_HEIGHT = 0.62  # inches below the map, for its colour bar


class Plane:
    """Metres east and north. Degrees are projected true to scale at the middle latitude of some sites."""

    def __init__(self, sites: Coordinates) -> None:
        self.is_geographic = sites.crs.is_geographic
        _, middle_latitude = sites.middle()
        self._scale = sites.crs.local_scale(middle_latitude)
        # Longitudes are measured from that of one site, so that a map is whole across the date line.
        self._first_longitude = sites.values[sites.known][0, 0]

    def to_metres(self, places: Coordinates) -> Floats:
        """Return the positions (n, 2) of places in the sites' own system."""
        if not self.is_geographic:
            return places.values
        longitudes, latitudes = places.values.T
        degrees_east = (longitudes - self._first_longitude + 180) % 360 - 180
        return np.column_stack([degrees_east, latitudes]) * self._scale

    def to_degrees(self, positions: Floats) -> Floats:
        """Return the longitudes and latitudes (n, 2) of positions. Longitudes may run past 180."""
        return positions / self._scale + [self._first_longitude, 0]


class Frame(NamedTuple):
    """The rectangle of the plane that a map shows. The map is as wide as every figure."""

    middle: Floats  # (2,), in metres
    size: Floats  # the width and the height, in metres

    @classmethod
    def around(cls, positions: Floats) -> Self:
        """Return a frame that holds these positions (n, 2), with a margin."""
        extent = np.ptp(positions, axis=0)
        span = float(extent.max()) or _SINGLE_SITE_SPAN
        east_west, north_south = extent
        shape = np.array([1, np.clip(north_south / (east_west or span), *_HEIGHT_RANGE)])
        # Sites along a line still get a map with some breadth.
        needed = _MARGIN_FACTOR * np.maximum(extent, span / 10)
        return cls(positions.min(axis=0) + extent / 2, shape * np.max(needed / shape))

    @property
    def corners(self) -> Floats:
        """The south-west and the north-east corner, (2, 2)."""
        return self.middle + np.outer([-0.5, 0.5], self.size)

    @property
    def metres_per_inch(self) -> float:
        """The map's scale."""
        return float(self.size[0] / WIDTH)

    @property
    def figure_height(self) -> float:
        """The inches of the map and of the key below it."""
        return float(self.size[1] / self.metres_per_inch) + _KEY_HEIGHT

    @property
    def key_share(self) -> float:
        """The share of the figure's height that the key takes."""
        return _KEY_HEIGHT / self.figure_height

    def to_inches(self, positions: Floats) -> Floats:
        """Return how far these positions (n, 2) lie to the right of, and below, the figure's top left corner."""
        (west, _), (_, north) = self.corners
        return (positions - [west, north]) * [1, -1] / self.metres_per_inch
