"""Choosing the scale on which to estimate from a history, by validation forward in time.

On each scale, a shrunk sample covariance is learned from the start of the history, and estimates the rest from a few
plans. The likeliest scale wins, Jacobian included, unless its error in the data's own unit is clearly larger.
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.gp.learning.model_selection import greedy_plans
from csdsl.core.gp.transforms import Transform, transform_for
from csdsl.core.linalg.conditioning import TINY_VARIANCE, whitening_of
from csdsl.runtime.arrays import Floats, Ints

_MIN_SNAPSHOTS = 24
_MIN_SITES = 4
_MAX_SITES = 80
_MAX_SNAPSHOTS = 900
_SHRINK = 0.05
_PLANS = 4
_PLAN_SIZE = 15
_ERROR_LEEWAY = 1.02  # So rough a trial cannot tell a smaller difference from chance.
_LEAST_GAIN = 0.02  # in the log density of one value. A smaller one is no reason for a stronger transform.


class _Score(NamedTuple):
    log_density: float
    error: float


def choose_transform(values: Floats) -> Transform:
    """Return the transform for snapshots (snapshots, sites) with no negative value, and with NaN for a gap."""
    plain = transform_for("none", values)
    sample = _sample(values)
    if len(sample) < _MIN_SNAPSHOTS or sample.shape[1] < _MIN_SITES:
        return plain
    untransformed = _Trial(sample, plain)
    plans = untransformed.plans()
    base = untransformed.score(plans)
    best, best_density = plain, base.log_density + _LEAST_GAIN
    for transform in (transform_for("sqrt", values), transform_for("log", values)):
        score = _Trial(sample, transform).score(plans)
        if score.log_density > best_density and score.error <= _ERROR_LEEWAY * base.error:
            best, best_density = transform, score.log_density + _LEAST_GAIN
    return best


def _sample(values: Floats) -> Floats:
    """Return evenly spaced snapshots, at some of the sites that have values in most of them and that vary."""
    values = values[:: 1 + len(values) // _MAX_SNAPSHOTS]
    earlier = values[: 2 * len(values) // 3]
    varies = np.fmax.reduce(earlier, initial=-np.inf) > np.fmin.reduce(earlier, initial=np.inf)
    sites = np.flatnonzero(varies & (np.isnan(earlier).sum(axis=0) < len(earlier) / 2))
    values = values[:, np.sort(np.random.default_rng(0).permutation(sites)[:_MAX_SITES])]
    return values[np.isfinite(values).sum(axis=1) > values.shape[1] / 2]


class _Trial:
    """One scale, learned from the first two thirds of some snapshots."""

    def __init__(self, values: Floats, transform: Transform) -> None:
        cut = 2 * len(values) // 3
        z = transform.forward(values)
        self._transform = transform
        self._means = np.nansum(z[:cut], axis=0) / np.maximum(np.isfinite(z[:cut]).sum(axis=0), 1)
        departures = z - self._means
        # A gap takes its snapshot's mean departure, which is crude but alike on every scale.
        departures = np.where(np.isnan(departures), np.nanmean(departures, axis=1, keepdims=True), departures)
        sample = departures[:cut].T @ departures[:cut] / cut
        self._matrix = (1 - _SHRINK) * sample + np.diag(_SHRINK * sample.diagonal() + TINY_VARIANCE)
        self._later = departures[cut:]
        self._truth = values[cut:]

    def plans(self) -> Ints:
        """Return greedy plans (plans, k), each from a random half of the sites."""
        n_sites = len(self._matrix)
        is_offered = np.argsort(np.random.default_rng(0).random((_PLANS, n_sites))) < n_sites // 2
        return greedy_plans(self._matrix, is_offered)[:, : min(_PLAN_SIZE, n_sites // 3)]

    def score(self, plans: Ints) -> _Score:
        """Score the later snapshots at the sites that these plans do not read."""
        means, variances, is_scored = self._estimates(plans)
        if not is_scored.any():
            return _Score(-np.inf, np.inf)
        # One common factor on the variances is left free, so that only the shape of the errors is judged.
        inflation = np.mean(np.square(self._later - means) / variances, where=is_scored)
        terms = np.log(self._transform.slope(self._truth)) - np.log(variances) / 2
        log_density = np.mean(terms, where=is_scored) - np.log(inflation + TINY_VARIANCE) / 2

        errors = self._transform.mean(self._means + means, variances) - self._truth
        n_known = np.isfinite(self._truth).sum(axis=1)
        by_snapshot = np.sum(np.square(errors), axis=2, where=is_scored) / n_known
        return _Score(float(log_density), float(np.sqrt(by_snapshot).mean()))

    def _estimates(self, plans: Ints) -> tuple[Floats, Floats, np.ndarray]:
        """Return the departures' means and variances, and which are unread and known: (plans, snapshots, sites)."""
        whitening = whitening_of(self._matrix[plans[:, :, None], plans[:, None, :]])
        cross = whitening @ self._matrix[plans]
        means = (whitening @ self._later.T[plans]).mT @ cross
        variances = np.maximum(self._matrix.diagonal() - np.square(cross).sum(axis=1), TINY_VARIANCE)
        is_unread = (plans[:, :, None] != np.arange(len(self._matrix))).all(axis=1)
        return means, variances[:, None], is_unread[:, None] & np.isfinite(self._truth)
