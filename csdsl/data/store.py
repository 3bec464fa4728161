"""The store: it evaluates the table expressions of a spec, and remembers what it has read.

A store may have a filter, through which every table passes on its way from a source. That is how
private positions are kept from all later stages; see `csdsl.data.privacy`.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from csdsl.data.fixes import Fixes, read_fixes, traces_of
from csdsl.data.formats.features import Outline, area_in_degrees, outline_of
from csdsl.data.formats.files import read_features
from csdsl.data.formats.sheet import from_frame
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.systems import System
from csdsl.data.gridded import cells_at
from csdsl.data.notes import Memo
from csdsl.data.sites import Sites, one_row_each
from csdsl.data.sources import Source, SourceReader, options_of
from csdsl.data.tables.cells import Texts, pick
from csdsl.data.tables.columns import ROLES, fold
from csdsl.data.tables.expressions import Leaf, RowScope
from csdsl.data.tables.joins import JoinedColumn, join
from csdsl.data.tables.table import Table
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import ARGUMENT, Call, Cell, Column, Expr, Filter, Ref
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools

Value = TypeVar("Value")


class TableFilter(Protocol):
    """What a store asks before it hands out rows."""

    @property
    def unfiltered(self) -> "Store":
        """A store of the same sources, without this filter."""

    def hide_positions(self, table: Table, source: Source) -> Table:
        """Return a table that was just read from `source`, with its private positions blank."""

    def withheld_rows(self, table: Table, source: Source) -> Bools:
        """Mark the rows of a table from `source` of which not even the time may be used."""

    def hide_copies(self, table: Table, expr: Expr) -> Table:
        """Return the table of `expr`, with the positions blank that repeat private ones of another source."""


class Store:
    """The tables and sites of one model. Each is read when first asked for, and once.

    `table_filter` has no default, so that nobody gets unfiltered rows by forgetting it.
    """

    def __init__(self, reader: SourceReader, table_filter: TableFilter | None) -> None:
        self.reader = reader
        self.spec = reader.spec
        self.supplied = reader.supplied
        self.notes = reader.notes
        self.clock = reader.clock
        self._filter = table_filter
        self._memo = Memo(self.notes)
        self._history_tables: set[Hashable] = set()
        for phenomenon in self.spec.phenomena.values():
            if phenomenon.history:
                self.expect_history(phenomenon.history)

    @property
    def unfiltered(self) -> "Store":
        """A store that sees every position, private ones too. Nothing that it returns may be shown."""
        return self if self._filter is None else self._filter.unfiltered

    # Remembering

    def cached(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what `make` returned on the first call with this key."""
        return self._memo.get(key, make)

    def cached_if_in_spec(self, kind: str, source: object, make: Callable[[], Value]) -> Value:
        """Make something once for an expression of the spec, and afresh for what is handed to a command."""
        if isinstance(source, Expr) and source.span.file != ARGUMENT:
            return self.cached((kind, expression_key(source)), make)
        return make()

    # Where a table comes from

    def root(self, expr: Expr) -> Expr:
        """Return the file or grid behind the names of sites and any `where`."""
        if isinstance(expr, Ref):
            return self.root(self.spec.sites[expr.name].table)
        return self.root(expr.table) if isinstance(expr, Filter) else expr

    def source(self, expr: Expr) -> Source:
        """Return the source of a table expression's root."""
        return self.reader.source(self.root(expr))

    def stamp(self, source: object) -> Hashable:
        """Return the stamp of a path or a Python object, as it was before this store read it."""
        return self.reader.stamp(source)

    def same_source(self, one: object, other: object) -> bool:
        """Tell whether both are one file or Python object, however each is named."""
        return self.reader.source(one).identity == self.reader.source(other).identity

    def same_root(self, one: Expr, other: Expr) -> bool:
        """Tell whether two table expressions have roots that are written alike."""
        return expression_key(self.root(one)) == expression_key(self.root(other))

    def is_traces(self, expr: Expr) -> bool:
        """Tell whether these are rows of the same file or object as some pool's traces."""
        all_traces = filter(None, map(traces_of, self.spec.pools.values()))
        return any(self.same_source(self.root(expr), self.root(traces)) for traces in all_traces)

    def expect_history(self, expr: Expr) -> None:
        """Let the tables in this expression take `every`, which only a history may."""
        tables = (part for part in walk(expr) if part.type is Type.TABLE)
        self._history_tables |= {expression_key(self.root(table)) for table in tables}

    # Tables

    def table(self, expr: Expr) -> Table:
        """Return the rows of a table expression. Private fixes have lost their positions."""
        return self.cached_if_in_spec("table", expr, lambda: self._evaluate(expr))

    def open(self, source: object, name: str = "the table") -> Table:
        """Return the rows of a table, a table expression, a path, or a Python object that messages call `name`."""
        if isinstance(source, Expr):
            return self.table(source)
        if isinstance(source, Table):  # csdsl has made it itself.
            return source
        resolved = self.reader.source(source, name)
        return self._filtered(self.reader.read(resolved, {}, None), resolved)

    def read(self, expr: Expr) -> Table:
        """Read a call of `table`, or a bare path, from its source."""
        source = self.reader.source(expr)
        options = options_of(expr)
        if "every" in options and expression_key(expr) not in self._history_tables:
            hint = "Leave it out here. It belongs in the table of a phenomenon's `history`."
            raise error("unsupported", "`every` averages only a history", hint, expr.span)
        return self._filtered(self.reader.read(source, options, expr.span), source)

    def made(self, frame: pd.DataFrame, name: str, span: Span, system: System | None = None) -> Table:
        """Return a table of rows that the model itself defines, such as the squares of a grid."""
        # Naming x and y says that they are metres, even if they look like degrees.
        options = {"x": "x", "y": "y"} if "x" in frame else {}
        return self.reader.table(replace(from_frame(frame, name), system=system), options, span)

    def join(self, column: Column, ids: Texts, owners: Texts) -> JoinedColumn:
        """Join `table.name` to these ids, or to their owners if that table lists only owners.

        A raster is read at the sites that have these ids.
        """
        table = self.table(column.table)
        if table.sheet.raster:
            at_sites = self.read_at(column, self.sites.located(column.span))
            return at_sites._replace(rows=pick(at_sites.rows, self.sites.index(ids), -1))
        if table.find("owner") and not table.find("id", "sensor"):
            keys = table.keys("owner")
            return join(table, _column_name(table, column), keys, owners)
        keys = table.keys("id", "sensor")
        return join(table, _column_name(table, column), keys, ids)

    def read_at(self, column: Column, places: Coordinates) -> JoinedColumn:
        """Join a raster's column to the places that its cells hold."""
        table = self.table(column.table)
        assert table.sheet.raster is not None
        name = table.column(column.name, column.span) if column.name else table.sheet.raster.column
        return JoinedColumn(table, name, cells_at(table, places))

    def _filtered(self, table: Table, source: Source) -> Table:
        return table if self._filter is None else self._filter.hide_positions(table, source)

    def _evaluate(self, expr: Expr) -> Table:
        if isinstance(expr, Ref):
            return self.table(self.spec.sites[expr.name].table)
        if isinstance(expr, Filter):
            return self._apply_where(expr)
        if isinstance(expr, Call):
            build = expr.entry.load(expr.entry.builder, expr.span)
            return build(self, expr)
        return self.read(expr)

    def _apply_where(self, expr: Filter) -> Table:
        table = self.table(expr.table)
        tested_columns: set[str] = set()

        def resolve(leaf: Leaf) -> JoinedColumn:
            if isinstance(leaf, Column) and expression_key(leaf.table) != expression_key(expr.table):
                if self.table(leaf.table).sheet.raster:
                    return self.read_at(leaf, table.coordinates())
                ids = table.keys("id", "sensor", "owner")
                owners = table.keys("owner") if table.find("owner") else ids
                return self.join(leaf, ids, owners)
            if not isinstance(leaf, Cell | Column):
                hint = "Use it in a contract, or in a constraint such as `forbid pool where ...`."
                raise error("unsupported", "`owner.` cannot filter a table", hint, leaf.span)
            column = _column_name(table, leaf)
            tested_columns.add(column)
            return JoinedColumn(table, column, np.arange(len(table)))

        holds, unknown = RowScope(len(table), resolve).condition(expr.condition)
        if n_unknown := int((unknown & ~table.hidden).sum()):
            self.notes.add(f"{expr.span}: `where` leaves out {n_unknown:,} rows of {table.name} as unknown.")
        # A private fix stays, since it ends the hold of the one before.
        kept = table.take(holds | (unknown & table.hidden))
        return replace(kept, filtered_by=table.filtered_by | tested_columns)

    # Positions

    @property
    def sites(self) -> Sites:
        """The sites of all `sites` declarations."""
        return self.cached("sites", self._read_sites)

    def _read_sites(self) -> Sites:
        declarations = self.spec.sites.values()
        if not declarations:
            hint = 'Add one, such as sites roads = table("sites.csv").'
            raise error("missing", "the spec has no `sites` declaration", hint, Span(self.spec.file))
        tables = {sites.name: one_row_each(self.table(sites.table).filled()) for sites in declarations}
        return Sites(tables, lambda: [self.table(self.root(sites.table)) for sites in declarations])

    def fixes(self, expr: Expr) -> Fixes:
        """Return the fixes in a table of traces that may be used and can be true."""

        def read() -> Fixes:
            table = self.table(expr).filled()
            if self._filter is None:
                return read_fixes(table, withheld=np.zeros(len(table), dtype=bool))
            return read_fixes(table, self._filter.withheld_rows(table, self.source(expr)))

        return self.cached(("fixes", expression_key(expr)), read)

    def events(self, expr: Expr) -> Table:
        """Return a table whose positions shape a grid or a demand.

        Of traces, only the usable fixes are kept. Private fixes are also blank in a copy, an extract
        or a longer export of the traces.
        """
        table = self.table(expr)
        if self.is_traces(expr) and _holds_fixes(table):
            table = table.take(np.sort(self.fixes(expr).rows))
        return table if self._filter is None else self._filter.hide_copies(table, expr)

    def places(self, expr: Expr) -> Coordinates:
        """Return the positions of `events(expr)`, without the rows that have none."""
        table = self.events(expr).filled()
        return self._with_position(table.coordinates(), table.hidden, table.name, expr.span)

    def unordered_places(self, expr: Expr) -> Coordinates:
        """Return `places(expr)` in any order. A pool's own traces are then not read a second time."""
        table = self.table(expr)
        all_traces = filter(None, map(traces_of, self.spec.pools.values()))
        if not any(self.same_root(expr, traces) for traces in all_traces) or not _holds_fixes(table):
            return self.places(expr)
        fixes = self.fixes(expr)
        return self._with_position(fixes.places, table.hidden[fixes.rows], table.name, expr.span)

    def _with_position(self, places: Coordinates, hidden: Bools, name: str, span: Span) -> Coordinates:
        known = places.known
        if not known.any():
            hint = "It needs at least one row with coordinates outside every private zone."
            raise error("too-little-data", f"{name} has no position to use", hint, span)
        if n_blank := int((~known & ~hidden).sum()):
            self.notes.add(f"{name}: {n_blank:,} rows have no position.")
        return places if known.all() else places[known]

    def outline(self, call: Call) -> Outline:
        """Return an area that has polygons, in its own reference system."""

        def read() -> Outline:
            value, name, span = self.reader.source(call)
            return outline_of(read_features(value, name, options_of(call), span))

        return self.cached(("outline", expression_key(call)), read)

    def area(self, call: Call) -> Any:
        """Return the shapely geometry of such an area, in degrees."""
        name = self.reader.source(call).name
        return self.cached(("area", expression_key(call)), lambda: area_in_degrees(self.outline(call), name))


def expression_key(value: Any) -> Hashable:
    """Return a key that is equal for expressions that differ only in where they were written."""
    if isinstance(value, Expr):
        return (type(value), *(expression_key(part) for name, part in value if name != "span"))
    if isinstance(value, dict):
        return tuple(sorted((name, expression_key(part)) for name, part in value.items()))
    if isinstance(value, tuple):
        return tuple(map(expression_key, value))
    return value


def _holds_fixes(table: Table) -> bool:
    return bool(len(table) and table.find("time") and table.find("sensor", "owner", "id"))


def _column_name(table: Table, leaf: Leaf) -> str:
    """Return the column that `leaf` names. `id`, `lat` and the like also name the column with that role."""
    role = fold(leaf.name)
    means_role = role in ROLES and (role in table.options or not table.has(role))
    if means_role and (column := table.find(role)):
        return column
    return table.column(leaf.name, leaf.span)
