"""The largest standard deviation that readings leave at any target.

The largest value does not fall until all that tie with it do, which leaves greedy blind. So a search lowers a smooth
stand-in: a high norm of the variances or, if there is a limit to reach, the root of the sum of their excess over it.
The root makes the last of the excess count for most. Source of the second: Krause, McMahan, Guestrin and Gupta
(2008), Robust submodular observation selection.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning, floor_noise, whitening_matrices
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.deviation_map import conditioning_work, deviation_layer
from csdsl.core.objectives.gaussian.utility import is_single_precision_safe, known_readings
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.objectives.utility import OutcomeRelaxation, Utility, UtilityState
from csdsl.core.problem import Effort, LinearBound, Sampling, Softenable
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_SQUARINGS = 6  # which make the power 64
_SOFTENED_SQUARINGS = (5, 10)  # the fewest and the most, where a walk chooses the power
_SOFTNESS_POWERS = 4  # The power is this many times the largest prior deviation over the softness.
_LEAST_POWER = 1e-30
_WATCHED_TARGETS = 400  # from which gains are worked out
_STORED_POINTS = 4_000  # Up to so many, the covariance is kept whole, since a step reads many of its rows.
_SINGLE_ENTRIES = 30_000
_CHUNK_ENTRIES = 1 << 17
_VALUE_ENTRIES = 1 << 21
# A step takes plain arithmetic on each entry, where others take a kernel's. So many entries count as one.
_ENTRIES_PER_UNIT = 10
_PRODUCTS_PER_UNIT = 300  # in the matrix products that condition on the plan
_UNSURE_SHARE = 1 - 1e-6  # of a gain that rests on a sample of the targets, so that it cannot claim the limit


class WorstDeviation(Utility):
    """What readings take off the largest standard deviation. Each outcome is certain, and has one reading."""

    monotone = True
    is_rugged = True

    def __init__(
        self,
        outcomes: Outcomes,
        covariance: Covariance,
        targets: Ints,
        known: tuple[Ints, Floats],
        nugget: float = 0.0,
        limit: float | None = None,
    ) -> None:
        """`nugget` is a variance that no reading removes. `limit` is a standard deviation that is to be reached."""
        super().__init__(outcomes)
        covariance = covariance.cache_dense()
        self.max_value = float(np.sqrt(covariance.variances(targets).max() + nugget))
        posterior = Conditioning(covariance, *known_readings(outcomes, known)).posterior_covariance()
        self.covariance = posterior.to_dense() if posterior.size <= _STORED_POINTS else posterior
        self.points = targets
        self.targets = len(targets)
        self.nugget = float(nugget)
        self.limit = limit
        self.noise = floor_noise(covariance, outcomes.readings[:, 0], outcomes.noise)
        self.step_cost = min(len(targets), _WATCHED_TARGETS) * len(outcomes) / _ENTRIES_PER_UNIT

    @cached_property
    def single_rows(self) -> Floats | None:
        """The targets' rows of the covariance in single precision, if it is stored and the noise is above rounding."""
        largest = self.covariance.diagonal().max() or 1
        if not self.covariance.is_stored or not is_single_precision_safe(self.noise.min() / largest, largest):
            return None
        return self.covariance.rows(self.points).astype(np.float32)

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        largest = np.empty(len(landed))
        for chunk in chunks(len(landed), (1 + landed.shape[1]) * self.targets, _VALUE_ENTRIES):
            points = np.where(landed[chunk] >= 0, self.outcomes.readings[landed[chunk], 0], -1)
            variances = self.covariance.variances(self.points)[None]
            if points.shape[1]:
                whitening = whitening_matrices(self.covariance, points, self.noise[landed[chunk]])
                cross = whitening @ self.covariance.block(np.maximum(points, 0), self.points)
                variances = variances - np.square(cross).sum(axis=1)
            largest[chunk] = variances.max(axis=1)
        return self.max_value - np.sqrt(np.maximum(largest, 0) + self.nugget)

    def initial_state(self, sampling: Sampling) -> UtilityState:
        return _SmoothState(self)

    def history_cost(self, n_probes: int) -> float:
        return n_probes**2 * self.covariance.size / _PRODUCTS_PER_UNIT

    def why_inexact(self) -> str | None:
        return "the search follows a smooth stand-in for the largest deviation"

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        """Yield bounds from the mean variance over the targets, which the largest is never below.

        If a plan removes the share R of the prior's mean m, the utility is at most g(R) = max_value -
        sqrt(m (1 - R) + nugget). As g is convex, it lies below its chord over the R that feasible plans have.
        """
        mean_left = float(self.covariance.variances(self.points).mean())
        if not mean_left:
            return
        # The covariance already has the installed sensors' readings.
        outcomes = replace(self.outcomes, installed_outcomes=np.zeros(0, int))
        demand = np.bincount(self.points, minlength=self.covariance.size)[None].astype(float)
        mean = VarianceReduction(outcomes, self.covariance, demand, (np.zeros(0, int), np.zeros(0)))
        whole = float(self.covariance.unconditioned().variances(self.points).mean())
        least = 1 - mean_left / whole
        for bound in mean.bounds(lambda: mean.initial_state(Sampling(precise=True)), counts, effort):
            most = min(bound.constant + counts.most(bound.weights), 1)
            at_least, at_most = self.max_value - np.sqrt(whole * (1 - np.array([least, most])) + self.nugget)
            slope = (at_most - at_least) / (most - least) if most > least else 0.0
            constant = at_least + slope * (bound.constant - least)
            yield replace(bound, constant=constant, weights=slope * bound.weights)

    def point_covariance(self) -> Covariance:
        return self.covariance

    def plan_layers(self) -> list[LayerSource]:
        views = [View(self.covariance, start=0.0, slot=None, demand=None)]
        return [
            LayerSource(partial(deviation_layer, views, self.outcomes, self.nugget), may_show_demand=False)
        ]

    def value_work(self, n_probes: int, max_targets: int) -> float:
        return conditioning_work(n_probes, self.targets)


class _SmoothState(Softenable):
    """The stand-in at a plan. It starts at the utility's own value, and reaches any limit just when that does."""

    def __init__(self, utility: WorstDeviation) -> None:
        self._utility = utility
        self._outcomes: dict[int, int] = {}
        self._norm = _Norm(_SQUARINGS)
        self._condition()
        self._start = float(utility.values(np.zeros((1, 0), int))[0])
        self._first_penalty = self._penalty()

    def _condition(self) -> None:
        utility = self._utility
        landed = np.array([outcome for outcome in self._outcomes.values() if outcome >= 0], int)
        points = utility.outcomes.readings[landed, 0]
        self._cross = Conditioning(utility.covariance, points, utility.noise[landed]).whitened_cross()
        self._set_variances(utility.covariance.diagonal() - np.square(self._cross).sum(axis=0))

    def _set_variances(self, variances: Floats) -> None:
        self._variances = np.maximum(variances, 0)
        self._at_targets = self._variances[self._utility.points] + self._utility.nugget

    def _penalty(self) -> float:
        """Return the root of the norm, or of the sum of the excess."""
        if self._utility.limit is not None:
            return float(np.sqrt(np.maximum(self._at_targets - self._utility.limit**2, 0).sum()))
        return float(np.sqrt(self._norm.of(self._at_targets))) if self._at_targets.any() else 0.0

    @property
    def _worth(self) -> float:
        """What one unit of the penalty is worth."""
        limit = self._utility.limit
        if limit is None:
            return 1.0
        return (
            (self._utility.max_value - limit - self._start) / self._first_penalty
            if self._first_penalty
            else 0.0
        )

    @property
    def values(self) -> Floats:
        return np.array([self._start + self._worth * (self._first_penalty - self._penalty())])

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        penalty = self._penalty()
        if not penalty:
            return np.zeros((1, len(outcomes)))
        limit = self._utility.limit
        if limit is None:
            watched = np.argsort(-self._at_targets, kind="stable")[:_WATCHED_TARGETS]
            norms = self._reduced_after(watched, outcomes, self._norm.of)
            unwatched = self._norm.of(np.delete(self._at_targets, watched))
            return penalty - np.sqrt(self._norm.of(np.array([norms, np.full(len(norms), unwatched)])))[None]
        above = np.flatnonzero(self._at_targets > limit**2)
        watched = above[:: 1 + len(above) // _WATCHED_TARGETS]
        sums = self._reduced_after(watched, outcomes, lambda left: np.maximum(left - limit**2, 0).sum(axis=0))
        shares = 1 - np.sqrt(sums / (self._at_targets[watched] - limit**2).sum())
        return self._worth * penalty * shares[None] * (1 if len(watched) == len(above) else _UNSURE_SHARE)

    def _reduced_after(self, watched: Ints, outcomes: Ints, reduce: Callable[[Floats], Floats]) -> Floats:
        """Return a reduction over these targets of the variances (targets, outcomes) that each outcome would leave."""
        utility = self._utility
        targets = utility.points[watched]
        points = utility.outcomes.readings[outcomes, 0]
        # Many outcomes are only to be ranked, for which single precision will do.
        table = utility.single_rows if len(watched) * len(outcomes) > _SINGLE_ENTRIES else None
        dtype = float if table is None else np.float32
        target_cross = self._cross[:, targets].T.astype(dtype)
        point_cross = self._cross[:, points].astype(dtype)
        precisions = (1 / (self._variances[points] + utility.noise[outcomes])).astype(dtype)
        before = self._at_targets[watched, None].astype(dtype)
        rows = None if table is None else table[watched]

        def reduced(chunk: slice) -> Floats:
            if rows is None:
                left = utility.covariance.block(targets, points[chunk])
            else:
                left = rows.take(points[chunk], axis=1)
            left -= target_cross @ point_cross[:, chunk]
            left *= left
            left *= -precisions[chunk]
            left += before
            return reduce(np.maximum(left, utility.nugget, out=left))

        return np.concatenate(
            [np.zeros(0), *thread_map(reduced, chunks(len(outcomes), len(watched), _CHUNK_ENTRIES))]
        )

    def add(self, key: int, landed: Ints) -> None:
        """The whitened rows gain that of the posterior at the new reading, over its standard deviation."""
        utility = self._utility
        outcome = int(landed[0])
        self._outcomes = self._outcomes | {key: outcome}
        if outcome >= 0:
            point = utility.outcomes.readings[outcome, :1]
            row = utility.covariance.rows(point) - self._cross[:, point].T @ self._cross
            row /= np.sqrt(self._variances[point] + utility.noise[outcome])
            self._cross = np.vstack([self._cross, row])
            self._set_variances(self._variances - np.square(row[0]))

    def without(self, key: int) -> _SmoothState:
        other = copy.copy(self)
        other._outcomes = {kept: outcome for kept, outcome in self._outcomes.items() if kept != key}
        other._condition()
        return other

    def softened(self, softness: float) -> Self:
        if self._utility.limit is not None:
            return self
        other = copy.copy(self)
        other._norm = _Norm(_SQUARINGS)
        if softness:
            squarings = round(np.log2(_SOFTNESS_POWERS * self._utility.max_value / softness))
            other._norm = _Norm(int(np.clip(squarings, *_SOFTENED_SQUARINGS)))
        return other


class _Norm(NamedTuple):
    """The p-norm, for p = 2^squarings."""

    squarings: int

    def of(self, variances: Floats) -> Floats:
        """Return the norm along the first axis."""
        largest = variances.max(axis=0, initial=np.finfo(variances.dtype).tiny)
        exponent = 1 / 2**self.squarings
        # The powers have a floor, since subnormal numbers are slow.
        powers = np.maximum(variances / largest, _LEAST_POWER**exponent)
        for _ in range(self.squarings):
            np.square(powers, out=powers)
        return largest * powers.sum(axis=0) ** exponent
