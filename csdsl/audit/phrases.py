"""The wording of findings: durations, and the part of the spec that a finding cites."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from csdsl.audit.findings import Breach, Unchecked
from csdsl.diagnostics import CsdslError, counted, error
from csdsl.language.catalog.units import DAY, HOUR, MINUTE
from csdsl.language.ir import Contract, Node, Pool, Spec, Time

_UNITS = (("day", DAY), ("hour", HOUR), ("minute", MINUTE))


@lru_cache(maxsize=4096)
def duration(seconds: float) -> str:
    """Put a duration in words, in the largest unit of which it is a whole number."""
    for unit, size in _UNITS:
        if seconds >= size and seconds % size == 0:
            return counted(seconds / size, unit)
    return counted(seconds, "second")


class Citation(NamedTuple):
    """A clause, constraint or block of the spec, as findings quote it."""

    text: str
    line: int | None
    place: str  # the line in words, with its file if that was imported

    def breach(self, owner: str | None, rows: list[int], what: str) -> Breach:
        """Return the finding that these rows break what is cited."""
        message = f"{what} ({self.place})" if self.place else what
        return Breach(owner=owner, clause=self.text, line=self.line, rows=rows, message=message)

    def unchecked(self, why: str) -> Unchecked:
        """Return the finding that what is cited could not be checked."""
        return Unchecked(clause=self.text, line=self.line, message=f"{why} ({self.place})")


def cite(spec: Spec, node: Node) -> Citation:
    """Cite a block by its heading, and anything else by its whole text."""
    span = node.span
    match node:
        case Pool():
            text = f"sensors {node.name}"
        case Contract():
            text = f"contract {node.name}"
        case Time():
            text = "time"
        case _:
            text = span.one_line
    file = "the spec" if span.file == spec.file else Path(span.file).name
    return Citation(text, span.line, f"line {span.line} of {file}")


def unknown_kind(node: Node) -> CsdslError:
    """Return the error for a clause or constraint that the audit has no check for.

    It is an error and no finding, so that `solve` too stops, and hands out no plan that was not audited.
    """
    message = "the audit does not know this kind of clause or constraint, so it cannot find it kept"
    return error("unsupported", message, "Take it out, or state it in other terms.", node.span)
