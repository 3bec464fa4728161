"""What a plan asks of each pool: which sensors to keep, add, close, equip or ask."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from csdsl.compiler.compiled import CompiledModel
from csdsl.compiler.sensors.candidates import PoolCandidates
from csdsl.compiler.sensors.existing import existing_sensors
from csdsl.core.problem import Selection
from csdsl.data.pools.roster import Roster
from csdsl.runtime.arrays import Bools, Ints


class Action(Enum):
    """What is done with a chosen sensor."""

    PLACE = "place"  # It is set up at its site, or kept there.
    SAMPLE = "sample"  # A sample is taken at its site, to add to a survey.
    EQUIP = "equip"  # A vehicle gets a device that reads all the time.
    ASK = "ask"  # It is asked for single readings.
    SEARCH = "search"  # A detector looks at an area.


@dataclass(frozen=True, eq=False)
class PoolActions:
    """One pool's part in a plan. Sensors are numbered as in its roster."""

    roster: Roster
    action: Action
    probed: Ints  # the sensor of each of the pool's probes, in the solver's order
    is_existing: Bools  # for each sensor, whether it is there today, so that the plan keeps or closes it

    @property
    def chosen(self) -> Ints:
        """The sensors that the plan uses, in the order of their first probes."""
        return np.array(list(dict.fromkeys(self.probed.tolist())), int)

    @property
    def kept(self) -> Ints:
        """The chosen sensors that are there today."""
        return self.chosen[self.is_existing[self.chosen]]

    @property
    def new(self) -> Ints:
        """The other chosen sensors."""
        return self.chosen[~self.is_existing[self.chosen]]

    @property
    def closed(self) -> Ints:
        """The sensors that are there today, and that the plan does without."""
        return np.setdiff1d(np.flatnonzero(self.is_existing), self.probed)


@dataclass(frozen=True, eq=False)
class PlanActions:
    """What a plan asks of each pool that it may choose from, and what is installed besides."""

    pools: list[PoolActions]
    installed: list[tuple[Roster, Ints]]  # each installed pool, with its working sensors


def plan_actions(compiled: CompiledModel, plan: Selection) -> PlanActions:
    """Sort a plan's probes by their pools."""
    candidates = compiled.candidates
    existing = existing_sensors(compiled.cache, candidates)
    parts = [candidates.find(candidate) for candidate in plan]
    pools = []
    for each in candidates.pools:
        action = _action_of(compiled, each)
        probed = np.array([part.sensor for part in parts if part.pool_candidates is each], int)
        # A station that is only polled now and then stays as it is, unless the spec asks which can close.
        may_close = action is Action.PLACE or each.pool.existing is not None
        # An empty plan is more often a mistake in the spec than advice to close everything.
        is_existing = existing[each.pool.name] & may_close & bool(plan)
        pools.append(PoolActions(each.roster, action, probed, is_existing))
    installed = zip(candidates.installed, compiled.context.working, strict=True)
    return PlanActions(pools, [(each.roster, np.flatnonzero(working)) for each, working in installed])


def _action_of(compiled: CompiledModel, each: PoolCandidates) -> Action:
    kind = each.pool.kind
    if kind.detector:
        return Action.SEARCH
    if not kind.fixed:
        return Action.EQUIP if each.pool.mounted else Action.ASK
    if each.n_slots > 1:
        return Action.ASK
    phenomena = compiled.workspace.spec.phenomena.values()
    return Action.SAMPLE if any(phenomenon.survey for phenomenon in phenomena) else Action.PLACE
