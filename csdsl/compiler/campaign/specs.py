"""Which specs a campaign can run, and the spec that each of its slots is planned under."""

import math

from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language.ir import Expr, Pool, Require, Spec, Time, Total

# How often one square of `cells` may be asked in a slot, if its pool has no `repeat`.
_DEFAULT_REPEAT = 16
_ROUNDING = 1e-6  # seconds: a time that rounding has put just before a slot's start is in that slot


class SlotGrid:
    """The slots start + k * step for k = 0, 1, ..., up to any `end`. Times are Unix seconds."""

    def __init__(self, spec: Spec) -> None:
        time = spec.time
        if time is None or time.start is None or time.step is None:
            hint = 'Add time { start = "2026-03-02 00:00"; step = 15 min; slots = 8; zone = "..." }.'
            raise error("missing", "a campaign needs slots", hint, time.span if time else Span(spec.file))
        self.time: Time = time
        self.start = time.start
        self.step = time.step
        self.end = math.inf if time.end is None else time.end

    def number_at(self, time: float) -> int:
        """Return the k of the slot that holds a time, which is negative before the start."""
        return math.floor((time - self.start + _ROUNDING) / self.step)

    def first_from(self, time: float) -> int:
        """Return the k of the first slot that starts at this time or later."""
        return math.ceil((time - self.start - _ROUNDING) / self.step)

    def start_of(self, number: int) -> float:
        """Return when slot k starts."""
        return self.start + number * self.step


def spec_from(spec: Spec, start: float, slots: int | None = None, looks_ahead: bool = True) -> Spec:
    """Return the spec with its slots starting at another time."""
    assert spec.time is not None
    changes: dict[str, object] = {
        "start": start,
        "slots": slots or spec.time.slots,
        "looks_ahead": looks_ahead,
    }
    # An edit may have put the end before a ledger's slots.
    if spec.time.end is not None and spec.time.end <= start:
        changes["end"] = None
    pools = {name: _with_bounded_repeat(pool) for name, pool in spec.pools.items()}
    return spec.model_copy(update={"time": spec.time.model_copy(update=changes), "pools": pools})


def _with_bounded_repeat(pool: Pool) -> Pool:
    is_unbounded = pool.kind.unlimited and pool.repeat is None
    return pool.model_copy(update={"repeat": _DEFAULT_REPEAT}) if is_unbounded else pool


def without_ledger(workspace: Workspace, path: str) -> Spec:
    """Return the spec without any `past` or `readings` that is the ledger, which a campaign counts anyway."""

    def other_log(log: Expr | None) -> Expr | None:
        return None if log is None or workspace.same_source(workspace.root(log), path) else log

    spec = workspace.spec
    pools = {
        name: pool.model_copy(update={"past": other_log(pool.past)}) for name, pool in spec.pools.items()
    }
    phenomena = {
        name: phenomenon.model_copy(update={"readings": other_log(phenomenon.readings)})
        for name, phenomenon in spec.phenomena.items()
    }
    return spec.model_copy(update={"pools": pools, "phenomena": phenomena})


def polled_pools(spec: Spec) -> list[Pool]:
    """Return the pools that a campaign chooses from."""
    return [pool for pool in spec.pools.values() if not pool.installed]


def is_only_for_campaigns(spec: Spec) -> bool:
    """Tell whether a campaign can run the spec though `solve` cannot, since a pool has no `availability`."""
    if all(pool.availability for pool in polled_pools(spec)):
        return False
    try:
        require_campaign(spec)
    except CsdslError:
        return False
    return True


def require_campaign(spec: Spec) -> None:
    """Refuse a spec that has no meaning slot by slot."""
    grid = SlotGrid(spec)
    if spec.goal is None:
        hint = "Add one, such as `maximize variance_reduction(speed)`."
        raise error("missing", "the spec has no goal", hint, Span(spec.file))
    if spec.goal.target is not None:
        raise _unsupported(
            "reach a target at the least cost", "Maximize the objective under a budget.", spec.goal.span
        )
    if len(spec.phenomena) > 1:
        second = list(spec.phenomena.values())[1]
        raise _unsupported("tell which phenomenon an answer is of", "Run a campaign for each.", second.span)
    if not polled_pools(spec):
        hint = "Add a pool, such as `sensors cars { availability = traces(...) }`."
        raise error("missing", "the spec has no sensors to poll", hint, Span(spec.file))
    for pool in polled_pools(spec):
        if pool.mounted:
            hint = "Choose such devices once with `solve`, and list them here as `installed`."
            raise _unsupported(f"poll `{pool.name}`, whose devices read all the time", hint, pool.span)
        if pool.kind.detector:
            hint = "Use `solve` and `predict`, with the responses as `readings`."
            raise _unsupported(f"poll the detectors of `{pool.name}`", hint, pool.span)
    for statement in spec.constraints:
        is_minimum = isinstance(statement, Total) and statement.relation != "<=" and statement.per != "slot"
        if is_minimum or isinstance(statement, Require):
            hint = "Take it out, or ask for a least `count per slot`."
            raise _unsupported("promise a minimum over its whole length", hint, statement.span)
    for total in spec.budgets:
        if total.period is None and total.per != "owner" and grid.end == math.inf:
            message = "this limit is for the whole campaign, which has no `end` to make it last until"
            hint = f"Give `time` an `end`, or write `{total.measure} per calendar week` or `per slot`."
            raise error("missing", message, hint, total.span)


def _unsupported(what: str, hint: str, span: Span) -> CsdslError:
    return error("unsupported", f"a campaign cannot {what}", hint, span)
