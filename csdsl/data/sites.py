"""All sites of a model, numbered in the order of their declarations and rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from csdsl.data.geo.coordinates import Coordinates, brought_to
from csdsl.data.geo.crs import PLANAR
from csdsl.data.geo.slips import isolated, misplaced
from csdsl.data.geo.snapping import nearest
from csdsl.data.geo.systems import System
from csdsl.data.notes import Memo
from csdsl.data.tables.cells import Labels, Texts, listing, lookup, pick, quote
from csdsl.data.tables.columns import fold
from csdsl.data.tables.gap_codes import looks_like_code
from csdsl.data.tables.joins import JoinedColumn, listed
from csdsl.data.tables.table import Table
from csdsl.diagnostics import CsdslError, Span, error, near_miss
from csdsl.runtime.arrays import Bools, Floats, Ints

_SAME_PLACE = 2.0  # metres between positions that differ only in how they were rounded
_SITES_PER_OUTLIER = 50  # One site in this many, and one more, may lie apart; any more are a cluster.
_MOST_COMPARED = 20_000  # ids among which a misspelled one is looked for
_COLUMNS_SHOWN = 12  # in a hint


class Sites:
    """The sites that `tables` declare, given by the names of their declarations.

    `read_whole_tables` returns the same tables before any `where`. It is called only if that matters.
    """

    def __init__(self, tables: dict[str, Table], read_whole_tables: Callable[[], list[Table]]) -> None:
        self.tables = tables
        self.ids: Texts = np.concatenate([table.ids() for table in tables.values()])
        self._read_whole_tables = read_whole_tables
        self._notes = next(iter(tables.values())).notes
        self._memo = Memo(self._notes)
        self._index = pd.Index(self.ids, dtype=object)
        if len(tables) > 1 and not self._index.is_unique:  # Within one table, `ids` has checked it.
            raise self._duplicate_error()

    def __len__(self) -> int:
        return len(self.ids)

    # Ids

    @property
    def declared(self) -> Texts:
        """The ids before any `where` left some out."""
        return self._memo.get("declared", self._read_declared)

    def _read_declared(self) -> Texts:
        tables = self._read_whole_tables()
        if sum(map(len, tables)) == len(self):
            return self.ids
        return np.asarray(pd.unique(np.concatenate([table.keys() for table in tables])), dtype=object)

    def index(self, ids: object) -> Ints:
        """Return the number of each of these ids, or -1."""
        return self._index.get_indexer(pd.Index(ids, dtype=object))

    def locate(self, table: Table, column: str, found: Labels | None = None) -> Ints:
        """Return the site that each row names, or -1 for one that `where` left out. Any other id is an error.

        `found` stands in for the column's own labels. It may have blanks, which give -1 too.
        """
        codes, names = found or table.labels(column)
        sites = self.index(names)
        if (sites < 0).any():
            is_unknown = (sites < 0) & (lookup(self.declared, names) < 0)
            if is_unknown.any():
                close = near_miss(names[is_unknown][0], self.ids[:_MOST_COMPARED])
                hint = f"Did you mean {quote(close)}?" if close else f"The sites are {listing(self.ids)}."
                table.refuse(pick(is_unknown, codes, False), column, "is no site", hint, "unknown-id")
        return pick(sites, codes, -1)

    def array_columns(self, n_columns: int, name: str, span: Span | None) -> Ints | None:
        """Return each site's column in an unlabelled array, or None if site i has column i.

        The array may also have columns for the sites that `where` left out.
        """
        if n_columns == len(self):
            return None
        if n_columns == len(self.declared):
            return lookup(self.declared, self.ids)
        hint = "An array has one column for each site, in the order of the sites table."
        raise error("bad-file", f"{name} has {n_columns:,} columns for {len(self):,} sites", hint, span)

    # Tables

    def origin(self, site: int) -> tuple[Table, int]:
        """Return the table and the row that declare a site."""
        row = int(site)
        for table in self.tables.values():
            if row < len(table):
                return table, row
            row -= len(table)
        raise IndexError(site)

    def column(self, name: str, span: Span) -> JoinedColumn:
        """Return the column `name` of the first declaration that has one, joined to all sites."""
        if fold(name) == "id":
            return listed(self.ids)
        tables = list(self.tables.values())
        table = next((table for table in tables if table.has(name)), tables[0])
        return JoinedColumn(table, table.column(name, span), lookup(table.ids(), self.ids))

    # Positions

    @property
    def coordinates(self) -> Coordinates | None:
        """The coordinates of all sites, with NaN for a site that has none; None if no table has any."""
        return self._memo.get("coordinates", self._read_coordinates)

    def _read_coordinates(self) -> Coordinates | None:
        by_table = {table: table.coordinates() for table in self.tables.values() if table.position_columns()}
        if not by_table:
            return None
        first = min(by_table.values(), key=lambda places: places.system is None)
        for table, places in by_table.items():
            by_table[table] = brought_to(first, places, "the `sites` declarations", table.span, self._notes)
            refuse_misplaced(table, places, "site")
        values = [
            by_table[table].values if table in by_table else np.full((len(table), 2), np.nan)
            for table in self.tables.values()
        ]
        return Coordinates(np.concatenate(values), first.crs)

    @property
    def system(self) -> System | None:
        """The reference system in which the sites were given, and in which results are written."""
        stated = next(filter(None, (table.system for table in self.tables.values())), None)
        return stated or (self.coordinates.system if self.coordinates else None)

    def brought(self, places: Coordinates, what: str, span: Span | None) -> Coordinates:
        """Return other places, which messages call `what`, in the sites' own system."""
        return brought_to(self.located(span), places, f"{what} and the sites", span, self._notes)

    def located(self, span: Span | None, which: Ints | None = None) -> Coordinates:
        """Return the coordinates of these sites, or of all. If one has none, that is an error at `span`."""
        if which is None:
            which = np.arange(len(self))
        everywhere = self.coordinates or Coordinates.blank(len(self), PLANAR)
        places = everywhere[which]
        if not places.known.all():
            raise self._no_coordinates_error(which[~places.known], span)
        return places

    def positions(self, span: Span | None, which: Ints | None = None) -> Floats:
        """Return `located` sites in metres: (n, 2) on a plane, or (n, 3) on the globe."""
        return self.located(span, which).positions()

    def nearest(self, places: Coordinates, span: Span | None, within: float = np.inf) -> Ints:
        """Return the nearest site at most `within` metres from each place, or -1."""
        return nearest(self.positions(span), self.brought(places, "these positions", span), within)

    # Errors

    def _duplicate_error(self) -> CsdslError:
        repeat = int(self._index.duplicated().argmax())
        site_id = self.ids[repeat]
        first_table, first_row = self.origin(int(np.argmax(self.ids == site_id)))
        table, row = self.origin(repeat)
        message = f"the site {quote(site_id)} is on {first_table.where(first_row)} and {table.where(row)}"
        hint = "Give each site an id of its own, or leave one out with `where`."
        return error("duplicate", message, hint, table.at(row), [first_table.at(first_row)])

    def _no_coordinates_error(self, sites: Ints, span: Span | None) -> CsdslError:
        table, row = self.origin(sites[0])
        message = f"this needs coordinates, and {table.name} has none for {listing(self.ids[sites])}"
        if table.position_columns():
            hint = "Fill them in, or leave those sites out, as in `where lat >= -90`."
        else:
            hint = (
                f"Its columns are {listing(table.columns, _COLUMNS_SHOWN)}. Add lat and lon, or x and y in "
                "metres, or name them with table(..., lat: ..., lon: ...)."
            )
        return error("bad-coordinates", message, hint, span, [table.at(row)])


def one_row_each(table: Table) -> Table:
    """Reduce a long history, which has a row for each site and time, to one row for each site.

    That is the site's first row with a position, or else its first row. Any other table is returned as it is.
    """
    column = table.find("id")
    if column is None:
        return table
    site_of, ids = table.labels(column)
    if len(ids) == len(table) or not table.find("time"):
        return table
    _, chosen = np.unique(site_of, return_index=True)
    if table.position_columns():
        places = table.coordinates()
        located_backwards = np.flatnonzero(places.known)[::-1]  # Of several assignments, the last one stays.
        chosen[site_of[located_backwards]] = located_backwards
        positions = places.positions()
        has_moved = np.linalg.norm(positions - positions[chosen[site_of]], axis=1) > _SAME_PLACE
        hint = "Give each site one position. For sensors that move, make the sites with `grid`."
        table.refuse(has_moved, column, "has another position in an earlier row", hint, "duplicate")
    return table.take(chosen)


def refuse_misplaced(table: Table, places: Coordinates, noun: str) -> None:
    """Refuse a row that a slip has moved far away. Being like no other, a site would be the first to get a sensor."""
    rows = np.flatnonzero(places.known)
    outliers = isolated(places, rows, few=1 + len(rows) // _SITES_PER_OUTLIER)
    if not len(outliers):
        return
    is_slip = _explained_by_slip(places[outliers], bulk=places.values[np.setdiff1d(rows, outliers)])
    for row in outliers[is_slip]:
        has_ids = table.find("id") or table.sheet.row_ids is not None
        site = table.keys()[row] if has_ids else str(table.lines[row])
        if site not in table.listed("real"):
            subject = f"the {noun} {quote(site)}, on {table.where(row)},"
            message = f"{subject} lies far from all others, as after a slip"
            hint = (
                "Look for a lost sign, swapped coordinates or a code for no position. "
                f"If it is there, say table(..., real: {quote(site)})."
            )
            raise error("bad-coordinates", message, hint, table.at(row))


def _explained_by_slip(outliers: Coordinates, bulk: Floats) -> Bools:
    """Mark the outliers that hold a code for no position, or that would lie in the bulk but for a slip."""
    values = outliers.values
    is_code = np.array([all(value == 0 or looks_like_code(value) for value in place) for place in values])
    if outliers.crs.is_geographic:
        slipped, _ = misplaced(values, bulk)
        return is_code | slipped | (values == 0).any(axis=1)
    swapped = values[:, ::-1]
    return is_code | ((swapped >= bulk.min(axis=0)) & (swapped <= bulk.max(axis=0))).all(axis=1)
