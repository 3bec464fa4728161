"""The error that estimates will have in the data's own unit, before the readings behind them are known."""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from csdsl.core.gp.transforms import Transform
from csdsl.core.linalg.conditioning import Moments
from csdsl.runtime.arrays import Floats

_NODES = 24  # Enough for seven digits of a lognormal's error, if the variance of its logarithm is up to 3.


def expected_squared_errors(now: Moments, variances_after: Floats, transform: Transform) -> Floats:
    """Return the mean squared error of each point's estimate, averaged over the values that may be read.

    At a point, z = t(y) is now N(m, v0), and will be N(m', v1) once the readings are in. The variance v1 is known
    beforehand, and m' is N(m, v0 - v1). The estimate will be the mean of y, so its squared error has the mean

        E[ Var(y | m', v1) ],

    which Gauss-Hermite quadrature takes over m'. All arrays are (points,).
    """
    shifts = np.sqrt(np.maximum(now.variance - variances_after, 0))
    nodes, weights = hermegauss(_NODES)
    total = np.zeros(len(shifts))
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        total += weight * transform.variance(now.mean + node * shifts, variances_after)
    return total
