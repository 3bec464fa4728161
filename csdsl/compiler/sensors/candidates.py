"""The candidates, which are all possible probes, numbered by pool, sensor, slot and copy."""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from csdsl.compiler.sensors.attributes import probe_costs
from csdsl.data.clock import Clock
from csdsl.data.pools.kinds import missing_availability
from csdsl.data.pools.records import LATEST
from csdsl.data.pools.roster import Roster
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Pool, Total
from csdsl.results import ProbeName
from csdsl.runtime.arrays import Floats, Ints

MOST_CANDIDATES = 20_000_000
# In probes: a budget divided by a cost may fall this far short of a whole number, by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class PoolCandidates:
    """One pool's candidates: candidate = start + (sensor * n_slots + slot) * copies + copy.

    Its arrays have one entry for each candidate. An installed pool has one for each sensor, though
    they are in no plan.
    """

    pool: Pool
    roster: Roster
    start: int
    n_slots: int  # the slots to choose from: 1 for a device that reads in all
    copies: int  # how often a sensor may be probed in one slot

    def __len__(self) -> int:
        return len(self.roster) * self.n_slots * self.copies

    @property
    def indices(self) -> slice:
        """Where these candidates are among those of all pools."""
        return slice(self.start, self.start + len(self))

    @property
    def reads_always(self) -> bool:
        """Whether one candidate reads in every slot."""
        return self.pool.mounted or self.pool.installed

    @property
    def rows(self) -> Ints:
        """Each candidate's row in the pool's landings."""
        return np.arange(len(self)) // self.copies

    @property
    def sensors(self) -> Ints:
        """Each candidate's sensor."""
        return self.rows // self.n_slots

    @property
    def slots(self) -> Ints:
        """Each candidate's slot."""
        return self.rows % self.n_slots

    @property
    def owners(self) -> Ints:
        """Each candidate's owner."""
        return self.roster.owner_of[self.sensors]

    def first_copy(self, sensor: int, slot: int) -> int:
        """Return the first candidate that probes this sensor in this slot."""
        return self.start + (sensor * self.n_slots + slot) * self.copies


class CandidateParts(NamedTuple):
    """What one candidate stands for."""

    pool_candidates: PoolCandidates
    sensor: int
    slot: int


class Candidates:
    """The candidates of all pools, end to end. Installed pools are kept apart, and add none."""

    def __init__(self, workspace: Workspace, min_copies: int = 0) -> None:
        """Give an unlimited sensor at least `min_copies`, as a plan made elsewhere may break the limits."""
        self.workspace = workspace
        self.clock = workspace.clock
        self.pools: list[PoolCandidates] = []
        self.installed: list[PoolCandidates] = []
        self.size = 0
        for pool in workspace.spec.pools.values():
            self._add(pool, min_copies)

    def _add(self, pool: Pool, min_copies: int) -> None:
        # A campaign learns where sensors are from their answers.
        if pool.availability is None and not self.clock.looks_ahead:
            raise missing_availability(self.workspace.spec, pool)
        roster = self.workspace.roster(pool.name)
        if pool.installed:
            self.installed.append(PoolCandidates(pool, roster, self.size, n_slots=1, copies=1))
            return
        if pool.repeat:
            copies = pool.repeat
        elif pool.kind.unlimited:
            copies = max(min_copies, _most_probes(self.workspace, roster))
        else:
            copies = 1
        n_slots = 1 if pool.mounted else self.clock.slots
        self.pools.append(PoolCandidates(pool, roster, self.size, n_slots, copies))
        self.size += len(self.pools[-1])
        require_few_candidates(self.size, pool)

    def find(self, candidate: int) -> CandidateParts:
        """Return the pool, the sensor and the slot of a candidate."""
        holder = self.pools[bisect_right(self.pools, candidate, key=attrgetter("start")) - 1]
        row = (candidate - holder.start) // holder.copies
        sensor, slot = divmod(row, holder.n_slots)
        return CandidateParts(holder, sensor, slot)

    def name(self, candidate: int) -> ProbeName:
        """Return a candidate's name, as a plan gives it."""
        holder, sensor, slot = self.find(candidate)
        return ProbeName(
            pool=holder.pool.name, sensor=holder.roster.sensors[sensor], time=self.clock.iso(slot)
        )

    def slots(self) -> Ints:
        """Return the slot of every candidate."""
        slots = np.zeros(self.size, dtype=int)
        for pool_candidates in self.pools:
            slots[pool_candidates.indices] = pool_candidates.slots
        return slots

    def by_owner(self) -> Ints:
        """Return all candidates, sorted by pool, owner and slot."""
        order = np.zeros(self.size, dtype=int)
        for pool_candidates in self.pools:
            owner_and_slot = pool_candidates.owners * pool_candidates.n_slots + pool_candidates.slots
            order[pool_candidates.indices] = pool_candidates.start + np.argsort(owner_and_slot, kind="stable")
        return order


def require_few_candidates(count: int, pool: Pool) -> None:
    """Refuse too many possible probes, of which this pool adds the last."""
    if count > MOST_CANDIDATES:
        message = f"sensors, slots and repeats make {count:,} possible probes, past {MOST_CANDIDATES:,}"
        raise error("too-large", message, "Use fewer slots or sensors, or a lower `repeat`.", pool.span)


def slot_times(clock: Clock) -> Floats:
    """Return the Unix time by whose terms each slot goes."""
    return np.array([LATEST]) if clock.starts is None else clock.starts


def candidate_costs(candidates: PoolCandidates, clock: Clock) -> Floats:
    """Return what each candidate costs, apart from its owner's pay."""
    return probe_costs(candidates.roster, candidates.sensors, slot_times(clock)[candidates.slots])


def _most_probes(workspace: Workspace, roster: Roster) -> int:
    """Return an upper bound on the probes of one sensor that the constraints and contracts allow."""
    pool = roster.pool
    cheapest = candidate_costs(
        PoolCandidates(pool, roster, 0, workspace.clock.slots, 1), workspace.clock
    ).min(initial=np.inf)
    most = np.inf
    for total in workspace.spec.constraints:
        if not isinstance(total, Total) or not _caps_whole_pool(total, pool):
            continue
        if total.measure == "count":
            most = min(most, total.limit)
        elif cheapest > 0:
            most = min(most, total.limit / cheapest)
    quotas = np.full(len(roster.owners), np.inf)
    owners = np.arange(len(roster.owners))
    first_time, last_time = slot_times(workspace.clock)[[0, -1]]
    for term in workspace.terms(pool.name).clauses:
        lasts = term.in_force(owners, first_time) & term.in_force(owners, last_time)
        quotas = np.fmin(quotas, np.where(lasts, term.values.get("limit", np.inf), np.inf))
    most = min(most, quotas.max(initial=0))
    if most == np.inf:
        message = f"nothing limits how often a cell of `{pool.name}` is asked"
        raise error("missing", message, "Give the pool a `repeat`, or limit its `count`.", pool.span)
    return max(1, int(most + _ROUNDING))


def _caps_whole_pool(total: Total, pool: Pool) -> bool:
    selection = total.selection
    return total.relation != ">=" and selection.pool in (None, pool.name) and selection.condition is None
