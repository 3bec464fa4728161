"""Which fixed sensors are there today, and so are kept or closed by a plan. This changes no plan."""

import numpy as np

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.tables import DataBuiltin
from csdsl.language.ir import Call, Expr
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools


def existing_sensors(cache: BuildCache, candidates: Candidates) -> dict[str, Bools]:
    """Mark the sensors that are there today, for each pool that the plan chooses from.

    Unless a pool says otherwise, a running history shows one sensor at its site. That is an installed one
    if there is any, or else that of the first pool which lists the site.
    """
    is_unclaimed = _sites_with_history(cache.workspace) & ~cache.closed_sites()
    for installed in candidates.installed:
        if installed.roster.sites is not None:
            is_unclaimed[installed.roster.sites] = False
    existing = {}
    for each in sorted(candidates.pools, key=lambda each: each.pool.existing is None):
        roster = each.roster
        is_there = np.zeros(len(roster), bool)
        if roster.sites is not None:
            stated = each.pool.existing
            is_there = roster.scope.condition(stated)[0] if stated else is_unclaimed[roster.sites]
            is_unclaimed[roster.sites[is_there]] = False
        existing[each.pool.name] = is_there
    return existing


def _sites_with_history(workspace: Workspace) -> Bools:
    """Mark the sites at which some history was measured."""
    has_values = np.zeros(len(workspace.sites), bool)
    for phenomenon in workspace.spec.phenomena.values():
        for source in phenomenon.histories:
            if not _is_raster(source):
                has_values |= ~workspace.history(source).missing
    return has_values


def _is_raster(source: Expr) -> bool:
    """Tell whether a history is gridded. It then has values everywhere, and shows no station."""
    entries = (part.entry for part in walk(source) if isinstance(part, Call))
    return any(isinstance(entry, DataBuiltin) and entry.gridded for entry in entries)
