"""The model's slots and time zone. Times are Unix seconds unless it says otherwise."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from csdsl.data.formats.size_limits import check_size
from csdsl.data.tables.times import to_wall
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Time
from csdsl.runtime.arrays import Floats, Ints

_ROUNDING = 1e-9  # slots: a time that rounding has put just before a slot's start is in that slot


class Clock:
    """A spec's `time` block. Without one, or with a zone alone, there is one slot and it has no start."""

    def __init__(self, time: Time | None) -> None:
        self.zone: str | None = time.zone if time else None
        self.slots = 1
        self.step: float | None = None  # seconds from one slot to the next
        self.starts: Floats | None = None  # of each slot
        self.looks_ahead = bool(time and time.looks_ahead)  # Only the first slot is carried out.
        if time and time.start is not None:
            self.step = time.step
            starts = time.start + np.arange(time.slots) * (time.step or 0.0)
            self.starts = starts if time.end is None else starts[starts < time.end]
            self.slots = len(self.starts)

    def slot(self, times: Floats) -> Ints:
        """Return the slot of each time: negative before the start, and `slots` or more after the end."""
        if self.starts is None or not self.step:
            return np.zeros(np.shape(times), dtype=int)
        return np.floor((np.asarray(times) - self.starts[0]) / self.step + _ROUNDING).astype(int)

    def reading_times(self, every: float | None) -> Floats | None:
        """Return when a mounted device reads: at each slot's start, or `every` so many seconds through all slots."""
        if self.starts is None or not self.step or not every:
            return self.starts
        count = math.ceil(self.slots * self.step / every - _ROUNDING)
        check_size(count, "the readings of one device", None)
        return self.starts[0] + every * np.arange(count)

    def local(self, times: Floats) -> Floats:
        """Return wall-clock seconds since 1970, in UTC if there is no zone. Modulo a day, that is the time of day."""
        return to_wall(np.asarray(times, dtype=float), self.zone)

    def times_of_day(self) -> Floats:
        """Return when each slot starts, in seconds after local midnight."""
        assert self.starts is not None
        return self.local(self.starts) % DAY

    def text(self, time: float) -> str:
        """Write a time in ISO 8601, with the zone's offset."""
        return self.texts(np.array([time]))[0]

    def texts(self, times: Floats) -> list[str]:
        """Write each of the times as `text` does."""
        zone = ZoneInfo(self.zone or "UTC")
        return [datetime.fromtimestamp(time, zone).isoformat() for time in times.tolist()]

    def iso(self, slot: int) -> str | None:
        """Write the start of a slot as `text` does; None if slots have no start."""
        return None if self.starts is None else self.text(self.starts[slot])
