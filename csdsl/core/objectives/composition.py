"""Objectives made of objectives: each is a rising, concave function g(f_1, ..., f_n) of its parts' values.

Because g rises, intervals and upper bounds on the parts carry over to it. Because it is concave, it lies below
each of its tangents, so linear bounds on the parts give a linear bound on it.
"""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.base import ModelObjective
from csdsl.core.plan_tree import PlanTree
from csdsl.core.problem import (
    Effort,
    LinearBound,
    MaxScoreTerm,
    Objective,
    ObjectiveState,
    PartsState,
    Relaxation,
    Sampling,
    Selection,
    Softenable,
    SwapTable,
    ValueInterval,
)
from csdsl.runtime.arrays import Floats, Ints

_LEAST_TANGENT_POINT = 1e-12  # a square root has no tangent at 0


class Composition(ModelObjective):
    """A rising, concave function of other objectives."""

    additive = False

    def __init__(self, parts: Sequence[ModelObjective]) -> None:
        self.parts = parts
        self.max_value = float(self.combine(np.array([part.max_value for part in parts])))
        self.step_cost = sum(part.step_cost for part in parts)
        self.first_use_cost = sum(part.first_use_cost for part in parts)
        self.n_parts = sum(part.n_parts for part in parts)
        self.is_rugged = any(part.is_rugged for part in parts)
        self.n_sampled_means = sum(part.n_sampled_means for part in parts)
        self.monotone = all(part.monotone for part in parts)
        self.is_steered = any(part.is_steered for part in parts)
        self.draws_scenarios = any(part.draws_scenarios for part in parts)
        self.has_worst = any(part.has_worst for part in parts)
        self.rounding_tolerance = max(part.rounding_tolerance for part in parts)

    @abstractmethod
    def combine(self, values: Floats) -> Floats:
        """Return g of `values`, whose first axis runs over the parts."""

    @abstractmethod
    def slopes(self, values: Floats) -> Floats:
        """Return a supergradient of g at one value for each part."""

    def combine_softly(self, values: Floats, softness: float) -> Floats:
        """Return a stand-in for g that has no plateau."""
        return self.combine(values)

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        return _CompositionState(self, self.parts_at(plan, sampling))

    def parts_at(self, plan: Selection, sampling: Sampling) -> PartsState:
        """Return the state of the parts at a plan."""
        return _SeparateStates([part.state_at(plan, sampling) for part in self.parts])

    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        values = [part.value(plan, sampling) for part in self.parts]
        table = np.array([[value.estimate, value.low, value.high] for value in values])
        estimate, low, high = self.combine(table).tolist()
        return ValueInterval(estimate, low, high, max(value.samples for value in values))

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield g(p) + g'(p) @ (b(x) - p), where b_i is part i's tightest bound and p_i is b_i's maximum."""
        maxima, bounds = [], []
        for part in self.parts:
            maximum, bound = _tightest_bound(part, plan, relaxation, effort.shared(len(self.parts)))
            if bound is None:
                return
            maxima.append(maximum)
            bounds.append(bound)
        point = np.maximum(maxima, _LEAST_TANGENT_POINT)
        slopes = self.slopes(point)
        constant = self.combine(point) + slopes @ ([bound.constant for bound in bounds] - point)
        yield LinearBound(
            constant=float(constant),
            weights=slopes @ np.array([bound.weights for bound in bounds]),
            method=" and ".join(dict.fromkeys(bound.method for bound in bounds)),
            is_sampled=any(bound.is_sampled for bound in bounds),
            is_rough=any(bound.is_rough for bound in bounds),
        )

    def why_inexact(self) -> str | None:
        return next(filter(None, (part.why_inexact() for part in self.parts)), None)

    def mean_step_cost(self, n_probes: int) -> float:
        return sum(part.mean_step_cost(n_probes) for part in self.parts)

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return sum(part.memory_bytes(scenarios, probes) for part in self.parts)

    def subsets(self, group: Selection, max_work: float) -> Floats | None:
        tables = [part.subsets(group, max_work / len(self.parts)) for part in self.parts]
        if any(table is None for table in tables):
            return None
        return self.combine(np.array(tables))

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        return sum(part.tree_work(n_root, counts) for part in self.parts)

    def tree_values(self, tree: PlanTree) -> list[Floats] | None:
        by_part = []
        for part in self.parts:
            if (values := part.tree_values(tree)) is None:
                return None
            by_part.append(values)
        return [self.combine(np.array(level)) for level in zip(*by_part, strict=True)]

    def completion_bound(self, plan: Selection, rest: Selection, more: int) -> float:
        bounds = [part.completion_bound(plan, rest, more) for part in self.parts]
        return float(self.combine(np.array(bounds)))

    def submodularity_proof(self) -> str | None:
        if len(self.parts) == 1 and self.monotone:
            return "a rising, concave function of a monotone submodular objective"
        return None

    def saturated(self, level: float) -> ModelObjective:
        surrogate = self.with_parts([part.saturated(level) for part in self.parts])
        surrogate.has_worst = False
        return surrogate

    def with_chance(self, chance: csr_array) -> ModelObjective:
        other = self.with_parts([part.with_chance(chance) for part in self.parts])
        other.n_sampled_means = sum(part.n_sampled_means for part in other.parts)
        return other

    def thinned(self, plan: Selection, max_targets: int) -> ModelObjective:
        parts = [part.thinned(plan, max_targets) for part in self.parts]
        unchanged = all(new is old for new, old in zip(parts, self.parts, strict=True))
        return self if unchanged else self.with_parts(parts)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        return sum(part.value_work(n_probes, max_targets) for part in self.parts)

    def with_parts(self, parts: Sequence[ModelObjective]) -> Composition:
        """Return the same function, with the same range, of parts that stand in for its own."""
        other = copy.copy(self)
        other.parts = parts
        return other


class Sum(Composition):
    """constant + weights @ f, with no negative weight."""

    def __init__(
        self, parts: Sequence[ModelObjective], weights: Sequence[float], constant: float = 0.0
    ) -> None:
        self.weights = np.array(weights, float)
        self.constant = constant
        super().__init__(parts)
        self.additive = all(part.additive for part in parts)

    def combine(self, values: Floats) -> Floats:
        return self.constant + np.tensordot(self.weights, values, 1)

    def slopes(self, values: Floats) -> Floats:
        return self.weights

    def submodularity_proof(self) -> str:
        return "a non-negative sum of submodular objectives"

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        """Return the weighted sum of the parts' tables. The part with most to lose says which probes interact."""
        tables = []
        for part in self.parts:
            if (table := part.swaps(plan, sampling)) is None:
                return None
            tables.append(table)
        losses = self.weights[:, None] * np.array([table.losses for table in tables])
        changes = np.zeros_like(tables[0].changes)
        for weight, table in zip(self.weights.tolist(), tables, strict=True):
            changes += weight * table.changes
        value = float(self.combine(np.array([table.value for table in tables])))
        heaviest = tables[losses.sum(axis=1).argmax()]
        return replace(heaviest, value=value, changes=changes, losses=losses.sum(axis=0))

    def linear_terms(self) -> list[MaxScoreTerm] | None:
        weighted: list[MaxScoreTerm] = []
        for weight, part in zip(self.weights, self.parts, strict=True):
            terms = part.linear_terms()
            if terms is None:
                return None
            for term in terms:
                weighted.append(replace(term, scores=term.scores * weight, constant=term.constant * weight))
        first, *others = weighted
        return [replace(first, constant=first.constant + self.constant), *others]


class Capped(Composition):
    """min(f, limit)."""

    def __init__(self, part: ModelObjective, limit: float) -> None:
        self.limit = limit
        super().__init__([part])

    def combine(self, values: Floats) -> Floats:
        return np.minimum(values[0], self.limit)

    def slopes(self, values: Floats) -> Floats:
        return (values < self.limit).astype(float)


class SquareRoot(Composition):
    """sqrt(f), of one part."""

    def combine(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values[0], 0))

    def slopes(self, values: Floats) -> Floats:
        return 0.5 / np.sqrt(values)


class Logarithm(Composition):
    """ln(1 + f), of one part."""

    def combine(self, values: Floats) -> Floats:
        return np.log1p(np.maximum(values[0], 0))

    def slopes(self, values: Floats) -> Floats:
        return 1 / (1 + values)


def _tightest_bound(
    objective: Objective, plan: Selection, relaxation: Relaxation, effort: Effort
) -> tuple[float, LinearBound | None]:
    """Return the least of the maxima of an objective's bounds over the relaxation, and the bound that has it."""
    least, tightest = np.inf, None
    for bound in objective.bounds(plan, relaxation, effort):
        maximum = bound.constant + relaxation.maximize(bound.weights)[0]
        if maximum < least:
            least, tightest = maximum, bound
        if objective.max_value < least:
            least = objective.max_value
            tightest = LinearBound(least, np.zeros_like(bound.weights), "range", is_rough=bound.is_rough)
    return least, tightest


@dataclass
class _SeparateStates:
    """A `PartsState` in which each part has its own."""

    states: list[ObjectiveState]

    @property
    def values(self) -> Floats:
        return np.array([state.value for state in self.states])

    def gains(self, candidates: Ints) -> Floats:
        return np.array([state.gains(candidates) for state in self.states])

    def add(self, candidate: int) -> None:
        for state in self.states:
            state.add(candidate)

    def without(self, candidate: int) -> _SeparateStates:
        return _SeparateStates([state.without(candidate) for state in self.states])

    def softened(self, softness: float) -> _SeparateStates:
        return _SeparateStates(
            [state.softened(softness) if isinstance(state, Softenable) else state for state in self.states]
        )


@dataclass
class _CompositionState(Softenable):
    """A composition at a plan."""

    objective: Composition
    parts: PartsState
    softness: float = 0.0

    @property
    def value(self) -> float:
        return float(self.objective.combine_softly(self.parts.values, self.softness))

    def gains(self, candidates: Ints) -> Floats:
        after = self.parts.values[:, None] + self.parts.gains(candidates)
        return self.objective.combine_softly(after, self.softness) - self.value

    def add(self, candidate: int) -> None:
        self.parts.add(candidate)

    def without(self, candidate: int) -> _CompositionState:
        return replace(self, parts=self.parts.without(candidate))

    def softened(self, softness: float) -> Self:
        parts = self.parts.softened(softness) if isinstance(self.parts, _SeparateStates) else self.parts
        return replace(self, parts=parts, softness=softness)
