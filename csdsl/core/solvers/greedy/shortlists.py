"""Greedy in rounds, for so many candidates that a step over all of them would be slow.

A round scores every candidate once, and shortlists some of those whose score is near the best. The usual loop then runs
on the shortlist alone, until no score there is near that best any more. This is the descending threshold of
Badanidiyuru and Vondrak (2014), "Fast algorithms for maximizing submodular functions".
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from csdsl.core.problem import ObjectiveState, Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.greedy.rules import ScoringRule, floored
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import advance

_NEAR_SHARE = 0.92  # of the best score
_SHORTLIST_LENGTH = 3_000


def extend_in_rounds(greedy: Greedy, state: ObjectiveState, plan: Selection, rule: ScoringRule) -> Selection:
    """Extend the plan, at which `state` stands, until nothing fits or gains."""
    problem = greedy.problem
    feasible_set = greedy.feasible_set
    random = np.random.default_rng(0)
    while len(allowed := np.flatnonzero(feasible_set.allowed(plan))):
        advance("searching", len(plan), feasible_set.max_size)
        gains = state.gains(allowed)
        scores = rule(gains, greedy.prices(plan)[allowed])
        scores = np.where(gains > problem.rounding_error(state.value), scores, -np.inf)
        if not scores.max() > 0:
            break
        floor = _NEAR_SHARE * scores.max()
        # The very best are often all alike, such as one sensor in every slot, so the shortlist is drawn.
        near = np.flatnonzero(scores >= floor)
        drawn = random.choice(near, min(len(near), _SHORTLIST_LENGTH), replace=False)
        listed = np.union1d(drawn, scores.argmax())
        shortlist = allowed[listed]
        on_shortlist = Greedy(replace(problem, feasible_set=feasible_set.remainder(plan, shortlist)))
        queue = LazyQueue(_Renumbered(state, shortlist), len(shortlist), lazy=True, stale_gains=gains[listed])
        _, picks = on_shortlist.run(queue, (), floored(rule, floor), extends=False)
        if not picks:
            break
        plan += tuple(shortlist[list(picks)].tolist())
        greedy.steps += len(picks)
    return plan


@dataclass
class _Renumbered:
    """A state whose candidates are numbered by their place in a shortlist."""

    state: ObjectiveState
    shortlist: Ints

    @property
    def value(self) -> float:
        return self.state.value

    def gains(self, candidates: Ints) -> Floats:
        return self.state.gains(self.shortlist[candidates])

    def add(self, candidate: int) -> None:
        self.state.add(int(self.shortlist[candidate]))

    def without(self, candidate: int) -> _Renumbered:
        return _Renumbered(self.state.without(int(self.shortlist[candidate])), self.shortlist)
