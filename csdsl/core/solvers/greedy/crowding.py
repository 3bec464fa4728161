"""Choosing under a tight spacing, where each probe also uses up the room around it.

Plain greedy leaves gaps that are just too narrow for a sensor, and stops with far fewer probes than would fit. So
a candidate's price is multiplied by a power of its *crowding*: the number of candidates, still allowed, that it
would rule out. At a high power this is the minimum-degree rule for independent sets, which packs row upon row.
See Halldorsson and Radhakrishnan (1997), "Greed is good: approximating independent sets in sparse and
bounded-degree graphs".
"""

from dataclasses import dataclass

import numpy as np

from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.greedy.rules import ScoringRule, best_ratio
from csdsl.runtime.arrays import Bools


@dataclass(frozen=True)
class CrowdingChooser:
    """A `Chooser` that ranks by gain / (price * crowding^power), among the candidates that the rule accepts."""

    greedy: Greedy
    power: float

    def __call__(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, allowed: Bools, needed: Bools | None
    ) -> int | None:
        prices = self.greedy.prices(plan)
        crowding = self.greedy.feasible_set.crowding(allowed)
        if self.greedy.problem.goal.cost_weight:
            candidates = np.flatnonzero(allowed)
            queue.refresh(candidates)
            allowed = allowed.copy()
            allowed[candidates] = rule(queue.gains[candidates], prices[candidates]) > -np.inf
        shifted_prices = prices + (prices.mean() or 1)
        return self.greedy.pick(queue, best_ratio, shifted_prices * crowding**self.power, allowed, needed)
