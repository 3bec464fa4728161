"""The one place where the parts of a page become HTML. A page loads nothing and runs no script."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from csdsl.diagnostics import printable

if TYPE_CHECKING:
    from jinja2 import Environment


class Tile(NamedTuple):
    """One of the large numbers at the top of a page."""

    label: str
    amount: str
    detail: str


def render(template: str, **parts: object) -> str:
    """Fill in a template. Every text in the parts is escaped, and has its control characters spelled out."""
    return _environment().get_template(template).render(parts)


@cache
def _environment() -> Environment:
    from jinja2 import Environment, FunctionLoader

    return Environment(
        loader=FunctionLoader(_read_template),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_make_printable,
    )


def _read_template(name: str) -> str:
    return (files("csdsl.reports.html.templates") / name).read_text("utf-8")


def _make_printable(value: object) -> object:
    # Jinja's own markup is a subclass of `str`, and must pass unchanged.
    return printable(value) if type(value) is str else value
