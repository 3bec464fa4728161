"""What a map may not show, because it was made from the traces or readings of very few owners."""

import numpy as np

from csdsl.compiler.sensors.recording import Recording
from csdsl.data.fixes import traces_of
from csdsl.data.log_resolver import ResolvedColumn
from csdsl.data.pools.roster import Roster
from csdsl.data.privacy.rules import pools_with_contracts
from csdsl.data.tables.cells import Labels
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.demand import Demand
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Expr, Pool, Spec
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools, Ints

# The fewest moving owners who must have been at a site for anything of theirs to show there.
VISITORS = 3
# The fewest moving owners who may shape a map.
CROWD = 5


def few_traces(workspace: Workspace) -> bool:
    """Tell whether so few owners have traces that sites or demand made from them would draw their routes."""
    traced = [pool for pool in workspace.spec.pools.values() if traces_of(pool)]
    if not traced:
        return False
    # An owner who has not consented adds nothing to a map, and so hides nobody in it.
    n_consenting = sum(np.count_nonzero(~workspace.terms(pool.name).unwilling) for pool in traced)
    return bool(n_consenting < CROWD)


def few_logged(workspace: Workspace, log: object = None) -> bool:
    """Tell whether some moving owners, but few, gave the phenomena's `readings` and those in `log`.

    The uncertainty dips where a reading was taken, so its map would show where these owners were.
    """
    # The sensors of a pool that lists only its owners may be anywhere.
    moving = [
        pool
        for pool in workspace.spec.pools.values()
        if pool.kind.moves or (pool.owners and not pool.availability)
    ]
    if not moving:
        return False
    sources = [log, *(phenomenon.readings for phenomenon in workspace.spec.phenomena.values())]
    logs = [workspace.log(source, "the readings") for source in sources if source is not None]
    columns = [column for one in logs for column in (one.sensor, one.owner) if column is not None]
    if not any(len(column.names) for column in columns):
        return False
    owners: set[str] = set()
    for pool in moving:
        roster = workspace.roster(pool.name)
        is_counted = _named_owners(roster, columns) & ~workspace.terms(pool.name).unwilling
        owners.update(roster.owners[is_counted])
    return 0 < len(owners) < CROWD


def hidden_sites(workspace: Workspace) -> Bools:
    """Mark the sites that exist only because a few owners under contract went there."""
    by_declaration = [
        np.full(len(table), _made_from_traces(workspace, workspace.spec.sites[name].table))
        for name, table in workspace.sites.tables.items()
    ]
    from_traces = np.concatenate(by_declaration)
    if not from_traces.any():
        return from_traces
    return from_traces & (_visitor_counts(workspace) < VISITORS)


def shows_degrees(workspace: Workspace) -> bool:
    """Tell whether a map may say where on the globe it lies.

    It may not if there are owners or contracts, or if single fixes of moving sensors may show in its sites or demand.
    """
    spec = workspace.spec
    pools = spec.pools.values()
    if spec.contracts or any(pool.owners for pool in pools):
        return False
    expressions = [sites.table for sites in spec.sites.values()] + (
        [spec.goal.objective] if spec.goal else []
    )
    shows_rows = any(_rows_shown(part) for expr in expressions for part in walk(expr))
    return not (shows_rows and any(pool.kind.moves for pool in pools))


def is_personal(spec: Spec, pool: Pool) -> bool:
    """Tell whether the places of a pool's sensors may be those of people: it moves, or has owners or contracts."""
    return pool.kind.moves or pool.owners is not None or pool in pools_with_contracts(spec)


def hidden_demand(workspace: Workspace, objective: Expr) -> Bools:
    """Mark the sites whose demand would show where a few owners under contract went."""
    if _made_from_traces(workspace, objective):
        return _visitor_counts(workspace) < VISITORS
    return np.zeros(len(workspace.sites), dtype=bool)


def _named_owners(roster: Roster, columns: list[Labels]) -> Bools:
    """Mark the owners whose own id, or that of one of their sensors, is in any of these columns."""
    is_named = np.zeros(len(roster.owners), dtype=bool)
    for column in columns:
        resolved = ResolvedColumn(column, roster)
        for owners in (resolved.owners, resolved.owners_of_sensors):
            is_named[owners[owners >= 0]] = True
    return is_named


def _made_from_traces(workspace: Workspace, expr: Expr) -> bool:
    """Tell whether a grid or a demand in the expression may show the fixes of owners under contract."""
    if not any(map(traces_of, pools_with_contracts(workspace.spec))):
        return False
    for rows in filter(None, map(_rows_shown, walk(expr))):
        # A table that names sensors or owners may be a copy of the traces.
        if workspace.is_traces(rows) or workspace.table(rows).find("owner", "sensor"):
            return True
    return False


def _rows_shown(expr: Expr) -> Expr | None:
    """Return the table whose single positions show in a grid or a demand, if `expr` is one and has one."""
    if not isinstance(expr, Call):
        return None
    entry = expr.entry
    if isinstance(entry, Demand) and entry.from_positions:
        return expr.arguments["table"]
    # An area shows only its outline, and so does a grid that fills one.
    if isinstance(entry, DataBuiltin) and entry.laid_over and expr.type is not Type.AREA:
        over = expr.arguments[entry.laid_over]
        return None if over.type is Type.AREA else over
    return None


def _visitor_counts(workspace: Workspace) -> Ints:
    """Count the different owners who have a fix at each site. One owner may be in several pools."""
    visits: set[tuple[str, int]] = set()
    for pool in filter(traces_of, workspace.spec.pools.values()):
        roster = workspace.roster(pool.name)
        traces = Recording.of(workspace, pool).holds
        pairs = np.unique(np.column_stack([roster.owner_of[traces.sensors], traces.sites]), axis=0)
        visits |= {(roster.owners[owner], site) for owner, site in pairs.tolist() if site >= 0}
    sites = np.array([site for _, site in visits], dtype=int)
    return np.bincount(sites, minlength=len(workspace.sites))
