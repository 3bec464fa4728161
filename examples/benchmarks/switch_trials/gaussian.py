"""Trials of the switches of the covariance forms and the Gaussian utilities.

All input is made up, most of it Askey's kernel, (1 - r)^2 up to its range, on a long strip with clustered sites.
A search's value is the share of variance that it removes.
"""

from functools import partial

import numpy as np
from scipy.sparse import eye_array

from csdsl.core.linalg import algebra
from csdsl.core.linalg.conditioning import whitening_matrices
from csdsl.core.linalg.covariance import Kronecker, LowRank
from csdsl.core.linalg.stationary import Stationary
from csdsl.core.linalg.tiled import TiledSymmetric
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Sampling

NEVER = 10**9
NOISE = 0.15


def askey(reach, distances):
    return np.square(np.maximum(1 - distances / reach, 0))


def kernel(n_sites, reach=0.8):
    """Return the kernel over a strip of 5 by 1, whose sites crowd towards one end."""
    positions = np.random.default_rng(n_sites).random((n_sites, 2)) ** [1.5, 1] * [5, 1]
    return Stationary(positions, partial(askey, reach), np.zeros(n_sites))


def cauchy_kernel(n_sites):
    """Return a kernel over the same sites whose entries cost more to compute."""
    positions = kernel(n_sites).positions
    return Stationary(positions, lambda distances: (1 + (distances / 0.3) ** 1.5) ** -0.8, np.zeros(n_sites))


def low_rank(rank, n_sites):
    random = np.random.default_rng(rank)
    return LowRank(random.normal(size=(rank, n_sites)) / rank**0.5, random.random(n_sites))


def utility_of(covariance, n_slots=1, spacing=1, noise=NOISE):
    """Return variance reduction with uneven demand, and an outcome at one point in every `spacing`."""
    size = covariance.size
    readings = np.arange(0, size, spacing)[:, None]
    count = len(readings)
    outcomes = Outcomes(
        eye_array(count, format="csr"), readings, np.full(count, noise), count, np.zeros(0, int)
    )
    demand = np.random.default_rng(1).gamma(2, size=(n_slots, size // n_slots))
    return VarianceReduction(outcomes, covariance, demand, (np.zeros(0, int), np.zeros(0)))


def search(covariance, n_picks, n_scenarios=1, n_slots=1, n_swaps=0, asked=(slice(None),)):
    """Pick greedily, and then swap. With several scenarios, a probe lands at random among 40 points.

    Each step asks for the gains of the outcomes in each slice of `asked`.
    """
    utility = utility_of(covariance, n_slots)
    state = utility.initial_state(Sampling(n_scenarios))
    random = np.random.default_rng(2)
    everything = np.arange(covariance.size)
    probes = {}
    for step in range(n_picks + n_swaps):
        key = step % n_picks
        if key in probes:
            state = state.without(key)
        gains = np.zeros(covariance.size)
        for part in asked:
            gains[part] = state.gains(everything[part], averaged=True)[0]
        offsets = random.integers(40, size=n_scenarios) if n_scenarios > 1 else np.zeros(1, int)
        probes[key] = (gains.argmax() + offsets) % covariance.size
        state.add(key, probes[key])
    return float(utility.values(np.column_stack(list(probes.values()))[:4]).mean())


def searching(build_covariance, *arguments, **options):
    """Return the `prepare` of a trial that times a search, with the building of its covariance."""
    return lambda: lambda: search(build_covariance(), *arguments, **options)


def in_time():
    lags = np.abs(np.arange(14) - np.arange(14)[:, None])
    return Kronecker(0.4**lags, kernel(170))


def scoring(build_covariance, n_scenarios, n_readings):
    """Return the `prepare` of a trial that times the sampled value of many scenarios."""

    def work():
        utility = utility_of(build_covariance())
        landed = np.random.default_rng(3).integers(len(utility.outcomes), size=(n_scenarios, n_readings))
        return float(utility.values(landed, seed=(4,)).mean())

    return lambda: work


def dense_sums():
    def work():
        total = algebra.add(kernel(700), low_rank(90, 700))
        rows = np.random.default_rng(5).integers(700, size=(60, 200))
        return float(sum(total.rows(points).sum() for points in rows))

    return work


def batched_inverse():
    covariance = kernel(450).to_dense()
    points = np.random.default_rng(6).integers(450, size=(2_500, 22))
    return lambda: float(whitening_matrices(covariance, points, np.full(points.shape, NOISE)).sum())


def tile_products(n_vectors):
    tiles = TiledSymmetric(kernel(4_700).strip, np.ones(4_700, np.float32))
    vectors = np.random.default_rng(7).random((n_vectors, 4_700), np.float32)
    return lambda: float(sum(tiles.matmul(vectors).mean() for _ in range(12)))


TRIALS = [
    ("dense sums", {"DENSIFY_POINTS": 0}, dense_sums),
    ("stored kernel", {"CACHED_KERNEL_POINTS": 0}, scoring(partial(cauchy_kernel, 650), 2_000, 24)),
    (
        "transposed factor",
        {"TRANSPOSED_FACTOR_SHARE": NEVER},
        scoring(partial(low_rank, 330, 11_000), 1_000, 12),
    ),
    ("batched inverse", {"BATCHED_INVERSE_MATRICES": NEVER}, batched_inverse),
    ("sparsified map", {"DENSE_SEARCH_SITES": NEVER}, searching(partial(kernel, 12_500, 0.1), 12)),
    ("merged sites", {"COARSE_NEIGHBOURS": NEVER}, searching(partial(kernel, 12_200, 0.6), 3)),
    ("tiles", {"TILE_SIDE": NEVER}, partial(tile_products, 1)),
    ("threaded tiles", {"THREADED_TILE_PRODUCTS": NEVER}, partial(tile_products, 3)),
    ("separate tile vectors", {"SEPARATE_TILE_VECTORS": 0}, partial(tile_products, 3)),
    ("sparse selector", {"SPARSE_SELECTOR_RATIO": NEVER}, searching(partial(kernel, 1_100), 45, 96)),
    ("separate row sums", {"SEPARATE_ROW_SUMS": 0}, searching(partial(low_rank, 40, 23_000), 160)),
    ("all rows at once", {"FETCH_ALL_POINTS": 0}, searching(partial(kernel, 850), 60, 48)),
    ("mixed precision", {"SINGLE_PRECISION_ENTRIES": NEVER}, searching(partial(kernel, 3_700), 60)),
    ("single precision", {"SINGLE_PRECISION_ENTRIES": NEVER}, searching(partial(kernel, 1_100), 45, 96)),
    ("pruned weights", {"PRUNED_WEIGHT_SHARE": 0}, searching(partial(kernel, 1_100), 70, 96)),
    ("horizon", {"HORIZON_CORRELATION": 0}, searching(in_time, 25, 16, 14)),
    (
        "all gains",
        {"ALL_GAINS_SHARE": NEVER},
        searching(partial(kernel, 1_100), 45, 96, asked=(slice(400), slice(400, 800), slice(800, None))),
    ),
    ("all columns", {"ALL_COLUMNS_SHARE": NEVER}, searching(partial(low_rank, 20, 9_000), 12, 100)),
]
