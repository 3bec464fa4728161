"""The best candidate by some score. Laziness (CELF) lives here alone."""

import math
from collections.abc import Callable

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.problem import Screened, State

# From gains and their candidates to scores. A score never falls as the gain rises; -inf rules a candidate out.
Score = Callable[[Floats, Ints], Floats]
TIE = 1e-9
_CLOSE = 2e-4
_FEW = 8
_LOWEST = np.finfo(float).min
_FIRST_BATCH, _SECOND_BATCH = 8, 32  # and then twice the last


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
        candidates: Ints = among.nonzero()[0]
        if not self.lazy:
            self.refresh(candidates)
        elif np.isnan(self.gains.sum()):
            self.refresh(np.flatnonzero(np.isnan(self.gains) & among))
        scores = score(self.gains[candidates], candidates).astype(float, copy=False)
        if self.lazy:
            self._renew(score, candidates, scores)
        if not (top := scores.max(initial=-np.inf)) > -np.inf:
            return None
        close = np.flatnonzero(scores >= top - _CLOSE * abs(top)) if top < np.inf and not self.lazy else ()
        if 1 < len(close) <= _FEW:
            # Asked about a few, a state may answer more exactly.
            self.gains[candidates[close]] = self.state.gains(candidates[close])
            candidates = candidates[close]
            top = (scores := score(self.gains[candidates], candidates)).max()
        leaders = candidates[scores >= _near(top)]
        if len(leaders) > 1:
            leaders = leaders[self.gains[leaders] >= _near(self.gains[leaders].max())]
        return int(leaders[0])

    def _renew(self, score: Score, candidates: Ints, scores: Floats) -> None:
        """Stale scores are too high, so they are renewed from the top until none could still win."""
        batch, stale, screened = _FIRST_BATCH, ~self.fresh[candidates], False
        floor = scores[~stale].max(initial=-np.inf)
        while len(rivals := (stale & (scores >= max(_near(floor), _LOWEST))).nonzero()[0]):
            if len(rivals) > batch > _FIRST_BATCH and not screened:
                screened, those = True, candidates[rivals]
                if self._screen(those):
                    batch, scores[rivals] = _FIRST_BATCH, score(self.gains[those], those)
                    continue
            if len(rivals) > batch:
                rivals = rivals[scores[rivals].argpartition(-batch)[-batch:]]
            renewed = candidates[rivals]
            self.gains[renewed] = gains = self.state.gains(renewed)
            self.fresh[renewed], stale[rivals] = True, False
            scores[rivals] = renewed_scores = score(gains, renewed)
            batch, floor = max(_SECOND_BATCH, 2 * batch), max(floor, float(renewed_scores.max()))

    def _screen(self, stale: Ints) -> bool:
        """Lower these gains to the state's cheap bounds, if it has any."""
        if not isinstance(self.state, Screened) or (ceilings := self.state.ceilings(stale)) is None:
            return False
        self.gains[stale] = np.minimum(self.gains[stale], ceilings)
        return True


def _near(top: float) -> float:
    return top - TIE * abs(top) if math.isfinite(top) else top
