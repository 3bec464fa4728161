"""Searching among single readings of a field that is Markov in time, by how each pair of them overlaps.

Let the prior be c^|t - t'| K, the demand w_t D, and M = K D K. With s_z = K_zz + noise and g_z = M_zz / s_z, a first
reading of site z in slot t gains h_t g_z, where h_t is the sum over u >= t of w_u c^(2 (u - t)). Another reading, of
site a in slot t + d, takes exactly this much of that gain, with q = c^(2 |d|) and m the later of the two slots:

    h_m q K_za (2 M_za - K_za (q g_earlier + g_later)) / (s_z s_a - q K_za²).

A probe that takes the expected share r of a gain puts the *load* r / (1 - r) on it, and loads add up as precisions do:
1 / (1 + their sum) of the gain is left. That is exact for two probes, and near for a plan that leaves much of the
variance. No scenario is drawn, and a pick touches only the slots near it.

If some readings are known, the first gains are those of `known_field.py`, and K is the mean of what they leave.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.filtered_reduction import FilteredReduction
from csdsl.core.objectives.gaussian.known_field import KnownField, summed_ahead
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.utility import Utility
from csdsl.core.problem import ObjectiveState, Sampling, Selection
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints, chunks

_LEAST_FADING = 0.005  # q: readings that are further apart in time do not overlap
_SHARE_RANGE = (-0.1, 0.99)  # that one reading takes of another's gain; it may also add a little
_LEAST_LOAD = -0.2  # Negative shares must not add up to a gain without limit.
_LONG_PLAN_GAIN = (
    4  # times the range: `thresholds.OVERLAP_GAIN` for plans whose exact search would take minutes
)
_SEPARABLE_TOLERANCE = 1e-6  # by which the demand may differ from w_t D, as a share of its largest entry
_TINY = 1e-30  # stands in for a gain of 0 as a divisor


class PairOverlaps:
    """The first gain of each outcome, and the share of every gain that a reading takes."""

    def __init__(self, utility: VarianceReduction, known: KnownField | None = None) -> None:
        """The `utility` knows of no reading."""
        assert utility.lag_one_correlation is not None
        self._utility = utility
        self._known = known
        self.start = known.value if known else 0.0
        self.index = utility.index
        self.points = utility.outcomes.readings[:, 0]
        self._fading = utility.lag_one_correlation**2
        self.n_slots = len(utility.demand)
        self.max_lag = self.n_slots - 1
        if self._fading < 1:
            self.max_lag = min(self.max_lag, ceil(log(_LEAST_FADING) / log(self._fading or _TINY)))
        self._site_demand = utility.demand.sum(axis=0)
        slot_weights = utility.demand.sum(axis=1) / self._site_demand.sum()
        self._demand_ahead = summed_ahead(slot_weights, self._fading)  # h

    @classmethod
    def of(
        cls, utility: VarianceReduction, n_probes: int, filtered: FilteredReduction | None = None
    ) -> PairOverlaps | None:
        """Return the overlaps, if they describe a plan of up to so many probes well.

        If some readings are known, `filtered` has them, and `utility` is its plain one.
        """
        outcomes = utility.outcomes
        knows_readings = utility.has_logged_readings or len(outcomes.installed_outcomes)
        is_plain = utility.allows_single_precision and outcomes.readings.shape[1] == 1 and not knows_readings
        is_markov = utility.has_time and utility.lag_one_correlation is not None
        spatial = utility.prior.spatial_factor()
        is_small = spatial.is_stored and spatial.size <= thresholds.CACHED_KERNEL_POINTS
        if not (is_plain and is_markov and is_small):
            return None
        if filtered and not filtered.can_condition:
            return cls(utility, filtered.known_field())  # An exact search would not end.
        demand = utility.demand
        separable = np.outer(demand.sum(axis=1), demand.sum(axis=0)) / demand.sum()
        if np.abs(demand - separable).max() > _SEPARABLE_TOLERANCE * demand.max():
            return None
        overlaps = cls(utility, filtered.known_field() if filtered else None)
        best_gain = (outcomes.chance @ overlaps.first_gains).max(initial=0)
        is_long = n_probes * overlaps.n_slots > thresholds.LONG_OVERLAP_STEPS
        left_to_gain = utility.max_value - overlaps.start
        most_gain = (_LONG_PLAN_GAIN if is_long else thresholds.OVERLAP_GAIN) * left_to_gain
        return overlaps if n_probes * best_gain <= most_gain else None

    @cached_property
    def first_gains(self) -> Floats:
        """What each outcome gains on its own."""
        slots, sites = self.index.split(self.points)
        if self._known:
            removable = self._known.removable[slots, sites]
            variances = self._known.variances[slots, sites]
        else:
            removable = self._demand_ahead[slots] * (self._site_demand @ np.square(self._kernel))[sites]
            variances = self._kernel.diagonal()[sites]
        return removable / (variances + self._utility.outcomes.noise)

    def shares_taken(self, outcomes: Ints, chances: Floats, slot: int) -> tuple[slice, Floats]:
        """Return the slots near `slot`, and the expected share (slots, sites) that these outcomes in it take there."""
        near = slice(max(0, slot - self.max_lag), min(self.n_slots, slot + self.max_lag + 1))
        lags = np.arange(near.start, near.stop) - slot
        fadings = (self._fading ** np.abs(lags)).astype(np.float32)[:, None, None]  # q
        is_earlier = (lags < 0)[:, None, None]
        sites = self.index.site(self.points[outcomes])
        total = np.zeros((len(lags), self.index.n_sites))
        for chunk in chunks(len(sites), total.size):
            landed = sites[chunk, None]
            # The arrays are (slots, landings, sites).
            cross = self._kernel[sites[chunk]]
            own_gains = self._site_gains * np.where(is_earlier, fadings, 1)
            landed_gains = self._site_gains[landed] * np.where(is_earlier, 1, fadings)
            numerators = 2 * self._kdk[sites[chunk]] - cross * (own_gains + landed_gains)
            variance_products = self._reading_variances[landed] * self._reading_variances
            determinants = variance_products - fadings * np.square(cross)
            total += chances[chunk].astype(np.float32) @ (numerators / determinants * cross)
        ahead = self._demand_ahead[near]  # h_t
        ahead_of_both = np.where(lags < 0, self._demand_ahead[slot], ahead)  # h_m
        slot_factors = fadings[:, 0, 0] * ahead_of_both / (ahead + _TINY)
        return near, np.clip(total * slot_factors[:, None] / (self._site_gains + _TINY), *_SHARE_RANGE)

    @cached_property
    def _kernel(self) -> Floats:
        matrix = self._known.mean_covariance if self._known else self._utility.prior.spatial_factor().dense()
        return matrix.astype(np.float32)

    @cached_property
    def _kdk(self) -> Floats:
        weighted = self._kernel * np.sqrt(self._site_demand).astype(np.float32)
        return weighted @ weighted.T

    @cached_property
    def _reading_variances(self) -> Floats:
        """s, under the usual noise."""
        return self._kernel.diagonal() + np.float32(np.median(self._utility.outcomes.noise))

    @cached_property
    def _site_gains(self) -> Floats:
        return self._kdk.diagonal() / self._reading_variances


class SearchedByOverlaps(ExpectedUtility):
    """An expected utility whose search goes by its `overlaps`. Its reported value is still the utility's own."""

    is_steered = True
    draws_scenarios = False

    def __init__(self, utility: Utility, overlaps: PairOverlaps) -> None:
        super().__init__(utility)
        self._overlaps = overlaps
        self.first_use_cost = 0.0
        self.step_cost = (2 * overlaps.max_lag + 1) * overlaps.index.n_sites

    def with_chance(self, chance: csr_array) -> SearchedByOverlaps:
        other = SearchedByOverlaps(self.utility, self._overlaps)
        other._use_chance(chance)
        return other

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        if sampling.precise:
            return super().state_at(plan, sampling)
        overlaps = self._overlaps
        loads = np.zeros((overlaps.n_slots, overlaps.index.n_sites))
        state = _OverlapState(overlaps, self.outcomes, loads, overlaps.start)
        for row in (*self.outcomes.installed_rows, *plan):
            state.add(row)
        return state

    def why_inexact(self) -> str | None:
        return "probes in so many slots are chosen by how each pair of them overlaps"

    def mean_step_cost(self, n_probes: int) -> float:
        return self.step_cost

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return 20.0 * self._overlaps.index.n_sites**2 + 40.0 * len(self.outcomes)


@dataclass
class _OverlapState:
    """A plan's value as the sum of its probes' gains, and the load that they put on each point."""

    overlaps: PairOverlaps
    outcomes: Outcomes
    loads: Floats  # (slots, sites)
    value: float

    def gains(self, candidates: Ints) -> Floats:
        return self.outcomes.expected(candidates, self._outcome_gains)

    def add(self, candidate: int) -> None:
        self.value += self._gain(candidate)
        self._change_loads(candidate, sign=1)

    def without(self, candidate: int) -> _OverlapState:
        other = _OverlapState(self.overlaps, self.outcomes, self.loads.copy(), self.value)
        other._change_loads(candidate, sign=-1)
        other.value -= other._gain(candidate)
        return other

    def _outcome_gains(self, outcomes: Ints) -> Floats:
        loads = np.maximum(self.loads.take(self.overlaps.points[outcomes]), _LEAST_LOAD)
        return self.overlaps.first_gains[outcomes] / (1 + loads)

    def _gain(self, candidate: int) -> float:
        outcomes, chances = self._landings(candidate)
        return float(chances @ self._outcome_gains(outcomes))

    def _change_loads(self, candidate: int, sign: int) -> None:
        outcomes, chances = self._landings(candidate)
        slots = self.overlaps.index.slot(self.overlaps.points[outcomes])
        for slot in set(slots.tolist()):
            near, taken = self.overlaps.shares_taken(outcomes[slots == slot], chances[slots == slot], slot)
            self.loads[near] += sign * taken / (1 - taken)

    def _landings(self, candidate: int) -> tuple[Ints, Floats]:
        outcomes, chances = self.outcomes.choices(candidate)
        return outcomes[outcomes >= 0], chances[outcomes >= 0]
