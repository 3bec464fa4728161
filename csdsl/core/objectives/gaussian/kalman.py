"""Exact variance reduction by a Kalman filter, for a field that is Markov in time.

With the spatial covariance K and the correlation c from one slot to the next, f_t = c f_(t-1) + an innovation
of covariance (1 - c²) K. Let X be the covariance that the readings so far explain, so that K - X is left. From
one slot to the next X becomes c² X. Readings of the sites A with the noise N then add V'V, where

    V = L^-1 (K - X)_A    and    L L' = (K - X)_AA + N.

The value needs only the diagonal of X, and the filter only the rows of sites that are yet to be read. So the work
grows in proportion to the slots, where one factorization of all readings grows with their cube.

Source: Kalman (1960), A New Approach to Linear Filtering and Prediction Problems.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import NOISE_FLOOR, TINY_VARIANCE, whitening_of
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_PASSES_PER_SLOT = 60  # over X, counted in multiplications
_PRODUCTS_PER_KERNEL_ENTRY = 400  # multiplications of the filter in the time of one kernel entry
_CHUNK_ENTRIES = 1 << 19  # covariance entries of the scenarios that are filtered together


class MarkovField(NamedTuple):
    """A field whose prior is K times c^|t - t'|, given any readings from before its first slot."""

    spatial: Covariance  # K
    correlation: float  # c
    earlier: Floats  # (rank, sites): those readings explain earlier' earlier in the first slot

    @classmethod
    def of(cls, covariance: Covariance, correlation: float) -> MarkovField:
        """Take the field from its covariance over all slots."""
        spatial = covariance.spatial_factor()
        earlier = np.vstack([np.zeros((0, spatial.size)), *covariance.first_slot_factors(spatial.size)])
        return cls(spatial, correlation, earlier)


def filter_work(n_readings: int, n_sites: int, n_slots: int) -> float:
    """Return roughly the work of the filter for one scenario, in kernel entries."""
    per_slot = min(n_sites, n_readings / n_slots)
    n_rows = min(n_sites, n_readings) / 2
    products = n_slots * n_sites * (n_rows * (per_slot + _PASSES_PER_SLOT) + per_slot**2)
    return products / _PRODUCTS_PER_KERNEL_ENTRY


def filtered_values(
    field: MarkovField,
    demand: Floats,
    outcomes: Outcomes,
    known: tuple[Ints, Floats],
    landed: Ints,
    dtype: type,
) -> Floats:
    """Return the `explained_variance` of the `known` points and noise together with each scenario of `landed`."""

    def values_of(chunk: slice) -> Floats:
        points, noise = outcomes.unpack(landed[chunk])
        known_points, known_noise = (np.tile(each, (len(points), 1)) for each in known)
        points = np.hstack([known_points, points])
        noise = np.hstack([known_noise, noise])
        return explained_variance(field, demand, points, noise, dtype)

    n_sites = field.spatial.size
    n_known_sites = len(np.unique(PointIndex(n_sites).site(known[0])))
    entries = n_sites * min(n_sites, n_known_sites + outcomes.most_readings(landed))
    return np.concatenate(thread_map(values_of, chunks(len(landed), entries, _CHUNK_ENTRIES)))


def explained_variance(
    field: MarkovField, demand: Floats, points: Ints, noise: Floats, dtype: type
) -> Floats:
    """Return the sum over slots of demand[t] @ diag(X_t) in each scenario, for `demand` (slots, sites).

    `points` and `noise` are (scenarios, readings), with -1 for no reading. X is kept in the precision `dtype`.
    """
    n_slots, n_sites = demand.shape
    n_scenarios = len(points)
    readings = _merged(points, noise, n_slots, n_sites)
    last_slot = np.full(n_sites, -1)
    last_slot[readings.sites] = (
        readings.slots
    )  # The slots rise, and of several assignments the last one stays.
    # With the sites that are read last in front, those that are yet to be read are always the first few rows.
    row_sites = np.argsort(-last_slot, kind="stable")[: np.count_nonzero(last_slot >= 0)]
    row_of = np.zeros(n_sites, int)
    row_of[row_sites] = np.arange(len(row_sites))
    prior_rows: Floats = field.spatial.rows(row_sites).astype(dtype)
    floors = np.maximum(NOISE_FLOOR * field.spatial.diagonal(), TINY_VARIANCE)
    explained: Floats = np.tile(
        (field.earlier[:, row_sites].T @ field.earlier).astype(dtype), (n_scenarios, 1, 1)
    )
    diagonal = np.tile(np.square(field.earlier).sum(axis=0), (n_scenarios, 1))
    each_scenario = np.arange(n_scenarios)[:, None]
    total = np.zeros(n_scenarios)
    for slot in range(n_slots):
        sites, variances = readings.in_slot(slot, n_scenarios)
        n_rows_left = np.count_nonzero(last_slot > slot)
        if sites.size:
            is_read = sites >= 0
            rows = row_of[sites]
            cross = prior_rows[rows] - explained[each_scenario, np.where(is_read, rows, 0)]
            cross[~is_read] = 0
            innovation = (
                np.take_along_axis(cross, sites[:, None, :], axis=2).astype(float) * is_read[:, None, :]
            )
            index = np.arange(sites.shape[1])
            innovation[:, index, index] += np.where(is_read, np.maximum(variances, floors[sites]), 1)
            whitened = whitening_of(innovation).astype(dtype) @ cross
            diagonal += np.einsum("sij,sij->sj", whitened, whitened)
            explained = explained[:, :n_rows_left]
            explained += whitened[:, :, row_sites[:n_rows_left]].mT @ whitened
        total += diagonal @ demand[slot]
        explained *= field.correlation**2
        diagonal *= field.correlation**2
    return total


class _SlotReadings(NamedTuple):
    """One reading for each scenario and point, sorted by slot, scenario and site."""

    slots: Ints
    scenarios: Ints
    sites: Ints
    noise: Floats

    def in_slot(self, slot: int, n_scenarios: int) -> tuple[Ints, Floats]:
        """Return the sites and the noise of one slot, as (scenarios, most readings), padded with the site -1."""
        entries = slice(*np.searchsorted(self.slots, [slot, slot + 1]))
        scenarios = self.scenarios[entries]
        ranks = np.arange(len(scenarios)) - np.searchsorted(scenarios, scenarios)
        sites = np.full((n_scenarios, ranks.max(initial=-1) + 1), -1)
        noise = np.ones(sites.shape)
        sites[scenarios, ranks] = self.sites[entries]
        noise[scenarios, ranks] = self.noise[entries]
        return sites, noise


def _merged(points: Ints, noise: Floats, n_slots: int, n_sites: int) -> _SlotReadings:
    """Replace a scenario's readings of one point by one, whose precision is the sum of theirs."""
    is_read = points >= 0
    slots, sites = PointIndex(n_sites).split(points[is_read])
    shape = (n_slots, len(points), n_sites)
    keys, groups = np.unique(
        np.ravel_multi_index((slots, np.nonzero(is_read)[0], sites), shape), return_inverse=True
    )
    precisions = np.bincount(groups, 1 / np.maximum(noise[is_read], TINY_VARIANCE))
    slots, scenarios, sites = np.unravel_index(keys, shape)
    return _SlotReadings(slots, scenarios, sites, 1 / precisions)
