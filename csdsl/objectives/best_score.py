"""Coverage, facility location and impact: each target is worth its best score among the readings."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from csdsl.arrays import Floats, Ints, blocks, row_entries
from csdsl.objectives.outcomes import Counts, Measure, Outcomes, Summed, Tracker, reduced
from csdsl.parallel import on_cores
from csdsl.phenomena.covariance import Covariance
from csdsl.problem import BestOf, Bound, Sampling

_LINEAR_ENTRIES = 5_000_000


@dataclass(frozen=True)
class Scores:
    """One view. `table` is rows x targets, and `rows` gives each outcome's row or -1."""

    table: csr_array | Covariance
    weights: Floats
    rows: Ints

    @property
    def entries(self) -> int:
        return self.table.nnz if isinstance(self.table, csr_array) else self.table.size**2

    def of(self, landed: Ints) -> Floats:
        """The scores of each landed outcome."""
        rows = np.where(landed >= 0, self.rows[landed], -1)
        scores, read = np.zeros((len(rows), len(self.weights))), np.flatnonzero(rows >= 0)
        if isinstance(self.table, csr_array):
            owners, entries = row_entries(self.table.indptr, rows[read])
            scores[read[owners], self.table.indices[entries]] = self.table.data[entries]
        else:
            scores[read] = self.table.rows(rows[read])
        return scores

    def excess(self, rows: Ints, best: Floats, averaged: bool) -> Floats:
        """For each scenario and row, by how much the row would raise the best scores."""
        table = self.table
        if isinstance(table, csr_array):
            owners, entries = row_entries(table.indptr, rows)
            targets, scores = table.indices[entries], table.data[entries]
            rises = np.empty((1 if averaged else len(best), len(entries)))
            for run in blocks(len(entries), len(best)):
                rises[:, run] = reduced(
                    np.maximum(scores[run] - best.take(targets[run], axis=1), 0), averaged
                )
            cells = np.arange(len(rises))[:, None] * len(rows) + owners
            sums = np.bincount(cells.ravel(), (rises * self.weights[targets]).ravel(), len(rises) * len(rows))
            return sums.reshape(len(rises), -1).astype(float)

        def of_run(run: slice) -> Floats:
            scores = table.rows(rows[run])[None]
            raised = np.maximum(scores, best[:, None], out=scores if len(best) == 1 else None)
            return raised @ self.weights

        runs = blocks(len(rows), best.size, 1 << 16)
        parts = [runs[start : start + 16] for start in range(0, len(runs), 16)]
        raised = np.hstack(on_cores(lambda part: np.hstack([of_run(run) for run in part]), parts))
        return reduced(raised - (best @ self.weights)[:, None], averaged)

    @cached_property
    def highest(self) -> Floats:
        """Each target's best score over all rows."""
        table = self.table
        if isinstance(table, csr_array):
            return np.maximum(table.max(axis=0).toarray().ravel(), 0) if table.shape[0] else 0 * self.weights
        runs = blocks(table.size, table.size, 1 << 21)
        tops = on_cores(lambda run: table.rows(np.arange(run.start, run.stop)).max(axis=0), runs)
        return np.max(tops, axis=0, initial=0)


class BestScore(Measure):
    def __init__(self, outcomes: Outcomes, views: list[Scores], top: float) -> None:
        self.outcomes, self.views, self.top = outcomes, views, top
        self.targets = sum(len(view.weights) for view in views)
        # Lazy evaluation looks at few rows in a step.
        self.work = self.targets + sum(view.entries for view in views) / 20
        self.floors = [
            self._best(view, outcomes.given[None], np.zeros(len(view.weights)))[0] for view in views
        ]

    def tracker(self, sampling: Sampling) -> Tracker:
        return Summed(
            [_Best(view, floor, sampling.count) for view, floor in zip(self.views, self.floors, strict=True)]
        )

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        values = np.zeros(len(landed))
        for view, floor in zip(self.views, self.floors, strict=True):
            for run in blocks(len(landed), len(floor)):
                values[run] += self._best(view, landed[run], floor) @ view.weights
        return values

    @staticmethod
    def _best(view: Scores, landed: Ints, floor: Floats) -> Floats:
        best = np.tile(floor, (len(landed), 1))
        for column in landed.T[((landed >= 0) & (view.rows[landed] >= 0)).any(axis=0)]:
            np.maximum(best, view.of(column), out=best)
        return best

    def bounds(self, at_plan: Callable[[], Tracker], counts: Counts, thorough: bool) -> Iterator[Bound]:
        """For any levels, a target's best score is at most its level plus every reading's excess over it."""
        if not thorough and sum(view.entries for view in self.views) > 2e8:
            return
        tracker = at_plan()
        assert isinstance(tracker, Summed)
        reached = [view.best.mean(axis=0) for view in tracker.views if isinstance(view, _Best)]
        small = thorough or self.work < 1e6
        for share in (1, 0.8, 0.5, 0) if small else (1,):
            levels = [
                floor + share * (best - floor) for floor, best in zip(self.floors, reached, strict=True)
            ]
            at = Summed([_Best(view, level, 1) for view, level in zip(self.views, levels, strict=True)])
            yield Bound(float(at.values[0]), at.gains(np.arange(len(self.outcomes.noise)), True)[0], "online")

    def memory(self, scenarios: int, probes: int) -> float:
        return 8.0 * scenarios * (6 * self.targets + 3 * len(self.outcomes.noise))

    def linear(self) -> list[BestOf] | None:
        if sum(view.entries for view in self.views) > _LINEAR_ENTRIES:
            return None
        terms = []
        for view, floor in zip(self.views, self.floors, strict=True):
            table = view.table if isinstance(view.table, csr_array) else csr_array(view.table.dense())
            rises = np.maximum(table.data - floor[table.indices], 0) * view.weights[table.indices]
            scores = csr_array((rises, table.indices, table.indptr), table.shape).T.tocsr()
            scores.eliminate_zeros()
            read = np.flatnonzero(view.rows >= 0)
            to_rows = csr_array(
                (np.ones(len(read)), (read, view.rows[read])), (len(view.rows), table.shape[0])
            )
            terms.append(BestOf(scores, self.outcomes.chance @ to_rows, float(floor @ view.weights)))
        return terms


class _Best:
    def __init__(self, scores: Scores, floor: Floats, scenarios: int) -> None:
        self.scores, self.floor = scores, floor
        self.best = np.broadcast_to(floor, (scenarios, len(floor)))
        self.landed: dict[int, Ints] = {}

    @property
    def values(self) -> Floats:
        return self.best @ self.scores.weights

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        rows = self.scores.rows[outcomes]
        gains = np.zeros((1 if averaged else len(self.best), len(outcomes)))
        if (rows >= 0).any():
            distinct, places = np.unique(rows[rows >= 0], return_inverse=True)
            best = self.best if self.landed else self.best[:1]
            gains[:, rows >= 0] = self.scores.excess(distinct, best, averaged)[:, places]
        return gains

    def add(self, key: int, landed: Ints) -> None:
        if (self.scores.rows[landed[landed >= 0]] >= 0).any():
            self.landed = self.landed | {key: landed}
            self.best = np.maximum(self.best, self.scores.of(landed))

    def without(self, key: int) -> _Best:
        other = copy.copy(self)
        if key in self.landed:
            other.landed = {name: landed for name, landed in self.landed.items() if name != key}
            rest = np.array(list(other.landed.values()), int).reshape(-1, len(self.best))
            other.best = np.broadcast_to(self.floor, self.best.shape)
            for run in blocks(len(rest), self.best.size):
                scores = self.scores.of(rest[run].ravel()).reshape(-1, *self.best.shape)
                other.best = np.maximum(other.best, scores.max(axis=0))
        return other
