"""Whether a field is above a limit: where that is in doubt, and how often it will be judged wrongly.

At a point with the mean m and the variance v, let a = (limit - m) / sqrt(v). A point is judged by its likelier side.
"""

import numpy as np
from scipy.special import log_ndtr, ndtr, owens_t

from csdsl.core.linalg.conditioning import TINY_VARIANCE, Moments
from csdsl.runtime.arrays import Floats

_FARTHEST = 1e4  # standard deviations, beyond which all points are alike
_KNOWN_SHARE = 1e-8  # A point with less than this share of the largest variance is known.


def doubt_weights(now: Moments, limit: float, demand: Floats) -> Floats:
    """Return weights that sum to 1, in proportion to demand * Phi(a) Phi(-a) / v.

    Under them, a point counts by the variance of its verdict, times the share of its variance that is removed.
    """
    variances = np.maximum(now.variance, _KNOWN_SHARE * now.variance.max() + TINY_VARIANCE)
    scores = _scores(now, limit)
    logarithms = np.where(demand > 0, log_ndtr(scores) + log_ndtr(-scores) - np.log(variances), -np.inf)
    weights = demand * np.exp(logarithms - logarithms.max())
    return weights / weights.sum()


def misclassified(now: Moments, limit: float, variances_after: Floats) -> Floats:
    """Return each point's chance of a wrong verdict, once readings that are yet to come leave it the variance v'.

    That is 2 T(a, sqrt(v' / (v - v'))), where T is the function of Owen (1956), Tables for computing bivariate normal
    probabilities. With v' = v it is the lesser of Phi(a) and Phi(-a).
    """
    scores = _scores(now, limit)
    removed = now.variance - variances_after
    slopes = np.sqrt(variances_after / np.maximum(removed, TINY_VARIANCE))
    return np.where(removed > 0, 2 * owens_t(scores, slopes), ndtr(-np.abs(scores)))


def _scores(now: Moments, limit: float) -> Floats:
    return np.clip(
        (limit - now.mean) / np.sqrt(np.maximum(now.variance, TINY_VARIANCE)), -_FARTHEST, _FARTHEST
    )
