"""A language and solver for deciding which sensors to place or poll."""

from importlib import import_module
from typing import TYPE_CHECKING

from csdsl.diagnostics import CsdslError, Infeasible

if TYPE_CHECKING:
    from csdsl.api import Check, Evaluation, Model, Plan, Sweep, fuse, load, loads

__version__ = "0.1.0"
__all__ = [
    "Check",
    "CsdslError",
    "Evaluation",
    "Infeasible",
    "Model",
    "Plan",
    "Sweep",
    "fuse",
    "load",
    "loads",
]


def __getattr__(name: str) -> object:
    """The parser loads on first use, so that `csdsl --help` does not wait for it."""
    if name in __all__:
        return getattr(import_module("csdsl.api"), name)
    raise AttributeError(f"module 'csdsl' has no attribute {name!r}")
