"""All the words that mean something at the cursor. Completion offers them, and hover looks one up."""

from collections.abc import Callable, Iterable

from csdsl.language import ir
from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.builtins import BUILTINS, MEASURES
from csdsl.language.catalog.tables import DATE_WORDS, ROLES, DataBuiltin
from csdsl.language.catalog.types import TRUTH_WORDS, Type
from csdsl.language.catalog.units import PERIODS, SHORT_WEEKDAYS, UNITS
from csdsl.language.editing import meanings, rows
from csdsl.language.editing.cursor import GOAL, Cursor
from csdsl.language.editing.meanings import Meaning, WordRole

# Takes a call that reads a file, and returns the file's path and its columns, if they are known.
ColumnReader = Callable[[ir.Call], tuple[str, Iterable[str]]]

_PROBE_COUNTS = {"n": "How many probes an owner gets.", "answers": "How many probes an owner answers."}


def candidates(cursor: Cursor, read_columns: ColumnReader) -> list[Meaning]:
    """List what may stand in place of the cursor's word, whatever its type, the most specific first."""
    if cursor.word.kind in ("COMMENT", "NUMBER"):
        return []
    if cursor.word.kind == "TEXT":
        return _texts(cursor, read_columns)
    found = _names(cursor, read_columns)
    if cursor.word.kind == "QUOTED":
        return [meaning for meaning in found if meaning.role is WordRole.COLUMN]
    keywords = sorted(word for word in cursor.expected if word.isalpha() and word.islower())
    return found + [meanings.of_keyword(word, not cursor.before) for word in keywords]


def _names(cursor: Cursor, read_columns: ColumnReader) -> list[Meaning]:
    """List the candidates that are no keywords of the grammar."""
    if "NAME" not in cursor.expected:
        return []
    if cursor.block in BLOCKS and not cursor.before:
        return [meanings.of_parameter(key, WordRole.KEY) for key in BLOCKS[cursor.block].values()]
    if cursor.previous == ".":
        return _columns(rows.files_before_dot(cursor), read_columns)
    if cursor.before and cursor.before[-1].kind == "NUMBER":
        return [meanings.of_unit(symbol) for symbol in UNITS]
    if "NUMBER" in cursor.expected:
        return _values(cursor, read_columns)
    if cursor.previous == "per":
        groups = ("owner", "slot") if len(cursor.levels) == 1 else ()
        return _words(groups) + _columns(rows.files_after_per(cursor), read_columns)
    if cursor.previous == "calendar":
        return _words(PERIODS)
    if cursor.previous == "for":
        return [meanings.of_name(pool, cursor.declarations) for pool in cursor.declarations.named(Type.POOL)]
    # A clause has no other place for a bare name. Elsewhere, a new name is being declared.
    return _words(SHORT_WEEKDAYS) if cursor.block == "contract" else []


def _values(cursor: Cursor, read_columns: ColumnReader) -> list[Meaning]:
    level = cursor.levels[-1]
    found = []
    if level.builtin and not (level.builtin.variadic or level.name or level.value):
        found += [
            meanings.of_parameter(each, WordRole.ARGUMENT) for each in level.builtin.parameters.values()
        ]
    if (parameter := level.parameter) and not level.value:
        words = [*parameter.words, "every"] if parameter.every else parameter.words
        found += [meanings.of_choice(word, parameter) for word in words]
    if cursor.block == "subject" and len(cursor.levels) == 1:
        found += map(meanings.of_keyword, MEASURES)
    elif cursor.levels[0].parameter is GOAL:
        found.append(meanings.of_keyword("cost", starts_statement=False))

    scope, files = rows.rows_at(cursor)
    if scope.probe_count:
        found += [Meaning(word, WordRole.VALUE, doc, doc, Type.NUMBER) for word, doc in _PROBE_COUNTS.items()]
    if scope.columns:
        found += _columns(files, read_columns)
    if scope.owner:
        doc = "`owner.column` reads a column of the pool's `owners`."
        found.append(Meaning("owner", WordRole.VALUE, doc=doc, type=Type.CELL))
    found += [meanings.of_name(name, cursor.declarations) for name in cursor.declarations.by_name]
    found += [Meaning(word, WordRole.VALUE, type=Type.TRUTH) for word in TRUTH_WORDS]
    return found + [meanings.of_function(builtin) for builtin in BUILTINS.values()]


def _texts(cursor: Cursor, read_columns: ColumnReader) -> list[Meaning]:
    """List what may stand between quotes."""
    call = next((level for level in reversed(cursor.levels) if level.function), cursor.levels[0])
    if call.parameter is None:
        return []
    words = call.parameter.words
    if isinstance(call.builtin, DataBuiltin) and call.builtin.reads_rows:
        if call.name in (*ROLES, "ignore"):
            return _columns(rows.files_of_call(cursor, call), read_columns)
        if call.name == "dates":
            words = DATE_WORDS
    return [meanings.of_choice(word, call.parameter) for word in words]


def _words(words: Iterable[str]) -> list[Meaning]:
    return [Meaning(word, WordRole.VALUE) for word in words]


def _columns(files: list[ir.Call], read_columns: ColumnReader) -> list[Meaning]:
    found: dict[str, Meaning] = {}
    for path, columns in map(read_columns, files):
        for column in columns:
            found.setdefault(column, meanings.of_column(column, path))
    return list(found.values())
