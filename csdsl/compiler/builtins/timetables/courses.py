"""The courses of a feed's trips, set against the model's sites.

A course is a path with the distance of each stop along it. All trips with one shape and the same stops share one.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from csdsl.core.mobility.intervals import SizeGuard, expand_ranges
from csdsl.core.mobility.paths import Stretches, cut_by_site, match_stops, points_at, vertex_distances
from csdsl.core.mobility.visits import Knots, Visits, trip_visits
from csdsl.data.geo.crs import EARTH_RADIUS
from csdsl.data.geo.snapping import nearest_to_positions
from csdsl.data.timetables.feed import Feed, note_trips
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Call
from csdsl.runtime.arrays import Floats, Ints

# A shape fits a trip if this share of the stops lies within so many metres of their places on it.
_FITTING_SHARE = 0.75
_FITTING_GAP = 250.0
_PROBES_PER_SNAP = 4  # A path that dips under 1% of `snap` into a site's reach may go unnoticed.
_SHORTEST_STEP = 2.0  # metres between probes


class _Course(NamedTuple):
    path: Floats
    distances: Floats
    shape: int  # -1 if the path goes straight from stop to stop


def site_visits(workspace: Workspace, feed: Feed, call: Call, trips: Ints, guard: SizeGuard) -> Visits:
    """Return when these rising trips come to which site: the nearest within `snap`."""
    stop_times = feed.stop_times
    courses: dict[Hashable, tuple[int, _Course]] = {}  # each with the number of its path
    path_numbers: dict[Hashable, int] = {}
    path_of_trip = np.full(len(feed.trips), -1)
    distances = []
    misfits = []
    for trip in trips.tolist():
        calls = slice(stop_times.offsets[trip], stop_times.offsets[trip + 1])
        shape = feed.shapes.of_trip[trip]
        key = (shape, stop_times.stops[calls].tobytes(), stop_times.distances[calls].tobytes())
        if key not in courses:
            course = _course(feed, shape, calls, guard)
            path_key = course.shape if course.shape >= 0 else key
            courses[key] = (path_numbers.setdefault(path_key, len(path_numbers)), course)
        path_of_trip[trip], course = courses[key]
        distances.append(course.distances)
        if course.shape != shape:
            misfits.append(trip)
    what = "Taken to go straight from stop to stop, as the shape does not pass the stops in their order"
    note_trips(feed.trips, np.array(misfits), what, workspace.notes)
    paths = {number: course.path for number, course in courses.values()}
    stretches = _stretches(workspace, feed, call, list(paths.values()), guard)
    return trip_visits(_knots(feed, trips, np.concatenate(distances)), path_of_trip, stretches, guard)


def _course(feed: Feed, shape: int, calls: slice, guard: SizeGuard) -> _Course:
    """Place the stops on the shape by the feed's distances, or else by their positions, or else leave the shape."""
    stop_times = feed.stop_times
    stops = stop_times.stop_positions[stop_times.stops[calls]]
    vertices = slice(*feed.shapes.offsets[shape : shape + 2]) if shape >= 0 else slice(0)
    path = feed.shapes.positions[vertices]
    if len(path) >= 2:
        along = vertex_distances(path)
        stated_stops = stop_times.distances[calls]
        stated_vertices = feed.shapes.distances[vertices]
        # A blank fails these tests too. Some feeds use one unit for stops and another for shapes, which fails to fit.
        if (np.diff(stated_stops) >= 0).all() and (np.diff(stated_vertices) >= 0).all():
            distances: Floats = np.interp(stated_stops, stated_vertices, along)
            if _fits(points_at(path, along, distances), stops):
                return _Course(path, distances, shape)
        distances = match_stops(path, stops, _progress(stop_times.arrivals[calls]), guard)
        if _fits(points_at(path, along, distances), stops):
            return _Course(path, distances, shape)
    return _Course(stops, vertex_distances(stops), -1)


def _fits(places: Floats, stops: Floats) -> bool:
    return bool((np.linalg.norm(places - stops, axis=1) <= _FITTING_GAP).mean() >= _FITTING_SHARE)


def _progress(arrivals: Floats) -> Floats:
    """Return the share of a trip's time that has passed at each stop. Stops without a time are evenly spaced."""
    timed = np.flatnonzero(~np.isnan(arrivals))
    elapsed = np.interp(np.arange(len(arrivals)), timed, arrivals[timed]) - arrivals[0]
    return elapsed / max(elapsed[-1], 1)


def _knots(feed: Feed, trips: Ints, distances: Floats) -> Knots:
    """List the arrivals and departures of the trips. Leaving out a stop without a time interpolates it by distance."""
    stop_times = feed.stop_times
    ranks, calls = expand_ranges(stop_times.offsets[trips], stop_times.offsets[trips + 1])
    times = np.column_stack([stop_times.arrivals[calls], stop_times.departures[calls]])
    is_knot = np.column_stack([~np.isnan(times[:, 0]), times[:, 1] > times[:, 0]])
    rows, _ = np.nonzero(is_knot)
    return Knots(trips[ranks[rows]], times[is_knot], distances[rows])


def _stretches(
    workspace: Workspace, feed: Feed, call: Call, paths: list[Floats], guard: SizeGuard
) -> Stretches:
    places = workspace.sites.located(call.span).in_degrees()
    if not places.crs.is_geographic:
        hint = "Give the sites as latitude and longitude."
        raise error("bad-coordinates", f"{feed.name} is in degrees, and the sites in metres", hint, call.span)
    sites = places.positions()
    snap = call.number("snap")

    def site_at(points: Floats) -> Ints:
        # The straight line between two distant stops runs underground.
        on_surface = points * (EARTH_RADIUS / np.linalg.norm(points, axis=1, keepdims=True))
        return nearest_to_positions(sites, on_surface, snap)

    stretches = cut_by_site(paths, site_at, max(snap / _PROBES_PER_SNAP, _SHORTEST_STEP), guard)
    if (stretches.sites < 0).all():
        message = f"no trip of {feed.name} in the model's time comes within `snap` of a site"
        hint = "Widen `snap`, or check that the feed and the sites cover the same place."
        raise error("too-little-data", message, hint, call.span)
    return stretches
