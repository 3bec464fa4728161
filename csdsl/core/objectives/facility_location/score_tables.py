"""Tables of scores: s[r, t] is what reading row r, most often a site, does for target t."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.facility_location.screening import Screen
from csdsl.core.objectives.utility import mean_over_scenarios
from csdsl.runtime.arrays import Floats, Ints, chunks, row_entries

_CHUNK_SCORES = 1 << 18  # of a sparse table at a time, as each takes some ten numbers on the way
_WHOLE_PRODUCT_SHARE = (
    0.05  # For more of the rows than this, a product with all is quicker than gathering them.
)


class ScoreTable(ABC):
    """A (rows, targets) table of scores.

    In its methods, `best` is (scenarios, targets): each target's best score so far, which is at least 0.
    """

    n_rows: int
    n_scores: int  # how many are stored or can be computed
    screened = False  # whether `screen` gives one

    @abstractmethod
    def best_with(self, best: Floats, rows: Ints) -> Floats:
        """Return the best scores once the (scenarios, probes) `rows` are read too. A row of -1 is none.

        `best` may also be (targets,), the same for all scenarios.
        """

    def best_without(self, best: Floats, floor: Floats, lost: Ints, kept: Ints) -> Floats:
        """Return the best scores once each scenario has `lost` a row. They are those of `floor` and `kept`."""
        return self.best_with(floor, kept)

    @abstractmethod
    def gains(self, rows: Ints, best: Floats, weights: Floats, averaged: bool) -> Floats:
        """Return sum_t w_t max(s[r, t] - best[t], 0): (scenarios, rows) or, if `averaged`, (1, rows)."""

    @abstractmethod
    def gains_between(self, targets: Ints, low: Floats, high: Floats, weights: Floats) -> Floats:
        """Return, for every row r, the sum over `targets` of w_t (clip(s[r, t], low_t, high_t) - low_t).

        That is by how much the row's gain falls when these targets' best scores rise from `low` to `high`.
        """

    def screen(self, weights: Floats) -> Screen | None:
        """Return a source of upper bounds on the gains, if bounds are much cheaper than gains."""
        return None

    @abstractmethod
    def highest(self) -> Floats:
        """Return each target's highest score, or 0 if none is positive."""

    @abstractmethod
    def sparse(self) -> csr_array:
        """Return the whole table, which must not be written to."""


class SparseScores(ScoreTable):
    """Scores of which most are 0, and none is negative."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix
        self.n_rows = matrix.shape[0]
        self.n_scores = matrix.nnz
        self._mean_row_length = self.n_scores // max(1, int(np.count_nonzero(np.diff(matrix.indptr))))

    @classmethod
    def of_entries(cls, rows: Ints, targets: Ints, scores: Floats, shape: tuple[int, int]) -> SparseScores:
        """Return the table of each cell's highest positive score. Rows and targets of -1 are left out."""
        n_targets = shape[1]
        kept = (rows >= 0) & (targets >= 0) & (scores > 0)
        cells, cell_of = np.unique(
            rows[kept].astype(np.int64) * n_targets + targets[kept], return_inverse=True
        )
        highest = np.zeros(len(cells))
        np.maximum.at(highest, cell_of, scores[kept])
        return cls(csr_array((highest, np.divmod(cells, n_targets)), shape))

    def best_with(self, best: Floats, rows: Ints) -> Floats:
        best = copy_per_scenario(best, len(rows))
        is_read = rows >= 0
        readings, entries = row_entries(self.matrix.indptr, rows[is_read])
        scenarios = np.nonzero(is_read)[0][readings]
        cells = scenarios * best.shape[1] + self.matrix.indices[entries]
        np.maximum.at(best.reshape(-1), cells, self.matrix.data[entries])
        return best

    def gains(self, rows: Ints, best: Floats, weights: Floats, averaged: bool) -> Floats:
        is_most = len(rows) > _WHOLE_PRODUCT_SHARE * self.n_rows
        if self._only_score and averaged and (is_most or len(best) > 1):
            # With one score, as in coverage, every row gains the same at a target, so scenarios are averaged first.
            shares = weights * np.maximum(1 - best / self._only_score, 0).mean(axis=0)
            return ((self.matrix @ shares)[rows] if is_most else self.matrix[rows] @ shares)[None]
        gains = np.empty((1 if averaged else len(best), len(rows)))
        for chunk in chunks(len(rows), self._mean_row_length * len(gains), _CHUNK_SCORES):
            gains[:, chunk] = self._gains_of_few(rows[chunk], best, weights, averaged)
        return gains

    def _gains_of_few(self, rows: Ints, best: Floats, weights: Floats, averaged: bool) -> Floats:
        row_of, entries = row_entries(self.matrix.indptr, rows)
        targets = self.matrix.indices[entries]
        scores = self.matrix.data[entries]
        n_results = 1 if averaged else len(best)
        rises = np.empty((n_results, len(entries)))
        for chunk in chunks(len(entries), len(best)):
            by_scenario = np.maximum(scores[chunk] - best.take(targets[chunk], axis=1), 0)
            rises[:, chunk] = mean_over_scenarios(by_scenario, averaged)
        cells = np.arange(n_results)[:, None] * len(rows) + row_of
        sums = np.bincount(cells.ravel(), (rises * weights[targets]).ravel(), n_results * len(rows))
        return sums.reshape(n_results, -1).astype(float)

    def gains_between(self, targets: Ints, low: Floats, high: Floats, weights: Floats) -> Floats:
        by_target = self._by_target
        gains = np.zeros(self.n_rows)
        for chunk in chunks(len(targets), self.n_scores // self.matrix.shape[1], _CHUNK_SCORES):
            target_of, entries = row_entries(by_target.indptr, targets[chunk])
            target_of += chunk.start
            parts = np.maximum(np.minimum(by_target.data[entries], high[target_of]) - low[target_of], 0)
            gains += np.bincount(by_target.indices[entries], parts * weights[target_of], self.n_rows)
        return gains

    def highest(self) -> Floats:
        highest = np.zeros(self.matrix.shape[1])
        np.maximum.at(highest, self.matrix.indices, self.matrix.data)
        return highest

    def sparse(self) -> csr_array:
        return self.matrix

    @cached_property
    def _only_score(self) -> float:
        """The value that all stored scores have, or 0 if they differ."""
        scores = self.matrix.data
        return float(scores[0]) if len(scores) and (scores == scores[0]).all() else 0.0

    @cached_property
    def _by_target(self) -> csr_array:
        return self.matrix.T.tocsr()


def copy_per_scenario(best: Floats, n_scenarios: int) -> Floats:
    """Return a fresh, contiguous (scenarios, targets) copy of best scores that may lack the first axis."""
    return np.array(np.broadcast_to(best, (n_scenarios, best.shape[-1])), order="C")
