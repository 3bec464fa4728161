"""The word under the cursor: what it means, and where it is declared."""

import os

from csdsl.diagnostics import Span
from csdsl.language.editing import meanings
from csdsl.language.editing.candidates import ColumnReader, candidates
from csdsl.language.editing.cursor import Cursor
from csdsl.language.editing.meanings import Meaning, WordRole
from csdsl.language.editing.outline import Piece
from csdsl.language.files import join_written_path

# The roles of a word before each of these signs. An argument or a function stands nowhere else.
_ROLES_BEFORE = {
    ":": (WordRole.ARGUMENT,),
    "(": (WordRole.FUNCTION, WordRole.KEYWORD),
    ".": (WordRole.NAME, WordRole.VALUE),
}


def meaning_at(cursor: Cursor, read_columns: ColumnReader) -> Meaning | None:
    """Return the meaning of the cursor's word, if it has one in this place."""
    word = cursor.word
    if not word.text:
        return None
    if cursor.declarations.own_names.get(word.text) == word:
        return meanings.of_name(word.text, cursor.declarations)
    roles = _ROLES_BEFORE.get(cursor.following, set(WordRole) - {WordRole.ARGUMENT, WordRole.FUNCTION})
    is_bare = word.kind == "NAME" and cursor.previous not in (".", "per")
    if is_bare and cursor.declarations.hides_column(word.text):
        roles = set(roles) - {WordRole.COLUMN}
    found = candidates(cursor, read_columns)
    return next((each for each in found if each.word == word.unquoted and each.role in roles), None)


def declaration_at(cursor: Cursor, read_columns: ColumnReader) -> Piece | Span | None:
    """Return where the cursor's word is declared: a piece of this text, or a place in an imported file."""
    if cursor.word.kind == "TEXT" and cursor.first_word == "import":
        path = cursor.word.unquoted
        if not path.isprintable():
            return None
        path = join_written_path(cursor.folder, path)
        return Span(path, 1, 1) if os.path.isfile(path) else None
    meaning = meaning_at(cursor, read_columns)
    if meaning is None or meaning.role is not WordRole.NAME:
        return None
    name = cursor.declarations.by_name[meaning.word].name
    return cursor.declarations.own_names.get(meaning.word) or (name.span if name else None)
