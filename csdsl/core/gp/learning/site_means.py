"""Each site's long-run mean: a station's from its history, and any other site's by kriging.

The stations' means z are taken to be a trend plus a field with the covariance
C = sill * ((1 - g) exp(-distance / length) + g I), where g is the nugget's share.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from csdsl.core.gp.kernels import exponential
from csdsl.core.gp.kriging import Kriging, SampleReadings, errors_from_factors
from csdsl.core.gp.learning.imputation import column_means
from csdsl.core.gp.learning.variogram import Survey, VariogramForm, fit_variogram
from csdsl.core.linalg.algebra import add_nearly_stationary, independent
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.stationary import Stationary
from csdsl.runtime.arrays import Bools, Floats, Ints

# Alternating means stop after so many rounds, or when no mean moves by this share of the snapshots' range.
_MAX_ROUNDS = 50
_CONVERGED = 1e-6
# Fewer stations show nothing of how means vary with distance.
_MIN_STATIONS = 5
# To bound memory, kriging uses a sample of at most so many stations, and so many stations times sites.
_MAX_STATIONS = 2_000
_MAX_ENTRIES = 20_000_000


def station_means(values: Floats) -> Floats:
    """Fit value = station + snapshot by alternating means, since records may cover different periods.

    `values` is (snapshots, sites), with NaN for a gap. A site with no value gets the pooled mean.
    """
    means = column_means(values)
    is_known = ~np.isnan(values)
    counts = is_known.sum(axis=0)
    has_values = counts > 0
    if is_known[:, has_values].all():
        return means
    indicators = is_known[:, has_values].astype(float)
    filled = np.nan_to_num(values[:, has_values])
    station_sums = filled.sum(axis=0)
    snapshot_sums = filled.sum(axis=1)
    snapshot_counts = indicators.sum(axis=1)
    levels = means[has_values]
    for _ in range(_MAX_ROUNDS):
        # A snapshot of few stations says little about its own effect, so the 1 draws that towards 0.
        effects = (snapshot_sums - indicators @ levels) / (snapshot_counts + 1)
        previous = levels
        levels = (station_sums - (effects - effects.mean()) @ indicators) / counts[has_values]
        if np.abs(levels - previous).max() <= _CONVERGED * np.ptp(effects):
            break
    means[has_values] = levels
    return means


class KrigedMeans(NamedTuple):
    """The means of all sites, and the covariance of their errors."""

    means: Floats  # A station keeps its own.
    errors: Covariance  # 0 at the stations, and kernel - factor' diag(signs) factor away from them
    kernel: Covariance  # C
    factor: Floats  # (rank, sites)
    signs: Floats  # (rank,), each 1 or -1

    def added_to(self, departures: Covariance) -> Covariance:
        """Return the covariance of the `departures` from each site's mean, plus that of the means' errors."""
        if not self.errors.diagonal().any():
            return departures
        return add_nearly_stationary(departures, self.errors, self.kernel, self.factor, self.signs)


def krige_means(
    means: Floats, stations: Ints, positions: Floats | None, trend: Floats | None = None
) -> KrigedMeans:
    """Carry the `stations`' means to all other sites. Without `positions`, distance plays no part.

    `trend` has the covariates (sites, terms), and is a constant if left out.
    """
    size = len(means)
    is_new = np.ones(size, dtype=bool)
    is_new[stations] = False
    sample_size = max(_MIN_STATIONS, min(_MAX_STATIONS, _MAX_ENTRIES // size))
    sample = np.sort(np.random.default_rng(0).permutation(stations)[:sample_size])
    z = means[sample]
    if len(sample) < 2 or not np.ptp(z):
        zero = independent(np.zeros(size))
        return KrigedMeans(np.where(is_new, z.mean(), means), zero, zero, np.zeros((0, size)), np.zeros(0))

    if trend is None:
        trend = np.ones((size, 1))
    kernel = _fit_kernel(means, sample, positions, trend)
    kriging = Kriging(kernel, trend, SampleReadings(sample, z, np.zeros(len(sample)), trend[sample]))
    everywhere = np.arange(size)
    explained, added = kriging.factors(everywhere)
    signs = np.repeat([1.0, -1.0], [len(explained), len(added)])
    errors = _Masked(errors_from_factors(kernel, explained, added), is_new)
    kriged = np.where(is_new, kriging.moments(everywhere).mean, means)
    return KrigedMeans(kriged, errors, kernel, np.vstack([explained, added]), signs)


def _fit_kernel(means: Floats, stations: Ints, positions: Floats | None, trend: Floats) -> Covariance:
    """Return C over all sites, with the length and the nugget that maximize the restricted likelihood."""
    is_too_small = len(stations) < _MIN_STATIONS + trend.shape[1] - 1
    if positions is None or is_too_small or not np.ptp(positions[stations], axis=0).any():
        return independent(np.full(len(means), means[stations].var(ddof=1)))
    form = VariogramForm(partial(exponential, variance=1.0))
    fit = fit_variogram(form, Survey(positions[stations], means[stations], trend[stations]))
    return Stationary(positions, exponential(fit.length, fit.sill), np.full(len(means), fit.nugget))


class _Masked(Covariance):
    """Another covariance among the points that are kept, and 0 at all others."""

    def __init__(self, inner: Covariance, is_kept: Bools) -> None:
        self.inner = inner
        self.mask = is_kept.astype(float)
        self.size = inner.size

    def block(self, rows: Ints, columns: Ints) -> Floats:
        entries = self.inner.block(rows, columns)
        return entries * self.mask[rows][..., :, None] * self.mask[columns][..., None, :]

    @cached_property
    def _diagonal(self) -> Floats:
        return self.inner.diagonal() * self.mask

    def rows(self, points: Ints) -> Floats:
        return self.inner.rows(points) * self.mask[points, None] * self.mask

    def matmul(self, vectors: Floats) -> Floats:
        return self.inner.matmul(vectors * self.mask) * self.mask
