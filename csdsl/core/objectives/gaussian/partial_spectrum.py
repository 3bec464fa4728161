"""A spectral bound for any covariance and any size, from a partial Cholesky factor.

Split the demand-weighted covariance as T = F'F + N + R, where N is a diagonal nugget and R, which is semidefinite,
is what the factor F leaves. The sum of the r largest eigenvalues of a sum is at most the sum of those of its terms
(Fan, 1949), and those of R add up to its trace at most. The pivots are drawn in blocks, by the variance that is
left: Chen, Epperly, Tropp and Webber (2025), "Randomly pivoted Cholesky: practical approximation of a kernel matrix
with few entry evaluations". Chance decides only how tight the bound is.
"""

import numpy as np

from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.mode_bounds import SpectralBound
from csdsl.runtime.arrays import Floats, Ints

_BLOCK_PIVOTS = 32
_BLOCK_ENTRIES = 1 << 22
_MAX_RANK = 2_000
_MAX_ENTRIES = 5e7  # of the factor
_ENOUGH_SHARE = 0.998  # of the trace
_HOPELESS_SHARE = 0.1  # It stops if, at the pace so far, the whole factor would take less of the trace.
_JITTER = 1e-8  # Pivots get this share of their variance as noise, which leaves R semidefinite.
# In array entries: the work for each entry of the factor, and for each of its entries times the rank.
_WORK_PER_ENTRY = 35
_WORK_PER_PRODUCT = 0.08


def partial_spectrum(
    covariance: Covariance, targets: Ints, demand: Floats, degrees_of_freedom: Floats, work: float
) -> SpectralBound:
    """Return the bound from a factor of the rank that this work allows. `demand` has an entry for each target."""
    smooth, nugget = covariance.split_nugget()
    roots = np.sqrt(demand)
    variances = demand * smooth.variances(targets)
    left = variances.copy()
    factor = np.empty((_affordable_rank(len(targets), work), len(targets)))
    generator = np.random.default_rng(0)
    block_size = min(_BLOCK_PIVOTS, 1 + _BLOCK_ENTRIES // len(targets))
    rank = 0
    while rank < len(factor) and left.sum() > (1 - _ENOUGH_SHARE) * variances.sum():
        chances = np.maximum(left, 0) / np.maximum(left, 0).sum()
        pivots = np.unique(generator.choice(len(targets), min(block_size, len(factor) - rank), p=chances))
        rows = smooth.block(targets[pivots], targets) * roots * roots[pivots, None]
        rows -= factor[:rank, pivots].T @ factor[:rank]
        corner = rows[:, pivots] + np.diag(_JITTER * variances[pivots])
        new = factor[rank : rank + len(pivots)] = np.linalg.inv(np.linalg.cholesky(corner)) @ rows
        left -= np.einsum("ij,ij->j", new, new)
        rank += len(pivots)
        if (1 - left.sum() / variances.sum()) * len(factor) / rank < _HOPELESS_SHARE:
            break
    eigenvalues = np.append(-np.sort(-demand * nugget[targets]), 0)
    eigenvalues[:rank] += np.maximum(np.linalg.eigvalsh(factor[:rank] @ factor[:rank].T)[::-1], 0)
    return SpectralBound(eigenvalues, degrees_of_freedom, remainder=float(np.abs(left).sum()))


def _affordable_rank(n_targets: int, work: float) -> int:
    ranks = np.arange(1, min(_MAX_RANK, n_targets, _MAX_ENTRIES // n_targets) + 1)
    return int(np.count_nonzero(ranks * n_targets * (_WORK_PER_ENTRY + _WORK_PER_PRODUCT * ranks) <= work))
