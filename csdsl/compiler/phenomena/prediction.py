"""Estimates from readings, and the backtest of plans on history that the model has not seen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.history import read_snapshots
from csdsl.compiler.phenomena.readings import Readings, read_readings
from csdsl.core.gp.backtest import Backtest
from csdsl.core.gp.prediction import PointReadings, in_own_unit, predict_points
from csdsl.core.gp.snapshots import Mean, MeanAndScale, Snapshots
from csdsl.core.gp.transforms import Transform
from csdsl.core.linalg.conditioning import Moments
from csdsl.data.formats.size_limits import check_size
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Expr
from csdsl.runtime.arrays import Floats
from csdsl.runtime.progress import track

_COLUMNS_PER_ESTIMATE = 10


class _LocalTimes(NamedTuple):
    """The wall-clock times at which to take the mean."""

    readings: Floats
    estimates: Floats  # one for each slot


def predict(
    workspace: Workspace,
    field: Field,
    source: object,
    above: float | None = None,
    each_time: bool = False,
    field_for: Callable[[Floats], Field] | None = None,
) -> pd.DataFrame:
    """Estimate the field from its own readings and those of the log `source`, which may be None.

    The columns are site, time (with slots or `each_time`), estimate, sd, median, low, high and any chance_above.
    They are of the phenomenon itself, without a reading's noise. Every slot uses all readings, later ones too.
    `field_for` may give a better field to estimate with, once the values are known.
    """
    if field.process.learned.free_trend is None:
        _require_mean(workspace, field)
    readings = _all_readings(workspace, field, source)
    if field_for:
        field = field_for(readings.values)
    if each_time:
        return _estimates_at_each_time(workspace, field, readings, above)
    return estimates_of(workspace, field, readings, above)


def estimates_of(
    workspace: Workspace, field: Field, readings: Readings, above: float | None = None
) -> pd.DataFrame:
    """Return what `predict` does, from just these readings."""
    transform = field.process.learned.transform.admitting(readings.values)
    columns = in_own_unit(posterior_moments(workspace, field, readings), transform, above)
    return pd.DataFrame(_point_labels(workspace) | columns)


def posterior_moments(workspace: Workspace, field: Field, readings: Readings) -> Moments:
    """Return the mean and the variance at every point, on the model's scale."""
    process = field.process
    _require_values(readings, f"the `readings` of `{field.name}`")
    evidence = process.evidence(readings)
    if evidence.note:
        workspace.notes.add(evidence.note)
    readings = readings[evidence.rows]
    values = process.learned.transform.forward(readings.values)
    if process.learned.free_trend and len(values):
        # Any level will do, and a near one spares digits.
        mean = Mean(np.full(process.n_sites, values.mean()))
    else:
        mean = _require_mean(workspace, field)

    times = _local_times(workspace, readings)
    covariance = evidence.joint if times else mean.undated_covariance(evidence.joint)
    at_readings = mean.at(times.readings if times else None, readings.sites)
    by_slot = mean.over(times.estimates if times else None)
    size = evidence.prior.size
    at_points = MeanAndScale(np.resize(by_slot.mean, size), np.resize(by_slot.scale, size))

    is_smoothed = process.suits_smoother(evidence)
    if not is_smoothed:
        process.require_room_for(len(np.unique(evidence.points)))
    noise = process.reading_noise(readings.sites, readings.noise)
    observed = PointReadings(evidence.points, values, noise, at_readings)
    found = predict_points(covariance, observed, evidence.slot_points, at_points, process.span, is_smoothed)
    return Moments(found.estimate, np.square(found.sd) + process.learned.nugget)


def _estimates_at_each_time(
    workspace: Workspace, field: Field, readings: Readings, above: float | None
) -> pd.DataFrame:
    """Take the readings of each time as a snapshot of their own."""
    if workspace.clock.starts is not None:
        hint = "Leave it out, or keep only `zone` in the `time` block."
        raise error(
            "bad-call", "`each-time` is for a model without slots, as every slot is estimated anyway", hint
        )
    if not len(readings) or np.isnan(readings.times).any():
        raise error(
            "unknown-column", "`each-time` needs a `time` for every reading", "Add that column to the log."
        )
    by_time = pd.Series(readings.times).groupby(readings.times).indices
    ids = workspace.sites.ids
    check_size(len(by_time) * len(ids) * _COLUMNS_PER_ESTIMATE, "the estimates", None)
    found = [
        posterior_moments(workspace, field, readings[rows])
        for rows in track("estimating", [*by_time.values()])
    ]
    transform = field.process.learned.transform.admitting(readings.values)
    times = workspace.clock.texts(np.array([*by_time]))
    labels = {"site": np.tile(ids, len(times)), "time": np.repeat(times, len(ids))}
    return pd.DataFrame(labels | in_own_unit(Moments(*np.hstack(found)), transform, above))


def unseen(workspace: Workspace, field: Field, source: object) -> Backtest:
    """Return the backtest on the test history `source`, which can score any number of plans."""
    clock = workspace.clock
    snapshots = read_snapshots(workspace, source, "the test history", _first_history(workspace, field))
    learned = field.process.learned
    if learned.training:
        snapshots = _not_learned_from(workspace, snapshots, learned.training.snapshots, learned.transform)
    mean = _require_mean(workspace, field)
    backtest = Backtest(
        field.prior, mean, snapshots, clock.slots, clock.step, learned.transform, learned.nugget
    )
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
    if source is None and own is None and not field.process.learned.is_surveyed:
        hint = "Name a log of readings, or give the phenomenon `readings` or a `survey`."
        raise error("missing", f"there are no readings of `{field.name}` to estimate from", hint)
    readings = field.readings
    name = f"the `readings` of `{field.name}`"
    if source is not None:
        log = workspace.log(source, "the readings", like=own or _first_history(workspace, field))
        noise = None if field.noise is None else field.noise[0]
        logged = read_readings(workspace, log, noise, field.process.expectation, field.name)
        readings += logged.without(readings)
        if log.values is None:
            name = log.table.name
    _require_values(readings, name)
    return readings


def _require_values(readings: Readings, name: str) -> None:
    if np.isnan(readings.values).any():
        raise error("unknown-column", f"{name} has no column for `value`", "Add the values that were read.")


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


def _not_learned_from(
    workspace: Workspace, test: Snapshots, history: Snapshots, transform: Transform
) -> Snapshots:
    """Drop the snapshots that the history has too: those of the same time or, if undated, the same values."""
    if test.is_dated and history.is_dated:
        is_seen = np.isin(test.times, history.times)
    else:
        seen_rows = {row.tobytes() for row in np.nan_to_num(history.values)}
        is_seen = np.array(
            [row.tobytes() in seen_rows for row in np.nan_to_num(transform.forward(test.values))]
        )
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
        hint = "Give it a `mean`, or a `history` or a `survey` to take it from. For an unknown one, write `trend = []`."
        span = workspace.spec.phenomena[field.name].span
        raise error("missing", f"estimates need the mean of `{field.name}`", hint, span)
    return mean
