"""Making budgets last: each slot of a plan gets an allowance, and only the first slot is carried out.

An allowance a is often less than one probe's price. If a slot waited until it could afford a probe, it would always
buy the cheapest. So it may buy any probe that the budget itself has room for, as long as it has used less than

    a - (1 - u) p,

where p is the usual price, and u in (0, 1) differs from slot to slot. At that price it spends a on average, as in
dithered rounding. Any error shows in what is left of the budget, and so in the later allowances.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint, Prices, StackedRows
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.core.problem import Selection
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Bools, Floats, Ints

_GOLDEN_FRACTION = (5**0.5 - 1) / 2
_MOST_LATER_PROBES = 100  # They only set sensors aside, and the most valuable come first.


def evenly_scattered(numbers: Ints) -> Floats:
    """Return a point in (0, 1) for each whole number. Those of any run of numbers are spread evenly."""
    return (0.5 + numbers * _GOLDEN_FRACTION) % 1


def stopping_levels(allowances: Floats, usual_prices: Floats, slot_numbers: Ints) -> Floats:
    """Return the usage from which on a slot buys no more. The arguments broadcast."""
    return allowances - (1 - evenly_scattered(slot_numbers)) * usual_prices


@dataclass(frozen=True)
class PacedRows:
    """Rows of a count or a budget, whose `upper` is the level at which they take no further probe."""

    levels: LinearConstraint
    is_now: Bools  # for each row, whether it is of the first slot


class PacedFeasibleSet(LinearFeasibleSet):
    """Plans that stop at their allowances, and altogether once the first slot can take no more."""

    def __init__(
        self,
        constraints: Sequence[LinearConstraint],
        prices: Prices,
        spacings: Sequence[MinimumSpacing],
        paced: Sequence[PacedRows],
        is_now: Bools,
    ) -> None:
        """`is_now` marks the candidates of the first slot."""
        self.is_now = is_now
        self.paced = paced
        self._is_paced = False  # What is usable at all does not depend on the pace.
        super().__init__(constraints, prices, spacings)
        self._stacked = [StackedRows.of([rows.levels], self.size) for rows in paced]
        self._is_paced = True
        self.has_remainders = False
        self.max_size = min(self.max_size, self._paced_size())

    def only_now(self) -> "PacedFeasibleSet":
        """Return the plans that have no probe in a later slot."""
        ban = LinearConstraint.ban(~self.is_now, Span(""))
        return PacedFeasibleSet(
            [*self.constraints, ban], self.pricing, self.spacings, self.paced, self.is_now
        )

    def allowed(self, plan: Selection) -> Bools:
        allowed = super().allowed(plan)
        if not self._is_paced:
            return allowed
        chosen = np.array(plan, int)
        has_looked_enough = np.count_nonzero(~self.is_now[chosen]) >= _MOST_LATER_PROBES
        is_paused = ~self.is_now & has_looked_enough
        for rows, stacked in zip(self.paced, self._stacked, strict=True):
            members = stacked.candidates_in(self._reached(rows, stacked, chosen))
            if rows.levels.kind == "budget":
                members = members[self.prices(plan)[members] > 0]
            is_paused[members] = True
        if self.has_minimums:  # A minimum goes before the pace.
            is_paused &= self._minimums_helped(plan) == 0
        allowed &= ~is_paused
        return allowed if (allowed & self.is_now).any() else np.zeros(self.size, bool)

    def is_out_of_money(self, plan: Selection) -> bool:
        """Tell whether the plan has used up the first slot's allowance of some budget on cost."""
        chosen = np.array(plan, int)
        return any(
            rows.levels.kind == "budget" and (self._reached(rows, stacked, chosen) & rows.is_now).any()
            for rows, stacked in zip(self.paced, self._stacked, strict=True)
        )

    def _reached(self, rows: PacedRows, stacked: StackedRows, chosen: Ints) -> Bools:
        amounts = self.pricing.charges(chosen) if rows.levels.kind == "budget" else None
        return stacked.usage(chosen, amounts) >= stacked.upper

    def _paced_size(self) -> int:
        """Return about the most probes that the allowances let a plan have."""
        prices = self.prices(())
        sizes = [self.size]
        for rows in self.paced:
            levels = rows.levels
            is_inside = np.zeros(self.size, bool)
            is_inside[levels.members.indices] = True
            amounts = prices[is_inside & self.usable] if levels.kind == "budget" else np.ones(self.size)
            n_within = np.searchsorted(
                np.cumsum(np.sort(amounts)), np.maximum(levels.upper, 0).sum(), "right"
            )
            sizes.append(int(n_within + (levels.upper > 0).sum() + (self.usable & ~is_inside).sum()))
        return min(sizes) + int(self.counts.lower.sum())
