"""A page for each owner. The template is handed one owner's matters and nothing else."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.audit.clauses.checker import ClauseChecker
from csdsl.audit.clauses.pay import check_curves, is_paid, most_probes, pay_terms
from csdsl.audit.entropy_source import EntropySource
from csdsl.audit.pool_audit import PoolAudit
from csdsl.audit.probes import UNKNOWN
from csdsl.audit.table_audit import audit_table, has_plan_form
from csdsl.data.logs import Log
from csdsl.data.pools.terms import Term, Terms
from csdsl.data.tables.cells import Texts, pick
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, Span, counted, error, printable
from csdsl.language.ir import Pool
from csdsl.reports.html.owner_files import file_name, find_stale_pages, model_mark, remove_pages
from csdsl.reports.html.owner_words import amount, day, moment, sentence, validity
from csdsl.reports.html.rendering import render
from csdsl.runtime.arrays import Floats
from csdsl.runtime.outputs import PathLike, check_output, write_atomically

# The numbers of probes for which a page shows the total of a pay formula.
_COUNTS_SHOWN = np.array([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 30, 50, 100])
_STATUSES = ("kept", "unchecked", "broken")  # from best to worst


class Promise(NamedTuple):
    """One clause, as an owner reads it."""

    text: str
    validity: str  # "" if it always holds
    status: str  # kept, broken or unchecked
    rates: list[tuple[int, str]]  # of a pay clause: counts and their totals


class Request(NamedTuple):
    """One probe, as an owner reads it."""

    time: str  # "" if it is not known
    device: str  # "" if it is not known, or has the owner's id
    answered: str  # yes or no, or "" if it is not known
    pay: str
    breaks: list[int]  # the promises, counted from 1
    without_terms: bool  # it was made while the owner's terms were unknown


class Section(NamedTuple):
    """What a page says of its owner as a member of one pool."""

    pool: Pool
    period: str  # the days that the plan or log spans, or "" if it has no times
    closed: bool  # the owner's terms are unknown, so no probe is allowed
    promises: list[Promise]
    requests: list[Request]
    earlier: int  # the number of earlier probes
    pay: str | None  # None when no clause pays


def write_pages(
    workspace: Workspace, source: object | None, folder: PathLike, entropy_source: EntropySource | None = None
) -> dict[str, Path]:
    """Write a page for every owner of a pool that has contracts, and return the paths by owner.

    Without a plan or log as the `source`, a page holds the terms alone. This spec's earlier pages of owners who
    are gone are removed.
    """
    spec = workspace.spec
    folder = Path(folder)
    log = workspace.log(pd.DataFrame() if source is None else source)
    is_plan = has_plan_form(log)
    audit = audit_table(workspace, log, ClauseChecker(entropy_source), is_plan=is_plan, all_owners=True)
    sections: dict[str, list[Section]] = {}
    answered = np.full(len(log), np.nan) if is_plan else _answered(log)
    for pool in dict.fromkeys(contract.pool for contract in spec.contracts):
        for owner, section in _sections(
            audit.pool_audits[pool], answered, has_doubts=bool(audit.doubts[pool])
        ):
            sections.setdefault(owner, []).append(section)

    inputs: list[PathLike] = [*spec.sources, log.table.name, *(file for file, _ in log.table.sheet.files)]
    paths = {owner: folder / file_name(owner) for owner in sections}
    mark = model_mark(spec)
    stale = find_stale_pages(folder, mark, keep=[*inputs, *paths.values()])
    all_owners_left = bool(stale) and any(spec.pools[contract.pool].owners for contract in spec.contracts)
    if not sections and not all_owners_left:
        hint = "Give a pool a contract, and an `owners` table or a log that names its owners."
        raise error("missing", "there is no owner under contract to write a page for", hint, Span(spec.file))
    if audit.misnamed:
        workspace.notes.add(f"{log.table.name} names unknown sensors or owners; `csdsl validate` lists them.")

    _make_folder(folder)
    for path in paths.values():  # All are checked before any is written.
        check_output(path, inputs)
    about = {"title": spec.title, "zone": workspace.clock.zone, "plan": is_plan, "listed": source is not None}
    for owner, path in paths.items():
        page = render("owner.html", owner=owner, sections=sections[owner], mark=mark, **about)
        write_atomically(path, page.encode(errors="replace"), inputs)
    remove_pages(stale)
    if stale:
        workspace.notes.add(f"Removed {counted(len(stale), 'page')} of owners who are no longer there.")
    return paths


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as failure:
        cause = getattr(failure, "strerror", failure)
        raise error("bad-output", f"{folder} cannot hold pages: {cause}", "Name another folder.") from None


def _answered(log: Log) -> Floats:
    """Return `Log.answered`. Values that are no numbers leave it unknown, since a page does not need them."""
    if log.is_ledger:  # There a blank is a probe that is still open.
        return log.table.truths(log.table.column("answered"))
    try:
        return log.answered
    except CsdslError:
        return np.full(len(log), np.nan)


def _sections(pool_audit: PoolAudit, answered: Floats, has_doubts: bool) -> Iterator[tuple[str, Section]]:
    """Yield each owner's id with their section for this pool. `answered` has an entry for each row of the log."""
    probes = pool_audit.probes
    context = probes.context
    terms = context.terms
    statuses = _statuses(pool_audit, has_doubts)
    devices = np.full(len(probes), "", dtype=object)
    if context.pool.availability:
        devices = pick(context.roster.sensors, probes.sensor, "")
    rates = _rates(terms)
    paid = is_paid(terms)
    without_terms = probes.closed
    period = _period(pool_audit)
    first_probes = np.cumsum(probes.counts) - probes.counts

    def request(probe: int, name: str, promised: list[list[int]]) -> Request:
        has_time = probes.dated and probes.timed[probe]
        is_broken = [any(pool_audit.results[term].broken[probe] for term in group) for group in promised]
        return Request(
            time=moment(probes.times[probe], context.clock.zone) if has_time else "",
            device=printable(devices[probe]) if devices[probe] != name else "",
            answered={1.0: "yes", 0.0: "no"}.get(answered[probes.rows[probe]], ""),
            pay=_pay_text(pool_audit.prices[probe]),
            breaks=(np.flatnonzero(is_broken) + 1).tolist(),
            without_terms=bool(without_terms[probe]),
        )

    for owner, name in enumerate(terms.owners):
        promised = _promised(pool_audit, owner)
        promises = []
        for (text, dates), group in promised.items():
            status = max((str(statuses[term][owner]) for term in group), key=_STATUSES.index)
            promises.append(Promise(text, dates, status, rates.get((terms.clauses[group[0]], owner), [])))
        theirs = first_probes[owner] + np.arange(probes.counts[owner])
        audited = theirs[probes.audited[theirs]]
        section = Section(
            pool=context.pool,
            period=period,
            closed=bool(terms.closed[owner]),
            promises=promises,
            requests=[request(probe, name, list(promised.values())) for probe in audited.tolist()],
            earlier=len(theirs) - len(audited),
            pay=_pay_text(pool_audit.prices[audited].sum()) if paid[owner] else None,
        )
        yield name, section


def _promised(pool_audit: PoolAudit, owner: int) -> dict[tuple[str, str], list[int]]:
    """Return the numbers of the terms that bind an owner, by their sentence and validity.

    Terms that read alike, such as those of an owner's several places, make one promise.
    """
    context = pool_audit.probes.context
    zone = context.clock.zone
    promised: dict[tuple[str, str], list[int]] = {}
    for number, term in enumerate(context.terms.clauses):
        if term.binds[owner]:
            wording = (sentence(term, owner, context.pool.kind.fixed, zone), validity(term, owner, zone))
            promised.setdefault(wording, []).append(number)
    return promised


def _period(pool_audit: PoolAudit) -> str:
    """State the days that the audited probes span. Their times would tell one owner of another's requests."""
    probes = pool_audit.probes
    times = probes.times[probes.audited & probes.timed]
    if not probes.dated or not len(times):
        return ""
    days = dict.fromkeys(day(time, probes.context.clock.zone) for time in (times.min(), times.max()))
    return " to ".join(days)


def _statuses(pool_audit: PoolAudit, has_doubts: bool) -> list[Texts]:
    """Return the status of each clause for each owner.

    If the pool `has_doubts`, some probes or terms might be anyone's, and no promise is shown as kept.
    """
    probes = pool_audit.probes
    is_undated = probes.any_by_owner(pool_audit.audited(probes.records == UNKNOWN))
    statuses = []
    for term, result in zip(probes.context.terms.clauses, pool_audit.results, strict=True):
        is_broken = probes.any_by_owner(pool_audit.audited(result.broken))
        is_unchecked = probes.any_by_owner(pool_audit.audited(result.unchecked)) | term.blank
        is_unchecked |= is_undated | has_doubts
        statuses.append(np.select([is_broken, is_unchecked], ["broken", "unchecked"], "kept"))
    return statuses


def _rates(terms: Terms) -> dict[tuple[Term, int], list[tuple[int, str]]]:
    """Return, for each `pay` term and owner, some points of their formula or all of their list, as far as allowed."""
    check_curves(terms)
    rates = {}
    for term in pay_terms(terms):
        owners = np.flatnonzero(term.binds & ~term.blank)
        most = most_probes(terms, term)
        counts = _COUNTS_SHOWN if np.isinf(term.cap) else np.arange(1, int(term.cap) + 1)
        for owner, totals in zip(owners.tolist(), term.pay(owners[:, None], counts).tolist(), strict=True):
            points = zip(counts.tolist(), totals, strict=True)
            rates[term, owner] = [(count, amount(total)) for count, total in points if count <= most[owner]]
    return rates


def _pay_text(pay: float) -> str:
    return "not known" if np.isnan(pay) else amount(float(pay))
