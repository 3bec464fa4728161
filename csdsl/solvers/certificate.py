"""How far a plan can be from the best one. Every bound here holds for certain, never by sampling."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from csdsl.highs import Highs
from csdsl.problem import Bound, Plan, Problem, Relaxation, Sampling


@dataclass(frozen=True)
class Ceiling:
    """No plan is worth more. With a target, `level` is minus the least cost of reaching it."""

    level: float
    method: str


def certify(problem: Problem, plan: Plan, relaxation: Relaxation, thorough: bool) -> Ceiling | None:
    objective = problem.objective
    bounds = [*objective.bounds(plan, relaxation, thorough), *_online(problem, plan)]
    if not bounds:
        return None
    bounds.append(Bound(objective.top, np.zeros(problem.limits.size), "range"))
    ceilings = [Ceiling(level(problem, bound, relaxation), bound.method) for bound in bounds]
    return min(ceilings, key=lambda ceiling: ceiling.level)


def level(problem: Problem, bound: Bound, relaxation: Relaxation) -> float:
    aim = problem.aim
    if not aim.priced:
        return bound.constant + relaxation.maximize(bound.weights)[0]
    program = problem.limits.program(whole=False)
    highs, weights = Highs(program), np.pad(bound.weights, (0, len(program.top) - len(bound.weights)))
    if aim.target is None:
        return bound.constant + highs.relaxed(weights - aim.cost_weight * program.cost).bound
    scale = problem.objective.top or 1
    lacking = (aim.target - bound.constant) / scale - 1e-9
    highs.add_rows(csr_array(weights[None] / scale), np.array([lacking]), np.array([np.inf]))
    return highs.relaxed(-program.cost).bound


def _online(problem: Problem, plan: Plan) -> list[Bound]:
    """Under diminishing returns, no plan beats any other plus its own gains on it (Leskovec et al., 2007)."""
    objective = problem.objective
    if not problem.submodular or not objective.monotone or objective.samplers or objective.inexact():
        return []
    bounds, state, done = [], objective.at((), Sampling(precise=True)), 0
    for size in sorted({len(plan) * quarter // 4 for quarter in (range(5) if objective.work < 1e5 else [4])}):
        for candidate in plan[done:size]:
            state.add(candidate)
        gains, done = np.maximum(state.gains(np.arange(problem.limits.size)), 0), size
        gains[list(plan[:size])] = 0
        bounds.append(Bound(state.value + 1e-7 * objective.top, gains, "online"))
    return bounds
