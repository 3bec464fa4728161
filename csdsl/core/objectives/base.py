"""An objective as a model states it: what the solvers need, and what the verdict and the reports ask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import LayerSource
from csdsl.core.problem import Objective, PartsState, Sampling, Selection
from csdsl.runtime.arrays import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from csdsl.core.linalg.covariance import Covariance


class JointSearch(NamedTuple):
    """A way to search several objectives together, for less than each would take alone."""

    initial_state: Callable[[Sampling], PartsState | None]  # None if it cannot search on such scenarios
    step_cost: float
    n_parts: int


class ModelObjective(Objective):
    """The base of every objective in the catalog. No default claims anything about the function.

    Most objectives need not subclass it: they are the `ExpectedUtility` of a `Utility`.
    """

    monotone = False
    outcomes: Outcomes | None = None  # where the probes land, if the objective is an expectation over that
    # The verdict's reason when there is neither a proof nor a counterexample.
    why_unproved = "no rule proves it, and trials found no counter-example"

    def submodularity_proof(self) -> str | None:
        """Return why it is submodular on this data, provided that any parts of it are, or None."""
        return None

    def point_covariance(self) -> Covariance | None:
        """Return a covariance that tells which points interact, to guide the search for a counterexample."""
        return None

    def background_layer(self) -> LayerSource | None:
        """Return the map of what matters at each site, or None if all sites are alike."""
        return None

    def plan_layers(self) -> list[LayerSource]:
        """Return the maps of what a plan achieves."""
        return []

    def with_chance(self, chance: csr_array) -> ModelObjective:
        """Return the same objective under other chances of the same outcomes, for searching and valuing."""
        raise NotImplementedError(f"{type(self).__name__} is no expectation over outcomes")

    def thinned(self, plan: Selection, max_targets: int) -> ModelObjective:
        """Return a quicker estimate, for plans like `plan`, on a sample of the targets; or else itself."""
        return self

    def searched_with(self, others: Sequence[ModelObjective]) -> JointSearch | None:
        """Return a joint search of (this, *others), if they have enough in common."""
        return None

    def mixed_with(self, others: Sequence[ModelObjective], shares: Floats) -> ModelObjective | None:
        """Return one objective for shares @ (this, *others), if that is as quick to bound as any one of them."""
        return None

    def saturated(self, level: float) -> ModelObjective:
        return self
