"""A posterior that takes many readings in one update.

A new row of K D K takes a pass over all of K, which is bound by the speed of memory. So one pass for a batch of
readings costs little more than one for a single reading. The notation is that of `posterior.py`.
"""

from collections.abc import Sequence

import numpy as np

from csdsl.core.objectives.gaussian.approximate import ApproximatePosterior
from csdsl.core.objectives.gaussian.observation import ObservationModel
from csdsl.core.objectives.gaussian.posterior import TrackedEntries
from csdsl.core.problem import Batched
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints


def takes_batches(model: ObservationModel) -> bool:
    """Return whether batches pay, and each outcome is one reading whose noise is well above rounding."""
    kdk = model.operators.tiled_kdk
    is_large = kdk is not None and len(kdk.diagonal) > thresholds.BATCHED_POINTS
    return is_large and model.min_innovation_variance is None and bool((model.n_readings == 1).all())


class BatchedPosterior(ApproximatePosterior, Batched):
    """The posterior of one scenario with a demand, on a model that `takes_batches`."""

    def least_gains(self, gains: Floats, added: int) -> Floats:
        """Return (sqrt(g_x) - |r| sqrt(g_y))^2, where r is the correlation of a reading x with the added one, y.

        A gain is the squared length, weighted by the demand, of the row C_x / sqrt(s_x). Adding y takes r times
        its own such row from that, so this is the triangle inequality.
        """
        columns = self.model.columns[:, 0]
        rows, added_variance = self._posterior_rows(np.array([added]))
        variances = np.maximum(self.covariance.diagonal[0, columns], 0) + self.model.noise
        lost = np.abs(rows[0, columns]) * np.sqrt(max(gains[added], 0) / (added_variance * variances))
        return np.square(np.maximum(np.sqrt(np.maximum(gains, 0)) - lost, 0))

    def add_batch(self, keys: Sequence[int], choices: Ints) -> None:
        """Add the first reading alone, which shows whether the running gains have drifted, and then the others."""
        kdk = self.model.operators.tiled_kdk
        assert kdk is not None
        kdk.fetch(self.model.columns[choices, 0])
        self.add(keys[0], choices[:1])
        if len(keys) > 1:
            self._condition(keys[1:], choices[1:])
        if self._is_watched:
            self._probes = [*self._probes, *zip(keys[1:], choices[1:, None], strict=True)]

    def _replay(self) -> None:
        keys, landed = zip(*self._probes, strict=True)
        self._condition(keys, np.concatenate(landed))

    def _condition(self, keys: Sequence[int], outcomes: Ints) -> None:
        """Condition on b readings B at once, as `add_reading` does on one.

        With W = K_BA G and S = C_BB + N_B, the coefficients are c = S^-1/2 (-W, I), of shape (b, k + b). Then
        U = c K_A has a row for each reading, and the gain g of `_update` is the matrix U D U'.
        """
        operators = self.model.operators
        assert operators.kdk is not None and self.cdc is not None
        n_old = len(self.keys)
        inverse = self.inverse[0]
        new = self.model.columns[outcomes, 0]
        noise = self.model.noise[outcomes]
        read = np.append(self.columns[0], new)
        cross = operators.prior.entries(new[:, None], read)
        kriging_weights = cross[:, :n_old] @ inverse
        innovation = cross[:, n_old:] - kriging_weights @ cross[:, :n_old].T + np.diag(noise)
        eigenvalues, vectors = np.linalg.eigh(innovation)
        # Only rounding could put an eigenvalue below the noise.
        whitening = (vectors / np.sqrt(np.maximum(eigenvalues, noise.min()))).T
        coefficients = np.hstack([-whitening @ kriging_weights, whitening])

        e = operators.kdk.combine_rows(np.broadcast_to(read, coefficients.shape), 2 * coefficients)
        e_read = e[:, read]
        gain = coefficients @ e_read.T / 2
        y_coefficients = gain @ coefficients
        y_coefficients[:, :n_old] += e_read[:, :n_old] @ inverse
        both = np.vstack([coefficients, y_coefficients])
        u, y = np.split(operators.prior.combine_rows(np.broadcast_to(read, both.shape), both), 2)
        self.cdc = _plus_products(self.cdc, u, y - e)
        self.covariance = _plus_products(self.covariance, u, -u)
        self.values = self.values + np.trace(gain)
        self.mean_gains = None

        self.keys = [*self.keys, *keys]
        self.columns = read[None]
        self.noise = np.append(self.noise, noise)[None]
        self.inverse = (coefficients.T @ coefficients)[None]
        self.inverse[0, :n_old, :n_old] += inverse


def _plus_products(entries: TrackedEntries, u: Floats, y: Floats) -> TrackedEntries:
    """Return the entries plus those of U' Y."""
    return entries._replace(diagonal=entries.diagonal + np.einsum("bx,bx->x", u, y))
