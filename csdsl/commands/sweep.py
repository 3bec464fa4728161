"""A plan for each combination of some parameters' values."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from math import isfinite, prod
from typing import NamedTuple

from csdsl.commands.held_out import unseen_error
from csdsl.commands.rivals import random_plans
from csdsl.commands.solve import Solution, Task, describe_plan
from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.route import Route
from csdsl.core.solvers.pipeline import SolverResult, Stopwatch
from csdsl.diagnostics import Infeasible, error
from csdsl.language.ir import SolveSettings
from csdsl.results import Setting, SweepPointRecord
from csdsl.runtime.cluster import cluster_map

MAX_COMBINATIONS = 1_000


class Variant(NamedTuple):
    """The model under one combination of the parameters' values."""

    settings: Mapping[str, object]
    compiled: CompiledModel
    options: SolveSettings


class SolvedPoint(NamedTuple):
    """A point of a sweep and, if it has a plan, what that plan's figures are drawn from."""

    record: SweepPointRecord
    solution: Solution | None


def combinations(settings: Mapping[str, object]) -> list[dict[str, object]]:
    """List every combination of the parameters' values, with the last parameter varying fastest."""
    choices = [
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        for values in settings.values()
    ]
    if not choices or not 0 < prod(map(len, choices)) <= MAX_COMBINATIONS:
        hint = "Give values as in -D budget=10,20,40, or {'budget': [10, 20, 40]}."
        raise error("bad-call", f"a sweep takes from 1 to {MAX_COMBINATIONS:,} settings", hint)
    return [dict(zip(settings, values, strict=True)) for values in product(*choices)]


def sweep(variants: Sequence[Variant], test: object | None) -> list[SolvedPoint]:
    """Solve each variant, on the cluster if there is one. A variant that no plan meets gets a point too."""
    points: dict[int, SolvedPoint] = {}
    routes: dict[int, Route] = {}
    for index, variant in enumerate(variants):
        try:
            routes[index] = variant.compiled.route(variant.options)
        except Infeasible as refusal:
            points[index] = _point_without_plan(variant, refusal)

    tasks = [Task.of(variants[index].compiled, route) for index, route in routes.items()]
    results = cluster_map(_run_task, None, tasks, "sweeping", threads=False)
    for (index, route), result in zip(routes.items(), results, strict=True):
        points[index] = _solved_point(variants[index], route, result, test)
    return [points[index] for index in range(len(variants))]


def _run_task(_shared: None, task: Task) -> SolverResult:
    return task.run()


def _solved_point(variant: Variant, route: Route, result: SolverResult, test: object | None) -> SolvedPoint:
    compiled = variant.compiled
    try:
        plan, solution = describe_plan(compiled, route, result, Stopwatch())
    except Infeasible as refusal:
        return _point_without_plan(variant, refusal)
    test_error = None
    if test is not None:
        seed = variant.options.seed
        rivals = random_plans(compiled, result.plan, seed)
        test_error = unseen_error(compiled, test, result.plan, rivals, seed)
        # Reading the test history may have added notes.
        plan = plan.model_copy(update={"notes": list(compiled.workspace.notes)})
    record = SweepPointRecord(settings=_reported_settings(variant), plan=plan, error=test_error)
    return SolvedPoint(record, solution)


def _point_without_plan(variant: Variant, refusal: Infeasible) -> SolvedPoint:
    reason = refusal.diagnostics[0].message
    record = SweepPointRecord(settings=_reported_settings(variant), plan=None, infeasible=reason)
    return SolvedPoint(record, solution=None)


def _reported_settings(variant: Variant) -> dict[str, Setting]:
    return {name: _as_setting(value) for name, value in variant.settings.items()}


def _as_setting(value: object) -> Setting:
    """Return a value that JSON can hold: a number if the value reads as one, or else its first line."""
    if isinstance(value, bool):
        return value
    text = str(value)
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        if isfinite(float(text)):
            return float(text)
    return text.splitlines()[0] if text else ""
