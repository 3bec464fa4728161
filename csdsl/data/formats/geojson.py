"""The features of GeoJSON."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.formats.features import Features, checked
from csdsl.data.formats.sheet import TableOptions
from csdsl.data.geo.systems import WGS84, read_system
from csdsl.data.tables.cells import spell
from csdsl.diagnostics import Span, error

_HINT = "Export it again as GeoJSON in WGS 84 (EPSG:4326), where a position is [longitude, latitude]."

# Geographic systems whose datums lie within a few metres of WGS 84, by their EPSG codes.
_LIKE_WGS84 = {
    *(4326, 4979),  # WGS 84
    *(4269, 4152, 4759, 6318, 4617),  # NAD83
    *(4258, 4937, 4171, 4619, 4151),  # ETRS89 and its national forms
    *(4283, 7844, 4167),  # Australia and New Zealand
    *(4674, 4170, 4148),  # SIRGAS and South Africa
    *(4612, 6668, 4490, 4737, 4755),  # Japan, China, Korea and Indonesia
}


def _is_like_wgs84(crs: str) -> bool:
    return "CRS84" in crs or not _LIKE_WGS84.isdisjoint(map(int, re.findall(r"\d{4,6}", crs)))


def _without_heights(part: Any) -> Any:
    """Copy a geometry, keeping only the longitude and latitude of each position."""
    if isinstance(part, dict):
        return {key: _without_heights(value) for key, value in part.items()}
    if not isinstance(part, list | tuple) or not part:
        return part
    return part[:2] if isinstance(part[0], int | float) else [_without_heights(inner) for inner in part]


def geojson_features(document: Any, name: str, options: TableOptions) -> Features:
    """Return the features of a document, which may also be a single feature or a bare geometry."""
    import shapely

    try:
        single = document if document["type"] == "Feature" else {"geometry": document}
        features = document["features"] if document["type"] == "FeatureCollection" else [single]
        features = [{**feature, "properties": dict(feature.get("properties") or {})} for feature in features]
        texts = [
            json.dumps(_without_heights(feature["geometry"])) if feature.get("geometry") else None
            for feature in features
        ]
        shapes = shapely.from_geojson(np.array(texts, dtype=object))
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError, shapely.errors.ShapelyError):
        # The cause is left out, as its text may quote coordinates.
        raise error("bad-file", f"{name} is not valid GeoJSON", _HINT, Span(name)) from None
    properties = pd.DataFrame([feature["properties"] for feature in features], dtype=object)
    ids = np.array([spell(feature.get("id", number)) for number, feature in enumerate(features, 1)], object)
    system = read_system(options.get("crs") or _stated_system(document.get("crs")), name)
    return checked(Features(name, properties.map(spell, na_action="ignore"), shapes, ids, system))


def _stated_system(member: Any) -> str:
    """Return what the `crs` member of older GeoJSON names. Without one, the standard prescribes WGS 84."""
    if not member or _is_like_wgs84(str(member)):
        return WGS84.definition
    code = re.search(r"\d{4,6}", str(member))
    return f"EPSG:{code[0]}" if code else "unknown"
