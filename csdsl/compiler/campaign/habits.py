"""A pool's chances at every time of day, learned from its traces once and then read from the ledger.

They are learned again when the traces, the sites or anything that makes a fix private has changed.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from csdsl.compiler.campaign.learned import sites_inputs
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.sensors.fleet import polled_fleet
from csdsl.compiler.sensors.recording import Recording
from csdsl.compiler.sensors.uncertainty import entropies
from csdsl.core.mobility import live
from csdsl.core.mobility.fleets import PolledFleet
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.core.mobility.live import DayTracks
from csdsl.core.mobility.recorded import is_weekend
from csdsl.data.fixes import Fixes, traces_of
from csdsl.data.pools.roster import Roster
from csdsl.data.privacy.rules import pools_with_contracts
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.units import DAY, HOUR
from csdsl.language.ir import Circle, Pool, Region, Uncertainty
from csdsl.runtime.arrays import Bools, Floats, Ints
from csdsl.runtime.progress import track

# The chances have about so many entries in all. A large pool has shorter rows, and then longer parts of the day.
_ENTRIES = 3_000_000
_ROW_LENGTHS = (4, 32)  # of a row's own part, and again of the fleet's
_LONGEST_PART = HOUR
_LEAST_SHARE = 1e-6  # In plain shares, anything less is what is left of the fleet's part.
_MOST_TRACKS = 3_000
_MOST_TRACKS_LOOKED_AT = 20_000


class HabitSummary(NamedTuple):
    """What holds for the whole day. Its sensors are those of the pool's list, without any newcomers."""

    duty: Floats  # (2, parts of the day): the mean chance of a reading on weekdays, and at weekends
    places: Floats  # (sites,): the time that the fleet has spent at each
    is_seen: Bools  # the sensors that have a fix at some site
    days: Ints  # that were learned from, counted from 1 January 1970
    track_states: Ints  # as `DayTracks` has them; none for a sparse log


class PoolHabits:
    """The habits of one pool of traces."""

    def __init__(self, setting: Setting, workspace: Workspace, pool: Pool) -> None:
        self._setting = setting
        self._pool = pool
        self._clock = workspace.clock
        self._prefix = f"habits/{pool.name}/"
        self._needs_bits = has_uncertainty_clause(workspace, pool)
        inputs = pool.availability, workspace.clock.step, self._needs_bits
        self._key = setting.learned.key(
            workspace, inputs, sites_inputs(workspace), _privacy_inputs(setting, workspace)
        )
        self.summary = HabitSummary(*self._item("summary"))

    @property
    def tracks(self) -> DayTracks | None:
        """The fleet's recorded days, if the traces follow its sensors."""
        return DayTracks(self.summary.track_states) if len(self.summary.track_states) else None

    def duty_at(self, times: Floats) -> Floats:
        """Return the mean chance of a reading at these Unix times."""
        return self.summary.duty[self._parts_at(times)]

    def at(self, times: Floats, n_sensors: int) -> tuple[csr_array, Floats]:
        """Return the chances (sensors * times, sites), and the entropy of each sensor's plain shares at the first time.

        Sensors past those that were learned have no chances, and no bound on their entropy.
        """
        names = [f"{kind}/{part}" for kind, part in zip(*self._parts_at(times), strict=True)]
        items = {name: self._item(name) for name in dict.fromkeys(names)}
        n_learned, n_sites = items[names[0]][0].shape
        padding = csr_array((n_sensors - n_learned, n_sites))
        by_time = vstack([part for name in names for part in (items[name][0], padding)], format="csr")
        by_sensor = np.arange(by_time.shape[0]).reshape(len(times), n_sensors).T.ravel()
        plain_bits = np.append(items[names[0]][1], np.full(n_sensors - n_learned, np.inf))
        return by_time[by_sensor].astype(float), plain_bits

    def _parts_at(self, times: Floats) -> tuple[Ints, Ints]:
        days, times_of_day = np.divmod(self._clock.local(times), DAY)
        n_parts = self.summary.duty.shape[1]
        return is_weekend(days.astype(int)).astype(int), (times_of_day * n_parts // DAY).astype(int)

    def _item(self, name: str) -> tuple:
        store = self._setting.learned
        item = store.load(self._prefix + name, self._key)
        if item is not None:
            return item
        items = self._learn()
        store.ledger.drop_learned(self._prefix)
        for each, content in items.items():
            store.save(self._prefix + each, self._key, content)
        return items[name]

    def _learn(self) -> dict[str, tuple]:
        assert self._clock.starts is not None
        workspace = self._setting.workspace_with_traces(float(self._clock.starts[0]))
        roster = workspace.roster(self._pool.name)
        kept = np.flatnonzero(~self._setting.ledger.is_forgotten(roster.owners)[roster.owner_of])
        recording = _recording_of(workspace, roster, kept)
        n_sites = len(workspace.sites)
        if recording is None:
            nothing = (csr_array((len(kept), n_sites)), np.full(len(kept), np.inf))
            summary = (
                np.zeros((2, 1)),
                np.zeros(n_sites),
                np.zeros(len(kept), bool),
                np.zeros(0, int),
                np.zeros((0, live.TRACK_LENGTH), int),
            )
            return {"summary": summary, "0/0": nothing, "1/0": nothing}

        fleet = polled_fleet(recording)
        part_bins, row_length = _parts_of_day(fleet)
        n_parts = len(part_bins)
        items: dict[str, tuple] = {}
        duty = np.zeros((2, n_parts))
        for kind in track("learning habits", range(2)):
            of_kind = replace(
                fleet, slot_bins=part_bins, slot_weekend=np.full(n_parts, bool(kind) and fleet.is_smooth)
            )
            chances = of_kind.chances(row_length=row_length).astype(np.float32)
            bits = _plain_bits(of_kind) if self._needs_bits else np.full(chances.shape[0], np.inf)
            duty[kind] = chances.sum(axis=1).reshape(-1, n_parts).mean(axis=0)
            for part in range(n_parts):
                rows = kept * n_parts + part
                items[f"{kind}/{part}"] = (_compact(chances[rows]), bits[rows])
        holds = recording.holds
        at_site = holds.sites >= 0
        places = np.bincount(holds.sites[at_site], (holds.ends - holds.starts)[at_site], n_sites)
        is_seen = np.isin(kept, holds.sensors[at_site])
        return items | {"summary": (duty, places, is_seen, fleet.dates, _track_states(recording))}


def has_uncertainty_clause(workspace: Workspace, pool: Pool) -> bool:
    """Tell whether some contract of the pool promises location uncertainty."""
    contracts = [contract for contract in workspace.spec.contracts if contract.pool == pool.name]
    return any(isinstance(clause, Uncertainty) for contract in contracts for clause in contract.clauses)


def _privacy_inputs(setting: Setting, workspace: Workspace) -> list[object]:
    """Return who lacks consent just now, and every zone. So a new price or cap learns nothing again."""
    inputs: list[object] = []
    for pool in filter(traces_of, pools_with_contracts(workspace.spec)):
        terms = workspace.terms(pool.name, setting.owners_without_newcomers.get(pool.name))
        inputs += [terms.owners, terms.unwilling]
        for term in terms.clauses:
            if isinstance(term.clause, Circle | Region):
                area = term.area and term.area.wkb
                inputs.append((term.binds, term.match_unknown, term.blank, term.values, term.dates, area))
        inputs += [term.binds for term in terms.zones]
    return inputs


def _recording_of(workspace: Workspace, roster: Roster, sensors: Ints) -> Recording | None:
    """Return the fixes of these sensors, or None if the table is a mere list of sensors or all of it is private."""
    traces = traces_of(roster.pool)
    assert traces is not None
    table = roster.table
    if not table.position_columns() or not table.coordinates().known.any():
        return None
    rows, times, places = workspace.fixes(traces)
    is_kept = np.isin(roster.sensor_of[rows], sensors)
    if not places.known[is_kept].any():
        return None
    fixes = Fixes(rows[is_kept], times[is_kept], places[is_kept])
    return Recording(workspace, roster, table, fixes, roster.sensor_of[fixes.rows])


def _parts_of_day(fleet: PolledFleet) -> tuple[Floats, int]:
    """Return the shares (parts, bins) that cut the day into parts, and the length of a row that they allow."""
    n_bins = fleet.visits.n_bins
    shortest, longest = _ROW_LENGTHS
    entries_per_length = 2 * 2 * fleet.visits.n_sensors  # two kinds of day, and two parts of a row
    widths = [width for width in range(1, round(n_bins * _LONGEST_PART / DAY) + 1) if n_bins % width == 0]
    affordable = (width for width in widths if n_bins // width * entries_per_length * shortest <= _ENTRIES)
    width = next(affordable, widths[-1])
    n_parts = n_bins // width
    row_length = int(np.clip(_ENTRIES // (n_parts * entries_per_length), shortest, longest))
    return np.kron(np.eye(n_parts), np.full(width, 1 / width)), row_length


def _plain_bits(fleet: PolledFleet) -> Floats:
    """Return the entropy of each row's plain shares, since pooling hides nobody who is always in one place."""
    visits = replace(fleet.visits, is_weekend=np.zeros_like(fleet.visits.is_weekend))
    plain = replace(fleet, is_smooth=False, visits=visits, slot_weekend=np.zeros_like(fleet.slot_weekend))
    shares = plain.chances(row_length=visits.n_sites)
    shares.data[shares.data < _LEAST_SHARE] = 0
    return entropies(LandingDistribution.of_single_readings(shares, 1), visits.n_sites)


def _compact(chances: csr_array) -> csr_array:
    return csr_array(
        (chances.data, chances.indices.astype(np.int32), chances.indptr.astype(np.int32)), chances.shape
    )


def _track_states(recording: Recording) -> Ints:
    """Return a sample of the latest days on which a sensor was on duty, as `DayTracks` takes them."""
    if recording.is_sparse:
        return np.zeros((0, live.TRACK_LENGTH), int)
    recorded = recording.recorded
    days = recorded.days[-max(1, _MOST_TRACKS_LOOKED_AT // len(recording.roster)) :]
    day_times = DAY * days[:, None] + live.TRACK_STEP * np.arange(live.TRACK_LENGTH)
    states = recording.sites_held(recording.grid.unix_times(day_times))
    cells = (day_times * recorded.n_bins // DAY).astype(int)
    recorded_days, recorded_bins = np.nonzero(recorded.shares == 1)
    is_recorded = np.isin(cells, recorded.days[recorded_days] * recorded.n_bins + recorded_bins)
    states = np.where(is_recorded | (states >= 0), states, live.UNRECORDED).reshape(-1, live.TRACK_LENGTH)
    on_duty = np.flatnonzero((states >= 0).any(axis=1))
    sample = np.sort(np.random.default_rng(0).permutation(on_duty)[:_MOST_TRACKS])
    return states[sample].astype(np.min_scalar_type(-len(recording.workspace.sites) - 2))
