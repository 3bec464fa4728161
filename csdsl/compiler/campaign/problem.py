"""One cycle as a problem for the solvers. The first slot is exact; the later ones only say what is coming."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from csdsl.compiler.campaign.budgets import budget_rows
from csdsl.compiler.campaign.cycle_cache import CycleCache
from csdsl.compiler.campaign.pace import Pace
from csdsl.compiler.constraints.opening_times import open_times
from csdsl.compiler.constraints.statements import contract_limits, refuse_unpriced, selection_limits
from csdsl.compiler.constraints.totals import build_total
from csdsl.compiler.objective import ObjectiveContext, build_term
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.core.constraints.linear import LinearConstraint, Prices
from csdsl.core.constraints.pacing import PacedFeasibleSet
from csdsl.core.goals import Maximize
from csdsl.core.problem import Problem
from csdsl.diagnostics import Span
from csdsl.language.ir import Total
from csdsl.runtime.arrays import Bools


class CycleModel:
    """The candidates of a cycle, the plans that are allowed, and their objective."""

    def __init__(self, cache: CycleCache) -> None:
        self.cache = cache
        self.candidates = Candidates(cache.workspace)
        self.is_now = self.candidates.slots() == 0
        self.pace = Pace(cache, self.candidates)
        self.feasible_set = self._build_feasible_set()

    @cached_property
    def problem(self) -> Problem:
        """What the solvers take."""
        goal = self.cache.spec.goal
        assert goal is not None
        context = ObjectiveContext(self.cache, self.candidates, self.feasible_set.max_size)
        return Problem(
            build_term(context, goal.objective).objective, self.feasible_set, Maximize(goal.cost_weight)
        )

    def _build_feasible_set(self) -> PacedFeasibleSet:
        spec = self.cache.spec
        candidates = self.candidates
        pools, constraints, prices = contract_limits(self.cache, candidates)
        is_paid = prices.groups >= 0
        prices = self._exact_now(prices)
        constraints.append(LinearConstraint.ban(self._unreachable(), Span("")))
        spacings = []
        paced = []
        for statement in spec.constraints:
            if not isinstance(statement, Total):
                rows, distances = selection_limits(candidates, statement)
                constraints += rows
                spacings += [
                    replace(each, sensors=np.where(self.is_now, each.sensors, -1)) for each in distances
                ]
            elif statement.per == "slot":
                terms_by_pool = {terms.candidates.pool.name: terms for terms in pools}
                by_slot = build_total(candidates, statement, prices, terms_by_pool)
                constraints.append(
                    replace(by_slot, lower=by_slot.lower * (np.arange(len(by_slot.lower)) == 0))
                )
            else:
                budget = budget_rows(self.cache, candidates, statement, prices, self.pace)
                constraints.append(budget.room)
                paced += [budget.paced] if budget.paced else []
        feasible_set = PacedFeasibleSet(constraints, prices, spacings, paced, self.is_now)
        refuse_unpriced(spec, candidates, feasible_set.usable & self.is_now & ~is_paid)
        return feasible_set

    def _exact_now(self, prices: Prices) -> Prices:
        """Keep the pay curves for the first slot, and give each later probe a flat price.

        So each slot can have its own allowance. A later probe is never taken to be cheaper than its sensor is now.
        """
        first_prices = prices.marginal(np.zeros(0, int))
        flat = first_prices.copy()
        for each in self.candidates.pools:
            by_slot = first_prices[each.indices].reshape(-1, each.n_slots, each.copies)
            flat[each.indices] = np.maximum(by_slot, by_slot[:, :1]).ravel()
        mixed = replace(prices, probes=np.where(self.is_now, prices.probes, flat))
        return mixed.of_members(self.is_now).without_flat_groups()

    def _unreachable(self) -> Bools:
        """Mark the probes of owners who are gone, and those now that cannot be made at this moment of the slot."""
        cache = self.cache
        workspace = cache.workspace
        unreachable = np.zeros(self.candidates.size, bool)
        for each in self.candidates.pools:
            terms = workspace.terms(each.pool.name)
            is_gone = terms.closed | terms.unwilling | cache.setting.ledger.is_forgotten(terms.owners)
            is_open = open_times(terms, np.arange(len(terms.owners)), np.array([cache.now]), workspace.clock)[
                :, 0
            ]
            can_answer = is_open[each.owners] & (cache.forecast(each.pool).duty > 0)[each.sensors]
            unreachable[each.indices] = is_gone[each.owners] | ((each.slots == 0) & ~can_answer)
        return unreachable
