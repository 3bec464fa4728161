"""The share of a solve that goes into checking its data: python checks.py [--seed SEED].

The last four models need specs and real data from CSDSL_DATA (docs/data.md), and are skipped without them.
"""

import argparse
import cProfile
import os
import pstats
import secrets
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import real_data
from commands import SIZES, write_inputs

import csdsl
from csdsl.cli.starter import bundled

# Each checks data, and none calls another. `read_fixes` also parses, so only its three tests count.
CHECKS = {
    *("check_values", "check_one_kind", "check_repeats", "may_be_unaligned", "snapshot_times"),
    *("require_shared_times", "closed_sensors", "check_lengths", "one_row_each", "_refuse_lookalikes"),
    *("_jumps", "isolated", "_alone_in_time", "_zone_doubts", "unwilling", "require_sound_contracts"),
}
SNAPSHOTS = """param past = "past.npy"; param spots = "spots.csv"; sites s = table(spots)
phenomenon f { history = past; kernel = empirical(); noise = 0.3 }
sensors p { availability = fixed(s) }
maximize variance_reduction(f); subject to { count <= 100 }
solve { polish = false; certify = false }"""
REAL = (
    "specs/seattle_loops.cs",
    "specs/austin_buses.cs",
    "specs/austin_contracts.cs",
    "specs/chicago_regional.cs",
)


def share(load):
    """Return the seconds of the fastest of three solves, and the share of them inside the checks."""
    runs = []
    for _ in range(3):
        profile = cProfile.Profile()
        profile.runcall(lambda: load().solve())
        stats = pstats.Stats(profile)
        checking = sum(
            cumulative
            for (file, _, name), (_, _, _, cumulative, _) in stats.stats.items()
            if name in CHECKS and "csdsl" in file
        )
        runs.append((stats.total_tt, checking / stats.total_tt))
    return min(runs)


def models(generator):
    for name, (count, k, rows) in SIZES.items():
        write_inputs(generator, count, k, rows)
        yield f"{name} network, wide CSV", partial(csdsl.load, "model.cs")
        pd.read_csv("history.csv").melt("time", var_name="site").to_csv("history.csv", index=False)
        yield f"{name} network, long CSV", partial(csdsl.load, "model.cs")
    past = generator.normal(size=(200, 40)) @ generator.normal(size=(40, 10_000))
    tables = {"past": past + generator.normal(size=past.shape), "spots": pd.DataFrame({"id": range(10_000)})}
    yield "200 snapshots of 10,000 sites, unpolished", partial(csdsl.loads, SNAPSHOTS, tables)
    for name in ("air", "buses", "volunteers"):
        yield f"bundled {name}", partial(csdsl.load, bundled()[name])
    for spec in REAL:
        try:
            yield Path(spec).stem, partial(csdsl.load, real_data.find(spec))
        except real_data.MissingDataError as missing:
            print(f"{Path(spec).stem}: skipped. {missing}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}\n\n| Model | Solve, s | In the checks |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, load in models(np.random.default_rng(arguments.seed)):
            seconds, part = share(load)
            print(f"| {name} | {seconds:.2f} | {part:.1%} |", flush=True)


if __name__ == "__main__":
    main()
