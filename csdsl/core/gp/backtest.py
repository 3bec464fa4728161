"""Trying a plan on snapshots whose true values are known."""

import numpy as np

from csdsl.core.gp.snapshots import Mean, Snapshots
from csdsl.core.gp.transforms import IDENTITY, Transform
from csdsl.core.linalg.conditioning import reading_covariances, whitening_matrices
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks

# Windows of several slots overlap, so they are thinned to hold about this many values in all (0.27 GB).
_MAX_VALUES = 1 << 25
# The entries of a temporary array.
_CHUNK_ENTRIES = 1 << 22


class Backtest:
    """Snapshots as cases in which a plan takes its readings, and the rest is estimated from them.

    A case is one snapshot or, with several slots, one run of snapshots that lie `step` seconds apart.
    `truth` is (cases, points), on the scale of the `transform` and less the mean, with NaN for a gap.

    A plan is given as the `points` that it reads and their `noise` variances. Both are (k,), or (cases, k)
    for sensors that move, and a point of -1 is no reading. `weights` are by site or by point.
    """

    def __init__(
        self,
        prior: Covariance,
        mean: Mean,
        snapshots: Snapshots,
        slots: int = 1,
        step: float | None = None,
        transform: Transform = IDENTITY,
        nugget: float = 0.0,
    ) -> None:
        """`nugget` is a variance at every point, beside that of `prior`, which no reading removes."""
        self._transform = transform.admitting(snapshots.values)
        self._nugget = nugget
        self.covariance = prior if snapshots.is_dated else mean.undated_covariance(prior)
        self.slots = slots
        self._index = PointIndex(prior.size // slots)
        windows = snapshots.windows(slots, step)
        if slots > 1:
            windows = windows[:: 1 + len(windows) * prior.size // _MAX_VALUES]
        means, scales = mean.over(snapshots.local_times)
        shape = (len(windows), prior.size)
        self.truth = (transform.forward(snapshots.values) - means)[windows].reshape(shape)
        self._values, self._means, self._windows = snapshots.values, means, windows
        self._scales = scales[windows].reshape(shape) if scales.ndim == 2 else np.broadcast_to(1.0, shape)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def tested_sites(self) -> Bools:
        """Mark the sites that have a value in some case."""
        return np.asarray(~np.isnan(self.truth).reshape(-1, self._index.n_sites).all(axis=0))

    def error(self, weights: Floats, points: Ints, noise: Floats, only_unread: bool = False) -> float:
        """Return the mean over the snapshots of sqrt(sum w e² / sum w), for errors e in the data's own unit.

        A point that is read takes its reading, so its error is 0; with `only_unread` it has no weight either.
        The result is NaN if no snapshot has a value at a point with weight.
        """
        points, noise = self._by_case(points, noise)
        values = self._read(points)
        errors = self._errors_in_own_unit(points, noise, values)
        cases, readings = np.nonzero(~np.isnan(values))
        errors[cases, points[cases, readings]] = 0
        weights = np.resize(weights, self.covariance.size) * ~np.isnan(self.truth)
        if only_unread:
            weights[cases, points[cases, readings]] = 0
        squares = self._sum_by_snapshot(np.square(np.nan_to_num(errors, copy=False)) * weights)
        totals = self._sum_by_snapshot(weights)
        if not totals.any():
            return np.nan
        return float(np.sqrt(squares[totals > 0] / totals[totals > 0]).mean())

    def share_removed(self, weights: Floats, points: Ints, noise: Floats) -> float | None:
        """Return the share of the weighted variance about the mean that the readings remove.

        The readings are made as noisy as the model says. The result is None if there is no such variance.
        """
        points, noise = self._by_case(points, noise)
        values = self._read(points) + np.sqrt(noise) * np.random.default_rng(0).standard_normal(noise.shape)
        errors = self._estimates(points, noise, values) - self.truth
        is_known = ~np.isnan(errors)
        weights = np.resize(weights, self.covariance.size) / np.maximum(is_known.sum(axis=0), 1)
        remaining = np.square(errors).sum(axis=0, where=is_known) @ weights
        total = np.square(self.truth).sum(axis=0, where=is_known) @ weights
        return float(1 - remaining / total) if total > 0 else None

    def _errors_in_own_unit(self, points: Ints, noise: Floats, values: Floats) -> Floats:
        means = np.broadcast_to(self._means, self._values.shape)[self._windows].reshape(self.truth.shape)
        means = means + self._estimates(points, noise, values)
        variances: Floats = np.zeros(1)
        if not self._transform.is_linear:
            variances = self._variances(np.where(np.isnan(values), -1, points), noise) + self._nugget
        return self._transform.mean(means, variances) - self._values[self._windows].reshape(means.shape)

    def _variances(self, points: Ints, noise: Floats) -> Floats:
        """Return the posterior variances (cases, points). Each slot uses its own readings and earlier ones."""
        if not points.shape[1]:
            return self.covariance.diagonal() * np.square(self._scales)
        noise = noise / np.square(np.take_along_axis(self._scales, points, axis=1))
        firsts, pattern_of = _distinct_rows(np.hstack([points, noise]))
        variances = np.tile(self.covariance.diagonal(), (len(firsts), 1))
        distinct, positions = np.unique(np.maximum(points[firsts], 0), return_inverse=True)
        rows = self.covariance.rows(distinct)
        slots = self._index.slot(np.arange(self.covariance.size))
        for chunk in chunks(len(firsts), points.shape[1] * self.covariance.size, _CHUNK_ENTRIES):
            read = points[firsts[chunk]]
            cross = whitening_matrices(self.covariance, read, noise[firsts[chunk]]) @ rows[positions[chunk]]
            # Readings are in order of time and the whitening is triangular, so a row depends on no later one.
            is_earlier = self._index.slot(read)[..., None] <= slots
            variances[chunk] -= np.square(cross).sum(axis=1, where=is_earlier)
        return np.maximum(variances, 0)[pattern_of] * np.square(self._scales)

    def _by_case(self, points: Ints, noise: Floats) -> tuple[Ints, Floats]:
        """Broadcast a plan to (cases, k)."""
        points = np.asarray(points, int)
        shape = (len(self), points.shape[-1])
        return np.broadcast_to(points, shape), np.broadcast_to(np.asarray(noise, float), shape)

    def _sum_by_snapshot(self, terms: Floats) -> Floats:
        return terms.reshape(len(self) * self.slots, -1).sum(axis=1)

    def _read(self, points: Ints) -> Floats:
        """Return the true values at `points` (cases, k), with NaN for a gap and for no reading."""
        return np.where(points < 0, np.nan, np.take_along_axis(self.truth, points, axis=1))

    def _estimates(self, points: Ints, noise: Floats, values: Floats) -> Floats:
        """Return the kriging estimates K_A' (K_AA + N)^-1 y, (cases, points), from readings y (cases, k).

        Each slot is estimated from its own readings and earlier ones, as it would be when it comes.
        """
        scales = np.take_along_axis(self._scales, points, axis=1)
        values = values / scales
        noise = noise / np.square(scales)
        estimates = np.zeros(self.truth.shape)
        for slot in range(self.slots):
            is_usable = ~np.isnan(values) & (points < self._index.stop(slot))
            columns = is_usable.any(axis=0)
            if not columns.any():
                continue
            usable_points = np.where(is_usable, points, -1)[:, columns]
            usable_values = np.where(is_usable, values, 0)[:, columns]
            coefficients = self._solve(usable_points, noise[:, columns], usable_values)
            read, by_point = _sum_by_point(usable_points, coefficients)
            targets = self._index.in_slot(slot)
            for chunk in chunks(len(read), self._index.n_sites, _CHUNK_ENTRIES):
                estimates[:, targets] += by_point[:, chunk] @ self._cross_covariance(read[chunk], targets)
        return estimates * self._scales

    def _cross_covariance(self, points: Ints, targets: slice) -> Floats:
        if self.slots == 1:
            return self.covariance.rows(points)
        return self.covariance.block(points, np.arange(targets.start, targets.stop))

    def _solve(self, points: Ints, noise: Floats, values: Floats) -> Floats:
        """Return (K_AA + N)^-1 y for each case. Cases with the same points and noise share one inverse."""
        firsts, pattern_of = _distinct_rows(np.hstack([points, noise]))
        entries = points.shape[1] ** 2
        coefficients = np.zeros(values.shape)
        for patterns in chunks(len(firsts), entries, _CHUNK_ENTRIES):
            examples = firsts[patterns]
            inverses = np.linalg.inv(reading_covariances(self.covariance, points[examples], noise[examples]))
            matching = np.flatnonzero((pattern_of >= patterns.start) & (pattern_of < patterns.stop))
            for chunk in chunks(len(matching), entries, _CHUNK_ENTRIES):
                cases = matching[chunk]
                products = inverses[pattern_of[cases] - patterns.start] @ values[cases, :, None]
                coefficients[cases] = products[..., 0]
        return coefficients


def _distinct_rows(matrix: Floats) -> tuple[Ints, Ints]:
    """Return the first row of each distinct pattern, and the pattern of each row."""
    matrix = np.ascontiguousarray(matrix)
    # Sorting each row as one string of bytes is much faster than np.unique along an axis.
    rows = matrix.view(f"V{matrix.strides[0]}").ravel()
    _, firsts, pattern_of = np.unique(rows, return_index=True, return_inverse=True)
    return firsts, pattern_of


def _sum_by_point(points: Ints, coefficients: Floats) -> tuple[Ints, Floats]:
    """Return the distinct points of (cases, k) readings, and each case's summed coefficients at each.

    A point of -1 has the coefficient 0, so it may stand for point 0.
    """
    cases = len(points)
    distinct, columns = np.unique(np.maximum(points, 0), return_inverse=True)
    cells = columns.reshape(points.shape) + len(distinct) * np.arange(cases)[:, None]
    sums: np.ndarray = np.bincount(cells.ravel(), coefficients.ravel(), cases * len(distinct))
    return distinct, sums.reshape(cases, -1)
