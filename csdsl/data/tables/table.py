"""Rows with their line numbers, and columns read as text, numbers, times or coordinates."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from csdsl.data.formats.size_limits import LARGEST
from csdsl.data.geo.coordinates import Coordinates, degree_fault, from_system, signed_longitudes
from csdsl.data.geo.crs import LON_LAT, PLANAR
from csdsl.data.geo.systems import System
from csdsl.data.notes import Notes
from csdsl.data.row_chunks import side_by_side
from csdsl.data.tables.cells import (
    TRUTH_WORDS,
    Labels,
    Texts,
    labels,
    means_blank,
    parse_numbers,
    pick,
    quote,
    spell,
)
from csdsl.data.tables.columns import POSITION_ROLES, fold, spellings
from csdsl.data.tables.gap_codes import blanked
from csdsl.data.tables.header import Header
from csdsl.data.tables.lengths import metres_per_unit
from csdsl.data.tables.times import DATE, Timestamps, UnreadableTime, parse_clocks, parse_times
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language.catalog.units import DAY
from csdsl.runtime.arrays import Bools, Floats, Ints

_BELOW_LIMIT = re.compile(r"(?i)[<>\u2264\u2265].*|n\.?d\.?|bdl|lo[dq]|trace")
_POSITION_NAME = re.compile("lat|lon|lng|home|^[xy]m?$|easting|northing")
_KIND_SAMPLE = 100  # the cells that show what a column holds
_NUMBER_HINT = 'Write a plain number with no unit. For decimal commas, say table(..., decimal: ",").'


@dataclass(frozen=True, eq=False)
class Table(Header):
    """Some or all rows of a sheet.

    Accessors take a column as `find`, `need` or `column` returns it: `table.numbers(table.need("p"))`.

    A blank is an error unless `blanks` is set; then it is "" in text, -1 in codes and NaN in numbers.
    """

    zone: str | None = None  # of times without an offset
    notes: Notes = field(default_factory=Notes)
    rows: Ints | None = None  # of the sheet; None for all
    private: Bools | None = None  # the rows of the sheet that lie in a private zone
    private_columns: frozenset[int] = frozenset()  # and the columns that are blank there
    model_zone: str | None = None  # of the times that the spec writes
    filtered_by: frozenset[str] = frozenset()  # the columns that a `where` has looked at

    def __len__(self) -> int:
        return len(self.sheet.lines if self.rows is None else self.rows)

    @cached_property
    def lines(self) -> Ints:
        """Each row's line in its file; for a format without lines, its number from 1."""
        return self._own_rows(self.sheet.lines)

    @property
    def hidden(self) -> Bools:
        """The rows that have lost their position to a private zone."""
        return np.zeros(len(self), dtype=bool) if self.private is None else self._own_rows(self.private)

    def take(self, rows: Ints | Bools) -> "Table":
        """Return a table of these of its rows."""
        return replace(self, rows=self._own_rows(np.arange(len(self.sheet.lines)))[rows])

    def filled(self) -> "Table":
        """Return the table itself. It is an error if it has no rows."""
        if not len(self):
            hint = "Use a table that holds data, and check any `where`."
            cause = "`where` keeps no row of {}" if len(self.sheet.lines) else "{} has a header and no rows"
            raise error("bad-file", cause.format(self.name), hint, self.span or Span(self.name))
        return self

    def _own_rows(self, values: np.ndarray) -> np.ndarray:
        """Pick this table's rows from values for all rows of the sheet."""
        return values if self.rows is None else values[self.rows]

    # Errors

    def at(self, row: int) -> Span:
        """Return the file and the line of a row, for an error to point at."""
        file, line = self.sheet.locate(int(self.lines[row]))
        return Span(file, line if self.sheet.unit == "line" else None)

    def where(self, row: int) -> str:
        """Name the place of a row for a message, as in "line 7 of sites.csv"."""
        file, line = self.sheet.locate(int(self.lines[row]))
        return f"{self.sheet.unit} {line} of {file}"

    def fault(self, row: int, column: str, problem: str, hint: str, code: str = "bad-cell") -> CsdslError:
        """Return an error about one cell. It quotes the cell unless that may be part of a position."""
        text = self.take(np.array([row])).text(column, blanks=True)[0]
        may_be_private = _POSITION_NAME.search(fold(column)) or column in map(
            self.options.get, POSITION_ROLES
        )
        subject = quote(text) if text and not may_be_private else "the cell"
        message = f"{self.where(row)}, column {quote(column)}: {subject} {problem}"
        return error(code, message, hint, self.at(row), [self.span] if self.span else [])

    def refuse(self, rows: Bools, column: str, problem: str, hint: str, code: str = "bad-cell") -> None:
        """Raise `fault` for the first of these rows, if there is one."""
        if rows.any():
            more = f" ({rows.sum():,} rows in all)" if rows.sum() > 1 else ""
            raise self.fault(int(rows.argmax()), column, problem + more, hint, code)

    def refuse_repeats(self, column: str, *others: Ints) -> None:
        """Refuse a row that is the same as an earlier one in this column and in all these codes."""
        keys = pd.DataFrame(dict(enumerate([self.labels(column).codes, *others])))
        repeated = keys.duplicated().to_numpy()
        self.refuse(repeated, column, "repeats an earlier row", "Keep one of the two.", "duplicate")

    def refuse_blanks(self, rows: Bools, column: str) -> None:
        self.refuse(rows, column, "holds no value", "Fill it in, or leave the row out with `where`.")

    # Cells

    def listed(self, option: str) -> list[str]:
        """Return the texts among the values of an argument such as `missing:`."""
        return [spell(value) for value in self.options.get(option, ()) if isinstance(value, str)]

    def _series(self, column: str, as_written: bool = False) -> pd.Series:
        """Return a column's cells, without those that are private or that `missing:` names as a text."""
        place = self.place(column)
        series = self.sheet.cells[place]
        is_numeric = pd.api.types.is_numeric_dtype(series) and not pd.api.types.is_bool_dtype(series)
        if as_written or not is_numeric:
            series = self.sheet.written_column(place)
        if self.private is not None and place in self.private_columns:
            series = series.mask(self.private)
        gap_texts = [] if is_numeric else self.listed("missing")
        if gap_texts:
            series = series.mask(series.astype(object).map(spell, na_action="ignore").isin(gap_texts))
        return series if self.rows is None else series.iloc[self.rows]

    @cached_property
    def _own_labels(self) -> dict[str, Labels]:
        return {}

    def labels(self, column: str, blanks: bool = False) -> Labels:
        """Return a column as its distinct texts, and each row's code among them."""
        has_own_blanks = self.listed("missing") or self.place(column) in self.private_columns
        known = self.sheet.labels if self.rows is None and not has_own_blanks else self._own_labels
        if column not in known:
            try:
                known[column] = labels(self._series(column, as_written=True))
            except TypeError:  # A data frame may hold lists.
                known[column] = labels(self._series(column).map(str, na_action="ignore"))
        found = known[column]
        if not blanks:
            self.refuse_blanks(found.codes < 0, column)
        return found

    def text(self, column: str, blanks: bool = False) -> Texts:
        return self.labels(column, blanks).text()

    def keys(self, *roles: str) -> Texts:
        """Return each row's id, for joining. Rows from Python or GeoJSON that have none go by their number."""
        roles = roles or ("id",)
        if self.sheet.row_ids is not None and not self.find(*roles):
            return labels(self._own_rows(self.sheet.row_ids)).text()
        return self.text(self.need(*roles), blanks=True)

    def ids(self, *roles: str) -> Texts:
        """Return one distinct id for each row, from the column of these roles (by default `id`)."""
        roles = roles or ("id",)
        column = self.find(*roles)
        found = self.labels(column) if column else labels(self.keys(*roles))
        if len(found.names) < len(self):
            row = int(pd.Series(found.codes).duplicated().argmax())
            first = int(np.argmax(found.codes == found.codes[row]))
            message = f"{self.where(row)} repeats the id {quote(found.text()[row])} of {self.where(first)}"
            hint = f"Keep one row for each, or name another column with table(..., {roles[0]}: ...)."
            raise error("duplicate", message, hint, self.at(row), [self.at(first)])
        return found.names

    def numbers(
        self, column: str, blanks: bool = False, low: float = -np.inf, high: float = np.inf
    ) -> Floats:
        """Return a column of finite numbers from `low` to `high`. What `missing:` names is a blank."""
        series = self._series(column)
        if pd.api.types.is_numeric_dtype(series) and not pd.api.types.is_complex_dtype(series):
            values = series.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = self._parse_numbers(column)
        if "missing" in self.options:
            is_time = fold(column) in spellings("time") or column == self.options.get("time")
            values = blanked(values, self.options, keep_zero=is_time or self.is_position(column))
        if low < values.min(initial=high) and values.max(initial=low) < high:  # Any blank makes this false.
            return values
        self.refuse(np.isinf(values), column, "is not finite", "Write a finite number.")
        if not blanks:
            self.refuse_blanks(np.isnan(values), column)
        allowed = f"from {low:g} to {high:g}" if high < np.inf else f"of at least {low:g}"
        self.refuse((values < low) | (values > high), column, "is out of range", f"Write a number {allowed}.")
        return values

    def _parse_numbers(self, column: str) -> Floats:
        codes, names = self.labels(column, blanks=True)
        values, wrong, ambiguous = parse_numbers(names, self.options.get("decimal"), self.sheet.decimal)
        if wrong.any():
            self.refuse(pick(wrong, codes, False), column, "is no number", _number_hint(names[wrong][0]))
        hint = 'Name the decimal mark with table(..., decimal: ",") or decimal: ".".'
        self.refuse(
            pick(ambiguous, codes, False), column, "may be thousands or a fraction", hint, "ambiguous"
        )
        return pick(values, codes, np.nan)

    def block(self, columns: list[str], blanks: bool = False) -> Floats:
        """Return many columns of numbers at once, as (rows, columns)."""
        cells = self.sheet.cells.iloc[:, [self.place(column) for column in columns]]
        if self.private is None and all(dtype.kind in "fiu" for dtype in cells.dtypes):
            values = blanked(self._own_rows(cells.to_numpy(dtype=float, na_value=np.nan)), self.options)
            wrong = np.isinf(values) if blanks else ~np.isfinite(values)
            if not wrong.any():
                return values
        return np.column_stack([self.numbers(column, blanks) for column in columns])

    def truths(self, column: str) -> Floats:
        """Return 1 for yes, 0 for no, and NaN for a blank."""
        found = self.labels(column, blanks=True)
        values = np.array([TRUTH_WORDS.get(name.lower(), np.nan) for name in found.names], dtype=float)
        return self._by_row(values, found, column, "is neither yes nor no", "Write yes or no.")

    def clocks(self, column: str) -> Floats:
        """Return times of day in seconds after midnight, and NaN for a blank."""
        found = self.labels(column, blanks=True)
        seconds = parse_clocks(found.names)
        return self._by_row(seconds, found, column, "is no time of day", "Write it as 07:30.")

    def _by_row(self, values: Floats, found: Labels, column: str, problem: str, hint: str) -> Floats:
        """Give each row the value of its text, and refuse a text that has none and is no blank."""
        wrong = np.isnan(values) & ~means_blank(found.names)
        self.refuse(pick(wrong, found.codes, False), column, problem, hint)
        return pick(values, found.codes, np.nan)

    def _first_texts(self, column: str) -> Texts:
        """Return a few of the column's distinct values, which show what it holds."""
        names = labels(self._series(column).dropna().head(_KIND_SAMPLE)).names
        return names[~means_blank(names)]

    def holds_clocks(self, column: str) -> bool:
        """Tell whether the column starts with a time of day that has no date."""
        return bool(np.isfinite(parse_clocks(self._first_texts(column)[:1])).any())

    def holds_dates(self, column: str) -> bool:
        """Tell whether any of the column's first cells looks like a date."""
        return any(map(DATE.search, self._first_texts(column)))

    def holds_numbers(self, column: str) -> bool:
        """Tell whether any of the column's first cells looks like a number."""
        return any(re.fullmatch(r"[-+]?[\d.,]*\d", text) for text in self._first_texts(column))

    def timestamps(self, column: str) -> Timestamps:
        """Return one column's dates and times as they are written, with no zone applied."""
        dates = self.options.get("dates")
        try:
            timestamps = parse_times(self._series(column, as_written="%" in (dates or "")), dates)
        except UnreadableTime as fault:
            raise self.fault(fault.row, column, fault.problem, fault.hint, fault.code) from None
        if dates == "spreadsheet" and self.sheet.epoch_shift and not self.holds_dates(column):
            return timestamps._replace(seconds=timestamps.seconds + DAY * self.sheet.epoch_shift)
        return timestamps

    def coordinates(self) -> Coordinates:
        """Return each row's position, with NaN where it has none. No message shows a coordinate."""
        east, north, crs = self.position_columns() or (self.need("lat"), self.need("lon"), LON_LAT)
        values = side_by_side(self.numbers(east, blanks=True), self.numbers(north, blanks=True))
        values[np.flatnonzero(self.hidden | ~Coordinates(values, crs).known)] = np.nan
        system = self.system
        if system and system.is_geographic:
            return from_system(self._geographic_coordinates(values).values, system)
        if crs.is_geographic:
            return self._geographic_coordinates(values)
        return self._planar_coordinates(values, east, north, system)

    def _geographic_coordinates(self, values: Floats) -> Coordinates:
        if fault := degree_fault(values):
            message = f"the coordinates on {self.where(fault.row)} cannot be used: {fault.cause}"
            hint = "Name the right columns with table(..., lat: ..., lon: ...), or with x: and y: for metres."
            raise error("bad-coordinates", message, hint, self.at(fault.row))
        values[:, 0] = signed_longitudes(values[:, 0])
        places = Coordinates(values, LON_LAT)
        cleaned = places.without_null_island()
        if cleaned is not places:
            self.notes.add(f"{self.name}: latitude 0, longitude 0 is taken to mean no position.")
        return cleaned

    def _planar_coordinates(
        self, values: Floats, east: str, north: str, system: System | None
    ) -> Coordinates:
        too_large = (values > LARGEST) | (values < -LARGEST)
        self.refuse(too_large[:, 0] | too_large[:, 1], east, "is too large for a position", "Mend it.")
        unit = system.unit if system else 1.0
        values[:, 0] *= metres_per_unit(self, east, unit)
        values[:, 1] *= metres_per_unit(self, north, unit)
        places = Coordinates(values, PLANAR)
        if system:
            located = from_system(values / unit, system)
            problem = f"has no place on the globe in {system.name}"
            self.refuse(places.known & ~located.known, east, problem, "Check `crs:`.", "bad-coordinates")
            return located
        if self.options.keys().isdisjoint({"x", "unit", "crs"}) and places.look_like_degrees():
            hint = f'Say table(..., lon: "{east}", lat: "{north}"), or x: "{east}", y: "{north}" for metres.'
            raise error("ambiguous", f"x and y of {self.name} look like degrees", hint, self.span)
        return places


def _number_hint(text: str) -> str:
    if not _BELOW_LIMIT.fullmatch(text):
        return _NUMBER_HINT
    return (
        "It marks a reading past a detection limit. Write a number in its place, such as half of a lower "
        f"limit, or make such cells gaps with table(..., missing: {quote(text)})."
    )
