"""What readings from before the first slot leave of a field that is Markov in time."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from csdsl.core.linalg.algebra import require_room
from csdsl.core.linalg.covariance import Conditioned, Covariance, LowRank
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Floats

_CONDITIONING_ARRAYS = 3  # of (earlier readings, points), that are held at once


def require_room_for_earlier(n_readings: int, n_points: int, span: Span | None) -> None:
    """Refuse to condition so many points on so many readings from before the first slot."""
    hint = "Give only the most recent `readings`, or use fewer slots."
    require_room(_CONDITIONING_ARRAYS * n_readings * n_points, "the earlier readings", hint, span)


class FadingCross:
    """The whitened cross-covariance V of earlier readings with all slots.

    Its columns for slot t are c^t E, for the `correlation` c from slot to slot and the `first_slot` E (rank, sites).
    Only E is held until something needs all of V.
    """

    def __init__(self, first_slot: Floats, correlation: float, n_slots: int, span: Span | None) -> None:
        rank, n_sites = first_slot.shape
        # Only E'E matters, so more readings than sites need no more rows.
        if rank > n_sites:
            first_slot = np.asarray(np.linalg.qr(first_slot, mode="r"))
        self.first_slot = first_slot
        self._fadings = correlation ** np.arange(n_slots)
        self._span = span

    @cached_property
    def explained(self) -> LowRank:
        """V'V."""
        rank, n_sites = self.first_slot.shape
        n_points = len(self._fadings) * n_sites
        require_room_for_earlier(rank, n_points, self._span)
        return LowRank(np.kron(self._fadings, self.first_slot), np.zeros(n_points))


class Faded(Conditioned):
    """K = prior - V'V. Its copies share the `cross`, so that V is built at most once."""

    def __init__(self, prior: Covariance, cross: FadingCross) -> None:
        self._cross = cross
        self.prior = prior
        self.size = prior.size
        self.proof = prior.proof
        self.verified = prior.verified

    @property
    def explained(self) -> LowRank:  # type: ignore[override]
        """V'V."""
        return self._cross.explained

    def cache_dense(self) -> Faded:
        return Faded(self.prior.cache_dense(), self._cross)

    def first_slot_factors(self, n_sites: int) -> list[Floats]:
        return [self._cross.first_slot]
