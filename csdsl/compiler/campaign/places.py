"""The site of a fix or an answer, as far as a campaign may use it."""

import numpy as np
import pandas as pd

from csdsl.compiler.sensors.senders import default_snap
from csdsl.compiler.sensors.zones import is_private, is_private_place
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT, PLANAR
from csdsl.data.pools.roster import Roster
from csdsl.data.tables.cells import Texts
from csdsl.data.workspace import Workspace
from csdsl.runtime.arrays import Ints


def usable_sites(
    workspace: Workspace, roster: Roster, sensors: Ints, named: Texts, places: Coordinates
) -> Ints:
    """Return the site that each row names or else lies at, or -1 if it has none or is private to its sensor."""
    pool = roster.pool
    sites = workspace.sites.index(named)
    is_unnamed = (named == "") | pd.isna(named)
    is_located = places.known
    if roster.sites is not None:
        sites[is_unnamed] = roster.sites[sensors[is_unnamed]]
    elif (is_unnamed & is_located).any():
        call = pool.availability
        snap = call.number("snap") if call and call.get("snap") else default_snap(workspace.sites)
        sites[is_unnamed & is_located] = workspace.sites.nearest(places[is_unnamed & is_located], None, snap)
    private = is_private(workspace, roster, sensors, sites)
    private |= workspace.terms(pool.name).unwilling[roster.owner_of[sensors]]
    if is_located.any():
        private[is_located] |= is_private_place(workspace, roster, sensors[is_located], places[is_located])
    return np.where(private, -1, sites)


def answered_probes(workspace: Workspace, roster: Roster, probes: pd.DataFrame) -> pd.DataFrame:
    """Return the ledger's probes of the pool's present sensors, with the `number` of each and the site it `read`.

    That site is -1 unless the probe has a value that may be used.
    """
    probes = probes[probes["pool"] == roster.pool.name]
    sensors = roster.index(probes["sensor"].to_numpy())
    probes = probes[sensors >= 0]
    sensors = sensors[sensors >= 0]
    has_value = probes["value"].notna().to_numpy()
    answers = probes[has_value]
    is_planar = answers["x"].notna().any()
    places = Coordinates(
        answers[["x", "y"] if is_planar else ["lon", "lat"]].to_numpy(), PLANAR if is_planar else LON_LAT
    )
    read = np.full(len(probes), -1)
    read[has_value] = usable_sites(workspace, roster, sensors[has_value], answers["site"].to_numpy(), places)
    return probes.assign(number=sensors, read=read)
