"""The page of `campaign status`, which is for the operator: it lists every owner's pay."""

from csdsl.commands.campaign.status import DayEstimates
from csdsl.diagnostics import counted
from csdsl.reports.campaign_summaries import budget_columns, money, owner_columns, status_facts
from csdsl.reports.figures.drawing import Figures
from csdsl.reports.html.estimates_page import field_figures
from csdsl.reports.html.listings import Listing, make_listing
from csdsl.reports.html.rendering import render
from csdsl.results import CampaignStatus
from csdsl.runtime.host import borrowed_settings

_TEXT_COLUMNS = ("budget", "from", "for", "owner")


@borrowed_settings()
def status_page(title: str | None, status: CampaignStatus, day: DayEstimates, notes: list[str]) -> str:
    """Return the page, with maps of the last day's estimates."""
    figures = Figures([], [day.why_none] if day.why_none else [])
    if day.estimates:
        figures = field_figures(day.estimates)
    rate = "none" if status.answer_rate is None else f"{status.answer_rate:.0%}"
    tiles = [
        ("Cost so far", money(status.cost), f"for {counted(status.probes, 'probe')}"),
        ("Answered", rate, f"{status.open:,} still open"),
    ]
    latest = {use.budget: use for use in status.budgets if use.group is None}
    tiles += [("Left", money(use.left), use.budget) for use in latest.values()]
    return render(
        "report.html",
        kind="Campaign",
        title=title,
        tiles=tiles,
        pictures=figures.pictures,
        remarks=figures.remarks,
        facts_title="The ledger",
        facts=status_facts(status),
        meanings={},
        listings=[
            _listing("The budgets", budget_columns(status.budgets)),
            _listing("The owners", owner_columns(status)),
        ],
        notes=notes,
    )


def _listing(title: str, columns: dict[str, list[object]]) -> Listing:
    listing = make_listing(title, {name.capitalize(): cells for name, cells in columns.items()})
    return listing._replace(numeric=[name not in _TEXT_COLUMNS for name in columns])
