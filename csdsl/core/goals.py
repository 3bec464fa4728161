"""What makes one plan better than another: more value net of cost, or a cheaper way to a target.

A plan's *level* is the number that its goal maximizes: value - cost_weight * cost for `Maximize`, and minus
the cost for `Cover`. A plan that misses the target or a minimum count has level -inf. Upper bounds are on
the level, so one kind of certificate serves both goals.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from csdsl.runtime.arrays import Bools, Floats

# Two costs that differ by at most this share are equal: the order of a sum must not decide between plans.
_COST_TOLERANCE = 1e-13


@dataclass(frozen=True)
class Incumbent:
    """A plan that keeps every maximum, with what a goal needs to rank it."""

    plan: tuple[int, ...]
    value: float
    cost: float
    meets_minimums: bool = True


class Scale(Protocol):
    """How large the values and costs of a problem are. A `Problem` is one."""

    @property
    def max_value(self) -> float:
        """An upper bound on the value of any plan."""

    @property
    def max_cost(self) -> float:
        """An upper bound on the cost of any plan."""

    def rounding_error(self, value: float) -> float:
        """Return how much of this value may be rounding error."""


class LinearGoal(NamedTuple):
    """A goal in a linear program: maximize value_weight * value - cost_weight * cost, with value >= min_value."""

    value_weight: float
    cost_weight: float
    min_value: float


class Goal(ABC):
    """An order on plans by their value and cost."""

    cost_weight: float = 0.0  # the value that a probe must gain for each unit of its price, to be taken
    # A certificate fits its bounds to plans that spend these multiples of what the plan in hand does.
    spending_multiples: ClassVar[tuple[float, ...]]

    @property
    @abstractmethod
    def priced(self) -> bool:
        """Whether cost counts in the goal, and not only in budgets."""

    @property
    @abstractmethod
    def linear_form(self) -> LinearGoal:
        """The level and the target, as a linear program needs them."""

    @abstractmethod
    def reaches(self, values: Floats | float, scale: Scale) -> Bools | bool:
        """Return whether these values reach the target, up to rounding. Without a target, all do."""

    @abstractmethod
    def shortfall(self, value: float, scale: Scale) -> float:
        """Return how much more value would be of any use."""

    @abstractmethod
    def level(self, incumbent: Incumbent, scale: Scale) -> float:
        """Return the number that the goal maximizes."""

    @abstractmethod
    def better(self, new: Incumbent, old: Incumbent, scale: Scale) -> bool:
        """Return whether `new` beats `old` by more than rounding."""

    @abstractmethod
    def key(self, value: float, cost: float, gains: Floats, prices: Floats, scale: Scale) -> Floats:
        """Return a sort key, the larger the better, for each way to add one probe to a plan.

        The plan has this value and cost. The key never falls as a gain rises, as lazy evaluation requires.
        """

    @abstractmethod
    def prohibitive_price(self, known: Incumbent, scale: Scale) -> float:
        """Return a price from which on a probe is in no plan that beats `known`, or 0 if prices do not count."""

    @abstractmethod
    def useful_cost(self, known: Incumbent, scale: Scale) -> float:
        """Return a cost that no plan exceeds which beats `known` in level. It is infinite if prices do not count."""

    @abstractmethod
    def least_winning_value(self, known: Incumbent, scale: Scale) -> float:
        """Return a value that every plan has which beats `known`."""

    @abstractmethod
    def gap_unit(self, best: Incumbent, scale: Scale) -> float:
        """Return what a relative gap between a level and its bound is a share of."""

    @abstractmethod
    def first_saturation_share(self, scale: Scale) -> float:
        """Return the share of the range of values at which SATURATE starts its bisection."""


@dataclass(frozen=True)
class Maximize(Goal):
    """Maximize value - cost_weight * cost."""

    cost_weight: float = 0.0
    spending_multiples = (1.0, 1.5)

    @property
    def priced(self) -> bool:
        return self.cost_weight > 0

    @property
    def linear_form(self) -> LinearGoal:
        return LinearGoal(value_weight=1.0, cost_weight=self.cost_weight, min_value=-np.inf)

    def reaches(self, values: Floats | float, scale: Scale) -> Bools | bool:
        return np.full(np.shape(values), True)

    def shortfall(self, value: float, scale: Scale) -> float:
        return np.inf

    def level(self, incumbent: Incumbent, scale: Scale) -> float:
        if not incumbent.meets_minimums:
            return -np.inf
        return float(incumbent.value - self.cost_weight * incumbent.cost)

    def better(self, new: Incumbent, old: Incumbent, scale: Scale) -> bool:
        return self.level(new, scale) > self.level(old, scale) + scale.rounding_error(old.value)

    def key(self, value: float, cost: float, gains: Floats, prices: Floats, scale: Scale) -> Floats:
        # Ties are relative to the key, so it is the rise in the level and not the level itself.
        level_before = value - self.cost_weight * cost
        levels_after = value + gains - self.cost_weight * (cost + prices)
        return levels_after - level_before

    def prohibitive_price(self, known: Incumbent, scale: Scale) -> float:
        if not self.priced:
            return 0.0
        return 2 * (known.cost + scale.max_value / self.cost_weight)

    def useful_cost(self, known: Incumbent, scale: Scale) -> float:
        return (scale.max_value - self.level(known, scale)) / self.cost_weight if self.priced else np.inf

    def least_winning_value(self, known: Incumbent, scale: Scale) -> float:
        return self.level(known, scale)

    def gap_unit(self, best: Incumbent, scale: Scale) -> float:
        return scale.max_value

    def first_saturation_share(self, scale: Scale) -> float:
        return 0.5


@dataclass(frozen=True)
class Cover(Goal):
    """Reach a target value at the least cost. Among plans that miss it, more value is better."""

    target: float
    spending_multiples = (1.0, 0.5)

    @property
    def priced(self) -> bool:
        return True

    @property
    def linear_form(self) -> LinearGoal:
        return LinearGoal(value_weight=0.0, cost_weight=1.0, min_value=self.target)

    def reaches(self, values: Floats | float, scale: Scale) -> Bools | bool:
        return values >= self.target - scale.rounding_error(self.target)

    def shortfall(self, value: float, scale: Scale) -> float:
        return 0.0 if self.reaches(value, scale) else self.target - value

    def level(self, incumbent: Incumbent, scale: Scale) -> float:
        if incumbent.meets_minimums and self.reaches(incumbent.value, scale):
            return -incumbent.cost
        return -np.inf

    def better(self, new: Incumbent, old: Incumbent, scale: Scale) -> bool:
        if not (new.meets_minimums and old.meets_minimums):
            return new.meets_minimums
        new_reaches = bool(self.reaches(new.value, scale))
        if new_reaches != self.reaches(old.value, scale):
            return new_reaches
        if new_reaches and abs(new.cost - old.cost) > _COST_TOLERANCE * old.cost:
            return new.cost < old.cost
        return new.value > old.value + scale.rounding_error(old.value)

    def key(self, value: float, cost: float, gains: Floats, prices: Floats, scale: Scale) -> Floats:
        # The two kinds of key lie in (-1/2, 0] and in [-2, -1], so any plan that reaches the target comes first.
        values = value + gains
        by_cost = -(cost + prices) / (2 * scale.max_cost + 1)
        by_value = values / (scale.max_value or 1) - 2
        return np.where(self.reaches(values, scale), by_cost, by_value)

    def prohibitive_price(self, known: Incumbent, scale: Scale) -> float:
        return 2 * known.cost if self.level(known, scale) > -np.inf else np.inf

    def useful_cost(self, known: Incumbent, scale: Scale) -> float:
        return -self.level(known, scale) * (1 - _COST_TOLERANCE)

    def least_winning_value(self, known: Incumbent, scale: Scale) -> float:
        if not known.meets_minimums:
            return -np.inf
        return min(known.value, self.target - scale.rounding_error(self.target))

    def gap_unit(self, best: Incumbent, scale: Scale) -> float:
        return best.cost

    def first_saturation_share(self, scale: Scale) -> float:
        return min(1.0, self.target / (scale.max_value or 1))
