"""What a plan brings, in the terms of the user's own data."""

from typing import Literal

from csdsl.results.check import CrossValidation
from csdsl.results.record import Record


class Benefit(Record):
    """The figure that a summary leads with: with the plan, without it, and with plans that took no thought.

    Examples
    --------
    >>> benefit = csdsl.load("air.cs").solve().benefit
    >>> benefit.quantity, benefit.basis, benefit.after < benefit.random < benefit.before
    ('error', 'history', True)
    """

    quantity: Literal["error", "misclassified", "value"]
    """The root mean square error of estimates, the share on the wrong side of a limit, or the goal's own value."""
    label: str
    """What a summary calls it."""
    unit: str | None = None
    """The unit of the phenomenon or of the impact, if the spec names one."""
    is_share: bool = False
    """Whether it is a share of a whole."""
    less_is_better: bool
    """Which way is better."""
    basis: Literal["history", "days", "model"]
    """Whether the figures were measured on unseen history, on unseen days of traces, or are the model's own."""
    after: float
    """What it is with the plan."""
    before: float | None
    """What it is with no probes; None if it has no limit, as under an unknown trend."""
    random: float | None = None
    """Its mean over random plans that spend no more; None if those are too large to score quickly."""
    busiest: float | None = None
    """On held-out days, what it is with the sensors that have most time on duty."""
    day_range: tuple[float, float] | None = None
    """On held-out days, the ends of `Replay`'s interval for one further day, the lower first."""
    misses_target: bool = False
    """Whether the method missed the goal's target on held-out data."""
    unread: float | None = None
    """On held-out history, the error at the sites that the plan does not read."""
    untested_sites: int = 0
    """On held-out history, how many sites have no value in it, and so do not count in the figures."""
    survey: CrossValidation | None = None
    """For a survey, how well the model itself estimated samples that were held out."""
