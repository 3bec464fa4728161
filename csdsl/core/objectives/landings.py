"""Exact expectations of a utility, as sums over every way in which a few probes can land."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, hstack

from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.utility import Utility
from csdsl.core.plan_tree import PlanTree
from csdsl.runtime.arrays import Floats, Ints, chunks, row_entries

_LANDINGS_PER_CHUNK = 1 << 14
# The work of valuing one way to land, in array entries: a fixed part, and one for each pair of a reading and
# either another reading or a target.
_WORK_PER_LANDING = 200
_WORK_PER_PAIR = 6


class Landings:
    """The ways in which each probe can land, among which giving no reading is one."""

    def __init__(self, utility: Utility, outcomes: Outcomes) -> None:
        self._utility = utility
        self._outcomes = outcomes
        # The last column is for no reading.
        self._chance = hstack([outcomes.chance, csr_array(outcomes.silence[:, None])], format="csr")
        n_ways = np.diff(self._chance.indptr).astype(float)
        self._installed_ways = n_ways[outcomes.n_candidates :]
        self._candidate_ways = -np.sort(-n_ways[: outcomes.n_candidates])

    def work(self, n_root: int, counts: Sequence[int]) -> float:
        """Return at most the array entries that `tree_values` takes."""
        total = 0.0
        for n_probes, count in enumerate(counts, n_root):
            n_readings = (n_probes + len(self._installed_ways)) * self._outcomes.readings.shape[1]
            n_pairs = n_readings * (n_readings + self._utility.targets)
            total += count * self._most_ways(n_probes) * (_WORK_PER_LANDING + _WORK_PER_PAIR * n_pairs)
        return total

    def tree_values(self, tree: PlanTree) -> list[Floats]:
        """Return the expected utility of every plan, level by level."""
        values: list[Floats] = [np.empty(count) for count in tree.counts]
        for depth, level in enumerate(values):
            for rows in chunks(len(level), int(self._most_ways(len(tree.root) + depth)), _LANDINGS_PER_CHUNK):
                level[rows] = self._expected_values(tree.plans(depth, rows))
        return values

    def _most_ways(self, n_probes: int) -> float:
        with np.errstate(over="ignore"):
            return float(self._candidate_ways[:n_probes].prod() * self._installed_ways.prod())

    def _expected_values(self, plans: Ints) -> Floats:
        """Return the sum over ways to land of chance times utility, for (plans, probes)."""
        installed = np.tile(np.array(self._outcomes.installed_rows, int), (len(plans), 1))
        # Each array has a row for each way in which the probes so far can land.
        plan_of = np.arange(len(plans))
        chances = np.ones(len(plans))
        landed = np.zeros((len(plans), 0), int)
        for rows in np.hstack([installed, plans]).T:
            earlier, entries = row_entries(self._chance.indptr, rows[plan_of])
            plan_of = plan_of[earlier]
            chances = chances[earlier] * self._chance.data[entries]
            landed = np.column_stack([landed[earlier], self._chance.indices[entries]])
        landed[landed == len(self._outcomes)] = -1
        return np.bincount(plan_of, chances * self._utility.values(landed), len(plans)).astype(float)
