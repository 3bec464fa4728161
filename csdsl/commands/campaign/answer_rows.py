"""Reading a table of answers, row by row, into what the ledger keeps of each."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.campaign.cycle_cache import learned_prior
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.phenomena.build import process_of
from csdsl.compiler.phenomena.learning import noise_variance
from csdsl.compiler.phenomena.readings import Expectation, Readings, refuse_gap_codes
from csdsl.compiler.sensors.attributes import noise_deviations
from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.slips import misplaced
from csdsl.data.ledger.book import Answer
from csdsl.data.tables.cells import Texts, lookup, pick
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Circle, Pool, Region
from csdsl.runtime.arrays import Bools, Floats, Ints

_PROBE_ID = re.compile(r"[0-9]{1,18}(\.0*)?")


class AnswerRow(NamedTuple):
    """One row, as it was given and as it may be stored."""

    given: Answer
    stored: Answer  # without a private position and its value


def probe_column(table: Table) -> str:
    """Return the column that has the probes' ids."""
    for name in ("probe", "probe id"):
        if table.has(name):
            return table.column(name)
    return table.column("id" if table.has("id") else "probe")


def probe_ids(table: Table) -> Ints:
    """Return each row's id, or -1 for a cell that is no whole number."""
    codes, names = table.labels(probe_column(table), blanks=True)
    numbers = [int(name.partition(".")[0]) if _PROBE_ID.fullmatch(name) else -1 for name in names]
    return pick(np.array(numbers, np.int64), codes, -1)


class AnswerReader:
    """Reads rows whose probes are known. A fault in any of them is an error that names it."""

    def __init__(self, setting: Setting, workspace: Workspace, probes: pd.DataFrame) -> None:
        """`probes` are those of the ledger that the rows may name."""
        self._workspace = workspace
        self._probes = probes.set_index("id")
        self._expectation: Expectation | None = None
        self._noise = 0.0
        for phenomenon in workspace.spec.phenomena.values():
            prior = learned_prior(setting, workspace, phenomenon)
            self._expectation = process_of(workspace, phenomenon, prior).expectation()
            self._noise = noise_variance(phenomenon) or 0.0

    def read(self, table: Table) -> list[AnswerRow]:
        """Return each row's answer."""
        probes = self._probes.loc[probe_ids(table)]
        values = table.numbers(table.need("value"), blanks=True)
        has_value = ~np.isnan(values)
        named, sites = self._named_sites(table)
        places = self._coordinates(table)
        is_breach = np.zeros(len(table), bool)
        is_hidden = np.zeros(len(table), bool)
        noise = np.full(len(table), self._noise)
        for name in pd.unique(probes["pool"]):
            pool = self._workspace.spec.pools[name]
            rows = np.flatnonzero(probes["pool"].to_numpy() == name)
            if not pool.kind.fixed:
                is_unplaced = (has_value & (named == "") & ~places.known)[rows]
                hint = "Give the row a `site`, or `lat` and `lon`."
                table.take(rows).refuse(is_unplaced, probe_column(table), "has a value, and no place", hint)
            is_breach[rows], is_hidden[rows] = self._in_zones(
                table.take(rows), pool, probes.iloc[rows], places[rows], sites[rows]
            )
            roster = self._workspace.roster(name)
            sensors = roster.index(probes["sensor"].to_numpy()[rows])
            if pool.noise is not None:
                noise[rows] = pick(noise_deviations(roster) ** 2, sensors, self._noise)
            if roster.sites is not None:
                sites[rows] = np.where(named[rows] == "", pick(roster.sites, sensors, -1), sites[rows])
        self._refuse_codes(table, sites, places, values, noise)

        answers = []
        for row in range(len(table)):
            given = _answer(values[row], named[row], places.values[row], places.crs.is_geographic)
            stored = Answer(given.answered, int(is_breach[row])) if is_hidden[row] else given
            answers.append(AnswerRow(given, stored))
        return answers

    def _named_sites(self, table: Table) -> tuple[Texts, Ints]:
        column = table.find("site")
        if column is None:
            return np.full(len(table), "", object), np.full(len(table), -1)
        found = table.labels(column, blanks=True)
        return found.text(), self._workspace.sites.locate(table, column, found)

    def _coordinates(self, table: Table) -> Coordinates:
        """Return the rows' positions, and refuse one that only a slip has put far from the sites."""
        columns = table.position_columns()
        places = table.coordinates() if columns else Coordinates.blank(len(table))
        if columns is None or not places.known.any():
            return places
        brought = self._workspace.sites.brought(places, f"the position on {table.where(0)}", table.at(0))
        # The ledger has no column for a reference system, so it keeps degrees wherever they can be had.
        places = places if places.crs.is_geographic else brought.in_degrees()
        sites = self._workspace.sites.located(table.at(0)).in_degrees()
        if places.crs.is_geographic:
            has_slipped, _ = misplaced(places.values, sites.values)
            has_slipped |= (places.values == 0).all(axis=1) & (np.abs(sites.middle()).max() > 1)
            hint = "Look for a lost sign, or for latitude and longitude swapped."
            table.refuse(
                has_slipped, columns[1], "lies far from the sites, as after a slip", hint, "bad-coordinates"
            )
        return places

    def _in_zones(
        self, table: Table, pool: Pool, probes: pd.DataFrame, places: Coordinates, sites: Ints
    ) -> tuple[Bools, Bools]:
        """Mark the rows in a zone of their probe's time, and those in that or any later zone."""
        workspace = self._workspace
        ids = np.unique(probes["owner"])
        terms = workspace.terms(pool.name, ids)
        owners = lookup(ids, probes["owner"].to_numpy())
        times = probes["time"].to_numpy()
        is_breach = np.zeros(len(table), bool)
        is_hidden = np.zeros(len(table), bool)
        zones = [term for term in terms.clauses if isinstance(term.clause, Circle | Region)]
        by_site = ~places.known & (sites >= 0)
        is_placed = places.known | by_site
        if not zones or not is_placed.any():
            return is_breach, is_hidden
        is_unknown = is_placed & (terms.record_reasons[terms.record_at(owners, times)] != "")
        problem = "is of an owner whose terms are not known, so its position may be private"
        table.refuse(
            is_unknown, probe_column(table), problem, "Put their row back in `owners`, and record it again."
        )
        located = workspace.sites.located(zones[0].clause.span, sites[by_site]).in_degrees()
        values = places.values.copy()
        values[by_site] = located.values
        places = Coordinates(values, places.crs if places.known.any() else located.crs)
        for term in zones:
            inside = term.binds[owners] & term.inside(owners, places)
            is_breach |= inside & term.in_force(owners, times)
            is_hidden |= inside & term.not_over(owners, times)
        return is_breach, is_hidden

    def _refuse_codes(
        self, table: Table, sites: Ints, places: Coordinates, values: Floats, noise: Floats
    ) -> None:
        """Refuse a code for a gap, such as -999, which would be paid for and would spoil the estimates."""
        sites = sites.copy()
        by_position = (sites < 0) & places.known
        if by_position.any():
            sites[by_position] = self._workspace.sites.nearest(places[by_position], None)
        is_checked = (sites >= 0) & ~np.isnan(values)
        if is_checked.any():
            readings = Readings(sites, np.zeros(len(sites)), values, noise)[is_checked]
            refuse_gap_codes(table.take(is_checked), table.need("value"), readings, self._expectation)


def require_columns(table: Table) -> None:
    """Refuse a table whose columns would let none of its rows be read."""
    probe_column(table)
    table.need("value")
    table.position_columns()
    table.find("site")


def _answer(value: float, site: str, place: Floats, is_geographic: bool) -> Answer:
    """Return a row as the ledger has it. Without a value, its place is of no use and is not kept."""
    if np.isnan(value):
        return Answer(answered=0, breach=0)
    answer = Answer(answered=1, breach=0, value=float(value), site=site or None)
    if np.isnan(place).any():
        return answer
    east, north = place.tolist()
    return answer._replace(lon=east, lat=north) if is_geographic else answer._replace(x=east, y=north)
