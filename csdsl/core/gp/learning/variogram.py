"""Fitting a kernel of distance and a nugget to one survey, by restricted maximum likelihood (REML).

The samples z = t(y) have the mean F b and the covariance s C, where C = (1 - g) R + g I, R is the kernel's
correlation and g the nugget's share. With n samples, q terms of the trend and the generalized least-squares
residuals r, the search minimizes

    (n - q) log s + r' C^-1 r / s + log |C| + log |F' C^-1 F| - 2 (n - q) mean(log t'(y)).

One factorization of C serves every transform t, and the best counts. A large survey is cut into blocks that are
taken as independent, which makes this a composite likelihood.
Source: Cressie (1993), Statistics for Spatial Data, section 2.6.1; Box and Cox (1964), An analysis of transformations.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from csdsl.core.gp.anisotropy import Anisotropy
from csdsl.core.gp.kernels import RadialProfile
from csdsl.core.gp.kriging import estimable_basis
from csdsl.core.gp.transforms import IDENTITY, Transform
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import advance

# The search for the length, as a share of the samples' extent, and for the log-odds of the nugget's share.
_LENGTH_STARTS = (0.01, 0.03, 0.1, 0.3)
_LENGTH_BOUNDS = (1 / 300, 2)
_NUGGET_STARTS = (-3, -1, 1)
_NUGGET_BOUNDS = (-7, 4)
_STRETCH_BOUNDS = (-2, 2)  # of u and v, where the ratio is exp(-|(u, v)|) and the angle half their direction
_LEAST_NUGGET_SHARE = 1e-9  # keeps C definite
_FAILED = 1e9  # the deviance where it is not
_TINY_VARIANCE = 1e-300
_OPTIONS = {"eps": 1e-6, "ftol": 1e-9, "maxiter": 60}
# Up to so many samples are one block. More are cut into blocks of neighbours, and one from all over.
_WHOLE_SAMPLES = 500
_BLOCK_SAMPLES = 128
_MOST_BLOCKS = 24


class VariogramForm(NamedTuple):
    """The kernel to fit. A number that is None is unknown."""

    profile: Callable[[float], RadialProfile]  # from a length to the correlation
    length: float | None = None
    sill: float | None = None  # the variance of the kernel of distance
    nugget: float | None = None  # a variance, without any noise
    anisotropy: Anisotropy | None = None
    tries_anisotropy: bool = False


class Survey(NamedTuple):
    """The samples to fit to."""

    positions: Floats  # (samples, dimensions), with east and north first
    values: Floats
    trend: Floats  # F, (samples, terms)
    means: Floats | None = None  # if they are known, in which case F has no column
    noise: float = 0.0  # the variance of a measurement, in the values' own unit

    def take(self, rows: Ints) -> "Survey":
        """Return some of the samples."""
        means = None if self.means is None else self.means[rows]
        return Survey(self.positions[rows], self.values[rows], self.trend[rows], means, self.noise)

    def departures(self, transform: Transform) -> Floats:
        """Return the values on the scale of a transform, less any known means."""
        known = 0 if self.means is None else transform.forward(self.means)
        return transform.forward(self.values) - known


class Variogram(NamedTuple):
    """A fitted kernel, on the scale of its `transform`."""

    length: float
    sill: float
    nugget: float
    anisotropy: Anisotropy | None
    transform: Transform


def fit_variogram(
    form: VariogramForm, survey: Survey, transforms: Sequence[Transform] = (IDENTITY,)
) -> Variogram:
    """Return the most likely kernel and transform. The samples must differ in position and in value.

    Anisotropy is kept only if the log likelihood gains more than log n, which is the BIC's price of two numbers.
    """
    likelihood = _Likelihood(form, survey, transforms)
    lengths = np.log(_LENGTH_STARTS) if form.length is None else [np.log(form.length / likelihood.extent)]
    starts = map(np.array, product(lengths, _NUGGET_STARTS if likelihood.fits_share else [0]))
    bounds = [
        np.log(_LENGTH_BOUNDS) if form.length is None else (lengths[0], lengths[0]),
        _NUGGET_BOUNDS if likelihood.fits_share else (0, 0),
    ]
    best = _minimized(likelihood, min(starts, key=likelihood.deviance), bounds)
    if form.tries_anisotropy:
        stretched = _minimized(
            likelihood, np.append(best, [0, 0]), [*bounds, _STRETCH_BOUNDS, _STRETCH_BOUNDS]
        )
        if likelihood.deviance(best) - likelihood.deviance(stretched) > 2 * np.log(likelihood.n_samples):
            best = stretched
    return likelihood.evaluate(best)[1]


def _minimized(likelihood: "_Likelihood", start: Floats, bounds: list) -> Floats:
    from scipy.optimize import minimize

    def mean_deviance(parameters: Floats) -> float:
        advance("fitting", 0)
        return likelihood.deviance(parameters) / likelihood.n_samples

    return minimize(mean_deviance, start, method="L-BFGS-B", bounds=bounds, options=_OPTIONS).x


class _Likelihood:
    """The deviance as a function of log(length / extent), the log-odds of g, and perhaps u and v."""

    def __init__(self, form: VariogramForm, survey: Survey, transforms: Sequence[Transform]) -> None:
        self.form = form
        self.transforms = transforms
        self.extent = float(np.linalg.norm(np.ptp(survey.positions, axis=0)))
        blocks = _blocks(survey.positions)
        used = survey.take(np.concatenate(blocks))
        splits = np.cumsum(list(map(len, blocks)))[:-1]
        self._positions = np.split(used.positions - used.positions.mean(axis=0), splits)
        trend = used.trend @ estimable_basis(used.trend)
        self.n_samples, self._n_terms = trend.shape
        departures = np.column_stack([used.departures(transform) for transform in transforms])
        departures -= trend @ (trend.T @ departures)  # This changes no residual, and spares their digits.
        self._columns = np.split(np.hstack([trend, departures]), splits)
        self._log_slopes = np.array([np.log(transform.slope(used.values)).mean() for transform in transforms])
        self._noise = survey.noise * np.array([transform.noise_factor for transform in transforms])
        # All that is independent from sample to sample, by transform, if that is given.
        self._independent = None if form.nugget is None else form.nugget + self._noise
        self.fits_share = self._independent is None or (form.sill is None and bool(self._independent.any()))
        self._distances: tuple[Anisotropy | None, list[Floats]] | None = None

    def deviance(self, parameters: Floats) -> float:
        """Return -2 times the restricted log likelihood under the best transform, up to a constant."""
        return self.evaluate(parameters)[0]

    def evaluate(self, parameters: Floats) -> tuple[float, Variogram]:
        """Return the deviance, and the kernel that has it."""
        length = self.extent * np.exp(parameters[0])
        anisotropy = self.form.anisotropy
        if len(parameters) > 2:
            u, v = parameters[2:]
            anisotropy = Anisotropy(np.degrees(np.arctan2(v, u) / 2) % 180, np.exp(-np.hypot(u, v)))
            # The geometric mean of the two axes stays, so the deviance is smooth at 0.
            length /= np.sqrt(anisotropy.ratio)
        share = self._nugget_share(parameters[1])
        log_determinant, squares = self._generalized_squares(length, anisotropy, share)
        freedom = self.n_samples - self._n_terms
        totals = self._total_variances(share, squares / freedom)
        deviances = log_determinant + freedom * (np.log(totals) - 2 * self._log_slopes) + squares / totals
        best = int(deviances.argmin())
        nugget = self.form.nugget
        if nugget is None:
            nugget = max(share * totals[best] - self._noise[best], 0)
        sill = self.form.sill or (1 - share) * totals[best]
        return float(deviances[best]), Variogram(length, sill, nugget, anisotropy, self.transforms[best])

    def _nugget_share(self, log_odds: float) -> float:
        if self.fits_share:
            return float(1 / (1 + np.exp(-log_odds)))
        assert self._independent is not None
        independent = float(self._independent[0])
        return max(independent / (independent + (self.form.sill or 1)), _LEAST_NUGGET_SHARE)

    def _total_variances(self, share: float, likeliest: Floats) -> Floats:
        """Return s for each transform: what a given number makes it, or else the likeliest."""
        if self.form.sill is not None:
            return np.full(len(likeliest), self.form.sill / (1 - share))
        if self._independent is not None and self.fits_share:
            return self._independent / share
        return likeliest + _TINY_VARIANCE

    def _generalized_squares(
        self, length: float, anisotropy: Anisotropy | None, share: float
    ) -> tuple[float, Floats]:
        """Return log |C| + log |F' C^-1 F|, and r' C^-1 r for each transform."""
        correlation = self.form.profile(length)
        log_determinant = 0.0
        products = 0.0
        for distances, columns in zip(self._distances_under(anisotropy), self._columns, strict=True):
            matrix = correlation(distances.copy())
            matrix *= 1 - share
            np.fill_diagonal(matrix, 1)
            factor, failure = dpotrf(matrix.T, lower=1, clean=0, overwrite_a=1)
            if failure:
                return _FAILED, np.ones(len(self.transforms))
            whitened, _ = dtrtrs(factor, columns, lower=1)
            log_determinant += 2 * np.log(factor.diagonal()).sum()
            products = products + whitened.T @ whitened
        assert isinstance(products, np.ndarray)
        of_trend = products[: self._n_terms, : self._n_terms]
        mixed = products[: self._n_terms, self._n_terms :]
        explained_by_trend = (mixed * np.linalg.solve(of_trend, mixed)).sum(axis=0)
        squares = products.diagonal()[self._n_terms :] - explained_by_trend
        return log_determinant + np.linalg.slogdet(of_trend)[1], np.maximum(squares, 0)

    def _distances_under(self, anisotropy: Anisotropy | None) -> list[Floats]:
        from scipy.spatial.distance import cdist

        if self._distances is None or self._distances[0] != anisotropy:
            blocks = map(anisotropy.stretched, self._positions) if anisotropy else self._positions
            self._distances = anisotropy, [cdist(block, block) for block in blocks]
        return self._distances[1]


def _blocks(positions: Floats) -> list[Ints]:
    """Divide the samples, or enough of them, so that both short and long distances show within the blocks."""
    if len(positions) <= _WHOLE_SAMPLES:
        return [np.arange(len(positions))]
    generator = np.random.default_rng(0)
    scattered, rest = np.split(generator.permutation(len(positions)), [2 * _BLOCK_SAMPLES])
    blocks: list[Ints] = [rest]
    while len(blocks[0]) > _BLOCK_SAMPLES:
        blocks = [half for block in blocks for half in _halves(block, positions[block])]
    return [scattered, *(blocks[number] for number in generator.permutation(len(blocks))[:_MOST_BLOCKS])]


def _halves(samples: Ints, positions: Floats) -> list[Ints]:
    widest = np.ptp(positions, axis=0).argmax()
    return np.array_split(samples[np.argsort(positions[:, widest], kind="stable")], 2)
