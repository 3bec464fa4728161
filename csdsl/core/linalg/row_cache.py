"""Symmetric matrices whose rows are computed when they are first needed, and then kept.

A search reads few points, and needs only weighted sums of their rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import prod
from typing import Generic, Protocol, TypeVar

import numpy as np
from scipy.sparse import csr_array

from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints, chunks

Table = TypeVar("Table", Floats, csr_array)

# The entries that a table first has room for. Untouched memory costs nothing, and growing costs a copy.
_INITIAL_ENTRIES = 1 << 21
_SPARSE_CHUNK_ROWS = 512  # sparse rows that are computed at a time
_SPARSE_SETUP_ENTRIES = 64  # a selector with no more entries than this is always dense


class RowOperator(Protocol):
    """A symmetric matrix M (size, size), as a search uses it."""

    diagonal: Floats

    def combine_rows(self, points: Ints, weights: Floats) -> Floats:
        """Return weights[s] @ M[points[s]] for each s, as a new array (m, size), from arguments (m, k)."""

    def entries(self, rows: Ints, columns: Ints) -> Floats:
        """Return M[rows, columns], broadcast."""


class _RowCache(ABC, Generic[Table]):
    """A table of the rows computed so far, in the order in which they came."""

    def __init__(self, diagonal: Floats) -> None:
        self.diagonal = diagonal
        self._positions = np.full(len(diagonal), -1)  # of each point's row in the table
        self._n_stored = 0

    def entries(self, rows: Ints, columns: Ints) -> Floats:
        """Return M[rows, columns], broadcast. An entry on the diagonal costs no row."""
        rows, columns = np.broadcast_arrays(rows, columns)
        entries = np.array(self.diagonal[rows])
        off_diagonal = rows != columns
        if off_diagonal.any():
            positions = self.fetch(rows[off_diagonal])
            entries[off_diagonal] = self._table()[positions, columns[off_diagonal]]
        return entries

    def rows(self, points: Ints) -> Table:
        """Return a copy of these rows."""
        positions = self.fetch(points)
        return self._table()[positions]

    def fetch(self, points: Ints) -> Ints:
        """Compute those of these rows that are missing, together, and return the positions of all."""
        positions = self._positions[points]
        is_missing = positions < 0
        if not is_missing.any():
            return positions
        new = np.unique(points[is_missing])
        if len(new) > thresholds.FETCH_ALL_ROWS and len(self.diagonal) <= thresholds.FETCH_ALL_POINTS:
            new = np.flatnonzero(self._positions < 0)
        self._append(new)
        self._positions[new] = self._n_stored + np.arange(len(new))
        self._n_stored += len(new)
        return self._positions[points]

    @abstractmethod
    def _table(self) -> Table:
        """Return the stored rows, or one row of zeros if there is none. A fetch makes the result stale."""

    @abstractmethod
    def _append(self, points: Ints) -> None:
        """Compute these rows and put them at the end of the table."""


class DenseRows(_RowCache[Floats]):
    """The rows that `compute(points)` gives, kept in the precision of the `diagonal`."""

    def __init__(self, compute: Callable[[Ints], Floats], diagonal: Floats) -> None:
        super().__init__(diagonal)
        self._compute = compute
        self._buffer = np.zeros((1, len(diagonal)), diagonal.dtype)

    def combine_rows(self, points: Ints, weights: Floats) -> Floats:
        """Return weights[s] @ M[points[s]] for each s, as selector @ table for a selector (m, stored rows)."""
        n_sums, n_terms = weights.shape
        if n_terms == 1:
            rows = self.rows(points[:, 0])
            rows *= weights.astype(rows.dtype)
            return rows
        nonzero = np.flatnonzero(weights)
        positions = self.fetch(points.take(nonzero))
        table = self._table()
        sums = nonzero // max(1, n_terms)
        values = weights.take(nonzero).astype(table.dtype)
        n_cells = n_sums * len(table)
        is_separate = n_sums <= thresholds.SEPARATE_ROW_SUMS
        least_ratio = thresholds.SEPARATE_SPARSE_RATIO if is_separate else thresholds.SPARSE_SELECTOR_RATIO
        if n_cells > least_ratio * len(values) + _SPARSE_SETUP_ENTRIES:
            return _sparse_selector(sums, positions, values, (n_sums, len(table))) @ table
        selector = np.bincount(sums * len(table) + positions, values, n_cells)
        selector = selector.reshape(n_sums, -1).astype(table.dtype)
        if is_separate:
            return np.stack([row @ table for row in selector])
        return selector @ table

    def _table(self) -> Floats:
        return self._buffer[: max(1, self._n_stored)]

    def _append(self, points: Ints) -> None:
        end = self._n_stored + len(points)
        self._buffer = _with_room(self._buffer, self._n_stored, end, max_length=len(self.diagonal))
        self._buffer[self._n_stored : end] = self._compute(points)


class SparseRows(_RowCache[csr_array]):
    """The sparse rows that `compute(points)` gives, kept in the precision of the `diagonal`."""

    def __init__(self, compute: Callable[[Ints], csr_array], diagonal: Floats) -> None:
        super().__init__(diagonal)
        self._compute = compute
        self._data = np.zeros(0, diagonal.dtype)
        self._indices = np.zeros(0, np.int32)
        self._indptr = np.zeros(1, np.int32)
        self._matrix = csr_array((1, len(diagonal)), dtype=diagonal.dtype)

    def combine_rows(self, points: Ints, weights: Floats) -> Floats:
        """Return weights[s] @ M[points[s]] for each s, as a dense array."""
        sums, terms = np.nonzero(weights)
        positions = self.fetch(points[sums, terms])
        values = weights[sums, terms].astype(self._data.dtype)
        selector = _sparse_selector(sums, positions, values, (len(points), self._matrix.shape[0]))
        return (selector @ self._matrix).toarray()

    def matmul(self, vectors: csr_array) -> csr_array:
        """Return vectors @ M, for sparse vectors (m, size)."""
        positions = self.fetch(vectors.indices).astype(np.int32)
        shape = (vectors.shape[0], self._matrix.shape[0])
        return csr_array((vectors.data, positions, vectors.indptr), shape) @ self._matrix

    def _table(self) -> csr_array:
        return self._matrix

    def _append(self, points: Ints) -> None:
        for chunk in chunks(len(points), 1, _SPARSE_CHUNK_ROWS):
            rows = self._compute(points[chunk])
            start = int(self._indptr[-1])
            end = start + rows.nnz
            self._data = _with_room(self._data, start, end)
            self._indices = _with_room(self._indices, start, end)
            self._data[start:end] = rows.data
            self._indices[start:end] = rows.indices
            self._indptr = np.append(self._indptr, start + rows.indptr[1:]).astype(np.int32)
        shape = (len(self._indptr) - 1, len(self.diagonal))
        self._matrix = csr_array((self._data[:end], self._indices[:end], self._indptr), shape)


def _sparse_selector(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> csr_array:
    """Return the sparse matrix with these entries, whose `rows` are in rising order."""
    starts = np.searchsorted(rows, np.arange(shape[0] + 1)).astype(np.int32)
    return csr_array((values, columns.astype(np.int32), starts), shape)


def _with_room(array: np.ndarray, filled: int, needed: int, max_length: int | None = None) -> np.ndarray:
    """Return `array`, or a longer one with the same first `filled` rows, so that `needed` rows fit."""
    if needed <= len(array):
        return array
    length = max(needed, 2 * len(array), _INITIAL_ENTRIES // prod(array.shape[1:]))
    if max_length is not None:
        length = min(length, max_length)
    longer = np.empty((length, *array.shape[1:]), array.dtype)
    longer[:filled] = array[:filled]
    return longer
