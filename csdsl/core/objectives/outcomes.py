"""Where probes may land, and what they read there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.linalg.points import PointIndex
from csdsl.core.problem import Sampling, Selection
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints, renumbered, row_entries

_CHANCE_ROUNDING = 1e-12  # chances that sum to within this of 1 leave none for "no reading"


class SitesRead(NamedTuple):
    """Every reading of every outcome, whatever its slot."""

    outcomes: Ints
    sites: Ints


@dataclass(frozen=True)
class Outcomes:
    """The law of each probe's outcome. An outcome is a bundle of readings, and -1 stands for no reading.

    A row of `chance` is a probe: first the candidates, then the installed moving sensors. Probes land
    independently, and whatever chance a row leaves over is that of no reading.
    """

    chance: csr_array  # (rows, outcomes)
    readings: Ints  # (outcomes, width): the points read, padded at the end with -1
    noise: Floats  # (outcomes,): the noise variance of each of an outcome's readings
    n_candidates: int  # how many of the rows are candidates
    installed_outcomes: Ints  # those of the installed fixed sensors, which happen in every scenario
    unseen: Bools | None = None  # the outcomes of devices that do not measure this phenomenon

    def __len__(self) -> int:
        return len(self.noise)

    def with_chance(self, chance: csr_array) -> "Outcomes":
        """Return the same outcomes under other chances. One that is `unseen` counts as no reading."""
        if self.unseen is not None:
            chance = csr_array(chance, copy=True)
            chance.data[self.unseen[chance.indices]] = 0
            chance.eliminate_zeros()
        return replace(self, chance=chance)

    def without(self, unseen: Bools) -> "Outcomes":
        """Return the outcomes of a phenomenon of which those that are `unseen` say nothing."""
        # Their noise is never used, and so must not set the precision of a search.
        noise = np.where(unseen, self.noise[~unseen].max(initial=0), self.noise)
        installed = self.installed_outcomes[~unseen[self.installed_outcomes]]
        marked = replace(self, noise=noise, installed_outcomes=installed, unseen=unseen)
        return marked.with_chance(self.chance)

    @property
    def installed_rows(self) -> tuple[int, ...]:
        """The rows of the installed moving sensors, which are part of every plan."""
        return tuple(range(self.n_candidates, self.chance.shape[0]))

    @cached_property
    def n_choices(self) -> Ints:
        """How many outcomes each row can have. A row with none never answers."""
        return np.diff(self.chance.indptr)

    @cached_property
    def n_readings(self) -> Ints:
        """How many readings each outcome has."""
        return (self.readings >= 0).sum(axis=1)

    @cached_property
    def mean_readings(self) -> int:
        """The mean of those numbers, rounded up."""
        return int(np.ceil(self.n_readings.mean()))

    @cached_property
    def certain(self) -> Bools:
        """Which rows land the same way in every scenario."""
        return (self.n_choices == 0) | ((self.n_choices == 1) & (self.silence == 0))

    @cached_property
    def silence(self) -> Floats:
        """Each row's chance of giving no reading."""
        left_over = 1 - self.chance.sum(axis=1)
        return np.where(left_over > _CHANCE_ROUNDING, left_over, 0)

    @property
    def has_moving_bundles(self) -> bool:
        """Whether some row may land in several ways, one of which has several readings."""
        return bool((self.chance @ (self.n_readings > 1))[self.n_choices > 1].any())

    @cached_property
    def is_identity(self) -> bool:
        """Whether row i is certain to have outcome i, for every i."""
        in_order = np.array_equal(self.chance.indices, np.arange(self.chance.shape[0]))
        return bool(self.certain.all() and in_order)

    def choices(self, row: int) -> tuple[Ints, Floats]:
        """Return a row's outcomes and their chances, with -1 last if it may give no reading."""
        entries = slice(*self.chance.indptr[row : row + 2])
        outcomes = self.chance.indices[entries]
        chances = self.chance.data[entries]
        if no_reading := self.silence[row]:
            return np.append(outcomes, -1), np.append(chances, no_reading)
        return outcomes, chances

    def draw(self, row: int, sampling: Sampling) -> Ints:
        """Return a row's outcome in each scenario.

        Each row has a generator of its own, so a probe lands the same way in every plan that holds it.
        Stratified draws take one quantile from each of `count` equal intervals, in random order.
        """
        if self.is_identity:
            return np.full(sampling.count, row)
        outcomes, chances = self.choices(row)
        if len(outcomes) == 1:
            return np.full(sampling.count, outcomes[0])
        generator = np.random.default_rng([sampling.seed, sampling.stream, row])
        quantiles = generator.random(sampling.count)
        if sampling.stratified:
            quantiles = (generator.permutation(sampling.count) + quantiles) / sampling.count
        return outcomes[np.searchsorted(np.cumsum(chances[:-1]), quantiles, side="right")]

    def expected(self, rows: Ints, worth: Callable[[Ints], Floats]) -> Floats:
        """Return, for each of the rows, the sum over outcomes of its chance of one times that one's `worth`.

        That is a number or an array for each outcome, along its first axis.
        """
        chance = self.chance
        if self.is_identity:
            return worth(rows)
        if len(rows) > thresholds.ALL_OUTCOMES_SHARE * chance.shape[0]:
            return (chance @ worth(np.arange(chance.shape[1])))[rows]
        owners, entries = row_entries(chance.indptr, rows)
        outcomes, index = renumbered(chance.indices[entries], len(self))
        terms = worth(outcomes)[index].T * chance.data[entries]
        if terms.ndim == 1:
            return np.bincount(owners, terms, len(rows)).astype(float)
        return np.column_stack([np.bincount(owners, each, len(rows)) for each in terms]).astype(float)

    def sites_read(self, n_sites: int) -> SitesRead:
        """Return the outcome and the site of each reading."""
        is_read = self.readings >= 0
        return SitesRead(np.nonzero(is_read)[0], PointIndex(n_sites).site(self.readings[is_read]))

    def most_readings(self, landed: Ints) -> int:
        """Return the most readings that any scenario of `landed` (scenarios, probes) has."""
        counts = np.where(landed >= 0, self.n_readings[landed], 0)
        return int(counts.sum(axis=1).max(initial=0))

    def with_installed(self, landed: Ints) -> Ints:
        """Return (scenarios, probes) `landed` with the outcomes of the installed fixed sensors in front."""
        return np.hstack([np.tile(self.installed_outcomes, (len(landed), 1)), landed])

    def sure_readings(self, plan: Selection) -> tuple[Ints, Floats] | None:
        """Return the points and noise variances that a plan and the installed sensors read, if nothing is random."""
        rows = [*self.installed_rows, *plan]
        if not self.certain[rows].all():
            return None
        points, noise = self.unpack(self.with_installed(self.chance[rows].indices[None]))
        return points[0], noise[0]

    def unpack(self, landed: Ints) -> tuple[Ints, Floats]:
        """Return the points that each scenario reads, and their noise variances.

        Both are (scenarios, most readings in a scenario). Points are in rising order, padded with -1.
        """
        points = np.where(landed[..., None] >= 0, self.readings[landed], -1).reshape(len(landed), -1)
        noise = np.repeat(self.noise[landed], self.readings.shape[1], axis=1)
        most_readings = (points >= 0).sum(axis=1).max(initial=0)
        # As an unsigned number, -1 sorts last.
        order = np.argsort(points.astype(np.uint64), axis=1, kind="stable")[:, :most_readings]
        return np.take_along_axis(points, order, 1), np.take_along_axis(noise, order, 1)
