"""The variance reduction of several demands at once, for fixed sensors in one slot.

The demands share the posterior covariance C = K - K_A' G K_A, and each keeps its own diagonal of C D_p C. Adding or
removing a reading changes C by -sign u u', as in `posterior.py`. With v_p = D_p u and g_p = u . v_p, demand p gains
sign g_p, and its diagonal gains u (g_p u - 2 sign C v_p). All C v_p together take one pass over the targets' rows of K.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime.arrays import Floats, Ints


class _District(NamedTuple):
    targets: Ints
    demand: Floats  # (targets,)
    rows: Floats  # (targets, points), of K


class Districts:
    """What does not depend on the plan: views of one covariance, and candidates that are each sure of one reading."""

    def __init__(self, views: Sequence[SlotView], outcomes: Outcomes) -> None:
        self._views = views
        self.covariance = views[0].covariance
        self.starts = np.array([view.start for view in views])
        landed = outcomes.chance.indices
        self.points = outcomes.readings[landed, 0]
        self.noise = outcomes.noise[landed]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the rows, which are large. A worker builds its own."""
        return {name: value for name, value in self.__dict__.items() if name != "districts"}

    @cached_property
    def districts(self) -> list[_District]:
        """Each view's targets."""
        districts = []
        for view in self._views:
            targets = np.flatnonzero(view.demand)
            districts.append(_District(targets, view.demand[targets], self.covariance.rows(targets)))
        return districts

    @cached_property
    def kdk_diagonals(self) -> Floats:
        """(demands, points): the diagonal of each K D_p K."""
        return np.array([np.einsum("t,tx,tx->x", demand, rows, rows) for _, demand, rows in self.districts])

    def initial_state(self) -> DistrictState:
        """Return the state with no probe."""
        return DistrictState(self)


class DistrictState:
    """A `PartsState`. Its arrays are only ever replaced, so copies may share them."""

    def __init__(self, model: Districts) -> None:
        self._model = model
        self.values = model.starts
        self._probes: list[int] = []
        self._rows = np.zeros((0, model.covariance.size))  # K_A
        self._inverse = np.zeros((0, 0))  # G
        self._variances = model.covariance.diagonal()
        self._removable = model.kdk_diagonals  # (demands, points)

    def gains(self, candidates: Ints) -> Floats:
        points = self._model.points[candidates]
        return self._removable[:, points] / (
            np.maximum(self._variances[points], 0) + self._model.noise[candidates]
        )

    def add(self, candidate: int) -> None:
        point = self._model.points[candidate]
        row = self._model.covariance.rows(np.array([point]))[0]
        weights = self._inverse @ self._rows[:, point]
        innovation = max(row[point] - weights @ self._rows[:, point], 0) + self._model.noise[candidate]
        self._update((row - weights @ self._rows) / np.sqrt(innovation), sign=1)
        coefficients = np.append(-weights, 1) / np.sqrt(innovation)
        inverse = np.outer(coefficients, coefficients)
        inverse[:-1, :-1] += self._inverse
        self._inverse = inverse
        self._probes = [*self._probes, candidate]
        self._rows = np.vstack([self._rows, row])

    def without(self, candidate: int) -> DistrictState:
        position = self._probes.index(candidate)
        coefficients = self._inverse[position] / np.sqrt(self._inverse[position, position])
        other = copy.copy(self)
        other._update(coefficients @ self._rows, sign=-1)
        kept = np.delete(np.arange(len(self._probes)), position)
        other._probes = [self._probes[index] for index in kept]
        other._rows = self._rows[kept]
        other._inverse = (self._inverse - np.outer(coefficients, coefficients))[np.ix_(kept, kept)]
        return other

    def _update(self, u: Floats, sign: int) -> None:
        """Replace C by C - sign u u'. The rows and G are still the old ones."""
        products = np.empty_like(self._removable)  # K v_p, and then C v_p
        gains = np.empty(len(products))
        for position, (targets, demand, rows) in enumerate(self._model.districts):
            weighted = demand * u[targets]
            gains[position] = weighted @ u[targets]
            np.matmul(weighted, rows, out=products[position])
        products -= (products[:, self._model.points[self._probes]] @ self._inverse) @ self._rows
        self._removable = self._removable + u * (gains[:, None] * u - 2 * sign * products)
        self._variances = self._variances - sign * u * u
        self.values = self.values + sign * gains
