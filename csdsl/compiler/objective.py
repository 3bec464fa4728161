"""From the goal's expression to its objective. Each built-in is built by the function that its entry names."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from csdsl.compiler.builtins.demand import NoDemand, weights
from csdsl.compiler.cache import BuildCache
from csdsl.compiler.constraints.installed import working_sensors
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.compiler.sensors.outcomes import OWN_VERSION, OutcomeTable, Version
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.base import ModelObjective
from csdsl.core.objectives.composition import Sum
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Selection
from csdsl.diagnostics import Diagnostic, Span, error
from csdsl.language.catalog.objectives import OBJECTIVES, ObjectiveEntry
from csdsl.language.ir import Binary, Call, Constant, Expr, Ref, Spec
from csdsl.language.wording import either
from csdsl.runtime.arrays import Bools, Floats

if TYPE_CHECKING:
    from csdsl.compiler.phenomena.field import Field


@dataclass(frozen=True)
class PredictionTask:
    """What an objective that scores predictions is about, so that a plan can be tried on held-out history."""

    field: Field
    demand: Floats  # (slots, sites), summing to 1
    outcomes: Outcomes


class Remainder(NamedTuple):
    """What a plan leaves, in terms that say more to a user than a share does."""

    quantity: Literal["mean variance", "misclassified"]
    after: Callable[[Selection, float], float | None]  # from a plan and its value; None if it cannot be told


@dataclass(frozen=True)
class ObjectiveTerm:
    """An expression of the goal, with the objective that it compiles to."""

    objective: ModelObjective
    expr: Expr
    parts: tuple[ObjectiveTerm, ...] = ()
    # What is minimized is `baseline` less the objective: solvers maximize the impact avoided.
    baseline: float = 0.0
    prediction: PredictionTask | None = None
    # What is maximized is the objective less `offset`: solvers also count the removal of an unknown trend.
    offset: float = 0.0
    remainder: Remainder | None = None

    @property
    def judges_limit(self) -> bool:
        """Whether it is about telling the sites above a limit from those below."""
        return self.remainder is not None and self.remainder.quantity == "misclassified"

    def reported(self, value: float) -> float:
        """Convert a solver's value to the user's."""
        return self.baseline - value if self.minimized else value - self.offset

    def unreported(self, value: float) -> float:
        """Convert a user's value to the solver's."""
        return self.baseline - value if self.minimized else value + self.offset

    @property
    def span(self) -> Span:
        """Where the user wrote it."""
        return self.expr.span

    @property
    def minimized(self) -> bool:
        """Whether less of what the user wrote is better."""
        if self._entry and self._entry.minimized:
            return True
        return any(part.minimized for part in self.parts)

    @property
    def why_submodular(self) -> str | None:
        """Why it is submodular on any data, if the catalog says so."""
        return self._entry.why_submodular if self._entry else None

    @property
    def _entry(self) -> ObjectiveEntry | None:
        entry = self.expr.entry if isinstance(self.expr, Call) else None
        return entry if isinstance(entry, ObjectiveEntry) else None

    def leaves(self) -> Iterator[ObjectiveTerm]:
        """Yield the terms that have no parts, from left to right."""
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.leaves()


@dataclass
class ObjectiveContext:
    """What the builder of an objective is given beside its call. It returns an `ObjectiveTerm`."""

    cache: BuildCache
    candidates: Candidates
    max_probes: int  # no plan that is valued has more
    versions: Sequence[Version] = (OWN_VERSION,)  # The objective is built under the first, with room for all.
    district: Bools | None = None  # the only sites whose demand counts
    n_districts: int = 1  # how many such sets of sites the objective is built for

    @cached_property
    def working(self) -> list[Bools]:
        """For each installed pool, the sensors that may be read in every slot."""
        return working_sensors(self.cache, self.candidates)

    @property
    def is_drive_by(self) -> bool:
        """Whether an outcome may hold several readings of one slot."""
        return any(pool.every for pool in self.cache.spec.pools.values())

    @cached_property
    def outcome_table(self) -> OutcomeTable:
        """The outcomes that are possible in any of the versions."""
        return OutcomeTable(self.cache, self.candidates, self.working, self.versions)

    def outcomes(self) -> Outcomes:
        """Return where probes land."""
        return self.outcome_table.outcomes()

    def readings_of(self, field: Field) -> Outcomes:
        """Return where the probes that measure a field land, with their noise on the field's own scale."""
        _require_measures(self.cache.spec, field.name)
        outcomes = self.outcome_table.outcomes(field.noise, field.name)
        # An outcome has one noise, so the site of its first reading stands for all.
        sites = PointIndex(field.process.n_sites).site(outcomes.readings[:, 0])
        return replace(outcomes, noise=field.process.reading_noise(sites, outcomes.noise))

    def field(self, call: Call) -> Field:
        """Return the Gaussian field that the call's `phenomenon` names."""
        phenomenon = call.arguments["phenomenon"]
        assert isinstance(phenomenon, Ref)
        return self.cache.field(phenomenon.name)

    def demand(self, call: Call) -> Floats:
        """Return the call's `demand`, as (slots, sites) weights that sum to 1."""
        demand = weights(self.cache.workspace, call.get("demand"))
        if self.district is not None:
            demand = demand * self.district
            if not demand.any():
                raise NoDemand(
                    Diagnostic("bad-value", "a district has no demand", "Leave it out.", call.span)
                )
        return demand / demand.sum()


def _require_measures(spec: Spec, phenomenon: str) -> None:
    """Refuse to guess what a pool reads, and a phenomenon that none reads."""
    fields = [name for name, each in spec.phenomena.items() if each.occupancy is None]
    pools = [pool for pool in spec.pools.values() if pool.availability]
    for pool in pools:
        if pool.measures is None and len(fields) > 1 and len(pools) > 1:
            message = f"there are several phenomena and several pools, and `{pool.name}` does not say which it reads"
            hint = f"Give each pool its `measures`, such as `measures = [{', '.join(fields)}]`."
            raise error("missing", message, hint, pool.span)
    if pools and all(pool.measures and phenomenon not in pool.measures for pool in pools):
        hint = "Add it to the `measures` of a pool, or take it out of the goal."
        raise error("missing", f"no pool measures `{phenomenon}`", hint, spec.phenomena[phenomenon].span)


def build_term(context: ObjectiveContext, expr: Expr) -> ObjectiveTerm:
    """Compile an objective: a weighted sum, or a call of a built-in."""
    if isinstance(expr, Binary):
        return _build_sum(context, expr)
    assert isinstance(expr, Call)
    builder = expr.entry.load(expr.entry.builder, expr.span)
    _require_drive_by_support(context, expr)
    entry = expr.entry
    is_whole = isinstance(entry, ObjectiveEntry) and not entry.variadic and "demand" not in entry.parameters
    if context.district is not None and is_whole:
        hint = "Use an objective that takes `demand:`, such as `variance_reduction`."
        raise error(
            "unsupported", f"`{expr.name}` is of all sites at once, so `per` cannot split it", hint, expr.span
        )
    return builder(context, expr)


def _require_drive_by_support(context: ObjectiveContext, call: Call) -> None:
    """Refuse a sensor that reads as it drives, under an objective that takes one reading in each slot."""
    entry = call.entry
    if not isinstance(entry, ObjectiveEntry) or entry.takes_drive_by:
        return
    for pool in context.cache.spec.pools.values():
        if pool.every:
            message = f"`{call.name}` cannot value the pool `{pool.name}`, which reads as it drives"
            able = either(
                f"`{other.name}`" for other in OBJECTIVES if other.takes_drive_by and not other.variadic
            )
            raise error(
                "unsupported", message, f"Use {able}, or say `reads = always`.", call.span, [pool.span]
            )


def _build_sum(context: ObjectiveContext, expr: Binary) -> ObjectiveTerm:
    addends = _addends(expr, 1.0)
    factors = [factor for factor, _ in addends]
    parts = tuple(build_term(context, addend) for _, addend in addends)
    baseline = float(np.dot(factors, [part.baseline for part in parts]))
    offset = float(np.dot(factors, [part.offset for part in parts]))
    return ObjectiveTerm(
        Sum([part.objective for part in parts], factors), expr, parts, baseline, offset=offset
    )


def _addends(expr: Expr, factor: float) -> list[tuple[float, Expr]]:
    """Multiply out `factor * expr`. The type checker leaves only sums, and products with the constant first."""
    if not isinstance(expr, Binary):
        return [(factor, expr)]
    if isinstance(expr.left, Constant):
        return _addends(expr.right, factor * float(expr.left.value))
    return _addends(expr.left, factor) + _addends(expr.right, factor)
