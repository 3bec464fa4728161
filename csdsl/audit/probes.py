"""One pool's probes together with its past, in the order in which clauses count them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.data.logs import Log
from csdsl.data.terms import Term, Terms
from csdsl.data.times import DAY
from csdsl.data.workspace import Workspace
from csdsl.ir.nodes import Period, Pool

# From a pool's name, sensors by their number in its roster, and Unix times (NaN without slots), to bits.
Entropy = Callable[[str, Ints, Floats], Floats]
PAST = -1
FIRST_WEEKDAY = 3  # 1 January 1970 was a Thursday.


class Entries(NamedTuple):
    owner: Ints  # among the owners of the terms
    sensor: Ints  # in the roster, or -1
    times: Floats  # NaN for a blank
    rows: Ints  # of the log, or PAST

    def take(self, which: Ints | Bools) -> "Entries":
        return Entries._make(column[which] for column in self)

    def plus(self, more: "Entries") -> "Entries":
        return Entries._make(map(np.concatenate, zip(self, more, strict=True)))


class Verdict(NamedTuple):
    """What one clause makes of each probe."""

    broken: Bools
    describe: Callable[[int], str]  # from an owner's first broken probe
    unknown: Bools | None = None
    why: str = ""  # what the unknown ones lack


@dataclass(frozen=True, eq=False)
class Setting:
    workspace: Workspace
    pool: Pool
    terms: Terms
    plan: bool
    log: Log | None = None
    entropy: Entropy | None = None


@dataclass(frozen=True, eq=False)
class Probes:
    """Sorted by owner, then by time, with blank times last."""

    setting: Setting
    owner: Ints
    sensor: Ints
    times: Floats
    rows: Ints
    dated: bool  # False for a plan without slots: its probes are at one moment, called 0, of unknown date

    def __len__(self) -> int:
        return len(self.owner)

    @cached_property
    def new(self) -> Bools:
        return self.rows != PAST

    @cached_property
    def timed(self) -> Bools:
        return ~np.isnan(self.times)

    @cached_property
    def local(self) -> Floats:
        return self.setting.workspace.clock.local(np.nan_to_num(self.times))

    @cached_property
    def lines(self) -> Ints:
        assert self.setting.log is not None
        return np.append(self.setting.log.lines, 0)[self.rows]

    def bound(self, term: Term) -> Bools:
        """The probes to which a clause applies with known values. The others fail closed, or are free of it."""
        return (term.binds & ~term.blank)[self.owner]

    def per_owner(self, weights: Bools | Floats) -> np.ndarray:
        return np.bincount(self.owner, weights, len(self.setting.terms.owners))

    def when(self, probe: int) -> str:
        return self.setting.workspace.clock.text(self.times[probe]) if self.dated else "the plan's one slot"

    def periods(self, period: Period | None) -> Ints:
        """A number from 0 for each owner's calendar period. An owner's blank times form one more."""
        if period is None or not len(self):
            return self.owner
        days = np.floor(self.local / DAY).astype(np.int64)
        if period == "month":
            calendar = np.arange(days.min(), days.max() + 1).astype("datetime64[D]")
            numbers = calendar.astype("datetime64[M]").astype(np.int64)[days - days.min()]
        else:
            numbers = (days + FIRST_WEEKDAY) // 7 if period == "week" else days
        numbers = np.where(self.timed, numbers - numbers.min(), np.ptp(numbers) + 1)
        keys = self.owner * (numbers.max() + 1) + numbers
        if (np.diff(keys) < 0).any():  # Some zones have put their clocks back across midnight.
            return np.unique(keys, return_inverse=True)[1]
        return np.cumsum(np.diff(keys, prepend=keys[0]) != 0)


def in_order(setting: Setting, new: Entries, past: Entries | None = None) -> Probes:
    undated = setting.plan and setting.workspace.clock.starts is None and bool(np.isnan(new.times).all())
    entries = new if past is None else past.plus(new)
    times = np.where(entries.rows == PAST, np.nan, 0.0) if undated else entries.times
    # A plan's ties go by sensor, so that its prices do not depend on the order of its rows.
    order = np.lexsort((entries.sensor, times)) if setting.plan else np.argsort(times, kind="stable")
    # Narrow integers are sorted by radix, in linear time.
    narrow = entries.owner.astype(np.min_scalar_type(len(setting.terms.owners)))
    order = order[np.argsort(narrow[order], kind="stable")]
    return Probes(setting, *entries._replace(times=times).take(order), dated=not undated)


def times_of(log: Log) -> Floats:
    return np.full(len(log), np.nan) if log.times is None else log.times
