"""From a pool's recording to its fleet, which forecasts and replays whole days."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.sensors.recording import Recording
from csdsl.compiler.sensors.recording_notes import note_missing_time, note_unmatched_slots
from csdsl.compiler.sensors.zones import private_sites
from csdsl.core.mobility.days import OWN_DAYS, RecordedDays
from csdsl.core.mobility.fleets import Fleet, MountedFleet, PolledFleet
from csdsl.core.mobility.runs import Runs, whole_days
from csdsl.diagnostics import error
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Floats, Ints

# A recorded day is also taken up to half a slot earlier and later, at so many times in all, or fewer if
# a sensor would otherwise have more than so many days.
_MAX_SHIFTS = 7
_MAX_SHIFTED_DAYS = 35
_MAX_SHIFT = 1_800.0  # seconds
_ONE_DAY_BORROWED = 0.5  # With one day to go by, this share of a sensor's days are those of its neighbours.
_DRAWN_DAYS = 16  # for a device on a vehicle of which there is only a sparse log


def is_smooth(pool: Pool) -> bool:
    """Tell whether a pool's chances are pooled from traces."""
    return pool.kind.traced and pool.availability is not None and pool.availability.truth("smooth")


def build_fleet(recording: Recording, only_replay: bool = False) -> Fleet:
    """Return the fleet of a recording. If it is `only_replay`ed, every whole day counts and nothing is smoothed."""
    pool = recording.roster.pool
    builder = _FleetBuilder(recording, is_smooth(pool) and not only_replay, min_runs=1 if only_replay else 2)
    note_missing_time(recording)
    note_unmatched_slots(recording, builder.is_smooth)
    if not (pool.mounted or pool.installed) or not recording.grid.is_timed:
        return builder.polled()
    if pool.every and recording.is_sparse:
        message = (
            f"the fixes of {recording.table.name} are too far apart to tell which sites a vehicle passes"
        )
        hint = "Use traces with a fix every few minutes, or say `reads = always`."
        raise error("too-little-data", message, hint, pool.span)
    return builder.mounted()


def polled_fleet(recording: Recording) -> PolledFleet:
    """Return the fleet of a recording, for any slots that its `slot_bins` and `slot_weekend` are replaced by."""
    note_missing_time(recording)
    return _FleetBuilder(recording, is_smooth(recording.roster.pool), min_runs=2).polled()


class _FleetBuilder:
    def __init__(self, recording: Recording, is_smooth: bool, min_runs: int) -> None:
        self.recording = recording
        self.is_smooth = is_smooth
        self.grid = recording.grid
        self.recorded = recording.recorded
        self.n_sites = len(recording.workspace.sites)
        self._min_runs = min_runs

    def polled(self) -> PolledFleet:
        """Return sensors that give one reading when asked."""
        recording = self.recording
        grid = self.grid
        visits = recording.visits()
        is_weekend = grid.weekend(self.recorded.days) & self.is_smooth
        slot_bins = grid.slot_bins
        if not grid.is_timed:
            slot_bins = self.recorded.shares.sum(axis=0, keepdims=True) / self.recorded.shares.sum()
        runs, instants = self._runs(grid.moments(self.recorded.counts.sum(axis=0) > 0))
        if not recording.shows_sensors_at(instants):
            runs, instants = _no_runs(runs), instants[:0]
        visited = self._pairs(visits.pair_sensors, visits.pair_sites)
        return PolledFleet(
            dates=self.recorded.days,
            runs=runs,
            time_on_duty=visits.on_duty @ slot_bins.sum(axis=0),
            visited=visited,
            private=self._private(visited),
            is_smooth=self.is_smooth,
            visits=replace(visits, is_weekend=is_weekend),
            slot_bins=slot_bins,
            slot_weekend=grid.weekend((grid.slot_starts // DAY).astype(int)) & self.is_smooth,
            sites=recording.sites_held(instants),
        )

    def mounted(self) -> MountedFleet:
        """Return sensors that read in every slot, or as they drive."""
        recording = self.recording
        clock = self.grid.clock
        every = recording.roster.pool.every
        times = clock.reading_times(every)
        assert times is not None
        runs, instants = self._runs(self.grid.day_times(times)[None])
        if len(runs) and not recording.shows_sensors_at(instants):
            polled = self.polled()
            return replace(polled, runs=_no_runs(runs)).as_mounted(_DRAWN_DAYS)

        shifts = self._shifts(runs.is_alike.sum()) if self.is_smooth and not every else np.zeros(1)
        instants = instants + shifts[:, None]  # (runs, shifts, instants)
        sites = recording.sites_passed(instants) if every else recording.sites_held(instants)
        as_recorded = sites[:, :, 0]
        time_on_duty = np.zeros((len(sites), len(self.recorded.days)))
        for run, days in enumerate(runs.days):
            time_on_duty[:, days] = (as_recorded[:, run] >= 0).mean(axis=1, keepdims=True)
        visited = self._visited(as_recorded)
        own = np.array([1, len(shifts) - 1]) / len(shifts)
        return MountedFleet(
            dates=self.recorded.days,
            runs=runs,
            time_on_duty=time_on_duty,
            visited=visited,
            private=self._private(self._visited(sites) if len(shifts) > 1 else visited),
            is_smooth=self.is_smooth,
            days=RecordedDays(sites, clock.slot(times), self.n_sites),
            default_mixture=OWN_DAYS
            if every
            else np.append((1 - _ONE_DAY_BORROWED) * own, _ONE_DAY_BORROWED),
        )

    def _runs(self, day_times: Floats) -> tuple[Runs, Floats]:
        """Return the runs for these day times of the model, and their Unix times in each, as (runs, *shape)."""
        grid = self.grid
        days, times_of_day = np.divmod(day_times, DAY)
        model_days, model_day_of = np.unique(days.astype(int), return_inverse=True)
        bins = np.unique((times_of_day // grid.bin_length).astype(int))
        model_weekend = grid.weekend(model_days)
        is_weekend = grid.weekend(self.recorded.days)
        if not self.is_smooth and model_weekend.all() == model_weekend.any():
            is_weekend[:] = model_weekend[0]  # Every day counts alike.
        is_whole = whole_days(self.recorded, bins)
        if not self.is_smooth:
            is_whole &= (
                self.recorded.counts.sum(axis=1) > 0
            )  # A fleet's days of rest are no sample of its work.
        runs = Runs.of(is_whole, is_weekend, model_weekend, self._min_runs)
        dates = self.recorded.days[runs.days][:, model_day_of]
        return runs, grid.unix_times(times_of_day + DAY * dates)

    def _shifts(self, n_runs: int) -> Floats:
        """Return the seconds by which each day is shifted, from 0 outwards."""
        n_pairs = (min(_MAX_SHIFTS, _MAX_SHIFTED_DAYS // max(n_runs, 1)) - 1) // 2
        if self.recording.is_sparse or n_pairs < 1:
            return np.zeros(1)
        longest = min(self.grid.slot_length / 2, _MAX_SHIFT)
        return np.append(0, np.outer(np.arange(1, n_pairs + 1) / n_pairs, [-longest, longest]))

    def _visited(self, sites: Ints) -> csr_array:
        """Return (sensors, sites): which sites occur in each sensor's part of an array."""
        by_sensor = [np.flatnonzero(np.bincount(own[own >= 0])) for own in sites]
        return self._pairs(
            np.repeat(np.arange(len(sites)), list(map(len, by_sensor))), np.concatenate(by_sensor)
        )

    def _pairs(self, sensors: Ints, sites: Ints) -> csr_array:
        shape = (len(self.recording.roster), self.n_sites)
        return csr_array((np.ones(len(sites), bool), (sensors, sites)), shape)

    def _private(self, visited: csr_array) -> csr_array | None:
        """Return the private pairs among those that smoothing can make: of any sensor and site with a visit."""
        if not self.is_smooth:
            return None
        sensors = np.flatnonzero(np.diff(visited.indptr))
        return private_sites(
            self.recording.workspace, self.recording.roster, sensors, np.unique(visited.indices)
        )


def _no_runs(runs: Runs) -> Runs:
    return Runs(runs.days[:0], runs.is_alike[:0])
