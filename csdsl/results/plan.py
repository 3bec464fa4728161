"""The data of a plan and of a sweep. `csdsl.Plan` and `csdsl.Sweep` add the ways to show and save it."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from csdsl.results.claims import Certificate, Estimate, Guarantee, ProbeName, Submodularity
from csdsl.results.evaluation import UnseenError
from csdsl.results.record import Record
from csdsl.results.replay import Replay

# The value of a parameter, as a sweep reports it.
Setting = bool | int | float | str

_FIELDS_OF_TRACES = ("validated_low", "validated_high", "replay", "why_not_validated", "validated_on_history")


class Probe(ProbeName):
    """One probe of a plan."""

    owner: str
    """The id of the sensor's owner."""
    cost: float
    """The probe's price, and what it adds to its owner's pay."""


class Remaining(Record):
    """What is left before and after a plan, by the model."""

    quantity: Literal["mean variance", "misclassified"]
    """The demand-weighted kriging variance on the model's scale, or the share on the wrong side of a limit."""
    before: float | None
    """What it is with no probes; None if it has no limit, as under an unknown trend."""
    after: float | None
    """What the plan leaves of it."""


class PlanRecord(Record):
    """The fields of the stored format `csdsl-plan/1`."""

    format: Literal["csdsl-plan/1"] = "csdsl-plan/1"
    """The name of the format."""
    model: str | None = None
    """The spec's title."""
    goal: str | None = None
    """The goal as it is written."""
    aim: Literal["maximize", "minimize", "least_cost"] = "maximize"
    """Whether the plan maximizes its value, minimizes it, or reaches a target at the least cost."""
    probes: list[Probe]
    """The probes by slot, and within a slot roughly by how much they matter."""
    cost: float
    """The sum of the probes' costs."""
    value: Estimate
    """The plan's value, in the goal's own terms."""
    baseline: float | None = None
    """The value with no probes. A stored plan may lack it."""
    remaining: Remaining | None = None
    """For a survey, a trend or `exceedance`, the variance or the misclassified share that is left."""
    confidence: float | None = None
    """The chance that the interval of `value` holds the true value; None if nothing was sampled."""
    validated: float | None = None
    """What the same method delivered on data held out from it: on whole days of any traces, or else on history."""
    validated_low: float | None = None
    """For traces, the low end of the interval of `validated`; see `Replay.low`."""
    validated_high: float | None = None
    """Its high end."""
    replay: Replay | None = None
    """For traces, the days behind `validated`, and what simple rules delivered on them."""
    why_not_validated: str | None = None
    """For traces, why there is no `validated`."""
    validated_on_history: float | None = None
    """For traces with a learned kernel, the figure from held-out history, which takes the chances as they are."""
    solver: str
    """The solver that made the plan."""
    stopped: str | None = None
    """Why the solver added no more probes."""
    submodular: Submodularity
    """The verdict on the objective."""
    guarantee: Guarantee | None
    """What the solver promised before it started, if anything."""
    why_no_guarantee: str | None = None
    """Why it promised nothing."""
    certificate: Certificate | None
    """A bound on every feasible plan, if one was worked out."""
    seconds: dict[str, float]
    """The time that each stage took."""
    notes: list[str] = Field(default_factory=list)
    """What reading the data brought up."""

    @property
    def from_traces(self) -> bool:
        """Whether `value` rests on chances that were learned from traces, and so is never exact."""
        return self.replay is not None or self.why_not_validated is not None

    @model_serializer(mode="wrap")
    def _omit_absent_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Write a stored plan that lacks some fields just as it was read."""
        absent = [] if self.from_traces else list(_FIELDS_OF_TRACES)
        absent += [name for name in ("baseline", "remaining") if getattr(self, name) is None]
        return {name: value for name, value in serialize(self).items() if name not in absent}


class SweepPointRecord(Record):
    """The fields of one point of a sweep."""

    settings: dict[str, Setting]
    """The value of each swept parameter."""
    plan: PlanRecord | None
    """The plan for these settings, if there is one."""
    infeasible: str | None = None
    """Why there is no plan."""
    error: UnseenError | None = None
    """The plan's error on the test history, if one was given."""


class SweepRecord(Record):
    """The fields of a sweep."""

    points: Sequence[SweepPointRecord]
    """A point for each combination of the parameters' values. The last parameter varies fastest."""
