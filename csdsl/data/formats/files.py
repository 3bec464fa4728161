"""From a path to a Sheet. A file's content decides its format, whatever its name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from csdsl.data.formats.archives import ZIP_SIGNATURE, Archive, read_bytes, read_content
from csdsl.data.formats.delimited import read_delimited
from csdsl.data.formats.documents import parse_json, read_document
from csdsl.data.formats.features import Features, feature_sheet
from csdsl.data.formats.geojson import geojson_features
from csdsl.data.formats.gpx import XML_SIGNATURE, read_gpx
from csdsl.data.formats.layers import (
    LAYER_SIGNATURE,
    frame_features,
    holds_layers,
    is_geodataframe,
    read_geoparquet,
    read_layer,
    zipped_layers,
)
from csdsl.data.formats.layout import refuse_totals, without_units
from csdsl.data.formats.members import FEED_LAYOUT, boarding_stops, choose_member, is_feed
from csdsl.data.formats.parquet import read_parquet
from csdsl.data.formats.rasters import is_raster, raster_sheet
from csdsl.data.formats.refusals import refuse_line_options, unreadable_file
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.formats.workbook import read_workbook
from csdsl.data.ledger.database import SQLITE_SIGNATURE, is_ledger_file
from csdsl.data.ledger.sheet import read_ledger
from csdsl.diagnostics import Span, error
from csdsl.language.syntax.decoding import decode


class FileFormat(NamedTuple):
    """How to recognize and read one format."""

    signature: bytes  # a regular expression for the start of the content
    read: Callable[[bytes, str, TableOptions], Sheet]
    has_lines: bool  # whether people lay it out, with titles, units, totals and footers


_PARQUET_SIGNATURE = b"PAR1"
_BINARY_FORMATS = (
    FileFormat(ZIP_SIGNATURE, read_workbook, has_lines=True),
    FileFormat(_PARQUET_SIGNATURE, read_parquet, has_lines=False),
)
# Any other content is text. The readers of these formats are given it as UTF-8.
_TEXT_FORMATS = (
    FileFormat(rb'\s*(\{\s*["}]|\[\s*[{\]])', read_document, has_lines=False),
    FileFormat(XML_SIGNATURE, read_gpx, has_lines=False),
)
_DEFAULT_FORMAT = FileFormat(b"", read_delimited, has_lines=True)
_UNREAD_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"\x93NUMPY", b"\x89HDF")


def read_sheet(path: str, options: TableOptions, span: Span | None) -> Sheet:
    """Read a file in any of the formats. `span` is where the spec names it."""
    if is_ledger_file(path):
        refuse_line_options(options, path, span)
        return read_ledger(path)
    if is_raster(path):
        refuse_line_options(options, path, span)
        return raster_sheet(path, path, options)
    content = _features_or_content(path, options, span)
    if isinstance(content, Features):
        refuse_line_options(options, path, span)
        return replace(feature_sheet(content), part=options.get("sheet", ""))
    if isinstance(content, Archive):
        return _read_member(content, options, span)
    return parse_sheet(content, path, options, span)


def read_features(source: object, name: str, options: TableOptions, span: Span | None) -> Features:
    """Return the shapes of a file in any GIS format, or of a Python object."""
    if is_geodataframe(source):
        return frame_features(source, name, options)
    if not isinstance(source, str):
        return geojson_features(getattr(source, "__geo_interface__", source), name, options)
    content = _features_or_content(source, options, span)
    if isinstance(content, Features):
        return content
    if isinstance(content, Archive):
        content = content.read(choose_member(content, options))
    if content.startswith(_PARQUET_SIGNATURE):
        return read_geoparquet(content, name, options)
    return geojson_features(parse_json(_as_utf8(content, name), name), name, options)


def _features_or_content(path: str, options: TableOptions, span: Span | None) -> Features | Archive | bytes:
    """Return the features of what only GDAL reads, and the content of any other file."""
    if holds_layers(path):
        return read_layer(path, path, options)
    content = read_content(path, span)
    if isinstance(content, Archive):
        return zipped_layers(content, options) or content
    return read_layer(content, path, options) if re.match(LAYER_SIGNATURE, content) else content


def _read_member(archive: Archive, options: TableOptions, span: Span | None) -> Sheet:
    """Read the file of an archive that `sheet:` names. Without it, a GTFS feed gives its stops."""
    member = choose_member(archive, options)
    if is_feed(archive):
        options = {**FEED_LAYOUT, **options}
    own_options = {name: value for name, value in options.items() if name != "sheet"}
    sheet = replace(
        parse_sheet(archive.read(member), archive.name_of(member), own_options, span), part=member
    )
    return sheet if "sheet" in options else boarding_stops(sheet)


def parse_sheet(data: bytes, path: str, options: TableOptions, span: Span | None) -> Sheet:
    """Read the unpacked content of the file that messages call `path`."""
    if data.startswith(_UNREAD_SIGNATURES):
        raise unreadable_file(path, "an old Excel, NumPy or HDF file, which is not read as a table")
    if data.startswith(SQLITE_SIGNATURE):
        raise error(
            "bad-file", f"{path} holds a database", "Unpack a ledger, and name its own file.", Span(path)
        )
    file_format = _recognize(data, _BINARY_FORMATS)
    if file_format is None:
        if "encoding" in options or not data.isascii() or b"\0" in data:  # Decoding makes two copies.
            data = _as_utf8(data, path, options.get("encoding"))
        file_format = _recognize(data, _TEXT_FORMATS) or _DEFAULT_FORMAT
    if not file_format.has_lines:
        refuse_line_options(options, path, span)
        return file_format.read(data, path, options)
    sheet = without_units(file_format.read(data, path, options))
    refuse_totals(sheet)
    return sheet


def read_json(path: str, span: Span | None) -> Any:
    """Return the document in a JSON file, which may be compressed."""
    return parse_json(_as_utf8(read_bytes(path, span), path), path)


def _recognize(data: bytes, formats: Sequence[FileFormat]) -> FileFormat | None:
    return next((each for each in formats if re.match(each.signature, data)), None)


def _as_utf8(data: bytes, path: str, encoding: str | None = None) -> bytes:
    text = _decode_as_stated(data, encoding) if encoding else decode(data)
    if text is None:
        hint = 'Save it as UTF-8 CSV, xlsx or Parquet, or name its encoding: table(..., encoding: "cp1250").'
        raise error("bad-file", f"{path} is not text in {encoding or 'a usual encoding'}", hint, Span(path))
    return text.removeprefix("\ufeff").encode(errors="replace")


def _decode_as_stated(data: bytes, encoding: str) -> str | None:
    """Return the text in the encoding that the user names, or None if the bytes are no such text."""
    try:
        text = data.decode(encoding)
    except (LookupError, UnicodeError):
        return None
    return None if "\0" in text else text
