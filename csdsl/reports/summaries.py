"""Answers as text for a terminal. Whatever came from the user passes through `printable`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from csdsl.diagnostics import counted, printable
from csdsl.reports import words
from csdsl.reports.words import number
from csdsl.results import Check, Evaluation, Plan

if TYPE_CHECKING:
    import pandas as pd

    from csdsl.audit.findings import Audit, Coverage
    from csdsl.fusion.result import Fusion

_SHOWN = 20


def table(rows: Iterable[Sequence[object]]) -> str:
    cells = [
        [printable(number(cell) if isinstance(cell, float) else str(cell)) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _joined(title: str | None, facts: Mapping[str, str], *rest: str) -> str:
    return "\n\n".join(
        filter(
            None,
            [printable(title or ""), table((label.rstrip(), text) for label, text in facts.items()), *rest],
        )
    )


def _shortened(header: Sequence[str], rows: Sequence[Sequence[object]], shown: int = _SHOWN) -> str:
    more = f"\n... and {len(rows) - shown:,} more, which --json lists" * (len(rows) > shown)
    return table([header, *rows[:shown]]) + more if rows else ""


def of_frame(frame: pd.DataFrame, shown: int = 60) -> str:
    cells = frame.astype(object).where(frame.notna(), "")
    return _shortened(list(frame.columns), list(cells.itertuples(index=False)), shown)


def of_plan(plan: Plan) -> str:
    columns = ["pool", "sensor"] + ["owner"] * any(probe.owner != probe.sensor for probe in plan.probes)
    columns += ["time"] * any(probe.time for probe in plan.probes) + ["cost"] * bool(plan.cost)
    rows = [[getattr(probe, column) for column in columns] for probe in plan.probes]
    return _joined(plan.model, words.facts(plan), _shortened(columns, rows))


def of_check(check: Check) -> str:
    facts = {"Sites": f"{check.sites:,}" + f", in {check.slots:,} slots" * (check.slots > 1)}
    for pool in check.pools:
        never = f"; {pool.never_probed:,} of {counted(pool.owners, 'owner')} can never be probed" * bool(
            pool.never_probed
        )
        closed = f", {pool.fail_closed:,} for terms that are not known" * bool(pool.fail_closed)
        facts[f"Pool {pool.name}"] = counted(pool.sensors, "sensor") + never + closed
    for data in check.data:
        # Spaces keep the labels of several tables apart.
        padding = " " * len(facts)
        facts[f"{data.kind.capitalize()}{padding}"] = f"{data.name}: {words.health(data)}"
        facts[f"  gaps{padding}"] = words.gaps(data)
        if data.worst:
            facts[f"  worst{padding}"] = "; ".join(f"{one.id} ({one.fault})" for one in data.worst)
    facts |= {f"Fitted {name}": f"kernel = {kernel}" for name, kernel in check.fitted.items()}
    if not (check.submodular and check.samples):
        return _joined(check.model, facts, "The spec is sound. It has no goal, so there is nothing to solve.")
    sampled = (
        f"{check.samples.search:,} scenarios to search, and {check.samples.value:,} fresh ones for the value"
    )
    facts |= {
        "Constraints": f"{check.constraints}, over {counted(check.candidates, 'possible probe')}",
        "Submodular": words.verdict(check.submodular),
        "Solver": str(check.solver),
        "Guarantee": words.guarantee(check.guarantee, check.why_no_guarantee),
        "Samples": sampled if check.samples.value else "none, since nothing is random",
        "Memory": f"about {max(1, round((check.memory_bytes or 0) / 1e6)):,} MB beyond the data",
    }
    steps, culprit, derivation = check.submodular.derivation, check.submodular.culprit, ""
    if len(steps) > 1:
        derivation = table(
            ("  " * step.depth + step.expression, f"{step.verdict}: {step.reason}") for step in steps
        )
        if culprit:
            place = f"line {culprit.line}, column {culprit.column}"
            derivation += "\n" + printable(f"The proof is lost at `{culprit.expression}` ({place}).")
    return _joined(check.model, facts, derivation)


def of_evaluation(evaluation: Evaluation) -> str:
    random = evaluation.random
    broken = "" if evaluation.feasible else "; it breaks a constraint or a contract"
    if evaluation.reaches_target is False:
        broken = "; it is not sure to reach the target"
    facts = {
        "Plan": f"{counted(evaluation.probes, 'probe')} costing {number(evaluation.cost)}{broken}",
        "Value": words.value(evaluation.value),
        "Random plans": f"{number(random.mean)} on average, from {number(random.least)} to {number(random.most)}",
    }
    if error := evaluation.error:
        others = f"{number(error.random)} with random plans, {number(error.none)} with no sensor"
        where = (
            f", at only {error.sites:,} of the {error.all_sites:,} sites"
            if error.sites < error.all_sites
            else ""
        )
        facts["Unseen error"] = f"{number(error.plan)}{where}; {others}"
    return _joined(None, facts)


def _coverage(covered: Coverage) -> str:
    terms = f"{counted(covered.owners, 'owner')} under {counted(covered.clauses, 'clause')}"
    if covered.kind == "contracts":
        return f"Covered the contracts alone: {terms}."
    text = f"Covered as a {covered.kind}: {counted(covered.probes, 'probe')} of {terms}"
    text += f", from {covered.first} to {covered.last}." if covered.first else ", with no times."
    if covered.local_times:
        text += (
            f"\nRead as {covered.zone} time: {counted(covered.local_times, 'time')} with no offset from UTC."
        )
    elif covered.first:
        text += f"\nEvery time states its offset from UTC, so none was read as {covered.zone} time."
    return text


def of_audit(audit: Audit) -> str:
    broken = "1 breach" if len(audit.breaches) == 1 else f"{len(audit.breaches):,} breaches"
    counts = f"{broken}, {counted(len(audit.unchecked), 'clause')} unchecked"
    head = "No breach, and nothing left unchecked." if audit.ok else counts
    breaches = [
        (
            breach.owner or "",
            breach.clause,
            ", ".join(map(str, breach.rows[:6])) + ", ..." * (len(breach.rows) > 6),
            breach.message,
        )
        for breach in audit.breaches
    ]
    costs = [
        (cost.line, cost.clause, "not measured" if cost.value_lost is None else cost.value_lost)
        for cost in audit.clause_costs
    ]
    sections = (
        _shortened(("owner", "clause", "rows", "breach"), breaches),
        _shortened(("unchecked", "why"), [(gap.clause, gap.message) for gap in audit.unchecked]),
        _shortened(
            ("pool", "never probed", "why"), [(who.pool, who.owner, who.reason) for who in audit.unreachable]
        ),
        _shortened(("line", "clause", "value lost"), costs),
        f"Pay: {number(sum(audit.pay.values()))} to {counted(len(audit.pay), 'owner')}." * bool(audit.pay),
    )
    return "\n\n".join(filter(None, [f"{head}\n{_coverage(audit.covered)}", *sections]))


def of_fusion(fusion: Fusion) -> str:
    return _joined(None, words.fusion_facts(fusion))
