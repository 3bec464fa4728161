"""A pool's earlier probes, as the planner counts them. The audit has its own count, on purpose."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.log_resolver import ResolvedColumn, ResolvedLog, only_sensors
from csdsl.data.logs import Log
from csdsl.data.pools.roster import Roster
from csdsl.data.tables.joins import paired_off
from csdsl.data.workspace import Workspace
from csdsl.runtime.arrays import Bools, Floats, Ints

# The columns in which two files must agree for their rows to be one probe.
_SAME_PROBE = ["owner", "sensor", "unknown_device", "time"]


class PastProbes(NamedTuple):
    """Probes that were made already. An entry is one probe, or a ledger's tally of several that no window reaches."""

    owners: Ints
    sensors: Ints  # -1 where it is not known which of the owner's sensors was probed
    times: Floats  # Unix seconds, or NaN
    counts: Ints  # the probes that the entry stands for
    answers: Ints  # all of those, unless the log shows otherwise and pay goes by answers

    def take(self, which: Bools | Ints) -> PastProbes:
        """Return the probes under this mask, or at these indices."""
        return PastProbes._make(column[which] for column in self)

    def followed_by(self, other: PastProbes) -> PastProbes:
        """Return these probes, and then the others."""
        return PastProbes._make(map(np.concatenate, zip(self, other, strict=True)))


def past_probes(workspace: Workspace, roster: Roster) -> PastProbes:
    """Collect the rows of `past` and `readings` that name the pool's sensors or owners, each probe once."""
    counted: list[tuple[Log, pd.DataFrame]] = []
    for log in workspace.earlier_logs(roster.pool):
        rows = _rows_of_pool(ResolvedLog(log, roster))
        reads_answers = workspace.terms(roster.pool.name).counts_answers
        rows = rows.assign(count=1, answered=log.answered[rows.index] != 0 if reads_answers else True)
        for earlier_log, earlier_rows in counted:
            if log.origin == earlier_log.origin:
                rows = rows[~rows.line.isin(earlier_rows.line)]
            else:
                rows = _without_repeats(rows, earlier_rows)
        counted.append((log, rows))
    if not counted:
        return PastProbes(
            np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0), np.zeros(0, int), np.zeros(0, int)
        )
    probes = pd.concat([rows for _, rows in counted])
    columns = {"owner": int, "sensor": int, "time": float, "count": int, "answered": int}
    return PastProbes._make(probes[name].to_numpy(dtype) for name, dtype in columns.items())


def _rows_of_pool(resolved: ResolvedLog) -> pd.DataFrame:
    """Return a row for each probe of one of the pool's owners.

    A known sensor settles the owner. Failing that, the owner is the one stated, or else the one whose
    id stands in the place of the sensor's.
    """
    log = resolved.log
    device = _device_column(resolved)
    stated = resolved.by_owner
    is_known = device.sensors >= 0
    states_owner = stated.ids != ""
    owners = np.select([is_known, states_owner], [device.owners_of_sensors, stated.owners], device.owners)

    # A row that names only an owner is of that owner's sensor, if they have just one.
    owner_ids = np.where(states_owner, stated.ids, device.ids)
    unknown_devices = np.where(is_known | (device.ids == owner_ids), "", device.ids)
    names_only_owner = ~is_known & (unknown_devices == "")
    sensors = np.where(names_only_owner, only_sensors(resolved.roster, owners), device.sensors)

    rows = pd.DataFrame(
        {
            "owner": owners,
            "sensor": sensors,
            "unknown_device": unknown_devices,
            "time": np.nan if log.times is None else log.times,
            "line": log.lines,
        }
    )
    rows["has_exact_time"] = rows.time.notna() & ~log.rough
    return rows[resolved.may_be_in_pool & (owners >= 0)]


def _device_column(resolved: ResolvedLog) -> ResolvedColumn:
    """Return the column that names the devices. For fixed sensors, a log of sites alone will do."""
    log = resolved.log
    if log.sensor is None and log.owner is None:
        if resolved.roster.sites is not None and log.site is not None:
            return resolved.by_site
        log.table.need("sensor", "owner")  # This raises the error for a missing column.
    return resolved.by_sensor


def _without_repeats(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Drop one row for each of the others that has the same device and the same exact time."""
    is_repeat = paired_off(rows[_SAME_PROBE], others[others.has_exact_time][_SAME_PROBE])
    return rows[~(rows.has_exact_time & is_repeat)]
