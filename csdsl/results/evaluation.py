"""The answer of `evaluate`."""

from csdsl.results.benefit import Benefit
from csdsl.results.claims import Estimate
from csdsl.results.record import Record
from csdsl.results.replay import Replay


class Baseline(Record):
    """The values of random plans that spend no more than a given plan."""

    mean: float
    """Their mean value."""
    least: float
    """The lowest value."""
    most: float
    """The highest value."""
    plans: int
    """How many were drawn."""


class UnseenError(Record):
    """The demand-weighted root mean squared error, averaged over the snapshots of a test history."""

    plan: float
    """The error with the plan's readings."""
    unread: float | None = None
    """The same at the sites that the plan does not read; None if it reads them all."""
    none: float
    """The error with no sensor."""
    random: float
    """The mean error with the readings of random plans."""
    sites: int
    """How many sites have a value in the test history. The error is measured at those alone."""
    all_sites: int
    """How many sites the model has."""


class Evaluation(Record):
    """The value of a given plan, beside that of random plans.

    Examples
    --------
    >>> model = csdsl.load("air.cs")
    >>> evaluation = model.evaluate(model.solve())
    >>> evaluation.value.estimate > evaluation.random.mean
    True
    """

    probes: int
    """How many probes the plan has."""
    cost: float
    """What the plan costs."""
    feasible: bool
    """Whether it keeps every constraint and contract, and is sure to reach any target."""
    reaches_target: bool | None = None
    """Whether it is sure to reach the target; None if the goal has none."""
    value: Estimate
    """Its value, in the goal's own terms."""
    random: Baseline
    """The values of random plans that spend no more."""
    error: UnseenError | None = None
    """Its error on the test history, if one was given."""
    from_traces: bool = False
    """Whether `value` rests on chances that were learned from traces, and so is never exact."""
    delivered: Replay | None = None
    """What it delivered on later traces, if those were given."""
    benefit: Benefit
    """The figures that its summary leads with, in the same terms as those of `solve`."""
