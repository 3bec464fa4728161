"""Private fixes in a table that is not a pool's traces, but may be a copy, an extract or a longer export."""

import numpy as np
import pandas as pd

from csdsl.data.fixes import traces_of
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.log_resolver import ResolvedColumn
from csdsl.data.pools.roster import Roster, roster_of
from csdsl.data.privacy.rules import in_private_zone, lacks_consent, pools_with_contracts
from csdsl.data.privacy.traces import note_dropped, private_lines
from csdsl.data.store import Store
from csdsl.data.tables.cells import Labels
from csdsl.data.tables.table import Table
from csdsl.language.ir import Expr, Pool
from csdsl.runtime.arrays import Bools, Floats, Ints

# Positions are compared to 2 decimals (about 1 km in degrees) if a table has no more, and to 5 (1 m) at most.
_FEWEST_DECIMALS = 2
_MOST_DECIMALS = 5
_ROUNDING = 1e-9  # in the unit of the coordinates: how far a rounded number may be from its decimal value


def copied_lines(unfiltered: Store, table: Table) -> Ints:
    """Return the lines of the table that hold a private fix of any pool that moves.

    A row that names one of the pool's owners or sensors is judged by that owner's terms. Any other row
    is private if it has the position of a private fix.
    """
    places = table.coordinates().in_degrees()
    id_columns = [table.find("owner"), table.find("sensor") or table.find("id")]
    ids = [table.labels(column, blanks=True) for column in id_columns if column]
    private = np.zeros(len(table), dtype=bool)
    for pool in pools_with_contracts(unfiltered.spec):
        if not pool.kind.moves:
            continue
        roster = roster_of(unfiltered, pool)
        owners = _row_owners(roster, ids, len(table))
        is_named = (owners >= 0) & places.known
        if is_named.any():
            named_owners = Labels(owners[is_named], roster.owners)
            private[is_named] |= _private_by_terms(unfiltered, pool, named_owners, places[is_named])
        traces = traces_of(pool)
        if traces and (owners < 0).any():
            private |= (owners < 0) & _coincide(places, _private_fixes(unfiltered, pool, traces))
    private &= places.known
    note_dropped(table, private)
    return table.lines[private]


def _row_owners(roster: Roster, ids: list[Labels], n_rows: int) -> Ints:
    """Return the owner of each row, or -1, by the first of its ids that is an owner's or a sensor's."""
    owners = np.full(n_rows, -1)
    for column in ids:
        resolved = ResolvedColumn(column, roster)
        for found in (resolved.owners, resolved.owners_of_sensors):
            owners = np.where(owners >= 0, owners, found)
    return owners


def _private_by_terms(unfiltered: Store, pool: Pool, owners: Labels, places: Coordinates) -> Bools:
    private = lacks_consent(unfiltered, pool, owners)
    if places.crs.is_geographic:
        private |= in_private_zone(unfiltered, pool, owners, lambda: places)
    return private


def _private_fixes(unfiltered: Store, pool: Pool, traces: Expr) -> Coordinates:
    table = unfiltered.table(unfiltered.root(traces))
    places = table.coordinates()
    return places[np.isin(table.lines, private_lines(unfiltered, pool, table).hidden)].in_degrees()


def _coincide(places: Coordinates, fixes: Coordinates) -> Bools:
    """Mark the places that are among the fixes, once both are rounded as far as the places were."""
    decimals = _decimals(places.values[places.known])
    rounded_places = pd.MultiIndex.from_arrays(places.values.round(decimals).T)
    rounded_fixes = pd.MultiIndex.from_arrays(fixes.values.round(decimals).T)
    return np.asarray(rounded_places.isin(rounded_fixes))


def _decimals(values: Floats) -> int:
    """Return the number of decimals to which the values are rounded, within the limits above."""
    for decimals in range(_FEWEST_DECIMALS, _MOST_DECIMALS):
        if np.allclose(values, values.round(decimals), rtol=0, atol=_ROUNDING):
            return decimals
    return _MOST_DECIMALS
