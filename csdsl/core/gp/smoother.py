"""The posterior of a field that is Markov in time, given all readings, in time proportional to the slots.

A Kalman filter runs forwards. In each slot, with the covariance P and readings y of the sites A with the noise N,

    L L' = P_AA + N,    V = L^-1 P_A,    z = L^-1 (y - mean_A),    mean += V'z,    P -= V'V.

A pass backwards then gathers what later readings say, as a vector b and a matrix B over the sites R that are ever read.
A slot's posterior has the mean + P_R' b and the covariance P - P_R' B P_R. With H = L^-1 in the columns A, and
C = I - V_R' H, the slot's own readings turn b into H'z + C'b, and B into H'H + C'BC.

Source: Bierman (1977), Factorization Methods for Discrete Sequential Estimation, the modified Bryson-Frazier smoother.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import MergedReadings, Moments, floor_noise, whitening_of
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.progress import advance
from csdsl.runtime.threads import thread_map

_PASSES_PER_SLOT = 100  # over P_R, counted in multiplications


class _Update(NamedTuple):
    """One slot's m readings."""

    rows: Ints  # (m,): A, as positions in R
    whitening: Floats  # (m, m): L^-1
    cross: Floats  # (m, sites): V
    innovations: Floats  # (m,): z


def smoothing_work(n_slots: int, n_sites: int, n_read_sites: int) -> float:
    """Return roughly the multiplications that `smoothed` takes."""
    return float(n_slots) * n_sites * n_read_sites * (n_read_sites + _PASSES_PER_SLOT)


def smoothing_entries(n_slots: int, n_sites: int, n_read_sites: int, n_readings: int) -> float:
    """Return the array entries that it holds: every V, the checkpoints, and P_R and B for the slots between two."""
    return float(n_sites) * (n_readings + (3 * isqrt(n_slots) + 2) * n_read_sites)


def smoothed(spatial: Covariance, correlations: Floats, readings: MergedReadings) -> Moments:
    """Return the posterior at every point. `correlations` (slots - 1,) are those of each slot with the next."""
    return _Smoother(spatial, correlations, readings).run()


class _Smoother:
    def __init__(self, spatial: Covariance, correlations: Floats, readings: MergedReadings) -> None:
        self._spatial = spatial
        self._correlations = np.append(0, correlations)  # of each slot with the one before
        self._n_slots = len(self._correlations)
        self._slots, sites = PointIndex(spatial.size).split(readings.points)
        self._read_sites, self._rows = np.unique(sites, return_inverse=True)
        self._noise = floor_noise(spatial, sites, readings.noise)
        self._values = readings.values
        self._prior_rows = spatial.rows(self._read_sites)
        self._means = np.zeros((self._n_slots, spatial.size))
        self._explained = np.zeros((self._n_slots, spatial.size))  # the prior's variance less the posterior's
        self._updates: list[_Update] = []

    def run(self) -> Moments:
        # P_R is kept only at checkpoints, and is worked out again between them on the way back.
        stride = isqrt(self._n_slots)
        self._pass_backwards(self._pass_forwards(stride), stride)
        variances = np.maximum(self._spatial.diagonal() - self._explained, 0)
        return Moments(self._means.ravel(), variances.ravel())

    def _pass_forwards(self, stride: int) -> dict[int, Floats]:
        """Filter every slot, and return the checkpoints: P_R from just before one slot in every `stride`."""
        checkpoints = {}
        rows = self._prior_rows
        for slot in range(self._n_slots):
            advance("estimating", slot, 2 * self._n_slots)
            if slot % stride == 0:
                checkpoints[slot] = rows
            rows = self._faded(rows, slot)
            self._updates.append(self._filter(rows, slot))
            self._condition(rows, slot)
        return checkpoints

    def _pass_backwards(self, checkpoints: dict[int, Floats], stride: int) -> None:
        """Add what later readings say to each slot's mean and explained variance. `vector` is b, and `matrix` B."""
        vector: Floats = np.zeros(len(self._read_sites))
        matrix: Floats = np.zeros((len(vector), len(vector)))
        for first, rows in reversed(checkpoints.items()):
            advance("estimating", 2 * self._n_slots - first, 2 * self._n_slots)
            filtered = {}
            for slot in range(first, min(first + stride, self._n_slots)):
                filtered[slot] = rows = self._faded(rows, slot)
                self._condition(rows, slot)
            pairs = []
            for slot, rows in reversed(filtered.items()):
                self._means[slot] += vector @ rows
                pairs.append((rows, matrix))
                vector, matrix = self._step_back(vector, matrix, slot)
            self._explained[list(reversed(filtered))] += thread_map(_sandwich_diagonal, pairs)

    def _faded(self, rows: Floats, slot: int) -> Floats:
        """Return P_R at the start of a slot, as a new array, from that at the end of the one before."""
        faded = rows - self._prior_rows
        faded *= self._correlations[slot] ** 2
        faded += self._prior_rows
        return faded

    def _filter(self, rows: Floats, slot: int) -> _Update:
        """Work out a slot's update from P_R, and note the mean and the variance that the filter leaves."""
        entries = slice(*np.searchsorted(self._slots, [slot, slot + 1]))
        read = self._rows[entries]
        sites = self._read_sites[read]
        whitening = np.zeros((0, 0))
        if len(read):
            whitening = whitening_of((rows[np.ix_(read, sites)] + np.diag(self._noise[entries]))[None])[0]
        # The first slot's correlation is 0, so nothing carries over into it.
        mean = self._correlations[slot] * self._means[slot - 1]
        cross = whitening @ rows[read]
        innovations = whitening @ (self._values[entries] - mean[sites])
        self._means[slot] = mean + innovations @ cross
        earlier = self._correlations[slot] ** 2 * self._explained[slot - 1]
        self._explained[slot] = earlier + np.einsum("ij,ij->j", cross, cross)
        return _Update(read, whitening, cross, innovations)

    def _condition(self, rows: Floats, slot: int) -> None:
        cross = self._updates[slot].cross
        rows -= cross[:, self._read_sites].T @ cross

    def _step_back(self, vector: Floats, matrix: Floats, slot: int) -> tuple[Floats, Floats]:
        """Return b and B for the slot before this one, as new arrays."""
        read, whitening, cross, innovations = self._updates[slot]
        cross = cross[:, self._read_sites]
        vector = vector.copy()
        vector[read] += (innovations - cross @ vector) @ whitening
        product = cross @ matrix  # V_R B
        mixed = whitening.T @ product
        correlation = self._correlations[slot]
        matrix = matrix.copy()
        matrix[read] -= mixed
        matrix[:, read] -= mixed.T
        matrix[np.ix_(read, read)] += whitening.T @ (np.eye(len(read)) + product @ cross.T) @ whitening
        matrix *= correlation**2
        return correlation * vector, matrix


def _sandwich_diagonal(pair: tuple[Floats, Floats]) -> Floats:
    """Return the diagonal of P_R' B P_R."""
    rows, matrix = pair
    return np.einsum("ij,ij->j", rows, matrix @ rows)
