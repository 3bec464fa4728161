"""What a half-written spec declares. Each line is parsed alone, and the type checker is asked only on demand."""

from contextlib import suppress
from functools import lru_cache

from csdsl.diagnostics import CsdslError
from csdsl.language import ir
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.parameters import TABLE, Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.editing.outline import Line, Piece, code_of
from csdsl.language.files import Files
from csdsl.language.mistakes import Mistakes
from csdsl.language.reader import SpecReader
from csdsl.language.syntax import tree
from csdsl.language.syntax.parser import parse, short_heading
from csdsl.language.typecheck.calls import bind_arguments
from csdsl.language.typecheck.checker import Checker

_ROWS = Parameter("a table", TABLE)


class Declarations:
    """The names of a spec and its imports. Its paths are relative to `folder`, and its spans name `file`."""

    def __init__(self, lines: list[Line], file: str, folder: str) -> None:
        self.own_names: dict[str, Piece] = {}  # where this file declares each
        self._file = file
        files = Files(folder)
        self._checker = Checker(files, {})
        self.by_name = self._checker.declarations

        imports = []
        settings: dict[Piece, list[tree.Setting]] = {}  # by the first piece of their heading
        for line in lines:
            if line.heading:
                settings.setdefault(line.heading.pieces[0], []).extend(self._settings(line))
        for line in (line for line in lines if line.heading is None):
            match statement := self._statement(line.pieces):
                case tree.Import():
                    imports.append(code_of(line.pieces))
                case tree.Definition(name=name) | tree.Block(name=tree.Name() as name):
                    if isinstance(statement, tree.Block):
                        statement = statement._replace(settings=tuple(settings.get(line.pieces[0], ())))
                    self.by_name.setdefault(name.text, statement)
                    self.own_names.setdefault(name.text, line.pieces[1])

        reader = SpecReader(files)
        with suppress(CsdslError):  # What could be read still helps.
            reader.read_text("\n".join(imports), file, folder)
        for imported in reader.statements:
            if isinstance(imported, tree.Declaration) and imported.name:
                self.by_name.setdefault(imported.name.text, imported)

    def type_of(self, name: str) -> Type | None:
        """Return the type of a declared name, or None if a mistake hides it."""
        declaration = self.by_name[name]
        if isinstance(declaration, tree.Definition):
            with suppress(CsdslError):
                self._checker.value_of(declaration.name)
        return self._checker.type_of(name)

    def hides_column(self, name: str) -> bool:
        """Tell whether a bare name means a declaration, even where it could mean a column."""
        return self._checker.hides_column(name)

    def named(self, kind: Type) -> list[str]:
        """List the names of one type."""
        return [name for name in self.by_name if self.type_of(name) is kind]

    def expression(self, code: str) -> tree.Expr | None:
        """Parse an expression as if it stood in the spec."""
        statement = _parsed(f"let value = {code}", self._file)
        return statement.value if isinstance(statement, tree.Definition) else None

    def pool_in(self, node: tree.Expr | None) -> str | None:
        """Return the name of the pool of which an expression selects sensors, if it does."""
        if node is None:
            return None
        with suppress(CsdslError):
            value = _unfiltered(self._checker.infer(node))
            if isinstance(value, ir.Ref) and value.type is Type.POOL:
                return value.name
        return None

    def files_behind(self, node: tree.Expr | None) -> list[ir.Call]:
        """Return the call that reads the rows of an expression, or nothing if no file holds them."""
        if node is None:
            return []
        with suppress(CsdslError):
            table = _unfiltered(self._checker.check(node, _ROWS))
            while isinstance(table, ir.Ref):
                sites = self.by_name[table.name]
                assert isinstance(sites, tree.Definition)
                table = _unfiltered(self._checker.value_of(sites.name))
            if isinstance(table, ir.Call) and table.get("path"):
                return [table]
        return []

    def files_of_sites(self) -> list[ir.Call]:
        """Return the calls that read the sites."""
        all_sites = [each for each in self.by_name.values() if each.keyword == "sites"]
        return [call for sites in all_sites for call in self.files_behind(sites.name)]

    def files_of_pool(self, name: str) -> list[ir.Call]:
        """Return the calls that read a pool's `owners` and its sensors, even if its block has mistakes."""
        pool = self.by_name.get(name)
        values = {key.text: value for _, key, value in pool.settings} if isinstance(pool, tree.Block) else {}
        tables = [values.get("owners"), *self._table_arguments(values.get("availability"))]
        return [call for table in tables for call in self.files_behind(table)]

    def _table_arguments(self, node: tree.Expr | None) -> list[tree.Expr]:
        if isinstance(node, tree.Name) and node.text in self.by_name and self.type_of(node.text):
            named = self.by_name[node.text]  # It has a type, so it does not depend on itself.
            if isinstance(named, tree.Definition) and named.keyword != "sites":
                return self._table_arguments(named.value)
        if isinstance(node, tree.Call) and node.function.text in BUILTINS:
            with suppress(CsdslError):
                bindings = bind_arguments(node, BUILTINS[node.function.text], Mistakes())
                return [value for parameter, value in bindings if Type.TABLE in parameter.types]
        return []

    def _statement(self, pieces: list[Piece]) -> tree.Statement | None:
        """Parse a statement or a heading. A broken definition is defined as itself, and so has no type."""
        start = code_of(pieces[:2])
        attempts = (code_of(pieces), f"{start} {{}}", f"{start} = {code_of(pieces[1:2])}")
        return next(filter(None, (_parsed(code, self._file) for code in attempts)), None)

    def _settings(self, line: Line) -> tuple[tree.Setting, ...]:
        if code_of(line.pieces[1:2]) != "=":
            return ()
        block = _parsed(f"{short_heading('sensors')} {code_of(line.pieces)} }}", self._file)
        return block.settings if isinstance(block, tree.Block) else ()


def _unfiltered(value: ir.Expr) -> ir.Expr:
    while isinstance(value, ir.Filter):
        value = value.table
    return value


@lru_cache(maxsize=4096)  # A keystroke changes one line.
def _parsed(code: str, file: str) -> tree.Statement | None:
    parsed = parse(code, file)
    return None if parsed.diagnostics else next(iter(parsed.statements), None)
