"""What the ledger has left of each budget, as constraints on one cycle's candidates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.campaign.cycle_cache import CycleCache
from csdsl.compiler.campaign.earlier import period_around
from csdsl.compiler.campaign.pace import Pace
from csdsl.compiler.constraints.contracts import PoolTerms
from csdsl.compiler.constraints.filters import selected_by_pool, selected_sensors
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.compiler.constraints.slot_usage import used_in_periods
from csdsl.compiler.constraints.totals import refuse_split_pay, sensor_groups
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.core.constraints.linear import ConstraintKind, LinearConstraint, Prices, membership
from csdsl.core.constraints.pacing import PacedRows, stopping_levels
from csdsl.data.ledger.book import ALL_TIME
from csdsl.data.pools.roster import Roster
from csdsl.data.tables.cells import Texts, lookup, pick
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Total
from csdsl.runtime.arrays import Bools, Floats, Ints

_COUNT_ROUNDING = 1e-9
_LEAST_KEPT_SHARE = 0.5  # A run of silence must not stake much more on the next slot.


class BudgetRows(NamedTuple):
    """One budget, with a row for each of its groups and each slot."""

    room: LinearConstraint  # No slot may take more than is left.
    paced: PacedRows | None


class Membership(NamedTuple):
    """Where rows of a ledger count in a budget."""

    counts: Bools
    groups: Texts  # the value of the budget's `per` column; "" if it has none, and None if that is not known


def budget_rows(
    cache: CycleCache, candidates: Candidates, total: Total, prices: Prices, pace: Pace
) -> BudgetRows:
    """Return the constraints of one of `Spec.budgets`."""
    clock = candidates.clock
    assert clock.starts is not None
    now = float(clock.starts[0])
    since, until = period_around(clock, now, total.period) if total.period else (ALL_TIME, np.inf)
    groups, names = _groups(candidates, total)
    spent, n_probes = _spent(cache, total, names, since, now)
    used_before = used_before_ledger(candidates, total, np.array([now]))
    room = np.maximum(total.limit - spent - used_before, 0)
    if total.measure == "count":
        room = np.floor(room + _COUNT_ROUNDING)

    # Rows go by slot, and then by group.
    rows = np.where(groups >= 0, candidates.slots() * len(names) + groups, -1)
    members = membership(rows, clock.slots * len(names))
    if total.measure == "cost":
        refuse_split_pay(members, prices, total)

    def constraint(upper: Floats) -> LinearConstraint:
        kind: ConstraintKind = "budget" if total.measure == "cost" else "count"
        return LinearConstraint(kind, members, np.zeros(upper.size), upper.ravel(), total.span)

    hard = constraint(np.tile(room, (clock.slots, 1)))
    if total.per == "owner":  # It is a cap like those of a contract, which are not paced.
        return BudgetRows(hard, None)
    usual_prices = np.ones(len(names))
    kept_share = 1.0
    if total.measure == "cost":
        kept_share = _kept_share(cache)
        first_prices = prices.marginal(np.zeros(0, int))[groups >= 0]
        cheapest = first_prices.min(where=first_prices > 0, initial=first_prices.max(initial=0))
        usual_prices = np.where(spent > 0, spent / np.maximum(n_probes, 1) / kept_share, cheapest)
    shares = pace.shares(total.selection, until)[:, None]
    numbers = cache.setting.grid.number_at(now) + np.arange(clock.slots)
    allowances = shares * room / kept_share
    levels = np.where(allowances < room, stopping_levels(allowances, usual_prices, numbers[:, None]), room)
    return BudgetRows(hard, PacedRows(constraint(levels), is_now=np.arange(levels.size) < len(names)))


def _kept_share(cache: CycleCache) -> float:
    """Return the share of the latest probes' prices that was spent. The rest came back, for want of an answer."""
    probes = pd.concat(cache.latest_probes.values())
    planned = (probes["price"] + probes["quoted"]).sum()
    kept = (probes["price"] + probes["held"]).sum()
    return float(np.clip(kept / planned, _LEAST_KEPT_SHARE, 1)) if planned else 1.0


def used_before_ledger(candidates: Candidates, total: Total, times: Floats) -> Floats:
    """Return what the spec's own `past` has used of a calendar budget in the periods of these Unix times."""
    used = np.zeros(len(times))
    if total.period is None:
        return used
    workspace = candidates.workspace
    periods, positions = np.unique(
        period_numbers(workspace.clock.local(times), total.period), return_inverse=True
    )
    for each, _ in selected_by_pool(candidates, total.selection):
        if workspace.earlier_logs(each.pool):
            used += used_in_periods(PoolTerms(BuildCache(workspace), each), total, periods)[positions]
    return used


def membership_of(workspace: Workspace, total: Total, rows: pd.DataFrame, times: Floats) -> Membership:
    """Tell where rows with a pool, a sensor and an owner count at these Unix times.

    A sensor that is gone or forgotten counts under any `where`, since nothing shows that it did not.
    """
    counts = np.zeros(len(rows), bool)
    groups = np.full(len(rows), "", object)
    for name in pd.unique(rows["pool"]):
        if total.selection.pool not in (None, name):
            continue
        of_pool = np.flatnonzero(rows["pool"].to_numpy() == name)
        roster = workspace.roster(name)
        sensors = roster.index(rows["sensor"].to_numpy()[of_pool])
        counts[of_pool] = _may_be_selected(roster, total, sensors, times[of_pool])
        if total.per == "owner":
            groups[of_pool] = rows["owner"].to_numpy()[of_pool]
        elif total.per:
            groups[of_pool] = pick(roster.groups(total.per, total.span).text(), sensors, None)
    return Membership(counts, groups)


def _may_be_selected(roster: Roster, total: Total, sensors: Ints, times: Floats) -> Bools:
    is_selected = np.ones(len(sensors), bool)
    is_known = sensors >= 0
    if total.selection.condition and is_known.any():
        scope = roster.scope_at(sensors[is_known], times[is_known])
        is_selected[is_known], _ = scope.condition(total.selection.condition)
    return is_selected


def _groups(candidates: Candidates, total: Total) -> tuple[Ints, Texts]:
    """Return each candidate's group or -1, and the names of the groups."""
    sensors = selected_sensors(candidates, total.selection)
    if total.per is None:
        return np.where(sensors >= 0, 0, -1), np.array([""], object)
    codes, names = sensor_groups(candidates, total, total.per)
    return pick(codes, sensors, -1), names


def _spent(cache: CycleCache, total: Total, names: Texts, since: float, now: float) -> tuple[Floats, Floats]:
    """Return what each group has used since this time, and in how many probes."""
    workspace = cache.workspace
    tally = cache.setting.ledger.tally(since)
    counts, groups = membership_of(workspace, total, tally, np.full(len(tally), now))
    if total.selection.condition:
        counts |= _selected_earlier(workspace, total, tally, since, now)
    numbers = lookup(names, groups)
    in_all = counts & pd.isna(groups)
    in_one = counts & (numbers >= 0)

    def sums(column: str) -> Floats:
        amounts = tally[column].to_numpy()
        return np.bincount(numbers[in_one], amounts[in_one], len(names)) + amounts[in_all].sum()

    return sums("cost" if total.measure == "cost" else "probes"), sums("probes")


def _selected_earlier(
    workspace: Workspace, total: Total, tally: pd.DataFrame, since: float, now: float
) -> Bools:
    """Mark the sensors that an earlier row of their owner selected in the period. All their probes then count."""
    is_selected = np.zeros(len(tally), bool)
    for name in pd.unique(tally["pool"]):
        terms = workspace.terms(name)
        if (records := terms.records) is None:
            continue
        is_over = (records.until > since) & (records.until <= now) & (records.rows >= 0)
        ended = pd.DataFrame({"owner": terms.owners[records.owners[is_over]], "at": records.since[is_over]})
        pairs = tally.reset_index(names="row").merge(
            ended.assign(pool=name).astype({"owner": object, "pool": object})
        )
        was_selected = membership_of(workspace, total, pairs, pairs["at"].to_numpy()).counts
        is_selected[pairs["row"].to_numpy()[was_selected]] = True
    return is_selected
