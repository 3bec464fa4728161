"""`places(table)`: the centres of private zones, any number for each owner. No message shows one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.pools.roster import listed_owners
from csdsl.data.store import Store
from csdsl.data.tables.cells import Texts, lookup, loose_likeness, pick
from csdsl.data.tables.table import Table
from csdsl.diagnostics import error
from csdsl.language.ir import Call, Pool
from csdsl.runtime.arrays import Bools, Floats


class NthPlaces(NamedTuple):
    """The first, or the second, or some later place of each owner."""

    exists: Bools
    centres: Floats  # (owners, 2): longitude and latitude, with NaN for a blank


def places(store: Store, pool: Pool, call: Call, owners: Texts) -> list[NthPlaces]:
    """Return the places of these owners, who may repeat, from each one's first to the last that any has."""
    table = store.unfiltered.table(call.arguments["table"])
    centres: Floats = np.zeros((0, 2))
    ids = np.zeros(0, object)
    if len(table):
        column = table.need("owner", "id", "sensor")
        ids = table.text(column)
        listed = listed_owners(store, pool)
        _refuse_misspelt(table, column, ids, pd.unique(owners) if listed is None else listed)
        coordinates = table.coordinates().in_degrees()
        if not coordinates.crs.is_geographic:
            message = f"the places of {table.name} are in metres, and a zone takes degrees"
            raise error("bad-coordinates", message, "Give them as latitude and longitude.", call.span)
        centres = coordinates.values
    ranks = pd.Series(ids).groupby(ids).cumcount().to_numpy()
    by_rank = []
    for rank in range(ranks.max(initial=0) + 1):
        rows = np.flatnonzero(ranks == rank)
        row_of = pick(rows, lookup(ids[rows], owners), -1)
        by_rank.append(NthPlaces(row_of >= 0, np.vstack([centres, [np.nan, np.nan]])[row_of]))
    return by_rank


def _refuse_misspelt(table: Table, column: str, ids: Texts, known: Texts) -> None:
    """Refuse an id that only looks like an owner's, since that owner would be left without the zone."""
    is_unknown = lookup(known, ids) < 0
    likenesses = set(map(loose_likeness, known)) if is_unknown.any() else set()
    is_misspelt = is_unknown & np.array([loose_likeness(name) in likenesses for name in ids])
    table.refuse(
        is_misspelt,
        column,
        "looks like an owner's id, but is none",
        "Spell it as the pool does.",
        "unknown-id",
    )
