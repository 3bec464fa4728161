"""Answers as files, in the format that the name's ending asks for. No file in `inputs` is ever replaced.

The code for pages is slow to import, so it is imported only when a page is asked for.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csdsl.diagnostics import error
from csdsl.reports.frames import fusion_frame, plan_frame, sweep_frame
from csdsl.results import FusionRecord, PlanRecord, SweepRecord
from csdsl.runtime.outputs import PathLike, check_output, write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from csdsl.commands.predict import SiteEstimates
    from csdsl.commands.solve import Solution

PLAN_FORMATS = (".json", ".csv", ".geojson", ".html")
TABLE_FORMATS = (".json", ".csv", ".html")


def save_plan(plan: PlanRecord, solution: Solution | None, path: PathLike, inputs: Sequence[str]) -> None:
    """Write a plan. Without its `solution`, a page has no figures and GeoJSON is refused."""
    match _checked_ending(path, inputs, PLAN_FORMATS):
        case ".json":
            content = json_text(plan.to_dict())
        case ".csv":
            content = csv_text(plan_frame(plan))
        case ".geojson":
            content = json_text(_geojson(plan, solution), indent=1)
        case _:
            from csdsl.reports.html.plan_page import plan_page

            content = plan_page(plan, solution)
    write_atomically(path, content, inputs)


def save_sweep(sweep: SweepRecord, solution: Solution | None, path: PathLike, inputs: Sequence[str]) -> None:
    """Write a sweep. The `solution` of its first plan tells a page what the value is called."""
    match _checked_ending(path, inputs, TABLE_FORMATS):
        case ".json":
            content = json_text(sweep.to_dict())
        case ".csv":
            content = csv_text(sweep_frame(sweep))
        case _:
            from csdsl.reports.html.sweep_page import sweep_page

            content = sweep_page(sweep, solution)
    write_atomically(path, content, inputs)


def save_estimates(estimates: SiteEstimates, path: PathLike, inputs: Sequence[str]) -> None:
    """Write the estimates of `predict`."""
    match _checked_ending(path, inputs, TABLE_FORMATS):
        case ".json":
            content = json_text(estimates_document(estimates.frame))
        case ".csv":
            content = csv_text(estimates.frame)
        case _:
            from csdsl.reports.html.estimates_page import estimates_page

            content = estimates_page(estimates)
    write_atomically(path, content, inputs)


def save_fusion(fusion: FusionRecord, path: PathLike, inputs: Sequence[str]) -> None:
    """Write a fusion. A CSV file holds its path alone."""
    match _checked_ending(path, inputs, TABLE_FORMATS):
        case ".json":
            content = json_text(fusion.to_dict())
        case ".csv":
            content = csv_text(fusion_frame(fusion))
        case _:
            from csdsl.reports.html.fusion_page import fusion_page

            content = fusion_page(fusion)
    write_atomically(path, content, inputs)


def estimates_document(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the JSON form of the estimates of `predict`."""
    return {"sites": frame.to_dict("records")}


def _checked_ending(path: PathLike, inputs: Sequence[str], formats: tuple[str, ...]) -> str:
    """Return the path's ending, after refusing a path that cannot take the output."""
    check_output(path, inputs, formats)
    return Path(path).suffix.lower()


def json_text(document: object, indent: int = 2) -> str:
    """Write JSON, with a line break at its end."""
    return json.dumps(document, indent=indent, allow_nan=False) + "\n"


def csv_text(frame: pd.DataFrame) -> str:
    """Write CSV, escaping the texts that a spreadsheet would run as formulas. Reading a log undoes that."""
    from csdsl.data.tables.cells import escape

    def escaped(cell: object) -> object:
        return escape(cell) if isinstance(cell, str) else cell

    texts = frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    safe_frame = frame.assign(**{name: texts[name].map(escaped) for name in texts})
    return safe_frame.to_csv(index=False, lineterminator="\r\n")


def _geojson(plan: PlanRecord, solution: Solution | None) -> dict[str, Any]:
    """Return a feature for each probe. Only a fixed sensor has a point, and GeoJSON demands it in degrees."""
    if solution is None:
        raise error("bad-output", "a loaded plan has no map", "Save the plan that `solve` returns.")
    workspace = solution.compiled.workspace
    coordinates = workspace.sites.coordinates
    if coordinates is not None and not coordinates.crs.is_geographic:
        message = "GeoJSON holds latitudes and longitudes, and these sites are in metres"
        raise error("bad-output", message, "Write .csv or .json, or give the sites lat and lon.")
    features = []
    for probe in plan.probes:
        geometry = None
        is_fixed = workspace.roster(probe.pool).sites is not None
        if is_fixed and coordinates is not None:
            position = coordinates[workspace.sites.index([probe.sensor])]
            if position.known[0]:
                geometry = {"type": "Point", "coordinates": position.values[0].tolist()}
        features.append({"type": "Feature", "geometry": geometry, "properties": probe.to_dict()})
    return {"type": "FeatureCollection", "features": features}
