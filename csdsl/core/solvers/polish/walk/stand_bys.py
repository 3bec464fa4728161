"""The candidates that could well take each probe's place, so that most redraws need only a few gains."""

from typing import NamedTuple

import numpy as np

from csdsl.runtime.arrays import Floats, Ints

_LENGTH = 48
_USES = 4  # of a list. The plan has changed by then, so all candidates are looked at again.


class StandBys(NamedTuple):
    """The best candidates for a place in the plan, when all were last looked at. They pass to whoever takes it."""

    candidates: Ints
    uses_left: int

    @staticmethod
    def best_of(candidates: Ints, energies: Floats) -> "StandBys":
        """Return a new list of the candidates with the highest energies."""
        return StandBys(candidates[np.argsort(-energies)[:_LENGTH]], _USES)

    def used(self) -> "StandBys | None":
        """Return the list after one more use, or None if that was its last."""
        return StandBys(self.candidates, self.uses_left - 1) if self.uses_left > 1 else None
