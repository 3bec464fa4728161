"""The types of the keyword options, for editors and type checkers. The catalog checks their values."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

SolverName = Literal["auto", "greedy", "celf", "matroid_greedy", "supermodular_cost", "exact", "random"]


class SolveOptions(TypedDict, total=False):
    """The options of the `solve` block. Each overrides the spec's own, and None changes nothing.

    Examples
    --------
    >>> quick: csdsl.SolveOptions = {"polish": False, "certify": False}
    >>> csdsl.load("air.cs").solve(**quick).certificate is None
    True
    """

    epsilon: float | None
    """The error allowed in the value, as a share of the objective's range."""
    delta: float | None
    """The chance of a larger error."""
    seed: int | None
    """Fixes every random draw, and so the plan."""
    solver: SolverName | None
    """The solver; `auto` picks by the constraints."""
    polish: bool | None
    """Whether to improve the plan by swaps."""
    certify: bool | Literal["auto"] | None
    """Whether to bound the best plan; `auto` spends about as long as the rest of the solve."""
    search: Literal["fast", "proven"] | None
    """`proven` searches with enough scenarios for the guarantee to hold within `epsilon`."""
    validate: bool | None
    """Whether to measure the method on days or history that are held out."""
    nodes: int | None
    """Caps the branch and bound of the `exact` solver."""


class FuseOptions(TypedDict, total=False):
    """The options of `fuse`. None is the same as leaving one out."""

    label: str | None
    """The column of classes. With it, the estimate is a naive Bayes classifier and not a Gaussian."""
    shrink: float | None
    """How far to shrink the complete source's covariance towards its diagonal, from 0 to 1."""
    weight: float | None
    """Fixes the weight on the incomplete source, from 0 to below 1."""
    adversary: float | None
    """Lets an adversary reweight the incomplete rows, at this price."""


class SupportsToList(Protocol):
    """A NumPy array or a pandas series."""

    def tolist(self) -> Any: ...


Cells: TypeAlias = float | str | Sequence[float | str] | set[float] | set[str] | SupportsToList

# Each names the column that has this role. `from` is a keyword, so a class could not declare it.
_ColumnRoles = TypedDict(
    "_ColumnRoles",
    {
        "id": str,
        "lat": str,
        "lon": str,
        "x": str,
        "y": str,
        "time": str,
        "owner": str,
        "sensor": str,
        "site": str,
        "value": str,
        "p": str,
        "pool": str,
        "from": str,
        "to": str,
        "length": str,
        "route": str,
        "trips": str,
        "scenario": str,
        "impact": str,
        "probability": str,
    },
    total=False,
)


class TableArguments(_ColumnRoles, total=False):
    """The arguments of `table(...)` in a spec. A role, such as `id` or `time`, takes the name of its column."""

    separator: str
    """The character between cells."""
    decimal: Literal[".", ","]
    """The decimal mark."""
    encoding: str
    """The text encoding, such as `"cp1250"`."""
    header: int
    """The line that holds the column names; 0 if none does."""
    columns: Sequence[str] | SupportsToList
    """Names for the columns."""
    dates: str
    """`"day first"`, `"month first"`, `"unix seconds"`, `"unix milliseconds"`, `"spreadsheet"` or a format."""
    zone: str
    """The time zone of times that carry no offset."""
    sheet: str
    """The sheet of a workbook."""
    skip: int
    """How many lines to pass over at the top."""
    footer: int
    """How many lines to pass over at the bottom, not counting empty ones."""
    missing: Cells
    """Values that stand for a blank. `[]` says that every value is real."""
    real: Cells
    """Values and ids that look like a code or a slip, and are meant."""
    ignore: str | Sequence[str] | set[str] | SupportsToList
    """Columns of flags, units or kinds that make no difference."""
    every: str
    """A duration such as `"1 h"`. History is averaged into steps of this length."""
    unit: Literal["m", "km", "ft", "mi"]
    """The unit of `x`, `y` and `length`."""
    crs: str
    """The reference system, such as `"EPSG:28992"`."""


class DaskClient(Protocol):
    """What csdsl uses of a `distributed.Client`, described here because Dask is an optional extra."""

    @property
    def status(self) -> str: ...

    def submit(self, func: Any, *args: Any, pure: bool) -> Any: ...

    def nthreads(self) -> Any: ...


Scheduler: TypeAlias = str | DaskClient
"""The address of a Dask scheduler, or a client that is connected to one."""
