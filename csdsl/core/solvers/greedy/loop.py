"""The one greedy loop. Every greedy solver is this loop under some scoring rule."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from csdsl.core.goals import Incumbent
from csdsl.core.problem import ObjectiveState, Problem, Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.rules import ScoringRule, largest_gain
from csdsl.runtime.arrays import Bools, Floats, Ints
from csdsl.runtime.progress import advance

# The score of a needed candidate that gains nothing: below all others, but not ruled out.
_LAST_RESORT = -1e300

# Picks the next probe in place of `Greedy.pick`. It is given the queue, the plan, the rule, the candidates that are
# allowed, and any that a minimum needs.
Chooser = Callable[[LazyQueue, Selection, ScoringRule, Bools, Bools | None], int | None]


class Greedy:
    """Greedy steps on one problem, for any number of passes over the same scenarios."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.feasible_set = problem.feasible_set
        self.steps = 0  # the probes that `run` has added, over all its calls
        self._first_gains: Floats | None = None

    def start(self, state: ObjectiveState) -> LazyQueue:
        """Return the queue for a pass from the required probes, at which `state` must stand.

        Every plan holds those probes, so under submodularity the gains there bound all later ones. The first
        pass keeps them for every later queue.
        """
        queue = self.queue(state)
        if self.problem.submodular and self._first_gains is None:
            queue.refresh(np.flatnonzero(self.feasible_set.allowed(self.feasible_set.required)))
            self._first_gains = queue.gains.copy()
        return queue

    def queue(self, state: ObjectiveState) -> LazyQueue:
        """Return a queue for a state at any plan that holds the required probes."""
        return LazyQueue(state, self.feasible_set.size, self.problem.submodular, self._first_gains)

    def prices(self, plan: Selection) -> Floats:
        """Return the prices that matter: those in a budget or, with cost in the goal, all."""
        prices = self.feasible_set.prices(plan)
        return prices if self.problem.goal.priced else prices * self.feasible_set.budgeted

    @cached_property
    def is_bundled(self) -> Bools:
        """The candidates whose price matters, and falls with other probes of their owner."""
        feasible_set = self.feasible_set
        is_priced = feasible_set.budgeted | self.problem.goal.priced
        return feasible_set.pricing.has_falling_pay & feasible_set.usable & is_priced

    def pick(
        self, queue: LazyQueue, rule: ScoringRule, prices: Floats, among: Bools, needed: Bools | None = None
    ) -> int | None:
        """Return the best candidate by the rule. One that gains nothing is passed over, unless it is `needed`.

        Gains count only up to the target, as in Wolsey (1982), "An analysis of the greedy algorithm for the
        submodular set covering problem".
        """
        value = queue.state.value
        shortfall = self.problem.goal.shortfall(value, self.problem)
        negligible = self.problem.rounding_error(value)

        def score(gains: Floats, candidates: Ints) -> Floats:
            if shortfall < np.inf:
                gains = np.minimum(gains, shortfall)
            scores = np.where(gains > negligible, rule(gains, prices[candidates]), -np.inf)
            if needed is None:
                return scores
            return np.where(needed[candidates], np.maximum(scores, _LAST_RESORT), scores)

        return queue.best(score, among)

    def best_extension(self, queue: LazyQueue, plan: Selection, among: Bools) -> Incumbent | None:
        """Return the best plan, by the goal, that is one probe longer and meets the minimums."""
        problem = self.problem
        value = queue.state.value
        prices = self.feasible_set.prices(plan)
        cost = self.feasible_set.cost(plan)
        if self.feasible_set.has_minimums:
            among = among & self.feasible_set.completing(plan)

        def score(gains: Floats, candidates: Ints) -> Floats:
            return problem.goal.key(value, cost, gains, prices[candidates], problem)

        last = queue.best(score, among)
        return None if last is None else problem.incumbent((*plan, last), value + queue.gains[last])

    def run(
        self,
        queue: LazyQueue,
        plan: Selection,
        rule: ScoringRule,
        reserve: Selection = (),
        stage: str | None = None,
        extends: bool = True,
        chooser: Chooser | None = None,
    ) -> tuple[Incumbent, Selection]:
        """Extend `plan` until nothing fits or gains. Return the best plan seen, and the one at which `queue` ends.

        Each prefix plus its best last probe counts as seen, so that cheap probes cannot shut out a dear one.
        This is Greedy+Max: Yaroslavtsev, Zhou and Avdiukhin (2020), "'Bring your own greedy'+Max: near-optimal
        1/2-approximations for submodular knapsack".

        `reserve` holds probes that would meet the minimums, and `stage` names the loop in the progress display.
        A caller that wants only the last plan saves the work of Greedy+Max with `extends=False`.
        """
        problem = self.problem
        is_plain = rule is largest_gain and chooser is None
        best = problem.incumbent(plan, queue.state.value)
        while (allowed := self.feasible_set.allowed(plan)).any():
            if stage:
                advance(stage, len(plan), self.feasible_set.max_size)
            # Plain greedy's next step is that last probe already.
            extended = self.best_extension(queue, plan, allowed) if extends and not is_plain else None
            if extended:
                best = problem.best_of(best, extended)

            needed = self._mask(reserve) if reserve else None
            if chooser:
                choice = chooser(queue, plan, rule, allowed, needed)
            else:
                choice = self.pick(queue, rule, self.prices(plan), allowed, needed)
            if choice is None:
                break
            if reserve:
                choice, reserve = self._keep_minimums(queue, plan, rule, choice, reserve, allowed)
            plan = (*plan, choice)
            queue.add(choice)
            self.steps += 1

            current = problem.incumbent(plan, queue.state.value)
            # In plain greedy a tie goes to the longer plan: a sampled value may stand still on a probe that is
            # expected to gain.
            if problem.better(current, best) or (is_plain and not problem.better(best, current)):
                best = current
        return best, plan

    def _keep_minimums(
        self,
        queue: LazyQueue,
        plan: Selection,
        rule: ScoringRule,
        choice: int,
        reserve: Selection,
        allowed: Bools,
    ) -> tuple[int, Selection]:
        """Return `choice` and a reserve that completes the plan after it or, if none is found, another such pair."""
        feasible_set = self.feasible_set
        still_needed = feasible_set.trimmed((*plan, choice), reserve)
        if feasible_set.feasible((*plan, choice, *still_needed)):
            return choice, still_needed
        cheap_reserve = feasible_set.quick_completion((*plan, choice))
        if cheap_reserve is not None:
            return choice, cheap_reserve

        # Solve for a completion of large gain, and pick within it.
        queue.refresh(np.flatnonzero(allowed))
        charges = self.problem.goal.cost_weight * feasible_set.prices(plan)
        net_gains = np.where(allowed, queue.gains - charges, 0)
        reserve = feasible_set.completion(plan, net_gains, reserve) or reserve
        in_reserve = self._mask(reserve)
        substitute = self.pick(queue, rule, self.prices(plan), among=in_reserve, needed=in_reserve)
        assert substitute is not None
        return substitute, feasible_set.trimmed((*plan, substitute), reserve)

    def _mask(self, candidates: Selection) -> Bools:
        return np.isin(np.arange(self.feasible_set.size), candidates)
