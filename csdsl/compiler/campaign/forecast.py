"""Where a probe of each of a pool's sensors would land now and in the next slots, by all that is known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from csdsl.compiler.campaign.feeds import Feeds
from csdsl.compiler.campaign.habits import PoolHabits, has_uncertainty_clause
from csdsl.compiler.campaign.places import usable_sites
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.campaign.specs import polled_pools
from csdsl.compiler.sensors.attributes import response_chances
from csdsl.compiler.sensors.landings import site_chances
from csdsl.compiler.sensors.uncertainty import entropies
from csdsl.compiler.sensors.zones import is_private
from csdsl.core.mobility.answers import Answers, likeness_in_time, reliability, with_answered_places
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.core.mobility.live import OFF_DUTY, Sightings, after_sightings, given_online, scaled_rows
from csdsl.core.mobility.thinning import thinned_rows
from csdsl.data.pools.roster import Roster
from csdsl.data.workspace import Workspace
from csdsl.language.catalog.units import DAY, MINUTE
from csdsl.runtime.arrays import Bools, Floats

# How many answers a sensor's forecast of its place is worth: if it comes from data, and if it is only the fleet's.
_KNOWN_PLACE_STRENGTH = 20.0
_UNKNOWN_PLACE_STRENGTH = 1.0
_UNKNOWN_DUTY = 0.5  # of a sensor of which nothing is known
_ANYWHERE_ROW_LENGTH = 32
_ANYWHERE_ENTRIES = 200_000
_FRESH = 10 * MINUTE  # A sensor that was seen off duty no longer ago is not asked.
_DISCOUNT = 0.97  # for each slot ahead, so that nothing is put off to a slot that is no better


class Forecast(NamedTuple):
    """One pool's chances, and what follows from them for the first slot."""

    landings: LandingDistribution
    duty: Floats  # for each sensor, the chance of a reading if it responds
    expected: Floats  # the chance of a reading, before any learning from who has answered
    bits: Floats  # of location uncertainty; NaN if no contract asks for it
    # From Unix times to the pool's mean `duty` then, as far as is known.
    usual_duty: Callable[[Floats], Floats]


def forecast(
    setting: Setting, workspace: Workspace, roster: Roster, probes: pd.DataFrame, feeds: Feeds, now: float
) -> Forecast:
    """Forecast a pool at the Unix time `now`, in the first slot. `probes` are as `answered_probes` gives them."""
    return _Forecaster(setting, workspace, roster, probes, feeds, now).run()


class _Forecaster:
    """Chances are (sensors * slots, sites) throughout."""

    def __init__(
        self,
        setting: Setting,
        workspace: Workspace,
        roster: Roster,
        probes: pd.DataFrame,
        feeds: Feeds,
        now: float,
    ) -> None:
        clock = workspace.clock
        assert clock.starts is not None
        self.workspace = workspace
        self.roster = roster
        self.probes = probes
        self.feeds = feeds
        self.now = now
        self.times = np.maximum(clock.starts, now)
        self.lags = self.times - now
        self.n_slots = clock.slots
        self.local_now = float(clock.local(self.times[:1])[0])
        pool = roster.pool
        self.habits = PoolHabits(setting, workspace, pool) if pool.kind.traced else None
        self.moves = pool.kind.moves or pool.availability is None
        weights = likeness_in_time(clock.local(probes["time"].to_numpy()) - self.local_now)
        self.answers = Answers(
            probes["number"].to_numpy(), probes["read"].to_numpy(), probes["chance"].to_numpy(), weights
        )

    def run(self) -> Forecast:
        n_sensors = len(self.roster)
        chances, plain_bits = self._usual_chances()
        is_online = self._online()
        is_available = np.ones(n_sensors, bool) if is_online is None else is_online.copy()
        if self.moves:
            if is_online is not None:
                chances = given_online(chances, is_online, self.lags, self._anywhere())
            sightings = self._sightings()
            tracks = self.habits.tracks if self.habits else None
            chances = after_sightings(chances, sightings, self.lags, tracks, self.local_now % DAY)
            is_available &= (sightings.states != OFF_DUTY) | (sightings.ages > _FRESH)
        chances = self._without_private_and_absent(chances, is_available)

        totals = chances.sum(axis=1).reshape(n_sensors, self.n_slots)
        responses = response_chances(self.roster)
        factors = np.minimum(
            reliability(self.answers, n_sensors)[:, None], 1 / np.where(totals > 0, totals, 1)
        )
        factors = factors * _DISCOUNT ** np.arange(self.n_slots)
        landings = LandingDistribution.of_single_readings(scaled_rows(chances, factors), self.n_slots)
        duty = totals[:, 0]
        return Forecast(
            landings, duty, duty * responses, self._bits(chances, plain_bits), self._usual_duty(duty)
        )

    def _usual_chances(self) -> tuple[csr_array, Floats]:
        """Return the chances by habit and by the places of earlier answers, and a bound on each sensor's entropy."""
        n_sensors = len(self.roster)
        plain_bits = np.full(n_sensors, np.inf)
        is_unknown = np.ones(n_sensors, bool)
        chances = csr_array((n_sensors * self.n_slots, len(self.workspace.sites)))
        if self.habits:
            chances, plain_bits = self.habits.at(self.times, n_sensors)
            is_unknown = ~np.append(self.habits.summary.is_seen, np.zeros(n_sensors, bool))[:n_sensors]
        elif self.roster.pool.availability:
            chances = site_chances(self.workspace, self.roster)
            if chances.shape[0] == n_sensors:
                chances = chances[np.repeat(np.arange(n_sensors), self.n_slots)]
            is_unknown[:] = False
        if not self.moves:
            return chances, plain_bits
        if is_unknown.any():
            duty = (
                self.habits.duty_at(self.times)
                if self.habits and self._has_habits
                else np.full(self.n_slots, _UNKNOWN_DUTY)
            )
            chances = chances + scaled_rows(self._anywhere(), np.outer(is_unknown, duty))
        strengths = np.where(is_unknown, _UNKNOWN_PLACE_STRENGTH, _KNOWN_PLACE_STRENGTH)
        return with_answered_places(chances, self.answers, strengths), plain_bits

    @property
    def _has_habits(self) -> bool:
        return self.habits is not None and bool(self.habits.summary.places.any())

    def _anywhere(self) -> csr_array:
        """Return where the pool's sensors are as a whole, in every row. At first that is all sites alike."""
        n_sites = len(self.workspace.sites)
        if self.habits and self._has_habits:
            places = self.habits.summary.places
        else:
            sites = self.answers.sites
            places = np.bincount(sites[sites >= 0], minlength=n_sites) + _KNOWN_PLACE_STRENGTH / n_sites
        n_rows = len(self.roster) * self.n_slots
        length = int(np.clip(_ANYWHERE_ENTRIES // n_rows, 1, _ANYWHERE_ROW_LENGTH))
        return thinned_rows(csr_array(places[None] / places.sum()), np.zeros(n_rows, int), length)

    def _online(self) -> Bools | None:
        """Mark the sensors that are online. A list that names none of a fixed pool is about the other pools."""
        if self.feeds.online is None:
            return None
        is_online = np.isin(np.arange(len(self.roster)), self.feeds.online.sensors(self.roster))
        is_about_pool = self.moves or is_online.any() or len(polled_pools(self.workspace.spec)) == 1
        return is_online if is_about_pool else None

    def _sightings(self) -> Sightings:
        """Return each sensor's latest fix or, if that is later, its latest answer."""
        states = np.full(len(self.roster), OFF_DUTY)
        times = np.full(len(self.roster), -np.inf)
        is_read = self.answers.sites >= 0
        # Both are in order of time, and of several assignments the last one stays.
        states[self.answers.sensors[is_read]] = self.answers.sites[is_read]
        times[self.answers.sensors[is_read]] = self.probes["time"].to_numpy()[is_read]
        if positions := self.feeds.positions:
            sensors = positions.rows.sensors(self.roster)
            rows = np.flatnonzero((sensors >= 0) & (positions.times >= times[sensors]))
            sensors = sensors[rows]
            states[sensors] = usable_sites(
                self.workspace, self.roster, sensors, positions.sites[rows], positions.places[rows]
            )
            times[sensors] = positions.times[rows]
        return Sightings(states, np.maximum(self.now - times, 0))

    def _without_private_and_absent(self, chances: csr_array, is_available: Bools) -> csr_array:
        """Drop the first slot's chances in private zones, and those of sensors that cannot answer now."""
        sensors, slots = np.divmod(
            np.repeat(np.arange(chances.shape[0]), np.diff(chances.indptr)), self.n_slots
        )
        now = np.flatnonzero(slots == 0)
        is_dropped = ~is_available[sensors[now]]
        is_dropped |= is_private(self.workspace, self.roster, sensors[now], chances.indices[now])
        chances.data[now[is_dropped]] = 0
        chances.eliminate_zeros()
        return chances

    def _bits(self, chances: csr_array, plain_bits: Floats) -> Floats:
        if not has_uncertainty_clause(self.workspace, self.roster.pool):
            return np.full(len(self.roster), np.nan)
        now = LandingDistribution.of_single_readings(chances[:: self.n_slots], 1)
        return np.minimum(entropies(now, chances.shape[1]), plain_bits)

    def _usual_duty(self, duty: Floats) -> Callable[[Floats], Floats]:
        if self.habits and self._has_habits:
            return self.habits.duty_at
        return lambda times: np.full(len(times), duty.mean())
