"""The feasible set of a spec, from its contracts and the statements of its `subject to` block."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.constraints import mounted
from csdsl.compiler.constraints.contracts import Ban, PoolTerms
from csdsl.compiler.constraints.filters import selected_by_pool, selected_sensors
from csdsl.compiler.constraints.pay import pay_prices
from csdsl.compiler.constraints.slot_usage import used_copies
from csdsl.compiler.constraints.totals import build_total
from csdsl.compiler.sensors.candidates import Candidates, PoolCandidates, candidate_costs
from csdsl.compiler.sensors.closed import sensors_at_closed_sites
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.constraints.linear import LinearConstraint, Prices
from csdsl.core.constraints.spacing import MinimumSpacing
from csdsl.diagnostics import error
from csdsl.language.ir import ConstraintStatement, Forbid, Require, Spacing, Spec, Total
from csdsl.runtime.arrays import Bools, Floats


class _PoolPart(NamedTuple):
    """What one pool adds to the feasible set, over its own candidates."""

    candidates: PoolCandidates
    constraints: list[LinearConstraint]
    costs: Floats
    pays: list[Prices]


class AllowedPlans(NamedTuple):
    """The plans that a spec allows, with the prices of their probes."""

    feasible_set: LinearFeasibleSet
    is_cautious: bool  # terms change within the slots, and the set lacks some plans that would keep them


class ContractLimits(NamedTuple):
    """What the pools and their contracts allow, before any statement of `subject to`."""

    pools: list[PoolTerms]
    constraints: list[LinearConstraint]
    prices: Prices


def contract_limits(cache: BuildCache, candidates: Candidates) -> ContractLimits:
    """Return the bans, the caps and the prices of all pools."""
    pools = [PoolTerms(cache, pool_candidates) for pool_candidates in candidates.pools]
    parts = [_pool_part(cache, terms) for terms in pools]
    constraints = [
        _widen(constraint, part.candidates.start, candidates.size)
        for part in parts
        for constraint in part.constraints
    ]
    return ContractLimits(pools, constraints, _join_prices(parts, candidates.size))


def selection_limits(
    candidates: Candidates, statement: ConstraintStatement
) -> tuple[list[LinearConstraint], list[MinimumSpacing]]:
    """Return what a `forbid`, a `require` or a `spacing` asks for."""
    if isinstance(statement, Forbid):
        forbidden = selected_sensors(candidates, statement.selection) >= 0
        return [LinearConstraint.ban(forbidden, statement.span)], []
    if isinstance(statement, Require):
        return [_require(candidates, statement)], []
    assert isinstance(statement, Spacing)
    spacing = _spacing(candidates, statement)
    too_near = _near_installed(candidates, statement, spacing)
    return [LinearConstraint.ban(too_near, statement.span)] if too_near.any() else [], [spacing]


def build_feasible_set(cache: BuildCache, candidates: Candidates) -> AllowedPlans:
    """Return the plans that the contracts and the constraints allow."""
    pools, constraints, prices = contract_limits(cache, candidates)
    terms_by_pool = {terms.candidates.pool.name: terms for terms in pools}
    is_paid = prices.groups >= 0
    if cache.spec.calendar_totals:
        prices = prices.without_flat_groups()  # A budget can then hold only some of an owner's probes.
    spacings: list[MinimumSpacing] = []
    for statement in cache.spec.constraints:
        if isinstance(statement, Total):
            constraints.append(build_total(candidates, statement, prices, terms_by_pool))
        else:
            rows, distances = selection_limits(candidates, statement)
            constraints += rows
            spacings += distances
    feasible_set = LinearFeasibleSet(constraints, prices, spacings)
    refuse_unpriced(cache.spec, candidates, feasible_set.usable & ~is_paid)
    lines = sorted({span.line for terms in pools for span in terms.cautious if span.line})
    if lines:
        cache.workspace.notes.add(
            f"The terms on line {' and '.join(map(str, lines))} change within the slots for some owners. The plan "
            "keeps them with room to spare, so it has no certificate. For one, plan up to the change and from it apart."
        )
    return AllowedPlans(feasible_set, is_cautious=bool(lines))


def _pool_part(cache: BuildCache, terms: PoolTerms) -> _PoolPart:
    candidates = terms.candidates
    reads_repeatedly = candidates.reads_always and (terms.clock.slots > 1 or candidates.pool.every)
    if reads_repeatedly and terms.terms.clauses:
        caps, pays = mounted.caps_and_pay(terms)
    else:
        caps = list(terms.caps())
        pays = list(pay_prices(terms, caps))
    bans = [*terms.bans(), *(unpriced for _, unpriced in pays)]
    closed = sensors_at_closed_sites(cache.workspace, candidates.roster, cache.closed_sites)
    bans.append(Ban(closed[candidates.sensors], candidates.pool.span))
    bans.append(Ban(used_copies(terms), candidates.pool.span))
    constraints = [LinearConstraint.ban(ban.candidates, ban.span) for ban in bans if ban.candidates.any()]
    costs = candidate_costs(candidates, terms.clock)
    return _PoolPart(candidates, constraints + caps, costs, [prices for prices, _ in pays])


def _widen(constraint: LinearConstraint, start: int, n_candidates: int) -> LinearConstraint:
    """Turn a constraint over one pool's candidates, which begin at `start`, into one over all."""
    members = constraint.members
    if members.shape[1] == n_candidates:
        return constraint
    shape = (members.shape[0], n_candidates)
    return replace(
        constraint, members=csr_array((members.data, members.indices + start, members.indptr), shape)
    )


def _join_prices(parts: list[_PoolPart], n_candidates: int) -> Prices:
    """Put the pools' costs end to end, and number their pay groups in one sequence."""
    costs = np.zeros(n_candidates)
    groups = np.full(n_candidates, -1)
    steps: list[Floats] = [np.zeros(0)]
    n_groups = 0
    for part in parts:
        costs[part.candidates.indices] = part.costs
        for pay in part.pays:
            paid = np.flatnonzero(pay.groups >= 0)
            groups[part.candidates.start + paid] = n_groups + pay.groups[paid]
            steps.append(pay.steps)
            n_groups += len(pay.sizes)
    return Prices(costs, groups, np.concatenate(steps))


def _require(candidates: Candidates, statement: Require) -> LinearConstraint:
    """Ask for at least one probe of each selected sensor."""
    sensors = selected_sensors(candidates, statement.selection)
    if not (sensors >= 0).any():
        hint = "Check the condition; texts are compared exactly."
        raise error("bad-value", "no sensor matches this `require`", hint, statement.span)
    return LinearConstraint.grouped("require", sensors, 1, np.inf, statement.span)


def _spacing(candidates: Candidates, statement: Spacing) -> MinimumSpacing:
    sites = [np.zeros(0, dtype=int)]
    for pool_candidates, selected in selected_by_pool(candidates, statement.selection):
        roster = pool_candidates.roster
        if roster.sites is None:
            message = (
                f"`spacing` needs sensors that stay in one place, and those of `{roster.pool.name}` do not"
            )
            raise error("unsupported", message, "Name a pool whose availability is `fixed`.", statement.span)
        sites.append(roster.sites[selected])
    positions = candidates.workspace.sites.positions(statement.span, np.concatenate(sites))
    sensors = selected_sensors(candidates, statement.selection)
    return MinimumSpacing(sensors, positions, statement.distance, statement.span)


def _near_installed(candidates: Candidates, statement: Spacing, spacing: MinimumSpacing) -> Bools:
    """Mark the candidates too near an installed sensor. Only a `spacing` that names no pool minds those."""
    rosters = [installed.roster for installed in candidates.installed]
    sites = [roster.sites for roster in rosters if roster.sites is not None]
    if not sites or statement.selection.pool is not None:
        return np.zeros(candidates.size, dtype=bool)
    return spacing.near(candidates.workspace.sites.positions(statement.span, np.concatenate(sites)))


def refuse_unpriced(spec: Spec, candidates: Candidates, unpaid: Bools) -> None:
    """If the model uses `cost`, refuse a usable candidate with neither a cost nor pay: it would be free."""
    uses = [total.span for total in spec.constraints if isinstance(total, Total) and total.measure == "cost"]
    if spec.goal and (spec.goal.cost_weight or spec.goal.kind == "least_cost"):
        uses.append(spec.goal.span)
    if not uses:
        return
    for pool_candidates in candidates.pools:
        pool = pool_candidates.pool
        unpaid_in_pool = unpaid[pool_candidates.indices]
        if pool.cost is None and unpaid_in_pool.any():
            sensor = pool_candidates.roster.sensors[pool_candidates.sensors[unpaid_in_pool.argmax()]]
            message = f"the model uses `cost`, and the sensor {sensor!r} of `{pool.name}` has no price"
            hint = "Give the pool a `cost`, if only 0, or its owners a contract with `pay`."
            raise error("unpriced", message, hint, pool.span, uses[:1])
