"""What a plan brings: on held-out data where there is some, and otherwise by the model."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from csdsl.commands.check import cross_validations
from csdsl.commands.decision.yardsticks import (
    Yardstick,
    best_yardstick,
    error_yardstick,
    goal_yardstick,
    value_label,
)
from csdsl.commands.held_out import backtest_error
from csdsl.commands.rivals import RANDOM_PLANS, drawing_work, random_plans, rival_sampling, rough_target_count
from csdsl.commands.solve import Solution
from csdsl.compiler.compiled import CompiledModel
from csdsl.core.problem import Selection
from csdsl.results import Benefit, PlanRecord, Replay, UnseenError
from csdsl.runtime import thresholds
from csdsl.runtime.host import borrowed_settings
from csdsl.runtime.threads import thread_map

# A summary is printed with every plan, so it gets this share of the work that a figure of a report does.
_WORK_SHARE = 0.2
# Numbers of random plans, and of scenarios for each, from fine to rough. The last may take a figure's whole work.
_RANDOM_DETAILS = ((RANDOM_PLANS, 16), (RANDOM_PLANS, 4), (10, 4), (5, 4), (3, 2))
# The work of scoring a plan on history, in kernel entries for each value and for each entry of a case's inverse.
_WORK_PER_VALUE = 2.0
_WORK_PER_INVERSE_ENTRY = 3.0

# A plan is often both printed and saved as a page.
_BENEFITS: WeakKeyDictionary[Solution, Benefit] = WeakKeyDictionary()


def plan_benefit(record: PlanRecord, solution: Solution) -> Benefit:
    """Return the figure that the plan's summary leads with. It is worked out when first asked for, and once."""
    if solution not in _BENEFITS:
        with borrowed_settings():
            _BENEFITS[solution] = _work_out(record, solution)
    return _BENEFITS[solution]


def _work_out(record: PlanRecord, solution: Solution) -> Benefit:
    compiled = solution.compiled
    baseline = record.baseline or 0.0
    if record.replay:
        found = benefit_on_days(solution, record.replay, baseline)
    else:
        on_history = None if record.from_traces else _on_history(solution)
        found = on_history or benefit_by_model(solution, record.value.estimate, record.cost, baseline)
    if record.validated is None or compiled.problem.reaches_target(
        compiled.term.unreported(record.validated)
    ):
        return found
    return found.model_copy(update={"misses_target": True})


def benefit_by_model(solution: Solution, value: float, cost: float, baseline: float) -> Benefit:
    """Convert the model's values with the plan and with no probes, which are in the goal's own terms."""
    compiled = solution.compiled
    yardstick = best_yardstick(compiled, solution.selection)
    gross = value + _signed_cost_weight(compiled) * cost
    after = yardstick.convert(solution.selection, gross)
    if after is None:
        yardstick = goal_yardstick(compiled)
        after = gross
    task = compiled.term.prediction
    is_unbounded = compiled.term.offset and not baseline
    return Benefit(
        **_described(yardstick),
        basis="model",
        after=after,
        before=None if is_unbounded else yardstick.convert((), baseline),
        random=_random_by_model(solution, yardstick),
        survey=cross_validations(compiled.workspace).get(task.field.name) if task else None,
    )


def benefit_on_test(compiled: CompiledModel, error: UnseenError) -> Benefit:
    """Describe the errors on a test history, which is of the spec's only phenomenon."""
    (phenomenon,) = compiled.workspace.spec.phenomena
    return Benefit(
        **_described(error_yardstick(compiled, phenomenon)),
        basis="history",
        after=error.plan,
        before=error.none,
        random=error.random,
        unread=error.unread,
        untested_sites=error.all_sites - error.sites,
    )


def _described(yardstick: Yardstick) -> dict[str, Any]:
    return {name: value for name, value in yardstick._asdict().items() if name in Benefit.model_fields}


def _signed_cost_weight(compiled: CompiledModel) -> float:
    """Return what each unit of cost takes off the reported value."""
    return -compiled.goal.cost_weight if compiled.minimized else compiled.goal.cost_weight


def benefit_on_days(solution: Solution, replay: Replay, baseline: float) -> Benefit:
    """Convert the replay's values. They are of plans that are not kept, and are net of each one's own cost."""
    compiled = solution.compiled
    yardstick = best_yardstick(compiled, solution.selection)
    if compiled.goal.cost_weight:
        yardstick = goal_yardstick(compiled)._replace(label=value_label(compiled.goal), is_share=False)
    elif yardstick.needs_plan:
        yardstick = goal_yardstick(compiled)
    values = {
        "after": replay.plan,
        "before": baseline,
        "random": replay.random,
        "busiest": replay.busiest,
    }
    amounts: dict[str, Any] = {
        name: yardstick.convert((), value) for name, value in values.items() if value is not None
    }
    if replay.low is not None and replay.high is not None:
        ends: list[Any] = [yardstick.convert((), end) for end in (replay.low, replay.high)]
        amounts["day_range"] = sorted(ends)
    return Benefit(**_described(yardstick), basis="days", **amounts)


def _on_history(solution: Solution) -> Benefit | None:
    """Score the plan that the earlier history gave on the later one, as `evaluate --test` would."""
    compiled = solution.compiled
    task = compiled.term.prediction
    plan = solution.earlier_plan
    # The trial knows nothing of the phenomenon's own readings, so it would overstate every error.
    if task is None or plan is None or compiled.term.judges_limit or len(task.field.readings):
        return None
    backtest = task.field.later_backtest()
    if backtest is None:
        return None
    error = partial(backtest_error, backtest, task.outcomes, task.demand.ravel(), solution.seed)
    after = error(plan)
    if np.isnan(after):
        return None
    work = _WORK_PER_VALUE * backtest.truth.size + _WORK_PER_INVERSE_ENTRY * len(backtest) * len(plan) ** 2
    affordable = _WORK_SHARE * thresholds.FIGURE_WORK // (work + drawing_work(compiled, len(plan)))
    n_random = int(np.clip(affordable, _RANDOM_DETAILS[-1][0], RANDOM_PLANS))
    rivals = random_plans(compiled, plan, solution.seed, n_random)
    before, *by_rival = thread_map(error, [(), *rivals])
    unread = error(plan, only_unread=True)
    return Benefit(
        **_described(error_yardstick(compiled, task.field.name)),
        basis="history",
        after=after,
        before=before,
        random=float(np.mean(by_rival)),
        unread=None if np.isnan(unread) else unread,
        untested_sites=int((~backtest.tested_sites).sum()),
    )


def _random_by_model(solution: Solution, yardstick: Yardstick) -> float | None:
    """Return the mean worth of random plans that spend no more, unless that would take too long."""
    compiled, plan = solution.compiled, solution.selection
    max_targets = rough_target_count(len(plan))
    detail = _affordable_detail(compiled, len(plan), max_targets)
    if not plan or detail is None:
        return None
    n_plans, n_scenarios = detail
    objective = compiled.term.objective.thinned(plan, max_targets)

    def worth(numbered_plan: tuple[int, Selection]) -> float | None:
        number, rival = numbered_plan
        sampling = rival_sampling(n_scenarios, solution.seed, number)
        return yardstick.convert(rival, compiled.reported(objective.value(rival, sampling).estimate))

    amounts = thread_map(worth, list(enumerate(random_plans(compiled, plan, solution.seed, n_plans), 1)))
    return None if None in amounts else float(np.mean(np.array(amounts, float)))


def _affordable_detail(compiled: CompiledModel, n_probes: int, max_targets: int) -> tuple[int, int] | None:
    objective = compiled.term.objective

    def work(detail: tuple[int, int]) -> float:
        n_plans, n_scenarios = detail
        n_values = n_scenarios if objective.n_sampled_means else 1
        return n_plans * (
            n_values * objective.value_work(n_probes, max_targets) + drawing_work(compiled, n_probes)
        )

    for detail in _RANDOM_DETAILS:
        if work(detail) <= _WORK_SHARE * thresholds.FIGURE_WORK:
            return detail
    roughest = _RANDOM_DETAILS[-1]
    return roughest if work(roughest) <= thresholds.FIGURE_WORK else None
