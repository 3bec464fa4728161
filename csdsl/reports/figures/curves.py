"""Value against spending: a plan's first probes, beside those of random plans that spend no more."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.commands.rivals import drawing_work, random_plans, rough_target_count
from csdsl.compiler.compiled import CompiledModel
from csdsl.core.problem import Sampling, Selection, Stream
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.threads import thread_map

_STEP_SPACING = 1.5  # a power, which puts the steps closest together at the start, where the curve bends
_COST_LEEWAY = 1 + 1e-9  # a random plan's cost may round above the plan's


class _Detail(NamedTuple):
    """How finely a curve is drawn."""

    n_steps: int
    n_random_plans: int
    n_scenarios: int


# From fine to rough.
_DETAILS = (
    _Detail(20, 10, 128),
    _Detail(12, 8, 64),
    _Detail(10, 5, 48),
    _Detail(8, 5, 32),
    _Detail(6, 3, 24),
    _Detail(4, 2, 16),
)


@dataclass(frozen=True)
class Curve:
    """The lines of the chart. Each is (steps, 2): what is spent, and the value in the goal's own terms."""

    plan: Floats
    random: list[Floats]
    priced: bool  # whether spending is cost, and not the number of probes
    scenarios: int  # how many each value is the mean of; 0 when nothing is random
    points: int  # the size of the sample of the demand that is scored; 0 for all of it


def spending_curve(compiled: CompiledModel, plan: Selection, seed: int) -> Curve | None:
    """Value ever longer beginnings of the plan and of random plans. Return None if that would take too long."""
    max_targets = rough_target_count(len(plan))
    detail = _finest_affordable(compiled, len(plan), max_targets)
    if detail is None:
        return None
    objective = compiled.term.objective.thinned(plan, max_targets)
    sampling = Sampling(detail.n_scenarios, seed, Stream.BASELINE, stratified=True)
    others = random_plans(compiled, plan, seed, detail.n_random_plans)
    cost_of = compiled.feasible_set.cost
    budget = cost_of(plan)
    priced = budget > 0 and all(cost_of(other) <= budget * _COST_LEEWAY for other in others)

    def line(probes: Selection) -> Floats:
        steps = []
        for length in _step_lengths(len(probes), detail.n_steps):
            cost = cost_of(probes[:length])
            value = objective.value(probes[:length], sampling).estimate
            net_value = compiled.reported(value - compiled.goal.cost_weight * cost)
            if compiled.term.offset:  # Until the trend can be estimated, the value has no lower limit.
                net_value = max(net_value, -1)
            steps.append((cost if priced else length, net_value))
        return np.array(steps, float)

    plan_line, *random_lines = thread_map(line, [plan, *others])
    return Curve(
        plan=plan_line,
        random=random_lines,
        priced=priced,
        scenarios=detail.n_scenarios if objective.n_sampled_means else 0,
        points=0 if objective is compiled.term.objective else max_targets,
    )


def _finest_affordable(compiled: CompiledModel, n_probes: int, max_targets: int) -> _Detail | None:
    objective = compiled.term.objective
    value_work = objective.value_work(n_probes, max_targets) / 2  # a beginning is half a plan, on average
    draw_work = drawing_work(compiled, n_probes)
    for detail in _DETAILS:
        n_scenarios = detail.n_scenarios if objective.n_sampled_means else 1
        n_values = (1 + detail.n_random_plans) * detail.n_steps * n_scenarios
        if n_values * value_work + detail.n_random_plans * draw_work <= thresholds.FIGURE_WORK:
            return detail
    return None


def _step_lengths(n_probes: int, n_steps: int) -> Ints:
    """Return the lengths of the beginnings that are valued, from 0 to `n_probes`."""
    shares = np.linspace(0, 1, n_steps + 1) ** _STEP_SPACING
    return np.unique(np.ceil(n_probes * shares).astype(int))
