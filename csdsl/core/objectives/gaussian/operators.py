"""The two matrices that a search needs: the covariance K, and K D K for the diagonal matrix D of a demand.

They are over *columns*. As a rule a column is a point, but a view drops the points that it may not read, and
on a large map one column stands for several close points.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import singledispatch

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.linalg.algebra import NearlyStationary
from csdsl.core.linalg.covariance import Covariance, LowRank
from csdsl.core.linalg.points import PointIndex
from csdsl.core.linalg.row_cache import DenseRows, RowOperator, SparseRows
from csdsl.core.linalg.sparsify import coarsen
from csdsl.core.linalg.stationary import Stationary
from csdsl.core.linalg.structured_rows import CorrectedRows, KroneckerRows, RankOneKroneckerRows
from csdsl.core.linalg.tiled import TiledSymmetric
from csdsl.core.objectives.gaussian.views import View
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints

# A known reading is left out if its effect on these columns is below this share of the largest effect.
_NEGLIGIBLE_READING = 1e-7
# An entry of its effect on the demand is taken as 0 below this share of the largest, which saves a row of K.
_NEGLIGIBLE_ENTRY = 1e-6
_STORED_POSTERIOR_SITES = 6_000  # Making the matrix of so many takes 0.6 GB.


class Precision(Enum):
    """The arithmetic of a search. All but DOUBLE take shortcuts whose errors must be watched."""

    DOUBLE = auto()
    # Double precision, but rows with tiny weights are left out of sums. For sparsified maps.
    PRUNED = auto()
    # Products with K are in single precision, but its rows are exact, so that the best gains can be confirmed.
    MIXED = auto()
    SINGLE = auto()

    @property
    def product_dtype(self) -> type[np.floating]:
        """The type in which vectors are multiplied by K."""
        return np.float32 if self in (Precision.MIXED, Precision.SINGLE) else np.float64


@dataclass(frozen=True)
class SearchOperators:
    """The rows of K and of K D K for one view."""

    prior: RowOperator  # K
    kdk: RowOperator | None  # None without a demand
    demand: Floats | None  # (columns,)
    points: Ints  # (columns,): the point that each column stands for
    columns: Ints  # (points,): each point's column, or -1 if the view does not use it
    # (points,): where points are merged, the share of its column's gain that each gets.
    gain_shares: Floats | None = None
    # (points,): where points are merged, the variance of each that its column lacks.
    own_noise: Floats | None = None
    # The cache beneath `kdk`, if each of its rows costs a pass over all of K.
    tiled_kdk: DenseRows | None = None
    has_exact_rows: bool = False  # in mixed precision, so that the best gains can be confirmed


def is_sparsified(covariance: Covariance) -> bool:
    """Return whether a search merges close sites and cuts the kernel off."""
    spatial = covariance.spatial_factor()
    return spatial.can_sparsify and spatial.size > thresholds.DENSE_SEARCH_SITES


def is_well_known(covariance: Covariance) -> bool:
    """Return whether so many readings are known that a search stores the posterior, and does not correct the prior."""
    n_known = sum(len(factor) for factor in covariance.conditioning_factors())
    is_small = covariance.size <= _STORED_POSTERIOR_SITES
    return is_small and n_known > thresholds.WELL_KNOWN_SHARE * covariance.size


def horizon(temporal: Floats, slot: int | None, min_correlation: float) -> slice:
    """Return the slots from the first that has more than this correlation with `slot`, to `slot` itself.

    For no slot, return all of them.
    """
    if slot is None:
        return slice(0, len(temporal))
    is_correlated = np.abs(temporal[slot, : slot + 1]) > min_correlation
    return slice(int(np.argmax(is_correlated)), slot + 1)


class OperatorCache:
    """Builds the operators of views. Those with the same prior and demand share their rows.

    A view ignores readings from before its `horizon` at `min_correlation`.
    """

    def __init__(self, index: PointIndex, precision: Precision, min_correlation: float) -> None:
        self._index = index
        self._precision = precision
        self._min_correlation = min_correlation
        self._built: dict[tuple[Covariance, bytes | None], SearchOperators] = {}

    def for_view(self, view: View) -> SearchOperators:
        """Return the operators of the view's prior, corrected for the readings that it knows."""
        prior = view.covariance.unconditioned()
        temporal = prior.temporal_factor()
        if prior.size == self._index.n_sites and is_well_known(view.covariance):
            return self._shared(view.covariance, view.demand)
        if temporal is not None:
            operators = self._separable(temporal, prior.spatial_factor(), view)
        elif view.slot is None or prior.size == self._index.n_sites:
            operators = self._shared(prior, view.demand)
        else:
            operators = self._joint(prior, view.demand, view.slot)
        for factor in view.covariance.conditioning_factors():
            operators = _corrected(operators, factor, signs=np.ones(len(factor)))
        return operators

    def _shared(self, covariance: Covariance, demand: Floats | None) -> SearchOperators:
        key = (covariance, None if demand is None else demand.tobytes())
        if key not in self._built:
            self._built[key] = _build(covariance, demand, self._precision)
        return self._built[key]

    def _joint(self, covariance: Covariance, demand: Floats | None, slot: int) -> SearchOperators:
        """Return one slot's operators under a covariance of all points that does not separate."""
        point_demand = np.zeros(covariance.size)
        point_demand[self._index.in_slot(slot)] = demand
        operators = self._shared(covariance, point_demand)
        is_readable = operators.points < self._index.stop(slot)
        return replace(operators, columns=np.where(is_readable, operators.columns, -1))

    def _separable(self, temporal: Floats, spatial: Covariance, view: View) -> SearchOperators:
        """Return the operators of K = T (x) S. With demand in slot t alone, K D K = (T_t T_t') (x) S D S."""

        def in_each_slot(by_site: Floats | None) -> Floats | None:
            return None if by_site is None else np.tile(by_site, len(temporal))

        in_space = self._shared(spatial, view.demand)
        window = horizon(temporal, view.slot, self._min_correlation)
        slots = np.arange(window.start, window.stop)
        column_index = PointIndex(len(in_space.points))
        columns = np.full((len(temporal), self._index.n_sites), -1, np.int32)
        columns[window] = column_index.point(slots[:, None] - window.start, in_space.columns)
        operators = SearchOperators(
            prior=KroneckerRows(temporal[window, window], in_space.prior),
            kdk=None,
            demand=None,
            points=self._index.point(slots[:, None], in_space.points).ravel(),
            columns=columns.ravel(),
            gain_shares=in_each_slot(in_space.gain_shares),
            own_noise=in_each_slot(in_space.own_noise),
        )
        if in_space.kdk is None or in_space.demand is None:
            return operators
        kdk = RankOneKroneckerRows(temporal[view.slot, window], in_space.kdk)
        return replace(operators, kdk=kdk, demand=np.outer(slots == view.slot, in_space.demand).ravel())


@singledispatch
def _build(covariance: Covariance, demand: Floats | None, precision: Precision) -> SearchOperators:
    """Return the operators that suit the covariance's form, with a demand (size,) or with none."""
    return _tiled_operators(covariance, demand, precision)


@_build.register
def _build_low_rank(covariance: LowRank, demand: Floats | None, precision: Precision) -> SearchOperators:
    """With K = F'F + N for a diagonal N, K D K = W'F + K N D, where W = (F D F') F + F N D is (rank, size)."""
    if demand is None:
        return _tiled_operators(covariance, demand, precision)
    dtype = precision.product_dtype
    factor = covariance.factor.astype(dtype)
    nugget = covariance.nugget.astype(dtype)
    diagonal = covariance.diagonal().astype(dtype)
    prior = DenseRows(LowRank(factor, nugget).rows, diagonal)

    weighted_factor = factor * np.sqrt(demand.astype(dtype))
    weighted_nugget = nugget * demand.astype(dtype)
    w = (weighted_factor @ weighted_factor.T) @ factor
    kdk_diagonal = np.einsum("ij,ij->j", w, factor) + weighted_nugget * (2 * diagonal - nugget)
    w += factor * weighted_nugget

    def kdk_rows(points: Ints) -> Floats:
        return w[:, points].T @ factor + prior.rows(points) * weighted_nugget

    everywhere = np.arange(covariance.size)
    return SearchOperators(prior, DenseRows(kdk_rows, kdk_diagonal), demand, everywhere, everywhere)


@_build.register
def _build_stationary(covariance: Stationary, demand: Floats | None, precision: Precision) -> SearchOperators:
    if not is_sparsified(covariance):
        return _tiled_operators(covariance, demand, precision)
    grid = coarsen(covariance.positions, covariance.profile, demand)
    coarse = covariance.subset(grid.representatives)
    own_noise = None
    if demand is not None and coarse.nugget.any():
        # A reading says nothing of the nugget at the other sites of its cell. To them it is noise.
        own_noise = covariance.nugget * grid.is_merged[grid.cells]
        coarse = Stationary(coarse.positions, coarse.profile, coarse.nugget * ~grid.is_merged)
    if coarse.size > thresholds.COARSE_CELLS:
        operators = _truncated_operators(coarse, grid.demand)
    else:
        # The gains of merged points are not exact, so there is nothing for mixed precision to confirm.
        unmixed = Precision.SINGLE if precision is Precision.MIXED else precision
        operators = _tiled_operators(coarse, grid.demand, unmixed)
    return replace(
        operators,
        points=grid.representatives,
        columns=grid.cells,
        gain_shares=grid.correlations,
        own_noise=own_noise,
    )


@_build.register
def _build_nearly_stationary(
    covariance: NearlyStationary, demand: Floats | None, precision: Precision
) -> SearchOperators:
    if not is_sparsified(covariance):
        return _tiled_operators(covariance, demand, precision)
    return _corrected(_build(covariance.base, demand, precision), covariance.factor, covariance.signs)


def _tiled_operators(covariance: Covariance, demand: Floats | None, precision: Precision) -> SearchOperators:
    """Return operators for any covariance. Each row of K D K is one product with K."""
    everywhere = np.arange(covariance.size)
    # A form that prepares something on first use must do so before threads start.
    covariance.rows(everywhere[:1])
    dtype = precision.product_dtype
    if demand is None:
        prior = DenseRows(covariance.rows, covariance.diagonal().astype(dtype))
        return SearchOperators(prior, None, None, everywhere, everywhere)

    weights = demand.astype(dtype)
    stored = covariance.is_stored or covariance.size <= thresholds.DENSE_SEARCH_SITES
    targets = np.flatnonzero(demand)
    if stored and len(targets) <= thresholds.FEW_TARGETS_SHARE * covariance.size:
        target_rows = covariance.rows(targets).astype(dtype)
        kdk_diagonal = np.einsum("t,tx,tx->x", weights[targets], target_rows, target_rows)

        def kdk_rows(points: Ints) -> Floats:
            return (target_rows[:, points].T * weights[targets]) @ target_rows
    else:
        tiles = TiledSymmetric(covariance.strip, weights, stored)
        matmul = tiles.matmul if stored else covariance.matmul
        kdk_diagonal = tiles.kdk_diagonal

        def kdk_rows(points: Ints) -> Floats:
            return matmul(covariance.rows(points).astype(dtype) * weights)

    is_mixed = precision is Precision.MIXED
    row_dtype = np.float64 if is_mixed else dtype
    prior = DenseRows(covariance.rows, covariance.diagonal().astype(row_dtype))
    kdk = DenseRows(kdk_rows, kdk_diagonal.astype(row_dtype))
    return SearchOperators(prior, kdk, demand, everywhere, everywhere, tiled_kdk=kdk, has_exact_rows=is_mixed)


def _truncated_operators(covariance: Stationary, demand: Floats | None) -> SearchOperators:
    """Return sparse operators in single precision, which take distant points as independent."""
    everywhere = np.arange(covariance.size)
    kernel = covariance.truncated()
    prior = SparseRows(kernel.rows, covariance.diagonal().astype(np.float32))
    if demand is None:
        return SearchOperators(prior, None, None, everywhere, everywhere)
    weights = demand.astype(np.float32)

    def kdk_rows(points: Ints) -> csr_array:
        rows = prior.rows(points)
        rows.data *= weights[rows.indices]
        return prior.matmul(rows)

    kdk = SparseRows(kdk_rows, kernel.kdk_diagonal(demand).astype(np.float32))
    return SearchOperators(prior, kdk, demand, everywhere, everywhere)


def _corrected(base: SearchOperators, factor: Floats, signs: Floats) -> SearchOperators:
    """Return the operators of C = K - V'U, where V is `factor` (rank, points) and U = diag(signs) V.

    With W = U D K - (U D U') V / 2, C D C = K D K - V'W - W'V.
    """
    factor = factor[:, base.points]
    effects = np.abs(factor).max(axis=1)
    is_kept = effects > _NEGLIGIBLE_READING * effects.max(initial=0)
    if not is_kept.any():
        return base
    v = factor[is_kept]
    u = v * signs[is_kept, None]
    prior = CorrectedRows(base.prior, v.T, u.T)
    if base.kdk is None or base.demand is None:
        return replace(base, prior=prior)

    targets = np.flatnonzero(base.demand)
    ud = u[:, targets] * base.demand[targets]
    ud[np.abs(ud) < _NEGLIGIBLE_ENTRY * np.abs(ud).max(initial=0)] = 0
    udk = base.prior.combine_rows(np.broadcast_to(targets, ud.shape), ud)
    w = udk - (ud @ u[:, targets].T) @ v / 2
    kdk = CorrectedRows(base.kdk, np.vstack([v, w]).T, np.vstack([w, v]).T)
    return replace(base, prior=prior, kdk=kdk)
