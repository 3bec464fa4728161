"""Every command and its Python call, on a small and a large made-up network: python commands.py [SEED]."""

import os
import secrets
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from baselines import matern
from scipy.spatial.distance import cdist
from timing import measure

import csdsl

SIZES = {"small": (100, 10, 1_000), "large": (2_000, 100, 200_000)}  # sites, probes, rows of the log
SPEC = """param k = {k}
sites stations = table("sites.csv")
time {{ zone = "UTC" }}
phenomenon level {{ history = "history.csv"; kernel = empirical(); noise = 0.3 }}
sensors monitors {{ availability = fixed(stations) }}
contract terms for monitors {{ at most 1000 probes; pay 2 * n }}
maximize variance_reduction(level)
subject to {{ count <= k }}
"""
CALLS = {
    "init demo": None,
    "check model.cs": lambda model, k: model.check(),
    "solve model.cs -o plan.json": lambda model, k: model.solve(),
    "solve model.cs -o report.html": lambda model, k: model.solve().save("report.html"),
    "validate model.cs log.csv": lambda model, k: model.validate("log.csv"),
    "contracts model.cs plan.json -o pages": lambda model, k: model.contracts("pages", "plan.json"),
    "evaluate model.cs plan.json --test test.csv": lambda model, k: model.evaluate("plan.json", "test.csv"),
    "predict model.cs readings.csv": lambda model, k: model.predict("readings.csv"),
    "sweep model.cs -D k={half},{k}": lambda model, k: model.sweep({"k": [k // 2, k]}),
    "fuse complete.csv sparse.csv": lambda model, k: csdsl.fuse("complete.csv", "sparse.csv"),
}


def write_inputs(generator, count, k, rows):
    places, ids = generator.random((count, 2)) * 1e4, [f"s{number}" for number in range(count)]
    factor = np.linalg.cholesky(matern(cdist(places, places), 1_500) + 0.05 * np.eye(count))
    times = pd.date_range("2026-01-01", periods=600, freq="h", name="time")
    history = pd.DataFrame(generator.normal(size=(600, count)) @ factor.T, times, ids).round(3)
    history[:400].to_csv("history.csv")
    history[400:].to_csv("test.csv")
    few = history.iloc[:, : k // 2]
    few[:30].to_csv("complete.csv")
    few[30:].mask(generator.random(few[30:].shape) > 0.3).to_csv("sparse.csv")
    pd.DataFrame({"id": ids, "x": places[:, 0], "y": places[:, 1]}).to_csv("sites.csv", index=False)
    pd.DataFrame({"site": ids[:k], "value": history.iloc[-1, :k]}).to_csv("readings.csv", index=False)
    log = {"sensor": generator.choice(ids, rows), "time": generator.choice(times, rows)}
    pd.DataFrame(log).to_csv("log.csv", index=False)
    Path("model.cs").write_text(SPEC.format(k=k))


def call(data):
    answer = CALLS[data["line"]](csdsl.load("model.cs"), data["k"])
    return {"stages": getattr(answer, "seconds", {})}


def main(seed):
    print(f"seed {seed}\n{'':6}{'command':46}{'shell, s':>9}{'MB':>6}{'Python, s':>11}")
    home = Path.cwd()
    for size, (count, k, rows) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write_inputs(np.random.default_rng(seed), count, k, rows)
            for line, function in CALLS.items():
                typed = line.format(k=k, half=k // 2)
                shell = measure("entries", "command", {"arguments": typed.split()}, 2)
                python = function and measure("commands", "call", {"line": line, "k": k}, 2)
                stages = (
                    ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in python["stages"].items())
                    if python
                    else ""
                )
                inside = f"{python['seconds']:11.3f}  {stages}" if python else ""
                print(
                    f"{size:6}{typed:46}{shell['seconds']:9.2f}{shell['megabytes']:6.0f}{inside}", flush=True
                )
            os.chdir(home)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else secrets.randbelow(10_000))
