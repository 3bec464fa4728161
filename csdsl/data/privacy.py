"""Which recorded positions lie in their owners' private zones."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from csdsl.arrays import Bools
from csdsl.data.cells import Labels, labels, pick
from csdsl.data.geometry import Coordinates
from csdsl.data.logs import Log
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
    """A zone that may apply does; and all places are private for an owner whose zone, or name, is blank."""
    private = owners.codes < 0
    for term in read_terms(workspace, pool, owners.names, only=Circle | Region).clauses:
        rows = np.flatnonzero(pick(term.binds | term.doubtful, owners.codes, False))
        private[rows] |= term.blank[owners.codes[rows]] | term.inside(owners.codes[rows], places[rows])
    return private


def private_readings(workspace: Workspace, log: Log) -> Bools:
    """The rows of a log whose position is in the zone of the owner that they name, or whose sensor they name."""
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
            rows &= np.isin(who, workspace.roster(pool.name).owners) | (len(workspace.spec.pools) == 1)
        private[rows] |= private_places(workspace, pool, labels(who[rows]), log.coordinates[rows])
    if private.any():
        workspace.notes.add(f"{log.table.name}: {private.sum():,} readings in private zones are not used.")
    return private
