"""Many plans at once, stored so that each shares the work of those that it extends.

A plan of the tree is its `root` and some of its `candidates`, taken in their order. Two plans are *siblings* if
only their last probes differ. Each plan of two or more is the union of two siblings: (S, a, b) joins (S, a) and
(S, b). This is the prefix tree of Agrawal and Srikant (1994), "Fast algorithms for mining association rules".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csdsl.runtime.arrays import Ints


class PlanLevel(NamedTuple):
    """The plans of one size. Each array has an entry for each, and siblings are consecutive."""

    parent: Ints  # (S, a), as its position in the level before
    other: Ints  # (S, b), likewise
    last: Ints  # b, as its position among the tree's candidates

    @classmethod
    def of_root(cls) -> "PlanLevel":
        """Return the level that holds the root alone."""
        return cls(*np.zeros((3, 1), np.int32))

    def subset(self, kept: Ints | slice) -> "PlanLevel":
        """Return the level with only some of its plans."""
        return PlanLevel(self.parent[kept], self.other[kept], self.last[kept])


@dataclass(frozen=True)
class PlanTree:
    """Level d has the plans with d probes beside those of the root."""

    root: tuple[int, ...]
    candidates: Ints
    levels: Sequence[PlanLevel]

    @classmethod
    def of_one(cls, plan: tuple[int, ...]) -> "PlanTree":
        """Return the tree that holds just this plan."""
        return cls(plan, np.zeros(0, int), [PlanLevel.of_root()])

    @property
    def counts(self) -> list[int]:
        """The number of plans in each level."""
        return [len(level.last) for level in self.levels]

    def plans(self, depth: int, rows: Ints | slice) -> Ints:
        """Return some plans of one level, as (plans, probes) with the root's probes first."""
        n_rows = len(self.levels[depth].last[rows])
        plans = np.empty((len(self.root) + depth, n_rows), np.int32)
        plans[: len(self.root)] = np.array(self.root, int)[:, None]
        for position in reversed(range(depth)):
            level = self.levels[position + 1]
            plans[len(self.root) + position] = self.candidates[level.last[rows]]
            rows = level.parent[rows]
        return plans.T
