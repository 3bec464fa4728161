"""The plans that meet counts, budgets and spacing, as the solvers ask about them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.constraints.linear import LinearConstraint, Prices, StackedRows
from csdsl.core.constraints.program import build_program
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.core.highs import HighsModel, ProgramSolution
from csdsl.core.problem import CheckedPlans, LinearProgram, Selection
from csdsl.diagnostics import error
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Bools, Floats, Ints

# A plan may pass a budget by this share, so that ten probes at 0.1 fit a budget of 1.
BUDGET_TOLERANCE = 1e-10
# The bound on a plan's size allows a larger share, since it adds the prices in another order.
_MAX_SIZE_TOLERANCE = 1e-9

# The integer program that completes a plan searches this many nodes, and stops at this relative gap.
_COMPLETION_NODES = 5_000
_COMPLETION_GAP = 0.05
# It charges each variable this share of the highest price, so that it takes no free probe without need.
_COMPLETION_SURCHARGE = 1e-3
_SHORTLIST_LENGTH = 100  # candidates from each of the shortlist's four rankings


class LinearFeasibleSet:
    """A `FeasibleSet` of linear constraints and spacings. The protocol describes its methods and attributes."""

    def __init__(
        self, constraints: Sequence[LinearConstraint], prices: Prices, spacings: Sequence[MinimumSpacing] = ()
    ) -> None:
        self.constraints = constraints
        self.pricing = prices
        self.spacings = spacings
        self.size = len(prices.probes)

        counts = [constraint for constraint in constraints if constraint.kind != "budget"]
        budgets = [constraint for constraint in constraints if constraint.kind == "budget"]
        self.counts = StackedRows.of(counts, self.size)
        self.budgets = StackedRows.of(budgets, self.size, BUDGET_TOLERANCE)
        self.budgeted = np.diff(self.budgets.rows_of.indptr) > 0
        self.has_minimums = bool((self.counts.lower > 0).any())
        self.has_remainders = not self.has_minimums and not spacings
        # A plan shorter than this fills no cap.
        self._smallest_cap = self.counts.upper.min(where=self.counts.upper > 0, initial=np.inf)

        # First drop what is banned, and then what is too dear on its own.
        self.usable = np.ones(self.size, bool)
        self.usable[self.counts.candidates_in(self.counts.upper < 1)] = False
        self.usable = self.allowed(())
        self.required = self._find_required()
        self.max_size = self._bound_size()

    def with_constraint(self, constraint: LinearConstraint) -> LinearFeasibleSet:
        """Return a new feasible set with one more constraint."""
        return LinearFeasibleSet([*self.constraints, constraint], self.pricing, self.spacings)

    @cached_property
    def unspaced(self) -> LinearFeasibleSet:
        return LinearFeasibleSet(self.constraints, self.pricing) if self.spacings else self

    def remainder(self, plan: Selection, candidates: Ints) -> LinearFeasibleSet:
        assert self.has_remainders
        chosen = _as_array(plan)
        counts = self.counts.on_some("count", candidates, self.counts.upper - self.counts.usage(chosen))
        # The tolerance is in what is left already.
        unspent = self.unspent(plan) / (1 + 2 * BUDGET_TOLERANCE)
        budgets = self.budgets.on_some("budget", candidates, unspent)
        return LinearFeasibleSet([counts, budgets], self.pricing.after(chosen, candidates))

    def allowed(self, plan: Selection) -> Bools:
        chosen = _as_array(plan)
        allowed = self.usable.copy()
        allowed[chosen] = False
        if len(plan) >= self._smallest_cap:
            is_full = (self.counts.usage(chosen) >= self.counts.upper) & (self.counts.upper > 0)
            allowed[self.counts.candidates_in(is_full)] = False
        if len(self.budgets):
            unspent = self.unspent(plan)
            prices = self.pricing.marginal(chosen)
            rows, candidates = self.budgets.entries(unspent < prices.max(initial=0))
            allowed[candidates[prices[candidates] > unspent[rows]]] = False
        for spacing in self.spacings:
            allowed &= ~spacing.crowded(chosen)
        return allowed

    def completing(self, plan: Selection) -> Bools:
        shortfalls = self.counts.lower - self.counts.usage(_as_array(plan))
        if (shortfalls > 1).any():
            return np.zeros(self.size, bool)
        return self._minimums_helped(plan) == (shortfalls > 0).sum()

    def prices(self, plan: Selection) -> Floats:
        return self.pricing.marginal(_as_array(plan))

    def cost(self, plan: Selection) -> float:
        return float(self.pricing.charges(_as_array(plan)).sum())

    def unspent(self, plan: Selection) -> Floats:
        """Return what the plan leaves of each budget."""
        chosen = _as_array(plan)
        return self.budgets.upper - self.budgets.usage(chosen, self.pricing.charges(chosen))

    def spendable(self, plan: Selection) -> Floats:
        rows, candidates = self.budgets.entries(np.ones(len(self.budgets), bool))
        least = np.full(self.size, np.inf)
        np.minimum.at(least, candidates, self.unspent(plan)[rows])
        return least

    def crowding(self, allowed: Bools) -> Floats:
        return sum((spacing.crowding(allowed) for spacing in self.spacings), np.ones(self.size))

    def blockers(self, plan: Selection, candidate: int) -> Bools:
        chosen = _as_array(plan)
        blocks = np.zeros(len(plan), bool)
        for spacing in self.spacings:
            blocks |= spacing.too_near(chosen, np.array([candidate]))
        if not blocks.any():
            is_full = self.counts.usage(chosen) >= self.counts.upper
            is_shared = is_full & (self.counts.usage(np.array([candidate])) > 0)
            blocks = np.isin(chosen, self.counts.candidates_in(is_shared))
        return blocks

    def feasible(self, plan: Selection) -> bool:
        chosen = _as_array(plan)
        counts = self.counts.usage(chosen)
        return bool(
            len(set(plan)) == len(plan)
            and ((self.counts.lower <= counts) & (counts <= self.counts.upper)).all()
            and (self.unspent(plan) >= 0).all()
            and not any(spacing.crowded(chosen)[chosen].any() for spacing in self.spacings)
        )

    def check_many(self, plans: Ints) -> CheckedPlans:
        charges = self.pricing.charges_of_many(plans)
        counts = self.counts.usage_of_many(plans, np.ones(plans.shape))
        breaks = _count_by_plan(counts, counts.data > self.counts.upper[counts.indices])
        if len(self.budgets):
            spent = self.budgets.usage_of_many(plans, charges)
            breaks += _count_by_plan(spent, spent.data > self.budgets.upper[spent.indices])
        for spacing in self.spacings:
            breaks += spacing.too_near(plans[:, :-1], plans[:, -1:]).sum(axis=1)
        minimums = self.counts.lower[counts.indices]
        n_met = _count_by_plan(counts, (minimums > 0) & (counts.data >= minimums))
        return CheckedPlans(
            breaks == 0, n_met == np.count_nonzero(self.counts.lower > 0), charges.sum(axis=1)
        )

    @cached_property
    def free_size(self) -> int:
        size = min(int(self.usable.sum()), self._smallest_cap, 1 if self.spacings else np.inf)
        if len(self.budgets):
            pricing = self.pricing
            most_pay = np.maximum.reduceat(pricing.steps, pricing.starts) if pricing.has_pay else np.zeros(0)
            dearest_first = -np.sort(-(pricing.with_pay(most_pay) * self.budgeted)[self.usable])
            budget = self.budgets.upper.min() * (1 - BUDGET_TOLERANCE / 2)
            size = min(size, np.count_nonzero(np.cumsum(dearest_first) <= budget))
        return int(size)

    def trimmed(self, plan: Selection, reserve: Selection) -> Selection:
        taken = set(plan)
        extra = np.array([candidate for candidate in reserve if candidate not in taken], int)
        surplus = self.counts.usage(np.append(extra, plan).astype(int)) - self.counts.lower
        dearest_first = extra[np.argsort(-self.pricing.probes[extra], kind="stable")]
        rows_of = self.counts.rows_of
        needed = []
        for candidate in dearest_first.tolist():
            rows = rows_of.indices[rows_of.indptr[candidate] : rows_of.indptr[candidate + 1]]
            if (surplus[rows] >= 1).all():
                surplus[rows] -= 1
            else:
                needed.append(candidate)
        return tuple(needed)

    def quick_completion(self, plan: Selection) -> Selection | None:
        """Complete the plan by the cheapest candidates or, if a spacing then leaves no room, the least crowded."""
        completion = self._greedy_completion(plan, lambda completed, allowed: self.prices(completed))
        if completion is None and self.spacings:
            return self._greedy_completion(plan, lambda completed, allowed: self.crowding(allowed))
        return completion

    def _greedy_completion(
        self, plan: Selection, keys: Callable[[Selection, Bools], Floats]
    ) -> Selection | None:
        """Complete the plan, each time by the least key among the candidates that help most minimums."""
        completed = plan
        while self.has_minimums:
            allowed = self.allowed(completed)
            helped = np.where(allowed, self._minimums_helped(completed), 0)
            if not helped.any():
                break
            completed += (int(np.argmin(np.where(helped == helped.max(), keys(completed, allowed), np.inf))),)
        return completed[len(plan) :] if self.feasible(completed) else None

    @cached_property
    def reserve(self) -> Selection | None:
        return self.completion(self.required)

    def completion(
        self, plan: Selection, weights: Floats | None = None, reserve: Selection = ()
    ) -> Selection | None:
        usable = self.usable
        if weights is None:
            quick = self.quick_completion(plan)
            if quick is not None:
                return quick
        elif self.size > thresholds.COMPLETION_MAX_CANDIDATES:
            usable = self._shortlist(plan, weights, reserve)
        if not self.size:
            return None
        solution = self._solve_completion(plan, weights, usable)
        if solution.bound == -np.inf:
            return None
        completed = solution.plan(self.size)
        if self.feasible(completed):
            return tuple(sorted(set(completed) - set(plan)))
        if reserve:
            return reserve
        message = "the search could not settle whether the minimum counts can be met"
        raise error("past-limit", message, "loosen a minimum, a cap, the spacing or the budget")

    def program(self, integral: bool) -> LinearProgram:
        # Spacing takes a row for each near pair, and hardly binds fractions: every x <= 1/2 keeps it.
        spacings = self.spacings if integral else ()
        return build_program(self.counts, self.budgets, self.pricing, self.usable, spacings)

    def _minimums_helped(self, plan: Selection) -> Ints:
        """Return how many unmet minimums each candidate counts towards."""
        is_unmet = self.counts.usage(_as_array(plan)) < self.counts.lower
        return np.bincount(self.counts.candidates_in(is_unmet), minlength=self.size)

    def _shortlist(self, plan: Selection, weights: Floats, reserve: Selection) -> Bools:
        """Return the heaviest and the cheapest candidates, of all and of those that help a minimum.

        The plan and its reserve are listed too, so the shortlist holds a completion.
        """
        listed = np.isin(np.arange(self.size), [*plan, *reserve])
        helpful = self.usable & (self._minimums_helped(plan) > 0)
        for among in (self.usable, helpful):
            for keys in (-weights, self.pricing.probes):
                ranking = np.flatnonzero(among)[np.argsort(keys[among], kind="stable")]
                listed[ranking[:_SHORTLIST_LENGTH]] = True
        return listed

    def _solve_completion(self, plan: Selection, weights: Floats | None, usable: Bools) -> ProgramSolution:
        """Solve for a feasible superset of the plan, of large weight or else of small cost."""
        program = build_program(self.counts, self.budgets, self.pricing, usable, self.spacings)
        width = len(program.variable_bounds)
        highs = HighsModel(program)
        in_plan = csr_array((np.ones(len(plan)), _as_array(plan), [0, len(plan)]), (1, width))
        highs.add_rows(in_plan, lower=np.array([len(plan)], float), upper=np.array([np.inf]))
        if weights is None:
            weights = -program.cost - _COMPLETION_SURCHARGE * (program.cost.max(initial=0) or 1)
        return highs.solve_mip(weights, width, _COMPLETION_NODES, _COMPLETION_GAP)

    def _find_required(self) -> Selection:
        """Return the candidates of each minimum that only all of its usable members can meet."""
        counts = self.counts
        leaves_no_choice = (counts.lower > 0) & (counts.members @ self.usable <= counts.lower)
        forced = counts.candidates_in(leaves_no_choice)
        return tuple(np.unique(forced[self.usable[forced]]).tolist())

    def _bound_size(self) -> int:
        """Return the least number of probes that any one constraint allows."""
        pricing = self.pricing
        least_prices = pricing.probes
        if pricing.has_pay:
            least_prices = pricing.with_pay(np.minimum.reduceat(pricing.steps, pricing.starts))
        max_size = int(self.usable.sum())
        for constraint in self.constraints:
            outside = self.usable.copy()
            outside[constraint.members.indices] = False
            if constraint.kind == "budget":
                running_cost = np.cumsum(np.sort(least_prices[self.usable & ~outside]))
                budget = constraint.upper.sum() * (1 + _MAX_SIZE_TOLERANCE)
                most_inside = np.searchsorted(running_cost, budget, side="right")
            else:
                most_inside = np.minimum(constraint.upper, constraint.members @ self.usable).sum()
            max_size = min(max_size, int(most_inside + outside.sum()))
        return max_size


def _count_by_plan(usage: csr_array, is_counted: Bools) -> Ints:
    """Return how many of the stored entries in each row of a (plans, rows) matrix are counted."""
    return np.diff(np.append(0, np.cumsum(is_counted))[usage.indptr])


@lru_cache(maxsize=2)  # One step of a search asks several things about the same plan.
def _as_array(plan: Selection) -> Ints:
    indices = np.array(plan, int)
    indices.flags.writeable = False
    return indices
