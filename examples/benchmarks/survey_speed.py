"""Fitting one survey and mapping it, beside PyKrige and GSTools: python survey_speed.py [SAMPLES,CELLS ...].

The surveys are made up. Every tool fits an exponential kernel with a nugget, and gives the estimate and its variance at
every cell by ordinary kriging from all samples. The peers fit the binned variogram, on the scale that they are given.
On a large job they map a part of the cells, which is all that their memory allows at once, and that time is scaled up.
"""

import sys
import tracemalloc
from time import perf_counter

import gstools
import numpy as np
import pandas as pd
from pykrige import OrdinaryKriging

import csdsl

SPEC = """
param samples = "samples.csv"
param cells = "cells.csv"
sites area = table(cells)
phenomenon level { survey = table(samples).value }
"""
PEER_CELLS = {"PyKrige": 20_000_000, "GSTools": 1_000_000}  # times the samples


def made_up(n_samples, n_cells):
    generator = np.random.default_rng(n_samples)
    places = generator.uniform(0, 5_000, (n_samples, 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    field = np.linalg.cholesky(0.5 * np.exp(-distances / 600) + 0.08 * np.eye(n_samples))
    samples = pd.DataFrame(places, columns=["x", "y"]).assign(
        value=np.exp(5 + field @ generator.normal(size=n_samples))
    )
    side = int(np.ceil(n_cells**0.5))
    rows, columns = np.divmod(np.arange(n_cells), side)
    return samples, pd.DataFrame({"x": columns * 5_000 / side, "y": rows * 5_000 / side})


def pykrige_fit(samples):
    fitted = OrdinaryKriging(samples.x, samples.y, np.log(samples.value), "exponential")
    return lambda cells: fitted.execute("points", cells.x, cells.y)


def gstools_fit(samples):
    places, values = (samples.x, samples.y), np.log(samples.value)
    kernel = gstools.Exponential(dim=2)
    kernel.fit_variogram(*gstools.vario_estimate(places, values))
    fitted = gstools.krige.Ordinary(kernel, places, values)
    return lambda cells: fitted((cells.x, cells.y), return_var=True)


def seconds(work):
    started = perf_counter()
    result = work()
    return perf_counter() - started, result


def peer_seconds(name, fit, samples, cells):
    """The cost of a call that does not grow with the cells, such as an inverse, is counted once."""
    fitting, mapper = seconds(lambda: fit(samples))
    part = cells[: PEER_CELLS[name] // len(samples)]
    mapping, _ = seconds(lambda: mapper(part))
    fixed = seconds(lambda: mapper(cells[:2]))[0] if len(part) < len(cells) else 0
    return fitting + fixed + (mapping - fixed) * len(cells) / len(part)


def measure(n_samples, n_cells):
    samples, cells = made_up(n_samples, n_cells)

    def ours():
        return csdsl.loads(SPEC, {"samples": samples, "cells": cells}).predict()

    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rounds = 7 if n_samples * n_cells < 1e7 else 1
    row = {"csdsl": min(seconds(ours)[0] for _ in range(rounds))}
    for name, fit in {"PyKrige": pykrige_fit, "GSTools": gstools_fit}.items():
        row[name] = min(peer_seconds(name, fit, samples, cells) for _ in range(rounds))
    return row | {"ratio": min(row["PyKrige"], row["GSTools"]) / row["csdsl"], "MB": peak / 1e6}


if __name__ == "__main__":
    sizes = sys.argv[1:] or ["155,3103", "600,20000", "2000,100000"]
    print(pd.DataFrame({size: measure(*map(int, size.split(","))) for size in sizes}).T.round(3).to_string())
