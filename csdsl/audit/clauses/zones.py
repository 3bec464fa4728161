"""Private zones. No message says where a zone or a reading is.

An array of `places` has the shape (n, 2): longitude and latitude in degrees, or NaN where they are not known.
"""

import numpy as np

from csdsl.audit.clauses.result import ClauseResult, same_message
from csdsl.audit.context import AuditContext
from csdsl.audit.probes import Probes
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT, METRES_PER_DEGREE
from csdsl.data.geo.slips import FAR, NEAR, unslipped
from csdsl.data.pools.terms import Term
from csdsl.data.pools.zones import is_personal
from csdsl.data.tables.cells import pick
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.availability import Availability
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks

# Only a place this many degrees from a zone's centre is tested for slips. The half is a margin.
_DISTANT = NEAR / METRES_PER_DEGREE / 2
# The margins of the two bounds that settle most places without trigonometry.
_SURELY_INSIDE = 0.99  # of the squared radius
_SURELY_OUTSIDE = 2  # radii to the north or south
_TEMPORARIES_PER_PLACE = 16

_NO_PLACE = "a latitude and longitude, or a site with them, is missing"
_SLIPPED = (
    "a position lies far from the zone, as if either had lost a sign or had latitude and longitude swapped"
)


def check_zone(probes: Probes, term: Term) -> ClauseResult:
    """Find the probes of fixed sensors that stand in the zone, and the positions that are logged in it."""
    context = probes.context
    kind = context.pool.kind
    bound = probes.bound_by(term) & probes.audited
    owners = probes.owner[bound]
    rows = probes.rows[bound]
    places = _logged_places(context, rows)
    has_reading = _may_have_reading(context, rows)
    inside, distant = _locate(term, owners, places)
    unplaced = np.isnan(places[:, 0])
    unplaced[distant] = (places[distant] == 0).any(axis=1)  # A receiver with no fix writes 0.
    slipped = _may_have_slipped(term, owners, places, distant & ~unplaced)

    broken = np.zeros_like(bound)
    unchecked = np.zeros_like(bound)
    message = "a position was logged inside the private zone"
    if kind.fixed:
        sites = context.roster.sites
        assert sites is not None
        sensor_places = _site_places(context.workspace, pick(sites, probes.sensor[bound], -1))
        stands_inside, _ = _locate(term, owners, sensor_places)
        has_no_site = np.isnan(sensor_places[:, 0])
        slipped &= has_no_site
        broken[bound] = inside | stands_inside
        unchecked[bound] = (unplaced & has_no_site) | slipped
        message = "a fixed sensor inside the private zone is probed"
    elif context.is_plan and _is_silenced_in_zones(kind):
        # A position in a plan is personal only if the sensor moves. Otherwise it is that of a square.
        broken[bound] = inside & kind.moves
    else:
        broken[bound] = inside
        unchecked[bound] = (unplaced & has_reading) | slipped
    if context.log is not None and context.log.is_ledger:
        broken[bound] |= context.log.breached[rows]
    return ClauseResult(broken, same_message(message), unchecked, _why_unchecked(unchecked, slipped))


def _is_silenced_in_zones(kind: Availability) -> bool:
    """Tell whether a planned probe keeps a zone by giving no reading there. Any other must show its place."""
    return kind.moves or kind.squares or kind.detector


def _why_unchecked(unchecked: Bools, slipped: Bools) -> str:
    if not slipped.any():
        return _NO_PLACE
    return _SLIPPED if slipped.sum() == unchecked.sum() else f"{_NO_PLACE}, or {_SLIPPED}"


def _logged_places(context: AuditContext, rows: Ints) -> Floats:
    """Return where these rows were read, by their position or else by their site."""
    log = context.log
    workspace = context.workspace
    places = np.full((len(rows), 2), np.nan)
    if log is None:
        return places
    if log.coordinates and log.coordinates.system:
        places = log.coordinates[rows].in_degrees().values
    if log.site is None:
        return places
    has_no_fix = (places == 0).all(axis=1)
    by_site = np.isnan(places[:, 0]) | (has_no_fix & (log.site.codes[rows] >= 0))
    if by_site.any() and workspace.spec.sites:
        sites = pick(workspace.sites.index(log.site.names), log.site.codes[rows[by_site]], -1)
        places[by_site] = _site_places(workspace, sites)
    return places


def _may_have_reading(context: AuditContext, rows: Ints) -> Bools:
    """Mark all of these rows but those with a blank `value`, which alone shows that there was no reading."""
    values = None if context.log is None else context.log.values
    if values is None or not np.isnan(values).any():
        return np.ones(len(rows), dtype=bool)
    return ~np.isnan(values)[rows]


def _site_places(workspace: Workspace, sites: Ints) -> Floats:
    """Return the places of these sites, with NaN for the site -1 and for sites that are not on the globe."""
    places = np.full((len(sites), 2), np.nan)
    is_site = sites >= 0
    coordinates = workspace.sites.coordinates if is_site.any() else None
    if coordinates and coordinates.system:
        places[is_site] = coordinates[sites[is_site]].in_degrees().values
    return places


def _locate(term: Term, owners: Ints, places: Floats) -> tuple[Bools, Bools]:
    """Tell which places lie in their owners' zones, and which lie outside and are `_DISTANT` from the centre.

    In degrees, the distance d on the globe obeys |dlat| <= d <= sqrt(dlat^2 + dlon^2). Only the places that
    these two bounds leave undecided for a circle get the exact test. For a region, all do.
    """
    lon, lat = places.T
    centre_lon, centre_lat = np.ascontiguousarray(term.centres().values.T)
    radii = term.values["radius"] / METRES_PER_DEGREE if term.area is None else None
    inside = np.zeros(len(places), dtype=bool)
    distant = np.zeros_like(inside)
    undecided = np.zeros_like(inside)
    for chunk in chunks(len(places), _TEMPORARIES_PER_PLACE):
        owner = owners[chunk]
        north = lat[chunk] - centre_lat[owner]
        squared_bound = north**2 + (lon[chunk] - centre_lon[owner]) ** 2
        distant[chunk] = squared_bound > _DISTANT**2
        if radii is None:
            undecided[chunk] = ~np.isnan(squared_bound)
        else:
            radius = radii[owner]
            inside[chunk] = squared_bound < _SURELY_INSIDE * radius**2
            undecided[chunk] = ~inside[chunk] & (np.abs(north) < _SURELY_OUTSIDE * radius)
    if undecided.any():
        inside[undecided] = term.inside(owners[undecided], Coordinates(places[undecided], LON_LAT))
    return inside, distant & ~inside


def _may_have_slipped(term: Term, owners: Ints, places: Floats, distant: Bools) -> Bools:
    """Mark the `distant` places that a slip may have moved out of the zone. Each owner is judged alone."""
    slipped = np.zeros(len(places), dtype=bool)
    suspects = np.flatnonzero(distant)
    if not len(suspects):
        return slipped
    for corrected in unslipped(places[suspects]):
        inside, _ = _locate(term, owners[suspects], corrected)
        slipped[suspects] |= inside
    if is_personal(term.clause):
        # Nobody is always so far from their own home.
        positions = Coordinates(places[suspects], LON_LAT).positions()
        homes = term.centres().positions()[owners[suspects]]
        far = suspects[np.linalg.norm(positions - homes, axis=1) > FAR]
        n_placed = np.bincount(owners[~np.isnan(places[:, 0])], minlength=len(term.binds))
        n_far = np.bincount(owners[far], minlength=len(term.binds))
        slipped[far] |= (n_far == n_placed)[owners[far]]
    return slipped
