"""Estimating a phenomenon from readings."""

from typing import NamedTuple

import numpy as np

from csdsl.core.gp.smoother import smoothed
from csdsl.core.gp.snapshots import MeanAndScale
from csdsl.core.gp.transforms import NORMAL_95, Transform
from csdsl.core.linalg.conditioning import Conditioning, Moments, merge_readings
from csdsl.core.linalg.covariance import Covariance
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Floats, Ints


class PointReadings(NamedTuple):
    """Readings of points, of which several may be of one point. Every array is (readings,)."""

    points: Ints
    values: Floats
    noise: Floats  # variances
    prior: MeanAndScale  # at each reading's site and time


class Prediction(NamedTuple):
    """The posterior mean and standard deviation of the phenomenon itself, without a reading's noise."""

    estimate: Floats
    sd: Floats


def predict_points(
    covariance: Covariance,
    readings: PointReadings,
    targets: Ints,
    prior: MeanAndScale,
    span: Span | None = None,
    is_smoothed: bool = False,
) -> Prediction:
    """Return the simple kriging estimate at the `targets`, whose mean and scale are `prior`.

    The phenomenon is m + s f, where the departure f has mean 0 and this `covariance`. So a reading y with
    the noise variance N is a reading (y - m) / s of f with the variance N / s². The estimate is
    m + s E[f | readings], and its standard deviation is s sd[f | readings]. An error is placed at `span`.
    `is_smoothed` asks for a Kalman smoother, which needs a covariance that is Markov in time.
    """
    noise = readings.noise / readings.prior.scale**2
    merged = merge_readings(readings.points, noise, readings.prior.departures(readings.values))
    temporal = covariance.temporal_factor()
    if is_smoothed and temporal is not None:
        everywhere = smoothed(covariance.spatial_factor(), temporal.diagonal(1), merged)
        posterior = Moments(everywhere.mean[targets], everywhere.variance[targets])
    else:
        posterior = Conditioning(covariance, merged.points, merged.noise, span).moments(
            targets, merged.values
        )
    return Prediction(prior.mean + prior.scale * posterior.mean, prior.scale * np.sqrt(posterior.variance))


def in_own_unit(moments: Moments, transform: Transform, above: float | None = None) -> dict[str, Floats]:
    """Return the mean, standard deviation, median and 95% interval of the value, and its chance of being `above`."""
    means, variances = moments
    deviations = np.sqrt(variances)
    columns = {
        "estimate": transform.mean(means, variances),
        "sd": np.sqrt(transform.variance(means, variances)),
        "median": transform.inverse(means),
        "low": transform.inverse(means - NORMAL_95 * deviations),
        "high": transform.inverse(means + NORMAL_95 * deviations),
    }
    if above is not None:
        from scipy.special import ndtr

        excess = means - transform.threshold(above)
        is_sure = deviations == 0
        columns["chance_above"] = np.where(
            is_sure, excess > 0, ndtr(excess / np.where(is_sure, 1, deviations))
        )
    return columns
