"""Search for assets on made-up square maps: how the time grows, and how many rounds a search needs.

python examples/benchmarks/detection.py [growth] [rounds] [quality]
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

import csdsl
from csdsl.core.objectives.detection.belief import Detectors, chances_of, log_odds, project
from csdsl.core.objectives.detection.objective import Detection
from csdsl.core.objectives.detection.single_detector import Footprints
from csdsl.core.problem import Sampling

DETECT = 0.9  # the chance of noticing an asset in a block
FALSE_ALARM = 0.02
SURE = 0.95  # the belief at which a site counts as found
MOST_ROUNDS = 3000
SPEC = """
param places = "area.csv"; param batch = 1
sites area = table(places)
phenomenon assets { occupancy = 0.01 }
sensors sweeps { availability = blocks(sizes: [1 km, 2 km, 4 km, 8 km, 16 km], detect: 0.9); false_alarm = 0.02 }
maximize detection(assets)
subject to { count <= batch }
"""


def square_map(side, sizes):
    """Return detectors for square blocks of each size over side x side sites."""
    row, column = np.divmod(np.arange(side**2), side)
    levels = []
    for size in sizes:
        block = row // size * -(-side // size) + column // size
        levels.append(csr_array((np.full(side**2, DETECT), (block, np.arange(side**2)))))
    rates = vstack(levels, format="csr")
    return Detectors(rates, np.full(rates.shape[0], FALSE_ALARM), np.ones(rates.shape[0]))


def by_beliefs(detectors, belief, count, generator):
    """Choose a batch as csdsl's greedy pass does."""
    everyone = np.arange(len(detectors))
    sampling = Sampling(seed=int(generator.integers(1 << 30)))
    state = Detection(detectors, belief, everyone).state_at((), sampling)
    batch = []
    for _ in range(count):
        gains = state.gains(everyone)
        gains[batch] = -1
        batch.append(int(gains.argmax()))
        state.add(batch[-1])
    return batch


def by_chain(detectors, belief, count, generator):
    """Choose as Jaakkola (2002), Stability and resource allocation, does: by a belief for each last response."""
    footprints = Footprints(detectors, np.arange(len(detectors)))
    weights, beliefs = np.ones(1), belief[None]
    batch = []
    for _ in range(count):
        scores = weights @ [footprints.information_by_site(one[footprints.sites]) for one in beliefs]
        scores[batch] = -1
        pick = int(scores.argmax())
        batch.append(pick)
        silence = footprints.silence(beliefs[:, footprints.sites])[:, pick]
        joint = weights * np.array([silence, 1 - silence])
        after = [[revised(detectors, one, pick, fired) for one in beliefs] for fired in (False, True)]
        weights = joint.sum(axis=1)
        beliefs = np.minimum(np.einsum("yb,ybx->yx", joint, after) / weights[:, None], 1)
    return batch


def at_random(detectors, belief, count, generator):
    """Choose a batch of distinct detectors, whatever the belief."""
    return generator.choice(len(detectors), count, replace=False)


def revised(detectors, belief, detector, fired):
    """Return the belief after one response."""
    sites, rates = detectors.footprint(detector)
    result = belief.copy()
    result[sites] = chances_of(
        project(log_odds(belief[sites]), rates, detectors.false_alarm[detector], fired)
    )
    return result


def rounds_needed(choose, detectors, assets, count, seed):
    """Count the rounds until the sites believed with at least 95% are exactly those that hold an asset."""
    generator, chooser = np.random.default_rng(seed).spawn(2)
    sites = detectors.rates.shape[1]
    truth = generator.permutation(sites) < assets
    firing = 1 - (1 - FALSE_ALARM) * (1 - DETECT) ** ((detectors.rates > 0) @ truth.astype(int))
    belief = np.full(sites, assets / sites)
    for done in range(1, MOST_ROUNDS + 1):
        for detector in choose(detectors, belief, count, chooser):
            belief = revised(detectors, belief, detector, generator.random() < firing[detector])
        if ((belief >= SURE) == truth).all():
            return done
    return np.inf


def rounds(searches=100):
    detectors = square_map(32, [1, 2, 4, 8, 16])
    print(f"Median rounds (quartiles) to find 4 assets among 1,024 sites, {searches} searches")
    for count in (4, 16, 64):
        for choose in (by_beliefs, by_chain, at_random):
            needed = [rounds_needed(choose, detectors, 4, count, seed) for seed in range(searches)]
            low, middle, high = np.quantile(needed, [0.25, 0.5, 0.75], method="higher")
            print(
                f"  batch {count:2}  {choose.__name__:18} {middle:5.0f} ({low:.0f} to {high:.0f})", flush=True
            )


def growth():
    print("Seconds in each stage of `solve`; one site in 100 holds an asset")
    for side, count in [(100, 8), (316, 8), (1000, 8), *((316, 2**power) for power in range(7))]:
        north, east = np.divmod(np.arange(side**2), side)
        params = {"places": pd.DataFrame({"x": 1000 * east, "y": 1000 * north}), "batch": count}
        runs = [csdsl.loads(SPEC, params=params).solve().seconds for _ in range(3)]
        stages = "  ".join(f"{stage} {min(run[stage] for run in runs):.3f}" for stage in runs[0])
        print(f"  {side**2:9,} sites, batch {count:2}: {stages}", flush=True)


def quality(instances=300):
    print(f"Share of the best exact information: 3 of 8 detectors, 6 sites, {instances} random instances")
    shares = {by_beliefs: [], by_chain: []}
    for seed in range(instances):
        generator = np.random.default_rng(seed)
        rates = csr_array(generator.uniform(0.5, 1, (8, 6)) * (generator.random((8, 6)) < 0.35))
        detectors = Detectors(rates, generator.uniform(0.001, 0.1, 8), np.ones(8))
        belief = generator.uniform(0.02, 0.6, 6)
        objective = Detection(detectors, belief, np.arange(8))
        values = {batch: objective.value(batch, Sampling()).estimate for batch in combinations(range(8), 3)}
        for choose, found in shares.items():
            found.append(
                values[tuple(sorted(choose(detectors, belief, 3, generator)))] / max(values.values())
            )
    for choose, found in shares.items():
        print(f"  {choose.__name__:18} mean {np.mean(found):.3f}, worst {min(found):.3f}")


if __name__ == "__main__":
    for part in (growth, rounds, quality):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
