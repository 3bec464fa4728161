"""Searching by reach: for coverage by sensors that move or fail, and for sensors that each give many readings.

Let r[o, t], from 0 to 1, be the share of target t that outcome o reaches. If each probe takes its share of what
the others leave, then probes that land independently have the expected value

    F(S) = start + sum_t w_t (1 - prod over i in S of (1 - e[i, t])),    with e = chance @ r.

No scenario is drawn, and all gains are one product with the weight that is left. This is probabilistic coverage.
For coverage it is the objective itself. For other utilities it only steers the search.
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.utility import Utility
from csdsl.core.problem import (
    Effort,
    LinearBound,
    ObjectiveState,
    Relaxation,
    Sampling,
    Selection,
    SwapTable,
    ValueInterval,
)
from csdsl.runtime.arrays import Floats, Ints

_GAINS_PER_STEP = 0.1  # the share of a pass over e that a step takes as long as, counted in array entries
_SURE_CHANCE = 0.999  # From here on a tangent is too steep to bound anything.
_CLIMBING_STEPS = 60
_BOUND_MARGIN = 1e-9  # for rounding
_LEAST_MISS = 1e-30  # stands in for no chance of a miss, which has no logarithm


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
    def expected(self, chance: csr_array) -> Floats | csr_array:
        """Return e, as (rows, targets)."""

    def n_entries(self, chance: csr_array) -> float:
        """Return the size of e, or that of a dense array that takes as long to read."""
        return chance.shape[0] * self.n_targets


class SearchedByReach(ExpectedUtility):
    """An expected utility whose search goes by its `reach`. Its reported value is still the utility's own."""

    draws_scenarios = False

    def __init__(self, utility: Utility, reach: Reach) -> None:
        super().__init__(utility)
        self.reach = reach
        self.is_steered = not reach.is_exact
        self._n_entries = reach.n_entries(self.outcomes.chance)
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

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield the utility's bounds and, if F is exact and no probe is sure of a target, a tangent."""
        yield from super().bounds(plan, relaxation, effort)
        if self.reach.is_exact and 0 < csr_array(self._expected).data.max(initial=0) < _SURE_CHANCE:
            yield self._tangent(relaxation)

    def _tangent(self, relaxation: Relaxation) -> LinearBound:
        """Return a tangent near the best fractional plan x. Any tangent of a concave function is a bound.

        With the hazards a = -ln(1 - e), F is start + w @ (1 - exp(-x @ a)), which is concave in x.
        """
        n_candidates = self.outcomes.n_candidates
        hazards = csr_array(self._expected[:n_candidates], copy=True)
        hazards.data = -np.log1p(-hazards.data)
        installed = _ReachState(self._expected, self.reach, tuple(self.outcomes.installed_rows))
        masses = np.ones(n_candidates)
        for _ in range(_CLIMBING_STEPS):
            fractions = relaxation.balance(masses)
            exposures = fractions @ hazards
            left = installed.left * np.exp(-exposures)
            slopes = hazards @ left
            # Slopes fall exponentially with the exposure, so a full step would overshoot where that is high.
            masses = fractions * slopes ** (1 / max(1, exposures.mean()))
        value = installed.value + (installed.left - left).sum()
        return LinearBound(value - slopes @ fractions + _BOUND_MARGIN, slopes, "tangent")

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        return None

    def why_inexact(self) -> str | None:
        return (
            None if self.reach.is_exact else "sensors that give many readings are chosen by what they reach"
        )

    def mean_step_cost(self, n_probes: int) -> float:
        return self.step_cost

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return 8.0 * self._n_entries + 4.0 * self.reach.n_entries(eye_array(len(self.outcomes), format="csr"))

    @cached_property
    def _expected(self) -> Floats | csr_array:
        return self.reach.expected(self.outcomes.chance)


class _ReachState:
    """F at a plan. It keeps the weight that the plan leaves at each target, and the logarithm of that share."""

    def __init__(self, expected: Floats | csr_array, reach: Reach, rows: Selection) -> None:
        self._expected = expected
        self._reach = reach
        self._set_log_shares(sum(map(self._log_misses, rows), np.zeros(expected.shape[1])))

    @property
    def value(self) -> float:
        return self._reach.start + float((self._reach.weights - self.left).sum())

    def gains(self, candidates: Ints) -> Floats:
        left = self.left.astype(self._expected.dtype)
        if (
            2 * len(candidates) > self._expected.shape[0]
        ):  # Gathering most rows would cost more than it saves.
            return (self._expected @ left)[candidates].astype(float)
        return (self._expected[candidates] @ left).astype(float)

    def add(self, candidate: int) -> None:
        self._set_log_shares(self._log_shares + self._log_misses(candidate))

    def without(self, candidate: int) -> _ReachState:
        other = copy.copy(self)
        other._set_log_shares(self._log_shares - self._log_misses(candidate))
        return other

    def _set_log_shares(self, log_shares: Floats) -> None:
        self._log_shares = log_shares
        self.left = self._reach.weights * np.exp(log_shares)

    def _log_misses(self, row: int) -> Floats:
        """Return ln(1 - e) of one row."""
        expected = self._expected
        if isinstance(expected, np.ndarray):
            return _log_of_rest(expected[row])
        entries = slice(*expected.indptr[row : row + 2])
        logarithms = np.zeros(expected.shape[1])
        logarithms[expected.indices[entries]] = _log_of_rest(expected.data[entries])
        return logarithms


def _log_of_rest(chances: Floats) -> Floats:
    return np.log(np.maximum(1 - chances.astype(float), _LEAST_MISS))
