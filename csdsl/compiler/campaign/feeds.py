"""What the operator knows just now: the latest positions, and who is online. None of it is stored."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.campaign.specs import polled_pools
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT
from csdsl.data.pools.roster import Roster
from csdsl.data.sensor_ids import sensor_column
from csdsl.data.tables.bad_rows import sift
from csdsl.data.tables.cells import Texts, listing
from csdsl.data.tables.instants import read_times
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted, error
from csdsl.language.ir import Expr
from csdsl.runtime.arrays import Bools, Floats, Ints


class FeedRows(NamedTuple):
    """Whom the rows of a feed name."""

    name: str
    ids: Texts
    pools: Texts  # "" where none is stated

    def sensors(self, roster: Roster) -> Ints:
        """Return each row's sensor in this pool, or -1."""
        return np.where((self.pools == "") | (self.pools == roster.pool.name), roster.index(self.ids), -1)


class Positions(NamedTuple):
    """Fixes in order of time, none of which is later than the slot."""

    rows: FeedRows
    times: Floats
    places: Coordinates  # NaN for a row that has none
    sites: Texts  # "" for a row that names none


class Feeds(NamedTuple):
    """The two feeds, if they were given."""

    positions: Positions | None = None
    online: FeedRows | None = None

    @property
    def rows(self) -> list[FeedRows]:
        """The rows of those that were given."""
        return [rows for rows in (self.positions and self.positions.rows, self.online) if rows is not None]

    def ids_by_pool(self, workspace: Workspace) -> dict[str, Texts]:
        """Return the distinct ids that are surely each pool's: by the `pool` column, or as there is only one."""
        if not self.rows:
            return {}
        ids = np.concatenate([rows.ids for rows in self.rows])
        stated = np.concatenate([rows.pools for rows in self.rows])
        moving = [pool.name for pool in workspace.spec.pools.values() if not pool.kind.fixed]
        return {
            name: pd.unique(ids[(stated == name) | ((stated == "") & (len(moving) == 1))]) for name in moving
        }

    def note_strangers(self, workspace: Workspace) -> None:
        """Note the ids that no pool has."""
        rosters = [workspace.roster(pool.name) for pool in polled_pools(workspace.spec)]
        for rows in self.rows:
            is_known = np.any([rows.sensors(roster) >= 0 for roster in rosters], axis=0)
            if not is_known.all():
                workspace.notes.add(f"{rows.name}: no pool has {listing(pd.unique(rows.ids[~is_known]))}.")


def read_feeds(workspace: Workspace, positions: object | None, online: object | None, until: float) -> Feeds:
    """Read the feeds for a slot that lasts until this Unix time."""
    return Feeds(
        None if positions is None else _read_positions(workspace, positions, until),
        None if online is None else _read_online(workspace, online),
    )


def _read_online(workspace: Workspace, source: object) -> FeedRows:
    is_one_column = getattr(source, "ndim", 1) == 1 and not isinstance(source, str | bytes | Mapping | Expr)
    if is_one_column and isinstance(source, Iterable):
        source = list(source)
    if isinstance(source, list) and all(np.isscalar(each) for each in source):
        source = pd.DataFrame({"sensor": list(source)}, dtype=object)
    table = workspace.unfiltered.open(source, "the sensors online")
    if len(table.columns) == 1 and not table.find("sensor", "owner", "id"):
        # A bare list has no header, so its first line is an id too.
        (first,) = table.columns
        ids = np.append(np.array([first], object), table.text(first, blanks=True))
        return FeedRows(table.name, ids[ids != ""], np.full((ids != "").sum(), "", object))
    return _named(table.take(_has_id(table)))


def _read_positions(workspace: Workspace, source: object, until: float) -> Positions:
    table = workspace.unfiltered.open(source, "the positions")
    if not len(table):
        nobody = np.zeros(0, object)
        return Positions(
            FeedRows(table.name, nobody, nobody), np.zeros(0), Coordinates(np.zeros((0, 2)), LON_LAT), nobody
        )
    table = table.take(_has_id(table))
    time_column = table.need("time")
    site_column = table.find("site")
    has_coordinates = table.position_columns() is not None
    if not has_coordinates and site_column is None:
        hint = "Give each row `lat` and `lon`, or `x` and `y`, or a `site`."
        raise error("unknown-column", f"{table.name} has no positions", hint, table.span)

    def read(part: Table) -> tuple[Floats, Coordinates]:
        places = part.coordinates() if has_coordinates else Coordinates.blank(len(part))
        return read_times(part, time_column), places

    rows, faults = sift(table, read)
    if faults:
        first = next(iter(faults.values()))
        if not len(rows):
            read(table)  # A feed with no good row is wrong as a whole, so this raises its error.
        workspace.notes.add(
            f"Passed over {counted(len(faults), 'bad position')}. The first: {first.message}."
        )
        table = table.take(rows)
    times, places = read(table)
    if n_future := int((times >= until).sum()):
        workspace.notes.add(
            f"{table.name}: passed over {counted(n_future, 'fix', 'fixes')} from after this slot."
        )
    order = np.argsort(times, kind="stable")[: len(times) - n_future]
    table = table.take(order)
    sites = table.text(site_column, blanks=True) if site_column else np.full(len(order), "", object)
    return Positions(_named(table), times[order], places[order], sites)


def _has_id(table: Table) -> Bools:
    return table.labels(sensor_column(table), blanks=True).codes >= 0 if len(table) else np.zeros(0, bool)


def _named(table: Table) -> FeedRows:
    ids = table.text(sensor_column(table)) if len(table) else np.zeros(0, object)
    pool_column = table.find("pool")
    pools = table.text(pool_column, blanks=True) if pool_column else np.full(len(ids), "", object)
    return FeedRows(table.name, ids, pools)
