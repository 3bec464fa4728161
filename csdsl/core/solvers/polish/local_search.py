"""Local search: take probes out, refill greedily, and keep the result only if it is better.

The work is capped by steps, each one probe added or removed, and never by the clock, so a seed fixes the plan.
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.rules import ScoringRule, best_ratio, largest_gain, net_of_cost
from csdsl.core.solvers.greedy.search import STEP_OVERHEAD, Search
from csdsl.core.solvers.plan_order import in_old_order
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools
from csdsl.runtime.progress import advance

# The fewest and the most steps allowed for each probe of the plan. Sampled gains repay fewer.
_STEPS_PER_PROBE_EXACT = (2, 10)
_STEPS_PER_PROBE_SAMPLED = (1, 1.5)
_PASSES_PER_STEP = 5  # over the candidates, for their prices and their constraints
# Several probes are tried in one's place if the first gains at least this share as much for its price.
_PROMISING_SHARE = 0.7
_TWIN_TOLERANCE = 1e-6  # at one price, a candidate whose gain is this near to a probe's loss is its twin

_LONG_PLAN = 100  # probes
_PACE_TRIES = 32  # The pace is that of the last so many probes tried.
_LEAST_RISE = 2e-4  # of the value, in a turn of all probes


def improve_locally(search: Search, plan: Selection) -> Selection:
    """Return a plan that is at least as good by the search's values."""
    return _LocalSearch(search, plan).run()


class _Vacancy(NamedTuple):
    """The best plan with some probes taken out."""

    plan: Selection
    queue: LazyQueue  # at that plan
    allowed: Bools  # the candidates that fit, other than those taken out


class _LocalSearch:
    """The best plan so far with its state, and the steps that are left to improve it."""

    def __init__(self, search: Search, plan: Selection) -> None:
        self._search = search
        self._problem = search.problem
        self._feasible_set = search.problem.feasible_set
        self._greedy = search.greedy
        self._state = search.state_at(plan)
        self._best = self._problem.incumbent(plan, self._state.value)

        self._rules: list[ScoringRule] = [largest_gain]
        if self._greedy.prices(()).any():
            self._rules.append(best_ratio)
        if cost_weight := self._problem.goal.cost_weight:
            self._rules = [net_of_cost(cost_weight, rule) for rule in self._rules]
        self._refill_rule = self._rules[-1]

        objective = self._problem.objective
        n_scenarios = search.sampling.count if objective.draws_scenarios else 1
        step_entries = objective.step_cost * n_scenarios + STEP_OVERHEAD
        fewest, most = _STEPS_PER_PROBE_SAMPLED if objective.has_rough_gains else _STEPS_PER_PROBE_EXACT
        affordable = np.clip(
            thresholds.POLISH_MEDIUM_ENTRIES / step_entries, fewest * len(plan), most * len(plan)
        )
        most_by_gains = search.affordable_steps(thresholds.POLISH_LARGE_ENTRIES, len(plan))
        most_by_candidates = thresholds.POLISH_LARGE_ENTRIES / (
            _PASSES_PER_STEP * self._feasible_set.size + 1
        )
        affordable = min(affordable, most_by_gains, most_by_candidates)
        self._cheap_steps = min(thresholds.POLISH_SMALL_ENTRIES / step_entries, most_by_gains)
        self._max_steps = int(max(self._cheap_steps, affordable))
        self._earlier_greedy_steps = self._greedy.steps
        self._own_steps = 0

    def run(self) -> Selection:
        """Replace single probes until none helps, then pairs until one does, and so on while steps are left."""
        n_probes = len(self._best.plan)
        if self._is_steady and self._problem.objective.has_rough_gains and self._max_steps < n_probes / 2:
            return self._best.plan  # A few tries on a few scenarios would only follow their noise.
        while self._settle_singles():
            if not self._improve_by_pair() or self._out_of_steps():
                break
        return self._best.plan

    @property
    def _steps(self) -> int:
        return self._own_steps + self._greedy.steps - self._earlier_greedy_steps

    def _out_of_steps(self) -> bool:
        """Show the progress, and return whether the steps are used up."""
        advance("polishing", self._steps, self._max_steps)
        return self._steps >= self._max_steps

    def _settle_singles(self) -> bool:
        """Try the probes in rotation until none can be replaced. Return False if it stopped before that."""
        waiting = self._movable()
        failures = 0
        values = []  # before each try
        while failures < len(waiting):
            values.append(self._best.value)
            if self._has_stalled(values):
                return False
            probe = waiting.pop(0)
            if self._replace(probe):
                waiting = _in_turn(waiting, self._movable())
                failures = 0
            else:
                waiting.append(probe)
                failures += 1
            if self._out_of_steps():
                return False
        return True

    @property
    def _is_steady(self) -> bool:
        """Whether the plan is long and improves by many small steps, as it does without a spacing or a priced goal."""
        is_plain = not self._problem.goal.priced and not self._feasible_set.spacings
        return is_plain and len(self._best.plan) > _LONG_PLAN

    def _has_stalled(self, values: list[float]) -> bool:
        """Return whether the value rises so slowly that a whole turn would add next to nothing."""
        if not self._is_steady or len(values) <= _PACE_TRIES:
            return False
        pace = (values[-1] - values[-1 - _PACE_TRIES]) / _PACE_TRIES
        return pace * len(self._best.plan) < _LEAST_RISE * abs(values[-1])

    def _improve_by_pair(self) -> bool:
        """Take out pairs of probes while steps are cheap, and return True at the first that refills better."""
        for pair in combinations(self._movable(), 2):
            for rule in self._rules:
                if self._steps > self._cheap_steps:
                    return False
                vacancy = self._vacate(pair)
                prices = self._greedy.prices(vacancy.plan)
                first = self._greedy.pick(vacancy.queue, rule, prices, vacancy.allowed)
                if self._refill(vacancy, first, rule):
                    return True
                if self._out_of_steps():
                    return False
        return False

    def _movable(self) -> list[int]:
        required = set(self._feasible_set.required)
        return [probe for probe in self._best.plan if probe not in required]

    def _vacate(self, probes: Selection) -> _Vacancy:
        state = self._state
        for probe in probes:
            state = state.without(probe)
        self._own_steps += len(probes)
        plan = tuple(probe for probe in self._best.plan if probe not in probes)
        allowed = self._feasible_set.allowed(plan)
        allowed[list(probes)] = False
        return _Vacancy(plan, self._greedy.queue(state), allowed)

    def _replace(self, probe: int) -> bool:
        """Try to replace a probe by nothing, by one other, or by several. Return whether the plan improved."""
        problem = self._problem
        vacancy = self._vacate((probe,))
        queue = vacancy.queue
        if problem.better(problem.incumbent(vacancy.plan, queue.state.value), self._best):
            return self._refill(vacancy, None, self._refill_rule)

        loss = self._best.value - queue.state.value
        contenders = vacancy.allowed
        if queue.lazy and not problem.goal.priced:
            # A stale gain is an upper bound. Written this way, the test keeps the unknown gains, which are NaN.
            contenders = contenders & ~(queue.gains <= loss)
        swapped = self._greedy.best_extension(queue, vacancy.plan, contenders)
        if swapped and problem.better(swapped, self._best):
            return self._refill(vacancy, swapped.plan[-1], self._refill_rule)

        first = self._first_of_several(vacancy, probe, loss)
        return first is not None and self._refill(vacancy, first, self._refill_rule)

    def _first_of_several(self, vacancy: _Vacancy, probe: int, loss: float) -> int | None:
        """Return a promising replacement for `probe` that leaves room for more, if there is one."""
        if len(self._best.plan) >= self._feasible_set.max_size:
            return None
        gains = vacancy.queue.gains
        prices = self._greedy.prices(vacancy.plan)
        # A twin would leave no more room than the probe itself does.
        is_twin = np.isclose(gains, loss, rtol=_TWIN_TOLERANCE, atol=0) & (prices == prices[probe])
        first = self._greedy.pick(vacancy.queue, self._refill_rule, prices, vacancy.allowed & ~is_twin)
        if first is None:
            return None
        price_ratio = prices[first] / prices[probe] if prices[probe] else 1
        if gains[first] < _PROMISING_SHARE * loss * price_ratio:
            return None
        still_allowed = self._feasible_set.allowed((*vacancy.plan, first))
        still_allowed[probe] = False
        return first if still_allowed.any() else None

    def _refill(self, vacancy: _Vacancy, first: int | None, rule: ScoringRule) -> bool:
        """Add `first`, if given, and go on greedily. Keep the result if it is better, and return whether it is."""
        problem = self._problem
        feasible_set = self._feasible_set
        plan = vacancy.plan
        if first is not None:
            vacancy.queue.add(first)
            plan = (*plan, first)
            self._own_steps += 1
        reserve = feasible_set.trimmed(plan, self._best.plan) if feasible_set.has_minimums else ()
        if reserve and not feasible_set.feasible((*plan, *reserve)):
            return False
        found, last_plan = self._greedy.run(vacancy.queue, plan, rule, reserve)
        if not problem.better(found, self._best):
            return False

        # `found` may rest on an expected gain. Unless the state's own value rises too, swaps could cycle.
        state = self._search.move_state(vacancy.queue.state, last_plan, found.plan)
        confirmed = problem.incumbent(found.plan, state.value)
        if not problem.better(confirmed, self._best):
            return False
        self._state = state
        self._best = replace(confirmed, plan=in_old_order(self._best.plan, confirmed.plan))
        return True


def _in_turn(waiting: list[int], movable: list[int]) -> list[int]:
    """Return the movable probes, with those that were already waiting first."""
    is_movable = set(movable)
    still_waiting = [probe for probe in waiting if probe in is_movable]
    return list(dict.fromkeys(still_waiting + movable))
