"""The constraints over fractional plans, on which every certificate rests. Spacing is left out."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint
from csdsl.core.highs import HighsModel
from csdsl.runtime.arrays import Floats

# The rounds of `balance`, and the exponent that damps each. Several rows pull against each other.
_KNAPSACK_ROUNDS = 15
_GENERAL_ROUNDS = 60
_GENERAL_DAMPING = 0.6
_SETTLED = 1e-3  # The rounds end once x moves, and the duals rise, by no more than this share.
_LOAD_RANGE = (0.01, 100)  # the factors by which one round may move a dual, before damping
_DUAL_RANGE = (1e-5, 1e5)  # the masses add up to 1, and so would the duals of full rows

_LEAST_MASS = 1e-12  # keeps each usable candidate above 0, from where later calls can raise it
_LEAST_PROBES = 1e-9  # stands in for a group's 0 probes as a divisor
_TINY = 1e-300  # stands in for any other divisor of 0


class LinearRelaxation:
    """A `Relaxation` of a `LinearFeasibleSet`."""

    def __init__(self, feasible_set: LinearFeasibleSet, wider: LinearRelaxation | None = None) -> None:
        self.feasible_set = feasible_set
        self.size = feasible_set.size
        self._wider = wider
        counts = feasible_set.counts
        self._is_binding = (counts.upper > 0) & (counts.upper < counts.members @ feasible_set.usable)
        n_caps = self._is_binding.sum()
        n_budgets = len(feasible_set.budgets)
        self._is_knapsack = (
            n_caps + n_budgets <= 1 and not feasible_set.has_minimums and not feasible_set.pricing.has_pay
        )
        # Each call of `balance` starts from the duals of the last.
        self._cap_duals: Floats = np.ones(n_caps)
        self._budget_duals: Floats = np.ones(n_budgets)

    @cached_property
    def _highs(self) -> HighsModel:
        return HighsModel(self.feasible_set.program(integral=False))

    @cached_property
    def _caps(self) -> tuple[csr_array, csr_array]:
        """The binding caps as (caps, candidates), and their transpose."""
        caps = self.feasible_set.counts.members[self._is_binding]
        return caps, caps.T.tocsr()

    @property
    def widest(self) -> LinearRelaxation:
        """The relaxation from before any call of `within`."""
        return self._wider.widest if self._wider else self

    def within(self, cost: float) -> LinearRelaxation:
        """Return the relaxation with one more budget, on all probes."""
        budget = LinearConstraint.on_all("budget", self.feasible_set.size, cost)
        return LinearRelaxation(self.feasible_set.with_constraint(budget), self)

    def maximize(self, weights: Floats) -> tuple[float, Floats]:
        """Return an upper bound on weights @ x, and an x that comes near it."""
        if not weights.any():
            return 0.0, np.zeros(self.size)
        if self._is_knapsack:
            return self._fractional_knapsack(weights)
        size = self.feasible_set.size
        solution = self._highs.solve_lp(weights)
        x = np.zeros(size) if solution.x is None else solution.x[:size]
        return solution.bound, x

    def _fractional_knapsack(self, weights: Floats) -> tuple[float, Floats]:
        """Maximize under one row at most, by filling it in order of weight per unit of size."""
        feasible_set = self.feasible_set
        # The row is a cap or a budget, and the other's terms are 0.
        cap_sizes = self._is_binding @ feasible_set.counts.members
        sizes = cap_sizes + np.where(feasible_set.budgeted, feasible_set.pricing.probes, 0)
        capacity = feasible_set.counts.upper[self._is_binding].sum() + feasible_set.budgets.upper.sum()

        x = (feasible_set.usable & (weights > 0)).astype(float)
        in_row = np.flatnonzero((x > 0) & (sizes > 0))
        order = in_row[np.argsort(-weights[in_row] / sizes[in_row], kind="stable")]
        room_after = capacity - np.cumsum(sizes[order])
        x[order] = np.clip(room_after / sizes[order] + 1, 0, 1)
        return float(weights @ x), x

    def balance(self, masses: Floats) -> Floats:
        """Return roughly the x that maximizes masses @ log(x): the proportionally fair allocation.

        With rows A x <= b and a dual y_r for each, the optimum is x_i = min(1, mass_i / sum_r y_r A_ri / b_r).
        See Kelly, Maulloo and Tan (1998), "Rate control for communication networks: shadow prices, proportional
        fairness and stability". Each round multiplies y_r by a power of its row's load (A x)_r / b_r, which
        leaves the row just full or its dual near 0.

        Under a pay curve, x follows the marginal price and the load the average one. Minimums only hold the
        required probes at 1. No bound needs x to be feasible or optimal: x only says where a tangent is taken.
        """
        feasible_set = self.feasible_set
        masses = feasible_set.usable * (masses / (masses.sum() or 1) + _LEAST_MASS)
        caps, caps_of = self._caps
        cap_limits = feasible_set.counts.upper[self._is_binding]
        budgets = feasible_set.budgets.members
        budget_limits = np.maximum(feasible_set.budgets.upper, _TINY)
        marginal_prices = average_prices = feasible_set.prices(())
        rounds = _KNAPSACK_ROUNDS if self._is_knapsack else _GENERAL_ROUNDS

        x = np.zeros(self.size)
        for _ in range(rounds):
            earlier_x = x
            duals = np.append(self._cap_duals, self._budget_duals)
            cap_charges = caps_of @ (self._cap_duals / cap_limits)
            budget_rates = feasible_set.budgets.rows_of @ (self._budget_duals / budget_limits)
            budget_charges = budget_rates * marginal_prices
            x = masses / np.maximum(cap_charges + budget_charges, np.maximum(masses, _TINY))
            x[list(feasible_set.required)] = 1
            if feasible_set.pricing.has_pay:
                marginal_at_x, average_prices = self._interpolate_prices(x)
                marginal_prices = (marginal_prices + marginal_at_x) / 2
            self._cap_duals = self._moved(self._cap_duals, caps @ x / cap_limits)
            self._budget_duals = self._moved(
                self._budget_duals, budgets @ (x * average_prices) / budget_limits
            )
            moved = np.append(self._cap_duals, self._budget_duals) - duals
            if np.abs(x - earlier_x).sum() <= _SETTLED * x.sum() and (moved <= _SETTLED * duals).all():
                break
        return x

    def _moved(self, duals: Floats, loads: Floats) -> Floats:
        """Return the duals after one round: higher for an overfull row, and lower for one with room."""
        damping = 1 if self._is_knapsack else _GENERAL_DAMPING
        return np.clip(duals * np.clip(loads, *_LOAD_RANGE) ** damping, *_DUAL_RANGE)

    def _interpolate_prices(self, x: Floats) -> tuple[Floats, Floats]:
        """Return each candidate's marginal and average price at x, with pay interpolated between whole probes."""
        pricing = self.feasible_set.pricing
        taken = np.bincount(pricing.groups + 1, x)[1:]  # Bin 0 is for group -1.
        taken = np.maximum(taken, _LEAST_PROBES)
        step_indices = np.arange(len(pricing.steps) + 1)

        # Step j is the slope between j and j + 1 probes, so it stands at j + 1/2.
        current_step = pricing.starts + np.clip(taken - 0.5, 0, pricing.sizes - 1)
        marginal_pay = np.interp(current_step, step_indices[:-1], pricing.steps)
        running_pay = np.append(0, np.cumsum(pricing.steps))
        total_pay = np.interp(pricing.starts + taken, step_indices, running_pay) - running_pay[pricing.starts]
        return pricing.with_pay(marginal_pay), pricing.with_pay(total_pay / taken)
