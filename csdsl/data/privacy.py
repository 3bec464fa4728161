"""Which recorded positions lie in their owners' private zones."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from csdsl.arrays import Bools, Ints
from csdsl.data.cells import Labels, labels, lookup, pick
from csdsl.data.columns import POSITION_ROLES, fold, spellings
from csdsl.data.geometry import Coordinates
from csdsl.data.logs import Log
from csdsl.data.roster import sensor_column, sensors_and_owners, table_of
from csdsl.data.table import Table
from csdsl.data.terms import read_terms
from csdsl.ir.nodes import Circle, Pool, Region, Spec

if TYPE_CHECKING:
    from csdsl.data.workspace import Workspace


def pools_with_zones(spec: Spec) -> list[Pool]:
    zoned = {
        c.pool for c in spec.contracts if any(isinstance(clause, Circle | Region) for clause in c.clauses)
    }
    return [pool for pool in spec.pools.values() if pool.name in zoned]


def private_places(workspace: Workspace, pool: Pool, owners: Labels, places: Coordinates) -> Bools:
    """A zone that may apply does; and all places are private for an owner whose zone is blank."""
    private = np.zeros(len(owners.codes), dtype=bool)
    for term in read_terms(workspace, pool, owners.names, only=Circle | Region).clauses:
        rows = np.flatnonzero((term.binds | term.doubtful)[owners.codes])
        private[rows] |= term.blank[owners.codes[rows]] | term.inside(owners.codes[rows], places[rows])
    return private


def private_lines(workspace: Workspace, pool: Pool, traces: Table) -> Ints:
    """The lines of a pool's traces that hold a private fix, or one that names nobody."""
    named = traces.labels(sensor_column(traces), blanks=True).codes >= 0
    rows = traces.take(named)
    sensors, owners = sensors_and_owners(rows)
    private = ~named
    by_row = Labels(owners.codes[sensors.codes], owners.names)
    private[named] = private_places(workspace, pool, by_row, rows.coordinates())
    return _dropped(traces, private)


def copied_lines(workspace: Workspace, table: Table) -> Ints:
    """The lines of any other table that hold a private fix: by whom they name, else by their position."""
    places, private = table.coordinates(), np.zeros(len(table), dtype=bool)
    columns = filter(None, (table.find("owner"), table.find("sensor") or table.find("id")))
    names = [table.labels(column, blanks=True) for column in columns]
    for pool in pools_with_zones(workspace.spec):
        if not pool.availability or pool.availability.name not in ("traces", "probabilities"):
            continue
        roster, owners = workspace.roster(pool.name), np.full(len(table), -1)
        for codes, ids in names:
            found = lookup(roster.owners, ids)
            found = np.where(found >= 0, found, pick(roster.owner_of, roster.index(ids), -1))
            owners = np.where(owners >= 0, owners, pick(found, codes, -1))
        if places.degrees and (named := (owners >= 0) & places.known).any():
            whose = Labels(owners[named], roster.owners)
            private[named] |= private_places(workspace, pool, whose, places[named])
        if pool.availability.name == "traces" and (owners < 0).any():
            traces = workspace.table(workspace.root(table_of(pool.availability)))
            fixes = traces.coordinates()[np.isin(traces.lines, private_lines(workspace, pool, traces))]
            private |= (owners < 0) & np.isin(_spots(places), _spots(fixes))
    return _dropped(table, private & places.known)


def _spots(places: Coordinates) -> np.ndarray:
    """Each position as one number, to about a metre."""
    east, north = places.values.round(5).T
    return east + 1j * north


def _dropped(table: Table, private: Bools) -> Ints:
    if private.any():
        table.notes.add(f"{table.name}: {private.sum():,} fixes are dropped for their owners' private zones.")
    return table.lines[private]


def hide(table: Table, traces: Table, lines: Ints) -> Table:
    """A table of the same file as `traces`, with every position on these lines blank."""
    names = spellings(*POSITION_ROLES, "site")
    columns = {place for place, name in enumerate(table.columns) if fold(name) in names}
    columns |= {traces.place(name) for name in (traces.position_columns() or ())[:2]} | table.private_columns
    private = np.isin(table.sheet.lines, lines) | table.hidden
    return replace(table, private=private, private_columns=frozenset(columns))


def private_readings(workspace: Workspace, log: Log) -> Bools:
    """The rows of a log that lie in the zone of the owner whom they name, or whose sensor they name."""
    private = np.zeros(len(log), dtype=bool)
    if log.coordinates is None or (log.owner is None and log.sensor is None):
        return private
    for pool in pools_with_zones(workspace.spec):
        who = np.full(len(log), "", dtype=object) if log.owner is None else log.owner.text()
        if log.sensor is not None:
            theirs = log.sensor.names
            if pool.availability:
                roster = workspace.roster(pool.name)
                theirs = pick(roster.owners[roster.owner_of], roster.index(theirs), "")
            who = np.where(who == "", pick(theirs, log.sensor.codes, ""), who)
        stated = np.full(len(log), "") if log.pool is None else log.pool.text()
        rows = (who != "") & log.coordinates.known & ((stated == "") | (stated == pool.name))
        if log.pool is None and pool.availability:
            rows &= (lookup(workspace.roster(pool.name).owners, who) >= 0) | (len(workspace.spec.pools) == 1)
        private[rows] |= private_places(workspace, pool, labels(who[rows]), log.coordinates[rows])
    if private.any():
        workspace.notes.add(f"{log.table.name}: {private.sum():,} readings in private zones are not used.")
    return private
