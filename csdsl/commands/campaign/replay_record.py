"""The answer of `campaign replay`. It holds an audit, so it cannot be among the plain records of `results`."""

from typing import Literal

from csdsl.audit.findings import Audit
from csdsl.results import CampaignDay, Record

Knowledge = Literal["nothing", "online", "positions"]


class CampaignReplay(Record):
    """What a campaign would have delivered on recorded days."""

    knows: Knowledge
    """What the campaign was told before each slot."""
    delay: float
    """How old that knowledge was, in seconds."""
    value: float
    """The mean over the days of the goal's objective, given the readings that came back."""
    cost: float
    """The cost of all days together."""
    probes: int
    """How many probes were made."""
    answered: int
    """How many of them gave a reading."""
    days: int
    """How many days were replayed."""
    by_day: list[CampaignDay]
    """The figures of each."""
    audit: Audit
    """The audit of the ledger that the replay kept."""
