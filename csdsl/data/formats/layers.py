"""The features of GeoPackages, shapefiles, FlatGeobuf, GeoParquet and GeoDataFrames. geopandas reads them."""

import io
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.formats.archives import Archive, first_bytes
from csdsl.data.formats.features import Features, checked
from csdsl.data.formats.sheet import TableOptions
from csdsl.data.formats.size_limits import MOST_CELLS, check_unpacked
from csdsl.data.geo.coordinates import degree_fault
from csdsl.data.geo.systems import WGS84, read_system
from csdsl.data.tables.cells import listing, quote, spell
from csdsl.diagnostics import Span, error
from csdsl.runtime.extras import import_extra

# GDAL is handed only content that starts so. Some of its other formats can point at any file or host.
LAYER_SIGNATURE = rb"(?s)\0\0\x27\x0a|fgb\x03|SQLite format 3\0.{52}GP"


def holds_layers(path: str) -> bool:
    """Tell whether a file is a shapefile, FlatGeobuf or a GeoPackage."""
    return re.match(LAYER_SIGNATURE, first_bytes(path)) is not None


def is_geodataframe(value: object) -> bool:
    """Tell whether this is one of geopandas' frames or series with a geometry, without importing geopandas."""
    return type(value).__module__.startswith("geopandas.") and hasattr(value, "crs")


def zipped_layers(archive: Archive, options: TableOptions) -> Features | None:
    """Return the shapefile of an archive that `sheet:` names, or its only one. None if it has no such file."""
    members = [member for member in archive.members if member.lower().endswith(".shp")]
    if "sheet" in options:
        named = archive.find(options["sheet"]) or archive.find(f"{options['sheet']}.shp")
        members = [member for member in members if member == named]
    if not members:
        return None
    if len(members) > 1:
        hint = f"Choose one with `sheet:`. It holds {listing(members)}."
        raise error("ambiguous", f"{archive.path} holds several shapefiles", hint, Span(archive.path))
    name = archive.name_of(members[0])
    if not re.match(LAYER_SIGNATURE, archive.read(members[0])):
        raise error("bad-file", f"{name} is no shapefile", "Export it again.", Span(archive.path))
    own_options = {key: value for key, value in options.items() if key != "sheet"}
    return read_layer(f"/vsizip/{{{archive.path}}}/{members[0]}", name, own_options)


def read_layer(source: str | bytes, name: str, options: TableOptions) -> Features:
    """Read the layer that `sheet:` names, or the only one with shapes, from a path or a file's content."""
    pyogrio = import_extra("pyogrio", "gis", name)
    import_extra("geopandas", "gis", name)
    try:
        with warnings.catch_warnings(action="ignore"):
            layer = _chosen_layer(pyogrio.list_layers(source), options, name)
            summary = pyogrio.read_info(source, layer)
            check_unpacked(name, summary["features"] * (1 + len(summary["fields"])), MOST_CELLS, "cells")
            frame = pyogrio.read_dataframe(source, layer, force_2d=True)
    except (RuntimeError, OSError, ValueError):
        # The cause is left out, as its text may quote coordinates.
        hint = "Export it again. A shapefile needs its .shx, .dbf and .prj files beside it."
        raise error("bad-file", f"{name} is damaged or incomplete", hint, Span(name)) from None
    return _file_features(frame.set_axis(frame.index + 1), name, options)


def read_geoparquet(data: bytes, name: str, options: TableOptions) -> Features:
    """Read a Parquet file whose metadata says that it has shapes."""
    frame = import_extra("geopandas", "gis", name).read_parquet(io.BytesIO(data))
    return _file_features(frame, name, options)


def _file_features(frame: Any, name: str, options: TableOptions) -> Features:
    features = frame_features(frame, name, options)
    if features.is_geographic and "crs" not in options and frame.crs is None:
        message = f"{name} names no reference system, and its coordinates may be degrees or metres"
        hint = 'For degrees say crs: "EPSG:4326". For metres on a plane of your own, say crs: "local".'
        raise error("ambiguous", message, hint, Span(name))
    return features


def frame_features(frame: Any, name: str, options: TableOptions) -> Features:
    """Return the features of a GeoDataFrame, of a GeoSeries, or of a plain frame for a layer without shapes."""
    import shapely

    ids = np.array(list(map(spell, frame.index.to_flat_index())), object)
    if not is_geodataframe(frame):
        return Features(name, frame.reset_index(drop=True), np.full(len(frame), None), ids, None)
    shapes = np.array(frame.geometry.array, object)
    properties = pd.DataFrame(
        frame.select_dtypes(exclude="geometry") if frame.ndim == 2 else None, frame.index
    )
    is_named = any(level is not None and level not in properties for level in frame.index.names)
    stated = options.get("crs") or (frame.crs and frame.crs.to_string())
    system = read_system(stated, name) if stated else None
    corners = shapely.get_coordinates(shapes)
    if not stated and len(corners) and not degree_fault(corners):
        system = WGS84  # as in the frame's own GeoJSON
    return checked(Features(name, properties.reset_index(drop=not is_named), shapes, ids, system))


def _chosen_layer(layers: np.ndarray, options: TableOptions, name: str) -> str:
    """`layers` has rows of a name and a kind of shape, which is None for a plain table."""
    names = [layer for layer, _ in layers]
    wanted = options.get("sheet")
    if wanted in names:
        return str(wanted)
    with_shapes = [layer for layer, kind in layers if kind] or names
    if wanted is None and len(with_shapes) == 1:
        return with_shapes[0]
    fault = f"has no layer {quote(wanted)}" if wanted else f"holds {len(with_shapes)} layers"
    hint = f"Choose one with `sheet:`. It has {listing(names) or 'none'}."
    raise error("missing-file" if wanted else "ambiguous", f"{name} {fault}", hint, Span(name))
