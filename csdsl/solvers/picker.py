"""The best candidate by some score. Laziness (CELF) lives here alone."""

from collections.abc import Callable

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.problem import State

# From gains and their candidates to scores. A score never falls as the gain rises; -inf rules a candidate out.
Score = Callable[[Floats, Ints], Floats]
TIE = 1e-9
_CLOSE = 2e-4
_FEW = 8


def by_gain(gains: Floats, candidates: Ints) -> Floats:
    return gains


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
        candidates = np.flatnonzero(among)
        self.refresh(candidates[np.isnan(self.gains[candidates])] if self.lazy else candidates)
        scores, batch = score(self.gains[candidates], candidates).astype(float), 2 * _FEW
        while self.lazy:
            fresh = self.fresh[candidates]
            rivals = np.flatnonzero(
                ~fresh & (scores >= _near(scores[fresh].max(initial=-np.inf))) & (scores > -np.inf)
            )
            if not len(rivals):
                break
            if len(rivals) > batch:
                rivals = rivals[np.argpartition(-scores[rivals], batch)[:batch]]
            self.refresh(candidates[rivals])
            scores[rivals], batch = score(self.gains[candidates[rivals]], candidates[rivals]), 4 * batch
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


def _near(top: float) -> float:
    return top - TIE * abs(top) if np.isfinite(top) else top
