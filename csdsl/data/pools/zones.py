"""The shapes of private zones, and the checks that a zone is where its owner meant it to be.

A zone that a slip has moved protects nobody, and nothing else would show that. So centres are compared
with landmarks, which are the places that the model is about: its sites and the pool's traces.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from csdsl.data.fixes import traces_of
from csdsl.data.geo.coordinates import Coordinates, degree_fault, signed_longitudes
from csdsl.data.geo.crs import LON_LAT
from csdsl.data.geo.slips import misplaced
from csdsl.data.store import Store
from csdsl.data.tables.cells import Texts, quote
from csdsl.data.tables.expressions import RowScope, leaves
from csdsl.diagnostics import CsdslError, error
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.ir import Call, Circle, Clause, Expr, Pool
from csdsl.runtime.arrays import Bools, Floats

# Metres. A smaller zone lies within a receiver's own error, so a column that gives one is in another unit.
SMALLEST_RADIUS = 5.0
_LANDMARKS_PER_TABLE = 20_000  # rows at most, evenly spaced
_LANDMARKS_PER_SIDE = 100  # points along each side of an area's bounding box


def is_personal(clause: Clause) -> bool:
    """Tell whether each owner has one centre of their own, which is most often their home."""
    return isinstance(clause, Circle) and not lists_centres(clause) and any(leaves(clause.centre))


def lists_centres(clause: Clause) -> bool:
    """Tell whether a table lists the clause's centres, any number for each owner."""
    return isinstance(clause, Circle) and clause.centre.entry_as(DataBuiltin).lists_centres


def point(call: Call, scope: RowScope) -> Floats:
    """Evaluate `point(lat, lon)` for each row: (rows, 2) of longitude and latitude, with NaN for a blank."""
    return np.column_stack([scope.numbers(call.arguments[name], blanks=True) for name in ("lon", "lat")])


def read_centres(clause: Circle, scope: RowScope, owners: Texts) -> Floats:
    """Return each owner's longitude and latitude, (owners, 2), with NaN for a blank."""
    centres = _evaluate_centres(clause, scope)
    if fault := degree_fault(centres):
        row, cause = fault
        message = f"the coordinates of the zone of {quote(owners[row])} cannot be used: {cause}"
        raise error("bad-coordinates", message, "Write point(latitude, longitude) in degrees.", clause.span)
    centres[:, 0] = signed_longitudes(centres[:, 0])
    return centres


def centre_of(area: Any) -> Floats:
    """Return the longitude and latitude of a point inside a shapely area."""
    return np.array(area.representative_point().coords[0])


def in_area(area: Any, places: Coordinates) -> Bools:
    """Mark the places that lie in a shapely area or on its edge."""
    import shapely

    lon, lat = places.values.T
    west, _, east, _ = area.bounds
    # An area that crosses the date line may have longitudes past 180 or -180.
    turns = [turn for turn in (-360, 0, 360) if west <= turn + 180 and east >= turn - 180]
    return np.any([shapely.intersects_xy(area, lon + turn, lat) for turn in turns], axis=0)


def _evaluate_centres(clause: Circle, scope: RowScope) -> Floats:
    entry = clause.centre.entry
    return entry.load(entry.builder, clause.centre.span)(clause.centre, scope)


# Landmarks


def landmarks_of(store: Store, pool: Pool) -> Floats:
    """Return a sample (n, 2) of the longitudes and latitudes of the sites and of the pool's traces.

    It includes private fixes, since the zones must be checked before they can hide any.
    """
    unfiltered = store.unfiltered
    return unfiltered.cached(("landmarks", pool.name), lambda: _read_landmarks(unfiltered, pool))


def _read_landmarks(store: Store, pool: Pool) -> Floats:
    tables = [sites.table for sites in store.spec.sites.values()]
    traces = traces_of(pool)
    if traces and pool.name not in store.reader.sensor_lists:
        tables.append(traces)
    samples: list[Floats] = [np.zeros((0, 2))]
    for table in tables:
        with suppress(CsdslError):  # An audit needs no sites, and other work reports their faults.
            samples.append(_sample_places(store, table))
    return np.concatenate(samples)


def _sample_places(store: Store, expr: Expr) -> Floats:
    """Return places in degrees, (n, 2), from all over a table or an area."""
    root = store.root(expr)
    if isinstance(root, Call):
        entry = root.entry_as(DataBuiltin)
        if entry.laid_over:
            return _sample_places(store, root.arguments[entry.laid_over])
        if entry.polygons:
            west, south, east, north = store.area(root).bounds
            lon = np.linspace(west, east, _LANDMARKS_PER_SIDE)
            lat = np.linspace(south, north, _LANDMARKS_PER_SIDE)
            return np.stack(np.meshgrid(lon, lat, indexing="ij"), axis=-1).reshape(-1, 2)
    table = store.table(root)
    stride = 1 + len(table) // _LANDMARKS_PER_TABLE
    places = table.take(np.arange(0, len(table), stride)).coordinates().in_degrees()
    return places.values[places.known] if places.crs.is_geographic else np.zeros((0, 2))


# Zones in the wrong place


def misplaced_centres(clause: Circle, centres: Floats, landmarks: Floats, everyone: RowScope | None) -> Bools:
    """Mark the owners whose own centres are misplaced. It is an error if a slip has moved all of the pool's.

    `everyone` has a row for each owner whom the pool lists. Without landmarks, their centres serve.
    """
    if not len(landmarks):
        # Geocoders write 0, 0 for an address that they cannot find.
        is_null = (centres == 0).all(axis=1)
        slipped, _ = misplaced(centres, _known_centres(clause, everyone), among_them=True)
        return np.asarray(is_null | slipped)
    slipped, far = misplaced(centres, landmarks)
    if slipped.any():
        all_centres = _known_centres(clause, everyone)
        if len(all_centres) and _have_all_slipped(all_centres, landmarks):
            raise _slip_error("these zones lie", clause)
    return slipped | far


def misplaced_places(centres: Floats, landmarks: Floats) -> Bools:
    """Mark the listed places that a slip has moved. One that is merely far away may be a second home."""
    among_them = not len(landmarks)
    others = centres[Coordinates(centres, LON_LAT).known] if among_them else landmarks
    slipped, _ = misplaced(centres, others, among_them)
    return np.asarray(slipped | (centres == 0).all(axis=1))


def check_shared_zone(clause: Clause, centre: Floats, landmarks: Floats) -> None:
    """Refuse a zone that is the same for all owners if a slip has moved it.

    One that is merely far away may be meant for another city.
    """
    if _have_all_slipped(centre[None], landmarks):
        raise _slip_error("this zone lies", clause)


def _have_all_slipped(centres: Floats, landmarks: Floats) -> bool:
    slipped, _ = misplaced(centres, landmarks)
    return bool(slipped.all())


def _known_centres(clause: Circle, everyone: RowScope | None) -> Floats:
    """Return the centres that are not blank, or none if some cannot be read."""
    if everyone is not None:
        with suppress(CsdslError):  # A fault in another owner's row is not this owner's.
            centres = _evaluate_centres(clause, everyone)
            return centres[Coordinates(centres, LON_LAT).known]
    return np.zeros((0, 2))


def _slip_error(subject: str, clause: Clause) -> CsdslError:
    message = f"{subject} far from the sites and traces, and would lie among them but for a slip"
    hint = "Look for a lost minus sign, or for latitude and longitude swapped."
    return error("bad-coordinates", message, hint, clause.span)
