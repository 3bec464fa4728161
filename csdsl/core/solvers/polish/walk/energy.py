"""What a walk prefers. A plan's energy is

    its softened value - charge(its cost) - overlap weight * (how far its sensors break the spacing).

For a net value the charge is the goal's own. Otherwise it is w s exp((cost - edge) / s), where the *edge* is the most
that a better plan could spend, and s is about two probes' price. Its slope w at the edge rises while the walk is beyond
it and falls otherwise, so the walk goes to and fro across the edge. As it cools, the value hardens into the true one,
and a spacing through which sensors may pass at first turns into a wall.
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.goals import Cover, Incumbent
from csdsl.core.problem import FeasibleSet, ObjectiveState, Selection, Softenable
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.runtime.arrays import Bools, Floats

_SOFTNESSES = (0.1, 0.01)  # at a round's start and end, as shares of the best value
_TOUCH = 0.1  # the overlap of two sensors that are only just too near; that of two at one place is 1 more
_CHARGE_SCALE = 2  # s, in mean prices
_BUDGET_SLACK = 0.5  # The edge lies so many mean prices within a budget, which the walk cannot pass.
_MAX_EXPONENT = 30
_SLOPE_STEP = 1.04
_SLOPE_RANGE = (1e-3, 30)  # times the mean loss over the mean price
_LOSS_MEMORY = 20  # the number of losses that their mean follows


class Cooling(NamedTuple):
    """The values at a round's start and end, as multiples of the mean loss from taking a probe out."""

    temperatures: tuple[float, float] = (0.04, 0.004)
    overlap_weights: tuple[float, float] = (1e6, 1e6)  # By default the spacing is a wall throughout.


class Energy:
    """The energy and the temperature, which change from move to move."""

    def __init__(self, greedy: Greedy, start: Incumbent, gain: float) -> None:
        """`gain` is what the plan `start` adds to the empty one."""
        self._problem = problem = greedy.problem
        self._feasible_set = problem.feasible_set
        n_probes = max(len(start.plan), 1)
        prices = greedy.prices(())
        self._mean_gain = (abs(gain) or problem.max_value) / n_probes
        self.mean_price = start.cost / n_probes or float(prices.mean()) or 1
        self._has_edge = bool(prices.any()) and not problem.goal.cost_weight
        self._edge = start.cost
        self.mean_loss = self._mean_gain / 2
        self.slope = self.mean_loss / self.mean_price if self._has_edge else problem.goal.cost_weight
        self.cool(Cooling(), 0, start)

    def cool(self, cooling: Cooling, progress: float, best: Incumbent) -> None:
        """Set all that depends on how far a round is, from 0 to 1."""
        # Where one weakest spot sets the value, a probe's loss is far more than plans differ by.
        unit = min(self.mean_loss, self._mean_gain)
        self.temperature = unit * _between(cooling.temperatures, progress)
        self._overlap_weight = self.mean_loss * _between(cooling.overlap_weights, progress)
        self._softness = (best.value or self.mean_loss) * _between(_SOFTNESSES, progress)

    def note_loss(self, loss: float) -> None:
        """Count what taking one probe out has lost."""
        self.mean_loss += (abs(loss) - self.mean_loss) / _LOSS_MEMORY

    def follow(self, plan: Selection, best: Incumbent) -> None:
        """Move the edge and its slope, now that the walk is at this plan."""
        if not self._has_edge:
            return
        cost = self._feasible_set.cost(plan)
        if not isinstance(self._problem.goal, Cover):
            spendable = self._feasible_set.spendable(plan)[self._feasible_set.budgeted].max()
            self._edge = cost + spendable - _BUDGET_SLACK * self.mean_price
        else:
            self._edge = best.cost if self._problem.reaches_target(best.value) else cost + self.mean_price
        slope = self.slope * _SLOPE_STEP if cost >= self._edge else self.slope / _SLOPE_STEP
        least, most = np.array(_SLOPE_RANGE) * self.mean_loss / self.mean_price
        self.slope = float(np.clip(slope, least, most))

    def softened(self, state: ObjectiveState) -> ObjectiveState:
        """Return the state as the walk sees it."""
        if self._problem.objective.is_rugged and isinstance(state, Softenable):
            return state.softened(self._softness)
        return state

    def of_plan(self, plan: Selection, state: ObjectiveState) -> float:
        """Return a plan's energy."""
        charge = float(self._charges(np.array(self._feasible_set.cost(plan))))
        overlap = float(self.overlaps(plan)[list(plan)].sum()) / 2
        return self.softened(state).value - charge - self._overlap_weight * overlap

    def of_additions(self, plan: Selection, gains: Floats, prices: Floats, overlaps: Floats) -> Floats:
        """Return what each of some candidates adds to a plan's energy, given their softened gains."""
        cost = self._feasible_set.cost(plan)
        charges = self._charges(cost + prices) - self._charges(np.array(cost))
        return gains - charges - self._overlap_weight * overlaps

    def overlaps(self, plan: Selection) -> Floats:
        """Return how far each candidate breaks the spacing with the plan's other sensors."""
        return spacing_breaches(self._feasible_set, plan)

    def overlapping(self, plan: Selection) -> Bools:
        """Return which of a plan's probes break the spacing."""
        return self.overlaps(plan)[list(plan)] > 0

    def _charges(self, costs: Floats) -> Floats:
        if not self._has_edge:
            return self.slope * costs
        scale = _CHARGE_SCALE * self.mean_price
        return self.slope * scale * np.exp(np.minimum((costs - self._edge) / scale, _MAX_EXPONENT))


def spacing_breaches(feasible_set: FeasibleSet, plan: Selection) -> Floats:
    """Return how far each candidate breaks the spacing with the plan's other sensors."""
    total = np.zeros(feasible_set.size)
    for spacing in feasible_set.spacings:
        counts, depths = spacing.intrusions(np.array(plan, int))
        total += _TOUCH * counts + depths
    return total


def hardened(state: ObjectiveState) -> ObjectiveState:
    """Return the state of the objective itself."""
    return state.softened(0) if isinstance(state, Softenable) else state


def _between(ends: tuple[float, float], share: float) -> float:
    """Return the number that is this share of the way from one end to the other, on a logarithmic scale."""
    first, last = ends
    return first * (last / first) ** share
