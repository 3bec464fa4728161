"""Fixed sensors at stations whose history ended long ago."""

from collections.abc import Callable

import numpy as np

from csdsl.data.history.stations import closed_sites
from csdsl.data.pools.roster import Roster
from csdsl.data.tables.cells import listing
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Require
from csdsl.runtime.arrays import Bools


def sensors_at_closed_sites(workspace: Workspace, roster: Roster, find_closed: Callable[[], Bools]) -> Bools:
    """Mark the sensors at the sites that `find_closed` marks, and note them.

    The spec brings them back with `reopen`, or with a `require` that names them.
    """
    pool = roster.pool
    if roster.sites is None or pool.reopen:
        return np.zeros(len(roster), dtype=bool)
    closed = find_closed()[roster.sites]
    if closed.any() and not pool.installed:
        closed &= ~_required(workspace, roster)
    if closed.any():
        consequence = "Taken to give no readings" if pool.installed else "Not offered"
        workspace.notes.add(
            f"{consequence}, as their history ended long ago: {listing(roster.sensors[closed])}. "
            f"To use such stations, say `reopen = true` in `{pool.name}`."
        )
    return closed


def closed_in_all_histories(workspace: Workspace) -> Bools:
    """Mark the sites that are closed in every history that knows them."""
    closed_somewhere = np.zeros(len(workspace.sites), dtype=bool)
    open_somewhere = np.zeros(len(workspace.sites), dtype=bool)
    for phenomenon in workspace.spec.phenomena.values():
        for source in phenomenon.histories:
            history = workspace.history(source)
            closed = closed_sites(history)
            closed_somewhere |= closed
            open_somewhere |= ~closed & ~history.missing
    return closed_somewhere & ~open_somewhere


def _required(workspace: Workspace, roster: Roster) -> Bools:
    """Mark the sensors that some `require` names."""
    required = np.zeros(len(roster), dtype=bool)
    for statement in workspace.spec.constraints:
        if isinstance(statement, Require) and statement.selection.pool in (None, roster.pool.name):
            condition = statement.selection.condition
            if condition is None:
                required[:] = True
            else:
                required |= roster.scope.condition(condition)[0]
    return required
