"""What the solvers see: an objective, a feasible set and a goal, over numbered candidates.

A candidate is one possible probe: a pool's sensor, a slot and a copy. Their order breaks ties.
A plan is a set of candidates; as a vector x, it has 1 for each of them and 0 elsewhere.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.constraints.linear import Prices, StackedRows
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.core.goals import Goal, Incumbent, Maximize
from csdsl.core.plan_tree import PlanTree
from csdsl.runtime.arrays import Bools, Floats, Ints

# The candidates of a plan, in the order in which they were chosen.
Selection = tuple[int, ...]

_WORK_PER_PROBE = 20_000.0  # kernel entries: a guess, on the slow side, at a value of which nothing is known


class Stream(IntEnum):
    """Independent sources of random numbers under one seed."""

    SEARCH = 0  # the scenarios on which a plan is chosen
    PROOF = 1  # those on which it is shown to keep its factor
    BASELINE = 2  # random plans
    SPECTRUM = 3  # the vectors with which a bound samples a spectrum
    VALUE = 100  # the scenarios of the reported value; attempts at a target use those after it


T = TypeVar("T")


@dataclass(frozen=True)
class Effort:
    """What a certificate may spend."""

    work: float  # in array entries, of which a core passes over about a thousand million in a second
    is_thorough: bool = False  # `certify = true`, and not `auto`
    delta: float = 0.0  # the chance that a bound may be false; at 0, none rests on sampling
    seed: int = 0
    # A certificate may ask for bounds at several amounts of spending, which rest on the same dear parts.
    _parts: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    def once(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Return a part of a bound, and keep it for the other bounds of this certificate."""
        if key not in self._parts:
            self._parts[key] = work_out()
        return self._parts[key]

    def shared(self, n_ways: int) -> Effort:
        """Return the effort for one of so many bounds."""
        return replace(self, work=self.work / n_ways, delta=self.delta / n_ways)


@dataclass(frozen=True)
class Sampling:
    """Which scenarios to draw. Draws are keyed by seed, stream and candidate, so all plans meet the same ones."""

    count: int = 1
    seed: int = 0
    stream: int = Stream.SEARCH
    stratified: bool = False  # only for choosing a plan: Hoeffding's inequality needs independent draws
    precise: bool = False  # a guarantee or a bound rests on the gains, so they must not be approximated
    # The chance that the interval of each sampled mean may miss; at 0 it is the whole range.
    delta: float = 0.0
    # If scenarios are dear, a value may take fewer, once its interval is within this share of the range of it.
    tolerance: float = 0.0
    rough: bool = False  # a value is for a comparison of days, and may be off by about 0.002 of the range


@dataclass(frozen=True)
class ValueInterval:
    """A plan's value with its confidence interval. An exact value has no samples and no width."""

    estimate: float
    low: float
    high: float
    samples: int = 0


@dataclass(frozen=True)
class LinearBound:
    """The statement that no feasible plan x has a value above constant + weights @ x."""

    constant: float
    weights: Floats
    method: str  # how it was found, as the certificate prints it
    is_sampled: bool = False  # it may be false, with the chance that its `Effort` allowed
    is_rough: bool = False  # a thorough effort would use a better method


@dataclass(frozen=True)
class MaxScoreTerm:
    """A facility-location term: a constant, plus the sum over targets of the best score among the rows read."""

    scores: csr_array  # (targets, rows), none negative
    chance: csr_array  # (candidates, rows), 1 where the candidate reads the row
    constant: float


@dataclass(frozen=True)
class SwapTable:
    """The effect of every swap of one probe of a plan for one candidate."""

    value: float  # of the plan as it is
    changes: Floats  # (probes, candidates), the change in value
    losses: Floats  # (probes,), the value lost by dropping the probe
    # (probes, candidates), how far the probe stands in for the candidate; about 1 for its twin
    shares: Floats
    coupling: Floats  # (probes, probes), how far two probes stand in for each other, from 0 to 1


class Relaxation(Protocol):
    """The feasible set widened to fractional plans, with each entry of x between 0 and 1."""

    size: int  # the number of candidates

    def maximize(self, weights: Floats) -> tuple[float, Floats]:
        """Return an upper bound on weights @ x, and an x that comes near it."""

    @property
    def widest(self) -> Relaxation:
        """The relaxation from before any call of `within`, which holds every feasible plan."""

    def within(self, cost: float) -> Relaxation:
        """Return the relaxation with one more budget, on all probes."""

    def balance(self, masses: Floats) -> Floats:
        """Return roughly the x that maximizes masses @ log(x). It may be slightly infeasible."""


class ObjectiveState(Protocol):
    """An objective at one plan, on the scenarios of the search."""

    @property
    def value(self) -> float:
        """The plan's mean value over the scenarios."""

    def gains(self, candidates: Ints) -> Floats:
        """Return what each of these candidates would add to the value."""

    def add(self, candidate: int) -> None:
        """Add a candidate to the plan, in place."""

    def without(self, candidate: int) -> ObjectiveState:
        """Return a new state for the plan without this candidate. This state stays as it is."""


class PartsState(Protocol):
    """Several objectives at one plan. The first axis of each array runs over them."""

    @property
    def values(self) -> Floats:
        """The value of each."""

    def gains(self, candidates: Ints) -> Floats:
        """Return what each candidate would add to each."""

    def add(self, candidate: int) -> None:
        """Add a candidate to the plan, in place."""

    def without(self, candidate: int) -> PartsState:
        """Return a new state for the plan without this candidate. This state stays as it is."""


class Screened(ABC):
    """A state that may be able to bound its gains for much less than it takes to compute them."""

    @abstractmethod
    def gain_bounds(self, choices: Ints) -> Floats | None:
        """Return an upper bound on each of these gains, or None if no cheap one is at hand."""


class Batched(ABC):
    """A state to which many choices are added at once for little more than one."""

    @abstractmethod
    def least_gains(self, gains: Floats, added: int) -> Floats:
        """Return about the least that would be left of the `gains` of all choices, were this one added."""

    @abstractmethod
    def add_batch(self, keys: Sequence[int], choices: Ints) -> None:
        """Add these choices, each under its key."""


class Softenable(ABC):
    """A state of an objective that holds a least of several values, which does not rise until all of them do."""

    @abstractmethod
    def softened(self, softness: float) -> Self:
        """Return this state as one in which values that are about this near to the least count too.

        A softness of 0 gives the search's own state. Once a probe is added to one of the two, the other is spent.
        """


class Objective(ABC):
    """A function of plans to be maximized, between 0 and `max_value` in every scenario.

    The methods that are not abstract are optional: they let a solver do better or faster.
    """

    max_value: float
    step_cost: float  # the array entries that one greedy step touches in each scenario
    # The array entries that a step takes besides, for a candidate that no step has added before.
    first_use_cost: float = 0.0
    n_parts: int = 1  # how many states a step updates
    n_sampled_means: int = 0  # how many separately sampled means it is made of; 0 when nothing is random
    monotone: bool = False  # it is known that no probe lowers the value
    additive: bool = True  # it is a plain mean over scenarios, so Hoeffding's inequality covers it whole
    rounding_tolerance: float = 1e-10  # the share of a value that may be rounding error
    is_steered: bool = False  # the search's values are those of a stand-in, and may be well off its own
    draws_scenarios: bool = True  # if not, a step costs the same however many scenarios a search asks for
    is_rugged: bool = False  # its value is set by one weakest spot, so single swaps soon stall
    has_worst: bool = False  # it, or a part of it, is the least of several objectives

    @property
    def has_rough_gains(self) -> bool:
        """Whether probes land by chance, and the search's gains are from a few scenarios or a stand-in."""
        return self.n_sampled_means > 0 and (self.draws_scenarios or self.is_steered)

    @abstractmethod
    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        """Return the state from which a search goes on at this plan."""

    @abstractmethod
    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        """Return the value as the model is written, with none of the search's approximations."""

    @abstractmethod
    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield bounds that hold on every feasible plan, and are tight near this one."""

    def why_inexact(self) -> str | None:
        """Return why the gains of the search are not those of the objective, or None if they are."""
        return None

    def mean_step_cost(self, n_probes: int) -> float:
        """Return the mean `step_cost` on the way to a plan of so many probes."""
        return self.step_cost

    def value_work(self, n_probes: int, max_targets: int) -> float:
        """Return the work of one scenario's value, in kernel entries, once thinned to `max_targets`."""
        return _WORK_PER_PROBE * n_probes

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        """Return roughly the bytes that a search for this many probes needs."""
        bytes_per_entry = 40.0  # a few arrays of doubles
        return bytes_per_entry * self.step_cost * scenarios

    def subsets(self, group: Selection, max_work: float) -> Floats | None:
        """Return the exact value of every subset, with an axis (out, in) for each member; None past `max_work`."""
        return None

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        """Return the array entries that `tree_values` takes, for a root of so many probes and these level counts."""
        return np.inf

    def tree_values(self, tree: PlanTree) -> list[Floats] | None:
        """Return the exact value of every plan, level by level, or None if that cannot be had."""
        return None

    def completion_bound(self, plan: Selection, rest: Selection, more: int) -> float:
        """Return an upper bound on the value of `plan` with at most `more` of `rest`, when nothing is random."""
        return self.max_value

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        """Return the effect of every swap, or None unless all of them together cost little more than one."""
        return None

    def weakest_of(self, plan: Selection, sampling: Sampling) -> PartsState | None:
        """Return the state of the objectives that it is the least of, if it is that."""
        return None

    def linear_terms(self) -> list[MaxScoreTerm] | None:
        """Return the terms that it is the sum of, if it is such a sum and small enough for a linear program."""
        return None

    def saturated(self, level: float) -> Objective:
        """Return the surrogate that SATURATE maximizes in its place.

        Each least of several objectives becomes the mean of its parts, capped at `level` times its range.
        """
        return self


@dataclass(frozen=True)
class LinearProgram:
    """The set lower <= matrix @ x <= upper, 0 <= x <= variable_bounds. The first variables are the candidates."""

    matrix: csr_array
    lower: Floats
    upper: Floats
    variable_bounds: Floats
    cost: Floats  # a plan costs cost @ x


class CheckedPlans(NamedTuple):
    """What the constraints say of many plans. Each array has an entry for each plan."""

    keep_maximums: Bools
    meet_minimums: Bools
    costs: Floats


class FeasibleSet(Protocol):
    """The plans that meet the constraints, and what they cost.

    A maximum (a cap, a budget or a spacing) that a plan keeps is kept by all its subsets, so a search checks
    maximums step by step. For minimum counts it carries a *reserve*: probes that would complete the plan.
    """

    size: int  # the number of candidates
    usable: Bools  # the candidates that keep every maximum when chosen alone
    budgeted: Bools  # the candidates whose price counts towards a budget
    required: Selection  # candidates that are in every feasible plan
    max_size: int  # no feasible plan is larger
    has_minimums: bool
    has_remainders: bool  # whether `remainder` keeps every constraint
    counts: StackedRows  # the caps and the minimums
    pricing: Prices
    spacings: Sequence[MinimumSpacing]

    @property
    def free_size(self) -> int:
        """A number of usable candidates that keep every maximum, whichever they are."""

    @property
    def reserve(self) -> Selection | None:
        """The `completion` of the required probes, or None if no plan is feasible."""

    @property
    def unspaced(self) -> FeasibleSet:
        """The plans that meet every constraint but the spacings."""

    def remainder(self, plan: Selection, candidates: Ints) -> FeasibleSet:
        """Return the ways to extend a plan by some of these other candidates, numbered anew."""

    def allowed(self, plan: Selection) -> Bools:
        """Return which candidates could join the plan without passing a maximum."""

    def completing(self, plan: Selection) -> Bools:
        """Return which candidates would, by joining the plan, leave no minimum unmet."""

    def prices(self, plan: Selection) -> Floats:
        """Return what each candidate would add to the plan's cost."""

    def cost(self, plan: Selection) -> float:
        """Return the plan's cost, whether or not a budget counts it."""

    def spendable(self, plan: Selection) -> Floats:
        """Return, for each candidate, the least that the plan leaves of any budget which counts it."""

    def crowding(self, allowed: Bools) -> Floats:
        """Return, for each candidate, about 1 plus the number of allowed sensors that its spacing rules out."""

    def blockers(self, plan: Selection, candidate: int) -> Bools:
        """Return which of the plan's probes are too near to the candidate or, if none is, share a full cap with it."""

    def feasible(self, plan: Selection) -> bool:
        """Return whether the plan meets every constraint."""

    def check_many(self, plans: Ints) -> CheckedPlans:
        """Check (plans, probes) at once. Without its last probe, each must be known to keep the spacing."""

    def trimmed(self, plan: Selection, reserve: Selection) -> Selection:
        """Return the part of `reserve` that the plan still needs to meet the minimums."""

    def quick_completion(self, plan: Selection) -> Selection | None:
        """Return candidates that make the plan feasible, if a heuristic finds some. None proves nothing."""

    def completion(
        self, plan: Selection, weights: Floats | None = None, reserve: Selection = ()
    ) -> Selection | None:
        """Return cheap candidates that make the plan feasible, or None if there are none.

        Given `weights`, and a `reserve` that is known to do, return candidates of large weight instead.
        """

    def program(self, integral: bool) -> LinearProgram:
        """Return the constraints as a program: an exact one for whole numbers, or else one without spacing."""


@dataclass(frozen=True)
class Problem:
    """An objective, the plans to choose from, and the goal that ranks them."""

    objective: Objective
    feasible_set: FeasibleSet
    goal: Goal = field(default_factory=Maximize)
    submodular: bool = False  # proved for the gains that the search sees

    @property
    def max_value(self) -> float:
        """An upper bound on the value of any plan."""
        return self.objective.max_value

    @cached_property
    def max_cost(self) -> float:
        """The cost of all usable candidates together."""
        return self.feasible_set.cost(tuple(np.flatnonzero(self.feasible_set.usable).tolist()))

    def rounding_error(self, value: float) -> float:
        """Return how much of this value may be rounding error.

        A monotone value is a sum of gains, so its error follows its own size. The range would be a poor
        guide, since most of it may be out of every plan's reach.
        """
        magnitude = abs(value) if self.objective.monotone else self.max_value
        return self.objective.rounding_tolerance * magnitude

    def reaches_target(self, value: float) -> bool:
        """Return whether this value reaches the target, up to rounding. True if the goal has no target."""
        return bool(self.goal.reaches(value, self))

    def incumbent(self, plan: Selection, value: float) -> Incumbent:
        """Return the record of a plan that keeps every maximum and has this value."""
        feasible_set = self.feasible_set
        meets_minimums = not feasible_set.has_minimums or feasible_set.feasible(plan)
        return Incumbent(plan, value, feasible_set.cost(plan), meets_minimums)

    def exact_incumbent(self, plan: Selection) -> Incumbent:
        """Return the record of a plan with its exact value. Nothing in the objective may be random."""
        return self.incumbent(plan, self.objective.value(plan, Sampling()).estimate)

    def level(self, incumbent: Incumbent) -> float:
        """Return the number that the goal maximizes."""
        return self.goal.level(incumbent, self)

    def better(self, new: Incumbent, old: Incumbent) -> bool:
        """Return whether `new` beats `old` by more than rounding."""
        return self.goal.better(new, old, self)

    def best_of(self, old: Incumbent, new: Incumbent) -> Incumbent:
        """Return the better of two plans. A tie goes to the old one."""
        return new if self.better(new, old) else old
