"""The value of every plan of a tree in one view, for a few operations each.

A plan (S, a) keeps the innovation variance s_a of its last reading given S, and that reading's column U_a of the
Cholesky factor. For a demand D it also keeps q_a = (C D C)_aa, with C the covariance given S, and a vector Z_a.
With M = K D K, the plan (S, a, b) follows from (S, a) and (S, b):

    u = (K_ab - U_a . U_b) / sqrt(s_a)
    z = (M_ab - U_a . Z_b - Z_a . U_b) / sqrt(s_a) - u q_a / (2 s_a)
    s = s_b - u^2,    q = q_b - 2 u z,    U = (U_b, u),    Z = (Z_b, z)

Its last reading gains q / s of variance or, without a demand, log2(s / noise) / 2 bits. These are the updates
C -= u u' and M -= u z' + z u', taken only at the entries that are needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.conditioning import Conditioning
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.views import View
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.plan_tree import PlanLevel, PlanTree
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_CHUNK_PLANS = 1 << 14  # so many plans' temporary arrays stay in the cache
# In array entries: the work for each plan and for each of its probes, for each kernel entry, and for each product.
_WORK_PER_PLAN = 25
_WORK_PER_PROBE = 9
_WORK_PER_KERNEL_ENTRY = 20
_WORK_PER_PRODUCT = 0.05


class _Readings(NamedTuple):
    """The candidates' readings, given the root's. One that the view cannot use has covariances of 0."""

    covariance: Floats  # K, (candidates, candidates)
    kdk: Floats | None  # M
    noise: Floats


class _LastReadings(NamedTuple):
    """What the plans of one level keep. The last axis runs over the plans."""

    innovations: Floats  # s
    factor: Floats  # U, (probes before the last, plans)
    removable: Floats  # q
    weighted_factor: Floats  # Z


def view_work(n_targets: int, n_root: int, counts: Sequence[int]) -> float:
    """Return the array entries that `view_values` takes."""
    n_points = n_root + counts[1]
    matrices = n_points * (n_points + n_targets) * (_WORK_PER_KERNEL_ENTRY + _WORK_PER_PRODUCT * n_points)
    return matrices + sum(
        count * (_WORK_PER_PLAN + _WORK_PER_PROBE * depth) for depth, count in enumerate(counts)
    )


def view_values(
    view: View, outcomes: Outcomes, index: PointIndex, root: Ints, landed: Ints, tree: PlanTree
) -> list[Floats]:
    """Return what each plan adds to the root's value, level by level. Each outcome has one reading."""
    readings = _given_root(view, outcomes, index, root, landed)
    singles = tree.levels[1].last
    nothing = np.zeros((0, len(singles)))
    state = _LastReadings(
        innovations=(readings.covariance.diagonal() + readings.noise)[singles],
        factor=nothing,
        removable=np.zeros(len(singles)) if readings.kdk is None else readings.kdk.diagonal()[singles],
        weighted_factor=nothing,
    )
    values = [np.zeros(1), _gains(readings, state, singles)]
    for level in tree.levels[2:]:
        state, level_values = _next_level(readings, tree, level, state, values)
        values.append(level_values)
    return values


def _given_root(view: View, outcomes: Outcomes, index: PointIndex, root: Ints, landed: Ints) -> _Readings:
    stop = view.covariance.size if view.slot is None else index.stop(view.slot)
    root = root[outcomes.readings[root, 0] < stop]
    given = Conditioning(view.covariance, outcomes.readings[root, 0], outcomes.noise[root])
    points = outcomes.readings[landed, 0]
    is_used = (landed >= 0) & (points < stop)
    explained = given.whitened_cross(points)
    covariance = (view.covariance.block(points, points) - explained.T @ explained) * np.outer(
        is_used, is_used
    )
    noise = np.where(is_used, outcomes.noise[landed], 1)
    if view.slot is None or view.demand is None:
        return _Readings(covariance, None, noise)
    sites = np.flatnonzero(view.demand)
    targets = index.point(view.slot, sites)
    cross = view.covariance.block(points, targets) - explained.T @ given.whitened_cross(targets)
    cross *= is_used[:, None] * np.sqrt(view.demand[sites])
    return _Readings(covariance, cross @ cross.T, noise)


def _next_level(
    readings: _Readings, tree: PlanTree, level: PlanLevel, before: _LastReadings, values: list[Floats]
) -> tuple[_LastReadings, Floats]:
    """Return the state and the values of a level. The last level's state is left empty."""
    depth = len(values)
    n_kept = len(level.last) if depth < len(tree.levels) - 1 else 0
    n_weighted = 0 if readings.kdk is None else depth - 1
    after = _LastReadings(
        np.empty(n_kept), np.empty((depth - 1, n_kept)), np.empty(n_kept), np.empty((n_weighted, n_kept))
    )
    level_values = np.empty(len(level.last))

    def fill(rows: slice) -> None:
        joined = level.subset(rows)
        entries = tree.levels[depth - 1].last[joined.parent] * len(readings.noise) + joined.last
        state = _joined(readings, before, joined, entries)
        level_values[rows] = values[-1][joined.parent] + _gains(readings, state, joined.last)
        if n_kept:
            for whole, part in zip(after, state, strict=True):
                whole[..., rows] = part

    thread_map(fill, chunks(len(level.last), 1, _CHUNK_PLANS))
    return after, level_values


def _joined(readings: _Readings, before: _LastReadings, level: PlanLevel, entries: Ints) -> _LastReadings:
    """Return the state of the plans (S, a, b). `entries` has the position of each (a, b) in a flat K."""
    a = _LastReadings(*(array.take(level.parent, axis=-1) for array in before))
    b = _LastReadings(*(array.take(level.other, axis=-1) for array in before))
    root_of_innovation = np.sqrt(a.innovations)
    u = (readings.covariance.take(entries) - _dots(a.factor, b.factor)) / root_of_innovation
    b = b._replace(innovations=b.innovations - u * u)
    if readings.kdk is None:
        return b._replace(factor=np.vstack([b.factor, u]))
    shared = (
        readings.kdk.take(entries) - _dots(a.factor, b.weighted_factor) - _dots(a.weighted_factor, b.factor)
    )
    z = shared / root_of_innovation - u * a.removable / (2 * a.innovations)
    return _LastReadings(
        b.innovations, np.vstack([b.factor, u]), b.removable - 2 * u * z, np.vstack([b.weighted_factor, z])
    )


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _gains(readings: _Readings, state: _LastReadings, last: Ints) -> Floats:
    if readings.kdk is None:
        return np.log2(state.innovations / readings.noise[last]) / 2
    return state.removable / state.innovations
