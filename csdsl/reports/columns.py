"""Text in aligned columns, for a terminal. Every cell passes through `printable`."""

from collections.abc import Iterable, Sequence

from csdsl.diagnostics import printable
from csdsl.reports.words import table_cell

_MAX_ROWS = 20  # of a table within a summary


def paragraphs(*texts: str) -> str:
    """Join the texts that are not empty, with a blank line between them."""
    return "\n\n".join(text for text in texts if text)


def first_rows(header: Sequence[str], rows: Sequence[Sequence[object]], max_rows: int = _MAX_ROWS) -> str:
    """Return a table that says how many rows it leaves out, or nothing if there are no rows."""
    if not rows:
        return ""
    text = aligned([header, *rows[:max_rows]])
    if len(rows) > max_rows:
        text += f"\n... and {len(rows) - max_rows:,} more, which --json lists"
    return text


def aligned(rows: Iterable[Sequence[object]]) -> str:
    """Return the rows as lines, with their cells in columns."""
    texts = [[_cell_text(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in texts]
    return "\n".join(lines)


def _cell_text(cell: object) -> str:
    return printable(table_cell(cell) if isinstance(cell, float) else str(cell))
