"""How much each site matters in each slot, and the builders of the demands other than `trips`."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.sensors.schedule import Schedule, schedule_events, schedule_levels
from csdsl.data.formats.size_limits import check_size
from csdsl.data.gridded import cells_at
from csdsl.data.tables.cells import pick, quote
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, Diagnostic, error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Expr
from csdsl.runtime.arrays import Floats, Ints

# In bandwidths: how far an event counts. There a Gaussian is down to 1.5e-8 of its peak.
_CUTOFF = 6
# The pairs of an event and a site that are in memory at once.
_PAIRS_AT_ONCE = 1 << 21


class NoDemand(CsdslError):
    """Nothing is wanted in the model's slots. That is a mistake in a plan, and a quiet hour in a campaign."""


def weights(workspace: Workspace, expr: Expr | None) -> Floats:
    """Return the mean demand as (slots, sites), in the user's own units. It is 1 if `expr` is None.

    It is never negative, and not all zero.
    """
    shape = (workspace.clock.slots, len(workspace.sites))
    check_size(shape[0] * shape[1], "the demand", expr.span if expr else None)
    if expr is None:
        return np.ones(shape)
    demand = np.broadcast_to(_mean_demand(workspace, expr), shape).astype(float)
    is_negative = (demand < 0).any(axis=0)
    if is_negative.any():
        site = workspace.sites.ids[is_negative.argmax()]
        raise error("bad-value", f"the demand at {quote(site)} is negative", "Use 0 or more.", expr.span)
    if not demand.any():
        hint = "Give at least one site a positive demand, or leave `demand` out to weigh all alike."
        raise NoDemand(Diagnostic("bad-value", "the demand is 0 at every site", hint, expr.span))
    return demand


def _mean_demand(workspace: Workspace, expr: Expr) -> Floats:
    """Evaluate a built-in, a table or a formula, to an array that broadcasts to (slots, sites)."""
    if isinstance(expr, Call) and expr.type is Type.DEMAND:
        build = expr.entry.load(expr.entry.builder, expr.span)
        return np.asarray(build(workspace, expr))
    if expr.type is Type.TABLE:
        return _from_table(workspace, workspace.table(expr).filled())
    return _from_formula(workspace, expr)


def _from_formula(workspace: Workspace, expr: Expr) -> Floats:
    demand = workspace.site_scope(elsewhere=0.0).numbers(expr)
    has_several_declarations = len(workspace.sites.tables) > 1
    if has_several_declarations and np.isnan(workspace.site_scope().numbers(expr, blanks=True)).any():
        workspace.notes.add(f"{expr.span}: a column of one `sites` counts as 0 at the sites of another.")
    return demand


def _from_raster(workspace: Workspace, table: Table) -> Floats:
    assert table.sheet.raster is not None
    cells = cells_at(table, workspace.sites.located(table.span))
    if n_blank := int((cells < 0).sum()):
        workspace.notes.add(f"{table.name} has no value at {n_blank:,} sites, whose demand is 0.")
    return pick(table.numbers(table.sheet.raster.column), cells, 0.0)


def _from_table(workspace: Workspace, table: Table) -> Floats:
    if table.sheet.raster:
        return _from_raster(workspace, table)
    site_column = table.need("site", "id")
    value_column = _demand_column(table, site_column)
    sites = workspace.sites.locate(table, site_column)
    schedule = schedule_levels(table, workspace.clock)
    table.refuse_repeats(site_column, schedule.time_of_row)
    if n_unlisted := len(workspace.sites) - len(np.unique(sites[sites >= 0])):
        workspace.notes.add(f"{table.name} has no row for {n_unlisted:,} sites, whose demand is 0.")
    return _sum_by_slot(schedule, sites, table.numbers(value_column, low=0), len(workspace.sites))


def _demand_column(table: Table, site_column: str) -> str:
    if not table.find("value"):
        for name in ("demand", "weight"):
            if table.has(name):
                return table.column(name)
    return table.value_column(site_column, table.find("time"))


def _sum_by_slot(schedule: Schedule, sites: Ints, values: Floats, n_sites: int) -> Floats:
    """Add up the rows' values with their weights in each slot, to (slots, sites)."""
    at_site = sites >= 0
    times = schedule.time_of_row[at_site]
    by_time = csr_array((values[at_site], (times, sites[at_site])), (schedule.n_times, n_sites))
    return (schedule.weights.T @ by_time).toarray()


def row_counts(table: Table, *roles: str) -> Floats:
    """Return how much each row counts: the column of the first of these roles that there is, else 1."""
    column = table.find(*roles)
    return table.numbers(column, low=0) if column else np.ones(len(table))


def build_uniform(workspace: Workspace, call: Call) -> Floats:
    """Give every site a demand of 1."""
    return np.ones(1)


def build_poisson(workspace: Workspace, call: Call) -> Floats:
    """Return the mean number of queries, which is all that the objectives use."""
    return _mean_demand(workspace, call.arguments["mean"])


def build_routes(workspace: Workspace, call: Call) -> Floats:
    """Count each route once at each of its sites, even if it passes twice."""
    table = workspace.table(call.arguments["table"]).filled()
    routes = table.labels(table.need("route")).codes
    sites = workspace.sites.locate(table, table.need("site", "id"))
    counts = row_counts(table, "value", "trips")
    schedule = schedule_events(table, workspace.clock)
    visits = np.column_stack([routes, sites, schedule.time_of_row])
    _, first_visits = np.unique(visits, axis=0, return_index=True)
    schedule = schedule._replace(time_of_row=schedule.time_of_row[first_visits])
    return _sum_by_slot(schedule, sites[first_visits], counts[first_visits], len(workspace.sites))


def build_points(workspace: Workspace, call: Call) -> Floats:
    """Smooth located events onto the sites. Each event peaks at its `value`, or at 1."""
    places = workspace.places(call.arguments["table"])
    table = workspace.events(call.arguments["table"])
    table = table.take(table.coordinates().known)
    peaks = row_counts(table, "value")
    shares = schedule_events(table, workspace.clock).by_row()
    sites = workspace.sites.located(call.span)
    places = workspace.sites.brought(places, "these points", call.span)
    in_a_slot = np.diff(shares.indptr) > 0
    events = places[in_a_slot].positions()
    return _smooth(events, peaks[in_a_slot], shares[in_a_slot], sites.positions(), call.number("bandwidth"))


def _smooth(events: Floats, peaks: Floats, shares: csr_array, sites: Floats, bandwidth: float) -> Floats:
    """Return a Gaussian kernel density that is not normalized, as (slots, sites).

        density(t, s) = sum over events e of shares(e, t) peaks(e) exp(-|e - s|^2 / (2 bandwidth^2))

    `events` and `sites` hold one position in each row, in metres, and `shares` is (events, slots).
    """
    from scipy.spatial import KDTree

    radius = _CUTOFF * bandwidth
    site_tree = KDTree(sites)
    pairs_so_far = np.cumsum(site_tree.query_ball_point(events, radius, return_length=True))
    chunk_starts = np.flatnonzero(np.diff(pairs_so_far // _PAIRS_AT_ONCE, prepend=-1))
    density = np.zeros((shares.shape[1], len(sites)))
    for start, stop in pairwise([*chunk_starts, len(events)]):
        pairs = KDTree(events[start:stop]).sparse_distance_matrix(site_tree, radius, output_type="ndarray")
        event, site, distance = pairs["i"], pairs["j"], pairs["v"]
        heights = peaks[start:stop][event] * np.exp(-0.5 * (distance / bandwidth) ** 2)
        by_event = csr_array((heights, (event, site)), (stop - start, len(sites)))
        density += (shares[start:stop].T @ by_event).toarray()
    return density
