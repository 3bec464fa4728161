"""The typed IR. `param`, `let` and `demand` names are replaced by their values, and constants are folded.

Lengths are in metres, durations in seconds, clock times in seconds after local midnight.
"""

from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from csdsl.diagnostics import Span
from csdsl.language.catalog.availability import UNSTATED, Availability
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.types import Type

Entry = TypeVar("Entry", bound=Builtin)

# The `Span.file` of a table expression that is handed to a command in place of a path.
ARGUMENT = "<argument>"


class Frozen(BaseModel):
    """An immutable record. Its validator is built on first use, which keeps start-up short."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Node(Frozen):
    """A record that comes from a place in a spec."""

    span: Span


class Expr(Node):
    """An expression and its type."""

    type: Type


class Constant(Expr):
    """A number, length, duration, time of day, text or truth value, or a path that is ready to open."""

    value: bool | float | str


class Supplied(Expr):
    """A path parameter to which Python gave an array, a data frame or a graph."""

    name: str


class Handed(Expr):
    """A Python object that is handed to a method as a table."""

    take: Callable[[], object]  # A function can be hashed, where a data frame cannot.


class Ref(Expr):
    """A declared `sites` (type TABLE), phenomenon or pool."""

    name: str


class Cell(Expr):
    """A bare column name, read from the rows at hand: those of a `where`, or a pool's sensors."""

    name: str


class OwnerCell(Expr):
    """`owner.name`: a column of the pool's `owners`."""

    name: str


class Column(Expr):
    """`table.name`, joined by id to the rows at hand."""

    table: Expr
    name: str


class ProbeCount(Expr):
    """The `n` of a pay curve, or its `answers`."""

    only_answered: bool = False


class Items(Expr):
    """A list, or the values given to a variadic built-in."""

    items: tuple[Expr, ...]


class Unary(Expr):
    """A negated number or condition."""

    operator: Literal["-", "not"]
    operand: Expr


class Binary(Expr):
    """An operator and its operands. In a kernel or an objective times a number, the number is on the left."""

    operator: Literal["+", "-", "*", "/", "^", "==", "!=", "<", "<=", ">", ">=", "in", "and", "or"]
    left: Expr
    right: Expr


class Filter(Expr):
    """`table where condition`, which selects rows of a table or sensors of a pool."""

    table: Expr
    condition: Expr


class Split(Expr):
    """`objective per column`, which stands in `worst` for one objective for each value of a column of the sites."""

    objective: Expr
    column: str


class Call(Expr):
    """A call of a built-in. Arguments go by their catalog names, with constant defaults filled in."""

    name: str
    arguments: dict[str, Expr]

    @property
    def entry(self) -> Builtin:
        """The built-in's entry in the catalog."""
        return BUILTINS[self.name]

    def entry_as(self, kind: type[Entry]) -> Entry:
        """Return the entry of a call whose kind is known, typed so that its facts can be read."""
        entry = self.entry
        assert isinstance(entry, kind)
        return entry

    @property
    def operands(self) -> tuple[Expr, ...]:
        """The values given to a built-in that has one parameter, which may be variadic."""
        (argument,) = self.arguments.values()
        return argument.items if isinstance(argument, Items) else (argument,)

    def get(self, name: str) -> Expr | None:
        """Return an argument, or None if it was left out."""
        return self.arguments.get(name)

    def number(self, name: str) -> float:
        """Return the value of an argument that is a constant number, length or duration."""
        value = self.arguments[name]
        assert isinstance(value, Constant)
        return float(value.value)

    def truth(self, name: str) -> bool:
        """Return the value of an argument that is `true` or `false`."""
        return bool(self.number(name))

    def text(self, name: str) -> str | None:
        """Return an argument as text, or None if it was left out or is no constant."""
        value = self.arguments.get(name)
        return str(value.value) if isinstance(value, Constant) else None


class SitesDeclaration(Node):
    """`sites name = table`."""

    name: str
    table: Expr


class Time(Node):
    """The `time` block. With a zone alone, `start` is None and the model has no slots."""

    zone: str | None = None
    start: float | None = None  # Unix time
    slots: int = 1
    step: float | None = None
    end: float | None = None  # Unix time, from which on no slot starts
    looks_ahead: bool = False  # As in a campaign, only the first slot is carried out.


class Phenomenon(Node):
    """A `phenomenon` block. `catalog.blocks.PHENOMENON` describes its keys."""

    name: str
    kernel: Expr | None = None
    temporal: Expr | None = None
    noise: Expr | None = None
    history: Expr | None = None
    readings: Expr | None = None
    mean: Expr | None = None
    occupancy: Expr | None = None
    survey: Column | None = None
    trend: Items | None = None
    transform: str | None = None
    nugget: str | None = None
    unit: str | None = None
    has_default_kernel: bool = False  # as a survey has, if it states none

    @property
    def histories(self) -> list[Expr]:
        """The tables of its history: none, one, or the two that are fused."""
        if isinstance(self.history, Call) and self.history.type is Type.FUSION:
            return [self.history.arguments["complete"], self.history.arguments["incomplete"]]
        return [self.history] if self.history else []

    def limit_text(self, limit: float) -> str:
        """Write a limit on its value in full, with any unit."""
        return f"{limit:,.10g} {self.unit}" if self.unit else f"{limit:,.10g}"


class Pool(Node):
    """A `sensors` block. `catalog.blocks.SENSORS` describes its keys."""

    name: str
    availability: Call | None = None
    cost: Expr | None = None
    noise: Expr | None = None
    response: Expr | None = None
    false_alarm: Expr | None = None
    repeat: int | None = None
    owners: Expr | None = None
    past: Expr | None = None
    mounted: bool = False  # it reads `always`, or `every` so often
    every: float | None = None  # the seconds between readings, if it reads as it drives
    installed: bool = False
    reopen: bool = False
    existing: Expr | None = None
    label: tuple[str, ...] = ()  # the singular, and perhaps the plural
    currency: str | None = None
    contact: str | None = None
    measures: tuple[str, ...] | None = None  # the names of the phenomena that it reads
    noises: tuple[Expr, ...] = ()  # one for each of them, if `noise` is a list

    def reading(self, phenomenon: str) -> "Pool":
        """Return the pool with the `noise` that it has for this phenomenon."""
        by_name = dict(zip(self.measures or (), self.noises, strict=False))
        return self.model_copy(update={"noise": by_name[phenomenon]}) if phenomenon in by_name else self

    @property
    def kind(self) -> Availability:
        """The facts about this kind of sensor."""
        return self.availability.entry_as(Availability) if self.availability else UNSTATED


Period = Literal["day", "week", "month"]


class Clause(Node):
    """One line of a contract. Its values may differ from owner to owner."""


class Quota(Clause):
    """At most `limit` probes: in all, in each sliding `window`, or in each calendar `period`."""

    limit: Expr
    window: Expr | None = None
    period: Period | None = None


class Gap(Clause):
    """`at least duration between probes`."""

    duration: Expr


class Hours(Clause):
    """`only during` (`allowed`) or `never during` some hours of some days.

    Each stretch runs from one of the `starts` to one of the `ends`, which are times of day. `days` are the days on
    which the stretches start, Monday being 0.
    """

    allowed: bool
    starts: tuple[Expr, ...]
    ends: tuple[Expr, ...]
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)


class Dates(Clause):
    """`only from start until end`. Each is a text that spells a date and perhaps a time, or an owner's column."""

    start: Expr | None = None
    end: Expr | None = None


class Circle(Clause):
    """`never within radius of centre`, the centre being a call of `point` or of `places`."""

    radius: Expr
    centre: Call


class Region(Clause):
    """`never inside area`, the area being a call of `region`."""

    area: Call


class Consent(Clause):
    """`only if condition`."""

    condition: Expr


class Uncertainty(Clause):
    """The least uncertainty, in bits, that a probe must leave about where an owner is."""

    bits: Expr


class Pay(Clause):
    """What an owner earns. `curve` is an expression in ProbeCount, or Items: the totals for 1, 2, ... probes."""

    curve: Expr
    period: Period | None = None


class Contract(Node):
    """Clauses that bind the sensors of `pool` that meet `condition`, or all of them if it is None."""

    name: str
    pool: str
    condition: Expr | None = None
    clauses: tuple[Clause, ...] = ()


class SensorFilter(Node):
    """The sensors of `pool` (of every pool when None) that meet `condition`."""

    pool: str | None = None
    condition: Expr | None = None


class ConstraintStatement(Node):
    """One line of `subject to`."""


class Total(ConstraintStatement):
    """A bound on the number or the cost of the selected probes: in all, or in each group of `per`."""

    measure: Literal["count", "cost"]
    selection: SensorFilter
    per: str | None = None  # "owner", "slot" or a column of the sensors
    period: Period | None = None  # in place of `per`: the bound holds in each, and counts earlier probes
    relation: Literal["<=", ">=", "=="]
    limit: float


class Spacing(ConstraintStatement):
    """The least distance between any two of the selected sensors in a plan."""

    selection: SensorFilter
    distance: float


class Require(ConstraintStatement):
    """`require selection`."""

    selection: SensorFilter


class Forbid(ConstraintStatement):
    """`forbid selection`."""

    selection: SensorFilter


class GoalStatement(Node):
    """What a plan should achieve, by `kind`.

    "maximize" is for `objective - cost_weight * cost`, and "minimize" for `objective + cost_weight * cost`.
    "least_cost" minimizes cost until `objective` is as good as `target`.
    """

    kind: Literal["maximize", "minimize", "least_cost"]
    objective: Expr
    cost_weight: float = 0.0
    target: float | None = None
    target_span: Span | None = None


class SolveSettings(Frozen):
    """The `solve` block. `catalog.blocks.SOLVE` describes its keys."""

    epsilon: float = 0.02
    delta: float = 0.05
    seed: int = 0
    solver: str = "auto"
    polish: bool = True
    certify: bool | Literal["auto"] = "auto"
    search: Literal["fast", "proven"] = "fast"
    nodes: int = 20_000
    validates: bool = True  # the key `validate`, which is also the name of one of pydantic's methods


class ReportSettings(Frozen):
    """The `report` block. `catalog.blocks.REPORT` describes its keys."""

    outline: Call | None = None
    network: Call | None = None
    names: Expr | None = None


class Spec(Frozen):
    """A whole spec, with its imports merged and its types checked."""

    file: str
    title: str | None = None
    sources: tuple[str, ...] = ()  # the spec's own file, its imports and every data path that it names
    patterns: tuple[str, ...] = ()  # the paths with a `*`, whose matches are among the sources
    parameters: dict[str, Expr] = {}
    sites: dict[str, SitesDeclaration] = {}
    time: Time | None = None
    phenomena: dict[str, Phenomenon] = {}
    pools: dict[str, Pool] = {}
    contracts: tuple[Contract, ...] = ()
    goal: GoalStatement | None = None
    constraints: tuple[ConstraintStatement, ...] = ()
    options: SolveSettings = SolveSettings()
    report: ReportSettings = ReportSettings()

    @property
    def calendar_totals(self) -> list[Total]:
        """The bounds that hold in each calendar period."""
        return [total for total in self.constraints if isinstance(total, Total) and total.period]

    @property
    def currency(self) -> str | None:
        """The currency of all costs, unless the pools name none or several."""
        named = {pool.currency for pool in self.pools.values() if pool.currency}
        return named.pop() if len(named) == 1 else None

    @property
    def budgets(self) -> list[Total]:
        """The maximums that a campaign's ledger counts against: all but those of one slot."""
        totals = [total for total in self.constraints if isinstance(total, Total)]
        return [total for total in totals if total.per != "slot" and total.relation != ">="]
