"""A log's rows as readings: where, when, what and how noisy."""

from dataclasses import dataclass

import numpy as np

from csdsl.arrays import Floats, Ints
from csdsl.data.cells import listing, lookup, pick
from csdsl.data.logs import Log
from csdsl.data.workspace import Workspace
from csdsl.ir.nodes import Constant


@dataclass(frozen=True)
class Readings:
    sites: Ints
    times: Floats  # NaN when the log has none
    values: Floats  # NaN when the log has none
    noise: Floats  # variances

    def __len__(self) -> int:
        return len(self.sites)

    def __getitem__(self, rows: np.ndarray) -> "Readings":
        return Readings(*(part[rows] for part in vars(self).values()))

    def __add__(self, other: "Readings") -> "Readings":
        return Readings(*map(np.append, vars(self).values(), vars(other).values()))


NO_READINGS = Readings(np.empty(0, int), np.empty(0), np.empty(0), np.empty(0))


def read_readings(workspace: Workspace, log: Log, noise: float | None) -> Readings:
    """The answered rows of the model's slots and before. `noise` is the phenomenon's variance."""
    if not len(log):
        return NO_READINGS
    table, clock, blank = log.table, workspace.clock, np.full(len(log), np.nan)
    answered = np.ones(len(log), bool) if log.values is None else ~np.isnan(log.values)
    own_sites, own_noise, snaps = _from_pools(workspace, log, np.nan if noise is None else noise)
    placed = np.zeros(len(log), bool) if log.site is None else log.site.codes >= 0
    if log.coordinates is not None:
        placed |= log.coordinates.known
        snaps = np.where(np.isnan(snaps), _reach(workspace), snaps)
    sites = own_sites
    for snap in np.unique(snaps[placed]):
        rows = placed & (np.isnan(snaps) | (snaps == snap))
        sites = np.where(rows, log.sites(workspace.sites, snap), sites)
    column = table.need("sensor", "owner", "id", "site", "lat", "x")
    hint = "Give the row a `site`, or `lat` and `lon`, or name a fixed sensor."
    if (lost := answered & ~placed & (sites < 0)).any():
        lost &= lookup(workspace.sites.declared, table.text(column, blanks=True)) < 0
        table.refuse(lost, column, "does not say where the reading was made", hint, "unknown-id")
    if astray := int((answered & (sites < 0)).sum()):
        workspace.notes.add(f"{table.name}: {astray:,} readings lie at no site of the model, and go unused.")
    answered &= sites >= 0
    hint = "Give the phenomenon or the sensor's pool a `noise`, if only 0."
    table.refuse(answered & np.isnan(own_noise), column, "gives a reading of unknown noise", hint, "missing")
    times = blank if log.times is None else log.times
    if clock.starts is not None and clock.slots == 1:
        times = np.where(np.isnan(times), clock.starts[0], times)
    if clock.starts is not None:
        if (undated := answered & np.isnan(times)).any():
            table.refuse(undated, table.need("time"), "holds no time", "With `time`, each reading needs one.")
        if late := int((later := answered & (clock.slot(np.nan_to_num(times)) >= clock.slots)).sum()):
            workspace.notes.add(f"{table.name}: {late:,} readings come after the last slot, and go unused.")
        answered &= ~later
    return Readings(sites, times, blank if log.values is None else log.values, own_noise)[answered]


def _reach(workspace: Workspace) -> float:
    """How far from its site a reading may be without a `snap`: as far as any site is from the next."""
    from scipy.spatial import KDTree

    positions = np.unique(workspace.sites.positions(None), axis=0)
    return float(KDTree(positions).query(positions, k=2)[0][:, 1].max())


def _from_pools(workspace: Workspace, log: Log, noise: float) -> tuple[Ints, Floats, Floats]:
    """What each row's sensor settles: its site (or -1), its noise variance and its pool's `snap` (or NaN)."""
    table, pools, who = log.table, workspace.spec.pools, log.sensor or log.owner
    names = np.full(len(log), "", object) if who is None else who.text()
    stated = np.full(len(log), "", object) if log.pool is None else log.pool.text()
    if (strange := (stated != "") & ~np.isin(stated, list(pools))).any():
        hint = f"The pools are {listing(list(pools))}." if pools else "Declare it, or drop the column."
        table.refuse(strange, table.need("pool"), "is no pool", hint, "unknown-id")
    sites, variances = workspace.sites.index(names), np.full(len(log), noise)
    snaps, taken = np.full(len(log), np.nan), np.zeros(len(log), bool)
    for name, pool in pools.items():
        sensors, fixed, deviations = np.full(len(log), -1), np.full(len(log), -1), np.full(len(log), np.nan)
        if who is not None and (pool.availability or pool.owners):
            roster = workspace.roster(name)
            sensors = lookup(roster.sensors, names)
            if log.sensor is None:
                firsts = np.unique(roster.owner_of, return_index=True)[1]
                sensors = pick(firsts, lookup(roster.owners, names), -1)
                lone = pick(np.bincount(roster.owner_of)[roster.owner_of] == 1, sensors, False)
            if roster.sites is not None:
                fixed = pick(roster.sites, sensors if log.sensor else np.where(lone, sensors, -1), -1)
            if pool.noise and not isinstance(pool.noise, Constant):
                deviations = pick(roster.scope.numbers(pool.noise), sensors, np.nan)
        if isinstance(pool.noise, Constant):
            deviations[:] = float(pool.noise.value)
        theirs = np.where(np.isnan(deviations), noise, np.square(deviations))
        # A row that names no sensor is the only pool's when the phenomenon has no noise of its own.
        only = len(pools) == 1 and np.isnan(noise)
        mine = (stated == name) | ((stated == "") & ((sensors >= 0) | only))
        if (clash := mine & taken & ~np.isclose(theirs, variances, equal_nan=True)).any():
            problem = "is a sensor of two pools that differ in noise"
            table.refuse(
                clash, table.need("sensor", "owner", "id"), problem, "Add a `pool` column.", "ambiguous"
            )
        sites = np.where(mine & (sensors >= 0) & ~(taken & (fixed < 0)), fixed, sites)
        variances[mine], taken = theirs[mine], taken | mine
        if pool.availability and pool.availability.get("snap"):
            snaps[mine] = pool.availability.number("snap")
    return sites, variances, snaps
