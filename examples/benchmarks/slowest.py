"""Lists the random problems that are slowest for their size: python slowest.py FIRST_SEED END_SEED.

Each is solved with default settings from Python and from the shell. Its size is its sites times its plan's probes.
A line is fitted to the logarithms of time and size, and problems are ranked by how far above it they lie.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from random_problems import draw

import csdsl

N_LISTED = 10


def shell_seconds(drawn):
    with tempfile.TemporaryDirectory() as folder:
        for name, table in drawn.tables.items():
            table.to_csv(Path(folder) / f"{name}.csv", index=False)
        spec = Path(folder) / "drawn.cs"
        spec.write_text(drawn.text)
        start = perf_counter()
        subprocess.run([sys.executable, "-m", "csdsl", "solve", spec], check=True, capture_output=True)
        return perf_counter() - start


def timed(seed):
    """Return a row about the problem of this seed, or None if it has no plan."""
    try:
        drawn = draw(seed, is_wide=True)
        start = perf_counter()
        plan = drawn.model().solve()
    except csdsl.Infeasible:
        return None
    python_seconds = perf_counter() - start
    return {
        "seed": seed,
        "problem": drawn.label,
        "size": len(drawn.tables["spots"]) * max(len(plan.probes), 1),
        "python": python_seconds,
        "shell": shell_seconds(drawn),
        "longest stage": max(plan.seconds, key=plan.seconds.get),
    }


def main(first, end):
    table = pd.DataFrame(filter(None, map(timed, range(int(first), int(end)))))
    log_sizes = np.log(table["size"])
    line = np.polyfit(log_sizes, np.log(table["python"]), 1)
    table["times the usual"] = table["python"] / np.exp(np.polyval(line, log_sizes))
    print(table.nlargest(N_LISTED, "times the usual").round(2).to_string(index=False))
    print(
        f"Median seconds: {table['python'].median():.2f} in Python, {table['shell'].median():.2f} from the shell"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
