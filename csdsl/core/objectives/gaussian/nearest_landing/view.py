"""What one view's bound needs to know of the probes, and of a guess at the best fractional plan."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.linalg.conditioning import TINY_VARIANCE, Conditioning, floor_noise
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_PRECISION_CLASSES = 4  # With more distinct precisions, each is rounded up to one of so many.
_GUESS_FACTOR = 3.2  # gamma: the fields are fitted to this times the guess's expected precision
_NEGLIGIBLE_SIGNAL = 1e-2  # a point's guessed precision times its relevance
_CHUNK_ENTRIES = 1 << 21
_FULL_SHARE = 0.05  # A matrix with more entries than this is quicker to multiply when it is dense.


class PrecisionClass(NamedTuple):
    """The probes whose readings have one precision."""

    precision: float
    probes: Ints  # positions among the view's probes
    chance: csr_array | Floats  # (these probes, points)


@dataclass(frozen=True)
class LandingView:
    """The probes that may read a point which the view uses. Each reads one point at most.

    Its *points* are first those that may be read, and then the other targets.
    """

    view: SlotView
    rows: Ints  # (probes,): each one's row of the outcomes' chances
    points: Ints
    n_read: int  # how many of the points may be read
    relevance: (
        Floats  # (points that may be read,): the variance that each shares with its site in the view's slot
    )
    chance: csr_array  # (probes, points that may be read)
    precisions: Floats  # (probes,): at least that of any of its readings
    targets: Ints  # positions among the points
    demand: Floats  # (targets,)

    @classmethod
    def of(cls, view: SlotView, outcomes: Outcomes, index: PointIndex) -> "LandingView":
        """Collect the view's probes. A more precise reading never lowers the value, so precisions are rounded up."""
        entries = outcomes.chance.tocoo()
        points = outcomes.readings[entries.col, 0]
        is_used = points < index.stop(view.slot)
        rows, probes = np.unique(entries.row[is_used], return_inverse=True)
        read, columns = np.unique(points[is_used], return_inverse=True)
        precisions = np.zeros(len(rows))
        noise = floor_noise(view.covariance, points[is_used], outcomes.noise[entries.col[is_used]])
        np.maximum.at(precisions, probes, 1 / noise)

        sites = np.flatnonzero(view.demand)
        targets = index.point(view.slot, sites)
        points = np.append(read, np.setdiff1d(targets, read))
        order = np.argsort(points)
        now = index.point(view.slot, index.site(read))
        shared = view.covariance.block(read[:, None], now[:, None]).ravel()
        return cls(
            view=view,
            rows=rows,
            points=points,
            n_read=len(read),
            relevance=shared**2 / np.maximum(view.covariance.variances(now), TINY_VARIANCE),
            chance=csr_array((entries.data[is_used], (probes, columns)), (len(rows), len(read))),
            precisions=_rounded_up(precisions),
            targets=order[np.searchsorted(points, targets, sorter=order)],
            demand=view.demand[sites],
        )

    @cached_property
    def variances(self) -> Floats:
        """The variance of each point, before any probe."""
        return self.view.covariance.variances(self.points)

    @cached_property
    def by_point(self) -> csr_array:
        """The chances as (points that may be read, probes)."""
        return self.chance.T.tocsr()

    @property
    def largest_signal(self) -> float:
        """At least the ratio of any reading's variance to its noise."""
        return float(self.variances.max(initial=0) * self.precisions.max(initial=0))

    def classes(self, dtype: type[np.floating]) -> list[PrecisionClass]:
        """Return the probes by precision, with their chances in this type."""
        precisions, class_of = np.unique(self.precisions, return_inverse=True)
        members = [np.flatnonzero(class_of == number) for number in range(len(precisions))]
        return [
            PrecisionClass(float(precision), probes, _dense_if_full(self.chance[probes].astype(dtype)))
            for precision, probes in zip(precisions, members, strict=True)
        ]


class Guess:
    """A view under a fractional plan. The plan decides only how tight the bound is."""

    def __init__(self, view: LandingView, fractions: Floats, dtype: type[np.floating]) -> None:
        """`fractions` has an entry for each row of chances. The largest arrays of a target are in `dtype`."""
        self.view = view
        self.dtype = dtype
        self.classes = view.classes(dtype)
        self.fractions = fractions[view.rows]
        self.landings = view.by_point @ self.fractions  # the expected number at each point
        precisions = _GUESS_FACTOR * (view.by_point @ (self.fractions * view.precisions))
        is_felt = precisions * view.relevance > _NEGLIGIBLE_SIGNAL
        self.precisions = np.where(is_felt, precisions, 0)  # pi
        # Sigma as (points, points that may be read), and its diagonal.
        self.covariance, self.variances = self._posterior(np.flatnonzero(is_felt))

    def _posterior(self, felt: Ints) -> tuple[Floats, Floats]:
        """Return Sigma = (K^-1 + diag(pi))^-1, where only the `felt` points have a precision."""
        view = self.view
        prior = view.view.covariance
        given = Conditioning(prior, view.points[felt], 1 / self.precisions[felt])
        point_chunks = chunks(len(view.points), len(view.points), _CHUNK_ENTRIES)
        explained = np.hstack(
            thread_map(lambda chunk: given.whitened_cross(view.points[chunk]), point_chunks)
        )
        posterior = np.empty((len(view.points), view.n_read))

        def fill(chunk: slice) -> None:
            posterior[chunk] = prior.block(view.points[chunk], view.points[: view.n_read])
            posterior[chunk] -= explained[:, chunk].T @ explained[:, : view.n_read]

        thread_map(fill, point_chunks)
        return posterior, view.variances - np.einsum("ij,ij->j", explained, explained)


def _dense_if_full(matrix: csr_array) -> csr_array | Floats:
    return matrix.toarray() if matrix.nnz > _FULL_SHARE * np.prod(matrix.shape) else matrix


def _rounded_up(precisions: Floats) -> Floats:
    levels = np.unique(precisions)
    if len(levels) > _PRECISION_CLASSES:
        levels = np.quantile(precisions, np.linspace(0, 1, _PRECISION_CLASSES + 1)[1:], method="higher")
    return levels[np.searchsorted(levels, precisions)]
