"""The files that a spec names. Each path is resolved from the folder of the file in which it is written."""

import glob
import os

from csdsl.diagnostics import Span, error
from csdsl.language.catalog import limits
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Constant

_FEED_MARKS = ("stops.txt", "stop_times.txt", "trips.txt")  # A folder with any of these is a GTFS feed.

_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".gpkg": (".gpkg-wal",),
    ".tif": (".tfw", ".tif.aux.xml"),
}


class Files:
    """A resolver of paths, and a record of every file that one spec depends on."""

    def __init__(self, working_folder: str | None = None) -> None:
        """Start a caller's relative paths at `working_folder`, by default the current one."""
        self._working_folder = working_folder or os.getcwd()
        self._folders: dict[str, str] = {}  # of each spec file, by the name that its spans give it
        self.sources: dict[str, None] = {}  # an ordered set of absolute paths
        self.patterns: list[str] = []  # the paths with a `*`

    def locate(self, path: str, span: Span | None) -> str:
        """Return where a path leads from the working folder."""
        require_legal_path(path, span)
        return os.path.join(self._working_folder, path)

    def add_spec_file(self, location: str) -> None:
        """Record a file that holds the spec or one of its imports."""
        self.sources[_in_real_folder(location)] = None

    def set_folder(self, file: str, folder: str) -> None:
        """Make the paths that are written in `file` relative to `folder`."""
        self._folders[file] = os.path.realpath(self.locate(folder or ".", None))

    def resolve(self, written: Constant) -> Constant:
        """Turn a text into an absolute path, so that a later change of directory cannot swap the data."""
        text = str(written.value)
        require_legal_path(text, written.span)
        if folder := self._folders.get(written.span.file):
            path = join_written_path(folder, text)
        else:  # The value comes from a caller, not from a spec.
            path = _join(self._working_folder, text)
        path = os.path.abspath(path)
        self.sources[path] = None
        self.sources |= dict.fromkeys([*feed_files(path), *companions(path)])
        return Constant(span=written.span, type=Type.PATH, value=path)

    def matching(self, path: Constant) -> list[Constant]:
        """Return the files that a resolved path names: itself or, if it holds `*`, all that it matches."""
        pattern = str(path.value)
        if "*" not in pattern or os.path.exists(pattern):
            return [path]
        matches = files_matching(pattern)
        limits.TABLE_FILES.check(len(matches), path.span)
        self.patterns.append(pattern)
        if not matches:
            return [path]  # Like any missing file, it is refused only when its table is read.
        del self.sources[pattern]
        self.sources |= dict.fromkeys(matches)
        return [path.model_copy(update={"value": file}) for file in matches]


def files_matching(pattern: str) -> list[str]:
    """List the files that match, in the order of their names. Only `*` is special."""
    escaped = "*".join(glob.escape(piece) for piece in pattern.split("*"))
    return sorted(path for path in glob.glob(escaped) if os.path.isfile(path))


def feed_files(path: str) -> list[str]:
    """List the files of a GTFS feed that is unpacked into the folder at `path`. Any other path has none."""
    if not any(os.path.isfile(os.path.join(path, name)) for name in _FEED_MARKS):
        return []
    return sorted(filter(os.path.isfile, glob.glob(os.path.join(glob.escape(path), "*.txt"))))


def companions(path: str) -> list[str]:
    """List the files beside a GIS file that hold a part of its data."""
    stem, ending = os.path.splitext(path)
    others = _COMPANIONS.get(ending.lower(), ())
    return list(
        filter(os.path.isfile, (stem + (other.upper() if ending.isupper() else other) for other in others))
    )


def require_legal_path(path: str, span: Span | None) -> None:
    """Refuse a text that the operating system cannot take for a path."""
    limits.PATH_LENGTH.check(len(path), span)
    try:
        is_legal = bool(path) and b"\0" not in os.fsencode(path)
    except UnicodeError:
        is_legal = False
    if not is_legal:
        hint = 'Name a file, such as "sites.csv".'
        raise error("bad-value", "this cannot be the path of a file", hint, span)


def join_written_path(folder: str, written: str) -> str:
    """Join a folder and a path from a spec. `\\` counts as `/`, so a spec from Windows runs anywhere."""
    return _join(folder, written.replace("\\", "/"))


def _join(folder: str, relative: str) -> str:
    path = os.path.join(folder, os.path.expanduser(relative))
    normalized = os.path.normpath(path)
    if os.pardir not in path or os.path.realpath(normalized) == os.path.realpath(path):
        return normalized
    # `..` follows a symbolic link, so it does not cancel the name before it.
    return _in_real_folder(path)


def _in_real_folder(path: str) -> str:
    """Resolve the links among a path's folders, but keep the name of the file."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)
