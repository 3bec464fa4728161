"""The sketch. With the single gains u and the overlaps w, it takes each part's gains and value at a plan S to be

    gain(x | S) = u_x prod over y in S of (1 - w_xy / u_x)^p
    value(S)    = b + sum over x in S of (u_x + gain(x | S - x)) / 2

For p = 1 both are exact where probes overlap only in pairs. The power p is fitted to true gains at a good plan, and
the offset b to a true value now and then. Arrays are (parts, candidates).
"""

from functools import lru_cache

import numpy as np

from csdsl.core.problem import Selection
from csdsl.core.solvers.polish.sketch.overlaps import LEAST_GAIN, MeasuredOverlaps
from csdsl.runtime.arrays import Floats

CACHED_ENTRIES = 3e7  # of the probes' factors
_SHARES_LEFT = (0.02, 1.5)  # the limits on what one probe leaves of a gain
_FITTED_SHARE = 0.2  # of the candidates, those that gain most
_VACANCIES = 3  # The power is fitted once one in so many of the plan's probes is taken out.
_POWERS = (0.1, 1.5)


class Sketch:
    """The gains of candidates alone, and the factors by which probes lower them."""

    def __init__(self, overlaps: MeasuredOverlaps, probes: Selection) -> None:
        """`probes` are those of a good plan, less any that are required."""
        self.overlaps = overlaps
        self.single_gains = overlaps.single_gains
        self.log_factors = lru_cache(int(CACHED_ENTRIES / self.single_gains.size))(self._log_factors)
        self._offsets = np.zeros(len(self.single_gains))
        self._power = self._fitted_power(probes)

    def _log_factors(self, probe: int) -> Floats:
        """Return the logarithm of the share that a probe leaves of each other candidate's gain."""
        return self._power * self._log_shares(probe)

    def values(self, probes: list[int], gains: Floats) -> Floats:
        """Return each part's value, given the sketched `gains` at these probes."""
        return self._offsets + (self.single_gains[:, probes] + gains[:, probes]).sum(axis=1) / 2

    def anchor(self, probes: list[int], gains: Floats) -> None:
        """Set the offsets so that the `values` of these probes are the true ones."""
        self._offsets += self.overlaps.values_at(tuple(probes)) - self.values(probes, gains)

    def _log_shares(self, probe: int) -> Floats:
        shares = np.clip(1 - self.overlaps.of(probe) / self.single_gains, *_SHARES_LEFT)
        shares[:, probe] = 1
        return np.log(shares)

    def _fitted_power(self, probes: Selection) -> float:
        """Return p by least squares on the logarithms of the largest gains."""
        kept = tuple(probe for position, probe in enumerate(probes) if position % _VACANCIES)
        gains = np.maximum(self.overlaps.gains_at(kept), LEAST_GAIN * self.single_gains)
        gains[:, list(kept)] = 0
        is_large = gains > np.quantile(gains, 1 - _FITTED_SHARE / len(gains))
        x = sum(map(self._log_shares, kept), np.zeros_like(gains))[is_large]
        y = np.log(gains[is_large] / self.single_gains[is_large])
        return float(np.clip(x @ y / (x @ x), *_POWERS)) if x.any() else 1.0
