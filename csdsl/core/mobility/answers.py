"""What a campaign's own answers add to the forecast: who answers, and where they tend to be.

Each earlier probe j has a weight v_j, which is larger at a like time of day. With a_j = 1 if it gave a reading and
c_j the chance that was forecast for that, a sensor's chances are multiplied by

    (sum v_j a_j + k m) / (sum v_j c_j + k),

which is the posterior mean of a Poisson rate under a gamma prior. Its mean m is the same ratio for the whole
pool. The sensor's places become (h place + sum v_j [site of j]) / (h + sum v_j a_j), as under a Dirichlet prior.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.mobility.live import scaled_rows
from csdsl.core.mobility.recorded import DAY
from csdsl.runtime.arrays import Floats, Ints

_PRIOR_READINGS = 2.0  # k
_WIDTH = 3_600.0  # seconds: the standard deviation of a like time of day
_WEIGHT_AT_ANY_TIME = 0.25


class Answers(NamedTuple):
    """A pool's latest probes."""

    sensors: Ints
    sites: Ints  # -1 for a probe that gave no reading
    chances: Floats  # c
    weights: Floats  # v


def likeness_in_time(offsets: Floats) -> Floats:
    """Return v, for probes that were made so many seconds from now by the local clock."""
    apart = np.abs((offsets + DAY / 2) % DAY - DAY / 2)
    return _WEIGHT_AT_ANY_TIME + (1 - _WEIGHT_AT_ANY_TIME) * np.exp(-0.5 * (apart / _WIDTH) ** 2)


def reliability(answers: Answers, n_sensors: int) -> Floats:
    """Return the factor of each sensor's chances."""
    readings = np.bincount(answers.sensors, answers.weights * (answers.sites >= 0), n_sensors)
    expected = np.bincount(answers.sensors, answers.weights * answers.chances, n_sensors)
    of_pool = (readings.sum() + _PRIOR_READINGS) / (expected.sum() + _PRIOR_READINGS)
    return (readings + _PRIOR_READINGS * of_pool) / (expected + _PRIOR_READINGS)


def with_answered_places(chances: csr_array, answers: Answers, strengths: Floats) -> csr_array:
    """Return the chances (sensors * slots, sites) with the same sums. `strengths` has each sensor's h."""
    n_sensors = len(strengths)
    is_read = answers.sites >= 0
    cells = (answers.sensors[is_read], answers.sites[is_read])
    counts = csr_array((answers.weights[is_read], cells), (n_sensors, chances.shape[1]))
    sensors = np.repeat(np.arange(n_sensors), chances.shape[0] // n_sensors)
    totals = (strengths + counts.sum(axis=1))[sensors]
    forecast = scaled_rows(chances, strengths[sensors] / totals)
    answered = scaled_rows(counts[sensors], chances.sum(axis=1) / totals)
    return forecast + answered
