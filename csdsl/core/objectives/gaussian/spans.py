"""Scoring a scenario on one *span* of a few slots, in a field that is Markov in time.

Span j has the weighted variance V_j, and is drawn with the chance V_j / V. If readings remove R_j of it, the score
R_j V / V_j is unbiased and at most V. A span forgets old readings, so its work does not grow with the slots.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.deviation_map import conditioning_work
from csdsl.core.objectives.gaussian.target_groups import TargetGroup
from csdsl.core.objectives.gaussian.utility import SAMPLED_TARGETS
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime.arrays import Floats, Ints

_SPAN_SLOTS = 12
_FORGOTTEN_SHARE = 1e-7  # of a variance: less than an interval allows for rounding


def markov_memory(correlation: float) -> int | None:
    """Return after how many slots a reading no longer matters, if the field has this correlation from slot to slot.

    Two Kalman filters that differ in all earlier readings have covariances within a factor of 1 / (1 - c²) after one
    slot, and each further slot multiplies the excess over 1 by at most c².
    """
    fading = correlation**2
    if fading >= 1:
        return None
    return math.ceil(math.log(_FORGOTTEN_SHARE * (1 - fading)) / math.log(fading)) if fading else 0


class Spans:
    """The views' targets in spans, each of which remembers the readings of `memory` slots before it."""

    def __init__(self, views: Sequence[SlotView], index: PointIndex, n_slots: int, memory: int) -> None:
        self._views = views
        self._index = index
        self._n_slots = n_slots
        self._memory = memory

    def work(self, n_readings: int) -> float:
        """Return the kernel entries that one scenario takes, if it has so many readings over all slots."""
        share = min(1, (self._memory + _SPAN_SLOTS) / self._n_slots)
        return conditioning_work(math.ceil(share * n_readings), SAMPLED_TARGETS)

    def removed_variance(self, outcomes: Outcomes, landed: Ints, generator: np.random.Generator) -> Floats:
        """Return an unbiased estimate of the weighted variance that each scenario's readings remove."""
        variances = np.array([span.variance for span in self._spans])
        scores = np.zeros(len(landed))
        if not variances.sum():
            return scores
        drawn = generator.choice(len(variances), len(landed), p=variances / variances.sum())
        for number in np.unique(drawn):
            points, noise = outcomes.unpack(landed[drawn == number])
            removed = self._spans[number].removed_variance(points, noise, generator, SAMPLED_TARGETS)
            scores[drawn == number] = removed * (variances.sum() / variances[number])
        return scores

    @cached_property
    def _spans(self) -> list[TargetGroup]:
        runs = groupby(self._views, lambda view: (view.covariance, view.slot // _SPAN_SLOTS))
        return [TargetGroup(list(views), self._index, self._memory) for _, views in runs]
