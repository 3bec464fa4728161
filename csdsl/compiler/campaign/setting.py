"""What every step of a campaign works with: the spec's data, the ledger, and the sensors as it last learned them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from csdsl.compiler.cache_keys import nodes_in
from csdsl.compiler.campaign.learned import LearnedStore
from csdsl.compiler.campaign.specs import SlotGrid, polled_pools, spec_from
from csdsl.data.fixes import traces_of
from csdsl.data.formats.sheet import Sheet, from_frame
from csdsl.data.ledger.book import Ledger
from csdsl.data.pools.roster import Roster
from csdsl.data.sensor_ids import owner_ids
from csdsl.data.tables.cells import Labels, Texts, lookup, quote
from csdsl.data.tables.columns import POSITION_ROLES, fold, spellings
from csdsl.data.tables.joins import join
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language.ir import Cell, Filter, OwnerCell, Pool, Spec, Total

_NO_PROPERTIES = spellings("id", "sensor", "owner", "time", "site", *POSITION_ROLES)


class Setting:
    """A spec and its ledger, within one transaction. All its workspaces share their `notes`."""

    def __init__(self, workspace: Workspace, ledger: Ledger) -> None:
        self.base = workspace
        self.spec = workspace.spec
        self.notes = workspace.notes
        self.grid = SlotGrid(self.spec)
        self.ledger = ledger
        self.learned = LearnedStore(ledger)
        self.owners_without_newcomers: dict[str, Texts] = {}  # for the pools that have any
        self._with_traces: dict[float, Workspace] = {}
        for name in ledger.pools():
            if name not in self.spec.pools:  # Under another name, its owners' counts would start again.
                message = (
                    f"{ledger.name} has probes of the pool {quote(name)}, which the spec does not declare"
                )
                hint = "Name this campaign's own spec and ledger. To stop asking a pool, keep it and `forbid` it."
                raise error("bad-ledger", message, hint, Span(ledger.name))

    def workspace_at(
        self, start: float, slots: int | None = None, newcomers: Mapping[str, Texts] | None = None
    ) -> Workspace:
        """Return the workspace of the slots from this time on. It reads traces only if they have changed.

        `newcomers` are ids, by pool, that a live feed has shown. Those that may join a pool of traces do.
        """
        sensor_lists = {}
        for pool in filter(traces_of, polled_pools(self.spec)):
            sheet = self._sensor_list(pool, start)
            sensor_lists[pool.name] = self._with_newcomers(pool, sheet, (newcomers or {}).get(pool.name))
        return self.base.variant(spec_from(self.spec, start, slots), sensor_lists)

    def latest_workspace(self) -> Workspace:
        """Return the workspace of the last committed slot or, if there is none, of the campaign's first."""
        last = self.ledger.slot_before()
        return self.workspace_at(last.start if last else self.grid.start, slots=1)

    def workspace_with_traces(self, start: float) -> Workspace:
        """Return a workspace of the slot at this time that reads the traces themselves, to learn from them."""
        if start not in self._with_traces:
            self._with_traces[start] = self.base.variant(spec_from(self.spec, start, slots=1))
        return self._with_traces[start]

    def _sensor_list(self, pool: Pool, start: float) -> Sheet:
        names = _property_names(self.spec)

        def learn() -> tuple[dict[str, list[str]], str, str | None]:
            roster = self.workspace_with_traces(start).roster(pool.name)
            frame = _sensor_frame(roster, names)
            frame = frame[~self.ledger.is_forgotten(frame["owner"].tolist())]
            return frame.to_dict("list"), roster.table.name, roster.table.sheet.decimal

        key = self.learned.key(self.base, traces_of(pool), names)
        columns, name, decimal = self.learned.get(f"sensors/{pool.name}", key, learn)
        return replace(from_frame(pd.DataFrame(columns, dtype=object), name, "sensor"), decimal=decimal)

    def _with_newcomers(self, pool: Pool, sheet: Sheet, seen: Texts | None) -> Sheet:
        """Add the listed owners who have no traces yet, if that is all that there is to know of a sensor."""
        sensors, owners, *properties = sheet.cells.to_numpy().T
        is_filtered = any(isinstance(node, Filter) for node in nodes_in(pool.availability))
        if seen is None or pool.owners is None or is_filtered or properties or (sensors != owners).any():
            return sheet
        new = seen[(lookup(sensors, seen) < 0) & (lookup(owner_ids(self.base.table(pool.owners)), seen) >= 0)]
        if not len(new):
            return sheet
        self.owners_without_newcomers[pool.name] = owners
        ids = np.append(sensors, new[~self.ledger.is_forgotten(new)])
        return from_frame(pd.DataFrame({"sensor": ids, "owner": ids}, dtype=object), sheet.name, "sensor")


def _property_names(spec: Spec) -> list[str]:
    """Return the names of all columns that the spec may read from a pool's own table."""
    parts = [
        spec.contracts,
        spec.constraints,
        [(pool.cost, pool.noise, pool.response) for pool in spec.pools.values()],
    ]
    names = {node.name for node in nodes_in(parts) if isinstance(node, Cell | OwnerCell)}
    names |= {total.per for total in spec.constraints if isinstance(total, Total) and total.per}
    return sorted(name for name in names if fold(name) not in _NO_PROPERTIES)


def _sensor_frame(roster: Roster, names: list[str]) -> pd.DataFrame:
    """Return a row for each sensor, with those of the named columns that its rows of the traces agree on."""
    table = roster.table
    columns = {"sensor": roster.sensors, "owner": roster.owners[roster.owner_of]}
    for column in map(table.column, filter(table.has, names)):
        # A column that varies is no property. Its name may well be another table's.
        with suppress(CsdslError):
            joined = join(table, column, Labels(roster.sensor_of, roster.sensors), roster.sensors)
            columns[column] = table.text(column, blanks=True)[joined.rows]
    return pd.DataFrame(columns, dtype=object)
