"""The ledger's file: its format, its refusals, and its survival."""

import gzip
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import csdsl
from csdsl.data.ledger import database, schema
from csdsl.data.ledger.book import Answer, Ledger, NewProbe, Slot
from tests.support.campaigns import HOME, answers, at

STORED = Path(__file__).with_name("stored_ledger_1.db.gz")
NOW = at("02 10:00")


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_only_its_user_can_read_it(folder):
    before = os.umask(0)
    try:
        folder.spec().next(NOW)
    finally:
        os.umask(before)
    assert folder.ledger.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in folder.path.iterdir() if path.suffix not in (".csv", ".cs")] == [
        "ledger.db"
    ]


def other_database(path):
    path.unlink()
    execute(path, "CREATE TABLE probes (id)")


def with_bad_page(path):
    ((page,),) = execute(path, "SELECT rootpage FROM sqlite_schema WHERE name = 'forgotten'")
    with path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("sensor,time\n"), "no csdsl ledger"),
        (lambda path: path.write_text(""), "no csdsl ledger"),
        (other_database, "no csdsl ledger"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "csdsl-ledger/99"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-7]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:80]), "damaged"),
        (with_bad_page, "damaged"),
        (lambda path: execute(path, "DROP TABLE probes"), "damaged"),
    ],
)
def test_what_is_no_sound_ledger_is_refused_untouched(folder, spoil, message):
    campaign = folder.spec(pool="availability = fixed(area)")
    table = answers(campaign.next(NOW))
    spoil(folder.ledger)
    spoilt = folder.ledger.read_bytes()
    calls = [lambda: campaign.next(at("02 11:00")), lambda: campaign.record(table), campaign.status]
    for call in [*calls, lambda: campaign.forget("s0")]:
        with pytest.raises(csdsl.CsdslError, match=message):
            call()
    assert folder.ledger.read_bytes() == spoilt


@pytest.fixture
def stored(folder):
    """A ledger of the first format: an answer, a blank, a breach and an open probe, and a forgotten owner's two."""
    folder.ledger.write_bytes(gzip.decompress(STORED.read_bytes()))
    return folder.spec(
        "cost per calendar week <= 5000; count per slot <= 2", f"{HOME}; pay 0.5 * n + answers"
    )


def check_stored(folder, campaign):
    status = campaign.status(folder.path / "log.csv")
    assert (status.probes, status.answered, status.open, status.breaches) == (6, 3, 1, 1)
    assert (status.cost, status.paid_to_forgotten, status.budgets[0].held) == (6, 2, 1)
    assert (
        "1,cars,drivera,drivera,2026-03-02T10:00:00+01:00,1.5,1.5,1,0,0,,11.5,45.01,7.0"
        in (folder.path / "log.csv").read_text()
    )
    assert [breach.rows for breach in folder.audit().breaches] == [[3]]
    assert [probe.id for probe in campaign.next(NOW).probes] == [1]
    assert [
        probe.sensor for probe in campaign.next(at("02 14:00"), online=["drivera", "driverb"]).probes
    ] == ["drivera"]
    assert campaign.record({"probe": [6], "value": [9], "site": ["s2"]}).answered == 1


def test_a_ledger_of_the_first_format_opens_whole(folder, stored):
    check_stored(folder, stored)


def test_an_older_ledger_is_migrated_by_a_write_and_only_as_a_whole(folder, stored, monkeypatch):
    before = folder.ledger.read_bytes()
    released = list(schema.MIGRATIONS)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, ["CREATE TABLE remarks (text)", "no statement"]])
    with pytest.raises(csdsl.CsdslError):
        stored.next(NOW)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, ["CREATE TABLE remarks (text)"]])
    assert stored.status().probes == 6 and folder.ledger.read_bytes() == before
    check_stored(folder, stored)
    assert execute(folder.ledger, "PRAGMA user_version") == [(len(released) + 1,)]


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_what_was_learned_can_run_no_code_and_is_learned_again_if_spoilt(folder):
    campaign = folder.spec()
    campaign.next(NOW)
    twin = folder.model.campaign(shutil.copy(folder.ledger, folder.path / "twin.db"))
    with database.writing(str(folder.ledger)) as connection:
        ledger = Ledger(connection, "")
        for name, key, _ in ledger.all_learned():
            ledger.store_learned(name, key, pickle.dumps(Payload(folder.path / "made")))
    assert campaign.next(at("02 11:00")) == twin.next(at("02 11:00")) and not (folder.path / "made").exists()


@pytest.mark.parametrize("seed", range(3))
def test_tallies_stay_the_sums_of_the_probes(seed):
    generator = np.random.default_rng(seed)
    with closing(database.in_memory()) as connection:
        for slot in range(15):
            ledger = Ledger(connection, "")
            names = generator.choice(list("abcd"), 3).tolist()
            probes = [NewProbe("p", name, name, 0.5, generator.random(), 0, 1, None) for name in names]
            ledger.commit_slot(Slot(slot, slot + 1, 1), probes)
            probe = int(generator.integers(1, 3 * slot + 4))
            ledger.store_answers({probe: Answer(int(generator.integers(2)), 0)})
            ledger.store_pay([(generator.random(), 0, probe)])
            if slot == 9:
                ledger.forget("b")
            for since in (0, slot // 4 * 4):
                rows = ledger.probes(since)
                rows = rows.assign(
                    probes=1, unanswered=rows["answered"] == 0, cost=rows["price"] + rows["held"]
                )
                columns = ["probes", "answered", "unanswered", "cost"]
                expected = rows.groupby("sensor")[columns].sum().to_numpy(float)
                assert np.allclose(ledger.tally(since).sort_values("sensor")[columns], expected)
            ledger.drop_unread_tallies()
        assert connection.execute("SELECT count(*) FROM tally_starts").fetchone() == (2,)


def test_threads_share_a_ledger(folder):
    campaign = folder.spec()
    with ThreadPoolExecutor(4) as pool:
        slots = list(pool.map(lambda _: (campaign.next(NOW), folder.audit().probes), range(4)))
    assert slots == [slots[0]] * 4 and len(folder.probes()) == 2


def test_a_ledger_that_is_held_for_too_long_is_busy(folder, monkeypatch):
    campaign = folder.spec()
    campaign.next(NOW)
    monkeypatch.setattr(database, "_WAIT_SECONDS", 0.01)
    with closing(sqlite3.connect(folder.ledger)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(csdsl.CsdslError, match="has held"):
            campaign.status()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks its victims")
@pytest.mark.parametrize("ordeal", ["kills", "full_disk"])
def test_nothing_is_lost_repeated_or_overspent(tmp_path, ordeal):
    """The ordeal has a process of its own, since forking one with threads is not safe."""
    root = Path(__file__).resolve().parents[3]
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.ordeals", ordeal, str(tmp_path)],
        cwd=root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
