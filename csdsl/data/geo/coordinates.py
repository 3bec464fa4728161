"""Places on the globe or on a plane, and the checks that their coordinates are what they are said to be."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.data.geo.crs import LON_LAT, Crs
from csdsl.data.geo.systems import WGS84, System, converted
from csdsl.data.notes import Notes
from csdsl.diagnostics import Span, error
from csdsl.runtime.arrays import Bools, Floats, Ints

_MEDIAN_SAMPLE = 1000  # rows
_WIDEST_DEGREE_SPREAD = 20  # Planar coordinates that spread wider are not taken for degrees.
_NULL_ISLAND_REACH = 5  # degrees: among places this near to 0, 0, that may be a real position
_SWAP_APART = 2  # degrees: two sets of places that lie nearer are not suspected of a swap
_SWAP_MEET = 1  # degrees: how near a swap must bring them
_SWAP_GAIN = 10  # and by what factor it must shrink their distance
_MOST_DISTORTION = 0.02  # of distances, beyond which a projection is not used to measure them
_SCALE_STEP = 100.0  # metres over which a projection's scale is measured
# The metres by which two tables may miss each other, and still be taken to share a plane.
_ONE_PLANE_REACH = 20_000.0
_LONGITUDE_DECIMALS = 11  # Rounding to these undoes the error of subtracting 360.


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Places in one reference system. `values` is (n, 2), east before north, with NaN for no position."""

    values: Floats
    crs: Crs

    @classmethod
    def blank(cls, count: int, crs: Crs = LON_LAT) -> "Coordinates":
        """Return so many rows without a position."""
        return cls(np.full((count, 2), np.nan), crs)

    def __getitem__(self, rows: Ints | Bools | slice) -> "Coordinates":
        if isinstance(rows, slice):
            return Coordinates(self.values[rows], self.crs)
        # For rows this short, `take` is several times as fast as indexing.
        numbers = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
        return Coordinates(self.values.take(numbers, axis=0), self.crs)

    @property
    def known(self) -> Bools:
        """The rows that have a position."""
        is_blank = np.isnan(self.values)
        return ~(is_blank[:, 0] | is_blank[:, 1])

    def positions(self) -> Floats:
        """Return metres with Euclidean distances: (n, 2) on a plane, and (n, 3) on the globe."""
        return self.crs.to_cartesian(self.values)

    @property
    def system(self) -> System | None:
        """The reference system, unless these are on a plane whose place on the globe is unknown."""
        return WGS84 if self.crs.is_geographic else self.crs.projection

    def stated_in(self, system: System | None) -> Floats:
        """Return the values in a system and its unit. If either system is unknown, they are taken to be one."""
        if system is None:
            return self.values
        if self.system is None:
            return self.values / system.unit
        return converted(self.values / self.system.unit, self.system, system)

    def in_degrees(self) -> "Coordinates":
        """Return the places on the globe, or these themselves if they are not tied to it."""
        return Coordinates(self.stated_in(WGS84), LON_LAT) if self.crs.projection else self

    def middle(self) -> Floats:
        """Return the coordinates of a typical place, or NaN if no row has a position."""
        known = self.known
        if not known.any():
            return np.full(2, np.nan)
        sample = (
            median_sample(self.values) if known.all() else self.values[median_sample(np.flatnonzero(known))]
        )
        return np.median(sample, axis=0)

    def look_like_degrees(self) -> bool:
        """Tell whether planar coordinates are likely to be longitudes and latitudes.

        As metres, those would all lie within a few steps of each other, yet well away from the origin.
        """
        if self.crs.is_geographic or degree_fault(self.values):
            return False
        values = self.values[self.known]
        if len(values) < 2 or (values == values.round(1)).all():
            return False
        spread = np.ptp(values, axis=0).max()
        from_origin = np.abs(values).min(axis=0).max()
        return bool(0 < spread < min(_WIDEST_DEGREE_SPREAD, from_origin / 2))

    def without_null_island(self) -> "Coordinates":
        """Blank the places at 0, 0 if the rest lie far from there. Receivers write that for no position."""
        zeros = self.values == 0
        is_zero = zeros[:, 0] & zeros[:, 1]
        if not self.crs.is_geographic or not is_zero.any():
            return self
        if np.abs(self[~is_zero].middle()).max() > _NULL_ISLAND_REACH:
            return Coordinates(np.where(is_zero[:, None], np.nan, self.values), self.crs)
        return self


class DegreeFault(NamedTuple):
    """A row that cannot be a longitude and a latitude, and the likely cause."""

    row: int
    cause: str


def median_sample(rows: np.ndarray) -> np.ndarray:
    """Return evenly spaced rows, enough for a median."""
    return rows[:: 1 + len(rows) // _MEDIAN_SAMPLE]


def signed_longitudes(longitudes: Floats) -> Floats:
    """Bring longitudes, which some files count from 0 to 360, into the range from -180 to 180."""
    beyond = (longitudes > 180) | (longitudes < -180)
    if not beyond.any():
        return longitudes
    wrapped = np.round(longitudes - 360 * np.sign(longitudes), _LONGITUDE_DECIMALS)
    return np.where(beyond, wrapped, longitudes)


def degree_fault(values: Floats) -> DegreeFault | None:
    """Find the first of these (n, 2) longitudes and latitudes that is out of range."""
    lon, lat = values.T
    wrong = (lat > 90) | (lat < -90) | (lon > 360) | (lon < -360)
    if not wrong.any():
        return None
    row = int(wrong.argmax())
    if abs(lon[row]) <= 90 and abs(lat[row]) <= 360:
        return DegreeFault(row, "latitude and longitude seem to be swapped")
    return DegreeFault(row, "they are too large for degrees, and may be metres")


def from_system(values: Floats, system: System) -> Coordinates:
    """Return places that are given in a system and its unit.

    They stay on the plane of a projection that is true to scale there. One such as Web Mercator is not.
    """
    if system.is_geographic:
        return Coordinates(converted(values, system, WGS84), LON_LAT)
    places = Coordinates(values * system.unit, Crs(is_geographic=False, projection=system))
    return places if _is_true_to_scale(places) else places.in_degrees()


def _is_true_to_scale(places: Coordinates) -> bool:
    known = places.values[places.known]
    if not len(known):
        return True
    outermost = known[[*known.argmin(axis=0), *known.argmax(axis=0)]]

    def on_globe(values: Floats) -> Floats:
        return Coordinates(values, places.crs).in_degrees().positions()

    steps = [on_globe(outermost + offset) - on_globe(outermost) for offset in _SCALE_STEP * np.eye(2)]
    scales = np.linalg.norm(steps, axis=2) / _SCALE_STEP
    return bool((np.abs(scales - 1) <= _MOST_DISTORTION).all())


def brought_to(
    reference: Coordinates, places: Coordinates, what: str, span: Span | None, notes: Notes
) -> Coordinates:
    """Return `places` in the system of `reference`, or refuse if the two cannot be measured against each other."""
    target = reference.system
    if target and places.system:
        _refuse_swap(reference, places, what, span)
        if places.crs == reference.crs:
            return places
        return Coordinates(places.stated_in(target) * target.unit, reference.crs)
    if reference.crs.is_geographic or places.crs.is_geographic:
        hint = 'Name the system of x and y, as in table(..., crs: "EPSG:28992"), or give both in degrees.'
        raise error("bad-coordinates", f"{what} mix degrees with metres", hint, span)
    if named := target or places.system:
        if not _share_a_plane(reference, places):
            hint = 'Name the system of the plain x and y, as in table(..., crs: "EPSG:28992").'
            message = f"of {what}, only one is known to be in {named.name}, and they lie far apart"
            raise error("bad-coordinates", message, hint, span)
        notes.add(f"Of {what}, one has x and y of no named system. They are taken to be in {named.name} too.")
    return Coordinates(places.values, reference.crs)


def _share_a_plane(first: Coordinates, second: Coordinates) -> bool:
    one, other = first.values[first.known], second.values[second.known]
    if not len(one) or not len(other):
        return True
    gaps = np.maximum(one.min(axis=0) - other.max(axis=0), other.min(axis=0) - one.max(axis=0))
    return bool(gaps.max() <= _ONE_PLANE_REACH)


def _refuse_swap(first: Coordinates, second: Coordinates, what: str, span: Span | None) -> None:
    """Refuse places that meet only when latitude and longitude are swapped in one."""
    here, there = (Coordinates(each.middle()[None], each.crs).stated_in(WGS84)[0] for each in (first, second))
    apart = np.abs(here - there).max()
    apart_if_swapped = np.abs(here - there[::-1]).max()
    if apart > _SWAP_APART and apart_if_swapped < min(_SWAP_MEET, apart / _SWAP_GAIN):
        message = f"{what} lie far apart, and would meet if latitude and longitude were swapped in one"
        raise error("bad-coordinates", message, "Put latitude and longitude the right way round.", span)
