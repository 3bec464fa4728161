"""A covariance that depends on distance alone, computed on demand."""

from __future__ import annotations

import numpy as np

from csdsl.core.linalg.covariance import BLOCK_ROWS, Covariance
from csdsl.core.linalg.sparsify import (
    CUTOFF_CORRELATION,
    DistanceProfile,
    TruncatedKernel,
    correlation_range,
    mean_neighbours,
    neighbourhoods,
)
from csdsl.runtime.arrays import Floats, Ints


class Stationary(Covariance):
    """K = profile(distance) + diag(nugget), over `positions` (size, dimensions) in metres."""

    can_sparsify = True

    def __init__(
        self, positions: Floats, profile: DistanceProfile, nugget: Floats, proof: str | None = None
    ) -> None:
        self.positions = positions - positions.mean(axis=0)
        self.profile = profile
        self.nugget = nugget
        self.size = len(positions)
        self.proof = proof
        self._has_nugget = bool(nugget.any())
        self._axes = np.ascontiguousarray(self.positions.T)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        def squared_offsets(axis: Floats) -> Floats:
            offsets = axis[rows][..., :, None] - axis[columns][..., None, :]
            return np.square(offsets, out=offsets)

        squared_distances = squared_offsets(self._axes[0])
        for axis in self._axes[1:]:
            squared_distances += squared_offsets(axis)
        entries = self.profile(np.sqrt(squared_distances, out=squared_distances))
        if self._has_nugget:
            on_diagonal = rows[..., :, None] == columns[..., None, :]
            entries += on_diagonal * self.nugget[rows][..., None]
        return entries

    def subset(self, points: Ints) -> Stationary:
        """Return the covariance among some of the points."""
        return Stationary(self.positions[points], self.profile, self.nugget[points])

    def truncated(self) -> TruncatedKernel:
        """Return the sparse matrix that takes distant points as independent."""
        return TruncatedKernel(self.positions, self.profile, self.nugget)

    def split_nugget(self) -> tuple[Covariance, Floats]:
        return Stationary(self.positions, self.profile, np.zeros(self.size)), self.nugget

    def near_blocks(
        self, points: Ints, negligible: float, max_entries: float
    ) -> list[tuple[Ints, Ints]] | None:
        positions = self.positions[points]
        correlation = negligible / (self.profile(np.zeros(1))[0] or 1)
        # On a plane, a block's columns fill its own patch and a margin as wide as one site's neighbourhood.
        n_columns = (mean_neighbours(positions, self.profile, correlation) ** 0.5 + BLOCK_ROWS**0.5 / 2) ** 2
        if len(points) * min(n_columns, len(points)) > max_entries:
            return None
        return neighbourhoods(positions, correlation_range(positions, self.profile, correlation), BLOCK_ROWS)

    def squared_norm_bound(self, demand: Floats, max_entries: float) -> float | None:
        """Sum d_i d_j K_ij^2 over the close pairs, and charge every pair the most that a distant one can have."""
        if self.size * mean_neighbours(self.positions, self.profile) > max_entries:
            return None
        close = demand @ self.truncated().kdk_diagonal(demand)
        largest_distant_entry = CUTOFF_CORRELATION * self.profile(np.zeros(1))[0]
        return float(close + (largest_distant_entry * demand.sum()) ** 2)
