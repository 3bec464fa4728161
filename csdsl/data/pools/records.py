"""Which row of an `owners` table is in force when.

With a `valid_from` column, each row holds from its time until the owner's next. A *record* is such a stretch of
one owner's time. Times are Unix seconds.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csdsl.data.clock import Clock
from csdsl.data.sensor_ids import VALID_FROM, refuse_lookalikes, row_owner_ids
from csdsl.data.store import Store
from csdsl.data.tables.cells import Texts, lookup, pick
from csdsl.data.tables.instants import read_instants
from csdsl.data.tables.table import Table
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Bools, Floats, Ints

# Later than any date. A model without slots is judged by the terms of this time, which are the latest.
LATEST = 1e15


@dataclass(frozen=True, eq=False)
class OwnerRecords:
    """Records sorted by owner and time, which cover all time for each owner. Each holds in [since, until)."""

    owners: Ints
    # The row of the table: -1 before an owner's first, and throughout for one who has none or a blank date.
    rows: Ints
    since: Floats
    until: Floats
    has_blank_date: Bools  # some row of the record's owner has no `valid_from`

    def at(self, owners: Ints, times: Floats | float) -> Ints:
        """Return the record of each owner at each time, which must not be NaN. The arguments broadcast."""
        return np.searchsorted(self._keys, owners + 1j * np.asarray(times), side="right") - 1

    def rows_at(self, owners: Ints, times: Floats | float) -> Ints:
        """Return the row in force or, before an owner's first, that first one."""
        records = self.at(owners, times)
        is_before_first_row = (self.rows[records] < 0) & (self.until[records] < np.inf)
        return self.rows[np.where(is_before_first_row, records + 1, records)]

    @cached_property
    def _keys(self) -> np.ndarray:
        # NumPy orders complex numbers by their real part, and then by their imaginary part.
        return self.owners + 1j * np.maximum(self.since, -LATEST)


def dated_owners(store: Store, pool: Pool) -> Table | None:
    """Return the pool's `owners` table, if its rows have dates."""
    table = store.table(pool.owners) if pool.owners else None
    return table if table is not None and table.has(VALID_FROM) else None


def owner_records(store: Store, pool: Pool, owners: Texts) -> OwnerRecords | None:
    """Return the records of these distinct owners, or None if the pool's terms have no dates."""
    table = dated_owners(store, pool)
    if table is None:
        return None
    dates = store.cached(("valid from", pool.name), lambda: _read_dates(table))
    codes, names = row_owner_ids(table)
    owner_of_row = pick(lookup(owners, names), codes, -1)
    has_blank_date = np.isin(np.arange(len(owners)), owner_of_row[np.isnan(dates)])
    rows = np.flatnonzero(~pick(has_blank_date, owner_of_row, True))

    # Each owner's time starts with a record that has no row.
    record_owners = np.append(np.arange(len(owners)), owner_of_row[rows])
    since = np.append(np.full(len(owners), -np.inf), dates[rows])
    order = np.lexsort((since, record_owners))
    record_owners = record_owners[order]
    since = since[order]
    until = np.where(np.diff(record_owners, append=-1) == 0, np.roll(since, -1), np.inf)
    record_rows = np.append(np.full(len(owners), -1), rows)[order]
    return OwnerRecords(record_owners, record_rows, since, until, has_blank_date[record_owners])


def time_in_question(clock: Clock) -> tuple[float, float]:
    """Return the time [start, end) whose terms a model is planned under."""
    if clock.starts is None:
        return LATEST, np.inf
    if clock.looks_ahead:
        return float(clock.starts[0]), float(clock.starts[0] + 1)
    return float(clock.starts[0]), float(clock.starts[-1] + (clock.step or 1))


def _read_dates(table: Table) -> Floats:
    owners, names = row_owner_ids(table)
    # A withdrawal under a second spelling would leave the first one's consent in force.
    refuse_lookalikes(table, names)
    column = table.column(VALID_FROM)
    dates = read_instants(table, column, blanks=True, strict=True).times if len(table) else np.zeros(0)
    order = np.lexsort((dates, owners))
    is_repeat = np.zeros(len(table), bool)
    is_repeat[order[1:]] = (np.diff(owners[order]) == 0) & (np.diff(dates[order]) == 0)
    hint = "Keep one of the two, or give each row its time of day."
    table.refuse(is_repeat, column, "is also the date of another row of this owner", hint, "duplicate")
    return dates
