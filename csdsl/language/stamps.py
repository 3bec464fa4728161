"""Stamps: small values that change when a file or a Python object does."""

import os
import pickle
import zlib
from collections.abc import Hashable, Mapping
from typing import Any

from csdsl.language.files import companions, files_matching
from csdsl.language.ir import Circle, Spec, Supplied
from csdsl.language.typecheck.values import walk


def stamps(spec: Spec, params: Mapping[str, object]) -> list[Hashable]:
    """Return values that change with the spec's files, and with the data frames that contracts rest on."""
    found: list[Hashable] = [tuple(files_matching(pattern)) for pattern in spec.patterns]
    found += map(stamp, spec.sources)
    tables = [table for pool in spec.pools.values() for table in (pool.owners, pool.past)]
    tables += [phenomenon.readings for phenomenon in spec.phenomena.values()]
    zones = [
        clause for contract in spec.contracts for clause in contract.clauses if isinstance(clause, Circle)
    ]
    tables += [zone.centre for zone in zones]
    for table in filter(None, tables):
        found += [stamp(params[part.name]) for part in walk(table) if isinstance(part, Supplied)]
    return found


def stamp(source: object) -> Hashable:
    """Return a value that changes when the file at a path does, or when a Python object does, even in place.

    Take it before reading the source, so that a change in between shows as a change next time.
    """
    if not isinstance(source, str):
        return id(source), _fingerprint(source)
    try:
        status = os.stat(source)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, *map(stamp, companions(source))


class _Checksum:
    """A file that keeps only the CRC-32 of what is written to it."""

    def __init__(self) -> None:
        self.value = 0

    def write(self, data: Any) -> None:
        """Take in some more bytes."""
        self.value = zlib.crc32(pickle.PickleBuffer(data).raw(), self.value)


def _fingerprint(value: Any) -> Hashable:
    """Return a checksum of an object's pickle, or a value that equals no other if it has no pickle."""
    if hasattr(value, "is_directed") and hasattr(value, "edges"):
        # A networkx graph keeps each view that it is asked for, so reading it changes its pickle.
        value = value.is_directed(), list(value.nodes(data=True)), list(value.edges(data=True))
    checksum = _Checksum()
    # Protocol 5 hands an array's memory to the callback with no copy.
    pickler = pickle.Pickler(checksum, protocol=5, buffer_callback=checksum.write)
    pickler.fast = True  # Otherwise the pickle depends on which equal strings are one object.
    try:
        pickler.dump(value)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        return object()
    return checksum.value
