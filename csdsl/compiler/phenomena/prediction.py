"""Estimates from readings, and the backtest of plans on history that the model has not seen."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.history import read_snapshots
from csdsl.compiler.phenomena.readings import Readings, read_readings
from csdsl.core.gp.backtest import Backtest
from csdsl.core.gp.prediction import PointReadings, predict_points
from csdsl.core.gp.snapshots import Mean, MeanAndScale, Snapshots
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Expr
from csdsl.runtime.arrays import Floats


class _LocalTimes(NamedTuple):
    """The wall-clock times at which to take the mean."""

    readings: Floats
    estimates: Floats  # one for each slot


def predict(workspace: Workspace, field: Field, source: object) -> pd.DataFrame:
    """Estimate the field from its own readings and those of the log `source`, which may be None.

    The columns are site, time (with slots), estimate and sd. Every slot uses all readings, later ones too.
    `sd` is that of the phenomenon itself, without a reading's noise.
    """
    _require_mean(workspace, field)
    return estimates_of(workspace, field, _all_readings(workspace, field, source))


def estimates_of(workspace: Workspace, field: Field, readings: Readings) -> pd.DataFrame:
    """Return what `predict` does, from just these readings."""
    mean = _require_mean(workspace, field)
    evidence = field.process.evidence(readings)
    if evidence.note:
        workspace.notes.add(evidence.note)
    readings = readings[evidence.rows]

    times = _local_times(workspace, readings)
    covariance = evidence.joint if times else mean.undated_covariance(evidence.joint)
    at_readings = mean.at(times.readings if times else None, readings.sites)
    by_slot = mean.over(times.estimates if times else None)
    size = evidence.prior.size
    at_points = MeanAndScale(np.resize(by_slot.mean, size), np.resize(by_slot.scale, size))

    field.process.require_room_for(len(np.unique(evidence.points)))
    observed = PointReadings(evidence.points, readings.values, readings.noise, at_readings)
    found = predict_points(covariance, observed, evidence.slot_points, at_points, field.process.span)
    return pd.DataFrame({**_point_labels(workspace), "estimate": found.estimate, "sd": found.sd})


def unseen(workspace: Workspace, field: Field, source: object) -> Backtest:
    """Return the backtest on the test history `source`, which can score any number of plans."""
    clock = workspace.clock
    snapshots = read_snapshots(workspace, source, "the test history", _first_history(workspace, field))
    if training := field.process.learned.training:
        snapshots = _not_learned_from(workspace, snapshots, training.snapshots)
    backtest = Backtest(field.prior, _require_mean(workspace, field), snapshots, clock.slots, clock.step)
    if not len(backtest):
        message = f"{snapshots.name} has no run of {clock.slots} snapshots that lie one `step` apart"
        raise error("too-little-data", message, "Give a test history at the model's own step.")
    if blank := int(np.isnan(snapshots.values).all(axis=0).sum()):
        workspace.notes.add(
            f"{snapshots.name} has no value at {blank:,} of the {len(workspace.sites):,} sites. "
            "The unseen error leaves them out, and a sensor there gives no reading."
        )
    return backtest


def _all_readings(workspace: Workspace, field: Field, source: object) -> Readings:
    """Return the field's own readings and those of the log. One that is in both counts once."""
    own = workspace.spec.phenomena[field.name].readings
    if source is None and own is None:
        hint = "Name a log of readings, or give the phenomenon `readings`."
        raise error("missing", f"there are no readings of `{field.name}` to estimate from", hint)
    readings = field.readings
    name = f"the `readings` of `{field.name}`"
    if source is not None:
        log = workspace.log(source, "the readings", like=own or _first_history(workspace, field))
        noise = None if field.noise is None else field.noise[0]
        readings += read_readings(workspace, log, noise, field.process.expectation).without(readings)
        if log.values is None:
            name = log.table.name
    if np.isnan(readings.values).any():
        raise error("unknown-column", f"{name} has no column for `value`", "Add the values that were read.")
    return readings


def _local_times(workspace: Workspace, readings: Readings) -> _LocalTimes | None:
    """Return when the readings and the estimates count as made; None if nothing says when."""
    clock = workspace.clock
    times = readings.times
    if clock.starts is not None:
        slot_starts = clock.starts[np.maximum(clock.slot(times), 0)]
        times = np.where(times < clock.starts[0], times, slot_starts)
        return _LocalTimes(clock.local(times), clock.local(clock.starts))
    if not np.isfinite(times).any():
        return None
    latest = np.nanmax(times, keepdims=True)
    times = np.where(np.isnan(times), latest, times)
    if np.ptp(times):
        workspace.notes.add("Without slots, readings of different times count as one snapshot.")
    return _LocalTimes(clock.local(times), clock.local(latest))


def _point_labels(workspace: Workspace) -> dict[str, np.ndarray]:
    """Return the columns that name each point: its site and, with slots, its time."""
    clock = workspace.clock
    ids = workspace.sites.ids
    columns = {"site": np.tile(ids, clock.slots)}
    if clock.starts is not None:
        columns["time"] = np.repeat(clock.texts(clock.starts), len(ids))
    return columns


def _not_learned_from(workspace: Workspace, test: Snapshots, history: Snapshots) -> Snapshots:
    """Drop the snapshots that the history has too: those of the same time or, if undated, the same values."""
    if test.is_dated and history.is_dated:
        is_seen = np.isin(test.times, history.times)
    else:
        seen_rows = {row.tobytes() for row in np.nan_to_num(history.values)}
        is_seen = np.array([row.tobytes() in seen_rows for row in np.nan_to_num(test.values)])
    if is_seen.all():
        message = f"every snapshot of {test.name} is in `history` too, so none is unseen"
        raise error("too-little-data", message, "Test on later times, and leave those out of `history`.")
    if not is_seen.any():
        return test
    workspace.notes.add(f"{is_seen.sum():,} snapshots of {test.name} are in `history` too, and are left out.")
    return test[np.flatnonzero(~is_seen)]


def _first_history(workspace: Workspace, field: Field) -> Expr | None:
    """Return the table from which a file that is handed to a command takes its codes for gaps."""
    return next(iter(workspace.spec.phenomena[field.name].histories), None)


def _require_mean(workspace: Workspace, field: Field) -> Mean:
    mean = field.process.learned.mean
    if mean is None:
        hint = "Give it a `mean`, or a `history` to take the mean from."
        span = workspace.spec.phenomena[field.name].span
        raise error("missing", f"estimates need the mean of `{field.name}`", hint, span)
    return mean
