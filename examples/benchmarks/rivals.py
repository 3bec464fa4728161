"""Simple ways to make a plan, against which the default plan is raced.

They take their gains, values and constraints from the compiled model, so they are as fast as its own search.
"""

from dataclasses import replace
from time import process_time

import numpy as np

from csdsl.core.constraints.linear import LinearConstraint
from csdsl.core.goals import Cover
from csdsl.core.problem import Sampling
from csdsl.core.solvers.pipeline import evaluate

RANDOM_PLANS = 200
SCREENING = Sampling(
    48, seed=7
)  # Plans are compared on these scenarios, and the best is then valued in full.
SCORING = Sampling(4_000, stream=999, stratified=True)
N_PREFIXES = 8  # of a plan, which are tried for a net value


class Rivals:
    def __init__(self, compiled, config, sites, known):
        """`known` is a good plan. With cost in the goal, rivals may take twice its probes."""
        self.compiled = compiled
        self.problem = compiled.problem
        self.config = config
        self.feasible_set = compiled.feasible_set
        if self.problem.goal.priced:
            cap = LinearConstraint.on_all("count", self.feasible_set.size, 2 * len(known) + 10)
            self.feasible_set = self.feasible_set.with_constraint(cap)
        # A moving sensor bears the id of its home site.
        ids = [compiled.candidates.name(candidate).sensor for candidate in range(self.feasible_set.size)]
        self.homes = sites.set_index("id").loc[ids]
        self.random = np.random.default_rng(1)

    def plans(self, seconds):
        """Return each rival's plan by its name. Restarted swaps get so many seconds."""
        demand = self.homes["people"].to_numpy()
        owners = self.homes["owner"].to_numpy()
        fleets = [self.by_priority(self.jittered(demand), owners == owner) for owner in np.unique(owners)]
        return {
            "most demand": self.by_priority(self.jittered(demand)),
            "space-filling": self.space_filling(),
            "cheapest": self.by_priority(self.jittered(-self.feasible_set.prices(()))),
            "one fleet": self.best_of(fleets),
            "best of random": self.best_of([self.random_plan() for _ in range(RANDOM_PLANS)]),
            "restarted swaps": self.restarted_swaps(seconds),
        }

    def scored(self, plan):
        """Return a plan's record, on scenarios that no search has seen. A target must be surely met."""
        objective = self.problem.objective
        if isinstance(self.problem.goal, Cover):
            value = evaluate(objective, plan, self.config, SCORING.stream, is_for_target=True)
            return self.problem.incumbent(plan, value.low)
        return self.problem.incumbent(plan, objective.value(plan, SCORING).estimate)

    def screened(self, plan):
        return self.problem.incumbent(plan, self.problem.objective.value(plan, SCREENING).estimate)

    def best_of(self, plans):
        best, *others = map(self.screened, plans)
        for other in others:
            best = self.problem.best_of(best, other)
        return best.plan

    def jittered(self, keys):
        return keys + 1e-9 * self.random.random(len(keys))

    def random_plan(self):
        return self.by_priority(self.random.random(self.feasible_set.size))

    def by_priority(self, priorities, among=True):
        return self.filled(lambda plan: priorities, among)

    def space_filling(self):
        """Take the site farthest from those taken, starting in the middle."""
        positions = self.homes[["x", "y"]].to_numpy()

        def distances(plan):
            if not plan:
                return -np.linalg.norm(positions - positions.mean(axis=0), axis=1)
            return np.linalg.norm(positions[:, None] - positions[list(plan)], axis=2).min(axis=1)

        return self.filled(distances)

    def filled(self, priorities_at, among=True):
        """Meet the minimums, take what fits by priority, and cut the plan where the goal is best served."""
        plan = self.minimums_met(priorities_at)
        n_needed = len(plan)
        while (allowed := self.feasible_set.allowed(plan) & among).any():
            plan += (int(np.argmax(np.where(allowed, priorities_at(plan), -np.inf))),)
        if not self.problem.goal.priced:
            return plan
        if not isinstance(self.problem.goal, Cover):
            lengths = np.unique(np.geomspace(max(n_needed, 1), max(len(plan), 1), N_PREFIXES).round())
            return self.best_of([plan[: int(length)] for length in lengths])
        low, high = n_needed, len(plan)
        while low < high:
            middle = (low + high) // 2
            if self.problem.reaches_target(self.screened(plan[:middle]).value):
                high = middle
            else:
                low = middle + 1
        return plan[:high]

    def minimums_met(self, priorities_at):
        feasible_set = self.feasible_set
        plan = ()
        while not feasible_set.feasible(plan):
            counts = feasible_set.counts
            is_unmet = counts.usage(np.array(plan, int)) < counts.lower
            helps = feasible_set.allowed(plan) & (is_unmet @ counts.members > 0)
            if not helps.any():
                return feasible_set.completion(())
            plan += (int(np.argmax(np.where(helps, priorities_at(plan), -np.inf))),)
        return plan

    def restarted_swaps(self, seconds):
        """From random plans, replace each probe in turn by the best one, until none changes or time is up."""
        deadline = process_time() + seconds
        plans = [self.settled(self.random_plan(), deadline)]
        while process_time() < deadline:
            plans.append(self.settled(self.random_plan(), deadline))
        return self.best_of(plans)

    def settled(self, plan, deadline):
        problem = self.problem
        if isinstance(problem.goal, Cover) and problem.objective.n_sampled_means:
            problem = replace(problem, goal=Cover(1.005 * problem.goal.target))  # Its interval must clear it.
        state = problem.objective.state_at(plan, self.config.search)
        best = problem.incumbent(plan, state.value)
        failures = 0
        while failures < len(best.plan) and process_time() < deadline:
            first, *rest = best.plan
            trial_state, trial = self.refilled(problem, state.without(first), tuple(rest))
            if problem.better(trial, best) and set(trial.plan) != set(best.plan):
                state, best, failures = trial_state, trial, 0
            else:
                best = replace(best, plan=(*rest, first))
                failures += 1
        return best.plan

    def refilled(self, problem, state, plan):
        """Add the best probe by the goal for as long as that helps."""
        feasible_set = self.feasible_set
        current = problem.incumbent(plan, state.value)
        while len(allowed := np.flatnonzero(feasible_set.allowed(plan) & feasible_set.completing(plan))):
            gains = state.gains(allowed)
            prices = feasible_set.prices(plan)[allowed]
            keys = problem.goal.key(state.value, current.cost, gains, prices, problem)
            choice = np.lexsort((gains, keys))[-1]
            plan = (*plan, int(allowed[choice]))
            if not problem.better(problem.incumbent(plan, state.value + gains[choice]), current):
                break
            state.add(plan[-1])
            current = problem.incumbent(plan, state.value)
        return state, current
