"""The builders of the data built-ins, as `csdsl.language.catalog.tables` names them.

The builder of a table or a network takes the store and the call. The builder of an area also takes a
`GridRequest`, and returns the id and centre of each square that the area holds.
"""

from typing import NamedTuple

import numpy as np

from csdsl.data.formats.objects import edge_sheet, is_graph
from csdsl.data.geo import grids
from csdsl.data.geo.network import Network, read_network
from csdsl.data.gridded import refuse_codes
from csdsl.data.store import Store
from csdsl.data.tables.table import Table
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call


class GridRequest(NamedTuple):
    """What a call of `grid` asks of an area."""

    side: float  # of a square, in metres
    prefix: str  # of the squares' ids
    span: Span


def table(store: Store, call: Call) -> Table:
    """Return the rows of a file or a Python object."""
    return store.read(call)


def raster(store: Store, call: Call) -> Table:
    """Return a row for each cell of a raster that has a value."""
    cells = store.read(call)
    if cells.sheet.raster is None:
        hint = "Give a GeoTIFF, a NetCDF file or an xarray array. For rows, write table(...)."
        raise error("bad-file", f"{cells.name} is no raster", hint, call.span)
    refuse_codes(cells)
    if "missing" not in cells.options:
        return cells
    return cells.take(~np.isnan(cells.numbers(cells.sheet.raster.column, blanks=True)))


def grid(store: Store, call: Call) -> Table:
    """Return a row for each square that lies in an area, or that holds a row of a table."""
    names = (sites.name for sites in store.spec.sites.values() if store.same_root(sites.table, call))
    name = next(names, "grid")
    side = call.number("spacing")
    over = call.arguments["over"]
    if isinstance(over, Call) and over.type is Type.AREA:
        fill_area = over.entry.load(over.entry.builder, over.span)
        squares = fill_area(store, over, GridRequest(side, name, call.span))
    else:
        squares, _ = grids.occupied(store.unordered_places(over), side, name, call.span)
    return store.made(squares.frame, f"the grid `{name}`", call.span, squares.system)


def region(store: Store, call: Call, request: GridRequest) -> grids.Squares:
    """Return the squares whose centres lie in the polygons of a file."""
    return grids.within(*store.outline(call), request.side, request.prefix, request.span)


def around(store: Store, call: Call, request: GridRequest) -> grids.Squares:
    """Return the squares that cover the bounding box of a table's rows, and a margin."""
    margin = call.number("margin") if call.get("margin") else 0.0
    places = store.unordered_places(call.arguments["table"])
    return grids.around(places, margin, request.side, request.prefix, request.span)


def network(store: Store, call: Call) -> Network:
    """Return the network of a table of links, or of a networkx graph."""
    expr = call.arguments["table"]
    source = store.reader.source(expr)
    links = store.table(expr)
    if is_graph(source.value):  # As a table, a graph gives its nodes.
        links = store.reader.table(edge_sheet(source.value, source.name), links.options, source.span)
    return read_network(links.filled(), store.sites)
