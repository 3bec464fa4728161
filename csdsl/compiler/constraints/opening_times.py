"""The times at which owners may be probed at all, however few probes they have had."""

import numpy as np

from csdsl.compiler.constraints.periods import within_hours
from csdsl.data.clock import Clock
from csdsl.data.pools.terms import Term, Terms
from csdsl.language.ir import Dates, Hours
from csdsl.runtime.arrays import Bools, Floats, Ints


def barred_times(term: Term, owners: Ints, times: Floats, clock: Clock) -> Bools:
    """Return (owners, times): which of these Unix times a clause of hours or of dates rules out, if it applies."""
    clause = term.clause
    if isinstance(clause, Hours):
        local_times = clock.local(times)
        by_stretch = [
            within_hours(local_times, starts[owners], ends[owners], clause.days)
            for starts, ends in term.stretches
        ]
        within = np.any(by_stretch, axis=0)
        return ~within if clause.allowed else within
    has_begun = term.values["from"][owners, None] <= times
    has_not_ended = times < term.values["until"][owners, None]
    return ~(has_begun & has_not_ended)


def open_times(terms: Terms, owners: Ints, times: Floats, clock: Clock) -> Bools:
    """Return (owners, times): when each has known terms, consents, and is within their hours and dates."""
    records = terms.record_at(owners[:, None], times)
    is_closed = (terms.record_reasons != "") | terms.record_unwilling
    is_open = np.broadcast_to(~is_closed[records], (len(owners), len(times)))
    for term in terms.clauses:
        if isinstance(term.clause, Hours | Dates):
            applies = term.binds[owners, None] & term.in_force(owners[:, None], times)
            is_open = is_open & ~(applies & barred_times(term, owners, times, clock))
    return is_open
