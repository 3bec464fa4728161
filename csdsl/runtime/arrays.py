"""Array types, and the helpers that every numerical layer shares."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

# A temporary array of this many entries stays in the processor's cache.
CHUNK_ENTRIES = 1 << 18


_LEAST_EXPONENT = -60  # A power of e that is much smaller would be subnormal in single precision, and slow.


def chunks(count: int, width: int, entries: int = CHUNK_ENTRIES) -> list[slice]:
    """Cut `count` rows of `width` entries each into chunks of about `entries` entries."""
    rows_per_chunk = max(1, entries // max(1, width))
    return [slice(start, min(count, start + rows_per_chunk)) for start in range(0, count, rows_per_chunk)]


def narrowed(indices: Ints) -> Ints:
    """Return indices in 32 bits if they fit. A sparse matrix keeps the type that it is given."""
    return indices.astype(np.int32, copy=False) if indices.max(initial=0) < 2**31 else indices


def row_entries(indptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """List the stored entries in some rows of a CSR matrix, with less overhead than slicing it.

    Return two arrays with an item for each entry: its row's index in `rows`, and its index in the matrix's data.
    """
    starts = indptr[rows]
    lengths = indptr[rows + 1] - starts
    row_of_entry = np.arange(len(rows)).repeat(lengths)
    entries_before = lengths.cumsum() - lengths
    return row_of_entry, np.arange(len(row_of_entry)) + (starts - entries_before)[row_of_entry]


def renumbered(keys: Ints, n_keys: int) -> tuple[Ints, Ints]:
    """Return the distinct keys in rising order, and each key's index among them. Keys are from 0 to below `n_keys`."""
    if n_keys > len(keys):  # A table of all keys would be larger than the input.
        return np.unique(keys, return_inverse=True)
    is_present = np.zeros(n_keys, bool)
    is_present[keys] = True
    return np.flatnonzero(is_present), (np.cumsum(is_present, dtype=keys.dtype) - 1)[keys]


def soft_least(values: Floats, softness: float) -> Floats:
    """Return -s ln(the sum of exp(-v / s)) along the first axis, which lies within s ln(n) below the least of n."""
    least = values.min(axis=0)
    exponents = (least - values) / softness
    np.maximum(exponents, _LEAST_EXPONENT, out=exponents)
    return least - softness * np.log(np.exp(exponents, out=exponents).sum(axis=0))
