"""The information gain of *steady* sensors, which read one site in every slot, as a sum of static problems.

Let the prior be T (x) K, and let T have the eigenvalues m_j. Along each eigenvector of T, the readings of the sites S
are an independent look at a field of covariance m_j K. So, exactly,

    I(S) = sum over j of log2 det(I + m_j N^-1 K_SS) / 2,

and term j is the static information gain under the noise N / m_j.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.gaussian.deviation_map import deviation_layer
from csdsl.core.objectives.gaussian.information import InformationGain
from csdsl.core.objectives.gaussian.utility import (
    MOST_CONDITIONED_ENTRIES,
    NOTHING_READ,
    known_readings,
    online_bound,
)
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.objectives.utility import OutcomeRelaxation, SummedState, Utility, UtilityState
from csdsl.core.problem import Effort, LinearBound, Sampling
from csdsl.runtime.arrays import Floats, Ints

_ROUNDING = 1e-14  # An eigenvalue below this share of the largest is rounding.
_TERM_OVERHEAD = 1e4  # of a step in each term, in array entries


class SteadyInformation(Utility):
    """The same function as `InformationGain` with no logged readings, in work that is in proportion to the slots."""

    monotone = True
    nugget = 0.0  # a variance at every point, beside the covariance, that only maps need to know of

    def __init__(self, outcomes: Outcomes, sites: Ints, prior: Covariance, max_probes: int) -> None:
        """`sites` is (outcomes, 1)."""
        super().__init__(outcomes)
        self._prior = prior
        temporal = prior.temporal_factor()
        assert temporal is not None
        spatial = prior.spatial_factor().cache_dense()
        eigenvalues = np.linalg.eigvalsh(temporal)
        self._terms = [
            InformationGain(
                replace(outcomes, readings=sites, noise=outcomes.noise / eigenvalue),
                spatial,
                spatial.size,
                NOTHING_READ,
                max_probes,
            )
            for eigenvalue in eigenvalues[eigenvalues > _ROUNDING * eigenvalues[-1]]
        ]
        self.max_value = sum(term.max_value for term in self._terms)
        self.step_cost = sum(term.step_cost + _TERM_OVERHEAD for term in self._terms)

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        return np.sum([term.values(landed) for term in self._terms], axis=0)

    def value_work(self, n_probes: int, max_targets: int) -> float:
        return sum(term.value_work(n_probes, max_targets) for term in self._terms)

    def history_cost(self, n_probes: int) -> float:
        return sum(term.history_cost(n_probes) for term in self._terms)

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        return sum(term.memory_bytes(scenarios, probes) for term in self._terms)

    def initial_state(self, sampling: Sampling) -> UtilityState:
        return SummedState([term.initial_state(sampling) for term in self._terms])

    def why_inexact(self) -> str | None:
        return next(filter(None, (term.why_inexact() for term in self._terms)), None)

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        yield self._first_bound()
        if not self.why_inexact():
            yield online_bound(self, at_plan())

    def _first_bound(self) -> LinearBound:
        """Return the online bound at the empty plan."""
        bounds = [term.first_bound for term in self._terms]
        weights = np.sum([bound.weights for bound in bounds], axis=0)
        return LinearBound(sum(bound.constant for bound in bounds), weights, "online")

    def plan_layers(self) -> list[LayerSource]:
        points, noise = known_readings(self.outcomes, NOTHING_READ)
        if len(points) * self._prior.size > MOST_CONDITIONED_ENTRIES:
            return []
        view = View(
            Conditioning(self._prior, points, noise).posterior_covariance(), 0, slot=None, demand=None
        )
        return [
            LayerSource(partial(deviation_layer, [view], self.outcomes, self.nugget), may_show_demand=False)
        ]
