"""The parts of one slot's model, with what the ledger and the feeds add to each."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from csdsl.compiler.cache import BuildCache
from csdsl.compiler.campaign.earlier import LedgerPast, ledger_past, longest_window
from csdsl.compiler.campaign.feeds import Feeds
from csdsl.compiler.campaign.forecast import Forecast, forecast
from csdsl.compiler.campaign.learned import sites_inputs
from csdsl.compiler.campaign.places import answered_probes
from csdsl.compiler.campaign.setting import Setting
from csdsl.compiler.campaign.specs import polled_pools
from csdsl.compiler.constraints.past import PastProbes
from csdsl.compiler.phenomena.build import field_after, require_kernel_and_slots
from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.learning import learn, learning_inputs, noise_variance
from csdsl.compiler.phenomena.prior import LearnedPrior
from csdsl.compiler.phenomena.process import Process
from csdsl.compiler.phenomena.readings import NO_READINGS, Readings
from csdsl.compiler.sensors.attributes import noise_deviations
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.data.pools.roster import Roster
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Phenomenon, Pool
from csdsl.runtime.arrays import Bools, Floats

# A cycle learns from the latest probes: so many for each sensor, and at least so many in all.
_LATEST_PROBES_PER_SENSOR = 10
_LATEST_PROBES = 5_000
# Earlier readings only steer the choice, so the slight and the many are left out.
_LEAST_CORRELATION = 0.05
_MOST_READINGS = 300


class CycleCache(BuildCache):
    """The cache of a workspace from `Setting.workspace_at`. `now` is a Unix time within its first slot."""

    def __init__(self, setting: Setting, workspace: Workspace, feeds: Feeds, now: float) -> None:
        super().__init__(workspace)
        self.setting = setting
        self.now = now
        self._feeds = feeds
        self._forecasts: dict[str, Forecast] = {}
        self._ledger_pasts: dict[str, LedgerPast] = {}

    def forecast(self, pool: Pool) -> Forecast:
        """Return the forecast of a polled pool."""
        if pool.name not in self._forecasts:
            roster = self.workspace.roster(pool.name)
            probes = self.latest_probes[pool.name]
            self._forecasts[pool.name] = forecast(
                self.setting, self.workspace, roster, probes, self._feeds, self.now
            )
        return self._forecasts[pool.name]

    def ledger_past(self, pool: Pool) -> LedgerPast:
        """Return the ledger's probes of a pool, for its contracts."""
        if pool.name not in self._ledger_pasts:
            clock = self.workspace.clock
            assert clock.starts is not None
            terms = self.workspace.terms(pool.name)
            start = float(clock.starts[0])
            since = start - longest_window(terms)
            self._ledger_pasts[pool.name] = ledger_past(
                self.setting.ledger, clock, pool.name, terms, start, since
            )
        return self._ledger_pasts[pool.name]

    def landings(self, pool: Pool) -> LandingDistribution:
        return super().landings(pool) if pool.installed else self.forecast(pool).landings

    def location_bits(self, pool: Pool) -> Floats:
        if pool.installed:
            return super().location_bits(pool)
        # What will be known in a later slot is not known yet, so those have no bound.
        bits = np.full((len(self.workspace.roster(pool.name)), self.workspace.clock.slots), np.inf)
        bits[:, 0] = self.forecast(pool).bits
        return bits.ravel()

    def past(self, roster: Roster) -> PastProbes:
        return super().past(roster).followed_by(self.ledger_past(roster.pool).if_answered)

    def closed_sites(self) -> Bools:
        histories = [phenomenon.history for phenomenon in self.spec.phenomena.values() if phenomenon.history]
        if not histories:
            return super().closed_sites()
        store = self.setting.learned
        key = store.key(self.workspace, histories, sites_inputs(self.workspace))
        return store.get("closed sites", key, super().closed_sites)

    def field(self, name: str) -> Field:
        if name not in self.fields:
            phenomenon = self.spec.phenomena[name]

            def latest_readings(process: Process) -> Readings:
                readings = ledger_readings(self.workspace, phenomenon, self.latest_probes)
                matter = np.flatnonzero(process.still_matter(readings.times, _LEAST_CORRELATION))
                return readings[matter[np.argsort(readings.times[matter], kind="stable")][-_MOST_READINGS:]]

            prior = learned_prior(self.setting, self.workspace, phenomenon)
            self.fields[name] = field_after(self.workspace, phenomenon, prior, latest_readings)
        return self.fields[name]

    @cached_property
    def latest_probes(self) -> dict[str, pd.DataFrame]:
        """Each polled pool's latest probes, as `answered_probes` gives them."""
        rosters = [self.workspace.roster(pool.name) for pool in polled_pools(self.spec)]
        count = max(_LATEST_PROBES, _LATEST_PROBES_PER_SENSOR * sum(map(len, rosters)))
        probes = self.setting.ledger.latest_probes(count)
        return {roster.pool.name: answered_probes(self.workspace, roster, probes) for roster in rosters}


def learned_prior(setting: Setting, workspace: Workspace, phenomenon: Phenomenon) -> LearnedPrior:
    """Return a phenomenon's prior from the ledger, where it is kept without the history that it came from."""
    require_kernel_and_slots(workspace, phenomenon)

    def learn_parts() -> dict[str, object]:
        return vars(replace(learn(workspace, phenomenon), training=None))

    store = setting.learned
    key = store.key(
        workspace, learning_inputs(workspace, phenomenon), workspace.spec.sites, sites_inputs(workspace)
    )
    parts: dict = store.get(f"prior/{phenomenon.name}", key, learn_parts)
    return LearnedPrior(**parts)


def ledger_readings(
    workspace: Workspace, phenomenon: Phenomenon, probes: dict[str, pd.DataFrame]
) -> Readings:
    """Return the readings among each pool's probes, which are as `answered_probes` gives them."""
    readings = NO_READINGS
    for name, of_pool in probes.items():
        roster = workspace.roster(name)
        noise = noise_deviations(roster) ** 2
        if roster.pool.noise is None:
            noise[:] = noise_variance(phenomenon) or 0
        sites, times, values, sensors = (
            of_pool[column].to_numpy() for column in ("read", "time", "value", "number")
        )
        readings += Readings(sites, times, values, noise[sensors])[sites >= 0]
    return readings
