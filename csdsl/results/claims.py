"""What can be claimed about a plan: its value, the objective's verdict, a guarantee and a certificate."""

from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from csdsl.results.record import Record

_OPTIONAL_FIELDS = ("confidence", "can_tighten")  # of a certificate


class ProbeName(Record):
    """A possible probe, in the user's names."""

    pool: str
    """The name of its `sensors` block."""
    sensor: str
    """The sensor's id."""
    time: str | None = None
    """The start of its slot, in ISO 8601; the first slot for a mounted device, and None without slots."""


class Estimate(Record):
    """A value, and an interval that holds the true one with probability 1 - delta."""

    estimate: float
    """The value, or its mean over the sampled scenarios."""
    low: float
    """The lower end of the interval."""
    high: float
    """The upper end of the interval."""
    samples: int
    """How many scenarios were sampled; 0 if nothing is random."""


class Witness(Record):
    """A counterexample to submodularity: `probe` gains more on `base` with `added` than on `base` alone."""

    base: list[ProbeName]
    """The smaller plan."""
    added: ProbeName
    """The probe that the larger plan has besides."""
    probe: ProbeName
    """The probe whose gain rises."""
    gain_before: float
    """Its gain on the smaller plan."""
    gain_after: float
    """Its gain on the larger plan."""


class Step(Record):
    """The verdict on one subexpression of the objective."""

    expression: str
    """The subexpression as it is written."""
    line: int | None
    """The line of the spec on which it starts."""
    column: int | None
    """The column at which it starts."""
    depth: int
    """How deeply it is nested; 0 for the whole objective."""
    verdict: str
    """`proved`, `refuted` or `unknown`."""
    reason: str
    """The rule or the finding behind the verdict."""


class Submodularity(Record):
    """Whether a probe always adds less to a larger plan."""

    verdict: Literal["proved", "refuted", "unknown"]
    """The verdict on the whole objective."""
    reason: str
    """The rule or the finding behind the verdict."""
    witness: Witness | None = None
    """The counterexample, if the verdict is `refuted`."""
    derivation: list[Step] = Field(default_factory=list)
    """The verdict on each subexpression, each before its parts."""
    culprit: Step | None = None
    """The smallest subexpression that loses the proof, unless the verdict is `proved`."""


class Guarantee(Record):
    """The solver's promise that the plan gains at least factor * (the best plan's gain) - slack."""

    factor: float
    """The approximation factor."""
    slack: float
    """What sampling may lose, in the objective's units."""
    basis: str
    """The theorem that the promise rests on."""


class Certificate(Record):
    """A bound on every feasible plan, worked out for this data."""

    bound: float
    """No feasible plan has a better value or, where the goal is the least cost, a lower cost."""
    ratio: float | None
    """The share of the best possible gain over `baseline` that the plan is sure of; None for a negative value.

    Where the goal is the least cost, it is `bound` over the plan's cost. It is 1 if enumeration shows that no plan
    is better.
    """
    method: str
    """How the bound was found."""
    confidence: float | None = None
    """The chance that `bound` holds, if it rests on sampling; None if it is certain."""
    can_tighten: bool = False
    """Whether `certify = true` would use a better method."""

    @model_serializer(mode="wrap")
    def _omit_defaults(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Write a stored plan that lacks the last two fields just as it was read."""
        return {
            name: value for name, value in serialize(self).items() if value or name not in _OPTIONAL_FIELDS
        }
