"""The scales on which a phenomenon may be Gaussian: z = t(y), for a rising function t of the value y."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from csdsl.runtime.arrays import Floats

NORMAL_95 = 1.959963984540054  # standard deviations on either side of the mean that hold 95%
# A logarithm takes no value to be less than this share of the median, or a few near 0 would rule the fit.
_FLOOR_SHARE = 0.05
_TINY = 1e-300
_LARGEST_EXPONENT = 300.0  # keeps a product of two exponentials finite
_MEDIAN_SAMPLE = 100_000


@dataclass(frozen=True)
class Transform:
    """t(y) = y. If the quantity `is_positive`, no estimate or limit of an interval is below 0."""

    name: ClassVar[str] = "none"
    is_positive: bool = False
    typical: float = 1.0  # a usual value
    floor: float = 0.0  # below which the slope is taken to be constant

    @property
    def is_linear(self) -> bool:
        """Whether the values are modelled as they are."""
        return self.name == "none"

    @property
    def noise_factor(self) -> float:
        """What the variance of a small error is multiplied by, at a usual value."""
        return float(self.slope(np.array(self.typical)) ** 2)

    def admitting(self, values: Floats) -> "Transform":
        """Return this transform, or the plain identity if `values` show that the quantity can be negative."""
        return IDENTITY if self.is_linear and self.is_positive and (values < 0).any() else self

    def forward(self, values: Floats) -> Floats:
        """Return t(y)."""
        return values

    def threshold(self, limit: float) -> float:
        """Return the z above which the value is above `limit`."""
        return limit

    def slope(self, values: Floats) -> Floats:
        """Return t'(y)."""
        return np.ones(np.shape(values))

    def inverse(self, z: Floats) -> Floats:
        """Return y, which takes a quantile of z to the same quantile of y."""
        return np.maximum(z, 0) if self.is_positive else z

    def mean(self, means: Floats, variances: Floats) -> Floats:
        """Return the mean of y for a Gaussian z."""
        return self.inverse(means)

    def variance(self, means: Floats, variances: Floats) -> Floats:
        """Return the variance of y for a Gaussian z."""
        return variances


@dataclass(frozen=True)
class SqrtTransform(Transform):
    """t(y) = sqrt(y), so y = max(z, 0)². Its moments are the partial moments of a Gaussian."""

    name: ClassVar[str] = "sqrt"

    def forward(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values, 0))

    def threshold(self, limit: float) -> float:
        return limit**0.5 if limit >= 0 else -np.inf

    def slope(self, values: Floats) -> Floats:
        return 0.5 / np.sqrt(np.maximum(values, self.floor))

    def inverse(self, z: Floats) -> Floats:
        return np.square(np.maximum(z, 0))

    def mean(self, means: Floats, variances: Floats) -> Floats:
        return _partial_moments(means, variances, 2)[2]

    def variance(self, means: Floats, variances: Floats) -> Floats:
        moments = _partial_moments(means, variances, 4)
        return np.maximum(moments[4] - np.square(moments[2]), 0)


@dataclass(frozen=True)
class LogTransform(Transform):
    """t(y) = ln y, so y is lognormal: its mean is exp(m + v / 2), and its variance that squared times exp(v) - 1."""

    name: ClassVar[str] = "log"

    def forward(self, values: Floats) -> Floats:
        return np.log(np.maximum(values, self.floor))

    def threshold(self, limit: float) -> float:
        return float(np.log(limit)) if limit > 0 else -np.inf

    def slope(self, values: Floats) -> Floats:
        return 1 / np.maximum(values, self.floor)

    def inverse(self, z: Floats) -> Floats:
        return np.exp(np.minimum(z, _LARGEST_EXPONENT))

    def mean(self, means: Floats, variances: Floats) -> Floats:
        return self.inverse(means + variances / 2)

    def variance(self, means: Floats, variances: Floats) -> Floats:
        return self.inverse(2 * means + variances) * np.expm1(np.minimum(variances, _LARGEST_EXPONENT))


IDENTITY = Transform()
_KINDS = {kind.name: kind for kind in (Transform, SqrtTransform, LogTransform)}


def transform_for(name: str, values: Floats, keeps_small_values: bool = False) -> Transform:
    """Return the transform of this name for a positive quantity, of which `values` are examples or NaN.

    If it `keeps_small_values`, its floor is at most the least of them that is above 0.
    """
    sample = values.ravel()[:: 1 + values.size // _MEDIAN_SAMPLE]
    positive = sample[sample > 0]
    typical = float(np.median(positive)) if len(positive) else 1.0
    floor = _FLOOR_SHARE * typical
    if keeps_small_values:
        floor = float(positive.min(initial=floor))
    return _KINDS[name](is_positive=True, typical=typical, floor=floor)


def _partial_moments(means: Floats, variances: Floats, highest: int) -> list[Floats]:
    """Return M_k = E[z^k; z > 0] for k up to `highest`, by M_k = m M_(k-1) + (k - 1) v M_(k-2).

    Source: Winkler, Roodman and Britney (1972), The determination of partial moments.
    """
    from scipy.special import ndtr

    deviations = np.sqrt(np.maximum(variances, _TINY))
    scores = np.clip(means / deviations, -40, 40)
    chance = ndtr(scores)
    moments = [chance, means * chance + deviations * np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi)]
    for order in range(2, highest + 1):
        moments.append(means * moments[-1] + (order - 1) * variances * moments[-2])
    return [np.maximum(moment, 0) for moment in moments]
