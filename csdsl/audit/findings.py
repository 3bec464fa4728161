"""What an audit finds. These records are also the JSON of `csdsl validate`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from pydantic import Field

from csdsl.results import Record


# There may be tens of thousands, and a pydantic record would take the garbage collector twice as long.
@dataclass(frozen=True, slots=True)
class Breach:
    """All the rows in which one owner's probes break one clause. `owner` is None when no one owner is meant."""

    owner: str | None
    clause: str
    line: int | None
    rows: list[int]
    message: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Unchecked(Record):
    clause: str
    line: int | None
    message: str


class Unreachable(Record):
    pool: str
    owner: str
    reason: str


class ClauseCost(Record):
    clause: str
    line: int | None
    value_lost: float | None  # None when the model could not be solved with and without the clause


class Coverage(Record):
    """What an audit looked at. `first` and `last` are None where no row has a time."""

    kind: Literal["contracts", "plan", "log", "plan or log"]
    clauses: int
    owners: int
    probes: int = 0
    first: str | None = None
    last: str | None = None
    zone: str  # in which times without an offset from UTC were read
    local_times: int = 0  # how many such times there are


class Audit(Record):
    covered: Coverage
    breaches: list[Breach] = Field(default_factory=list)
    unchecked: list[Unchecked] = Field(default_factory=list)
    pay: dict[str, float] = Field(default_factory=dict)
    probes: int = 0
    unreachable: list[Unreachable] = Field(default_factory=list)
    clause_costs: list[ClauseCost] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.breaches and not self.unchecked
