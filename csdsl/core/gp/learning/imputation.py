"""Snapshots with gaps (NaN): their exact Gaussian likelihood, and their imputation by EM.

For a row x ~ N(0, K) that is observed at O and has the gaps G, and with the precision P = K^-1,

    E[x_G | x_O]    =  K_GO K_OO^-1 x_O           =  -P_GG^-1 P_GO x_O
    Cov[x_G | x_O]  =  K_GG - K_GO K_OO^-1 K_OG   =  P_GG^-1
    log |K_OO|      =  log |K| + log |P_GG|

Every row has its own O, and EM needs only the sum of the rows' covariances. So this does not go through
`linalg.conditioning`, which takes one O at a time and always factorizes K_OO, however few the gaps are.

Source: Dempster, Laird and Rubin (1977), Maximum Likelihood from Incomplete Data via the EM Algorithm.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import invert_lower
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

# EM stops after so many rounds, or when no covariance of standardized values has this much further to go.
_MAX_ROUNDS = 40
_CONVERGED = 2e-3
# The ratio of two changes is taken to lie between these. The first few may shrink faster than later ones.
_RATIOS = (0.2, 0.5)
# The ridge on the standardized covariance when there are no rows. It halves with as many rows as columns.
_MAX_RIDGE = 0.2
# A standard deviation below this share of the mean is rounding: the site never changes.
_ROUNDING = 1e-12
# With so many columns, single precision saves time. Up to this condition number, its errors are below `_CONVERGED`.
_SINGLE_COLUMNS = 200
_SINGLE_CONDITION = 1e5
# The entries of the blocks that are inverted at a time.
_CHUNK_ENTRIES = 1 << 19
# Sums over the blocks are rounded, so the number of their parts must not depend on the machine.
_PARTIAL_SUMS = 2


@dataclass(frozen=True)
class Imputed:
    """Snapshots with their gaps filled, and the covariance that filling left out, for one row on average."""

    values: Floats  # (snapshots, sites)
    # (sites, sites), or only the diagonal (sites,) if there are no gaps or fewer snapshots than sites
    imputation_covariance: Floats

    @property
    def is_diagonal(self) -> bool:
        """Whether only the diagonal of the imputation covariance is held."""
        return self.imputation_covariance.ndim == 1

    @property
    def variances(self) -> Floats:
        """The diagonal of the imputation covariance."""
        return self.imputation_covariance if self.is_diagonal else self.imputation_covariance.diagonal()

    def covariance_matrix(self) -> Floats:
        """Return the imputation covariance as (sites, sites)."""
        return np.diag(self.imputation_covariance) if self.is_diagonal else self.imputation_covariance

    def subset(self, rows: Ints, sites: Ints) -> "Imputed":
        """Return some snapshots at some sites. The imputation covariance stays the average of all snapshots."""
        entries = sites if self.is_diagonal else np.ix_(sites, sites)
        return Imputed(self.values[np.ix_(rows, sites)], self.imputation_covariance[entries])


def column_means(values: Floats) -> Floats:
    """Return the mean of each column's values. A column with none gets the mean of all values."""
    means = values.mean(axis=0)
    if not np.isnan(means).any():
        return means
    sums = np.nansum(values, axis=0)
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(1, counts.sum()))


def deviance(matrix: Floats, residuals: Floats) -> float:
    """Return the sum of log |K_OO| + x_O' K_OO^-1 x_O over the rows x of `residuals`, for K = `matrix`.

    That is -2 times their log likelihood, up to a constant.
    """
    return _expectation_step(matrix, np.nan_to_num(residuals), np.isnan(residuals)).deviance


def inverted_block_sizes(is_gap: Bools) -> Ints:
    """Return the size of the block that `deviance` inverts for each row."""
    return (~is_gap if _is_mostly_gaps(is_gap) else is_gap).sum(axis=1)


def impute(values: Floats) -> Imputed:
    """Fill the gaps of `values` (snapshots, sites) with their expectations.

    A site with fewer than two values gets the mean variance of the others, and no correlation.
    """
    is_gap = np.isnan(values)
    n_snapshots, n_sites = values.shape
    if not is_gap.any():
        return Imputed(values, np.zeros(n_sites))
    means = column_means(values)
    counts = (~is_gap).sum(axis=0)
    centred = np.where(is_gap, 0, values - means)
    variances = np.einsum("ij,ij->j", centred, centred) / np.maximum(counts - 1, 1)
    borrowed_variances = np.where(counts < 2, variances.sum() / max(1, (counts > 1).sum()), 0)

    sds = np.sqrt(variances)
    varying = np.flatnonzero(sds > _ROUNDING * np.abs(means))
    sds = sds[varying]
    standardized = centred[:, varying] / sds
    is_gap = is_gap[:, varying]
    if not is_gap.any():
        return Imputed(means + centred, borrowed_variances)
    if n_snapshots >= len(varying):
        fit = _expectation_maximization(standardized, is_gap)
        filled = fit.values
        imputation_covariance = np.diag(borrowed_variances)
        imputation_covariance[np.ix_(varying, varying)] = fit.imputation_covariance * np.outer(sds, sds)
    else:
        # A snapshot would explain its own gaps, so the sites serve as samples of the snapshots instead.
        filled = _expectation_maximization(standardized.T, is_gap.T).values.T
        imputation_covariance = borrowed_variances
        imputation_covariance[varying] = np.maximum(1 - filled.var(axis=0, ddof=1), 0) * variances[varying]
    centred[:, varying] = filled * sds
    return Imputed(means + centred, imputation_covariance)


def _expectation_maximization(values: Floats, is_gap: Bools) -> Imputed:
    """Run EM for the mean and the covariance of standardized columns, which are 0 in their gaps."""
    n_rows, n_columns = values.shape
    ridge = _MAX_RIDGE * n_columns / (n_columns + n_rows) * np.eye(n_columns)
    # The trace over the ridge bounds the condition number.
    is_single = n_columns >= _SINGLE_COLUMNS and n_columns / ridge[0, 0] < _SINGLE_CONDITION
    dtype = np.float32 if is_single else np.float64
    ridge = ridge.astype(dtype)
    gap_counts = is_gap.sum(axis=0).astype(dtype)
    filled = values = values.astype(dtype)
    covariance_sum = np.diag(gap_counts)
    previous = np.zeros_like(ridge)
    last_change = 0.0
    for _ in range(_MAX_ROUNDS):
        mean = filled.mean(axis=0, dtype=float).astype(dtype)
        centred = filled - mean
        matrix = (centred.T @ centred + covariance_sum) / (n_rows - 1)
        change = float(np.abs(matrix - previous).max())
        # EM converges linearly, so changes that shrink by the ratio r add up to change r / (1 - r) from here on.
        ratio = float(np.clip(change / last_change, *_RATIOS)) if last_change else _RATIOS[1]
        if change * ratio / (1 - ratio) < _CONVERGED:
            break
        expected = _expectation_step(matrix + ridge, np.where(is_gap, 0, values - mean), is_gap)
        # The ridge only steadies the regression: left in, it would pile up in the gaps' variance.
        covariance_sum = _nearest_semidefinite(expected.covariance_sum - ridge * gap_counts)
        filled = np.where(is_gap, mean + expected.rows, values)
        last_change = change if previous.any() else 0
        previous = matrix
    return Imputed(filled.astype(float), covariance_sum.astype(float) / (n_rows - 1))


class _Expectations(NamedTuple):
    rows: Floats  # (rows, columns): E[x | x_O]
    covariance_sum: Floats  # (columns, columns): the sum over the rows of Cov[x | x_O]
    deviance: float


def _is_mostly_gaps(is_gap: Bools) -> bool:
    return bool(is_gap.mean() > 0.5)


def _expectation_step(matrix: Floats, rows: Floats, is_gap: Bools) -> _Expectations:
    """Condition each of the `rows`, which are 0 in their gaps, through K_OO or P_GG, whichever is smaller."""
    if _is_mostly_gaps(is_gap):
        blocks = _solve_blocks(matrix, ~is_gap, rows)
        covariance_sum = len(rows) * matrix - matrix @ blocks.inverse_sum @ matrix
        quadratic = float(np.vdot(blocks.solutions, rows))
        return _Expectations(blocks.solutions @ matrix, covariance_sum, blocks.log_determinant + quadratic)
    factor = np.linalg.cholesky(matrix)
    whitening = invert_lower(factor[None])[0]
    precision = whitening.T @ whitening
    weighted = np.vstack(thread_map(lambda part: part @ precision, np.array_split(rows, _PARTIAL_SUMS)))
    blocks = _solve_blocks(precision, is_gap, weighted)
    filled = rows - blocks.solutions
    log_determinant = blocks.log_determinant + 2 * len(rows) * np.log(factor.diagonal()).sum()
    return _Expectations(filled, blocks.inverse_sum, log_determinant + float(np.vdot(filled, weighted)))


class _BlockSolutions(NamedTuple):
    solutions: Floats  # (rows, columns): B^-1 times the row's vector, and 0 outside B
    inverse_sum: Floats  # (columns, columns): the sum of the B^-1, each in its place
    log_determinant: float  # the sum of log |B|


def _solve_blocks(matrix: Floats, mask: Bools, vectors: Floats) -> _BlockSolutions:
    """Invert, for each row of `mask`, the block B of `matrix` that it picks. Equal sizes form a batch."""
    size = len(matrix)
    block_sizes = mask.sum(axis=1)
    batches = []
    for block_size in np.unique(block_sizes[block_sizes > 0]):
        same_size = np.flatnonzero(block_sizes == block_size)
        batches += [same_size[chunk] for chunk in chunks(len(same_size), block_size**2, _CHUNK_ENTRIES)]
    solutions = np.zeros_like(vectors)

    def solve_batches(part: int) -> tuple[Floats, float]:
        inverse_sum = np.zeros(size * size, matrix.dtype)
        log_determinant = 0.0
        for batch in batches[part::_PARTIAL_SUMS]:
            rows = batch[:, None]
            columns = np.nonzero(mask[batch])[1].reshape(len(batch), -1)
            # Stations that open and close leave the same gaps in runs of rows, which share one inverse.
            starts_run = np.r_[True, (columns[1:] != columns[:-1]).any(axis=1)]
            run_of = np.cumsum(starts_run) - 1
            run_lengths = np.bincount(run_of)
            cells = columns[starts_run, :, None] * size + columns[starts_run, None, :]
            whitening = invert_lower(np.linalg.cholesky(matrix.take(cells)))
            inverses = whitening.mT @ whitening
            by_row = inverses if starts_run.all() else inverses[run_of]
            solutions[rows, columns] = (by_row @ vectors[rows, columns][..., None])[..., 0]
            inverses *= run_lengths[:, None, None].astype(matrix.dtype)
            np.add.at(inverse_sum, cells.ravel(), inverses.ravel())
            log_determinant -= 2 * run_lengths @ np.log(whitening.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return inverse_sum, log_determinant

    inverse_sums, log_determinants = zip(*thread_map(solve_batches, range(_PARTIAL_SUMS)), strict=True)
    return _BlockSolutions(solutions, np.sum(inverse_sums, axis=0).reshape(size, size), sum(log_determinants))


def _nearest_semidefinite(matrix: Floats) -> Floats:
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(matrix)  # This tells in a tenth of the time that nothing need change.
        return matrix
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return (eigenvectors * np.maximum(eigenvalues, 0)) @ eigenvectors.T
