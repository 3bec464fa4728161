"""The log: the one format of past probes, of readings, and of plans made here or elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.sites import Sites
from csdsl.data.tables.cells import Labels, labels, pick, unescape
from csdsl.data.tables.instants import Instants, read_instants
from csdsl.data.tables.table import Table
from csdsl.runtime.arrays import Bools, Floats, Ints

LEDGER_COLUMNS = (
    "probe",
    "pool",
    "sensor",
    "owner",
    "time",
    "cost",
    "pay",
    "answered",
    "breach",
    "forgotten",
    "bits",
)


class Log:
    """A table with a row for each probe. `log_resolver` tells whom the rows name.

    Each column is read on first use, and is None if the log lacks it. Any cell may be blank, which is
    -1 in codes and NaN in numbers. A log with no rows has empty ids, times and values, and not None.
    """

    def __init__(self, table: Table, origin: Hashable, find_private: Callable[[Log], Bools]) -> None:
        self.whole_table = table
        self.table = table
        # A ledger, or a table that was written from one, also states what each probe cost and how it went.
        self.is_ledger = all(map(table.has, LEDGER_COLUMNS))
        self.forgotten = table.take(np.zeros(0, int))  # its probes whose owners have been forgotten
        if self.is_ledger:
            is_forgotten = table.truths(table.column("forgotten")) == 1
            if is_forgotten.any():
                self.forgotten = table.take(is_forgotten)
                self.table = table.take(~is_forgotten)
        self.origin = origin  # the same for all logs from one file
        self._find_private = find_private

    def __len__(self) -> int:
        return len(self.table)

    @property
    def lines(self) -> Ints:
        """Each row's line in its file."""
        return self.table.lines

    @cached_property
    def pool(self) -> Labels | None:
        """The names of the pools."""
        return self._read_ids(self.table.find("pool"))

    @cached_property
    def sensor(self) -> Labels | None:
        """The ids of the sensors. A bare `id` column serves only if nothing else says who was probed."""
        table = self.table
        column = table.find("sensor")
        has_id = "id" in table.options or table.has("id")
        if column is None and has_id and not table.find("owner", "site"):
            column = table.find("id")
        return self._read_ids(column)

    @cached_property
    def owner(self) -> Labels | None:
        """The ids of the owners."""
        return self._read_ids(self.table.find("owner"))

    @cached_property
    def site(self) -> Labels | None:
        """The ids of the sites."""
        return self._read_ids(self.table.find("site"))

    def _read_ids(self, column: str | None) -> Labels | None:
        if column is None:
            return None if len(self) else labels(np.array([], dtype=object))
        codes, names = self.table.labels(column, blanks=True)
        is_text_file = self.table.sheet.unit == "line"
        if not is_text_file or not any(name.startswith("'") for name in names):
            return Labels(codes, names)
        # A saved plan has an apostrophe before each id that a spreadsheet would take for a formula.
        unescaped = labels(np.array([unescape(name) for name in names], dtype=object))
        return Labels(pick(unescaped.codes, codes, -1), unescaped.names)

    @cached_property
    def moments(self) -> Instants | None:
        """The times as read. They are also None if all are blank, as in the plan of a model without `time`."""
        column = self.table.find("time") if len(self) else None
        if column is None:
            return None
        instants = read_instants(self.table, column, blanks=True, strict=True)
        return None if np.isnan(instants.times).all() else instants

    @property
    def times(self) -> Floats | None:
        """The times in Unix seconds."""
        if not len(self):
            return np.empty(0)
        return None if self.moments is None else self.moments.times

    @property
    def rough(self) -> Bools:
        """The rows that give only a day, or only an hour."""
        return np.zeros(len(self), dtype=bool) if self.moments is None else self.moments.rough

    @cached_property
    def private(self) -> Bools:
        """The rows whose readings must not be used, for their owners' zones or for lack of consent."""
        return self._find_private(self)

    @cached_property
    def values(self) -> Floats | None:
        """The values that were read. NaN is a probe with no answer."""
        if column := self.table.find("value"):
            return self.table.numbers(column, blanks=True)
        return None if len(self) else np.empty(0)

    @property
    def answered(self) -> Floats:
        """For each row, 1 if it has a value and 0 if not. Without a column of values that is unknown, and NaN."""
        if self.is_ledger:  # An answer from a private zone has lost its value.
            return np.nan_to_num(self.table.truths(self.table.column("answered")))
        return np.full(len(self), np.nan) if self.values is None else 1.0 - np.isnan(self.values)

    @property
    def breached(self) -> Bools:
        """The rows of a ledger whose answer came from a private zone, and has lost its position."""
        if not self.is_ledger:
            return np.zeros(len(self), dtype=bool)
        return np.asarray(self.table.truths(self.table.column("breach")) == 1)

    def stated(self, column: str) -> Floats:
        """Return one of a ledger's own columns of numbers, with NaN for a blank."""
        return self.table.numbers(self.table.column(column), blanks=True)

    def forgotten_amounts(self, measure: str, pool: str | None) -> tuple[Floats, Floats, Ints]:
        """Return the Unix times, the "count" or "cost", and the lines of the forgotten probes of one pool or of all."""
        table = self.forgotten
        if len(table) and pool is not None:
            table = table.take(table.text(table.column("pool")) == pool)
        if not len(table):
            return np.zeros(0), np.zeros(0), table.lines
        amounts = table.numbers(table.column("cost")) if measure == "cost" else np.ones(len(table))
        return read_instants(table, table.need("time"), strict=True).times, amounts, table.lines

    @cached_property
    def coordinates(self) -> Coordinates | None:
        """The positions as logged, even inside a private zone, as an audit must see those. Never show them."""
        return self.table.coordinates() if self.table.position_columns() else None

    def sites(self, sites: Sites, within: float = np.inf) -> Ints:
        """Return where each row was read: at its site, else at the nearest `within` so many metres, else -1.

        In a log with positions, a private row is at no site.
        """
        found = np.full(len(self), -1)
        if self.site is not None and len(self):
            found = sites.locate(self.table, self.table.need("site"), self.site)
        if self.coordinates is None:
            return found
        by_position = self.coordinates.known
        if self.site is not None:
            by_position = by_position & (self.site.codes < 0)
        if by_position.any():
            found[by_position] = sites.nearest(self.coordinates[by_position], self.table.span, within)
        found[self.private] = -1
        return found
