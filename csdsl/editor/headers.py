"""The names of a file's columns, by the usual readers, from as little of the file as will do."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from csdsl.data.formats.archives import ZIP_SIGNATURE, Archive, first_bytes
from csdsl.data.formats.files import parse_sheet, read_sheet
from csdsl.data.formats.layers import holds_layers
from csdsl.data.formats.members import FEED_LAYOUT, choose_member, is_feed
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.sources import options_of
from csdsl.data.tables.columns import USUAL_NAMES, fold
from csdsl.diagnostics import CsdslError
from csdsl.language import ir
from csdsl.language.files import feed_files
from csdsl.runtime.extras import import_extra

_SAMPLE_BYTES = 1 << 18
_MOST_BYTES_READ_WHOLE = 5_000_000  # of a format whose start alone cannot be read, such as a workbook
_ROWS_COMPARED = 20  # in which a number under a name shows that name to be no data
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# A number at the start, perhaps after a sign or a hemisphere, or anywhere one with two decimals or in degrees.
_LIKE_DATA = re.compile(r"^\W*(?:[NSEW]\W*)?\d|\d[.,]\d\d|\d\s*°|\(\s*-?\d+\S*\s+-?\d")


def column_names(path: str, call: ir.Call) -> list[str]:
    """List the columns of the file that a call reads, unless they may be a first row of data."""
    options = options_of(call)
    if "columns" in options:
        return _without_data(list(options["columns"]))
    if holds_layers(path):
        layer = import_extra("pyogrio", "gis", path).read_info(path, options.get("sheet"))
        return _without_data(list(layer["fields"]))
    if first_bytes(path).startswith(b"PAR1"):
        return _without_data(import_extra("pyarrow.parquet", "parquet", path).read_schema(path).names)
    sheet = _top_of(path, options)
    return _without_data(sheet.columns) if sheet and _has_header(sheet) else []


def _without_data(names: list[str]) -> list[str]:
    return [name for name in names if name.isprintable() and not _LIKE_DATA.search(name)]


def _has_header(sheet: Sheet) -> bool:
    """Tell whether there is good reason to take the first row for names. If it is data, it may be a home."""
    n_usual = sum(fold(name) in USUAL_NAMES for name in sheet.columns)
    if any(map(_LIKE_DATA.search, sheet.columns)):
        return n_usual >= 2
    below = sheet.cells.head(_ROWS_COMPARED).to_numpy().flat
    return n_usual >= 1 or any(_NUMBER.fullmatch(str(cell)) for cell in below)


def _top_of(path: str, options: TableOptions) -> Sheet | None:
    """Read the first rows of text or, failing that, the whole of a small file."""
    if feed_files(path):
        return read_sheet(path, options, None)
    if not os.path.isfile(path):  # A pipe would lose what is read from it.
        return None
    with suppress(CsdslError, OSError):  # It may be of another format, or not as its ending says.
        return _sampled(path, {name: value for name, value in options.items() if name != "footer"})
    return read_sheet(path, options, None) if os.path.getsize(path) <= _MOST_BYTES_READ_WHOLE else None


def _sampled(path: str, options: TableOptions) -> Sheet:
    if not first_bytes(path).startswith(ZIP_SIGNATURE):
        with _OPENERS.get(os.path.splitext(path)[1].lower(), open)(path, "rb") as file:
            return parse_sheet(_first_lines(file), path, options, None)
    with zipfile.ZipFile(path) as zipped:
        archive = Archive(path, zipped.namelist(), lambda member: _first_lines(zipped.open(member)))
        member = archive.members[0] if len(archive.members) == 1 else choose_member(archive, options)
        own_options = {name: value for name, value in options.items() if name != "sheet"}
        layout = FEED_LAYOUT if is_feed(archive) else {}
        return parse_sheet(archive.read(member), path, {**layout, **own_options}, None)


def _first_lines(file: IO[bytes]) -> bytes:
    data = file.read(_SAMPLE_BYTES)
    if len(data) < _SAMPLE_BYTES:
        return data
    last_break = max(data.rfind(b"\n"), data.rfind(b"\r"))
    second_byte = data.startswith(codecs.BOM_UTF16_LE)  # of that line break
    return data[: last_break + 1 + second_byte]
