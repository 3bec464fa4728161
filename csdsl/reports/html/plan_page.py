"""A plan's page: what to do and what that brings, its maps, its tables, and last the technical details."""

from collections.abc import Iterator

from csdsl.commands.decision.actions import Action, PlanActions
from csdsl.commands.solve import Solution
from csdsl.reports import words
from csdsl.reports.decision import benefit_words
from csdsl.reports.decision.lead import Decision, decision_of
from csdsl.reports.figures.drawing import Figures
from csdsl.reports.html.listings import Listing, probes_listing
from csdsl.reports.html.plan_figures import curve_figures, map_figures
from csdsl.reports.html.rendering import Tile, render
from csdsl.reports.html.schedule import plan_schedule
from csdsl.reports.html.stations import crew_listings, stations_of
from csdsl.results import PlanRecord
from csdsl.runtime.host import borrowed_settings

_MEANINGS = {
    "Plan": "A probe is one sensor that is placed, or one request for a reading.",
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
# The actions that the table for the field crew does not cover, with the titles of their own tables.
_LISTED_ACTIONS = {Action.EQUIP: "Those to equip", Action.ASK: "The requests", Action.SEARCH: "The searches"}
_MOST_NAMED = 30  # vehicles, above the tables


@borrowed_settings()
def plan_page(plan: PlanRecord, solution: Solution | None) -> str:
    """Return the page. Without the plan's `solution` it has words and tables, but no figures."""
    decision = decision_of(plan, solution)
    if solution is None or decision.actions is None:
        maps = Figures([], ["A plan loaded from a file has no model behind it, so no map or curve."])
        curves = Figures([], [])
        listings = [probes_listing("The probes", plan, plan.probes, None)]
    else:
        workspace = solution.compiled.workspace
        stations = stations_of(workspace, decision.actions)
        maps = map_figures(solution, stations)
        curves = curve_figures(plan, solution)
        listings = [
            *_probe_listings(plan, solution, decision.actions),
            *crew_listings(plan, workspace, stations),
        ]
    benefit = decision.benefit
    return render(
        "report.html",
        kind="Sensing plan",
        title=plan.model,
        instruction=decision.instruction,
        particulars=" ".join(filter(None, [_which_to_equip(decision), decision.when])),
        tiles=list(_tiles(plan, decision)),
        tested=benefit_words.tested(plan, benefit) if benefit else None,
        pictures=maps.pictures,
        remarks=maps.remarks,
        schedule=plan_schedule(solution) if solution else None,
        listings=listings,
        facts_title=words.DETAILS_HEADING,
        facts=words.plan_facts(plan),
        meanings=_MEANINGS | (_MEANINGS_FOR_TRACES if plan.from_traces else {}),
        details=curves,
        notes=plan.notes,
    )


def _which_to_equip(decision: Decision) -> str:
    """Name the vehicles if they are few, since no map can show them."""
    pools = decision.actions.pools if decision.actions else []
    names = [
        name for each in pools if each.action is Action.EQUIP for name in each.roster.sensors[each.chosen]
    ]
    return f"To equip: {', '.join(names)}." if 0 < len(names) <= _MOST_NAMED else ""


def _tiles(plan: PlanRecord, decision: Decision) -> Iterator[Tile]:
    if benefit := decision.benefit:
        amount = benefit_words.amount(benefit, benefit.after)
        yield Tile(benefit.label, amount, benefit_words.context(benefit, decision.without))
        for rule, (figure, lead) in benefit_words.leads(plan.replay, benefit).items():
            yield Tile(
                rule, benefit_words.amount(benefit, figure), f"{benefit_words.subject(benefit)} is {lead}"
            )
    if decision.cost:
        yield Tile("Cost", decision.cost, "")


def _probe_listings(plan: PlanRecord, solution: Solution, actions: PlanActions) -> Iterator[Listing]:
    action_of = {each.roster.pool.name: each.action for each in actions.pools}
    for action, title in _LISTED_ACTIONS.items():
        probes = [probe for probe in plan.probes if action_of[probe.pool] is action]
        yield probes_listing(title, plan, probes, solution)
