"""What a pool's traces say about a day to come, with every day or without some, and what happened on each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.core.mobility.counts import VisitCounts
from csdsl.core.mobility.days import OWN_DAYS, RecordedDays
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.core.mobility.pooling import Habits, Strengths
from csdsl.core.mobility.runs import Runs
from csdsl.core.mobility.strengths import fit_strengths, sample_for_fitting
from csdsl.runtime.arrays import Bools, Floats, Ints

# Polled chances are thinned to about this many entries: for the plan itself, and for a fold of its validation.
_PLAN_ENTRIES = 3_000_000
_FOLD_ENTRIES = 500_000
_MIN_ROW_LENGTH = 8
# With these strengths nothing counts but a sensor's own time in the bin, which gives plain shares.
_OWN_TIME_ONLY = np.array([1e9, 0, 0, 0])
_PLAIN_STRENGTHS = Strengths(duty=_OWN_TIME_ONLY, place=_OWN_TIME_ONLY)


@dataclass(frozen=True, eq=False)
class Fleet(ABC):
    """The sensors of one pool of traces. It holds arrays alone, so related models can share it."""

    dates: Ints  # of the recorded days, counted from 1 January 1970
    runs: Runs  # none if the traces cannot be replayed
    time_on_duty: Floats  # (sensors, recorded days): the time spent at any site within the model's hours
    visited: csr_array  # (sensors, sites): where each sensor has really been
    private: csr_array | None  # (sensors, sites): the owners' zones, if there are any
    is_smooth: bool

    @abstractmethod
    def forecast(self, held_out: int | None = None) -> LandingDistribution:
        """Return the landings on a day to come, learned without the run that is `held_out`."""

    @abstractmethod
    def replays(self, run: int) -> list[LandingDistribution]:
        """Return what the probes would have read in this run, for each moment at which they may be made."""

    def busyness(self, held_out: int | None = None) -> Floats:
        """Return each sensor's time on duty in the runs to plan on, or NaN if those days never saw it."""
        days = np.unique(self.runs.days[self.runs.training(held_out)]) if len(self.runs) else slice(None)
        is_seen = self.time_on_duty[:, self._days_without(held_out)].any(axis=1)
        return np.where(is_seen, self.time_on_duty[:, days].sum(axis=1), np.nan)

    def _days_without(self, held_out: int | None) -> Bools:
        left_out = [] if held_out is None else self.runs.days[held_out]
        return ~np.isin(np.arange(len(self.dates)), left_out)


@dataclass(frozen=True, eq=False)
class PolledFleet(Fleet):
    """Sensors that give one reading when asked. Their chances are pooled; see `pooling`."""

    visits: VisitCounts
    slot_bins: Floats  # (slots, bins): each slot's shares of the bins of a day
    slot_weekend: Bools  # (slots,)
    sites: Ints  # (sensors, runs, moments, slots): where each was, or -1

    def forecast(self, held_out: int | None = None) -> LandingDistribution:
        return LandingDistribution.of_single_readings(self.chances(held_out), len(self.slot_bins))

    def chances(self, held_out: int | None = None, row_length: int | None = None) -> csr_array:
        """Return the forecast as (sensors * slots, sites). Each part of a row is thinned to `row_length` sites."""
        days = self._days_without(held_out)
        strengths = fit_strengths(self._fitting_sample, days) if self.is_smooth else _PLAIN_STRENGTHS
        n_sensors = self.visits.n_sensors
        n_rows = n_sensors * len(self.slot_bins)
        entries = _PLAN_ENTRIES if held_out is None else _FOLD_ENTRIES
        # A row has its own part, and the fleet's.
        row_length = row_length or max(_MIN_ROW_LENGTH, entries // (2 * n_rows))
        parts: list[csr_array] = []
        rows = np.zeros((n_sensors, len(self.slot_bins)), int)
        for weekend in np.unique(self.slot_weekend):
            is_kind = self.slot_weekend == weekend
            # In a model of several days, slots at one time of day have the same chances.
            distinct, positions = np.unique(self.slot_bins[is_kind], axis=0, return_inverse=True)
            first_row = sum(part.shape[0] for part in parts)
            rows[:, is_kind] = first_row + len(distinct) * np.arange(n_sensors)[:, None] + positions
            parts.append(Habits(self.visits, days, weekend).chances(distinct, strengths, row_length))
        return self._without_private(vstack(parts, format="csr")[rows.ravel()])

    def replays(self, run: int) -> list[LandingDistribution]:
        landings = []
        for at_moment in np.moveaxis(self.sites[:, run], 1, 0):
            sites = at_moment.ravel()
            rows = np.flatnonzero(sites >= 0)
            chances = csr_array((np.ones(len(rows)), (rows, sites[rows])), (len(sites), self.visits.n_sites))
            landings.append(LandingDistribution.of_single_readings(chances, len(self.slot_bins)))
        return landings

    def as_mounted(self, n_days: int) -> MountedFleet:
        """Return sensors that read in every slot, on made-up days that are drawn from the chances slot by slot.

        A sparse log shows no day as a whole, so this is the most that it can say of one.
        """
        n_slots = len(self.slot_bins)
        chances = self.chances()
        cumulative = np.append(0, np.cumsum(chances.data, dtype=float))
        strata = np.random.default_rng(0).permuted(np.tile(np.arange(n_days), (chances.shape[0], 1)), axis=1)
        quantiles = (strata + np.random.default_rng(1).random((len(strata), 1))) / n_days
        entries = (
            np.searchsorted(cumulative, cumulative[chances.indptr[:-1], None] + quantiles, side="right") - 1
        )
        sites = np.where(entries < chances.indptr[1:, None], np.append(chances.indices, -1)[entries], -1)
        by_day = sites.reshape(-1, n_slots, 1, n_days).transpose(0, 3, 2, 1)
        days = RecordedDays(by_day, np.arange(n_slots), self.visits.n_sites)
        return MountedFleet(
            self.dates, self.runs, self.time_on_duty, self.visited, self.private, False, days, OWN_DAYS
        )

    @cached_property
    def _fitting_sample(self) -> VisitCounts:
        return sample_for_fitting(self.visits)

    def _without_private(self, chances: csr_array) -> csr_array:
        """Drop what the fleet has lent a sensor inside its owner's zone. It is not shared out among other sites."""
        chances = chances.astype(float)
        if self.private is not None and chances.nnz:
            entries = chances.tocoo()
            chances.data[self.private[entries.row // len(self.slot_bins), entries.col]] = 0
        chances.eliminate_zeros()
        # Single precision may have left a row's sum a little above 1.
        chances.data /= np.repeat(np.maximum(chances.sum(axis=1), 1), np.diff(chances.indptr))
        return chances


@dataclass(frozen=True, eq=False)
class MountedFleet(Fleet):
    """Sensors that read all day. An outcome is a whole run; see `days`."""

    days: RecordedDays  # with a day for each run
    default_mixture: Floats  # for when there is one run to plan on

    def forecast(self, held_out: int | None = None) -> LandingDistribution:
        runs = self.runs.training(held_out) if len(self.runs) else np.ones(self.days.n_days, bool)
        mixture = self.days.fit_mixture(runs, self.default_mixture) if self.is_smooth else OWN_DAYS
        return LandingDistribution(self.days.chances(runs, mixture, self.private), self.days.readings)

    def replays(self, run: int) -> list[LandingDistribution]:
        return [LandingDistribution(self.days.on_day(run), self.days.readings)]
