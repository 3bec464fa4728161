"""What readings from before the first slot leave of a field that is Markov in time."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from csdsl.core.linalg.algebra import require_room
from csdsl.core.linalg.covariance import Conditioned, Covariance, LowRank
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Floats

_SEARCH_ARRAYS = 3  # of the size of V, that are held at once


class Faded(Conditioned):
    """K = prior - V'V, where the columns of V for slot t are c^t E, for the `correlation` c from slot to slot.

    Only E, the whitened cross-covariance (rank, sites) of the first slot, is held until something needs all of V.
    """

    def __init__(
        self, prior: Covariance, first_slot_cross: Floats, correlation: float, span: Span | None
    ) -> None:
        rank, n_sites = first_slot_cross.shape
        # Only E'E matters, so more readings than sites need no more rows.
        if rank > n_sites:
            first_slot_cross = np.asarray(np.linalg.qr(first_slot_cross, mode="r"))
        self._first_slot_cross = first_slot_cross
        self._correlation = correlation
        self._span = span
        self.prior = prior
        self.size = prior.size
        self.proof = prior.proof
        self.verified = prior.verified

    @cached_property
    def explained(self) -> LowRank:  # type: ignore[override]
        """V'V."""
        rank, n_sites = self._first_slot_cross.shape
        hint = "Give only the most recent `readings`, or use fewer slots."
        require_room(_SEARCH_ARRAYS * rank * self.size, "the earlier readings", hint, self._span)
        fadings = self._correlation ** np.arange(self.size // n_sites)
        return LowRank(np.kron(fadings, self._first_slot_cross), np.zeros(self.size))

    def cache_dense(self) -> Faded:
        return Faded(self.prior.cache_dense(), self._first_slot_cross, self._correlation, self._span)

    def first_slot_factors(self, n_sites: int) -> list[Floats]:
        return [self._first_slot_cross]
