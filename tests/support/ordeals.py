"""Campaigns whose processes race, are killed or run out of disk: python -m tests.support.ordeals ORDEAL FOLDER."""

import json
import os
import resource
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import csdsl
from csdsl.data.ledger import database
from tests.support.campaigns import Folder, at

N_ROUNDS = 110
REFUSED = 3  # the exit code of a child whose call raised csdsl's own error
BUDGET = 40


def new_campaign(folder):
    terms = "at least 2 h between probes; pay 0.5 * n + answers"
    return folder.spec(
        f"cost per calendar day <= {BUDGET}", terms, "availability = fixed(area)", "step = 1 h; slots = 1"
    )


def fork(work, shown):
    """Run `work` in a child, which writes what it returns to the file `shown`, as a command would print it."""
    if child := os.fork():
        return child
    code = 0
    try:
        line = json.dumps(work()) + "\n"
        os.write(os.open(shown, os.O_WRONLY | os.O_APPEND | os.O_CREAT), line.encode())
    except csdsl.CsdslError as failure:
        code = REFUSED if failure.diagnostics[0].code in ("bad-output", "slot-passed") else 1
        if code == 1:
            traceback.print_exc()
    except BaseException:
        traceback.print_exc()
        code = 1
    os._exit(code)


def die_within_commit(after_statements):
    """Have this process killed amid its writes, with some of them already in the file."""
    connect = database._connect

    def fragile(path):
        connection = connect(path)
        connection.execute("PRAGMA cache_size = 1")
        connection.execute("PRAGMA cache_spill = 1")
        writes = []

        def count(statement):
            writes.extend(
                [statement] if statement.lstrip().startswith(("INSERT", "UPDATE", "COMMIT")) else []
            )
            if len(writes) > after_statements:
                os.kill(os.getpid(), signal.SIGKILL)

        connection.set_trace_callback(count)
        return connection

    database._connect = fragile


def answer_rows(ids):
    return {"probe": ids, "value": [None if probe % 4 == 0 else 10 + probe % 3 for probe in ids]}


def kills(path):
    """In each round two `next` and a `record` race. Two of the three are killed, by the clock or amid their writes."""
    folder = Folder(path)
    campaign = new_campaign(folder)
    generator = np.random.default_rng(0)
    warm = folder.model.campaign(path / "warm.db")
    for hour in (22, 23):
        started = time.perf_counter()
        warm.record(answer_rows([probe.id for probe in warm.next(at(f"02 {hour}:00")).probes]))
        usual_seconds = time.perf_counter() - started

    shown = path / "shown.jsonl"
    shown.touch()
    n_killed = 0
    for now in pd.date_range(at("02 00:00"), periods=N_ROUNDS, freq="h"):
        slots = [line for line in map(json.loads, shown.read_text().splitlines()) if "slot" in line]
        ids = sorted({probe["id"] for slot in slots[-4:] for probe in slot["probes"]})

        def ask(now=now):
            return campaign.next(now).to_dict()

        def record(ids=ids):
            return {"recorded": ids if ids and campaign.record(answer_rows(ids)) else []}

        survivor, by_clock, by_writes = generator.permutation([ask, ask, record])
        n_statements = generator.integers(12)
        children = [
            fork(by_clock, shown),
            fork(survivor, shown),
            fork(lambda work=by_writes, count=n_statements: die_within_commit(count) or work(), shown),
        ]
        time.sleep(generator.uniform(0, 1.5 * usual_seconds))
        os.kill(children[0], signal.SIGKILL)
        codes = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children]
        assert codes[1] == 0 and set(codes) <= {0, -signal.SIGKILL}, codes
        n_killed += codes.count(-signal.SIGKILL)
    assert n_killed > N_ROUNDS / 2
    check(folder, campaign, shown)


def full_disk(path):
    """No file may grow past a limit, which rises until the call succeeds. Every refusal must leave the ledger whole."""
    folder = Folder(path)
    campaign = new_campaign(folder)
    shown = path / "shown.jsonl"

    def limited(work, size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        result = work()
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        return result

    folder.model.campaign(path / "warm.db").next(at("02 23:00"))
    steps = [
        lambda: campaign.next(at("02 22:00")).to_dict(),
        lambda: campaign.record(answer_rows([1, 2, 3, 4])) and {"recorded": [1, 2, 3, 4]},
        lambda: campaign.next(at("02 23:00")).to_dict(),
    ]
    for step in steps:
        before = campaign.status()
        for size in range(0, 200_000, 7_001):
            child = fork(lambda step=step, size=size: limited(step, size), shown)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code == 0:
                break
            assert code == REFUSED and campaign.status() == before, (size, code)
        assert code == 0 and size > 0
    check(folder, campaign, shown)


def check(folder, campaign, shown):
    """All that a caller was shown is in the ledger once, and the ledger keeps every limit."""
    status = campaign.status()
    with closing(sqlite3.connect(folder.ledger)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    stored = folder.probes().set_index("id")
    assert status.probes == len(stored) > 0 and not stored.duplicated(["time", "name"]).any()
    for line in map(json.loads, shown.read_text().splitlines()):
        if "slot" in line:
            of_slot = stored[stored["time"] == pd.Timestamp(line["slot"]).timestamp()]
            assert {probe["id"]: probe["sensor"] for probe in line["probes"]} == of_slot["name"].to_dict()
        else:
            expected = np.array(answer_rows(line["recorded"])["value"], float)
            assert np.array_equal(stored["value"][line["recorded"]].astype(float), expected, equal_nan=True)
            assert stored["answered"][line["recorded"]].notna().all()
    days = (stored["time"] - at("02 00:00").timestamp()) // 86_400
    assert (0.5 + (stored["answered"] != 0)).groupby(days).sum().max() <= BUDGET
    assert folder.audit().ok


if __name__ == "__main__":
    {"kills": kills, "full_disk": full_disk}[sys.argv[1]](Path(sys.argv[2]))
