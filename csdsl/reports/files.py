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
    from csdsl.data.workspace import Workspace

PLAN_FORMATS = (".json", ".csv", ".geojson", ".gpkg", ".html")
TABLE_FORMATS = (".json", ".csv", ".html")
ESTIMATE_FORMATS = (*TABLE_FORMATS, ".gpkg", ".tif", ".nc")


def save_plan(plan: PlanRecord, solution: Solution | None, path: PathLike, inputs: Sequence[str]) -> None:
    """Write a plan. Without its `solution`, a page has no figures, a table no coordinates, and a map is refused."""
    content: str | bytes
    match _checked_ending(path, inputs, PLAN_FORMATS):
        case ".json":
            content = json_text(plan.to_dict())
        case ".csv":
            content = csv_text(_with_sensor_places(plan_frame(plan), solution))
        case ".gpkg":
            from csdsl.reports.gis_files import geopackage
            from csdsl.reports.places import fixed_sites

            frame, workspace = plan_frame(plan), _workspace_of(solution)
            content = geopackage(frame, fixed_sites(frame, workspace), workspace.sites, "plan", str(path))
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
    from csdsl.reports import gis_files
    from csdsl.reports.places import with_coordinates

    frame, sites = estimates.frame, estimates.workspace.sites
    content: str | bytes
    match _checked_ending(path, inputs, ESTIMATE_FORMATS):
        case ".json":
            content = json_text(estimates_document(with_coordinates(frame, "site", sites)))
        case ".csv":
            content = csv_text(with_coordinates(frame, "site", sites))
        case ".gpkg":
            content = gis_files.geopackage(frame, sites.index(frame["site"]), sites, "estimates", str(path))
        case ".tif":
            content = gis_files.geotiff(frame, sites, str(path))
        case ".nc":
            content = gis_files.netcdf(frame, sites, str(path))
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
    return {"sites": frame.astype(object).where(frame.notna(), None).to_dict("records")}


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


def _workspace_of(solution: Solution | None) -> Workspace:
    if solution is None:
        raise error("bad-output", "a loaded plan has no map", "Save the plan that `solve` returns.")
    return solution.compiled.workspace


def _with_sensor_places(frame: pd.DataFrame, solution: Solution | None) -> pd.DataFrame:
    from csdsl.reports.places import fixed_sites, with_places

    if solution is None:
        return frame
    workspace = solution.compiled.workspace
    return with_places(frame, fixed_sites(frame, workspace), workspace.sites)


def _geojson(plan: PlanRecord, solution: Solution | None) -> dict[str, Any]:
    """Return a feature for each probe. Only a fixed sensor has a point, and GeoJSON demands it in degrees."""
    from csdsl.reports.places import fixed_sites

    workspace = _workspace_of(solution)
    coordinates = workspace.sites.coordinates
    if coordinates is not None and coordinates.system is None:
        message = "GeoJSON holds latitudes and longitudes, and these sites are in metres"
        raise error("bad-output", message, "Write .csv or .gpkg, or name the sites' system with `crs:`.")
    features = []
    for probe, site in zip(plan.probes, fixed_sites(plan_frame(plan), workspace), strict=True):
        geometry = None
        if site >= 0 and coordinates is not None:
            position = coordinates[site : site + 1].in_degrees()
            if position.known[0]:
                geometry = {"type": "Point", "coordinates": position.values[0].tolist()}
        features.append({"type": "Feature", "geometry": geometry, "properties": probe.to_dict()})
    return {"type": "FeatureCollection", "features": features}
