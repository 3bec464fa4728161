"""What the utilities of a Gaussian field have in common: the search, its precision and its cost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from csdsl.core.linalg.conditioning import merge_readings
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.approximate import ApproximatePosterior
from csdsl.core.objectives.gaussian.batched import BatchedPosterior, takes_batches
from csdsl.core.objectives.gaussian.deviation_map import conditioning_work, deviation_layer
from csdsl.core.objectives.gaussian.observation import ObservationModel
from csdsl.core.objectives.gaussian.operators import OperatorCache, Precision, horizon, is_sparsified
from csdsl.core.objectives.gaussian.posterior import Posterior
from csdsl.core.objectives.gaussian.tree_values import view_values, view_work
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.objectives.utility import SummedState, Utility, UtilityState
from csdsl.core.plan_tree import PlanTree
from csdsl.core.problem import LinearBound, Sampling
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints

# A sampled scenario is scored on about this many points.
SAMPLED_TARGETS = 64
# Known readings are quickly conditioned on in advance, if their number times that of the points is at most this.
MOST_CONDITIONED_ENTRIES = 2e7
# The points and the noise variances of no reading.
NOTHING_READ = (np.zeros(0, int), np.zeros(0))

# Single precision is safe if the noise is at least this share of the variance at every point that is read,
SINGLE_PRECISION_NOISE = 1e-3
# and if the largest variance lies between these, so that its square neither overflows nor underflows.
_SINGLE_PRECISION_VARIANCES = (1e-6, 1e9)
# Below this share of a point's variance, the search's floor on noise and its rounding show in the gains.
_FAINT_NOISE = 1e-6
# From this share on, the recursion over a tree of plans is as good as exact.
_RECURSION_NOISE = 1e-4
# A search that has fallen back on double precision still leaves out rows whose weight is below this share.
_FALLBACK_PRUNING = 1e-4
# What a bound that rests on the search's gains allows for their rounding, as a share of the largest value.
_ONLINE_MARGIN = 1e-6

# Rough figures for the cost of a step, in array entries.
_READINGS_PER_PASS = 50  # so many known readings cost as much as one more pass over the columns
_PASSES_PER_BLOCK = 10  # over the block of each bundle
# Rough figures for the memory of a search, in doubles.
_ROWS_PER_READING = 3  # of K that are fetched, counting those of swaps that are tried
_SPARSE_ROW_ENTRIES = 5_000  # in a row of K and one of K D K on a sparsified map
_SPARSE_SITE_ENTRIES = 150  # for each site of such a map
_CORRECTION_ENTRIES = 3  # for each known reading and column of a view: six factors in single precision
_INVERSE_COPIES = 4  # of a posterior's inverse that exist at once
_FULL_VIEWS = 3  # all views together hold about as many readings as this many would with every one


def is_single_precision_safe(noise_share: float, largest_variance: float) -> bool:
    """Return whether the least noise, as a share of the variance, is above rounding, and squares stay in range."""
    low, high = _SINGLE_PRECISION_VARIANCES
    return bool(noise_share >= SINGLE_PRECISION_NOISE and low < largest_variance < high)


def _correction_rank(view: View) -> int:
    """Return the number of known readings for which a search corrects the prior's rows."""
    if view.covariance.is_stored:
        return 0
    return sum(len(factor) for factor in view.covariance.conditioning_factors())


class GaussianUtility(Utility):
    """A sum of views of one Gaussian field, each of which is searched with a `Posterior`."""

    monotone = True
    nugget = 0.0  # a variance at every point, beside the covariance, that only maps need to know of

    def __init__(self, outcomes: Outcomes, views: Sequence[View], n_sites: int) -> None:
        super().__init__(outcomes)
        self.views = views
        self.index = PointIndex(n_sites)
        self.prior = views[0].covariance.unconditioned()
        self._models: dict[tuple[Precision, float], list[ObservationModel]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached rows, which are large. A worker builds what it needs."""
        return self.__dict__ | {"_models": {}}

    @cached_property
    def step_cost(self) -> float:
        """The array entries that one step of the search touches in each scenario."""
        n_columns = self.prior.spatial_factor().size
        n_bundles = int(((self.outcomes.readings >= 0).sum(axis=1) > 1).sum())
        cost = 0.0
        for view in self.views:
            n_slots = self._slots_seen(view)
            readable_slots = n_slots if n_columns == self.index.n_sites else len(self.views)
            width = min(self.outcomes.readings.shape[1], readable_slots)
            diagonals = n_slots * n_columns * (1 + _correction_rank(view) / _READINGS_PER_PASS)
            cost += diagonals + _PASSES_PER_BLOCK * n_bundles * width**2
        return cost

    def _slots_seen(self, view: View) -> int:
        """Return the number of slots whose readings a view's search takes in."""
        temporal = self.prior.temporal_factor()
        if temporal is None:
            return 1
        window = horizon(temporal, view.slot, thresholds.HORIZON_CORRELATION)
        return window.stop - window.start

    def history_cost(self, n_probes: int) -> float:
        """A step rewrites the inverse of the k readings so far, and the mean of k^2 is a third of the last."""
        return (n_probes * self.outcomes.mean_readings) ** 2 * min(_FULL_VIEWS, len(self.views)) / 3

    @cached_property
    def allows_single_precision(self) -> bool:
        """Whether the noise and the variances are such that single precision is safe."""
        return is_single_precision_safe(self._least_noise_share, self.prior.diagonal().max())

    @cached_property
    def _least_noise_share(self) -> float:
        """The least ratio of a reading's noise to the prior variance of its point, at most 1."""
        points = self.outcomes.readings
        variances = np.where(points >= 0, self.prior.diagonal()[points], 0).max(axis=1)
        varies = variances > 0
        return float(np.min(self.outcomes.noise[varies] / variances[varies], initial=1))

    def precision(self, sampling: Sampling) -> Precision:
        """Return the arithmetic in which a search on these scenarios starts."""
        is_large = sampling.count * self.step_cost > thresholds.SINGLE_PRECISION_ENTRIES
        if is_large and not sampling.precise and self.allows_single_precision:
            can_confirm = sampling.count == 1 and not self.has_time
            return Precision.MIXED if can_confirm else Precision.SINGLE
        return Precision.PRUNED if is_sparsified(self.prior) else Precision.DOUBLE

    @property
    def has_time(self) -> bool:
        """Whether there is more than one slot."""
        return self.prior.size > self.index.n_sites

    def observation_models(self, sampling: Sampling, precision: Precision) -> list[ObservationModel]:
        """Return each view's model. They are kept, so later searches reuse their rows."""
        min_correlation = 0.0 if sampling.precise and self.has_time else thresholds.HORIZON_CORRELATION
        key = (precision, min_correlation)
        if key not in self._models:
            cache = OperatorCache(self.index, precision, min_correlation)
            self._models[key] = [
                ObservationModel.of(self.outcomes, cache.for_view(view), self.prior.diagonal(), precision)
                for view in self.views
            ]
        return self._models[key]

    def initial_state(self, sampling: Sampling) -> UtilityState:
        def double_precision_model(position: int) -> ObservationModel:
            model = self.observation_models(sampling, Precision.DOUBLE)[position]
            return replace(model, pruning_ratio=_FALLBACK_PRUNING)

        precision = self.precision(sampling)
        models = self.observation_models(sampling, precision)
        if (
            precision is not Precision.DOUBLE
            and sampling.count * len(models) == 1
            and takes_batches(models[0])
        ):
            return BatchedPosterior(models[0], 1, self.views[0].start, partial(double_precision_model, 0))
        posteriors: list[UtilityState] = []
        for position, model in enumerate(models):
            start = self.views[position].start
            if precision is Precision.DOUBLE:
                posteriors.append(Posterior(model, sampling.count, start))
            else:
                fallback = partial(double_precision_model, position)
                posteriors.append(ApproximatePosterior(model, sampling.count, start, fallback))
        return SummedState(posteriors)

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        if self.outcomes.readings.shape[1] > 1 or self._least_noise_share < _RECURSION_NOISE:
            return np.inf
        n_targets = [0 if view.demand is None else np.count_nonzero(view.demand) for view in self.views]
        return sum(view_work(int(count), n_root, counts) for count in n_targets)

    def tree_values(self, root: Ints, landed: Ints, tree: PlanTree) -> list[Floats]:
        root_value = self.values(root[None])[0]
        values = [np.full(count, root_value) for count in tree.counts]
        for view in self.views:
            added = view_values(view, self.outcomes, self.index, root, landed, tree)
            for total, part in zip(values, added, strict=True):
                total += part
        return values

    def why_inexact(self) -> str | None:
        if is_sparsified(self.prior):
            return "a map this large is searched with close sites merged"
        # The proof is that of an M-matrix, under which faint noise hardly moves the gains.
        if self._least_noise_share < _FAINT_NOISE and not self.submodularity_proof():
            return "the search rounds the gains of readings with almost no noise"
        return None

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        spatial = self.prior.spatial_factor()
        n_readings = probes * self.outcomes.readings.shape[1]
        n_rows = min(spatial.size, _ROWS_PER_READING * n_readings * scenarios)
        entries = _INVERSE_COPIES * scenarios * n_readings**2 * min(_FULL_VIEWS, len(self.views))
        if is_sparsified(self.prior):
            entries += _SPARSE_ROW_ENTRIES * n_rows + _SPARSE_SITE_ENTRIES * spatial.size
            entries += thresholds.COARSE_CELLS**2 / 2  # the tiles of the merged sites
        else:
            entries += 2 * n_rows * spatial.size  # of K and of K D K
            if not spatial.is_stored and spatial.size <= thresholds.DENSE_SEARCH_SITES:
                entries += spatial.size**2  # the tiles
        corrected_columns = sum(self._slots_seen(view) * _correction_rank(view) for view in self.views)
        entries += _CORRECTION_ENTRIES * corrected_columns * min(spatial.size, thresholds.DENSE_SEARCH_SITES)
        return super().memory_bytes(scenarios, probes) + 8.0 * entries

    def point_covariance(self) -> Covariance:
        return self.prior

    def plan_layers(self) -> list[LayerSource]:
        return [
            LayerSource(
                partial(deviation_layer, self.views, self.outcomes, self.nugget), may_show_demand=False
            )
        ]

    def value_work(self, n_probes: int, max_targets: int) -> float:
        n_targets = min(self.targets, max_targets if self.outcomes.certain.all() else SAMPLED_TARGETS)
        return conditioning_work(n_probes * self.outcomes.mean_readings, n_targets)


def online_bound(utility: Utility, state: UtilityState) -> LinearBound:
    """Return the bound f(plan) <= f(B) + the sum of the plan's gains at B, where B is what `state` has read.

    It needs a monotone submodular utility. It holds in each scenario, so it is certain however few there are.
    """
    gains = state.gains(np.arange(len(utility.outcomes)), averaged=True)[0]
    constant = float(state.values.mean()) + _ONLINE_MARGIN * utility.max_value
    return LinearBound(constant, np.maximum(gains, 0), "online")


def known_readings(outcomes: Outcomes, logged: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    """Return the points, in rising order, that `logged` readings and installed fixed sensors have read.

    Each comes with the noise of the mean of its readings.
    """
    logged_points, logged_noise = logged
    installed_points, installed_noise = outcomes.unpack(outcomes.installed_outcomes[None])
    points = np.append(logged_points, installed_points).astype(int)
    merged = merge_readings(points, np.append(logged_noise, installed_noise))
    return merged.points, merged.noise
