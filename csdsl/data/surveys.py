"""A survey: one value at each of some places, which need not be sites."""

from typing import NamedTuple

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.sites import refuse_misplaced
from csdsl.data.store import Store
from csdsl.data.tables.gap_codes import GapCode, check_values
from csdsl.data.tables.mixtures import check_one_kind
from csdsl.data.tables.table import Table
from csdsl.diagnostics import CsdslError, counted, error
from csdsl.language.ir import Column
from csdsl.runtime.arrays import Floats

# A survey that lies further from the sites than this many times the width of both is of another place.
_FARTHEST_WIDTHS = 3


class SurveyRows(NamedTuple):
    """The rows that have both a value and a position."""

    table: Table
    column: str
    values: Floats
    places: Coordinates  # in the sites' reference system


def read_survey(store: Store, survey: Column) -> SurveyRows:
    """Read the column of a survey, and refuse codes for gaps, mixed units and slips of position."""
    table = store.events(survey.table).filled()
    name = survey.name or (table.sheet.raster.column if table.sheet.raster else "")
    column = table.column(name, survey.span)
    values = table.numbers(column, blanks=True)
    own_places = table.coordinates()
    refuse_misplaced(table, own_places, "sample")
    places = store.sites.brought(own_places, f"the samples of {table.name}", survey.span)
    is_used = ~np.isnan(values) & places.known
    if not is_used.any():
        message = f"no row of {table.name} has both a position and a value"
        raise error("too-little-data", message, "Check its columns.", survey.span)
    if n_unused := int((~is_used).sum()):
        store.notes.add(
            f"{table.name}: left out {counted(n_unused, 'sample')} with no `{column}` or no position."
        )
    check_one_kind(table, {column}, is_used)

    def fault(code: GapCode, problem: str, hint: str) -> CsdslError:
        return table.fault(int(np.argmax(values == code.value)), column, problem, hint)

    check_values(values[is_used, None], table.options, fault)
    rows = SurveyRows(table.take(is_used), column, values[is_used], places[is_used])
    _require_same_area(rows, store.sites.positions(survey.span), survey)
    return rows


def _require_same_area(rows: SurveyRows, sites: Floats, survey: Column) -> None:
    samples = rows.places.positions()
    widths = sum(np.linalg.norm(np.ptp(each, axis=0)) for each in (samples, sites))
    apart = np.linalg.norm(samples.mean(axis=0) - sites.mean(axis=0))
    if widths and apart > _FARTHEST_WIDTHS * widths:
        message = f"the samples of {rows.table.name} lie {apart / 1000:,.0f} km from the sites"
        hint = "Check that both are in one unit and one reference system, or name each with `crs:`."
        raise error("bad-coordinates", message, hint, survey.span)
