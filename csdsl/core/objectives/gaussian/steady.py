"""Searching among *steady* sensors, which read one site in every slot, as in a few static problems.

Let the prior be T (x) K, and let the sites S be read in every slot with the noise N. Each eigenvector of
N^-1/2 K_SS N^-1/2, with its eigenvalue l, is then filtered on its own. So the readings up to slot t explain

    trace(f_t(N^-1/2 K_SS N^-1/2) N^-1/2 (K D_t K)_SS N^-1/2),    f_t(l) = T_t' (l T + I)^-1 T_t,

where T is cut off after slot t. Each f_t is a positive mixture of terms 1 / (l + s), and such a term is the static
problem with the noise s N. A few terms match the mixture, found by rational interpolation with the Loewner matrices:
Mayo and Antoulas (2007), A framework for the solution of the generalized realization problem.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.base import ModelObjective
from csdsl.core.objectives.composition import Sum
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.utility import NOTHING_READ
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.utility import Utility
from csdsl.core.problem import ObjectiveState, Sampling, Selection, SwapTable
from csdsl.runtime.arrays import Floats, Ints

_EIGENVALUES = np.geomspace(0.01, 1e3, 24)  # the l at which the terms are fitted
_MAX_TERMS = 4
_TOLERANCE = 3e-3  # of f, as a share


class SearchedAsStatic(ExpectedUtility):
    """An expected utility whose search goes by a static stand-in. Its reported value is still the utility's own."""

    is_steered = True

    def __init__(self, utility: Utility, stand_in: ModelObjective) -> None:
        super().__init__(utility)
        self._stand_in = stand_in
        self.step_cost = stand_in.step_cost
        self.first_use_cost = stand_in.first_use_cost
        self.n_parts = stand_in.n_parts

    def with_chance(self, chance: csr_array) -> SearchedAsStatic:
        other = SearchedAsStatic(self.utility, self._stand_in.with_chance(chance))
        other._use_chance(chance)
        return other

    def state_at(self, plan: Selection, sampling: Sampling) -> ObjectiveState:
        if sampling.precise:
            return super().state_at(plan, sampling)
        return self._stand_in.state_at(plan, sampling)

    def swaps(self, plan: Selection, sampling: Sampling) -> SwapTable | None:
        return self._stand_in.swaps(plan, sampling)

    def why_inexact(self) -> str | None:
        return "sensors that read in every slot are chosen by a static stand-in"

    def mean_step_cost(self, n_probes: int) -> float:
        return self._stand_in.mean_step_cost(n_probes)

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return self._stand_in.memory_bytes(scenarios, probes)


def steady_sites(outcomes: Outcomes, prior: Covariance) -> Ints | None:
    """Return each outcome's site, (outcomes, 1), if the prior separates and each reads one site in every slot."""
    temporal = prior.temporal_factor()
    if temporal is None or outcomes.readings.shape[1] != len(temporal):
        return None
    index = PointIndex(prior.spatial_factor().size)
    sites = index.site(outcomes.readings[:, :1])
    return sites if np.array_equal(outcomes.readings, index.point(np.arange(len(temporal)), sites)) else None


def static_stand_in(utility: VarianceReduction, outcomes: Outcomes) -> ModelObjective | None:
    """Return a sum of static problems with nearly the utility's values, or None unless all sensors are steady.

    The `outcomes` are the utility's, with any installed sensors. Logged readings are left out.
    """
    temporal = utility.prior.temporal_factor()
    sites = steady_sites(outcomes, utility.prior)
    if temporal is None or sites is None:
        return None
    spatial = utility.prior.spatial_factor()
    variances = spatial.diagonal()
    curves = _filter_curves(temporal)
    slot_weights = utility.demand @ variances
    shifts = _shifts(slot_weights @ curves / slot_weights.sum())
    demands = np.maximum(_weights(curves, shifts).T @ utility.demand, 0)  # (terms, sites)
    parts = []
    for shift, demand in zip(shifts, demands, strict=True):
        if worth := float(demand @ variances):
            static = replace(outcomes, readings=sites, noise=shift * outcomes.noise)
            parts.append(
                ExpectedUtility(VarianceReduction(static, spatial, demand[None], NOTHING_READ, None, worth))
            )
    return Sum(parts, [1.0] * len(parts))


def _filter_curves(temporal: Floats) -> Floats:
    """Return f_t(l) as (slots, eigenvalues).

    With L L' = l T + I, the filter leaves 1 - 1 / L_tt² of the variance l T_tt, and explains l² f_t(l).
    """
    identity = np.eye(len(temporal))
    pivots = np.column_stack(
        [np.linalg.cholesky(each * temporal + identity).diagonal() for each in _EIGENVALUES]
    )
    return (np.outer(temporal.diagonal(), _EIGENVALUES) - 1 + pivots**-2) / _EIGENVALUES**2


def _shifts(curve: Floats) -> Floats:
    """Return the fewest s whose terms match the curve, or else the most that are allowed.

    For nodes a_i and b_j, L_ij = (f(a_i) - f(b_j)) / (a_i - b_j), and L' is the same for l f(l). The poles -s of the
    terms that match f at all nodes are the eigenvalues of L^-1 L'.
    """
    shifts: Floats = np.ones(1)
    for n_terms in range(1, _MAX_TERMS + 1):
        fitted = _weights(curve[None], shifts) @ (1 / (shifts[:, None] + _EIGENVALUES))
        if np.abs(fitted / curve - 1).max() <= _TOLERANCE:
            break
        nodes = np.linspace(0, len(curve) - 1, 2 * n_terms + 2)[1:-1].round().astype(int)
        left, right = nodes[::2, None], nodes[1::2]
        gaps = _EIGENVALUES[left] - _EIGENVALUES[right]
        loewner = (curve[left] - curve[right]) / gaps
        shifted = (_EIGENVALUES[left] * curve[left] - _EIGENVALUES[right] * curve[right]) / gaps
        poles = np.linalg.eigvals(np.linalg.lstsq(loewner, shifted)[0])
        if np.iscomplexobj(poles) or (poles >= 0).any():
            break  # Only rounding does that, once more terms have nothing to add.
        shifts = -poles.real
    return shifts


def _weights(curves: Floats, shifts: Floats) -> Floats:
    """Return the weights (curves, terms) with the least squared error, as a share of the mean curve."""
    scale = curves.mean(axis=0)
    terms = 1 / (_EIGENVALUES[:, None] + shifts)
    return np.linalg.lstsq(terms / scale[:, None], (curves / scale).T)[0].T
