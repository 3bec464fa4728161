"""Universal kriging: a Gaussian field whose mean is a trend with unknown coefficients.

The samples are z = F b + f_A + e, where f has the covariance K and e the variances N. With L L' = K_AA + diag(N),
U = L^-1 F = Q R, and V = L^-1 K_A, the field at points with the covariates G has

    mean        G b + V' (L^-1 z - U b),    where b = R^-1 Q' L^-1 z
    covariance  K - V'V + W'W,              where W = R^-T G' - Q'V

Ordinary kriging has a single constant covariate, and simple kriging has none.
Source: Cressie (1993), Statistics for Spatial Data, section 3.4.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtrtri

from csdsl.core.linalg.algebra import Combination, NearlyStationary, require_room
from csdsl.core.linalg.conditioning import Conditioning, Moments
from csdsl.core.linalg.covariance import Conditioned, Covariance, LowRank
from csdsl.core.linalg.stationary import Stationary
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_CHUNK_TARGETS = 512
# So many rows of K_A and of L^-1 are worked on at once, and then stay in the processor's cache.
_STRIP_SAMPLES = 128
_RANK_TOLERANCE = 1e-8  # a singular value below this share of the largest is rounding
_PLANNING_ARRAYS = 3  # of (samples, sites)


class SampleReadings(NamedTuple):
    """What was measured. Each array has a row for each sample."""

    points: Ints  # of the covariance
    values: Floats
    noise: Floats  # variances
    trend: Floats  # F


class Kriging:
    """A field given some samples. The covariates `trend` (size, terms) are those of every point."""

    def __init__(
        self, covariance: Covariance, trend: Floats, samples: SampleReadings, span: Span | None = None
    ) -> None:
        self.covariance = covariance
        self._points = samples.points
        self.n_samples = len(samples.points)
        factor = Conditioning(covariance, samples.points, samples.noise, span).factor
        self._whitening, _ = dtrtri(factor, lower=1)  # L^-1
        basis = estimable_basis(samples.trend)
        self._q, r = np.linalg.qr(self._whitening @ (samples.trend @ basis))
        to_coefficients = basis @ solve_triangular(r, np.eye(len(r)))
        self._whitened_trend = trend @ to_coefficients  # G R^-1
        whitened = self._whitening @ samples.values
        self._projection = self._q.T @ whitened  # R b
        self._residuals = whitened - self._q @ self._projection  # L^-1 z - U b
        self.coefficients = to_coefficients @ self._projection

    def factors(self, targets: Ints) -> tuple[Floats, Floats]:
        """Return V (samples, targets) and W (terms, targets)."""
        cross = np.empty((self.n_samples, len(targets)))
        explained = np.empty_like(cross)
        for strip in chunks(self.n_samples, 1, _STRIP_SAMPLES):
            cross[strip] = self.covariance.block(self._points[strip], targets)
            # L^-1 is triangular, so a strip of it needs none of the later samples.
            np.matmul(self._whitening[strip, : strip.stop], cross[: strip.stop], out=explained[strip])
        return explained, self._whitened_trend[targets].T - self._q.T @ explained

    def moments(self, targets: Ints) -> Moments:
        """Return the mean and the variance at the targets, without ever holding all of V."""
        mean = self._whitened_trend[targets] @ self._projection
        variance = self.covariance.variances(targets)

        def fill(chunk: slice) -> None:
            explained, added = self.factors(targets[chunk])
            mean[chunk] += self._residuals @ explained
            variance[chunk] += _column_squares(added) - _column_squares(explained)

        thread_map(fill, chunks(len(targets), 1, _CHUNK_TARGETS), "kriging")
        return Moments(mean, np.maximum(variance, 0))


class KrigingErrors(Covariance):
    """K - V'V + W'W among the first points of a kriging, whose own covariance is `kernel`.

    Entries are computed on demand, since a map needs only the `variances`. A search stores V and W.
    """

    def __init__(self, kriging: Kriging, kernel: Covariance, variances: Floats) -> None:
        self.kriging = kriging
        self.kernel = kernel
        self.size = kernel.size
        self._variances = variances

    def diagonal(self) -> Floats:
        return self._variances

    def block(self, rows: Ints, columns: Ints) -> Floats:
        entries = self.kernel.block(rows, columns)
        for sign, left, right in zip((-1, 1), self._factors_at(rows), self._factors_at(columns), strict=True):
            entries += sign * (left @ right.mT)
        return entries

    def _factors_at(self, points: Ints) -> list[Floats]:
        distinct, positions = np.unique(points, return_inverse=True)
        return [factor.T[positions] for factor in self.kriging.factors(distinct)]

    def cache_dense(self) -> Covariance:
        return self._stored

    @cached_property
    def _stored(self) -> Covariance:
        entries = _PLANNING_ARRAYS * self.kriging.n_samples * self.size
        require_room(entries, "planning after this survey", "Use larger cells, or fewer samples.", None)
        return errors_from_factors(self.kernel, *self.kriging.factors(np.arange(self.size))).cache_dense()


def errors_from_factors(kernel: Covariance, explained: Floats, added: Floats) -> Covariance:
    """Return K - V'V + W'W, in a form that keeps a large map searchable if K is stationary."""
    parts = Conditioned(kernel, explained), LowRank(added, np.zeros(kernel.size))
    if not isinstance(kernel, Stationary):
        return Combination(np.add, *parts)
    signs = np.repeat([1.0, -1.0], [len(explained), len(added)])
    return NearlyStationary(*parts, kernel, np.vstack([explained, added]), signs)


def estimable_basis(trend: Floats) -> Floats:
    """Return B (terms, rank) such that the columns of trend @ B are orthonormal, and span those of `trend`."""
    if not trend.shape[1]:
        return np.zeros((0, 0))
    norms = np.linalg.norm(trend, axis=0)
    norms[norms == 0] = 1
    _, singular_values, directions = np.linalg.svd(trend / norms, full_matrices=False)
    is_kept = singular_values > _RANK_TOLERANCE * singular_values[0]
    return directions[is_kept].T / singular_values[is_kept] / norms[:, None]


def _column_squares(matrix: Floats) -> Floats:
    """Return the diagonal of M'M."""
    return np.einsum("ij,ij->j", matrix, matrix)
