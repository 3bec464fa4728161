"""Limits on the number or the cost of probes in each calendar period. They count earlier probes, and bind logs too."""

from collections.abc import Iterator

import numpy as np

from csdsl.audit.calendar import calendar_periods, day_of
from csdsl.audit.constraints.amounts import COST_TOLERANCE, counted_probes
from csdsl.audit.findings import Breach, Unchecked
from csdsl.audit.phrases import cite
from csdsl.audit.pool_audit import PoolAudit
from csdsl.data.logs import Log
from csdsl.data.workspace import Workspace


def check_calendar_totals(
    workspace: Workspace, log: Log, pool_audits: dict[str, PoolAudit]
) -> Iterator[Breach | Unchecked]:
    """Report each period in which audited probes are made and the sum is over the limit."""
    for total in workspace.spec.calendar_totals:
        assert total.period is not None
        citation = cite(workspace.spec, total)
        pools = [workspace.spec.pools[name] for name in pool_audits if total.selection.pool in (None, name)]
        if any(pool.mounted and not pool.installed for pool in pools):
            yield citation.unchecked("a mounted device falls in no one calendar period")
            continue
        probes = counted_probes(workspace, log, total, pool_audits)
        is_timed = ~np.isnan(probes.times)
        if not is_timed.all():
            yield citation.unchecked("a time is missing, so some probes are in no period")
        periods = calendar_periods(day_of(workspace.clock.local(np.nan_to_num(probes.times))), total.period)
        for period in np.unique(periods[probes.audited & is_timed]):
            is_inside = is_timed & (periods == period)
            own = is_inside & probes.audited
            name = f"the calendar {total.period} of {workspace.clock.text(probes.times[own].min())}"
            amount = np.nansum(probes.amounts[is_inside])
            # What earlier probes broke on their own is not held against those that add nothing.
            if amount > total.limit * (1 + COST_TOLERANCE) and np.nansum(probes.amounts[own]) > 0:
                message = f"the {total.measure} for {name} is {amount:.12g}, over {total.limit:.12g}"
                yield citation.breach(None, np.sort(probes.lines[own]).tolist(), message)
            elif np.isnan(probes.amounts[is_inside]).any():
                yield citation.unchecked(f"it is not known what some probes in {name} count for")
