"""The trial fields of one target t.

For any function z, with |z| its norm in the kernel's Hilbert space, readings at x_i with precisions k_i leave t a
variance of at least z(t)^2 / (|z|^2 + sum_i k_i z(x_i)^2), by the Cauchy-Schwarz inequality.

Order the m points that tell most about t. *Stratum* s says that point s is the first of them with a landing, and
stratum m that none has one. Its field z_s is the posterior covariance with t when the guessed precision pi is taken
off the points before s, and one reading of the least precision k_0 is added at s. With

    u_s = z_s(t),    y_s = sum over q of pi_q z_s(q)^2,    E_s = u_s - y_s = |z_s|^2 + k_0 z_s(s)^2,

the variance is at least (u_s^2 / E_s) / (1 + sum over the other readings of k_i z_s(x_i)^2 / E_s).

One factorization gives all fields. With R the m points, L L' = I - pi_R^1/2 Sigma_RR pi_R^1/2 and
W = L^-1 pi_R^1/2 Sigma_R, emptying the first s points turns Sigma into Sigma + sum over j < s of W_j' W_j.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from csdsl.core.objectives.gaussian.nearest_landing.view import Guess
from csdsl.runtime.arrays import Floats, Ints

_ENOUGH_LANDINGS = 5  # Points are listed until so many landings are expected on them.


class TrialFields(NamedTuple):
    """The fields of the m + 1 strata."""

    points: Ints  # (m,), in order
    squares: (
        Floats  # (points that may be read, strata): z_s(q)^2, and 0 where the stratum rules a landing out
    )
    at_target: Floats  # u
    absorbed: Floats  # y

    @property
    def energies(self) -> Floats:
        """E."""
        return self.at_target - self.absorbed


def trial_fields(guess: Guess, target: int, max_points: int) -> TrialFields:
    """Return the fields of the target at this position among the view's points."""
    least_noise = 1 / guess.view.precisions.min()
    points = _telling_points(guess, target, least_noise, max_points)
    m = len(points)
    rows = guess.covariance[points]
    among = rows[:, points]
    with_target = guess.covariance[target, points]

    roots = np.sqrt(guess.precisions[points])
    factor = cholesky(np.eye(m) - roots[:, None] * among * roots, lower=True, check_finite=False)
    whitening = solve_triangular(factor, np.diag(roots), lower=True, check_finite=False)
    on_points = np.tril((whitening @ among).T, -1)  # [s, j]: W_j at point s, for j < s
    on_target = whitening @ with_target  # W_j at t

    # With the points before it emptied, the reading at point s has this weight in the estimate at t.
    covariances = with_target + on_points @ on_target
    weights = covariances / (among.diagonal() + np.square(on_points).sum(axis=1) + least_noise)
    at_target = guess.variances[target] + np.append(0, np.cumsum(on_target**2))
    at_target[:m] -= weights * covariances

    # z_s = Sigma_t + coefficients[s] @ Sigma_R
    coefficients = np.tri(m + 1, m, -1) * on_target
    coefficients[:m] -= weights[:, None] * on_points
    coefficients = coefficients @ whitening
    coefficients[np.diag_indices(m)] -= weights
    basis = np.vstack([rows, guess.covariance[target]], dtype=guess.dtype)
    fields = basis.T @ np.vstack([coefficients.T, np.ones(m + 1)], dtype=guess.dtype)
    squares = np.square(fields, out=fields)
    squares[points] *= np.tri(m, m + 1, dtype=guess.dtype)
    absorbed = guess.precisions.astype(guess.dtype) @ squares
    return TrialFields(points, squares, at_target, absorbed.astype(float))


def _telling_points(guess: Guess, target: int, noise: float, max_points: int) -> Ints:
    """Return the points by how much of the target's variance one reading there removes."""
    view = guess.view
    covariances = view.view.covariance.block(view.points[[target]], view.points[: view.n_read])[0]
    removed = covariances**2 / (view.variances[: view.n_read] + noise)
    best = np.argpartition(-removed, min(max_points, view.n_read) - 1)[:max_points]
    best = best[np.argsort(-removed[best], kind="stable")]
    return best[: np.searchsorted(np.cumsum(guess.landings[best]), _ENOUGH_LANDINGS) + 1]
