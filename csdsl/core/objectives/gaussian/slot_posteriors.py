"""A covariance given the known readings up to each slot. The districts of one field share these, as they are large."""

from weakref import WeakValueDictionary

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning
from csdsl.core.linalg.covariance import Conditioned, Covariance, StoredPosterior
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.operators import is_well_known
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints


class SlotPosteriors:
    """The readings of `points`, which are in order, with their `noise`."""

    def __init__(self, source: Covariance, points: Ints, noise: Floats) -> None:
        self._source = source
        self.covariance = source.cache_dense()
        self._points = points
        # In this order of entries, each posterior's first rows are a view and no copy.
        self._cross = np.ascontiguousarray(Conditioning(self.covariance, points, noise).whitened_cross())
        self._by_count = {0: self.covariance}  # by the number of known readings

    def views(self, demand: Floats) -> list[SlotView]:
        """Return a view of each slot that has demand (slots, sites)."""
        index = PointIndex(demand.shape[1])
        prior_variances = self.covariance.unconditioned().diagonal()
        views = []
        for slot, weights in enumerate(demand):
            if not weights.any():
                continue
            n_known = int(np.searchsorted(self._points, index.stop(slot)))
            if n_known not in self._by_count:
                self._by_count[n_known] = Conditioned(self.covariance, self._cross[:n_known])
            posterior = self._by_count[n_known]
            # Each of many districts would otherwise store a matrix, of which it needs few rows.
            has_many_targets = np.count_nonzero(weights) > thresholds.FEW_TARGETS_SHARE * len(weights)
            if n_known and len(demand) == 1 and has_many_targets and is_well_known(posterior):
                posterior = StoredPosterior(self.covariance, self._cross)
            targets = index.in_slot(slot)
            removed = float(weights @ (prior_variances[targets] - posterior.diagonal()[targets]))
            views.append(SlotView(posterior, removed, slot, weights))
        return views


# An entry holds its source, so no other covariance can take that id while the entry lasts.
_IN_USE: WeakValueDictionary[tuple[int, bytes, bytes], SlotPosteriors] = WeakValueDictionary()


def shared_posteriors(source: Covariance, points: Ints, noise: Floats) -> SlotPosteriors:
    """Return the posteriors for these readings. They are the same ones for as long as a caller holds them."""
    key = (id(source), points.tobytes(), noise.tobytes())
    posteriors = _IN_USE[key] = _IN_USE.get(key) or SlotPosteriors(source, points, noise)
    return posteriors
