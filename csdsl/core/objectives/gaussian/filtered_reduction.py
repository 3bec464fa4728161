"""Variance reduction over many slots of a Markov field, of which much has been read already.

`VarianceReduction` conditions every slot on the known readings in advance, and that work grows with the square of the
slots. Here they go through the Kalman filter with each plan's own readings, and a stand-in does the search.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.kalman import MarkovField, filter_work, filtered_values
from csdsl.core.objectives.gaussian.known_field import KnownField, known_field
from csdsl.core.objectives.gaussian.utility import (
    MOST_CONDITIONED_ENTRIES,
    NOTHING_READ,
    SINGLE_PRECISION_NOISE,
    known_readings,
)
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.objectives.utility import OutcomeRelaxation, Utility, UtilityState
from csdsl.core.problem import Effort, LinearBound, Relaxation, Sampling, Selection
from csdsl.runtime.arrays import Floats, Ints

_ENTRIES_PER_KERNEL_ENTRY = 10  # An entry of a kernel takes as long as so many of an array.


class FilteredReduction(Utility):
    """The same function as the `VarianceReduction` of the same arguments."""

    monotone = True
    n_districts = 1  # how many like it the objective has, each of which would condition for its own demand
    nugget = 0.0  # a variance at every point, beside the covariance, that only maps need to know of

    def __init__(
        self,
        outcomes: Outcomes,
        covariance: Covariance,
        demand: Floats,
        known: tuple[Ints, Floats],
        lag_one_correlation: float,
        max_value: float = 1.0,
    ) -> None:
        super().__init__(replace(outcomes, installed_outcomes=np.zeros(0, int)))
        self._covariance = covariance.cache_dense()
        self._known = known_readings(outcomes, known)
        self._field = MarkovField.of(self._covariance, lag_one_correlation)
        prior = self._covariance.unconditioned()
        # The utility as it would be if nothing were known, from which the stand-ins start.
        self.plain = VarianceReduction(
            self.outcomes, prior, demand, NOTHING_READ, lag_one_correlation, max_value
        )
        self.max_value = max_value
        self.targets = self.plain.targets
        self.step_cost = self.plain.step_cost
        self.least_value_work = _ENTRIES_PER_KERNEL_ENTRY * self.value_work(0, 1)

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        return self._filtered(landed, may_round=seed is not None)

    def rough_value(self, landed: Ints) -> float:
        return float(self._filtered(landed[None], may_round=True)[0])

    def _filtered(self, landed: Ints, may_round: bool) -> Floats:
        is_noisy = (self._known[1] >= SINGLE_PRECISION_NOISE * self._field.spatial.diagonal().max()).all()
        dtype = np.float32 if may_round and is_noisy and self.plain.allows_single_precision else np.float64
        return filtered_values(self._field, self.plain.demand, self.outcomes, self._known, landed, dtype)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        n_slots, n_sites = self.plain.demand.shape
        return filter_work(n_probes * self.outcomes.mean_readings + len(self._known[0]), n_sites, n_slots)

    def known_field(self) -> KnownField:
        """Filter the known readings alone. This holds matrices of (sites, sites)."""
        return known_field(self._field, self.plain.demand, self._known, float(np.median(self.outcomes.noise)))

    @cached_property
    def _conditioned(self) -> VarianceReduction:
        utility = VarianceReduction(
            self.outcomes,
            self._covariance,
            self.plain.demand,
            self._known,
            self._field.correlation,
            self.max_value,
        )
        utility.nugget = self.nugget
        return utility

    @property
    def can_condition(self) -> bool:
        """Whether it is quick to condition every slot in advance."""
        rank = len(self._field.earlier) + len(self._known[0])
        return self.n_districts * rank * self._covariance.size <= MOST_CONDITIONED_ENTRIES

    def initial_state(self, sampling: Sampling) -> UtilityState:
        return self._conditioned.initial_state(sampling)

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        bounds = self._conditioned.bounds if self.can_condition else super().bounds
        return bounds(at_plan, counts, effort)

    def chance_bound(
        self, outcomes: Outcomes, plan: Selection, relaxation: Relaxation, effort: Effort
    ) -> LinearBound | None:
        return (
            self._conditioned.chance_bound(outcomes, plan, relaxation, effort) if self.can_condition else None
        )

    def point_covariance(self) -> Covariance:
        return self.plain.prior

    def background_layer(self) -> LayerSource | None:
        return self.plain.background_layer()

    def plan_layers(self) -> list[LayerSource]:
        return self._conditioned.plan_layers() if self.can_condition else []
