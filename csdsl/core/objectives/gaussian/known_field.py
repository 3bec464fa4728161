"""What known readings leave for one more reading to gain, in a field that is Markov in time.

Let C_t be the covariance of slot t given the readings up to it, from the Kalman filter, and let the demand be w_t D.
A reading of site z in slot t gains w_t g in that slot, with g = (C_t D C_t)_zz / ((C_t)_zz + noise). Its gain in the
next slot is w_(t+1) p g, where the *persistence* p is exact: it allows for the readings of that slot too. Further
slots are taken to multiply their own persistences, which is exact if nothing later is known.
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import NOISE_FLOOR, TINY_VARIANCE, whitening_of
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.kalman import MarkovField
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import track


class KnownField(NamedTuple):
    """A reading of site z in slot t gains about removable[t, z] / (variances[t, z] + its noise) in all."""

    value: float  # of the known readings alone
    mean_covariance: Floats  # (sites, sites): the mean of C_t, weighted by w_t
    variances: Floats  # (slots, sites)
    removable: Floats  # (slots, sites)


def known_field(
    field: MarkovField, demand: Floats, known: tuple[Ints, Floats], usual_noise: float
) -> KnownField:
    """Filter the `known` points, which are distinct and in order, with their noise. `demand` is (slots, sites)."""
    prior = field.spatial.dense()
    slots, sites = PointIndex(len(prior)).split(known[0])
    noise = np.maximum(known[1], np.maximum(NOISE_FLOOR * prior.diagonal()[sites], TINY_VARIANCE))
    site_demand = demand.sum(axis=0)
    slot_weights = demand.sum(axis=1) / demand.sum()
    fading = field.correlation**2

    def removable_by(cross: Floats) -> Floats:
        return np.einsum("x,xz,xz->z", site_demand, cross, cross)

    mean_covariance = np.zeros(prior.shape)
    variances, removable = np.zeros((2, *demand.shape))
    persistences = np.full(demand.shape, fading)
    previous = None  # C of the slot before
    covariance = prior - field.earlier.T @ field.earlier
    for slot in track("filtering", range(len(demand))):
        here = slice(*np.searchsorted(slots, [slot, slot + 1]))
        if len(read := sites[here]):
            (whitening,) = whitening_of((covariance[np.ix_(read, read)] + np.diag(noise[here]))[None])
            whitened = whitening @ covariance[read]
            covariance -= whitened.T @ whitened
            if previous is not None:
                whitened_before = field.correlation * whitening @ previous[read]
                cross = field.correlation * previous - whitened.T @ whitened_before  # between the two slots
                left_before = np.maximum(variances[slot - 1] - np.square(whitened_before).sum(axis=0), 0)
                gains_now = removable_by(cross) / (left_before + usual_noise)
                gains_before = removable[slot - 1] / (variances[slot - 1] + usual_noise)
                persistences[slot - 1] = np.minimum(gains_now / (gains_before + TINY_VARIANCE), 1)
        mean_covariance += slot_weights[slot] * covariance
        variances[slot] = np.maximum(covariance.diagonal(), 0)
        removable[slot] = removable_by(covariance)
        previous = covariance
        covariance = fading * covariance + (1 - fading) * prior

    demand_ahead = np.zeros(len(prior))
    for slot in reversed(range(len(demand))):
        demand_ahead = slot_weights[slot] + persistences[slot] * demand_ahead
        removable[slot] *= demand_ahead
    value = float(np.vdot(demand, prior.diagonal() - variances))
    return KnownField(value, mean_covariance, variances, removable)
