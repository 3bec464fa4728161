"""Whether a given plan reaches the target of `minimize cost`."""

from collections.abc import Callable

from csdsl.audit.findings import Audit, Breach, Unchecked
from csdsl.commands.locate import LocatedPlan
from csdsl.compiler.compiled import CompiledModel
from csdsl.core.problem import Problem, Selection, ValueInterval
from csdsl.core.solvers.sample_size import value_sampling
from csdsl.diagnostics import CsdslError, Span
from csdsl.language.ir import SolveSettings

# An interval that holds the target is drawn once more, this many times as narrow.
_NARROWING = 4


def reaches_target(
    compiled: CompiledModel, plan: Selection, options: SolveSettings
) -> tuple[bool | None, ValueInterval]:
    """Return the answer, which is None if sampling cannot tell, and the value that it rests on."""
    objective = compiled.objective
    # `compiled.problem` would refuse constraints that no plan meets, and seek a verdict that is not needed here.
    problem = Problem(objective, compiled.feasible_set, compiled.solver_goal)
    epsilons = (options.epsilon, options.epsilon / _NARROWING)
    for epsilon in epsilons:
        sampling = value_sampling(objective, epsilon, options.delta / len(epsilons), options.seed)
        value = objective.value(plan, sampling)
        if problem.reaches_target(value.low):
            return True, value
        if not problem.reaches_target(value.high):
            return False, value
    return None, value


def with_target(
    audit: Audit, span: Span, locate: Callable[[], tuple[CompiledModel, LocatedPlan]], options: SolveSettings
) -> Audit:
    """Return a plan's audit with the target, written at `span`, checked too.

    The audit cannot value a plan, so `locate` compiles the model and finds the plan's candidates in it.
    """
    try:
        compiled, plan = locate()
    except CsdslError as failure:
        return _with_unchecked(audit, span, f"the plan has no value: {failure.diagnostics[0].message}")
    reached, value = reaches_target(compiled, plan.present, options)
    if reached:
        return audit
    valuation = f"the plan is worth {compiled.reported(value.estimate):.6g}"
    if reached is None:
        return _with_unchecked(audit, span, f"{valuation}, too near the target for sampling to tell")
    message = f"{valuation}, which misses the target (line {span.line} of the spec)"
    breach = Breach(owner=None, clause=span.one_line, line=span.line, rows=[], message=message)
    return audit.model_copy(update={"breaches": [*audit.breaches, breach]})


def _with_unchecked(audit: Audit, span: Span, reason: str) -> Audit:
    unchecked = Unchecked(
        clause=span.one_line, line=span.line, message=f"{reason} (line {span.line} of the spec)"
    )
    return audit.model_copy(update={"unchecked": [*audit.unchecked, unchecked]})
