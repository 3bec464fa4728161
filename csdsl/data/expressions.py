"""IR expressions over rows. A blank is NaN, in conditions too, so that no operator turns it into a yes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from csdsl.arrays import Bools, Floats, Ints
from csdsl.catalog.types import Type
from csdsl.data.cells import MISSING_WORDS, Texts, labels, likeness, listing, lookup, pick, quote, spell
from csdsl.data.columns import ID_ROLES, fold, spellings
from csdsl.data.sheet import from_frame
from csdsl.data.table import Table
from csdsl.diagnostics import CsdslError, error
from csdsl.ir.nodes import Binary, Call, Cell, Column, Constant, Expr, Items, OwnerCell, ProbeCount, Unary

Leaf = Cell | OwnerCell | Column
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS: dict[str, Any] = {"sqrt": np.sqrt, "log1p": np.log1p, "min": np.minimum, "max": np.maximum}
_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, **_ORDERS}


class Joined(NamedTuple):
    """A column, and its row for each of the rows at hand: -1 for none, which reads as `absent`."""

    table: Table
    column: str
    rows: Ints
    absent: float = np.nan

    def read(self, accessor: Callable[[Table], np.ndarray], blank: object) -> np.ndarray:
        """Only the joined rows are read, so a fault in another row does not matter."""
        used = np.zeros(len(self.table) + 1, dtype=bool)
        used[self.rows] = True
        values = accessor(self.table if used[:-1].all() else self.table.take(used[:-1]))
        return pick(values, np.where(self.rows < 0, -1, np.cumsum(used)[self.rows] - 1), blank)


def listed(ids: Texts) -> Joined:
    """Ids as a column of their own."""
    return Joined(Table(from_frame(pd.DataFrame({"id": ids}), "the ids")), "id", np.arange(len(ids)))


def join(table: Table, column: str, keys: Texts, wanted: Texts) -> Joined:
    """Join by id. `keys` has one for each row; rows that share one must agree on the column, or be blank."""
    codes, names = labels(keys)
    place = lookup(names, wanted)
    chosen = np.full(len(names) + 1, -1)
    chosen[codes[::-1]] = np.arange(len(table))[::-1]
    if len(names) < len(table):
        cells = table.labels(column, blanks=True).codes
        filled = np.flatnonzero((cells >= 0) & np.isin(codes, place[place >= 0]))[::-1]
        chosen[codes[filled]] = filled
        differs = filled[cells[filled] != cells[chosen[codes[filled]]]]
        if len(differs):
            problem = f"differs from an earlier row of {quote(keys[differs[-1]])}"
            raise table.fault(differs[-1], column, problem, "Give all rows of one id the same value.")
    return Joined(table, column, pick(chosen[:-1], place, -1))


def leaves(expr: Expr) -> Iterator[Leaf]:
    """The columns that an expression reads."""
    match expr:
        case Cell() | OwnerCell() | Column():
            yield expr
        case Unary():
            yield from leaves(expr.operand)
        case Binary():
            yield from (*leaves(expr.left), *leaves(expr.right))
        case Items() | Call():
            for part in expr.items if isinstance(expr, Items) else expr.arguments.values():
                yield from leaves(part)


@dataclass(frozen=True)
class Scope:
    """The rows at hand. Each method gives one value for each of them."""

    size: int
    resolve: Callable[[Leaf], Joined]
    counts: np.ndarray | None = None  # the n of a pay curve

    def take(self, rows: Ints, counts: np.ndarray | None = None) -> "Scope":
        def resolve(leaf: Leaf) -> Joined:
            joined = self.resolve(leaf)
            return joined._replace(rows=joined.rows[rows])

        return replace(self, size=len(rows), resolve=resolve, counts=counts)

    def numbers(self, expr: Expr, blanks: bool = False) -> Floats:
        """With `blanks`, NaN stands for a blank or a result that is not finite; else these are errors."""
        values = self._numbers(expr)
        if not blanks and np.isnan(values).any():
            raise self._no_value(expr, int(np.isnan(values).argmax()))
        return values

    def condition(self, expr: Expr) -> tuple[Bools, Bools]:
        """Where the condition holds, and where a blank leaves it unknown."""
        values = self._truths(expr)
        return values == 1, np.isnan(values)

    def text(self, expr: Expr) -> Texts:
        """A blank is the empty text."""
        if isinstance(expr, Leaf):
            joined = self.resolve(expr)
            return joined.read(lambda table: table.text(joined.column, blanks=True), "")
        if isinstance(expr, Constant):
            return np.full(self.size, str(expr.value), dtype=object)
        return labels(self._numbers(expr)).text()

    def clocks(self, expr: Expr) -> Floats:
        """Seconds after midnight, NaN for a blank."""
        if isinstance(expr, Leaf):
            joined = self.resolve(expr)
            return joined.read(lambda table: table.clocks(joined.column), np.nan)
        return self._numbers(expr)

    def _numbers(self, expr: Expr) -> Floats:
        match expr:
            case Constant():
                return np.full(self.size, float(expr.value))
            case ProbeCount() if self.counts is not None:
                return self.counts.astype(float)
            case Cell() | OwnerCell() | Column():
                joined = self.resolve(expr)
                return joined.read(lambda table: table.numbers(joined.column, blanks=True), joined.absent)
            case Unary(operator="-"):
                return -self._numbers(expr.operand)
            case Binary() if expr.operator in _ARITHMETIC:
                return self._apply(_ARITHMETIC[expr.operator], [expr.left, expr.right])
            case Call() if expr.name in _FUNCTIONS:
                (argument,) = expr.arguments.values()
                parts = argument.items if isinstance(argument, Items) else (argument,)
                function = _FUNCTIONS[expr.name]
                return self._apply(
                    function if function.nin == 1 else lambda *all: reduce(function, all), parts
                )
        raise error("wrong-type", f"this is {expr.type}, not a value of a row", "Use a column.", expr.span)

    def _apply(self, function: Callable[..., Floats], parts: Any) -> Floats:
        operands = [self._numbers(part) for part in parts]
        with np.errstate(all="ignore"):
            values = function(*operands)
        # NaN ^ 0 would be 1.
        return np.where(np.isfinite(values) & ~np.isnan(operands).any(axis=0), values, np.nan)

    def _truths(self, expr: Expr) -> Floats:
        match expr:
            case Cell() | OwnerCell() | Column():
                joined = self.resolve(expr)
                return joined.read(lambda table: table.truths(joined.column), np.nan)
            case Unary(operator="not"):
                return 1 - self._truths(expr.operand)
            case Binary(operator="and"):
                return 1 - _either(1 - self._truths(expr.left), 1 - self._truths(expr.right))
            case Binary(operator="or"):
                return _either(self._truths(expr.left), self._truths(expr.right))
            case Binary(operator="in", right=Items(items=items)):
                return self._among(expr.left, items)
            case Binary() if expr.operator in _COMPARISONS:
                return self._compare(expr.operator, expr.left, expr.right)
            case Constant():
                return self._numbers(expr)
        raise error(
            "wrong-type", "this is no condition on a row", "Compare a column with a value.", expr.span
        )

    def _among(self, left: Expr, items: tuple[Expr, ...]) -> Floats:
        """A near miss, such as "Basic" for "basic", is unknown: a no would free an owner from a contract."""
        texts = {spell(item.value) for item in items if isinstance(item, Constant) and item.type == Type.TEXT}
        if not texts:
            return reduce(_either, (self._compare("==", left, item) for item in items), np.zeros(self.size))
        codes, names = labels(self.text(left))
        found = (lookup(np.array(list(texts), dtype=object), names) >= 0).astype(float)
        if isinstance(left, Leaf) and fold(left.name) not in spellings(*ID_ROLES):
            alike = {*map(likeness, texts), *MISSING_WORDS}
            close = np.array([likeness(name) in alike for name in names], dtype=bool) & (found == 0)
            if close.any():
                found[close] = np.nan
                note = f"{left.span}: `{left.name}` holds {listing(names[close])}, which"
                self.resolve(left).table.notes.add(f"{note} counts as a blank: a near miss, or no value.")
        return pick(found, codes, np.nan)

    def _compare(self, relation: str, left: Expr, right: Expr) -> Floats:
        for column, text in ((left, right), (right, left)):
            if relation in ("==", "!=") and isinstance(text, Constant) and text.type == Type.TEXT:
                equal = self._among(column, (text,))
                return equal if relation == "==" else 1 - equal
        types, compare = {left.type, right.type}, _COMPARISONS[relation]
        if Type.TEXT in types or (types == {Type.CELL} and not self._numeric(left, right)):
            one, other = self.text(left), self.text(right)
            return np.where((one == "") | (other == ""), np.nan, compare(one, other))
        read = self._truths if Type.TRUTH in types else self._numbers
        first, second = read(left), read(right)
        return np.where(np.isnan(first + second), np.nan, compare(first, second))

    def _numeric(self, *columns: Expr) -> bool:
        try:
            for column in columns:
                self._numbers(column)
        except CsdslError:
            return False
        return True

    def _no_value(self, expr: Expr, row: int) -> CsdslError:
        for leaf in leaves(expr):
            table, column, rows, _ = self.resolve(leaf)
            if not np.isnan(self.take(np.array([row]))._numbers(leaf)[0]):
                continue
            if rows[row] >= 0:
                return table.fault(rows[row], column, "holds no value", "Fill it in, or use `where`.")
            who = self.text(Cell(name="id", type=Type.CELL, span=leaf.span))[row]
            message = f"{table.name} has no row for {quote(who)}, which needs a value of {quote(column)}"
            return error("unknown-id", message, "Add the row; ids are compared as text.", leaf.span)
        joins = [joined for joined in map(self.resolve, leaves(expr)) if joined.rows[row] >= 0]
        place = f" for {joins[0].table.where(joins[0].rows[row])}" if joins else ""
        hint = "Look for a division by zero or the root of a negative number."
        return error("bad-value", f"this has no finite value{place}", hint, expr.span)


def _either(first: Floats, second: Floats) -> Floats:
    return np.where((first == 1) | (second == 1), 1.0, first + second)
