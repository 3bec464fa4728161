"""The sensor behind each reading in a log, and what follows from it: the reading's site and its noise."""

from typing import NamedTuple

import numpy as np

from csdsl.data.log_resolver import ResolvedLog, first_sensors, ids_in, only_sensors
from csdsl.data.logs import Log
from csdsl.data.sites import Sites
from csdsl.data.tables.cells import listing, lookup, pick
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Constant, Pool
from csdsl.runtime.arrays import Bools, Floats, Ints


class Senders(NamedTuple):
    """What is known of the sensor of each row of a log."""

    known: Bools  # whether some pool has it
    sites: Ints  # -1 unless it is a fixed sensor
    noise: Floats  # variances
    snaps: Floats  # in metres; NaN unless its pool has a `snap`


class _PoolMatch(NamedTuple):
    """What one pool knows of the sensor of each row."""

    known: Bools
    sites: Ints  # -1 unless it is a fixed sensor
    deviations: Floats  # of the noise; NaN unless the pool states one


def identify_senders(workspace: Workspace, log: Log, noise: float | None, phenomenon: str = "") -> Senders:
    """Match each row with the pool that it names, or else with the pools that have its sensor.

    `noise` is the variance for sensors whose pool states none. If it is None too, their readings are exact.
    """
    pools = workspace.spec.pools
    _refuse_unknown_pools(log, list(pools))
    stated = ids_in(log, log.pool)
    default_noise = np.nan if noise is None else noise
    known = np.zeros(len(log), dtype=bool)
    sites = np.full(len(log), -1)
    variances = np.full(len(log), default_noise)
    snaps = np.full(len(log), np.nan)
    # With one pool, and no noise of the phenomenon's own, even a stranger's row takes the pool's noise.
    takes_strangers = len(pools) == 1 and noise is None
    for name, pool in pools.items():
        match = _match_pool(workspace, log, pool.reading(phenomenon))
        in_pool = (stated == name) | ((stated == "") & (match.known | takes_strangers))
        pool_variances = np.where(np.isnan(match.deviations), default_noise, np.square(match.deviations))
        clashes = in_pool & known & ~np.isclose(pool_variances, variances, equal_nan=True)
        if clashes.any():
            column = log.table.need("sensor", "owner", "id")
            problem = "is in two pools that differ in noise"
            log.table.refuse(clashes, column, problem, "Add a `pool` column.", "ambiguous")
        known |= in_pool & match.known
        sites = np.where(in_pool & (match.sites >= 0), match.sites, sites)
        variances[in_pool] = pool_variances[in_pool]
        if pool.availability and pool.availability.get("snap"):
            snaps[in_pool] = pool.availability.number("snap")
    return Senders(known, sites, np.nan_to_num(variances), snaps)


def _refuse_unknown_pools(log: Log, pools: list[str]) -> None:
    unknown = ~np.isin(ids_in(log, log.pool), ["", *pools])
    if unknown.any():
        hint = f"The pools are {listing(pools)}." if pools else "Declare it, or drop the column."
        log.table.refuse(unknown, log.table.need("pool"), "is no pool", hint, "unknown-id")


def _match_pool(workspace: Workspace, log: Log, pool: Pool) -> _PoolMatch:
    no_sites = np.full(len(log), -1)
    deviations = np.full(len(log), float(pool.noise.value) if isinstance(pool.noise, Constant) else np.nan)
    has_roster = pool.availability or pool.owners
    if not has_roster or (log.sensor is None and log.owner is None):
        return _PoolMatch(np.zeros(len(log), dtype=bool), no_sites, deviations)
    roster = workspace.roster(pool.name)
    resolved = ResolvedLog(log, roster)
    if log.sensor is not None:
        sensors = resolved.by_sensor.sensors
        certain_sensors = sensors
    else:
        # An owner stands for their first sensor, but only the owner of one says where a reading was made.
        sensors = first_sensors(roster, resolved.by_owner.owners)
        certain_sensors = only_sensors(roster, resolved.by_owner.owners)
    if pool.noise and not isinstance(pool.noise, Constant):
        deviations = pick(roster.scope.numbers(pool.noise), sensors, np.nan)
    sites = no_sites if roster.sites is None else pick(roster.sites, certain_sensors, -1)
    return _PoolMatch(sensors >= 0, sites, deviations)


def reading_sites(workspace: Workspace, log: Log, senders: Senders) -> tuple[Ints, Bools]:
    """Return each row's site or -1, and whether the row gives a place at all, if only outside the model.

    A named site comes first, then a fixed sensor's, then the one nearest to the row's position, and
    then the one whose id an unknown sensor has. The steps below go from the last to the first.
    """
    all_sites = workspace.sites
    ids = ids_in(log, log.sensor or log.owner)
    sites = np.where(senders.known, senders.sites, all_sites.index(ids))
    has_place = np.where(senders.known, senders.sites >= 0, lookup(all_sites.declared, ids) >= 0)
    names_site = ids_in(log, log.site) != ""
    if log.coordinates is not None:
        by_position = log.coordinates.known & ~names_site & (senders.sites < 0)
        if by_position.any():
            snaps = np.nan_to_num(senders.snaps, nan=default_snap(all_sites))
            for snap in np.unique(snaps[by_position]):
                sites = np.where(by_position & (snaps == snap), log.sites(all_sites, snap), sites)
        has_place |= by_position
    if names_site.any():
        sites = np.where(names_site, all_sites.locate(log.table, log.table.need("site"), log.site), sites)
    return sites, has_place | names_site


def default_snap(sites: Sites) -> float:
    """Return how far from its site a reading may be without a `snap`: as far as any site is from the next."""
    from scipy.spatial import KDTree

    positions = np.unique(sites.positions(None), axis=0)
    # The nearest neighbour of a site is the site itself.
    distances, _ = KDTree(positions).query(positions, k=2)
    return float(distances[:, 1].max())
