"""The cells of a file or a Python object, before any column has a meaning."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.geo.rasters import Raster
from csdsl.data.geo.systems import System
from csdsl.data.tables.cells import Labels, spell
from csdsl.diagnostics import Span, error
from csdsl.runtime.arrays import Ints

# The arguments of `table(...)` other than its path.
TableOptions = Mapping[str, Any]
# The rows that hold anything, by line.
Rows = dict[int, list[str]]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A grid of cells, with the names of its columns and the origin of its rows."""

    name: str
    columns: list[str]
    cells: pd.DataFrame  # Its columns are labelled by position.
    lines: Ints  # each row's number in its source, from 1
    unit: str = "line"  # what `lines` counts: "line", "row", "feature", ...
    decimal: str | None = "."  # the decimal mark; None when the file does not show it
    as_written: Callable[[int], pd.Series] | None = None  # the text of a column that was read as numbers
    verbatim: frozenset[int] = frozenset()  # columns that hold their text, in a type other than pandas' own
    row_ids: np.ndarray | None = None  # the labels that serve when there is no id column
    part: str = ""  # the worksheet
    notes: tuple[str, ...] = ()
    units: Mapping[int, str] = field(default_factory=dict)  # by position, from a row below the header
    epoch_shift: int = 0  # the days from 1900's day 0 to that of the workbook
    last_line: int = 0  # of a text file
    system: System | None = None  # of its coordinates, if the source names one
    is_planar: bool = False  # whether `x` and `y` are its positions, whatever other columns it has
    raster: Raster | None = None  # whose cells with a value are the rows
    files: tuple[tuple[str, int], ...] = ()  # of a table of several: each name, and the lines before it

    @cached_property
    def labels(self) -> dict[str, Labels]:
        """The whole columns that have been read as text, which all tables of this sheet share."""
        return {}

    def written_column(self, place: int) -> pd.Series:
        """Return a column as its file spells it, even if it was read as numbers."""
        column = self.cells[place]
        if self.as_written is None or place in self.verbatim or isinstance(column.dtype, pd.StringDtype):
            return column
        return self.as_written(place)

    def locate(self, line: int) -> tuple[str, int]:
        """Return the file that holds this line, and the line's number in that file."""
        if not self.files:
            return self.name, line
        name, before = self.files[bisect_left(self.files, line, key=itemgetter(1)) - 1]
        return name, line - before


def column_names(header: list[str], width: int, options: TableOptions, name: str) -> list[str]:
    """Return `width` names, from `columns:` or else the header. A column without one goes by its number."""
    given = options.get("columns")
    if given and len(given) != width:
        message = f"{name} has {width} columns, and `columns:` names {len(given)}"
        hint = "Give one name for each column. If the data starts further down, say table(..., skip: ...)."
        raise error("bad-file", message, hint, Span(name))
    names = [spell(cell) for cell in given or header][:width]
    names += [""] * (width - len(names))
    return [cell or f"column {number}" for number, cell in enumerate(names, 1)]


def from_frame(frame: pd.DataFrame, name: str, unit: str = "row") -> Sheet:
    """Return the cells of a data frame.

    An index that carries names or times becomes a column. Any other serves as ids if none are given.
    """
    row_ids = None
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.copy().reset_index(allow_duplicates=True)
    elif isinstance(frame.index, pd.DatetimeIndex) and "time" not in frame.columns:
        frame = frame.copy().reset_index(names="time")
    else:
        row_ids = frame.index.to_flat_index().to_numpy()
    cells = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    columns = [spell(column) for column in frame.columns]
    return Sheet(name, columns, cells, np.arange(1, len(frame) + 1), unit, row_ids=row_ids)
