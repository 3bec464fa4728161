"""Limits on a `count` or a `cost`: in all, or for each slot, calendar period or value of a column."""

from collections.abc import Mapping

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.constraints.contracts import PoolTerms
from csdsl.compiler.constraints.filters import selected_by_pool, selected_sensors
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.compiler.constraints.slot_usage import used_in_periods, used_of_total
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.core.constraints.linear import LinearConstraint, Prices, membership
from csdsl.data.tables.cells import Labels, labels, pick
from csdsl.diagnostics import error
from csdsl.language.ir import Total
from csdsl.runtime.arrays import Bools


def build_total(
    candidates: Candidates, total: Total, prices: Prices, terms_by_pool: Mapping[str, PoolTerms]
) -> LinearConstraint:
    """Return the constraint, with a row for each slot or group."""
    if total.period:
        return _calendar_total(candidates, total, prices, terms_by_pool)
    members = _members(candidates, total)
    if total.measure == "cost":
        refuse_split_pay(members, prices, total)
    n_rows = members.shape[0]
    room = np.full(n_rows, total.limit)
    if total.per == "slot":
        for pool_candidates, _ in selected_by_pool(candidates, total.selection):
            used = used_of_total(terms_by_pool[pool_candidates.pool.name], total)
            room = np.maximum(room - used, 0)
    lower = np.zeros(n_rows) if total.relation == "<=" else room
    upper = np.full(n_rows, np.inf) if total.relation == ">=" else room
    return LinearConstraint(
        "budget" if total.measure == "cost" else "count", members, lower, upper, total.span
    )


def _calendar_total(
    candidates: Candidates, total: Total, prices: Prices, terms_by_pool: Mapping[str, PoolTerms]
) -> LinearConstraint:
    """Return a row for each calendar period that holds a slot, with the room that earlier probes have left."""
    assert total.period is not None
    clock = candidates.clock
    if clock.starts is None:
        hint = 'Add time { start = "2026-03-02 16:00"; slots = 1; step = 15 min; zone = "..." }.'
        raise error("missing", "this limit needs to know when the probes are made", hint, total.span)
    periods, row_of_slot = np.unique(
        period_numbers(clock.local(clock.starts), total.period), return_inverse=True
    )
    room = np.full(len(periods), total.limit)
    for pool_candidates, _ in selected_by_pool(candidates, total.selection):
        if pool_candidates.pool.mounted:
            message = f"a device of `{pool_candidates.pool.name}` is chosen once, for no one calendar period"
            raise error(
                "unsupported",
                message,
                "Limit its `cost` or `count` in all, or name another pool.",
                total.span,
            )
        room -= used_in_periods(terms_by_pool[pool_candidates.pool.name], total, periods)
    is_selected = selected_sensors(candidates, total.selection) >= 0
    members = membership(np.where(is_selected, row_of_slot[candidates.slots()], -1), len(periods))
    if total.measure == "count":
        return LinearConstraint("count", members, np.zeros(len(room)), np.maximum(room, 0), total.span)
    refuse_split_pay(members, prices, total)
    return LinearConstraint("budget", members, np.zeros(len(room)), np.maximum(room, 0), total.span)


def _members(candidates: Candidates, total: Total) -> csr_array:
    """Return the candidates that count in each row, as (rows, candidates)."""
    sensors = selected_sensors(candidates, total.selection)
    if total.per is None:
        return membership(np.where(sensors >= 0, 0, -1), 1)
    if total.per == "slot":
        return _members_by_slot(candidates, total, sensors >= 0)
    return membership(pick(sensor_groups(candidates, total, total.per).codes, sensors, -1))


def _members_by_slot(candidates: Candidates, total: Total, selected: Bools) -> csr_array:
    """Return (slots, candidates). A mounted device counts in every slot, but is paid for in the first."""
    n_slots = candidates.clock.slots
    members = membership(np.where(selected, candidates.slots(), -1), n_slots)
    is_mounted = np.zeros(candidates.size, dtype=bool)
    for pool_candidates in candidates.pools:
        is_mounted[pool_candidates.indices] = pool_candidates.reads_always
    if total.measure == "count" and is_mounted.any():
        later_slots = csr_array(np.arange(n_slots)[:, None] > 0)
        devices = csr_array((selected & is_mounted)[None, :], dtype=float)
        members += later_slots @ devices
    return members


def sensor_groups(candidates: Candidates, total: Total, column: str) -> Labels:
    """Return the values that the selected sensors have in a column. Pools share a group if they share a value."""
    values = [np.zeros(0, dtype=object)]
    for pool_candidates, selected in selected_by_pool(candidates, total.selection):
        roster = pool_candidates.roster
        texts = roster.groups(column, total.span).text()[selected]
        blank = texts == ""
        if blank.any():
            message = f"the sensor {roster.sensors[selected][blank][0]!r} has no `{column}` to be counted by"
            raise error("bad-cell", message, "Fill it in, or leave the sensor out with `where`.", total.span)
        values.append(texts)
    return labels(np.concatenate(values))


def refuse_split_pay(members: csr_array, prices: Prices, total: Total) -> None:
    """Refuse a budget with a row that holds some, but not all, of the candidates that share a pay curve."""
    shared = (members @ membership(prices.groups).T).tocoo()
    if (shared.data != prices.sizes[shared.col]).any():
        message = "an owner's `pay` is for all their probes together, and this constraint takes only some"
        hint = "Limit the cost of whole owners, or their `count`."
        if total.period:
            hint = f"Pay the same for each probe, or pay `per calendar {total.period}`."
        raise error("unsupported", message, hint, total.span)
