"""How long one cycle of a campaign takes from the shell, on made-up fleets: python campaign_speed.py [CASE ...].

Each `next` is a new process, and is timed in turn with an empty `import pandas, scipy.linalg`. The first cycle, which
learns, is timed apart. The ledgers are filled beforehand through csdsl's own `Ledger`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import pandas as pd

import csdsl
from csdsl.data.ledger import database
from csdsl.data.ledger.book import Answer, Ledger, NewProbe, Slot

STEP = 900
NOW = pd.Timestamp("2027-03-10 12:00", tz="UTC").timestamp()
CYCLES = 7
KERNELS = {
    "given": "kernel = matern(nu: 1.5, length: 2 km, sd: 8) + white(sd: 2); mean = 50",
    "learned": 'kernel = exponential() + white(); history = "history.csv"',
}
SPEC = """
sites area = table("sites.csv")
time {{ start = "2020-01-06"; step = 15 min; slots = 8; zone = "UTC" }}
phenomenon f {{ {kernel}; temporal = exponential(length: 1 h); noise = 3 }}
sensors cars {{ availability = traces("fixes.csv", snap: 800 m); owners = table("owners.csv") }}
contract all for cars {{
  only if owner.consent == "yes"
  never within 500 m of point(owner.home_lat, owner.home_lon)
  at least 30 min between probes
  at most 40 probes per calendar week
  at most 100000 probes
  pay owner.rate * n + 0.002 * n^2 per calendar month
}}
maximize variance_reduction(f, demand: area.people)
subject to {{ cost per calendar week <= {budget} }}
"""


class Case(NamedTuple):
    sensors: int = 500
    sites: int = 500
    ledger: int = 10_000  # probes
    per_slot: int = 10  # roughly what the budget buys
    kernel: str = "given"
    has_positions: bool = True


CASES = {
    "standard": Case(),
    "million": Case(ledger=1_000_000),
    "no positions": Case(has_positions=False),
    "learned kernel": Case(kernel="learned"),
    "10,000 sensors": Case(sensors=10_000),
    "10,000 sensors, larger budget": Case(sensors=10_000, per_slot=50),
}


def degrees(kilometres):
    return {"lat": 45 + kilometres[..., 1].ravel() / 111.2, "lon": 7 + kilometres[..., 0].ravel() / 78.6}


def write_files(folder, case, generator):
    """Sensors wander about their homes in a square of 20 km, with a fix every five minutes."""
    spots = generator.uniform(0, 20, (case.sites, 2))
    site_ids = [f"s{number}" for number in range(case.sites)]
    people = generator.integers(1, 100, case.sites)
    pd.DataFrame({"id": site_ids, **degrees(spots), "people": people}).to_csv(
        folder / "sites.csv", index=False
    )
    shape = np.linalg.cholesky(np.exp(-np.linalg.norm(spots[:, None] - spots, axis=2) / 4))
    history = 50 + 8 * generator.normal(size=(300, case.sites)) @ shape.T
    pd.DataFrame(history.round(1), columns=site_ids).to_csv(folder / "history.csv", index=False)

    ids = np.array([f"v{number}" for number in range(case.sensors)])
    homes = generator.uniform(0, 20, (case.sensors, 2))
    home = {f"home_{name}": values for name, values in degrees(homes).items()}
    rates = generator.choice([0.3, 0.5, 0.8], case.sensors)
    pd.DataFrame({"owner": ids, "consent": "yes", "rate": rates, **home}).to_csv(
        folder / "owners.csv", index=False
    )
    n_fixes = 288 * (4 if case.sensors <= 1_000 else 1)
    walks = np.cumsum(generator.normal(0, 0.6, (case.sensors, n_fixes, 2)), axis=1)
    places = np.abs((homes[:, None] + walks + 20) % 40 - 20)
    times = pd.Timestamp("2019-12-02", tz="UTC").timestamp() + 300 * np.arange(n_fixes)
    fixes = {
        "sensor": np.repeat(ids, n_fixes),
        "time": np.tile(times, case.sensors).astype(int),
        **degrees(places),
    }
    pd.DataFrame(fixes).round(5).to_csv(folder / "fixes.csv", index=False)
    # The probes so far have cost 0.5 each, and as much again is left for each slot of the week.
    budget = 672 * case.per_slot * 0.55
    (folder / "spec.cs").write_text(SPEC.format(kernel=KERNELS[case.kernel], budget=budget))
    return ids, places


def fill_ledger(path, case, ids, generator):
    """Fill the slots before NOW with probes of the sensors in turn, most of them answered."""
    database.create(str(path))
    n_slots = case.ledger // case.per_slot
    with database.writing(str(path)) as connection:
        ledger = Ledger(connection, str(path))
        for number in range(n_slots):
            start = NOW - STEP * (n_slots - number)
            asked = ids[(number * case.per_slot + np.arange(case.per_slot)) % len(ids)]
            probes = [NewProbe("cars", name, name, 0.0, 0.5, 0.5, 0.8, None) for name in asked.tolist()]
            ledger.commit_slot(Slot(start, start + STEP, 0.8), probes)
        answered = 1 + np.flatnonzero(generator.random(n_slots * case.per_slot) < 0.8)
        lat, lon = degrees(generator.uniform(0, 20, (len(answered), 2))).values()
        rows = zip(answered.tolist(), lat.tolist(), lon.tolist(), strict=True)
        ledger.store_answers({probe: Answer(1, 0, 50.0, None, north, east) for probe, north, east in rows})


def seconds(*arguments, folder):
    started = perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return perf_counter() - started


def measure(case, folder):
    generator = np.random.default_rng(case.sensors)
    ids, places = write_files(folder, case, generator)
    fill_ledger(folder / "ledger.db", case, ids, generator)
    model = csdsl.load(folder / "spec.cs")
    rows = []
    for cycle in range(CYCLES + 1):
        now = NOW + 2 * STEP * cycle
        ages = generator.exponential(300, case.sensors).astype(int)
        latest = pd.DataFrame({"sensor": ids, "time": int(now) - ages, **degrees(places[:, 20 + 6 * cycle])})
        latest.to_csv(folder / "now.csv", index=False)
        feed = ["--positions", "now.csv"] if case.has_positions else []
        command = ["-m", "csdsl", "campaign", "next", "spec.cs", "ledger.db", "--at", str(int(now)), *feed]
        row = {"import, s": seconds("-c", "import pandas, scipy.linalg", folder=folder)}
        row["next, s"] = seconds(*command, folder=folder)
        started = perf_counter()
        asked = model.campaign(folder / "ledger.db").next(now + STEP, latest if case.has_positions else None)
        rows.append(row | {"in Python, s": perf_counter() - started, "probes": len(asked.probes)})
    first, *later = rows
    figures = pd.DataFrame(later).median()
    return {**figures, "ratio": figures["next, s"] / figures["import, s"], "first cycle, s": first["next, s"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--keep", type=Path, help="Work in this folder, and leave the files there.")
    arguments = parser.parse_args()
    table = {}
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            own_folder = (arguments.keep or Path(folder)) / name
            own_folder.mkdir(parents=True)
            table[name] = measure(CASES[name], own_folder)
    print(pd.DataFrame(table).T.round(2).to_string())


if __name__ == "__main__":
    main()
