"""Searching by reach: for coverage by sensors that move or fail, and for sensors that each give many readings.

Let r[o, t], from 0 to 1, be the share of target t that outcome o reaches. If each probe takes its share of what
the others leave, then probes that land independently have the expected value

    F(S) = start + sum_t w_t (1 - prod over i in S of (1 - e[i, t])),    with e = chance @ r.

No scenario is drawn, and all gains are one product with the weight that is left. This is probabilistic coverage.
For coverage it is the objective itself. For other utilities it only steers the search.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.utility import Utility
from csdsl.core.problem import ObjectiveState, Sampling, Selection, SwapTable, ValueInterval
from csdsl.runtime.arrays import Floats, Ints

_GAINS_PER_STEP = 0.1  # the share of a pass over e that a step takes as long as, counted in array entries


class Reach(ABC):
    """The r and w of a utility. They are computed when first asked for, and shared by all chances."""

    is_exact: bool  # whether F is the expected utility itself
    n_targets: int  # at most

    @property
    @abstractmethod
    def start(self) -> float:
        """The value with no probe."""

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """w: what is left to gain at each target."""

    @abstractmethod
    def expected(self, chance: csr_array) -> Floats:
        """Return e, as (rows, targets)."""


class SearchedByReach(ExpectedUtility):
    """An expected utility whose search goes by its `reach`. Its reported value is still the utility's own."""

    draws_scenarios = False

    def __init__(self, utility: Utility, reach: Reach) -> None:
        super().__init__(utility)
        self.reach = reach
        self.is_steered = not reach.is_exact
        self._n_entries = self.outcomes.chance.shape[0] * reach.n_targets
        self.first_use_cost = 0.0
        self.step_cost = _GAINS_PER_STEP * self._n_entries

    def with_chance(self, chance: csr_array) -> SearchedByReach:
        other = SearchedByReach(self.utility, self.reach)
        other._use_chance(chance)
        return other

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        return _ReachState(self._expected, self.reach, (*self.outcomes.installed_rows, *plan))

    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        if not self.reach.is_exact:
            return super().value(plan, sampling)
        rows = [*self.outcomes.installed_rows, *plan]
        expected = self.reach.expected(self.outcomes.chance[rows]).astype(float)
        exact = self._within_range(_ReachState(expected, self.reach, tuple(range(len(rows)))).value)
        return ValueInterval(exact, exact, exact)

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        return None

    def why_inexact(self) -> str | None:
        return (
            None if self.reach.is_exact else "sensors that give many readings are chosen by what they reach"
        )

    def mean_step_cost(self, n_probes: int) -> float:
        return self.step_cost

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return 8.0 * self._n_entries + 4.0 * len(self.outcomes) * self.reach.n_targets

    @cached_property
    def _expected(self) -> Floats:
        return self.reach.expected(self.outcomes.chance)


class _ReachState:
    """F at a plan. It keeps the weight that the plan leaves at each target."""

    def __init__(self, expected: Floats, reach: Reach, rows: Selection) -> None:
        self._expected = expected
        self._reach = reach
        self._rows = rows
        self._left = reach.weights * np.prod(1 - expected[list(rows)], axis=0, dtype=float)

    @property
    def value(self) -> float:
        return self._reach.start + float((self._reach.weights - self._left).sum())

    def gains(self, candidates: Ints) -> Floats:
        left = self._left.astype(self._expected.dtype)
        if 2 * len(candidates) > len(self._expected):  # Gathering most rows would cost more than it saves.
            return (self._expected @ left)[candidates].astype(float)
        return (self._expected[candidates] @ left).astype(float)

    def add(self, candidate: int) -> None:
        self._rows = (*self._rows, candidate)
        self._left = self._left * (1 - self._expected[candidate])

    def without(self, candidate: int) -> _ReachState:
        return _ReachState(self._expected, self._reach, tuple(row for row in self._rows if row != candidate))
