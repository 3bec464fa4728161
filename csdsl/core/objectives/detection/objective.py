"""The objective I(Y; r): the bits that a plan's responses Y give about which sites hold an asset.

Responses are independent given the assets, so it is monotone and submodular. Krause and Guestrin (2005),
Near-optimal nonmyopic value of information in graphical models. The search chooses by a lower bound that is not
submodular, so a plan has no guarantee; its value and its certificate are those of the information itself.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from csdsl.core.objectives.base import ModelObjective
from csdsl.core.objectives.detection.belief import Detectors
from csdsl.core.objectives.detection.information import information_range
from csdsl.core.objectives.detection.response_model import ResponseModel
from csdsl.core.objectives.detection.single_detector import BitRange, binary_entropy
from csdsl.core.objectives.detection.state import N_PARTICLES, DetectionState, ExactDetectionState, Queries
from csdsl.core.objectives.site_layers import Layer, LayerRequest, LayerSource
from csdsl.core.plan_tree import PlanTree
from csdsl.core.problem import Effort, LinearBound, Relaxation, Sampling, Selection, ValueInterval
from csdsl.runtime.arrays import Floats, Ints

# The bits by which the ends of an exact value may differ, and the share by which bounds are raised.
_ROUNDING = 1e-9
_WORK_PER_RESPONSE = 3e5  # of an exact value, in array entries
_BYTES_PER_STEP_ENTRY = 80.0  # scoring holds about ten arrays of doubles at once


class Detection(ModelObjective):
    """Candidate i asks `detector_of[i]`, `n_responses[i]` times. The `installed` detectors respond anyway."""

    monotone = True

    def __init__(
        self,
        detectors: Detectors,
        belief: Floats,
        detector_of: Ints,
        n_responses: Ints | None = None,
        installed: tuple[int, ...] = (),
    ) -> None:
        if n_responses is None:
            n_responses = np.ones(len(detector_of), int)
        self._model = ResponseModel(detectors, belief)
        self._queries = Queries(detector_of, n_responses, installed)
        rates = self._model.detectors.rates
        self.step_cost = float(rates.nnz + len(detector_of))
        is_watched = np.bincount(rates.indices, minlength=len(belief)) > 0
        all_there_is_to_learn = binary_entropy(belief[is_watched]).sum()
        all_responses = (
            self._model.singles.upper_bound[detector_of] @ n_responses + self._information(()).high
        )
        self.max_value = float(min(all_there_is_to_learn, all_responses))

    def state_at(self, plan: Selection, sampling: Sampling) -> DetectionState:
        kind = ExactDetectionState if sampling.precise else DetectionState
        state = kind(self._model, self._queries, sampling.seed)
        for candidate in plan:
            state.add(candidate)
        return state

    def value(self, plan: Selection, sampling: Sampling) -> ValueInterval:
        low, high = np.minimum(self._information(plan), self.max_value).tolist()
        if high - low < _ROUNDING:
            low = high
        # The upper bound drops only the weakest links between responses, so it is usually the nearer.
        return ValueInterval(estimate=high, low=low, high=high)

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        yield LinearBound(self._information(()).high, self._gain_bounds(), "single detectors")

    def tree_work(self, n_root: int, counts: Sequence[int]) -> float:
        queries = self._queries
        most_responses = queries.n_responses.max(initial=0)
        n_responses = len(queries.installed) + most_responses * (n_root + np.arange(len(counts)))
        return _WORK_PER_RESPONSE * float(n_responses @ np.array(counts))

    def tree_values(self, tree: PlanTree) -> list[Floats] | None:
        levels: list[Floats] = [np.empty(count) for count in tree.counts]
        for depth, level in enumerate(levels):
            for row, plan in enumerate(tree.plans(depth, slice(None)).tolist()):
                value = self.value(tuple(plan), Sampling())
                if value.low < value.high:
                    return None
                level[row] = value.estimate
        return levels

    def completion_bound(self, plan: Selection, rest: Selection, more: int) -> float:
        largest_gains = np.sort(self._gain_bounds()[list(rest)])[::-1][:more]
        return min(self.max_value, self._information(plan).high + largest_gains.sum())

    def why_inexact(self) -> str:
        return "detectors are chosen by a lower bound on the information, which is not submodular"

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        particles = 8.0 * N_PARTICLES * len(self._model.belief)
        return _BYTES_PER_STEP_ENTRY * self.step_cost + 2 * particles  # of a state and of one copy

    def background_layer(self) -> LayerSource:
        return LayerSource(lambda request: Layer("belief", self._model.belief), may_show_demand=False)

    def plan_layers(self) -> list[LayerSource]:
        return [LayerSource(self._watched_layer, may_show_demand=False)]

    def _information(self, plan: Selection) -> BitRange[float]:
        queries = self._queries
        chosen = np.repeat(queries.detector_of[list(plan)], queries.n_responses[list(plan)])
        return information_range(self._model, [*queries.installed, *chosen.tolist()])

    def _gain_bounds(self) -> Floats:
        """Return what each candidate's responses tell one by one. It adds no more than that to any plan."""
        single = self._model.singles.upper_bound[self._queries.detector_of]
        return single * self._queries.n_responses * (1 + _ROUNDING)

    def _watched_layer(self, request: LayerRequest) -> Layer:
        """Return how many of the plan's probes watch each site that is uncertain."""
        footprints = self._model.detectors.rates[self._queries.detector_of[request.rows]]
        return Layer("watched", np.bincount(footprints.indices, minlength=request.n_sites).astype(float))
