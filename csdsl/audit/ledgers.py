"""What a ledger states beside its probes: the pay that was promised, and the answers from private zones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csdsl.audit.findings import Breach
from csdsl.audit.phrases import Citation
from csdsl.audit.pool_audit import PoolAudit
from csdsl.data.logs import Log
from csdsl.language.ir import Circle, Pay, Region

_PAY_TOLERANCE = 1e-8  # relative
_OTHER_PAY = (
    "the ledger has other pay than the terms now give, as after a price was edited without `valid_from`"
)
_ANY_ZONE = Citation("a private zone", None, "")


def with_stated_pay(pool_audit: PoolAudit, log: Log) -> PoolAudit:
    """Take the ledger's own pay, since that was promised. If the terms give another sum, leave that unchecked."""
    probes = pool_audit.probes
    stated = np.where(probes.audited, np.append(log.stated("pay"), 0)[probes.rows], pool_audit.prices)
    n_owners = len(probes.counts)
    promised = np.bincount(probes.owner, stated * probes.audited, n_owners)
    by_terms = np.bincount(probes.owner, np.where(probes.audited, pool_audit.prices, 0), n_owners)
    differs = ~np.isclose(promised, by_terms, rtol=_PAY_TOLERANCE, atol=0)
    results = []
    for term, result in zip(probes.context.terms.clauses, pool_audit.results, strict=True):
        in_doubt = probes.under(term, differs & term.binds)
        if isinstance(term.clause, Pay) and in_doubt.any():
            unchecked = in_doubt | pool_audit.audited(result.unchecked)
            result = result._replace(unchecked=unchecked, why_unchecked=_OTHER_PAY)
        results.append(result)
    return replace(pool_audit, results=results, prices=stated)


def unclaimed_breaches(log: Log, pool_audits: dict[str, PoolAudit]) -> Iterator[Breach]:
    """Report the answers from a private zone that no clause has reported, as the zone or its owner is gone."""
    table = log.whole_table
    lines = set(table.lines[table.truths(table.column("breach")) == 1].tolist())
    for pool_audit in pool_audits.values():
        for term, result in zip(pool_audit.probes.context.terms.clauses, pool_audit.results, strict=True):
            if isinstance(term.clause, Circle | Region):
                lines -= set(pool_audit.probes.lines[pool_audit.audited(result.broken)].tolist())
    if lines:
        yield _ANY_ZONE.breach(None, sorted(lines), "an answer came from inside what was then a private zone")
