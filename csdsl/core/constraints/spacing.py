"""A least distance between chosen sensors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_SPACING_TOLERANCE = 1e-9  # sensors that are short of the distance by this share are far enough apart
# With more near pairs than about this, crowding counts only a sample of the sensors.
_CROWDING_PAIRS = 1_000_000
_SAMPLED_SENSORS = 100  # from which the number of near pairs is estimated


class _Neighbours(NamedTuple):
    """The other sensors that are too near to one."""

    sensors: Ints
    depths: Floats  # the share of the distance by which each falls short of it


@dataclass(frozen=True)
class MinimumSpacing:
    """The constraint that different chosen sensors lie at least `distance` apart."""

    sensors: Ints  # (candidates,), each one's row of `positions`, or -1 if it is exempt
    positions: Floats  # (sensors, dimensions), in the unit of `distance`
    distance: float
    source: Span

    @cached_property
    def _tree(self) -> KDTree:
        from scipy.spatial import KDTree

        return KDTree(self.positions)

    @property
    def _radius(self) -> float:
        return self.distance * (1 - _SPACING_TOLERANCE)

    def crowded(self, plan: Ints) -> Bools:
        """Return which candidates are too near to another sensor of the plan."""
        return self._count([each.sensors for each in self._neighbours_of_plan(plan)])[self.sensors] > 0

    def too_near(self, first: Ints, second: Ints) -> Bools:
        """Return whether these pairs of candidates, which broadcast, break the spacing."""
        one, other = self.sensors[first], self.sensors[second]
        if not len(self.positions) or self.distance <= 0:
            return np.zeros(np.broadcast_shapes(one.shape, other.shape), bool)
        squared_distances = sum(np.square(axis[one] - axis[other]) for axis in self.positions.T)
        return (squared_distances <= self._radius**2) & (one != other) & (one >= 0) & (other >= 0)

    def intrusions(self, plan: Ints) -> tuple[Ints, Floats]:
        """Return, for each candidate, how many other sensors of the plan are too near, and by what shares in all."""
        neighbours = self._neighbours_of_plan(plan)
        counts = self._count([each.sensors for each in neighbours])
        depths = self._count([each.sensors for each in neighbours], [each.depths for each in neighbours])
        return counts[self.sensors], depths[self.sensors]

    def near(self, others: Floats) -> Bools:
        """Return which candidates are too near to any of these other positions."""
        return self._count([self._near_to(position) for position in others])[self.sensors] > 0

    def crowding(self, allowed: Bools) -> Floats:
        """Return about how many sensors with an allowed candidate are too near to each candidate, itself included."""
        is_open = np.bincount(self.sensors[allowed] + 1, minlength=len(self.positions) + 1)[1:] > 0
        return np.append(self._sampled_neighbours @ is_open, 0)[self.sensors]

    def pairs(self) -> Ints:
        """Return the pairs of sensors that are too near to each other, with shape (pairs, 2)."""
        if self.distance <= 0:
            return np.zeros((0, 2), int)
        return self._tree.query_pairs(self._radius, output_type="ndarray")

    @cached_property
    def _known_neighbours(self) -> dict[int, _Neighbours]:
        return {}

    def _neighbours_of_plan(self, plan: Ints) -> list[_Neighbours]:
        return [self._neighbours_of(sensor) for sensor in set(self.sensors[plan].tolist()) - {-1}]

    def _neighbours_of(self, sensor: int) -> _Neighbours:
        if sensor not in self._known_neighbours:
            near = self._near_to(self.positions[sensor])
            others = near[near != sensor]
            distances = np.linalg.norm(self.positions[others] - self.positions[sensor], axis=1)
            depths = (1 - distances / (self.distance or 1)).astype(np.float32)
            self._known_neighbours[sensor] = _Neighbours(others, depths)
        return self._known_neighbours[sensor]

    def _near_to(self, position: Floats) -> Ints:
        if self.distance <= 0 or not len(self.positions):
            return np.zeros(0, np.int32)
        return np.array(self._tree.query_ball_point(position, self._radius), np.int32)

    def _count(self, sensors: list[Ints], weights: list[Floats] | None = None) -> np.ndarray:
        """Return in how many of these lists each sensor is, or the sum of its weights, and a last 0 for sensor -1."""
        flat_weights = None if weights is None else np.concatenate([np.zeros(0), *weights])
        return np.bincount(
            np.concatenate([np.zeros(0, np.int32), *sensors]), flat_weights, len(self.positions) + 1
        )

    @cached_property
    def _sampled_neighbours(self) -> csr_array:
        """(sensors, sensors): where a sampled sensor is too near, the number of sensors that it stands for."""
        n_sensors = len(self.positions)
        few = self.positions[:: 1 + n_sensors // _SAMPLED_SENSORS]
        n_pairs = n_sensors * sum(len(self._near_to(position)) for position in few) // max(len(few), 1)
        stride = 1 + n_pairs // _CROWDING_PAIRS
        sample = np.arange(0, n_sensors, stride)
        near = [self._near_to(position) for position in self.positions[sample]]
        rows = np.concatenate([np.zeros(0, np.int32), *near])
        columns = np.repeat(sample, [len(sensors) for sensors in near])
        return csr_array((np.full(len(rows), stride, np.float32), (rows, columns)), (n_sensors, n_sensors))
