"""IR expressions over rows. A blank is NaN, in conditions too, so that no operator turns it into a yes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from csdsl.data.tables.cells import Texts, labels, listing, lookup, pick, quote, spell
from csdsl.data.tables.columns import ID_ROLES, fold, spellings
from csdsl.data.tables.comparisons import MONTH, ValueKind, column_as, kind_of_column, kind_of_text, text_as
from csdsl.data.tables.joins import JoinedColumn
from csdsl.data.tables.wording import NO, UNKNOWN, YES, Wording
from csdsl.diagnostics import CsdslError, error
from csdsl.language.catalog.arithmetic import Arithmetic
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Binary, Call, Cell, Column, Constant, Expr, Items, OwnerCell, ProbeCount, Unary
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Bools, Floats, Ints

Leaf = Cell | OwnerCell | Column
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_MOST_TIMES = 400  # A longer list of texts is taken for ids, and never for times.
_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_COMPARISONS = {"==": np.equal, "!=": np.not_equal, **_ORDERS}


def leaves(expr: Expr) -> Iterator[Leaf]:
    """Yield the columns that an expression reads."""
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


def text_tests(condition: Expr) -> Iterator[tuple[Leaf, str]]:
    """Yield each column and text that a condition tests for being the same."""
    for part in walk(condition):
        if isinstance(part, Binary) and part.operator in ("==", "!=", "in"):
            for column, other in ((part.left, part.right), (part.right, part.left)):
                for item in other.items if isinstance(other, Items) else (other,):
                    if isinstance(column, Leaf) and isinstance(item, Constant) and item.type is Type.TEXT:
                        yield column, spell(item.value)


def named_texts(conditions: Iterable[Expr]) -> dict[str, set[str]]:
    """Collect the texts that the conditions compare with each column, by the column's folded name."""
    named: dict[str, set[str]] = {}
    for condition in conditions:
        for column, text in text_tests(condition):
            named.setdefault(fold(column.name), set()).add(text)
    return named


@dataclass(frozen=True)
class RowScope:
    """The rows at hand. Each method gives one value for each of them."""

    size: int
    resolve: Callable[[Leaf], JoinedColumn]
    counts: np.ndarray | None = None  # the n of a pay curve
    answers: np.ndarray | None = None  # and its `answers`, which are all n unless given
    in_contract: bool = False
    named: Mapping[str, set[str]] = field(default_factory=dict)  # as `named_texts` returns them

    def take(
        self, rows: Ints, counts: np.ndarray | None = None, answers: np.ndarray | None = None
    ) -> "RowScope":
        """Return the scope of these rows, which may repeat."""

        def resolve(leaf: Leaf) -> JoinedColumn:
            joined = self.resolve(leaf)
            return joined._replace(rows=joined.rows[rows])

        return replace(self, size=len(rows), resolve=resolve, counts=counts, answers=answers)

    def numbers(self, expr: Expr, blanks: bool = False) -> Floats:
        """Evaluate a number. A blank or a result that is not finite is NaN with `blanks`, else an error."""
        values = self._numbers(expr)
        if not blanks and np.isnan(values).any():
            raise self._no_value_error(expr, int(np.isnan(values).argmax()))
        return values

    def condition(self, expr: Expr) -> tuple[Bools, Bools]:
        """Return where the condition holds, and where a blank leaves it unknown."""
        scope = self if self.in_contract else replace(self, named=named_texts([expr]))
        values = scope._truths(expr)
        return values == YES, np.isnan(values)

    def text(self, expr: Expr) -> Texts:
        """Evaluate a text, with "" for a blank."""
        if isinstance(expr, Leaf):
            joined = self.resolve(expr)
            return joined.read(lambda table: table.text(joined.column, blanks=True), "")
        if isinstance(expr, Constant):
            return np.full(self.size, str(expr.value), dtype=object)
        return labels(self._numbers(expr)).text()

    def clocks(self, expr: Expr) -> Floats:
        """Evaluate a time of day in seconds after midnight, with NaN for a blank."""
        if isinstance(expr, Leaf):
            joined = self.resolve(expr)
            return joined.read(lambda table: table.clocks(joined.column), np.nan)
        return self._numbers(expr)

    def _numbers(self, expr: Expr) -> Floats:
        match expr:
            case Constant():
                return np.full(self.size, float(expr.value))
            case ProbeCount(only_answered=True) if self.answers is not None:
                return self.answers.astype(float)
            case ProbeCount() if self.counts is not None:
                return self.counts.astype(float)
            case Cell() | OwnerCell() | Column():
                joined = self.resolve(expr)
                return joined.read(lambda table: table.numbers(joined.column, blanks=True), joined.absent)
            case Unary(operator="-"):
                return -self._numbers(expr.operand)
            case Binary() if expr.operator in _ARITHMETIC:
                return self._apply(_ARITHMETIC[expr.operator], [expr.left, expr.right])
            case Call(entry=Arithmetic() as entry):
                function = entry.load(entry.on_columns, expr.span)
                if entry.variadic:
                    return self._apply(lambda *columns: reduce(function, columns), expr.operands)
                return self._apply(function, expr.operands)
        raise error("wrong-type", f"this is {expr.type}, not a value of a row", "Use a column.", expr.span)

    def _apply(self, function: Callable[..., Floats], parts: Iterable[Expr]) -> Floats:
        operands = [self._numbers(part) for part in parts]
        with np.errstate(all="ignore"):
            values = function(*operands)
        # NaN ^ 0 would be 1.
        return np.where(np.isfinite(values) & ~np.isnan(operands).any(axis=0), values, np.nan)

    def _truths(self, expr: Expr) -> Floats:
        """Evaluate a condition to YES, NO or UNKNOWN. `1 - x` is its negation."""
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
        """Evaluate `left in items`. Texts that spell times are compared as times, if the column holds such."""
        texts = {spell(item.value) for item in items if isinstance(item, Constant) and item.type == Type.TEXT}
        if not texts:
            return reduce(
                _either, (self._compare("==", left, item) for item in items), np.full(self.size, NO)
            )
        if not isinstance(left, Leaf):
            cells = self.text(left)
            return np.where(cells == "", UNKNOWN, np.isin(cells, list(texts)))
        joined = self.resolve(left)
        if "" in texts and not self.in_contract:
            others = tuple(item for item in items if isinstance(item, Constant) and spell(item.value))
            return np.where(self.text(left) == "", YES, self._among(left, others))
        kinds = {kind_of_text(text) for text in texts} if len(texts) <= _MOST_TIMES else set()
        if kinds in ({ValueKind.TIME}, {ValueKind.CLOCK}):
            (kind,) = kinds
            if kind_of_column(joined) is kind or joined.column == joined.table.find("time"):
                values = column_as(kind, joined)
                wanted = [text_as(kind, text, joined, items[0].span) for text in texts]
                return np.where(np.isnan(values), UNKNOWN, np.isin(values, wanted))
        return self._among_texts(left, joined, texts)

    def _among_texts(self, left: Leaf, joined: JoinedColumn, texts: set[str]) -> Floats:
        codes, names = labels(self.text(left))
        exact = lookup(np.array(list(texts), dtype=object), names) >= 0
        is_id = fold(left.name) in spellings(*ID_ROLES)
        if is_id and not self.in_contract:
            return pick(exact.astype(float), codes, UNKNOWN)
        held = set(joined.table.labels(joined.column, blanks=True).names if joined.is_complete else ())
        wording = Wording(texts, held, self.named.get(fold(left.name), set()), self.in_contract)
        if not is_id:
            truths = wording.truths()
            found = np.array([wording.match_value(name, truths) for name in names])
        elif texts <= held:
            found = exact.astype(float)
        else:
            found = np.array([wording.match_id(name) for name in names])
        opening = f"{left.span}: `{left.name}` holds"
        unknown = names[np.isnan(found)]
        if len(unknown):
            note = f"{opening} {listing(unknown)}, which counts as a blank: a near miss, or no value."
            joined.table.notes.add(note)
        # A difference of letter case alone is not worth a note.
        spelled = {text.casefold() for text in texts}
        respelled = [name for name in names[found == YES] if name.casefold() not in spelled]
        if respelled:
            joined.table.notes.add(f"{opening} {listing(respelled)}, read as {listing(sorted(texts))}.")
        return pick(found, codes, UNKNOWN)

    def _compare(self, relation: str, left: Expr, right: Expr) -> Floats:
        for column, text in ((left, right), (right, left)):
            if relation in ("==", "!=") and isinstance(text, Constant) and text.type == Type.TEXT:
                equal = self._among(column, (text,))
                return equal if relation == "==" else 1 - equal
        compare = _COMPARISONS[relation]
        if Type.TRUTH in (left.type, right.type):
            first = self._truths(left)
            second = self._truths(right)
        elif (kind := self._common_kind(relation, left, right)) is ValueKind.TEXT:
            one = self.text(left)
            other = self.text(right)
            return np.where((one == "") | (other == ""), UNKNOWN, compare(one, other))
        else:
            first = self._read_as(kind, left, right)
            second = self._read_as(kind, right, left)
        return np.where(np.isnan(first + second), UNKNOWN, compare(first, second))

    def _common_kind(self, relation: str, *sides: Expr) -> ValueKind:
        """Decide what two sides compare as. Whole columns decide, never the rows at hand."""
        if any(side.type is Type.CLOCK for side in sides):
            return ValueKind.CLOCK
        if not all(isinstance(side, Leaf) or side.type is Type.TEXT for side in sides):
            return ValueKind.NUMBER
        columns = [self.resolve(side) for side in sides if isinstance(side, Leaf)]
        texts = {kind_of_text(spell(side.value)) for side in sides if isinstance(side, Constant)}
        kinds = texts | set(map(kind_of_column, columns))
        if ValueKind.CLOCK in kinds and ValueKind.TIME not in texts:
            return ValueKind.CLOCK if ValueKind.TEXT not in texts else ValueKind.TEXT
        is_month = any(isinstance(side, Constant) and MONTH.fullmatch(spell(side.value)) for side in sides)
        if ValueKind.TIME in kinds or (is_month and ValueKind.NUMBER in kinds):
            return ValueKind.TIME
        if relation in ("==", "!="):
            return ValueKind.NUMBER if all(map(_is_numeric, columns)) else ValueKind.TEXT
        return (
            ValueKind.NUMBER if ValueKind.NUMBER in kinds and ValueKind.TEXT not in texts else ValueKind.TEXT
        )

    def _read_as(self, kind: ValueKind, side: Expr, other: Expr) -> Floats:
        if isinstance(side, Leaf):
            return column_as(kind, self.resolve(side))
        if isinstance(side, Constant) and side.type is Type.TEXT and isinstance(other, Leaf):
            return np.full(self.size, text_as(kind, spell(side.value), self.resolve(other), side.span))
        return self._numbers(side)

    def _no_value_error(self, expr: Expr, row: int) -> CsdslError:
        """Blame the first blank cell or missing row that the expression reads, or else its arithmetic."""
        for leaf in leaves(expr):
            table, column, rows, *_ = self.resolve(leaf)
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


def _is_numeric(joined: JoinedColumn) -> bool:
    try:
        joined.table.numbers(joined.column, blanks=True)
    except CsdslError:
        return False
    return True


def _either(first: Floats, second: Floats) -> Floats:
    """Return the three-valued `or`: YES if either is, else UNKNOWN if either is, else NO."""
    return np.where((first == YES) | (second == YES), YES, first + second)
