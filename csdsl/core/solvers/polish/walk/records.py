"""The best plan that a walk has met, by values that do not depend on the way by which it came there."""

from dataclasses import replace

import numpy as np

from csdsl.core.goals import Incumbent
from csdsl.core.problem import Selection
from csdsl.core.solvers.greedy.search import Search

_NEAR_SHARE = 0.003  # Two plans whose levels differ by less than this share are as good as each other.
# A sampled plan is confirmed on as many scenarios as this many kernel entries allow, within these limits.
_CONFIRMING_WORK = 1e6
_CONFIRMING_SCENARIOS = (64, 1_000)
_QUICK_STEPS = 5


class Records:
    """The walk offers each feasible plan that it meets, with the value that its own state claims."""

    def __init__(self, search: Search, plan: Selection) -> None:
        self._search = search
        self._problem = search.problem
        objective = self._problem.objective
        # The state's values are only a stand-in, and exact ones may be as quick as a few steps.
        is_quick = search.affordable_steps(objective.value_work(len(plan), 1), len(plan)) <= _QUICK_STEPS
        is_exact = not objective.n_sampled_means
        self._confirms_all = objective.is_steered and objective.is_rugged and is_exact and is_quick
        # A steered search, or one that rotates its sensors, means to prefer other plans than the value does.
        self._trusts_search = not self._confirms_all and (
            objective.is_steered or search.passes.rotation is not None
        )
        n_scenarios = np.clip(
            _CONFIRMING_WORK / (objective.value_work(len(plan), 1) + 1), *_CONFIRMING_SCENARIOS
        )
        self._sampling = replace(search.sampling, count=max(int(n_scenarios), search.sampling.count))
        self._excess = 0.0  # of the walk's values over the confirmed ones, at the last comparison
        self.best = self._confirmed(plan)
        self.is_matched = False  # whether a plan that is about as good has been offered

    def start_round(self, value: float) -> None:
        """Begin a round at the best plan, whose state claims this value."""
        self._excess = value - self.best.value
        self.is_matched = False

    def offer(self, plan: Selection, value: float) -> None:
        """Keep a plan if it is the best so far."""
        found = self._problem.incumbent(plan, value - self._excess)
        if self._confirms_all or self._problem.better(found, self.best):
            found = self.confirm(plan, value)
        self.is_matched |= self.is_near_best(found)

    def confirm(self, plan: Selection, value: float) -> Incumbent:
        """Value a plan whatever its state claims, and keep it if it is the best so far."""
        found = self.judge(plan)
        self._excess = value - found.value
        return found

    def judge(self, plan: Selection) -> Incumbent:
        """Value a plan that keeps every maximum, and keep it if it is the best so far."""
        found = self._confirmed(plan)
        self.best = self._problem.best_of(self.best, found)
        return found

    def is_near_best(self, found: Incumbent) -> bool:
        """Return whether a plan is about as good as the best."""
        level, best_level = self._problem.level(found), self._problem.level(self.best)
        return level > -np.inf and level >= best_level - _NEAR_SHARE * abs(best_level)

    def _confirmed(self, plan: Selection) -> Incumbent:
        problem = self._problem
        if problem.objective.n_sampled_means or self._trusts_search:
            self._search.greedy.steps += len(plan)
        if self._trusts_search:
            return problem.incumbent(plan, self._search.new_state(plan).value)
        return problem.incumbent(plan, problem.objective.value(plan, self._sampling).estimate)
