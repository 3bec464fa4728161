"""Clauses on how many probes there are and how close together. What `past` broke alone is not held against a log."""

import numpy as np

from csdsl.arrays import Bools, Floats
from csdsl.audit.phrases import counted, duration
from csdsl.audit.probes import Probes, Verdict
from csdsl.data.terms import Term
from csdsl.ir.nodes import Gap, Pay, Period, Quota

_NO_TIME = "a time is missing"
# Whole microseconds are exact in a float, so that a probe at a window's very end is outside it.
_TICKS = 1e6


def check_count(probes: Probes, term: Term) -> Verdict:
    clause, owners = term.clause, len(term.binds)
    if isinstance(clause, Gap):
        return _sliding(probes, term, np.ones(owners), term.values["duration"])
    if isinstance(clause, Pay):
        return _calendar(probes, term, np.full(owners, term.cap), clause.period)
    assert isinstance(clause, Quota)
    if clause.window:
        return _sliding(probes, term, term.values["limit"], term.values["window"])
    return _calendar(probes, term, term.values["limit"], clause.period)


def lacks_times(probes: Probes) -> Bools:
    """For each owner."""
    return probes.per_owner(~probes.timed) > 0


def _undecided(probes: Probes, term: Term, limit: Floats) -> Bools:
    unsure = lacks_times(probes)
    if probes.setting.plan and not isinstance(term.clause, Pay):
        unsure &= np.bincount(probes.owner, minlength=len(limit)) > limit
    return unsure[probes.owner] & probes.bound(term)


def _calendar(probes: Probes, term: Term, limit: Floats, period: Period | None) -> Verdict:
    groups = probes.periods(period)
    sizes = np.bincount(groups)
    broken = probes.bound(term) & (sizes[groups] > limit[probes.owner]) & (probes.timed if period else True)

    def describe(probe: int) -> str:
        stretch = f"in the calendar {period} of {probes.when(probe)}" if period else "in all"
        return f"{counted(sizes[groups[probe]], 'probe')} {stretch}, over the {limit[probes.owner[probe]]:.0f} allowed"

    return Verdict(broken, describe, _undecided(probes, term, limit) if period else None, _NO_TIME)


def _sliding(probes: Probes, term: Term, limit: Floats, window: Floats) -> Verdict:
    """A window is overfull just when some limit + 1 probes in a row span less than its length."""
    count, owner, ticks = len(probes), probes.owner, np.rint(probes.times * _TICKS)
    reach = np.where(term.binds & ~term.blank, np.minimum(limit, count), count).astype(np.int64)
    ahead = np.arange(count) + reach[owner]
    last = np.minimum(ahead, count - 1)
    crowded = (
        (ahead < count) & (owner[last] == owner) & (ticks[last] - ticks < np.rint(window * _TICKS)[owner])
    )
    starts = np.flatnonzero(crowded)
    edges = np.bincount(starts, minlength=count + 1) - np.bincount(last[starts] + 1, minlength=count + 1)

    def describe(probe: int) -> str:
        allowed, length = int(limit[owner[probe]]), duration(window[owner[probe]])
        start = max(0, probe - allowed)
        start += int((crowded[start : probe + 1] & (last[start : probe + 1] >= probe)).argmax())
        if isinstance(term.clause, Gap):
            apart = duration((ticks[start + 1] - ticks[start]) / _TICKS)
            return f"probes {apart} apart from {probes.when(start)}, where {length} must pass"
        return f"more than {counted(allowed, 'probe')} in the {length} from {probes.when(start)}"

    unknown = _undecided(probes, term, limit) & (window > 0)[owner]
    return Verdict(np.cumsum(edges[:-1]) > 0, describe, unknown, _NO_TIME)
