"""The posterior of a Gaussian field during a search, in every scenario at once.

Let K be the prior, A the points read so far, N their noise, and G = (K_AA + N)^-1. The posterior covariance
is C = K - K_A' G K_A. One more reading at x, with noise n, has the innovation variance s = C_xx + n. It gains

    (C D C)_xx / s      of variance, weighted by the demand D
    log2(s / n) / 2     bits about the field

and a bundle B of readings, with S = C_BB + n I, gains trace(S^-1 (C D C)_BB) or log2 det(S / n) / 2. So only
the diagonals of C and of C D C are kept, and their blocks at the bundles.

Adding or removing a reading changes C by a rank of one, along a combination u = c' K_A of the rows that were
read. A step thus takes three weighted sums of rows, and keeps every gain exact. The updates are those of a
partitioned inverse; `Posterior._update` derives the one for C D C.
"""

import copy
from typing import NamedTuple, Self

import numpy as np

from csdsl.core.linalg.row_cache import RowOperator
from csdsl.core.objectives.gaussian.observation import ObservationModel
from csdsl.core.objectives.utility import mean_over_scenarios
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints

# A search that asks for at most this many gains is comparing its best candidates.
FEW_OUTCOMES = 8
_LONG_PLAN_PRUNING = 0.01  # of the usual ratio


class TrackedEntries(NamedTuple):
    """The entries of a symmetric matrix that gains need. They are never written to, so copies may share them."""

    diagonal: Floats  # (scenarios, columns)
    blocks: Floats  # (scenarios, bundles, width, width), with 0 in the padding


class Posterior:
    """The state of one view. Its value is variance removed if the view has a demand, and otherwise bits gained."""

    def __init__(self, model: ObservationModel, n_scenarios: int, start: float) -> None:
        """`start` is the value with no probe."""
        self.start = start
        self.reset(model, n_scenarios)

    def reset(self, model: ObservationModel, n_scenarios: int) -> None:
        """Forget every reading, and go on with this model."""
        self.model = model
        self.values = np.full(n_scenarios, self.start)
        # There are k readings. Where a scenario lacks one, its row and column of G are 0.
        self.keys: list[int] = []  # (k,): the probe that gave each
        self.columns = np.zeros((n_scenarios, 0), int)  # (scenarios, k): A
        self.noise = np.zeros((n_scenarios, 0), model.noise.dtype)  # (scenarios, k): N
        self.inverse = np.zeros((n_scenarios, 0, 0), model.noise.dtype)  # (scenarios, k, k): G

        bundles = model.columns[model.n_readings > 1]
        self.bundle_columns = np.maximum(bundles, 0)  # (bundles, width)
        self._in_bundle = bundles >= 0
        self.covariance = self._track(model.operators.prior)  # C
        self.cdc = None if model.operators.kdk is None else self._track(model.operators.kdk)  # C D C
        self.mean_gains: Floats | None = None  # (1, outcomes), if they were computed since the last change

    def _track(self, matrix: RowOperator) -> TrackedEntries:
        blocks = matrix.entries(self.bundle_columns[:, :, None], self.bundle_columns[:, None, :])
        blocks = blocks * (self._in_bundle[:, :, None] & self._in_bundle[:, None, :])
        n_scenarios = len(self.values)
        return TrackedEntries(
            np.broadcast_to(matrix.diagonal, (n_scenarios, len(matrix.diagonal))),
            np.broadcast_to(blocks, (n_scenarios, *blocks.shape)),
        )

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        """Return what each outcome would add: (scenarios, outcomes) or, if `averaged`, (1, outcomes)."""
        if not averaged:
            return self._compute_gains(outcomes, averaged)
        n_outcomes = len(self.model.noise)
        wants_many = n_outcomes > FEW_OUTCOMES and len(outcomes) > thresholds.ALL_GAINS_SHARE * n_outcomes
        if self.mean_gains is None and wants_many:
            self.mean_gains = self._compute_gains(np.arange(n_outcomes), averaged)
        if self.mean_gains is None:
            return self._compute_gains(outcomes, averaged)
        return self.mean_gains[:, outcomes]

    def _compute_gains(self, outcomes: Ints, averaged: bool) -> Floats:
        gains = np.zeros((1 if averaged else len(self.values), len(outcomes)))
        n_readings = self.model.n_readings[outcomes]
        for is_kind, compute in ((n_readings == 1, self._single_gains), (n_readings > 1, self._bundle_gains)):
            if is_kind.all():
                gains[:] = compute(outcomes, averaged)
            elif is_kind.any():
                gains[:, is_kind] = compute(outcomes[is_kind], averaged)
        if self.model.gain_shares is not None:
            gains *= self.model.gain_shares[outcomes]
        return gains

    def _single_gains(self, outcomes: Ints, averaged: bool) -> Floats:
        """Return the gains of outcomes that have one reading each."""
        model = self.model
        columns = model.columns[outcomes, 0]
        noise = model.noise[outcomes]
        wants_most = len(columns) > thresholds.ALL_COLUMNS_SHARE * self.covariance.diagonal.shape[1]
        if wants_most and model.min_innovation_variance is None and noise.min() == noise.max():
            return mean_over_scenarios(self._column_gains(noise[0]), averaged)[:, columns]

        innovation_variance = np.maximum(self.covariance.diagonal.take(columns, axis=1), 0) + noise
        if self.cdc is None:
            gains = _bits(innovation_variance, noise)
        else:
            gains = self.cdc.diagonal.take(columns, axis=1) / innovation_variance
        if model.min_innovation_variance is not None:
            gains *= innovation_variance > model.min_innovation_variance[outcomes]
        return mean_over_scenarios(gains, averaged)

    def _column_gains(self, noise: Floats) -> Floats:
        """Return the gain of a reading of every column, (scenarios, columns), for one noise well above rounding."""
        variance = self.covariance.diagonal
        if self.model.gain_shares is not None or self.cdc is None:
            # A truncated kernel need not be semidefinite, and rounding must not reach the logarithm.
            variance = np.maximum(variance, 0)
        innovation_variance = variance + noise
        if self.cdc is None:
            return _bits(innovation_variance, noise)
        return self.cdc.diagonal / innovation_variance

    def _bundle_gains(self, outcomes: Ints, averaged: bool) -> Floats:
        """Return the gains of outcomes that have several readings each."""
        bundles = self.model.bundle_numbers[outcomes]
        noise = self.model.noise[outcomes][:, None, None]
        identity = np.eye(self.bundle_columns.shape[1])
        innovation_covariance = self.covariance.blocks[:, bundles] + noise * identity
        if self.cdc is None:
            gains = np.linalg.slogdet(innovation_covariance / noise).logabsdet / np.log(4)
        else:
            inverse = np.linalg.inv(innovation_covariance)
            gains = np.einsum("sbij,sbij->sb", inverse, self.cdc.blocks[:, bundles])
        return mean_over_scenarios(gains, averaged)

    def add(self, key: int, landed: Ints) -> None:
        """Add a probe under `key`. `landed` has its outcome in each scenario, or -1."""
        readings = np.where(landed[:, None] >= 0, self.model.columns[landed], -1)
        for columns in readings.T:
            if (columns >= 0).any():
                self.add_reading(key, columns, landed)

    def add_reading(self, key: int, columns: Ints, landed: Ints) -> Bools:
        """Condition each scenario on a reading of its column x, or on none for -1. Return where one counted.

        With the kriging weights w = G K_Ax, the coefficients c = (-w, 1) / sqrt(s) give u = C_x / sqrt(s).
        Then C loses u u', and G, with a new row and column of zeros, gains c c'.
        """
        is_read = columns >= 0
        noise = self.model.noise[landed]
        # A scenario without a reading gets coefficients of 0, so any column whose row is needed anyway will do.
        columns = np.where(is_read, columns, columns.max())
        kriging_weights, variance = self.krige(columns)
        innovation_variance = variance + noise
        if self.model.min_innovation_variance is not None:
            is_read &= innovation_variance > self.model.min_innovation_variance[landed]
        coefficients = np.column_stack([-kriging_weights, np.ones_like(innovation_variance)])
        coefficients *= (is_read / np.sqrt(innovation_variance))[:, None]

        self.keys = [*self.keys, key]
        self.columns = np.column_stack([self.columns, columns])
        self.noise = np.column_stack([self.noise, noise])
        self._update(coefficients, sign=1, bits=is_read * _bits(innovation_variance, noise))
        inverse = np.einsum("si,sj->sij", coefficients, coefficients)
        inverse[:, :-1, :-1] += self.inverse
        self.inverse = inverse
        return is_read

    def krige(self, columns: Ints) -> tuple[Floats, Floats]:
        """Return w = G K_Ax, (scenarios, k), and C_xx, for one column x in each scenario.

        With one scenario, there may be any number of columns.
        """
        prior = self.model.operators.prior
        cross = prior.entries(columns[:, None], self.columns)
        weights = (self.inverse @ cross[:, :, None])[:, :, 0]
        return weights, np.maximum(prior.diagonal[columns] - (weights * cross).sum(axis=1), 0)

    def without(self, key: int) -> Self:
        """Return a new state that lacks the probe added under `key`. This one stays as it is."""
        other = copy.copy(self)
        while key in other.keys:
            other._remove_reading(other.keys.index(key))
        return other

    def _remove_reading(self, position: int) -> None:
        """Take back the reading j at this position, as if it had been the last one added.

        Its innovation variance is then 1 / G_jj, and its coefficients are c = G_j / sqrt(G_jj). So C gains
        u u', and G loses c c', which leaves zeros in row and column j.
        """
        noise = self.noise[:, position]
        precision = self.inverse[:, position, position]
        is_read = precision > 0
        precision = np.where(is_read, precision, 1 / noise)  # This gives no bits.
        coefficients = self.inverse[:, position] * (is_read / np.sqrt(precision))[:, None]
        self._update(coefficients, sign=-1, bits=-np.log2(precision * noise) / 2)

        # The last reading moves to the free position, so that the rest of G stays where it is.
        last = len(self.keys) - 1
        kept = np.arange(last)
        if position < last:
            kept[position] = last
        self.keys = [self.keys[reading] for reading in kept.tolist()]
        self.columns = self.columns[:, kept]
        self.noise = self.noise[:, kept]
        coefficients = coefficients[:, kept]
        inverse = np.einsum("si,sj->sij", coefficients, -coefficients)
        inverse += self.inverse[:, :-1, :-1]
        if position < last:
            moved = self.inverse[:, last, kept] - coefficients[:, [position]] * coefficients
            inverse[:, position] = moved
            inverse[:, :, position] = moved
        self.inverse = inverse

    def _update(self, coefficients: Floats, sign: int, bits: Floats) -> None:
        """Replace C by C - sign u u', for u = c' K_A and `coefficients` c (scenarios, k). G is still the old one.

        The value changes by `sign` times g = u' D u or, without a demand, times `bits`. Expanding the product,
        C D C gains (u y' + y u') / 2, where y = g u - 2 sign C D u. With e = 2 sign c' (K D K)_A,

            g = sign c' e_A / 2
            y = (g c + G e_A)' K_A - e

        so that u, e and y are each one weighted sum of rows.
        """
        operators = self.model.operators
        if operators.kdk is None or self.cdc is None:
            u = self._combine(operators.prior, coefficients)
            gain = bits
        else:
            n_scenarios, n_old = self.inverse.shape[:2]
            e = self._combine(operators.kdk, 2 * sign * coefficients)
            e_read = e[np.arange(n_scenarios)[:, None], self.columns]
            gain = (coefficients * e_read).sum(axis=1) * (sign / 2)
            y_coefficients = gain[:, None] * coefficients
            y_coefficients[:, :n_old] += (self.inverse @ e_read[:, :n_old, None])[:, :, 0]
            # Both sums are of the same rows, so they share one product.
            both = self._combine(operators.prior, np.vstack([coefficients, y_coefficients]))
            u = both[:n_scenarios]
            y = both[n_scenarios:]
            y -= e
            self.cdc = self._plus_symmetric(self.cdc, u, y)
        self.covariance = self._plus_symmetric(self.covariance, u, -sign * u)
        self.values = self.values + sign * gain
        self.mean_gains = None

    def _plus_symmetric(self, entries: TrackedEntries, u: Floats, y: Floats) -> TrackedEntries:
        """Return the entries plus those of (u y' + y u') / 2, for (scenarios, columns). Overwrites `y`."""
        blocks = entries.blocks
        if len(self.bundle_columns):
            left = u[:, self.bundle_columns] * self._in_bundle
            right = y[:, self.bundle_columns] * self._in_bundle / 2
            half = left[..., :, None] * right[..., None, :]
            blocks = blocks + half + half.swapaxes(-1, -2)
        y *= u
        y += entries.diagonal
        return TrackedEntries(y, blocks)

    def _combine(self, matrix: RowOperator, weights: Floats) -> Floats:
        """Return weighted sums of the rows that were read. `weights` stacks arrays (scenarios, k)."""
        weights = self._pruned(weights)
        n_stacked = len(weights) // len(self.columns)
        return matrix.combine_rows(np.tile(self.columns, (n_stacked, 1)), weights)

    def _pruned(self, weights: Floats) -> Floats:
        """Return the weights (sums, k) with 0 for those that an approximate search may leave out."""
        ratio = self.model.pruning_ratio
        if len(self.values) == 1 and self.model.gain_shares is None:
            # A few dense rows of one scenario are all read at once. Many have little variance left, and need more care.
            ratio *= _LONG_PLAN_PRUNING if weights.shape[1] > thresholds.PRUNED_READINGS else 0
        if not ratio:
            return weights
        magnitudes = np.abs(weights)
        return weights * (magnitudes > ratio * magnitudes.max(axis=1, keepdims=True))


def _bits(innovation_variance: Floats, noise: Floats) -> Floats:
    """Return what one reading tells about the field."""
    return np.log2(innovation_variance / noise) / 2
