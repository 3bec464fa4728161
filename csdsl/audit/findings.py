"""What an audit finds. These records are also the JSON of `csdsl validate`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import Field

from csdsl.results import Record


# There may be tens of thousands, and a pydantic record would take the garbage collector twice as long.
@dataclass(frozen=True, slots=True)
class Breach:
    """All the rows in which one owner's probes break one clause or constraint."""

    owner: str | None
    """The owner's id; None if no one owner is meant."""
    clause: str
    """The clause as it is written."""
    line: int | None
    """The clause's line in the spec."""
    rows: list[int]
    """The lines of the audited file or, in JSON and data frames, the positions counted from 1."""
    message: str
    """What is wrong, in words."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain Python values.

        Returns
        -------
        dict
            The breach as `--json` prints it.

        Examples
        --------
        >>> audit = csdsl.load("month_audit.cs").validate("february_log.csv")
        >>> list(audit.breaches[0].to_dict())
        ['owner', 'clause', 'line', 'rows', 'message']
        """
        return asdict(self)


class Unchecked(Record):
    """A clause that the audit could find neither kept nor broken."""

    clause: str
    """The clause as it is written."""
    line: int | None
    """The clause's line in the spec."""
    message: str
    """Why it could not be checked."""


class Unreachable(Record):
    """An owner whose terms allow no probe in the spec's slots. This is no breach."""

    pool: str
    """The owner's pool."""
    owner: str
    """The owner's id."""
    reason: str
    """Which terms rule the owner out."""


class ClauseCost(Record):
    """How much better the plan would be without one clause."""

    clause: str
    """The clause as it is written."""
    line: int | None
    """The clause's line in the spec."""
    value_lost: float | None
    """The difference, in the goal's own terms; None if the model cannot be solved both ways."""


class Coverage(Record):
    """What an audit looked at."""

    kind: Literal["contracts", "plan", "log", "plan or log"]
    """What the table was taken for, or `contracts` if there was no table."""
    clauses: int
    """How many clauses were checked."""
    owners: int
    """How many owners were checked."""
    probes: int = 0
    """How many probes were checked."""
    first: str | None = None
    """The time of the earliest probe; None if no row has a time."""
    last: str | None = None
    """The time of the latest probe; None if no row has a time."""
    zone: str
    """The time zone in which times without an offset from UTC were read."""
    local_times: int = 0
    """How many such times there are."""


class Audit(Record):
    """The findings on a plan, a probe log, or the contracts themselves.

    Examples
    --------
    >>> audit = csdsl.load("month_audit.cs").validate("february_log.csv")
    >>> audit.ok, audit.covered.kind
    (False, 'log')
    """

    covered: Coverage
    """What the audit looked at."""
    breaches: list[Breach] = Field(default_factory=list)
    """A breach for each owner and each clause that their probes break."""
    unchecked: list[Unchecked] = Field(default_factory=list)
    """The clauses that could be found neither kept nor broken."""
    pay: dict[str, float] = Field(default_factory=dict)
    """For each owner probed, what the audited probes add to their pay."""
    probes: int = 0
    """How many rows the audited table has."""
    unreachable: list[Unreachable] = Field(default_factory=list)
    """For the contracts alone, the owners who cannot be probed."""
    clause_costs: list[ClauseCost] = Field(default_factory=list)
    """For the contracts alone, and a spec with a goal, what each clause costs."""

    @property
    def ok(self) -> bool:
        """Whether there is no breach, and nothing is left unchecked."""
        return not self.breaches and not self.unchecked
