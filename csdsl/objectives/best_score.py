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
from csdsl.phenomena.covariance import Covariance, Dense
from csdsl.problem import BestOf, Bound, Sampling

_LINEAR_ENTRIES = 5_000_000
_COLUMN_COST = 3  # of reading an entry by column, against by row


@dataclass(frozen=True)
class Scores:
    """One view. `table` is rows x targets, and `rows` gives each outcome's row or -1."""

    table: csr_array | Covariance
    weights: Floats
    rows: Ints

    @property
    def entries(self) -> int:
        return self.table.nnz if isinstance(self.table, csr_array) else self.table.size**2

    def raised(self, best: Floats, landed: Ints) -> Floats:
        """Each scenario's best scores once its row of outcomes has been read."""
        rows = np.where(landed >= 0, self.rows[landed], -1)
        if rows.size == 1 and rows.item() >= 0 and not isinstance(self.table, csr_array):
            return np.maximum(best, self.table.rows(rows[0]))
        best = np.array(np.broadcast_to(best, (len(rows), len(self.weights))), order="C")
        if isinstance(self.table, csr_array):
            places, entries = row_entries(self.table.indptr, rows[rows >= 0])
            cells = np.nonzero(rows >= 0)[0][places] * best.shape[1] + self.table.indices[entries]
            np.maximum.at(best.reshape(-1), cells, self.table.data[entries])
        else:
            for run in blocks(rows.shape[1], best.size):
                scores = self.table.rows(np.maximum(rows[:, run], 0).ravel()).reshape(
                    len(rows), -1, best.shape[1]
                )
                scores[rows[:, run] < 0] = 0
                np.maximum(best, scores.max(axis=1), out=best)
        return best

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

        def raised(part: slice) -> Floats:
            sums = np.empty((len(best), part.stop - part.start))
            for run in blocks(sums.shape[1], best.size, 1 << 16):
                scores = table.rows(rows[part][run])[None]
                sums[:, run] = (
                    np.maximum(scores, best[:, None], out=scores if len(best) == 1 else None) @ self.weights
                )
            return sums

        sums = np.concatenate(on_cores(raised, blocks(len(rows), best.size, 1 << 20)), axis=1)
        return reduced(sums - (best @ self.weights)[:, None], averaged)

    def shift(self, targets: Ints, old: Floats, new: Floats) -> Floats:
        """How every row's excess changes when these targets' best scores do."""
        table, weights = self.table, self.weights[targets]
        if isinstance(table, csr_array):
            places, entries = row_entries(self._by_target.indptr, targets)
            scores = self._by_target.data[entries]
            changes = (np.maximum(scores - new[places], 0) - np.maximum(scores - old[places], 0)) * weights[
                places
            ]
            return np.bincount(self._by_target.indices[entries], changes, table.shape[0]).astype(float)
        # Between the two levels the excess changes one for one with the score.
        low, high, signed = np.minimum(old, new), np.maximum(old, new), np.sign(new - old) * weights
        runs = blocks(table.size, len(targets), 1 << 16)
        columns = (table.block(np.arange(run.start, run.stop), targets) for run in runs)
        return low @ signed - np.concatenate(
            [scores.clip(low, high, out=scores) @ signed for scores in columns]
        )

    @cached_property
    def _by_target(self) -> csr_array:
        return csr_array(self.table).T.tocsr()

    @cached_property
    def highest(self) -> Floats:
        """Each target's best score over all rows."""
        table = self.table
        if isinstance(table, csr_array):
            return np.maximum(table.max(axis=0).toarray().ravel(), 0) if table.shape[0] else 0 * self.weights
        runs = blocks(table.size, table.size, 1 << 21)
        tops = on_cores(
            lambda run: (table.matrix[run] if isinstance(table, Dense) else table.rows(np.r_[run])).max(
                axis=0
            ),
            runs,
        )
        return np.max(tops, axis=0, initial=0)


class BestScore(Measure):
    sharp = True

    def __init__(self, outcomes: Outcomes, views: list[Scores], top: float) -> None:
        self.outcomes, self.views, self.top = outcomes, views, top
        self.targets = sum(len(view.weights) for view in views)
        # Lazy evaluation looks at few rows in a step.
        self.work = self.targets + sum(view.entries for view in views) / 20
        self.floors = [view.raised(0 * view.weights, outcomes.given[None])[0] for view in views]

    def tracker(self, sampling: Sampling) -> Tracker:
        return Summed(
            [_Best(view, floor, sampling.count) for view, floor in zip(self.views, self.floors, strict=True)]
        )

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        values = np.zeros(len(landed))
        for view, floor in zip(self.views, self.floors, strict=True):
            for run in blocks(len(landed), len(floor)):
                values[run] += view.raised(floor, landed[run]) @ view.weights
        return values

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
        self.known: list[Floats] = []  # some best scores and every row's excess over them; copies share it

    @property
    def values(self) -> Floats:
        return self.best @ self.scores.weights

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        rows = self.scores.rows[outcomes]
        gains = np.zeros((1 if averaged else len(self.best), len(outcomes)))
        if (rows >= 0).any():
            gains[:, rows >= 0] = self._excess(rows[rows >= 0], averaged)
        return gains

    def _excess(self, rows: Ints, averaged: bool) -> Floats:
        """In one scenario, following the few targets that changed can be shorter than reading the rows."""
        scores, known, best = self.scores, self.known, self.best[0]
        if len(self.best) > 1 and self.landed:
            return scores.excess(rows, self.best, averaged)
        count = scores.table.shape[0] if isinstance(scores.table, csr_array) else scores.table.size
        changed = np.flatnonzero(best != known[0]) if known else np.arange(len(best))
        if known and _COLUMN_COST * len(changed) / len(best) <= len(rows) / count:
            known[:] = (
                best,
                known[1] + (scores.shift(changed, known[0][changed], best[changed]) if len(changed) else 0),
            )
        elif 2 * len(rows) > count:
            known[:] = best, scores.excess(np.arange(count), best[None], averaged)[0]
        else:
            return scores.excess(rows, best[None], averaged)
        return known[1][None, rows]

    def add(self, key: int, landed: Ints) -> None:
        if (self.scores.rows[landed[landed >= 0]] >= 0).any():
            self.landed = self.landed | {key: landed}
            self.best = self.scores.raised(self.best, landed[:, None])

    def without(self, key: int) -> _Best:
        other = copy.copy(self)
        if key in self.landed:
            other.landed = {name: landed for name, landed in self.landed.items() if name != key}
            rest = np.array(list(other.landed.values()), int).reshape(-1, len(self.best))
            other.best = self.scores.raised(self.floor, rest.T)
        return other
