"""Recorded traces laid over a campaign's slots: who was where in each, and what an operator could have known."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.compiler.campaign.specs import SlotGrid, polled_pools, spec_from
from csdsl.compiler.sensors.later_traces import later_recordings
from csdsl.compiler.sensors.recording import Recording
from csdsl.data.clock import Clock
from csdsl.data.formats.size_limits import check_size
from csdsl.data.tables.cells import Texts
from csdsl.data.tables.times import from_wall
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import counted, error
from csdsl.language.catalog.units import DAY
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Bools, Floats, Ints

_CENTURY = 36_525 * DAY
_DAYS_IN_WEEK = 7


class PoolDays(NamedTuple):
    """One pool of traces. Arrays go by sensor and then by replayed slot."""

    sensors: Texts
    sites: Ints  # where a probe would read, or -1
    fix_ages: Floats  # the seconds since the latest fix that the operator has; inf if there is none
    fix_places: Floats  # its coordinates, on a third axis; NaN for a private one
    place_columns: tuple[str, str]
    hold: float

    def take(self, slots: Ints) -> "PoolDays":
        """Return these of the slots."""
        return self._replace(
            sites=self.sites[:, slots], fix_ages=self.fix_ages[:, slots], fix_places=self.fix_places[:, slots]
        )

    def fixes(self, slot: int, start: float) -> pd.DataFrame:
        """Return the table of positions for a slot that starts at this Unix time."""
        is_seen = np.isfinite(self.fix_ages[:, slot])
        times = pd.to_datetime(start - self.fix_ages[is_seen, slot], unit="s", utc=True)
        places = dict(zip(self.place_columns, self.fix_places[is_seen, slot].T, strict=True))
        return pd.DataFrame({"sensor": self.sensors[is_seen], "time": times, **places})


class ReplayedSlots(NamedTuple):
    """The slots of each recorded day, from the first to the last in which some sensor was at a site."""

    starts: Floats  # in the campaign's own time
    dates: Texts  # of each slot, as it was recorded
    pools: dict[str, PoolDays]


def recorded_days(workspace: Workspace, traces: object, delay: float) -> ReplayedSlots:
    """Read the traces. Days from before the campaign are moved onto its first ones, keeping their times of day."""
    spec = workspace.spec
    grid = SlotGrid(spec)
    pools = _replayable_pools(workspace)
    # An owner's fixes are dropped only if they consent at no time of the campaign.
    whole = spec_from(spec, grid.start, slots=1, looks_ahead=False)
    assert whole.time is not None
    lasting = whole.model_copy(update={"time": whole.time.model_copy(update={"step": _CENTURY})})
    recordings = list(later_recordings(workspace.variant(lasting), pools, traces))

    clock = workspace.clock
    days = np.unique(np.concatenate([clock.local(each.holds.starts) // DAY for each in recordings])).astype(
        int
    )
    start_day = int(clock.local(np.array([grid.start]))[0] // DAY)
    by_weeks = -((days[0] - start_day) // _DAYS_IN_WEEK) * _DAYS_IN_WEEK
    for shift in (0, by_weeks, start_day - days[0]):
        starts, instants = _slots_on(
            grid, clock, days, int(shift), sum(len(each.roster) for each in recordings)
        )
        sites = [each.sites_held(instants) for each in recordings]
        dates = (clock.local(instants) // DAY).astype(int)
        kept = _first_to_last(np.any([(each >= 0).any(axis=0) for each in sites], axis=0), dates)
        if len(kept):
            break
    else:
        hint = "Give traces that cover the campaign's times of day, or widen its `start` and `end`."
        raise error(
            "too-little-data", "no sensor of the traces is at a site in any slot of the campaign", hint
        )
    if shift:
        direction = "later" if shift > 0 else "earlier"
        workspace.notes.add(
            f"The recorded days are replayed {counted(abs(shift), 'day')} {direction}, within the campaign."
        )
    by_pool = {
        each.roster.pool.name: _pool_days(each, held[:, kept], instants[kept], delay)
        for each, held in zip(recordings, sites, strict=True)
    }
    return ReplayedSlots(starts[kept], dates[kept].astype("M8[D]").astype(str).astype(object), by_pool)


def _replayable_pools(workspace: Workspace) -> list[Pool]:
    for pool in workspace.spec.pools.values():
        if not (pool.kind.fixed or (pool.kind.traced and not pool.installed)):
            message = f"no traces show where a probe of `{pool.name}` would have landed"
            raise error(
                "unsupported", message, "Replay pools of `traces`, with any that are `fixed`.", pool.span
            )
    pools = [pool for pool in polled_pools(workspace.spec) if pool.kind.traced]
    if not pools:
        raise error(
            "bad-call", "no pool of the spec has traces to replay", "Give one `availability = traces(...)`."
        )
    return pools


def _slots_on(grid: SlotGrid, clock: Clock, days: Ints, shift: int, n_sensors: int) -> tuple[Floats, Floats]:
    """Return the starts of the campaign's slots on these days plus the shift, and the recorded times that they meet."""
    zone = clock.zone or "UTC"
    midnights, _ = from_wall(DAY * (days[:, None] + shift + np.arange(2.0)).ravel(), zone)
    edges = np.clip(midnights, grid.start, grid.end).reshape(-1, 2)
    check_size(np.ptp(edges, axis=1).sum() / grid.step * n_sensors, "the slots to replay", None)
    numbers = np.concatenate(
        [np.arange(grid.first_from(start), grid.first_from(end)) for start, end in edges]
    )
    starts = grid.start + numbers * grid.step
    return starts, from_wall(clock.local(starts) - shift * DAY, zone)[0] if shift else starts


def _first_to_last(is_active: Bools, dates: Ints) -> Ints:
    """Return the slots from each date's first active one to its last."""
    active = pd.Series(np.flatnonzero(is_active)).groupby(dates[is_active])
    runs = [np.arange(first, last + 1) for first, last in zip(active.min(), active.max(), strict=True)]
    return np.concatenate([np.zeros(0, int), *runs])


def _pool_days(recording: Recording, sites: Ints, instants: Floats, delay: float) -> PoolDays:
    holds = recording.holds
    sensors = np.arange(len(recording.roster))
    # NumPy orders complex numbers by their real part, and then by their imaginary part.
    latest = (
        np.searchsorted(
            holds.sensors + 1j * holds.starts, sensors[:, None] + 1j * (instants - delay), "right"
        )
        - 1
    )
    has_fix = (latest >= 0) & (holds.sensors[latest] == sensors[:, None])
    places = recording.places
    return PoolDays(
        sensors=recording.roster.sensors,
        sites=sites,
        fix_ages=np.where(has_fix, instants - holds.starts[latest], np.inf),
        fix_places=places.values[latest],
        place_columns=("lon", "lat") if places.crs.is_geographic else ("x", "y"),
        hold=recording.hold,
    )
