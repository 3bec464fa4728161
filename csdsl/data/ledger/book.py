"""What a campaign reads from its ledger and writes to it. Every id and answer is bound as a value."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from csdsl.data.tables.cells import Texts
from csdsl.runtime.arrays import Bools

ALL_TIME = -1e18  # a Unix time before any probe
PLACE_COLUMNS = ["site", "lat", "lon", "x", "y"]

_WHO = {"pool": object, "sensor": object, "owner": object}
_PROBE_TYPES = {
    "id": int,
    "time": float,
    **_WHO,
    **dict.fromkeys(
        ["price", "quoted", "held", "pay", "chance", "bits", "answered", "breach", "value"], float
    ),
    "site": object,
    **dict.fromkeys(PLACE_COLUMNS[1:], float),
}
_SELECT_PROBES = """
    SELECT probes.id, time, pool, sensors.sensor, owner, price, quoted, held, pay, chance, bits, answered, breach,
        value, site, lat, lon, x, y
    FROM probes CROSS JOIN sensors ON sensors.id = probes.sensor
"""
_TALLY_TYPES = {**_WHO, "probes": int, "answered": int, "unanswered": int, "cost": float}
_IDS_PER_QUERY = 500  # Old versions of SQLite bind at most 999 values.


class Slot(NamedTuple):
    """A committed slot, which lasts in [start, until)."""

    start: float
    until: float
    duty: float  # the mean chance that a sensor would give a reading


class NewProbe(NamedTuple):
    """A probe to commit. `schema` explains its numbers."""

    pool: str
    sensor: str
    owner: str
    price: float
    quoted: float
    pay: float
    chance: float
    bits: float | None


class Answer(NamedTuple):
    """What came back for one probe."""

    answered: int
    breach: int
    value: float | None = None
    site: str | None = None
    lat: float | None = None
    lon: float | None = None
    x: float | None = None
    y: float | None = None


class Ledger:
    """An open ledger, within one transaction. Probes come as data frames, with the columns that `schema` explains."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._tallies_read: set[float] = set()

    # Slots

    def slot_before(self, time: float = np.inf) -> Slot | None:
        """Return the latest slot that starts at or before this time."""
        row = self._one("SELECT * FROM slots WHERE start <= ? ORDER BY start DESC LIMIT 1", time)
        return Slot(*row) if row else None

    def slots_since(self, time: float) -> list[Slot]:
        """Return the slots that start from this time on, in order."""
        return [Slot(*row) for row in self._all("SELECT * FROM slots WHERE start >= ? ORDER BY start", time)]

    def commit_slot(self, slot: Slot, probes: Sequence[NewProbe]) -> None:
        """Add a slot with its probes, which are open."""
        self._connection.execute("INSERT INTO slots VALUES (?, ?, ?)", slot)
        rows = [{"time": slot.start, **probe._asdict()} for probe in probes]
        self._connection.executemany(
            "INSERT OR IGNORE INTO sensors VALUES (NULL, :pool, :sensor, :owner)", rows
        )
        self._connection.executemany(
            """INSERT INTO probes (time, sensor, price, quoted, held, pay, chance, bits)
            SELECT :time, id, :price, :quoted, :quoted, :pay, :chance, :bits
            FROM sensors WHERE pool = :pool AND sensor = :sensor AND owner = :owner""",
            rows,
        )

    # Probes

    def pools(self) -> list[str]:
        """Return the names of the pools that have been probed."""
        return [pool for (pool,) in self._all("SELECT DISTINCT pool FROM sensors")]

    def probes(self, since: float = ALL_TIME, until: float = np.inf) -> pd.DataFrame:
        """Return the probes of the time [since, until), in the order in which they were committed."""
        query = f"{_SELECT_PROBES} WHERE time >= ? AND time < ? ORDER BY time, probes.id"
        return _frame(self._all(query, since, until), _PROBE_TYPES)

    def latest_probes(self, count: int) -> pd.DataFrame:
        """Return at most so many of the latest probes, in the same order."""
        return _frame(
            self._all(f"{_SELECT_PROBES} ORDER BY probes.id DESC LIMIT ?", count)[::-1], _PROBE_TYPES
        )

    def probes_with_ids(self, ids: Sequence[int]) -> pd.DataFrame:
        """Return the probes that have these distinct ids, as far as there are any."""
        rows = []
        for start in range(0, len(ids), _IDS_PER_QUERY):
            part = ids[start : start + _IDS_PER_QUERY]
            rows += self._all(f"{_SELECT_PROBES} WHERE probes.id IN ({', '.join('?' * len(part))})", *part)
        return _frame(rows, _PROBE_TYPES)

    def store_answers(self, answers: dict[int, Answer]) -> None:
        """Store what came back, by the probes' ids."""
        self._connection.executemany(
            """UPDATE probes SET answered = ?, breach = ?, value = ?, site = ?, lat = ?, lon = ?, x = ?, y = ?
            WHERE id = ?""",
            [(*answer, probe) for probe, answer in answers.items()],
        )

    def store_pay(self, rows: Iterable[tuple[float, float, int]]) -> None:
        """Store the `held` and the `pay` of the probes whose ids follow them."""
        self._connection.executemany("UPDATE probes SET held = ?, pay = ? WHERE id = ?", rows)

    # Tallies

    def tally(self, since: float) -> pd.DataFrame:
        """Return each sensor's sums from this time on. `cost` takes all open probes to be answered.

        Only the first call with a time reads the probes. From then on, the ledger keeps those sums up to date.
        """
        self._tallies_read.add(since)
        if self._connection.execute("INSERT OR IGNORE INTO tally_starts VALUES (?)", [since]).rowcount:
            self._all(
                """INSERT INTO tallies
                SELECT ?1, sensor, count(*), sum(answered IS 1), sum(answered IS 0), total(price + held)
                FROM probes WHERE time >= ?1 GROUP BY sensor""",
                since,
            )
        query = """SELECT pool, sensors.sensor, owner, probes, answered, unanswered, cost
            FROM tallies CROSS JOIN sensors ON sensors.id = tallies.sensor WHERE since = ?"""
        return _frame(self._all(query, since), _TALLY_TYPES)

    def drop_unread_tallies(self) -> None:
        """Stop keeping the sums that this transaction has not asked for, such as those of past periods."""
        for (since,) in self._all("SELECT since FROM tally_starts"):
            if since not in self._tallies_read:
                self._all("DELETE FROM tally_starts WHERE since = ?", since)
                self._all("DELETE FROM tallies WHERE since = ?", since)

    # What was learned

    def learned(self, name: str, key: str) -> bytes | None:
        """Return what was stored under this name, if it was for this key and is still whole."""
        row = self._one("SELECT checksum, content FROM learned WHERE name = ? AND key = ?", name, key)
        return row[1] if row and zlib.crc32(row[1]) == row[0] else None

    def store_learned(self, name: str, key: str, content: bytes) -> None:
        """Store something under a name, in place of whatever has that name."""
        self._all(
            "INSERT OR REPLACE INTO learned VALUES (?, ?, ?, ?)", name, key, zlib.crc32(content), content
        )

    def drop_learned(self, prefix: str = "") -> None:
        """Drop everything whose name starts so."""
        self._all("DELETE FROM learned WHERE substr(name, 1, length(?1)) = ?1", prefix)

    def all_learned(self) -> list[tuple[str, str, bytes]]:
        """Return all that `store_learned` has been given."""
        return self._all("SELECT name, key, content FROM learned")

    # Forgetting

    def account(self, owner: str) -> tuple[int, float]:
        """Return how often an owner was probed, and their pay."""
        query = (
            "SELECT count(*), total(pay) FROM probes WHERE sensor IN (SELECT id FROM sensors WHERE owner = ?)"
        )
        return self._all(query, owner)[0]

    def is_forgotten(self, owners: Texts | list[str]) -> Bools:
        """Mark the owners who have been forgotten."""
        digests = {digest for (digest,) in self._all("SELECT digest FROM forgotten")}
        if not digests:
            return np.zeros(len(owners), bool)
        return np.array([digest in digests for digest in self._digests(owners)], bool)

    def forget(self, owner: str) -> None:
        """Erase an owner's ids, positions and readings, and all that was learned. Their probes keep time and cost."""
        self._all("INSERT OR IGNORE INTO forgotten VALUES (?)", *self._digests([owner]))
        self._all(
            "INSERT OR IGNORE INTO sensors SELECT NULL, pool, '', '' FROM sensors WHERE owner = ?", owner
        )
        # An open probe can get no answer now, so its held pay goes back to the budgets.
        self._all(
            """UPDATE probes SET
                sensor = (
                    SELECT nobody.id FROM sensors AS nobody JOIN sensors AS own USING (pool)
                    WHERE own.id = probes.sensor AND nobody.owner = ''
                ),
                answered = coalesce(answered, 0), held = pay, chance = 0, bits = NULL,
                value = NULL, site = NULL, lat = NULL, lon = NULL, x = NULL, y = NULL
            WHERE sensor IN (SELECT id FROM sensors WHERE owner = ?)""",
            owner,
        )
        self._all("DELETE FROM sensors WHERE owner = ?", owner)
        self._tallies_read.clear()
        self.drop_unread_tallies()
        self.drop_learned()

    def _digests(self, owners: Iterable[str]) -> list[bytes]:
        ((salt,),) = self._all("SELECT value FROM salt")
        return [hashlib.sha256(salt + owner.encode()).digest() for owner in owners]

    def _all(self, query: str, *values: object) -> list:
        return self._connection.execute(query, values).fetchall()

    def _one(self, query: str, *values: object) -> tuple | None:
        return next(iter(self._all(query, *values)), None)


def _frame(rows: list[tuple], types: dict[str, type]) -> pd.DataFrame:
    """Return the rows with these columns. NULL is NaN among numbers, and None among texts."""
    cells = np.array(rows, object).reshape(len(rows), len(types))
    # pandas would turn a bare array of texts into its own type, which is slow for so few.
    columns: dict[str, object] = {
        name: pd.Series(column, dtype=object) if dtype is object else column.astype(dtype)
        for (name, dtype), column in zip(types.items(), cells.T, strict=True)
    }
    return pd.DataFrame(columns, copy=False)
