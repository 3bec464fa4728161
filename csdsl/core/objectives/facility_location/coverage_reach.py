"""The reach of coverage: an outcome reaches a target wholly or not at all, so searching by reach is exact."""

import numpy as np
from scipy.sparse import csr_array, hstack

from csdsl.core.objectives.facility_location.state import SlotScores
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.reach import Reach
from csdsl.runtime.arrays import Floats

_ENTRIES_PER_STORED = 4  # A stored entry of a sparse matrix takes as long to read as so many dense ones.


class CoverageReach(Reach):
    """The reach of each outcome, from `slots` whose scores are all 0 or 1. A target is a site in a slot."""

    is_exact = True

    def __init__(self, outcomes: Outcomes, slots: list[SlotScores]) -> None:
        weights = np.concatenate([slot.weights for slot in slots])
        covered = hstack([_covered(slot) for slot in slots], format="csr")
        is_installed = covered[outcomes.installed_outcomes].sum(axis=0) > 0
        is_reached = np.bincount(covered.indices, minlength=len(weights)) > 0
        targets = np.flatnonzero(is_reached & ~is_installed & (weights > 0))
        self._start = float(weights[is_installed].sum())
        self._weights = weights[targets]
        self._covered = covered[:, targets]
        self.n_targets = len(targets)

    @property
    def start(self) -> float:
        return self._start

    @property
    def weights(self) -> Floats:
        return self._weights

    def expected(self, chance: csr_array) -> csr_array:
        expected = chance @ self._covered
        np.minimum(expected.data, 1, out=expected.data)
        return expected

    def n_entries(self, chance: csr_array) -> float:
        n_stored = np.diff(self._covered.indptr)[chance.indices].sum()
        return _ENTRIES_PER_STORED * float(min(n_stored, super().n_entries(chance)))


def _covered(slot: SlotScores) -> csr_array:
    """Return (outcomes, sites): which sites each outcome covers in this slot."""
    table = slot.table.sparse()
    reading = np.flatnonzero(slot.rows >= 0)
    return (
        csr_array((np.ones(len(reading)), (reading, slot.rows[reading])), (len(slot.rows), table.shape[0]))
        @ table
    )
