"""What csdsl is timed against. Each takes the race's arrays and gives what it chose. None imports csdsl."""

import subprocess
import sys

import numpy as np
from scipy.spatial.distance import cdist


def matern(distances, length, sd=1.0):
    scaled = np.sqrt(3) * distances / length
    return sd**2 * (1 + scaled) * np.exp(-scaled)


def products(data):
    """The 100 full float64 products alone: the least that a dense greedy in the usual form can cost."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(data.get("threads")):
        for row in range(data["k"]):
            data["matrix"] @ data["matrix"][row]


def literal(data):
    """Krause et al. (2008) as written: each candidate gets its own samples, each sample its own solve.

    Only every fifth step and three candidates of each are run; `scale` makes up for the rest.
    """
    generator, covariance, demand = np.random.default_rng(0), data["matrix"], data["demand"]
    cumulative, done = data["chances"].cumsum(axis=1), 0
    for size in range(3, data["k"] + 1, 5):
        for candidate in range(3):
            rows = cumulative[[*range(3, size + 2), candidate]]
            for _ in range(data["samples"]):
                sites = (rows < generator.random((size, 1))).sum(axis=1)
                sites = sites[sites < len(demand)]
                links = covariance[sites]
                weights = np.linalg.solve(links[:, sites] + data["noise"] * np.eye(len(sites)), links)
                (links * weights).sum(axis=0) @ demand
            done += 1
    return {"scale": sum(len(cumulative) - step for step in range(data["k"])) / done}


def _greedy(data, energy, row, times):
    demand, noise = data["demand"], data["noise"]
    variance, rows, picks = np.full(len(demand), data["sd"] ** 2), np.zeros((data["k"], len(demand))), []
    for step in range(data["k"]):
        gains = energy / (variance + noise)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        earlier = rows[:step]
        u = (row(pick) - earlier[:, pick] @ earlier) / np.sqrt(variance[pick] + noise)
        z = times(demand * u) - (earlier @ (demand * u)) @ earlier
        energy, variance, rows[step] = energy + u * (u * (u @ (demand * u)) - 2 * z), variance - u**2, u
    return picks


def cut_kernel(data):
    """Greedy with the kernel cut at 7 lengths for each pick's product, and exact rows otherwise."""
    from scipy.spatial import KDTree

    places, tree = data["places"], KDTree(data["places"])
    cut = tree.sparse_distance_matrix(tree, 7 * data["length"], output_type="coo_matrix")
    cut.data = matern(cut.data, data["length"], data["sd"])
    cut = cut.tocsr()

    def row(pick):
        return matern(cdist(places[[pick]], places)[0], data["length"], data["sd"])

    return {"picks": _greedy(data, cut.power(2) @ data["demand"], row, cut.dot)}


def pysensors(data):
    import pysensors as peer

    snapshots = data["snapshots"] - data["snapshots"].mean(axis=0)
    model = peer.SSPOR(basis=peer.basis.SVD(n_basis_modes=data["k"], random_state=0), n_sensors=data["k"])
    return {"picks": model.fit(snapshots, quiet=True).get_selected_sensors().tolist()}


def import_pysensors(data):
    subprocess.run([sys.executable, "-c", "import pysensors"], check=True)


def sgptools(data):
    import gpflow
    from sgptools.methods import ContinuousSGP

    kernel = gpflow.kernels.Matern32(lengthscales=data["length"], variance=1.0)
    places = data["places"].copy()
    chosen = ContinuousSGP(data["k"], places, kernel, data["noise"], X_candidates=places).optimize()
    return {"picks": cdist(chosen.reshape(-1, 2), places).argmin(axis=1).tolist()}


def apricot(data):
    from apricot import FacilityLocationSelection

    return {
        "picks": FacilityLocationSelection(data["k"], metric="precomputed")
        .fit(data["matrix"])
        .ranking.tolist()
    }


def submodlib(data):
    from submodlib import FacilityLocationFunction

    function = FacilityLocationFunction(len(data["matrix"]), "dense", False, sijs=data["matrix"])
    return {"picks": [pick for pick, _ in function.maximize(data["k"], "LazyGreedy", show_progress=False)]}


def chama(data):
    import chama as peer
    import pandas as pd

    scenario, sensor = np.nonzero(data["impacts"] < data["undetected"][:, None])
    impact = pd.DataFrame({"Scenario": scenario.astype(str), "Sensor": sensor.astype(str)}, dtype=object)
    impact["Impact"] = data["impacts"][scenario, sensor]
    scenarios = pd.DataFrame({"Scenario": np.arange(len(data["undetected"])).astype(str)}, dtype=object)
    scenarios["Undetected Impact"] = data["undetected"]
    result = peer.optimize.ImpactFormulation().solve(
        impact=impact, scenario=scenarios, sensor_budget=data["k"], mip_solver_name="appsi_highs"
    )
    return {"picks": [int(name) for name in result["Sensors"]]}
