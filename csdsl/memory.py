"""Refusing work that cannot fit, before it starts."""

import sys
from contextlib import suppress
from pathlib import Path

from csdsl.diagnostics import Span, error

_ALWAYS_FITS = 2e8


def capacity() -> float:
    """The bytes that this process could have: the machine's, its container's or its own limit."""
    import psutil

    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if sys.platform != "win32":
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, what: str, hint: str, span: Span | None) -> None:
    if needed > _ALWAYS_FITS and needed > (room := 0.9 * capacity()):
        message = (
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is room for {room / 1e9:,.1f} GB"
        )
        raise error("too-large", message, hint, span)
