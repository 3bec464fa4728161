"""What known readings leave for one more reading to gain, in a field that is Markov in time.

Let C_t be the covariance of slot t given the readings up to it, from the Kalman filter. If nothing later is known, a
reading of site z in slot t gains exactly (C_t H_t C_t)_zz / ((C_t)_zz + noise), where H_t is the sum over u >= t of
c^(2 (u - t)) D_u, for the demand D_u of slot u.

Later readings take some of that. The share of a gain that lasts from one slot to the next, its *persistence*, is then
less than c². It is worked out for each step under the mean demand, and the steps are taken to multiply.
"""

from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import TINY_VARIANCE, floor_noise, whitening_of
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.kalman import MarkovField
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import track


class KnownField(NamedTuple):
    """A reading of site z in slot t gains about removable[t, z] / (variances[t, z] + its noise) in all."""

    value: float  # of the known readings alone
    mean_covariance: Floats  # (sites, sites): the mean of C_t, weighted by each slot's demand
    variances: Floats  # (slots, sites)
    removable: Floats  # (slots, sites)


def known_field(
    field: MarkovField, demand: Floats, known: tuple[Ints, Floats], usual_noise: float
) -> KnownField:
    """Filter the `known` points, which are distinct and in order, with their noise. `demand` is (slots, sites)."""
    prior = field.spatial.dense()
    slots, sites = PointIndex(len(prior)).split(known[0])
    noise = floor_noise(field.spatial, sites, known[1])
    site_demand = demand.sum(axis=0)
    slot_weights = demand.sum(axis=1) / demand.sum()
    fading = field.correlation**2
    demand_ahead = summed_ahead(demand, fading)  # H_t

    def mean_gains(cross: Floats, variances: Floats) -> Floats:
        """Return what a reading of each site gains in a slot with which it has the `cross`-covariance."""
        return site_demand @ np.square(cross) / (np.maximum(variances, 0) + usual_noise)

    mean_covariance = np.zeros(prior.shape)
    variances = np.zeros(demand.shape)
    removable = np.zeros(demand.shape)
    persistences = np.full(demand.shape, fading)
    previous = None  # C of the slot before
    covariance = prior - field.earlier.T @ field.earlier
    for slot in track("filtering", range(len(demand))):
        in_slot = slice(*np.searchsorted(slots, [slot, slot + 1]))
        if len(read := sites[in_slot]):
            innovation = covariance[np.ix_(read, read)] + np.diag(noise[in_slot])
            whitening = whitening_of(innovation[None])[0]
            whitened = whitening @ covariance[read]
            covariance -= whitened.T @ whitened
            if previous is not None:
                # What a reading in the slot before still gains in this one, after this one's readings.
                whitened_before = field.correlation * whitening @ previous[read]
                cross = field.correlation * previous - whitened.T @ whitened_before  # between the two slots
                gains_now = mean_gains(cross, previous.diagonal() - np.square(whitened_before).sum(axis=0))
                gains_before = mean_gains(previous, previous.diagonal())
                persistences[slot - 1] = np.minimum(gains_now / (gains_before + TINY_VARIANCE), 1)
        mean_covariance += slot_weights[slot] * covariance
        variances[slot] = np.maximum(covariance.diagonal(), 0)
        removable[slot] = demand_ahead[slot] @ np.square(covariance)
        previous = covariance
        covariance = fading * covariance + (1 - fading) * prior

    weights = np.broadcast_to(slot_weights[:, None], demand.shape)
    undisturbed = summed_ahead(weights, fading)
    removable *= summed_ahead(weights, persistences) / (undisturbed + TINY_VARIANCE)
    value = float(np.vdot(demand, prior.diagonal() - variances))
    return KnownField(value, mean_covariance, variances, removable)


def summed_ahead(terms: Floats, persistences: Floats | float) -> Floats:
    """Return h_t = terms_t + persistences_t h_(t+1). The first axis runs over the slots."""
    persistences = np.broadcast_to(persistences, terms.shape)
    sums = terms.copy()
    for slot in reversed(range(len(sums) - 1)):
        sums[slot] += persistences[slot] * sums[slot + 1]
    return sums
