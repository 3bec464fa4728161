"""Sources: the files and Python objects that hold rows, and the reader that opens each of them once."""

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeVar

from csdsl.data.clock import Clock
from csdsl.data.formats.documents import document_sheet
from csdsl.data.formats.features import feature_sheet
from csdsl.data.formats.filesets import FileSet, read_file, read_files
from csdsl.data.formats.layers import frame_features, is_geodataframe
from csdsl.data.formats.objects import from_object
from csdsl.data.formats.rasters import is_raster, raster_sheet
from csdsl.data.formats.refusals import refuse_line_options
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.notes import Notes
from csdsl.data.tables.table import Table
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.tables import FILENAME
from csdsl.language.files import feed_files
from csdsl.language.ir import ARGUMENT, Call, Constant, Expr, Handed, Items, Spec, Supplied
from csdsl.language.stamps import stamp

Content = TypeVar("Content")

# The arguments of `table(...)` that decide which cells a file has. The others only say what the cells mean.
_LAYOUT_OPTIONS = (
    "separator",
    "decimal",
    "encoding",
    "header",
    "columns",
    "sheet",
    "skip",
    "footer",
    "zone",
    "crs",
    "variable",
    "name",
)


class Source(NamedTuple):
    """A path, a set of files or a Python object."""

    value: object
    name: str  # what messages call it
    span: Span | None  # where the spec names it

    @property
    def identity(self) -> Hashable:
        """A key that is equal for all paths to one file, links included, and for all uses of one object."""
        return _identity(self.value)


class SourceReader:
    """Reads the sources of one model as they are, with no regard to privacy.

    `supplied` holds the Python objects that were given for the spec's parameters. Files that `parent`
    has read are not read again, unless they have changed.
    """

    def __init__(
        self,
        spec: Spec,
        supplied: Mapping[str, object] | None = None,
        parent: "SourceReader | None" = None,
        notes: Notes | None = None,
    ) -> None:
        self.spec = spec
        self.supplied = supplied or {}
        self.notes = Notes(map(os.path.dirname, spec.sources)) if notes is None else notes
        self.clock = Clock(spec.time)
        # This reader keeps to the version of a source that it read first, since private fixes go by line.
        self._sheets: dict[Hashable, Sheet] = {}
        # The newest version of each source, with its stamp, is shared among related readers.
        self._newest: dict[Hashable, tuple[Hashable, Any]] = parent._newest if parent else {}
        self._stamps: dict[Hashable, Hashable] = {}
        # By pool: a row for each sensor, which spares reading its traces only to learn who is in it.
        self.sensor_lists: dict[str, Sheet] = {}
        for path in spec.sources:
            self.stamp(path)

    def keep_versions_of(self, other: "SourceReader") -> None:
        """Take the sources to be as another reader of them has found them, without looking again."""
        self._stamps = other._stamps

    def stamp(self, source: object) -> Hashable:
        """Return the stamp of a path, a set of files or a Python object, as it was when first asked for."""
        if isinstance(source, FileSet):
            return tuple((path, self.stamp(path)) for path in source.paths)
        key = source if isinstance(source, str) else id(source)
        if key not in self._stamps:
            self._stamps[key] = _stamp(source)
        return self._stamps[key]

    def source(self, given: object, name: str = "the table") -> Source:
        """Return the source behind a call with a `path`, a path expression, a path or a Python object.

        `name` serves for an object that has no name of its own.
        """
        if isinstance(given, Call) and "path" in given.arguments:
            given = given.arguments["path"]
        if isinstance(given, Supplied):
            return Source(self.supplied[given.name], f"the parameter `{given.name}`", given.span)
        if isinstance(given, Handed):
            return Source(given.take(), name, None)
        if isinstance(given, Items):
            files = FileSet(_plain_value(given))
            return Source(files, files.name, given.span)
        span = given.span if isinstance(given, Expr) else None
        value = given.value if isinstance(given, Constant) else given
        if isinstance(value, str | os.PathLike):
            path = os.fspath(value)
            return Source(path, path, span)
        return Source(value, name, span)

    def read(self, source: Source, options: TableOptions, span: Span | None) -> Table:
        """Read the source of the expression at `span`.

        A source that the spec names is read once for each layout. One that was handed to a command is
        read afresh, since it may have changed.
        """
        if span is None or span.file == ARGUMENT:
            return self.table(_read_sheet(source, options, span), options, span)
        layout = (FILENAME in options.values(), *map(options.get, _LAYOUT_OPTIONS))
        key = (source.identity, layout)
        if key not in self._sheets:
            self._sheets[key] = self.shared(source, layout, lambda: _read_sheet(source, options, span))
        return self.table(self._sheets[key], options, span)

    def table(self, sheet: Sheet, options: TableOptions, span: Span | None) -> Table:
        """Wrap a sheet in a table that has the model's notes and time zone."""
        for note in sheet.notes:
            self.notes.add(note)
        zone = options.get("zone", self.clock.zone)
        return Table(sheet, options, span, zone, self.notes, model_zone=self.clock.zone)

    def shared(self, source: Source, layout: Hashable, read: Callable[[], Content]) -> Content:
        """Return what a related reader has made of this version of the source, or else `read` it."""
        # A replaced file or a longer set of files keeps its key, so that the old version is let go.
        name = source.value.paths[0] if isinstance(source.value, FileSet) else source.name
        key = (name, layout)
        version = self.stamp(source.value)
        if key not in self._newest or self._newest[key][0] != version:
            self._newest[key] = (version, read())
        return self._newest[key][1]


def options_of(expr: object) -> TableOptions:
    """Return the arguments of `table(...)` other than its path, as plain values."""
    arguments = expr.arguments if isinstance(expr, Call) else {}
    return {name: _plain_value(argument) for name, argument in arguments.items() if name != "path"}


def _plain_value(expr: Expr) -> Any:
    """Return the value of a constant, a tuple for a list, and None for anything else."""
    if isinstance(expr, Items):
        return tuple(map(_plain_value, expr.items))
    return expr.value if isinstance(expr, Constant) else None


def _stamp(source: object) -> Hashable:
    if not isinstance(source, str) or os.path.isfile(source):
        return stamp(source)
    # A feed's folder changes with its files. A pipe has none: it changes by being read, and cannot be read again.
    return tuple((path, stamp(path)) for path in feed_files(source)) or None


def _identity(value: object) -> Hashable:
    if isinstance(value, FileSet):
        return tuple(map(_identity, value.paths))
    if not isinstance(value, str):
        return id(value)
    try:
        status = os.stat(value)
    except (OSError, ValueError):
        return value
    # Some file systems number no files, and report 0 for all.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(value)


def _read_sheet(source: Source, options: TableOptions, span: Span | None) -> Sheet:
    value, name, _ = source
    if isinstance(value, str):
        return read_file(value, options, span)
    if isinstance(value, FileSet):
        return read_files(value, options, span)
    refuse_line_options(options, name, span)
    if FILENAME in options.values():
        raise error("unsupported", f"{name} is no file, so it has no `filename`", "Name a column.", span)
    is_geojson_or_plan = isinstance(value, dict) and (isinstance(value.get("type"), str) or "probes" in value)
    if is_geojson_or_plan:
        return document_sheet(value, name, options)
    if is_raster(value):
        return raster_sheet(value, name, options)
    if is_geodataframe(value):
        return feature_sheet(frame_features(value, name, options))
    if hasattr(value, "__geo_interface__"):
        return document_sheet(value.__geo_interface__, name, options)
    return from_object(value, name, options)
