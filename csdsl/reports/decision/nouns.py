"""What a pool's sensors are called, and amounts with their units."""

import re
from typing import NamedTuple

from csdsl.diagnostics import counted
from csdsl.language.ir import Pool, Spec


class Noun(NamedTuple):
    """A noun in both numbers."""

    singular: str
    plural: str

    def counted(self, count: int, adjective: str = "") -> str:
        """Write a number of them, as in "3 new stations"."""
        prefix = f"{adjective} " if adjective else ""
        return counted(count, prefix + self.singular, prefix + self.plural)


def noun_of(spec: Spec, pool: Pool) -> Noun:
    """Return the pool's `label`, or else the usual word for its kind."""
    if len(pool.label) == 2:
        return Noun(*pool.label)
    singular = pool.label[0] if pool.label else _usual_word(spec, pool)
    return Noun(singular, _regular_plural(singular))


def _usual_word(spec: Spec, pool: Pool) -> str:
    kind = pool.kind
    if kind.squares or kind.detector:
        return "area"
    if kind.traced or kind.itineraries:
        return "vehicle"
    if kind.fixed and any(phenomenon.survey for phenomenon in spec.phenomena.values()):
        return "sample"
    if kind.fixed and any(phenomenon.history for phenomenon in spec.phenomena.values()):
        return "station"
    return "sensor"


def _regular_plural(singular: str) -> str:
    if singular.endswith(("s", "x", "z", "ch", "sh")):
        return f"{singular}es"
    if re.search("[^aeiou]y$", singular):
        return f"{singular[:-1]}ies"
    return f"{singular}s"


def with_unit(amount: str, unit: str | None) -> str:
    """Write an amount with its unit, if it has one."""
    return f"{amount} {unit}" if unit else amount
