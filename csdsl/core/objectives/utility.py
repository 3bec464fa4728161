"""The utility of readings: what one scenario is worth, once it is known where every probe has landed.

A utility knows points, outcomes and scenarios, and nothing of sensors or chances. `ExpectedUtility` makes an
objective of it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Protocol

import numpy as np

from csdsl.core.objectives.base import JointSearch
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.plan_tree import PlanTree
from csdsl.core.problem import (
    Effort,
    LinearBound,
    MaxScoreTerm,
    Relaxation,
    Sampling,
    Screened,
    Selection,
    SwapTable,
)
from csdsl.runtime.arrays import Floats, Ints, chunks

if TYPE_CHECKING:
    from csdsl.core.linalg.covariance import Covariance

_BYTES_PER_STEP_ENTRY = 40.0  # a step holds about five arrays of doubles at once
# The entries of a table that are read in the time that one of a kernel is computed.
_LOOKUPS_PER_KERNEL_ENTRY = 10


class UtilityState(Protocol):
    """A utility at a plan, in each scenario of the search."""

    @property
    def values(self) -> Floats:
        """The utility in each scenario."""

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        """Return what each outcome would add: (scenarios, outcomes) or, if `averaged`, (1, outcomes)."""

    def add(self, key: int, landed: Ints) -> None:
        """Add a probe under `key`. `landed` has its outcome in each scenario, or -1."""

    def without(self, key: int) -> UtilityState:
        """Return a new state that lacks the probe added under `key`. This one stays as it is."""


class OutcomeRelaxation(Protocol):
    """The feasible fractional plans, each seen as the expected number of times that every outcome happens."""

    def maximize(self, weights: Floats) -> tuple[float, Floats]:
        """Return an upper bound on weights @ counts, and counts that come near it."""

    def most(self, weights: Floats) -> float:
        """Return an upper bound on weights @ counts over every feasible plan, whatever narrows `maximize`."""

    def climb(self, slopes: Floats | None) -> Floats:
        """Return the counts after one multiplicative step up a concave function. None starts evenly."""


class Utility(ABC):
    """What the readings of one scenario are worth, from 0 to `max_value`.

    A subclass must give `values` and `max_value`. All else has a default that claims nothing about the
    function, so an override only makes the search faster, the certificate tighter or the report richer.
    """

    max_value: float
    # Whether one more reading never lowers the value. Guarantees and bounds rest on this, so it must be claimed.
    monotone: bool = False
    is_rugged: bool = False  # whether one weakest spot sets the value
    # The array entries beside `step_cost` for an outcome that is new to the search.
    first_use_cost: float = 0.0
    targets: int = 1  # the array entries that an exact value touches for each reading
    least_value_work: float = 0.0  # the array entries that it touches even with no reading
    rounding_tolerance: float = 1e-10  # the share of a value that may be rounding error

    def __init__(self, outcomes: Outcomes) -> None:
        self.outcomes = outcomes

    @abstractmethod
    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        """Return the utility of each scenario.

        `landed` is (scenarios, probes) and holds outcomes, with -1 for no reading. It may have no column. It
        leaves out the installed fixed sensors, which `Outcomes.with_installed` adds. Given a `seed`, an unbiased
        estimate from 0 to `max_value` will do.
        """

    def rough_value(self, landed: Ints) -> float:
        """Return the utility of one scenario's outcomes, or anything within about 0.002 of its range."""
        return float(self.values(landed[None])[0])

    # For the search.

    @cached_property
    def step_cost(self) -> float:
        """The array entries that one step of the search touches in each scenario."""
        return float(self.outcomes.readings.size * self.targets)

    def history_cost(self, n_probes: int) -> float:
        """Return what earlier probes add to `step_cost`, as a mean on the way to a plan of so many."""
        return 0.0

    def initial_state(self, sampling: Sampling) -> UtilityState:
        """Return the state with no probe, in `sampling.count` scenarios."""
        return DifferenceState(self, sampling.count, {})

    def why_inexact(self) -> str | None:
        """Return why the state's gains are not differences of `values`, or None if they are."""
        return None

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        """Return roughly the bytes that a search for so many probes needs."""
        return _BYTES_PER_STEP_ENTRY * self.step_cost * scenarios

    def swaps(self, landed: Ints, sampling: Sampling) -> SwapTable | None:
        """Return every swap of one of `landed` for another outcome, if all cost little more than one."""
        return None

    def linear_terms(self) -> list[MaxScoreTerm] | None:
        """Return the terms that it is the sum of, if a linear program can hold them."""
        return None

    # For certificates.

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        """Yield upper bounds on the expected utility, linear in the expected count of each outcome.

        They hold for every plan. `at_plan` gives the state at the plan near which they should be tight.
        """
        yield LinearBound(self.max_value, np.zeros(len(self.outcomes)), "range")

    def chance_bound(
        self, outcomes: Outcomes, plan: Selection, relaxation: Relaxation, effort: Effort
    ) -> LinearBound | None:
        """Return a bound that is linear in the candidates, and allows for the gaps that chance leaves."""
        return None

    def searched_with(self, others: Sequence[Utility]) -> JointSearch | None:
        """Return a joint search of (this, *others) over the candidates, if they have enough in common."""
        return None

    def mixed_with(self, others: Sequence[Utility], shares: Floats) -> Utility | None:
        """Return one utility for shares @ (this, *others), if there is one of the same kind."""
        return None

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        """Return the array entries that `tree_values` takes, or infinity if it has no quicker way than `values`."""
        return np.inf

    def tree_values(self, root: Ints, landed: Ints, tree: PlanTree) -> list[Floats]:
        """Return the utility of every plan, given the outcomes of the root and that of each candidate, or -1."""
        raise NotImplementedError

    def completion_bound(self, landed: Ints, rest: Ints, more: int) -> float:
        """Return an upper bound on the utility of the outcomes `landed` with at most `more` of `rest`."""
        if not self.monotone:
            return self.max_value
        everything = np.concatenate([landed, rest])
        return float(self.values(everything[None])[0])

    # For the verdict.

    def submodularity_proof(self) -> str | None:
        """Return why it is submodular on this data, or None. What holds on any data belongs in the catalog."""
        return None

    def point_covariance(self) -> Covariance | None:
        """Return a covariance that tells which points interact, to guide the search for a counterexample."""
        return None

    # For reports.

    def background_layer(self) -> LayerSource | None:
        """Return the map of what matters at each site, or None if all sites are alike."""
        return None

    def plan_layers(self) -> list[LayerSource]:
        """Return the maps of what a plan achieves."""
        return []

    def thinned(self, max_targets: int) -> Utility:
        """Return an estimate of this utility on a sample of its targets, or itself if that would not help."""
        return self

    def value_work(self, n_probes: int, max_targets: int) -> float:
        """Return the work of one scenario's value, in kernel entries, once thinned to `max_targets`."""
        return n_probes * self.targets / _LOOKUPS_PER_KERNEL_ENTRY


class DifferenceState:
    """The state of any utility: a gain is the value with the outcome less the value without it."""

    def __init__(self, utility: Utility, n_scenarios: int, probes: dict[int, Ints]) -> None:
        self._utility = utility
        self._n_scenarios = n_scenarios
        self._set_probes(probes)

    def _set_probes(self, probes: dict[int, Ints]) -> None:
        self._probes = probes  # by key: the outcome in each scenario
        self._landed = np.array(list(probes.values()), int).reshape(-1, self._n_scenarios).T
        self.values = self._utility.values(self._landed)

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        gains = np.empty((1 if averaged else self._n_scenarios, len(outcomes)))
        for chunk in chunks(len(outcomes), self._landed.size + self._n_scenarios):
            tried = outcomes[chunk]
            # One row for each pair of a scenario and an outcome.
            extended = np.column_stack(
                [np.repeat(self._landed, len(tried), axis=0), np.tile(tried, self._n_scenarios)]
            )
            after = self._utility.values(extended).reshape(self._n_scenarios, len(tried))
            gains[:, chunk] = mean_over_scenarios(after - self.values[:, None], averaged)
        return gains

    def add(self, key: int, landed: Ints) -> None:
        self._set_probes(self._probes | {key: landed})

    def without(self, key: int) -> DifferenceState:
        rest = {other: landed for other, landed in self._probes.items() if other != key}
        return DifferenceState(self._utility, self._n_scenarios, rest)


class SummedState(Screened):
    """The state of a utility that is a sum of parts, such as one for each slot."""

    def __init__(self, parts: list[UtilityState]) -> None:
        self.parts = parts

    @property
    def values(self) -> Floats:
        return reduce(np.add, (part.values for part in self.parts))

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        total = self.parts[0].gains(outcomes, averaged)
        for part in self.parts[1:]:
            total += part.gains(outcomes, averaged)
        return total

    def gain_bounds(self, choices: Ints) -> Floats | None:
        total = np.zeros(len(choices))
        for part in self.parts:
            bounds = part.gain_bounds(choices) if isinstance(part, Screened) else None
            if bounds is None:
                return None
            total += bounds
        return total

    def add(self, key: int, landed: Ints) -> None:
        for part in self.parts:
            part.add(key, landed)

    def without(self, key: int) -> SummedState:
        return SummedState([part.without(key) for part in self.parts])


def mean_over_scenarios(gains: Floats, averaged: bool) -> Floats:
    """Return (scenarios, n) `gains` as they are or, if `averaged`, their mean as one row."""
    return gains.mean(axis=0, keepdims=True) if averaged and len(gains) > 1 else gains
