"""The limits on a whole campaign, to which a ledger is held. Earlier probes do not count in them."""

from collections.abc import Iterator

import numpy as np

from csdsl.audit.constraints.amounts import COST_TOLERANCE, counted_probes
from csdsl.audit.findings import Breach, Unchecked
from csdsl.audit.phrases import cite
from csdsl.audit.pool_audit import PoolAudit
from csdsl.data.logs import Log
from csdsl.data.tables.cells import labels, quote
from csdsl.data.workspace import Workspace


def check_campaign_totals(
    workspace: Workspace, log: Log, pool_audits: dict[str, PoolAudit]
) -> Iterator[Breach | Unchecked]:
    """Report each maximum that the ledger's probes exceed: in all, or for an owner or a value of a column."""
    for total in workspace.spec.budgets:
        if total.period:
            continue
        citation = cite(workspace.spec, total)
        probes = counted_probes(workspace, log, total, pool_audits)
        amounts = np.where(probes.audited, probes.amounts, 0)
        groups, names = labels(probes.groups) if total.per else (np.zeros(len(amounts), int), [""])
        if np.isnan(amounts).any() or (probes.audited & (groups < 0)).any():
            yield citation.unchecked("it is not known what some probes count for")
        sums = np.bincount(groups[groups >= 0], np.nan_to_num(amounts[groups >= 0]), len(names))
        for group in np.flatnonzero(sums > total.limit * (1 + COST_TOLERANCE)):
            subject = f"{total.per} {quote(names[group])}" if total.per else "the campaign"
            message = f"the {total.measure} for {subject} is {sums[group]:.12g}, over {total.limit:.12g}"
            lines = np.sort(probes.lines[probes.audited & (groups == group)]).tolist()
            yield citation.breach(names[group] if total.per == "owner" else None, lines, message)
