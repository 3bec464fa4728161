"""The variance reduction of several demands at once, for probes that each give at most one reading."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.district_posterior import DistrictPosterior, SlotDistricts
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Sampling
from csdsl.runtime.arrays import Floats, Ints


class Districts:
    """What does not depend on the plan: each demand's views of one covariance, sorted by their slots."""

    def __init__(self, views: Sequence[Sequence[SlotView]], outcomes: Outcomes, index: PointIndex) -> None:
        self.outcomes = outcomes
        self.starts = np.array([sum(view.start for view in own) for own in views])
        by_slot: dict[int, dict[int, SlotView]] = defaultdict(dict)
        for number, own in enumerate(views):
            for view in own:
                by_slot[view.slot][number] = view
        self.slots = [SlotDistricts(slot_views, index) for slot_views in by_slot.values()]

    def initial_state(self, sampling: Sampling) -> DistrictState | None:
        """Return the state with no probe, or None if the candidates' own outcomes are to be sampled too."""
        if self.outcomes.certain.all():
            sampling = replace(sampling, count=1, stratified=True)
        if not sampling.stratified:
            return None
        posteriors = [DistrictPosterior(slot, sampling.count) for slot in self.slots]
        state = DistrictState(self.outcomes, sampling, posteriors, self.starts)
        for row in self.outcomes.installed_rows:
            state.add(row)
        return state


@dataclass
class DistrictState:
    """A `PartsState`. A gain is exact in the candidate's own outcome, and the values add up such gains."""

    outcomes: Outcomes
    sampling: Sampling
    posteriors: list[DistrictPosterior]
    values: Floats

    def gains(self, candidates: Ints) -> Floats:
        return self.outcomes.expected(candidates, self._outcome_gains).T

    def add(self, candidate: int) -> None:
        self.values = self.values + self._gain(candidate)
        landed = self.outcomes.draw(candidate, self.sampling)
        points = np.where(landed >= 0, self.outcomes.readings[landed, 0], -1)
        for posterior in self.posteriors:
            posterior.add(candidate, points, self.outcomes.noise[landed])

    def without(self, candidate: int) -> DistrictState:
        other = replace(self, posteriors=[posterior.without(candidate) for posterior in self.posteriors])
        other.values = self.values - other._gain(candidate)
        return other

    def _gain(self, candidate: int) -> Floats:
        return self.gains(np.array([candidate]))[:, 0]

    def _outcome_gains(self, outcomes: Ints) -> Floats:
        """Return the mean gains over the scenarios, (outcomes, demands)."""
        points = self.outcomes.readings[outcomes, 0]
        noise = self.outcomes.noise[outcomes]
        gains = np.zeros((len(self.values), len(outcomes)))
        for posterior in self.posteriors:
            is_read = (points >= 0) & (points < posterior.model.n_points)
            gains[posterior.model.demand_numbers] += is_read * posterior.gains(points * is_read, noise)
        return gains.T
