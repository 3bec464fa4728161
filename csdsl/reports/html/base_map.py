"""Which sites the maps of a page may show, and what their reader must be told about them."""

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.landmarks import drawn_network, outline_rings
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted
from csdsl.reports.figures.backdrop import Backdrop
from csdsl.reports.figures.exposure import CROWD, VISITORS, few_traces, hidden_sites, shows_degrees
from csdsl.reports.figures.maps import SiteMap


def base_map(workspace: Workspace) -> tuple[SiteMap | None, list[str]]:
    """Return a map of the sites that may be shown, or None, and remarks on what it leaves out."""
    if few_traces(workspace):
        return None, [
            f"There is no map: it could show the routes of the fewer than {CROWD} owners with traces."
        ]
    coordinates = workspace.sites.coordinates
    if coordinates is None or not coordinates.known.any():
        return None, ["There is no map, because the sites have no coordinates."]
    is_hidden = hidden_sites(workspace)
    visible = Coordinates(np.where(is_hidden[:, None], np.nan, coordinates.values), coordinates.crs)
    if not visible.known.any():
        return None, [
            f"There is no map: the sites come from traces, and fewer than {VISITORS} owners went to each."
        ]

    site_map = SiteMap(
        visible, Backdrop(outline_rings(workspace), drawn_network(workspace), shows_degrees(workspace))
    )
    remarks = []
    if is_hidden.any():
        sites = counted(is_hidden.sum(), "site")
        remarks.append(f"The maps leave out {sites} to which fewer than {VISITORS} owners went.")
    if not coordinates.known.all():
        sites = counted((~coordinates.known).sum(), "site")
        remarks.append(f"The maps leave out {sites} without coordinates, of {len(workspace.sites):,}.")
    if site_map.has_squares:
        n_sites = len(site_map.located)
        remarks.append(f"The {n_sites:,} sites are drawn as squares, each shaded by the mean of its sites.")
    return site_map, remarks
