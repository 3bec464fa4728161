"""The bytes of a file, or of the files in an archive, unpacked within the size limit."""

import bz2
import gzip
import io
import lzma
import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

from csdsl.data.formats.refusals import missing_file, unreadable_file
from csdsl.data.formats.size_limits import MOST_BYTES, check_unpacked
from csdsl.data.tables.cells import listing
from csdsl.diagnostics import Span, error
from csdsl.language.files import feed_files

ZIP_SIGNATURE = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
_NO_CONTENT = re.compile("^__MACOSX/|/$")  # in a zip archive: the metadata of macOS, and folders
_OFFICE_MEMBERS = {"[Content_Types].xml", "mimetype"}  # A zip archive with one of these is one document.
_EXTENSION = re.compile(r"(?i)\.\w+(\.(gz|bz2|xz|zip))?$")
_CHUNK_BYTES = 1 << 22
_SIGNATURE_BYTES = 100


class Archive(NamedTuple):
    """A zip archive of several files, or the folder of an unpacked GTFS feed."""

    path: str
    members: list[str]
    read: Callable[[str], bytes]  # takes a member

    def find(self, name: str) -> str | None:
        """Return the member that has this path, or else the one that has this name in any folder."""
        if name in self.members:
            return name
        found = [member for member in self.members if posixpath.basename(member).lower() == name.lower()]
        if len(found) > 1:
            message = f"{self.path} holds several files named {name}: {listing(found)}"
            raise error("ambiguous", message, "Unpack it, and name the one that is meant.", Span(self.path))
        return found[0] if found else None

    def name_of(self, member: str) -> str:
        """Return what messages call a member."""
        return os.path.join(self.path, member)


def file_stem(path: str) -> str:
    """Return a file's name without its folder and its ending, which may be a double one such as `.csv.gz`."""
    return _EXTENSION.sub("", os.path.basename(path))


def first_bytes(path: str) -> bytes:
    """Return enough of an ordinary file to tell its format, and nothing of a pipe or of what cannot be read."""
    if not os.path.isfile(path):
        return b""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(_SIGNATURE_BYTES)
    return b""


def read_content(path: str, span: Span | None) -> bytes | Archive:
    """Return the files of an archive, or else what `read_bytes` does."""
    if names := list(map(os.path.basename, feed_files(path))):
        return Archive(path, names, lambda name: read_bytes(os.path.join(path, name), span))
    data = read_bytes(path, span)
    if not data.startswith(ZIP_SIGNATURE):
        return data
    with _refusing_damage(path):
        archive = zipfile.ZipFile(io.BytesIO(data))

    def read(member: str) -> bytes:
        with _refusing_damage(path):
            return _read_within_limit(archive.open(member), path, archive.getinfo(member).file_size)

    members = _members(archive)
    return Archive(path, members, read) if _OFFICE_MEMBERS.isdisjoint(members) else data


def read_bytes(path: str, span: Span | None) -> bytes:
    """Return the content of a file, unpacked if it is compressed or a zip archive of one file."""
    try:
        with open(path, "rb") as file:
            data = _read_within_limit(file, path, os.fstat(file.fileno()).st_size)
    except (OSError, ValueError) as problem:
        raise missing_file(path, problem, span) from problem
    with _refusing_damage(path):
        return _unpack(data, path)


@contextmanager
def _refusing_damage(path: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as problem:
        raise unreadable_file(path, "a damaged or locked archive") from problem


def _members(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if not _NO_CONTENT.search(name)]


def _unpack(data: bytes, path: str) -> bytes:
    for signature, decompress in _DECOMPRESSORS.items():
        if data.startswith(signature):
            return _read_within_limit(decompress(io.BytesIO(data)), path)
    if data.startswith(ZIP_SIGNATURE):
        archive = zipfile.ZipFile(io.BytesIO(data))
        check_unpacked(path, sum(member.file_size for member in archive.infolist()), MOST_BYTES, "bytes")
        members = _members(archive)
        if len(members) == 1:  # A workbook is an archive of several.
            return _read_within_limit(archive.open(members[0]), path)
    return data


def _read_within_limit(file: IO[bytes], path: str, expected_size: int = 0) -> bytes:
    check_unpacked(path, expected_size, MOST_BYTES, "bytes")
    chunks = []
    size = 0
    while chunk := file.read(max(expected_size, _CHUNK_BYTES)):
        chunks.append(chunk)
        size += len(chunk)
        check_unpacked(path, size, MOST_BYTES, "bytes")
    return b"".join(chunks)
