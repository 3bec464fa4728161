"""The contracts on their own: clauses that contradict each other, and owners whom nobody can probe.

An array of `reasons` has one entry for each owner: why they can never be probed, or "".
"""

from collections.abc import Iterator

import numpy as np

from csdsl.audit.clauses.checker import ClauseChecker
from csdsl.audit.clauses.hours import never_open
from csdsl.audit.clauses.pay import check_curves
from csdsl.audit.context import AuditContext
from csdsl.audit.findings import Audit, Breach, Coverage, Unchecked, Unreachable
from csdsl.audit.past import read_past
from csdsl.audit.probes import EarlierProbes, ProbeColumns, order_probes
from csdsl.data.pools.contracts import idle_contracts
from csdsl.data.pools.roster import listed_owners
from csdsl.data.tables.cells import Texts
from csdsl.data.workspace import Workspace
from csdsl.language import ir
from csdsl.language.catalog.types import Type
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools, Ints

_ANY_OWNER = "(any owner)"
# How each kind of clause rules an owner out. The clause itself completes the phrase.
_BARRED_BY: dict[type[ir.Clause], str] = {
    ir.Quota: "no probe is left under",
    ir.Pay: "no probe is left under",
    ir.Gap: "{no_slot} is far enough from earlier probes for",
    ir.Hours: "{no_slot} fits",
    ir.Dates: "{no_slot} fits",
    ir.Circle: "the sensor stands in the zone of",
    ir.Region: "the sensor stands in the zone of",
    ir.Consent: "the owner does not meet",
    ir.Uncertainty: "the sensor's place is too certain for",
}


def review(workspace: Workspace, checker: ClauseChecker) -> Audit:
    """Audit the contracts without a plan or a log."""
    breaches: list[Breach] = []
    unchecked: list[Unchecked] = []
    unreachable: list[Unreachable] = []
    owners: set[str] = set()
    for context in pools_under_contract(workspace):
        terms = context.terms
        listed = listed_owners(workspace, context.pool)
        check_curves(terms)
        contradictions, reasons_in_hours = review_hours(context)
        breaches += contradictions
        earlier, strays = read_past(context)
        unchecked += strays + unmatched_contracts(context)

        reasons = np.where(terms.closed, terms.reasons, reasons_in_hours)
        _add_reasons_by_trial(reasons, context, earlier, checker)
        is_reported = reasons != ""
        if listed is None:
            is_reported &= ~terms.closed  # These owners are only examples, which have no record.
        for owner, reason in zip(terms.owners[is_reported], reasons[is_reported], strict=True):
            unreachable.append(Unreachable(pool=context.pool.name, owner=owner, reason=reason))

        if listed is not None:
            owners.update(listed)
            for contract, binds in terms.matches.items():
                if not binds.any():
                    workspace.notes.add(f"The contract `{contract}` matches no owner.")
    n_clauses = sum(len(contract.clauses) for contract in workspace.spec.contracts)
    zone = workspace.clock.zone or "UTC"
    covered = Coverage(kind="contracts", clauses=n_clauses, owners=len(owners), zone=zone)
    return Audit(covered=covered, breaches=breaches, unchecked=unchecked, unreachable=unreachable)


def pools_under_contract(workspace: Workspace) -> Iterator[AuditContext]:
    """Yield each pool that has contracts, with the terms of all its owners."""
    for name in dict.fromkeys(contract.pool for contract in workspace.spec.contracts):
        pool = workspace.spec.pools[name]
        owners = listed_owners(workspace, pool)
        if owners is None:
            owners = _example_owners(workspace.spec, name)
        yield AuditContext(workspace, pool, workspace.terms(name, owners), is_plan=True)


def _example_owners(spec: ir.Spec, pool: str) -> Texts:
    """Return owners to try on a pool that lists none: each id that a contract singles out, and one other."""
    ids: list[object] = [_ANY_OWNER]
    for contract in spec.contracts:
        if contract.pool == pool and contract.condition:
            constants = [part for part in walk(contract.condition) if isinstance(part, ir.Constant)]
            ids += [constant.value for constant in constants if constant.type == Type.TEXT and constant.value]
    return np.array(list(dict.fromkeys(ids)), dtype=object)


def unmatched_contracts(context: AuditContext) -> list[Unchecked]:
    """Report each contract that a misspelt condition may have switched off for everyone."""
    return [
        context.cite(contract).unchecked(f"it matches no owner, as {cause}")
        for contract, cause in idle_contracts(context.workspace, context.pool)
    ]


def review_hours(context: AuditContext) -> tuple[list[Breach], Texts]:
    """Return the contradictions between hours, and the reasons of the owners whose hours leave no time.

    The first clause that shuts an owner's week is blamed. One that does so alone is a plain no, and no breach.
    """
    terms = context.terms
    start, _ = terms.time_in_question
    hours = [term.during(start, start + 1) for term in terms.clauses if isinstance(term.clause, ir.Hours)]
    citations = [context.cite(term.clause) for term in hours]
    reasons = np.full(len(terms.owners), "", dtype=object)
    unexplained = np.flatnonzero(never_open(hours, np.arange(len(terms.owners))))
    for term, citation in zip(hours, citations, strict=True):
        is_shut = never_open([term], unexplained)
        reasons[unexplained[is_shut]] = f"`{citation.text}` ({citation.place}) leaves no time"
        unexplained = unexplained[~is_shut]

    breaches = []
    for number, citation in enumerate(citations):
        is_shut = never_open(hours[: number + 1], unexplained)
        reasons[unexplained[is_shut]] = f"`{citation.text}` ({citation.place}) contradicts other hours"
        for owner in unexplained[is_shut].tolist():
            others = " and ".join(
                citations[other].place for other in range(number) if hours[other].binds[owner]
            )
            name = None if terms.owners[owner] == _ANY_OWNER else terms.owners[owner]
            message = f"together with {others}, these hours leave no time for a probe"
            breaches.append(citation.breach(name, [], message))
        unexplained = unexplained[~is_shut]
    return breaches, reasons


def _add_reasons_by_trial(
    reasons: Texts, context: AuditContext, earlier: EarlierProbes | None, checker: ClauseChecker
) -> None:
    """Try one probe of every sensor in slot after slot, until each owner has had one that breaks nothing.

    An owner who never has one, and has no reason yet, gets as their reason the clause that broke most often.
    """
    terms = context.terms
    n_owners = len(terms.owners)
    waiting = reasons == ""
    if context.pool.availability:
        owner_of = context.roster.owner_of
        sensors = np.arange(len(owner_of))
        # The roster's owners come first among the listed ones.
        has_no_sensor = np.arange(n_owners) >= len(context.roster.owners)
        reasons[waiting & has_no_sensor] = "the pool has no sensor of this owner"
        waiting &= ~has_no_sensor
    else:
        owner_of = np.arange(n_owners)
        sensors = np.full(n_owners, -1)

    times = np.array([np.nan]) if context.clock.starts is None else context.clock.starts
    if context.pool.mounted:
        times = times[:1]
    times_broken = np.zeros((len(terms.clauses), n_owners), dtype=int)
    for time in times:
        if not waiting.any():
            return
        is_tried = waiting[owner_of]
        trials = _trials(owner_of[is_tried], sensors[is_tried], time)
        is_allowed, breaks = _run_trials(context, trials, time, earlier, checker)
        times_broken += breaks
        waiting[trials.owner[is_allowed]] = False

    if not waiting.any():
        return
    no_slot = _no_slot(context)
    for number, term in enumerate(terms.clauses):
        citation = context.cite(term.clause)
        is_blamed = waiting & (times_broken.argmax(axis=0) == number)
        phrase = _BARRED_BY[type(term.clause)].format(no_slot=no_slot)
        reasons[is_blamed] = f"{phrase} `{citation.text}` ({citation.place})"


def _no_slot(context: AuditContext) -> str:
    """Say which slots were tried, since a campaign goes on to later ones."""
    starts = context.clock.starts
    if starts is None:
        return "no slot"
    return f"no slot from {context.clock.text(starts[0])} to {context.clock.text(starts[-1])}"


def _run_trials(
    context: AuditContext,
    trials: ProbeColumns,
    time: float,
    earlier: EarlierProbes | None,
    checker: ClauseChecker,
) -> tuple[Bools, Ints]:
    """Return which trials break nothing, and how many probes break each clause, of shape (clauses, owners).

    Each trial is judged as if it were the only one. So a clause that counts probes sees just one for each owner,
    together with their earlier ones.
    """
    terms = context.terms
    is_tried = np.bincount(trials.owner, minlength=len(terms.owners)) > 0
    owners = np.flatnonzero(is_tried)
    if earlier is not None:
        earlier = earlier._replace(columns=earlier.columns.take(is_tried[earlier.columns.owner]))
    by_owner = order_probes(context, _trials(owners, np.full(len(owners), -1), time), earlier)
    by_sensor = order_probes(context, trials)

    is_barred = by_sensor.closed
    breaks = np.zeros((len(terms.clauses), len(terms.owners)), dtype=int)
    for number, term in enumerate(terms.clauses):
        # A pool without `availability` is only audited, or polled in a campaign, and neither keeps to the slots.
        if not context.pool.availability and isinstance(term.clause, ir.Hours | ir.Dates | ir.Gap):
            continue
        if isinstance(term.clause, ir.Quota | ir.Gap | ir.Pay):
            broken_by_owner = checker.check(by_owner, term).broken & by_owner.audited
            broken = by_owner.any_by_owner(broken_by_owner)[by_sensor.owner]
        else:
            broken = checker.check(by_sensor, term).broken
        breaks[number] = np.bincount(by_sensor.owner[broken], minlength=len(terms.owners))
        is_barred |= broken
    # A mounted device is barred by any one of its slots.
    return np.bincount(by_sensor.rows, is_barred) == 0, breaks


def _trials(owners: Ints, sensors: Ints, time: float) -> ProbeColumns:
    count = len(owners)
    return ProbeColumns(owners, sensors, np.full(count, time), np.arange(count), np.ones(count, np.int8))
