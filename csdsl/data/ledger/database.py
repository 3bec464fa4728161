"""Opening a ledger's file for one transaction, and refusing any file that is not a sound ledger.

The journal is SQLite's default, which is gone after each transaction, so a ledger at rest is one file. One
that a killed process leaves behind is rolled back by the next.
"""

import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from csdsl.data.ledger import schema
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.runtime.outputs import create_privately

SQLITE_SIGNATURE = b"SQLite format 3\0"
# Where the header has these numbers: https://www.sqlite.org/fileformat.html, section 1.3.
_VERSION_BYTES = slice(60, 64)
_APPLICATION_ID_BYTES = slice(68, 72)
_HEADER_LENGTH = 100
_WAIT_SECONDS = 300  # for another process, which may be learning
# A routine transaction checks every page of a file up to this size. In a larger one, it checks those that it reads.
_CHECKED_BYTES = 32 << 20
_PRIMARY_CODE = 0xFF  # the part of an extended result code that tells the kind of failure
_CANNOT_WRITE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)

# Closing any descriptor of a file drops all of the process's locks on it. So within one process, whatever opens a
# ledger takes its turn.
_turns: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
_in_use: set[str] = set()


def is_ledger_file(path: str) -> bool:
    """Tell whether a path leads to an ordinary file that starts as SQLite's do, and is no GeoPackage."""
    if not os.path.isfile(path):
        return False
    with _turn(path):
        try:
            header = _header(path)
        except OSError:
            return False
    return header.startswith(SQLITE_SIGNATURE) and not header[_APPLICATION_ID_BYTES].startswith(b"GP")


def create(path: str) -> None:
    """Make an empty ledger that only its user can read, unless there is a file of that name."""

    def fill(draft: Path) -> None:
        with _translated_errors(path), closing(_connect(draft)) as connection, _transaction(connection):
            schema.migrate(connection)

    if not os.path.exists(path):
        create_privately(path, fill)


def in_memory() -> sqlite3.Connection:
    """Return an empty ledger that is no file."""
    connection = sqlite3.connect(":memory:", isolation_level=None)
    schema.migrate(connection)
    return connection


@contextmanager
def writing(path: str, thorough: bool = False) -> Iterator[sqlite3.Connection]:
    """Hold the ledger alone, and commit all that the block does or none of it. `thorough` checks every page."""
    with _opened(path) as connection, _transaction(connection):
        _require_whole(connection, path)
        if thorough or os.path.getsize(path) <= _CHECKED_BYTES:
            _require_sound_pages(connection, path)
        schema.migrate(connection)
        yield connection


@contextmanager
def reading(path: str) -> Iterator[sqlite3.Connection]:
    """Yield a checked copy of the ledger in the latest format. Others wait only while it is made."""
    with _translated_errors(path), closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
        with _opened(path) as connection, _transaction(connection, "DEFERRED"):
            # This also takes the lock, for which a backup would wait without end.
            _require_whole(connection, path)
            connection.backup(copy)
        _require_sound_pages(copy, path)
        schema.migrate(copy)
        yield copy


def rewrite(path: str) -> None:
    """Write the file anew, so that no page keeps a trace of what was deleted."""
    with _opened(path) as connection:
        connection.execute("VACUUM")


@contextmanager
def _turn(path: str) -> Iterator[None]:
    file = os.path.realpath(path)
    with _turns[file]:
        if file in _in_use:
            raise error("bad-call", f"{path} is the ledger itself", "Name another table.", Span(path))
        _in_use.add(file)
        try:
            yield
        finally:
            _in_use.remove(file)


@contextmanager
def _opened(path: str) -> Iterator[sqlite3.Connection]:
    with _turn(path), _translated_errors(path):
        _require_ledger(path)
        with closing(_connect(Path(path))) as connection:
            yield connection


def _connect(path: Path) -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?mode=rw"  # It never makes a file.
    connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
    try:
        for setting in (
            "synchronous = EXTRA",
            "secure_delete = ON",
            "trusted_schema = OFF",
            "cell_size_check = ON",
        ):
            connection.execute(f"PRAGMA {setting}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@contextmanager
def _transaction(connection: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    """Commit if the block succeeds. Otherwise, closing the connection rolls it back."""
    connection.execute(f"BEGIN {kind}")
    yield
    connection.execute("COMMIT")


def _header(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_HEADER_LENGTH)


def _require_ledger(path: str) -> None:
    """Look at the header before SQLite opens the file, since that could write to another program's database."""
    try:
        header = _header(path) if os.path.isfile(path) or not os.path.exists(path) else b""
    except (OSError, ValueError) as failure:
        cause = getattr(failure, "strerror", failure)
        hint = "Check the path. `csdsl campaign next` makes a new ledger."
        raise error("missing-file", f"the ledger {path} cannot be read: {cause}", hint, Span(path)) from None
    is_ours = int.from_bytes(header[_APPLICATION_ID_BYTES], "big") == schema.APPLICATION_ID
    if not header.startswith(SQLITE_SIGNATURE) or not is_ours:
        hint = "Name the campaign's ledger or, to start one, a file that does not exist yet."
        raise error("bad-ledger", f"{path} is no csdsl ledger", hint, Span(path))
    _require_known_version(int.from_bytes(header[_VERSION_BYTES], "big"), path)


def _require_known_version(version: int, path: str) -> None:
    if version > len(schema.MIGRATIONS):
        message = (
            f"{path} is a {schema.format_name(version)} file, and this release knows {schema.format_name()}"
        )
        raise error("bad-ledger", message, "Upgrade csdsl.", Span(path))


def _require_whole(connection: sqlite3.Connection, path: str) -> None:
    # A later release may have migrated the file while this one waited.
    _require_known_version(schema.version_of(connection), path)
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    if os.path.getsize(path) % page_size:  # SQLite would take the lost end of a last page for zeros.
        raise _damaged(path)


def _require_sound_pages(connection: sqlite3.Connection, path: str) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise _damaged(path)


@contextmanager
def _translated_errors(path: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as failure:
        code = getattr(failure, "sqlite_errorcode", 0) & _PRIMARY_CODE
        if code == sqlite3.SQLITE_BUSY:
            message = f"another process has held {path} for {_WAIT_SECONDS} seconds"
            raise error("busy", message, "Let it finish or end it, and try again.", Span(path)) from None
        if code in _CANNOT_WRITE:
            hint = "Nothing is lost. Make room on the disk, or let the file and its folder be written, and try again."
            raise error("bad-output", f"{path} cannot be written: {failure}", hint, Span(path)) from None
        raise _damaged(path) from failure


def _damaged(path: str) -> CsdslError:
    hint = "It is left as it is. Put back the latest copy, since a new ledger would forget what was spent."
    return error("bad-ledger", f"the ledger {path} is damaged", hint, Span(path))
