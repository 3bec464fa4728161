"""From a compiled model to a plan in the user's own names."""

from dataclasses import dataclass

import numpy as np

from csdsl import results
from csdsl.audit.pay import tidy
from csdsl.audit.validate import validate
from csdsl.compiler.compiled import Compiled
from csdsl.compiler.route import Route
from csdsl.constraints.relaxed import Relaxed
from csdsl.diagnostics import Diagnostic, Infeasible
from csdsl.jobs.checking import submodularity
from csdsl.jobs.held_out import validated
from csdsl.problem import Plan, Problem, Value
from csdsl.solvers import pipeline
from csdsl.solvers.greedy import Greedy
from csdsl.solvers.pipeline import Method, Solved, Stopwatch


@dataclass(frozen=True)
class Task:
    """All that a worker needs: arrays, and no file."""

    problem: Problem
    relaxation: Relaxed
    method: Method

    @classmethod
    def of(cls, compiled: Compiled, route: Route) -> "Task":
        return cls(compiled.problem, Relaxed(compiled.limits), route.method)

    def run(self) -> Solved:
        return pipeline.solve(self.problem, self.relaxation, self.method)


def describe(compiled: Compiled, route: Route, solved: Solved, watch: Stopwatch) -> results.Plan:
    candidates, limits, goal = compiled.candidates, compiled.limits, compiled.goal
    _require_target(compiled, solved)
    plan = sorted(solved.plan, key=lambda candidate: candidates.find(candidate)[2])
    probes = []
    for candidate, cost in zip(plan, limits.pricing.charges(np.array(plan, int)).tolist(), strict=True):
        offer, sensor, _ = candidates.find(candidate)
        owner = offer.roster.owners[offer.roster.owner_of[sensor]]
        probes.append(results.Probe(**vars(candidates.name(candidate)), owner=owner, cost=tidy(cost)))
    cost = tidy(limits.cost(solved.plan))
    value = estimate(compiled, solved.value, cost)
    watch.seconds |= solved.seconds
    with watch("evaluate"):
        held_out = validated(compiled, route.method)
    result = results.Plan(
        model=compiled.workspace.spec.title,
        goal=" ".join(goal.span.text.split()),
        aim=goal.kind,
        probes=probes,
        cost=cost,
        value=value,
        confidence=1 - route.method.delta if value.samples else None,
        validated=held_out,
        solver=route.method.solver,
        stopped=_stopped(compiled, solved.plan),
        submodular=submodularity(compiled),
        guarantee=route.guarantee,
        why_no_guarantee=route.why_no_guarantee,
        certificate=_certificate(compiled, solved, value, cost),
        seconds={stage: round(seconds, 4) for stage, seconds in watch.seconds.items()},
        notes=list(compiled.workspace.notes),
    )
    _recheck(compiled, solved.plan, result)
    result._source = compiled, solved, route.method
    return result


def estimate(compiled: Compiled, value: Value, cost: float) -> results.Estimate:
    """In the goal's own terms."""
    spent = compiled.goal.cost_weight * cost
    middle, *ends = (compiled.reported(level - spent) for level in (value.estimate, value.low, value.high))
    return results.Estimate(estimate=middle, low=min(ends), high=max(ends), samples=value.samples)


def _certificate(
    compiled: Compiled, solved: Solved, value: results.Estimate, cost: float
) -> results.Certificate | None:
    if solved.ceiling is None:
        return None
    if compiled.goal.kind == "least_cost":
        smaller, larger = min(max(0.0, -solved.ceiling.level), cost), cost
        bound = smaller
    elif compiled.minimized:
        smaller, larger = min(compiled.reported(solved.ceiling.level), value.high), value.high
        bound = smaller
    else:
        smaller, larger = value.low, max(solved.ceiling.level, value.low)
        bound = larger
    ratio = 1.0 if smaller == larger else smaller / larger if smaller >= 0 else None
    return results.Certificate(bound=bound, ratio=ratio, method=solved.ceiling.method)


def _stopped(compiled: Compiled, plan: Plan) -> str:
    if compiled.goal.kind == "least_cost":
        return "the target is reached"
    if not compiled.limits.allowed(plan).any():
        return "the constraints allow no more"
    return "no further probe is worth its cost" if compiled.goal.cost_weight else "nothing more is gained"


def _require_target(compiled: Compiled, solved: Solved) -> None:
    target = compiled.problem.aim.target
    if target is None or Greedy(compiled.problem).reaches(solved.value.low):
        return
    reached = f"the best plan found is sure of {compiled.reported(solved.value.low):.6g}"
    hint = "Ask for less, loosen a constraint or add sensors" + ", or lower `epsilon`" * bool(
        solved.value.samples
    )
    if solved.ceiling and solved.ceiling.level == -np.inf:
        code, message = "infeasible", f"no plan within the constraints reaches this target; {reached}"
    else:
        code, message = "target-missed", f"the search did not reach this target; {reached}"
    lines = tuple(constraint.span for constraint in compiled.workspace.spec.constraints)
    raise Infeasible(Diagnostic(code, message, f"{hint}.", compiled.goal.target_span, lines))


def _recheck(compiled: Compiled, plan: Plan, result: results.Plan) -> None:
    """By the audit, which shares no logic with the solvers."""
    document = {"format": result.format, "probes": [probe.to_dict() for probe in result.probes]}
    breaches = [breach.message for breach in validate(compiled.workspace, document, as_plan=True).breaches]
    if breaches or not compiled.limits.feasible(plan):
        raise RuntimeError(f"csdsl made a plan that fails its own audit, and withholds it: {breaches[:3]}")
