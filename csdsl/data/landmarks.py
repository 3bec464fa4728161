"""What helps a reader to place the sites: their names, the outline of the study area, and the network."""

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.network import Network
from csdsl.data.tables.cells import Texts
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call
from csdsl.language.typecheck.values import walk

_NAME_COLUMN = "name"


def site_names(workspace: Workspace) -> Texts:
    """Return each site's name from the `report` block's column, or else from one called `name`. A blank is ""."""
    if stated := workspace.spec.report.names:
        return workspace.site_scope().text(stated)
    return np.concatenate([_names_in(table) for table in workspace.sites.tables.values()])


def _names_in(table: Table) -> Texts:
    if not table.has(_NAME_COLUMN):
        return np.full(len(table), "", object)
    return table.text(table.column(_NAME_COLUMN, table.span), blanks=True)


def outline_rings(workspace: Workspace) -> list[Coordinates]:
    """Return the boundary of the `report` block's outline, or else of the regions that the sites fill.

    No other region is ever drawn, since it may be a private zone. The rings are in the sites' own system.
    """
    stated = workspace.spec.report.outline
    regions = [stated] if stated else _filled_regions(workspace)
    return [ring for region in regions for ring in _rings_of(workspace, region)]


def _rings_of(workspace: Workspace, region: Call) -> list[Coordinates]:
    import shapely

    shape, crs = workspace.outline(region)
    rings = shapely.get_rings(shapely.get_parts(shape))
    corners, ring_of_corner = shapely.get_coordinates(rings, return_index=True)
    placed = workspace.sites.brought(Coordinates(corners, crs), "the outline", region.span)
    ring_starts = np.flatnonzero(np.diff(ring_of_corner)) + 1
    return [Coordinates(ring, placed.crs) for ring in np.split(placed.values, ring_starts)]


def _filled_regions(workspace: Workspace) -> list[Call]:
    calls = [
        part
        for sites in workspace.spec.sites.values()
        for part in walk(sites.table)
        if isinstance(part, Call)
    ]
    return [call for call in calls if isinstance(call.entry, DataBuiltin) and call.entry.polygons]


def drawn_network(workspace: Workspace) -> Network | None:
    """Return the `report` block's network, or else the first that a phenomenon's kernel names."""
    spec = workspace.spec
    kernels = [phenomenon.kernel for phenomenon in spec.phenomena.values() if phenomenon.kernel]
    named = (part for kernel in kernels for part in walk(kernel) if part.type is Type.NETWORK)
    network = spec.report.network or next(named, None)
    return workspace.network(network) if network else None


def read_stated_landmarks(workspace: Workspace) -> None:
    """Read what the `report` block names, so that a fault in it is found before any long work."""
    report = workspace.spec.report
    if report.names:
        site_names(workspace)
    if report.outline:
        outline_rings(workspace)
    if report.network:
        drawn_network(workspace)
