"""Features with shapes, from any GIS format, as a table and as an area."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.formats.sheet import Sheet, from_frame
from csdsl.data.geo.coordinates import Coordinates, degree_fault, from_system
from csdsl.data.geo.crs import LON_LAT, PLANAR, Crs
from csdsl.data.geo.systems import WGS84, System, converted
from csdsl.data.tables.columns import fold, spellings
from csdsl.diagnostics import Span, error
from csdsl.runtime.arrays import Floats

# An outline gets a corner at least this often before it changes its system, in which its straight edges bend.
_EDGE_METRES = 200.0
_MOST_ADDED_CORNERS = 100_000


class Features(NamedTuple):
    """The content of one layer."""

    name: str
    properties: pd.DataFrame
    shapes: np.ndarray  # of shapely, with None for none
    ids: np.ndarray
    system: System | None  # None for metres on a plane of no named system

    @property
    def is_geographic(self) -> bool:
        """Whether the shapes are in degrees."""
        return self.system is not None and self.system.is_geographic

    def places(self, values: Floats) -> Coordinates:
        """Return (n, 2) coordinates of these shapes as places."""
        return from_system(values, self.system) if self.system else Coordinates(values, PLANAR)


class Outline(NamedTuple):
    """A shapely area, in degrees or in metres. Its longitudes may run past 180."""

    shape: Any
    crs: Crs


def feature_sheet(features: Features) -> Sheet:
    """Return each feature's properties, with coordinates from its geometry.

    A line stands at its middle, and gets a `length_m` unless the properties give a length with its unit.
    """
    import shapely

    frame = features.properties
    shapes = features.shapes.copy()
    shapes[shapely.is_empty(shapes)] = None
    is_line = shapely.get_dimensions(shapes) == 1
    has_shapes = not shapely.is_missing(shapes).all()
    if has_shapes:
        points = _representative_points(shapes, is_line)
        frame = _with_coordinates(
            frame, np.column_stack([shapely.get_x(points), shapely.get_y(points)]), features
        )
    if is_line.any() and not any(re.fullmatch("length(m|km|mi|ft)", fold(str(column))) for column in frame):
        frame = frame.assign(length_m=np.where(is_line, _lengths(shapes, features), np.nan))
    sheet = replace(from_frame(frame, features.name, "feature"), row_ids=features.ids)
    if not has_shapes or features.is_geographic:
        return sheet
    return replace(sheet, system=features.system, is_planar=True)


def _with_coordinates(frame: pd.DataFrame, values: Floats, features: Features) -> pd.DataFrame:
    """Set `lat` and `lon`, or `x` and `y`. Projected features get degrees too, for conditions and zones to read."""
    if not features.is_geographic:
        frame = _with_coordinate(_with_coordinate(frame, "x", values[:, 0]), "y", values[:, 1])
        if features.system is None or any(fold(str(name)) in spellings("lat", "lon") for name in frame):
            return frame
    assert features.system is not None
    lon, lat = converted(values, features.system, WGS84).T
    return _with_coordinate(_with_coordinate(frame, "lat", lat), "lon", lon)


def _representative_points(shapes: np.ndarray, is_line: np.ndarray) -> np.ndarray:
    """Return the middle of each line, and a point inside each other shape."""
    import shapely

    points = shapely.point_on_surface(shapes)
    has_length = is_line & (shapely.length(shapes) > 0)
    merged = shapely.line_merge(shapes[has_length])
    points[has_length] = shapely.line_interpolate_point(merged, 0.5, normalized=True)
    is_degenerate = is_line & ~has_length
    points[is_degenerate] = shapely.centroid(shapes[is_degenerate])
    return points


def _with_coordinate(frame: pd.DataFrame, role: str, values: np.ndarray) -> pd.DataFrame:
    """Set one coordinate. A property of the same role serves only for features without a geometry."""
    properties = [name for name in frame if fold(str(name)) in spellings(role)]
    column = pd.Series(values, frame.index)
    if properties and column.isna().any():
        column = column.astype(object).where(column.notna(), frame[properties[0]])
    return frame.drop(columns=properties).assign(**{role: column})


def _lengths(shapes: np.ndarray, features: Features) -> np.ndarray:
    """Return each shape's length in metres: the sum of the chords between its corners, part by part."""
    import shapely

    parts, shape_of = shapely.get_parts(shapes, return_index=True)
    corners, part_of = shapely.get_coordinates(parts, return_index=True)
    steps = np.linalg.norm(np.diff(features.places(corners).positions(), axis=0), axis=1)
    is_within_part = np.diff(part_of) == 0
    return np.bincount(shape_of[part_of[1:]], np.where(is_within_part, steps, 0.0), len(shapes))


def outline_of(features: Features) -> Outline:
    """Return the union of the polygons, on their own plane if that is true to scale."""
    import shapely

    name, _, shapes, _, system = features
    if not len(shapes) or (shapely.get_dimensions(shapes) != 2).any() or shapely.is_empty(shapes).any():
        hint = "A region is made of Polygon and MultiPolygon features only."
        raise error("bad-file", f"{name} holds something other than polygons", hint, Span(name))
    parts = shapely.get_parts(shapely.make_valid(shapes))
    crs = features.places(shapely.get_coordinates(parts)).crs
    if system and crs.is_geographic:
        return Outline(_union_in_degrees(parts, system, name), LON_LAT)
    unit = system.unit if system else 1.0
    return Outline(shapely.transform(shapely.union_all(parts), lambda corners: corners * unit), crs)


def area_in_degrees(outline: Outline, name: str) -> Any:
    """Return the shape of an outline in longitude and latitude."""
    import shapely

    if outline.crs.is_geographic:
        return outline.shape
    system = outline.crs.projection
    if system is None:
        hint = 'Keep its .prj file beside it, or name its system, as in region(..., crs: "EPSG:28992").'
        raise error("bad-coordinates", f"{name} does not say where on the globe it lies", hint, Span(name))
    parts = shapely.get_parts(shapely.transform(outline.shape, lambda corners: corners / system.unit))
    return _union_in_degrees(parts, system, name)


def _union_in_degrees(parts: np.ndarray, system: System, name: str) -> Any:
    import shapely

    if not system.is_geographic:
        longest = max(_EDGE_METRES / system.unit, shapely.length(parts).sum() / _MOST_ADDED_CORNERS)
        parts = shapely.segmentize(parts, longest)
    if system != WGS84:
        corners, part_of = shapely.get_coordinates(parts, return_index=True)
        corners = converted(corners, system, WGS84)
        if np.isnan(corners).any():
            raise error(
                "bad-coordinates", f"{name} has no place in {system.name}", "Check `crs:`.", Span(name)
            )
        # A projected part may straddle the date line, and must stay in one piece.
        first_longitudes = corners[np.searchsorted(part_of, part_of), 0]
        corners[:, 0] += 360 * np.round((first_longitudes - corners[:, 0]) / 360) * (not system.is_geographic)
        parts = shapely.make_valid(shapely.set_coordinates(parts.copy(), corners))
    # The parts of a region that is split at the date line are brought together east of it.
    longitudes = shapely.bounds(parts)[:, ::2]  # (parts, 2): west and east
    is_west = longitudes[:, 1] < 0
    if np.ptp(np.where(is_west[:, None], longitudes + 360, longitudes)) < np.ptp(longitudes) - 1:
        parts[is_west] = shapely.transform(parts[is_west], lambda corners: corners + np.array([360, 0]))
    union = shapely.union_all(parts)
    shapely.prepare(union)
    return union


def checked(features: Features) -> Features:
    """Refuse features that are said to be in degrees, and cannot be."""
    import shapely

    if features.is_geographic and (fault := degree_fault(shapely.get_coordinates(features.shapes))):
        message = f"the coordinates of {features.name} cannot be used: {fault.cause}"
        hint = (
            "Export it again in WGS 84 (EPSG:4326), with the longitude first, or name its system with `crs:`."
        )
        raise error("bad-coordinates", message, hint, Span(features.name))
    return features
