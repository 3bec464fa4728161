"""What earlier probes have used up of the model's own slots and calendar periods."""

import numpy as np

from csdsl.compiler.constraints.contracts import PoolTerms
from csdsl.compiler.constraints.past_pay import past_pay
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.compiler.sensors.attributes import probe_costs
from csdsl.diagnostics import error
from csdsl.language.ir import Constant, Total
from csdsl.runtime.arrays import Bools, Floats, Ints


def used_copies(terms: PoolTerms) -> Bools:
    """Mark the candidates that would probe a sensor more often in one slot than `repeat` allows.

    Those are a sensor's last copies in the slot, one for each earlier probe.
    """
    candidates = terms.candidates
    probes, slots = _past_in_slots(terms)
    is_unlimited = candidates.pool.repeat is None and candidates.pool.kind.unlimited
    if not len(probes) or is_unlimited:
        return np.zeros(len(candidates), dtype=bool)
    counts = _counts_by_sensor_and_slot(terms, probes, slots)
    if candidates.reads_always:
        used = counts.max(axis=1)[candidates.sensors]
    else:
        used = counts[candidates.sensors, candidates.slots]
    copy = np.arange(len(candidates)) % candidates.copies
    return np.asarray(copy >= candidates.copies - used)


def used_of_total(terms: PoolTerms, total: Total) -> Floats:
    """Return the count or the cost, in each slot, of the earlier probes that a total selects.

    A probe of an unknown sensor counts if the total has no condition, and costs only its owner's pay.
    """
    probes, slots = _past_in_slots(terms)
    if not len(probes):
        return np.zeros(terms.clock.slots)
    amounts = _amounts(terms, total, probes, np.nan_to_num(past_pay(terms.terms, terms.clock, terms.past)))
    return np.bincount(slots, amounts, terms.clock.slots).astype(float)


def used_in_periods(terms: PoolTerms, total: Total, periods: Ints) -> Floats:
    """Return the same for each of these rising calendar periods, but refuse a probe whose share is not known."""
    assert total.period is not None
    past = terms.past
    hint = "Give each earlier probe its time and its sensor, and keep its owner's terms of that time in `owners`."
    if np.isnan(past.times).any():
        raise error(
            "bad-cell", "this limit counts earlier probes by their time, and some have none", hint, total.span
        )
    own_periods = period_numbers(terms.clock.local(past.times), total.period)
    probes = np.flatnonzero(np.isin(own_periods, periods))
    amounts = _amounts(terms, total, probes, past_pay(terms.terms, terms.clock, past))
    goes_by_sensor = total.selection.condition or (total.measure == "cost" and _cost_varies(terms))
    if np.isnan(amounts).any() or (goes_by_sensor and (past.sensors[probes] < 0).any()):
        raise error(
            "bad-cell",
            "this limit counts earlier probes, and what some count for is not known",
            hint,
            total.span,
        )
    used = np.bincount(np.searchsorted(periods, own_periods[probes]), amounts, len(periods))
    return used + _forgotten_in_periods(terms, total, periods)


def _forgotten_in_periods(terms: PoolTerms, total: Total, periods: Ints) -> Floats:
    """Return what a ledger's forgotten owners used. They count under any `where`, as nothing shows who they were."""
    assert total.period is not None
    pool = terms.candidates.pool
    used = np.zeros(len(periods))
    for log in terms.cache.workspace.earlier_ledgers(pool):
        times, amounts, _ = log.forgotten_amounts(total.measure, pool.name)
        used += (period_numbers(terms.clock.local(times), total.period) == periods[:, None]) @ amounts
    return used


def _cost_varies(terms: PoolTerms) -> bool:
    cost = terms.candidates.pool.cost
    return cost is not None and not isinstance(cost, Constant)


def _amounts(terms: PoolTerms, total: Total, probes: Ints, pay: Floats) -> Floats:
    """Return what each of these earlier probes counts for. `pay` has an entry for every earlier probe."""
    sensors = terms.past.sensors[probes]
    amounts: Floats = np.ones(len(probes))
    if total.measure == "cost":
        amounts = pay[probes]
        # Under a calendar limit, a price that is the same for all holds for an unknown sensor too.
        is_priced = (sensors >= 0) | (total.period is not None and not _cost_varies(terms))
        times = terms.past.times[probes[is_priced]]
        amounts[is_priced] += probe_costs(terms.candidates.roster, np.maximum(sensors[is_priced], 0), times)
    if condition := total.selection.condition:
        # An owner's columns may have changed since, so each probe goes by those of its own time.
        is_selected = sensors >= 0
        scope = terms.candidates.roster.scope_at(sensors[is_selected], terms.past.times[probes[is_selected]])
        is_selected[is_selected], _ = scope.condition(condition)
        return np.where(is_selected, amounts, 0)
    return amounts


def _past_in_slots(terms: PoolTerms) -> tuple[Ints, Ints]:
    """Return the numbers of the earlier probes that lie in a slot, and their slots."""
    if terms.clock.starts is None:
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int)
    probes = np.flatnonzero(~np.isnan(terms.past.times))
    slots = terms.clock.slot(terms.past.times[probes])
    inside = (slots >= 0) & (slots < terms.clock.slots)
    return probes[inside], slots[inside]


def _counts_by_sensor_and_slot(terms: PoolTerms, probes: Ints, slots: Ints) -> Ints:
    """Count earlier probes. One of an unknown sensor counts for each sensor of its owner."""
    roster = terms.candidates.roster
    owners = terms.past.owners[probes]
    sensors = terms.past.sensors[probes]
    is_known = sensors >= 0
    by_sensor = np.zeros((len(roster), terms.clock.slots), dtype=int)
    np.add.at(by_sensor, (sensors[is_known], slots[is_known]), 1)
    by_owner = np.zeros((len(roster.owners), terms.clock.slots), dtype=int)
    np.add.at(by_owner, (owners[~is_known], slots[~is_known]), 1)
    return by_sensor + by_owner[roster.owner_of]
