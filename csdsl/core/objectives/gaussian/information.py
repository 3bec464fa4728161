"""Bits about the whole field, and bits about the points that are not read.

Readings of the points A with noise N give the *information gain*

    I(A) = (log2 det(K_AA + N) - log2 det N) / 2

Their *mutual information* with the unread points is that, less the bits that are only about the read points
themselves. With P = K^-1, and the diagonal T of the total precision read at each distinct point, those are

    J(A) = (log2 det(P_AA + T) - log2 det P_AA) / 2

because the read points have the precision P_AA given all others.

Source: Krause, Singh and Guestrin (2008), Near-Optimal Sensor Placements in Gaussian Processes: Theory,
Efficient Algorithms and Empirical Studies. Here the readings are noisy, and may repeat.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning, floor_noise, reading_covariances
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.utility import GaussianUtility, known_readings, online_bound
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.utility import OutcomeRelaxation, UtilityState, mean_over_scenarios
from csdsl.core.problem import Effort, LinearBound, Sampling
from csdsl.runtime.arrays import Floats, Ints, chunks

_ROUNDING_BITS = 1e-9  # what a bound allows for rounding
_BORDER_ENTRIES = 1 << 20  # of the borders that are worked on at a time
_READINGS_PER_PASS = 0.6  # in mutual information, so many readings cost one more pass over the columns


def _half_log_det(matrices: Floats) -> Floats:
    """Return log2 |det| / 2 of each matrix."""
    if matrices.shape[-1] == 1:  # NumPy would factorize each.
        return np.log2(np.abs(matrices[..., 0, 0])) / 2
    return np.linalg.slogdet(matrices).logabsdet / np.log(4)


def information_gain(covariance: Covariance, points: Ints, noise: Floats) -> Floats:
    """Return I(A) in each scenario, from points and noise (scenarios, k). A point of -1 is no reading."""
    log_noise = np.where(points >= 0, np.log2(floor_noise(covariance, points, noise)), 0)
    return _half_log_det(reading_covariances(covariance, points, noise)) - log_noise.sum(axis=1) / 2


class InformationGain(GaussianUtility):
    """I(A), which is monotone and submodular under any covariance."""

    def __init__(
        self,
        outcomes: Outcomes,
        covariance: Covariance,
        n_sites: int,
        known: tuple[Ints, Floats],
        max_probes: int,
    ) -> None:
        """`known` has the points and the noise of logged readings in the slots, whose bits count.

        `covariance` is conditioned on any readings from before the first slot, whose bits do not.
        """
        self._covariance = covariance.cache_dense()
        points, noise = known_readings(outcomes, known)
        self._known_points = points
        self._known_noise = noise
        self._start = float(information_gain(self._covariance, points[None], noise[None])[0])
        self._posterior = Conditioning(self._covariance, points, noise).posterior_covariance()
        super().__init__(outcomes, [View(self._posterior, self._start, slot=None, demand=None)], n_sites)

        reading_noise = np.broadcast_to(outcomes.noise[:, None], outcomes.readings.shape)
        first_gains = information_gain(self._posterior, outcomes.readings, reading_noise)
        self.first_bound = LinearBound(self._start, first_gains, "online")  # at the empty plan
        n_probes = max_probes + len(outcomes.installed_rows)
        self.max_value = self._start + n_probes * float(first_gains.max(initial=0))

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        n_readings = landed.shape[1] * self.outcomes.readings.shape[1]
        scenario_chunks = chunks(len(landed), n_readings**2)
        return np.concatenate([self._bits(*self.outcomes.unpack(landed[chunk])) for chunk in scenario_chunks])

    def _bits(self, points: Ints, noise: Floats) -> Floats:
        return self._start + information_gain(self._posterior, points, noise)

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        yield self.first_bound
        if not self.why_inexact():
            yield online_bound(self, at_plan())


@dataclass(frozen=True)
class _ReadPrecisions:
    """The precision of the distinct points read, given all others, in each scenario."""

    points: Ints  # (scenarios, k), with -1 for a repeat and for no reading
    before: Floats  # (scenarios, k, k): P_AA, with the identity at each -1
    after: Floats  # P_AA + T

    @cached_property
    def inverses(self) -> tuple[Floats, Floats]:
        """Those of `before` and of `after`."""
        return np.linalg.inv(self.before), np.linalg.inv(self.after)

    @cached_property
    def bits(self) -> Floats:
        """J(A) in each scenario."""
        return _half_log_det(self.after) - _half_log_det(self.before)


class MutualInformation(InformationGain):
    """I(A) - J(A). It is not monotone: once every point is read, it is 0."""

    monotone = False

    def __init__(
        self,
        outcomes: Outcomes,
        covariance: Covariance,
        n_sites: int,
        known: tuple[Ints, Floats],
        max_probes: int,
    ) -> None:
        """Raises LinAlgError if some points all but determine another."""
        super().__init__(outcomes, covariance, n_sites, known, max_probes)
        self.precision_matrix = self._covariance.inverse()
        self.step_cost *= 1 + max_probes * outcomes.readings.shape[1] / _READINGS_PER_PASS

    def initial_state(self, sampling: Sampling) -> UtilityState:
        return _MutualInformationState(self, super().initial_state(sampling), {}, sampling.count)

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        return np.inf  # The recursion over a tree knows nothing of J(A).

    def _bits(self, points: Ints, noise: Floats) -> Floats:
        return super()._bits(points, noise) - self.read_precisions(points, noise).bits

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        """Yield a bound from single readings, and then those of I(A), which is never less."""
        constant = float(self._single_reading_bits(self._known_points, self._known_noise)) + _ROUNDING_BITS
        weights = self._single_reading_bits(self.outcomes.readings, self.outcomes.noise[:, None])
        yield LinearBound(constant, weights, "single readings")

        def field_state() -> UtilityState:
            state = at_plan()
            assert isinstance(state, _MutualInformationState)
            return state.field

        yield from super().bounds(field_state, counts, effort)

    def _single_reading_bits(self, points: Ints, noise: Floats) -> Floats:
        """Sum over the last axis what each reading alone tells about all other points, which it never exceeds."""
        variances = self._covariance.diagonal()[points]
        variances_given_others = 1 / self.precision_matrix.diagonal()[points]
        ratios = (variances + noise) / (variances_given_others + noise)
        return np.where(points >= 0, np.log2(ratios), 0).sum(axis=-1) / 2

    def read_precisions(self, points: Ints, noise: Floats) -> _ReadPrecisions:
        """Return the matrices of J(A), for these readings (scenarios, k) together with the known ones."""
        n_scenarios = len(points)
        points = np.hstack([np.tile(self._known_points, (n_scenarios, 1)), points])
        noise = np.hstack([np.tile(self._known_noise, (n_scenarios, 1)), noise])
        is_same = points[:, :, None] == points[:, None, :]
        total_precisions = (is_same / noise[:, None, :]).sum(axis=2)
        is_repeat = np.tril(is_same, -1).any(axis=2)
        points = np.where(is_repeat, -1, points)

        is_read = points >= 0
        padded = np.maximum(points, 0)
        identity = np.eye(points.shape[1])
        are_read = is_read[:, :, None] & is_read[:, None, :]
        before = np.where(are_read, self.precision_matrix.block(padded, padded), identity)
        after = before + identity * (total_precisions * is_read)[:, None, :]
        return _ReadPrecisions(points, before, after)


class _MutualInformationState:
    """The state of I(A), as `field`, less J(A), which is computed afresh from the probes."""

    def __init__(
        self, utility: MutualInformation, field: UtilityState, probes: dict[int, Ints], n_scenarios: int
    ) -> None:
        self._utility = utility
        self.field = field
        self._probes = probes  # by key: the outcome in each scenario
        self._n_scenarios = n_scenarios
        self._read = self._read_precisions()

    def _read_precisions(self) -> _ReadPrecisions:
        landed = np.array(list(self._probes.values()), int).reshape(-1, self._n_scenarios).T
        return self._utility.read_precisions(*self._utility.outcomes.unpack(landed))

    @property
    def values(self) -> Floats:
        return self.field.values - self._read.bits

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        read = self._read
        before_inverse, after_inverse = read.inverses
        border_entries = (read.points.size + self._n_scenarios) * self._utility.outcomes.readings.shape[1]
        rises = np.empty((self._n_scenarios, len(outcomes)))
        for chunk in chunks(len(outcomes), border_entries, _BORDER_ENTRIES):
            rises[:, chunk] = self._rises(outcomes[chunk], read.points, before_inverse, after_inverse)
        return self.field.gains(outcomes, averaged) - mean_over_scenarios(rises, averaged)

    def _rises(self, outcomes: Ints, points: Ints, before_inverse: Floats, after_inverse: Floats) -> Floats:
        """Return how much each outcome raises J(A), as (scenarios, outcomes).

        Bordering a matrix M with the columns B and the corner E multiplies det M by det(E - B' M^-1 B). A new
        point borders P_AA and P_AA + T with its entries of P. Another reading of point j, with noise n, adds
        1 / n to T_jj. That is the border e_j with the corner -n, up to a factor of -n in the determinant.
        Borders are (scenarios, k, outcomes, width), and corners (scenarios, outcomes, width, width).
        """
        precision = self._utility.precision_matrix
        readings = self._utility.outcomes.readings[outcomes]
        noise = self._utility.outcomes.noise[outcomes][:, None]
        padded = np.maximum(readings, 0)
        identity = np.eye(readings.shape[1])
        unit_borders = np.where(points >= 0, points, -2)[:, :, None, None] == readings
        is_repeat = unit_borders.any(axis=1)
        is_new = (readings >= 0) & ~is_repeat

        # Scenarios read many of the same points, whose entries are gathered once.
        distinct, positions = np.unique(points, return_inverse=True)
        entries = precision.block(np.maximum(distinct, 0), padded.ravel()) * (distinct >= 0)[:, None]
        border = entries[positions].reshape(unit_borders.shape)
        border *= is_new[:, None]
        corner = precision.block(padded, padded) * (is_new[..., None] & is_new[..., None, :])
        before = _schur_complement(corner + identity * ~is_new[..., None], border, before_inverse)
        added = np.where(is_new, 1 / noise, np.where(is_repeat, -noise, 1))
        after = _schur_complement(corner + identity * added[..., None], border + unit_borders, after_inverse)
        return _half_log_det(after) - _half_log_det(before) - (is_repeat * np.log2(noise)).sum(axis=2) / 2

    def add(self, key: int, landed: Ints) -> None:
        self.field.add(key, landed)
        self._probes = self._probes | {key: landed}
        self._read = self._read_precisions()

    def without(self, key: int) -> _MutualInformationState:
        rest = {other: landed for other, landed in self._probes.items() if other != key}
        return _MutualInformationState(self._utility, self.field.without(key), rest, self._n_scenarios)


def _schur_complement(corner: Floats, border: Floats, inverse: Floats) -> Floats:
    n_scenarios, n_read, n_outcomes, width = border.shape
    solved = inverse @ border.reshape(n_scenarios, n_read, n_outcomes * width)
    return corner - np.einsum("skoi,skoj->soij", border, solved.reshape(border.shape))
