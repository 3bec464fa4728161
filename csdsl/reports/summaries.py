"""Answers as text for a terminal. Whatever came from the user passes through `printable`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from csdsl.diagnostics import counted, printable
from csdsl.reports import frames, words
from csdsl.reports.columns import aligned, first_rows, paragraphs
from csdsl.reports.decision import benefit_words
from csdsl.reports.decision.lead import Decision, decision_facts
from csdsl.reports.words import number
from csdsl.results import (
    Check,
    Evaluation,
    FusionRecord,
    PlanRecord,
    PoolSummary,
    Samples,
    Submodularity,
    SweepRecord,
)

if TYPE_CHECKING:
    import pandas as pd

    from csdsl.audit.findings import Audit, Breach, Coverage

_MAX_FRAME_ROWS = 60  # of a table that is the whole answer
_MAX_SAVED_ROWS = 10  # of one that is written to a file too
_MAX_ROW_NUMBERS = 6  # that are listed for one breach

Fact = tuple[str, str]  # a label and its text


def of_frame(frame: pd.DataFrame, is_saved: bool = False) -> str:
    """Return the first rows of a data frame, with blanks for missing values. One that is saved needs only a few."""
    cells = frame.astype(object).where(frame.notna(), "")
    return first_rows(
        list(frame.columns),
        list(cells.itertuples(index=False)),
        _MAX_SAVED_ROWS if is_saved else _MAX_FRAME_ROWS,
    )


def of_sweep(sweep: SweepRecord) -> str:
    """Return a row for each point. Intervals and bounds are rounded outwards, as in a plan's own summary."""
    frame = frames.sweep_frame(sweep).astype(object)
    for row, point in enumerate(sweep.points):
        plan = point.plan
        if plan and plan.value.low < plan.value.high:
            frame.loc[row, ["low", "high"]] = [
                words.rounded_down(plan.value.low),
                words.rounded_up(plan.value.high),
            ]
        if plan and plan.certificate and not words.is_best(plan.certificate):
            frame.loc[row, "bound"] = words.bound(plan, plan.certificate)
    return of_frame(frame)


def of_plan(plan: PlanRecord, decision: Decision) -> str:
    """Return what to do and what that brings, the first probes, and then the technical details."""
    probes = plan.probes
    columns: dict[str, list[object]] = {
        "pool": [probe.pool for probe in probes],
        "sensor": [probe.sensor for probe in probes],
    }
    if any(probe.owner != probe.sensor for probe in probes):
        columns["owner"] = [probe.owner for probe in probes]
    times = [None if probe.pool in decision.mounted_pools else probe.time for probe in probes]
    if any(times):
        columns["time"] = [time or "" for time in times]
    if plan.cost:
        columns["cost"] = [probe.cost for probe in probes]
    return paragraphs(
        printable(plan.model or ""),
        printable(decision.instruction),
        aligned(decision_facts(plan, decision).items()),
        first_rows(list(columns), list(zip(*columns.values(), strict=True))),
        f"{words.DETAILS_HEADING}\n{aligned(words.plan_facts(plan).items())}",
    )


def of_check(check: Check) -> str:
    """Return the state of the data, and how the model would be solved."""
    title = printable(check.model or "")
    facts = list(_data_facts(check))
    if check.only_for_campaigns:
        closing = "The spec is sound for `csdsl campaign`. To `solve` it, give every pool an `availability`."
        return paragraphs(title, aligned(facts), closing)
    if check.submodular is None or check.samples is None:
        closing = "The spec is sound. It has no goal, so there is nothing to solve."
        return paragraphs(title, aligned(facts), closing)
    megabytes = max(1, round((check.memory_bytes or 0) / 1e6))
    facts += [
        ("Constraints", f"{check.constraints}, over {counted(check.candidates, 'possible probe')}"),
        ("Submodular", words.verdict(check.submodular)),
        ("Solver", str(check.solver)),
        ("Guarantee", words.guarantee(check.guarantee, check.why_no_guarantee)),
        ("Samples", _sample_counts(check.samples)),
        ("Memory", f"about {megabytes:,} MB at the peak"),
    ]
    return paragraphs(title, aligned(facts), _derivation(check.submodular))


def _data_facts(check: Check) -> Iterator[Fact]:
    slots = f", in {check.slots:,} slots" if check.slots > 1 else ""
    yield "Sites", f"{check.sites:,}{slots}"
    for pool in check.pools:
        yield f"Pool {pool.name}", _pool_size(pool, check.slots)
    for data in check.data:
        yield data.kind.capitalize(), f"{data.name}: {words.extent(data)}"
        yield "  gaps", words.gaps(data)
        if data.worst:
            yield "  worst", "; ".join(f"{weakness.id} ({weakness.fault})" for weakness in data.worst)
    for name, kernel in check.fitted.items():
        yield f"Fitted {name}", f"kernel = {kernel}"
    for name, found in check.cross_validated.items():
        yield f"Error of {name}", words.cross_validation(found)


def _pool_size(pool: PoolSummary, n_slots: int) -> str:
    text = counted(pool.sensors, "sensor")
    if pool.never_probed:
        whom = "them" if pool.owners == pool.sensors else counted(pool.owners, "owner")
        when = " in these slots" if n_slots > 1 else ""
        text += f"; {pool.never_probed:,} of {whom} cannot be used{when}"
    if pool.fail_closed:
        text += f", {pool.fail_closed:,} for terms that are not known"
    return text


def _sample_counts(samples: Samples) -> str:
    if not samples.value:
        return "none, since nothing is random"
    return f"{samples.search:,} scenarios to search, and {samples.value:,} fresh ones for the value"


def _derivation(submodular: Submodularity) -> str:
    """Return the verdict on each part of the objective, or nothing for an objective without parts."""
    if len(submodular.derivation) <= 1:
        return ""
    text = aligned(
        ("  " * step.depth + step.expression, f"{step.verdict}: {step.reason}")
        for step in submodular.derivation
    )
    if culprit := submodular.culprit:
        place = f"line {culprit.line}, column {culprit.column}"
        text += "\n" + printable(f"The proof is lost at `{culprit.expression}` ({place}).")
    return text


def of_evaluation(evaluation: Evaluation, currency: str | None = None) -> str:
    """Return what a plan brings beside random plans, and then the technical details."""
    plan = counted(evaluation.probes, "probe")
    if evaluation.cost:
        plan += f" costing {words.money(evaluation.cost, currency)}"
    if evaluation.reaches_target is False:
        plan += "; it is not sure to reach the target"
    elif not evaluation.feasible:
        plan += "; it breaks a constraint or a contract"
    lead = {
        "Plan": plan,
        **benefit_words.facts(evaluation.benefit, evaluation.delivered, "without the plan"),
        "Tested": benefit_words.tested_later(evaluation),
    }
    return paragraphs(
        aligned(lead.items()), f"{words.DETAILS_HEADING}\n{aligned(_evaluation_facts(evaluation))}"
    )


def _evaluation_facts(evaluation: Evaluation) -> list[Fact]:
    random = evaluation.random
    facts = []
    if replay := evaluation.delivered:
        facts += [
            ("Delivered", words.replayed(replay, "later day")),
            ("Simple rules", words.simple_rules(replay)),
        ]
    label = "Model's value" if evaluation.from_traces else "Value"
    facts += [
        (label, words.value(evaluation.value, from_traces=evaluation.from_traces)),
        (
            "Random plans",
            f"{number(random.mean)} on average, from {number(random.least)} to {number(random.most)}",
        ),
    ]
    if evaluation.delivered and (error := evaluation.error):  # Otherwise it is the result.
        text = number(error.plan)
        if error.sites < error.all_sites:
            text += f", at only {error.sites:,} of the {error.all_sites:,} sites"
        text += f"; {number(error.random)} with random plans, {number(error.none)} with no sensor"
        facts.append(("Unseen error", text))
    return facts


def of_audit(audit: Audit) -> str:
    """Return what an audit covered, and a table for each kind of finding."""
    if audit.ok:
        headline = "No breach, and nothing left unchecked."
    else:
        n_breaches = counted(len(audit.breaches), "breach", "breaches")
        headline = f"{n_breaches}, {counted(len(audit.unchecked), 'clause')} unchecked"
    breaches = [
        (breach.owner or "", breach.clause, _row_numbers(breach), breach.message) for breach in audit.breaches
    ]
    unchecked = [(finding.clause, finding.message) for finding in audit.unchecked]
    unreachable = [(finding.pool, finding.owner, finding.reason) for finding in audit.unreachable]
    costs = [
        (cost.line, cost.clause, "not measured" if cost.value_lost is None else cost.value_lost)
        for cost in audit.clause_costs
    ]
    pay = (
        f"Pay: {words.money(sum(audit.pay.values()))} to {counted(len(audit.pay), 'owner')}."
        if audit.pay
        else ""
    )
    return paragraphs(
        f"{headline}\n{_coverage(audit.covered)}",
        first_rows(("owner", "clause", "rows", "breach"), breaches),
        first_rows(("unchecked", "why"), unchecked),
        first_rows(("pool", "cannot be probed", "why"), unreachable),
        first_rows(("line", "clause", "value lost"), costs),
        pay,
    )


def _row_numbers(breach: Breach) -> str:
    listed = ", ".join(map(str, breach.rows[:_MAX_ROW_NUMBERS]))
    return f"{listed}, ..." if len(breach.rows) > _MAX_ROW_NUMBERS else listed


def _coverage(covered: Coverage) -> str:
    terms = f"{counted(covered.owners, 'owner')} under {counted(covered.clauses, 'clause')}"
    if covered.kind == "contracts":
        return f"Covered the contracts alone: {terms}."
    period = f"from {covered.first} to {covered.last}" if covered.first else "with no times"
    text = f"Covered as a {covered.kind}: {counted(covered.probes, 'probe')} of {terms}, {period}."
    if covered.local_times:
        times = counted(covered.local_times, "time")
        text += f"\nRead as {covered.zone} time: {times} with no offset from UTC."
    elif covered.first:
        text += f"\nEvery time states its offset from UTC, so none was read as {covered.zone} time."
    return text


def of_fusion(fusion: FusionRecord) -> str:
    """Return the chosen, the critical and the even weight."""
    return aligned(words.fusion_facts(fusion).items())
