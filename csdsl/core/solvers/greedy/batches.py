"""Greedy in batches, for a state that adds many candidates for little more than one.

The usual loop picks a batch by the least gains that its earlier picks would leave, for as long as a score is near the
best one at the batch's start. So the picks of a batch hardly affect each other, and greedy would make much the same.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csdsl.core.problem import Batched, ObjectiveState, Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.greedy.rules import ScoringRule, floored
from csdsl.runtime.arrays import Bools, Floats, Ints
from csdsl.runtime.progress import advance

_NEAR_SHARE = 0.5  # of the best score
_ROOM_SHARE = 0.25  # of the probes and the money that are left


def extend_in_batches(greedy: Greedy, state: ObjectiveState, plan: Selection, rule: ScoringRule) -> Selection:
    """Extend the plan, at which the `Batched` state stands, until nothing fits or gains."""
    assert isinstance(state, Batched)
    size = greedy.feasible_set.size
    while (allowed := greedy.feasible_set.allowed(plan)).any():
        advance("searching", len(plan), greedy.feasible_set.max_size)
        gains = state.gains(np.arange(size))
        best_score = rule(gains[allowed], greedy.prices(plan)[allowed]).max()
        queue = LazyQueue(_Pending(state, state.value, gains), size, lazy=False)
        near_best = floored(rule, _NEAR_SHARE * best_score)
        _, extended = greedy.run(queue, plan, near_best, extends=False, chooser=_BatchChooser(greedy, plan))
        if extended == plan:
            break
        batch = extended[len(plan) :]
        state.add_batch(batch, np.array(batch))
        plan = extended
    return plan


class _BatchChooser:
    """A `Chooser` that stops at a share of the room that is left, so that better picks are not crowded out."""

    def __init__(self, greedy: Greedy, start: Selection) -> None:
        self._greedy = greedy
        feasible_set = greedy.feasible_set
        self._max_size = len(start) + _ROOM_SHARE * (feasible_set.max_size - len(start))
        self._max_cost = feasible_set.cost(start) + _ROOM_SHARE * feasible_set.spendable(start).min()

    def __call__(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, allowed: Bools, needed: Bools | None
    ) -> int | None:
        is_full = len(plan) >= self._max_size or self._greedy.feasible_set.cost(plan) > self._max_cost
        return None if is_full else self._greedy.pick(queue, rule, self._greedy.prices(plan), allowed)


@dataclass
class _Pending:
    """A state with picks that are not added yet. Its value and gains are about the least that they could be."""

    state: Batched
    value: float
    least_gains: Floats

    def gains(self, candidates: Ints) -> Floats:
        return self.least_gains[candidates]

    def add(self, candidate: int) -> None:
        self.value += self.least_gains[candidate]
        self.least_gains = self.state.least_gains(self.least_gains, candidate)

    def without(self, candidate: int) -> Self:
        raise NotImplementedError("the greedy loop only adds")
