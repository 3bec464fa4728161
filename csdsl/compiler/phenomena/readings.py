"""A log's rows as readings of a phenomenon: where, when, what and how noisy."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.sensors.senders import identify_senders, reading_sites
from csdsl.data.logs import Log
from csdsl.data.tables.gap_codes import GapCode, advice, check_values, looks_like_code, numbers_in
from csdsl.data.tables.joins import paired_off
from csdsl.data.tables.mixtures import check_one_kind
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError
from csdsl.runtime.arrays import Bools, Floats, Ints

# In standard deviations from the expected value. Past the first, a value that looks like a code for a
# gap is taken for one. Past the second, any value is.
_SURPRISING = 6
_IMPOSSIBLE = 100
# The most codes that a hint lists.
_CODES_SHOWN = 5


@dataclass(frozen=True)
class Readings:
    """Readings of one phenomenon. Each array has one entry for each reading."""

    sites: Ints
    times: Floats  # Unix seconds; NaN when the log has none
    values: Floats  # NaN when the log has none
    noise: Floats  # variances

    def __len__(self) -> int:
        return len(self.sites)

    def __getitem__(self, rows: np.ndarray) -> Readings:
        return Readings(self.sites[rows], self.times[rows], self.values[rows], self.noise[rows])

    def __add__(self, other: Readings) -> Readings:
        return Readings(
            np.append(self.sites, other.sites),
            np.append(self.times, other.times),
            np.append(self.values, other.values),
            np.append(self.noise, other.noise),
        )

    def without(self, others: Readings) -> Readings:
        """Drop one reading for each of the others that has the same site, time and value."""
        if not len(self) or not len(others):
            return self
        return self[~paired_off(self._keys(), others._keys())]

    def _keys(self) -> pd.DataFrame:
        return pd.DataFrame({"site": self.sites, "time": self.times, "value": self.values})


NO_READINGS = Readings(np.empty(0, dtype=int), np.empty(0), np.empty(0), np.empty(0))


class Expectation(NamedTuple):
    """What the model expects of a reading, by which a code for a gap is told from a value."""

    means: Floats  # by site
    variances: Floats  # by site, without the noise
    lacks_zero: bool  # whether there is a history, in which no value is 0
    is_positive: bool  # whether the model has no place for a value below 0


def read_readings(
    workspace: Workspace,
    log: Log,
    noise: float | None,
    expect: Callable[[], Expectation | None] = lambda: None,
    phenomenon: str = "",
) -> Readings:
    """Return the answered rows that are at a site, are not private, and are not after the last slot.

    `noise` is the variance for sensors whose pool states none. `expect` is called only if there are
    values to check.
    """
    if not len(log):
        return NO_READINGS
    table = log.table
    id_column = table.need("sensor", "owner", "id", "site", "lat", "x")
    answered = np.ones(len(log), dtype=bool) if log.values is None else ~np.isnan(log.values)
    senders = identify_senders(workspace, log, noise, phenomenon)
    sites, has_place = reading_sites(workspace, log, senders)
    problem = "does not say where the reading was made"
    hint = "Give the row a `site`, or `lat` and `lon`, or name a fixed sensor."
    table.refuse(answered & ~has_place, id_column, problem, hint, "unknown-id")

    used = answered & ~log.private
    if n_outside := int((used & (sites < 0)).sum()):
        workspace.notes.add(
            f"{table.name}: {n_outside:,} readings lie at no site of the model, and go unused."
        )
    used &= sites >= 0
    times = _reading_times(workspace, log, used)
    used &= ~_too_late(workspace, table, times, used)

    values = np.full(len(log), np.nan) if log.values is None else log.values
    readings = Readings(sites, times, values, senders.noise)[used]
    if log.values is not None and len(readings):
        value_column = table.need("value")
        check_one_kind(table, {value_column}, used)
        refuse_gap_codes(table.take(used), value_column, readings, expect())
    return readings


def _reading_times(workspace: Workspace, log: Log, used: Bools) -> Floats:
    """Return each row's time. With one slot a blank is its start, and with several a used row needs a time."""
    clock = workspace.clock
    times = np.full(len(log), np.nan) if log.times is None else log.times
    if clock.starts is None:
        return times
    if clock.slots == 1:
        return np.nan_to_num(times, nan=clock.starts[0])
    undated = used & np.isnan(times)
    if undated.any():
        hint = "With `time`, each reading needs one."
        log.table.refuse(undated, log.table.need("time"), "holds no time", hint)
    return times


def _too_late(workspace: Workspace, table: Table, times: Floats, used: Bools) -> Bools:
    """Mark the used rows that come after the last slot, and note them."""
    clock = workspace.clock
    late = used & (clock.slot(np.nan_to_num(times)) >= clock.slots)
    if late.any():
        workspace.notes.add(f"{table.name}: {late.sum():,} readings come after the last slot, and go unused.")
    return late


def refuse_gap_codes(table: Table, column: str, readings: Readings, expected: Expectation | None) -> None:
    """Refuse a code for a gap, such as -999, that stands out from the other readings or from the model."""
    values = readings.values

    def fault(code: GapCode, problem: str, hint: str) -> CsdslError:
        return table.fault(int(np.argmax(values == code.value)), column, problem, hint)

    if expected is None:
        check_values(values[:, None], table.options, fault)
        return
    deviations = np.sqrt(expected.variances[readings.sites] + readings.noise)
    distances = np.abs(values - expected.means[readings.sites])
    if expected.is_positive:
        hint = "If it is real, write `transform = none`. If it stands for a gap, name it with table(..., missing: ...)."
        table.refuse(
            values < -deviations, column, "is negative, and the phenomenon is modelled as positive", hint
        )
    is_surprising = distances > _SURPRISING * deviations
    if not is_surprising.any():
        return
    check_values(values[:, None], table.options, fault)

    is_code = (distances > _IMPOSSIBLE * deviations) & (deviations > 0)
    is_code[is_surprising] |= [looks_like_code(value) for value in values[is_surprising]]
    if expected.lacks_zero:
        is_code |= values == 0
    codes = np.setdiff1d(values[is_surprising & is_code], numbers_in(table.options, "real")).tolist()
    declares_no_codes = table.options.get("missing") == ()
    if codes and not declares_no_codes:
        problem = "lies far from what the phenomenon allows, as a code for a gap would"
        hint = advice(codes[:_CODES_SHOWN], numbers_in(table.options, "missing"))
        raise fault(GapCode(codes[0]), problem, hint)
