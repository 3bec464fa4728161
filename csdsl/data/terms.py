"""Contracts resolved for a list of owners: who is bound by what, with which values. Nothing is counted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from csdsl.arrays import Bools, Floats, Ints
from csdsl.catalog.units import DAY
from csdsl.data.cells import Texts, lookup, quote
from csdsl.data.expressions import Scope, leaves
from csdsl.data.geometry import Coordinates, check_comparable, degree_fault
from csdsl.data.roster import owner_scope
from csdsl.diagnostics import error
from csdsl.ir import nodes
from csdsl.ir.nodes import Circle, Clause, Consent, Contract, Hours, Items, Pay, Region

if TYPE_CHECKING:
    from csdsl.data.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Term:
    """One clause. Every array has one entry for each owner.

    `values` goes by the clause's fields, NaN for a blank or an owner it is not about: `limit` (whole),
    `window`, `duration`, `start`, `end`, `radius`, `lat`, `lon`, `bits`, and `condition` (1 or 0).
    """

    contract: Contract
    clause: Clause
    binds: Bools  # the contract matches
    doubtful: Bools  # a blank leaves it unknown whether it does
    blank: Bools  # it binds or may, and one of its values is blank
    values: dict[str, Floats]
    scope: Scope
    area: Any = None  # of a Region

    @property
    def slides(self) -> bool:
        """Whether it is a sliding window or a gap."""
        return "window" in self.values or "duration" in self.values

    @property
    def cap(self) -> float:
        """The most probes that a Pay list allows; infinite for a formula."""
        assert isinstance(self.clause, Pay)
        return len(self.clause.curve.items) if isinstance(self.clause.curve, Items) else np.inf

    def pay(self, owners: Ints, counts: Ints) -> Floats:
        """A Pay clause's totals, broadcast: 0 for no probe, NaN past `cap` or for no value."""
        assert isinstance(self.clause, Pay)
        owners, counts = np.broadcast_arrays(owners, counts)
        curve, flat = self.clause.curve, counts.ravel()
        totals = np.where(flat == 0, 0.0, np.nan)
        if isinstance(curve, Items):
            pieces = [(item, flat == count) for count, item in enumerate(curve.items, 1)]
        else:
            pieces = [(curve, flat != 0)]
        for expr, rows in pieces:
            totals[rows] = self.scope.take(owners.ravel()[rows], flat[rows]).numbers(expr, blanks=True)
        return totals.reshape(counts.shape)

    def centres(self) -> Coordinates:
        return Coordinates(np.column_stack([self.values["lon"], self.values["lat"]]), True)

    def inside(self, owners: Ints, places: Coordinates) -> Bools:
        """For a Circle or Region: whether each place is in the zone, edge included, of the owner beside it.

        False where the place or the zone is blank. For a Region, `binds` is the caller's to apply.
        """
        if self.area is not None:
            import shapely

            corners = Coordinates(np.reshape(self.area.bounds, (2, 2)), True)
            check_comparable(corners, places, "this region and the positions", self.clause.span)
            lon, lat = places.values.T
            return np.asarray(shapely.intersects_xy(self.area, np.where(lon > 180, lon - 360, lon), lat))
        check_comparable(self.centres(), places, "this zone and the positions", self.clause.span)
        distances = np.linalg.norm(self.centres().positions()[owners] - places.positions(), axis=1)
        return np.asarray(distances <= self.values["radius"][owners])


@dataclass(frozen=True, eq=False)
class Terms:
    owners: Texts
    matches: dict[str, Bools]  # by contract
    clauses: list[Term]
    reasons: Texts  # why each owner fails closed, as a phrase; empty for one who does not
    causes: np.ndarray  # and the Contract or Clause behind it; None when no contract matches

    @property
    def closed(self) -> Bools:
        """Owners who must never be probed because their terms are unknown. A plain `no` is known."""
        return np.asarray(self.reasons != "")

    @property
    def zones(self) -> list[Term]:
        return [term for term in self.clauses if isinstance(term.clause, Circle | Region)]

    def index(self, ids: object) -> Ints:
        return lookup(self.owners, ids)


def read_terms(workspace: Workspace, pool: nodes.Pool, owners: Texts, only: Any = Clause) -> Terms:
    """The terms of distinct `owners`, with the clauses of the types in `only`."""
    scope = owner_scope(workspace, pool, owners)
    contracts = [contract for contract in workspace.spec.contracts if contract.pool == pool.name]
    reasons, causes = np.full(len(owners), "", dtype=object), np.full(len(owners), None, dtype=object)

    def close(who: Bools, reason: str, cause: Contract | Clause | None) -> None:
        fresh = who & (reasons == "")
        reasons[fresh] = reason
        causes[fresh] = np.fromiter([cause], dtype=object)  # NumPy would iterate over a bare node.

    matches, clauses = {}, []
    for contract in contracts:
        binds, doubtful = np.ones(len(owners), dtype=bool), np.zeros(len(owners), dtype=bool)
        if contract.condition:
            binds, doubtful = scope.condition(contract.condition)
        matches[contract.name] = binds
        close(doubtful, f"a blank leaves it unknown whether the contract `{contract.name}` applies", contract)
        for clause in (clause for clause in contract.clauses if isinstance(clause, only)):
            about = np.flatnonzero(binds | doubtful)
            values, blank = {}, np.zeros(len(owners), dtype=bool)
            for name, some in _values(clause, scope.take(about), owners[about]).items():
                values[name] = np.full(len(owners), np.nan)
                values[name][about] = some
                blank[about] |= np.isnan(some)
            area = workspace.area(clause.area) if isinstance(clause, Region) else None
            clauses.append(Term(contract, clause, binds, doubtful, blank, values, scope, area))
            close(blank, f"a value of the clause on line {clause.span.line} is blank", clause)
    if contracts:
        close(~np.any(list(matches.values()), axis=0), "no contract matches", None)
    _check_one_pay(clauses, owners)
    return Terms(owners, matches, clauses, reasons, causes)


def _values(clause: Clause, scope: Scope, owners: Texts) -> dict[str, Floats]:
    match clause:
        case Hours():
            start, end = scope.clocks(clause.start), scope.clocks(clause.end)
            if (wrong := (start == end) | (start == DAY)).any():
                message = f"the hours of the owner {quote(owners[wrong][0])} start at their end or at 24:00"
                raise error("bad-value", message, "For a whole day, write 00:00 and 24:00.", clause.span)
            return {"start": start, "end": end}
        case Consent():
            yes, unknown = scope.condition(clause.condition)
            return {"condition": np.where(unknown, np.nan, yes)}
        case Pay():
            # The curve itself waits for a count; its columns show whose is blank.
            return {f"column {leaf.name}": scope.numbers(leaf, blanks=True) for leaf in leaves(clause.curve)}
    values = {}
    for name in ("limit", "window", "duration", "radius", "bits"):
        if expr := getattr(clause, name, None):
            numbers = scope.numbers(expr, blanks=True)
            if (wrong := numbers <= 0 if name == "window" else numbers < 0).any():
                message = f"the {name} of the owner {quote(owners[wrong][0])} is {numbers[wrong][0]:g}"
                raise error("bad-value", message, "Give a positive value, or leave it blank.", expr.span)
            values[name] = np.floor(numbers + 1e-9) if name == "limit" else numbers
    if isinstance(clause, Circle):
        places = np.column_stack(
            [scope.numbers(clause.centre.arguments[k], blanks=True) for k in ("lon", "lat")]
        )
        if fault := degree_fault(places):
            message = f"the coordinates of the zone of {quote(owners[fault[0]])} cannot be used: {fault[1]}"
            raise error(
                "bad-coordinates", message, "Write point(latitude, longitude) in degrees.", clause.span
            )
        values["lon"], values["lat"] = Coordinates(places, True).without_null_island().values.T
    return values


def _check_one_pay(clauses: list[Term], owners: Texts) -> None:
    paying = [term for term in clauses if isinstance(term.clause, Pay)]
    twice = np.flatnonzero(sum((term.binds for term in paying), np.zeros(len(owners))) > 1)
    if len(twice):
        first, second, *_ = (term.clause.span for term in paying if term.binds[twice[0]])
        hint = "Keep one, or give their contracts conditions that exclude each other."
        raise error(
            "bad-pay", f"the owner {quote(owners[twice[0]])} has two `pay` clauses", hint, second, [first]
        )
