"""Contracts resolved for a list of owners: who is bound by what, with which values. Nothing is counted.

Terms fail closed: an owner whose terms cannot be known, as when a cell is blank, is never probed.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT
from csdsl.data.pools import zones
from csdsl.data.pools.records import OwnerRecords
from csdsl.data.tables.cells import Texts, lookup
from csdsl.data.tables.expressions import RowScope
from csdsl.diagnostics import error
from csdsl.language.ir import Circle, Clause, Contract, Hours, Items, Pay, Period, ProbeCount, Quota, Region
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Term:
    """One clause, resolved. Every array has one entry for each owner.

    A clause has several terms if owners have several places, or if its values change with their dated rows.

    `values` holds those of the following that the clause has: `limit` (a whole number of probes),
    `window` and `duration` (seconds), the edges of its `stretches`, `from` and `until` (Unix times), `radius`
    (metres), `lat` and `lon`, `bits`, and `condition` (1 or 0). NaN is a blank, or an owner whom it cannot bind.
    """

    contract: Contract
    clause: Clause
    binds: Bools  # the contract's condition holds
    match_unknown: Bools  # a blank leaves it unknown whether that condition holds
    blank: Bools  # one of the values is blank or cannot be right
    values: dict[str, Floats]
    scope: RowScope
    area: Any = None  # the shapely geometry of a Region
    dates: tuple[Floats, Floats] | None = None  # in force in [first, second); None for always

    def in_force(self, owners: Ints, times: Floats) -> Bools:
        """Tell whether these times lie within these owners' dates. The arguments broadcast, and NaN lies in none."""
        if self.dates is None:
            return np.ones(np.broadcast_shapes(np.shape(owners), np.shape(times)), bool)
        since, until = self.dates
        return (since[owners] <= times) & (times < until[owners])

    def not_over(self, owners: Ints, times: Floats) -> Bools:
        """Tell whether these times may come before the end of these owners' dates."""
        return np.ones(len(owners), bool) if self.dates is None else ~(times >= self.dates[1][owners])

    def during(self, start: float, end: float) -> Term:
        """Return the term for only those owners for whom it is in force at some time in [start, end)."""
        if self.dates is None:
            return self
        since, until = self.dates
        meets = (since < end) & (until > start)
        return replace(
            self, binds=self.binds & meets, match_unknown=self.match_unknown & meets, blank=self.blank & meets
        )

    @property
    def stretches(self) -> list[tuple[Floats, Floats]]:
        """The start and the end of each stretch of an Hours clause, in seconds after midnight."""
        assert isinstance(self.clause, Hours)
        return [
            (self.values[f"start {each}"], self.values[f"end {each}"])
            for each in range(len(self.clause.starts))
        ]

    @cached_property
    def counts_answers(self) -> bool:
        """Whether it is a Pay clause that goes by `answers`."""
        parts = walk(self.clause.curve) if isinstance(self.clause, Pay) else ()
        return any(isinstance(part, ProbeCount) and part.only_answered for part in parts)

    @property
    def slides(self) -> bool:
        """Whether the clause is a sliding window or a gap."""
        return "window" in self.values or "duration" in self.values

    @property
    def cap(self) -> float:
        """The most probes that a Pay clause allows: the length of its list, or infinity for a formula."""
        assert isinstance(self.clause, Pay)
        return len(self.clause.curve.items) if isinstance(self.clause.curve, Items) else np.inf

    def pay(self, owners: Ints, counts: Ints, answers: Ints | None = None) -> Floats:
        """Return a Pay clause's totals for these owners and numbers of probes, which are broadcast.

        Unless their `answers` are given, all are answered. The total is 0 for no probe, and NaN past `cap` or where
        a value is blank.
        """
        assert isinstance(self.clause, Pay)
        owners, counts, answers = np.broadcast_arrays(owners, counts, counts if answers is None else answers)
        shape = counts.shape
        owners = owners.ravel()
        counts = counts.ravel()
        answers = answers.ravel()
        curve = self.clause.curve
        if isinstance(curve, Items):
            pieces = [(total, counts == count) for count, total in enumerate(curve.items, 1)]
        else:
            pieces = [(curve, counts != 0)]
        totals = np.where(counts == 0, 0.0, np.nan)
        for expr, rows in pieces:
            totals[rows] = self.scope.take(owners[rows], counts[rows], answers[rows]).numbers(
                expr, blanks=True
            )
        return totals.reshape(shape)

    def centres(self) -> Coordinates:
        """Return the centre of each owner's zone, for a Circle or a Region."""
        if self.area is not None:
            return Coordinates(np.tile(zones.centre_of(self.area), (len(self.binds), 1)), LON_LAT)
        return Coordinates(np.column_stack([self.values["lon"], self.values["lat"]]), LON_LAT)

    def inside(self, owners: Ints, places: Coordinates) -> Bools:
        """Tell whether `places[i]` is in the Circle or Region of `owners[i]`, edge included.

        The answer is no where the place or the zone is blank. A Region is the same for all owners, so
        the caller must ask whether it `binds`.
        """
        places = places.in_degrees()
        if not places.crs.is_geographic:
            message = "this zone and the positions mix degrees with metres"
            hint = 'Give both as latitude and longitude, or name the system of x and y with table(..., crs: "...").'
            raise error("bad-coordinates", message, hint, self.clause.span)
        if self.area is not None:
            return zones.in_area(self.area, places)
        distances = np.linalg.norm(self.centres().positions()[owners] - places.positions(), axis=1)
        return np.asarray(distances <= self.values["radius"][owners])


@dataclass(frozen=True, eq=False)
class Terms:
    """All contracts of one pool, resolved for some owners. Without dates, each owner has one record."""

    owners: Texts
    matches: dict[str, Bools]  # by the name of a contract: for each owner, whether its condition ever holds
    clauses: list[Term]
    records: OwnerRecords | None  # None if the terms have no dates
    record_reasons: Texts  # why the owner fails closed in each record, as a phrase; empty if they do not
    record_causes: np.ndarray  # the Contract or Clause behind that reason, if there is one
    # In each record, the owner is not known to have consented: no contract surely matches, or an `only if` is not met.
    record_unwilling: Bools
    time_in_question: tuple[float, float]  # that of the model

    def record_at(self, owners: Ints, times: Floats) -> Ints:
        """Return the record of each owner at each time. If there are dates, no time may be NaN."""
        return owners if self.records is None else self.records.at(owners, times)

    @cached_property
    def closed(self) -> Bools:
        """The owners who must not be probed in the model's time, as their terms are unknown. A plain `no` is known."""
        return self._throughout(np.asarray(self.record_reasons != ""))

    @cached_property
    def unwilling(self) -> Bools:
        """The owners who are not known to consent at any of the model's time."""
        return self._throughout(self.record_unwilling)

    @property
    def reasons(self) -> Texts:
        """Why each `closed` owner is so as the model starts; empty for any other."""
        first = self.record_at(np.arange(len(self.owners)), np.array(self.time_in_question[0]))
        return np.where(self.closed, self.record_reasons[first], "")

    @cached_property
    def current(self) -> list[Term]:
        """The terms, for only those owners for whom they are in force in the model's time."""
        return [term.during(*self.time_in_question) for term in self.clauses]

    @property
    def zones(self) -> list[Term]:
        """The current terms that make a private zone."""
        return [term for term in self.current if isinstance(term.clause, Circle | Region)]

    @property
    def counts_answers(self) -> bool:
        """Whether any pay goes by `answers`."""
        return any(term.counts_answers for term in self.clauses)

    @property
    def counting_periods(self) -> set[Period | None]:
        """The calendar periods in which some cap or pay counts, with None for one that counts over all time."""
        return {
            term.clause.period
            for term in self.clauses
            if isinstance(term.clause, Quota | Pay) and not term.slides
        }

    def _throughout(self, marks: Bools) -> Bools:
        """Tell for each owner whether all their records in the model's time are marked."""
        if self.records is None:
            return marks
        start, end = self.time_in_question
        is_current = (self.records.since < end) & (self.records.until > start)
        return np.bincount(self.records.owners, is_current & ~marks, len(self.owners)) == 0

    def index(self, ids: object) -> Ints:
        """Return the number of each of these owners, or -1."""
        return lookup(self.owners, ids)
