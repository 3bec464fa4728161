"""One slot's posterior for several demands at once, in every scenario.

The demands share the posterior covariance C = K - K_A' G K_A, and each keeps its own diagonal of C D_p C. Adding or
removing a reading changes C by -sign u u', as in `posterior.py`. With v_p = D_p u and g_p = u . v_p, the diagonal of
demand p gains u (g_p u - 2 sign C v_p). All C v_p together take one pass over the targets' rows of K.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.runtime.arrays import Floats, Ints, renumbered


class _District(NamedTuple):
    targets: Ints
    demand: Floats  # (targets,)
    rows: Floats  # (targets, points), of K


class SlotDistricts:
    """What does not depend on the plan: the views of one slot, which may use the first `n_points` points."""

    def __init__(self, views: Mapping[int, SlotView], index: PointIndex) -> None:
        """`views` are by the number of their demand. One without demand in this slot has none."""
        self.demand_numbers = np.array(list(views))
        self._views = list(views.values())
        first = self._views[0]
        self.covariance = first.covariance
        self._first_target = index.in_slot(first.slot).start
        self.n_points = index.stop(first.slot)
        self.n_entries = self.n_points * sum(int(np.count_nonzero(view.demand)) for view in self._views)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the rows, which are large. A worker builds its own."""
        return {name: value for name, value in self.__dict__.items() if name != "districts"}

    def rows(self, points: Ints) -> Floats:
        """Return these rows of K, (points, n_points)."""
        return np.ascontiguousarray(self.covariance.rows(points)[:, : self.n_points])

    @cached_property
    def districts(self) -> list[_District]:
        """Each view's targets."""
        districts = []
        for view in self._views:
            sites = np.flatnonzero(view.demand)
            targets = self._first_target + sites
            districts.append(_District(targets, view.demand[sites], self.rows(targets)))
        return districts

    @cached_property
    def kdk_diagonals(self) -> Floats:
        """(demands, points): the diagonal of each K D_p K."""
        return np.array([np.einsum("t,tx,tx->x", demand, rows, rows) for _, demand, rows in self.districts])


class DistrictPosterior:
    """The state of one slot after k readings, whose points may differ between the scenarios.

    The scenarios share the rows of K at the distinct points. Arrays are only ever replaced, so copies may share them.
    """

    def __init__(self, model: SlotDistricts, n_scenarios: int) -> None:
        self.model = model
        self._keys: list[int] = []  # (k,): the probe that gave each reading
        self._row_points = np.zeros(0, int)  # (rows,): the distinct points read
        self._rows = np.zeros((0, model.n_points))
        self._rows_read: Ints = np.zeros((n_scenarios, 0), int)  # (scenarios, k): each reading's row
        self._inverse = np.zeros((n_scenarios, 0, 0))  # G, with zeros where a scenario lacks a reading
        self._variances = model.covariance.diagonal()[None, : model.n_points]  # (scenarios, points)
        self._removable = model.kdk_diagonals[:, None]  # (demands, scenarios, points)

    def gains(self, points: Ints, noise: Floats) -> Floats:
        """Return what a reading of each point would add to each demand on average, (demands, points)."""
        shares = 1 / (len(self._variances) * (np.maximum(self._variances.take(points, axis=1), 0) + noise))
        return np.einsum("psx,sx->px", self._removable.take(points, axis=2), shares)

    def add(self, key: int, points: Ints, noise: Floats) -> None:
        """Add a probe that reads one of these `points` in each scenario, or none for -1."""
        is_read = (points >= 0) & (points < self.model.n_points)
        if not is_read.any():
            return
        # A scenario without a reading gets coefficients of 0, so any row will do.
        points = np.where(is_read, points, points[is_read.argmax()])
        rows_read = self._fetch_rows(points)
        cross = self._rows[self._rows_read, points[:, None]]  # (scenarios, k)
        weights = (self._inverse @ cross[:, :, None])[:, :, 0]
        innovation = np.maximum(self._rows[rows_read, points] - np.vecdot(weights, cross), 0) + noise
        coefficients = np.column_stack([-weights, np.ones(len(points))])
        coefficients *= (is_read / np.sqrt(innovation))[:, None]

        self._keys = [*self._keys, key]
        self._rows_read = np.column_stack([self._rows_read, rows_read])
        inverse = np.zeros((len(points), len(self._keys), len(self._keys)))
        inverse[:, :-1, :-1] = self._inverse
        self._inverse = inverse
        self._update(coefficients, sign=1)

    def _fetch_rows(self, points: Ints) -> Ints:
        """Return the row of each point, after adding those that are new."""
        new = sorted(set(points.tolist()).difference(self._row_points.tolist()))
        if new:
            self._rows = np.vstack([self._rows, self.model.rows(np.array(new))])
            self._row_points = np.append(self._row_points, new)
        return (points[:, None] == self._row_points).argmax(axis=1)

    def without(self, key: int) -> DistrictPosterior:
        """Return a new state that lacks the probe added under `key`. This one stays as it is."""
        other = copy.copy(self)
        if key not in self._keys:
            return other
        position = self._keys.index(key)
        precision = self._inverse[:, position, position]
        is_read = precision > 0
        scales = is_read / np.sqrt(np.where(is_read, precision, 1))
        other._update(self._inverse[:, position] * scales[:, None], sign=-1)

        kept = [reading for reading in range(len(self._keys)) if reading != position]
        other._keys = [self._keys[reading] for reading in kept]
        rows_read = self._rows_read.take(kept, axis=1)
        needed, positions = renumbered(rows_read.ravel(), len(self._rows))
        other._rows_read = positions.reshape(rows_read.shape)
        other._row_points = self._row_points[needed]
        other._rows = self._rows[needed]
        other._inverse = other._inverse.take(kept, axis=1).take(kept, axis=2)
        return other

    def _update(self, coefficients: Floats, sign: int) -> None:
        """Replace C by C - sign u u' and G by G + sign c c', for u = c' K_A and `coefficients` c (scenarios, k)."""
        (u,) = self._combine(coefficients[None])
        districts = self.model.districts
        products = np.empty((len(districts), *u.shape))  # K v_p, and in the end the new diagonals
        gains = np.empty((len(districts), len(u), 1))
        for position, (targets, demand, rows) in enumerate(districts):
            at_targets = u.take(targets, axis=1)
            weighted = demand * at_targets
            gains[position, :, 0] = np.vecdot(weighted, at_targets)
            np.matmul(weighted, rows, out=products[position])
        # C v_p = K v_p - K_A' G (K v_p)_A. Since g_p u is a sum of the same rows, it shares their product.
        cells = np.arange(0, u.size, u.shape[1])[:, None] + self._row_points[self._rows_read]
        at_read = products.reshape(len(districts), -1).take(cells, axis=1)  # (demands, scenarios, k)
        kriged = (at_read.swapaxes(0, 1) @ self._inverse).swapaxes(0, 1)
        products -= self._combine(kriged + gains * coefficients * (sign / 2))
        products *= -2 * sign * u
        products += self._removable
        self._removable = products
        self._variances = self._variances - sign * u * u
        self._inverse = self._inverse + np.einsum("si,sj->sij", sign * coefficients, coefficients)

    def _combine(self, weights: Floats) -> Floats:
        """Return the sums (sums, scenarios, points) of the rows read, with `weights` (sums, scenarios, k)."""
        n_sums, n_scenarios, _ = weights.shape
        n_rows = len(self._rows)
        firsts = n_rows * np.arange(n_sums * n_scenarios).reshape(n_sums, n_scenarios, 1)
        by_row = np.bincount((firsts + self._rows_read).ravel(), weights.ravel(), firsts.size * n_rows)
        return (by_row.reshape(-1, n_rows) @ self._rows).reshape(n_sums, n_scenarios, -1)
