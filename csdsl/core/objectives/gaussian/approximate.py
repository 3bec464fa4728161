"""A posterior that takes shortcuts, confirms the best gains, and starts afresh if the others drift."""

from collections.abc import Callable
from typing import Self

import numpy as np

from csdsl.core.objectives.gaussian.observation import ObservationModel
from csdsl.core.objectives.gaussian.posterior import FEW_OUTCOMES, Posterior, TrackedEntries
from csdsl.runtime.arrays import Bools, Floats, Ints

# Running gains no longer guide the search once one is off by this share of itself and of the best one.
_MAX_DRIFT = 0.1


class ApproximatePosterior(Posterior):
    """A posterior on a model in any precision but DOUBLE.

    Each reading's gain is known twice: from the running diagonals, and afresh from the rows. They part once a
    smooth field is nearly known. The posterior then replays its probes on the model that `fallback` gives.
    """

    def __init__(
        self,
        model: ObservationModel,
        n_scenarios: int,
        start: float,
        fallback: Callable[[], ObservationModel],
    ) -> None:
        super().__init__(model, n_scenarios, start)
        self._fallback = fallback
        self._is_watched = True  # until it falls back, or loses a probe
        self._has_drifted = False
        self._probes: list[tuple[int, Ints]] = []  # the arguments of `add`, while it is watched

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        operators = self.model.operators
        if operators.has_exact_rows and len(outcomes) <= FEW_OUTCOMES and not len(self.bundle_columns):
            rows, innovation_variance = self._posterior_rows(outcomes)
            return (np.square(rows) @ operators.demand / innovation_variance)[None]
        return super().gains(outcomes, averaged)

    def add(self, key: int, landed: Ints) -> None:
        super().add(key, landed)
        if not self._is_watched:
            return
        self._probes = [*self._probes, (key, landed)]
        if self._has_drifted:
            self._is_watched = False
            self.reset(self._fallback(), len(landed))
            self._replay()

    def _replay(self) -> None:
        for key, landed in self._probes:
            super().add(key, landed)

    def without(self, key: int) -> Self:
        other = super().without(key)
        other._is_watched = False
        return other

    def add_reading(self, key: int, columns: Ints, landed: Ints) -> Bools:
        if not self._is_watched:
            return super().add_reading(key, columns, landed)
        old_covariance = self.covariance
        old_cdc = self.cdc
        old_values = self.values
        is_read = super().add_reading(key, columns, landed)
        gained = self.values - old_values
        if _has_drifted(old_covariance, old_cdc, columns, self.model.noise[landed], is_read, gained):
            self._has_drifted = True
        return is_read

    def _posterior_rows(self, outcomes: Ints) -> tuple[Floats, Floats]:
        """Return the rows C_x = K_x - w' K_A of single readings, and their innovation variances. One scenario."""
        columns = self.model.columns[outcomes, 0]
        kriging_weights, variance = self.krige(columns)
        combined = np.column_stack([np.repeat(self.columns, len(columns), axis=0), columns])
        weights = np.column_stack([-kriging_weights, np.ones(len(columns))])
        rows = self.model.operators.prior.combine_rows(combined, self._pruned(weights))
        return rows, variance + self.model.noise[outcomes]


def _has_drifted(
    covariance: TrackedEntries,
    cdc: TrackedEntries | None,
    columns: Ints,
    noise: Floats,
    is_read: Bools,
    gained: Floats,
) -> bool:
    """Return whether a reading `gained` far from what the diagonals before it predicted. Arrays are by scenario."""

    def predicted(scenarios: Ints, at: Ints | slice) -> Floats:
        innovation_variance = np.maximum(covariance.diagonal[scenarios, at], 0) + noise[scenarios]
        if cdc is None:
            return np.log2(innovation_variance / noise[scenarios]) / 2
        return cdc.diagonal[scenarios, at] / innovation_variance

    scenarios = np.flatnonzero(is_read)
    error = np.abs(predicted(scenarios, columns[scenarios]) - gained[scenarios]).sum()
    if not len(scenarios) or not error > _MAX_DRIFT * gained.sum():
        return False
    best_gain = predicted(scenarios[0], slice(None)).max()
    return bool(error > _MAX_DRIFT * len(scenarios) * best_gain)
