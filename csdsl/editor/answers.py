"""The answer to each request of an editor, in the protocol's terms."""

import os
import re

from lsprotocol import types

from csdsl.diagnostics import CsdslError, Diagnostic, Span, printable
from csdsl.editor.columns import ColumnCache
from csdsl.editor.documents import OpenSpec
from csdsl.language.editing.completion import complete
from csdsl.language.editing.lookup import declaration_at, meaning_at
from csdsl.language.editing.meanings import WordRole
from csdsl.language.formatting.style import format_text
from csdsl.language.load import Analysis, analyse

_ITEM_KINDS = {
    WordRole.KEYWORD: types.CompletionItemKind.Keyword,
    WordRole.KEY: types.CompletionItemKind.Property,
    WordRole.ARGUMENT: types.CompletionItemKind.Property,
    WordRole.FUNCTION: types.CompletionItemKind.Function,
    WordRole.NAME: types.CompletionItemKind.Variable,
    WordRole.COLUMN: types.CompletionItemKind.Field,
    WordRole.VALUE: types.CompletionItemKind.EnumMember,
    WordRole.UNIT: types.CompletionItemKind.Unit,
}
# What the formatter may add, drop or move, up to the next character that it must keep.
_LAYOUT = re.compile(r"([\s\u200b\ufeff,;{]*)(?:[^\s\u200b\ufeff,;{]|\Z)")


def diagnostics(spec: OpenSpec) -> list[types.Diagnostic]:
    """Return the mistakes that can be found without reading data."""
    analysis = analyse(spec.text, folder=spec.folder, name=spec.file, working_folder=spec.folder)
    return [_diagnostic(mistake, spec, analysis) for mistake in analysis.diagnostics]


def _diagnostic(mistake: Diagnostic, spec: OpenSpec, analysis: Analysis) -> types.Diagnostic:
    span = mistake.span or Span(spec.file)
    message = f"{printable(mistake.message)}\nhint: {printable(mistake.hint)}"
    related = [(other, "This place is involved.") for other in mistake.related]
    if span.file != spec.file:
        related.insert(0, (span, "The mistake is here."))
        place = ":".join(str(part) for part in (os.path.basename(span.file), span.line) if part)
        message = f"{printable(place)}: {message}"
        span = analysis.imports.get(span.file, Span(spec.file))
    return types.Diagnostic(
        range=spec.location(span).range,
        message=message,
        severity=types.DiagnosticSeverity.Error,
        code=mistake.code,
        source="csdsl",
        related_information=[
            types.DiagnosticRelatedInformation(spec.location(other), remark) for other, remark in related
        ],
    )


def completions(spec: OpenSpec, position: types.Position, columns: ColumnCache) -> types.CompletionList:
    """Return what can be typed. The list is incomplete, and so asked for again, while a table is being read."""
    cursor = spec.cursor(position, is_typing=True)
    read_columns = columns.request()
    items = [
        types.CompletionItem(
            label=meaning.word,
            kind=_ITEM_KINDS[meaning.role],
            detail=meaning.summary or None,
            documentation=_markdown(meaning.doc) if meaning.doc else None,
            sort_text=f"{rank:05}",
            filter_text=text if spec.text.startswith("`", start) else meaning.word,
            text_edit=types.TextEdit(spec.range(start, end), text),
        )
        for rank, (meaning, text, start, end) in enumerate(complete(cursor, read_columns))
    ]
    return types.CompletionList(is_incomplete=not read_columns.is_whole, items=items)


def hover(spec: OpenSpec, position: types.Position, columns: ColumnCache) -> types.Hover | None:
    """Return the signature and the meaning of a word."""
    cursor = spec.cursor(position)
    meaning = meaning_at(cursor, columns.request())
    if meaning is None or not meaning.doc:
        return None
    return types.Hover(_markdown(meaning.doc), spec.range(cursor.word.start, cursor.word.end))


def definition(spec: OpenSpec, position: types.Position, columns: ColumnCache) -> types.Location | None:
    """Return where a name is declared, or the file of an import."""
    found = declaration_at(spec.cursor(position), columns.request())
    if found is None:
        return None
    if isinstance(found, Span):
        return spec.location(found)
    return types.Location(spec.uri, spec.range(found.start, found.end))


def formatting_edits(spec: OpenSpec) -> list[types.TextEdit] | None:
    """Return the edits that format a spec, or None if it has a syntax error, which its diagnostics show.

    They hold only layout, so the cursor stays where it is and an editor's log learns no number from them.
    """
    try:
        formatted = format_text(spec.text, spec.file)
    except CsdslError:
        return None
    return [
        types.TextEdit(spec.range(*old.span(1)), new[1])
        for old, new in zip(_gaps(spec.text), _gaps(formatted), strict=True)
        if old[1] != new[1]
    ]


def _gaps(text: str) -> list[re.Match[str]]:
    """Match the layout before each other character, and that at the end of the text."""
    gaps = []
    for gap in _LAYOUT.finditer(text):
        gaps.append(gap)
        if gap.end(1) == len(text):
            break
    return gaps


def _markdown(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)
