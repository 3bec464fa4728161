"""Finding the best candidate by some score, with as few gains computed as possible.

For a submodular objective gains only fall as the plan grows, so a stale gain is an upper bound, and a candidate
whose stale score is beaten by a fresh one need not be looked at. This is lazy greedy: Minoux (1978),
"Accelerated greedy algorithms for maximizing submodular set functions", and CELF of Leskovec et al. (2007),
"Cost-effective outbreak detection in networks". Their heap is replaced by arrays that are renewed in growing
batches, since one call for many gains costs little more than a call for one.
"""

import math
from collections.abc import Callable

import numpy as np

from csdsl.core.problem import ObjectiveState, Screened
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints

# From gains and their candidates to scores. A score never falls as the gain rises; -inf rules a candidate out.
Score = Callable[[Floats, Ints], Floats]

TIE_TOLERANCE = 1e-9  # scores within this share of the best are tied with it
# A state may compute many gains in single precision, and a few in double. So scores within this share of
# the best are computed again, if there are no more of them than this.
_RECHECK_TOLERANCE = 2e-4
_MAX_RECHECKED = 8
_LOWEST_FINITE = np.finfo(float).min


class LazyQueue:
    """An objective's state, with the last known gain of each candidate (NaN if there is none)."""

    def __init__(
        self, state: ObjectiveState, size: int, lazy: bool, stale_gains: Floats | None = None
    ) -> None:
        """Start from the gains at some subset of the state's plan, if known. `lazy` needs submodularity."""
        self.state = state
        self.lazy = lazy
        self.gains = np.full(size, np.nan) if stale_gains is None else stale_gains.astype(float)
        self._is_fresh = np.zeros(size, bool)

    def add(self, candidate: int) -> None:
        """Add a candidate to the plan, which makes every gain stale."""
        self.state.add(candidate)
        self._is_fresh[:] = False

    def branch(self, candidate: int) -> "LazyQueue":
        """Return a queue for the plan with one more candidate. This one stays at its own plan."""
        # A state cannot be copied, so the branch takes this one, and `without` makes a new one in its place.
        branch = LazyQueue(self.state, len(self.gains), self.lazy, self.gains)
        branch.add(candidate)
        self.state = branch.state.without(candidate)
        return branch

    def refresh(self, candidates: Ints) -> None:
        """Bring the gains of these candidates up to date."""
        stale = candidates[~self._is_fresh[candidates]]
        if len(stale):
            self.gains[stale] = self.state.gains(stale)
            self._is_fresh[stale] = True

    def best(self, score: Score, among: Bools) -> int | None:
        """Return the candidate of highest score, or None if all are ruled out. Its gain is then fresh.

        Ties go to the larger gain, and then to the earlier candidate.
        """
        candidates = among.nonzero()[0]
        find_leaders = self._lazy_leaders if self.lazy else self._eager_leaders
        leaders = find_leaders(score, candidates)
        if len(leaders) > 1:
            gains = self.gains[leaders]
            leaders = leaders[gains >= _lowest_tie(gains.max())]
        return int(leaders[0]) if len(leaders) else None

    def _eager_leaders(self, score: Score, candidates: Ints) -> Ints:
        """Return the candidates that tie for the best score, from fresh gains for all."""
        self.refresh(candidates)
        scores = score(self.gains[candidates], candidates)
        top = scores.max(initial=-np.inf)
        if math.isfinite(top):
            close = candidates[scores >= top - _RECHECK_TOLERANCE * abs(top)]
            if 1 < len(close) <= _MAX_RECHECKED:
                self.gains[close] = self.state.gains(close)
                scores = score(self.gains[close], close)
                return close[scores >= _lowest_tie(scores.max())]
        return candidates[scores >= _lowest_tie(top)]

    def _lazy_leaders(self, score: Score, candidates: Ints) -> Ints:
        """Return the candidates that tie for the best score, renewing stale ones until none could still win.

        `first`, `contenders` and `rivals` are positions in `candidates` and in `scores`.
        """
        scores = score(self.known_gains(candidates), candidates)
        first = _largest(scores, thresholds.LAZY_FIRST_BATCH)
        best_fresh = self._renew(score, candidates, scores, first[scores[first] > -np.inf])
        batch_size = thresholds.LAZY_SECOND_BATCH
        may_screen = True
        while True:
            contenders = (scores >= _lowest_tie(best_fresh)).nonzero()[0]
            if len(contenders) == 1 and best_fresh > -np.inf:
                return candidates[contenders]

            # A gain that was renewed for another score may lead by this one.
            is_fresh = self._is_fresh[candidates[contenders]]
            best_fresh = float(scores[contenders[is_fresh]].max(initial=best_fresh))
            could_win = scores[contenders] >= _lowest_tie(best_fresh)
            rivals = contenders[could_win & ~is_fresh]
            if not len(rivals):
                return candidates[contenders[could_win]]

            if may_screen and len(rivals) > thresholds.LAZY_SCREENING_MIN_RIVALS:
                may_screen = False
                if self._screen(candidates):
                    scores = score(self.gains[candidates], candidates)
                    batch_size = thresholds.LAZY_FIRST_BATCH
                    continue

            batch = rivals[_largest(scores[rivals], batch_size)]
            best_fresh = max(best_fresh, self._renew(score, candidates, scores, batch))
            batch_size = max(thresholds.LAZY_SECOND_BATCH, 2 * batch_size)

    def known_gains(self, candidates: Ints) -> Floats:
        """Return the last known gains, computing those that are not known at all."""
        gains = self.gains[candidates]
        if math.isnan(gains.min(initial=0)):
            self.refresh(candidates[np.isnan(gains)])
            gains = self.gains[candidates]
        return gains

    def _renew(self, score: Score, candidates: Ints, scores: Floats, positions: Ints) -> float:
        """Write the fresh scores at these positions into `scores`, and return the best of them."""
        batch = candidates[positions]
        self.refresh(batch)
        fresh_scores = score(self.gains[batch], batch)
        scores[positions] = fresh_scores
        return float(fresh_scores.max(initial=-np.inf))

    def _screen(self, candidates: Ints) -> bool:
        """Lower the stale gains to the state's cheap bounds, and return whether it had any."""
        if not isinstance(self.state, Screened):
            return False
        stale = candidates[~self._is_fresh[candidates]]
        bounds = self.state.gain_bounds(stale)
        if bounds is None:
            return False
        self.gains[stale] = np.minimum(self.gains[stale], bounds)
        return True


def _largest(scores: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest scores, in no order."""
    return np.arange(len(scores)) if len(scores) <= count else scores.argpartition(-count)[-count:]


def _lowest_tie(top: float) -> float:
    """Return the least score that ties with `top`. A score of -inf ties with nothing."""
    return top - TIE_TOLERANCE * abs(top) if math.isfinite(top) else max(top, _LOWEST_FINITE)
