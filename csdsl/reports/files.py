"""Writing answers: whole or not at all, and never over an input."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from csdsl.diagnostics import error
from csdsl.results import Plan, Saved, Sweep

if TYPE_CHECKING:
    import pandas as pd

    from csdsl.data.workspace import Workspace
    from csdsl.fusion.result import Fusion

PathLike = str | os.PathLike[str]
PLAN_FORMATS = (".json", ".csv", ".geojson", ".html")
TABLE_FORMATS = (".json", ".csv", ".html")


def check_output(path: PathLike, inputs: Iterable[PathLike], formats: tuple[str, ...] = ()) -> None:
    """Called before long work too, so that none is lost to a slip in the name."""
    target = Path(path)
    if formats and target.suffix.lower() not in formats:
        raise error("bad-output", f"{path} has no known ending", f"End it in one of {', '.join(formats)}.")
    if os.path.isdir(target) or not os.path.isdir(target.parent):
        fault = "is a folder" if os.path.isdir(target) else "is in a folder that does not exist"
        raise error("bad-output", f"{path} {fault}", "Name a file in an existing folder.")
    if os.path.exists(target) and any(
        os.path.exists(read) and os.path.samefile(read, target) for read in inputs
    ):
        raise error("bad-output", f"{path} is an input of this model", "Write to another file.")


def write_atomically(path: PathLike, content: str | bytes, inputs: Iterable[PathLike] = ()) -> None:
    check_output(path, inputs)
    draft = Path(path).with_name(f".csdsl-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if os.path.isfile(path):
                os.chmod(draft, os.stat(path).st_mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as failure:
        raise error(
            "bad-output", f"{path} cannot be written: {failure.strerror}", "Write to another file."
        ) from None
    finally:
        if os.path.exists(draft):
            draft.unlink()


def csv_text(frame: pd.DataFrame) -> str:
    """Texts that a spreadsheet would run as formulas are escaped; reading a log undoes that."""
    from csdsl.data.cells import escape

    texts = frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"])
    safe = {
        name: texts[name].map(lambda cell: escape(cell) if isinstance(cell, str) else cell) for name in texts
    }
    return frame.assign(**safe).to_csv(index=False, lineterminator="\r\n")


def save(answer: Saved, path: PathLike) -> None:
    assert isinstance(answer, Plan | Sweep)
    if isinstance(answer, Sweep):
        inputs = answer._inputs
    else:
        inputs = list(answer._source[0].workspace.spec.sources) if answer._source else []
    check_output(path, inputs, PLAN_FORMATS if isinstance(answer, Plan) else TABLE_FORMATS)
    if isinstance(answer, Plan) and Path(path).suffix.lower() == ".geojson":
        write_atomically(path, json.dumps(_geojson(answer), indent=1) + "\n", inputs)
    else:
        _write(path, inputs, answer.to_dict, answer.to_frame, lambda pages: pages.of_answer(answer))


def estimates_document(frame: pd.DataFrame) -> dict[str, Any]:
    return {"sites": frame.to_dict("records")}


def save_estimates(frame: pd.DataFrame, workspace: Workspace, path: PathLike, inputs: list[str]) -> None:
    _write(
        path,
        inputs,
        lambda: estimates_document(frame),
        lambda: frame,
        lambda pages: pages.of_estimates(frame, workspace),
    )


def save_fusion(fusion: Fusion, path: PathLike, inputs: list[str]) -> None:
    _write(path, inputs, fusion.to_dict, lambda: fusion.path, lambda pages: pages.of_fusion(fusion))


def _write(
    path: PathLike,
    inputs: list[str],
    document: Callable[[], object],
    frame: Callable[[], pd.DataFrame],
    page: Callable[[ModuleType], str],
) -> None:
    match Path(path).suffix.lower():
        case ".csv":
            content = csv_text(frame())
        case ".html":
            from csdsl.reports import pages

            content = page(pages)
        case _:
            content = json.dumps(document(), indent=2, allow_nan=False) + "\n"
    write_atomically(path, content, inputs)


def _geojson(plan: Plan) -> dict[str, Any]:
    """Only a fixed sensor has a point, and only in degrees, as GeoJSON demands."""
    if plan._source is None:
        raise error("bad-output", "a loaded plan has no map", "Save the plan that `solve` returns.")
    workspace = plan._source[0].workspace
    places = workspace.sites.coordinates
    if places is not None and not places.degrees:
        message = "GeoJSON holds latitudes and longitudes, and these sites are in metres"
        raise error("bad-output", message, "Write .csv or .json, or give the sites lat and lon.")
    features = []
    for probe in plan.probes:
        geometry = None
        if places is not None and workspace.roster(probe.pool).sites is not None:
            place = places[workspace.sites.index([probe.sensor])]
            geometry = {"type": "Point", "coordinates": place.values[0].tolist()} if place.known[0] else None
        features.append({"type": "Feature", "geometry": geometry, "properties": probe.to_dict()})
    return {"type": "FeatureCollection", "features": features}
