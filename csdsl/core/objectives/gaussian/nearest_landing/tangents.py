"""Linear bounds on the variance that a plan removes, from the floors of many targets.

For a whole plan x and any u >= 0,

    exp(-U . x) >= exp(-u) (1 + u - sum_i x_i min(U_i, 1 + u)).

Without the cap this is the tangent at u. If a capped probe is in the plan, the right side is at most 0. At a fractional
x the best u is the sum of x_i U_i over the other probes, divided by 1 less the sum of the capped x_i.
"""

import numpy as np

from csdsl.core.objectives.gaussian.nearest_landing.floors import VarianceFloor
from csdsl.runtime.arrays import Floats, Ints

_MAX_EXPONENT = 12.0  # u
_DAMPING = 0.3  # the share of u that a step keeps
_LEAST_DIVISOR = 0.15


class FloorBlock:
    """The weighted floors of some targets of one view, in arrays whose first axis runs over the targets."""

    def __init__(self, floors: list[VarianceFloor], demand: Floats, rows: Ints, fractions: Floats) -> None:
        """`rows` has each probe's row of chances, and `fractions` a guess at its share in the plan."""
        self._rows = rows
        self._amounts = demand[:, None] * np.array([floor.amounts for floor in floors])
        width = max(len(floor.near) for floor in floors)
        self._near = np.zeros((len(floors), width), np.int32)
        self._near_rates = np.zeros((*self._amounts.shape, width), np.float32)
        self._far_rates = _rounded_up(np.array([floor.rates for floor in floors]))
        for position, floor in enumerate(floors):
            self._near[position, : len(floor.near)] = floor.near
            self._near_rates[position, :, : len(floor.near)] = _rounded_up(floor.near_rates)
            self._far_rates[position, floor.near] = 0
        self._exponents = np.zeros(self._amounts.shape, np.float32)  # u
        self._exponents = self._sums(np.minimum(self._near_rates, 1), fractions, self._far_rates @ fractions)

    def tangent(self, fractions: Floats, weights: Floats, dtype: type[np.floating]) -> float:
        """Return a constant and add to `weights`, so that the floors' sum is at least constant - weights . x.

        Both arrays have an entry for each row of chances. Each u then moves towards its best at these fractions.
        """
        caps = 1 + self._exponents.astype(dtype)
        rates = np.minimum(self._near_rates, caps[..., None])
        factors = (self._amounts * np.exp(1 - caps)).astype(dtype)
        near_weights = (factors[:, None, :] @ rates).ravel()
        weights[self._rows] += np.bincount(self._near.ravel(), near_weights, len(self._rows))
        weights[self._rows] += factors.sum(axis=1) @ self._far_rates

        own = fractions[self._rows].astype(dtype)
        capped = self._sums((rates >= caps[..., None]).astype(dtype), own, 0)
        uncapped = self._sums(rates, own, self._far_rates @ own) - capped * caps
        best = np.clip(uncapped / np.maximum(1 - capped, _LEAST_DIVISOR), 0, _MAX_EXPONENT)
        self._exponents = _DAMPING * self._exponents + (1 - _DAMPING) * best
        return float((factors * caps).sum(dtype=float))

    def _sums(self, near_rates: Floats, fractions: Floats, far_sums: Floats | float) -> Floats:
        """Return U . x for each target and level."""
        return (near_rates @ fractions[self._near, None].astype(near_rates.dtype))[..., 0] + np.reshape(
            far_sums, (-1, 1)
        )


def _rounded_up(rates: Floats) -> Floats:
    """Return the rates in single precision. A higher rate gives a lower floor, which is still true."""
    return (rates * (1 + np.finfo(np.float32).eps)).astype(np.float32)
