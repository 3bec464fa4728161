"""The syntax tree: what was written and where, with no name resolved."""

from __future__ import annotations

from typing import NamedTuple

from csdsl.diagnostics import Span


class Name(NamedTuple):
    """A word that is no keyword."""

    span: Span
    text: str
    quoted: bool = False  # in backticks


class Number(NamedTuple):
    """A number, with or without a unit."""

    span: Span
    digits: str
    unit: Name | None


class Clock(NamedTuple):
    """A time of day, such as `07:30`."""

    span: Span
    digits: str


class Text(NamedTuple):
    """A text in quotes."""

    span: Span
    value: str


class Attribute(NamedTuple):
    """`base.name`."""

    span: Span
    base: Expr
    name: Name


class Setting(NamedTuple):
    """A block's `key = value`, or a call's `key: value`."""

    span: Span
    key: Name
    value: Expr


class Call(NamedTuple):
    """`function(positional, key: value)`."""

    span: Span
    function: Name
    positional: tuple[Expr, ...]
    named: tuple[Setting, ...]


class List(NamedTuple):
    """`[item, item]`."""

    span: Span
    items: tuple[Expr, ...]


class Unary(NamedTuple):
    """A sign or `not`, and its operand."""

    span: Span
    operator: str
    operand: Expr


class Binary(NamedTuple):
    """Arithmetic, a comparison, `in`, `not in`, `and` or `or`."""

    span: Span
    left: Expr
    operator: str
    right: Expr


class Where(NamedTuple):
    """`rows where condition`."""

    span: Span
    rows: Expr
    condition: Expr


class Every(NamedTuple):
    """`every duration`, which may stand only as the whole value of a key."""

    span: Span
    duration: Expr


class Split(NamedTuple):
    """`value per column`, which may stand only as the whole of an argument."""

    span: Span
    value: Expr
    column: Name


Expr = Split | Name | Number | Clock | Text | Attribute | Call | List | Unary | Binary | Where | Every


class Title(NamedTuple):
    """`model "text"`."""

    span: Span
    text: Text


class Import(NamedTuple):
    """`import "path"`."""

    span: Span
    path: Text


class Definition(NamedTuple):
    """`keyword name = value`."""

    span: Span
    keyword: str  # param, let, sites or demand
    name: Name
    value: Expr


class Block(NamedTuple):
    """`keyword name { key = value }`. A `time` or `solve` block has no name."""

    span: Span
    keyword: str  # time, solve, phenomenon or sensors
    name: Name | None
    settings: tuple[Setting, ...]


class Clause(NamedTuple):
    """One line of a contract."""

    span: Span
    kind: str  # the name of its rule in the grammar
    values: tuple[Expr, ...]  # in the order written
    period: Name | None  # what follows `per calendar`
    days: tuple[tuple[Name, Name], ...]  # the first and last day of each range


class Contract(NamedTuple):
    """`contract name for pool where condition { clauses }`."""

    span: Span
    name: Name
    pool: Name
    condition: Expr | None
    clauses: tuple[Clause, ...]


class Goal(NamedTuple):
    """`maximize value` or `minimize value`."""

    span: Span
    direction: str
    value: Expr


class Bound(NamedTuple):
    """A comparison in `subject to`, such as `count per owner <= 3`."""

    span: Span
    left: Expr
    relation: str
    right: Expr
    per: tuple[Name, ...]  # The grammar allows one on each side.
    by_calendar: bool = False  # `per` names a calendar period, and no column


class Rule(NamedTuple):
    """`require sensors` or `forbid sensors`, in `subject to`."""

    span: Span
    keyword: str  # require or forbid
    sensors: Expr


Declaration = Definition | Block
Statement = Title | Import | Definition | Block | Contract | Goal | Bound | Rule
