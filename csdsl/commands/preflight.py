"""Refusing to plan on contracts that the audit could never find kept."""

from pathlib import Path

import numpy as np

from csdsl.audit.context import AuditContext
from csdsl.audit.past import read_past
from csdsl.audit.review import pools_under_contract, review_hours
from csdsl.data.pools.contracts import idle_contracts
from csdsl.data.pools.roster import listed_owners
from csdsl.data.tables.cells import listing, lookup
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Diagnostic, Infeasible, counted, error
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Constant, Hours, Pool

_LONGEST_PERIOD = 32 * DAY


def require_sound_contracts(workspace: Workspace) -> None:
    """Refuse a misspelt contract, hours that contradict each other, and earlier probes of unknown owners."""
    for context in pools_under_contract(workspace):
        _require_matching_contracts(context)
        _require_open_hours(context)
    for pool in workspace.spec.pools.values():
        if pool.availability and not pool.installed and workspace.earlier_logs(pool):
            _require_known_past(workspace, pool)


def note_unknown_terms(workspace: Workspace) -> None:
    """Name the owners who are left out for a blank in their terms, which is more often a slip than their wish."""
    for pool in dict.fromkeys(contract.pool for contract in workspace.spec.contracts):
        terms = workspace.terms(pool)
        if terms.closed.any():
            workspace.notes.add(
                f"Not asked, as their terms are not known: {listing(terms.owners[terms.closed])}. "
                f"`csdsl validate {Path(workspace.spec.file).name}` says what is missing."
            )


def _require_matching_contracts(context: AuditContext) -> None:
    for contract, cause in idle_contracts(context.workspace, context.pool):
        message = f"the contract `{contract.name}` matches no owner, as {cause}"
        hint = "Mend the spelling. If nobody has such terms at present, take the contract out."
        raise error("unknown-name", message, hint, (contract.condition or contract).span)


def _require_open_hours(context: AuditContext) -> None:
    """Refuse hours that contradict each other for all whom they bind. If it is only for some, add a note."""
    breaches, _ = review_hours(context)
    for term in context.terms.current:
        clause = term.clause
        if not isinstance(clause, Hours):
            continue
        citation = context.cite(clause)
        blamed = [
            breach for breach in breaches if (breach.clause, breach.line) == (citation.text, citation.line)
        ]
        if not blamed:
            continue
        is_same_for_all = all(isinstance(edge, Constant) for edge in (*clause.starts, *clause.ends))
        if is_same_for_all and len(blamed) == (term.binds & ~term.blank).sum():
            hint = (
                "All `only during` clauses must hold at once. "
                "To allow two stretches, join them in one clause with `or`."
            )
            raise Infeasible(Diagnostic("infeasible", blamed[0].message, hint, clause.span))
        note = f"The hours of {counted(len(blamed), 'owner')} leave no time for a probe"
        context.workspace.notes.add(f"{note}; `csdsl validate` names them.")


def _require_known_past(workspace: Workspace, pool: Pool) -> None:
    has_slots = workspace.clock.starts is not None
    context = AuditContext(workspace, pool, workspace.terms(pool.name), is_plan=True, checks_slots=has_slots)
    _, strays = read_past(context)
    if workspace.spec.calendar_totals and not strays:
        _require_sensors_of_past(workspace, pool)
    if strays:
        hint = "Spell them as the pool does, list them in its `owners` table, or leave them out with `where`."
        raise error("unknown-id", strays[0].message, hint, pool.span)


def _require_sensors_of_past(workspace: Workspace, pool: Pool) -> None:
    """Refuse earlier probes of owners who have no sensor now. The planner could not count them in a budget."""
    terms = workspace.terms(pool.name, listed_owners(workspace, pool))
    earlier, _ = read_past(AuditContext(workspace, pool, terms, is_plan=True, checks_slots=True))
    if earlier is None or workspace.clock.starts is None:
        return
    is_recent = ~(earlier.columns.times < workspace.clock.starts[0] - _LONGEST_PERIOD)
    owners = terms.owners[np.unique(earlier.columns.owner[is_recent])]
    gone = owners[lookup(workspace.roster(pool.name).owners, owners) < 0]
    if len(gone):
        message = f"a limit for each calendar period counts earlier probes of {listing(gone)}, who have no sensor now"
        hint = "Keep their sensors in the pool until the period is over. A contract can bar them from further probes."
        raise error("unknown-id", message, hint, pool.span)
