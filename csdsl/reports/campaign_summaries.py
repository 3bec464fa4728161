"""A campaign's answers as text for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csdsl.diagnostics import counted
from csdsl.reports import words
from csdsl.reports.columns import aligned, first_rows, paragraphs
from csdsl.reports.summaries import of_audit
from csdsl.reports.words import money
from csdsl.results import BudgetUse, CampaignStatus, ForgottenOwner, RecordedAnswers, SlotProbes

if TYPE_CHECKING:
    from csdsl.commands.campaign.replay_record import CampaignReplay

_KNOWLEDGE = {
    "nothing": "only habits and earlier answers",
    "online": "who is online",
    "positions": "the latest positions",
}


def of_slot(asked: SlotProbes, currency: str | None = None) -> str:
    """Return every probe of a slot."""
    cost = sum(probe.cost for probe in asked.probes)
    heading = f"{counted(len(asked.probes), 'probe')} for the slot of {asked.slot}"
    rows = [(probe.id, probe.pool, probe.sensor, probe.owner, money(probe.cost)) for probe in asked.probes]
    table = first_rows(("id", "pool", "sensor", "owner", "cost"), rows, len(rows))
    return paragraphs(f"{heading}, costing {money(cost, currency)}." if cost else f"{heading}.", table)


def of_recorded(recorded: RecordedAnswers) -> str:
    """Return how many rows were new."""
    text = f"Recorded {counted(recorded.answered, 'answer')}"
    if recorded.unanswered:
        text += f", and closed {counted(recorded.unanswered, 'probe')} as unanswered"
    return f"{text}. Known already: {counted(recorded.repeated, 'row')}." if recorded.repeated else f"{text}."


def of_forgotten(forgotten: ForgottenOwner, currency: str | None = None) -> str:
    """Return what stays of an owner, without naming them."""
    return (
        "The owner is erased from the ledger, and is never asked again. "
        f"The budgets still count their {counted(forgotten.probes, 'probe')}, "
        f"for which they are owed {money(forgotten.owed, currency)}."
    )


def status_facts(status: CampaignStatus, currency: str | None) -> dict[str, str]:
    """Return the ledger's totals, by their labels."""
    if status.first_slot is None:
        return {"Slots": "none yet"}
    answers = f"{status.answered:,} of {counted(status.probes, 'probe')}"
    if status.answer_rate is not None:
        answers += f" ({status.answer_rate:.0%}); {status.open:,} still open"
    total_owed = sum(account.owed for account in status.owners)
    owed = f"{money(total_owed, currency)} to {counted(len(status.owners), 'owner')}"
    if status.paid_to_forgotten:
        owed += f", beside {money(status.paid_to_forgotten, currency)} to forgotten ones"
    facts = {
        "Slots": f"from {status.first_slot} to {status.last_slot}",
        "Answered": answers,
        "Cost": money(status.cost, currency),
        "Pay": owed,
    }
    if status.breaches:
        facts["Breaches"] = (
            f"{counted(status.breaches, 'row')} from a private zone; `csdsl validate` lists them"
        )
    return facts


def budget_columns(uses: list[BudgetUse]) -> dict[str, list[object]]:
    """Return the budgets as columns, with the latest periods first. A column with nothing to say is left out."""
    uses = sorted(uses, key=lambda use: use.period or "~", reverse=True)
    columns: dict[str, list[object]] = {"budget": [use.budget for use in uses]}
    if any(use.period for use in uses):
        columns["from"] = [use.period or "" for use in uses]
    if any(use.group for use in uses):
        columns["for"] = [use.group or "" for use in uses]
    columns["spent"] = [money(use.spent) for use in uses]
    if any(use.held for use in uses):
        columns["held for open probes"] = [money(use.held) for use in uses]
    return columns | {"left": [money(use.left) for use in uses]}


def owner_columns(status: CampaignStatus) -> dict[str, list[object]]:
    """Return the owners as columns, from the best paid down."""
    accounts = sorted(status.owners, key=lambda account: (-account.owed, -account.probes))
    return {
        "owner": [account.owner for account in accounts],
        "asked": [account.probes for account in accounts],
        "answered": [f"{account.answered / account.probes:.0%}" for account in accounts],
        "owed": [money(account.owed) for account in accounts],
    }


def of_status(status: CampaignStatus, currency: str | None = None) -> str:
    """Return the totals, the budgets and the first owners."""
    tables = [
        first_rows(list(columns), list(zip(*columns.values(), strict=True)))
        for columns in (budget_columns(status.budgets), owner_columns(status))
    ]
    return paragraphs(aligned(status_facts(status, currency).items()), *tables)


def of_replay(replay: CampaignReplay) -> str:
    """Return what the campaign delivered in all and on each day, and its audit."""
    knowledge = _KNOWLEDGE[replay.knows]
    if replay.delay:
        knowledge += f", {words.duration(replay.delay)} late"
    facts = [
        ("Delivered", f"{words.number(replay.value)}, the mean of {counted(replay.days, 'recorded day')}"),
        ("Knowing", knowledge),
        (
            "Cost",
            f"{money(replay.cost)}, for {counted(replay.probes, 'probe')} of which {replay.answered:,} gave a reading",
        ),
    ]
    rows = [(day.date, day.value, money(day.cost), day.probes, day.answered) for day in replay.by_day]
    return paragraphs(
        aligned(facts),
        first_rows(("day", "value", "cost", "probes", "readings"), rows),
        of_audit(replay.audit),
    )
