"""What a feasible set is made of: linear constraints and prices.

Each constraint remembers the line of the spec that it came from, so that a conflict can be named.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.core.mobility.intervals import expand_ranges
from csdsl.diagnostics import Span
from csdsl.runtime.arrays import Bools, Floats, Ints, narrowed, row_entries

ConstraintKind = Literal["count", "window", "require", "budget"]

_CONVEXITY_TOLERANCE = 1e-12  # a step of pay may fall by this share through rounding alone
_FLATNESS_TOLERANCE = 1e-9  # a step is the difference of two totals, which may be millions of times as large


def membership(groups: Ints, rows: int | None = None) -> csr_array:
    """Return the (groups, items) matrix with 1 where an item is in a group. Group -1 means none."""
    if rows is None:
        rows = int(groups.max(initial=-1)) + 1
    items = np.flatnonzero(groups >= 0)
    return csr_array((np.ones(len(items)), (narrowed(groups[items]), narrowed(items))), (rows, len(groups)))


@dataclass(frozen=True)
class LinearConstraint:
    """Bounds on how many of each row's candidates are chosen or, for a budget, on what they cost.

    A budget's row holds all or none of the candidates that share a pay curve.
    """

    kind: ConstraintKind
    members: csr_array  # (rows, candidates), with entries of 1
    lower: Floats  # (rows,)
    upper: Floats  # (rows,)
    source: Span

    @classmethod
    def grouped(
        cls,
        kind: ConstraintKind,
        groups: Ints,
        lower: Floats | float,
        upper: Floats | float,
        source: Span,
        rows: int | None = None,
    ) -> LinearConstraint:
        """Return a constraint with a row for each group. `groups` gives each candidate's, or -1 for none."""
        members = membership(groups, rows)
        lower = np.broadcast_to(lower, members.shape[0]).astype(float)
        upper = np.broadcast_to(upper, members.shape[0]).astype(float)
        return cls(kind, members, lower, upper, source)

    @classmethod
    def on_all(cls, kind: Literal["count", "budget"], size: int, upper: float) -> LinearConstraint:
        """Return a maximum on all `size` candidates together, which no line of the spec asks for."""
        return cls.grouped(kind, np.zeros(size, int), 0, upper, Span(""), rows=1)

    @classmethod
    def ban(cls, banned: Bools, source: Span) -> LinearConstraint:
        """Return the constraint that none of these candidates is chosen."""
        return cls.grouped("count", np.where(banned, 0, -1), 0, 0, source, rows=1)


@dataclass(frozen=True)
class StackedRows:
    """The rows of several constraints in one matrix."""

    members: csr_array  # (rows, candidates)
    rows_of: csr_array  # its transpose, which lists each candidate's rows
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, constraints: Sequence[LinearConstraint], size: int, tolerance: float = 0.0) -> StackedRows:
        """Stack constraints on `size` candidates, with each upper side raised by the share `tolerance`."""
        members = vstack([csr_array((0, size)), *(each.members for each in constraints)], format="csr")
        lower = np.concatenate([[], *(each.lower for each in constraints)])
        upper = np.concatenate([[], *(each.upper for each in constraints)])
        return cls(members, members.T.tocsr(), lower, upper * (1 + tolerance))

    def __len__(self) -> int:
        return len(self.upper)

    def usage(self, plan: Ints, amounts: Floats | None = None) -> Floats:
        """Return how many of the plan's probes each row holds or, given an amount for each probe, their sum."""
        probes, entries = row_entries(self.rows_of.indptr, plan)
        weights = None if amounts is None else amounts[probes]
        return np.bincount(self.rows_of.indices[entries], weights, len(self.upper)).astype(float)

    def usage_of_many(self, plans: Ints, amounts: Floats) -> csr_array:
        """Return the (plans, rows) sums of `amounts`, from both as (plans, probes)."""
        starts = np.arange(len(plans) + 1) * plans.shape[1]
        by_candidate = csr_array(
            (amounts.ravel(), plans.ravel(), starts), (len(plans), self.members.shape[1])
        )
        return by_candidate @ self.rows_of

    def on_some(self, kind: ConstraintKind, candidates: Ints, upper: Floats) -> LinearConstraint:
        """Return the rows that hold any of these candidates, on them alone, with new upper sides for all rows."""
        columns, entries = row_entries(self.rows_of.indptr, candidates)
        rows, new_rows = np.unique(self.rows_of.indices[entries], return_inverse=True)
        members = csr_array((np.ones(len(columns)), (new_rows, columns)), (len(rows), len(candidates)))
        return LinearConstraint(kind, members, np.zeros(len(rows)), upper[rows], Span(""))

    def entries(self, rows: Bools) -> tuple[Ints, Ints]:
        """Return the row and the candidate of each entry in these rows."""
        selected = np.flatnonzero(rows)
        positions, entries = row_entries(self.members.indptr, selected)
        return selected[positions], self.members.indices[entries]

    def candidates_in(self, rows: Bools) -> Ints:
        """Return the candidates in these rows, each as often as it occurs."""
        return self.entries(rows)[1]


@dataclass(frozen=True)
class Prices:
    """What plans cost: a price for each probe, plus pay that depends on how many of a group are chosen.

    A group is the candidates under one pay curve, usually one owner's. With n_g of group g chosen,

        cost = sum of `probes` over the plan + sum over g of the first n_g of g's `steps`.
    """

    probes: Floats  # (candidates,)
    groups: Ints  # (candidates,), or -1 for none
    steps: Floats  # group after group, the pay that its first, second, ... probe adds: one for each member

    @cached_property
    def sizes(self) -> Ints:
        """The number of candidates in each group."""
        return np.bincount(self.groups[self.groups >= 0])

    @cached_property
    def starts(self) -> Ints:
        """The index of each group's first step."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def step_groups(self) -> Ints:
        """The group of each step."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def has_pay(self) -> bool:
        """Whether any candidate is under a pay curve."""
        return len(self.steps) > 0

    @cached_property
    def has_falling_pay(self) -> Bools:
        """For each candidate, whether its group's steps ever fall."""
        falls = np.diff(self.steps) < -_CONVEXITY_TOLERANCE * np.abs(self.steps[1:])
        same_group = np.diff(self.step_groups) == 0
        return np.isin(self.groups, self.step_groups[1:][falls & same_group])

    @property
    def convex(self) -> bool:
        """Whether no group's steps ever fall."""
        return not self.has_falling_pay.any()

    @property
    def is_flat(self) -> Bools:
        """For each group, whether every probe adds the same."""
        first_steps = self.steps[self.starts[self.step_groups]]
        differs = np.abs(self.steps - first_steps) > _FLATNESS_TOLERANCE * np.abs(first_steps)
        return np.bincount(self.step_groups, differs, len(self.sizes)) == 0

    def without_flat_groups(self) -> Prices:
        """Return the same prices, with the pay of each flat group as a part of its probes' own prices."""
        is_flat = self.is_flat
        probes = self.with_pay(np.where(is_flat, self.steps[self.starts], 0))
        new_numbers = np.append(np.where(is_flat, -1, np.cumsum(~is_flat) - 1), -1)
        return Prices(probes, new_numbers[self.groups], self.steps[~is_flat[self.step_groups]])

    def of_members(self, is_kept: Bools) -> Prices:
        """Keep some members of each group, with as many of its first steps. A group that is left empty goes."""
        groups = np.where(is_kept, self.groups, -1)
        sizes = np.bincount(groups[groups >= 0], minlength=len(self.sizes))
        ranks = np.arange(len(self.steps)) - self.starts[self.step_groups]
        new_numbers = np.append(np.cumsum(sizes > 0) - 1, -1)
        return Prices(self.probes, new_numbers[groups], self.steps[ranks < sizes[self.step_groups]])

    def after(self, plan: Ints, candidates: Ints) -> Prices:
        """Return the prices of some candidates that are not in the plan, once the plan is paid for."""
        groups = self.groups[candidates]
        present, sizes = np.unique(groups[groups >= 0], return_counts=True)
        next_steps = (self.starts + self.taken(plan))[present]
        _, steps = expand_ranges(next_steps, next_steps + sizes)
        new_groups = np.where(groups >= 0, np.searchsorted(present, groups), -1)
        return Prices(self.probes[candidates], new_groups, self.steps[steps])

    def with_pay(self, pay: Floats) -> Floats:
        """Return each candidate's own price plus its group's entry of `pay`."""
        return self.probes + np.append(pay, 0)[self.groups]  # Group -1 finds the appended 0.

    def marginal(self, plan: Ints) -> Floats:
        """Return what each candidate would add to the plan's cost."""
        if not self.has_pay:
            return self.probes
        return self.with_pay(self.steps[self.starts + np.minimum(self.taken(plan), self.sizes - 1)])

    def taken(self, plan: Ints) -> Ints:
        """Return how many of the plan's probes each group has."""
        return np.bincount(self.groups[plan] + 1, minlength=len(self.sizes) + 1)[1:]  # Bin 0 is for group -1.

    def least_mean_pay(self, plan: Ints, most: int) -> Floats:
        """Return each group's least pay per probe, over every number of further probes up to `most`."""
        firsts = (self.starts + np.minimum(self.taken(plan), self.sizes - 1))[self.step_groups]
        n_further = np.arange(len(self.steps)) - firsts + 1
        totals = np.cumsum(self.steps)
        means = (totals - (totals - self.steps)[firsts]) / np.maximum(n_further, 1)
        is_counted = (n_further > 0) & (n_further <= max(most, 1))
        return np.maximum(np.minimum.reduceat(np.where(is_counted, means, np.inf), self.starts), 0)

    def charges(self, plan: Ints) -> Floats:
        """Return what each probe of the plan adds to the cost of those before it."""
        if not self.has_pay:
            return self.probes[plan]
        groups = self.groups[plan]
        order = np.argsort(groups, kind="stable")
        ranks = np.empty(len(plan), int)  # how many probes of the same group come before each
        ranks[order] = np.arange(len(plan)) - np.searchsorted(groups[order], groups[order])
        return self._charges_at(plan, ranks)

    def charges_of_many(self, plans: Ints) -> Floats:
        """Return the `charges` of (plans, probes), which must be short."""
        if not self.has_pay:
            return self.probes[plans]
        groups = self.groups[plans]
        return self._charges_at(plans, np.tril(groups[:, :, None] == groups[:, None, :], -1).sum(axis=2))

    def _charges_at(self, probes: Ints, ranks: Ints) -> Floats:
        groups = self.groups[probes]
        is_paid = groups >= 0
        step_indices = np.where(is_paid, self.starts[groups] + ranks, 0)
        return self.probes[probes] + np.where(is_paid, self.steps[step_indices], 0)
