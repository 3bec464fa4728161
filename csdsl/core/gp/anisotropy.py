"""Geometric anisotropy: likeness reaches further along one direction than across it."""

from typing import NamedTuple

import numpy as np

from csdsl.runtime.arrays import Floats


class Anisotropy(NamedTuple):
    """The direction of the long axis, and the length of the short axis as a share of it."""

    angle: float  # degrees clockwise from north
    ratio: float

    def stretched(self, positions: Floats) -> Floats:
        """Return positions in which distance counts 1 / ratio times across the long axis.

        The first two columns of `positions` are east and north.
        """
        angle = np.radians(self.angle)
        across = np.array([np.cos(angle), -np.sin(angle), 0])[: positions.shape[1]]
        return positions + (1 / self.ratio - 1) * np.outer(positions @ across, across)


def in_local_axes(positions: Floats) -> Floats:
    """Turn (n, 3) positions on the globe so that the axes run east, north and up at their centre.

    No distance changes. Positions on a plane are returned as they are.
    """
    if positions.shape[1] == 2:
        return positions
    x, y, z = centre = positions.mean(axis=0)
    lon, lat = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    east = np.array([-np.sin(lon), np.cos(lon), 0])
    north = np.array([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
    return (positions - centre) @ np.column_stack([east, north, np.cross(east, north)])
