"""The least of several objectives, with the stand-ins by which it is searched and bounded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from csdsl.core.objectives.base import ModelObjective
from csdsl.core.objectives.composition import Composition
from csdsl.core.problem import Effort, LinearBound, PartsState, Relaxation, Sampling, Selection
from csdsl.runtime.arrays import Floats, soft_least

# These affect only how tight the bound is.
_SHARE_SCENARIOS = 8
_BINDING_MARGIN = 0.3  # as a share of the parts' mean value
_LEAST_SLOPE_SHARE = 0.1  # of the mean slope


class Worst(Composition):
    """min(f_1, ..., f_n)."""

    why_unproved = "the least of submodular objectives need not be submodular"

    def __init__(self, parts: Sequence[ModelObjective]) -> None:
        super().__init__(parts)
        self.has_worst = True
        self.is_rugged = True
        first, *others = self.parts
        self._joint = first.searched_with(others) if others else None
        if self._joint:
            self.step_cost = self._joint.step_cost
            self.first_use_cost = 0.0
            self.n_parts = self._joint.n_parts

    def parts_at(self, plan: Selection, sampling: Sampling) -> PartsState:
        state = self._joint.initial_state(sampling) if self._joint else None
        if state is None:
            return super().parts_at(plan, sampling)
        for candidate in plan:
            state.add(candidate)
        return state

    def weakest_of(self, plan: Selection, sampling: Sampling) -> PartsState:
        return self.parts_at(plan, sampling)

    def mean_step_cost(self, n_probes: int) -> float:
        if self._joint is None:
            return super().mean_step_cost(n_probes)
        return self.step_cost + self.parts[0].mean_step_cost(n_probes) - self.parts[0].step_cost

    def with_parts(self, parts: Sequence[ModelObjective]) -> Composition:
        other = super().with_parts(parts)
        assert isinstance(other, Worst)
        if any(new is not old for new, old in zip(parts, self.parts, strict=True)):
            other._joint = None
        return other

    def combine(self, values: Floats) -> Floats:
        return values.min(axis=0)

    def combine_softly(self, values: Floats, softness: float) -> Floats:
        return soft_least(values, softness) if softness else self.combine(values)

    def slopes(self, values: Floats) -> Floats:
        return np.eye(len(values))[values.argmin()]

    def bounds(self, plan: Selection, relaxation: Relaxation, effort: Effort) -> Iterator[LinearBound]:
        """Yield the bounds on a weighted mean of the parts, if it can be had: the least is at most any mean.

        It is far tighter than a bound on one part, which would have the whole budget to itself.
        """
        first, *others = self.parts
        mean = first.mixed_with(others, self._binding_shares(plan, relaxation)) if others else None
        return (
            super().bounds(plan, relaxation, effort)
            if mean is None
            else mean.bounds(plan, relaxation, effort)
        )

    def _binding_shares(self, plan: Selection, relaxation: Relaxation) -> Floats:
        """Return weights under which the plan is about the best for the mean too.

        They go to the parts that are near the least, in inverse proportion to what a few more probes would add.
        """
        state = self.parts_at(plan, Sampling(_SHARE_SCENARIOS, stratified=True))
        values = state.values
        slopes = state.gains(np.arange(relaxation.size)).max(axis=1, initial=0)
        nearness = np.exp((values.min() - values) / (_BINDING_MARGIN * (values.mean() or 1)))
        shares = nearness / (slopes + (slopes.mean() or 1) * _LEAST_SLOPE_SHARE)
        return shares / shares.sum()

    def saturated(self, level: float) -> ModelObjective:
        """Return the mean over the parts of min(f_i, c), where c is `level` times the range.

        The least of several values does not rise until all of them do, which leaves greedy blind. This mean
        rises with each, and reaches c just when the least does. Krause, McMahan, Guestrin and Gupta (2008),
        Robust submodular observation selection.
        """
        return _CappedMean(
            self.with_parts([part.saturated(level) for part in self.parts]), level * self.max_value
        )


class _CappedMean(Composition):
    """The mean of min(f_i, limit) over the parts of another composition, whose states it uses."""

    def __init__(self, source: Composition, limit: float) -> None:
        self._source = source
        self.limit = limit
        super().__init__(source.parts)
        self.step_cost, self.first_use_cost, self.n_parts = (
            source.step_cost,
            source.first_use_cost,
            source.n_parts,
        )

    def combine(self, values: Floats) -> Floats:
        return np.minimum(values, self.limit).mean(axis=0)

    def slopes(self, values: Floats) -> Floats:
        return (values < self.limit) / len(values)

    def parts_at(self, plan: Selection, sampling: Sampling) -> PartsState:
        return self._source.parts_at(plan, sampling)
