"""The unit of a column of lengths or planar coordinates."""

from csdsl.data.tables.cells import quote
from csdsl.data.tables.columns import words
from csdsl.data.tables.header import Header
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.types import Type
from csdsl.language.catalog.units import SPELLED_UNITS, UNITS, Unit

_QUANTITIES = ("length", "distance", "easting", "northing", "x", "y")
_US_FEET = {"usft": "ft", "ftus": "ft"}  # Two parts in a million longer.


def metres_per_unit(table: Header, column: str, default: float = 1.0) -> float:
    """Take the unit from `unit:`, else from a row of units, else from the column's name, else the default."""
    if "unit" in table.options:
        return UNITS[table.options["unit"]].size
    stated = table.sheet.units.get(table.place(column), "")
    if unit := _unit_among(words(stated)):
        return unit.size
    if words(stated) and table.is_position(column):
        message = f"the unit of the column {quote(column)} of {table.name} is {quote(stated)}"
        hint = 'Name a unit of length with table(..., unit: "m"); also "km", "ft" or "mi".'
        raise error("wrong-unit", message, hint, table.span or Span(table.name))
    name_words = words(column)
    # A unit may also be glued to the first word, as in `lengthkm`.
    suffixes = [first.removeprefix(prefix) for first in name_words[:1] for prefix in _QUANTITIES]
    unit = _unit_among(name_words[1:] + suffixes)
    return unit.size if unit else default


def _unit_among(names: list[str]) -> Unit | None:
    for name in names:
        symbol = _US_FEET.get(name) or SPELLED_UNITS.get(name) or SPELLED_UNITS.get(name.removesuffix("s"))
        if symbol and UNITS[symbol].type is Type.LENGTH:
            return UNITS[symbol]
    return None
