"""A given plan, replayed on each whole day of later traces."""

import numpy as np

from csdsl.commands.locate import LocatedPlan
from csdsl.commands.replay import (
    DayToReplay,
    DayValues,
    Replayer,
    busyness_of_candidates,
    first_date,
    summarize,
    versions_of_run,
)
from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.sensors.fleet import build_fleet
from csdsl.compiler.sensors.later_traces import later_recordings
from csdsl.core.mobility.fleets import Fleet
from csdsl.core.mobility.recorded import is_weekend
from csdsl.core.problem import Selection
from csdsl.diagnostics import counted, error
from csdsl.language.catalog.units import DAY
from csdsl.results import Replay
from csdsl.runtime.arrays import Ints
from csdsl.runtime.cluster import cluster_map


def delivered(compiled: CompiledModel, plan: LocatedPlan, traces: object, seed: int) -> Replay:
    """Return what the plan would have delivered in the `traces`. A vehicle that is absent gives no readings."""
    if not compiled.traced_pools:
        hint = "Leave them out. To measure the error on a later history, use `test`."
        raise error("bad-call", "later traces are given, and no pool of the spec has traces", hint)
    fleets = {}
    for recording in later_recordings(compiled.workspace, compiled.traced_pools, traces):
        fleet = fleets[recording.roster.pool.name] = build_fleet(recording, only_replay=True)
        if not len(fleet.runs):
            message = f"{recording.table.name} shows no whole day at the model's times"
            hint = "A replay needs a fix every few minutes, through all the hours of the model's slots."
            raise error("too-little-data", message, hint)
    own_fleets = {pool.name: compiled.cache.fleet(pool) for pool in compiled.traced_pools}
    runs_by_date = _shared_dates(fleets)
    dates = np.array(list(runs_by_date), "M8[D]").astype(int)  # in days since 1970
    _note_seen_days(compiled, own_fleets, dates)
    _note_other_kind_of_day(compiled, dates)

    versions = [version for runs in runs_by_date.values() for version in versions_of_run(fleets, runs)]
    objective, chances = compiled.under(versions)
    n_days = len(runs_by_date)
    per_day = len(versions) // n_days
    busyness = busyness_of_candidates(
        compiled, {name: fleet.busyness() for name, fleet in own_fleets.items()}
    )
    days = [DayToReplay(day, chances[day * per_day : (day + 1) * per_day], busyness) for day in range(n_days)]
    shared = (
        Replayer.of(compiled, objective, plan.paid, seed, n_days),
        plan.present,
        compiled.feasible_set.cost(plan.paid),
    )
    return summarize(
        compiled, list(runs_by_date), cluster_map(_replay, shared, days, "replaying", threads=False)
    )


def _shared_dates(fleets: dict[str, Fleet]) -> dict[str, dict[str, int]]:
    """Return each pool's run by its date, for the dates that are whole in all pools."""
    runs = {
        name: {first_date(fleet, run): run for run in range(len(fleet.runs))}
        for name, fleet in fleets.items()
    }
    dates = sorted(set.intersection(*map(set, runs.values())))
    if not dates:
        raise error("too-little-data", "no later day is whole in all pools", "Give traces of the same days.")
    return {date: {name: by_date[date] for name, by_date in runs.items()} for date in dates}


def _note_seen_days(compiled: CompiledModel, own_fleets: dict[str, Fleet], dates: Ints) -> None:
    seen = [fleet.dates[fleet.time_on_duty.any(axis=0)] for fleet in own_fleets.values()]
    if n_seen := int(np.isin(dates, np.concatenate(seen)).sum()):
        compiled.workspace.notes.add(
            f"The model's own traces include {counted(n_seen, 'replayed day')}, which flatters a plan made from them."
        )


def _note_other_kind_of_day(compiled: CompiledModel, dates: Ints) -> None:
    """Note weekends in the replay of a plan for a weekday, or the reverse. Its validation had only its own kind."""
    clock = compiled.workspace.clock
    if clock.starts is None:
        return
    planned_days = np.unique(clock.local(clock.starts) // DAY).astype(int)
    if len(planned_days) > 1:
        return
    (plans_for_weekend,) = is_weekend(planned_days)
    if n_others := int((is_weekend(dates) != plans_for_weekend).sum()):
        planned, other = ("weekend day", "weekday") if plans_for_weekend else ("weekday", "weekend day")
        compiled.workspace.notes.add(
            f"The plan is for a {planned}, and the replay includes {counted(n_others, other)}. `--json` gives each day."
        )


def _replay(shared: tuple[Replayer, Selection, float], day: DayToReplay) -> DayValues:
    replayer, plan, cost = shared
    return replayer.values(plan, cost, day)
