"""A made-up survey, and kriging by the textbook's bordered system, which shares nothing with csdsl."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from tests.support.models import model

KERNEL = "kernel = exponential(length: 300 m, sd: 0.6) + white(sd: 0.2)"
POOL = "sensors cores { availability = fixed(area); cost = 1 }"


def cells(side=6, step=200):
    north, east = np.divmod(np.arange(side * side), side)
    table = pd.DataFrame({"id": [f"c{number}" for number in range(side * side)], "x": step * (east + 0.5)})
    return table.assign(
        y=step * (north + 0.5), wet=np.cos(table.x / 400), part=np.where(east < 2, "west", "east")
    )


def exponential(left, right, length=300, sill=0.36):
    return sill * np.exp(-cdist(left[["x", "y"]], right[["x", "y"]]) / length)


def samples(count=40, seed=0, length=300, width=1200):
    """`z` is Gaussian about a trend, and `value` is exp(z)."""
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.uniform(0, width, (count, 2)), columns=["x", "y"])
    table = table.assign(wet=np.cos(table.x / 400), part=np.where(table.x < 400, "west", "east"))
    root = np.linalg.cholesky(exponential(table, table, length) + 0.04 * np.eye(count))
    z = 3 + 0.5 * table.wet + root @ generator.normal(size=count)
    return table.assign(z=z, value=np.exp(z))


def kriged(known, wanted, terms=lambda table: np.ones((len(table), 1)), kernel=exponential, nugget=0.04):
    """The mean and the variance of z. Every place has a nugget of its own."""
    trend = terms(known)
    corner = np.zeros((trend.shape[1],) * 2)
    system = np.block([[kernel(known, known) + nugget * np.eye(len(known)), trend], [trend.T, corner]])
    sides = np.vstack([kernel(known, wanted), terms(wanted).T])
    weights = np.linalg.solve(system, sides)
    return known.z.to_numpy() @ weights[: len(known)], kernel(wanted, wanted).diagonal() + nugget - (
        weights * sides
    ).sum(0)


def surveyed(keys=KERNEL, rest="", column="z", spots=None, taken=None, **tables):
    body = f"phenomenon f {{ survey = table(taken).{column}; {keys} }}\n{rest}"
    spots = cells() if spots is None else spots
    return model(body, spots=spots, taken=samples() if taken is None else taken, **tables)
