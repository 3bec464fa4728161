"""The two reasons for which a recorded position is private: lack of consent, and a private zone."""

from collections.abc import Callable

import numpy as np

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import METRES_PER_DEGREE
from csdsl.data.pools.contracts import read_terms
from csdsl.data.pools.terms import Term
from csdsl.data.store import Store
from csdsl.data.tables.cells import Labels
from csdsl.language.ir import Circle, Consent, Pool, Region, Spec
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks

_ROUNDING = 1e-9  # degrees

# Returns each row's Unix time, or NaN. It is called only if the terms have dates.
ReadTimes = Callable[[], Floats]


def pools_with_contracts(spec: Spec) -> list[Pool]:
    """Return the pools that some contract is for. Only their owners have private positions."""
    names = {contract.pool for contract in spec.contracts}
    return [pool for pool in spec.pools.values() if pool.name in names]


def lacks_consent(store: Store, pool: Pool, owners: Labels, read_times: ReadTimes | None = None) -> Bools:
    """Mark the rows whose owner is not known to consent in the model's time. `owners` gives the owner of each row.

    Rows that are probes have `read_times`, and must also have had consent then.
    """
    terms = read_terms(store, pool, owners.names, only=Consent)
    lacking = terms.unwilling[owners.codes]
    if terms.records is None or read_times is None:
        return lacking
    times = np.nan_to_num(read_times(), nan=terms.time_in_question[0])
    return lacking | terms.record_unwilling[terms.record_at(owners.codes, times)]


def in_private_zone(
    store: Store,
    pool: Pool,
    owners: Labels,
    read_places: Callable[[], Coordinates],
    read_times: ReadTimes | None = None,
) -> Bools:
    """Mark the rows whose place lies in a zone of their owner.

    A zone that may apply does, and a zone that is blank covers everything. The places are read only if
    there is a zone, since the rows need no coordinates otherwise. A dated zone also hides what came before it,
    and all rows if they have no times.
    """
    private = np.zeros(len(owners.codes), dtype=bool)
    zones = read_terms(store, pool, owners.names, only=Circle | Region).clauses
    if not zones:
        return private
    places = read_places().in_degrees()
    times = read_times() if read_times and zones[0].dates else np.array(np.nan)
    for zone in zones:
        inside = _in_zone(zone, owners.codes, places)
        private |= inside if zone.dates is None else inside & zone.not_over(owners.codes, times)
    return private


def _in_zone(zone: Term, owners: Ints, places: Coordinates) -> Bools:
    applies = zone.binds | zone.match_unknown
    # Only places within this band of latitudes need an exact test. An arc is less than twice its chord.
    latitudes = zone.centres().values[:, 1]
    reach = np.inf if zone.area is not None else 2 * zone.values["radius"] / METRES_PER_DEGREE + _ROUNDING
    south, north = latitudes - reach, latitudes + reach
    private = np.empty(len(owners), dtype=bool)
    covers_all = applies & zone.blank
    for part in chunks(len(owners), 1):
        own = owners[part]
        latitude = places.values[part, 1]
        near = np.flatnonzero(applies[own] & (latitude >= south[own]) & (latitude <= north[own]))
        private[part] = covers_all[own]
        private[part][near] |= zone.inside(own[near], places[part][near])
    return private
