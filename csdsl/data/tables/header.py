"""Finding a table's columns, by the user's name for them or by their role."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.geo.crs import LON_LAT, PLANAR, Crs
from csdsl.data.geo.systems import System, read_system
from csdsl.data.tables.cells import listing, quote
from csdsl.data.tables.columns import POSITION_ROLES, ROLES, USUAL_NAMES, fold, spellings
from csdsl.diagnostics import CsdslError, Span, error, near_miss

_NUMBER_OR_TIME = re.compile(r"[-+]?\d[-\d.,:/ TZ+]*")
_COLUMNS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Header:
    """The columns of a sheet. Names match whatever their letter case, spaces and punctuation."""

    sheet: Sheet
    options: TableOptions = field(default_factory=dict)
    span: Span | None = None  # where the spec names the table

    @property
    def name(self) -> str:
        return self.sheet.name

    @property
    def columns(self) -> list[str]:
        return self.sheet.columns

    @cached_property
    def _by_fold(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.columns):
            places.setdefault(fold(name), []).append(place)
        return places

    @property
    def _stated_positions(self) -> set[str]:
        """The folded names of the columns that `table(...)` names as coordinates."""
        return {fold(self.options[role]) for role in POSITION_ROLES if role in self.options}

    def has(self, name: str) -> bool:
        return fold(name) in self._by_fold

    def column(self, name: str, span: Span | None = None) -> str:
        """Return the column that the user calls `name`."""
        return self.columns[self.place(name, span)]

    def place(self, name: str, span: Span | None = None) -> int:
        """Return the position of the column that the user calls `name`. An exact match goes first."""
        alike = self._by_fold.get(fold(name), [])
        places = [place for place in alike if self.columns[place] == name] or alike
        if len(places) > 1:
            hint = "Rename one, or name all columns with table(..., header: 1, columns: [...])."
            raise error("ambiguous", f"{self.name} has two columns {quote(name)}", hint, Span(self.name))
        if not places:
            close = near_miss(name, self.columns)
            raise self._missing_column(f"`{name}`", f"Did you mean {quote(close)}?" if close else "", span)
        return places[0]

    def find(self, *roles: str) -> str | None:
        """Find the column of the first of these roles that has one. One named in `table(...)` goes first."""
        for role in roles:
            if role in self.options:
                return self.column(self.options[role])
        taken = self._stated_positions
        for role in roles:
            for group in ROLES[role]:
                found = [self.column(name) for name in group if name in self._by_fold and name not in taken]
                if len(found) > 1:
                    message = f"the columns {listing(found)} of {self.name} could each be its `{role}`"
                    hint = f"Choose one with table(..., {role}: {quote(found[0])})."
                    raise error("ambiguous", message, hint, self.span or Span(self.name))
                if found:
                    return found[0]
        return None

    def need(self, *roles: str) -> str:
        """Return the column that `find` gives. It is an error if there is none."""
        if column := self.find(*roles):
            return column
        raise self.missing_role(*roles)

    def missing_role(self, *roles: str) -> CsdslError:
        """Return the error for a table that has a column of none of these roles."""
        near_misses = (near_miss(word, self.columns) for word in (*roles, *sorted(spellings(*roles))))
        close = next(filter(None, near_misses), "...")
        hint = f"Name it with table(..., {roles[0]}: {quote(close)})."
        return self._missing_column(f"for `{roles[0]}`", hint)

    def value_column(self, *others: str | None) -> str:
        """Return the `value` column, else the only one besides `others`."""
        rest = [column for column in self.columns if column not in others]
        return self.find("value") or (rest[0] if len(rest) == 1 else self.need("value"))

    def counterpart(self, column: str, word: str, *other_words: str) -> str | None:
        """Find the column whose name has one of `other_words` for `word`, as "Time GMT" has for "Date GMT"."""
        names = (fold(column).replace(word, other) for other in other_words if word in fold(column))
        return next((self.column(name) for name in names if self.has(name)), None)

    def is_position(self, column: str) -> bool:
        """Tell whether a column holds a coordinate, by its name or by an argument of `table(...)`."""
        return fold(column) in self._stated_positions | spellings(*POSITION_ROLES)

    @property
    def system(self) -> System | None:
        """The reference system that `crs:` names, or else the source itself."""
        return read_system(self.options["crs"], self.name) if "crs" in self.options else self.sheet.system

    def position_columns(self) -> tuple[str, str, Crs] | None:
        """Return the columns for east and north, and their reference system; None if there are none."""
        is_planar = "x" in self.options or "y" in self.options
        if "lat" not in self.options and "lon" not in self.options:
            is_projected = self.system is not None and not self.system.is_geographic
            is_planar |= is_projected or self.sheet.is_planar
        if not is_planar and (self.find("lat") or self.find("lon")):
            return self.need("lon"), self.need("lat"), LON_LAT
        if is_planar or (self.find("x") and self.find("y")):
            return self.need("x"), self.need("y"), PLANAR
        return None

    def _missing_column(self, what: str, hint: str, span: Span | None = None) -> CsdslError:
        span = span or self.span or Span(self.name)
        if USUAL_NAMES.isdisjoint(self._by_fold) and any(map(_NUMBER_OR_TIME.fullmatch, self.columns)):
            hint = f'If its first line is data, say table(..., header: 0, columns: ["id", ...]). {hint}'
            message = f"{self.name} has no column {what}, and seems to have no header"
            return error("ambiguous", message, hint.strip(), span)
        if len(self.columns) == 1:
            hint += " If that is several columns, name their separator with table(..., separator: ...)."
        hint = f"Its columns are {listing(self.columns, _COLUMNS_SHOWN)}. {hint.strip()}"
        return error("unknown-column", f"{self.name} has no column {what}", hint.strip(), span)
