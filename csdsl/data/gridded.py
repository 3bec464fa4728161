"""Reading a raster at places: as a covariate, a demand or a history."""

import numpy as np

from csdsl.data.formats.size_limits import check_size
from csdsl.data.geo.coordinates import Coordinates, brought_to
from csdsl.data.geo.rasters import Raster
from csdsl.data.history.snapshots import History
from csdsl.data.tables.cells import pick
from csdsl.data.tables.gap_codes import GapCode, blanked, check_values
from csdsl.data.tables.table import Table
from csdsl.diagnostics import CsdslError, error
from csdsl.runtime.arrays import Floats, Ints


def cells_at(table: Table, places: Coordinates) -> Ints:
    """Return the row of a raster's table whose cell holds each place, or -1 where it has no value."""
    raster = _raster_of(table)
    what = f"{table.name} and the places where it is read"
    brought = brought_to(table.coordinates(), places, what, table.span, table.notes)
    row_of_cell = np.full(raster.values[0].size, -1)
    row_of_cell[raster.cells[table.lines - 1]] = np.arange(len(table))
    rows = pick(row_of_cell, raster.cells_holding(brought.stated_in(raster.system)), -1)
    if (rows < 0).all():
        hint = "Check that both cover the same area, and that each names its reference system."
        raise error("too-little-data", f"{table.name} has no value at any of these places", hint, table.span)
    return rows


def history_at(table: Table, places: Coordinates) -> History:
    """Return a raster's values at these places, with a snapshot for each of its times."""
    raster = _raster_of(table)
    check_size(len(raster.values) * len(places.values), table.name, table.span)
    if "every" in table.options:
        raise error("unsupported", "`every` cannot average a raster", "Average it beforehand.", table.span)
    rows = cells_at(table, places)
    cells = raster.cells[table.lines[rows] - 1]
    values = np.where(rows < 0, np.nan, raster.values.reshape(len(raster.values), -1)[:, cells])
    return History(table.name, _without_codes(table, values), raster.times)


def refuse_codes(table: Table) -> None:
    """Refuse a raster whose no-data value is not declared as one."""
    _without_codes(table, table.numbers(_raster_of(table).column, blanks=True)[:, None])


def _without_codes(table: Table, values: Floats) -> Floats:
    def fault(code: GapCode, problem: str, hint: str) -> CsdslError:
        message = f"{table.name}: {code.value:g} {problem}"
        return error("bad-cell", message, hint.replace("table(", "raster("), table.span)

    values = blanked(values, table.options)
    check_values(values, table.options, fault)
    return values


def _raster_of(table: Table) -> Raster:
    assert table.sheet.raster is not None
    return table.sheet.raster
