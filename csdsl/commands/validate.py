"""The audit, with the two findings that need the compiled model: a missed target, and what clauses cost."""

from functools import partial

from csdsl.audit.findings import Audit, ClauseCost
from csdsl.audit.validate import validate as run_audit
from csdsl.commands.build import LazyBuild
from csdsl.compiler.campaign.specs import is_only_for_campaigns


def validate(build: LazyBuild, source: object | None, as_plan: bool | None) -> Audit:
    """Audit a plan or a log or, without a `source`, the contracts themselves."""
    audit = run_audit(build.workspace, source, as_plan=as_plan, entropy_source=build)
    goal = build.spec.goal
    if goal is None or is_only_for_campaigns(build.spec):
        return audit
    # Both findings import the solvers, which most audits do without.
    if goal.target_span and audit.covered.kind in ("plan", "plan or log"):
        from csdsl.commands.targets import with_target

        return with_target(audit, goal.target_span, partial(build.locate, source), build.spec.options)
    if source is None and audit.ok:
        from csdsl.commands.clause_costs import clause_costs

        costs = [ClauseCost.model_validate(cost) for cost in clause_costs(build.cache)]
        return audit.model_copy(update={"clause_costs": costs})
    return audit
