"""A phenomenon's history as a training set, and the refusals of one that is too thin to learn from."""

import numpy as np

from csdsl.core.gp.snapshots import Snapshots
from csdsl.core.gp.training import EmpiricalFit, FusedTrainingSet, MeanFit, TrainingSet
from csdsl.core.linalg.algebra import require_room
from csdsl.data.sites import Sites
from csdsl.data.tables.cells import listing
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, error
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Call, Constant, Expr
from csdsl.runtime.arrays import Floats, Ints

# A pull towards a kernel of distance needs whole matrices, and is tried on at most this many sites.
_MAX_PULLED_SITES = 2_000


def read_snapshots(
    workspace: Workspace, source: object, name: str = "the history", like: Expr | None = None
) -> Snapshots:
    """Read a history, without its empty snapshots. The arguments are those of `Workspace.history`."""
    history = workspace.history(source, name, like)
    if history.times is None:
        snapshots = Snapshots(history.name, history.values, np.arange(len(history.values), dtype=float), None)
    else:
        snapshots = Snapshots(
            history.name, history.values, history.times, workspace.clock.local(history.times)
        )
    snapshots = snapshots.without_empty()
    if not len(snapshots):
        span = source.span if isinstance(source, Expr) else None
        raise error("too-little-data", f"{history.name} holds no value", "Give snapshots with values.", span)
    return snapshots


def read_training_set(workspace: Workspace, history: Expr, given_mean: Floats | None) -> TrainingSet:
    """Read a phenomenon's `history`, which is one table or the fusion of two."""
    if history.type is not Type.FUSION:
        return TrainingSet(read_snapshots(workspace, history), given_mean)
    assert isinstance(history, Call)
    return history.entry.load(history.entry.builder, history.span)(workspace, history, given_mean)


def build_fuse(workspace: Workspace, call: Call, given_mean: Floats | None) -> TrainingSet:
    """Build `fuse(complete, incomplete)`, and note the weight that the second source is given."""
    training = FusedTrainingSet(
        read_snapshots(workspace, call.arguments["complete"]),
        given_mean,
        incomplete=read_snapshots(workspace, call.arguments["incomplete"]),
        site_names=list(workspace.sites.ids),
        options={
            name: call.number(name) for name, value in call.arguments.items() if isinstance(value, Constant)
        },
    )
    fused = training.fused
    critical = "" if fused.critical is None else f"; the first critical point is at {fused.critical:.3g}"
    workspace.notes.add(f"{training.incomplete.name} is given the weight {fused.weight:.3g}{critical}.")
    return training


def fit_empirical(
    sites: Sites,
    training: TrainingSet,
    shrink: float | None,
    span: Span,
    among: Ints | None = None,
    may_pull: bool = True,
) -> EmpiricalFit:
    """Fit the sample moments `among` some sites, or all, if the history has enough values for each.

    Without `shrink`, validation chooses the regularization, and `may_pull` it towards a kernel of distance.
    """
    chosen = np.arange(len(sites)) if among is None else among
    tries_distance = may_pull and shrink is None and len(chosen) <= _MAX_PULLED_SITES
    positions = _known_positions(sites, chosen) if tries_distance else None
    _require_two_values(sites, training, chosen, span)
    rank = min(len(training.snapshots), len(chosen))
    require_room(rank**2, "the sample covariance", "Use fewer snapshots or sites.", span)
    return training.fit_empirical(shrink, among, positions)


def fit_mean(
    sites: Sites, training: TrainingSet, fits: list[EmpiricalFit], trend: Floats | None = None
) -> MeanFit:
    """Fit the mean that agrees with these empirical `fits`. The sites' positions are read only if needed."""
    positions = _known_positions(sites, np.arange(len(sites))) if training.needs_kriging else None
    return training.fit_mean(fits, positions, trend)


def require_windows(snapshots: Snapshots, slots: int, step: float | None, span: Span) -> None:
    """Refuse a history from which the covariance over so many slots cannot be learned, or not be held."""
    windows = snapshots.windows(slots, step)
    hint = "Give a `temporal` kernel, or `temporal = white()` for independent slots."
    if len(windows) < 2:
        message = f"{snapshots.name} has too few runs of {slots} snapshots one step apart to learn lags"
        raise error("too-little-data", message, hint, span)
    require_room(windows.size * snapshots.values.shape[1], "the history's lags", hint, span)


def _require_two_values(sites: Sites, training: TrainingSet, chosen: Ints, span: Span) -> None:
    name = training.snapshots.name
    if len(training.snapshots) < 2:
        hint = "Give more snapshots, or fit a kernel such as `matern(nu: 1.5)` to this one."
        raise error("too-little-data", f"a covariance needs two snapshots, and {name} has one", hint, span)
    lacking = chosen[training.counts[chosen] < 2]
    if len(lacking) and not training.is_partial:
        hint = (
            "Leave those sites out with `where`, or reach them from the others with "
            "`kernel = anchored(exponential() + white())`."
        )
        message = f"{name} has under two values for {listing(sites.ids[lacking])}"
        raise error("too-little-data", message, hint, span)


def _known_positions(sites: Sites, chosen: Ints) -> Floats | None:
    """Return the positions of the `chosen` sites; None unless each has one."""
    if sites.coordinates is None:
        return None
    coordinates = sites.coordinates[chosen]
    return coordinates.positions() if coordinates.known.all() else None
