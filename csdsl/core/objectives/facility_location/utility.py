"""Coverage, facility location and impact: u(A) = sum_t w_t max(floor_t, max over rows r in A of s[r, t]).

It is monotone and submodular for any scores and any weights that are not negative. Cornuejols, Fisher and
Nemhauser (1977), Location of bank accounts to optimize float.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.objectives.facility_location.score_tables import SparseScores
from csdsl.core.objectives.facility_location.state import BestScores, SlotScores
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import Layer, LayerRequest, LayerSource, demand_layer
from csdsl.core.objectives.utility import OutcomeRelaxation, SummedState, Utility, UtilityState
from csdsl.core.problem import Effort, LinearBound, MaxScoreTerm, Sampling
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats, Ints, chunks

_MAX_LINEAR_SCORES = 5_000_000  # the most that a linear program is given
_LAZY_SAVING = 20  # a step of lazy greedy reads about one row in so many
# The levels of the bounds lie these shares of the way from each target's floor to its best score in the plan.
_LEVEL_SHARES = (1, 0.8, 0.5, 0)
# The arrays of doubles that a search holds for each scenario.
_BYTES_PER_SPARSE_SCORE = 25  # in the table, and in its copy by target
_ARRAYS_BY_TARGET = 6
_ARRAYS_BY_OUTCOME = 3


class FacilityLocation(Utility):
    """The sum of u over `slots`, whose targets are the sites. The installed fixed sensors set the floors."""

    monotone = True
    rounding_tolerance = 1e-13

    def __init__(self, outcomes: Outcomes, slots: list[SlotScores], max_value: float) -> None:
        super().__init__(outcomes)
        self.max_value = max_value
        self.targets = sum(len(slot.weights) for slot in slots)
        self._slots = slots
        self._n_scores = sum(slot.table.n_scores for slot in slots)
        installed = outcomes.installed_outcomes[None]
        self._floors = [slot.best_with(np.zeros(len(slot.weights)), installed)[0] for slot in slots]
        self.step_cost = self.targets + self._n_scores / _LAZY_SAVING

    def values(self, landed: Ints, seed: tuple[int, ...] | None = None) -> Floats:
        values = np.zeros(len(landed))
        for slot, floor in zip(self._slots, self._floors, strict=True):
            for chunk in chunks(len(landed), len(floor)):
                values[chunk] += slot.best_with(floor, landed[chunk]) @ slot.weights
        return values

    def initial_state(self, sampling: Sampling) -> UtilityState:
        return self._state_above(self._floors, sampling.count)

    def bounds(
        self, at_plan: Callable[[], UtilityState], counts: OutcomeRelaxation, effort: Effort
    ) -> Iterator[LinearBound]:
        """Yield u(A) <= sum_t w_t (l_t + sum over r in A of max(s[r, t] - l_t, 0)), for some levels l >= floor."""
        if not effort.is_thorough and self._n_scores > thresholds.CHEAP_BOUND_SCORES:
            yield LinearBound(self.max_value, np.zeros(len(self.outcomes)), "range", is_rough=True)
            return
        state = at_plan()
        assert isinstance(state, SummedState)
        reached = [part.best.mean(axis=0) for part in state.parts if isinstance(part, BestScores)]
        has_program = self._n_scores <= _MAX_LINEAR_SCORES and not self.outcomes.installed_rows
        one_bound = not effort.is_thorough and self.step_cost >= thresholds.ONE_BOUND_STEP_COST
        for share in _LEVEL_SHARES[:1] if one_bound else _LEVEL_SHARES:
            levels = [
                floor + share * (best - floor) for floor, best in zip(self._floors, reached, strict=True)
            ]
            at_levels = self._state_above(levels, n_scenarios=1)
            gains = at_levels.gains(np.arange(len(self.outcomes)), averaged=True)[0]
            yield LinearBound(
                float(at_levels.values[0]), gains, "online", is_rough=has_program and not effort.is_thorough
            )

    def memory_bytes(self, scenarios: int, probes: int) -> float:
        per_scenario = _ARRAYS_BY_TARGET * self.targets + _ARRAYS_BY_OUTCOME * len(self.outcomes)
        total = 8.0 * scenarios * per_scenario
        table = self._slots[0].table  # which the slots share
        if isinstance(table, SparseScores):
            total += _BYTES_PER_SPARSE_SCORE * table.n_scores
        if table.screened and self.outcomes.certain.all():
            total += 2 * table.n_scores  # its 16-bit copy
        return total

    def linear_terms(self) -> list[MaxScoreTerm] | None:
        if self._n_scores > _MAX_LINEAR_SCORES:
            return None
        return [self._linear_term(slot, floor) for slot, floor in zip(self._slots, self._floors, strict=True)]

    def background_layer(self) -> LayerSource | None:
        return demand_layer(np.sum([slot.weights for slot in self._slots], axis=0))

    def plan_layers(self) -> list[LayerSource]:
        return [LayerSource(self._best_score_layer, may_show_log=False, may_show_demand=False)]

    def _state_above(self, floors: list[Floats], n_scenarios: int) -> SummedState:
        return SummedState(
            [BestScores(slot, floor, n_scenarios) for slot, floor in zip(self._slots, floors, strict=True)]
        )

    def _linear_term(self, slot: SlotScores, floor: Floats) -> MaxScoreTerm:
        """Return a slot's u as its value at the floor, plus the best weighted rise above that for each target."""
        table = slot.table.sparse()
        rises = np.maximum(table.data - floor[table.indices], 0) * slot.weights[table.indices]
        by_target = csr_array((rises, table.indices, table.indptr), table.shape).T.tocsr()
        by_target.eliminate_zeros()
        reading = np.flatnonzero(slot.rows >= 0)
        cells = reading, slot.rows[reading]
        row_of_outcome = csr_array((np.ones(len(reading)), cells), (len(slot.rows), table.shape[0]))
        return MaxScoreTerm(by_target, self.outcomes.chance @ row_of_outcome, float(floor @ slot.weights))

    def _best_score_layer(self, request: LayerRequest) -> Layer:
        """Return each site's best score, as the mean over scenarios and slots."""
        work = self.value_work(1 + len(request.rows), self.targets)
        scenarios = request.scenarios(self.outcomes, work)
        total = np.zeros(request.n_sites)
        for slot, floor in zip(self._slots, self._floors, strict=True):
            total += slot.best_with(floor, scenarios.landed).mean(axis=0)
        return Layer("served", total / len(self._slots), scenarios.n_sampled, len(self._slots))


class ImpactAvoided(FacilityLocation):
    """Facility location whose targets are events, weighted by their chances, in one `SlotScores`.

    A score is the impact that is avoided if a site detects the event. Berry, Hart, Phillips, Uber and Watson
    (2006), Sensor placement in municipal water networks with temporal integer programming models.
    """

    def background_layer(self) -> LayerSource | None:
        """Return the map of what one sensor would avoid, if the table's rows are sites and not bundles."""
        if self.outcomes.readings.shape[1] > 1:
            return None
        return LayerSource(self._single_sensor_layer, may_show_log=False, may_show_demand=False)

    def plan_layers(self) -> list[LayerSource]:
        return []  # events have no place on a map

    def _single_sensor_layer(self, request: LayerRequest) -> Layer:
        (events,) = self._slots
        return Layer("impact", events.table.sparse() @ events.weights)
