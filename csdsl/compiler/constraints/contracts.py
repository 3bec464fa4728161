"""One pool's contracts as bans and caps over its candidates, with its past probes counted in."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.constraints.opening_times import barred_times
from csdsl.compiler.constraints.past import PastProbes
from csdsl.compiler.constraints.periods import OwnerPeriods, group_by_period, period_numbers
from csdsl.compiler.constraints.windows import window_rows
from csdsl.compiler.sensors.candidates import PoolCandidates
from csdsl.compiler.sensors.zones import inside_zones
from csdsl.core.constraints.linear import LinearConstraint
from csdsl.data.pools.terms import Term
from csdsl.diagnostics import Span, error
from csdsl.language.ir import (
    Circle,
    Consent,
    Dates,
    Gap,
    Hours,
    Node,
    Pay,
    Period,
    Quota,
    Region,
    Uncertainty,
)
from csdsl.runtime.arrays import Bools, Floats, Ints

# In bits: how far a probe's location uncertainty may fall short of what is promised, by rounding.
_BITS_TOLERANCE = 1e-9


class Ban(NamedTuple):
    """Candidates that may not be chosen, with the line of the spec that says so."""

    candidates: Bools
    span: Span


class PoolTerms:
    """The terms of one pool's contracts. Masks and constraints are over that pool's own candidates."""

    def __init__(self, cache: BuildCache, candidates: PoolCandidates) -> None:
        self.cache = cache
        self.clock = cache.workspace.clock
        self.candidates = candidates
        self.terms = cache.workspace.terms(candidates.pool.name)
        self.owners = candidates.owners  # of each candidate
        self.cautious: set[Span] = set()

    @cached_property
    def past(self) -> PastProbes:
        """The pool's earlier probes."""
        return self.cache.past(self.candidates.roster)

    @cached_property
    def current(self) -> list[Term]:
        """The terms, less those that are in force for nobody in the model's time."""
        return [term for term in self.terms.current if term.dates is None or term.binds.any()]

    def mark_cautious(self, term: Term) -> None:
        """Record that the constraints made of a term rule out some plans that would keep it."""
        self.cautious.add(term.clause.span)

    # Bans

    def bans(self) -> Iterator[Ban]:
        """Yield what the contracts rule out, whatever else is chosen. A ban may be empty."""
        if not self.terms.matches and self.terms.records is None:
            return
        yield from self._unknown_terms()
        yield from self._fixed_in_zones()
        for term in self.current:
            match term.clause:
                case Consent():
                    banned = self._while_in_force(term, (term.values["condition"] != 1)[:, None])
                case Hours() | Dates():
                    everyone = np.arange(len(term.binds))
                    is_barred = barred_times(term, everyone, self._slot_times(term), self.clock)
                    banned = self._while_in_force(term, is_barred)
                case Uncertainty():
                    bits = self.cache.location_bits(self.candidates.pool)[self.candidates.rows]
                    is_too_certain = bits < term.values["bits"][self.owners] - _BITS_TOLERANCE
                    banned = is_too_certain & self._in_force(term)
                case Circle() | Region() if not self._is_steady(term):
                    self.mark_cautious(term)  # A zone holds in every slot if it does in one.
                    continue
                case _:
                    continue
            yield Ban(banned & term.binds[self.owners], term.clause.span)

    def _unknown_terms(self) -> Iterator[Ban]:
        """Ban the probes whose terms are not known, with one ban for each line that is the cause."""
        terms = self.terms
        records: Ints = np.arange(len(terms.owners))[:, None]
        if terms.records is not None:
            records = terms.record_at(records, self.times)
        records_by_span: dict[Span, list[int]] = {}
        for record in np.unique(records[terms.record_reasons[records] != ""]).tolist():
            cause = terms.record_causes[record] or self.candidates.pool
            records_by_span.setdefault(cause.span, []).append(record)
        for span, closed in records_by_span.items():
            yield Ban(self._of_candidates(np.isin(records, closed)), span)

    def _fixed_in_zones(self) -> Iterator[Ban]:
        """Ban the fixed sensors in a private zone. A moving sensor may be probed, but gives no reading there."""
        roster = self.candidates.roster
        if roster.sites is None:
            return
        sensors = np.arange(len(roster))
        for term, inside in inside_zones(self.cache.workspace, roster, sensors, roster.sites):
            yield Ban(inside[self.candidates.sensors], term.clause.span)

    # Caps

    def caps(self) -> Iterator[LinearConstraint]:
        """Yield the limits on how often each owner is probed."""
        for term in self.current:
            clause = term.clause
            match clause:
                case Gap():
                    # A minimum gap allows one probe in any window of its length.
                    yield self._window_cap(term, np.ones(len(term.binds)), term.values["duration"])
                case Quota() if clause.window:
                    yield self._window_cap(term, term.values["limit"], term.values["window"])
                case Quota():
                    yield self._period_cap(term, term.values["limit"], clause.period)
                case Pay() if term.cap < np.inf:
                    # A list of pay allows only as many probes as it has entries.
                    yield self._period_cap(term, np.full(len(term.binds), term.cap), clause.period)

    def _period_cap(self, term: Term, limits: Floats, period: Period | None) -> LinearConstraint:
        """Cap each owner's probes in each calendar period, or in all if `period` is None."""
        groups, in_force = self.group_by_period(term, period)
        room = np.maximum(limits[groups.owners] - groups.past_counts, 0)
        # A cap that starts within the slots also counts the probes before it, unless it has no room anyway.
        is_earlier = (groups.group_of >= 0) & ~in_force
        is_full = np.append(room == 0, False)[groups.group_of]
        if (is_earlier & ~is_full).any():
            self.mark_cautious(term)
        group_of = np.where(is_earlier & is_full, -1, groups.group_of)
        return LinearConstraint.grouped("count", group_of, 0, room, term.clause.span, len(room))

    def _window_cap(self, term: Term, limits: Floats, lengths: Floats) -> LinearConstraint:
        """Cap each owner's probes in every sliding window. Both arrays have an entry for each owner."""
        slot_times = self._slot_times(term)
        past = self._timed_past(term)
        is_limited = (self._known(term) & (lengths > 0))[self.owners]
        if term.dates is not None:
            # A window that ends under the term may open before it.
            times = slot_times[self.candidates.slots]
            is_limited &= term.not_over(self.owners, times) & (times > (term.dates[0] - lengths)[self.owners])
            if (is_limited & ~term.in_force(self.owners, times)).any():
                self.mark_cautious(term)
        # Times count from the first slot, as Unix times would lose digits.
        members, room = window_rows(
            owners=np.where(is_limited, self.owners, -1),
            slots=self.candidates.slots,
            slot_times=slot_times - slot_times[0],
            past_owners=past.owners,
            past_times=past.times - slot_times[0],
            limits=limits,
            lengths=lengths,
        )
        return LinearConstraint("window", members, np.zeros(len(room)), room, term.clause.span)

    # Time

    @property
    def times(self) -> Floats:
        """When each slot starts or, for a device that reads as it drives, when it reads. Dated terms need them."""
        return self._required_times(self.candidates.pool, "the `valid_from` rows of this pool need")

    def _slot_times(self, term: Term) -> Floats:
        return self._required_times(term.clause, "this clause needs")

    def _required_times(self, node: Node, subject: str) -> Floats:
        times = self.clock.reading_times(self.candidates.pool.every)
        if times is None:
            hint = 'Add time { start = "2026-03-02 16:00"; slots = 1; step = 15 min; zone = "..." }.'
            raise error("missing", f"{subject} to know when the probes are made", hint, node.span)
        return times

    def _of_candidates(self, marks: Bools) -> Bools:
        """Turn marks on (owners, times), or on (owners, 1), into marks on candidates. One reading marks a device."""
        if self.candidates.reads_always or marks.shape[1] == 1:
            return np.asarray(marks.any(axis=1))[self.owners]
        return marks[self.owners, self.candidates.slots]

    def _while_in_force(self, term: Term, marks: Bools) -> Bools:
        """Return what `_of_candidates` does, for only the times at which the term is in force."""
        if term.dates is not None:
            marks = marks & term.in_force(np.arange(len(marks))[:, None], self.times)
        return self._of_candidates(marks)

    def _in_force(self, term: Term) -> Bools:
        return self._while_in_force(term, np.ones((len(term.binds), 1), bool))

    def _is_steady(self, term: Term) -> bool:
        """Tell whether the term is in force at all times for all whom it binds."""
        if term.dates is None:
            return True
        return bool(term.in_force(np.flatnonzero(term.binds)[:, None], self.times[[0, -1]]).all())

    def _known(self, term: Term) -> Bools:
        """Mark the owners whom the term binds with known values."""
        return term.binds & ~term.blank & ~self.terms.closed

    def _timed_past(self, term: Term) -> PastProbes:
        """Return the earlier probes of the owners that a clause binds, each of which must have a time."""
        past = self.past.take(term.binds[self.past.owners])
        if np.isnan(past.times).any():
            message = "this clause counts by time, and some probes in `past` or `readings` have none"
            raise error("bad-cell", message, "Give each row of the log its time.", term.clause.span)
        return past

    def periods(self, times: Floats, period: Period | None) -> Ints:
        """Number the periods of these Unix times. Without a period, all time is one."""
        if period is None:
            return np.zeros(len(times), dtype=int)
        return period_numbers(self.clock.local(times), period)

    def group_by_period(self, term: Term, period: Period | None) -> tuple[OwnerPeriods, Bools]:
        """Group the candidates that a term counts by their owner and period, and mark those that it is in force for.

        A dated term counts the candidates before its start too, in a period that has some after it.
        """
        past = self.past
        periods = np.zeros(len(self.candidates), dtype=int)
        if period is not None:
            past = self._timed_past(term)
            periods = self.periods(self._slot_times(term), period)[self.candidates.slots]
        is_counted = in_force = self._known(term)[self.owners]
        if term.dates is not None:
            times = self.times[self.candidates.slots]
            in_force = is_counted & term.in_force(self.owners, times)
            keys = self.owners * (np.ptp(periods) + 1) + periods
            is_counted = np.isin(keys, keys[in_force]) & term.not_over(self.owners, times)
        groups = group_by_period(self.owners, periods, is_counted, past, self.periods(past.times, period))
        return groups, in_force
