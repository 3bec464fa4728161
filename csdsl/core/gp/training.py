"""What snapshots say about a phenomenon: its mean, and its empirical covariance.

Nothing here changes once it is made. An empirical fit also estimates the mean, better than the snapshots
alone do, so `TrainingSet.fit_mean` takes the fits as an argument.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from csdsl.core.gp.learning.empirical import Regularization, SampleMoments, shrunk
from csdsl.core.gp.learning.imputation import impute
from csdsl.core.gp.learning.model_selection import choose_regularization
from csdsl.core.gp.learning.site_means import KrigedMeans, krige_means, station_means
from csdsl.core.gp.snapshots import Mean, Snapshots
from csdsl.core.linalg.covariance import Covariance
from csdsl.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from csdsl.core.fusion.gaussian import FusedGaussian

# How many lengths of window keep their lagged covariance: the slots alone, the slots with the
# phenomenon's earlier readings, and the slots with those of a prediction.
_KEPT_WINDOW_LENGTHS = 3


@dataclass(frozen=True, eq=False)
class EmpiricalFit:
    """The sample moments of some sites, and the way to regularize them."""

    sites: Ints | None  # None for all
    moments: SampleMoments
    regularization: Regularization
    is_validated: bool  # whether validation chose the regularization
    distances: Floats | None  # (sites, sites), if a pull towards a kernel of distance was on offer

    def covariance(self) -> Covariance:
        """Return the regularized covariance among the fit's sites."""
        return self.moments.covariance(self.regularization, self.distances)


class LaggedCovariance:
    """The empirical covariance of runs of snapshots, which spans time as well as space."""

    def __init__(self, snapshots: Snapshots, fit: EmpiricalFit) -> None:
        @lru_cache(_KEPT_WINDOW_LENGTHS)
        def estimate(slots: int, step: float | None) -> Covariance:
            return fit.moments.lagged(snapshots.windows(slots, step), fit.regularization.shrink)

        self.snapshots = snapshots
        self._fit = fit
        self._estimate = estimate

    def __reduce__(self) -> tuple[type, tuple[Snapshots, EmpiricalFit]]:
        return LaggedCovariance, (self.snapshots, self._fit)

    def over(self, slots: int, step: float | None) -> Covariance:
        """Return the covariance over the points of so many slots, `step` seconds apart."""
        return self._estimate(slots, step)


class MeanFit(NamedTuple):
    """The mean of every site, and how it was carried to the sites without history, if there are any."""

    mean: Mean
    kriged: KrigedMeans | None


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Snapshots to learn from. A station is a site with at least two values in them."""

    snapshots: Snapshots
    given_mean: Floats | None = None  # (sites,), if the mean is known and is not to be learned
    is_partial: bool = False  # whether this is the start of a history, in which a station may not be open yet

    def earliest(self, count: int) -> "TrainingSet":
        """Return the training set of the first `count` snapshots."""
        return replace(self, snapshots=self.snapshots[:count], is_partial=True)

    @cached_property
    def counts(self) -> Ints:
        """The number of values at each site."""
        values = self.snapshots.values
        has_gaps = np.isnan(values.max())
        return np.isfinite(values).sum(axis=0) if has_gaps else np.full(values.shape[1], len(values))

    @property
    def stations(self) -> Ints:
        """The sites with at least two values."""
        return np.flatnonzero(self.counts > 1)

    @cached_property
    def is_survey(self) -> bool:
        """Whether most sites have one value, which cannot be split into a mean and a departure from it."""
        return bool(np.median(self.counts[self.counts > 0]) < 2)

    @property
    def needs_kriging(self) -> bool:
        """Whether some sites must take their means from the stations."""
        return self.given_mean is None and not self.is_survey and len(self.stations) < len(self.counts)

    @cached_property
    def levels(self) -> Floats:
        """Each site's mean by the snapshots alone. The sites of a survey share one mean."""
        values = self.snapshots.values
        return np.full(values.shape[1], np.nanmean(values)) if self.is_survey else station_means(values)

    def residuals(self) -> Floats:
        """Return the rows (snapshots, sites) to fit a kernel to, with NaN where they say nothing.

        Taking off the mean of n values shrinks their variance by (n - 1) / n, which is undone here.
        """
        values = self.snapshots.values
        if self.given_mean is not None:
            return values - self.given_mean
        if self.is_survey:
            return values - self.levels
        corrections = np.sqrt(self.counts / np.maximum(self.counts - 1, 1))
        return (values - self.levels) * np.where(self.counts > 1, corrections, np.nan)

    def fit_empirical(
        self, shrink: float | None, sites: Ints | None = None, positions: Floats | None = None
    ) -> EmpiricalFit:
        """Fill the gaps, and take the sample moments of some `sites`, by default all.

        Without `shrink`, validation chooses the regularization. Given the `positions` of those sites, it
        also tries a pull towards a kernel of distance.
        """
        values = self.snapshots.values if sites is None else self.snapshots.values[:, sites]
        imputed = impute(values)
        # A mean that is given has no daily cycle.
        local_times = self.snapshots.local_times if self.given_mean is None else None
        distances = None if positions is None else _distances(positions)
        if shrink is None:
            regularization = choose_regularization(imputed, np.isfinite(values), local_times, distances)
        else:
            regularization = Regularization(shrink)
        moments = SampleMoments(imputed, local_times, regularization.bandwidth, regularization.damped)
        return EmpiricalFit(sites, moments, regularization, shrink is None, distances)

    def fit_mean(
        self, fits: Sequence[EmpiricalFit] = (), positions: Floats | None = None, trend: Floats | None = None
    ) -> MeanFit:
        """Return the mean about which the covariances of these `fits` hold. A later fit overrides an earlier.

        The `positions` and any `trend` of all sites serve to krige the means of sites without history.
        """
        if self.given_mean is not None:
            return MeanFit(Mean(self.given_mean), None)
        levels = self.levels.copy()
        seasonality = None
        for fit in fits:
            levels[slice(None) if fit.sites is None else fit.sites] = fit.moments.mean
            if cycle := fit.moments.seasonality:
                seasonality = cycle if fit.sites is None else cycle.widened(fit.sites, len(levels))
        if not self.needs_kriging:
            return MeanFit(Mean(levels, seasonality), None)
        kriged = krige_means(levels, self.stations, positions, trend)
        return MeanFit(Mean(kriged.means, seasonality), kriged)


@dataclass(frozen=True, eq=False, kw_only=True)
class FusedTrainingSet(TrainingSet):
    """Complete `snapshots` and `incomplete` ones, whose mean and covariance are those that fusion gives."""

    incomplete: Snapshots
    site_names: Sequence[str]  # for messages
    options: dict[str, float]  # keywords of `fuse_gaussian`

    @cached_property
    def fused(self) -> "FusedGaussian":
        """The Gaussian that weighs the two sources against each other."""
        from csdsl.core.fusion.gaussian import fuse_gaussian

        names = list(self.site_names)
        return fuse_gaussian(self.snapshots.values, self.incomplete.values, names=names, **self.options)

    @cached_property
    def counts(self) -> Ints:
        return np.isfinite(self.snapshots.values).sum(axis=0) + np.isfinite(self.incomplete.values).sum(
            axis=0
        )

    @cached_property
    def levels(self) -> Floats:
        return self.fused.mean

    def residuals(self) -> Floats:
        """Return rows whose mean outer product is the fused covariance."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.fused.covariance)
        return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0) * len(eigenvalues))).T

    def covariance(self, shrink: float, sites: Ints | None = None) -> Covariance:
        """Return the fused covariance among some `sites`, by default all, shrunk towards its diagonal."""
        matrix = self.fused.covariance
        return shrunk(matrix if sites is None else matrix[np.ix_(sites, sites)], shrink)


def validation_cut(snapshots: Snapshots) -> int:
    """Return how many snapshots to learn from, so that the last third is left to judge the result on."""
    return 2 * len(snapshots) // 3


def _distances(positions: Floats) -> Floats:
    return np.sqrt(sum(np.square(axis[:, None] - axis) for axis in positions.T))
