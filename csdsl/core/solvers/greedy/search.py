"""Which passes of the greedy loop a problem gets. The best plan of any pass is kept."""

from dataclasses import dataclass, replace

import numpy as np

from csdsl.core.goals import Cover, Incumbent
from csdsl.core.problem import Batched, Objective, ObjectiveState, Problem, Sampling, Selection
from csdsl.core.solvers.greedy.batches import extend_in_batches
from csdsl.core.solvers.greedy.bundles import BundleChooser, FleetChooser
from csdsl.core.solvers.greedy.crowding import CrowdingChooser
from csdsl.core.solvers.greedy.loop import Chooser, Greedy
from csdsl.core.solvers.greedy.rules import (
    ScoringRule,
    above_threshold,
    best_ratio,
    largest_gain,
    net_of_cost,
    shifted_ratio,
)
from csdsl.core.solvers.greedy.shortlists import extend_in_rounds
from csdsl.core.solvers.rotation import RotatingState, Rotation
from csdsl.runtime import thresholds

THRESHOLD_STEP = 0.05  # the share by which threshold greedy raises its threshold, and so loses of its factor
STEP_OVERHEAD = 1.5e4  # the fixed cost of a step, in array entries
_SATURATION_ROUNDS = 7  # of bisection, which finds the cap to 1/128 of the range
_JAMMED_SHARE = 0.9  # of the candidates
_CROWDING_POWERS = (0.5, 1.5, 8)
_INVESTING_SHARES = (0.25, 0.05)  # of the cost
_ONE_FLEET_SHARE = 0.8  # of a plan's probes
_FLEET_TRIALS = 4  # Passes within fleets may take so many times the work of the trials of bundles.
_SHORT_PLAN = 30  # probes
_LONG_PLAN = 100
_MAX_SPACED_RESERVE = 30  # probes
_TOLERANCE = 1e-9  # a value that is short of a mark by this share has reached it


@dataclass(frozen=True)
class SearchPasses:
    """What the class of the constraints calls for."""

    capped: bool = False  # some count is limited
    budgeted_pay: bool = False  # a budget counts pay, so that prices depend on the plan
    # If the guarantee rests on threshold greedy: what the required probes leave of the budget.
    threshold_budget: float | None = None
    rotation: Rotation | None = None  # if probes are to be spread over moving sensors


def step_entries(objective: Objective, sampling: Sampling) -> float:
    """Return the array entries of a usual step. About every other one adds a candidate that is new to the search."""
    return (
        objective.step_cost * (sampling.count if objective.draws_scenarios else 1)
        + objective.first_use_cost / 2
        + STEP_OVERHEAD * objective.n_parts
    )


class Search:
    """The greedy passes over one problem, all on the same scenarios."""

    def __init__(self, problem: Problem, sampling: Sampling, passes: SearchPasses) -> None:
        self.problem = problem
        self.sampling = sampling
        self.passes = passes
        self.greedy = Greedy(problem)
        self._reserve = problem.feasible_set.reserve or ()
        self._last_pass: tuple[Selection, ObjectiveState] | None = None

    def run(self) -> Incumbent:
        """Return the best plan of all passes."""
        first_rule, *other_rules = self._rules()
        best = self._run_pass(first_rule)
        for rule in other_rules:
            best = self.problem.best_of(best, self._run_pass(rule))
        if self.greedy.is_bundled.any():
            for rule in self._bundle_rules():
                chooser = BundleChooser(self.greedy, self.affordable_steps(thresholds.BUNDLE_TRIAL_ENTRIES))
                best = self.problem.best_of(best, self._run_pass(rule, chooser))
            best = self._try_other_fleets(best)
        if self.crowded_share(best.plan) > _JAMMED_SHARE:
            for power in _CROWDING_POWERS:
                best = self.problem.best_of(
                    best, self._run_pass(first_rule, CrowdingChooser(self.greedy, power))
                )
        if self.problem.objective.is_rugged and not self.problem.objective.has_worst:
            best = self._invest(best)
        if self.passes.threshold_budget:
            best = self._threshold_greedy(best, self.passes.threshold_budget)
        if self.problem.objective.has_worst:
            best = self._saturate(best)
        return best

    def first_pass(self) -> Incumbent:
        """Return the plan of the first pass alone."""
        return self._run_pass(self._rules()[0])

    def affordable_steps(self, entries: float, n_probes: int = 0) -> float:
        """Return how many steps, each of which adds or removes a probe of a plan this long, touch so many entries."""
        objective = self.problem.objective
        history = (objective.mean_step_cost(n_probes) - objective.mean_step_cost(0)) * self.sampling.count
        return entries / (step_entries(objective, self.sampling) + history)

    def is_hemmed_in(self, plan: Selection) -> bool:
        """Return whether caps bind beside the count, and so turn down most of the swaps that would help."""
        return self.passes.capped and self.problem.feasible_set.free_size < len(plan)

    def state_at(self, plan: Selection) -> ObjectiveState:
        """Return the state at a plan. The first call may use up the state of the last pass."""
        if self._last_pass is None:
            return self.new_state(plan)
        last_plan, state = self._last_pass
        self._last_pass = None
        return self.move_state(state, last_plan, plan)

    def move_state(self, state: ObjectiveState, start: Selection, end: Selection) -> ObjectiveState:
        """Return the state at `end`. It uses up the one at `start` if that takes fewer steps than a new one."""
        leaving = sorted(set(start) - set(end))
        joining = sorted(set(end) - set(start))
        if len(leaving) + len(joining) > len(end):
            return self.new_state(end)
        for candidate in leaving:
            state = state.without(candidate)
        for candidate in joining:
            state.add(candidate)
        return state

    def new_state(self, plan: Selection) -> ObjectiveState:
        """Return a state at this plan that shares nothing with any other."""
        objective = self.problem.objective
        if self.passes.rotation is None:
            return objective.state_at(plan, self.sampling)
        state = RotatingState.at_start(self.passes.rotation, objective.state_at((), self.sampling))
        for candidate in plan:
            state.add(candidate)
        return state

    def _rules(self) -> list[ScoringRule]:
        """Return the scoring rule of each pass."""
        problem = self.problem
        if cost_weight := problem.goal.cost_weight:
            rules = [net_of_cost(cost_weight, largest_gain), net_of_cost(cost_weight, best_ratio)]
            # With the weight doubled, greedy's net value is at least half of any plan's value less all its cost.
            # Nikolakaki, Ene and Terzi (2021), "An efficient framework for balancing submodularity and cost".
            return [*rules, net_of_cost(2 * cost_weight, largest_gain)] if problem.submodular else rules
        prices = self.greedy.prices(())[problem.feasible_set.usable]
        if not problem.goal.priced and not self.passes.budgeted_pay and len(np.unique(prices)) < 2:
            return [largest_gain]
        compromise = shifted_ratio(float(prices.sum() / max(1, len(prices))) or 1)
        pass_entries = problem.objective.step_cost * self.sampling.count * problem.feasible_set.max_size
        if pass_entries < thresholds.GREEDY_ALL_RULES_MAX_ENTRIES:
            return [best_ratio, largest_gain, compromise]
        return [compromise, best_ratio] if self.passes.capped else [best_ratio]

    def _bundle_rules(self) -> list[ScoringRule]:
        """Return the rules by which bundles are set against single probes."""
        if cost_weight := self.problem.goal.cost_weight:
            return [net_of_cost(cost_weight, best_ratio)]
        feasible_set = self.problem.feasible_set
        budget = feasible_set.spendable(()).min()
        if not self.passes.capped or budget == np.inf:
            return [best_ratio]
        # Under a cap each probe uses up a place, whose worth is at most the budget's share for one.
        return [best_ratio, shifted_ratio(budget / max(feasible_set.max_size, 1) or 1)]

    def _try_other_fleets(self, best: Incumbent) -> Incumbent:
        """If one owner has most of the plan, run a pass within each other owner's fleet, the largest first."""
        groups = self.problem.feasible_set.pricing.groups
        is_bundled = self.greedy.is_bundled
        probes_by_group = np.bincount(
            groups[[probe for probe in best.plan if is_bundled[probe]]], minlength=1
        )
        if probes_by_group.max() <= _ONE_FLEET_SHARE * len(best.plan) or self._reserve:
            return best
        fleet_sizes = np.bincount(groups[is_bundled])
        fleet_sizes[probes_by_group.argmax()] = 0
        last_step = self.greedy.steps + self.affordable_steps(thresholds.BUNDLE_TRIAL_ENTRIES * _FLEET_TRIALS)
        for group in np.argsort(-fleet_sizes, kind="stable")[: np.count_nonzero(fleet_sizes)]:
            if self.greedy.steps > last_step:
                break
            chooser = FleetChooser(self.greedy, groups == group)
            best = self.problem.best_of(best, self._run_pass(best_ratio, chooser))
        return best

    def _invest(self, best: Incumbent) -> Incumbent:
        """Run passes that count less and less of the cost, until a part of one pays for itself.

        Where the weakest spot sets the value, the first probes gain next to nothing, though many together may pay.
        """
        cost_weight = self.problem.goal.cost_weight
        for share in _INVESTING_SHARES:
            if cost_weight and not best.plan:
                best = self.problem.best_of(
                    best, self._run_pass(net_of_cost(share * cost_weight, best_ratio))
                )
        return best

    def crowded_share(self, plan: Selection) -> float:
        """Return the largest share of its candidates that a spacing rules out beside this plan."""
        chosen = np.array(plan, int)
        shares = (
            spacing.crowded(chosen).sum() / max(np.count_nonzero(spacing.sensors >= 0), 1)
            for spacing in self.problem.feasible_set.spacings
        )
        return max(shares, default=0.0)

    @property
    def takes_shortlists(self) -> bool:
        """Whether the plan is a long one among very many candidates, and only the search's stand-in steers it."""
        feasible_set = self.problem.feasible_set
        is_large = (
            feasible_set.size > thresholds.SHORTLISTED_CANDIDATES and feasible_set.max_size > _LONG_PLAN
        )
        objective = self.problem.objective
        is_plain = feasible_set.has_remainders and not self.problem.goal.priced
        return is_large and is_plain and objective.is_steered and not objective.is_rugged

    def _takes_batches(self, state: ObjectiveState) -> bool:
        """Return whether the state does, and neither a guarantee nor a last probe that fits just right is at stake."""
        problem = self.problem
        is_long = problem.feasible_set.max_size > _SHORT_PLAN
        is_plain = not problem.submodular and not self._reserve and not isinstance(problem.goal, Cover)
        return isinstance(state, Batched) and is_long and is_plain

    def _run_pass(self, rule: ScoringRule, chooser: Chooser | None = None) -> Incumbent:
        feasible_set = self.problem.feasible_set
        required = feasible_set.required
        self._last_pass = None  # A state is large, so the old one goes before the new one is made.
        state = self.new_state(required)
        if chooser is None and (self.takes_shortlists or self._takes_batches(state)):
            extend = extend_in_rounds if self.takes_shortlists else extend_in_batches
            plan = extend(self.greedy, state, required, rule)
            self._last_pass = (plan, state)
            return self.problem.incumbent(plan, state.value)
        queue = self.greedy.start(state)
        # Keeping room for many spaced probes is a packing problem at every step, so they are sought afterwards.
        completes_last = bool(feasible_set.spacings) and len(self._reserve) > _MAX_SPACED_RESERVE
        reserve = () if completes_last else self._reserve
        best, last_plan = self.greedy.run(queue, required, rule, reserve, "searching", chooser=chooser)
        self._last_pass = (last_plan, queue.state)
        return best if best.meets_minimums else self._completed(last_plan)

    def _completed(self, plan: Selection) -> Incumbent:
        """Return the plan with probes that meet the minimums or, if none are found, the reserve in its place."""
        feasible_set = self.problem.feasible_set
        completion = feasible_set.quick_completion(plan)
        plan = (*feasible_set.required, *self._reserve) if completion is None else (*plan, *completion)
        return self.problem.incumbent(plan, self.new_state(plan).value)

    def _threshold_greedy(self, best: Incumbent, budget: float) -> Incumbent:
        """Run threshold greedy, with each threshold set by the best value so far, until that stops rising.

        Let v be (1 + step) times the best value, and the threshold 2 v / budget. If a pass stays below v, the
        budget cannot have stopped it: its plan and the probe that did not fit would have 2 v between them,
        and neither has v. So each probe of an optimal plan is below the threshold (2 v in all) or blocked by a cap
        (p v in all), and the optimum is at most (p + 3) v. Pay curves add one more v, for the probes whose price
        the pass has raised.
        After Badanidiyuru and Vondrak (2014), "Fast algorithms for maximizing submodular functions".
        """
        while best.value > 0:
            mark = (1 + THRESHOLD_STEP) * best.value
            found = self._run_pass(above_threshold(2 * mark / budget))
            best = self.problem.best_of(best, found)
            if found.value < mark * (1 - _TOLERANCE):
                break
        return best

    def _saturate(self, best: Incumbent) -> Incumbent:
        """Run SATURATE: bisect for the highest cap up to which greedy can fill every part of a `worst`.

        The least of several values does not rise until all of them do, which leaves greedy blind. The mean of
        the capped parts rises with each, and reaches the cap exactly when the least does. See Krause, McMahan,
        Guestrin and Gupta (2008), "Robust submodular observation selection". Their guarantee lets the plan
        exceed its budget, which this does not, so no factor is claimed.
        """
        problem = self.problem
        passes = replace(self.passes, threshold_budget=None)
        takes_all_passes = len(best.plan) <= self.affordable_steps(thresholds.SATURATION_PASS_ENTRIES)
        low = 0.0
        high = 1.0
        share = problem.goal.first_saturation_share(problem)
        for _ in range(_SATURATION_ROUNDS):
            surrogate = replace(problem, objective=problem.objective.saturated(share), submodular=False)
            search = Search(surrogate, self.sampling, passes)
            plan = (search.run() if takes_all_passes else search.first_pass()).plan
            found = problem.incumbent(plan, self.new_state(plan).value)
            best = problem.best_of(best, found)
            takes_all_passes &= len(plan) <= self.affordable_steps(thresholds.SATURATION_PASS_ENTRIES)
            if found.value >= share * problem.max_value * (1 - _TOLERANCE):
                low = share
            else:
                high = share
            share = (low + high) / 2
        return best
