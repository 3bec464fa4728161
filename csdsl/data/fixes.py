"""A pool's GPS fixes, without those that are impossible in place or in time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.slips import isolated
from csdsl.data.row_chunks import keep_in_place, map_rows, take_rows
from csdsl.data.sensor_ids import row_sensors
from csdsl.data.tables.instants import read_times
from csdsl.data.tables.table import Table
from csdsl.diagnostics import counted
from csdsl.language.ir import Expr, Pool
from csdsl.runtime.arrays import Bools, Floats, Ints
from csdsl.runtime.threads import thread_map

# A jump is a step from one fix to the next that is both long and too fast.
_SHORTEST_JUMP = 1_000.0  # metres; a shorter step may be a receiver's ordinary error
_TOP_SPEED = 100.0  # metres per second, unless the fleet is fast
_TOP_TO_USUAL_SPEED = 10  # In a fast fleet, the top speed is this many times the upper quartile.
_SHORTEST_STEP = 1  # seconds that a step is taken to last at least, since times are rounded
_LONGEST_EXCURSION = 3  # fixes in a row that may be wrong
_DETOUR = 2  # The ways out and back are each over this many times as long as the direct way.

# Outliers are the few fixes that lie far from all the others, in place or in time.
_FEWEST_FIXES = 10  # Among fewer, none can be told from the bulk.
_FIXES_PER_OUTLIER = 2_000
# A gap in time sets outliers apart if it is longer than each of these:
_SHORTEST_GAP = 3_600.0  # seconds
_GAP_SHARE = 0.1  # of the time that the bulk spans
_GAP_FACTOR = 3  # times the longest gap within the bulk
_FIXES_PER_SAMPLED = 100  # in a first look for such a gap


class Fixes(NamedTuple):
    """The usable rows of a table of traces, sorted by sensor and then by time."""

    rows: Ints
    times: Floats  # Unix seconds
    places: Coordinates  # NaN for a fix that has no position, or a private one


def traces_of(pool: Pool) -> Expr | None:
    """Return the table of a pool's traces, if it has one."""
    if pool.availability and pool.kind.traced:
        return pool.availability.arguments["table"]
    return None


def read_fixes(table: Table, withheld: Bools) -> Fixes:
    """Read the fixes of all rows but the `withheld` ones, and note those that are left out as impossible."""
    rows, sensors, times = _in_order(table, withheld)
    places = table.coordinates().in_degrees()
    places = Coordinates(take_rows(places.values, rows), places.crs)

    is_impossible = _outliers_in_time(times)
    located = np.arange(len(rows), dtype=np.min_scalar_type(-len(rows)))
    located = keep_in_place(located, places.known & ~is_impossible)
    is_impossible[_wrong_places(_Tracks(sensors, times, places, located))] = True
    if not is_impossible.any():
        return Fixes(rows, times, places)
    count = counted(is_impossible.sum(), "fix", "fixes")
    first = table.where(rows[is_impossible].min())
    table.notes.add(f"{table.name}: left out as impossible in place or time: {count}; the first is {first}.")
    is_kept = ~is_impossible
    rows, times, values = thread_map(partial(keep_in_place, is_kept=is_kept), [rows, times, places.values])
    return Fixes(rows, times, Coordinates(values, places.crs))


def _in_order(table: Table, withheld: Bools) -> tuple[Ints, Ints, Floats]:
    """Return the rows to use, sorted by sensor and then by time, with their sensors and their times."""
    codes, names = row_sensors(table, blanks=True)
    sensors = codes.astype(np.min_scalar_type(-1 - len(names)))  # NumPy sorts short integers by radix.
    rows = np.argsort(sensors, kind="stable")
    # If all rows are withheld they stay, without their positions, since later steps need some fix.
    if withheld.any() and not withheld.all():
        rows = keep_in_place(rows, ~withheld[rows])
    sensors = take_rows(sensors, rows)
    times = take_rows(read_times(table, table.need("time")), rows)

    # Most files list each sensor's fixes in the order of time already.
    goes_back = (times[1:] < times[:-1]) & (sensors[1:] == sensors[:-1])
    unsorted = np.unique(sensors[1:][goes_back])
    starts, ends = np.searchsorted(sensors, unsorted), np.searchsorted(sensors, unsorted, side="right")
    for own in map(slice, starts.tolist(), ends.tolist()):
        order = times[own].argsort(kind="stable")
        rows[own] = rows[own][order]
        times[own] = times[own][order]
    return rows, sensors, times


def _most_outliers(n_fixes: int) -> int:
    return max(1, n_fixes // _FIXES_PER_OUTLIER)


def _outliers_in_time(times: Floats) -> Bools:
    """Mark the few fixes that lie long before or after all others, as when a receiver has the wrong date."""
    few = _most_outliers(len(times))
    if len(times) < _FEWEST_FIXES or not _may_have_long_gap(times, few):
        return np.zeros(len(times), dtype=bool)
    ordered = np.sort(times)
    gaps = np.diff(ordered)
    bulk_span = ordered[-1 - few] - ordered[few]
    is_long = gaps > max(_SHORTEST_GAP, _GAP_SHARE * bulk_span, _GAP_FACTOR * gaps[few:-few].max())
    # The bulk starts after the last long gap among the first few, and ends before the first among the last few.
    start = ordered[1 : few + 1][is_long[:few]].max(initial=-np.inf)
    end = ordered[-1 - few : -1][is_long[-few:]].min(initial=np.inf)
    return (times < start) | (times > end)


def _may_have_long_gap(times: Floats, few: int) -> bool:
    """Look at a sample with the first and last time. Its gaps are no shorter, and its bulk spans no more."""
    sample = np.sort(np.append(times[::_FIXES_PER_SAMPLED], [times.min(), times.max()]))
    bulk_span = sample[-1 - few] - sample[few]
    return bool(np.diff(sample).max() > max(_SHORTEST_GAP, _GAP_SHARE * bulk_span))


class _Tracks(NamedTuple):
    """Fixes that are sorted by sensor and then by time. The methods count only the `located` ones."""

    sensors: Ints
    times: Floats
    places: Coordinates
    located: Ints

    def metres(self, starts: Ints, ends: Ints) -> Floats:
        start, end = (self.places[self.located[fixes]].positions() for fixes in (starts, ends))
        return np.linalg.norm(end - start, axis=1)

    def seconds(self, starts: Ints, ends: Ints) -> Floats:
        return self.times[self.located[ends]] - self.times[self.located[starts]]


def _wrong_places(tracks: _Tracks) -> Ints:
    """Return the fixes that a sensor could not have reached, and the few that lie far from all others."""
    located = tracks.located
    is_unreachable = _unreachable(tracks)
    if len(located) < _FEWEST_FIXES:
        return located[is_unreachable]
    far = isolated(tracks.places, located[~is_unreachable], _most_outliers(len(located)))
    return np.append(located[is_unreachable], far)


class _Steps(NamedTuple):
    """The steps between fixes that follow each other. Step i leads into fix i, and step i + 1 out of it.

    The arrays go on past the last fix, so that a look ahead needs no test for the end.
    """

    exists: Bools  # both its ends are fixes of one sensor
    is_jump: Bools
    top_speed: float  # metres per second


def _unreachable(tracks: _Tracks) -> Bools:
    """Mark the located fixes that a sensor could reach or leave only at an impossible speed.

    A jump alone does not show which of its ends is wrong, so a fix is marked only if its neighbours agree
    without it.
    """
    n_fixes = len(tracks.located)
    steps = _steps_with_jumps(tracks)
    if steps is None:
        return np.zeros(n_fixes, dtype=bool)
    is_wrong = _excursions(steps, tracks)

    # A sensor's first or last fix is wrong if its one neighbour is sound, and agrees with the next.
    is_ordinary = steps.exists & ~steps.is_jump
    before = slice(0, n_fixes)
    jump = slice(1, n_fixes + 1)
    after = slice(2, n_fixes + 2)
    firsts = np.flatnonzero(~steps.exists[before] & steps.is_jump[jump] & is_ordinary[after])
    lasts = 1 + np.flatnonzero(is_ordinary[before] & steps.is_jump[jump] & ~steps.exists[after])
    is_wrong[firsts[~is_wrong[firsts + 1]]] = True
    is_wrong[lasts[~is_wrong[lasts - 1]]] = True
    return is_wrong


def _steps_with_jumps(tracks: _Tracks) -> _Steps | None:
    """Measure the steps, or return None if none of them can be a jump."""
    n_steps = max(0, len(tracks.located) - 1)
    exists = np.empty(n_steps, dtype=bool)
    is_jump = np.empty(n_steps, dtype=bool)
    speeds = np.empty(n_steps, dtype=np.float32)

    def measure(part: slice) -> None:
        fixes = tracks.located[part.start : part.stop + 1].astype(np.intp)
        values = tracks.places[fixes].values
        lengths = tracks.places.crs.rough_distances(values[1:], values[:-1])
        exists[part] = np.diff(tracks.sensors.take(fixes)) == 0
        with np.errstate(over="ignore"):
            speeds[part] = lengths / np.maximum(np.diff(tracks.times.take(fixes)), _SHORTEST_STEP)
        is_jump[part] = exists[part] & (lengths > _SHORTEST_JUMP) & (speeds[part] > _TOP_SPEED)

    map_rows(measure, n_steps)
    if not is_jump.any():
        return None
    upper_quartile = np.quantile(speeds[exists], 0.75, method="lower", overwrite_input=True)
    top_speed = max(_TOP_SPEED, _TOP_TO_USUAL_SPEED * float(upper_quartile))
    is_jump &= speeds > np.float64(top_speed)
    padding = (1, _LONGEST_EXCURSION + 1)
    return _Steps(np.pad(exists, padding), np.pad(is_jump, padding), top_speed)


def _excursions(steps: _Steps, tracks: _Tracks) -> Bools:
    """Mark the short runs of fixes that jump away from a sensor's track and back to it."""
    n_fixes = len(tracks.located)
    is_wrong = np.zeros(n_fixes, dtype=bool)
    for width in range(1, _LONGEST_EXCURSION + 1):
        jumps_in = steps.is_jump[:n_fixes]
        jumps_out = steps.is_jump[width : n_fixes + width]
        # One jump casts suspicion on a single fix. A longer run needs one at each end.
        starts = np.flatnonzero(jumps_in | jumps_out if width == 1 else jumps_in & jumps_out)
        within_track = np.all([steps.exists[starts + offset] for offset in range(width + 1)], axis=0)
        starts = starts[within_track]

        before = starts - 1
        after = starts + width
        direct = tracks.metres(before, after)
        reach = np.maximum(_SHORTEST_JUMP, steps.top_speed * tracks.seconds(before, after))
        is_detour = (
            np.minimum(tracks.metres(before, starts), tracks.metres(after - 1, after)) > _DETOUR * direct
        )
        for offset in range(width):
            is_wrong[starts[(direct <= reach) & is_detour] + offset] = True
    return is_wrong
