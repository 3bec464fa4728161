"""Where a probe of each sensor lands.

A row's chances may add up to less than 1. The rest is the chance of no reading, and is never shared out
among the sites.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.linalg.points import PointIndex
from csdsl.runtime.arrays import Ints, narrowed


@dataclass(frozen=True, eq=False)
class LandingDistribution:
    """The chance of each outcome of each probe, given that the sensor responds.

    For an ordinary pool, row = sensor * slots + slot, and each point is an outcome. For a mounted or
    installed pool, the rows are sensors, and an outcome is a bundle of all that one of them reads.
    """

    chance: csr_array  # (rows, outcomes)
    readings: Ints  # (outcomes, width): points, padded with -1 on the right

    @classmethod
    def of_single_readings(cls, chances: csr_array, n_slots: int) -> LandingDistribution:
        """Return the landings of probes that each read one site, from their chances (sensors * slots, sites)."""
        n_rows, n_sites = chances.shape
        first_points = narrowed(PointIndex(n_sites).point(np.arange(n_rows) % n_slots, 0))
        points = np.repeat(first_points, np.diff(chances.indptr))
        points += chances.indices
        n_points = n_slots * n_sites
        return cls(
            csr_array((chances.data, points, narrowed(chances.indptr)), (n_rows, n_points)),
            np.arange(n_points)[:, None],
        )
