"""Which class the constraints belong to, since that decides the solver and its approximation factor.

A cap is a maximum on a count. Caps form a *p-system* if, within any set of candidates, no maximal feasible
plan is more than p times as large as another. Greedy then reaches 1 / (p + 1) of the optimum: Fisher,
Nemhauser and Wolsey (1978), "An analysis of approximations for maximizing submodular set functions II".

p is bounded by the number of probes that may have to leave a plan to make room for one more:

- Laminar caps (any two are nested or disjoint) form a matroid, so one probe is enough.
- For caps on intervals of one ordering two are enough, the nearest on each side of the newcomer: each
  interval that it overfills holds one of them.
- For other caps it takes one for each cap that holds the newcomer.

Over several families of caps, these numbers add up for each candidate, and p is the largest sum.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.runtime.arrays import Floats, Ints

_FIRST_ROWS = 100


@dataclass(frozen=True)
class ConstraintClass:
    """The facts about the constraints on which a guarantee depends."""

    count: int | None  # the cap on all probes, if there is no other cap
    p: int  # the caps form a p-system: 0 without caps, 1 for a matroid
    budgets: int  # how many there are
    budgeted_pay: bool  # a pay curve counts towards a budget
    # There is one budget, and each cap or pay curve has its own candidates, at one price.
    uniform_groups: bool
    has_spacing: bool
    has_minimum: bool  # other than a `require` that names its probes
    nonconvex_pay: bool  # a budget counts pay, and some pay curve is not convex

    @property
    def obstacle(self) -> str | None:
        """What it is about the constraints that no known factor covers, if anything."""
        if self.has_spacing:
            return "spacing"
        if self.has_minimum:
            return "a minimum count"
        if self.budgets > 1:
            return "several budgets"
        if self.nonconvex_pay:
            return "pay that is not convex"
        return None

    @property
    def name(self) -> str:
        """The class in words, such as "laminar matroid and knapsack"."""
        if self.obstacle:
            return f"general ({self.obstacle})"
        names = []
        if self.count is not None:
            names.append("count")
        elif self.p == 1:
            names.append("laminar matroid")
        elif self.p > 1:
            names.append(f"{self.p}-system")
        if self.budgets:
            names.append("convex budget" if self.budgeted_pay else "knapsack")
        return " and ".join(names) or "unconstrained"


class _CapFamily(NamedTuple):
    """Caps that are judged together, and how many probes they may displace for a newcomer."""

    caps: list[csr_array]
    displaced: int


def classify(feasible_set: LinearFeasibleSet, order: Ints) -> ConstraintClass:
    """Return the class. `order` lists the candidates by pool, owner and slot, so that windows are intervals."""
    order = order[feasible_set.usable[order]]
    caps, limits = _binding_caps(feasible_set, order)
    only_counts_all = bool(caps) and all((_row_sizes(rows) == len(order)).all() for rows in caps)

    pricing = feasible_set.pricing
    pay_groups = np.where(feasible_set.budgeted, pricing.groups, -1)[order]
    prices = np.where(feasible_set.budgeted, pricing.probes, 0)[order]
    budgeted_pay = bool((pay_groups >= 0).any())
    budgets = len(feasible_set.budgets)
    return ConstraintClass(
        count=int(min(limits)) if only_counts_all else None,
        p=1 if only_counts_all else _bound_p(caps),
        budgets=budgets,
        budgeted_pay=budgeted_pay,
        uniform_groups=budgets == 1 and _has_uniform_groups(caps, pay_groups, prices),
        has_spacing=bool(feasible_set.spacings),
        has_minimum=_has_open_minimum(feasible_set),
        nonconvex_pay=budgeted_pay and not pricing.convex,
    )


def _binding_caps(feasible_set: LinearFeasibleSet, order: Ints) -> tuple[list[csr_array], list[float]]:
    """Return the rows that some plan could overfill, as a matrix for each constraint, and all their limits."""
    caps = []
    limits = []
    for constraint in feasible_set.constraints:
        if constraint.kind == "budget":
            continue
        is_binding = (constraint.upper > 0) & (constraint.upper < constraint.members @ feasible_set.usable)
        if is_binding.any():
            rows = constraint.members if is_binding.all() else constraint.members[is_binding]
            is_in_order = np.array_equal(order, np.arange(feasible_set.size))
            caps.append(rows if is_in_order else rows[:, order])
            limits += constraint.upper[is_binding].tolist()
    return caps, limits


def _has_open_minimum(feasible_set: LinearFeasibleSet) -> bool:
    """Return whether there is a minimum other than a `require` that the required probes meet."""
    is_required = np.zeros(feasible_set.size)
    is_required[list(feasible_set.required)] = 1
    for constraint in feasible_set.constraints:
        already_met = constraint.members @ is_required if constraint.kind == "require" else 0
        if (constraint.lower > already_met).any():
            return True
    return False


def _bound_p(caps: list[csr_array]) -> int:
    """Return a p for which the caps form a p-system, by the better of two ways to split them into families."""
    if not caps:
        return 0
    if _is_laminar(*caps):
        return 1
    p = _most_displaced(_laminar_families(caps))
    if intervals := [rows for rows in caps if _are_intervals(rows)]:
        families = _laminar_families([rows for rows in caps if not _are_intervals(rows)])
        families.append(_CapFamily(intervals, displaced=2))
        p = min(p, _most_displaced(families))
    return p


def _most_displaced(families: list[_CapFamily]) -> int:
    """Return the largest sum, over the families that hold a candidate, of what each may displace."""
    displaced = [
        np.where(sum(rows.sum(axis=0) for rows in family.caps) > 0, family.displaced, 0)
        for family in families
    ]
    return int(np.sum(displaced, axis=0).max())


def _laminar_families(caps: list[csr_array]) -> list[_CapFamily]:
    """Put each constraint in the first family that stays laminar with it, or else in one of its own."""
    families: list[_CapFamily] = []
    for rows in caps:
        for index, family in enumerate(families):
            if _is_laminar(*family.caps, rows):
                families[index] = _CapFamily([*family.caps, rows], displaced=1)
                break
        else:
            families.append(_CapFamily([rows], _displaced_by(rows)))
    return families


def _displaced_by(rows: csr_array) -> int:
    if _is_laminar(rows):
        return 1
    if _are_intervals(rows):
        return 2
    return int(rows.sum(axis=0).max())


def _row_sizes(rows: csr_array) -> Ints:
    return np.diff(rows.indptr)


def _is_laminar(*caps: csr_array) -> bool:
    """Return whether, of any two rows that overlap, the smaller lies within the other."""
    # Sliding windows fail within their first rows, which spares joining millions of them.
    first_rows = vstack([rows[:_FIRST_ROWS] for rows in caps], format="csr")
    return _is_nested(first_rows) and _is_nested(vstack(caps, format="csr"))


def _is_nested(rows: csr_array) -> bool:
    """With the rows in falling size, they are laminar just when each has the same row before it in all its columns."""
    by_column = rows[np.argsort(-_row_sizes(rows), kind="stable")].tocsc()
    earlier_rows = np.roll(by_column.indices, 1)
    earlier_rows[by_column.indptr[:-1][np.diff(by_column.indptr) > 0]] = -1
    parents = np.empty(rows.shape[0], earlier_rows.dtype)
    parents[by_column.indices] = earlier_rows
    return bool((parents[by_column.indices] == earlier_rows).all())


def _are_intervals(rows: csr_array) -> bool:
    """Return whether each row holds consecutive columns."""
    first = np.minimum.reduceat(rows.indices, rows.indptr[:-1])
    last = np.maximum.reduceat(rows.indices, rows.indptr[:-1])
    return bool((last - first + 1 == _row_sizes(rows)).all())


def _has_uniform_groups(caps: list[csr_array], pay_groups: Ints, prices: Floats) -> bool:
    """Return whether caps and prices together amount to one pay curve for each of some disjoint groups.

    A cap is a step of infinite pay, and a price that is the same throughout a group adds to each step. So
    each cap must hold exactly one group, or else only candidates in no group, which then become one.
    """
    groups = pay_groups.copy()
    for rows in caps:
        if rows.sum(axis=0).max() > 1:
            return False
        # These have an item for each entry of `rows`.
        entry_groups = groups[rows.indices]
        group_sizes = np.bincount(groups + 1)[entry_groups + 1]
        row_sizes = np.repeat(_row_sizes(rows), _row_sizes(rows))
        first_in_row = np.repeat(rows.indices[rows.indptr[:-1]], _row_sizes(rows))

        mixes_groups = (entry_groups != groups[first_in_row]).any()
        splits_a_group = ((entry_groups >= 0) & (group_sizes != row_sizes)).any()
        if mixes_groups or splits_a_group:
            return False
        new_groups = groups.max() + 1 + first_in_row
        groups[rows.indices] = np.where(entry_groups < 0, new_groups, entry_groups)
    _, first_member, group_index = np.unique(groups, return_index=True, return_inverse=True)
    return bool(((groups < 0) | (prices == prices[first_member][group_index])).all())
