"""Which passes of the greedy loop a problem gets."""

from dataclasses import dataclass, replace

import numpy as np

from csdsl.objectives.combined import has_worst, saturated
from csdsl.problem import Plan, Problem, Sampling
from csdsl.solvers.greedy import Found, Greedy, Rule, above, best_ratio, blended, largest_gain, profitable
from csdsl.solvers.picker import Picker

THRESHOLD_STEP = 0.05
# Below this many entries for a whole pass, further passes cost next to nothing.
_CHEAP_PASS = 3e6
_SATURATION_ROUNDS = 7


@dataclass(frozen=True)
class Recipe:
    """What the class of the limits calls for."""

    capped: bool = False
    threshold_budget: float | None = None  # given when the guarantee rests on threshold greedy


class Search:
    def __init__(self, problem: Problem, sampling: Sampling, recipe: Recipe) -> None:
        self.problem, self.sampling, self.recipe = problem, sampling, recipe
        self.greedy = Greedy(problem)
        self.reserve = problem.limits.completion(problem.limits.required) or ()
        self.last: tuple[Plan, Picker] | None = None

    def run(self) -> Found:
        best = None
        for rule in self._rules():
            found = self._pass(rule)
            best = found if self.greedy.better(found, best) else best
        assert best is not None
        if self.recipe.threshold_budget:
            best = self._threshold(best, self.recipe.threshold_budget)
        return self._saturate(best) if has_worst(self.problem.objective) else best

    def picker_at(self, plan: Plan) -> Picker:
        """The last pass's state is moved to `plan` where that is shorter than starting again."""
        if self.last is not None:
            (reached, picker), self.last = self.last, None
            gone, new = [c for c in reached if c not in plan], [c for c in plan if c not in reached]
            if len(gone) + len(new) < len(plan):
                state = picker.state
                for candidate in gone:
                    state = state.without(candidate)
                for candidate in new:
                    state.add(candidate)
                return self.greedy.picker(state)
        return self.greedy.picker(self.problem.objective.at(plan, self.sampling))

    def _rules(self) -> list[Rule]:
        problem, limits = self.problem, self.problem.limits
        prices = self.greedy.prices(())[limits.usable]
        cheap = problem.objective.work * self.sampling.count * limits.most < _CHEAP_PASS
        if weight := problem.aim.cost_weight:
            return [
                profitable(weight * scale, rule)
                for scale, rule in ((1, largest_gain), (1, best_ratio), (2, largest_gain))
            ]
        everything = limits.cost(tuple(np.flatnonzero(limits.usable).tolist())) if prices.any() else 0
        one_price = not prices.any() or (np.ptp(prices) == 0 and np.isclose(everything, prices.sum()))
        if one_price and not problem.aim.priced:
            return [largest_gain]
        rules: list[Rule] = [best_ratio]
        if cheap or self.recipe.capped:
            rules.append(blended(float(prices.mean()) or 1) if not cheap else largest_gain)
        return [*rules, blended(float(prices.mean()) or 1)] if cheap else rules

    def _pass(self, rule: Rule) -> Found:
        limits, greedy = self.problem.limits, self.greedy
        self.last = None
        picker = greedy.picker(self.problem.objective.at(limits.required, self.sampling))
        if greedy.ceilings is None and self.problem.submodular:
            picker.refresh(np.flatnonzero(limits.allowed(limits.required)))
            greedy.ceilings = picker.gains.copy()
        best, reached = greedy.run(picker, limits.required, rule, self.reserve, "searching")
        self.last = reached, picker
        return best

    def _threshold(self, best: Found, budget: float) -> Found:
        """A run at 2 (1 + step) best / budget either raises the best by that step or proves the factor."""
        while best.value > 0:
            found = self._pass(above(2 * (1 + THRESHOLD_STEP) * best.value / budget))
            raised = found.value >= (1 + THRESHOLD_STEP) * best.value * (1 - 1e-9)
            best = found if self.greedy.better(found, best) else best
            if not raised:
                break
        return best

    def _saturate(self, best: Found) -> Found:
        objective, low, high = self.problem.objective, 0.0, 1.0
        for attempt in range(_SATURATION_ROUNDS):
            target = self.problem.aim.target
            level = (low + high) / 2 if target is None or attempt else min(1.0, target / objective.top)
            surrogate = replace(self.problem, objective=saturated(objective, level), submodular=False)
            plan = Search(surrogate, self.sampling, Recipe(self.recipe.capped)).run().plan
            found = self.greedy.found(plan, objective.at(plan, self.sampling).value)
            best = found if self.greedy.better(found, best) else best
            low, high = (level, high) if found.value >= level * objective.top * (1 - 1e-9) else (low, level)
        return best
