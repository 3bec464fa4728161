"""The local calendar as the planner sees it: hours of the week, days, weeks and months.

Times here are wall-clock seconds since 1970. The audit has its own calendar, on purpose.
"""

from typing import NamedTuple

import numpy as np

from csdsl.compiler.constraints.past import PastProbes
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Period
from csdsl.runtime.arrays import Bools, Floats, Ints

# Day 0, which is 1 January 1970, was a Thursday. Monday is weekday 0.
_WEEKDAY_OF_DAY_0 = 3
_DAYS_PER_WEEK = 7


class OwnerPeriods(NamedTuple):
    """Candidates in groups of one owner and one period. The groups are sorted by owner, then by period."""

    group_of: Ints  # for each candidate; -1 for one that is in no group
    owners: Ints  # for each group
    past_counts: Ints  # for each group, the probes that were made already
    past_answers: Ints  # and how many of those were answered


def period_numbers(local_times: Floats, period: Period) -> Ints:
    """Number the days, the weeks from Monday, or the months in which these times lie."""
    days = (local_times // DAY).astype(int)
    if period == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
    if period == "week":
        return (days + _WEEKDAY_OF_DAY_0) // _DAYS_PER_WEEK
    return days


def period_bounds(local_time: float, period: Period) -> Floats:
    """Return when the day, the week or the month of this time starts, and when the next one does."""
    numbers = period_numbers(np.array([local_time]), period) + np.arange(2)
    if period == "month":
        days = numbers.astype("datetime64[M]").astype("datetime64[D]").astype(int)
    else:
        days = numbers * _DAYS_PER_WEEK - _WEEKDAY_OF_DAY_0 if period == "week" else numbers
    return days * float(DAY)


def within_hours(local_times: Floats, starts: Floats, ends: Floats, weekdays: tuple[int, ...]) -> Bools:
    """Tell whether each time is in each owner's hours [start, end), as (owners, times).

    `starts` and `ends` are seconds after midnight. Hours that do not end after their start run
    overnight, and belong to the weekday on which they start.
    """
    day, time = np.divmod(local_times, DAY)
    starts_today = np.isin((day + _WEEKDAY_OF_DAY_0) % _DAYS_PER_WEEK, weekdays)
    started_yesterday = np.isin((day - 1 + _WEEKDAY_OF_DAY_0) % _DAYS_PER_WEEK, weekdays)
    after_start = time >= starts[:, None]
    before_end = time < ends[:, None]
    overnight = (ends <= starts)[:, None]
    in_todays = starts_today & after_start & (before_end | overnight)
    in_yesterdays = started_yesterday & overnight & before_end
    return np.asarray(in_todays | in_yesterdays)


def group_by_period(
    owners: Ints, periods: Ints, included: Bools, past: PastProbes, past_periods: Ints
) -> OwnerPeriods:
    """Group the `included` candidates by owner and period, and count the past probes of each group."""
    all_periods = np.append(periods, past_periods)
    earliest = all_periods.min(initial=0)
    n_periods = all_periods.max(initial=0) - earliest + 1
    # These keys sort by owner, and then by period.
    keys = owners * n_periods + (periods - earliest)
    past_keys = past.owners * n_periods + (past_periods - earliest)

    group_keys, groups = np.unique(keys[included], return_inverse=True)
    group_of = np.full(len(keys), -1)
    group_of[included] = groups
    past_counts = _sums(group_keys, past_keys, past.counts)
    past_answers = _sums(group_keys, past_keys, past.answers)
    return OwnerPeriods(group_of, group_keys // n_periods, past_counts, past_answers)


def _sums(keys: Ints, among: Ints, amounts: Ints) -> Ints:
    """Add up, for each key, the amounts of its occurrences among the others."""
    order = np.argsort(among)
    running = np.append(0, np.cumsum(amounts[order]))
    in_order = among[order]
    return running[np.searchsorted(in_order, keys, "right")] - running[np.searchsorted(in_order, keys)]
