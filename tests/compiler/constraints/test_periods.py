"""The planner's calendar, against the standard library's."""

from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pytest

from csdsl.compiler.constraints.past import PastProbes
from csdsl.compiler.constraints.periods import group_by_period, period_numbers, within_hours

HOUR = 3600.0
# Every seventh hour for 100 days, from before 1970 to after.
TIMES = HOUR * np.arange(-1200, 1200, 7)
DATES = [datetime(1970, 1, 1) + timedelta(seconds=time) for time in TIMES]


@pytest.mark.parametrize(("period", "pattern"), [("day", "%F"), ("week", "%G-%V"), ("month", "%Y-%m")])
def test_periods_are_those_of_the_calendar(period, pattern):
    _, expected = np.unique([date.strftime(pattern) for date in DATES], return_inverse=True)
    numbers = period_numbers(TIMES, period)
    assert (numbers - numbers[0]).tolist() == expected.tolist()


def test_overnight_hours_belong_to_the_day_on_which_they_start():
    by_day, by_night = within_hours(TIMES, HOUR * np.array([9, 22]), HOUR * np.array([17, 6]), (0, 6))
    assert by_day.tolist() == [date.weekday() in (0, 6) and 9 <= date.hour < 17 for date in DATES]
    shifted = [date - timedelta(hours=22) for date in DATES]
    assert by_night.tolist() == [date.weekday() in (0, 6) and date.hour < 8 for date in shifted]


@pytest.mark.parametrize("seed", range(3))
def test_groups_are_the_distinct_pairs_of_owner_and_period(seed):
    draw = np.random.default_rng(seed)
    owners, past_owners = draw.integers(4, size=(2, 30))
    periods = draw.integers(-1, 3, size=30)
    past_periods = draw.integers(-4, 6, size=30)
    included = draw.random(30) < 0.7
    pairs = list(zip(owners, periods, strict=True))
    distinct = sorted(set(zip(owners[included], periods[included], strict=True)))
    past = Counter(zip(past_owners, past_periods, strict=True))

    answered = draw.random(30) < 0.5
    answers = Counter(zip(past_owners[answered], past_periods[answered], strict=True))

    earlier = PastProbes(past_owners, past_owners, np.zeros(30), np.ones(30, int), answered.astype(int))
    groups = group_by_period(owners, periods, included, earlier, past_periods)
    assert groups.past_answers.tolist() == [answers[pair] for pair in distinct]
    assert groups.group_of.tolist() == [distinct.index(pairs[k]) if included[k] else -1 for k in range(30)]
    assert groups.owners.tolist() == [owner for owner, _ in distinct]
    assert groups.past_counts.tolist() == [past[pair] for pair in distinct]
