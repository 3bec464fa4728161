"""Two approximations of a stationary kernel on a large map: merging close sites, and cutting off distant ones.

They guide a search and enter one bound with their error. A reported value never uses them.
Positions are (sites, dimensions), in metres.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

# A covariance as a function of distance. It never rises, is never negative, keeps its argument's dtype, and
# may overwrite its argument.
DistanceProfile = Callable[[Floats], Floats]

CUTOFF_CORRELATION = 2e-3  # sites that are less correlated are taken as independent
_RANGE_GRID_POINTS = 2_000  # the distances that are tried for a range, evenly spaced in their logarithm
_RANGE_GRID_START = 1e-9  # the least of them, as a share of the map's extent
_SAMPLED_SITES = 200  # about this many sites have their neighbours counted
_FINEST_CELLS = 32  # so many of the finest cells span the distance at which the correlation is a half
_MIN_CELL_GROWTH = 1.3  # the least factor by which a cell's side grows from one try to the next
_MIN_MASS = 1e-9  # as a share of the mean demand; it gives a cell without demand a centre
# A site with this many times the mean demand is heavy. The heaviest may take up this share of the cells.
_HEAVY_FACTOR = 2
_HEAVY_CELLS_SHARE = 0.25
_CHUNK_SITES = 512  # sites whose neighbours are listed at a time


def correlation_range(positions: Floats, profile: DistanceProfile, correlation: float) -> float:
    """Return a distance beyond which no two of the positions have more than this correlation."""
    extent = float(np.linalg.norm(np.ptp(positions, axis=0))) + 1
    distances = np.geomspace(_RANGE_GRID_START * extent, extent, _RANGE_GRID_POINTS)
    is_beyond = profile(distances.copy()) <= correlation * profile(np.zeros(1))
    return float(distances[np.argmax(is_beyond)]) if is_beyond.any() else extent


def mean_neighbours(
    positions: Floats, profile: DistanceProfile, correlation: float = CUTOFF_CORRELATION
) -> float:
    """Estimate how many sites have more than this correlation with one."""
    radius = correlation_range(positions, profile, correlation)
    sample = positions[:: max(1, len(positions) // _SAMPLED_SITES)]
    return float(_kd_tree(positions).query_ball_point(sample, radius, return_length=True).mean())


def neighbourhoods(positions: Floats, radius: float, max_size: int) -> list[tuple[Ints, Ints]]:
    """Split the sites into compact groups. Return each with the sites within `radius` of its bounding box."""
    groups: list[tuple[Ints, Ints]] = []
    unsplit = [(np.arange(len(positions)),) * 2]
    while unsplit:
        members, near = unsplit.pop()
        low, high = positions[members].min(axis=0), positions[members].max(axis=0)
        outside = positions[near] - np.clip(positions[near], low, high)
        near = near[np.einsum("ij,ij->i", outside, outside) <= radius**2]
        if len(members) <= max_size:
            groups.append((members, near))
        else:
            in_order = members[np.argsort(positions[members, (high - low).argmax()], kind="stable")]
            unsplit += [(half, near) for half in np.array_split(in_order, 2)]
    return groups


@dataclass(frozen=True)
class Coarsening:
    """A grid of square cells, in each of which one real site stands for all. A heavy site is a cell of its own."""

    representatives: Ints  # (cells,): the site nearest to each cell's centre of demand
    cells: Ints  # (sites,): each site's cell
    demand: Floats | None  # (cells,): the total in each cell
    correlations: Floats  # (sites,): of each site with its cell's representative

    @property
    def is_merged(self) -> Bools:
        """Which cells hold several sites."""
        return np.bincount(self.cells) > 1


def coarsen(positions: Floats, profile: DistanceProfile, demand: Floats | None) -> Coarsening:
    """Return the finest grid that leaves few cells, or few neighbours for each cell."""
    masses = np.ones(len(positions)) if demand is None else demand + _MIN_MASS * demand.mean()
    heavy = np.argsort(-masses, kind="stable")[
        : int(_HEAVY_CELLS_SHARE * min(thresholds.COARSE_CELLS, len(masses)))
    ]
    heavy = heavy[masses[heavy] > _HEAVY_FACTOR * masses.mean()]
    side = correlation_range(positions, profile, 0.5) / _FINEST_CELLS
    while True:
        cells = _grid_cells(positions, side)
        cells[heavy] = cells.max() + 1 + np.arange(len(heavy))
        _, cells = np.unique(cells, return_inverse=True)
        representatives = _nearest_to_centres(positions, cells, masses)
        excess = min(
            len(representatives) / thresholds.COARSE_CELLS,
            mean_neighbours(positions[representatives], profile) / thresholds.COARSE_NEIGHBOURS,
        )
        if excess <= 1 or len(representatives) <= len(heavy) + 1:
            break
        # On a plane, both counts fall with the square of the side.
        side *= max(_MIN_CELL_GROWTH, np.sqrt(excess))
    distances = np.linalg.norm(positions - positions[representatives][cells], axis=1)
    correlations = profile(distances) / profile(np.zeros(1))
    cell_demand = None if demand is None else np.bincount(cells, demand).astype(float)
    return Coarsening(representatives, cells, cell_demand, correlations)


def _grid_cells(positions: Floats, side: float) -> Ints:
    """Return each position's cell, numbering only the cells that are occupied."""
    cells = np.zeros(len(positions), np.int64)
    for coordinates in positions.T:
        steps = ((coordinates - coordinates.min()) / side).astype(np.int64)
        _, cells = np.unique(cells * (steps.max() + 1) + steps, return_inverse=True)
    return cells


def _nearest_to_centres(positions: Floats, cells: Ints, masses: Floats) -> Ints:
    """Return the site that is nearest to each cell's centre of mass."""
    totals = np.bincount(cells, masses)
    centres = np.column_stack([np.bincount(cells, masses * axis) / totals for axis in positions.T])
    distances = np.linalg.norm(positions - centres[cells], axis=1)
    order = np.lexsort((distances, cells))
    return order[np.searchsorted(cells[order], np.arange(len(totals)))]


def _kd_tree(positions: Floats) -> Any:
    from scipy.spatial import KDTree

    return KDTree(positions, balanced_tree=False, compact_nodes=False)


class TruncatedKernel:
    """K = profile(distance) + diag(nugget), with 0 wherever the correlation is below CUTOFF_CORRELATION."""

    def __init__(self, positions: Floats, profile: DistanceProfile, nugget: Floats) -> None:
        self._positions = positions
        self._profile = profile
        self._nugget = nugget
        self._radius = correlation_range(positions, profile, CUTOFF_CORRELATION)
        self._tree = _kd_tree(positions)

    def rows(self, sites: Ints) -> csr_array:
        """Return the rows of at most 65,536 sites, in single precision."""
        pairs, values = self._entries(sites)
        # NumPy sorts 16-bit keys in linear time.
        order = np.argsort(pairs["i"].astype(np.uint16), kind="stable")
        starts = np.append(0, np.cumsum(np.bincount(pairs["i"], minlength=len(sites))))
        shape = (len(sites), len(self._positions))
        return csr_array((values[order].astype(np.float32), pairs["j"][order], starts), shape)

    def kdk_diagonal(self, demand: Floats) -> Floats:
        """Return the diagonal of K D K, for D = diag(demand)."""
        result = np.empty(len(demand))

        def fill(chunk: slice) -> None:
            sites = self._tree.indices[chunk]  # In the tree's order, a chunk lies close together.
            pairs, values = self._entries(sites)
            result[sites] = np.bincount(pairs["i"], values**2 * demand[pairs["j"]], len(sites))

        thread_map(fill, chunks(len(demand), 1, _CHUNK_SITES), "preparing")
        return result

    def _entries(self, sites: Ints) -> tuple[np.ndarray, Floats]:
        """Return the pairs within the cutoff distance, as records (i, j), and their entries K[sites[i], j]."""
        tree = _kd_tree(self._positions[sites])
        pairs = tree.sparse_distance_matrix(self._tree, self._radius, output_type="ndarray")
        values = self._profile(pairs["v"].copy())
        if self._nugget.any():
            on_diagonal = sites[pairs["i"]] == pairs["j"]
            values += on_diagonal * self._nugget[pairs["j"]]
        return pairs, values
