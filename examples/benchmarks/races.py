"""csdsl against peers and stated baselines, on inputs from a fresh seed. Prints one line for each race.

python examples/benchmarks/races.py [NAME ...] [--seed N] [--sgptools PYTHON]

The races startup, chicago and vehicles need real data from CSDSL_DATA (docs/data.md), and are skipped without it.
SGP-Tools needs an environment of its own.
"""

import argparse
import secrets
import subprocess
import sys
from importlib.resources import files
from itertools import product

import numpy as np
import pandas as pd
import real_data
from baselines import matern
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from timing import measure

from csdsl.data.geo.coordinates import Coordinates
from csdsl.data.geo.crs import LON_LAT
from csdsl.runtime.threads import CORES

PLAIN = {"polish": False, "certify": False}
KERNELS = {
    "rough": lambda scaled: np.exp(-scaled),
    "Matern": lambda scaled: matern(scaled, 1),
    "smooth": lambda scaled: np.exp(-(scaled**2) / 2),
}
# Sites, kernel, whether the sites are clustered, and whether csdsl gets a data frame.
KINDS = (
    (2_000, "rough", True, True),
    (3_500, "smooth", False, False),
    (6_000, "Matern", True, False),
    (9_000, "rough", False, True),
    (15_000, "Matern", False, False),
)


def race(title, ours, theirs, score=None, stage=None):
    """Print and return the ratio of the times. With `stage`, also print that of those stages of csdsl's call."""
    if ours is None or theirs is None:
        return print(f"{title}: skipped", flush=True)
    mine, other = ours["seconds"], theirs["seconds"]
    line = f"{title}: {other / mine:,.1f}x ({mine:.3g} s against {other:.3g} s)"
    if stage:
        line += f"; {stage} alone {other / sum(ours['stages'][name] for name in stage.split(', ')):,.1f}x"
    if score:
        line += f"; value {score(ours['picks']):.6g} against {score(theirs['picks']):.6g}"
    print(f"{line}\n{details(ours)}", flush=True)
    return other / mine


def details(result):
    stages = ", ".join(
        f"{stage} {seconds:.3g}" for stage, seconds in result.get("stages", {}).items() if seconds
    )
    return f"    {result['megabytes']:,.0f} MB; {stages}"


def removed(rows, picks, noise, demand):
    """The demand-weighted variance that the picks remove, from their rows of the true covariance."""
    return float(
        (rows * np.linalg.solve(rows[:, picks] + noise * np.eye(len(picks)), rows)).sum(axis=0) @ demand
    )


def share_of(data):
    places, demand = data["places"], data["demand"] / data["demand"].sum() / data["sd"] ** 2
    return lambda picks: removed(
        matern(cdist(places[picks], places), data["length"], data["sd"]), picks, data["noise"], demand
    )


def square(generator, count, side=1000.0, **keys):
    places = generator.random((count, 2)) * side
    return {
        "places": places,
        "demand": np.ones(count),
        "length": 100.0,
        "sd": 1.0,
        "noise": 0.1,
        "k": 100,
    } | keys


def in_metres(table):
    return Coordinates(table[["lon", "lat"]].to_numpy(), LON_LAT).positions()


def kinds_of_input(generator):
    """Yield a title and a made-up covariance for each kind of input."""
    for count, kernel, is_clustered, is_frame in KINDS:
        data = square(generator, count, is_frame=is_frame)
        if is_clustered:
            data["places"] = generator.choice(data["places"][:15], count) + generator.normal(
                0, 60, (count, 2)
            )
        matrix = KERNELS[kernel](cdist(data["places"], data["places"]) / data["length"])
        shape = "clustered" if is_clustered else "even"
        yield f"{count:,} {shape} sites, {kernel}, {'a data frame' if is_frame else 'an array'}", data, matrix


def share_under(matrix, data):
    return lambda picks: removed(matrix[picks], picks, data["noise"], data["demand"] / len(matrix))


def summarize(title, ratios):
    if ratios:
        print(f"{title}: lowest {min(ratios):.2f}x, median {np.median(ratios):.2f}x", flush=True)


def dense(generator, _):
    ratios = []
    for title, data, matrix in kinds_of_input(generator):
        sides = [
            measure(*entry, data | {"matrix": matrix})
            for entry in (("entries", "dense"), ("baselines", "products"))
        ]
        ratios.append(race(f"Dense greedy, {title} / 100 products", *sides, stage="search"))
    summarize("Dense greedy", list(filter(None, ratios)))


def snapshots(generator, _):
    ratios = {"equal work": [], "default": []}
    for title, data, matrix in kinds_of_input(generator):
        factor = np.linalg.cholesky(matrix + 1e-6 * np.eye(len(matrix)))
        data["snapshots"] = generator.normal(size=(200, len(matrix))) @ factor.T
        theirs = measure("baselines", "pysensors", data)
        for name, options in (("equal work", PLAIN | {"validate": False}), ("default", {})):
            ours = measure("entries", "snapshots", data | {"options": options})
            ratios[name].append(
                race(f"200 snapshots, {title}, {name} / PySensors", ours, theirs, share_under(matrix, data))
            )
    for name, found in ratios.items():
        summarize(f"Snapshots, {name}", list(filter(None, found)))


def continuous(generator, arguments):
    data = square(generator, 2_000, options={"certify": False})
    unit = data | {"places": data["places"] / 1000, "length": 0.1}
    sides = measure("entries", "mapped", data), measure("baselines", "sgptools", unit, 2, arguments.sgptools)
    race("Matern, 2,000 sites, polished / SGP-Tools", *sides, share_of(data))


def paper(generator, _):
    roads = pd.read_csv(files("csdsl.models") / "roads.csv")
    data = {
        "places": in_metres(roads),
        "demand": roads["flow"].to_numpy(float),
        "length": 3e3,
        "sd": 10.0,
        "noise": 9.0,
    }
    data["places"] = (data["places"] - data["places"].mean(0)) @ np.linalg.svd(
        data["places"] - data["places"].mean(0)
    )[2][:2].T
    starts = generator.integers(len(roads) - 40, size=(85, 3))
    data["visits"] = np.column_stack(
        [np.repeat(np.arange(85), 120), (starts[..., None] + np.arange(40)).ravel()]
    )
    chances = np.zeros((85, len(roads)))
    np.add.at(chances, tuple(data["visits"].T), 1 / 120)
    data |= {"k": 50, "samples": 185, "chances": chances, "options": PLAIN}
    data["matrix"] = matern(cdist(data["places"], data["places"]), data["length"], data["sd"])
    sides = measure("entries", "mapped", data, 5), measure("baselines", "literal", data)
    race(
        "534 sites, 85 drivers, 50 probes / the literal method, a part timed and scaled",
        *sides,
        stage="search",
    )


def facility(generator, _):
    """Points in 30 clusters, or in none. Their similarity is the squared correlation."""
    for (count, runs), (shape, apart) in product(
        ((2_000, 5), (10_000, 2)), (("clustered", 2), ("diffuse", 0))
    ):
        centres = apart * generator.normal(size=(30, 16))[generator.integers(30, size=count)]
        data = {"matrix": np.corrcoef(generator.normal(size=(count, 16)) + centres) ** 2, "k": 100}
        peers = {name: measure("baselines", name, data, runs) for name in ("apricot", "submodlib")}
        name = min(peers, key=lambda name: peers[name]["seconds"] if peers[name] else np.inf)
        for title, options in (("plain greedy", PLAIN), ("default", {})):
            race(
                f"Facility location, {count:,} {shape}, {title} / {name}",
                measure("entries", "facility", data | {"options": options}, runs),
                peers[name],
                lambda picks, s=data["matrix"]: s[picks].max(axis=0).mean(),
                "search",
            )


def impact(generator, _):
    """Spills drift east from 1,000 sources; harm grows with the distance to the sensor that detects them."""
    sites, sources = generator.random((500, 2)), generator.random((1_000, 2))
    undetected = generator.lognormal(7, 0.7, len(sources))
    reach = cdist(sources + np.array([0.1, 0]), sites) < 0.2
    data = {
        "impacts": np.where(reach, undetected[:, None] * cdist(sources, sites) / 0.35, np.inf),
        "undetected": undetected,
        "k": 20,
    }
    theirs = measure("baselines", "chama", data, 1)

    def mean_impact(picks):
        return np.minimum(data["impacts"][:, picks].min(axis=1), undetected).mean()

    for name, options in (("default", {}), ("exact", {"solver": "exact"})):
        race(
            f"Impact, 500 sites, {name} / Chama",
            measure("entries", "impact", data | {"options": options}, 2),
            theirs,
            mean_impact,
        )


def startup(*_):
    spec = real_data.find("specs/seattle_loops.cs")
    ours = measure("entries", "command", {"arguments": ["solve", str(spec)]}, 7)
    race(
        "csdsl solve seattle_loops.cs / import pysensors",
        ours,
        measure("baselines", "import_pysensors", {}, 7),
    )


def busy(generator, _):
    """The same solve on an idle machine, and while a loop spins on every core."""
    data = square(generator, 2_000)
    idle = measure("entries", "mapped", data)
    spinners = [
        subprocess.Popen([sys.executable, "-c", "for _ in range(10**10): pass"]) for _ in range(CORES)
    ]
    try:
        loaded = measure("entries", "mapped", data)
    finally:
        for spinner in spinners:
            spinner.kill()
    print(f"2,000 sites with every core busy: {loaded['seconds'] / idle['seconds']:.1f}x the idle time")


def chicago_links():
    links = pd.read_csv(real_data.find("data/net_chicago_regional/segments.csv.gz"))
    return {
        "places": in_metres(links),
        "demand": links["demand"].to_numpy(),
        "length": 1e3,
        "sd": 8.0,
        "noise": 4.0,
        "k": 500,
    }


def chicago(*_):
    spec = real_data.find("specs/chicago_regional.cs")
    data = chicago_links()
    theirs, share = measure("baselines", "cut_kernel", data, 1), share_of(data)
    for name, options in (("default", {}), ("plain greedy", PLAIN)):
        ours = measure("entries", "spec", {"spec": str(spec), "options": options}, 1)
        ours["picks"] = [link - 1 for link in ours["picks"]]
        race(f"chicago_regional.cs, {name} / the cut-kernel method", ours, theirs, share)


def vehicles(generator, _):
    """2,000 made-up vehicles on the Chicago links, each seen at 60 places along a trip of its own."""
    data = chicago_links()
    places = data["places"] - data["places"].mean(axis=0)
    data["places"] = places = places @ np.linalg.svd(places, full_matrices=False)[2][:2].T
    starts = places[generator.choice(len(places), 2_000, p=data["demand"] / data["demand"].sum())]
    trips = starts[:, None] + np.linspace(0, 1, 60)[:, None] * generator.normal(0, 8e3, (2_000, 1, 2))
    visits = np.column_stack([np.repeat(np.arange(2_000), 60), KDTree(places).query(trips.reshape(-1, 2))[1]])
    ours = measure("entries", "mapped", data | {"visits": visits, "k": 200}, 1)
    print(
        f"Chicago, 2,000 vehicles, 200 probes: {ours['seconds']:.3g} s, value {ours['value']:.4f}\n{details(ours)}"
    )


def million(generator, _):
    for name, length, side in (
        ("a site for each length squared", 100.0, 1e5),
        ("a length of a tenth of the side", 1e4, 1e5),
    ):
        results = []
        for count in (100_000, 1_000_000):
            data = square(
                generator,
                count,
                side * (count / 1e6) ** 0.5,
                length=length,
                demand=generator.lognormal(size=count),
            )
            results.append(ours := measure("entries", "mapped", data, 1))
            print(
                f"{count:,} sites, {name}: {ours['seconds']:.3g} s, value {ours['value']:.4g}\n{details(ours)}",
                flush=True,
            )
        time, memory = (results[1][key] / results[0][key] for key in ("seconds", "megabytes"))
        print(f"    ten times the sites at equal density: {time:.1f}x the time, {memory:.1f}x the memory")


MADE_UP = (dense, snapshots, continuous, paper, facility, impact, busy, million)
REAL = (startup, chicago, vehicles)


def main():
    races = {function.__name__: function for function in MADE_UP + REAL}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {' '.join(races)}")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--sgptools", default=sys.executable, metavar="PYTHON")
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for name in arguments.names or races:
        try:
            races[name](np.random.default_rng(arguments.seed), arguments)
        except real_data.MissingDataError as missing:
            print(f"{name}: skipped. {missing}")


if __name__ == "__main__":
    main()
