"""A trend whose coefficients nothing is known of yet, so that the plan's own readings must tell them.

They get a variance that is far larger than the field's, and conditioning then gives universal kriging.
"""

import numpy as np

from csdsl.core.gp.kriging import estimable_basis
from csdsl.core.linalg.algebra import add
from csdsl.core.linalg.covariance import Covariance, LowRank
from csdsl.runtime.arrays import Floats

# The variance of each coefficient, as a multiple of the field's. Kriging variances are then right to about 1e-5.
_VAGUENESS = 1e4


def with_free_trend(kernel: Covariance, trend: Floats) -> Covariance:
    """Return K + c F F', where the covariates F (sites, terms) are made orthogonal, with mean squares of 1."""
    basis = trend @ estimable_basis(trend) * np.sqrt(len(trend))
    return add(
        kernel, LowRank(np.sqrt(_VAGUENESS * kernel.diagonal().mean()) * basis.T, np.zeros(kernel.size))
    )


def variance_about_trend(kernel: Covariance, trend: Floats, demand: Floats) -> float:
    """Return the demand-weighted variance that the field has about its own best-fitting trend.

    That is trace((I - P) D^1/2 K D^1/2), where D = diag(demand) and P projects onto the columns of D^1/2 F.
    """
    roots = np.sqrt(demand)[:, None]
    weighted = roots * trend
    directions = (roots * (weighted @ estimable_basis(weighted))).T
    return float(demand @ kernel.diagonal() - (kernel.matmul(directions) * directions).sum())
