"""The objective F(S) = E[u(outcomes of the probes in S)], for a utility u.

All sampling of where probes land is here; fixed sensors are the case of one scenario. Krause, Horvitz, Kansal
and Zhao (2008), Toward community sensing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.base import JointSearch, ModelObjective
from csdsl.core.objectives.landings import Landings
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.sampled_value import sampled_value
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.objectives.utility import Utility, UtilityState
from csdsl.core.plan_tree import PlanTree
from csdsl.core.problem import (
    Batched,
    Effort,
    LinearBound,
    MaxScoreTerm,
    ObjectiveState,
    Relaxation,
    Sampling,
    Screened,
    Selection,
    Softenable,
    SwapTable,
    ValueInterval,
)
from csdsl.runtime.arrays import Floats, Ints

if TYPE_CHECKING:
    from csdsl.core.linalg.covariance import Covariance

_SHARES_AFTER_CHANCE_BOUND = 8  # That bound takes most of the effort, and leaves one of so many shares.
_KEPT_VALUES = 3
_BOUND_SCENARIOS = 16  # a bound holds however few are drawn, and more only make it a little tighter


class ExpectedUtility(ModelObjective):
    """The expectation of a utility over where the probes land."""

    outcomes: Outcomes

    def __init__(self, utility: Utility) -> None:
        self.utility = utility
        self.max_value = utility.max_value
        self.step_cost = utility.step_cost
        self.first_use_cost = utility.first_use_cost
        self.is_rugged = utility.is_rugged
        self.monotone = utility.monotone
        self.rounding_tolerance = utility.rounding_tolerance
        self._use_chance(utility.outcomes.chance)

    def _use_chance(self, chance: csr_array) -> None:
        self._recent_values: dict[tuple[Selection, bool], float] = {}
        outcomes = self.utility.outcomes
        self.outcomes = outcomes if chance is outcomes.chance else outcomes.with_chance(chance)
        self.n_sampled_means = 0 if self.outcomes.certain.all() else 1

    def with_chance(self, chance: csr_array) -> ExpectedUtility:
        other = ExpectedUtility(self.utility)
        other._use_chance(chance)
        return other

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        return self._sampled_state(plan, sampling)

    def _sampled_state(self, plan: Selection, sampling: Sampling) -> _ExpectationState:
        if not self.n_sampled_means:
            sampling = replace(sampling, count=1, stratified=True)
        utility_state = self.utility.initial_state(sampling)
        draws = _Draws(self.outcomes, sampling)
        rows = (*self.outcomes.installed_rows, *plan)
        if isinstance(utility_state, Batched) and self._has_one_outcome_each:
            batched = _BatchedState(draws, utility_state, _mean_value(utility_state))
            batched.add_batch(rows, np.array(rows, int))
            return batched
        state = _ExpectationState(draws, utility_state, _mean_value(utility_state))
        for row in rows:
            state.add(row)
        return state

    @property
    def _has_one_outcome_each(self) -> bool:
        """Whether every candidate is certain of one outcome, and no installed sensor moves."""
        chance = self.outcomes.chance
        return not self.n_sampled_means and chance.nnz == chance.shape[0] == self.outcomes.n_candidates

    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        rows = [*self.outcomes.installed_rows, *sorted(plan)]
        if self.outcomes.certain[rows].all():
            exact = self._certain_value(tuple(rows), sampling.rough)
            return ValueInterval(exact, exact, exact)
        landed = np.column_stack([self.outcomes.draw(row, sampling) for row in rows])
        return sampled_value(self.utility, landed, sampling)

    def _certain_value(self, rows: Selection, is_rough: bool) -> float:
        """Return the value of rows that are certain. A few are kept, as several stages compare the same plans."""
        key = (rows, is_rough)
        values = self._recent_values
        if key not in values:
            landed = self._certain_outcomes(rows)
            value = self.utility.rough_value(landed) if is_rough else self.utility.values(landed[None])[0]
            kept = list(values.items())[-_KEPT_VALUES:]
            values = self._recent_values = dict([*kept, (key, self._within_range(value))])
        return values[key]

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield the utility's bounds. They are linear in the outcomes' counts, and so in the probes."""

        def at_plan() -> UtilityState:
            sampling = Sampling(count=_BOUND_SCENARIOS, stratified=True, precise=True)
            return self._sampled_state(plan, sampling).utility_state

        if self.n_sampled_means and (
            bound := self.utility.chance_bound(self.outcomes, plan, relaxation, effort)
        ):
            yield bound
            effort = effort if effort.is_thorough else effort.shared(_SHARES_AFTER_CHANCE_BOUND)
        for bound in self.utility.bounds(at_plan, _ExpectedCounts(relaxation, self.outcomes), effort):
            weights, installed = _expected_weights(self.outcomes, bound.weights)
            yield replace(bound, constant=bound.constant + installed, weights=weights)

    def searched_with(self, others: Sequence[ModelObjective]) -> JointSearch | None:
        utilities = self._utilities_of(others)
        return None if utilities is None else self.utility.searched_with(utilities)

    def mixed_with(self, others: Sequence[ModelObjective], shares: Floats) -> ModelObjective | None:
        utilities = self._utilities_of(others)
        mixture = None if utilities is None else self.utility.mixed_with(utilities, shares)
        return None if mixture is None else ExpectedUtility(mixture)

    def _utilities_of(self, others: Sequence[ModelObjective]) -> list[Utility] | None:
        """Return the others' utilities, if they and this one are all expectations under their own chances."""
        plain = [
            each.utility
            for each in (self, *others)
            if isinstance(each, ExpectedUtility) and each.outcomes is each.utility.outcomes
        ]
        return plain[1:] if len(plain) > len(others) else None

    def why_inexact(self) -> str | None:
        return self.utility.why_inexact()

    def mean_step_cost(self, n_probes: int) -> float:
        return self.step_cost + self.utility.history_cost(n_probes + len(self.outcomes.installed_rows))

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        scenarios = scenarios if self.n_sampled_means else 1
        return self.utility.memory_bytes(scenarios, probes + len(self.outcomes.installed_rows))

    def subsets(self, group: Selection, max_work: float) -> Floats | None:
        """Value every way in which the probes can land, and then average along one probe's axis at a time."""
        axes = [self._member_axis(row) for row in group]
        for row in self.outcomes.installed_rows:
            outcomes, chances = self.outcomes.choices(row)
            axes.append(_Axis(outcomes, chances[None]))
        n_scenarios = math.prod(len(axis.outcomes) for axis in axes)
        n_readings = len(axes) * self.outcomes.readings.shape[1]
        scenario_work = max(n_readings * (n_readings + self.utility.targets), self.utility.least_value_work)
        if n_scenarios * scenario_work > max_work:
            return None
        grids = np.meshgrid(*(axis.outcomes for axis in axes), indexing="ij")
        landed = np.column_stack([grid.ravel() for grid in grids])
        values = self.utility.values(landed).reshape(grids[0].shape)
        for axis in axes:
            values = np.tensordot(values, axis.chances, (0, 1))
        return values.reshape((2,) * len(group))

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        return min(self._landings.work(n_root, counts), self._shared_tree_work(n_root, counts))

    def tree_values(self, tree: PlanTree) -> list[Floats]:
        n_root = len(tree.root)
        if self._landings.work(n_root, tree.counts) <= self._shared_tree_work(n_root, tree.counts):
            return self._landings.tree_values(tree)
        root = self._certain_outcomes([*self.outcomes.installed_rows, *tree.root])
        landed = np.array([self.outcomes.choices(row)[0][0] for row in tree.candidates], int)
        return self.utility.tree_values(root, landed, tree)

    @cached_property
    def _landings(self) -> Landings:
        return Landings(self.utility, self.outcomes)

    def _shared_tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        if self.n_sampled_means or len(counts) < 2:
            return np.inf
        return self.utility.tree_work(n_root + len(self.outcomes.installed_rows), counts)

    def completion_bound(self, plan: Selection, rest: Selection, more: int) -> float:
        landed = self._certain_outcomes([*self.outcomes.installed_rows, *plan])
        return self.utility.completion_bound(landed, self._certain_outcomes(rest), more)

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        """Return the utility's swaps, if every candidate is certain of one outcome."""
        outcome_of = self.outcomes.chance.indices
        if not self._has_one_outcome_each:
            return None
        table = self.utility.swaps(outcome_of[list(plan)], sampling)
        if table is None or (self.outcomes.is_identity and table.changes.shape[1] == len(outcome_of)):
            return table
        return replace(table, changes=table.changes[:, outcome_of], shares=table.shares[:, outcome_of])

    def linear_terms(self) -> list[MaxScoreTerm] | None:
        has_own_chances = self.outcomes is self.utility.outcomes
        return self.utility.linear_terms() if has_own_chances and not self.outcomes.installed_rows else None

    def submodularity_proof(self) -> str | None:
        """Return the utility's proof: a mean of submodular functions is submodular."""
        return self.utility.submodularity_proof()

    def point_covariance(self) -> Covariance | None:
        return self.utility.point_covariance()

    def background_layer(self) -> LayerSource | None:
        return self.utility.background_layer()

    def plan_layers(self) -> list[LayerSource]:
        return self.utility.plan_layers()

    def thinned(self, plan: Selection, max_targets: int) -> ModelObjective:
        if not self.outcomes.certain[list(plan)].any():
            return self  # sampled scenarios get a seed, with which the utility thins its own targets
        utility = self.utility.thinned(max_targets)
        return self if utility is self.utility else ExpectedUtility(utility)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        return self.utility.value_work(n_probes + len(self.outcomes.installed_rows), max_targets)

    def _within_range(self, value: float) -> float:
        return float(np.clip(value, 0, self.max_value))

    def _certain_outcomes(self, rows: Sequence[int]) -> Ints:
        """Return the outcomes of rows that are certain, less those that never answer."""
        index = np.array(rows, int)
        answering = index[self.outcomes.n_choices[index] > 0]
        return self.outcomes.chance.indices[self.outcomes.chance.indptr[answering]]

    def _member_axis(self, row: int) -> _Axis:
        """Return the axis of a probe that may be out of the plan, and so gives no reading, or in it."""
        outcomes, chances_if_in = self.outcomes.choices(row)
        outcomes = np.append(outcomes[outcomes >= 0], -1)
        chances = np.zeros((2, len(outcomes)))
        chances[0, -1] = 1
        chances[1, : len(chances_if_in)] = chances_if_in
        return _Axis(outcomes, chances)


class _Axis(NamedTuple):
    """One probe in a table of subsets."""

    outcomes: Ints
    chances: Floats  # (cases, outcomes). A member has the cases out and in, and an installed sensor only in.


def _mean_value(utility_state: UtilityState) -> float:
    values = utility_state.values
    return float(values[0] if len(values) == 1 else values.mean())


def _expected_weights(outcomes: Outcomes, weights: Floats) -> tuple[Floats, float]:
    """Return each candidate's expectation of the outcomes' `weights`, and the installed moving sensors' total."""
    by_row = outcomes.chance @ weights
    return by_row[: outcomes.n_candidates], by_row[outcomes.n_candidates :].sum()


@dataclass
class _Draws:
    """The scenarios of a search. A state shares them with its copies."""

    outcomes: Outcomes
    sampling: Sampling

    @cached_property
    def landed(self) -> Ints:
        """(scenarios, candidates): the outcome of every candidate."""
        return np.column_stack([self.of(row) for row in range(self.outcomes.n_candidates)])

    def of(self, row: int) -> Ints:
        return self.outcomes.draw(row, self.sampling)


@dataclass
class _ExpectationState(Screened, Softenable):
    """An expected utility at a plan, on the scenarios of a search.

    On independent scenarios, values and gains are those of the sample mean, which is what a guarantee is about.
    On stratified ones, only the plan's probes are sampled, and a gain is exact in the candidate's own outcome.
    The value then adds up these expected gains, which are far steadier than sampled ones.
    """

    draws: _Draws
    utility_state: UtilityState
    value: float

    def gains(self, candidates: Ints) -> Floats:
        if not len(candidates):
            return np.zeros(0)
        if self.draws.sampling.stratified:
            return self.draws.outcomes.expected(candidates, self._mean_gains)
        return self._sampled_gains(candidates)

    def gain_bounds(self, choices: Ints) -> Floats | None:
        outcomes = self.draws.outcomes
        if not outcomes.certain.all() or not isinstance(self.utility_state, Screened):
            return None
        if outcomes.is_identity:
            return self.utility_state.gain_bounds(choices)
        bounds = self.utility_state.gain_bounds(np.arange(len(outcomes)))
        return None if bounds is None else (outcomes.chance @ bounds)[choices]

    def add(self, candidate: int) -> None:
        if self._adds_up_gains:
            self.value += self._gain(candidate)
        self.utility_state.add(candidate, self.draws.of(candidate))
        if not self._adds_up_gains:
            self.value = _mean_value(self.utility_state)

    def without(self, candidate: int) -> Self:
        other = replace(self, utility_state=self.utility_state.without(candidate))
        if self._adds_up_gains:
            other.value -= other._gain(candidate)
        else:
            other.value = _mean_value(other.utility_state)
        return other

    def softened(self, softness: float) -> Self:
        if not isinstance(self.utility_state, Softenable):
            return self
        utility_state = self.utility_state.softened(softness)
        return replace(self, utility_state=utility_state, value=_mean_value(utility_state))

    @property
    def _adds_up_gains(self) -> bool:
        return self.draws.sampling.stratified and self.draws.sampling.count > 1

    def _gain(self, candidate: int) -> float:
        return float(self.gains(np.array([candidate]))[0])

    def _sampled_gains(self, candidates: Ints) -> Floats:
        """Return the mean over the scenarios of the gain of the outcome that each candidate has there."""
        outcomes, index = np.unique(self.draws.landed[:, candidates], return_inverse=True)
        gains = self.utility_state.gains(np.maximum(outcomes, 0), averaged=False) * (outcomes >= 0)
        return np.take_along_axis(gains, index, axis=1).mean(axis=0)

    def _mean_gains(self, outcomes: Ints) -> Floats:
        return self.utility_state.gains(outcomes, averaged=True)[0]


class _BatchedState(_ExpectationState, Batched):
    """The state of candidates that each have one outcome, under a utility that takes batches."""

    def least_gains(self, gains: Floats, added: int) -> Floats:
        assert isinstance(self.utility_state, Batched)
        outcome_of = self.draws.outcomes.chance.indices
        outcome_gains = np.zeros(len(self.draws.outcomes))
        outcome_gains[outcome_of] = gains
        return self.utility_state.least_gains(outcome_gains, outcome_of[added])[outcome_of]

    def add_batch(self, keys: Sequence[int], choices: Ints) -> None:
        assert isinstance(self.utility_state, Batched)
        if len(choices):
            self.utility_state.add_batch(keys, self.draws.outcomes.chance.indices[choices])
            self.value = _mean_value(self.utility_state)


@dataclass
class _ExpectedCounts:
    """An `OutcomeRelaxation`: a fractional plan x has the expected counts (x, 1 for each installed) @ chance."""

    relaxation: Relaxation
    outcomes: Outcomes
    fractions: Floats | None = None  # the fractional plan that `climb` has reached

    def maximize(self, weights: Floats) -> tuple[float, Floats]:
        by_candidate, installed = _expected_weights(self.outcomes, weights)
        maximum, fractions = self.relaxation.maximize(by_candidate)
        return maximum + installed, self._counts(fractions)

    def most(self, weights: Floats) -> float:
        return _ExpectedCounts(self.relaxation.widest, self.outcomes).maximize(weights)[0]

    def climb(self, slopes: Floats | None) -> Floats:
        if slopes is None or self.fractions is None:
            masses = np.ones(self.outcomes.n_candidates)
        else:
            by_candidate, _ = _expected_weights(self.outcomes, slopes)
            masses = self.fractions * by_candidate
        self.fractions = self.relaxation.balance(masses)
        return self._counts(self.fractions)

    def _counts(self, fractions: Floats) -> Floats:
        installed = np.ones(len(self.outcomes.installed_rows))
        return np.append(fractions, installed) @ self.outcomes.chance
