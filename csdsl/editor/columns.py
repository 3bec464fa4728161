"""The columns of the user's tables, read on another thread and kept until their file changes."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue

from csdsl.language import ir
from csdsl.language.stamps import stamp

_READERS = "csdsl.editor.headers"  # It loads pandas, which takes longer than many keystrokes.
_MOST_KEPT = 256  # tables


class _Reading:
    """The columns of one version of a file, once `is_done` is set."""

    def __init__(self, path: str, call: ir.Call, version: Hashable) -> None:
        self.path = path
        self.call = call
        self.version = version
        self.columns: list[str] = []
        self.is_done = threading.Event()
        self.was_slow = False  # It has kept one request waiting in vain, and no other will wait for it.


class ColumnCache:
    """A reader of columns that makes no request wait longer than `patience` seconds."""

    def __init__(self, patience: float = 0.05) -> None:
        self._patience = patience
        self._readings: dict[Hashable, _Reading] = {}
        self._queue: SimpleQueue[_Reading] = SimpleQueue()
        # Unlike a pool's thread, a daemon does not keep the process alive while it reads.
        threading.Thread(target=self._work, daemon=True).start()

    def request(self) -> "ColumnRequest":
        """Start the clock for one request of the editor."""
        return ColumnRequest(self._reading, time.monotonic() + self._patience)

    def _reading(self, path: str, call: ir.Call) -> _Reading:
        key = (
            path,
            repr([(name, _plain(value)) for name, value in call.arguments.items() if name != "path"]),
        )
        version = stamp(path)
        if key not in self._readings or self._readings[key].version != version:
            if len(self._readings) >= _MOST_KEPT:
                del self._readings[next(iter(self._readings))]
            self._readings[key] = _Reading(path, call, version)
            self._queue.put(self._readings[key])
        return self._readings[key]

    def _work(self) -> None:
        readers = import_module(_READERS)
        while True:
            reading = self._queue.get()
            # A file that cannot be read has no columns to offer. The cause may quote it, so it is not logged.
            with suppress(Exception):
                reading.columns = readers.column_names(reading.path, reading.call)
            reading.is_done.set()


class ColumnRequest:
    """The `ColumnReader` for one request. `is_whole` says whether every file was read in time."""

    def __init__(self, start_reading: Callable[[str, ir.Call], _Reading], deadline: float) -> None:
        self._start_reading = start_reading
        self._deadline = deadline
        self.is_whole = True

    def __call__(self, call: ir.Call) -> tuple[str, list[str]]:
        files = call.arguments["path"]
        first = files.items[0] if isinstance(files, ir.Items) else files  # The files of one table are alike.
        reading = self._start_reading(str(_plain(first)), call)
        seconds = 0.0 if reading.was_slow else max(0.0, self._deadline - time.monotonic())
        if not reading.is_done.wait(seconds):
            reading.was_slow = True
            self.is_whole = False
        return reading.path, reading.columns


def _plain(value: ir.Expr) -> object:
    if isinstance(value, ir.Items):
        return [_plain(item) for item in value.items]
    return value.value if isinstance(value, ir.Constant) else None
