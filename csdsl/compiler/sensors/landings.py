"""Where the probes of each kind of pool land."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.sensors.candidates import require_few_candidates
from csdsl.compiler.sensors.fleet import is_smooth
from csdsl.compiler.sensors.plain_shares import sites_by_day
from csdsl.compiler.sensors.recording import Recording
from csdsl.compiler.sensors.zones import drop_private, is_private
from csdsl.core.linalg.points import PointIndex
from csdsl.core.mobility.days import OWN_DAYS, RecordedDays
from csdsl.core.mobility.fleets import Fleet
from csdsl.core.mobility.landings import LandingDistribution
from csdsl.data.formats.size_limits import check_size
from csdsl.data.pools.kinds import missing_availability
from csdsl.data.pools.roster import Roster
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.ir import Pool
from csdsl.runtime.memory import require_memory

# The least that compiling and searching hold for each chance of a landing, and for each possible probe.
_BYTES_PER_CHANCE = 40
_BYTES_PER_PROBE = 450  # with its rows in the constraints


def landings(workspace: Workspace, pool: Pool, fleet: Callable[[], Fleet]) -> LandingDistribution:
    """Return where the probes of a pool land. `fleet` gives that of a pool of traces."""
    _check_pool(workspace, pool)
    if is_smooth(pool) or (pool.kind.traced and pool.every):
        return fleet().forecast()
    return plain_landings(workspace, pool)


def plain_landings(workspace: Workspace, pool: Pool) -> LandingDistribution:
    """Return where the probes of a pool land, if traces are taken for plain shares of time."""
    roster = workspace.roster(pool.name)
    if workspace.clock.starts is None or not (pool.mounted or pool.installed):
        return _one_reading(workspace, roster)
    if pool.kind.itineraries:
        return _one_itinerary(workspace, roster)
    if pool.kind.traced:
        return _one_recorded_day(workspace, roster)
    return _one_site_throughout(workspace, roster)


def _check_pool(workspace: Workspace, pool: Pool) -> None:
    call = pool.availability
    if call is None:
        raise missing_availability(workspace.spec, pool)
    clock = workspace.clock
    n_rows = max(len(workspace.roster(pool.name)), len(workspace.sites))
    check_size(n_rows * clock.slots, f"the pool `{pool.name}`", pool.span)
    if pool.kind.detector:
        message = f"`{call.name}` gives detectors, which land on no one site"
        hint = "Use it with `detection`, or choose fixed, probabilities, traces or cells."
        raise error("unsupported", message, hint, call.span)
    if pool.every and not clock.step:
        message = f"the pool `{pool.name}` reads as it drives, and nothing says for how long"
        hint = 'Add time { start = "2026-03-02 08:00"; slots = 12; step = 1 h; zone = "..." }.'
        raise error("missing", message, hint, pool.span)


def site_chances(workspace: Workspace, roster: Roster) -> csr_array:
    """Build the chances of the pool's kind, as (sensors, sites) or (sensors * slots, sites).

    The owners' private zones are applied here, so that no builder can forget them.
    """
    call = roster.pool.availability
    assert call is not None
    build = call.entry.load(call.entry.builder, call.span)
    return drop_private(workspace, roster, build(workspace, roster, call))


def _one_reading(workspace: Workspace, roster: Roster) -> LandingDistribution:
    """Return the landings of probes that each read one site in one slot."""
    n_slots = workspace.clock.slots
    require_few_candidates(len(roster) * n_slots, roster.pool)
    chances = site_chances(workspace, roster)
    if chances.shape[0] == len(roster):
        # The chances are the same in every slot.
        check_size(chances.nnz * n_slots, f"the pool `{roster.pool.name}`", roster.pool.span)
        needed = n_slots * (_BYTES_PER_CHANCE * chances.nnz + _BYTES_PER_PROBE * len(roster))
        require_memory(
            needed, f"the pool `{roster.pool.name}`", "Use fewer slots or sensors.", roster.pool.span
        )
        chances = chances[np.repeat(np.arange(len(roster)), n_slots)]
    return LandingDistribution.of_single_readings(chances, n_slots)


def _one_site_throughout(workspace: Workspace, roster: Roster) -> LandingDistribution:
    """Return the landings of sensors that land on one site, and read it in every slot."""
    chances = site_chances(workspace, roster)
    sites = np.unique(chances.indices)
    readings = PointIndex(len(workspace.sites)).point(np.arange(workspace.clock.slots), sites[:, None])
    return LandingDistribution(chances[:, sites], readings)


def _one_recorded_day(workspace: Workspace, roster: Roster) -> LandingDistribution:
    """Return the landings of sensors that follow one day of their traces, and read in every slot."""
    holds = Recording.of(workspace, roster.pool).holds
    sites = sites_by_day(holds, workspace.clock, roster.table)
    days = RecordedDays(sites[:, :, None], np.arange(workspace.clock.slots), holds.n_sites)
    return LandingDistribution(days.chances(np.ones(days.n_days, bool), OWN_DAYS), days.readings)


def _one_itinerary(workspace: Workspace, roster: Roster) -> LandingDistribution:
    """Return the landings of sensors that keep to a timetable, and read in every slot or as they drive."""
    pool = roster.pool
    call = pool.availability
    times = workspace.clock.reading_times(pool.every)
    assert call is not None and times is not None
    check_size(len(roster) * len(times), f"the readings of `{pool.name}`", pool.span)
    itineraries = call.entry.load(pool.kind.itineraries, call.span)(workspace, roster, call, times)
    sites = itineraries.sites
    private = is_private(workspace, roster, np.repeat(itineraries.sensors, len(times)), sites.ravel())
    itineraries = itineraries._replace(sites=np.where(private.reshape(sites.shape), -1, sites))
    return itineraries.landings(len(roster), workspace.clock.slot(times), len(workspace.sites))
