"""GeoJSON as a table of features, and as an area."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.cells import spell
from csdsl.data.columns import fold, spellings
from csdsl.data.geometry import Coordinates, degree_fault
from csdsl.data.sheet import Sheet, from_frame
from csdsl.diagnostics import Span, error

_HINT = "Export it again as GeoJSON in WGS 84 (EPSG:4326), where a position is [longitude, latitude]."


def _features(document: Any, name: str) -> tuple[list[dict[str, Any]], np.ndarray]:
    """The features, and the shapely geometry of each (None for none)."""
    import shapely

    try:
        single = document if document["type"] == "Feature" else {"geometry": document}
        features = document["features"] if document["type"] == "FeatureCollection" else [single]
        features = [{**feature, "properties": dict(feature.get("properties") or {})} for feature in features]
        texts = [json.dumps(feature["geometry"]) if feature.get("geometry") else None for feature in features]
        shapes = shapely.from_geojson(np.array(texts, dtype=object))
    except (KeyError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError):
        # The cause is left out, as its text may quote coordinates.
        raise error("bad-file", f"{name} is not valid GeoJSON", _HINT, Span(name)) from None
    fault = degree_fault(shapely.get_coordinates(shapes))
    if fault or (document.get("crs") and not re.search("CRS84|4326|4269|4258", str(document["crs"]))):
        cause = fault[1] if fault else "they are in another reference system"
        raise error(
            "bad-coordinates", f"the coordinates of {name} cannot be used: {cause}", _HINT, Span(name)
        )
    return features, shapes


def feature_sheet(document: Any, name: str) -> Sheet:
    """The properties, with `lat` and `lon` from the geometry. A line has its middle, and `length_m`."""
    import shapely

    features, shapes = _features(document, name)
    frame = pd.DataFrame([feature["properties"] for feature in features], dtype=object)
    frame = frame.map(spell, na_action="ignore")
    shapes[shapely.is_empty(shapes)] = None
    lines = shapely.get_dimensions(shapes) == 1
    if not shapely.is_missing(shapes).all():
        points = shapely.point_on_surface(shapes)
        points[lines] = shapely.line_interpolate_point(
            shapely.line_merge(shapes[lines]), 0.5, normalized=True
        )
        frame = frame.drop(columns=[name for name in frame if fold(name) in spellings("lat", "lon")])
        frame = frame.assign(lat=shapely.get_y(points), lon=shapely.get_x(points))
    if lines.any() and not any(re.fullmatch("length(m|km|mi|ft)", fold(name)) for name in frame):
        frame = frame.assign(length_m=np.where(lines, _lengths(shapes), np.nan))
    ids = [spell(feature.get("id", number)) for number, feature in enumerate(features, 1)]
    return replace(from_frame(frame, name, "feature"), row_ids=np.array(ids, dtype=object))


def _lengths(shapes: np.ndarray) -> np.ndarray:
    import shapely

    parts, shape_of = shapely.get_parts(shapes, return_index=True)
    corners, part_of = shapely.get_coordinates(parts, return_index=True)
    steps = np.linalg.norm(np.diff(Coordinates(corners, True).positions(), axis=0), axis=1)
    return np.bincount(shape_of[part_of[1:]], steps * (np.diff(part_of) == 0), len(shapes))


def area(document: Any, name: str) -> Any:
    """The union of the polygons, in longitude and latitude."""
    import shapely

    shapes = _features(document, name)[1]
    if not len(shapes) or (shapely.get_dimensions(shapes) != 2).any() or shapely.is_empty(shapes).any():
        hint = "A region is made of Polygon and MultiPolygon features only."
        raise error("bad-file", f"{name} holds something other than polygons", hint, Span(name))
    union = shapely.union_all(shapely.make_valid(shapes))
    shapely.prepare(union)
    return union
