"""The answer of `check`."""

from typing import Literal

from pydantic import Field

from csdsl.results.claims import Guarantee, Submodularity
from csdsl.results.record import Record


class Samples(Record):
    """How many scenarios solving would draw. Both counts are 0 if nothing is random."""

    search: int
    """Those on which the plan is chosen."""
    value: int
    """The fresh ones on which its value is estimated."""


class PoolSummary(Record):
    """The size of a pool of sensors."""

    name: str
    """The name of its `sensors` block."""
    sensors: int
    """How many sensors it has."""
    owners: int
    """How many owners they have."""
    never_probed: int
    """How many owners the contracts or constraints rule out in all of the spec's slots."""
    fail_closed: int
    """How many of those are ruled out because their terms are not known."""


class Weakness(Record):
    """A station or sensor with poor data."""

    id: str
    """Its id."""
    fault: str
    """What is wrong with its data."""


class DataHealth(Record):
    """The extent and the gaps of one history or one table of traces."""

    name: str
    """The table's name."""
    kind: Literal["history", "traces"]
    """What the table holds."""
    rows: int
    """How many snapshots or fixes it has."""
    sources: int
    """How many stations or sensors have any data."""
    first: str | None
    """The earliest time; None for an undated history."""
    last: str | None
    """The latest time; None for an undated history."""
    step: float | None
    """The usual time between snapshots, or between one sensor's fixes, in seconds."""
    longest_gap: float | None
    """The longest time with no row at all, in seconds."""
    missing: float
    """The share of cells with no value, or of rows with no usable position."""
    worst: list[Weakness]
    """The stations or sensors with the poorest data."""


class CrossValidation(Record):
    """How well a survey's samples were estimated from the others, with everything fitted anew for each fold."""

    samples: int
    """How many samples there are."""
    folds: int
    """Into how many parts they were divided at random."""
    rmse: float
    """The root mean squared error of `estimate`, in the data's own unit."""
    mae: float
    """The mean absolute error of `median`."""
    coverage: float
    """The share of the samples that their 95% intervals held."""
    rmse_of_mean: float
    """The root mean squared error of taking the other samples' mean, for comparison."""


class Check(Record):
    """The state of a model's data, and what solving it would do.

    Unless the spec is one for `solve`, the fields from `candidates` to `memory_bytes` keep their defaults.

    Examples
    --------
    >>> check = csdsl.load("air.cs").check()
    >>> [pool.name for pool in check.pools]
    ['monitors']
    """

    model: str | None
    """The spec's title."""
    sites: int
    """How many sites there are."""
    slots: int
    """How many slots there are; 1 for a spec without slots."""
    only_for_campaigns: bool = False
    """Whether a campaign can run the spec though `solve` cannot, since a pool has no `availability`."""
    pools: list[PoolSummary]
    """The pools that say which sensors or owners they have."""
    data: list[DataHealth] = Field(default_factory=list)
    """The health of each history and each table of traces."""
    candidates: int = 0
    """How many possible probes the constraints and contracts leave."""
    constraints: str | None = None
    """The class of the constraints, such as `count`."""
    submodular: Submodularity | None = None
    """The verdict on the objective."""
    solver: str | None = None
    """The solver that would run."""
    guarantee: Guarantee | None = None
    """What that solver promises, if anything."""
    why_no_guarantee: str | None = None
    """Why it promises nothing."""
    samples: Samples | None = None
    """How many scenarios would be drawn."""
    memory_bytes: int | None = None
    """Roughly the most memory that the process takes while it solves."""
    fitted: dict[str, str] = Field(default_factory=dict)
    """For each phenomenon with a fitted kernel, that kernel as a spec would write it."""
    cross_validated: dict[str, CrossValidation] = Field(default_factory=dict)
    """For each phenomenon with a survey that is large enough, its error on samples that were held out."""
    notes: list[str] = Field(default_factory=list)
    """What reading the data brought up."""
