"""Processor time to audit made-up logs, beside the time pandas takes to read one and parse its times.

python examples/benchmarks/audit.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import csdsl

OWNERS, ROWS, RUNS = 10_000, 1_000_000, 5
SPEC = """
time { zone = "America/Chicago" }
sensors cars { owners = table("owners.csv") }
contract everyone for cars {
  only if owner.consent == "yes"
  at most owner.cap probes per 1 h
  at most 100 probes per calendar month
  at least 20 min between probes
  only during 07:00 .. 19:00
  never within 500 m of point(owner.home_lat, owner.home_lon)
  pay owner.rate * n + 0.01 * n^2 per calendar month
}
"""
LAYOUTS = {"with offsets": "%Y-%m-%dT%H:%M:%S-06:00", "local": "%Y-%m-%d %H:%M:%S"}
# The first hour of each day's ten probes, the seconds between them, and their degrees from home.
LOGS = {
    "clean": (8, 3600, 0.02),
    "every row breaks one clause": (8, 3600, 0),
    "every row breaks four": (0, 300, 0),
}


def write_data(folder, rows, layout, kind):
    """The rows are shuffled."""
    hour, gap, away = LOGS[kind]
    generator = np.random.default_rng(0)
    ids = np.array([f"u{number:05}" for number in range(OWNERS)])
    lat, lon = (generator.uniform(0, 0.3, (OWNERS, 2)) + np.array([30, -98])).round(5).T
    owners = {"owner": ids, "consent": "yes", "cap": 2, "rate": 0.5, "home_lat": lat, "home_lon": lon}
    pd.DataFrame(owners).to_csv(folder / "owners.csv", index=False)
    turn, owner = np.divmod(generator.permutation(rows), OWNERS)
    seconds = turn // 10 * 86_400 + 3600 * hour + turn % 10 * gap
    times = pd.Timestamp("2026-02-02") + pd.to_timedelta(seconds + generator.integers(300, size=rows), "s")
    log = {
        "owner": ids[owner],
        "time": times.strftime(layout),
        "lat": (lat[owner] + away + generator.uniform(0, 1e-3, rows)).round(5),
        "lon": lon[owner],
        "value": generator.normal(50, 10, rows).round(1),
    }
    pd.DataFrame(log).to_csv(folder / "log.csv", index=False)


def best(work):
    seconds = []
    for _ in range(RUNS):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def measure(folder, rows, layout, kind):
    write_data(folder, rows, layout, kind)
    reading, _ = best(lambda: pd.to_datetime(pd.read_csv(folder / "log.csv")["time"], format="ISO8601"))
    auditing, audit = best(lambda: csdsl.load(folder / "terms.cs").validate(folder / "log.csv"))
    assert audit.probes == rows and audit.ok == (kind == "clean")
    return reading, auditing, len(audit.breaches)


def main():
    print("| Times | Log | Breaches | pandas, s | Audit, s | Ratio | Against a tenth of the rows |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "terms.cs").write_text(SPEC)
        for label, layout in LAYOUTS.items():
            for kind in LOGS:
                tenth = measure(folder, ROWS // 10, layout, kind)[1]
                reading, auditing, breaches = measure(folder, ROWS, layout, kind)
                print(
                    f"| {label} | {kind} | {breaches:,} | {reading:.2f} "
                    f"| {auditing:.2f} | {auditing / reading:.1f} | {auditing / tenth:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
