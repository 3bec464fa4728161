"""A lower bound on one target's expected variance, of the form sum_k c_k exp(-U_k . x) for a whole plan x.

1. *A product.* Take y0 >= 0, h = 1 / (1 + y0) and c = ln(1 + y0) - h y0. Let f(e) = h e up to y0, and
   ln(1 + e) - c beyond. It is concave with f(0) = 0, so 1 / (1 + sum e_i) >= exp(-c) prod exp(-f(e_i)).
   Given the stratum s and the first probe j on its point, the other probes are still independent. So the variance is
   at least a_s exp(-sum over i != j of x_i n_si), where a_s = exp(-c) u_s^2 / E_s, and the *damping* n_si is at least
   -ln E exp(-f(k_i z_s(x_i)^2 / E_s)) under what the stratum says of probe i.
2. *One rate for all strata.* For any l_i >= 0, sum x_i n_si <= l . x + sum (n_si - l_i)+. That leaves
   exp(-l . x) times a number b for each landing, of which the least over the landings that happen is taken.
3. *Levels.* Rounding each b at random to one of a few even levels, with its mean kept, can only lower an expected
   minimum. The minimum is above level k if no probe is below it, which has the chance exp(-(U_k - l) . x).
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.objectives.gaussian.nearest_landing.fields import TrialFields
from csdsl.core.objectives.gaussian.nearest_landing.view import Guess
from csdsl.runtime.arrays import Floats, Ints, renumbered, row_entries

_TANGENT_SHARE = 0.6  # y0, as a share of y_s / E_s
# Where the sum of h e over the strata is below this, 1 - exp(-f) is bounded by h e itself.
_LINEAR_LIMIT = 0.5
_LEAST_PRICED = 2e-4  # A probe's rate is its largest damping, unless that times its fraction is above this.
_LEAST_UNLANDED = (
    1e-3  # for the weights of strata: a fraction of a sure probe must not rule the later ones out
)
# These two are covered by the bound's margin for rounding.
_NEGLIGIBLE_CHANCE = 1e-10  # A case with less chance is left out, and no chance is taken to be nearer to 0.
_LEAST_ENERGY = {np.float32: 1e-5, np.float64: 1e-9}  # as a share of the largest variance
_TINY = 1e-300  # stands in for 0 in a logarithm or a divisor


class VarianceFloor(NamedTuple):
    """sum_k c_k exp(-U_k . x), where U_k is `rates` but for the probes that may land near the target."""

    amounts: Floats  # c, (levels,)
    rates: Floats  # (probes,)
    near: Ints
    near_rates: Floats  # (levels, near)


class _Strata(NamedTuple):
    """The bound of step 1."""

    log_floors: Floats  # ln a, (strata,)
    damping: Floats  # n, (probes, strata)
    near: Ints  # the probes that may land on one of the m points
    chances: Floats  # (near, m): of landing on each
    unlanded: Floats  # (near, strata): the chance of landing on no point before the stratum's
    own_shares: (
        Floats  # (near, m): what the probe's precision beyond k_0 leaves, if it is the one on the point
    )


def variance_floor(guess: Guess, fields: TrialFields, n_steps: int) -> VarianceFloor:
    """Return the bound with n_steps + 1 levels. This uses up the fields."""
    strata = _strata(guess, fields)
    rates, log_floors = _common_rates(guess, strata)

    # b for each landing of a near probe, which gives the probe's own factor back, and for no landing at all.
    probes, points = np.nonzero(strata.chances)
    own_rates = np.maximum(rates[strata.near[probes]], strata.damping[strata.near[probes], points])
    highest = np.exp(log_floors[-1])
    floors = np.minimum(np.exp(log_floors[points] + own_rates) * strata.own_shares[probes, points], highest)

    lowest = floors.min(initial=highest)
    step = (highest - lowest) / n_steps
    heights = (floors - lowest) / (step or 1)
    levels = np.minimum(heights.astype(int), n_steps - 1)
    chances = strata.chances[probes, points]
    chances_up = chances * (heights - levels)
    cells = levels * len(strata.near) + probes
    shape = (n_steps + 1, len(strata.near))
    at_level = np.bincount(cells, chances - chances_up, shape[0] * shape[1])
    at_level += np.bincount(cells + shape[1], chances_up, shape[0] * shape[1])
    at_level = at_level.reshape(shape)
    not_below = np.maximum(1 - (np.cumsum(at_level, axis=0) - at_level), _NEGLIGIBLE_CHANCE)
    amounts = np.append(lowest, np.full(n_steps, step))
    return VarianceFloor(amounts, rates, strata.near, rates[strata.near] - np.log(not_below))


def _strata(guess: Guess, fields: TrialFields) -> _Strata:
    view = guess.view
    # A stratum whose energy is lost in rounding gets a floor of 0, which is always true.
    is_sound = fields.energies > _LEAST_ENERGY[guess.dtype] * view.variances.max()
    energies = np.where(is_sound, fields.energies, 1)
    knees = _TANGENT_SHARE * fields.absorbed / energies  # y0
    log_floors = np.log(np.maximum(is_sound * fields.at_target**2 / energies, _TINY))
    log_floors -= np.log1p(knees) - knees / (1 + knees)
    losses, losses_on_point = _expected_losses(guess, fields, energies, knees)

    near, chances = _chances_on(guess, fields.points)
    unlanded = np.maximum(1 - np.cumsum(np.column_stack([np.zeros(len(near)), chances]), axis=1), 0)
    # Probes after j are known not to land before s, and those before j not on s either. The worse case counts.
    near_losses = _given(losses[near], unlanded)
    off_point = _given(losses[near, :-1] - chances * losses_on_point[near], unlanded[:, 1:])
    near_losses[:, :-1] = np.maximum(near_losses[:, :-1], off_point)
    losses[near] = near_losses
    damping = -np.log(np.clip(1 - losses, _NEGLIGIBLE_CHANCE, 1))
    is_sharper = view.precisions[near, None] > view.precisions.min()
    return _Strata(log_floors, damping, near, chances, unlanded, 1 - is_sharper * losses_on_point[near])


def _expected_losses(
    guess: Guess, fields: TrialFields, energies: Floats, knees: Floats
) -> tuple[Floats, Floats]:
    """Return at least E[1 - exp(-f)] as (probes, strata), and 1 - exp(-f) at each stratum's own point, (probes, m)."""
    dtype = guess.dtype
    m = len(fields.points)
    scaled = fields.squares
    scaled *= (1 / (energies * (1 + knees))).astype(dtype)  # h e / k
    is_strong = scaled @ np.ones(m + 1, dtype) > _LINEAR_LIMIT / guess.view.precisions.max()
    strong = scaled[is_strong]
    scaled_knees = (knees / (1 + knees)).astype(dtype)  # h y0
    losses = np.empty((len(guess.fractions), m + 1), dtype)
    on_point = np.empty((len(guess.fractions), m), dtype)
    for precision, probes, chance in guess.classes:
        linear = precision * strong
        below_knee = np.minimum(linear, scaled_knees)
        # exp(-f) = exp(-h min(e, y0)) (1 + y0) / (1 + max(e, y0))
        scaled[is_strong] = (1 - np.exp(-below_knee) / (1 + linear - below_knee)) / precision
        losses[probes] = precision * (chance @ scaled)
        on_point[probes] = precision * scaled[fields.points, np.arange(m)]
    return losses, on_point


def _chances_on(guess: Guess, points: Ints) -> tuple[Ints, Floats]:
    """Return the probes that may land on these points, and their chances as (those probes, points)."""
    by_point = guess.view.by_point
    columns, entries = row_entries(by_point.indptr, points)
    near, rows = renumbered(by_point.indices[entries], len(guess.fractions))
    chances = np.zeros((len(near), len(points)))
    chances[rows, columns] = by_point.data[entries]
    return near, chances


def _given(losses: Floats, chances: Floats) -> Floats:
    """Return losses / chances. A case with next to no chance is left out."""
    return np.where(chances > _NEGLIGIBLE_CHANCE, losses / np.maximum(chances, _NEGLIGIBLE_CHANCE), 0)


def _common_rates(guess: Guess, strata: _Strata) -> tuple[Floats, Floats]:
    """Return l, and ln a_s - sum (n_si - l_i)+.

    A rate is the damping that is exceeded on the probe's own fraction of the strata, by their weight in the guess.
    """
    fractions = guess.fractions
    all_unlanded = np.exp(fractions[strata.near] @ np.log(np.maximum(strata.unlanded, _LEAST_UNLANDED)))
    stratum_chances = -np.diff(all_unlanded, append=0)
    variances = np.exp(strata.log_floors - fractions.astype(guess.dtype) @ strata.damping)
    weights = stratum_chances * variances + _TINY

    rates = strata.damping.max(axis=1).astype(float)
    priced = np.flatnonzero(fractions * rates > _LEAST_PRICED)
    damping = strata.damping[priced]
    order = np.argsort(-damping, axis=1)
    exceeded = np.cumsum((weights / weights.sum())[order[:, :-1]], axis=1) < fractions[priced, None]
    each = np.arange(len(priced))
    rates[priced] = damping[each, order[each, exceeded.sum(axis=1)]]
    return rates, strata.log_floors - np.maximum(damping - rates[priced, None], 0).sum(axis=0)
