"""A plan or a log against the contracts, pool by pool."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.audit.clauses.checker import ClauseChecker
from csdsl.audit.context import AuditContext
from csdsl.audit.findings import Breach, Unchecked
from csdsl.audit.identity import ResolvedNames, RowNames, assign_to_pools, read_names, resolve_names
from csdsl.audit.ledgers import with_stated_pay
from csdsl.audit.past import LoggedProbes, read_past
from csdsl.audit.pool_audit import PoolAudit, audit_pool
from csdsl.audit.probes import UNKNOWN, ProbeColumns, Probes, answers_of, order_probes, times_of
from csdsl.audit.review import unmatched_contracts
from csdsl.data.logs import Log
from csdsl.data.pools.roster import listed_owners
from csdsl.data.sensor_ids import lookalikes
from csdsl.data.tables.cells import listing
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted

_PLAN_COLUMNS = ("pool", "sensor", "owner", "time", "cost")


class TableAudit(NamedTuple):
    """What the contracts make of a table. Both dicts go by the name of the pool."""

    pool_audits: dict[str, PoolAudit]
    misnamed: list[Breach]  # the rows that name somebody wrongly
    doubts: dict[str, list[Unchecked]]  # what leaves every owner's count or terms in doubt


def has_plan_form(log: Log) -> bool:
    """Tell whether the table has one of the forms in which `solve` writes a plan."""
    table = log.table
    if log.is_ledger:
        return False
    is_empty_geojson = table.sheet.unit == "feature" and not len(table)
    if table.sheet.unit == "probe" or is_empty_geojson:
        return True
    return all(map(table.has, _PLAN_COLUMNS)) and not table.find("value", "site")


def audit_table(
    workspace: Workspace,
    log: Log,
    checker: ClauseChecker,
    *,
    is_plan: bool,
    all_owners: bool = False,
    checks_slots: bool = False,
) -> TableAudit:
    """Audit each pool that the table has a probe of, with the terms of the owners whom it probes.

    With `all_owners`, each pool that has contracts is audited, probed or not, with the terms of all its owners.
    With `checks_slots`, so is each pool whose earlier probes may count in the limits on a slot.
    """
    spec = workspace.spec
    names = read_names(workspace, log)
    assigned, misnamed = assign_to_pools(workspace, log, names, is_plan)
    pool_audits = {}
    doubts = {}
    for name, pool in spec.pools.items():
        has_contracts = any(contract.pool == name for contract in spec.contracts)
        may_fill_slots = checks_slots and not pool.installed and bool(workspace.earlier_logs(pool))
        is_audited_whole = (all_owners and has_contracts) or may_fill_slots
        resolved = assigned.get(name)
        is_probed = resolved is not None and resolved.known.any()
        if not is_probed and not is_audited_whole:
            continue
        if resolved is None:
            resolved = resolve_names(workspace, pool, names)._replace(
                known=np.zeros(len(names.pool), dtype=bool)
            )
        owners = listed_owners(workspace, pool) if is_audited_whole else None
        if owners is None:
            owners = pd.unique(resolved.owner[resolved.known])
        context = AuditContext(workspace, pool, workspace.terms(name, owners), is_plan, log, checks_slots)
        audited = _probes_of_pool(context, log, names, resolved)
        earlier, strays = read_past(context, None if is_plan else LoggedProbes(log, names, audited))
        probes = order_probes(context, audited, earlier)
        doubts[name] = (
            strays + unmatched_contracts(context) + _lookalike_owners(context, log) + _undated(probes, log)
        )
        pool_audits[name] = audit_pool(probes, checker)
        if log.is_ledger:
            pool_audits[name] = with_stated_pay(pool_audits[name], log)
    return TableAudit(pool_audits, misnamed, doubts)


def _probes_of_pool(
    context: AuditContext, log: Log, names: RowNames, resolved: ResolvedNames
) -> ProbeColumns:
    answered = answers_of(context, log, context.is_plan)
    owner = context.terms.index(resolved.owner)[names.of_row]
    columns = ProbeColumns(owner, resolved.sensor[names.of_row], times_of(log), np.arange(len(log)), answered)
    return columns if resolved.known.all() else columns.take(resolved.known[names.of_row])


def _undated(probes: Probes, log: Log) -> list[Unchecked]:
    """Report the probes whose time does not tell which of their owner's dated rows they go by."""
    if probes.context.terms.records is None:
        return []
    rows = probes.rows[probes.audited & (probes.records == UNKNOWN)]
    if not len(rows):
        return []
    why = (
        f"the owners' terms have dates, and the time of {counted(len(rows), 'probe')} does not tell which hold; "
        f"the first is {log.table.where(rows.min())}"
    )
    return [probes.context.cite(probes.context.pool).unchecked(why)]


def _lookalike_owners(context: AuditContext, log: Log) -> list[Unchecked]:
    """Report two spellings of one owner, where only the log says who the owners are. Each would get its own cap."""
    pool = context.pool
    if pool.availability or pool.owners or not context.terms.clauses:
        return []
    alike = lookalikes(context.terms.owners, log.table.listed("real"))
    if not len(alike):
        return []
    why = f"{listing(alike)} may be one owner; if they are not, list them in an `owners` table"
    return [context.cite(pool).unchecked(why)]
