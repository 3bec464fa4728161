"""How the catalog describes a place for a value: an argument, a key or an option."""

import math
from collections.abc import Callable
from typing import NamedTuple

from csdsl.language.catalog import limits
from csdsl.language.catalog.limits import Limit
from csdsl.language.catalog.types import Type

# The usual values of `Parameter.types`. They combine by `+`.
NUMBER = (Type.NUMBER,)
LENGTH = (Type.LENGTH,)
DURATION = (Type.DURATION,)
TEXT = (Type.TEXT,)
TRUTH = (Type.TRUTH,)
TABLE = (Type.TABLE,)
KERNEL = (Type.KERNEL,)
OBJECTIVE = (Type.OBJECTIVE,)
DEMAND = (Type.DEMAND, Type.TABLE, Type.NUMBER)


class Range(NamedTuple):
    """The numbers that a parameter allows."""

    words: str  # how a message describes it
    holds: Callable[[float], bool]
    whole: bool = False  # whether only whole numbers are allowed


ANY = Range("", math.isfinite)
POSITIVE = Range("above 0", lambda value: value > 0)
NOT_NEGATIVE = Range("0 or more", lambda value: value >= 0)
CHANCE = Range("from 0 to 1", lambda value: 0 <= value <= 1)
FRACTION = Range("above 0 and below 1", lambda value: 0 < value < 1)
WHOLE = Range("a whole number, 0 or more", NOT_NEGATIVE.holds, whole=True)
COUNTING = Range("a whole number, 1 or more", POSITIVE.holds, whole=True)


class Parameter(NamedTuple):
    """A place where a value is written, and what may stand there."""

    name: str  # one word, or a phrase for a place that has no name in the language
    types: tuple[Type, ...]  # Hints assume that the first is meant.
    doc: str = ""
    range: Range = ANY
    limit: Limit | None = None
    words: tuple[str, ...] = ()  # bare words that may stand here
    default: bool | float | str | None = None
    required: bool = False
    positional: bool = False  # may be given without its name
    varies: bool = False  # may be computed from columns, where other values must be constant
    item: "Parameter | None" = None  # what a list holds
    every: "Parameter | None" = None  # what may follow the word `every`, if that may stand here
    splits: bool = False  # `objective per column` may stand here
    spans_time: bool = False  # A kernel that stands here is between slots, not between sites.


def by_name(*parameters: Parameter) -> dict[str, Parameter]:
    """Index parameters by name, in the order given."""
    return {parameter.name: parameter for parameter in parameters}


def count(name: str, doc: str = "", allowed: Range = WHOLE) -> Parameter:
    """Describe a number of things."""
    return Parameter(name, NUMBER, doc, allowed, limits.COUNT)


def positional(
    name: str, types: tuple[Type, ...], doc: str, allowed: Range = ANY, varies: bool = False
) -> Parameter:
    """Describe a required argument that may be given without its name."""
    return Parameter(name, types, doc, allowed, required=True, positional=True, varies=varies)


def rows(doc: str) -> Parameter:
    """Describe the table that is a built-in's first argument."""
    return positional("table", TABLE, doc)


def distance(name: str, doc: str) -> Parameter:
    """Describe a required length above 0."""
    return Parameter(name, LENGTH, doc, POSITIVE, required=True)


# Parameters that several built-ins share.
PATH = positional("path", (Type.PATH,), "The file.")
ALONG = Parameter("along", (Type.NETWORK,), "Measure distance on this network.")
SHRINK = Parameter("shrink", NUMBER, "How far to pull the covariance towards its diagonal.", CHANCE)
