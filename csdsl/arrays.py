"""Array types and the helpers that every numerical layer shares."""

import threading
from math import prod

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

# Temporaries of this many entries stay in the processor's cache.
BLOCK_ENTRIES = 1 << 18
SCRATCH_ENTRIES = 1 << 17
_per_thread = threading.local()


def blocks(count: int, width: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Cut `count` rows of `width` entries each into runs of about `entries` entries."""
    step = max(1, entries // max(1, width))
    return [slice(start, min(count, start + step)) for start in range(0, count, step)]


def row_entries(indptr: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """For some rows of a sparse matrix: each entry's place in `rows`, and its place in the data."""
    starts = indptr[rows]
    lengths = indptr[rows + 1] - starts
    owners = np.arange(len(rows)).repeat(lengths)
    return owners, np.arange(len(owners)) + (starts - lengths.cumsum() + lengths)[owners]


def scratch(*shape: int, dtype: type = float) -> Floats:
    """Room that is this thread's until it asks again. Fresh memory costs more than a pass over it."""
    if not hasattr(_per_thread, "room"):
        _per_thread.room = np.empty(SCRATCH_ENTRIES)
    room, size = _per_thread.room.view(dtype), prod(shape)
    return room[:size].reshape(shape) if size <= len(room) else np.empty(shape, dtype)
