"""The estimate of a phenomenon at every site, given readings."""

import math
from functools import partial
from numbers import Real
from typing import NamedTuple

import pandas as pd

from csdsl.commands.build import LazyBuild
from csdsl.data.logs import Log
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import Span, error
from csdsl.language.ir import Phenomenon, Spec


class SiteEstimates(NamedTuple):
    """The estimates, and what their page needs besides."""

    frame: pd.DataFrame  # a row for each slot and site, by slot and then by site
    workspace: Workspace
    log: Log | None  # a field's new readings, kept because a pipe can be read only once
    phenomenon: Phenomenon
    limit: float | None = None  # that `chance_above` is about


def predict(
    build: LazyBuild,
    readings: object | None,
    name: str | None,
    above: float | None = None,
    each_time: bool = False,
) -> SiteEstimates:
    """Estimate the named phenomenon, or the only one, from these readings and its own."""
    phenomenon = _choose_phenomenon(build.spec, name)
    workspace = build.workspace
    if above is not None and not (isinstance(above, Real) and math.isfinite(above)):
        raise error("bad-call", "`above` must be a finite number", "Give the limit in the data's own unit.")
    if phenomenon.occupancy is not None:
        if above is not None or each_time:
            raise error("bad-call", "a search takes neither `above` nor `each-time`", "Leave them out.")
        from csdsl.compiler.phenomena.occupancy import predict_belief

        return SiteEstimates(predict_belief(workspace, phenomenon, readings), workspace, None, phenomenon)

    from csdsl.compiler.phenomena.prediction import predict as predict_field

    log = None if readings is None else workspace.log(readings, "the readings")
    field_for = partial(build.cache.estimating_field, phenomenon.name)
    frame = predict_field(workspace, build.cache.field(phenomenon.name), log, above, each_time, field_for)
    return SiteEstimates(frame, workspace, log, phenomenon, above)


def _choose_phenomenon(spec: Spec, name: str | None) -> Phenomenon:
    names = list(spec.phenomena)
    if not name and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        hint = f"Name one of: {', '.join(names)}." if names else "Declare a `phenomenon`."
        raise error("bad-call", "it is not clear which phenomenon to predict", hint, Span(spec.file))
    return spec.phenomena[name]
