"""From a compiled model to a plan in the user's own names."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from csdsl.audit.validate import validate
from csdsl.commands.build import LazyBuild
from csdsl.commands.check import describe_verdict
from csdsl.commands.day_folds import replay_held_out, why_no_folds
from csdsl.commands.held_out import history_trial
from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.route import Route
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.relaxation import LinearRelaxation
from csdsl.core.problem import Problem, Selection, ValueInterval
from csdsl.core.solvers import pipeline
from csdsl.core.solvers.pipeline import SolverConfig, SolverResult, Stopwatch
from csdsl.diagnostics import Diagnostic, Infeasible, Span
from csdsl.language.ir import SolveSettings
from csdsl.results import Certificate, Estimate, PlanRecord, Probe, Remaining
from csdsl.runtime.rounding import tidy

_CAUSES_SHOWN = 3  # lines of the spec that a message names


@dataclass(frozen=True)
class Task:
    """One run of the solvers. It holds arrays and no file, so it can be sent to a worker."""

    problem: Problem
    relaxation: LinearRelaxation
    config: SolverConfig

    @classmethod
    def of(cls, compiled: CompiledModel, route: Route) -> Self:
        """Return the task of solving this model by this route."""
        return cls(compiled.problem, LinearRelaxation(compiled.feasible_set), route.config)

    def run(self) -> SolverResult:
        """Search for a plan, and polish, evaluate and certify it."""
        return pipeline.solve(self.problem, self.relaxation, self.config)


@dataclass(frozen=True, eq=False)
class Solution:
    """A plan in the compiled model's own terms, which is what its maps and curves are drawn from."""

    compiled: CompiledModel
    selection: Selection  # the chosen candidates, in the solver's order
    seed: int
    earlier_plan: Selection | None = None  # what the same method chose from the earlier history alone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Let copies of a plan share their model, which may be large."""
        return self


def solve(build: LazyBuild, options: SolveSettings, parse_seconds: float) -> tuple[PlanRecord, Solution]:
    """Read the data, compile the model and solve it, timing each stage."""
    watch = Stopwatch({"load": parse_seconds})
    with watch("load"):
        build.cache.read_all()
    with watch("compile"):
        compiled = build.compiled
        route = compiled.route(options)
    result = Task.of(compiled, route).run()
    return describe_plan(compiled, route, result, watch)


def describe_plan(
    compiled: CompiledModel, route: Route, result: SolverResult, watch: Stopwatch
) -> tuple[PlanRecord, Solution]:
    """Return the audited record of the solvers' plan, or raise Infeasible if it misses the target."""
    _require_target(compiled, result)
    config = route.config
    cost = tidy(compiled.feasible_set.cost(result.plan))
    value = estimate(compiled, result.value, cost)
    watch.seconds |= result.seconds
    with watch("evaluate"):
        baseline = value_without_probes(
            compiled, partial(pipeline.evaluate, compiled.objective, config=config)
        )
        remaining = _remaining(compiled, result, baseline)
        trial = history_trial(compiled, config) if route.validates else None
        validation = _validation(compiled, route, result.plan, trial.share if trial else None)
    record = PlanRecord(
        model=compiled.workspace.spec.title,
        goal=compiled.goal.span.one_line,
        aim=compiled.goal.kind,
        probes=_probes(compiled, result.plan),
        cost=cost,
        value=value,
        baseline=baseline.estimate,
        remaining=remaining,
        confidence=1 - config.delta if value.samples else None,
        solver=config.solver,
        stopped=_why_stopped(compiled, result.plan),
        submodular=describe_verdict(compiled),
        guarantee=route.guarantee,
        why_no_guarantee=route.why_no_guarantee,
        certificate=_certificate(compiled, result, value, baseline, cost),
        seconds={stage: round(seconds, 4) for stage, seconds in watch.seconds.items()},
        notes=list(compiled.workspace.notes),
        **validation,
    )
    _require_clean_audit(compiled, result.plan, record)
    return record, Solution(compiled, result.plan, config.search.seed, trial.plan if trial else None)


def _remaining(compiled: CompiledModel, result: SolverResult, baseline: Estimate) -> Remaining | None:
    term = compiled.term
    if term.offset and term.reported(result.value.estimate) < 0:
        compiled.workspace.notes.add(
            "The value is negative, since these readings are too few to estimate the trend."
        )
    if term.remainder is None:
        return None
    is_unbounded = term.offset and not baseline.estimate
    before = None if is_unbounded else term.remainder.after((), term.unreported(baseline.estimate))
    after = term.remainder.after(result.plan, result.value.estimate)
    return Remaining(quantity=term.remainder.quantity, before=before, after=after)


def _validation(
    compiled: CompiledModel, route: Route, plan: Selection, on_history: float | None
) -> dict[str, Any]:
    """Return the fields of a plan that say how its method did on held-out data."""
    if not compiled.traced_pools:
        return {"validated": on_history}
    if reason := why_no_folds(compiled) if route.validates else "validation is turned off":
        return {"why_not_validated": reason, "validated_on_history": on_history}
    replay = replay_held_out(compiled, route.config, plan)
    if compiled.goal.target is not None and not compiled.problem.reaches_target(
        compiled.term.unreported(replay.plan)
    ):
        compiled.workspace.notes.add(
            f"The model reaches the target, but on held-out days this cost delivered {replay.plan:.4g}, which "
            "misses it. Ask for a target that leaves room for the difference."
        )
    return {
        "validated": replay.plan,
        "validated_low": replay.low,
        "validated_high": replay.high,
        "replay": replay,
        "validated_on_history": on_history,
    }


def estimate(compiled: CompiledModel, value: ValueInterval, cost: float) -> Estimate:
    """Return the objective's value in the goal's own terms, which may weigh cost or turn the sign."""
    weighted_cost = compiled.goal.cost_weight * cost
    ends = [compiled.reported(end - weighted_cost) for end in (value.low, value.high)]
    return Estimate(
        estimate=compiled.reported(value.estimate - weighted_cost),
        low=min(ends),
        high=max(ends),
        samples=value.samples,
    )


def _probes(compiled: CompiledModel, plan: Selection) -> list[Probe]:
    """Return the plan's probes by slot, and within a slot in the solver's order."""
    candidates = compiled.candidates

    ordered = sorted(plan, key=lambda candidate: candidates.find(candidate).slot)
    charges = compiled.feasible_set.pricing.charges(np.array(ordered, int))
    probes = []
    for candidate, charge in zip(ordered, charges.tolist(), strict=True):
        pool_candidates, sensor, _ = candidates.find(candidate)
        roster = pool_candidates.roster
        owner = roster.owners[roster.owner_of[sensor]]
        probes.append(Probe(**dict(candidates.name(candidate)), owner=owner, cost=tidy(charge)))
    return probes


def value_without_probes(compiled: CompiledModel, value_of: Callable[[Selection], ValueInterval]) -> Estimate:
    """Return the empty plan's value, which is 0 unless something is known already or the goal is an impact."""
    has_readings = any(phenomenon.readings for phenomenon in compiled.workspace.spec.phenomena.values())
    if compiled.candidates.installed or has_readings or compiled.minimized:
        without = estimate(compiled, value_of(()), cost=0)
        # Under an unknown trend it may be far below 0, against which any plan would look near the best.
        if without.high >= 0 or not compiled.term.offset:
            return without
    return Estimate(estimate=0, low=0, high=0, samples=0)


def _certificate(
    compiled: CompiledModel, result: SolverResult, value: Estimate, baseline: Estimate, cost: float
) -> Certificate | None:
    """Return the solvers' bound in the goal's own terms.

    The bound is never beyond what this plan is sure of, and the ratio takes the end of each interval
    that makes it least.
    """
    if result.upper_bound is None or compiled.is_cautious:
        return None
    level = result.upper_bound.level
    if compiled.goal.kind == "least_cost":
        # The solvers bound the negated cost.
        bound = min(max(0.0, -level), cost)
        ratio = _share(bound, cost)
    elif compiled.minimized:
        bound = min(compiled.reported(level), value.high)
        ratio = _share(bound, value.high)
        # A huge undetected impact makes any plan's gain look complete, so the lesser share counts.
        if ratio is not None:
            ratio = min(ratio, _share_of_gain(-baseline.low, -value.high, -bound))
    else:
        is_only_plan = not compiled.feasible_set.usable.any()
        bound = value.high if is_only_plan else max(compiled.reported(level), value.low)
        has_ratio = value.low >= 0 or bound == value.low
        ratio = _share_of_gain(baseline.high, value.low, bound) if has_ratio else None
    proof = result.upper_bound
    return Certificate(
        bound=bound,
        ratio=1.0 if proof.is_attained else ratio,
        method=proof.method,
        confidence=1 - proof.delta if proof.delta else None,
        can_tighten=proof.is_rough,
    )


def _share(part: float, whole: float) -> float | None:
    """Return part / whole, where 0 / 0 is 1, or None for a negative part."""
    if part == whole:
        return 1.0
    return part / whole if part >= 0 else None


def _share_of_gain(baseline: float, value: float, bound: float) -> float:
    """Return (value - baseline) / (bound - baseline), or 0 if no gain is sure."""
    if bound == value:
        return 1.0
    return (value - baseline) / (bound - baseline) if value > baseline else 0.0


def _why_stopped(compiled: CompiledModel, plan: Selection) -> str:
    feasible_set = compiled.feasible_set
    if compiled.goal.kind == "least_cost":
        return "the target is reached"
    if not feasible_set.usable.any():
        causes = [_cite(span) for span in _prohibitions(feasible_set)]
        if causes:
            return f"no probe is allowed, because of {' and '.join(causes)}"
    if not feasible_set.allowed(plan).any():
        return "the constraints allow no more"
    return "no further probe is worth its cost" if compiled.goal.cost_weight else "nothing more is gained"


def _prohibitions(feasible_set: LinearFeasibleSet) -> list[Span]:
    """List the statements that rule some probe out on their own, those that rule out most first."""
    prices = feasible_set.prices(())
    n_ruled_out: Counter[Span] = Counter()
    for constraint in feasible_set.constraints:
        members = constraint.members.tocoo()
        needed = prices[members.col] if constraint.kind == "budget" else 1
        n_ruled_out[constraint.source] += int((constraint.upper[members.row] < needed).sum())
    return [span for span, count in n_ruled_out.most_common(_CAUSES_SHOWN) if count]


def _cite(span: Span) -> str:
    """Quote the head of a statement, without any block that follows it."""
    head = span.text.splitlines()[0].split("{")[0].strip()
    return f"`{head}` (line {span.line})"


def _require_target(compiled: CompiledModel, result: SolverResult) -> None:
    """Raise Infeasible unless the plan is sure to reach any target that the goal has."""
    if compiled.problem.reaches_target(result.value.low):
        return
    reached = f"the best plan found is sure of {compiled.reported(result.value.low):.6g}"
    proof = result.upper_bound
    is_proved_impossible = proof is not None and proof.level == -np.inf and not proof.delta
    if is_proved_impossible and not compiled.is_cautious:
        code = "infeasible"
        message = f"no plan within the constraints reaches this target; {reached}"
    else:
        code = "target-missed"
        message = f"the search did not reach this target; {reached}"
    hint = "Ask for less, loosen a constraint or add sensors"
    if result.value.samples:
        hint += ", or lower `epsilon`"
    constraints = tuple(constraint.span for constraint in compiled.workspace.spec.constraints)
    raise Infeasible(Diagnostic(code, message, f"{hint}.", compiled.goal.target_span, constraints))


def _require_clean_audit(compiled: CompiledModel, plan: Selection, record: PlanRecord) -> None:
    """Withhold a plan that fails the audit, which checks it by code of its own."""
    document = {"format": record.format, "probes": [probe.to_dict() for probe in record.probes]}
    audit = validate(compiled.workspace, document, as_plan=True)
    if audit.breaches or not compiled.feasible_set.feasible(plan):
        messages = [breach.message for breach in audit.breaches[:_CAUSES_SHOWN]]
        raise RuntimeError(f"csdsl made a plan that fails its own audit, and withholds it: {messages}")
