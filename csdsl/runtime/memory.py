"""Refusing work that cannot fit, before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

from csdsl.diagnostics import Span, error

# Work that needs fewer bytes than this is not checked, which spares importing psutil.
_ALWAYS_FITS = 2e8
_USABLE_SHARE = 0.9  # of the memory; the interpreter and the data need the rest


def container_limits(root: Path = Path("/")) -> list[int]:
    """Return the memory limits, in bytes, of this process's control group and of those above it."""
    mount = root / "sys/fs/cgroup"
    groups = {"/"}
    with suppress(OSError):
        # Each line is hierarchy:controllers:path. Version 2 names no controller.
        entries = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
        groups |= {path for _, controllers, path in entries if {"", "memory"} & set(controllers.split(","))}
    limits = []
    for group in (Path(path.lstrip("/")) for path in groups):
        for folder in (group, *group.parents):
            for file in (mount / folder / "memory.max", mount / "memory" / folder / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):
                    limits.append(int(file.read_text()))
    return limits


def capacity() -> float:
    """Return the bytes that this process could have: the least of the machine's, its container's and its own limit."""
    import psutil

    limits = [psutil.virtual_memory().total]
    limits += container_limits()
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def fits_in_memory(needed: float) -> bool:
    """Return whether there is room for so many bytes."""
    return needed <= _ALWAYS_FITS or needed <= _USABLE_SHARE * capacity()


def require_memory(needed: float, what: str, hint: str, span: Span | None) -> None:
    """Refuse work that needs more bytes than there is room for. `what` names the work in the message."""
    if not fits_in_memory(needed):
        room = _USABLE_SHARE * capacity()
        message = (
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is room for {room / 1e9:,.1f} GB"
        )
        raise error("too-large", message, hint, span)
