"""Importing the libraries that only an extra of the package installs."""

import importlib
from types import ModuleType

from csdsl.diagnostics import Span, error


def import_extra(module: str, extra: str, path: str, doing: str = "reading") -> ModuleType:
    """Import the optional module that reads or writes `path`, or say which extra of the package installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as problem:
        hint = f'Run pip install "csdsl[{extra}]", or save the table as CSV.'
        raise error("missing-extra", f"{doing} {path} needs {module}", hint, Span(path)) from problem
