"""What an audit finds. These records are also the JSON of `csdsl validate`."""

from pydantic import Field, SkipValidation

from csdsl.results import Record


class Breach(Record):
    """All the rows in which one owner's probes break one clause. `owner` is None when no one owner is meant."""

    owner: str | None
    clause: str
    line: int | None
    rows: SkipValidation[list[int]]  # There may be millions.
    message: str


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


class Audit(Record):
    breaches: list[Breach] = Field(default_factory=list)
    unchecked: list[Unchecked] = Field(default_factory=list)
    pay: dict[str, float] = Field(default_factory=dict)
    probes: int = 0
    unreachable: list[Unreachable] = Field(default_factory=list)
    clause_costs: list[ClauseCost] = Field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.breaches and not self.unchecked
