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
from csdsl.data.roster import sensor_column, sensors_and_owners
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
    if private.any():
        traces.notes.add(
            f"{traces.name}: {private.sum():,} fixes are dropped for their owners' private zones."
        )
    return traces.lines[private]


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
