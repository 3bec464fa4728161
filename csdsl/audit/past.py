"""A pool's earlier probes."""

import numpy as np
import pandas as pd

from csdsl.audit.findings import Unchecked
from csdsl.audit.identity import match, read_names
from csdsl.audit.phrases import cite
from csdsl.audit.probes import PAST, Entries, Setting, times_of
from csdsl.diagnostics import counted, error
from csdsl.ir.nodes import Gap, Pay, Quota


def read_past(setting: Setting) -> tuple[Entries | None, list[Unchecked]]:
    """The earlier probes of the owners of the terms; and a finding if some rows might be anyone's."""
    workspace, pool = setting.workspace, setting.pool
    if pool.past is None or not any(isinstance(t.clause, Quota | Gap | Pay) for t in setting.terms.clauses):
        return None, []
    log = workspace.log(pool.past)
    if log.dates_only and any(term.slides for term in setting.terms.clauses):
        message = f"{log.table.name} has dates without times of day, so windows and gaps cannot count it"
        raise error("bad-file", message, "Write times as 2026-03-02 16:00.", pool.past.span)
    names = read_names(workspace, log)
    found = match(workspace, pool, names)
    mine = (names.pool == "") | (names.pool == pool.name)
    owner = np.where(mine, setting.terms.index(found.owner), -1)[names.of_row]
    entries = Entries(owner, found.sensor[names.of_row], times_of(log), np.full(len(log), PAST))

    stray = found.owner == ""
    if pool.availability:
        roster = workspace.roster(pool.name)
        # Where sensors have owners of another name, a retired device may have been any owner's.
        if (roster.sensors != roster.owners[roster.owner_of]).any():
            stray |= ~found.known & (names.owner == "")
    for other in workspace.spec.pools.values():
        if other is not pool and stray.any():
            stray &= ~(match(workspace, other, names).known & (names.pool == ""))
    misnamed = ~mine & ~np.isin(names.pool, list(workspace.spec.pools))
    lost = ((stray & mine) | (misnamed & found.known))[names.of_row]
    if not lost.any():
        return entries.take(owner >= 0), []
    why = (
        f"`past` has {counted(lost.sum(), 'row')} of no known owner or pool, which no clause could count; "
        f"the first is {log.table.where(int(lost.argmax()))}"
    )
    return entries.take(owner >= 0), [cite(workspace.spec, pool).unchecked(why)]


def without_logged(past: Entries, logged: Entries) -> Entries:
    """A log often is, or overlaps, the file of `past`. Each of its rows stands for one equal row there."""
    if all(np.array_equal(a, b, equal_nan=True) for a, b in zip(past[:3], logged[:3], strict=True)):
        return past.take(np.arange(0))
    # Rows without a time cannot be told to be the same, unless all are.
    shared = pd.Index(past.times).isin(logged.times) & ~np.isnan(past.times)
    if not shared.any():
        return past
    owner, sensor, times, _ = logged.plus(past.take(shared))
    # Either file may name owners alone.
    sensor = np.where(np.bincount(owner, sensor < 0)[owner] > 0, -1, sensor)
    rows = pd.DataFrame({"owner": owner, "sensor": sensor, "time": times})
    kinds = rows.groupby(list(rows), sort=False, dropna=False).ngroup().to_numpy()
    in_log, in_past = np.split(kinds, [len(logged.owner)])
    copy = pd.Series(in_past).groupby(in_past, sort=False).cumcount().to_numpy()
    shared[shared] = copy < np.bincount(in_log, minlength=kinds.max() + 1)[in_past]
    return past.take(~shared)
