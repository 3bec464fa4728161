"""The workspace, through which every later stage gets a model's data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from csdsl.data import matrix
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.geo.network import Network
from csdsl.data.gridded import history_at
from csdsl.data.history import reading
from csdsl.data.history.snapshots import History
from csdsl.data.logs import Log
from csdsl.data.notes import Notes
from csdsl.data.pools.contracts import read_terms
from csdsl.data.pools.roster import Roster, roster_of
from csdsl.data.pools.terms import Terms
from csdsl.data.privacy.filter import PrivacyFilter
from csdsl.data.privacy.readings import private_readings
from csdsl.data.privacy.rules import pools_with_contracts
from csdsl.data.sources import SourceReader, options_of
from csdsl.data.store import Store, expression_key
from csdsl.data.tables.cells import Texts
from csdsl.data.tables.expressions import Leaf, RowScope
from csdsl.data.tables.joins import JoinedColumn
from csdsl.data.tables.table import Table
from csdsl.language.ir import Call, Column, Expr, Pool, Spec
from csdsl.runtime.arrays import Floats

# The arguments of `table` that say what values mean, and so hold for all files of one kind.
_VALUE_OPTIONS = ("missing", "real", "ignore")


class Workspace(Store):
    """A store behind the privacy filter, with the rosters, terms, histories and logs that its tables hold.

    `supplied` holds the Python objects that were given for the spec's parameters. Files that `parent`
    has read are not read again, unless they have changed.

    A `source` is a table expression, a path or a Python object; `name` is what messages call an object.
    What the spec names is read once, and what is handed to a command is read afresh.
    """

    def __init__(
        self,
        spec: Spec,
        supplied: Mapping[str, object] | None = None,
        parent: Store | None = None,
        notes: Notes | None = None,
    ) -> None:
        reader = SourceReader(spec, supplied, parent.reader if parent else None, notes)
        super().__init__(reader, PrivacyFilter(reader) if pools_with_contracts(spec) else None)

    def variant(
        self, spec: Spec, sensor_lists: Mapping[str, Sheet] | None = None, has_own_notes: bool = False
    ) -> "Workspace":
        """Return the workspace of another spec over the same versions of the same sources.

        A pool of traces that has one of the `sensor_lists` takes its roster from that, and cannot learn.
        """
        variant = Workspace(spec, self.supplied, self, None if has_own_notes else self.notes)
        variant.reader.keep_versions_of(self.reader)
        variant.reader.sensor_lists.update(sensor_lists or {})
        return variant

    def site_scope(self, elsewhere: float = np.nan) -> RowScope:
        """Return a scope with a row for each site.

        A column of one `sites` declaration has the value `elsewhere` at the sites of another.
        """
        sites = self.sites

        def resolve(leaf: Leaf) -> JoinedColumn:
            if not isinstance(leaf, Column):
                return sites.column(leaf.name, leaf.span)._replace(absent=elsewhere)
            joined = self.join(leaf, sites.ids, sites.ids)
            is_declaration = any(joined.table.sheet is table.sheet for table in sites.tables.values())
            return joined._replace(absent=elsewhere) if is_declaration else joined

        return RowScope(len(sites), resolve)

    def roster(self, pool: str) -> Roster:
        """Return the pool's sensors and owners. Without `availability`, they are the rows of its `owners`."""
        return roster_of(self, self.spec.pools[pool])

    def terms(self, pool: str, owners: Sequence[str] | Texts | None = None) -> Terms:
        """Return the terms of these distinct owners, or by default of those in the pool's roster."""
        if owners is None:
            return self.cached(("terms", pool), lambda: self.terms(pool, self.roster(pool).owners))
        read = partial(read_terms, self, self.spec.pools[pool], np.asarray(owners, dtype=object))
        return self.cached(("terms", pool, tuple(owners)), read)

    def history(self, source: object, name: str = "the history", like: Expr | None = None) -> History:
        """Return the snapshots of a source. It takes its codes and its step from the table that it is `like`."""
        return self.cached_if_in_spec("history", source, lambda: self._read_history(source, name, like))

    def log(self, source: object, name: str = "the log", like: Expr | None = None) -> Log:
        """Return a log or a plan. It takes its codes from the table that it is `like`.

        Given a `Log`, it returns a fresh one of the same table.
        A log keeps private positions, since an audit must see them. `Log.private` marks their rows.
        """
        return self.cached_if_in_spec("log", source, lambda: self._read_log(source, name, like))

    def log_of(self, table: Table, origin: Hashable = None) -> Log:
        """Return the log in a table that was read unfiltered."""
        return Log(table, origin, partial(private_readings, self))

    def earlier_logs(self, pool: Pool) -> list[Log]:
        """Return the logs of the pool's earlier probes: any `past` first, then `readings` that name sensors."""
        logs = [self.log(pool.past)] if pool.past else []
        for phenomenon in self.spec.phenomena.values():
            if phenomenon.readings:
                log = self.log(phenomenon.readings)
                if len(log) and (log.sensor or log.owner):
                    logs.append(log)
        return logs

    def earlier_ledgers(self, pool: Pool) -> list[Log]:
        """Return those of the `earlier_logs` that are ledgers, each once."""
        return list({log.origin: log for log in self.earlier_logs(pool) if log.is_ledger}.values())

    def matrix(self, path: Expr, checked: bool = True) -> Floats:
        """Return the matrix (sites, sites) at `path`, which is finite if `checked`.

        It may be the user's own array, so never write to it.
        """
        source = self.reader.source(path)
        array = matrix.as_array(source)
        if array is None:
            return matrix.from_table(self.table(path), self.sites)
        return matrix.from_array(array, self.sites, source, checked)

    def network(self, call: Expr) -> Network:
        """Return the network that a call builds."""
        assert isinstance(call, Call)
        build = call.entry.load(call.entry.builder, call.span)
        return self.cached(("network", expression_key(call)), lambda: build(self, call))

    def _read_history(self, given: object, name: str, like: Expr | None) -> History:
        if isinstance(given, Expr):
            self.expect_history(given)
        source = self.reader.source(given, name)
        inherited = self._options(like, _VALUE_OPTIONS)
        # An array whose columns are named is read as a table.
        array = None if "columns" in options_of(given) else matrix.as_array(source)
        if array is not None:
            options = {**inherited, **options_of(given)}
            return reading.from_array(array, self.sites, source, options)
        table = self.open(given, name).filled()
        if table.sheet.raster:
            return history_at(_with_defaults(table, inherited), self.sites.located(table.span))
        if like and table.find("time"):
            inherited = self._options(like, (*_VALUE_OPTIONS, "every"))
        return reading.from_table(_with_defaults(table, inherited), self.sites)

    def _read_log(self, given: object, name: str, like: Expr | None) -> Log:
        if isinstance(given, Log):
            table = given.whole_table
            origin = given.origin
        else:
            table = self.unfiltered.open(given, name)
            source = self.source(given) if isinstance(given, Expr) else self.reader.source(given)
            origin = (source.identity, table.sheet.part)
        table = _with_defaults(table, self._options(like, _VALUE_OPTIONS))
        return self.log_of(table, origin)

    def _options(self, expr: Expr | None, names: tuple[str, ...]) -> TableOptions:
        """Return those of the named arguments that the `table(...)` behind `expr` has."""
        options = options_of(self.root(expr)) if expr else {}
        return {name: options[name] for name in names if name in options}


def read_table(source: object, name: str = "the table") -> Table:
    """Return the rows of a source that belongs to no spec. It may be a history, and so take `every`."""
    store = Store(SourceReader(Spec(file="")), table_filter=None)
    if isinstance(source, Expr):
        store.expect_history(source)
    return store.open(source, name)


def _with_defaults(table: Table, options: TableOptions) -> Table:
    return replace(table, options={**options, **table.options})
