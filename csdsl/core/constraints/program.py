"""The constraints as a linear program. Its variables lie between 0 and 1, in this order:

    x, one for each candidate: whether it is chosen;
    z, one for each step of each pay curve: whether that step is paid;
    y, one for each sensor of each spacing: whether any of its candidates is chosen.

A plan costs prices.probes @ x + prices.steps @ z.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, vstack

from csdsl.core.constraints.linear import Prices, StackedRows, membership
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.core.problem import LinearProgram
from csdsl.runtime.arrays import Bools, Floats, Ints

# HiGHS refuses huge entries, and a price of this many budgets rules a probe out as well as any larger one.
_MAX_BUDGET_SHARE = 2
_SMALLEST_BUDGET = 1e-200  # stands in for a budget of 0 as a divisor


class _RowBlock(NamedTuple):
    """The rows lower <= matrix @ variables <= upper."""

    matrix: csr_array
    lower: Floats | float
    upper: Floats | float


def build_program(
    counts: StackedRows,
    budgets: StackedRows,
    prices: Prices,
    usable: Bools,
    spacings: Sequence[MinimumSpacing],
) -> LinearProgram:
    """Return the program whose whole-number solutions are the feasible plans among the `usable` candidates."""
    n_sensors = sum(len(spacing.positions) for spacing in spacings)
    cost = np.concatenate([prices.probes, prices.steps, np.zeros(n_sensors)])
    width = len(cost)
    blocks = [
        _RowBlock(_padded([counts.members], width), counts.lower, counts.upper),
        _budget_rows(budgets, prices, cost),
        *_pay_rows(prices, width),
        *_spacing_rows(spacings, width - n_sensors, width),
    ]
    return LinearProgram(
        matrix=vstack([block.matrix for block in blocks], format="csr"),
        lower=np.concatenate([np.broadcast_to(block.lower, block.matrix.shape[0]) for block in blocks]),
        upper=np.concatenate([np.broadcast_to(block.upper, block.matrix.shape[0]) for block in blocks]),
        variable_bounds=np.append(usable.astype(float), np.ones(width - len(usable))),
        cost=cost,
    )


def _budget_rows(budgets: StackedRows, prices: Prices, cost: Floats) -> _RowBlock:
    """Return a row for each budget, in shares of it, since HiGHS's tolerances are absolute."""
    holds_group = (budgets.members @ membership(prices.groups).T) > 0
    holds_step = holds_group.astype(float) @ membership(prices.step_groups)
    spending = _padded([budgets.members, holds_step], len(cost)) @ diags_array(cost)
    shares = csr_array(diags_array(1 / np.maximum(budgets.upper, _SMALLEST_BUDGET)) @ spending)
    return _RowBlock(shares.minimum(_MAX_BUDGET_SHARE), -np.inf, np.where(budgets.upper > 0, 1.0, 0.0))


def _pay_rows(prices: Prices, width: int) -> Iterator[_RowBlock]:
    """Yield the rows by which each group is paid as many steps as it has probes: sum x = sum z."""
    yield _RowBlock(_padded([membership(prices.groups), -membership(prices.step_groups)], width), 0, 0)
    if not prices.convex:
        # z_j <= z_(j-1), or the cheap later steps would be taken before the dear first ones.
        later_steps = len(prices.probes) + 1 + np.flatnonzero(np.diff(prices.step_groups) == 0)
        yield _RowBlock(_pair_rows(later_steps, later_steps - 1, -1, width), -np.inf, 0)
        # x <= z_1, or a fraction of a plan could take an owner's best probes for a sliver of their fee.
        candidates = np.flatnonzero(prices.has_falling_pay)
        first_steps = len(prices.probes) + prices.starts[prices.groups[candidates]]
        yield _RowBlock(_pair_rows(candidates, first_steps, -1, width), -np.inf, 0)


def _spacing_rows(spacings: Sequence[MinimumSpacing], first_variable: int, width: int) -> Iterator[_RowBlock]:
    """Yield x <= y for each candidate and its sensor, and y + y' <= 1 for two sensors that are too near."""
    for spacing in spacings:
        candidates = np.flatnonzero(spacing.sensors >= 0)
        sensors = first_variable + spacing.sensors[candidates]
        yield _RowBlock(_pair_rows(candidates, sensors, -1, width), -np.inf, 0)
        too_near = first_variable + spacing.pairs()
        yield _RowBlock(_pair_rows(too_near[:, 0], too_near[:, 1], 1, width), -np.inf, 1)
        first_variable += len(spacing.positions)


def _pair_rows(first: Ints, second: Ints, sign: int, width: int) -> csr_array:
    """Return a matrix whose row i has 1 in column first[i] and `sign` in column second[i]."""
    entries = np.tile([1.0, sign], len(first))
    columns = np.column_stack([first, second]).ravel()
    return csr_array((entries, columns, 2 * np.arange(len(first) + 1)), (len(first), width))


def _padded(blocks: list[csr_array], width: int) -> csr_array:
    """Return the blocks side by side, with empty columns up to `width`."""
    padding = csr_array((blocks[0].shape[0], width - sum(block.shape[1] for block in blocks)))
    return hstack([*blocks, padding], format="csr")
