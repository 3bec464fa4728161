"""What each probe of a log, and each earlier one, counts for in a limit on the count or the cost."""

from typing import NamedTuple

import numpy as np

from csdsl.audit.clauses.pay import is_paid
from csdsl.audit.pool_audit import PoolAudit
from csdsl.audit.probes import Probes
from csdsl.data.logs import Log
from csdsl.data.tables.cells import Texts, pick
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Constant, Total
from csdsl.runtime.arrays import Bools, Floats, Ints

COST_TOLERANCE = 1e-9  # relative


class CountedProbes(NamedTuple):
    """The probes that a limit may count."""

    times: Floats  # Unix seconds, or NaN
    amounts: Floats  # NaN if it is not known what a probe counts for
    audited: Bools
    lines: Ints
    groups: Texts  # the value of the limit's `per` column, or "" if it has none or that is not known


def counted_probes(
    workspace: Workspace, log: Log, total: Total, pool_audits: dict[str, PoolAudit]
) -> CountedProbes:
    """Gather the probes that a total selects, with those of any ledger's forgotten owners where they surely count."""
    pools = [pool for pool in workspace.spec.pools.values() if total.selection.pool in (None, pool.name)]
    pools = [pool for pool in pools if not pool.installed]
    parts = [_of_pool(total, pool_audits[pool.name]) for pool in pools if pool.name in pool_audits]
    ledgers = {each.origin: each for pool in pools for each in workspace.earlier_ledgers(pool)} | {
        log.origin: log
    }
    for ledger in ledgers.values():
        times, amounts, lines = ledger.forgotten_amounts(total.measure, total.selection.pool)
        is_sure = np.full(len(times), total.selection.condition is None and total.per is None)
        audited = np.full(len(times), ledger is log)
        parts.append(
            _take(CountedProbes(times, amounts, audited, lines, np.full(len(times), "", object)), is_sure)
        )
    return CountedProbes._make(map(np.concatenate, zip(*parts, strict=True)))


def _take(probes: CountedProbes, which: Bools) -> CountedProbes:
    return CountedProbes._make(column[which] for column in probes)


def _of_pool(total: Total, pool_audit: PoolAudit) -> CountedProbes:
    probes = pool_audit.probes
    context = probes.context
    sensors = _sensors(probes)
    amounts = np.ones(len(probes)) if total.measure == "count" else _costs(pool_audit, sensors)
    is_counted = np.ones(len(probes), bool)
    if condition := total.selection.condition:
        is_known = sensors >= 0
        amounts[~is_known] = np.nan
        if is_known.any():
            scope = context.roster.scope_at(sensors[is_known], probes.times[is_known])
            is_counted[is_known], _ = scope.condition(condition)
    groups = np.full(len(probes), "", object)
    if total.per == "owner":
        groups = context.terms.owners[probes.owner]
    elif total.per:
        groups = pick(context.roster.groups(total.per, total.span).text(), sensors, "")
    times = probes.times if probes.dated else np.full(len(probes), np.nan)
    return _take(CountedProbes(times, amounts, probes.audited, probes.lines, groups), is_counted)


def _sensors(probes: Probes) -> Ints:
    """Return each probe's sensor, or -1. In a pool that lists only owners, each of them is a sensor."""
    context = probes.context
    if context.pool.availability or not context.pool.owners:
        return probes.sensor
    return pick(context.roster.index(context.terms.owners), probes.owner, -1)


def _costs(pool_audit: PoolAudit, sensors: Ints) -> Floats:
    """Return each probe's whole cost. A ledger states it, since the pool's `cost` may have been edited since."""
    probes = pool_audit.probes
    costs = pool_audit.prices + _own_costs(probes, sensors)
    log = probes.context.log
    if log is not None and log.is_ledger:
        costs[probes.audited] = log.stated("cost")[probes.rows[probes.audited]]
    return costs


def _own_costs(probes: Probes, sensors: Ints) -> Floats:
    """Return the pool's `cost` of each probe. It is NaN if that is not known, or if nothing gives the probe a price."""
    cost = probes.context.pool.cost
    if cost is None:
        return np.where(probes.per_probe(is_paid(probes.context.terms)), 0, np.nan)
    if isinstance(cost, Constant):
        return np.full(len(probes), float(cost.value))
    costs = np.full(len(probes), np.nan)
    is_known = sensors >= 0
    if is_known.any():
        scope = probes.context.roster.scope_at(sensors[is_known], probes.times[is_known])
        costs[is_known] = scope.numbers(cost, blanks=True)
    return costs
