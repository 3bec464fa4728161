"""Location uncertainty: how many bits a probe leaves unknown about where its sensor is."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.sensors.fleet import is_smooth
from csdsl.compiler.sensors.landings import plain_landings
from csdsl.core.linalg.points import PointIndex
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Floats


def location_bits(workspace: Workspace, pool: Pool, landings: Callable[[], LandingDistribution]) -> Floats:
    """Return, for each row of the pool's landings, the entropy of the site given that there is a reading.

    With p(s) the chance of site s and q = p / sum(p), that is -sum of q(s) log2 q(s). A row whose
    outcomes hold several readings gets the least entropy of its first, second, ... reading. A row that
    gives no reading gets 0.

    Pooling spreads a sensor's chances, but hides nobody who is always in one place. So for pooled traces the
    entropy is the lesser of that of the chances and that of the plain shares.
    """
    if pool.kind.detector:
        message = "a detector reads its whole footprint, so it has no location uncertainty"
        raise error("unsupported", message, "Leave that clause out for this pool.", pool.span)
    if pool.every:
        message = "a device that reads as it drives shows its whole path, so it has no location uncertainty"
        raise error("unsupported", message, "Leave that clause out, or say `reads = always`.", pool.span)
    bits = entropies(landings(), len(workspace.sites))
    if not is_smooth(pool):
        return bits
    plain = workspace.cached(("plain landings", pool.name), lambda: plain_landings(workspace, pool))
    return np.minimum(bits, entropies(plain, len(workspace.sites)))


def entropies(landings: LandingDistribution, n_sites: int) -> Floats:
    """Return the entropy of each row, as `location_bits` defines it for plain shares."""
    n_rows, n_outcomes = landings.chance.shape
    least = np.full(n_rows, np.inf)
    for points in landings.readings.T:
        outcomes = np.flatnonzero(points >= 0)
        sites = PointIndex(n_sites).site(points[outcomes])
        site_of_outcome = csr_array((np.ones(len(outcomes)), (outcomes, sites)), (n_outcomes, n_sites))
        chances = landings.chance @ site_of_outcome
        totals = chances.sum(axis=1)
        entries = chances.tocoo()
        shares = entries.data / totals[entries.row]  # A product of sparse matrices stores no zero.
        bits = np.bincount(entries.row, -shares * np.log2(shares), n_rows)
        least = np.where(totals > 0, np.minimum(least, bits), least)
    return np.where(least < np.inf, least, 0)


def probe_bits(
    workspace: Workspace, name: str, bits: Floats, sensors: object, times: Floats | None
) -> Floats:
    """Return the location uncertainty of probes of the pool `name`; NaN for a probe that is no candidate.

    `bits` are the pool's `location_bits`. `sensors` holds the probes' sensor ids, and `times` their Unix times.
    """
    pool = workspace.spec.pools[name]
    clock = workspace.clock
    numbers = workspace.roster(name).index(sensors)
    n_slots = 1 if pool.mounted else clock.slots
    slots = np.zeros_like(numbers) if n_slots == 1 or times is None else clock.slot(np.nan_to_num(times))
    is_candidate = (numbers >= 0) & (slots >= 0) & (slots < n_slots)
    rows = np.where(is_candidate, numbers * n_slots + slots, 0)
    return np.where(is_candidate, bits[rows], np.nan)
