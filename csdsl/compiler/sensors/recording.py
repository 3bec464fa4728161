"""A pool's GPS fixes, set against the model's sites and days. The arithmetic is in `core.mobility`."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from csdsl.compiler.sensors.day_grid import DayGrid
from csdsl.compiler.sensors.schedule import join_guard
from csdsl.compiler.sensors.zones import is_private, is_private_place
from csdsl.core.mobility.between_fixes import locate_on_paths
from csdsl.core.mobility.counts import VisitCounts
from csdsl.core.mobility.holds import Holds
from csdsl.core.mobility.recorded import RecordedTime
from csdsl.data.fixes import Fixes
from csdsl.data.formats.size_limits import check_size
from csdsl.data.geo.coordinates import Coordinates, signed_longitudes
from csdsl.data.pools.roster import Roster
from csdsl.data.tables.table import Table
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import error
from csdsl.language.catalog.units import HOUR, MINUTE
from csdsl.language.ir import Pool
from csdsl.runtime.arrays import Floats, Ints, chunks
from csdsl.runtime.threads import thread_map

_LATEST_DAYS = 91  # Habits that are older say little, and would only take time.
# A log is sparse if a sensor's usual gap between fixes is within these limits, and is over so many holds.
_SPARSE_GAPS = (30 * MINUTE, 20 * HOUR)
_SPARSE_HOLDS = 2
_SAMPLED_GAPS = 100_000
# Most gaps of a log of answers span several probes, so a low quantile of them is taken for the time between probes.
_PERIOD_QUANTILE = 1 / 3
_LEAST_UNANSWERED = (
    0.05  # With this share of rows that have no position, a sparse log lists unanswered probes too.
)
_LEAST_ON_TIME = 0.8  # the share of instants at which a sparse log must show its sensors, to be replayed
_FIXES_PER_CHUNK = 1 << 21


class Recording:
    """Fixes that are sorted by sensor and then by time. Private ones have already lost their positions."""

    def __init__(
        self, workspace: Workspace, roster: Roster, table: Table, fixes: Fixes, sensors: Ints
    ) -> None:
        """`fixes` are rows of `table`, and `sensors` has the number of each one's sensor in the `roster`."""
        call = roster.pool.availability
        assert call is not None
        self.workspace = workspace
        self.roster = roster
        self.table = table
        self.grid = DayGrid(workspace.clock)
        self._call = call
        self.places = fixes.places
        self._fixes = fixes
        self._sensors = sensors
        self.hold = call.number("hold")
        self._n_blank = int((~fixes.places.known & ~table.hidden[fixes.rows]).sum())
        if self._n_blank:
            table.notes.add(f"{table.name}: {self._n_blank:,} rows have no position.")

    @classmethod
    def of(cls, workspace: Workspace, pool: Pool) -> "Recording":
        """Read the pool's own traces."""
        assert pool.availability is not None
        roster = workspace.roster(pool.name)
        table = roster.table.filled()
        fixes = workspace.fixes(pool.availability.arguments["table"])
        return cls(workspace, roster, table, fixes, roster.sensor_of[fixes.rows])

    @cached_property
    def holds(self) -> Holds:
        """What each sensor held when. A site in its owner's private zone counts as none."""
        sites = self._snapped(self._sensors, self.places)
        if self.places.known.any() and (sites == -1).all():
            self._refuse_no_site()
        return Holds.from_fixes(
            self._sensors,
            np.maximum(sites, -1),
            self._fixes.times,
            longest=self.hold,
            n_sensors=len(self.roster),
            n_sites=len(self.workspace.sites),
        )

    @cached_property
    def all_recorded(self) -> RecordedTime:
        """The days that the fixes span."""
        return RecordedTime.of(
            self._sensors, self.grid.day_times(self._fixes.times), self.hold, self.grid.n_bins
        )

    @cached_property
    def recorded(self) -> RecordedTime:
        """Those of the days that are used."""
        return self.all_recorded.latest(_LATEST_DAYS)

    @property
    def is_sparse(self) -> bool:
        """Whether the fixes are single probes, hours apart, and no track."""
        if not len(self._gaps):
            return False
        shortest, longest = _SPARSE_GAPS
        usual = np.median(self._gaps)
        return bool(shortest <= usual <= longest and usual > _SPARSE_HOLDS * self.hold)

    def visits(self) -> VisitCounts:
        """Count where each sensor was in each bin of each recorded day."""
        starts = self.grid.day_times(self.holds.starts)
        holds = replace(self.holds, starts=starts, ends=starts + (self.holds.ends - self.holds.starts))
        check_size(holds.n_sensors * self.recorded.shares.size, "the recorded days", self.table.span)
        if not self.is_sparse:
            return VisitCounts.of_holds(holds, self.recorded, join_guard(self.table))
        lists_unanswered = self._n_blank >= _LEAST_UNANSWERED * len(starts)
        period = float(np.quantile(self._gaps, _PERIOD_QUANTILE))
        return VisitCounts.of_probes(holds, self.recorded, period, lists_unanswered)

    def shows_sensors_at(self, instants: Floats) -> bool:
        """Tell whether the fixes show where sensors were at these Unix times. A sparse log does if it is on time."""
        if not self.is_sparse:
            return True
        holds = self.holds
        sites = np.zeros(len(holds.sites), int)
        counts = []
        for longest in (self.hold, float(np.median(self._gaps))):
            lasting = Holds.from_fixes(
                holds.sensors, sites, holds.starts, longest=longest, n_sensors=holds.n_sensors, n_sites=1
            )
            counts.append(np.count_nonzero(lasting.sites_at(instants) == 0))
        held, spanned = counts
        return bool(held > _LEAST_ON_TIME * spanned)

    def sites_held(self, instants: Floats) -> Ints:
        """Return (sensors, *instants.shape): the site of each sensor's last fix at these Unix times, or -1."""
        check_size(instants.size * len(self.roster), "the recorded days", self.table.span)
        return self.holds.sites_at(instants, join_guard(self.table))

    def sites_passed(self, instants: Floats) -> Ints:
        """Return what `sites_held` does, for sensors that move in a straight line from fix to fix."""
        check_size(instants.size * len(self.roster), "the readings of the recorded days", self.table.span)
        distinct, positions = np.unique(np.nan_to_num(instants.ravel(), nan=-np.inf), return_inverse=True)
        sites = np.full((len(self.roster), len(distinct)), -1, np.int32)

        def fill(chunk: slice) -> tuple[bool, bool]:
            rows = slice(chunk.start, chunk.stop + 1)  # The last fix leads to the first of the next chunk.
            sensors = self._sensors[rows]
            places = Coordinates(self.places.values[rows], self.places.crs)
            points = locate_on_paths(sensors, self._fixes.times[rows], places.known, distinct, self.hold)
            found = self._snapped_between(
                sensors[points.fixes], _between(places, points.fixes, points.shares)
            )
            sites[sensors[points.fixes], points.instants] = np.maximum(found, -1)
            return len(found) > 0, bool((found != -1).any())

        self.workspace.terms(self.roster.pool.name)  # Read before the threads need them.
        any_point, any_site = np.any(
            thread_map(fill, chunks(len(self._sensors), 1, _FIXES_PER_CHUNK)), axis=0
        )
        if any_point and not any_site:
            self._refuse_no_site()
        return sites[:, positions].reshape(len(sites), *instants.shape)

    @cached_property
    def _gaps(self) -> Floats:
        """A sample of the times from a sensor's fix to its next."""
        n_steps = len(self._sensors) - 1
        steps = (
            np.arange(n_steps)
            if n_steps <= _SAMPLED_GAPS
            else np.random.default_rng(0).choice(n_steps, _SAMPLED_GAPS)
        )
        gaps = self._fixes.times[steps + 1] - self._fixes.times[steps]
        return gaps[(self._sensors[steps + 1] == self._sensors[steps]) & (gaps > 0)]

    def _snapped(self, sensors: Ints, places: Coordinates) -> Ints:
        """Return each place's site: -1 if none is within `snap`, and -2 if that one is private to the sensor."""
        sites = self.workspace.sites.nearest(places, self._call.span, self._call.number("snap"))
        sites[is_private(self.workspace, self.roster, sensors, sites) & (sites >= 0)] = -2
        return sites

    def _snapped_between(self, sensors: Ints, places: Coordinates) -> Ints:
        """Return what `_snapped` does, for places between fixes. A line between two may cut through a zone."""
        if not len(sensors):
            return np.zeros(0, int)
        sites = self._snapped(sensors, places)
        sites[is_private_place(self.workspace, self.roster, sensors, places)] = -2
        return sites

    def _refuse_no_site(self) -> None:
        message = f"no fix of {self.table.name} is within `snap` of a site"
        hint = "Widen `snap`, or check that the traces and the sites cover the same place."
        raise error("too-little-data", message, hint, self._call.span)


def _between(places: Coordinates, fixes: Ints, shares: Floats) -> Coordinates:
    """Return the places that lie these shares of the way from some fixes to the next."""
    starts = places.values[fixes]
    steps = places.values[np.where(shares > 0, fixes + 1, fixes)] - starts
    if places.crs.is_geographic:
        steps[:, 0] = signed_longitudes(steps[:, 0])  # the short way across the date line
    return Coordinates(starts + shares[:, None] * steps, places.crs)
