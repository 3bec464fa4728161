"""A Gaussian posterior C in every scenario, kept as the diagonals of C and C D C.

A reading changes C by u u', where u is a combination of the rows of K that were read. So one step
is three weighted sums of rows, every gain stays exact, and taking a reading back costs the same.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np

from csdsl.arrays import Floats, Ints
from csdsl.objectives.outcomes import Outcomes, reduced
from csdsl.objectives.steering import Steering

# The least noise variance that the search works with, as a share of the prior variance.
EXACT_FLOOR = 1e-8
_MERGED_FLOOR = 5e-3
# With less than this many floors of variance left, a noise-free reading is all rounding.
_SPENT = 10
# So few gains are worked out afresh where the running ones carry rounding.
_CONFIRMED = 8


@dataclass(frozen=True)
class Sight:
    """The outcomes as one view sees them."""

    steering: Steering
    columns: Ints  # outcomes x width, -1 last
    noise: Floats
    spent: Floats | None
    closeness: Floats | None
    counts: Ints
    bundles: Ints  # each outcome's place among those of several readings

    @classmethod
    def of(cls, outcomes: Outcomes, steering: Steering, variances: Floats) -> Sight:
        columns = np.where(outcomes.readings >= 0, steering.columns[outcomes.readings], -1)
        counts = (columns >= 0).sum(axis=1)
        columns = -np.sort(-columns, axis=1)[:, : max(1, counts.max(initial=0))]
        first, merged = outcomes.readings[:, 0], steering.closeness is not None
        floor = np.maximum((_MERGED_FLOOR if merged else EXACT_FLOOR) * variances[first], 1e-30)
        dtype = steering.prior.diagonal.dtype
        delicate = not merged and bool((outcomes.noise < _SPENT * floor).any())
        return cls(
            steering,
            columns,
            noise=np.maximum(outcomes.noise, floor).astype(dtype),
            spent=_SPENT * floor if delicate else None,
            closeness=None if steering.closeness is None else steering.closeness[first],
            counts=counts,
            bundles=np.cumsum(counts > 1) - 1,
        )


class Posterior:
    """Tracks variance removed where the steering has a demand, and otherwise bits gained."""

    def __init__(self, sight: Sight, scenarios: int, start: float) -> None:
        self.sight, self.values = sight, np.full(scenarios, start)
        self.keys: list[int] = []
        self.points = np.zeros((scenarios, 0), int)
        self.noise = np.zeros((scenarios, 0), sight.noise.dtype)
        # Of K + noise at the points; 0 where nothing was read.
        self.inverse = np.zeros((scenarios, 0, 0), sight.noise.dtype)
        bundles = sight.columns[sight.counts > 1]
        self.members, self.present = np.maximum(bundles, 0), bundles >= 0
        both = self.present[:, :, None] & self.present[:, None, :]
        matrices = [rows for rows in (sight.steering.prior, sight.steering.echo) if rows]
        blocks = [rows.pairs(self.members[:, :, None], self.members[:, None, :]) * both for rows in matrices]
        # First of C and then of C D C. They are replaced and never written to, so copies may share them.
        self.diagonals = [
            np.broadcast_to(rows.diagonal, (scenarios, len(rows.diagonal))) for rows in matrices
        ]
        self.blocks = [np.broadcast_to(block, (scenarios, *block.shape)) for block in blocks]
        self._averages: Floats | None = None

    def gains(self, outcomes: Ints, averaged: bool) -> Floats:
        sight = self.sight
        everything = averaged and len(outcomes) == len(sight.counts)
        if sight.steering.rounded and len(outcomes) <= _CONFIRMED and not len(self.members):
            return self._confirmed(outcomes)
        if averaged and self._averages is not None:
            return self._averages.copy() if everything else self._averages[:, outcomes]
        gains = np.zeros((1 if averaged else len(self.values), len(outcomes)))
        counts = sight.counts[outcomes]
        for among, compute in ((counts == 1, self._singles), (counts > 1, self._bundles)):
            if among.all():
                gains[:] = reduced(compute(outcomes), averaged)
            elif among.any():
                gains[:, among] = reduced(compute(outcomes[among]), averaged)
        if sight.closeness is not None:
            gains *= sight.closeness[outcomes]
        if everything:
            self._averages = gains.copy()
        return gains

    def _singles(self, outcomes: Ints) -> Floats:
        columns, noise = self.sight.columns[outcomes, 0], self.sight.noise[outcomes]
        spread = self.diagonals[0].take(columns, axis=1)
        np.maximum(spread, 0, out=spread)
        spread += noise
        if len(self.diagonals) == 1:
            gains = np.log2(spread / noise) / 2
        else:
            gains = self.diagonals[1].take(columns, axis=1)
            gains /= spread
        return gains if self.sight.spent is None else gains * (spread > self.sight.spent[outcomes])

    def _bundles(self, outcomes: Ints) -> Floats:
        among, noise = self.sight.bundles[outcomes], self.sight.noise[outcomes][:, None, None]
        spread = self.blocks[0][:, among] + noise * np.eye(self.members.shape[1])
        if len(self.blocks) == 1:
            return np.linalg.slogdet(spread / noise)[1] / np.log(4)
        return np.einsum("sbij,sbij->sb", np.linalg.inv(spread), self.blocks[1][:, among])

    def add(self, key: int, landed: Ints) -> None:
        for columns in np.where(landed[:, None] >= 0, self.sight.columns[landed], -1).T:
            if (columns >= 0).any():
                self._read(key, columns, landed)

    def _read(self, key: int, columns: Ints, landed: Ints) -> None:
        read, noise = columns >= 0, self.sight.noise[landed]
        # Where nothing is read, any point that is in use will do: its weight is 0.
        new = np.where(read, columns, columns.max())
        kriging, variance = self._krige(new)
        spread = variance + noise
        if self.sight.spent is not None:
            read &= spread > self.sight.spent[landed]
        weights = np.column_stack([-kriging, np.ones_like(spread)]) * (read / np.sqrt(spread))[:, None]
        self.keys = [*self.keys, key]
        self.points, self.noise = np.column_stack([self.points, new]), np.column_stack([self.noise, noise])
        self._change(weights, 1, bits=read * np.log2(spread / noise) / 2)
        inverse = np.einsum("si,sj->sij", weights, weights)
        inverse[:, :-1, :-1] += self.inverse
        self.inverse = inverse

    def _krige(self, columns: Ints) -> tuple[Floats, Floats]:
        """The weights that estimate each scenario's column from its readings, and the variance left."""
        prior = self.sight.steering.prior
        crossed = prior.pairs(columns[:, None], self.points)
        kriging = (self.inverse @ crossed[:, :, None])[:, :, 0]
        return kriging, np.maximum(prior.diagonal[columns] - (kriging * crossed).sum(axis=1), 0)

    def _confirmed(self, outcomes: Ints) -> Floats:
        """Gains in one scenario, straight from rows of K."""
        steering, columns = self.sight.steering, self.sight.columns[outcomes, 0]
        kriging, variance = self._krige(columns)
        points = np.column_stack([np.repeat(self.points, len(columns), axis=0), columns])
        rows = steering.prior.mix(points, np.column_stack([-kriging, np.ones(len(columns))]))
        return (np.square(rows) @ steering.demand / (variance + self.sight.noise[outcomes]))[None]

    def without(self, key: int) -> Posterior:
        other = copy.copy(self)
        while key in other.keys:
            other._unread(other.keys.index(key))
        return other

    def _unread(self, place: int) -> None:
        precision = self.inverse[:, place, place]
        read = precision > 0
        precision = np.where(read, precision, 1 / self.noise[:, place])
        weights = self.inverse[:, place] * (read / np.sqrt(precision))[:, None]
        self._change(weights, -1, bits=-np.log2(precision * self.noise[:, place]) / 2)
        # The last reading takes the free place, so that the rest of the inverse stays where it is.
        kept = np.arange(len(self.keys) - 1)
        kept[place : place + 1] = len(kept)
        self.keys = [self.keys[index] for index in kept.tolist()]
        self.points, self.noise, weights = self.points[:, kept], self.noise[:, kept], weights[:, kept]
        inverse = np.einsum("si,sj->sij", weights, -weights)
        inverse += self.inverse[:, :-1, :-1]
        if place < len(kept):
            inverse[:, place] = inverse[:, :, place] = (
                self.inverse[:, -1, kept] - weights[:, [place]] * weights
            )
        self.inverse = inverse

    def _change(self, weights: Floats, sign: int, bits: Floats) -> None:
        """C becomes C - sign u u', and C D C gains u y' + y u'. The inverse is still the old one."""
        steering, (count, known) = self.sight.steering, self.inverse.shape[:2]
        if steering.echo is None:
            u, gained = steering.prior.mix(self.points, weights), bits
            changes = [-sign * u]
        else:
            echo = steering.echo.mix(self.points, 2 * sign * weights)
            at_points = echo[np.arange(count)[:, None], self.points]
            gained = (weights * at_points).sum(axis=1) * (sign / 2)
            correction = gained[:, None] * weights
            correction[:, :known] += (self.inverse @ at_points[:, :known, None])[:, :, 0]
            mixed = steering.prior.mix(np.vstack([self.points] * 2), np.vstack([weights, correction]))
            u, twice_y = mixed[:count], mixed[count:]
            twice_y -= echo
            changes = [-sign * u, twice_y]
        if len(self.members):
            left = (u[:, self.members] * self.present)[..., None]
            halves = [left * (change[:, self.members] * self.present / 2)[..., None, :] for change in changes]
            self.blocks = [
                old + half + half.swapaxes(-1, -2) for old, half in zip(self.blocks, halves, strict=True)
            ]
        for change, old in zip(changes, self.diagonals, strict=True):
            change *= u
            change += old
        self.diagonals, self._averages = changes, None
        self.values = self.values + sign * gained
