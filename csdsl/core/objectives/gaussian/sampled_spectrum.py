"""The spectral bound on a map too large for its eigenvalues, from products with random vectors.

Let T be the demand-weighted covariance, and p a polynomial with p(l) >= (l - t)+ on an interval that holds its
spectrum. For N standard Gaussian vectors g that are drawn after p is fixed, with probability 1 - delta,

    tr (T - t)+  <=  tr p(T)  <=  mean of g' p(T) g  +  2 |p(T)|_F sqrt(ln(1 / delta) / N).

This is the lower tail of a weighted sum of chi-squares: Laurent and Massart (2000), "Adaptive estimation of a
quadratic functional by model selection", lemma 1. A few pilot vectors choose t and p by a linear program.

Entries of the covariance below some c count as 0. The part cut off has a Frobenius norm of at most e = c * (the
total demand), and the shares that a plan with r degrees of freedom explains have one of at most sqrt(r). So the
cut moves the bound by at most e sqrt(r) <= e (r / sqrt(r0) + sqrt(r0)) / 2, for any r0.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import chebpts2, chebvander
from scipy.sparse import csr_array

from csdsl.core.highs import HighsModel
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.mode_bounds import SampledBound
from csdsl.core.problem import Effort, LinearProgram, Stream
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.progress import advance
from csdsl.runtime.threads import thread_map

_CUT_LOSS = 0.002  # e sqrt(r0), as a share of the variance
_MAX_ENTRIES = 2.5e8  # that are stored, at four bytes each
_POWER_STEPS = 6
_PILOT_VECTORS = 16
_BATCH_VECTORS = 128
_GRID_POINTS = 200
_GRID_ROUNDS = 4
# p may lie above |l| by this share of the interval. Without a limit it would overfit the pilot.
_OVERSHOOT = 1e-3
_NORM_FACTOR = 1.05  # p is compared with this times l, for its Frobenius norm
_ROUNDING = float(np.finfo(np.float32).eps)
# In array entries: the work for each entry that is stored, and for its product with one vector.
_WORK_PER_ENTRY = 14
_WORK_PER_PRODUCT = 0.018


class _Sample(NamedTuple):
    n_products: int  # with each vector, which gives twice as many moments
    n_vectors: int

    @property
    def work_per_entry(self) -> float:
        """The array entries of work for each stored entry of T. The pilot's few vectors are half as efficient."""
        return _WORK_PER_ENTRY + _WORK_PER_PRODUCT * self.n_products * (self.n_vectors + 2 * _PILOT_VECTORS)


_SAMPLES = (_Sample(22, 768), _Sample(16, 384), _Sample(12, 192), _Sample(10, 96), _Sample(8, 48))


class _CutMatrix:
    """T without its negligible entries, as dense blocks in single precision."""

    def __init__(
        self,
        covariance: Covariance,
        targets: Ints,
        demand: Floats,
        cut: float,
        blocks: list[tuple[Ints, Ints]],
    ) -> None:
        roots = np.sqrt(demand)

        def block_of(block: tuple[Ints, Ints]) -> tuple[Ints, Ints, Floats]:
            rows, columns = block
            entries = covariance.block(targets[rows], targets[columns])
            entries *= np.abs(entries) > cut
            entries *= roots[rows, None]
            return rows, columns, np.multiply(entries, roots[columns], dtype=np.float32)

        self.size = len(targets)
        self._blocks = [block_of(blocks[0]), *thread_map(block_of, blocks[1:], "certifying")]
        self.squared_norm = sum(float(np.square(entries).sum()) for _, _, entries in self._blocks)
        self._is_signed = any(entries.min() < 0 for _, _, entries in self._blocks)

    def times(self, vectors: Floats, absolute: bool = False) -> Floats:
        """Return T @ vectors or, if `absolute`, the same with every entry of T made positive."""
        product = np.empty_like(vectors)

        def fill(group: slice) -> None:
            for rows, columns, entries in self._blocks[group]:
                near = vectors if len(columns) == self.size else vectors[columns]
                product[rows] = (np.abs(entries) if absolute and self._is_signed else entries) @ near

        thread_map(fill, chunks(len(self._blocks), 1, 1 + len(self._blocks) // 16))
        return product

    def largest_eigenvalue(self) -> float:
        """Return an upper bound: max (|T| u)_i / u_i holds for any positive u (Collatz, 1942)."""
        vector = np.ones(self.size, np.float32)
        least = self.squared_norm**0.5
        for _ in range(_POWER_STEPS):
            product = self.times(vector, absolute=True)
            least = min(least, float((product / vector).max()))
            vector = product / product.max() + np.float32(1e-6)
        return least * (1 + 1e-3)


class _Measured(NamedTuple):
    """All that the bounds need of T."""

    size: int
    squared_norm: float
    interval: tuple[float, float]  # that holds its spectrum
    cut_norm: float  # e
    root_of_usual: float  # sqrt(r0)
    pilot: Floats  # the moments that choose a polynomial
    moments: Floats  # those that it is judged on
    n_vectors: int


def sampled_spectrum(
    covariance: Covariance,
    targets: Ints,
    demand: Floats,
    degrees_of_freedom: Floats,
    usual: float,
    effort: Effort,
) -> SampledBound | None:
    """Return a bound that is tight at the `usual` degrees of freedom, or None if the effort does not allow one.

    Several bounds may share the moments, since the polynomial of each depends on the pilot alone.
    """
    key = ("moments", covariance, targets.tobytes(), demand.tobytes())
    measured = effort.once(key, partial(_measure, covariance, targets, demand, usual, effort))
    if measured is None:
        return None
    level, polynomial = _majorant(measured.pilot, measured.interval, usual)

    identity = Chebyshev.identity(measured.interval)
    norm_excess = max(_largest(polynomial**2 - (_NORM_FACTOR * identity) ** 2), 0)
    norm = np.sqrt(_NORM_FACTOR**2 * measured.squared_norm + measured.size * norm_excess)
    excess = np.dot(polynomial.coef, measured.moments)
    excess += 2 * norm * np.sqrt(np.log(1 / effort.delta) / measured.n_vectors)
    excess += _ROUNDING * measured.size * np.abs(polynomial.coef) @ np.arange(1, len(measured.pilot) + 1)
    excess += measured.cut_norm * measured.root_of_usual / 2
    return SampledBound(
        float(excess), level + measured.cut_norm / measured.root_of_usual / 2, degrees_of_freedom
    )


def _measure(
    covariance: Covariance, targets: Ints, demand: Floats, usual: float, effort: Effort
) -> _Measured | None:
    root_of_usual = max(usual, 1) ** 0.5
    cut_norm = _CUT_LOSS * float(demand @ covariance.variances(targets)) / root_of_usual
    if not effort.delta or not cut_norm:
        return None
    cut = cut_norm / demand.sum()
    blocks = covariance.near_blocks(
        targets, cut, min(_MAX_ENTRIES, effort.work / _SAMPLES[-1].work_per_entry)
    )
    if blocks is None:
        return None
    sample = _affordable_sample(sum(len(rows) * len(columns) for rows, columns in blocks), effort.work)
    if sample is None:
        return None
    matrix = _CutMatrix(covariance, targets, demand, cut, blocks)
    highest = matrix.largest_eigenvalue()
    interval = (-cut_norm - 1e-5 * highest, highest)
    generator = np.random.default_rng([effort.seed, Stream.SPECTRUM])
    pilot = _moments(matrix, interval, _Sample(sample.n_products, _PILOT_VECTORS), generator)
    moments = _moments(matrix, interval, sample, generator)
    return _Measured(
        matrix.size, matrix.squared_norm, interval, cut_norm, root_of_usual, pilot, moments, sample.n_vectors
    )


def _affordable_sample(n_entries: int, work: float) -> _Sample | None:
    affordable = (sample for sample in _SAMPLES if n_entries * sample.work_per_entry <= work)
    return next(affordable, None) if n_entries <= _MAX_ENTRIES else None


def _moments(
    matrix: _CutMatrix, interval: tuple[float, float], sample: _Sample, generator: np.random.Generator
) -> Floats:
    """Return the mean of g' C_j(X) g for the Chebyshev polynomials C_j, where X is T mapped to [-1, 1].

    With v_j = C_j(X) g, moments 2j and 2j - 1 are 2 v_j . v_j and 2 v_j . v_(j-1), less moments 0 and 1.
    """
    low, high = interval
    scale = np.float32(2 / (high - low))
    shift = np.float32((high + low) / (high - low))
    dots = np.zeros(2 * sample.n_products + 1)
    for batch in chunks(sample.n_vectors, 1, _BATCH_VECTORS):
        current = generator.standard_normal((matrix.size, batch.stop - batch.start), np.float32)
        previous = None
        dots[0] += _dot(current, current)
        for degree in range(1, sample.n_products + 1):
            advance("certifying", batch.start, sample.n_vectors)
            following = scale * matrix.times(current) - shift * current
            if previous is not None:
                following = 2 * following - previous
            previous, current = current, following
            dots[2 * degree - 1] += _dot(current, previous)
            dots[2 * degree] += _dot(current, current)
    return (2 * dots - dots[np.arange(len(dots)) % 2]) / sample.n_vectors


def _dot(left: Floats, right: Floats) -> float:
    """Sum each short row in single precision, and those sums in double."""
    return float(np.einsum("ij,ij->i", left, right).sum(dtype=float))


def _majorant(moments: Floats, interval: tuple[float, float], degrees: float) -> tuple[float, Chebyshev]:
    """Return t and p that minimize t * degrees + coefficients . moments, with (l - t)+ <= p all over the interval.

    The program holds p on a grid, which then gains the points at which p dips between them.
    """
    identity = Chebyshev.identity(interval)
    points = interval[0] + (chebpts2(_GRID_POINTS) + 1) / 2 * np.ptp(interval)
    for _ in range(_GRID_ROUNDS):
        level, polynomial = _fitted_on(points, moments, interval, degrees)
        above_ramp = polynomial - identity + level
        points = np.concatenate([points, _turning_points(polynomial), _turning_points(above_ramp)])
    return level, polynomial + max(_largest(-polynomial), _largest(-above_ramp), 0)


def _fitted_on(
    points: Floats, moments: Floats, interval: tuple[float, float], degrees: float
) -> tuple[float, Chebyshev]:
    """Return the best t and p with (l - t)+ <= p <= |l| + a little, at these points."""
    low, high = interval
    # The program is in units of `high`. Its variables may not be negative, so they are t and the coefficients plus 1.
    basis = chebvander(2 * (points - low) / (high - low) - 1, len(moments) - 1)
    offsets = basis.sum(axis=1)
    rows = np.block([[np.ones((len(points), 1)), basis], [np.zeros((len(points), 1)), basis]])
    program = LinearProgram(
        matrix=csr_array(rows),
        lower=np.append(offsets + points / high, offsets),
        upper=np.append(np.full(len(points), np.inf), offsets + np.abs(points) / high + _OVERSHOOT),
        variable_bounds=np.append(1, np.full(len(moments), 2.0)),
        cost=np.zeros(1 + len(moments)),
    )
    solution = HighsModel(program).solve_lp(-np.append(degrees, moments)).x
    if solution is None:
        return high, Chebyshev(np.zeros(len(moments)), interval)
    return float(solution[0].clip(0) * high), Chebyshev((solution[1:] - 1) * high, interval)


def _turning_points(polynomial: Chebyshev) -> Floats:
    """Return points of the domain among which are all real roots of the derivative."""
    return np.unique(np.clip(polynomial.deriv().trim().roots().real, *polynomial.domain))


def _largest(polynomial: Chebyshev) -> float:
    """Return the maximum over the polynomial's domain, which is at an end or at a turning point."""
    return float(
        polynomial(np.append(_turning_points(polynomial), polynomial.linspace(_GRID_POINTS)[0])).max()
    )
