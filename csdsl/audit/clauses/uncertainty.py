"""The clause `at least n bits of location uncertainty`.

Let p(s) be the chance that a probe lands at the site s, or 0 if s is in one of the owner's private zones, where
it gives no reading. With q = p / sum(p), the uncertainty is the Shannon entropy -sum of q(s) log2 q(s).
"""

import numpy as np

from csdsl.audit.clauses.result import ClauseResult
from csdsl.audit.context import AuditContext
from csdsl.audit.entropy_source import EntropySource
from csdsl.audit.probes import Probes
from csdsl.data.pools.terms import Term
from csdsl.runtime.arrays import Bools, Floats, Ints

_TOLERANCE = 1e-9  # bits

# The sensor, the site and the chance of each entry of a sparse matrix of landing chances.
_Landings = tuple[Ints, Ints, Floats]


def check_uncertainty(probes: Probes, term: Term, entropy_source: EntropySource | None) -> ClauseResult:
    """Find the probes whose place is too certain. Of logs, only a ledger shows that for a moving sensor."""
    promised = term.values["bits"][probes.owner]
    bound = probes.bound_by(term) & probes.audited & (promised > 0)
    has_sensor = bound & (probes.sensor >= 0)
    bits = np.full(len(probes), np.nan)
    if probes.context.pool.kind.fixed:
        bits[:] = 0
    elif probes.context.is_plan and has_sensor.any():
        bits[has_sensor] = _planned_bits(probes, has_sensor, entropy_source)
    elif probes.context.log is not None and probes.context.log.is_ledger:
        bits[bound] = probes.context.log.stated("bits")[probes.rows[bound]]

    def describe(firsts: Ints) -> list[str]:
        return [
            f"{found:.4g} bits of location uncertainty, under the {least:g} promised"
            for found, least in zip(bits[firsts], promised[firsts], strict=True)
        ]

    broken = bound & (bits < promised - _TOLERANCE)
    why = "nothing shows how uncertain a moving sensor's place was"
    return ClauseResult(broken, describe, bound & np.isnan(bits), why)


def _planned_bits(probes: Probes, which: Bools, entropy_source: EntropySource | None) -> Floats:
    """Return the uncertainty of the marked probes of a plan, or NaN if nothing gives it."""
    context = probes.context
    sensors = probes.sensor[which]
    landings = _stated_landings(context)
    if landings is not None:
        owner_of = np.full(len(context.roster), -1)
        owner_of[sensors] = probes.owner[which]
        return _entropies(context, landings, owner_of)[sensors]
    if entropy_source is not None and context.pool.kind.moves:
        times = probes.times[which] if probes.dated else None
        return entropy_source.location_entropy(context.pool.name, context.roster.sensors[sensors], times)
    return np.full(len(sensors), np.nan)


def _stated_landings(context: AuditContext) -> _Landings | None:
    """Return the landing chances if the data states them outright, and they do not vary with time."""
    kind = context.pool.kind
    roster = context.roster
    table = roster.table
    if kind.squares and not kind.detector and roster.members is not None:
        entries = roster.members.tocoo()
        return entries.row, entries.col, entries.data
    if kind.lists_chances and not table.find("time"):
        sites = context.workspace.sites.locate(table, table.need("site"))
        return roster.sensor_of, sites, table.numbers(table.need("p"), low=0, high=1)
    return None


def _entropies(context: AuditContext, landings: _Landings, owner_of: Ints) -> Floats:
    """Return the entropy of each sensor of the roster. One whose `owner_of` is -1 is skipped, and gets 0."""
    sensors, sites, chances = landings
    kept = np.flatnonzero((owner_of[sensors] >= 0) & (sites >= 0) & (chances > 0))
    for zone in context.terms.zones:
        owners = owner_of[sensors[kept]]
        places = context.workspace.sites.located(zone.clause.span, sites[kept])
        is_silent = zone.binds[owners] & zone.inside(owners, places)
        kept = kept[~is_silent]
    sensors = sensors[kept]
    shares = chances[kept] / np.bincount(sensors, chances[kept])[sensors]
    return np.bincount(sensors, -shares * np.log2(shares), len(owner_of)).astype(float)
