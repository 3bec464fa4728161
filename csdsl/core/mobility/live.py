"""Where sensors will be, given where they were last seen. The knowledge fades into their habits.

For a sensor that was seen in the state s (a site, or off duty) a seconds before it is probed,

    chances = w M_a[s] + (1 - w) habit,    w = exp(-a / memory).

M_a[s] is where the fleet's sensors were a seconds after being in s, within three hours of that time of day. It is
never built: each sensor follows an even sample of those recorded moments, as in forecasting by analogues.
Chances are sparse matrices (sensors * slots, sites), whose rows leave over the chance of no reading.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.constraints.pacing import evenly_scattered
from csdsl.core.mobility.recorded import DAY
from csdsl.runtime.arrays import Bools, Floats, Ints

OFF_DUTY = -1
UNRECORDED = -2
TRACK_STEP = 300.0  # seconds between the states of a track
LONGEST_LAG = 3 * 3_600.0  # seconds. An older sighting is not used.
TRACK_LENGTH = round((DAY + LONGEST_LAG) / TRACK_STEP) + 1

_MEMORY = 3_600.0  # seconds
_MEMORY_WITHOUT_TRACKS = 1_200.0  # A sensor is then taken to stay where it was, which holds for less long.
_WINDOW = 3 * 3_600.0  # seconds on either side of the time of day
# The moments that a sensor follows: into the first slot, unless the fleet is large, and into each later one.
_FIRST_SLOT_ANALOGUES = 96
_FEWEST_ANALOGUES = 12
_FIRST_SLOT_ENTRIES = 200_000


class Sightings(NamedTuple):
    """The last that is known of each sensor."""

    states: Ints  # a site, or OFF_DUTY
    ages: Floats  # seconds before the first slot's probes; inf if nothing is known


@dataclass(frozen=True, eq=False)
class DayTracks:
    """Recorded days of the fleet, with no word of whose they are."""

    states: Ints  # (tracks, TRACK_LENGTH): from midnight on, a site, OFF_DUTY or UNRECORDED

    def moments_in(self, states: Ints, time_of_day: float, count: int) -> Ints:
        """Return (states, count): moments of those states near this time, as flat indices; -1 if there is none."""
        steps_per_day = round(DAY / TRACK_STEP)
        reach = round(_WINDOW / TRACK_STEP)
        columns = (round(time_of_day / TRACK_STEP) + np.arange(-reach, reach + 1)) % steps_per_day
        window = self.states[:, columns].ravel()
        order = np.argsort(window, kind="stable")
        first, stop = (np.searchsorted(window[order], states, side) for side in ("left", "right"))
        ranks = first[:, None] + ((stop - first)[:, None] * (np.arange(count) + 0.5) / count).astype(int)
        tracks, places = np.divmod(order[np.minimum(ranks, len(order) - 1)], len(columns))
        return np.where((stop > first)[:, None], tracks * TRACK_LENGTH + columns[places], -1)


def scaled_rows(chances: csr_array, factors: Floats) -> csr_array:
    """Return the chances with each row multiplied by its factor."""
    data = chances.data * np.repeat(factors.ravel(), np.diff(chances.indptr))
    return csr_array((data, chances.indices, chances.indptr), chances.shape)


def after_sightings(
    habit: csr_array, sightings: Sightings, lags: Floats, tracks: DayTracks | None, time_of_day: float
) -> csr_array:
    """Return the chances given the sightings. `lags` has the seconds from the first slot's probes to each slot's."""
    ages = sightings.ages[:, None] + lags
    weights = np.exp(-ages / (_MEMORY if tracks else _MEMORY_WITHOUT_TRACKS)) * (ages <= LONGEST_LAG)
    seen = np.flatnonzero(weights[:, 0])
    if not len(seen):
        return habit
    states = sightings.states[seen]
    count = int(np.clip(_FIRST_SLOT_ENTRIES // len(seen), _FEWEST_ANALOGUES, _FIRST_SLOT_ANALOGUES))
    moments = tracks.moments_in(states, time_of_day, count) if tracks else np.full((len(seen), 1), -1)

    entries = []
    for slot in range(len(lags)):
        sample = moments if slot == 0 else moments[:, :: max(1, count // _FEWEST_ANALOGUES)]
        later = _followed(tracks, sample, states, np.minimum(ages[seen, slot], LONGEST_LAG))
        n_recorded = (later != UNRECORDED).sum(axis=1)
        weights[seen, slot] *= n_recorded > 0
        rows = np.nonzero(later >= 0)[0]
        shares = weights[seen[rows], slot] / n_recorded[rows]
        entries.append((shares, seen[rows] * len(lags) + slot, later[later >= 0]))
    shares, rows, sites = map(np.concatenate, zip(*entries, strict=True))
    return scaled_rows(habit, 1 - weights) + csr_array((shares, (rows, sites)), habit.shape)


def _followed(tracks: DayTracks | None, moments: Ints, states: Ints, ages: Floats) -> Ints:
    """Return the states so many seconds after these moments. A state that was never recorded stays as it is."""
    if tracks is None:
        return states[:, None]
    # An age between two steps of a track takes each of them for a share of the moments.
    steps = (ages[:, None] / TRACK_STEP + evenly_scattered(np.arange(moments.shape[1]))).astype(int)
    return np.where(moments >= 0, tracks.states.ravel()[np.maximum(moments, 0) + steps], states[:, None])


def given_online(habit: csr_array, is_online: Bools, lags: Floats, anywhere: csr_array) -> csr_array:
    """Return the chances if each sensor is known to be on duty now, or not to be, which fades as a sighting does.

    Places stay those of habit. A sensor that is online at a time when it never was takes its row of `anywhere`.
    """
    weights = np.exp(-lags / _MEMORY)
    usual = habit.sum(axis=1).reshape(len(is_online), len(lags))
    duty = weights * is_online[:, None] + (1 - weights) * usual
    factors = np.divide(duty, usual, out=np.zeros(usual.shape), where=usual > 0)
    return scaled_rows(habit, factors) + scaled_rows(anywhere, duty * (usual == 0))
