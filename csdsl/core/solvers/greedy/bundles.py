"""Choosing among owners whose pay is not convex, such as a flat fee, a sign-up fee or a bulk price.

The first probe of such an owner looks dear, though a *bundle* of their probes may be the best buy of all. So each
step also sets the best single probe against owners' bundles, each scored as one probe with the bundle's mean gain
and mean price. A bundle's true gain takes a greedy *trial* within its owner. Only the most promising owners get one,
judged by the sum of their probes' own gains, times the share of that sum which earlier trials realized.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.core.problem import FeasibleSet, Selection
from csdsl.core.solvers.greedy.lazy_queue import LazyQueue
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.greedy.rules import ScoringRule, best_ratio
from csdsl.runtime.arrays import Bools, Floats, Ints

_OPTIMISM = 1.2  # An owner without a trial is credited with this times the share that most others realized.
_LEAST_REALIZED = 1e-3  # so that an owner whose trial found nothing is not ruled out for good


class Bundle(NamedTuple):
    """Probes of one pay group, in the order in which they were picked."""

    probes: Selection
    score: float


_NO_BUNDLE = Bundle((), -np.inf)


class BundleChooser:
    """A `Chooser` that may commit to a bundle, and then returns its probes one by one."""

    def __init__(self, greedy: Greedy, spare_steps: float = 0) -> None:
        """Each choice may take one trial. Further trials take at most `spare_steps`, over all choices."""
        self._spare_steps = spare_steps
        self._greedy = greedy
        self._problem = greedy.problem
        self._feasible_set = greedy.feasible_set
        self._pricing = greedy.feasible_set.pricing
        self._is_bundled = greedy.is_bundled
        self._realized = np.full(len(self._pricing.sizes), np.nan)  # for each group, at its last trial
        self.restart()

    def restart(self, closed_group: int = -1) -> None:
        """Get ready to extend another plan, to which `closed_group` is to add no probe."""
        self._closed_group = closed_group
        self._waiting: list[int] = []
        # Gains fall as the plan grows, so a group is unlikely to beat the score of its last trial.
        self._last_scores = np.full(len(self._pricing.sizes), np.inf)

    def __call__(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, allowed: Bools, needed: Bools | None
    ) -> int | None:
        while self._waiting:
            if allowed[probe := self._waiting.pop(0)]:
                return probe
        if self._closed_group >= 0 and needed is None:
            allowed = allowed & (self._pricing.groups != self._closed_group)
        prices = self._greedy.prices(plan)
        single = self._greedy.pick(queue, rule, prices, allowed, needed)
        best = _NO_BUNDLE
        if single is not None:
            best = Bundle(
                (single,), self._score(queue, rule, queue.gains[[single]], prices[[single]], 1).item()
            )
        if best.score < np.inf:
            best = self._best_bundle(queue, plan, rule, allowed, best)
        self._waiting = list(best.probes[1:])
        return best.probes[0] if best.probes else None

    def promises(self, queue: LazyQueue, plan: Selection, rule: ScoringRule, among: Bools) -> Floats:
        """Return the score that each group's best bundle is expected to have, or -inf if it has none."""
        known = self._realized[~np.isnan(self._realized)]
        realized = np.nan_to_num(
            self._realized, nan=min(_OPTIMISM * np.median(known), 1) if len(known) else 1
        )
        return self._summed_scores(queue, plan, rule, among, realized)

    def _best_bundle(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, allowed: Bools, best: Bundle
    ) -> Bundle:
        untried = allowed & self._is_bundled
        while True:
            promises = np.minimum(self.promises(queue, plan, rule, untried), self._last_scores)
            group = int(promises.argmax())
            if not promises[group] > best.score:
                return best
            members = untried & (self._pricing.groups == group)
            untried = untried & ~members
            steps_before = self._greedy.steps
            bundle = self._trial(queue, plan, rule, members)
            self._last_scores[group] = bundle.score
            best = bundle if bundle.score > best.score else best
            self._spare_steps -= self._greedy.steps - steps_before + 1
            if self._spare_steps <= 0:
                return best

    def _summed_scores(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, among: Bools, realized: Floats
    ) -> Floats:
        """Return each group's best score for m >= 2 of its probes, if they gained g_1 + realized (g_2 + ... + g_m)."""
        pricing = self._pricing
        members = np.flatnonzero(among & self._is_bundled)
        gains = np.maximum(queue.known_gains(members), 0)
        ratios = best_ratio(gains, _least_prices(self._feasible_set, plan)[members])
        order = np.lexsort((-gains, -ratios, pricing.groups[members]))
        members, gains = members[order], gains[order]
        groups = pricing.groups[members]
        firsts = np.searchsorted(groups, groups)
        ranks = np.arange(len(members)) - firsts
        steps = pricing.starts[groups] + pricing.taken(np.array(plan, int))[groups] + ranks
        prices = _running_sums(pricing.probes[members] + pricing.steps[steps], firsts)
        total_gains = _running_sums(np.where(ranks > 0, realized[groups], 1) * gains, firsts)
        scores = self._score(queue, rule, total_gains, prices, ranks + 1)
        has_room = ranks < self._feasible_set.max_size - len(plan)
        can_fit = has_room & (prices <= self._feasible_set.spendable(plan)[members])
        best = np.full(len(pricing.sizes), -np.inf)
        np.maximum.at(best, groups, np.where((ranks > 0) & can_fit, scores, -np.inf))
        return best

    def _trial(self, queue: LazyQueue, plan: Selection, rule: ScoringRule, members: Bools) -> Bundle:
        """Add one group's probes greedily while their score could rise, and return the best prefix."""
        greedy = self._greedy
        queue.refresh(np.flatnonzero(members))
        first = greedy.pick(queue, rule, _least_prices(self._feasible_set, plan), members)
        group = self._pricing.groups[members.argmax()]
        self._realized[group] = _LEAST_REALIZED
        if first is None:
            return _NO_BUNDLE
        trial = queue.branch(first)
        start_value = queue.state.value
        start_cost = self._feasible_set.cost(plan)
        bundle: Selection = (first,)
        best = _NO_BUNDLE
        while True:
            greedy.steps += 1
            extended = (*plan, *bundle)
            gain = trial.state.value - start_value
            price = self._feasible_set.cost(extended) - start_cost
            score = self._score(queue, rule, np.array([gain]), np.array([price]), len(bundle)).item()
            best = Bundle(bundle, score) if score > best.score else best
            least_prices = _least_prices(self._feasible_set, extended)
            choice = greedy.pick(trial, rule, least_prices, members & self._feasible_set.allowed(extended))
            if choice is None or rule(trial.gains[[choice]], least_prices[[choice]])[0] <= best.score:
                break
            trial.add(choice)
            bundle = (*bundle, choice)
        if (promised := queue.gains[list(bundle[1:])].sum()) > 0:
            self._realized[group] = np.clip((gain - queue.gains[first]) / promised, _LEAST_REALIZED, 1)
        return best

    def _score(
        self, queue: LazyQueue, rule: ScoringRule, gains: Floats, prices: Floats, sizes: Ints | int
    ) -> Floats:
        """Return the scores of bundles with these total gains and prices. Gains count only up to any target."""
        value = queue.state.value
        useful = np.minimum(gains, self._problem.goal.shortfall(value, self._problem))
        return np.where(
            useful > self._problem.rounding_error(value), rule(useful / sizes, prices / sizes), -np.inf
        )


@dataclass(frozen=True)
class FleetChooser:
    """A `Chooser` that keeps to the `members` of one pay group, whose pay it spreads over all that they may add."""

    greedy: Greedy
    members: Bools

    def __call__(
        self, queue: LazyQueue, plan: Selection, rule: ScoringRule, allowed: Bools, needed: Bools | None
    ) -> int | None:
        prices = _least_prices(self.greedy.feasible_set, plan)
        return self.greedy.pick(queue, rule, prices, allowed & self.members, needed)


def _least_prices(feasible_set: FeasibleSet, plan: Selection) -> Floats:
    """Return each candidate's price with its group's pay spread as thinly as further probes could spread it."""
    pricing = feasible_set.pricing
    return pricing.with_pay(pricing.least_mean_pay(np.array(plan, int), feasible_set.max_size - len(plan)))


def _running_sums(amounts: Floats, firsts: Ints) -> Floats:
    """Return the sums of `amounts` from each entry's first in its group up to itself."""
    sums = np.cumsum(amounts)
    return np.maximum(sums - (sums - amounts)[firsts], 0)
