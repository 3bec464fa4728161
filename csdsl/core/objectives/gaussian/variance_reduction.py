"""Variance reduction: the share of the demand-weighted prior variance that readings remove.

With the prior covariance K, a demand d_s at each point s, and readings of the points A with noise N,

    R(A) = sum_s d_s K_sA (K_AA + N)^-1 K_As / sum_s d_s K_ss

With time, the term of a point uses only the readings of its own slot and of earlier ones. R is monotone, and
submodular only under some covariances.

Source: Krause, Horvitz, Kansal and Zhao (2008), Toward Community Sensing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from math import ceil

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.base import JointSearch
from csdsl.core.objectives.gaussian import m_matrix
from csdsl.core.objectives.gaussian.deviation_map import conditioning_work
from csdsl.core.objectives.gaussian.districts import Districts
from csdsl.core.objectives.gaussian.kalman import MarkovField, filter_work, filtered_values
from csdsl.core.objectives.gaussian.modal import Modes, explained_by_modes, leading_modes
from csdsl.core.objectives.gaussian.nearest_landing.bound import applies_to, nearest_landing_bound
from csdsl.core.objectives.gaussian.slot_posteriors import shared_posteriors
from csdsl.core.objectives.gaussian.spans import Spans, markov_memory
from csdsl.core.objectives.gaussian.swaps import swap_table
from csdsl.core.objectives.gaussian.target_groups import TargetGroup
from csdsl.core.objectives.gaussian.utility import (
    SAMPLED_TARGETS,
    GaussianUtility,
    known_readings,
    online_bound,
)
from csdsl.core.objectives.gaussian.variance_bounds import variance_bounds
from csdsl.core.objectives.gaussian.view_readings import ViewReadings
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource, demand_layer
from csdsl.core.objectives.utility import OutcomeRelaxation, Utility, UtilityState
from csdsl.core.problem import Effort, LinearBound, Relaxation, Sampling, Selection, SwapTable
from csdsl.diagnostics import error
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.memory import fits_in_memory

_SCENARIO_CHUNK_ENTRIES = 1 << 20  # covariance entries of the scenarios that are scored together
_WORK_PER_LISTED_READING = 100  # in array entries
_BYTES_PER_LISTED_READING = 70
_PRODUCTS_PER_STEP_ENTRY = 100  # multiplications by a stored matrix in the time of one entry of a step
_DOUBLE_PRODUCTS_PER_STEP_ENTRY = 30  # the same in double precision
_SHARED_PRODUCTS_PER_STEP_ENTRY = 200  # the same where many scenarios share a pass over the matrix
# On a larger map, moving sensors read too many different rows for the districts to share.
_MOST_JOINT_POINTS_IF_MOVING = 300
_ENTRIES_PER_VIEW = 5e5  # A pass over so many entries takes as long as a step of one view's own posterior.


class VarianceReduction(GaussianUtility):
    """R, with a view for each slot that has demand. A *target* is a point with demand."""

    views: list[SlotView]

    def __init__(
        self,
        outcomes: Outcomes,
        covariance: Covariance,
        demand: Floats,
        known: tuple[Ints, Floats],
        lag_one_correlation: float | None = None,
        max_value: float = 1.0,
    ) -> None:
        """`demand` is (slots, sites), and `known` has the points and the noise of logged readings in the slots.

        `covariance` is conditioned on any readings from before the first slot. If the field is Markov in time,
        its `lag_one_correlation` from slot to slot tightens the bounds. `max_value` is what removing all of the
        variance is worth, if values are shares of something else.
        """
        self._source = covariance
        points, noise = known_readings(outcomes, known)
        self._posteriors = shared_posteriors(covariance, points, noise)
        covariance = self._posteriors.covariance
        total = (demand * covariance.unconditioned().diagonal().reshape(demand.shape)).sum()
        if not total > 0:
            message = "the phenomenon does not vary at any site with demand"
            raise error("bad-value", message, "check the kernel's sd")
        self._covariance = covariance
        self.max_value = max_value
        self.demand = demand * (max_value / total)
        self._known = known

        super().__init__(outcomes, self._posteriors.views(self.demand), demand.shape[1])
        is_conditioned = len(points) > 0 or covariance is not self.prior
        self.has_logged_readings = len(known[0]) > 0 or covariance is not self.prior
        self._markov_correlation = None if is_conditioned else lag_one_correlation
        self.lag_one_correlation = lag_one_correlation
        self._known_readings = points, noise
        self._start = sum(view.start for view in self.views)
        self._groups = [
            TargetGroup(list(views), self.index)
            for _, views in groupby(self.views, lambda view: view.covariance)
        ]
        # A new row of K D K takes a pass over the targets' rows of K.
        n_targets = int(demand.any(axis=0).sum())
        n_columns = min(self.prior.spatial_factor().size, thresholds.COARSE_CELLS)
        self.first_use_cost = n_columns * min(n_columns, n_targets) / _PRODUCTS_PER_STEP_ENTRY
        self.targets = sum(len(group.targets) for group in self._groups)

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        n_readings = self.outcomes.most_readings(landed)
        if seed and (spans := self._spans_for(n_readings)):
            return self._start + spans.removed_variance(self.outcomes, landed, np.random.default_rng(seed))
        if self._is_filtered(n_readings, SAMPLED_TARGETS if seed else self.targets):
            return self._filtered_values(landed, may_round=seed is not None)
        generator = np.random.default_rng(seed) if seed else None
        n_drawn = ceil(SAMPLED_TARGETS / len(self._groups))
        values = np.full(len(landed), self._start)
        entries_per_scenario = n_readings * (n_readings + SAMPLED_TARGETS)
        for chunk in chunks(len(landed), entries_per_scenario, _SCENARIO_CHUNK_ENTRIES):
            points, noise = self.outcomes.unpack(landed[chunk])
            for group in self._groups:
                values[chunk] += group.removed_variance(points, noise, generator, n_drawn)
        return values

    def rough_value(self, landed: Ints) -> float:
        n_readings = self.outcomes.most_readings(landed[None])
        if not self._is_filtered(n_readings, self.targets):
            return super().rough_value(landed)
        if n_readings < self.index.n_sites or self._modes is None:
            return float(self._filtered_values(landed[None], may_round=True)[0])
        assert self.lag_one_correlation is not None
        points, noise = (
            np.append(*pair)
            for pair in zip(self._known_readings, self.outcomes.unpack(landed[None]), strict=True)
        )
        return explained_by_modes(self._modes, self.lag_one_correlation, self.demand, points, noise)

    @cached_property
    def _modes(self) -> Modes | None:
        """The modes of the field, if it is smooth enough and nothing was read before the first slot."""
        least_noise = np.append(self.outcomes.noise, self._known_readings[1]).min()
        if self._covariance is not self.prior or not self.allows_single_precision or not least_noise:
            return None
        return leading_modes(self.prior.spatial_factor(), least_noise)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        n_readings = n_probes * self.outcomes.mean_readings
        if not self.outcomes.certain.all() and (spans := self._spans_for(n_readings)):
            return spans.work(n_readings)
        if self._is_filtered(n_readings, SAMPLED_TARGETS):
            return self._filter_work(n_readings)
        return super().value_work(n_probes, max_targets)

    @cached_property
    def _spans(self) -> Spans | None:
        memory = None if self.lag_one_correlation is None else markov_memory(self.lag_one_correlation)
        return None if memory is None else Spans(self.views, self.index, len(self.demand), memory)

    def _spans_for(self, n_readings: int) -> Spans | None:
        """Return the spans if a scenario is to be scored on one. That adds noise, so it must save much work."""
        if self._spans is None:
            return None
        whole = min(self._filter_work(n_readings), conditioning_work(n_readings, SAMPLED_TARGETS))
        return self._spans if thresholds.SPAN_SAVING * self._spans.work(n_readings) < whole else None

    def _filter_work(self, n_readings: int) -> float:
        """Return the filter's work for one scenario, in kernel entries."""
        n_slots, n_sites = self.demand.shape
        return filter_work(n_readings + len(self._known_readings[0]), n_sites, n_slots)

    def _is_filtered(self, n_readings: int, n_targets: int) -> bool:
        """Return whether a Kalman filter applies, and beats one factorization of all readings."""
        if self.lag_one_correlation is None or n_readings < thresholds.FILTERED_READINGS:
            return False
        return self._filter_work(n_readings) < conditioning_work(n_readings, n_targets)

    def _filtered_values(self, landed: Ints, may_round: bool) -> Floats:
        assert self.lag_one_correlation is not None
        field = MarkovField.of(self._covariance, self.lag_one_correlation)
        # Rounding in single precision is far below the error of sampling, but an exact value gets double.
        dtype = np.float32 if may_round and self.allows_single_precision else np.float64
        return filtered_values(field, self.demand, self.outcomes, self._known_readings, landed, dtype)

    def swaps(self, landed: Ints, sampling: Sampling) -> SwapTable | None:
        if self.has_time or not self.allows_single_precision or self.why_inexact():
            return None
        (model,) = self.observation_models(sampling, self.precision(sampling))
        return swap_table(model, landed, self._start)

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        n_listed = float(self.outcomes.n_readings.sum()) * len(self.views)
        has_room = fits_in_memory(_BYTES_PER_LISTED_READING * n_listed)
        if _WORK_PER_LISTED_READING * n_listed > effort.work or not has_room:
            is_rough = has_room and not effort.is_thorough
            yield LinearBound(self.max_value, np.zeros(len(self.outcomes)), "range", is_rough=is_rough)
            return
        readings = [
            ViewReadings.of(view, self.outcomes, self.index, self._markov_correlation) for view in self.views
        ]
        # More effort would add the nearest-landing bound, or work it out more finely.
        leaves_chance = (
            not effort.is_thorough and not self.outcomes.certain.all() and self._takes_chance_bound
        )
        for bound in variance_bounds(readings, self.outcomes, counts, effort):
            yield replace(
                bound, constant=self._start + bound.constant, is_rough=bound.is_rough or leaves_chance
            )
        if self.submodularity_proof() and not self.why_inexact():
            yield online_bound(self, at_plan())

    def chance_bound(
        self, outcomes: Outcomes, plan: Selection, relaxation: Relaxation, effort: Effort
    ) -> LinearBound | None:
        if not self._takes_chance_bound:
            return None
        bound = nearest_landing_bound(self.views, outcomes, self.index, plan, relaxation, effort)
        return bound and replace(bound, constant=self._start + bound.constant)

    @property
    def _takes_chance_bound(self) -> bool:
        return self.prior.verified and applies_to(self.outcomes, self.index, self.prior)

    def searched_with(self, others: Sequence[Utility]) -> JointSearch | None:
        """Return one state for all demands, if they are of one field and each probe gives at most one reading."""
        parts = [
            self,
            *(other for other in others if isinstance(other, VarianceReduction) and self._is_like(other)),
        ]
        outcomes = self.outcomes
        is_stable = self.allows_single_precision and not self.why_inexact()
        if len(parts) <= len(others) or outcomes.readings.shape[1] > 1 or not is_stable:
            return None
        if outcomes.n_choices.max(initial=0) > 1 and self.prior.size > _MOST_JOINT_POINTS_IF_MOVING:
            return None
        districts = Districts([part.views for part in parts], outcomes, self.index)
        n_entries = sum(slot.n_entries for slot in districts.slots)
        most_entries = thresholds.JOINT_DISTRICT_ENTRIES
        if self.has_time:  # Separate posteriors use that space and time separate, and skip the distant slots.
            most_entries = min(most_entries, _ENTRIES_PER_VIEW * sum(len(part.views) for part in parts))
        if n_entries > most_entries:
            return None
        products = (
            _DOUBLE_PRODUCTS_PER_STEP_ENTRY if outcomes.certain.all() else _SHARED_PRODUCTS_PER_STEP_ENTRY
        )
        step_cost = n_entries / products + sum(
            len(slot.demand_numbers) * slot.n_points for slot in districts.slots
        )
        return JointSearch(districts.initial_state, step_cost, n_parts=len(districts.slots))

    def mixed_with(self, others: Sequence[Utility], shares: Floats) -> VarianceReduction | None:
        """Return the utility for the mean of the demands, if all are of one field and the same readings."""
        alike = [other for other in others if isinstance(other, VarianceReduction) and self._is_like(other)]
        if len(alike) < len(others):
            return None
        demand = np.tensordot(shares, [part.demand for part in (self, *alike)], 1)
        max_value = float(shares @ [part.max_value for part in (self, *alike)])
        return VarianceReduction(
            self.outcomes, self._covariance, demand, self._known, self.lag_one_correlation, max_value
        )

    def _is_like(self, other: VarianceReduction) -> bool:
        ours, theirs = self.outcomes, other.outcomes
        return (
            self._source is other._source
            and self._known is other._known
            and np.array_equal(ours.noise, theirs.noise)
            and np.array_equal(ours.readings, theirs.readings)
            and np.array_equal(ours.installed_outcomes, theirs.installed_outcomes)
            and not (ours.chance != theirs.chance).nnz
        )

    def completion_bound(self, landed: Ints, rest: Ints, more: int) -> float:
        """Return the value of `landed`, plus the largest eigenvalues of what all of `rest` would then remove.

        What `more` outcomes remove lies below that matrix, and its rank is at most the number of their readings.
        """
        landed_points, landed_noise = self.outcomes.unpack(landed[None])
        rest_points, rest_noise = self.outcomes.unpack(rest[None])
        points = np.append(landed_points, rest_points)
        noise = np.append(landed_noise, rest_noise)
        max_rank = more * self.outcomes.readings.shape[1]
        total = self._start
        for view in self.views:
            is_used = points < self.index.stop(view.slot)
            if not is_used.any():
                continue
            cross = Conditioning(view.covariance, points[is_used], noise[is_used]).whitened_cross()
            cross = cross[:, self.index.in_slot(view.slot)] * np.sqrt(view.demand)
            n_landed = is_used[: landed_points.size].sum()
            of_rest = cross[n_landed:]
            eigenvalues = np.linalg.eigvalsh(of_rest @ of_rest.T)[::-1]
            total += np.square(cross[:n_landed]).sum() + eigenvalues[:max_rank].sum()
        return total

    def submodularity_proof(self) -> str | None:
        return self._submodularity_proof

    @cached_property
    def _submodularity_proof(self) -> str | None:
        # Readings from before the first slot bring correlated noise, which the kernel's structure does not cover.
        has_earlier_readings = any(factor.any() for factor in self._covariance.conditioning_factors())
        if self.prior.proof and not has_earlier_readings:
            return f"structure: {self.prior.proof}"
        readable = np.unique(self.outcomes.readings[self.outcomes.readings >= 0])
        if len(readable) and m_matrix.proves_submodular(self.views, readable, self.index):
            zero = m_matrix.ZERO_CORRELATION
            return f"the signed M-matrix test, taking partial correlations below {zero:g} as 0"
        return None

    def background_layer(self) -> LayerSource | None:
        return demand_layer(self.demand.sum(axis=0))

    def thinned(self, max_targets: int) -> VarianceReduction:
        """Return the utility for a stratified sample of the demand."""
        if self.targets <= max_targets:
            return self
        demand = self.demand
        quantiles = (np.arange(max_targets) + np.random.default_rng(0).random(max_targets)) / max_targets
        drawn = np.searchsorted(np.cumsum(demand)[:-1], quantiles * demand.sum(), side="right")
        sample = np.bincount(drawn, minlength=demand.size).reshape(demand.shape) / max_targets
        return VarianceReduction(
            self.outcomes, self._covariance, sample, self._known, self._markov_correlation, self.max_value
        )
