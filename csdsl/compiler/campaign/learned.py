"""Keeping what was learned in the ledger, so that a cycle in a new process need not learn it again.

It is stored as a pickle. The unpickler admits only arrays, and the classes and functions that csdsl's numerical
modules define, so a ledger cannot name any other code. Whatever cannot be read is simply learned again.
"""

import io
import os
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy

from csdsl.compiler.cache_keys import lasting_key
from csdsl.data.ledger.book import Ledger
from csdsl.data.workspace import Workspace

T = TypeVar("T")

_MOST_BYTES = 64 << 20  # of one item; a larger one is not kept
_LIBRARY_NAMES = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("scipy.sparse._csr", "csr_array"),
    ("scipy.sparse._csc", "csc_array"),
}
_OWN_MODULES = ("csdsl.core.gp.", "csdsl.core.linalg.", "csdsl.core.mobility.")


class LearnedStore:
    """Items by name, each valid for one key."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def key(self, workspace: Workspace, *inputs: object) -> str:
        """Return the key of these inputs, which are as `lasting_key` takes them, under this very code."""
        return lasting_key(workspace, (_code_version(), workspace.clock.zone, inputs))

    def load(self, name: str, key: str) -> Any:
        """Return the item, or None if there is none for this key."""
        content = self.ledger.learned(name, key)
        if content is None:
            return None
        try:
            return _NumericalUnpickler(io.BytesIO(content)).load()
        except (
            pickle.UnpicklingError,
            AttributeError,
            EOFError,
            ImportError,
            LookupError,
            TypeError,
            ValueError,
        ):
            return None

    def save(self, name: str, key: str, item: object) -> None:
        """Keep an item that is made of plain values, arrays and classes of the core."""
        content = pickle.dumps(item, protocol=5)
        if len(content) <= _MOST_BYTES:
            self.ledger.store_learned(name, key, content)

    def get(self, name: str, key: str, learn: Callable[[], T]) -> T:
        """Return the item, after learning and keeping it if need be."""
        item = self.load(name, key)
        if item is None:
            item = learn()
            self.save(name, key, item)
        return item


def sites_inputs(workspace: Workspace) -> object:
    """Return the sites as a part of a key. They may come from traces, so their declarations would not do."""
    sites = workspace.sites
    return sites.ids, sites.coordinates and sites.coordinates.values


class _NumericalUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _LIBRARY_NAMES:
            return super().find_class(module, name)
        if module.startswith(_OWN_MODULES) and "." not in name:
            found = super().find_class(module, name)
            if getattr(found, "__module__", None) == module:  # and not something that the module has imported
                return found
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a ledger")


@cache
def _code_version() -> tuple[object, ...]:
    """Return what changes with any upgrade or edit of the code, since pickles follow its classes."""
    latest_edit = max(
        os.stat(os.path.join(folder, name)).st_mtime_ns
        for folder, _, names in os.walk(Path(__file__).parents[2])
        for name in names
        if name.endswith(".py")
    )
    return np.__version__, scipy.__version__, latest_edit
