"""Which installed sensors give readings. They are in no plan, so a ban switches them off."""

import numpy as np

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.constraints.contracts import PoolTerms
from csdsl.compiler.sensors.candidates import Candidates, PoolCandidates
from csdsl.compiler.sensors.closed import sensors_at_closed_sites
from csdsl.diagnostics import error
from csdsl.language.ir import Gap, Pay, Quota
from csdsl.runtime.arrays import Bools


def working_sensors(cache: BuildCache, candidates: Candidates) -> list[Bools]:
    """Mark, for each installed pool, the open sensors whose contracts let them be read in every slot."""
    return [_working(cache, installed) for installed in candidates.installed]


def _working(cache: BuildCache, installed: PoolCandidates) -> Bools:
    pool_terms = PoolTerms(cache, installed)
    for term in pool_terms.terms.clauses:
        if isinstance(term.clause, Quota | Gap | Pay):
            message = f"`{installed.pool.name}` is installed: free, always read and outside every count"
            raise error("unsupported", message, "Leave out this clause, or `installed`.", term.clause.span)
    closed = sensors_at_closed_sites(cache.workspace, installed.roster, cache.closed_sites)
    banned = [ban.candidates for ban in pool_terms.bans()]
    return np.asarray(~np.any([closed, *banned], axis=0))
