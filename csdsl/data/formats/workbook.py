"""An xlsx workbook's sheet, with its cells as the spreadsheet shows them."""

import io
import re
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.formats import layout
from csdsl.data.formats.refusals import unreadable_file
from csdsl.data.formats.sheet import Rows, Sheet, TableOptions, column_names
from csdsl.data.formats.size_limits import MOST_CELLS, check_unpacked
from csdsl.data.tables.cells import listing, spell
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.runtime.extras import import_extra

_USUAL_EPOCH = datetime(1899, 12, 30)
_LATEST_EPOCH_YEAR = 1904


def read_workbook(data: bytes, path: str, options: TableOptions) -> Sheet:
    """Read the worksheet that `sheet:` names, or else the only one that holds anything."""
    openpyxl = import_extra("openpyxl", "xlsx", path)
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        worksheet = _choose_worksheet(book, path, options)
        rows = _read_rows(worksheet, path, first_line=layout.preamble_length(options) + 1)
    except CsdslError:
        raise
    except Exception as problem:  # openpyxl lets through whatever its zip and XML readers raise.
        raise unreadable_file(path, "no xlsx workbook, or a damaged one") from problem
    top_rows = dict(islice(rows.items(), layout.SAMPLE_ROWS))
    header_line = layout.find_header(top_rows, options, path)
    notes = layout.title_notes(top_rows, header_line, options, path)
    width = max(layout.filled_width(row) for line, row in rows.items() if line >= header_line)
    lines = [line for line in rows if line > header_line]
    n_footer_rows = (
        layout.footer_length([rows[line] for line in lines], rows[lines[0]], options) if lines else 0
    )
    if n_footer_rows:
        notes += layout.footer_notes(lines[-n_footer_rows], options, path)
        lines = lines[:-n_footer_rows]
    cells = pd.DataFrame([rows[line] for line in lines], dtype=object).reindex(columns=range(width))
    return Sheet(
        path,
        column_names(rows.get(header_line, []), width, options, path),
        cells,
        np.array(lines, dtype=int),
        unit="row",
        part=worksheet.title,
        notes=notes,
        epoch_shift=(book.epoch - _USUAL_EPOCH).days,
    )


def _choose_worksheet(book: Any, path: str, options: TableOptions) -> Any:
    worksheets = {worksheet.title: worksheet for worksheet in book.worksheets}
    for worksheet in worksheets.values():
        worksheet.reset_dimensions()  # Many programs write a wrong size, which would cut rows off.
    filled = [title for title, worksheet in worksheets.items() if any(map(any, worksheet.values))]
    choices = filled or list(worksheets)[:1]
    title = options.get("sheet", choices[0] if len(choices) == 1 else None)
    if title not in worksheets:
        hint = f'Choose one with table(..., sheet: "{choices[0]}").'
        raise error("ambiguous", f"{path} has the sheets {listing(choices)}", hint, Span(path))
    return worksheets[title]


def _read_rows(worksheet: Any, path: str, first_line: int) -> Rows:
    rows = {}
    n_cells = 0
    for line, cells in enumerate(worksheet.iter_rows(), 1):
        n_cells += len(cells)
        check_unpacked(path, n_cells, MOST_CELLS, "cells")
        row = list(map(_displayed, cells)) if line >= first_line else []
        if any(row):
            rows[line] = row
    return rows


def _displayed(cell: Any) -> str:
    """Return a cell's text, as far as its number format bears on its meaning."""
    value = cell.value
    number_format = cell.number_format or ""
    if isinstance(value, int) and re.fullmatch("0+", number_format):
        # An id such as 001001 is often the number 1001 in this format.
        return spell(value).zfill(len(number_format))
    if isinstance(value, datetime):
        is_midnight = value.time() == time()
        if value.year <= _LATEST_EPOCH_YEAR and not re.search("(?i)[yd]", number_format):
            # This is a time of day. A workbook holds 24:00 as the day after its epoch.
            return "24:00:00" if is_midnight else spell(value.time())
        if is_midnight and "h" not in number_format.lower():
            return value.date().isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return spell(value)
