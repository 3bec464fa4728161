"""How far a plan can be from the best one.

The objective gives linear bounds, value(x) <= constant + weights @ x, that hold for every plan x. Their
maximum over the relaxed constraints therefore bounds the best plan.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.goals import Incumbent
from csdsl.core.highs import HighsModel
from csdsl.core.problem import Effort, LinearBound, LinearProgram, Problem, Relaxation, Sampling, Selection
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats

# Margins for rounding, as shares of the range of values.
_TARGET_MARGIN = 1e-9  # is taken off a target
_ONLINE_MARGIN = 1e-7  # is added to an online bound


@dataclass(frozen=True)
class UpperBound:
    """The statement that no plan's level is higher. With a target, the level is minus the cost of reaching it."""

    level: float
    method: str  # how it was found, as the certificate prints it
    is_attained: bool = False  # the plan that comes with it is known to have this level
    delta: float = 0.0  # the chance that it is false, if it rests on sampling
    is_rough: bool = False  # a thorough effort would use a better method


def certify(problem: Problem, found: Incumbent, relaxation: Relaxation, effort: Effort) -> UpperBound:
    """Return the least bound from linear bounds that are tight near `found`."""
    bounds = _objective_bounds(problem, found, relaxation, effort) + _online_bounds(problem, found.plan)
    whole_range = LinearBound(problem.max_value, np.zeros(problem.feasible_set.size), "range")
    if problem.goal.priced:
        methods = " and ".join(dict.fromkeys(bound.method for bound in bounds or [whole_range]))
        level = _bound_with_cost(problem, found, [*bounds, whole_range])
        least = UpperBound(level, methods, delta=effort.delta * any(bound.is_sampled for bound in bounds))
    else:
        upper_bounds = [
            UpperBound(
                bound.constant + relaxation.maximize(bound.weights)[0],
                bound.method,
                delta=effort.delta * bound.is_sampled,
            )
            for bound in [*bounds, whole_range]
        ]
        least = min(upper_bounds, key=lambda upper_bound: upper_bound.level)
    return replace(least, is_rough=any(bound.is_rough for bound in bounds))


def capped_costs(problem: Problem, program: LinearProgram, known: Incumbent) -> Floats:
    """Return the program's costs, each cut down to where it already loses to a known plan.

    A huge cost would drown the others in HiGHS's tolerances. Lower costs only raise a bound, so it still holds.
    """
    usable_costs = program.cost * (program.variable_bounds > 0)
    return np.minimum(usable_costs, problem.goal.prohibitive_price(known, problem))


def _objective_bounds(
    problem: Problem, found: Incumbent, relaxation: Relaxation, effort: Effort
) -> list[LinearBound]:
    """Return the objective's own bounds.

    Each is tight at one amount of spending. With cost in the goal no budget sets that amount, so a few are tried.
    """
    relaxations = [relaxation]
    if problem.goal.priced and found.cost:
        relaxations = [
            relaxation.within(multiple * found.cost) for multiple in problem.goal.spending_multiples
        ]
    effort = effort.shared(len(relaxations))
    return [bound for each in relaxations for bound in problem.objective.bounds(found.plan, each, effort)]


def _online_bounds(problem: Problem, plan: Selection) -> list[LinearBound]:
    """Return the online bound at some prefixes S of the plan, where the objective allows it.

    For a monotone submodular F and any plan T, F(T) <= F(S) + the sum over w in T of F(S + w) - F(S).
    See Leskovec et al. (2007), "Cost-effective outbreak detection in networks".
    """
    objective = problem.objective
    has_exact_gains = not objective.n_sampled_means and not objective.why_inexact()
    if not (problem.submodular and objective.monotone and has_exact_gains):
        return []
    lengths = [len(plan)]
    if objective.step_cost < thresholds.ONLINE_PREFIXES_MAX_STEP_COST:
        lengths = sorted({len(plan) * quarters // 4 for quarters in range(5)})

    bounds = []
    state = objective.state_at((), Sampling(precise=True))
    added = 0
    for length in lengths:
        for candidate in plan[added:length]:
            state.add(candidate)
        added = length
        gains = np.maximum(state.gains(np.arange(problem.feasible_set.size)), 0)
        gains[list(plan[:length])] = 0
        bounds.append(LinearBound(state.value + _ONLINE_MARGIN * objective.max_value, gains, "online"))
    return bounds


def _bound_with_cost(problem: Problem, found: Incumbent, bounds: list[LinearBound]) -> float:
    """Return a bound on the level from all linear bounds at once, when cost is in the goal.

    The program gets one more variable v, the value as a share of the range R. It maximizes
    value_weight R v - cost_weight cost(x), subject to R v >= min_value and R v <= constant + weights @ x.
    """
    goal = problem.goal.linear_form
    program = problem.feasible_set.program(integral=False)
    scale = problem.max_value or 1

    # There is a row for each bound, and a last one for the target. No probe adds more than the whole range.
    rows = np.zeros((len(bounds) + 1, len(program.variable_bounds) + 1))
    rows[:-1, : problem.feasible_set.size] = [-np.minimum(bound.weights / scale, 1) for bound in bounds]
    rows[:, -1] = 1
    lower = np.append(np.full(len(bounds), -np.inf), goal.min_value / scale - _TARGET_MARGIN)
    upper = np.append([bound.constant / scale for bound in bounds], np.inf)

    highs = HighsModel(program, extra_bounds=np.ones(1))
    highs.add_rows(csr_array(rows), lower, upper)
    costs = capped_costs(problem, program, found)
    return highs.solve_lp(np.append(-goal.cost_weight * costs, goal.value_weight * problem.max_value)).bound
