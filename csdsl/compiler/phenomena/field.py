"""A phenomenon as the objectives see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from csdsl.compiler.phenomena.process import Process
from csdsl.compiler.phenomena.readings import NO_READINGS, Readings
from csdsl.core.gp.backtest import Backtest
from csdsl.core.gp.snapshots import Mean, Snapshots
from csdsl.core.gp.training import validation_cut
from csdsl.core.linalg.conditioning import TINY_VARIANCE, Conditioning
from csdsl.core.linalg.covariance import Covariance
from csdsl.diagnostics import CsdslError
from csdsl.runtime.arrays import Floats, Ints

# From a prior and a number of cases to the points that a plan reads in each case, and their noise variances.
Planner = Callable[[Covariance, int], tuple[Ints, Floats]]


@dataclass(frozen=True, eq=False)
class Field:
    """A Gaussian process over a model's points, before and after the phenomenon's own readings."""

    name: str
    prior: Covariance
    posterior: Covariance  # after the readings from before the first slot
    known: tuple[Ints, Floats]  # the points and noise variances of the readings inside the slots
    readings: Readings
    noise: Floats | None  # the variance of a reading in the data's own unit, by site
    fitted: str | None  # the kernel as text, with what was fitted filled in
    learned: bool  # whether any of the covariance comes from the history
    process: Process
    # Returns the process that the first two thirds of the history give, if they are enough to learn from.
    earlier_process: Callable[[], Process | None]

    @property
    def lag_one_correlation(self) -> float | None:
        """The correlation of one slot with the next, if the field is Markov in time."""
        return self.process.lag_one_correlation

    @property
    def has_earlier_readings(self) -> bool:
        """Whether any reading from before the first slot counts."""
        return self.posterior is not self.prior

    @property
    def has_readings_inside(self) -> bool:
        """Whether any reading is logged inside the slots."""
        return len(self.known[0]) > 0

    def testable_share(self, demand: Floats) -> float:
        """Return the share of the variance, weighted by `demand` (slots, sites), that `validated` can score."""
        later = self._later_snapshots().values
        if not np.isnan(later[-1]).any():
            return 1.0
        variances = (demand * self.prior.diagonal().reshape(demand.shape)).sum(axis=0)
        has_values = ~np.isnan(later).all(axis=0)
        return float(variances[has_values].sum() / (variances.sum() or 1))

    def validated(self, plan: Planner, weights: Floats) -> float | None:
        """Return the share of the weighted variance that a plan removes on the last third of the history.

        The `plan` is made on a prior that was learned from the first two thirds alone. The result is None
        if nothing was learned, or the history is too short.
        """
        earlier = self._earlier_model()
        if earlier is None:
            return None
        prior, mean = earlier
        clock = self.process.clock
        backtest = Backtest(prior, mean, self._later_snapshots(), clock.slots, clock.step)
        if not len(backtest):
            return None
        return backtest.share_removed(weights, *plan(prior, len(backtest)))

    def later_backtest(self) -> Backtest | None:
        """Return the trial of `validated`, with its errors in the data's own unit."""
        earlier = self._earlier_model()
        if earlier is None:
            return None
        transform = self.process.learned.transform
        later = self._later_snapshots()
        if not transform.is_linear:
            later = replace(later, values=transform.inverse(later.values))
        clock = self.process.clock
        return Backtest(*earlier, later, clock.slots, clock.step, transform)

    def variance_shares_left(self, points: Ints, noise: Floats) -> Floats:
        """Return the share of each point's present variance that these further readings leave.

        A daily cycle scales a point's variance, so it is this share that carries over to an estimate.
        """
        return self._variances_after(points, noise) / np.maximum(self._present_variances, TINY_VARIANCE)

    @cached_property
    def _present_variances(self) -> Floats:
        return self._variances_after(np.zeros(0, int), np.zeros(0))

    def _variances_after(self, points: Ints, noise: Floats) -> Floats:
        """Return each point's variance, given the field's own readings and these."""
        known_points, known_noise = self.known
        conditioning = Conditioning(
            self.posterior, np.append(known_points, points), np.append(known_noise, noise)
        )
        return conditioning.moments(np.arange(self.posterior.size)).variance + self.process.learned.nugget

    def _earlier_model(self) -> tuple[Covariance, Mean] | None:
        """Return the prior and the mean that the first two thirds of the history give, if they are enough."""
        earlier = self.earlier_process() if self.learned else None
        if earlier is None:
            return None
        try:
            prior = earlier.evidence(NO_READINGS).prior
        except CsdslError:  # The earlier part has too few runs of snapshots to learn the lags from.
            return None
        assert earlier.learned.mean is not None
        return prior, earlier.learned.mean

    def _later_snapshots(self) -> Snapshots:
        training = self.process.learned.training
        assert training is not None
        return training.snapshots[validation_cut(training.snapshots) :]
