"""What share of a budget each slot deserves.

A slot's weight is the share of the sensors that are open by their contracts and likely to give a reading, times
the square root of its demand. The first factor is capped at half of its highest value, since a wider choice adds
little. What is left of a budget is shared out by these weights anew in every slot, so a missed one is made up for
evenly. The ledger shows at which times of day the campaign is run at all, and how many sensors were then on duty.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from csdsl.compiler.builtins.demand import NoDemand, weights
from csdsl.compiler.cache_keys import nodes_in
from csdsl.compiler.campaign.cycle_cache import CycleCache
from csdsl.compiler.campaign.earlier import period_around
from csdsl.compiler.campaign.learned import sites_inputs
from csdsl.compiler.constraints.filters import selected_by_pool
from csdsl.compiler.constraints.opening_times import open_times
from csdsl.compiler.sensors.candidates import Candidates
from csdsl.core.constraints.pacing import evenly_scattered
from csdsl.core.mobility.recorded import is_weekend
from csdsl.core.mobility.strengths import evenly_spaced
from csdsl.language.catalog.types import Type
from csdsl.language.catalog.units import DAY, HOUR
from csdsl.language.ir import Call, Expr, SensorFilter
from csdsl.runtime.arrays import Floats

_SAMPLED_SLOTS = 4_096  # of the rest of a period
_SAMPLED_SENSORS = 64  # of each pool
_FULL_CHOICE = 0.5  # of the most sensors that any slot has
_DAYS_LOOKED_BACK = 8
_FEWEST_DAYS = 2  # on which the campaign has run, before its hours are taken for a habit
_HOURS_IN_WEEK = 168
_FRIDAY_TO_MONDAY = 3  # days


class Pace:
    """The weights of a cycle's slots and of all that follow."""

    def __init__(self, cache: CycleCache, candidates: Candidates) -> None:
        self._cache = cache
        self._candidates = candidates
        self._clock = cache.workspace.clock
        self._grid = cache.setting.grid
        assert self._clock.starts is not None
        self._starts = self._clock.starts
        self._forecasts = [cache.forecast(each.pool) for each in candidates.pools]
        self.duty = float(np.concatenate([forecast.duty for forecast in self._forecasts]).mean())

    def shares(self, selection: SensorFilter, until: float) -> Floats:
        """Return each of the cycle's slots' share of what must last until this Unix time."""
        grid = self._grid
        first = grid.number_at(self._starts[0])
        n_later = max(0, grid.first_from(min(until, grid.end)) - first - 1)
        n_sampled = min(n_later, _SAMPLED_SLOTS)
        # Even strides could fall on one time of day.
        strata = np.arange(n_sampled)
        later = ((strata + evenly_scattered(strata)) * (n_later / max(n_sampled, 1))).astype(int)
        times = np.append(self._starts, grid.start + (first + 1 + later) * grid.step)

        duty = self._duty_at(times)
        duty[0] = self.duty
        choice = self._open_share(selection, times) * duty
        slot_weights = np.minimum(choice, _FULL_CHOICE * choice.max()) * np.sqrt(self._demand_at(times))
        own, rest = np.split(slot_weights, [len(self._starts)])
        total = own[0] + rest.sum() * n_later / max(n_sampled, 1)
        return np.minimum(own / total, 1) if total else np.zeros(len(own))

    def _open_share(self, selection: SensorFilter, times: Floats) -> Floats:
        n_open = np.zeros(len(times))
        for each, is_selected in selected_by_pool(self._candidates, selection):
            terms = self._cache.workspace.terms(each.pool.name)
            owners = each.roster.owner_of[is_selected]
            if not len(owners):
                continue
            # Those who are open now are sampled apart, so that a rare owner's hours are not taken for closed.
            is_open_now = open_times(terms, owners, times[:1], self._clock)[:, 0]
            for group in (owners[is_open_now], owners[~is_open_now]):
                if len(group):
                    sample = evenly_spaced(group, _SAMPLED_SENSORS)
                    n_open += len(group) * open_times(terms, sample, times, self._clock).mean(axis=0)
        return n_open

    def _duty_at(self, times: Floats) -> Floats:
        """Return the mean chance of a reading, which is 0 at a time when the campaign is not run."""
        if self._duty_by_experience is not None:
            return self._duty_by_experience(times)
        sizes = [len(forecast.duty) for forecast in self._forecasts]
        return np.average([forecast.usual_duty(times) for forecast in self._forecasts], axis=0, weights=sizes)

    @cached_property
    def _duty_by_experience(self) -> Callable[[Floats], Floats] | None:
        """The most that the last days' slots had at each time of day, or None if those days show no habit."""
        step = self._grid.step
        slots = self._cache.setting.ledger.slots_since(self._starts[0] - _DAYS_LOOKED_BACK * DAY)
        if step > DAY / 2 or not slots:
            return None

        def cells(times: Floats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            days, times_of_day = np.divmod(self._clock.local(times), DAY)
            return (
                days.astype(int),
                is_weekend(days.astype(int)).astype(int),
                (times_of_day // step).astype(int),
            )

        starts, _, duties = np.array(slots).T
        days, kinds, parts = cells(starts)
        (today,), (kind_now,), (part_now,) = cells(self._starts[:1])
        is_over = days < today
        if len(np.unique(days[is_over])) < _FEWEST_DAYS:
            return None
        most = np.zeros((2, int(DAY // step) + 1))
        np.maximum.at(most, (kinds[is_over], parts[is_over]), duties[is_over])
        # A kind of day that was not seen is like the other, unless the campaign has paused for just a weekend.
        run_days = np.unique(np.append(days, today))
        has_paused = (is_weekend(run_days[:-1] + 1) & (np.diff(run_days) == _FRIDAY_TO_MONDAY)).any()
        for kind in set(range(2)) - set(kinds[is_over].tolist()):
            most[kind] = 0 if kind and has_paused else most[1 - kind]
        if not most[kind_now, part_now]:  # This very slot breaks the habit.
            return None
        return lambda times: most[cells(times)[1:]]

    def _demand_at(self, times: Floats) -> Floats:
        week_start, by_hour = self._demand_of_week
        return by_hour[((times - week_start) // HOUR).astype(int) % len(by_hour)]

    @cached_property
    def _demand_of_week(self) -> tuple[float, Floats]:
        """When this calendar week starts, and the goal's demand in each of its hours. It stands for later weeks too."""
        setting = self._cache.setting
        workspace = self._cache.workspace
        start, _ = period_around(self._clock, float(self._starts[0]), "week")
        demands = [node.get("demand") for node in nodes_in(workspace.spec.goal) if isinstance(node, Call)]
        may_vary = [demand for demand in demands if demand and _may_vary(demand)]
        if not may_vary:
            return start, np.ones(1)

        def learn() -> Floats:
            hours = setting.grid.time.model_copy(
                update={"start": start, "slots": _HOURS_IN_WEEK, "step": HOUR, "end": None}
            )
            weekly = workspace.variant(workspace.spec.model_copy(update={"time": hours}), has_own_notes=True)
            try:
                by_hour = [weights(weekly, demand).sum(axis=1) for demand in may_vary]
            except NoDemand:
                return np.ones(1)
            return np.mean([each / each.mean() for each in by_hour], axis=0)

        key = setting.learned.key(workspace, may_vary, start, sites_inputs(workspace))
        return start, setting.learned.get("demand by hour", key, learn)


def _may_vary(demand: Expr) -> bool:
    """Tell whether a demand reads whole rows of a table, which may have times. A formula of columns cannot."""
    if demand.type is Type.DEMAND and isinstance(demand, Call):
        return any(map(_may_vary, demand.arguments.values()))
    return demand.type is Type.TABLE
