"""The overlaps of pairs of candidates.

Let u_x be the gain of candidate x alone. Its *overlap* with y is what it loses beside y, w_xy = u_x - gain(x | y).
One step of a search measures the overlaps of one y. Arrays are (parts, candidates): the least of several objectives
has a part for each, and any other objective is its own one part.
"""

from dataclasses import replace

import numpy as np

from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.search import Search
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import track

SINGLE_SCENARIOS = 20  # One probe can land in few ways, so it needs fewer than a plan.
LEAST_GAIN = 1e-6  # as a share of the largest
_LEAST_EIGENVALUE = 1e-3  # as a share of the largest. Smaller ones are mostly error.
_JITTER = 0.2  # the power of a uniform number, by which the choice of each landmark varies


class MeasuredOverlaps:
    """Overlaps that are measured when they are asked for. The required probes are in every plan."""

    def __init__(self, search: Search) -> None:
        self._search = search
        few = replace(search.sampling, count=min(search.sampling.count, SINGLE_SCENARIOS))
        self._single_search = Search(search.problem, few, search.passes)
        feasible_set = search.problem.feasible_set
        self.candidates: Ints = np.setdiff1d(np.flatnonzero(feasible_set.usable), feasible_set.required)
        gains = self.gains_at(())
        self.single_gains = np.maximum(gains, LEAST_GAIN * (gains.max() or 1))  # u

    def of(self, probe: int) -> Floats:
        """Return every candidate's overlap with a probe."""
        return self.single_gains - self.gains_at((probe,))

    def values_at(self, probes: Selection) -> Floats:
        """Return the true value of each part."""
        return self._measure(probes, np.zeros(0, int))[0]

    def gains_at(self, probes: Selection) -> Floats:
        """Return the true gains, with 0 for a candidate that is unusable or required."""
        values, measured = self._measure(probes, self.candidates)
        gains = np.zeros((len(values), self._search.problem.feasible_set.size), np.float32)
        gains[:, self.candidates] = measured
        return gains

    def _measure(self, probes: Selection, candidates: Ints) -> tuple[Floats, Floats]:
        plan = self._search.problem.feasible_set.required + probes
        self._search.greedy.steps += len(plan)
        search = self._search if len(probes) > 1 else self._single_search
        if parts := search.problem.objective.weakest_of(plan, search.sampling):
            return parts.values, parts.gains(candidates) if len(candidates) else np.zeros(0)
        state = search.new_state(plan)
        return np.array([state.value]), state.gains(candidates)[None]


class LandmarkOverlaps(MeasuredOverlaps):
    """Overlaps of one part that are measured only with some *landmarks* L.

    They are like inner products, so the rest follow as w_xy = w_xL w_LL^+ w_Ly. Williams and Seeger (2001), "Using
    the Nystrom method to speed up kernel machines".
    """

    def __init__(self, search: Search, n_landmarks: int, random: np.random.Generator) -> None:
        super().__init__(search)
        roots = np.sqrt(self.single_gains[0])
        landmarks, rows = self._measure_landmarks(n_landmarks, roots, random)
        correlations = rows[:, landmarks].astype(float) / roots[landmarks]
        eigenvalues, eigenvectors = np.linalg.eigh((correlations + correlations.T) / 2)
        is_kept = eigenvalues > _LEAST_EIGENVALUE * abs(eigenvalues[-1])
        whitening = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
        self._features = whitening.T.astype(np.float32) @ rows  # F (rank, candidates), with w = F'F

    def of(self, probe: int) -> Floats:
        return self._features[None, :, probe] @ self._features

    def _measure_landmarks(
        self, count: int, roots: Floats, random: np.random.Generator
    ) -> tuple[list[int], Floats]:
        """Return landmarks y and their rows w_y / sqrt(u_y). Each is a good candidate that is unlike those before."""
        landmarks, rows = [], []
        novelty = np.zeros(len(roots))
        novelty[self.candidates] = 1
        for _ in track("polishing", range(count)):
            landmark = int(np.argmax(roots * novelty * random.random(len(roots)) ** _JITTER))
            if novelty[landmark] <= 0:
                break
            row = np.maximum(super().of(landmark)[0], 0) / roots[landmark]
            novelty = np.minimum(novelty, 1 - row / roots)
            novelty[landmark] = 0
            landmarks.append(landmark)
            rows.append(row)
        return landmarks, np.array(rows)
