"""Covariance matrices over points, in forms that need not store every entry."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from csdsl.core.linalg.points import PointIndex
from csdsl.core.linalg.tiled import TiledSymmetric
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import CHUNK_ENTRIES, Floats, Ints, chunks
from csdsl.runtime.chunking import map_chunks

# The most entries of K that a product computes at a time.
_PRODUCT_ENTRIES = 1 << 22
BLOCK_ROWS = 128  # of a block of near points
# The largest ratio of a point's variance to its variance given all others at which K^-1 is trusted.
_MAX_INFLATION = 1e9


class Covariance(ABC):
    """A symmetric positive semidefinite matrix K of `size` points.

    A form needs only `size` and `block`, and overrides whatever its structure makes cheaper.
    """

    size: int
    # Why K^-1 is a signed M-matrix, where the structure alone shows it.
    proof: str | None = None
    # False if K comes from a given matrix that was too large to be checked whole for being semidefinite.
    verified: bool = True
    # Whether the entries are read from memory or from a short product, so that storing them gains nothing.
    is_stored: bool = False
    # Whether a search on a large map may merge close points and take distant ones as independent.
    can_sparsify: bool = False

    @abstractmethod
    def block(self, rows: Ints, columns: Ints) -> Floats:
        """Return the entries at rows (..., a) and columns (..., b), as a new array (..., a, b)."""

    def diagonal(self) -> Floats:
        """Return the variance of every point. Callers must not write to it."""
        return self._diagonal

    @cached_property
    def _diagonal(self) -> Floats:
        points = np.arange(self.size)[:, None]
        return self.block(points, points).reshape(-1)

    def variances(self, points: Ints) -> Floats:
        """Return the variances of some points, as a new array."""
        return self.diagonal()[points]

    def rows(self, points: Ints) -> Floats:
        """Return whole rows, as a new array (points, size)."""
        everywhere = np.arange(self.size)
        result = np.empty((len(points), self.size))
        for chunk in chunks(len(points), self.size):
            result[chunk] = self.block(points[chunk], everywhere)
        return result

    def strip(self, rows: slice) -> Floats:
        """Return K[rows, rows.start:], a strip of the upper triangle. Callers must not write to it."""
        return self.block(np.arange(rows.start, rows.stop), np.arange(rows.start, self.size))

    def matmul(self, vectors: Floats) -> Floats:
        """Return vectors @ K, for vectors (m, size)."""
        used = np.flatnonzero(vectors.any(axis=0))
        result = np.zeros(vectors.shape)
        for chunk in chunks(len(used), self.size, _PRODUCT_ENTRIES):
            result += vectors[:, used[chunk]] @ self.rows(used[chunk])
        return result

    def dense(self) -> Floats:
        """Return the whole matrix. Callers must not write to it."""
        points = np.arange(self.size)
        matrix = np.empty((self.size, self.size))

        def fill(chunk: slice) -> None:
            matrix[chunk] = self.rows(points[chunk])

        fill(slice(0, 1))  # A form that prepares something on first use must not do so on several threads.
        map_chunks(fill, self.size, self.size, CHUNK_ENTRIES)
        return matrix

    def stored_matrix(self) -> Floats | None:
        """Return the whole matrix if it is in memory already."""
        return None

    def to_dense(self) -> Dense:
        """Return the same covariance, stored as one matrix."""
        return Dense(self.dense(), self.proof, self.verified)

    def cache_dense(self) -> Covariance:
        """Return the same covariance, with the entries of a small kernel computed once and stored."""
        if self.is_stored or self.size > thresholds.CACHED_KERNEL_POINTS:
            return self
        return self.to_dense()

    def unconditioned(self) -> Covariance:
        """Return the prior, from before any conditioning on readings."""
        return self

    def conditioning_factors(self) -> list[Floats]:
        """Return the matrices V (readings, size) such that K is `unconditioned()` less each V'V."""
        return []

    def first_slot_factors(self, n_sites: int) -> list[Floats]:
        """Return the columns of the `conditioning_factors` that belong to the first slot."""
        return [factor[:, :n_sites] for factor in self.conditioning_factors()]

    def spatial_factor(self) -> Covariance:
        """Return the prior's factor over sites if it separates into time and space, and else the prior."""
        return self

    def temporal_factor(self) -> Floats | None:
        """Return the prior's correlation (slots, slots) if it separates into time and space."""
        return None

    def tail(self, first: int) -> Covariance:
        """Return K[first:, first:]."""
        return Dense(self.dense()[first:, first:], verified=self.verified)

    def inverse(self) -> Covariance:
        """Return K^-1. Raises LinAlgError if some points all but determine another."""
        inverse = cho_solve(cho_factor(self.dense()), np.eye(self.size))
        if (inverse.diagonal() * self.diagonal()).max() > _MAX_INFLATION:
            raise np.linalg.LinAlgError("the covariance is nearly singular")
        return Dense(inverse)

    def eigenvalue_bounds(self, demand: Floats) -> Floats | None:
        """Return upper bounds on the eigenvalues of D^1/2 K D^1/2, if the form gives them for little work.

        D is diag(demand). The bounds are in falling order, and the last one holds for all that are left out.
        """
        return None

    def split_nugget(self) -> tuple[Covariance, Floats]:
        """Return a covariance and a diagonal, none of it negative, whose sum is K."""
        return self, np.zeros(self.size)

    def near_blocks(
        self, points: Ints, negligible: float, max_entries: float
    ) -> list[tuple[Ints, Ints]] | None:
        """Return blocks of K[points, points] outside which no entry is above `negligible`.

        Each is (rows, columns), as positions in `points`, and each row is in one block. Return None if they would
        clearly hold more than `max_entries`.
        """
        if len(points) ** 2 > max_entries:
            return None
        everywhere = np.arange(len(points))
        return [(everywhere[chunk], everywhere) for chunk in chunks(len(points), 1, BLOCK_ROWS)]

    def squared_norm_bound(self, demand: Floats, max_entries: float) -> float | None:
        """Return an upper bound on sum d_i d_j K_ij^2, the sum of the squared eigenvalues of D^1/2 K D^1/2.

        Return None if that would take more than `max_entries` of K.
        """
        if self.size**2 > max_entries:
            return None
        return float(demand @ TiledSymmetric(self.strip, demand, stored=False).kdk_diagonal)


class Dense(Covariance):
    """A covariance stored as one matrix."""

    is_stored = True

    def __init__(self, matrix: Floats, proof: str | None = None, verified: bool = True) -> None:
        self.matrix = np.ascontiguousarray(matrix, float)
        self.size = len(matrix)
        self.proof = proof
        self.verified = verified

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.matrix.take(rows[..., :, None] * self.size + columns[..., None, :])

    def rows(self, points: Ints) -> Floats:
        return self.matrix[points]

    def strip(self, rows: slice) -> Floats:
        return self.matrix[rows, rows.start :]

    def matmul(self, vectors: Floats) -> Floats:
        return vectors @ self.matrix

    def dense(self) -> Floats:
        return self.matrix

    def stored_matrix(self) -> Floats:
        return self.matrix


class LowRank(Covariance):
    """K = F'F + diag(nugget), for a `factor` F (rank, size). Rank 0 gives independent points."""

    is_stored = True

    def __init__(self, factor: Floats, nugget: Floats) -> None:
        self.factor = np.ascontiguousarray(factor)
        self.nugget = nugget
        self.size = len(nugget)
        self.proof = None if len(factor) else "the sites are independent"

    def block(self, rows: Ints, columns: Ints) -> Floats:
        if columns.ndim == 1 and len(columns) > 1 and (np.diff(columns) == 1).all():
            # Consecutive columns are a view, and need no copy.
            product = self.factor.T[rows] @ self.factor[:, columns[0] : columns[-1] + 1]
        else:
            is_large = rows.size + columns.size > thresholds.TRANSPOSED_FACTOR_SHARE * self.size
            by_point = self._factor_by_point if is_large else self.factor.T
            product = by_point[rows] @ by_point[columns].swapaxes(-1, -2)
        on_diagonal = rows[..., :, None] == columns[..., None, :]
        return product + on_diagonal * self.nugget[rows][..., None]

    @cached_property
    def _factor_by_point(self) -> Floats:
        """A copy of F' in which each point's entries lie together, for gathering many points."""
        return np.ascontiguousarray(self.factor.T)

    @cached_property
    def _diagonal(self) -> Floats:
        return np.einsum("ij,ij->j", self.factor, self.factor) + self.nugget

    def rows(self, points: Ints) -> Floats:
        result = self.factor[:, points].T @ self.factor
        result[np.arange(len(points)), points] += self.nugget[points]
        return result

    def matmul(self, vectors: Floats) -> Floats:
        return (vectors @ self.factor.T) @ self.factor + vectors * self.nugget

    def tail(self, first: int) -> LowRank:
        return LowRank(self.factor[:, first:], self.nugget[first:])

    def eigenvalue_bounds(self, demand: Floats) -> Floats | None:
        """Return the eigenvalues of F D F', each plus the largest weighted nugget (Weyl's inequality)."""
        if 2 * len(self.factor) >= np.count_nonzero(demand):
            return None  # The exact eigenvalues then cost little more.
        weighted = self.factor * np.sqrt(demand)
        eigenvalues = descending_eigenvalues(np.linalg.eigvalsh(weighted @ weighted.T))
        return eigenvalues + (self.nugget * demand).max()


class Kronecker(Covariance):
    """K = T (x) S: a `temporal` correlation (slots, slots) times a `spatial` covariance between sites."""

    def __init__(self, temporal: Floats, spatial: Covariance) -> None:
        self.temporal = temporal
        self.spatial = spatial
        self.index = PointIndex(spatial.size)
        self.size = len(temporal) * spatial.size
        self.verified = spatial.verified
        has_independent_slots = np.count_nonzero(temporal) == len(temporal)
        if has_independent_slots and spatial.proof:
            self.proof = f"{spatial.proof}, and so are the slots"

    def block(self, rows: Ints, columns: Ints) -> Floats:
        row_slots, row_sites = self.index.split(rows)
        column_slots, column_sites = self.index.split(columns)
        in_time = self.temporal[row_slots[..., :, None], column_slots[..., None, :]]
        return in_time * self.spatial.block(row_sites, column_sites)

    def variances(self, points: Ints) -> Floats:
        slots, sites = self.index.split(points)
        return self.temporal.diagonal()[slots] * self.spatial.variances(sites)

    def rows(self, points: Ints) -> Floats:
        slots, sites = self.index.split(points)
        rows = self.temporal[slots][:, :, None] * self.spatial.rows(sites)[:, None, :]
        return rows.reshape(len(points), self.size)

    def matmul(self, vectors: Floats) -> Floats:
        in_space = self.spatial.matmul(vectors.reshape(-1, self.spatial.size))
        by_slot = in_space.reshape(len(vectors), -1, self.spatial.size)
        return (self.temporal @ by_slot).reshape(vectors.shape)

    def cache_dense(self) -> Kronecker:
        return Kronecker(self.temporal, self.spatial.cache_dense())

    def spatial_factor(self) -> Covariance:
        return self.spatial

    def temporal_factor(self) -> Floats:
        return self.temporal

    def inverse(self) -> Kronecker:
        return Kronecker(Dense(self.temporal).inverse().dense(), self.spatial.inverse())


class Conditioned(Covariance):
    """K = prior - V'V: what some readings leave, where V (readings, size) is their `whitened_cross`."""

    def __init__(self, prior: Covariance, whitened_cross: Floats) -> None:
        self.prior = prior
        self.explained = LowRank(whitened_cross, np.zeros(prior.size))
        self.size = prior.size
        self.proof = prior.proof
        self.verified = prior.verified

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self.prior.block(rows, columns) - self.explained.block(rows, columns)

    @cached_property
    def _diagonal(self) -> Floats:
        return np.maximum(self.prior.diagonal() - self.explained.diagonal(), 0)

    def rows(self, points: Ints) -> Floats:
        return self.prior.rows(points) - self.explained.rows(points)

    def matmul(self, vectors: Floats) -> Floats:
        return self.prior.matmul(vectors) - self.explained.matmul(vectors)

    def cache_dense(self) -> Conditioned:
        return Conditioned(self.prior.cache_dense(), self.explained.factor)

    def unconditioned(self) -> Covariance:
        return self.prior.unconditioned()

    def conditioning_factors(self) -> list[Floats]:
        return [*self.prior.conditioning_factors(), self.explained.factor]

    def spatial_factor(self) -> Covariance:
        return self.prior.spatial_factor()

    def temporal_factor(self) -> Floats | None:
        return self.prior.temporal_factor()


class StoredPosterior(Conditioned):
    """The same with its matrix stored, for so many readings that each entry would take a long product."""

    is_stored = True

    def __init__(self, prior: Covariance, whitened_cross: Floats) -> None:
        super().__init__(prior, whitened_cross)
        explained = whitened_cross.T @ whitened_cross
        self._stored = Dense(np.subtract(prior.dense(), explained, out=explained))

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self._stored.block(rows, columns)

    def rows(self, points: Ints) -> Floats:
        return self._stored.rows(points)

    def strip(self, rows: slice) -> Floats:
        return self._stored.strip(rows)

    def matmul(self, vectors: Floats) -> Floats:
        return self._stored.matmul(vectors)


def descending_eigenvalues(ascending: Floats) -> Floats:
    """Return a covariance's eigenvalues in falling order, with none rounded below 0, and with a last one of 0."""
    return np.append(np.maximum(ascending[::-1], 0), 0)
