"""How each kind of pool lists its sensors.

The `roster` field of an entry in `csdsl.language.catalog.availability` names one of these functions.
Each takes the store and the pool, and returns a `SensorList`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from csdsl.data.geo import grids
from csdsl.data.sensor_ids import row_owner_ids, row_sensors, sensor_owners
from csdsl.data.sites import one_row_each
from csdsl.data.sources import options_of
from csdsl.data.store import Store
from csdsl.data.tables.cells import Labels
from csdsl.data.tables.table import Table
from csdsl.diagnostics import CsdslError, error
from csdsl.language.ir import Call, Constant, Items, Pool, Spec
from csdsl.runtime.arrays import Ints

# The arguments of `table(...)` that still hold for a list of the sensors that was made from that table.
_SPELLING_OPTIONS = ("real", "missing", "decimal", "dates", "zone")


class SensorList(NamedTuple):
    """The sensors of a pool, as its own table gives them."""

    table: Table
    sensors: Labels  # the sensor of each row
    owners: Labels  # the owner of each sensor
    sites: Ints | None = None  # the site of each sensor, if it stands at one
    members: csr_array | None = None  # (sensors, sites): ones at the sites that a sensor spans, if several


def missing_availability(spec: Spec, pool: Pool) -> CsdslError:
    """Return the error for a pool that has to say where its sensors are, and does not."""
    sites = next(iter(spec.sites), "sites")
    hint = (
        f'Add `availability = fixed({sites})`, or `traces("fixes.csv")` if the sensors move. '
        "Only a campaign can do without."
    )
    return error("missing", f"the pool `{pool.name}` has no `availability`", hint, pool.span)


def unstated(store: Store, pool: Pool) -> SensorList:
    """List a sensor for each owner in the `owners` table of a pool that has no `availability`."""
    if pool.owners is None:
        hint = "Give it an `availability`, or an `owners` table."
        raise error("missing", f"nothing says who is in the pool `{pool.name}`", hint, pool.span)
    table = store.table(pool.owners)
    return _with_owners(table, row_owner_ids(table))


def fixed(store: Store, pool: Pool) -> SensorList:
    """List a sensor for each site of a table, except the sites that the model leaves out."""
    table = _own_table(store, pool, "sites")
    distinct = one_row_each(table)
    ids = distinct.ids()
    column = table.find("id") or table.columns[0]
    sites = store.sites.locate(distinct, column, Labels(np.arange(len(ids)), ids))
    sensor_of = np.arange(len(ids)) if distinct is table else table.labels(column).codes

    is_kept = sites >= 0
    new_numbers = np.cumsum(is_kept) - 1
    kept_rows = is_kept[sensor_of]
    sensors = Labels(new_numbers[sensor_of[kept_rows]], ids[is_kept])
    return _with_owners(table.take(kept_rows), sensors)._replace(sites=sites[is_kept])


def named_in_rows(store: Store, pool: Pool) -> SensorList:
    """List the sensors that the rows of a table name, such as a table of traces or of probabilities."""
    if sheet := store.reader.sensor_lists.get(pool.name):
        traces = store.root(_availability(pool).arguments["table"])
        options = {name: value for name, value in options_of(traces).items() if name in _SPELLING_OPTIONS}
        table = store.reader.table(sheet, options, traces.span)
    else:
        table = _own_table(store, pool, "table")
    return _with_owners(table, row_sensors(table))


def footprints(store: Store, pool: Pool) -> SensorList:
    """List the detectors of a table that has a row for each detector and each site that it watches."""
    listed = named_in_rows(store, pool)
    sites = store.sites.locate(listed.table, listed.table.need("site"))
    is_kept = sites >= 0
    shape = (len(listed.sensors.names), len(store.sites))
    return listed._replace(members=_membership(listed.sensors.codes[is_kept], sites[is_kept], shape))


def cells(store: Store, pool: Pool) -> SensorList:
    """List a sensor for each square that holds a site."""
    call = _availability(pool)
    return _squares(store, call, sides=[call.number("size")], prefixes=["cell"])


def blocks(store: Store, pool: Pool) -> SensorList:
    """List a detector for each square, of each size, that holds a site."""
    call = _availability(pool)
    sizes = call.arguments["sizes"]
    items = sizes.items if isinstance(sizes, Items) else (sizes,)
    sides = list(dict.fromkeys(float(item.value) for item in items if isinstance(item, Constant)))
    return _squares(store, call, sides, prefixes=[f"{side:.10g}m" for side in sides])


def _availability(pool: Pool) -> Call:
    assert pool.availability is not None
    return pool.availability


def _own_table(store: Store, pool: Pool, parameter: str) -> Table:
    """Read a table argument of the pool's availability. Its `where` may keep no row, but its file needs one."""
    expr = _availability(pool).arguments[parameter]
    store.table(store.root(expr)).filled()
    return store.table(expr)


def _with_owners(table: Table, sensors: Labels) -> SensorList:
    return SensorList(table, sensors, sensor_owners(table, sensors))


def _squares(store: Store, call: Call, sides: Sequence[float], prefixes: Sequence[str]) -> SensorList:
    """List the occupied squares of several grids, each given by its side in metres and the prefix of its ids."""
    places = store.sites.located(call.span)
    frames = []
    sensors_by_grid = []  # for each grid, the sensor whose square holds each site
    n_sensors = 0
    for side, prefix in zip(sides, prefixes, strict=True):
        (frame, _), square_of = grids.occupied(places, side, prefix, call.span)
        frames.append(frame.assign(size=side))
        sensors_by_grid.append(n_sensors + square_of)
        n_sensors += len(frame)

    table = store.made(
        pd.concat(frames, ignore_index=True), f"the {call.name}", call.span, places.crs.projection
    )
    n_sites = len(store.sites)
    sites = np.tile(np.arange(n_sites), len(frames))
    members = _membership(np.concatenate(sensors_by_grid), sites, (n_sensors, n_sites))
    return _with_owners(table, row_sensors(table))._replace(members=members)


def _membership(sensors: Ints, sites: Ints, shape: tuple[int, int]) -> csr_array:
    """Return a matrix with a one for each pair. Built from booleans, a repeated pair does not add up to two."""
    return csr_array((np.ones(len(sites), dtype=bool), (sensors, sites)), shape=shape).astype(float)
