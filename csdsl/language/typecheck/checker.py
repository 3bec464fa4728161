"""The type checker for expressions. A name is checked at its first use, so order does not matter."""

from collections.abc import Mapping
from typing import NamedTuple

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language import ir
from csdsl.language.catalog import limits
from csdsl.language.catalog.builtins import MEASURES
from csdsl.language.catalog.parameters import DEMAND, TABLE, Parameter
from csdsl.language.catalog.tables import FILENAME, FILENAME_ROLES, LISTED, DataBuiltin
from csdsl.language.catalog.types import TRUTH_WORDS, Type
from csdsl.language.files import Files
from csdsl.language.mistakes import Mistakes, check_each
from csdsl.language.syntax import tree
from csdsl.language.typecheck import calls, operators, values
from csdsl.language.typecheck.names import (
    GLOBAL_SCOPE,
    ROW_SCOPE,
    SENSOR_SCOPE,
    NameScope,
    misplaced_measure,
    unknown_name,
)
from csdsl.language.typecheck.overrides import Override
from csdsl.language.wording import quote

# The declarations whose names stay in the IR, as an `ir.Ref`. All other names give way to their values.
_REFERENCE_TYPES = {"sites": Type.TABLE, "phenomenon": Type.PHENOMENON, "sensors": Type.POOL}
# What the value of a definition must be. A `param` or a `let` may be anything.
DEFINITIONS = {"sites": Parameter("sites", TABLE), "demand": Parameter("demand", DEMAND, varies=True)}
_COLUMN_SOURCE = Parameter("a column's source", TABLE)
_FILTERED_ROWS = Parameter("where", (*TABLE, Type.POOL))
_TABLE_FILE = Parameter("path", (Type.PATH,))


class _CheckedDefinition(NamedTuple):
    """The value of a name, and how much each use of it adds to an expression."""

    value: ir.Expr
    size: int  # nodes
    depth: int  # levels


class Checker:
    """A checker for the expressions of one spec. Fill `declarations` before checking any."""

    def __init__(self, files: Files, overrides: Mapping[str, Override]) -> None:
        self.declarations: dict[str, tree.Declaration] = {}
        self._files = files
        self._overrides = overrides
        self._checked: dict[str, _CheckedDefinition | CsdslError] = {}
        self._being_defined: list[str] = []  # outermost first
        # Later stages walk a tree in which each use of a name is a copy of its value. These measure it.
        self._size = 0
        self._depth = 0
        self._deepest = 0

    def check(self, node: tree.Expr, parameter: Parameter, scope: NameScope = GLOBAL_SCOPE) -> ir.Expr:
        """Return the typed expression, which must fit the parameter for which it is written."""
        if isinstance(node, tree.Name) and self._is_bare_word(node.text, parameter):
            return values.accept(values.constant(node.span, Type.TEXT, node.text), parameter, node.span)
        if isinstance(node, tree.Every) and parameter.every:
            return self.check(node.duration, parameter.every)
        if isinstance(node, tree.Split) and parameter.splits:
            objective = self.check(node.value, parameter, scope)
            return ir.Split(span=node.span, type=Type.OBJECTIVE, objective=objective, column=node.column.text)
        value = self._coerce(self.infer(node, scope), parameter, node.span)
        if value.type is Type.KERNEL:
            calls.check_kernel(value, parameter.spans_time)
        return value

    def infer(self, node: tree.Expr, scope: NameScope = GLOBAL_SCOPE) -> ir.Expr:
        """Return the typed expression, whatever its type turns out to be."""
        self._depth += 1
        try:
            self._count_nodes(node.span, size=1, depth=0)
            match node:
                case tree.Number():
                    return values.number(node)
                case tree.Clock():
                    return values.clock(node)
                case tree.Text():
                    return values.constant(node.span, Type.TEXT, node.value)
                case tree.Name():
                    return self._infer_name(node, scope)
                case tree.Attribute():
                    return self._infer_attribute(node, scope)
                case tree.List():
                    items = check_each(lambda item: self.infer(item, scope), node.items)
                    return ir.Items(span=node.span, type=Type.LIST, items=tuple(items))
                case tree.Unary():
                    return operators.unary(node, values.as_number(self.infer(node.operand, scope)))
                case tree.Binary():
                    left, right = check_each(lambda side: self.infer(side, scope), (node.left, node.right))
                    return operators.binary(node, values.as_number(left), values.as_number(right))
                case tree.Where():
                    return self._infer_where(node)
                case tree.Call():
                    return self._infer_call(node, scope)
                case tree.Split():
                    hint = "It belongs in `worst`, as in `worst(variance_reduction(f) per district)`."
                    raise error("wrong-type", "`per` cannot stand here", hint, node.span)
                case tree.Every():
                    hint = "Leave it out. It belongs in `reads = every 1 min`."
                    raise error("wrong-type", "`every` cannot stand here", hint, node.span)
        finally:
            self._depth -= 1

    def value_of(self, use: tree.Name) -> ir.Expr:
        """Return the value of a `param`, `let`, `sites` or `demand`."""
        name = use.text
        if name in self._being_defined:
            cycle = " -> ".join([*self._being_defined[self._being_defined.index(name) :], name])
            hint = "Break the loop. If a column is meant, put its name in backticks."
            raise error("cycle", f"{quote(name)} depends on itself: {quote(cycle)}", hint, use.span)
        if name not in self._checked:
            self._checked[name] = self._measure_definition(name)
        checked = self._checked[name]
        if isinstance(checked, CsdslError):
            raise CsdslError(*checked.diagnostics)
        self._count_nodes(use.span, checked.size, checked.depth)
        return checked.value

    def type_of(self, name: str) -> Type | None:
        """Return the type of a declared name, or None if its value has a mistake or was never checked."""
        keyword = self.declarations[name].keyword
        if keyword in _REFERENCE_TYPES:
            return _REFERENCE_TYPES[keyword]
        checked = self._checked.get(name)
        return checked.value.type if isinstance(checked, _CheckedDefinition) else None

    def hides_column(self, name: str) -> bool:
        """Tell whether a bare name means a declaration, even where it could mean a column."""
        return name in self.declarations and self.declarations[name].keyword in ("param", "let")

    def reject(self, name: str, mistake: CsdslError) -> None:
        """Make each use of a definition raise this mistake, and so no further one."""
        self._checked[name] = mistake

    # Definitions

    def _measure_definition(self, name: str) -> _CheckedDefinition | CsdslError:
        """Check a definition and measure it, but leave it to each use to count its nodes."""
        outer_size = self._size
        outer_deepest = self._deepest
        self._deepest = self._depth
        self._being_defined.append(name)
        try:
            value = self._check_definition(name)
            size = 1 if isinstance(value, ir.Constant) else self._size - outer_size
            return _CheckedDefinition(value, size, self._deepest - self._depth)
        except CsdslError as mistake:
            return mistake
        finally:
            self._being_defined.pop()
            self._size = outer_size
            self._deepest = outer_deepest

    def _check_definition(self, name: str) -> ir.Expr:
        definition = self.declarations[name]
        assert isinstance(definition, tree.Definition)
        if definition.keyword in DEFINITIONS:
            return self.check(definition.value, DEFINITIONS[definition.keyword])
        default = self.infer(definition.value)
        if name not in self._overrides:
            return default
        given = self._overrides[name].read(name, default.type)
        if isinstance(given, ir.Supplied) and default.type is Type.TEXT:
            return given  # The default is a path in quotes.
        value = given if isinstance(given, ir.Expr) else self.infer(given)
        return self._coerce(value, Parameter(name, (default.type,), varies=True), given.span)

    def _count_nodes(self, span: Span, size: int, depth: int) -> None:
        """Add a subtree at the current depth, and refuse a spec that has grown past its limits."""
        self._size += size
        self._deepest = max(self._deepest, self._depth + depth)
        limits.NESTING.check(self._depth + depth, span)
        # With no span, the refusal is one diagnostic however many expressions meet it.
        limits.EXPANSION.check(self._size, None)

    # Fitting a value to its parameter

    def _is_bare_word(self, name: str, parameter: Parameter) -> bool:
        """Tell whether a name is meant as a word, rightly or not, as in `solver = greedy`."""
        if not parameter.words:
            return False
        has_value = name in self.declarations or name in TRUTH_WORDS
        return name in parameter.words or not has_value

    def _coerce(self, value: ir.Expr, parameter: Parameter, span: Span) -> ir.Expr:
        """Check a value for a parameter. As needed, a text becomes a path, and a path a table."""
        takes_table = Type.TABLE in parameter.types
        takes_path = takes_table or Type.PATH in parameter.types
        if takes_path and isinstance(value, ir.Constant) and value.type is Type.TEXT:
            value = self._files.resolve(value)
        if takes_table and value.type is Type.PATH:
            arguments = {"path": self._table_files(value)}
            value = ir.Call(span=span, type=Type.TABLE, name="table", arguments=arguments)
        if parameter.varies and not takes_table:
            value = values.as_number(value)
        # A demand may be computed from columns, but one number for all sites is written `uniform()`.
        if Type.DEMAND in parameter.types and isinstance(value, ir.Constant):
            raise values.mismatch(value, parameter._replace(types=(Type.DEMAND,)), span)
        return values.accept(value, parameter, span)

    def _table_files(self, path: ir.Expr) -> ir.Expr:
        """Expand a table's path, or list of paths, into one file or a list of several."""
        if isinstance(path, ir.Supplied):
            return path
        written_paths = path.items if isinstance(path, ir.Items) else (path,)
        files: dict[str, ir.Constant] = {}
        for written in written_paths:
            resolved = self._coerce(written, _TABLE_FILE, written.span)
            if not isinstance(resolved, ir.Constant):
                hint = "Join the data in Python, and pass it as one table."
                raise error("unsupported", "a list of tables holds only paths", hint, path.span)
            files |= {str(file.value): file for file in self._files.matching(resolved)}
        if not files:
            raise error("bad-value", "`path` is an empty list", "Give at least one file.", path.span)
        first, *others = files.values()
        return ir.Items(span=path.span, type=Type.LIST, items=(first, *others)) if others else first

    # Kinds of expression

    def _infer_name(self, node: tree.Name, scope: NameScope) -> ir.Expr:
        name = node.text
        declaration = None  # A name in backticks can only be a column.
        if not node.quoted:
            if name in TRUTH_WORDS:
                return values.constant(node.span, Type.TRUTH, name == "true")
            if scope.probe_count and name == "n":
                return ir.ProbeCount(span=node.span, type=Type.NUMBER)
            declaration = self.declarations.get(name)
            if scope.probe_count and name == "answers" and declaration is None:
                return ir.ProbeCount(span=node.span, type=Type.NUMBER, only_answered=True)
        if scope.columns and (node.quoted or not self.hides_column(name)):
            return ir.Cell(span=node.span, type=Type.CELL, name=name)
        if declaration is None:
            raise unknown_name(node, scope, self.declarations)
        if declaration.keyword not in _REFERENCE_TYPES:
            return self.value_of(node)
        if isinstance(declaration, tree.Definition):
            self.value_of(node)  # Sites must not be defined in terms of themselves.
        return ir.Ref(span=node.span, type=_REFERENCE_TYPES[declaration.keyword], name=name)

    def _infer_attribute(self, node: tree.Attribute, scope: NameScope) -> ir.Expr:
        column = node.name.text
        if isinstance(node.base, tree.Name) and node.base.text == "owner":
            if not scope.owner:
                hint = "`owner.` stands in contracts, in a pool's keys and in a `where` on a pool."
                raise error("unknown-name", "there is no owner here", hint, node.span)
            return ir.OwnerCell(span=node.span, type=Type.CELL, name=column)
        base = self.infer(node.base)
        if base.type is Type.POOL:
            hint = f"Write the column alone: {quote(column)}."
            raise error("wrong-type", "a pool's columns are read without the pool's name", hint, node.span)
        table = self._coerce(base, _COLUMN_SOURCE, node.base.span)
        return ir.Column(span=node.span, type=Type.CELL, table=table, name=column)

    def _infer_where(self, node: tree.Where) -> ir.Expr:
        rows = self.check(node.rows, _FILTERED_ROWS)
        scope = SENSOR_SCOPE if rows.type is Type.POOL else ROW_SCOPE
        condition = self.check(node.condition, operators.CONDITION, scope)
        return ir.Filter(span=node.span, type=rows.type, table=rows, condition=condition)

    def _infer_call(self, node: tree.Call, scope: NameScope) -> ir.Expr:
        if node.function.text in MEASURES:
            raise misplaced_measure(node.function)
        builtin = calls.find_builtin(node.function)
        mistakes = Mistakes()
        arguments = []
        for parameter, argument in calls.bind_arguments(node, builtin, mistakes):
            with mistakes:
                if isinstance(builtin, DataBuiltin) and builtin.reads_rows:
                    value = self._check_table_argument(argument, parameter)
                else:
                    value = self.check(argument, parameter, scope if parameter.varies else GLOBAL_SCOPE)
                arguments.append((parameter.name, value))
        mistakes.raise_if_any()
        return calls.build_call(builtin, node.span, arguments)

    def _check_table_argument(self, node: tree.Expr, parameter: Parameter) -> ir.Expr:
        says_filename = isinstance(node, tree.Name) and node.text == "filename"
        if says_filename and parameter.name in FILENAME_ROLES and "filename" not in self.declarations:
            return values.constant(node.span, Type.TEXT, FILENAME)
        if parameter.name in LISTED:  # These are cells of a file, to which no limit on settings applies.
            return self.infer(node)
        value = self.check(node, parameter)
        return self._table_files(value) if Type.PATH in parameter.types else value
