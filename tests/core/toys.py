"""Small made-up problems that need no spec, and their answers by enumeration."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array, eye_array

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint, Prices
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.core.goals import Cover, Maximize
from csdsl.core.problem import MaxScoreTerm, Objective, Problem, SwapTable, ValueInterval
from csdsl.diagnostics import Span

SIZE = 8
NOWHERE = Span("")


class SetFunction(Objective):
    """An objective that calls a plain function of the plan for everything."""

    monotone = True
    step_cost = 1.0

    def __init__(self, function, size):
        self.function = function
        self.size = size
        self.max_value = function(tuple(range(size)))

    def state_at(self, plan, sampling):
        return PlainState(self.function, tuple(plan))

    def value(self, plan, sampling):
        value = self.function(plan)
        return ValueInterval(value, value, value)

    def bounds(self, plan, relaxation, effort):
        return iter(())

    def tree_work(self, n_root, counts):
        return sum(counts)

    def tree_values(self, tree):
        levels = [tree.plans(depth, slice(None)).tolist() for depth in range(len(tree.levels))]
        return [np.array([self.function(plan) for plan in plans]) for plans in levels]

    def swaps(self, plan, sampling):
        value = self.function(plan)
        states = [self.state_at(plan, sampling).without(probe) for probe in plan]
        losses = np.array([value - state.value for state in states])
        changes = np.array([state.gains(np.arange(self.size)) for state in states]) - losses[:, None]
        # With every probe coupled to every other, annealing makes one swap in a round.
        return SwapTable(value, changes, losses, np.zeros_like(changes), np.ones((len(plan), len(plan))))


@dataclass
class PlainState:
    function: object
    plan: tuple

    @property
    def value(self):
        return self.function(self.plan)

    def gains(self, candidates):
        return np.array([self.function((*self.plan, candidate)) for candidate in candidates]) - self.value

    def add(self, candidate):
        self.plan += (candidate,)

    def without(self, candidate):
        return PlainState(self.function, tuple(probe for probe in self.plan if probe != candidate))


class BestScore(SetFunction):
    """Facility location on a (targets, candidates) matrix."""

    def __init__(self, scores, linear=False):
        self.scores = np.array(scores, float)
        self.linear = linear
        super().__init__(self.total, self.scores.shape[1])

    def total(self, plan):
        return float(self.scores[:, list(plan)].max(axis=1, initial=0).sum())

    def linear_terms(self):
        if self.linear:
            return [MaxScoreTerm(csr_array(self.scores), eye_array(self.size, format="csr"), 0.0)]
        return None


def random_scores(generator, size=SIZE, targets=12, density=0.4):
    return generator.random((targets, size)) * (generator.random((targets, size)) < density)


def count(members, size=SIZE, lower=0, upper=np.inf, kind="count", source=NOWHERE):
    """Return a constraint with one row on these candidates."""
    groups = np.where(np.isin(range(size), members), 0, -1)
    return LinearConstraint.grouped(kind, groups, lower, upper, source, rows=1)


def flat_prices(prices):
    return Prices(np.array(prices, float), np.full(len(prices), -1), np.zeros(0))


def at_most(k, size=SIZE):
    return LinearFeasibleSet([LinearConstraint.on_all("count", size, k)], flat_prices(np.ones(size)))


def knapsack(prices, budget, *others):
    return LinearFeasibleSet(
        [LinearConstraint.on_all("budget", len(prices), budget), *others], flat_prices(prices)
    )


def random_feasible_set(generator):
    """Return a random mix of caps, minimums, budgets, pay curves and spacing. It may be empty."""

    def maybe(chance):
        return generator.random() < chance

    def some(number):
        return generator.choice(SIZE, number, replace=False)

    prices = flat_prices(generator.integers(0, 5, SIZE))
    if maybe(0.4):
        groups = generator.permutation([0, 0, 0, 1, 1, 1, -1, -1])
        steps = generator.integers(0, 4, (2, 3)).astype(float)
        prices = Prices(prices.probes, groups, (np.sort(steps) if maybe(0.5) else steps).ravel())
    constraints = [count(some(4), upper=generator.integers(1, 3)) for _ in range(generator.integers(3))]
    if maybe(0.5):
        constraints.append(count(range(SIZE), upper=generator.integers(2, 5)))
    if maybe(0.2):
        constraints.append(count(some(1), upper=0))
    if maybe(0.4):
        constraints.append(count(some(generator.integers(2, 5)), lower=generator.integers(1, 3)))
    if maybe(0.6):
        constraints.append(LinearConstraint.on_all("budget", SIZE, generator.integers(3, 12)))
    spacings = []
    if maybe(0.3):
        spacings.append(
            MinimumSpacing(generator.integers(-1, 5, SIZE), generator.random((5, 2)), 0.35, NOWHERE)
        )
    return LinearFeasibleSet(constraints, prices, spacings)


def random_problems(number, linear=False):
    """Yield solvable problems under each kind of goal in turn, each with its feasible plans."""
    for seed in range(number):
        generator = np.random.default_rng(seed)
        feasible_set = random_feasible_set(generator)
        objective = BestScore(random_scores(generator), linear)
        goals = [Maximize(), Maximize(cost_weight=0.3), Cover(0.5 * objective.max_value)]
        if plans := feasible_plans(feasible_set):
            yield Problem(objective, feasible_set, goals[seed % 3], submodular=True), plans


def subsets(size):
    return [plan for length in range(size + 1) for plan in combinations(range(size), length)]


def plain_cost(prices, plan):
    cost = sum(prices.probes[probe] for probe in plan)
    groups = prices.groups.tolist()
    first_step = 0
    for group in range(max(groups) + 1):
        taken = sum(groups[probe] == group for probe in plan)
        cost += prices.steps[first_step : first_step + taken].sum()
        first_step += groups.count(group)
    return cost


def is_feasible(feasible_set, plan, minimums=True):
    """Check a plan against the constraints as they were given, one row at a time."""
    for constraint in feasible_set.constraints:
        members = constraint.members
        for row, (lower, upper) in enumerate(zip(constraint.lower, constraint.upper, strict=True)):
            inside = set(plan).intersection(
                members.indices[members.indptr[row] : members.indptr[row + 1]].tolist()
            )
            used = plain_cost(feasible_set.pricing, inside) if constraint.kind == "budget" else len(inside)
            if used > upper or (minimums and used < lower):
                return False
    for spacing in feasible_set.spacings:
        sensors = {spacing.sensors[probe] for probe in plan} - {-1}
        for first, second in combinations(sensors, 2):
            if np.linalg.norm(spacing.positions[first] - spacing.positions[second]) < spacing.distance:
                return False
    return True


def feasible_plans(feasible_set):
    return [plan for plan in subsets(feasible_set.size) if is_feasible(feasible_set, plan)]


def plain_level(problem, plan):
    """Return the number that the goal maximizes."""
    value = problem.objective.function(plan)
    cost = plain_cost(problem.feasible_set.pricing, plan)
    if isinstance(problem.goal, Cover):
        return -cost if value >= problem.goal.target else -np.inf
    return value - problem.goal.cost_weight * cost


def best_level(problem, plans=None):
    return max(plain_level(problem, plan) for plan in plans or feasible_plans(problem.feasible_set))
