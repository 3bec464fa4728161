"""The variance that readings remove at the targets of some views, exactly or from a sample of them."""

from collections.abc import Callable
from functools import partial

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning, whitening_matrices
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_TARGET_CHUNK_ENTRIES = 1 << 19  # covariance entries between the readings and one chunk of targets


class TargetGroup:
    """The targets of consecutive views that share a covariance, so that one factorization serves them all."""

    def __init__(self, views: list[SlotView], index: PointIndex, memory: int | None = None) -> None:
        """With a `memory`, readings from more than so many slots before the first view are left out."""
        self._start = 0 if memory is None else index.start(max(0, views[0].slot - memory))
        self._covariance = views[0].covariance
        self._index = index
        self._stop = index.stop(views[-1].slot)
        points = np.concatenate([index.point(view.slot, np.arange(index.n_sites)) for view in views])
        demand = np.concatenate([view.demand for view in views])
        weighted_variances = demand * self._covariance.diagonal()[points]
        is_target = weighted_variances > 0
        self.targets = points[is_target]
        self._demand = demand[is_target]
        self._weighted_variances = weighted_variances[is_target]
        self._cumulative = np.cumsum(self._weighted_variances)
        self.variance = float(self._weighted_variances.sum())

    def removed_variance(
        self, points: Ints, noise: Floats, generator: np.random.Generator | None, n_drawn: int
    ) -> Floats | float:
        """Return the weighted variance that each scenario's readings remove.

        `points` and `noise` are as `Outcomes.unpack` gives them. With a `generator`, the result is an unbiased
        estimate from `n_drawn` targets in each scenario.
        """
        is_used = (points >= self._start) & (points < self._stop)
        counts = is_used.sum(axis=1, keepdims=True)
        width = int(counts.max(initial=0))
        if not width or not len(self.targets):
            return 0.0
        # Each scenario's points rise, so those that are used are consecutive.
        used = np.minimum(is_used.argmax(axis=1)[:, None] + np.arange(width), points.shape[1] - 1)
        points = np.where(np.arange(width) < counts, np.take_along_axis(points, used, 1), -1)
        whiten = self._whitener(points, np.take_along_axis(noise, used, 1))
        padded = np.maximum(points, 0)

        def weighted_sum(cross: Floats, targets: Ints, weights: Floats) -> Floats:
            """Sum the squares of V = L^-1 cross, (scenarios, readings, targets)."""
            squares = np.square(whiten(cross))
            if self._stop > self._index.n_sites:
                # Readings are in order of time and L is triangular, so a row of V depends on no later one.
                squares *= self._index.slot(points)[:, :, None] <= self._index.slot(targets)[..., None, :]
            return (squares.sum(axis=1) * weights).sum(axis=1)

        if generator is not None and len(self.targets) > n_drawn:
            targets, weights = self._draw_targets(generator, len(points), n_drawn)
            return weighted_sum(self._covariance.block(padded, targets), targets, weights)

        # Scenarios read many of the same points, whose entries are computed once.
        distinct, positions = np.unique(padded, return_inverse=True)

        def chunk_sum(chunk: slice) -> Floats:
            targets = self.targets[chunk]
            if len(points) > 1:
                cross = self._covariance.block(distinct, targets)[positions]
            else:
                cross = self._covariance.block(padded, targets)
            return weighted_sum(cross, targets, self._demand[chunk])

        target_chunks = chunks(len(self.targets), points.size, _TARGET_CHUNK_ENTRIES)
        return np.sum(thread_map(chunk_sum, target_chunks), axis=0)

    def _whitener(self, points: Ints, noise: Floats) -> Callable[[Floats], Floats]:
        """Return the product with L^-1 in each scenario. One scenario's many readings are not worth an inverse."""
        if len(points) > 1:
            return partial(np.matmul, whitening_matrices(self._covariance, points, noise))
        conditioning = Conditioning(self._covariance, points[0], noise[0])
        return lambda cross: conditioning.whiten(cross[0])[None]

    def _draw_targets(
        self, generator: np.random.Generator, n_scenarios: int, count: int
    ) -> tuple[Ints, Floats]:
        """Return targets (scenarios, count) and their weights, by systematic sampling on weighted variance.

        Each draw stands for an equal part of that variance, so the estimate never exceeds its total.
        """
        step = self._cumulative[-1] / count
        levels = (np.arange(count) + generator.random((n_scenarios, 1))) * step
        drawn = np.searchsorted(self._cumulative[:-1], levels, side="right")
        return self.targets[drawn], step * self._demand[drawn] / self._weighted_variances[drawn]
