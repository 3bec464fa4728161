"""The errors that several formats share."""

import os
from pathlib import Path

from csdsl.data.formats.sheet import TableOptions
from csdsl.diagnostics import CsdslError, Span, error, near_miss


def missing_file(path: str, problem: OSError | ValueError, span: Span | None) -> CsdslError:
    """Return the error for a file that cannot be opened, with the name of a similar one if there is any."""
    if "*" in path and not os.path.lexists(path):
        hint = "In a spec, `*` stands for any part of one name, and a path is relative to the spec's folder."
        return error("missing-file", f"no file matches {path}", hint, span)
    if os.path.isdir(path):
        hint = (
            'Name a file, or several, as in "fleet/*.csv". The folder of a GTFS feed must hold its stops.txt.'
        )
        return error("missing-file", f"cannot open {path}: it is a folder", hint, span)
    folder = os.path.dirname(path) or "."
    name = Path(path).name
    is_readable = os.path.isdir(folder) and os.access(folder, os.R_OK)
    close = near_miss(name, set(os.listdir(folder)) - {name}) if is_readable else None
    hint = "A path in a spec is relative to the spec's folder; any other, to the working directory."
    message = f"cannot open {path}: {getattr(problem, 'strerror', None) or problem}"
    return error("missing-file", message, f"Did you mean {close}?" if close else hint, span)


def unreadable_file(path: str, description: str) -> CsdslError:
    """Return the error for a file that is damaged, or in a format that is not read."""
    hint = "Save it again as CSV, xlsx, Parquet or GeoJSON."
    return error("bad-file", f"{path} is {description}", hint, Span(path))


def refuse_line_options(options: TableOptions, name: str, span: Span | None) -> None:
    """Refuse `skip:` and `footer:`, for a source that is not made of lines."""
    for option in ("skip", "footer"):
        if option in options:
            message = f"{name} has no lines for `{option}:` to pass over"
            raise error("unsupported", message, "Use `where`.", span)
