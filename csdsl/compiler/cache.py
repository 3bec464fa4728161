"""The costly parts of a model, each built once and reused by the models that follow from it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from csdsl.compiler.cache_keys import landing_inputs
from csdsl.compiler.constraints.past import PastProbes, past_probes
from csdsl.compiler.sensors.closed import closed_in_all_histories
from csdsl.compiler.sensors.fleet import build_fleet
from csdsl.compiler.sensors.landings import landings
from csdsl.compiler.sensors.recording import Recording
from csdsl.compiler.sensors.uncertainty import location_bits
from csdsl.compiler.stage_cache import StageCache
from csdsl.core.mobility.fleets import Fleet
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.data.landmarks import read_stated_landmarks
from csdsl.data.pools.roster import Roster
from csdsl.data.workspace import Workspace
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Bools, Floats

if TYPE_CHECKING:
    from csdsl.compiler.phenomena.field import Field

_NO_VALUES = np.zeros(0)


class BuildCache:
    """The fields and the landing distributions of one workspace, built when first asked for.

    Any earlier cache may be the `parent`, whatever has changed since: a part is reused only if all of its own
    inputs are the same. The parent itself is not kept.
    """

    def __init__(self, workspace: Workspace, parent: BuildCache | None = None) -> None:
        self.workspace = workspace
        self.spec = workspace.spec
        self.fields: dict[str, Field] = {}  # those that have been asked for
        self._stages: StageCache = StageCache(workspace, parent._stages if parent else None)
        self._fleets: dict[str, Fleet] = {}
        self._landings: dict[str, LandingDistribution] = {}

    def read_all(self) -> None:
        """Build every field and landing distribution, which reads their data and brings up its faults."""
        for name, phenomenon in self.spec.phenomena.items():
            if phenomenon.occupancy is None:
                self.field(name)
        for pool in self.spec.pools.values():
            if pool.availability and not pool.kind.detector and self.spec.sites:
                self.landings(pool)
            if pool.existing:
                self.workspace.roster(pool.name).scope.condition(pool.existing)
        read_stated_landmarks(self.workspace)

    def field(self, name: str) -> Field:
        """Return the Gaussian field of a phenomenon."""
        from csdsl.compiler.phenomena.build import build_field

        if name not in self.fields:
            self.fields[name] = build_field(self._stages, self.spec.phenomena[name])
        return self.fields[name]

    def estimating_field(self, name: str, values: Floats = _NO_VALUES) -> Field:
        """Return the field that estimates a phenomenon, also from these further values."""
        from csdsl.compiler.phenomena.estimating import estimating_field

        return estimating_field(self._stages, self.field(name), values)

    def note_transforms(self) -> None:
        """Note the scale on which each field that has been built would be estimated."""
        for field in self.fields.values():
            from csdsl.compiler.phenomena.estimating import chosen_transform

            chosen_transform(self._stages, field, _NO_VALUES)

    def landings(self, pool: Pool) -> LandingDistribution:
        """Return where a probe of each of a pool's sensors lands."""
        if pool.name not in self._landings:
            build = partial(landings, self.workspace, pool, partial(self.fleet, pool))
            self._landings[pool.name] = self._stages.get(
                ("landings", pool.name), landing_inputs(self.spec), build
            )
        return self._landings[pool.name]

    def location_bits(self, pool: Pool) -> Floats:
        """Return the location uncertainty of each row of a pool's landings."""
        return location_bits(self.workspace, pool, partial(self.landings, pool))

    def past(self, roster: Roster) -> PastProbes:
        """Return the earlier probes of a pool, which its contracts count."""
        return past_probes(self.workspace, roster)

    def closed_sites(self) -> Bools:
        """Mark the sites that are closed in every history that knows them."""
        return closed_in_all_histories(self.workspace)

    def fleet(self, pool: Pool) -> Fleet:
        """Return the fleet of a pool of traces."""

        def build() -> Fleet:
            return build_fleet(Recording.of(self.workspace, pool))

        if pool.name not in self._fleets:
            self._fleets[pool.name] = self._stages.get(("fleet", pool.name), landing_inputs(self.spec), build)
        return self._fleets[pool.name]
