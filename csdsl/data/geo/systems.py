"""Reference systems as files and users name them, and the way from one to another. pyproj does the work."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from csdsl.diagnostics import Span, error
from csdsl.runtime.arrays import Floats
from csdsl.runtime.extras import import_extra

_KEPT = 32  # systems and transformers, which take milliseconds to look up


class System(NamedTuple):
    """A named reference system. Coordinates in it are east before north, in its own unit."""

    definition: str  # a code such as "EPSG:28992" if it has one, and else WKT
    name: str
    is_geographic: bool
    unit: float  # in metres; 1 for a geographic system


WGS84 = System("EPSG:4326", "WGS 84", is_geographic=True, unit=1.0)


def read_system(stated: str, source: str) -> System | None:
    """Return the system that a code or WKT names, or None for one that is not tied to the globe."""
    if stated == WGS84.definition:
        return WGS84
    if stated == "local":
        return None
    pyproj = import_extra("pyproj", "gis", source)
    try:
        return _system(stated)
    except pyproj.exceptions.CRSError:
        hint = 'Name it by its code, as in crs: "EPSG:28992".'
        raise error(
            "bad-coordinates", f"the reference system of {source} is not known", hint, Span(source)
        ) from None


@lru_cache(_KEPT)
def _system(stated: str) -> System | None:
    import pyproj

    crs = pyproj.CRS.from_user_input(stated).to_2d()
    if not (crs.is_projected or crs.is_geographic) or crs.name.startswith("Undefined"):
        return None
    # One system has many spellings, and its code is the same for all.
    code = crs.to_epsg()
    unit = 1.0 if crs.is_geographic else crs.axis_info[0].unit_conversion_factor
    return System(f"EPSG:{code}" if code else crs.to_wkt(), crs.name, crs.is_geographic, unit)


def converted(values: Floats, source: System, target: System) -> Floats:
    """Return (n, 2) coordinates in another system, with NaN for any that has no place there."""
    if source.definition == target.definition:
        return values
    result = np.column_stack(_transformer(source.definition, target.definition).transform(*values.T))
    result[~np.isfinite(result).all(axis=1)] = np.nan
    return result


@lru_cache(_KEPT)
def _transformer(source: str, target: str) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)
