"""A learned prior laid over a model's slots, and over the times of the readings before them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.compiler.builtins.kernels import profile_of
from csdsl.compiler.phenomena.domains import correlation_at_lags, correlation_between
from csdsl.compiler.phenomena.history import require_windows
from csdsl.compiler.phenomena.kernel_expressions import kernel_calls
from csdsl.compiler.phenomena.prior import LearnedPrior
from csdsl.compiler.phenomena.readings import Expectation, Readings
from csdsl.core.gp.smoother import smoothing_entries, smoothing_work
from csdsl.core.gp.training import LaggedCovariance
from csdsl.core.linalg.algebra import MAX_DENSE_POINTS, require_room
from csdsl.core.linalg.covariance import Covariance, Kronecker
from csdsl.core.linalg.points import PointIndex
from csdsl.data.clock import Clock
from csdsl.data.tables.times import usual_step
from csdsl.diagnostics import Span
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.ir import Expr
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints

# An earlier reading is left out if its correlation with the first slot is negligible or, among many, slight.
_NEGLIGIBLE_CORRELATION = 1e-7
_SLIGHT_CORRELATION = 1e-3
# The history's lags reach back as many slots as the model has, and at least this many.
_MIN_LAGS = 4
# The matrices of (readings, readings) that conditioning holds at once.
_CONDITIONING_MATRICES = 3


class Evidence(NamedTuple):
    """Readings as points of a `joint` covariance, over the times before the first slot and then the slots."""

    prior: Covariance  # over the slots alone
    joint: Covariance
    rows: Ints  # the readings that are used
    points: Ints  # of `joint`, one for each of the rows
    note: str | None  # why the other readings are not

    @property
    def first_point(self) -> int:
        """The point of `joint` at which the first slot starts."""
        return self.joint.size - self.prior.size

    @property
    def slot_points(self) -> Ints:
        """The points of `joint` that are those of `prior`."""
        return np.arange(self.first_point, self.joint.size)


@dataclass(frozen=True, eq=False)
class Process:
    """A phenomenon's Gaussian process in time. Making one costs nothing: all learning is in `learned`."""

    learned: LearnedPrior
    temporal: Expr | None  # with all its lengths
    clock: Clock
    n_sites: int
    span: Span  # of the kernel, for errors

    @property
    def lag_one_correlation(self) -> float | None:
        """The correlation of one slot with the next, if the process is Markov in time."""
        is_lagged = isinstance(self.learned.covariance, LaggedCovariance)
        if not self.clock.step or is_lagged or self.learned.is_surveyed:
            return None
        calls = list(kernel_calls(self.temporal))
        if all(call.entry_as(Kernel).diagonal for call in calls):
            return 0.0
        if len(calls) == 1 and profile_of(calls[0]).is_exponential:
            return float(np.exp(-self.clock.step / calls[0].number("length")))
        return None

    def expectation(self) -> Expectation | None:
        """Return what a reading at each site is likely to be, at any time; None if the mean is not known."""
        mean = self.learned.mean
        if mean is None:
            return None
        covariance = self.learned.covariance
        if isinstance(covariance, LaggedCovariance):
            covariance = self._lagged(covariance, self.clock.slots)
        variances = covariance.diagonal()[: self.n_sites]
        if mean.seasonality:
            variances = variances + np.square(mean.seasonality.covariance_factor()).sum(axis=0)
        training = self.learned.training
        transform = self.learned.transform
        variances = variances + self.learned.nugget
        return Expectation(
            means=transform.mean(mean.level, variances),
            variances=transform.variance(mean.level, variances),
            lacks_zero=training is not None
            and not (training.snapshots.values == transform.forward(np.zeros(1))).any(),
            is_positive=not transform.is_linear,
        )

    def reading_noise(self, sites: Ints, noise: Floats) -> Floats:
        """Return the variances of readings of these sites on the model's scale, from those in the data's unit.

        An error is multiplied by the slope of the transform at the site's usual value. A nugget within a square adds.
        """
        transform, mean = self.learned.transform, self.learned.mean
        if not transform.is_linear and mean is not None:
            noise = noise * np.square(transform.slope(transform.inverse(mean.level)))[sites]
        return noise + self.learned.nugget

    def evidence(self, readings: Readings) -> Evidence:
        """Place the readings in time. One that is inside a slot is a reading of that slot."""
        covariance = self.learned.covariance
        if isinstance(covariance, LaggedCovariance):
            return self._lagged_evidence(covariance, readings)
        if self.clock.starts is None:
            return self._snapshot_evidence(covariance, readings)
        return self._separable_evidence(covariance, readings, self.clock.starts)

    def still_matter(self, times: Floats, least_correlation: float) -> Bools:
        """Tell which readings at these Unix times are in a slot, or are correlated enough with the first."""
        assert self.clock.starts is not None
        slots = self.clock.slot(times)
        if isinstance(self.learned.covariance, LaggedCovariance):
            return slots >= -_MIN_LAGS
        distinct, positions = np.unique(times, return_inverse=True)
        correlations = self._correlation_at(distinct - self.clock.starts[0])
        return (slots >= 0) | (correlations > least_correlation)[positions]

    def require_room_for(self, count: int) -> None:
        """Refuse to condition on so many distinct readings, if their covariance is too large."""
        hint = "Give only the most recent."
        require_room(_CONDITIONING_MATRICES * count**2, f"{count:,} readings", hint, self.span)

    def suits_smoother(self, evidence: Evidence) -> bool:
        """Tell whether a Kalman smoother applies, fits in memory, and beats one factorization of all readings."""
        if self.lag_one_correlation is None:
            return False
        points = np.unique(evidence.points)
        n_read_sites = len(np.unique(PointIndex(self.n_sites).site(points)))
        shape = (evidence.joint.size // self.n_sites, self.n_sites, n_read_sites)
        factorization_work = float(len(points)) ** 2 * (evidence.prior.size + len(points) / 3) / 2
        is_quicker = thresholds.SMOOTHER_SAVING * smoothing_work(*shape) < factorization_work
        return is_quicker and smoothing_entries(*shape, len(points)) <= MAX_DENSE_POINTS**2

    def _snapshot_evidence(self, spatial: Covariance, readings: Readings) -> Evidence:
        """Without slots, the readings are one snapshot, which lasts for one step of a dated history."""
        training = self.learned.training
        step = None
        if training and training.snapshots.is_dated:
            step = usual_step(np.diff(training.snapshots.times))
        is_old = np.zeros(len(readings), dtype=bool)
        if step is not None and not np.isnan(readings.times).all():
            is_old = readings.times <= np.nanmax(readings.times) - step
        note = None
        if is_old.any():
            note = (
                f"{is_old.sum():,} readings are older than the latest by a step of the history or more, and go "
                "unused. With `time` and `temporal` they would count."
            )
        rows = np.flatnonzero(~is_old)
        return Evidence(spatial, spatial, rows, readings.sites[rows], note)

    def _lagged_evidence(self, lagged: LaggedCovariance, readings: Readings) -> Evidence:
        """Lags are whole steps, so an earlier reading counts as one of a slot before the first."""
        slots = self.clock.slot(readings.times)
        rows = np.flatnonzero(slots >= -max(self.clock.slots, _MIN_LAGS))
        earlier_slots = -int(slots[rows].min(initial=0))
        joint = self._lagged(lagged, earlier_slots + self.clock.slots)
        index = PointIndex(self.n_sites)
        points = index.point(slots[rows] + earlier_slots, readings.sites[rows])
        note = _unused_note(len(readings) - len(rows), "are too old to matter")
        return Evidence(joint.tail(index.start(earlier_slots)), joint, rows, points, note)

    def _separable_evidence(self, spatial: Covariance, readings: Readings, starts: Floats) -> Evidence:
        """The covariance is `temporal` times `spatial`, so an earlier reading keeps its true time."""
        hint = "Use fewer slots, or a longer `step`."
        require_room(len(starts) ** 2, "the correlation between slots", hint, self.span)
        all_slots = self.clock.slot(readings.times)
        rows = np.flatnonzero((all_slots >= 0) | self._is_correlated(readings.times - starts[0]))
        slots = all_slots[rows]
        is_earlier = slots < 0
        earlier_times, ranks = np.unique(readings.times[rows][is_earlier], return_inverse=True)
        first_slot = len(earlier_times)
        require_room(first_slot**2, "the readings' times", "Give fewer, or round their times.", self.span)

        # Each earlier time is one more slot of the joint covariance, in front of the model's.
        joint_slots = slots + first_slot
        joint_slots[is_earlier] = ranks
        points = PointIndex(self.n_sites).point(joint_slots, readings.sites[rows])
        times = np.append(earlier_times, starts)
        is_static = self.learned.is_surveyed
        correlation = np.ones((len(times),) * 2) if is_static else correlation_between(self.temporal, times)
        prior = Kronecker(correlation[first_slot:, first_slot:], spatial)
        reason = "are too old to matter" if self.temporal else "need a `temporal` kernel to count"
        note = _unused_note(len(readings) - len(rows), reason)
        return Evidence(prior, Kronecker(correlation, spatial), rows, points, note)

    def _lagged(self, lagged: LaggedCovariance, slots: int) -> Covariance:
        require_windows(lagged.snapshots, slots, self.clock.step, self.span)
        return lagged.over(slots, self.clock.step)

    def _correlation_at(self, lags: Floats) -> Floats:
        return np.ones(len(lags)) if self.learned.is_surveyed else correlation_at_lags(self.temporal, lags)

    def _is_correlated(self, lags: Floats) -> Bools:
        """Tell which readings, `lags` seconds from the first slot, say enough about it to be kept."""
        correlations = self._correlation_at(lags)
        is_correlated = correlations > _NEGLIGIBLE_CORRELATION
        if is_correlated.sum() > thresholds.MANY_EARLIER_READINGS:
            return correlations > _SLIGHT_CORRELATION
        return is_correlated


def _unused_note(count: int, reason: str) -> str | None:
    return f"{count:,} readings from before the first slot {reason}, and go unused." if count else None
