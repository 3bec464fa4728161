"""The best candidate by some score. Laziness (CELF) lives here alone."""

import math
from collections.abc import Callable

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.problem import State

# From gains and their candidates to scores. A score never falls as the gain rises; -inf rules a candidate out.
Score = Callable[[Floats, Ints], Floats]
TIE = 1e-9
_CLOSE = 2e-4
_FEW = 8
_BATCH, _GROWTH = 16, 2


class Picker:
    def __init__(self, state: State, size: int, lazy: bool, ceilings: Floats | None = None) -> None:
        """`ceilings` are the gains at some subset of the state's plan."""
        self.state, self.lazy = state, lazy
        self.gains = np.full(size, np.nan) if ceilings is None else ceilings.copy()
        self.fresh = np.zeros(size, bool)

    def add(self, candidate: int) -> None:
        self.state.add(candidate)
        self.fresh[:] = False

    def refresh(self, candidates: Ints) -> None:
        stale = candidates[~self.fresh[candidates]]
        if len(stale):
            self.gains[stale], self.fresh[stale] = self.state.gains(stale), True

    def best(self, score: Score, among: Bools) -> int | None:
        """Ties go to the larger gain, then to the earlier candidate."""
        candidates: Ints = np.flatnonzero(among)
        self.refresh(np.flatnonzero(np.isnan(self.gains) & among) if self.lazy else candidates)
        scores = score(self.gains[candidates], candidates).astype(float, copy=False)
        if self.lazy:
            candidates, scores = self._contenders(score, candidates, scores)
        if not (top := scores.max(initial=-np.inf)) > -np.inf:
            return None
        close = np.flatnonzero(scores >= top - _CLOSE * abs(top)) if top < np.inf and not self.lazy else ()
        if 1 < len(close) <= _FEW:
            # Asked about a few, a state may answer more exactly.
            self.gains[candidates[close]] = self.state.gains(candidates[close])
            candidates = candidates[close]
            top = (scores := score(self.gains[candidates], candidates)).max()
        leaders = candidates[scores >= _near(top)]
        gains = self.gains[leaders]
        return int(leaders[np.argmax(gains >= _near(gains.max()))])

    def _contenders(self, score: Score, candidates: Ints, scores: Floats) -> tuple[Ints, Floats]:
        """Stale scores are too high, so they are renewed from the top until none could still win."""
        batch, floor = _BATCH, scores.max(initial=-np.inf, where=self.fresh[candidates])
        while True:
            alive = np.flatnonzero(scores >= _near(floor) if floor > -np.inf else scores > floor)
            candidates, scores = candidates[alive], scores[alive]
            rivals = np.flatnonzero(~self.fresh[candidates])
            if not len(rivals):
                return candidates, scores
            if len(rivals) > batch:
                rivals = rivals[np.argpartition(scores[rivals], -batch)[-batch:]]
            renewed = candidates[rivals]
            self.gains[renewed], self.fresh[renewed] = (gains := self.state.gains(renewed)), True
            scores[rivals] = score(gains, renewed)
            batch, floor = _GROWTH * batch, max(floor, scores[rivals].max())


def _near(top: float) -> float:
    return top - TIE * abs(top) if math.isfinite(top) else top
