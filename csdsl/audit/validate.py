"""The audit's entry: a plan, a log or the contracts alone go in, and an `Audit` comes out."""

from typing import Literal

import numpy as np

from csdsl.audit.clauses.checker import ClauseChecker
from csdsl.audit.clauses.pay import owed
from csdsl.audit.constraints.campaign import check_campaign_totals
from csdsl.audit.constraints.periods import check_calendar_totals
from csdsl.audit.constraints.plan import check_plan, note_cost_mismatch
from csdsl.audit.entropy_source import EntropySource
from csdsl.audit.findings import Audit, Breach, Coverage, Unchecked
from csdsl.audit.ledgers import unclaimed_breaches
from csdsl.audit.pool_audit import PoolAudit
from csdsl.audit.review import review
from csdsl.audit.table_audit import audit_table, has_plan_form
from csdsl.data.logs import Log
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, counted, error
from csdsl.runtime.rounding import tidy

_TableKind = Literal["plan", "log", "plan or log"]


def validate(
    workspace: Workspace,
    source: object | None = None,
    *,
    as_plan: bool | None = None,
    entropy_source: EntropySource | None = None,
) -> Audit:
    """Audit a plan against the contracts and constraints, a log against the contracts, or the contracts alone.

    Parameters
    ----------
    source : a path, a data frame or a plan's dict; None for the contracts alone.
    as_plan : whether the table is a plan or a log. By default its form decides.
    entropy_source : without it, location uncertainty that comes from traces or varies with time is unchecked.
    """
    spec = workspace.spec
    if not spec.pools:
        hint = "Declare one, such as `sensors cars {}`, and give it a contract."
        raise error("missing", "the spec has no pool of sensors to audit", hint, Span(spec.file))
    checker = ClauseChecker(entropy_source)
    if source is None:
        if not spec.contracts:
            workspace.notes.add("The spec has no contracts to check.")
        return review(workspace, checker)
    log = workspace.log(source)
    return _audit(workspace, log, _classify(workspace, log, as_plan), checker)


def _classify(workspace: Workspace, log: Log, as_plan: bool | None) -> _TableKind:
    """Decide what the table is, and note it if a plan would have been checked otherwise."""
    if as_plan or (as_plan is None and has_plan_form(log)):
        return "plan"
    if log.is_ledger:
        return "log"
    spec = workspace.spec
    has_target = spec.goal is not None and spec.goal.target is not None
    if len(spec.constraints) == len(spec.calendar_totals) and not has_target:
        return "log"
    name = log.table.name
    if as_plan is None and _may_be_plan(workspace, log):
        workspace.notes.add(
            f"{name} may be a plan or a log, and is checked as both. Say which with --plan or --log."
        )
        return "plan or log"
    but = ", but for its calendar periods" if spec.calendar_totals else ""
    workspace.notes.add(
        f"{name} is read as a log, so `subject to` is not checked{but}. For a plan, say --plan."
    )
    return "log"


def _may_be_plan(workspace: Workspace, log: Log) -> bool:
    """Tell whether the table names sensors, shows no result, and has only the model's own times."""
    if not len(log) or log.table.find("value"):
        return False
    names_sensors = log.sensor is not None or (log.site is not None and log.owner is None)
    if not names_sensors:
        return False
    starts = workspace.clock.starts
    if starts is None or log.times is None:
        return starts is None and log.times is None
    return bool(np.isin(log.times, starts).all())


def _audit(workspace: Workspace, log: Log, kind: _TableKind, checker: ClauseChecker) -> Audit:
    """Gather the findings on a table. One that could be a plan or a log is held to the duties of both."""
    is_plan = kind == "plan"
    checks_constraints = kind != "log"
    checks_slots = (checks_constraints and workspace.clock.starts is not None) or bool(
        workspace.spec.calendar_totals
    )
    table_audit = audit_table(workspace, log, checker, is_plan=is_plan, checks_slots=checks_slots)
    pool_audits = {name: pool_audit.by_row() for name, pool_audit in table_audit.pool_audits.items()}

    breaches = list(table_audit.misnamed)
    unchecked = []
    if not is_plan and not len(log.whole_table):
        why = f"{log.table.name} has no rows, which is also how a failed export looks"
        unchecked.append(Unchecked(clause="the log", line=None, message=why))
    pay: dict[str, float] = {}
    for name, pool_audit in pool_audits.items():
        breaches += pool_audit.breaches()
        unchecked += table_audit.doubts[name] + pool_audit.unchecked()
        for owner, amount in owed(pool_audit.probes, pool_audit.prices).items():
            pay[owner] = tidy(pay.get(owner, 0) + amount)
    findings = list(check_plan(workspace, pool_audits)) if checks_constraints else []
    if log.is_ledger and not is_plan:
        findings += [
            *check_campaign_totals(workspace, log, pool_audits),
            *unclaimed_breaches(log, pool_audits),
        ]
    if len(log.forgotten):
        n_forgotten = counted(len(log.forgotten), "probe")
        workspace.notes.add(
            f"{log.table.name} has {n_forgotten} of forgotten owners, which count only in budgets."
        )
    for finding in (*findings, *check_calendar_totals(workspace, log, pool_audits)):
        if isinstance(finding, Breach):
            breaches.append(finding)
        else:
            unchecked.append(finding)
    if is_plan:
        note_cost_mismatch(log, pool_audits)
    covered = _coverage(workspace, log, pool_audits, kind)
    return Audit(covered=covered, breaches=breaches, unchecked=unchecked, pay=pay, probes=len(log))


def _coverage(
    workspace: Workspace, log: Log, pool_audits: dict[str, PoolAudit], kind: _TableKind
) -> Coverage:
    owners: set[str] = set()
    n_clauses = 0
    for pool_audit in pool_audits.values():
        terms = pool_audit.probes.context.terms
        is_probed = pool_audit.probes.is_probed
        owners.update(terms.owners[is_probed])
        n_clauses += len({id(term.clause) for term in terms.clauses if (term.binds & is_probed).any()})
    clock = workspace.clock
    moments = log.moments
    return Coverage(
        kind=kind,
        clauses=n_clauses,
        owners=len(owners),
        probes=len(log),
        first=clock.text(float(np.nanmin(moments.times))) if moments else None,
        last=clock.text(float(np.nanmax(moments.times))) if moments else None,
        zone=moments.zone if moments else clock.zone or "UTC",
        local_times=int(np.count_nonzero(moments.local)) if moments else 0,
    )
