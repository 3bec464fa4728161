"""The pools' landings, joined into the outcomes that objectives see."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.sensors.attributes import noise_deviations, response_chances
from csdsl.compiler.sensors.candidates import Candidates, PoolCandidates
from csdsl.core.linalg.points import PointIndex
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.diagnostics import error
from csdsl.language.ir import Constant, Pool
from csdsl.runtime.arrays import Bools, Floats, Ints, renumbered

# Landings by pool, in place of those that the model has: a fold's forecast, say, or one recorded day.
Version = Mapping[str, LandingDistribution]
OWN_VERSION: Version = {}


class _PoolOutcomes(NamedTuple):
    chances: list[csr_array]  # (the pool's candidates, outcomes), in each version
    readings: Ints  # (outcomes, width): points, padded with -1 on the right
    noise: Floats | None  # the variance of each outcome's readings; None if nothing ever happens
    states_noise: bool


class OutcomeTable:
    """The outcomes of all pools that are possible in any of some versions, with the installed pools last.

    A pool's landings must number their outcomes alike in all versions. `working` marks the sensors of each
    installed pool that may be read.
    """

    def __init__(
        self, cache: BuildCache, candidates: Candidates, working: list[Bools], versions: Sequence[Version]
    ) -> None:
        pools = candidates.pools + candidates.installed
        masks = [np.ones(len(pool_candidates), dtype=bool) for pool_candidates in candidates.pools] + working
        self._parts = [_pool_outcomes(cache, *pair, versions) for pair in zip(pools, masks, strict=True)]
        self._pools = [each.pool for each in pools]
        may_be_given = [pool.installed and not pool.kind.traced for pool in self._pools]
        # All outcomes are padded to the widest, so a few stations' long bundles would swell millions of single ones.
        if all(part.readings.shape[1] == 1 for part in self._parts[: len(candidates.pools)]):
            self._parts = [
                _unbundled(part) if may else part for part, may in zip(self._parts, may_be_given, strict=True)
            ]
        self._n_candidates = candidates.size
        self._readings = _stack_padded([part.readings for part in self._parts])
        by_version = zip(*(part.chances for part in self._parts), strict=True)
        self.chances = [
            csr_array(block_diag(parts, format="csr")) if len(parts) > 1 else parts[0] for parts in by_version
        ]
        self._installed_outcomes: Ints = np.zeros(0, dtype=int)
        if candidates.installed:
            # An installed sensor with a certain outcome needs no row to be drawn from, unless versions differ in it.
            n_rows = [part.chances[0].shape[0] for part in self._parts]
            is_given = self.outcomes().certain & np.repeat(may_be_given, n_rows)
            self._installed_outcomes = self.chances[0][is_given].indices
            self.chances = [chance[~is_given] for chance in self.chances]

    def outcomes(self, site_noise: Floats | None = None, phenomenon: str | None = None) -> Outcomes:
        """Return the outcomes, with the chances of the first version, of any pool that measures the `phenomenon`.

        `site_noise` is the variance of a reading at each site, for pools that state no noise of their own.
        """
        pools = [pool.reading(phenomenon or "") for pool in self._pools]
        noise = np.concatenate(
            [_noise(part, pool, site_noise) for part, pool in zip(self._parts, pools, strict=True)]
        )
        outcomes = Outcomes(
            self.chances[0], self._readings, noise, self._n_candidates, self._installed_outcomes
        )
        is_deaf = [bool(phenomenon and pool.measures and phenomenon not in pool.measures) for pool in pools]
        if not any(is_deaf):
            return outcomes
        return outcomes.without(np.repeat(is_deaf, [len(part.readings) for part in self._parts]))

    def has_same_outcomes(self, other: "OutcomeTable") -> bool:
        """Tell whether the chances of one table may be used with the outcomes of the other."""
        same_noise = np.array_equal(self.outcomes().noise, other.outcomes().noise)
        same_shapes = [part.readings.shape for part in self._parts] == [
            part.readings.shape for part in other._parts
        ]
        return same_noise and same_shapes and np.array_equal(self._readings, other._readings)


def _noise(part: _PoolOutcomes, pool: Pool, site_noise: Floats | None) -> Floats:
    if part.noise is None:
        return np.ones(1)
    if pool.noises and isinstance(pool.noise, Constant):
        return np.full(len(part.noise), float(pool.noise.value) ** 2)
    if part.states_noise or site_noise is None:
        return part.noise
    # An outcome has one noise, so the site of its first reading stands for all.
    return site_noise[PointIndex(len(site_noise)).site(part.readings[:, 0])]


def _unbundled(part: _PoolOutcomes) -> _PoolOutcomes:
    """Return a row and an outcome for each reading of a pool, if all are sure to be taken. Else it stays as it is."""
    chance = part.chances[0]
    if part.noise is None or (chance.data != 1).any():
        return part
    readings = part.readings[chance.indices]
    is_read = readings >= 0
    noise = np.repeat(part.noise[chance.indices], is_read.sum(axis=1))
    chances = [eye_array(len(noise), format="csr")] * len(part.chances)
    return _PoolOutcomes(chances, readings[is_read][:, None], noise, part.states_noise)


def _stack_padded(parts: list[Ints]) -> Ints:
    if len(parts) == 1:
        return parts[0]
    width = max(part.shape[1] for part in parts)
    return np.vstack(
        [np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=-1) for part in parts]
    )


def _pool_outcomes(
    cache: BuildCache, candidates: PoolCandidates, working: Bools, versions: Sequence[Version]
) -> _PoolOutcomes:
    """Apply one pool's chances of response and its noise to its landings."""
    pool = candidates.pool
    if pool.kind.detector or pool.false_alarm:
        message = f"the pool `{pool.name}` holds detectors, which only `detection` can use"
        raise error("unsupported", message, "Use `fixed`, `probabilities`, `traces` or `cells`.", pool.span)
    all_landings = [version.get(pool.name) or cache.landings(pool) for version in versions]
    sensors = candidates.sensors
    responses = response_chances(candidates.roster)[sensors] * working
    # The same readings with another noise are another outcome, so a key stands for a landing and a variance.
    variances, variance_of_sensor = np.unique(noise_deviations(candidates.roster) ** 2, return_inverse=True)
    n_keys = len(all_landings[0].readings) * len(variances)

    def by_key(landings: LandingDistribution) -> csr_array:
        chance = landings.chance if candidates.copies == 1 else landings.chance[candidates.rows]
        row_lengths = np.diff(chance.indptr)
        keys = chance.indices.copy()
        if len(variances) > 1:
            keys = keys.astype(np.int64) * len(variances) + np.repeat(
                variance_of_sensor[sensors], row_lengths
            )
        chances = np.repeat(responses.astype(float), row_lengths)
        chances *= chance.data
        matrix = csr_array((chances, keys, chance.indptr.copy()), (len(candidates), n_keys))
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return matrix

    matrices = [by_key(landings) for landings in all_landings]
    keys, columns = renumbered(np.concatenate([matrix.indices for matrix in matrices]), n_keys)
    if not len(keys):
        # One outcome that never happens, so that no array is empty.
        return _PoolOutcomes(
            [csr_array((len(candidates), 1))] * len(versions), np.zeros((1, 1), int), None, True
        )
    by_version = np.split(columns, np.cumsum([matrix.nnz for matrix in matrices])[:-1])
    chances = [
        csr_array((matrix.data, own_columns, matrix.indptr), (len(candidates), len(keys)))
        for matrix, own_columns in zip(matrices, by_version, strict=True)
    ]
    landing_of_outcome, variance_of_outcome = np.divmod(keys, len(variances))
    readings = all_landings[0].readings[landing_of_outcome]
    return _PoolOutcomes(chances, readings, variances[variance_of_outcome], pool.noise is not None)
