"""JSON documents as tables: GeoJSON, a saved plan, or a list of records."""

import json
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from csdsl.data.formats.features import feature_sheet
from csdsl.data.formats.geojson import geojson_features
from csdsl.data.formats.refusals import unreadable_file
from csdsl.data.formats.sheet import Sheet, TableOptions
from csdsl.data.tables.cells import spell
from csdsl.diagnostics import Span, error

_PLAN_FORMAT = "csdsl-plan/1"


def parse_json(data: bytes, path: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as problem:
        span = Span(path, getattr(problem, "lineno", None))
        raise error("bad-file", f"{path} is not valid JSON", "Export it again.", span) from problem


def read_document(data: bytes, path: str, options: TableOptions) -> Sheet:
    """Read a JSON file as a table."""
    return document_sheet(parse_json(data, path), path, options)


def document_sheet(document: Any, name: str, options: TableOptions) -> Sheet:
    """Return a row for each feature of GeoJSON, each probe of a plan, or each record of a list."""
    if isinstance(document, dict) and "type" in document:
        return feature_sheet(geojson_features(document, name, options))
    if isinstance(document, dict) and document.get("format", _PLAN_FORMAT) == _PLAN_FORMAT:
        return _record_sheet(document.get("probes"), name, "probe")
    return _record_sheet(document, name, "record")


def _record_sheet(records: Any, name: str, unit: str) -> Sheet:
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise unreadable_file(name, f"JSON, but neither GeoJSON, a {_PLAN_FORMAT} plan nor a list of records")
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    values = (record.get(key) for record in records for key in keys)
    cells = np.fromiter(values, object).reshape(len(records), len(keys))
    filled = pd.notna(cells)
    cells[filled] = [spell(cell) for cell in cells[filled]]
    lines = np.arange(1, len(records) + 1)
    return Sheet(name, list(map(spell, keys)), pd.DataFrame(cells, dtype=object), lines, unit)
