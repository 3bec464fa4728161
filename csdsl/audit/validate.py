"""A plan, a log or the contracts alone, checked by code that the solvers do not share."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.audit.clauses import Ledger, judge
from csdsl.audit.findings import Audit, Breach, Unchecked
from csdsl.audit.identity import identify, match, members, read_names
from csdsl.audit.limits import check_plan, compare_costs
from csdsl.audit.past import read_past, without_logged
from csdsl.audit.pay import owed, tidy
from csdsl.audit.probes import Entries, Entropy, Setting, in_order, times_of
from csdsl.audit.review import review
from csdsl.data.logs import Log
from csdsl.data.roster import note_lookalikes
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, error

_PLAN_COLUMNS = ("pool", "sensor", "owner", "time", "cost")


class Books(NamedTuple):
    ledgers: dict[str, Ledger]  # by pool
    strangers: list[Breach]  # rows that name somebody wrongly
    lost: dict[str, list[Unchecked]]  # by pool, for rows of `past` that name nobody


def validate(
    workspace: Workspace,
    source: object | None = None,
    *,
    as_plan: bool | None = None,
    entropy: Entropy | None = None,
) -> Audit:
    """`source` is a path, a data frame or a plan's dict. `as_plan` overrides what its form suggests.

    Without `entropy`, location uncertainty that varies with time or comes from traces is unchecked.
    """
    spec = workspace.spec
    if not spec.pools:
        hint = "Declare one, such as `sensors cars {}`, and give it a contract."
        raise error("missing", "the spec has no pool of sensors to audit", hint, Span(spec.file))
    if source is None:
        if not spec.contracts:
            workspace.notes.add("The spec has no contracts to check.")
        return review(workspace, entropy)
    log = workspace.log(source)
    plan = is_plan(log) if as_plan is None else as_plan
    # A table that could be either is held to the duties of both.
    constrained = plan or (as_plan is None and bool(spec.constraints) and _may_be_plan(workspace, log))
    if not plan and spec.constraints:
        reading = (
            "may be a plan or a log, and is checked as both. Say which with --plan or --log"
            if constrained
            else "is read as a log, so `subject to` is not checked. For a plan, say --plan"
        )
        workspace.notes.add(f"{log.table.name} {reading}.")

    books = keep_books(workspace, log, plan, entropy)
    breaches, unchecked = books.strangers, []
    pay: dict[str, float] = {}
    for name, ledger in books.ledgers.items():
        breaches += ledger.breaches()
        unchecked += books.lost[name] + ledger.unchecked()
        for owner, amount in owed(ledger.probes, ledger.price).items():
            pay[owner] = tidy(pay.get(owner, 0) + amount)
    findings = list(check_plan(workspace, books.ledgers)) if constrained else []
    if plan:
        compare_costs(log, books.ledgers)
    breaches += [finding for finding in findings if isinstance(finding, Breach)]
    unchecked += [finding for finding in findings if isinstance(finding, Unchecked)]
    return Audit(breaches=breaches, unchecked=unchecked, pay=pay, probes=len(log))


def is_plan(log: Log) -> bool:
    table = log.table
    if table.sheet.unit == "probe" or (table.sheet.unit == "feature" and not len(table)):
        return True
    return all(map(table.has, _PLAN_COLUMNS)) and not table.find("value", "site")


def _may_be_plan(workspace: Workspace, log: Log) -> bool:
    """It names sensors, shows no result, and has only the model's own times."""
    table, starts = log.table, workspace.clock.starts
    if not len(log) or table.find("value") or not (log.sensor or (log.site and not log.owner)):
        return False
    if starts is None or log.times is None:
        return starts is None and log.times is None
    return bool(np.isin(log.times, starts).all())


def keep_books(
    workspace: Workspace, log: Log, plan: bool, entropy: Entropy | None, everyone: bool = False
) -> Books:
    """With `everyone`, each pool that has contracts gets a ledger, whose terms cover all its owners."""
    names = read_names(workspace, log)
    matches, strangers = identify(workspace, log, names, plan)
    books = Books({}, strangers, {})
    for name, pool in workspace.spec.pools.items():
        wanted = everyone and any(contract.pool == name for contract in workspace.spec.contracts)
        if not wanted and not (name in matches and matches[name].known.any()):
            continue
        found = matches.get(name) or match(workspace, pool, names)._replace(known=names.pool == name)
        listed = members(workspace, pool) if wanted else None
        terms = workspace.terms(name, pd.unique(found.owner[found.known]) if listed is None else listed)
        if not pool.availability and not pool.owners:
            note_lookalikes(log.table, terms.owners)
        setting = Setting(workspace, pool, terms, plan, log, entropy)
        owners, named = terms.index(found.owner), names.of_row
        new = Entries(owners[named], found.sensor[named], times_of(log), np.arange(len(log)))
        if not found.known.all():
            new = new.take(found.known[named])
        past, books.lost[name] = read_past(setting)
        if past and not plan:
            past = without_logged(past, new)
        books.ledgers[name] = judge(in_order(setting, new, past))
    return books
