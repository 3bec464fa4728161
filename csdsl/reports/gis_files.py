"""Plans and estimates as the content of GeoPackage, GeoTIFF and NetCDF files, in the sites' own reference system."""

import io
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.formats.size_limits import check_size
from csdsl.data.sites import Sites
from csdsl.diagnostics import error
from csdsl.reports.places import is_in_degrees, stated_places
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.extras import import_extra

_OFF_GRID = 0.01  # of a cell's side: a site that lies further from a cell's centre is on no grid
_SAME_LINE = 1e-6  # of the map's extent: coordinates that differ by less are of one row or column
_MOST_CELLS_PER_SITE = 1_000  # Sites that would leave a grid emptier are scattered, with rounded coordinates.
_MOST_BANDS = 65_535


class _Grid(NamedTuple):
    """The smallest grid, with north at the top, that has each site at the centre of a cell."""

    east: Floats  # the centres of the columns
    north: Floats  # and of the rows
    sides: Floats  # the width and the height of a cell
    rows: Ints  # of each site
    columns: Ints

    def filled(self, values: Floats) -> np.ndarray:
        """Lay values, which go by time and then by site, on (times, rows, columns) with NaN elsewhere."""
        by_time = values.reshape(-1, len(self.rows))
        cells = np.full((len(by_time), len(self.north), len(self.east)), np.nan)
        cells[:, self.rows, self.columns] = by_time
        return cells


def geopackage(frame: pd.DataFrame, numbers: Ints, sites: Sites, layer: str, path: str) -> bytes:
    """Return a layer with a point for each row, at the site with that number. The site -1 gives no point."""
    geopandas = import_extra("geopandas", "gis", path, "writing")
    pyogrio = import_extra("pyogrio", "gis", path, "writing")
    if sites.coordinates is None:
        raise error("bad-output", "the sites have no coordinates to place them by", "Write .csv or .json.")
    places = stated_places(sites, numbers)
    points = geopandas.points_from_xy(*places.T, crs=sites.system and sites.system.definition)
    points[np.isnan(places[:, 0])] = None
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # One says that a plane of the user's own has no system.
        features = geopandas.GeoDataFrame(frame, geometry=points)
        pyogrio.write_dataframe(features, content, layer=layer, driver="GPKG", geometry_type="Point")
    return content.getvalue()


def geotiff(estimates: pd.DataFrame, sites: Sites, path: str) -> bytes:
    """Return a band for each column of figures and each time. The first is the estimate."""
    rasterio = import_extra("rasterio", "gis", path, "writing")
    grid, layers, times = _layers(estimates, sites)
    names = [f"{column} {time}".strip() for column in layers for time in times or [""]]
    if len(names) > _MOST_BANDS:
        raise error("past-limit", f"a GeoTIFF holds at most {_MOST_BANDS:,} bands", "Write .nc.")
    width, height = grid.sides
    profile = {
        "driver": "GTiff",
        "width": len(grid.east),
        "height": len(grid.north),
        "count": len(names),
        "dtype": "float32",
        "nodata": np.nan,
        "crs": sites.system and sites.system.definition,
        "transform": rasterio.Affine(
            width, 0, grid.east[0] - width / 2, 0, -height, grid.north[0] + height / 2
        ),
        "compress": "deflate",
    }
    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile() as memory:
        with memory.open(**profile) as file:
            file.write(np.concatenate(list(layers.values()), dtype=np.float32))
            file.descriptions = names
        return memory.read()


def netcdf(estimates: pd.DataFrame, sites: Sites, path: str) -> bytes:
    """Return a variable for each column of figures, by the CF conventions."""
    xarray = import_extra("xarray", "gis", path, "writing")
    pyproj = import_extra("pyproj", "gis", path, "writing")
    grid, layers, times = _layers(estimates, sites)
    north, east = ("lat", "lon") if is_in_degrees(sites) else ("y", "x")
    crs = pyproj.CRS(sites.system.definition) if sites.system else None
    axes = {axis["axis"]: axis for axis in crs.cs_to_cf()} if crs else {}

    def described(axis: str) -> dict[str, str]:
        return axes.get(
            axis, {"axis": axis, "standard_name": f"projection_{axis.lower()}_coordinate", "units": "m"}
        )

    mapping = {"grid_mapping": "crs"} if crs else {}
    dataset = xarray.Dataset(
        {column: (("time", north, east), cells, mapping) for column, cells in layers.items()},
        coords={north: (north, grid.north, described("Y")), east: (east, grid.east, described("X"))},
        attrs={"Conventions": "CF-1.8"},
    )
    if times:
        seconds = [pd.Timestamp(time).timestamp() for time in times]
        dataset["time"] = ("time", seconds, {"units": "seconds since 1970-01-01 00:00:00", "axis": "T"})
    else:
        dataset = dataset.squeeze("time")
    if crs:
        dataset["crs"] = ((), np.int32(0), crs.to_cf())
    return bytes(dataset.to_netcdf(engine="scipy"))


def _layers(estimates: pd.DataFrame, sites: Sites) -> tuple[_Grid, dict[str, np.ndarray], list[str]]:
    """Return the grid, each column of figures on it, and the times, if there are any."""
    grid = _grid_of(sites)
    figures = estimates.select_dtypes("number")
    check_size(figures.size / len(sites) * len(grid.east) * len(grid.north), "this raster", None)
    times = estimates["time"].iloc[:: len(sites)].tolist() if "time" in estimates else []
    return grid, {str(column): grid.filled(figures[column].to_numpy()) for column in figures}, times


def _grid_of(sites: Sites) -> _Grid:
    places = stated_places(sites, np.arange(len(sites)))
    refusal = error(
        "bad-output", "the sites are no cells of one grid, so they make no raster", "Write .gpkg or .csv."
    )
    extents = np.ptp(places, axis=0)
    if np.isnan(places).any() or not extents.any():
        raise refusal
    raster = next(iter(sites.tables.values())).sheet.raster
    sides = raster.sides if raster else np.array([_least_step(axis, extents.max()) for axis in places.T])
    sides = np.where(np.isfinite(sides), sides, sides.min())  # The cells of a single row are squares.
    # One step is too short a ruler, since coordinates are rounded.
    sides = np.where(extents > 0, extents / np.maximum(np.round(extents / sides), 1), sides)
    west, north = places[:, 0].min(), places[:, 1].max()
    steps = np.abs(places - [west, north]) / sides
    columns, rows = np.round(steps).astype(int).T
    n_cells = (columns.max() + 1.0) * (rows.max() + 1.0)
    is_off_grid = np.abs(steps - np.round(steps)).max() > _OFF_GRID
    if (
        is_off_grid
        or n_cells > _MOST_CELLS_PER_SITE * len(sites)
        or pd.MultiIndex.from_arrays([rows, columns]).has_duplicates
    ):
        raise refusal
    east_centres = west + sides[0] * np.arange(columns.max() + 1)
    return _Grid(east_centres, north - sides[1] * np.arange(rows.max() + 1), sides, rows, columns)


def _least_step(values: Floats, extent: float) -> float:
    steps = np.diff(np.unique(values))
    return float(steps.min(where=steps > _SAME_LINE * extent, initial=np.inf))
