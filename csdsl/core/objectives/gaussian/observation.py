"""Which columns of a view's operators each outcome reads, and with what noise."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csdsl.core.objectives.gaussian.operators import Precision, SearchOperators
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints

# The least noise variance that a search works with, as a share of the prior variance. Its rank-one updates
# lose more digits than a factorization does.
_SEARCH_NOISE_FLOOR = 1e-8
# The same where close points are merged, since a column is then only close to the point that is read.
_MERGED_NOISE_FLOOR = 5e-3
_TINY_NOISE = 1e-30  # stands in for a variance of 0, and fits in single precision
# A reading whose innovation variance is below this many floors tells nothing but rounding error.
_ROUNDING_FLOORS = 10


@dataclass(frozen=True)
class ObservationModel:
    """The outcomes as one view sees them. A *bundle* is an outcome of which the view uses several readings."""

    operators: SearchOperators
    columns: Ints  # (outcomes, width): the columns read, padded at the end with -1
    n_readings: Ints  # (outcomes,): how many columns those are
    bundle_numbers: Ints  # (outcomes,): each bundle's position among the bundles
    noise: Floats  # (outcomes,): the noise variance of each reading
    # (outcomes,): a reading counts only above this innovation variance. None if noise alone ensures that.
    min_innovation_variance: Floats | None
    gain_shares: Floats | None  # (outcomes,): where points are merged, the share of its column's gain
    pruning_ratio: float  # a row whose weight is below this share of the largest may be left out of a sum

    @classmethod
    def of(
        cls, outcomes: Outcomes, operators: SearchOperators, prior_variances: Floats, precision: Precision
    ) -> ObservationModel:
        """Map the outcomes onto the operators' columns. `prior_variances` has one for each point."""
        columns = np.where(outcomes.readings >= 0, operators.columns[outcomes.readings], -1)
        n_readings = (columns >= 0).sum(axis=1)
        width = max(1, n_readings.max(initial=0))
        columns = -np.sort(-columns, axis=1)[:, :width]

        first_points = outcomes.readings[:, 0]
        variances = prior_variances[first_points]
        is_merged = operators.gain_shares is not None
        floor_share = _MERGED_NOISE_FLOOR if is_merged else _SEARCH_NOISE_FLOOR
        floors = np.maximum(floor_share * variances, _TINY_NOISE)
        noise = np.maximum(outcomes.noise, floors)
        if operators.own_noise is not None:
            noise = noise + operators.own_noise[first_points]
        min_innovation_variance = _ROUNDING_FLOORS * floors
        has_exact_readings = not is_merged and (outcomes.noise < min_innovation_variance).any()

        pruning_ratio = 0.0
        if precision is not Precision.DOUBLE:
            least_noise_share = np.min(noise / np.maximum(variances, noise))
            pruning_ratio = thresholds.PRUNED_WEIGHT_SHARE * float(np.sqrt(least_noise_share))
            noise = noise.astype(operators.prior.diagonal.dtype)
        return cls(
            operators=operators,
            columns=columns,
            n_readings=n_readings,
            bundle_numbers=np.cumsum(n_readings > 1) - 1,
            noise=noise,
            min_innovation_variance=min_innovation_variance if has_exact_readings else None,
            gain_shares=None if operators.gain_shares is None else operators.gain_shares[first_points],
            pruning_ratio=pruning_ratio,
        )
