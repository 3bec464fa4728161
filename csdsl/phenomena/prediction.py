"""Estimates from readings, and a plan's error on history that the model has not seen."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from csdsl.arrays import blocks
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.phenomena.build import read_snapshots
from csdsl.phenomena.field import Field
from csdsl.phenomena.process import factorize, merge
from csdsl.phenomena.readings import read_readings
from csdsl.phenomena.replay import Replay, undated
from csdsl.phenomena.snapshots import Mean


def predict(workspace: Workspace, field: Field, source: object) -> pd.DataFrame:
    """Columns site, time (with slots), estimate and sd, given the log `source` and the field's own readings.

    Every slot uses all readings. `sd` is that of the phenomenon itself, without a reading's noise.
    """
    mean, clock, ids = _mean(workspace, field), workspace.clock, workspace.sites.ids
    log = workspace.log(source, "the readings")
    readings = field.readings + read_readings(workspace, log, None if field.noise is None else field.noise[0])
    if np.isnan(readings.values).any():
        name = log.table.name if log.values is None else f"the `readings` of `{field.name}`"
        raise error("unknown-column", f"{name} has no column for `value`", "Add the values that were read.")
    evidence = field.process.evidence(readings)
    readings, prior, joint = readings[evidence.rows], evidence.prior, evidence.joint
    times, targets = readings.times, clock.starts
    if clock.starts is not None:
        slots = clock.slot(times)
        times = np.where(times < clock.starts[0], times, clock.starts[np.maximum(slots, 0)])
    elif np.isfinite(times).any():
        targets = np.nanmax(times, keepdims=True)
        times = np.where(np.isnan(times), targets, times)
        if np.ptp(times):
            workspace.notes.add("Without slots, readings of different times count as one snapshot.")
    else:
        prior = joint = undated(prior, mean)
    means, scales = mean.at(None if targets is None else clock.local(times), readings.sites)
    shifts, variances = np.zeros(prior.size), prior.diagonal().copy()
    if len(readings):
        points, noise, merged = merge(
            evidence.points, readings.noise / scales**2, (readings.values - means) / scales
        )
        factor = factorize(joint, points, noise, field.process.span)
        surprises, everywhere = solve_triangular(factor, merged, lower=True), np.arange(prior.size)
        for run in blocks(prior.size, len(points), 1 << 24):
            links = joint.block(points, everywhere[run] + evidence.first)
            removed = solve_triangular(factor, links, lower=True)
            shifts[run] += surprises @ removed
            variances[run] -= np.einsum("ij,ij->j", removed, removed)
    when = {} if clock.starts is None else {"time": np.repeat(list(map(clock.text, clock.starts)), len(ids))}
    local = None if targets is None else clock.local(targets)[:, None]
    means, scales = (np.resize(part, prior.size) for part in mean.at(local, np.arange(len(ids))))
    estimates, deviations = means + scales * shifts, scales * np.sqrt(np.maximum(variances, 0))
    return pd.DataFrame({"site": np.tile(ids, clock.slots), **when, "estimate": estimates, "sd": deviations})


def unseen(workspace: Workspace, field: Field, source: object) -> Replay:
    """The test history `source`, ready to score any number of plans with `Replay.error`."""
    snapshots, clock = read_snapshots(workspace, source, "the test history"), workspace.clock
    replay = Replay(field.prior, _mean(workspace, field), snapshots, clock)
    if not len(replay):
        message = f"{snapshots.name} has no run of {clock.slots} snapshots that lie one `step` apart"
        raise error("too-little-data", message, "Give a test history at the model's own step.")
    trained = field.learner.history if field.learner else None
    dated = trained is not None and trained.local is not None and snapshots.local is not None
    if trained and dated and (shared := int(np.isin(snapshots.times, trained.times).sum())):
        workspace.notes.add(f"{snapshots.name} is not unseen: {shared:,} of its times are in `history` too.")
    if blank := int(np.isnan(snapshots.values).all(axis=0).sum()):
        workspace.notes.add(
            f"{snapshots.name} has no value at {blank:,} of the {len(workspace.sites):,} sites. "
            "The unseen error leaves them out, and a sensor there gives no reading."
        )
    return replay


def _mean(workspace: Workspace, field: Field) -> Mean:
    if (mean := field.process.mean) is None:
        hint = "Give it a `mean`, or a `history` to take the mean from."
        span = workspace.spec.phenomena[field.name].span
        raise error("missing", f"estimates need the mean of `{field.name}`", hint, span)
    return mean
