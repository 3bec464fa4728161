"""Objectives made of objectives: each is a rising, concave function g(f_1, ..., f_n) of its parts' values.

Because g rises, intervals and upper bounds on the parts carry over to it. Because it is concave, it lies below
each of its tangents, so linear bounds on the parts give a linear bound on it.
"""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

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
    Relaxation,
    Sampling,
    Selection,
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
        self.n_sampled_means = sum(part.n_sampled_means for part in parts)
        self.monotone = all(part.monotone for part in parts)
        self.is_steered = any(part.is_steered for part in parts)
        self.has_worst = any(part.has_worst for part in parts)
        self.rounding_tolerance = max(part.rounding_tolerance for part in parts)

    @abstractmethod
    def combine(self, values: Floats) -> Floats:
        """Return g of `values`, whose first axis runs over the parts."""

    @abstractmethod
    def slopes(self, values: Floats) -> Floats:
        """Return a supergradient of g at one value for each part."""

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        return _CompositionState(self, [part.state_at(plan, sampling) for part in self.parts])

    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        values = [part.value(plan, sampling) for part in self.parts]
        table = np.array([[value.estimate, value.low, value.high] for value in values])
        estimate, low, high = self.combine(table).tolist()
        return ValueInterval(estimate, low, high, max(value.samples for value in values))

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield g(p) + g'(p) @ (b(x) - p), where b_i is part i's tightest bound and p_i is b_i's maximum."""
        maxima, bounds = [], []
        for part in self.parts:
            maximum, bound = _tightest_bound(part, plan, relaxation, effort)
            if bound is None:
                return
            maxima.append(maximum)
            bounds.append(bound)
        point = np.maximum(maxima, _LEAST_TANGENT_POINT)
        slopes = self.slopes(point)
        constant = self.combine(point) + slopes @ ([bound.constant for bound in bounds] - point)
        weights = slopes @ np.array([bound.weights for bound in bounds])
        methods = dict.fromkeys(bound.method for bound in bounds)
        yield LinearBound(float(constant), weights, " and ".join(methods))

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
        surrogate = self._with_parts([part.saturated(level) for part in self.parts])
        surrogate.has_worst = False
        return surrogate

    def with_chance(self, chance: csr_array) -> ModelObjective:
        other = self._with_parts([part.with_chance(chance) for part in self.parts])
        other.n_sampled_means = sum(part.n_sampled_means for part in other.parts)
        return other

    def thinned(self, plan: Selection, max_targets: int) -> ModelObjective:
        parts = [part.thinned(plan, max_targets) for part in self.parts]
        unchanged = all(new is old for new, old in zip(parts, self.parts, strict=True))
        return self if unchanged else self._with_parts(parts)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        return sum(part.value_work(n_probes, max_targets) for part in self.parts)

    def _with_parts(self, parts: Sequence[ModelObjective]) -> Composition:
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


class Worst(Composition):
    """min(f_1, ..., f_n)."""

    why_unproved = "the least of submodular objectives need not be submodular"

    def __init__(self, parts: Sequence[ModelObjective]) -> None:
        super().__init__(parts)
        self.has_worst = True

    def combine(self, values: Floats) -> Floats:
        return values.min(axis=0)

    def slopes(self, values: Floats) -> Floats:
        return np.eye(len(values))[values.argmin()]

    def saturated(self, level: float) -> ModelObjective:
        """Return the mean over the parts of min(f_i, c), where c is `level` times the range.

        The least of several values does not rise until all of them do, which leaves greedy blind. This mean
        rises with each, and reaches c just when the least does. Krause, McMahan, Guestrin and Gupta (2008),
        Robust submodular observation selection.
        """
        capped = [Capped(part.saturated(level), level * self.max_value) for part in self.parts]
        return Sum(capped, [1 / len(capped)] * len(capped))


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
            tightest = LinearBound(least, np.zeros_like(bound.weights), "range")
    return least, tightest


@dataclass
class _CompositionState:
    """The states of a composition's parts, kept at one plan."""

    objective: Composition
    parts: list[ObjectiveState]

    @property
    def value(self) -> float:
        return float(self.objective.combine(np.array([part.value for part in self.parts])))

    def gains(self, candidates: Ints) -> Floats:
        after = np.array([part.value + part.gains(candidates) for part in self.parts])
        return self.objective.combine(after) - self.value

    def add(self, candidate: int) -> None:
        for part in self.parts:
            part.add(candidate)

    def without(self, candidate: int) -> _CompositionState:
        return _CompositionState(self.objective, [part.without(candidate) for part in self.parts])
