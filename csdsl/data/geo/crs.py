"""Coordinate reference systems: what a pair of coordinates means, and how it becomes metres.

The globe is a sphere, and a distance on it is the chord. A chord is a Euclidean distance in three
dimensions, so a kernel that is valid there is valid on the globe.
"""

from dataclasses import dataclass

import numpy as np

from csdsl.data.geo.systems import System
from csdsl.runtime.arrays import Floats

EARTH_RADIUS = 6_371_008.8  # the mean radius, in metres
METRES_PER_DEGREE = EARTH_RADIUS * np.pi / 180  # along a meridian
# A rough distance is off by at most this share of itself, and these metres.
ROUGH_SHARE = 1e-3
ROUGH_METRES = 10.0
_SMALLEST_COSINE = 1e-6  # At a pole, a degree of longitude would have no length.


@dataclass(frozen=True)
class Crs:
    """Longitude and latitude in degrees of WGS 84 if `is_geographic`, else x and y in metres."""

    is_geographic: bool
    projection: System | None = None  # of a plane whose place on the globe is known

    def to_cartesian(self, coordinates: Floats) -> Floats:
        """Turn (n, 2) coordinates into positions in metres, between which distance is Euclidean.

        On a plane these are the coordinates themselves. On the globe they are (n, 3):
        R (cos lat cos lon, cos lat sin lon, sin lat).
        """
        if not self.is_geographic:
            return coordinates
        lon, lat = np.radians(coordinates.T)
        cos_lat = np.cos(lat)
        return EARTH_RADIUS * np.column_stack([cos_lat * np.cos(lon), cos_lat * np.sin(lon), np.sin(lat)])

    def rough_distances(self, one: Floats, other: Floats) -> Floats:
        """Return the metres between (n, 2) coordinates, row by row, within `ROUGH_SHARE` and `ROUGH_METRES`.

        On the globe this is the haversine formula for the chord, in single precision, which is several times as fast:
        2 R sqrt(sin^2(dlat / 2) + cos lat1 cos lat2 sin^2(dlon / 2)).
        """
        east = one[:, 0] - other[:, 0]
        north = one[:, 1] - other[:, 1]
        if not self.is_geographic:
            return np.sqrt(east * east + north * north)
        degree = np.float32(np.pi / 180)
        across, along = (np.sin(angle.astype(np.float32) * (degree / 2)) ** 2 for angle in (east, north))
        for end in (one, other):
            across *= np.abs(np.cos(end[:, 1].astype(np.float32) * degree))
        return np.sqrt(across + along) * np.float32(2 * EARTH_RADIUS)

    def local_scale(self, north: float) -> Floats:
        """Return the metres in one unit east and in one unit north, at this latitude or y.

        On the globe this is the equirectangular projection: R pi / 180 (cos lat, 1).
        """
        if not self.is_geographic:
            return np.ones(2)
        cos_lat = max(np.cos(np.radians(north)), _SMALLEST_COSINE)
        return METRES_PER_DEGREE * np.array([cos_lat, 1])


LON_LAT = Crs(is_geographic=True)
PLANAR = Crs(is_geographic=False)
