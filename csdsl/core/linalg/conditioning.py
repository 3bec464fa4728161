"""Conditioning a Gaussian on noisy readings.

Let f have mean 0 and covariance K, and let y = f_A + e be readings of the points A, with independent noise
of variances N. With the Cholesky factor L L' = K_AA + diag(N) and the whitened cross-covariances
V = L^-1 K_A, the posterior of f has

    mean        V' L^-1 y
    covariance  K - V'V

Source: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, algorithm 2.1.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from csdsl.core.linalg.covariance import Conditioned, Covariance
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import CHUNK_ENTRIES, Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

# A reading's noise variance is at least this share of its point's prior variance; below it rounding decides.
NOISE_FLOOR = 1e-10
# Stands in for a variance of 0, so that its reciprocal is finite.
TINY_VARIANCE = 1e-100
# On so few triangles of this size, LAPACK beats the many small products of more halving.
_SMALL_FACTOR = 16
_FEW_FACTORS = 100
# The fewest targets in a chunk: each chunk reads the whole Cholesky factor.
_MIN_CHUNK_TARGETS = 512


class MergedReadings(NamedTuple):
    """One reading for each distinct point, in rising order of points."""

    points: Ints
    noise: Floats  # variances
    values: Floats


class Moments(NamedTuple):
    """The posterior mean and variance at each of some points."""

    mean: Floats
    variance: Floats


def merge_readings(points: Ints, noise: Floats, values: Floats | None = None) -> MergedReadings:
    """Replace the readings of each point by their precision-weighted mean, which gives the same posterior.

    Without `values`, the merged values are 0.
    """
    distinct, groups = np.unique(points, return_inverse=True)
    precisions = 1 / np.maximum(noise, TINY_VARIANCE)
    totals = np.bincount(groups, precisions)
    merged_noise = np.where(totals < 1 / TINY_VARIANCE, 1 / totals, 0.0)
    if values is None:
        return MergedReadings(distinct, merged_noise, np.zeros(len(distinct)))
    return MergedReadings(distinct, merged_noise, np.bincount(groups, precisions * values) / totals)


def floor_noise(covariance: Covariance, points: Ints, noise: Floats) -> Floats:
    """Return the noise variances that conditioning uses for readings of `points`."""
    floors = NOISE_FLOOR * covariance.unconditioned().variances(points)
    return np.maximum(noise, np.maximum(floors, TINY_VARIANCE))


class Conditioning:
    """A Gaussian given readings of `points` (k,) with the variances `noise` (k,). There may be no reading.

    `factor` is L, (k, k). Raises the error `not-covariance`, at `span`, if it does not exist.
    """

    def __init__(self, covariance: Covariance, points: Ints, noise: Floats, span: Span | None = None) -> None:
        self.covariance = covariance
        self.points = points
        if not len(points):
            self.factor = np.zeros((0, 0))
            return
        matrix = covariance.block(points, points)
        matrix[np.diag_indices(len(points))] += floor_noise(covariance, points, noise)
        try:
            self.factor = cholesky(matrix, lower=True, overwrite_a=True)
        except np.linalg.LinAlgError:
            raise _not_covariance(span) from None

    def whiten(self, values: Floats) -> Floats:
        """Return L^-1 values, for values (k,) or (k, m)."""
        return solve_triangular(self.factor, values, lower=True, check_finite=False)

    def whitened_cross(self, targets: Ints | None = None) -> Floats:
        """Return V = L^-1 K_A at the `targets`, by default all points, as (k, targets).

        L is triangular, so the first j rows are the V of the first j readings alone.
        """
        if not len(self.points):
            return np.zeros((0, self.covariance.size if targets is None else len(targets)))
        if targets is None:
            return self.whiten(self.covariance.rows(self.points))
        return self.whiten(self.covariance.block(self.points, targets))

    def kriging_weights(self, whitened_cross: Floats) -> Floats:
        """Return L^-T V, (k, targets): the weights of the readings in each target's posterior mean."""
        return solve_triangular(self.factor, whitened_cross, lower=True, trans="T", check_finite=False)

    def posterior_covariance(self) -> Covariance:
        """Return K - V'V over all points."""
        return Conditioned(self.covariance, self.whitened_cross()) if len(self.points) else self.covariance

    def moments(self, targets: Ints, values: Floats | None = None) -> Moments:
        """Return the posterior at `targets`, without ever holding all of V.

        `values` (k,) are the readings less their prior means. Without them the mean is 0.
        """
        mean = np.zeros(len(targets))
        variance = self.covariance.variances(targets)
        count = len(self.points)
        innovations = np.zeros(count) if values is None else self.whiten(values)

        def fill(chunk: slice) -> None:
            cross = self.whitened_cross(targets[chunk])
            mean[chunk] = innovations @ cross
            variance[chunk] -= np.einsum("ij,ij->j", cross, cross)

        thread_map(fill, chunks(len(targets), count, max(CHUNK_ENTRIES, _MIN_CHUNK_TARGETS * count)))
        return Moments(mean, np.maximum(variance, 0))


def reading_covariances(covariance: Covariance, points: Ints, noise: Floats) -> Floats:
    """Return K_AA + diag(N) for each scenario, (scenarios, k, k), from points and noise (scenarios, k).

    A point of -1 is no reading. It gets a row and a column of the identity, which change no determinant.
    """
    is_read = points >= 0
    padded = np.maximum(points, 0)
    matrices = covariance.block(padded, padded)
    matrices *= is_read[:, :, None] & is_read[:, None, :]
    index = np.arange(points.shape[1])
    matrices[:, index, index] += np.where(is_read, floor_noise(covariance, points, noise), 1)
    return matrices


def whitening_matrices(covariance: Covariance, points: Ints, noise: Floats) -> Floats:
    """Return L^-1 for each scenario, (scenarios, k, k), from points and noise (scenarios, k).

    The row and the column of a point of -1 are 0, so whatever they multiply drops out.
    """
    return whitening_of(reading_covariances(covariance, points, noise)) * (points >= 0)[:, None, :]


def whitening_of(matrices: Floats) -> Floats:
    """Return L^-1 for each of a batch of covariances of readings, with L L' the matrix."""
    try:
        factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise _not_covariance(None) from None
    return invert_lower(factors)


def invert_lower(factors: Floats) -> Floats:
    """Invert a batch of lower triangular matrices.

    NumPy has no triangular solve, and SciPy takes the matrices one by one. By halves, all the work is in
    batched products: the inverse of [[A, 0], [B, C]] is [[A^-1, 0], [-C^-1 B A^-1, C^-1]].
    """
    size = factors.shape[-1]
    if len(factors) < thresholds.BATCHED_INVERSE_MATRICES:
        identity = np.eye(size, dtype=factors.dtype)
        return np.stack([solve_triangular(one, identity, lower=True, check_finite=False) for one in factors])
    if size == 1:
        return 1 / factors
    if size <= _SMALL_FACTOR and len(factors) <= _FEW_FACTORS:
        return np.linalg.inv(
            factors.mT
        ).mT  # An upper triangle needs no pivoting, so this is back substitution.
    half = size // 2
    first = invert_lower(factors[:, :half, :half])
    second = invert_lower(factors[:, half:, half:])
    inverse = np.zeros_like(factors)
    inverse[:, :half, :half] = first
    inverse[:, half:, half:] = second
    inverse[:, half:, :half] = -second @ (factors[:, half:, :half] @ first)
    return inverse


def _not_covariance(span: Span | None) -> CsdslError:
    hint = (
        "Give the readings some `noise`, or add `white(sd: ...)` to the kernel. "
        "A given matrix must be positive semidefinite."
    )
    return error("not-covariance", "the kernel leaves a reading a negative variance", hint, span)
