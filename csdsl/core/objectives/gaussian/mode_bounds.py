"""Upper bounds on the variance reduction of one view, which need no submodularity.

Write the demand-weighted field as independent modes with the variances l_i, the eigenvalues of D^1/2 K D^1/2.
Let y_i be the share of mode i that a plan explains, so that its value is sum l_i y_i. For any level t >= 0,

    sum l_i y_i  <=  sum (l_i - t)+ y_i  +  t sum y_i

The last sum is at most that of the degrees of freedom of the plan's readings, which is linear in the plan.
The spectral bound takes y_i <= 1 in the first sum, and the relaxation bounds each y_i by a linear function.
Every level gives a valid bound. Each `tangent` picks the one that is tight at given expected `counts` of the
outcomes.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh, eigvalsh

from csdsl.core.linalg.conditioning import TINY_VARIANCE, Conditioning, floor_noise
from csdsl.core.linalg.covariance import descending_eigenvalues
from csdsl.core.objectives.gaussian.view_readings import ViewReadings
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import LinearBound
from csdsl.runtime.arrays import Floats

_COUNT_ROUNDING = 1e-9  # in degrees of freedom

# These affect only how tight the relaxation is.
_MODES_PER_DEGREE = 6  # it keeps this many modes for each degree of freedom of the fullest plan,
_SPARE_MODES = 30  # and this many more,
_MIN_MODE_SHARE = 1e-9  # but none with less than this share of the largest variance
_MIN_PRECISION_SHARE = 1e-4  # its solves leave out a point below this share of the largest precision

# These keep rounding from breaking it.
_MAX_SIGNAL_TO_NOISE = 1e6  # a point's variance times the precision of a reading
_MAX_INFLATION = 1e7  # a point's variance over its variance given the others
_NUGGET_MARGIN = 1e-5  # the share by which the nugget stays below the largest that is valid


class ViewBound(Protocol):
    """A family of linear bounds on what a plan adds to one view."""

    def tangent(self, counts: Floats) -> LinearBound:
        """Return the member that is tight at these expected counts (outcomes,)."""


@dataclass(frozen=True)
class SpectralBound:
    """The bound sum (l_i - t)+ + t * degrees of freedom."""

    eigenvalues: Floats  # in falling order; the last one bounds all that are left out
    degrees_of_freedom: Floats
    remainder: float = 0.0  # the variance of any part of the field that these modes leave out

    def tangent(self, counts: Floats) -> LinearBound:
        """Return the bound whose level is the first eigenvalue that these degrees of freedom do not cover."""
        n_covered = int(float(self.degrees_of_freedom @ counts) + _COUNT_ROUNDING)
        level = self.eigenvalues[min(n_covered, len(self.eigenvalues) - 1)]
        excess = float(np.maximum(self.eigenvalues - level, 0).sum())
        return LinearBound(excess + self.remainder, level * self.degrees_of_freedom, "spectral")


@dataclass(frozen=True)
class NormBound:
    """The spectral bound from the sum of the squared eigenvalues alone, by (l - t)+ <= l^2 / 4t."""

    squared_norm: float
    degrees_of_freedom: Floats

    def tangent(self, counts: Floats) -> LinearBound:
        """Return the bound whose level minimizes squared_norm / 4t + t * degrees of freedom."""
        degrees = max(float(self.degrees_of_freedom @ counts), _COUNT_ROUNDING)
        level = np.sqrt(self.squared_norm / degrees) / 2
        return LinearBound(self.squared_norm / (4 * level), level * self.degrees_of_freedom, "spectral")


@dataclass(frozen=True)
class SampledBound:
    """The spectral bound at one level, whose sum of (l_i - t)+ is bounded by sampling."""

    excess: float
    level: float
    degrees_of_freedom: Floats

    def tangent(self, counts: Floats) -> LinearBound:
        """Return the bound. It is the same at all counts."""
        return LinearBound(
            self.excess, self.level * self.degrees_of_freedom, "sampled spectrum", is_sampled=True
        )


def attainable_spectrum(readings: ViewReadings, outcomes: Outcomes) -> SpectralBound:
    """Return the spectral bound on what all probes together could explain, which no plan exceeds.

    All of them together leave each point the noise n_min. A plan's reading of it, with noise n, is that reading
    plus more noise, so its degrees of freedom are (K_xx + n_min) / (K_xx + n).
    """
    covariance = readings.view.covariance
    n_probes = np.bincount(outcomes.chance.indices, minlength=len(outcomes))  # that can have each outcome
    precisions = np.bincount(readings.positions, n_probes[readings.outcomes] / readings.noise)
    least_noise = floor_noise(covariance, readings.points, 1 / np.maximum(precisions, TINY_VARIANCE))
    whitened = Conditioning(covariance, readings.points, least_noise).whiten(readings.cross_covariance())
    eigenvalues = descending_eigenvalues(np.linalg.eigvalsh(whitened @ whitened.T))

    variances = covariance.variances(readings.points)[readings.positions]
    shares = np.minimum((variances + least_noise[readings.positions]) / (variances + readings.noise), 1)
    return SpectralBound(eigenvalues, np.bincount(readings.outcomes, shares, len(outcomes)).astype(float))


class RelaxationBound:
    """The bound that takes each y_i at the plan's expected precision.

    Among the points read, split K = S + diag(b) with S semidefinite, and let each reading add 1 / (b + noise)
    to its point's precision p. That only overrates repeated readings. With m the covariances of the points with
    mode i, scaled to a variance of 1,

        y_i  <=  m' (S + diag(1 / p))^-1 m  =  min over z of  z' S z + sum_j p_j (m - S z)_j^2

    For any z, however well it was solved for, this is linear in p and so holds for the expected p too.
    """

    def __init__(self, readings: ViewReadings, max_degrees: float, seeks_nugget: bool = True) -> None:
        """`max_degrees` is the most degrees of freedom that a feasible plan has. Unless it `seeks_nugget`, b is 0."""
        self._readings = readings
        eigenvalues, vectors = eigh(readings.target_covariance(), driver="evd", check_finite=False)
        self.eigenvalues = descending_eigenvalues(eigenvalues)
        n_significant = int((self.eigenvalues > _MIN_MODE_SHARE * self.eigenvalues[0]).sum())
        n_modes = min(int(_MODES_PER_DEGREE * max_degrees) + _SPARE_MODES, n_significant)
        unit_modes = vectors[:, ::-1][:, :n_modes] / np.sqrt(self.eigenvalues[:n_modes])
        self._mode_covariances = readings.cross_covariance() @ unit_modes  # m, (points, modes)

        covariance = readings.view.covariance.block(readings.points, readings.points)
        nugget = _largest_nugget(covariance) if seeks_nugget else np.zeros(len(covariance))
        self._smooth = covariance - np.diag(nugget)  # S
        self._precisions = 1 / (nugget[readings.positions] + readings.noise)  # of each reading
        signal_to_noise = self._precisions * covariance.diagonal()[readings.positions]
        self.is_reliable = bool((signal_to_noise < _MAX_SIGNAL_TO_NOISE).all())

    def tangent(self, counts: Floats) -> LinearBound:
        """Return the bound with the best z at these counts, and the level at which their degrees run out."""
        readings = self._readings
        reading_precisions = counts[readings.outcomes] * self._precisions
        precisions = np.bincount(readings.positions, reading_precisions, len(readings.points))
        active = np.flatnonzero(precisions > _MIN_PRECISION_SHARE * precisions.max(initial=0))
        system = self._smooth[np.ix_(active, active)] + np.diag(1 / precisions[active])
        m = self._mode_covariances
        z = cho_solve(cho_factor(system, check_finite=False), m[active], check_finite=False)

        explained_shares = (m[active] * z).sum(axis=0)
        n_modes = int(np.searchsorted(np.cumsum(explained_shares), readings.degrees_of_freedom @ counts))
        level = self.eigenvalues[n_modes]
        excess = self.eigenvalues[:n_modes] - level
        z = z[:, :n_modes]

        smooth_z = self._smooth[:, active] @ z
        constant = float((z * smooth_z[active]).sum(axis=0) @ excess)
        slopes = np.square(m[:, :n_modes] - smooth_z) @ excess  # in each point's precision
        weights = np.bincount(readings.outcomes, slopes[readings.positions] * self._precisions, len(counts))
        return LinearBound(constant, weights + level * readings.degrees_of_freedom, "relaxation")


def _largest_nugget(covariance: Floats) -> Floats:
    """Return the largest multiple b of 1 / diag(K^-1) that leaves K - diag(b) semidefinite, or 0 if in doubt."""
    size = len(covariance)
    try:
        inverse = cho_solve(cho_factor(covariance, check_finite=False), np.eye(size), check_finite=False)
    except np.linalg.LinAlgError:
        return np.zeros(size)
    if not size or (inverse.diagonal() * covariance.diagonal()).max() > _MAX_INFLATION:
        return np.zeros(size)
    # K - diag(b) is semidefinite if no eigenvalue of diag(b)^1/2 K^-1 diag(b)^1/2 is above 1.
    roots = inverse.diagonal() ** -0.5
    scaled = inverse * roots * roots[:, None]
    largest = eigvalsh(scaled, subset_by_index=[size - 1, size - 1], check_finite=False)[0]
    return roots**2 / largest * (1 - _NUGGET_MARGIN)
