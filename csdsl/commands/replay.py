"""Replaying recorded days: what a plan, random plans and the busiest sensors would have delivered on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.commands.rivals import RANDOM_PLANS, comparable_plans
from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.sensors.outcomes import Version
from csdsl.core.constraints.feasible_set import LinearFeasibleSet
from csdsl.core.day_statistics import is_mean_positive, prediction_interval
from csdsl.core.mobility.fleets import Fleet
from csdsl.core.objectives.base import ModelObjective
from csdsl.core.problem import Sampling, Selection, Stream
from csdsl.core.solvers.random_plans import plan_by_priority, random_priorities
from csdsl.results import Replay, ReplayedDay
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats
from csdsl.runtime.threads import thread_map

_SCENARIOS = 64  # for what a recorded day leaves to chance, such as whether a probe is answered
_STREAM_STRIDE = 1000  # between the streams of days, which keeps them clear of every other `Stream`
_MIN_RANDOM_PLANS = 3  # on each day, if they can be afforded


class DayToReplay(NamedTuple):
    """One recorded run."""

    number: int
    moments: Sequence[csr_array]  # the chances at each moment at which the probes may be made
    # For each candidate, its sensor's earlier time on duty: NaN if it was never seen, and inf if it has no traces.
    busyness: Floats


class DayValues(NamedTuple):
    """The solvers' values on one day, net of cost."""

    plan: float
    random: float
    busiest: float | None


@dataclass(frozen=True)
class Replayer:
    """All that the days have in common. It holds arrays and no file, so it can be sent to a worker."""

    objective: ModelObjective
    comparable: LinearFeasibleSet  # the plans that spend no more than the one in question
    cost_weight: float
    seed: int
    n_random: int  # plans on each day

    @classmethod
    def of(
        cls, compiled: CompiledModel, objective: ModelObjective, plan: Selection, seed: int, n_days: int
    ) -> "Replayer":
        """Prepare to replay so many days, for comparison with this plan."""
        wanted = max(_MIN_RANDOM_PLANS, -(-RANDOM_PLANS // n_days))
        affordable = int(thresholds.VALIDATION_WORK / (n_days * replay_work(compiled, plan))) - 2
        n_random = max(1, min(wanted, affordable))
        return cls(objective, comparable_plans(compiled, plan), compiled.goal.cost_weight, seed, n_random)

    def values(self, plan: Selection, cost: float, day: DayToReplay) -> DayValues:
        """Replay a plan of this cost and the two simple rules."""
        objectives = [self.objective.with_chance(chance) for chance in day.moments]
        n_scenarios = max(2, _SCENARIOS // len(objectives))
        stream = Stream.VALUE + _STREAM_STRIDE * (day.number + 1)
        sampling = Sampling(n_scenarios, self.seed, stream, stratified=True, rough=True)

        def net_value(priced: tuple[Selection, float]) -> float:
            selection, its_cost = priced
            values = [objective.value(selection, sampling).estimate for objective in objectives]
            return float(np.mean(values)) - self.cost_weight * its_cost

        numbers = 1 + day.number * self.n_random + np.arange(self.n_random)
        rules = [random_priorities(self.comparable.size, self.seed, number) for number in numbers.tolist()]
        has_choice = np.isfinite(day.busyness).any()
        if has_choice:
            rules.append(_busiest_first(plan, day.busyness, tie_breaks=rules[0]))
        # A sensor that was never seen could not have been chosen, so it comes last.
        rivals = [
            plan_by_priority(self.comparable, priorities - np.isnan(day.busyness)) for priorities in rules
        ]
        own, *others = thread_map(
            net_value, [(plan, cost), *((each, self.comparable.cost(each)) for each in rivals)]
        )
        return DayValues(own, float(np.mean(others[: self.n_random])), others[-1] if has_choice else None)


def replay_work(compiled: CompiledModel, plan: Selection) -> float:
    """Return the work of one plan's value on one day, in kernel entries."""
    return max(1.0, compiled.objective.value_work(len(plan), len(compiled.workspace.sites)))


def versions_of_run(fleets: Mapping[str, Fleet], runs: Mapping[str, int]) -> list[Version]:
    """Return the landings of all these pools in one run of each, for every moment at which probes may be made."""
    replays = {name: fleet.replays(runs[name]) for name, fleet in fleets.items()}
    n_moments = max(map(len, replays.values()))
    return [{name: each[moment % len(each)] for name, each in replays.items()} for moment in range(n_moments)]


def busyness_of_candidates(compiled: CompiledModel, by_pool: Mapping[str, Floats]) -> Floats:
    """Spread the sensors' times on duty over their candidates, as `DayToReplay` takes them."""
    busyness = np.full(compiled.candidates.size, np.inf)
    for pool_candidates in compiled.candidates.pools:
        if pool_candidates.pool.name in by_pool:
            busyness[pool_candidates.indices] = by_pool[pool_candidates.pool.name][pool_candidates.sensors]
    return busyness


def first_date(fleet: Fleet, run: int) -> str:
    """Return the date of a run's first day, in ISO 8601."""
    return str(np.datetime64(int(fleet.dates[fleet.runs.days[run, 0]]), "D"))


def summarize(compiled: CompiledModel, dates: Sequence[str], days: Sequence[DayValues]) -> Replay:
    """Return the record of the days, in the goal's own terms."""
    reported = compiled.reported
    plan = np.array([day.plan for day in days])
    random = np.array([day.random for day in days])
    busiest = None if days[0].busiest is None else np.array([day.busiest for day in days])
    ends: list[float | None] = [None, None]
    if interval := prediction_interval(plan):
        lowest = -np.inf if compiled.goal.cost_weight else 0
        ends = [
            *sorted(reported(float(end)) for end in np.clip(interval, lowest, compiled.objective.max_value))
        ]
    tolerance = compiled.objective.rounding_tolerance * compiled.objective.max_value
    return Replay(
        plan=reported(plan.mean()),
        random=reported(random.mean()),
        busiest=None if busiest is None else reported(busiest.mean()),
        days=len(days),
        low=ends[0],
        high=ends[1],
        by_day=[
            ReplayedDay(
                date=date,
                plan=reported(day.plan),
                random=reported(day.random),
                busiest=None if day.busiest is None else reported(day.busiest),
            )
            for date, day in zip(dates, days, strict=True)
        ],
        beats_random=is_mean_positive(plan - random, tolerance),
        beats_busiest=None if busiest is None else is_mean_positive(plan - busiest, tolerance),
    )


def _busiest_first(plan: Selection, busyness: Floats, tie_breaks: Floats) -> Floats:
    """Return priorities from 0 to below 1. Of the sensors without traces, the rule takes those that the plan does."""
    keys = np.where(np.isfinite(busyness), busyness, -1.0)
    keys[np.isinf(busyness) & np.isin(np.arange(len(keys)), plan)] = np.inf
    return np.argsort(np.lexsort((tie_breaks, keys))) / len(keys)
