"""Writing a file whole or not at all, and never over an input."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from csdsl.diagnostics import error

PathLike = str | os.PathLike[str]

_USUAL_MODE = 0o666  # less the process's umask
_PRIVATE_MODE = 0o600

_drafts: set[Path] = set()
_drafts_lock = threading.Lock()


def check_output(path: PathLike, inputs: Iterable[PathLike], formats: tuple[str, ...] = ()) -> None:
    """Refuse a path that cannot take the output. Commands call this before long work too."""
    if formats and Path(path).suffix.lower() not in formats:
        raise error("bad-output", f"{path} has no known ending", f"End it in one of {', '.join(formats)}.")
    target = Path(os.path.realpath(path))
    fault = None
    if os.path.isdir(target):
        fault = "is a folder"
    elif not os.path.isdir(target.parent):
        fault = "is in a folder that does not exist"
    elif os.path.lexists(target) and not os.path.isfile(target):
        fault = "is no ordinary file"
    if fault:
        raise error("bad-output", f"{path} {fault}", "Name a file in an existing folder.")
    if is_among(target, inputs):
        raise error("bad-output", f"{path} is an input of this model", "Write to another file.")


def check_outputs(
    paths: Iterable[PathLike] | PathLike, inputs: Sequence[PathLike], formats: tuple[str, ...]
) -> list[PathLike]:
    """Check one path or several, and return them as a list."""
    outputs = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for output in outputs:
        check_output(output, inputs, formats)
    return outputs


def is_among(path: PathLike, others: Iterable[PathLike]) -> bool:
    """Tell whether `path` is one of the other files, under whichever name."""
    return os.path.exists(path) and any(
        os.path.exists(other) and os.path.samefile(other, path) for other in others
    )


def write_atomically(
    path: PathLike, content: str | bytes, inputs: Iterable[PathLike] = (), private: bool = False
) -> None:
    """Write a draft and rename it. A symbolic link stays, and the file that it names is replaced.

    A `private` file can be read by its user alone, unless it replaces one that has other permissions.
    """
    check_output(path, inputs)
    with _draft_of(path, private) as (draft, target):
        with draft.open("r+b") as file:
            if os.path.isfile(target):
                os.chmod(draft, os.stat(target).st_mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        with _drafts_lock:
            draft.replace(target)


def create_privately(path: PathLike, fill: Callable[[Path], None]) -> None:
    """Make a private file from a draft that `fill` has written, unless another process has made it first."""
    check_output(path, ())
    with _draft_of(path, private=True) as (draft, target):
        fill(draft)
        with _drafts_lock, suppress(FileExistsError):
            os.link(draft, target)  # Unlike a rename, it replaces nothing.


@contextmanager
def _draft_of(path: PathLike, private: bool) -> Iterator[tuple[Path, Path]]:
    """Yield an empty draft beside the file that a path names, and that file. The draft is removed afterwards."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".csdsl-{os.urandom(8).hex()}")
    try:
        with _drafts_lock:
            _drafts.add(draft)
            draft.touch(_PRIVATE_MODE if private else _USUAL_MODE, exist_ok=False)
        yield draft, target
    except OSError as failure:
        message = f"{path} cannot be written: {failure.strerror}"
        raise error("bad-output", message, "Write to another file.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
        _drafts.discard(draft)


def abandon_drafts() -> None:
    """Remove what is being written, and let nothing more be written. The process must end next."""
    _drafts_lock.acquire()
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
