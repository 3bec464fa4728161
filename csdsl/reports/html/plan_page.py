"""A plan's page: what its value is, how sure that is, where it reads, and who is asked when."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from csdsl.commands.solve import Solution
from csdsl.diagnostics import counted
from csdsl.reports import words
from csdsl.reports.html.listings import probes_listing
from csdsl.reports.html.plan_figures import curve_figures, map_figures, value_label
from csdsl.reports.html.rendering import render
from csdsl.reports.html.schedule import plan_schedule
from csdsl.reports.words import number
from csdsl.results import PlanRecord
from csdsl.runtime.host import borrowed_settings

_MEANINGS = {
    "Validated": "The same method, trained on the earlier history and scored on the rest.",
    "Certificate": "A limit on every plan within these constraints, worked out for this data.",
    "Submodular": "Whether a probe always adds less to a larger plan. A certificate holds either way.",
    "Guarantee": "What the solver promises before it starts.",
}
_MEANINGS_FOR_TRACES = {
    "Validated": "The same method, planned without a recorded day and then replayed on that whole day.",
    "Simple rules": "What they delivered on the same days, within the same limits.",
    "On history": _MEANINGS["Validated"],
}


class _Headline(NamedTuple):
    """One of the large numbers at the top of the page."""

    label: str
    amount: str
    detail: str


@borrowed_settings()
def plan_page(plan: PlanRecord, solution: Solution | None) -> str:
    """Return the page. Without the plan's `solution` it has words and tables, but no figures."""
    if solution is None:
        label = "Value"
        pictures = []
        remarks = ["A plan loaded from a file has no model behind it, so no map or curve."]
    else:
        label = value_label(solution.compiled.goal)
        maps = map_figures(solution)
        curves = curve_figures(plan, solution)
        pictures = maps.pictures + curves.pictures
        remarks = maps.remarks + curves.remarks
    facts = words.plan_facts(plan)
    goal = facts.pop("Goal", None)  # It stands under the title.
    return render(
        "report.html",
        kind="Sensing plan",
        title=plan.model,
        goal=goal,
        tiles=list(_headlines(plan, label)),
        pictures=pictures,
        remarks=remarks,
        facts=facts,
        meanings=_MEANINGS | (_MEANINGS_FOR_TRACES if plan.from_traces else {}),
        schedule=plan_schedule(solution) if solution else None,
        listing=probes_listing(plan, solution),
        notes=plan.notes,
    )


def _headlines(plan: PlanRecord, label: str) -> Iterator[_Headline]:
    value = plan.value
    if plan.from_traces:
        yield from _validated_headlines(plan, label)
        yield _Headline("Model's value", number(value.estimate), "if days to come are as modelled")
    else:
        certainty = words.interval(value) if value.low < value.high else "exact under the model"
        yield _Headline(label, number(value.estimate), certainty)
    if plan.baseline:
        yield _Headline("Before", number(plan.baseline), "with no probes")
    n_probes_by_pool = Counter(probe.pool for probe in plan.probes)
    pools = ", ".join(f"{pool}: {count:,}" for pool, count in n_probes_by_pool.items())
    yield _Headline("Probes", f"{len(plan.probes):,}", pools)
    if plan.cost:
        yield _Headline("Cost", number(plan.cost), "")

    proof = plan.certificate
    if proof is None or not proof.ratio:
        return
    scope = ", under the model's chances" if plan.from_traces else ""
    if proof.confidence:
        scope += f", with {100 * proof.confidence:.10g}% confidence"
    if words.is_loose(proof):
        scope += "; a cautious proof, and no estimate"
    if words.is_best(proof):
        yield _Headline("Certified", "Best", f"of all possible plans{scope}")
    elif plan.aim == "maximize":
        best = "the best possible gain" if plan.baseline else "the best possible plan"
        yield _Headline("Certified", f"≥ {words.percent(proof.ratio)}", f"of {best}{scope}")
    else:
        least = "Least possible cost" if plan.aim == "least_cost" else "Least possible value"
        yield _Headline(least, f"≥ {words.bound(plan, proof)}", f"certified for every plan{scope}")


def _validated_headlines(plan: PlanRecord, label: str) -> Iterator[_Headline]:
    replay = plan.replay
    if replay is None:
        yield _Headline(label, "Not validated", plan.why_not_validated or "")
        return
    details = [f"validated on {counted(replay.days, 'held-out day')}", words.days_interval(replay)]
    yield _Headline(label, number(replay.plan), "; ".join(filter(None, details)))
    yield _Headline("Random choice", number(replay.random), "on the same days")
    if replay.busiest is not None:
        yield _Headline("Busiest vehicles", number(replay.busiest), "on the same days")
