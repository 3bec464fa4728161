"""GeoTIFF, NetCDF and xarray's arrays as rasters, and a raster as a table of its cells."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.formats.archives import first_bytes
from csdsl.data.formats.sheet import Sheet, TableOptions, from_frame
from csdsl.data.formats.size_limits import MOST_CELLS, MOST_SQUARES
from csdsl.data.geo.rasters import Raster, edges_around
from csdsl.data.geo.systems import WGS84, System, read_system
from csdsl.data.tables.cells import listing, quote
from csdsl.data.tables.columns import fold, spellings
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.runtime.arrays import Floats
from csdsl.runtime.extras import import_extra

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NETCDF_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF")
_KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
_WARP_HINT = "Resample it to a grid that runs east and north, as gdalwarp does."


def is_raster(source: object) -> bool:
    """Tell whether this is the path of a raster file, or one of xarray's arrays or data sets."""
    if isinstance(source, str):
        return first_bytes(source).startswith(_TIFF_SIGNATURES + _NETCDF_SIGNATURES)
    return type(source).__module__.startswith("xarray.")


def raster_sheet(source: object, name: str, options: TableOptions) -> Sheet:
    """Return a row for each cell with a value: its id, its centre, and its value or the mean over time."""
    raster = _read_raster(source, name, options)
    system = read_system(options["crs"], name) if "crs" in options else raster.system
    raster = replace(raster, system=system, column=options.get("name", raster.column))
    if not len(raster.cells):
        raise error(
            "too-little-data", f"no cell of {name} has a value", "Check its no-data value.", Span(name)
        )
    if fold(raster.column) in spellings("id", "x", "y", "lat", "lon"):
        message = f"the values of {name} cannot be called {quote(raster.column)}"
        raise error("duplicate", message, "Give them another `name:`.", Span(name))
    rows, columns = np.divmod(raster.cells, raster.values.shape[2])
    east, north = raster.centres(raster.cells).T
    is_geographic = system is not None and system.is_geographic
    frame = pd.DataFrame(
        {
            "id": [f"r{row}_c{column}" for row, column in zip(rows.tolist(), columns.tolist(), strict=True)],
            **({"lon": east, "lat": north} if is_geographic else {"x": east, "y": north}),
            raster.column: np.nanmean(raster.values[:, rows, columns], axis=0),
        }
    )
    return replace(from_frame(frame, name, "cell"), system=system, raster=raster)


def _read_raster(source: object, name: str, options: TableOptions) -> Raster:
    if not isinstance(source, str):
        return _from_xarray(source, name, options)
    if first_bytes(source).startswith(_TIFF_SIGNATURES):
        return _read_geotiff(source, options)
    xarray = import_extra("xarray", "gis", source)
    import_extra("netCDF4", "gis", source)
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # They are of metadata that is not used.
            xarray.open_dataset(
                source, engine="netcdf4", decode_coords="all", decode_timedelta=False
            ) as dataset,
        ):
            return _from_xarray(dataset, name, options)
    except (OSError, ValueError, RuntimeError) as problem:
        raise _damaged(source, "NetCDF") from problem


def _read_geotiff(path: str, options: TableOptions) -> Raster:
    rasterio = import_extra("rasterio", "gis", path)
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path, driver="GTiff") as file:
            _check_shape(path, (1, file.height, file.width))
            grid = file.transform
            if grid.is_identity or grid.b or grid.d:
                fault = "does not say where its cells lie" if grid.is_identity else "is rotated"
                raise error("bad-file", f"{path} {fault}", _WARP_HINT, Span(path))
            labels = [label or str(number) for number, label in enumerate(file.descriptions, 1)]
            band = _chosen_variable(labels, options, path)
            values = file.read(band + 1, masked=True).astype(float).filled(np.nan)
            return Raster(
                values=(values * file.scales[band] + file.offsets[band])[None],
                east_edges=grid.c + grid.a * np.arange(file.width + 1),
                north_edges=grid.f + grid.e * np.arange(file.height + 1),
                system=read_system(file.crs.to_string(), path) if file.crs else None,
                column="value",
            )
    except rasterio.errors.RasterioError as problem:
        raise _damaged(path, "GeoTIFF") from problem


def _from_xarray(source: Any, name: str, options: TableOptions) -> Raster:
    array = source
    if hasattr(source, "data_vars"):
        labels = [label for label, variable in source.data_vars.items() if variable.ndim >= 2]
        array = source[labels[_chosen_variable(list(map(str, labels)), options, name)]]
    east = _dimension(array, name, ("x", "lon"), "X")
    north = _dimension(array, name, ("y", "lat"), "Y")
    array = array.squeeze(
        [other for other in array.dims if other not in (east, north) and array.sizes[other] == 1]
    )
    others = [other for other in array.dims if other not in (east, north)]
    if len(others) > 1 or (others and not _is_time(array, others[0])):
        message = f"{name} has the dimensions {listing(list(map(str, others)))} beside east and north"
        raise error("bad-file", message, "Keep one level of all but time.", Span(name))
    _check_shape(
        name, (math.prod(array.sizes[other] for other in others), array.sizes[north], array.sizes[east])
    )
    times = None
    if others and array[others[0]].dtype.kind == "M":
        array = array.sortby(others[0])
        times = array[others[0]].values.astype("datetime64[ms]").astype(float) / 1000
    values = np.array(array.transpose(*others, north, east).values, float, ndmin=3)
    system = _system_of(array, source, east, name)
    label = str(array.name or "value")
    return Raster(
        values, _edges(array[east], system, name), _edges(array[north], system, name), system, label, times
    )


def _chosen_variable(labels: list[str], options: TableOptions, name: str) -> int:
    """Return the position of the band or variable that `variable:` names, or of the only one."""
    wanted = options.get("variable")
    if wanted in labels:
        return labels.index(wanted)
    if wanted is None and len(labels) == 1:
        return 0
    fault = f"has no variable {quote(wanted)}" if wanted else f"holds {len(labels)} variables on a grid"
    hint = f"Choose one with raster(..., variable: ...). It has {listing(labels) or 'none'}."
    raise error("unknown-column" if wanted else "ambiguous", f"{name} {fault}", hint, Span(name))


def _dimension(array: Any, name: str, roles: tuple[str, str], axis: str) -> Any:
    """Return the dimension that runs east or north. One of a rotated pole is neither."""
    for dimension in array.dims:
        attributes = array[dimension].attrs
        is_named = fold(str(dimension)) in spellings(*roles) or attributes.get("axis") == axis
        is_rotated = attributes.get("standard_name", "").startswith("grid_")
        if is_named and dimension in array.coords and not is_rotated:
            return dimension
    message = f"{name} has no coordinate `{roles[0]}` or `{roles[1]}` of one dimension"
    raise error("bad-file", message, _WARP_HINT, Span(name))


def _is_time(array: Any, dimension: Any) -> bool:
    return array[dimension].dtype.kind == "M" or fold(str(dimension)) in spellings("time")


def _system_of(array: Any, source: Any, east: Any, name: str) -> System | None:
    """Return the system of the CF grid mapping, or else WGS 84 if the coordinates are longitudes."""
    mapping = array.encoding.get("grid_mapping") or array.attrs.get("grid_mapping") or "spatial_ref"
    holder = getattr(source, "variables", array.coords)
    if mapping in holder:
        pyproj = import_extra("pyproj", "gis", name)
        try:
            return read_system(pyproj.CRS.from_cf(dict(holder[mapping].attrs)).to_wkt(), name)
        except (pyproj.exceptions.CRSError, KeyError):
            message = f"the grid mapping of {name} is not understood"
            raise error("bad-coordinates", message, _WARP_HINT, Span(name)) from None
    is_longitude = fold(str(east)) in spellings("lon") or "degree" in str(array[east].attrs.get("units"))
    return WGS84 if is_longitude else None


def _edges(coordinate: Any, system: System | None, name: str) -> Floats:
    centres = np.array(coordinate.values, float)
    steps = np.diff(centres)
    if not len(steps) or not ((steps > 0).all() or (steps < 0).all()):
        message = f"`{coordinate.name}` of {name} does not run through two or more cells in one direction"
        raise error("bad-file", message, _WARP_HINT, Span(name))
    if coordinate.attrs.get("units") in _KILOMETRES:
        centres *= 1000 / (system.unit if system else 1)
    return edges_around(centres)


def _check_shape(name: str, shape: tuple[int, int, int]) -> None:
    """Refuse a raster of (times, rows, columns) that is past a limit, before its values are read."""
    for count, most, what in (
        (math.prod(shape[1:]), MOST_SQUARES, "cells"),
        (math.prod(shape), MOST_CELLS, "values"),
    ):
        if count > most:
            message = f"{name} has {count:,} {what}, and the limit is {most:,}"
            raise error("past-limit", message, "Clip it to the study area, or use larger cells.", Span(name))


def _damaged(path: str, kind: str) -> CsdslError:
    return error("bad-file", f"{path} is no sound {kind} file", "Export it again.", Span(path))
