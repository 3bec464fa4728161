"""The one door to a model's data. Everything is read when first asked for, and once."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from csdsl.arrays import Floats
from csdsl.data import geojson, grids, history, matrix
from csdsl.data.cells import Labels, Texts, lookup
from csdsl.data.clock import Clock
from csdsl.data.columns import POSITION_ROLES, ROLES, fold, spellings
from csdsl.data.expressions import Joined, Leaf, Scope, join
from csdsl.data.files import document_sheet, read_json, read_sheet
from csdsl.data.geometry import Coordinates
from csdsl.data.logs import Log
from csdsl.data.network import Network, graph_edges, read_network
from csdsl.data.privacy import pools_with_zones, private_places, private_readings
from csdsl.data.roster import Roster, read_roster, sensors_and_owners, table_of
from csdsl.data.sheet import Options, Sheet, from_frame, from_object, is_graph
from csdsl.data.sites import Sites
from csdsl.data.table import Notes, Table
from csdsl.data.terms import Terms, read_terms
from csdsl.diagnostics import Span, error
from csdsl.ir.nodes import Call, Cell, Column, Constant, Expr, Filter, Items, Pool, Ref, Spec, Supplied

T = TypeVar("T")


def read_table(source: object, name: str = "the table") -> Table:
    """A path or a data frame, without a spec."""
    return Workspace(Spec(file=""), {}).open(source, name)


def _key(value: Any) -> Hashable:
    """Equal for expressions that differ only in where they were written."""
    if isinstance(value, Expr):
        return (type(value), *(_key(part) for name, part in value if name != "span"))
    if isinstance(value, dict):
        return tuple(sorted((name, _key(part)) for name, part in value.items()))
    return tuple(map(_key, value)) if isinstance(value, tuple) else value


def _identity(source: object) -> Hashable:
    """Equal for all paths to one file."""
    if not isinstance(source, str):
        return id(source)
    try:
        status = os.stat(source)
    except (OSError, ValueError):
        return source
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(source)


def _plain(expr: Expr) -> Any:
    return tuple(map(_plain, expr.items)) if isinstance(expr, Items) else getattr(expr, "value", None)


class Workspace:
    """A `source` is a table expression of the spec, or a path or Python object handed to a command."""

    def __init__(self, spec: Spec, supplied: Mapping[str, object] | None = None) -> None:
        self.spec = spec
        self.supplied = supplied or {}
        self.notes = Notes()
        self.clock = Clock(spec.time)
        self._sheets: dict[Hashable, Sheet] = {}
        self._cache: dict[Hashable, Any] = {}
        self._guarded = pools_with_zones(spec)

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    @cached_property
    def _unguarded(self) -> "Workspace":
        """A twin that sees every position: for finding the private ones, and for logs."""
        if not self._guarded:
            return self
        twin = Workspace(self.spec, self.supplied)
        twin.notes, twin._sheets, twin._guarded = self.notes, self._sheets, []
        return twin

    # Tables

    def table(self, expr: Expr) -> Table:
        """The rows of a table expression. Fixes in private zones have lost their positions."""
        return self._once(("table", _key(expr)), lambda: self._table(expr))

    def open(self, source: object, name: str = "the table") -> Table:
        """`name` is what messages call a Python object. A path or object is read afresh each time."""
        if isinstance(source, Expr):
            return self.table(source)
        source = os.fspath(source) if isinstance(source, os.PathLike) else source
        return self._guard(self._wrap(_read(source, name, {}, None), {}, None), source)

    def made(self, frame: pd.DataFrame, name: str, span: Span) -> Table:
        """A table that the model itself defines."""
        planar = {"x": "x", "y": "y"} if "x" in frame else {}
        return self._wrap(from_frame(frame, name), planar, span)

    def root(self, expr: Expr) -> Expr:
        """The file or grid behind names and filters."""
        if isinstance(expr, Ref):
            return self.root(self.spec.sites[expr.name].table)
        return self.root(expr.table) if isinstance(expr, Filter) else expr

    def _source(self, given: object, name: str = "the table") -> tuple[object, str, Span | None]:
        """The path or object behind a source that is not filtered, with its name and place in the spec."""
        if isinstance(given, Call) and "path" in given.arguments:
            given = given.arguments["path"]
        if isinstance(given, Supplied):
            return self.supplied[given.name], f"the parameter `{given.name}`", given.span
        span = given.span if isinstance(given, Expr) else None
        given = given.value if isinstance(given, Constant) else given
        return (
            (os.fspath(given), os.fspath(given), span)
            if isinstance(given, str | os.PathLike)
            else (given, name, span)
        )

    def _wrap(self, sheet: Sheet, options: Options, span: Span | None) -> Table:
        for note in sheet.notes:
            self.notes.add(note)
        return Table(sheet, options, span, options.get("zone", self.clock.zone), self.notes)

    def _table(self, expr: Expr) -> Table:
        if isinstance(expr, Ref):
            return self.table(self.spec.sites[expr.name].table)
        if isinstance(expr, Filter):
            return self._filter(expr)
        if isinstance(expr, Call) and expr.name == "grid":
            return self._grid(expr)
        source, name, _ = self._source(expr)
        arguments = expr.arguments if isinstance(expr, Call) else {}
        options = {key: _plain(value) for key, value in arguments.items() if key != "path"}
        key = (_identity(source), *sorted(item for item in options.items() if item[0] not in ROLES))
        if key not in self._sheets:
            self._sheets[key] = _read(source, name, options, expr.span)
        return self._guard(self._wrap(self._sheets[key], options, expr.span), source)

    def _guard(self, table: Table, source: object) -> Table:
        """Blank the private fixes of every pool whose traces are this same file, however it is named."""
        for pool in self._guarded:
            if not pool.availability or pool.availability.name != "traces":
                continue
            root = self.root(table_of(pool.availability))
            if _identity(self._source(root)[0]) != _identity(source):
                continue
            traces = self._unguarded.table(root)
            if traces.sheet.part != table.sheet.part:
                continue
            lines = self._once(("private", pool.name), partial(self._private_lines, pool, traces))
            private = np.isin(table.sheet.lines, lines) | table.hidden
            east, north, _ = traces.position_columns() or ("", "", True)
            places = spellings(*POSITION_ROLES, "site")
            columns = {place for place, name in enumerate(table.columns) if fold(name) in places}
            columns |= {traces.place(east), traces.place(north), *table.private_columns}
            table = replace(table, private=private, private_columns=frozenset(columns))
        return table

    def _private_lines(self, pool: Pool, traces: Table) -> np.ndarray:
        sensors, owners = sensors_and_owners(traces)
        by_row = Labels(owners.codes[sensors.codes], owners.names)
        private = private_places(self._unguarded, pool, by_row, traces.coordinates())
        if private.any():
            self.notes.add(
                f"{traces.name}: {private.sum():,} fixes are dropped for their owners' private zones."
            )
        return traces.lines[private]

    def _filter(self, expr: Filter) -> Table:
        table = self.table(expr.table)

        def resolve(leaf: Leaf) -> Joined:
            if isinstance(leaf, Column) and _key(leaf.table) != _key(expr.table):
                keys = table.keys("id", "sensor", "owner")
                return self.join(leaf, keys, table.keys("owner") if table.find("owner") else keys)
            if not isinstance(leaf, Cell | Column):
                hint = "Use it in a contract, or in a constraint such as `forbid pool where ...`."
                raise error("unsupported", "`owner.` cannot filter a table", hint, leaf.span)
            return table_column(table, leaf)

        yes, unknown = Scope(len(table), resolve).condition(expr.condition)
        if blanks := int((unknown & ~table.hidden).sum()):
            self.notes.add(f"{expr.span}: `where` leaves out {blanks:,} rows of {table.name} for a blank.")
        # A private fix stays, since it ends the hold of the one before.
        return table.take(yes | (unknown & table.hidden))

    def _grid(self, call: Call) -> Table:
        over, side = call.arguments["over"], call.number("spacing")
        declared = (
            sites.name for sites in self.spec.sites.values() if _key(self.root(sites.table)) == _key(call)
        )
        name = next(declared, "grid")
        if isinstance(over, Call) and over.name == "region":
            frame = grids.within(self.area(over), side, name, call.span)
        elif isinstance(over, Call) and over.name == "around":
            margin = over.number("margin") if over.get("margin") else 0.0
            frame = grids.around(self.places(over.arguments["table"]), margin, side, name, call.span)
        else:
            frame = grids.occupied(self.places(over), side, name, call.span)[0]
        return self.made(frame, f"the grid `{name}`", call.span)

    def places(self, expr: Expr) -> Coordinates:
        """The positions in a table, without the rows that have none."""
        table = self.table(expr).filled()
        found = table.coordinates()
        if not found.known.any():
            hint = "It needs at least one row with coordinates outside every private zone."
            raise error("too-little-data", f"{table.name} has no position to use", hint, expr.span)
        if blanks := int((~found.known & ~table.hidden).sum()):
            self.notes.add(f"{table.name}: {blanks:,} rows have no position.")
        return found[found.known]

    def area(self, call: Call) -> Any:
        """The shapely geometry of `region(...)`."""
        source, name, span = self._source(call)

        def read() -> Any:
            document = read_json(source, span) if isinstance(source, str) else source
            return geojson.area(getattr(document, "__geo_interface__", document), name)

        return self._once(("area", _key(call)), read)

    def join(self, column: Column, ids: Texts, owners: Texts) -> Joined:
        """`table.name` for these ids; for their owners, where the table knows only owners."""
        table = self.table(column.table)
        by_owner = table.find("owner") and not table.find("id", "sensor")
        keys = table.keys("owner") if by_owner else table.keys("id", "sensor")
        return join(table, table_column(table, column).column, keys, owners if by_owner else ids)

    # Sites and pools

    @cached_property
    def sites(self) -> Sites:
        declared = self.spec.sites.values()
        if not declared:
            hint = 'Add one, such as sites roads = table("sites.csv").'
            raise error("missing", "the spec has no `sites` declaration", hint, Span(self.spec.file))
        tables = {sites.name: self.table(sites.table).filled() for sites in declared}
        return Sites(tables, lambda: [self.table(self.root(sites.table)) for sites in declared])

    def site_scope(self, elsewhere: float = np.nan) -> Scope:
        """Expressions over all sites. One declaration's column is `elsewhere` at the sites of another."""
        ids = self.sites.ids

        def resolve(leaf: Leaf) -> Joined:
            if isinstance(leaf, Column):
                joined = self.join(leaf, ids, ids)
                declared = any(joined.table.sheet is table.sheet for table in self.sites.tables.values())
                return joined._replace(absent=elsewhere) if declared else joined
            if fold(leaf.name) == "id":
                return Joined(
                    self.made(pd.DataFrame({"id": ids}), "the sites", leaf.span), "id", np.arange(len(ids))
                )
            tables = list(self.sites.tables.values())
            table = next((table for table in tables if table.has(leaf.name)), tables[0])
            return Joined(table, table.column(leaf.name, leaf.span), lookup(table.ids(), ids), elsewhere)

        return Scope(len(ids), resolve)

    def roster(self, pool: str) -> Roster:
        """For a pool without `availability`, the sensors are the rows of its `owners` table."""
        return self._once(("roster", pool), lambda: read_roster(self, self.spec.pools[pool]))

    def terms(self, pool: str, owners: Sequence[str] | Texts | None = None) -> Terms:
        """For these distinct owners; by default for `roster(pool).owners`."""
        if owners is None:
            return self._once(("terms", pool), lambda: self.terms(pool, self.roster(pool).owners))
        return read_terms(self, self.spec.pools[pool], np.asarray(owners, dtype=object))

    # Other readers

    def history(self, source: object, name: str = "the history") -> history.History:
        def read() -> history.History:
            given, called, span = self._source(source, name)
            labelled = isinstance(source, Call) and "columns" in source.arguments
            if not labelled and (array := matrix.as_array(given, called, span)) is not None:
                return history.from_array(array, self.sites, called, span)
            return history.from_table(self.open(source, name).filled(), self.sites)

        return self._once(("history", _key(source)), read) if isinstance(source, Expr) else read()

    def matrix(self, source: Expr) -> Floats:
        """(sites, sites) and finite, from `matrix(...)` or its path. It may be the user's own: never write to it."""
        if isinstance(source, Call) and source.name == "matrix":
            (source,) = source.arguments.values()
        given, name, span = self._source(source)
        if (array := matrix.as_array(given, name, span)) is not None:
            return matrix.from_array(array, self.sites, name, span)
        return matrix.from_table(self.table(source), self.sites)

    def network(self, call: Expr) -> Network:
        def read() -> Network:
            expr = call.arguments["table"] if isinstance(call, Call) and call.name == "network" else call
            given, name, span = self._source(expr)
            table = self.table(expr)
            if is_graph(given):
                table = self._wrap(from_frame(graph_edges(given), name, "edge"), table.options, span)
            return read_network(table.filled(), self.sites)

        return self._once(("network", _key(call)), read)

    def log(self, source: object, name: str = "the log") -> Log:
        """A log or a plan. It keeps private positions for the audit; `Log.sites` does not use them."""
        return Log(self._unguarded.open(source, name), partial(private_readings, self))


def table_column(table: Table, leaf: Leaf) -> Joined:
    """A table's own column. `id`, `lat` and the like also stand for whichever column has that role."""
    role = fold(leaf.name)
    column = table.find(role) if role in ROLES and (role in table.options or not table.has(role)) else None
    return Joined(table, column or table.column(leaf.name, leaf.span), np.arange(len(table)))


def _read(source: object, name: str, options: Options, span: Span | None) -> Sheet:
    if isinstance(source, str):
        return read_sheet(source, options, span)
    if isinstance(source, dict) and (isinstance(source.get("type"), str) or "probes" in source):
        return document_sheet(source, name)
    if hasattr(source, "__geo_interface__"):
        return document_sheet(source.__geo_interface__, name)
    return from_object(source, name, options)
