"""Several files as one table, whose lines count on from one file to the next."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.formats.archives import file_stem
from csdsl.data.formats.gpx import TRACK_POINT
from csdsl.data.formats.rereading import read_lean_sheet
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.formats.size_limits import MOST_CELLS, check_unpacked
from csdsl.data.tables.cells import listing, quote
from csdsl.data.tables.columns import ROLES, fold, spellings
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.tables import FILENAME
from csdsl.runtime.progress import track

_FILES_WITH_NOTES = 3  # Later files would only repeat the notes of these.


@dataclass(frozen=True)
class FileSet:
    """The files that a list of paths or a pattern names."""

    paths: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.paths[0]} and {len(self.paths) - 1:,} more"


class _Member(NamedTuple):
    """One file of a set."""

    sheet: Sheet
    places: dict[str, int]  # the position of each column, by a key that is the same in every file


def read_file(path: str, options: TableOptions, span: Span | None) -> Sheet:
    """Read one file, with a column for its name if the options ask for one."""
    sheet = read_lean_sheet(path, options, span)
    if FILENAME not in options.values():
        return sheet
    cells = sheet.cells.iloc[:, : len(sheet.columns)].copy()
    cells[len(sheet.columns)] = pd.Series(file_stem(path), cells.index, dtype="str")
    return replace(sheet, columns=[*sheet.columns, FILENAME], cells=cells)


def read_files(files: FileSet, options: TableOptions, span: Span | None) -> Sheet:
    """Join the files' rows. Columns match by name; one that a file lacks is blank there."""
    sheets: list[Sheet] = []
    size = 0
    for path in track("reading files", files.paths):
        sheets.append(read_file(path, options, span))
        size += sheets[-1].cells.size
        check_unpacked(files.name, size, MOST_CELLS, "cells")
    members = [_Member(sheet, _places_by_key(sheet)) for sheet in sheets]
    _check_alike(members)
    names = {key: sheet.columns[place] for sheet, places in members for key, place in places.items()}
    keys = list(names)
    check_unpacked(files.name, sum(len(sheet.lines) for sheet in sheets) * len(keys), MOST_CELLS, "cells")
    lengths = [max(sheet.last_line, sheet.lines.max(initial=0)) for sheet in sheets]
    lines_before = np.cumsum([0, *lengths[:-1]]).tolist()
    filled = [member for member in members if len(member.sheet.lines)]

    def joined(place: int, as_written: bool = True) -> pd.Series:
        parts = [_column(member, keys[place], as_written) for member in filled]
        return pd.concat(parts, ignore_index=True) if parts else pd.Series(dtype=object)

    first, first_places = (filled or members)[0]
    units = {
        keys.index(key): first.units[place] for key, place in first_places.items() if place in first.units
    }
    return Sheet(
        files.name,
        list(names.values()),
        pd.DataFrame({place: joined(place, as_written=False) for place in range(len(keys))}),
        np.concatenate([sheet.lines + before for sheet, before in zip(sheets, lines_before, strict=True)]),
        unit=first.unit,
        decimal=next((sheet.decimal for sheet, _ in filled if sheet.decimal), None),
        as_written=joined,
        notes=_notes(files, sheets, options),
        units=units,
        epoch_shift=first.epoch_shift,
        system=first.system,
        is_planar=first.is_planar,
        files=tuple(zip(files.paths, lines_before, strict=True)),
    )


def _notes(files: FileSet, sheets: list[Sheet], options: TableOptions) -> tuple[str, ...]:
    """Return the notes of the first files that have any, and say so if files that share a name share an id."""
    noted = [sheet for sheet in sheets if sheet.notes]
    notes = [note for sheet in noted[:_FILES_WITH_NOTES] for note in sheet.notes]
    ((stem, count),) = Counter(map(file_stem, files.paths)).most_common(1)
    # A GPX file has its name in the column `sensor`, which serves unless another is named.
    by_default = sheets[0].unit == TRACK_POINT and options.keys().isdisjoint({"sensor", "id"})
    if count > 1 and (by_default or FILENAME in options.values()):
        notes.append(f"{files.name}: {count:,} files are named {quote(stem)}, so their rows have one id.")
    return tuple(notes)


def _places_by_key(sheet: Sheet) -> dict[str, int]:
    roles = spellings(*ROLES)
    keys = [fold(name) if fold(name) in roles else name.casefold() for name in sheet.columns]
    if len(set(keys)) < len(keys):
        raise error("ambiguous", f"{sheet.name} has two columns of one name", "Rename one.", Span(sheet.name))
    return {key: place for place, key in enumerate(keys)}


def _column(member: _Member, key: str, as_written: bool) -> pd.Series:
    sheet, places = member
    if key not in places:
        return pd.Series(np.nan, range(len(sheet.lines)))
    if as_written:
        return sheet.written_column(places[key]).astype(object)
    return sheet.cells[places[key]]


def _check_alike(members: list[_Member]) -> None:
    """Refuse files that cannot be read as one table."""
    first = members[0]
    marks = {sheet.decimal for sheet, _ in members if len(sheet.lines)} - {None}
    for member in members:
        if difference := _difference(first, member, has_two_marks=len(marks) > 1):
            message = f"{first.sheet.name} and {member.sheet.name} differ in {difference}"
            hint = (
                "Save all files of one table alike. For files with no header, say table(..., columns: [...])."
            )
            raise error("bad-file", message, hint, Span(member.sheet.name))


def _difference(first: _Member, other: _Member, has_two_marks: bool) -> str | None:
    # A column with a role must be in every file, since a blank in it has a meaning of its own.
    odd_columns = sorted((other.places.keys() ^ first.places.keys()) & spellings(*ROLES))
    if odd_columns:
        return f"the columns {listing(odd_columns)}"
    if other.places.keys().isdisjoint(first.places.keys() - {FILENAME}):
        return "all their columns"
    if has_two_marks and other.sheet.decimal not in (None, first.sheet.decimal):
        return "their decimal marks"
    if len(first.sheet.lines) and len(other.sheet.lines) and other.sheet.units != first.sheet.units:
        return "their units"
    if other.sheet.system != first.sheet.system:
        return "their reference systems"
    if other.sheet.epoch_shift != first.sheet.epoch_shift:
        return "the year from which they count days"
    return None
