"""The readings that one view may use, in the form that the bounds on variance reduction need."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csdsl.core.linalg.conditioning import floor_noise
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime.arrays import Floats, Ints, renumbered


@dataclass(frozen=True)
class ViewReadings:
    """Every reading of every outcome that falls in the view's slot or before it."""

    view: SlotView
    targets: Ints  # the points with demand
    root_demand: Floats  # (targets,): the diagonal of D^1/2
    points: Ints  # the distinct points read
    positions: Ints  # (readings,): each reading's position in `points`
    outcomes: Ints  # (readings,): each reading's outcome
    noise: Floats  # (readings,)
    # (outcomes,): the most that each outcome can add to the sum of the explained shares of the modes.
    degrees_of_freedom: Floats

    @classmethod
    def of(
        cls, view: SlotView, outcomes: Outcomes, index: PointIndex, markov_correlation: float | None
    ) -> ViewReadings:
        """Collect the view's readings.

        A reading's degrees of freedom are the share of its variance that the view's slot explains. That is at
        most K_xx / (K_xx + noise). In a Markov field it falls by the squared correlation with each slot of lag.
        """
        is_usable = (outcomes.readings >= 0) & (outcomes.readings < index.stop(view.slot))
        read = outcomes.readings[is_usable]
        reading_outcomes, _ = np.nonzero(is_usable)
        noise = floor_noise(view.covariance, read, outcomes.noise[reading_outcomes])
        variances = view.covariance.variances(read)
        signal_shares = variances / (variances + noise)
        if markov_correlation is not None:
            signal_shares *= markov_correlation ** (2 * (view.slot - index.slot(read)))
        sites = np.flatnonzero(view.demand)
        points, positions = renumbered(read, index.stop(view.slot))
        return cls(
            view=view,
            targets=index.point(view.slot, sites),
            root_demand=np.sqrt(view.demand[sites]),
            points=points,
            positions=positions,
            outcomes=reading_outcomes,
            noise=noise,
            degrees_of_freedom=np.bincount(reading_outcomes, signal_shares, len(outcomes)).astype(float),
        )

    def target_covariance(self) -> Floats:
        """Return D^1/2 K D^1/2 among the targets. Its eigenvectors are the modes."""
        weights = np.outer(self.root_demand, self.root_demand)
        return self.view.covariance.block(self.targets, self.targets) * weights

    def cross_covariance(self) -> Floats:
        """Return K D^1/2 between the points read and the targets."""
        return self.view.covariance.block(self.points, self.targets) * self.root_demand
