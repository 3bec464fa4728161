"""A plan's fixed sensors by their roles, as its maps mark them and as its tables list them for the field crew.

Where a pool's sensors may be at people's homes, a page gives no names or coordinates for them, and it shows only
those that the plan uses.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from csdsl.commands.decision.actions import Action, PlanActions
from csdsl.data.landmarks import site_names
from csdsl.data.pools.roster import Roster
from csdsl.data.surveys import read_survey
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted
from csdsl.reports.figures.exposure import few_traces, hidden_sites, is_personal
from csdsl.reports.figures.maps import SiteMap
from csdsl.reports.figures.overlay import Markers, Role
from csdsl.reports.html.listings import FormattedNumber, Listing, make_listing
from csdsl.reports.places import is_in_degrees, stated_places
from csdsl.reports.words import number
from csdsl.results import PlanRecord
from csdsl.runtime.arrays import Bools, Floats, Ints

_MOST_MINOR_MARKERS = 2_000  # More closed sensors or earlier samples than this would hide the map.
_NEW_SENSORS = {Action.SAMPLE: "Sample", Action.ASK: "Ask"}  # their words, where they are not "New"
_DEGREE_DECIMALS = 5  # about a metre


class Station(NamedTuple):
    """One fixed sensor, and what the plan does with it."""

    role: Role
    word: str  # for the role, in the legend and the tables
    pool: str
    site: int
    id: str
    name: str  # "" if it has none that may be shown
    is_personal: bool
    is_polled: bool  # whether it is asked in some slots, and so is in the table of requests

    @property
    def tooltip(self) -> str:
        """What a map says when the pointer rests on it."""
        return f"{self.name} ({self.id}): {self.word}" if self.name else f"{self.id}: {self.word}"


def stations_of(workspace: Workspace, actions: PlanActions) -> list[Station]:
    """List the new, kept, closed and installed sensors that stand at sites."""
    names = site_names(workspace)

    def stations(
        roster: Roster, sensors: Ints, role: Role, word: str, is_polled: bool = False
    ) -> Iterator[Station]:
        personal = is_personal(workspace.spec, roster.pool)
        if roster.sites is None or (personal and role == "closed"):
            return
        for sensor, site in zip(roster.sensors[sensors], roster.sites[sensors].tolist(), strict=True):
            name = "" if personal or names[site] == sensor else names[site]
            yield Station(role, word, roster.pool.name, site, sensor, name, personal, is_polled)

    found: list[Station] = []
    for each in actions.pools:
        is_polled = each.action is Action.ASK
        found += stations(each.roster, each.new, "new", _NEW_SENSORS.get(each.action, "New"), is_polled)
        found += stations(each.roster, each.kept, "kept", "Keep", is_polled)
        found += stations(each.roster, each.closed, "closed", "Can close")
    for roster, working in actions.installed:
        found += stations(roster, working, "installed", "Installed")
    return found


def station_markers(stations: Sequence[Station], site_map: SiteMap) -> list[Markers]:
    """Group the stations by role, in the order in which they are drawn."""
    markers = []
    for role in ("closed", "installed", "kept", "new"):
        for word in dict.fromkeys(station.word for station in stations if station.role == role):
            group = [station for station in stations if station.word == word]
            if role == "closed" and len(group) > _MOST_MINOR_MARKERS:
                continue
            positions = site_map.positions[[station.site for station in group]]
            names = [station.name or station.id for station in group] if role in ("kept", "new") else []
            markers.append(Markers(role, word, positions, [station.tooltip for station in group], names))
    return markers


def survey_markers(workspace: Workspace, site_map: SiteMap) -> list[Markers]:
    """Mark the samples of the first survey, unless some pool's places may be those of people."""
    spec = workspace.spec
    surveyed = [phenomenon for phenomenon in spec.phenomena.values() if phenomenon.survey]
    if not surveyed or any(is_personal(spec, pool) for pool in spec.pools.values()):
        return []
    phenomenon = surveyed[0]
    assert phenomenon.survey is not None
    survey = read_survey(workspace, phenomenon.survey)
    if len(survey.values) > _MOST_MINOR_MARKERS:
        return []
    tooltips = [
        f"Earlier sample: {number(value)} {phenomenon.unit or ''}".rstrip() for value in survey.values
    ]
    return [Markers("sampled", "Earlier sample", site_map.plane.to_metres(survey.places), tooltips)]


def crew_listings(plan: PlanRecord, workspace: Workspace, stations: Sequence[Station]) -> list[Listing]:
    """Return the table of the sites to visit or keep, and that of the sensors that can close."""
    if not stations:
        return []
    is_withheld = hidden_sites(workspace) | few_traces(workspace)  # for each site, its coordinates
    used = [station for station in stations if station.role in ("new", "kept") and not station.is_polled]
    closed = [station for station in stations if station.role == "closed"]
    costs: dict[tuple[str, str], float] = {}
    for probe in plan.probes:
        costs[probe.pool, probe.sensor] = costs.get((probe.pool, probe.sensor), 0.0) + probe.cost

    columns = {"Action": [station.word for station in used]} | _columns(workspace, used, is_withheld)
    if plan.cost:
        columns["Cost"] = [costs[station.pool, station.id] for station in used]
    to_visit = make_listing("For the field crew", columns)._replace(
        remark=_remark(workspace, used, is_withheld)
    )
    to_close = make_listing("Those that can close", _columns(workspace, closed, is_withheld))._replace(
        has_file=False
    )
    return [to_visit, to_close]


def _columns(
    workspace: Workspace, stations: Sequence[Station], is_withheld: Bools
) -> dict[str, Sequence[object]]:
    columns: dict[str, Sequence[object]] = {
        "Site": [station.id for station in stations],
        "Name": [station.name or None for station in stations],
    }
    if len(workspace.spec.pools) > 1:
        columns["Pool"] = [station.pool for station in stations]
    sites = workspace.sites
    numbers = _sites_to_locate(stations, is_withheld)
    if not is_in_degrees(sites):
        east, north = stated_places(sites, numbers).T
        columns |= {"x": _fixed_point(east, 1), "y": _fixed_point(north, 1)}
    if sites.coordinates is not None and sites.coordinates.system is not None:
        degrees = np.where(numbers[:, None] >= 0, sites.coordinates[numbers].in_degrees().values, np.nan)
        columns["Latitude"] = _fixed_point(degrees[:, 1], _DEGREE_DECIMALS)
        columns["Longitude"] = _fixed_point(degrees[:, 0], _DEGREE_DECIMALS)
    return columns


def _sites_to_locate(stations: Sequence[Station], is_withheld: Bools) -> Ints:
    """Return each station's site, or -1 if a page may not give its coordinates."""
    return np.array(
        [-1 if each.is_personal or is_withheld[each.site] else each.site for each in stations], int
    )


def _fixed_point(amounts: Floats, decimals: int) -> list[FormattedNumber | None]:
    return [None if np.isnan(amount) else FormattedNumber(f"{amount:.{decimals}f}") for amount in amounts]


def _remark(workspace: Workspace, stations: Sequence[Station], is_withheld: Bools) -> str:
    sites = workspace.sites
    if sites.coordinates is None:
        return ""
    remarks = []
    if sites.system and not is_in_degrees(sites):
        remarks.append(f"x and y are in {sites.system.name}.")
    if n_withheld := int((_sites_to_locate(stations, is_withheld) < 0).sum()):
        remarks.append(
            f"The position of {counted(n_withheld, 'site')} is left out, since it may be a person's. "
            "The plan's .csv file has it."
        )
    return " ".join(remarks)
