"""From a phenomenon's declaration to its field, in two stages that are cached apart.

Learning makes a prior from the kernel and the history. Conditioning lays that over the slots and takes in
the readings. So a new reading or a new `start` repeats only the second.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from csdsl.compiler.cache_keys import reading_inputs
from csdsl.compiler.phenomena.domains import SiteDomain
from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.kernel_expressions import is_learned_pairwise, spatial_unknowns
from csdsl.compiler.phenomena.learning import (
    fitted_temporal,
    fitted_text,
    kernel_of,
    learn,
    learn_from_earlier,
    learning_inputs,
    noise_variance,
)
from csdsl.compiler.phenomena.prior import LearnedPrior
from csdsl.compiler.phenomena.process import Evidence, Process
from csdsl.compiler.phenomena.readings import NO_READINGS, Readings, read_readings
from csdsl.compiler.stage_cache import StageCache
from csdsl.core.linalg.conditioning import Conditioning, merge_readings
from csdsl.core.linalg.covariance import Conditioned, Covariance
from csdsl.core.linalg.faded import Faded, FadingCross, require_room_for_earlier
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, error
from csdsl.language.ir import Expr, Phenomenon
from csdsl.runtime.arrays import Floats, Ints


class _ConditionedPrior(NamedTuple):
    """What conditioning gives. The names are those of `Field`."""

    prior: Covariance
    posterior: Covariance
    known: tuple[Ints, Floats]
    readings: Readings


def build_field(stages: StageCache, phenomenon: Phenomenon, purpose: str = "planning") -> Field:
    """Build a phenomenon's field, taking from `stages` each one for this `purpose` whose inputs are unchanged."""
    workspace = stages.workspace
    require_kernel_and_slots(workspace, phenomenon)
    learned = stages.get(
        (f"learning for {purpose}", phenomenon.name),
        learning_inputs(workspace, phenomenon),
        partial(learn, workspace, phenomenon),
    )
    if not learned.transform.is_linear and phenomenon.transform in (None, "auto"):
        scale = {"log": "logarithm", "sqrt": "square root"}[learned.transform.name]
        workspace.notes.add(
            f"`{phenomenon.name}` is modelled by its {scale}, which fits its data best. A plan's value is on that "
            "scale, and estimates are in the data's own unit."
        )
    process = process_of(workspace, phenomenon, learned)
    conditioned = stages.get(
        (f"conditioning for {purpose}", phenomenon.name),
        _conditioning_inputs(workspace, phenomenon),
        partial(_condition, workspace, phenomenon, process),
    )
    return _field(phenomenon, process, conditioned, partial(_earlier_process, stages, phenomenon, learned))


def field_after(
    workspace: Workspace,
    phenomenon: Phenomenon,
    learned: LearnedPrior,
    read_more: Callable[[Process], Readings],
) -> Field:
    """Build the field of a prior that is learned already, with more readings beside its own. It cannot validate."""
    process = process_of(workspace, phenomenon, learned)
    conditioned = _condition(workspace, phenomenon, process, read_more(process))
    return _field(phenomenon, process, conditioned, earlier_process=lambda: None)


def _field(
    phenomenon: Phenomenon,
    process: Process,
    conditioned: _ConditionedPrior,
    earlier_process: Callable[[], Process | None],
) -> Field:
    learned = process.learned
    noise = noise_variance(phenomenon)
    has_fitted_numbers = bool(learned.spatial_values or learned.temporal_values)
    return Field(
        name=phenomenon.name,
        prior=conditioned.prior,
        posterior=conditioned.posterior,
        known=conditioned.known,
        readings=conditioned.readings,
        noise=None if noise is None else np.full(process.n_sites, noise),
        fitted=fitted_text(phenomenon, learned),
        learned=has_fitted_numbers or is_learned_pairwise(kernel_of(phenomenon)),
        process=process,
        earlier_process=earlier_process,
    )


def build_similarity(workspace: Workspace, kernel: Expr) -> Covariance:
    """Build a kernel between sites that stands outside any phenomenon. A missing `sd` is 1."""
    for unknown in spatial_unknowns(kernel):
        if unknown.name == "length":
            hint = "Give one, such as `length: 2 km`."
            raise error("missing", f"`{unknown.call.name}` has no `length`", hint, unknown.call.span)
    return SiteDomain(workspace).build(kernel)


def require_kernel_and_slots(workspace: Workspace, phenomenon: Phenomenon) -> None:
    """Refuse a phenomenon that lacks what a field is built from."""
    if phenomenon.kernel is None:
        hint = "Give it one, such as kernel = matern(nu: 1.5, length: 2 km, sd: 8), or `empirical()`."
        raise error("missing", f"the phenomenon `{phenomenon.name}` has no `kernel`", hint, phenomenon.span)
    if phenomenon.temporal and workspace.clock.starts is None:
        hint = "Add time { start = ...; slots = ...; step = ... }, or leave `temporal` out."
        raise error("missing", "`temporal` needs a `time` block with slots", hint, phenomenon.temporal.span)


def process_of(workspace: Workspace, phenomenon: Phenomenon, learned: LearnedPrior) -> Process:
    """Lay a learned prior over the workspace's slots."""
    if learned.free_trend and workspace.clock.starts is not None:
        hint = "Give it a `survey` or a `history`, or leave out the slots."
        raise error("unsupported", "a `trend` with no data cannot be laid over slots", hint, phenomenon.span)
    temporal = fitted_temporal(phenomenon, learned)
    return Process(learned, temporal, workspace.clock, len(workspace.sites), kernel_of(phenomenon).span)


def _earlier_process(stages: StageCache, phenomenon: Phenomenon, whole: LearnedPrior) -> Process | None:
    if whole.training is None:
        return None
    workspace = stages.workspace
    learned = stages.get(
        ("learning from the earlier history", phenomenon.name),
        learning_inputs(workspace, phenomenon),
        partial(learn_from_earlier, workspace, phenomenon, whole.training, whole.transform),
    )
    return None if learned is None else process_of(workspace, phenomenon, learned)


def _conditioning_inputs(workspace: Workspace, phenomenon: Phenomenon) -> object:
    spec = workspace.spec
    senders = reading_inputs(spec) if phenomenon.readings else None
    return learning_inputs(workspace, phenomenon), phenomenon, spec.time, senders


def _condition(
    workspace: Workspace, phenomenon: Phenomenon, process: Process, more: Readings = NO_READINGS
) -> _ConditionedPrior:
    """Read the phenomenon's `readings`, and condition on those from before the first slot.

    Those inside the slots are left to the objective, in which a slot uses no reading of a later one.
    """
    readings = more
    if phenomenon.readings:
        # A log brings up a column's notes only for its first reader, and this stage must record them all.
        # Handing the shared log back to the workspace gives a fresh one, of the same table.
        log = workspace.log(workspace.log(phenomenon.readings))
        own = read_readings(workspace, log, noise_variance(phenomenon), process.expectation, phenomenon.name)
        readings = own + more.without(own)
    evidence = process.evidence(readings)
    if evidence.note:
        workspace.notes.add(evidence.note)
    noise = process.reading_noise(readings.sites, readings.noise)[evidence.rows]
    posterior = _after_earlier_readings(process, evidence, noise, phenomenon.span)
    is_inside = evidence.points >= evidence.first_point
    inside = merge_readings(evidence.points[is_inside] - evidence.first_point, noise[is_inside])
    return _ConditionedPrior(evidence.prior, posterior, (inside.points, inside.noise), readings)


def _after_earlier_readings(process: Process, evidence: Evidence, noise: Floats, span: Span) -> Covariance:
    """Return the covariance of the slots' points, given the readings from before the first slot."""
    is_earlier = evidence.points < evidence.first_point
    if not is_earlier.any():
        return evidence.prior
    earlier = merge_readings(evidence.points[is_earlier], noise[is_earlier])
    correlation = process.lag_one_correlation
    points = evidence.slot_points if correlation is None else evidence.slot_points[: process.n_sites]
    require_room_for_earlier(len(earlier.points), len(points), span)
    process.require_room_for(len(earlier.points))
    cross = Conditioning(evidence.joint, earlier.points, earlier.noise, process.span).whitened_cross(points)
    if correlation is None:
        return Conditioned(evidence.prior, cross)
    return Faded(evidence.prior, FadingCross(cross, correlation, process.clock.slots, span))
