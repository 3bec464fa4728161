"""The page of `predict`: maps and a table of each site's estimate."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.commands.predict import SiteEstimates
from csdsl.data.workspace import Workspace
from csdsl.reports.figures.colours import ColourScale
from csdsl.reports.figures.drawing import Figures, Picture
from csdsl.reports.figures.exposure import CROWD, few_logged
from csdsl.reports.html.base_map import base_map
from csdsl.reports.html.listings import make_listing
from csdsl.reports.html.rendering import render
from csdsl.reports.words import number
from csdsl.runtime.host import borrowed_settings

_MAX_MAPPED_SLOTS = 4


class _ColumnMap(NamedTuple):
    """How one column of the estimates is mapped. Columns with the same label share a colour scale."""

    column: str
    title: str
    label: str
    colours: str
    low: float | None = None  # where the scale starts; None for the least value
    has_unit: bool = False  # whether it is in the phenomenon's unit


_FIELD_MAPS = (
    _ColumnMap("estimate", "Estimate of {name}", label="Estimate", colours="magma_r", has_unit=True),
    _ColumnMap("sd", "Uncertainty", label="Standard deviation", colours="Purples", has_unit=True),
    _ColumnMap("chance_above", "Where {name} may be above {limit}", label="Chance", colours="Reds", low=0),
)
_SEARCH_MAPS = (
    _ColumnMap("prior", "Before the responses", label="Chance of an asset", colours="Blues", low=0),
    _ColumnMap("estimate", "After the responses", label="Chance of an asset", colours="Blues", low=0),
)


@borrowed_settings()
def estimates_page(estimates: SiteEstimates) -> str:
    """Return the page of a field's estimates, or of a search's chances."""
    frame, workspace, log = estimates.frame, estimates.workspace, estimates.log
    is_search = "prior" in frame
    if is_search:
        figures = _map_figures(frame, workspace, _SEARCH_MAPS)
        frame = frame.sort_values("estimate", ascending=False, kind="stable")
    else:
        figures = field_figures(estimates)
        if few_logged(workspace, log):
            frame = frame.drop(columns=["sd", "median", "low", "high", "chance_above"], errors="ignore")

    headings = {
        "estimate": "Chance" if is_search else "Estimate",
        "sd": "Standard deviation",
        "chance_above": f"Chance above {_limit(estimates)}",
    }
    columns = {headings.get(name, name.capitalize()): frame[name].to_numpy() for name in frame}
    return render(
        "report.html",
        kind=f"Estimates of {estimates.phenomenon.name}",
        title=workspace.spec.title,
        pictures=figures.pictures,
        remarks=figures.remarks,
        listing=make_listing("The likeliest sites first" if is_search else "The estimates", columns),
        notes=list(workspace.notes),
    )


def field_figures(estimates: SiteEstimates) -> Figures:
    """Map a field's estimates and their uncertainty, unless that would show where a few owners were."""
    frame, workspace, log = estimates.frame, estimates.workspace, estimates.log
    if few_logged(workspace, log):
        remark = (
            "There is no map and no standard deviation: "
            f"they would show where fewer than {CROWD} moving owners gave readings."
        )
        return Figures([], [remark])
    name, unit = estimates.phenomenon.name, estimates.phenomenon.unit
    maps = [
        each._replace(
            title=each.title.format(name=name, limit=_limit(estimates)),
            label=f"{each.label} ({unit})" if each.has_unit and unit else each.label,
        )
        for each in _FIELD_MAPS
        if each.column in frame
    ]
    return _map_figures(frame, workspace, tuple(maps))


def _limit(estimates: SiteEstimates) -> str:
    return "" if estimates.limit is None else estimates.phenomenon.limit_text(estimates.limit)


def _map_figures(frame: pd.DataFrame, workspace: Workspace, maps: tuple[_ColumnMap, ...]) -> Figures:
    """Draw each of the maps for a few evenly spaced slots, on colour scales that all slots share."""
    site_map, remarks = base_map(workspace)
    if site_map is None:
        return Figures([], remarks)
    n_slots = len(frame) // len(workspace.sites)
    slots = np.unique(np.linspace(0, n_slots - 1, _MAX_MAPPED_SLOTS).round().astype(int))
    if n_slots > 1:
        remarks.append(f"The maps show {len(slots)} of the {n_slots:,} slots, on the same scales.")
    values = {each: frame[each.column].to_numpy().reshape(n_slots, -1) for each in maps}  # (slots, sites)

    scales = {}
    for each in maps:
        alike = [values[other][slots][:, site_map.located] for other in maps if other.label == each.label]
        scales[each] = ColourScale.spanning(each.label, each.colours, np.array(alike), each.low)

    pictures = []
    for slot in slots:
        time = frame["time"].iloc[slot * len(workspace.sites)] if "time" in frame else None
        when = f" at {datetime.fromisoformat(time):%Y-%m-%d %H:%M}" if time else ""
        for each in maps:
            shown = values[each][slot, site_map.located]
            caption = f"{each.label} from {number(shown.min())} to {number(shown.max())}."
            url = site_map.draw(values[each][slot], scales[each])
            pictures.append(Picture(each.title + when, url, alt=f"Map. {caption}", caption=caption))
    return Figures(pictures, remarks)
