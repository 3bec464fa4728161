"""Covariances on a network that are applied through a sparse factorization, and never held whole.

L is the Laplacian in which a link conducts 1 / length. M is the diagonal matrix of masses: a link gives half
of its length to each end. So M^-1 L tends to minus the second derivative along a finely cut road.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.sparse import csc_array, csr_array, diags_array

from csdsl.core.gp.graphs import Graph
from csdsl.core.linalg.covariance import Covariance
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

# The entries of the right-hand sides of one solve.
_CHUNK_ENTRIES = 1 << 19
# The entries of all cached rows.
_CACHE_ENTRIES = 100_000_000
# An entry below this share of its row's diagonal entry is rounding, and becomes 0.
_ROUNDING = 1e-10
# A row is cached by its nonzero entries if they are fewer than one in so many.
_SPARSE_ROW_RATIO = 5
# For all x >= 0, exp(-x) is within 1e-10 of a polynomial of this degree in 1 / (1 + _HEAT_STEP x).
_HEAT_DEGREE = 24
_HEAT_STEP = 1 / 17
# Heat seldom gets further than so many of the kernel's lengths and so many mean links.
_HEAT_LENGTHS = 5.5
_HEAT_LINKS = 5
_LOST_HEAT = 2e-9  # the share that may leave the part of a network on which a row is worked out
_SITES_PER_PATCH = 60
_LOCAL_SHARE = 0.7  # A part with more of the nodes than this saves too little.


def free_field(graph: Graph, sites: Ints, length: float, variance: float) -> Covariance:
    """Return the Gaussian free field (M + length² L)^-1 at the `sites`, scaled to the `variance`.

    On a long, finely cut road it tends to `exponential` of the same length.
    """
    precision = _mass_plus_laplacian(graph, length**2)
    return SparseInverse(precision, graph.nodes[sites], variance, "the kernel is a free field")


def diffusion(graph: Graph, sites: Ints, length: float, variance: float) -> Covariance:
    """Return the heat kernel exp(-t M^-1 L) M^-1 for t = length² / 2 at the `sites`, scaled to the `variance`.

    On a long, finely cut road it tends to `rbf` of the same length.
    Source, without masses: Kondor and Lafferty (2002), Diffusion Kernels on Graphs and Other Discrete Input
    Spaces.
    """
    matrix = _mass_plus_laplacian(graph, _HEAT_STEP * length**2 / 2)
    reach = _HEAT_LENGTHS * length + _HEAT_LINKS * float(graph.lengths.sum() / max(len(graph.lengths), 1))
    return _HeatKernel(
        matrix, _masses(graph), graph.nodes[sites], variance, graph.matrix(graph.lengths), reach
    )


def forest_exponential(graph: Graph, sites: Ints, length: float, variance: float) -> Covariance:
    """Return variance * exp(-distance / length) at the `sites` of a network with no cycle.

    That is a Markov field. With r the correlation along a link, its precision matrix has -r / (1 - r²) for
    each link, and on the diagonal 1 plus the sum of r² / (1 - r²) over the node's links.
    """
    correlations = np.exp(-graph.lengths / length)
    weights = correlations / -np.expm1(-2 * graph.lengths / length)
    precision = diags_array(1 + graph.degrees(correlations * weights)) - graph.matrix(weights)
    proof = "the kernel is exponential along a network with no cycle"
    return _UnitDiagonalInverse(precision, graph.nodes[sites], variance, proof)


def _masses(graph: Graph) -> Floats:
    """Return the diagonal of M. A node with no link gets 1, which keeps M invertible."""
    masses = graph.degrees(graph.lengths / 2)
    masses[masses == 0] = 1
    return masses


def _mass_plus_laplacian(graph: Graph, factor: float) -> csc_array:
    """Return M + factor L."""
    conductances = factor / graph.lengths
    return diags_array(_masses(graph) + graph.degrees(conductances)) - graph.matrix(conductances)


def _factorized(matrix: csc_array) -> Any:
    """Return the sparse LU factors of a matrix that is positive definite, and so needs no pivoting."""
    from scipy.sparse.linalg import splu

    return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


class _CachedRow(NamedTuple):
    columns: Ints | slice
    values: Floats


class SparseInverse(Covariance):
    """The covariance S R S, where R is the inverse of a sparse `matrix` over nodes, at the sites' `nodes`.

    S is the diagonal matrix that gives every site the same `variance`. A row of R takes one sparse solve.
    """

    def __init__(self, matrix: csc_array, nodes: Ints, variance: float, proof: str | None = None) -> None:
        self.matrix = matrix.tocsc()
        self.nodes = nodes
        self.variance = variance
        self.proof = proof
        self.size = len(nodes)
        self._cache: dict[int, _CachedRow] = {}
        self._cache_room = _CACHE_ENTRIES

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the factorization, which cannot be pickled, and the cache, which may be large."""
        return {name: value for name, value in vars(self).items() if name != "_factors"} | {"_cache": {}}

    def diagonal(self) -> Floats:
        return np.full(self.size, self.variance)

    def rows(self, points: Ints) -> Floats:
        result = np.empty((len(points), self.size))
        for chunk in self._chunks(len(points)):
            result[chunk] = self._scaled_rows(points[chunk], cache_dense_rows=False)
        return result

    def dense(self) -> Floats:
        points = np.arange(self.size)
        unscaled = np.vstack([self._solve_rows(points[chunk]) for chunk in self._chunks(self.size)])
        scales = np.sqrt(self.variance / unscaled.diagonal())
        return (unscaled + unscaled.T) * np.outer(scales / 2, scales)

    def block(self, rows: Ints, columns: Ints) -> Floats:
        shape = np.broadcast_shapes((*rows.shape, 1), columns[..., None, :].shape)
        distinct, index_of = np.unique(rows, return_inverse=True)
        index_of = np.broadcast_to(index_of.reshape(rows.shape), shape[:-1])
        columns = np.broadcast_to(columns[..., None, :], shape)
        # Blocks come in batches from scenarios, which ask for the same rows again and again.
        is_batch = rows.ndim > 1
        result = np.empty(shape)
        for chunk in self._chunks(len(distinct)):
            whole_rows = self._scaled_rows(distinct[chunk], cache_dense_rows=is_batch)
            in_chunk = (index_of >= chunk.start) & (index_of < chunk.stop)
            result[in_chunk] = whole_rows[index_of[in_chunk][:, None] - chunk.start, columns[in_chunk]]
        return result

    def matmul(self, vectors: Floats) -> Floats:
        shape = (self.matrix.shape[0], self.size)
        sites_to_nodes = csr_array((self._scales, (self.nodes, np.arange(self.size))), shape=shape)
        return (sites_to_nodes.T @ self._apply(sites_to_nodes @ vectors.T)).T

    @cached_property
    def _factors(self) -> Any:
        return _factorized(self.matrix)

    def _apply(self, columns: Floats) -> Floats:
        """Return R over all nodes times `columns` (nodes, m)."""
        return self._factors.solve(columns)

    @cached_property
    def _scales(self) -> Floats:
        """The diagonal of S."""

        variances = np.empty(self.size)

        def fill(points: Ints) -> None:
            rows = self._unscaled_rows(points, cache_dense_rows=False)
            variances[points] = rows[np.arange(len(points)), points]

        thread_map(fill, self._batches(), "network kernel")
        return np.sqrt(self.variance / variances)

    def _batches(self) -> list[Ints]:
        """Return all points, in the groups whose rows are best worked out together."""
        return [np.arange(chunk.start, chunk.stop) for chunk in self._chunks(self.size)]

    def _chunks(self, n_rows: int) -> list[slice]:
        return chunks(n_rows, max(self.size, self.matrix.shape[0]), _CHUNK_ENTRIES)

    def _scaled_rows(self, points: Ints, cache_dense_rows: bool) -> Floats:
        return self._unscaled_rows(points, cache_dense_rows) * self._scales[points, None] * self._scales

    def _unscaled_rows(self, points: Ints, cache_dense_rows: bool) -> Floats:
        """Return rows of R, (points, sites). While there is room, sparse rows are cached in any case."""
        result = np.zeros((len(points), self.size))
        is_new = np.array([point not in self._cache for point in points.tolist()])
        if is_new.any():
            result[is_new] = self._solve_rows(points[is_new])
        for point, row, was_solved in zip(points.tolist(), result, is_new, strict=True):
            if was_solved:
                self._round_and_cache(point, row, cache_dense_rows)
            else:
                cached = self._cache[point]
                row[cached.columns] = cached.values
        return result

    def _round_and_cache(self, point: int, row: Floats, cache_dense_rows: bool) -> None:
        """Zero the rounding in `row`, in place, so that it is the same whether or not it comes from the cache."""
        is_nonzero = np.abs(row) > _ROUNDING * row[point]
        row *= is_nonzero
        is_sparse = _SPARSE_ROW_RATIO * is_nonzero.sum() < self.size
        if self._cache_room > 0 and (is_sparse or cache_dense_rows):
            columns = np.flatnonzero(is_nonzero).astype(np.int32) if is_sparse else slice(None)
            values = row[columns].copy()
            self._cache[point] = _CachedRow(columns, values)
            self._cache_room -= len(values)

    def _solve_rows(self, points: Ints) -> Floats:
        unit_vectors = np.zeros((self.matrix.shape[0], len(points)), order="F")
        unit_vectors[self.nodes[points], np.arange(len(points))] = 1
        return self._apply(unit_vectors).T[:, self.nodes]


class _UnitDiagonalInverse(SparseInverse):
    """The case in which R is known to have ones on its diagonal, so that S takes no solve."""

    @cached_property
    def _scales(self) -> Floats:
        return np.full(self.size, np.sqrt(self.variance))


class _HeatKernel(SparseInverse):
    """The case R = exp(-t M^-1 L) M^-1, where `matrix` is A = M + _HEAT_STEP t L.

    The exponential is a Chebyshev series in Z = 2 A^-1 M - I, whose eigenvalues lie in (-1, 1] however short
    the links are. A series in L itself would need more terms for shorter links.

    Rows of near sites are worked out on the nodes within `reach` of them, with all others held at 0. That only lowers
    entries, and the heat in a true row, R M 1, is 1. So the heat that is lost bounds the error.
    """

    def __init__(
        self, matrix: csc_array, masses: Floats, nodes: Ints, variance: float, links: csr_array, reach: float
    ) -> None:
        super().__init__(matrix, nodes, variance)
        self.masses = masses[:, None]
        self._links = links
        self._reach = reach

    def _apply(self, columns: Floats) -> Floats:
        return _heat_series(self._factors, self.masses, columns)

    def _batches(self) -> list[Ints]:
        """Return patches of near sites: each has those that are nearest to one of a few."""
        from scipy.sparse.csgraph import dijkstra

        centres = np.random.default_rng(0).choice(self.nodes, 1 + self.size // _SITES_PER_PATCH)
        *_, nearest = dijkstra(self._links, indices=centres, min_only=True, return_predecessors=True)
        patch_of = nearest[self.nodes]
        patches = [np.flatnonzero(patch_of == centre) for centre in np.unique(patch_of)]
        return [patch[chunk] for patch in patches for chunk in self._chunks(len(patch))]

    def _solve_rows(self, points: Ints) -> Floats:
        from scipy.sparse.csgraph import dijkstra

        sources = self.nodes[points]
        distances = dijkstra(self._links, indices=sources, min_only=True, limit=self._reach)
        near = np.flatnonzero(np.isfinite(distances))
        if len(near) > _LOCAL_SHARE * len(distances):
            return super()._solve_rows(points)
        unit_vectors = np.zeros((len(near), len(points)), order="F")
        unit_vectors[np.searchsorted(near, sources), np.arange(len(points))] = 1
        columns = _heat_series(_factorized(self.matrix[:, near][near]), self.masses[near], unit_vectors)
        near_sites = np.flatnonzero(np.isfinite(distances[self.nodes]))
        rows = np.zeros((len(points), self.size))
        rows[:, near_sites] = columns[np.searchsorted(near, self.nodes[near_sites])].T
        has_leaked = 1 - self.masses[near, 0] @ columns > _LOST_HEAT
        if has_leaked.any():
            rows[has_leaked] = super()._solve_rows(points[has_leaked])
        return rows


def _heat_series(factors: Any, masses: Floats, columns: Floats) -> Floats:
    """Return R times `columns` (nodes, m), from the factors of A and the masses (nodes, 1)."""
    # An eigenvalue x of t M^-1 L gives Z the eigenvalue z = 2 / (1 + _HEAT_STEP x) - 1.
    z = chebyshev.chebpts1(_HEAT_DEGREE + 1)
    coefficients = chebyshev.chebfit(z, np.exp((1 - 2 / (z + 1)) / _HEAT_STEP), _HEAT_DEGREE)
    # The terms are T_k(Z) M^-1 columns, by the recurrence T_(k+1) = 2 Z T_k - T_(k-1).
    previous = columns / masses
    current = 2 * factors.solve(columns) - previous
    total = coefficients[0] * previous + coefficients[1] * current
    for coefficient in coefficients[2:]:
        following = 4 * factors.solve(masses * current) - 2 * current - previous
        total += coefficient * following
        previous, current = current, following
    return total
