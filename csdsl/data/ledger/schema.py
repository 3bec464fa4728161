"""The tables of the format `csdsl-ledger/N`, where N is the number of migrations that a file has had.

A migration is never edited once it is released. A change of the tables is a new one at the end, with a stored
ledger of the version before it among the tests. Times are Unix seconds.
"""

import sqlite3
from collections.abc import Sequence

# In the file's header, it tells a ledger from other databases.
APPLICATION_ID = int.from_bytes(b"csdl", "big")

_FIRST_VERSION = (
    # A committed slot, even one without probes. `duty` is the mean chance that a sensor would give a reading.
    "CREATE TABLE slots (start REAL PRIMARY KEY, until REAL NOT NULL, duty REAL NOT NULL) WITHOUT ROWID",
    # In each pool, one row with an empty sensor and owner stands for all who were forgotten.
    """CREATE TABLE sensors (
        id INTEGER PRIMARY KEY, pool TEXT NOT NULL, sensor TEXT NOT NULL, owner TEXT NOT NULL,
        UNIQUE (pool, sensor, owner)
    )""",
    """CREATE TABLE probes (
        id INTEGER PRIMARY KEY,
        time REAL NOT NULL,
        sensor INTEGER NOT NULL REFERENCES sensors,
        price REAL NOT NULL,  -- the pool's `cost`
        quoted REAL NOT NULL,  -- what the probe added to its owner's pay as it was planned
        held REAL NOT NULL,  -- what it adds if all open probes are answered
        pay REAL NOT NULL,  -- what it adds by the answers so far
        chance REAL NOT NULL,  -- of a reading, by the forecast before any answers were learned from
        bits REAL,  -- of location uncertainty, if some contract asks for it
        answered INTEGER,  -- 1, 0, or NULL while the probe is open
        breach INTEGER NOT NULL DEFAULT 0,  -- 1 if a position in a private zone came back
        value REAL, site TEXT, lat REAL, lon REAL, x REAL, y REAL
    )""",
    "CREATE INDEX probes_by_time ON probes (time)",
    # Salted digests of the ids of forgotten owners, so that they are never asked again.
    "CREATE TABLE forgotten (digest BLOB PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE salt (value BLOB NOT NULL)",
    "INSERT INTO salt VALUES (randomblob(16))",
    # The tables below only save time. Any of their rows may be dropped.
    "CREATE TABLE learned (name TEXT PRIMARY KEY, key TEXT NOT NULL, checksum INTEGER NOT NULL, content BLOB NOT NULL)",
    # Each sensor's sums over the probes from some times on, which the triggers keep true.
    "CREATE TABLE tally_starts (since REAL PRIMARY KEY) WITHOUT ROWID",
    """CREATE TABLE tallies (
        since REAL NOT NULL, sensor INTEGER NOT NULL,
        probes INTEGER NOT NULL, answered INTEGER NOT NULL, unanswered INTEGER NOT NULL, cost REAL NOT NULL,
        PRIMARY KEY (since, sensor)
    ) WITHOUT ROWID""",
    """CREATE TRIGGER tally_new_probe AFTER INSERT ON probes BEGIN
        INSERT INTO tallies
        SELECT since, new.sensor, 1, new.answered IS 1, new.answered IS 0, new.price + new.held
        FROM tally_starts WHERE since <= new.time
        ON CONFLICT (since, sensor) DO UPDATE SET
            probes = probes + 1,
            answered = answered + excluded.answered,
            unanswered = unanswered + excluded.unanswered,
            cost = cost + excluded.cost;
    END""",
    """CREATE TRIGGER tally_changed_probe AFTER UPDATE OF answered, held ON probes BEGIN
        UPDATE tallies SET
            answered = answered + (new.answered IS 1) - (old.answered IS 1),
            unanswered = unanswered + (new.answered IS 0) - (old.answered IS 0),
            cost = cost + (new.held - old.held)
        WHERE sensor = new.sensor AND since IN (SELECT since FROM tally_starts WHERE since <= new.time);
    END""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
MIGRATIONS: list[Sequence[str]] = [_FIRST_VERSION]


def format_name(version: int | None = None) -> str:
    """Return the name of a version of the format, by default the latest."""
    return f"csdsl-ledger/{version or len(MIGRATIONS)}"


def version_of(connection: sqlite3.Connection) -> int:
    """Return the version of a database's format, which is 0 for an empty one."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Bring a ledger up to the latest version, within the caller's transaction."""
    for version in range(version_of(connection), len(MIGRATIONS)):
        for statement in MIGRATIONS[version]:
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {version + 1}")
