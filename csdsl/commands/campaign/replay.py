"""`campaign replay`: the loop of `next` and `record` on recorded days, with a ledger that is kept in memory.

The days are cut into *stretches* wherever no budget, cap or window reaches from one day into the next. Each has a
ledger of its own, so they can run side by side, and the result is the same wherever they run.
"""

from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from csdsl.audit.validate import validate
from csdsl.commands.campaign.cycle import next_probes
from csdsl.commands.campaign.record import record
from csdsl.commands.campaign.recorded_days import PoolDays, ReplayedSlots, recorded_days
from csdsl.commands.campaign.replay_record import CampaignReplay, Knowledge
from csdsl.compiler.cache import BuildCache
from csdsl.compiler.campaign.earlier import longest_window
from csdsl.compiler.campaign.habits import PoolHabits
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.campaign.specs import polled_pools, require_campaign, spec_from
from csdsl.compiler.constraints.opening_times import open_times
from csdsl.compiler.constraints.periods import period_numbers
from csdsl.compiler.objective import ObjectiveContext, build_term
from csdsl.compiler.sensors.attributes import response_chances
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.core.problem import Sampling
from csdsl.data.formats.sheet import from_frame
from csdsl.data.ledger import database
from csdsl.data.ledger.book import Ledger
from csdsl.data.ledger.sheet import log_sheet
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted, error
from csdsl.language.ir import Spec
from csdsl.results import CampaignDay, SlotProbes
from csdsl.runtime.arrays import Floats, Ints
from csdsl.runtime.cluster import cluster_map
from csdsl.runtime.progress import track
from csdsl.runtime.rounding import tidy

_NAME = "the replay's ledger"
_SCENARIOS = 64  # for whether installed sensors respond, which no ledger shows


class _Stretch(NamedTuple):
    starts: Floats
    pools: dict[str, PoolDays]


class _Outcome(NamedTuple):
    probes: pd.DataFrame  # as the stretch's ledger has them at the end
    learned_days: Ints  # those of the spec's own traces, counted from 1 January 1970


class _Operator:
    """Runs the loop on stretches, and learns from the traces only once. A worker reads the spec's files anew."""

    def __init__(self, workspace: Workspace, knows: Knowledge, delay: float) -> None:
        self._workspace = workspace
        self._knows = knows
        self._delay = delay
        self._learned: list[tuple[str, str, bytes]] = []

    def __reduce__(self) -> tuple[object, ...]:
        return _operator_of, (self._workspace.spec, dict(self._workspace.supplied), self._knows, self._delay)

    def run(self, stretch: _Stretch) -> _Outcome:
        """Run the loop on one stretch."""
        base = self._workspace
        with closing(database.in_memory()) as connection:
            ledger = Ledger(connection, _NAME)
            for item in self._learned:
                ledger.store_learned(*item)
            for slot, start in enumerate(track("replaying", stretch.starts.tolist())):
                setting = Setting(base.variant(base.spec, has_own_notes=True), Ledger(connection, _NAME))
                asked = next_probes(setting, start, *self._feeds(setting, stretch, slot, start))
                if asked.probes:
                    answers = _answers(setting, asked, stretch, slot)
                    # Values change no choice, so each is 0, which is said to be real.
                    table = base.reader.table(from_frame(answers, "the answers"), {"missing": ()}, None)
                    if failure := record(setting, table).failure:
                        raise failure
            setting = Setting(base.variant(base.spec, has_own_notes=True), ledger)
            workspace = setting.workspace_at(
                float(stretch.starts[-1]) if len(stretch.starts) else setting.grid.start
            )
            days = [
                PoolHabits(setting, workspace, base.spec.pools[name]).summary.days for name in stretch.pools
            ]
            self._learned = ledger.all_learned()
            return _Outcome(ledger.probes(), np.concatenate(days))

    def _feeds(self, setting: Setting, stretch: _Stretch, slot: int, start: float) -> tuple[object, object]:
        if self._knows == "nothing":
            return None, None
        frames = []
        for name, days in stretch.pools.items():
            if self._knows == "positions":
                frames.append(days.fixes(slot, start).assign(pool=name))
            else:
                is_online = days.fix_ages[:, slot] < self._delay + days.hold
                frames.append(pd.DataFrame({"sensor": days.sensors[is_online], "pool": name}))
        feed = pd.concat(frames, ignore_index=True)
        if self._knows == "online":
            return None, feed
        # Naming x and y says that they are metres.
        options = {"x": "x", "y": "y"} if "x" in feed else {}
        return setting.base.reader.table(from_frame(feed, "the positions"), options, None), None


def _operator_of(spec: Spec, supplied: Mapping[str, object], knows: Knowledge, delay: float) -> _Operator:
    return _Operator(Workspace(spec, supplied), knows, delay)


def replay(cache: BuildCache, traces: object, knows: Knowledge, delay: float) -> CampaignReplay:
    """Run the campaign on the days of the `traces`, and score each day by the goal."""
    workspace = cache.workspace
    require_campaign(workspace.spec)
    if knows not in get_args(Knowledge):
        raise error("bad-call", "`knows` is none of nothing, online and positions", "Give one of those.")
    if delay and knows == "nothing":
        raise error("bad-call", "a delay needs something to be known", "Say what, as in --knows positions.")
    slots = recorded_days(workspace, traces, delay)
    stretches = [
        _Stretch(slots.starts[part], {name: days.take(part) for name, days in slots.pools.items()})
        for part in _stretches(workspace, slots)
    ]
    outcomes = cluster_map(
        _Operator.run, _Operator(workspace, knows, delay), stretches, "replaying", threads=False
    )
    probes = pd.concat([outcome.probes for outcome in outcomes], ignore_index=True)
    learned_days = np.concatenate([outcome.learned_days for outcome in outcomes])
    probes["id"] = np.arange(1, len(probes) + 1)

    _note_seen_days(workspace, slots, learned_days)
    by_day = []
    for date in track("scoring", pd.unique(slots.dates).tolist()):
        starts = slots.starts[slots.dates == date]
        own = probes[probes["time"].between(starts[0], starts[-1])]
        answered = own[own["answered"] == 1]
        value = _value(cache, starts, answered)
        cost = tidy((own["price"] + own["pay"]).sum())
        by_day.append(CampaignDay(date=date, value=value, cost=cost, probes=len(own), answered=len(answered)))
    return CampaignReplay(
        knows=knows,
        delay=delay,
        value=float(np.mean([day.value for day in by_day])),
        cost=tidy(sum(day.cost for day in by_day)),
        probes=len(probes),
        answered=sum(day.answered for day in by_day),
        days=len(by_day),
        by_day=by_day,
        audit=validate(workspace, workspace.reader.table(log_sheet(probes, _NAME), {}, None)),
    )


def _note_seen_days(workspace: Workspace, slots: ReplayedSlots, learned_days: Ints) -> None:
    if n_seen := int(np.isin(np.unique(slots.dates).astype("M8[D]").astype(int), learned_days).sum()):
        workspace.notes.add(
            f"The model's own traces include {counted(n_seen, 'replayed day')}, which flatters it."
        )


def _stretches(workspace: Workspace, slots: ReplayedSlots) -> list[Ints]:
    """Return the slots of each stretch, without those in which every contract is closed."""
    spec = workspace.spec
    clock = workspace.clock
    all_terms = [workspace.terms(pool.name) for pool in polled_pools(spec)]
    is_open = [
        open_times(terms, np.arange(len(terms.owners)), slots.starts, clock).any(axis=0)
        for terms in all_terms
    ]
    kept = np.flatnonzero(np.any(is_open, axis=0))
    starts = slots.starts[kept]
    periods = {total.period for total in spec.budgets}
    for terms in all_terms:
        periods |= terms.counting_periods
    can_cut = (np.diff(starts) >= max(map(longest_window, all_terms))) & (None not in periods)
    for period in {"day", *filter(None, periods)}:
        can_cut &= np.diff(period_numbers(clock.local(starts), period)) != 0
    return np.split(kept, np.flatnonzero(can_cut) + 1)


def _answers(setting: Setting, asked: SlotProbes, stretch: _Stretch, slot: int) -> pd.DataFrame:
    """Return a row for each probe. A sensor that is at a site answers with the chance `response`."""
    start = float(stretch.starts[slot])
    workspace = setting.workspace_at(start, slots=1)
    draws = np.random.default_rng([setting.spec.options.seed, setting.grid.number_at(start)])
    rows = []
    for pool in polled_pools(setting.spec):
        roster = workspace.roster(pool.name)
        responds = draws.random(len(roster)) < response_chances(roster)
        sites = stretch.pools[pool.name].sites[:, slot] if roster.sites is None else roster.sites
        probes = [probe for probe in asked.probes if probe.pool == pool.name]
        for probe, sensor in zip(probes, roster.index([probe.sensor for probe in probes]), strict=True):
            is_read = responds[sensor] and sites[sensor] >= 0
            rows.append(
                (probe.id, 0.0, workspace.sites.ids[sites[sensor]]) if is_read else (probe.id, np.nan, None)
            )
    return pd.DataFrame(rows, columns=["probe", "value", "site"])


def _value(cache: BuildCache, starts: Floats, answered: pd.DataFrame) -> float:
    """Return the goal's objective over these slots, given that just these probes gave readings."""
    spec = spec_from(cache.spec, float(starts[0]), len(starts))
    pools = {
        name: pool if pool.installed else pool.model_copy(update={"response": None})
        for name, pool in spec.pools.items()
    }
    workspace = cache.workspace.variant(spec.model_copy(update={"pools": pools}), has_own_notes=True)
    candidates = Candidates(workspace)
    version = {}
    plan: list[int] = []
    for each in candidates.pools:
        own = answered[answered["pool"] == each.pool.name]
        rows = each.roster.index(own["sensor"].to_numpy()) * len(starts) + workspace.clock.slot(
            own["time"].to_numpy()
        )
        plan += (each.start + rows * each.copies + pd.Series(rows).groupby(rows).cumcount()).tolist()
        rows, firsts = np.unique(rows, return_index=True)
        sites = workspace.sites.index(own["site"].to_numpy()[firsts])
        chances = csr_array(
            (np.ones(len(rows)), (rows, sites)), (len(each.roster) * len(starts), len(workspace.sites))
        )
        version[each.pool.name] = LandingDistribution.of_single_readings(chances, len(starts))
    assert spec.goal is not None
    term = build_term(
        ObjectiveContext(BuildCache(workspace, cache), candidates, len(plan), [version]), spec.goal.objective
    )
    value = term.objective.value(tuple(plan), Sampling(_SCENARIOS, spec.options.seed)).estimate
    return term.reported(value)
