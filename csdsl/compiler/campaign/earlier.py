"""A ledger's probes as the contracts count them: the recent ones singly, and the rest as tallies.

So the work depends on how far back the longest sliding window reaches, and not on the length of the ledger.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.constraints.past import PastProbes
from csdsl.compiler.constraints.periods import period_bounds
from csdsl.data.clock import Clock
from csdsl.data.ledger.book import ALL_TIME, Ledger
from csdsl.data.pools.terms import Terms
from csdsl.data.tables.times import from_wall
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Period
from csdsl.runtime.arrays import Floats, Ints

_BEFORE_ANY_PERIOD = 40 * DAY


class LedgerPast(NamedTuple):
    """Tallies, followed by single probes."""

    if_answered: PastProbes  # with every open probe taken to be answered, so that a budget holds
    so_far: PastProbes  # with none of them answered
    single: pd.DataFrame  # the ledger's rows of the last entries


def period_around(clock: Clock, time: float, period: Period) -> tuple[float, float]:
    """Return the Unix times at which the calendar period of this one starts and ends."""
    bounds = period_bounds(float(clock.local(np.array([time]))[0]), period)
    start, end = from_wall(bounds, clock.zone or "UTC")[0].tolist()
    return start, end


def longest_window(terms: Terms) -> float:
    """Return the seconds for which a probe counts in some owner's sliding window or gap."""
    lengths = [
        term.values.get("window", term.values.get("duration")) for term in terms.clauses if term.slides
    ]
    return float(np.nanmax(np.concatenate([[0], *lengths])))


def ledger_past(
    ledger: Ledger, clock: Clock, pool: str, terms: Terms, time: float, single_since: float
) -> LedgerPast:
    """Return the probes of the terms' owners, exact in their counts for the periods of `time` and all later ones."""
    single = ledger.probes(single_since)
    single = single[_owners(single, pool, terms) >= 0]
    owners = terms.index(single["owner"].to_numpy())
    answered = single["answered"].to_numpy()
    amounts = np.column_stack([np.ones(len(single)), answered == 1, answered == 0]).astype(int)

    # Each tally holds all from its start on. What the later ones hold too is taken off.
    later = _by_owner(owners, amounts, terms)
    parts = [(owners, single["time"].to_numpy(), amounts)]
    tallied_starts = [start for start in _period_starts(clock, terms, time) if start < single_since]
    for start in sorted(tallied_starts, reverse=True):
        tally = ledger.tally(start)
        sums = _by_owner(
            _owners(tally, pool, terms), tally[["probes", "answered", "unanswered"]].to_numpy(), terms
        )
        probed = np.flatnonzero(sums[:, 0] > later[:, 0])
        at = single_since - _BEFORE_ANY_PERIOD if start == ALL_TIME else start
        parts.insert(0, (probed, np.full(len(probed), at), (sums - later)[probed]))
        later = sums
    owners, times, amounts = map(np.concatenate, zip(*parts, strict=True))
    counts, answers, unanswered = amounts.T
    so_far = PastProbes(owners, np.full(len(owners), -1), times, counts, answers)
    return LedgerPast(so_far._replace(answers=counts - unanswered), so_far, single)


def _period_starts(clock: Clock, terms: Terms, time: float) -> set[float]:
    """Return when the periods start in which some cap or pay counts at this time."""
    periods = terms.counting_periods
    return {ALL_TIME if period is None else period_around(clock, time, period)[0] for period in periods}


def _owners(rows: pd.DataFrame, pool: str, terms: Terms) -> Ints:
    return np.where(rows["pool"].to_numpy() == pool, terms.index(rows["owner"].to_numpy()), -1)


def _by_owner(owners: Ints, amounts: Ints | Floats, terms: Terms) -> Ints:
    sums = np.zeros((len(terms.owners) + 1, amounts.shape[1]), int)  # The last row takes the owner -1.
    np.add.at(sums, owners, amounts)
    return sums[:-1]
