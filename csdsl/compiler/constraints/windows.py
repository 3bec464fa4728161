"""Limits on sliding windows, as the rows of a linear constraint.

An owner may be probed at most `limit` times in any window [t, t + length). A window can slide later
until it opens at a probe without losing one. So it is enough to limit the windows that open at a
candidate or at a past probe:

    chosen candidates in the window <= max(0, limit - past probes in the window).

The audit counts windows with separate code, on purpose.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.runtime.arrays import Floats, Ints, narrowed
from csdsl.runtime.memory import require_memory

# In seconds. A probe that is this close to a window's end is at its end, and so outside it.
_BYTES_PER_MEMBER = 35  # of a window: here, and in the stacked constraints
_TIME_TOLERANCE = 1e-4


class WindowRows(NamedTuple):
    """The constraint `members @ chosen <= room`."""

    members: csr_array  # (windows, candidates), all ones
    room: Floats


def window_rows(
    *,
    owners: Ints,
    slots: Ints,
    slot_times: Floats,
    past_owners: Ints,
    past_times: Floats,
    limits: Floats,
    lengths: Floats,
) -> WindowRows:
    """Return a row for each window that can be broken, unless the row before implies it.

    `owners` and `slots` have an entry for each candidate, and the owner is -1 for a candidate that is
    not limited. `limits` and `lengths` have an entry for each owner. Times are in seconds.
    """
    # A probe's key is owner * len(times) + the rank of its time. So keys sort by owner and then by
    # time, and the probes in a window are a range of keys.
    times = np.unique(np.append(slot_times, past_times))
    limited = np.flatnonzero(owners >= 0)
    keys = owners[limited] * len(times) + np.searchsorted(times, slot_times)[slots[limited]]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    past_keys = np.sort(past_owners * len(times) + np.searchsorted(times, past_times))

    opening_keys = _distinct(np.append(keys, past_keys))
    window_owners, opening_ranks = np.divmod(opening_keys, len(times))
    closing_times = times[opening_ranks] + (np.nan_to_num(lengths[window_owners]) - _TIME_TOLERANCE)
    closing_keys = window_owners * len(times) + np.searchsorted(times, closing_times)

    first = np.searchsorted(keys, opening_keys)
    stop = np.searchsorted(keys, closing_keys)
    past_counts = np.searchsorted(past_keys, closing_keys) - np.searchsorted(past_keys, opening_keys)
    room = np.maximum(limits[window_owners] - past_counts, 0)

    # A window that ends at the same candidate as the one before holds a subset of its candidates.
    is_implied = np.zeros(len(room), dtype=bool)
    is_implied[1:] = (stop[1:] == stop[:-1]) & (room[1:] >= room[:-1])
    needed = (stop - first > room) & ~is_implied
    # There may be ten million entries, so the ranges are listed in 32 bits, and without each entry's row.
    sizes = (stop - first)[needed]
    hint = "Use fewer slots or sensors, or shorter windows."
    require_memory(_BYTES_PER_MEMBER * float(sizes.sum()), "a contract's sliding window", hint, None)
    starts = narrowed(np.append(0, np.cumsum(sizes)))
    ranks = np.repeat(narrowed(first[needed]) - starts[:-1], sizes)
    ranks += np.arange(len(ranks), dtype=ranks.dtype)
    columns = narrowed(limited[order])[ranks]
    members = csr_array((np.ones(len(columns)), columns, starts), (len(sizes), len(owners)))
    members.sort_indices()
    return WindowRows(members, room[needed])


def _distinct(keys: Ints) -> Ints:
    """Return the distinct keys in order. On sorted runs, a stable sort is far quicker than `np.unique`."""
    keys = np.sort(keys, kind="stable")
    return keys[np.diff(keys, prepend=-1) > 0]
