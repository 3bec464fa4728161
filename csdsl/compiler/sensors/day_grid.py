"""The model's time as days and times of day, which is how it meets the recorded days."""

from functools import cached_property

import numpy as np

from csdsl.compiler.sensors.schedule import slot_length
from csdsl.core.mobility.recorded import is_weekend
from csdsl.data.clock import Clock
from csdsl.data.tables.times import from_wall
from csdsl.language.catalog.units import DAY, HOUR, MINUTE
from csdsl.runtime.arrays import Bools, Floats, Ints

_BIN_LENGTH = 15 * MINUTE
_FINE_BIN_LENGTH = 5 * MINUTE  # for slots that are shorter than a bin
# A probe in a slot of over an hour is replayed at several moments, an hour or more apart.
_MAX_MOMENTS = 8


class DayGrid:
    """Days start at local midnight, unless the model is one night: then they start when the model does.

    A *day time* is seconds on the wall clock since the start of day 0.
    """

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.is_timed = clock.starts is not None
        self.offset = 0.0
        if self.is_timed and not clock.looks_ahead:
            start = float(clock.times_of_day()[0])
            duration = clock.slots * slot_length(clock)
            if duration <= DAY < start + duration:
                self.offset = start
        self.bin_length = _FINE_BIN_LENGTH if (clock.step or DAY) < _BIN_LENGTH else _BIN_LENGTH
        self.n_bins = round(DAY / self.bin_length)

    def day_times(self, times: Floats) -> Floats:
        """Convert Unix times."""
        return self.clock.local(times) - self.offset

    def unix_times(self, day_times: Floats) -> Floats:
        """Convert day times, with NaN for one that the clocks skip."""
        unix = from_wall(day_times.ravel() + self.offset, self.clock.zone or "UTC")[0]
        # A skipped time comes back as another.
        exists = np.abs(self.day_times(unix) - day_times.ravel()) < 1
        return np.where(exists, unix, np.nan).reshape(day_times.shape)

    @property
    def tells_weekends_apart(self) -> bool:
        """Whether each slot is on one kind of day."""
        return self.is_timed and slot_length(self.clock) <= DAY

    @cached_property
    def slot_starts(self) -> Floats:
        """The day time of each slot. Without `time`, the one slot is all of day 0."""
        return np.zeros(1) if self.clock.starts is None else self.day_times(self.clock.starts)

    @property
    def slot_length(self) -> float:
        """The length of a slot in seconds."""
        return slot_length(self.clock) if self.is_timed else DAY

    def weekend(self, days: Ints) -> Bools:
        """Tell which of these days count as the weekend. None does if the model does not tell them apart."""
        return is_weekend(days) & self.tells_weekends_apart

    @cached_property
    def slot_bins(self) -> Floats:
        """(slots, bins): the share of each slot that lies in each bin of the day."""
        bin_starts = self.bin_length * np.arange(self.n_bins)

        def time_in_bins_before(times: Floats) -> Floats:
            whole_days, rest = np.divmod(times[:, None], DAY)
            return whole_days * self.bin_length + np.clip(rest - bin_starts, 0, self.bin_length)

        starts = self.slot_starts % DAY
        return (
            time_in_bins_before(starts + self.slot_length) - time_in_bins_before(starts)
        ) / self.slot_length

    def moments(self, is_bin_used: Bools) -> Floats:
        """Return (moments, slots): the day times at which probes are replayed.

        That is a slot's start, which is the time that a plan gives. But the chances of a long slot are those of
        any time within it. Without `time` they are those of any recorded time, which `is_bin_used` marks.
        """
        count = int(np.clip(self.slot_length // HOUR, 1, _MAX_MOMENTS))
        if self.is_timed:
            return self.slot_starts + (np.arange(count) * self.slot_length / count)[:, None]
        bins = np.flatnonzero(is_bin_used)
        return self.bin_length * (
            bins[((np.arange(count) + 0.5) * len(bins) / count).astype(int), None] + 0.5
        )
