"""The answers of a campaign's commands."""

from csdsl.results.plan import Probe
from csdsl.results.record import Record


class CommittedProbe(Probe):
    """A probe that is in the ledger. Its cost is that of an answered one."""

    id: int
    """The number by which its answer is recorded."""


class SlotProbes(Record):
    """The probes to make in one slot."""

    slot: str
    """When the slot starts."""
    probes: list[CommittedProbe]
    """The probes, roughly by how much they matter."""


class RecordedAnswers(Record):
    """What became of the rows of a table of answers."""

    answered: int
    """How many probes now have an answer that they lacked."""
    unanswered: int
    """How many were closed by a blank value."""
    repeated: int
    """How many rows said what was known already."""
    breaches: list[int]
    """The ids of the probes whose row came from inside a private zone."""


class BudgetUse(Record):
    """One budget in one of its periods."""

    budget: str
    """The limit as it is written."""
    period: str | None
    """The date on which the calendar period starts; None for the whole campaign."""
    group: str | None
    """The owner, or the value of the column, for a limit that is `per` one."""
    limit: float
    """The most that may be used."""
    spent: float
    """The count, or the cost by the answers so far."""
    held: float
    """What open probes would add if they were answered."""
    left: float
    """What further probes may still use."""


class OwnerAccount(Record):
    """One owner's probes and pay."""

    owner: str
    """The owner's id."""
    probes: int
    """How often they were asked."""
    answered: int
    """How often they answered."""
    owed: float
    """Their pay by the answers so far. A pool's `cost` is not part of it."""


class CampaignStatus(Record):
    """What a ledger holds."""

    format: str
    """The name of the ledger's format."""
    first_slot: str | None
    """When the first committed slot starts."""
    last_slot: str | None
    """When the last one does."""
    probes: int
    """How many probes were committed."""
    answered: int
    """How many of them were answered."""
    open: int
    """How many have had no row recorded yet."""
    answer_rate: float | None
    """The share of the probes that were answered; None if there are none."""
    breaches: int
    """How many rows came from inside a private zone."""
    cost: float
    """The cost of all probes, by the answers so far."""
    budgets: list[BudgetUse]
    """Each budget in each period, from the first probe's to the last slot's."""
    owners: list[OwnerAccount]
    """Each owner who was asked, and is not forgotten."""
    paid_to_forgotten: float
    """The pay of the owners who are."""


class ForgottenOwner(Record):
    """What stays of an owner who was forgotten."""

    probes: int
    """How many of their probes still count in the budgets, without a name."""
    owed: float
    """Their pay for those, which the ledger can no longer tell afterwards."""


class CampaignDay(Record):
    """One recorded day of a replayed campaign."""

    date: str
    """The day as it was recorded."""
    value: float
    """The goal's objective over the day's slots, given the readings that came back."""
    cost: float
    """What the day's probes cost."""
    probes: int
    """How many probes were made."""
    answered: int
    """How many of them gave a reading."""
