"""Reading a table that comes in live, where one bad row must not stop the others."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from csdsl.data.tables.table import Table
from csdsl.diagnostics import CsdslError, Diagnostic
from csdsl.runtime.arrays import Ints

_MOST_BAD_ROWS = 200  # With more, it is the table that is wrong.


class Sifted(NamedTuple):
    """The rows of a table that can be read, and what is wrong with each of the others."""

    rows: Ints
    faults: dict[int, Diagnostic]  # by row


def sift(table: Table, read: Callable[[Table], object]) -> Sifted:
    """Find the rows for which `read` raises an error, by halving the parts for which it does.

    The error of a table with too many of them is raised.
    """
    faults: dict[int, Diagnostic] = {}
    parts = [np.arange(len(table))]
    while parts:
        rows = parts.pop()
        try:
            read(table if len(rows) == len(table) else table.take(rows))
        except CsdslError as failure:
            if len(faults) >= _MOST_BAD_ROWS or not len(rows):
                raise
            if len(rows) == 1:
                faults[int(rows[0])] = failure.diagnostics[0]
            else:
                parts += reversed(np.array_split(rows, 2))
    return Sifted(np.setdiff1d(np.arange(len(table)), list(faults)), faults)
