"""The coordinates that are written beside sites and fixed sensors, in the system in which the sites were given."""

import numpy as np
import pandas as pd

from csdsl.data.sites import Sites
from csdsl.data.workspace import Workspace
from csdsl.runtime.arrays import Floats, Ints

COORDINATE_COLUMNS = ["x", "y", "lat", "lon"]
# These undo the rounding of a change of unit or system, and move nothing by a millimetre.
_PLANAR_DECIMALS = 6
_DEGREE_DECIMALS = 10


def is_in_degrees(sites: Sites) -> bool:
    """Tell whether the sites were given as longitudes and latitudes."""
    return sites.system is not None and sites.system.is_geographic


def stated_places(sites: Sites, numbers: Ints) -> Floats:
    """Return east and north (n, 2) of these sites, with NaN for the site -1 and for one without a position."""
    if sites.coordinates is None:
        return np.full((len(numbers), 2), np.nan)
    values = sites.coordinates.stated_in(sites.system)
    values = values.round(_DEGREE_DECIMALS if is_in_degrees(sites) else _PLANAR_DECIMALS)
    return np.where(numbers[:, None] >= 0, values[numbers], np.nan)


def with_coordinates(frame: pd.DataFrame, site_column: str, sites: Sites) -> pd.DataFrame:
    """Add the coordinates of the site that each row names, if the sites have any."""
    return with_places(frame, sites.index(frame[site_column]), sites)


def with_places(frame: pd.DataFrame, numbers: Ints, sites: Sites) -> pd.DataFrame:
    """Add the coordinates of these sites, unless none has any."""
    east, north = stated_places(sites, numbers).T
    if np.isnan(east).all():
        return frame
    return frame.assign(lat=north, lon=east) if is_in_degrees(sites) else frame.assign(x=east, y=north)


def fixed_sites(plan: pd.DataFrame, workspace: Workspace) -> Ints:
    """Return the site of each probe of a plan, or -1 if its sensor is not fixed."""
    is_fixed = {pool: workspace.roster(pool).sites is not None for pool in plan["pool"].unique()}
    return np.where(plan["pool"].map(is_fixed).to_numpy(bool), workspace.sites.index(plan["sensor"]), -1)
