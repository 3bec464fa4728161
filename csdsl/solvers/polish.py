"""Local search: take probes out, refill, and keep the result only if it is worth more."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from csdsl.problem import Plan, State
from csdsl.progress import advance
from csdsl.solvers.greedy import Found, Rule, best_ratio, largest_gain, profitable
from csdsl.solvers.picker import Picker
from csdsl.solvers.search import Search

# Steps allowed: this many times the plan's length, or on small problems what fits in this many entries.
_TIMES_THE_SEARCH = 4
_SMALL_EFFORT = 4e6
_STEP_OVERHEAD = 1e4


class Polisher:
    def __init__(self, search: Search, plan: Plan) -> None:
        self.search, self.greedy, self.limits = search, search.greedy, search.problem.limits
        self.state = search.picker_at(plan).state
        self.best = self.greedy.found(plan, self.state.value)
        step = search.problem.objective.work * search.sampling.count + _STEP_OVERHEAD
        self.first = self.greedy.steps
        self.allowance = int(max(_TIMES_THE_SEARCH * len(plan), _SMALL_EFFORT / step))
        weight, priced = search.problem.aim.cost_weight, self.greedy.prices(()).any() or self.best.cost > 0
        rules: list[Rule] = [largest_gain, best_ratio] if priced else [largest_gain]
        self.rules = [profitable(weight, rule) for rule in rules] if weight else rules

    def run(self) -> Found:
        self._refill(self.greedy.picker(self.state), self.best.plan, None)
        for _ in self._moves():
            used = self.greedy.steps - self.first
            advance("polishing", used, self.allowance)
            if used >= self.allowance:
                break
        return self.best

    def _moves(self) -> Iterator[None]:
        """Single probes in turn until none helps, then pairs until one does."""
        while True:
            queue, idle = self._movable(), 0
            while idle < len(queue):
                candidate = queue.pop(0)
                if self._exchange((candidate,)):
                    queue = [c for c in queue if c in self.best.plan] + [
                        c for c in self._movable() if c not in queue
                    ]
                    idle = 0
                else:
                    queue, idle = [*queue, candidate], idle + 1
                yield
            for pair in combinations(self._movable(), 2):
                improved = self._exchange(pair)
                yield
                if improved:
                    break
            else:
                return

    def _movable(self) -> list[int]:
        return [candidate for candidate in self.best.plan if candidate not in self.limits.required]

    def _exchange(self, out: Plan) -> bool:
        greedy, plan = self.greedy, tuple(c for c in self.best.plan if c not in out)
        allowed = self.limits.allowed(plan)
        allowed[list(out)] = False
        picker = greedy.picker(self._without(self.state, out))
        picker.refresh(np.array(out))
        if len(out) == 1 and self._swap(picker, plan, out[0], allowed):
            return True
        # Otherwise several may go in: start with the first choice of each rule.
        prices = greedy.prices(plan)
        firsts = {greedy.pick(picker, rule, prices, allowed): rule for rule in self.rules}
        firsts.pop(None, None)
        for attempt, (first, rule) in enumerate(firsts.items()):
            assert first is not None
            if len(out) == 1 and not self._splits(picker, plan, out[0], first):
                continue
            trial = greedy.picker(self._without(self.state, out)) if attempt + 1 < len(firsts) else picker
            trial.add(first)
            greedy.steps += 1
            if self._refill(trial, (*plan, first), rule):
                return True
        return False

    def _swap(self, picker: Picker, plan: Plan, out: int, allowed: np.ndarray) -> bool:
        """Drop `out`, or put the best single probe in its place."""
        greedy, value = self.greedy, picker.state.value
        # Gains are compared with gains; the sampled value then confirms.
        kept = greedy.found((*plan, out), value + picker.gains[out])
        if greedy.better(dropped := greedy.found(plan, value), kept) and greedy.better(dropped, self.best):
            self.state, self.best = picker.state, dropped
            return True
        if picker.lazy and not greedy.aim.priced:
            allowed = allowed & ~(picker.gains <= picker.gains[out])
        swapped = greedy.last_pick(picker, plan, allowed)
        if swapped is None or not greedy.better(swapped, kept):
            return False
        picker.add(swapped.plan[-1])
        greedy.steps += 1
        if self._refill(picker, swapped.plan, None):
            return True
        picker.state, picker.fresh[:] = self._without(self.state, (out,)), False
        picker.gains[:] = np.nan if greedy.ceilings is None else greedy.ceilings
        return False

    def _splits(self, picker: Picker, plan: Plan, out: int, first: int) -> bool:
        """Whether `first` leaves room for more, at a rate that could make up for `out`."""
        picker.refresh(np.array([out, first]))
        prices = self.greedy.prices(plan)
        rate_suffices = picker.gains[first] * prices[out] * 1.5 >= picker.gains[out] * prices[first]
        after = self.limits.allowed((*plan, first))
        return bool(rate_suffices and after.any() and not after[out])

    def _refill(self, picker: Picker, plan: Plan, rule: Rule | None) -> bool:
        greedy, limits = self.greedy, self.limits
        reserve: Plan = ()
        if limits.has_minimums and not limits.feasible(plan):
            reserve = limits.trimmed(plan, self.best.plan)
            if not limits.feasible((*plan, *reserve)):
                return False
        found, reached = greedy.run(picker, plan, rule or self.rules[-1], reserve)
        shared = picker.state is self.state
        if not greedy.better(found, self.best) and not shared:
            return False
        self.search.last = reached, picker
        state = self.search.picker_at(found.plan).state
        found = greedy.found(found.plan, state.value)
        if greedy.better(found, self.best):
            self.state, self.best = state, found
            return True
        if shared:
            self.search.last = found.plan, greedy.picker(state)
            self.state = self.search.picker_at(self.best.plan).state
        return False

    def _without(self, state: State, out: Plan) -> State:
        for candidate in out:
            state = state.without(candidate)
        self.greedy.steps += len(out)
        return state
