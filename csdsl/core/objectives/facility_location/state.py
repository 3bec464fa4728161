"""Facility location during the search: each target's best score so far, in each scenario."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csdsl.core.objectives.facility_location.score_tables import ScoreTable
from csdsl.core.objectives.facility_location.screening import Screen
from csdsl.core.objectives.utility import mean_over_scenarios
from csdsl.core.problem import Screened
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class SlotScores:
    """The targets of one slot, or of all slots together if it does not matter when a site is read."""

    table: ScoreTable
    weights: Floats  # (targets,)
    rows: Ints  # (outcomes,): the row of the table that each reads, or -1

    def best_with(self, best: Floats, landed: Ints) -> Floats:
        """Return the (scenarios, targets) best scores once the (scenarios, probes) outcomes are read too."""
        return self.table.best_with(best, self.rows_of(landed))

    def rows_of(self, landed: Ints) -> Ints:
        """Return the row that each outcome reads. The outcome -1 reads the row -1, which is none."""
        return self._rows_then_none[landed]

    @cached_property
    def _rows_then_none(self) -> Ints:
        return np.append(self.rows, -1)


class BestScores(Screened):
    """The `UtilityState` of one slot. `floor` is each target's score before any probe."""

    def __init__(self, slot: SlotScores, floor: Floats, n_scenarios: int) -> None:
        self._slot = slot
        self._floor = floor
        self._every_outcome_reads = bool((slot.rows >= 0).all())
        self._rows_read: dict[int, Ints] = {}  # by a probe's key: its row in each scenario
        self._gain_cache = _GainCache(slot.table, slot.weights)
        # A copy of the state shares its arrays and its cache, so `best` and `_rows_read` are only ever replaced.
        self.best = np.broadcast_to(floor, (n_scenarios, len(floor)))

    @property
    def values(self) -> Floats:
        return self.best @ self._slot.weights

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        rows = self._slot.rows[outcomes]
        if self._every_outcome_reads and len(self.best) == 1:
            return self._gains_of_rows(rows, averaged)
        gains = np.zeros((1 if averaged else len(self.best), len(outcomes)))
        reads = rows >= 0
        if reads.any():
            gains[:, reads] = self._gains_of_rows(rows[reads], averaged)
        return gains

    def gain_bounds(self, choices: Ints) -> Floats | None:
        if len(self.best) > 1 or self._gain_cache.screen is None:
            return None
        rows = self._slot.rows[choices]
        return self._gain_cache.screen.gain_bounds(self.best[0])[rows] * (rows >= 0)

    def add(self, key: int, landed: Ints) -> None:
        rows = self._slot.rows_of(landed)
        if rows.max() >= 0:
            self._rows_read = self._rows_read | {key: rows}
            self.best = self._slot.table.best_with(self.best, rows[:, None])

    def without(self, key: int) -> BestScores:
        other = copy.copy(self)
        if key in self._rows_read:
            other._rows_read = dict(self._rows_read)
            lost = other._rows_read.pop(key)
            kept = np.array(list(other._rows_read.values()), int).reshape(-1, len(self.best)).T
            other.best = self._slot.table.best_without(self.best, self._floor, lost, kept)
        return other

    def _gains_of_rows(self, rows: Ints, averaged: bool) -> Floats:
        """Return (scenarios, rows) gains, or just one row of them if they are averaged or all alike."""
        scenarios_differ = len(self.best) > 1 and self._rows_read
        if len(rows) > self._slot.table.n_rows:  # Many outcomes read the same row.
            distinct, positions = np.unique(rows, return_inverse=True)
            return self._gains_of_rows(distinct, averaged)[:, positions]
        if (
            scenarios_differ and len(self._rows_read) == 1
        ):  # Scenarios in which the probe lands alike are alike.
            (read,) = self._rows_read.values()
            _, firsts, kinds = np.unique(read, return_index=True, return_inverse=True)
            gains = np.array([self._gain_cache.gains(best, rows) for best in self.best[firsts]])
            return mean_over_scenarios(gains[kinds], averaged)
        if scenarios_differ:
            return self._slot.table.gains(rows, self.best, self._slot.weights, averaged)
        return self._gain_cache.gains(self.best[0], rows)[None]


class _GainCache:
    """The gains of rows over one scenario's best scores.

    Once they are known for all rows, following the few targets that have changed can be less work than reading
    the rows that are asked for.
    """

    def __init__(self, table: ScoreTable, weights: Floats) -> None:
        self._table = table
        self._weights = weights
        # Some earlier best scores, and the gains of all rows over them.
        self._best: Floats | None = None
        self._gains: Floats = np.zeros(0)

    @cached_property
    def screen(self) -> Screen | None:
        return self._table.screen(self._weights)

    def gains(self, best: Floats, rows: Ints) -> Floats:
        share_asked = len(rows) / self._table.n_rows
        if self._best is not None:
            n_changed = np.count_nonzero(best != self._best)
            if thresholds.COLUMN_READ_COST * n_changed <= share_asked * len(best):
                self._gains = self._gains + self._change(self._best, best)
                self._best = best
                return self._gains[rows]
        if share_asked > thresholds.ALL_SCORE_ROWS_SHARE:
            self._gains = self._read(best, np.arange(self._table.n_rows))
            self._best = best
            return self._gains[rows]
        return self._read(best, rows)

    def _read(self, best: Floats, rows: Ints) -> Floats:
        return self._table.gains(rows, best[None], self._weights, averaged=True)[0]

    def _change(self, before: Floats, after: Floats) -> Floats | float:
        """Return what all rows' gains change by when the best scores go from `before` to `after`."""
        targets = np.flatnonzero(before != after)
        if not len(targets):
            return 0.0
        old, new = before[targets], after[targets]
        signed_weights = np.copysign(self._weights[targets], old - new)
        return self._table.gains_between(targets, np.minimum(old, new), np.maximum(old, new), signed_weights)
