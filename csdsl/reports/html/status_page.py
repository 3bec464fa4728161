"""The page of `campaign status`, which is for the operator: it lists every owner's pay."""

from collections.abc import Iterator

from csdsl.commands.campaign.status import DayEstimates
from csdsl.diagnostics import counted
from csdsl.language.ir import Spec
from csdsl.reports.campaign_summaries import budget_columns, owner_columns, status_facts
from csdsl.reports.decision.nouns import with_unit
from csdsl.reports.figures.drawing import Figures
from csdsl.reports.html.estimates_page import field_figures
from csdsl.reports.html.listings import Listing, make_listing
from csdsl.reports.html.rendering import Tile, render
from csdsl.reports.words import brief, money, period
from csdsl.results import CampaignStatus
from csdsl.runtime.host import borrowed_settings

_TEXT_COLUMNS = ("budget", "from", "for", "owner")


@borrowed_settings()
def status_page(spec: Spec, status: CampaignStatus, day: DayEstimates, notes: list[str]) -> str:
    """Return the page: what needs doing, the totals, and maps of the last day's estimates."""
    figures = Figures([], [day.why_none] if day.why_none else [])
    if day.estimates:
        figures = field_figures(day.estimates)
    return render(
        "report.html",
        kind="Campaign",
        title=spec.title,
        instruction=" ".join(_to_do(status, spec.currency)),
        particulars=_period(status),
        tiles=list(_tiles(spec, status, day)),
        pictures=figures.pictures,
        remarks=figures.remarks,
        facts_title="The ledger",
        facts=status_facts(status, spec.currency),
        meanings={},
        listings=[
            _listing("The budgets", budget_columns(status.budgets)),
            _listing("The owners", owner_columns(status)),
        ],
        notes=notes,
    )


def _to_do(status: CampaignStatus, currency: str | None) -> Iterator[str]:
    if not status.probes:
        yield "No request has gone out yet."
        return
    if status.breaches:
        yield f"Look into {counted(status.breaches, 'answer')} from a private zone, which `csdsl validate` lists."
    owed = [account.owed for account in status.owners if account.owed]
    if owed:
        total = money(sum(owed), currency)
        yield f"{counted(len(owed), 'owner has', 'owners have')} earned {total} so far."
    if status.open:
        yield f"{counted(status.open, 'request awaits', 'requests await')} an answer."
    else:
        yield "No request awaits an answer."


def _period(status: CampaignStatus) -> str:
    if status.first_slot is None or status.last_slot is None:
        return ""
    return f"The campaign has run {period(status.first_slot, status.last_slot)}."


def _tiles(spec: Spec, status: CampaignStatus, day: DayEstimates) -> Iterator[Tile]:
    currency = spec.currency
    if day.estimates and day.error is not None and day.error_without is not None:
        after, before = (
            with_unit(brief(error), day.estimates.phenomenon.unit) for error in (day.error, day.error_without)
        )
        yield Tile("Typical error, last day", after, f"against {before} with no readings, by the model")
    yield Tile("Spent so far", money(status.cost, currency), f"on {counted(status.probes, 'request')}")
    if status.answer_rate is not None:
        yield Tile("Answered", f"{status.answer_rate:.0%}", f"{status.answered:,} of {status.probes:,}")
    totals = {total.span.one_line: total for total in spec.budgets}
    latest = {use.budget: use for use in status.budgets if use.group is None}
    for use in latest.values():
        total = totals.get(use.budget)
        is_cost = total is not None and total.measure == "cost"
        unit = currency if is_cost else None
        label = "Budget left" if is_cost else "Requests left"
        if total and total.period:
            label += f" this {total.period}"
        details = [f"of {money(use.limit, unit)}"]
        if use.held:
            details.append(f"{money(use.held, unit)} more is held for open requests")
        if len(latest) > 1:
            details.append(use.budget)
        yield Tile(label, money(use.left, unit), "; ".join(details))


def _listing(title: str, columns: dict[str, list[object]]) -> Listing:
    listing = make_listing(title, {name.capitalize(): cells for name, cells in columns.items()})
    return listing._replace(numeric=[name not in _TEXT_COLUMNS for name in columns])
