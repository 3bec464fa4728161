"""A whole search on made-up data: plan a batch, log the responses, and plan again until the belief is sure.

python examples/asset_search.py [SEED]
"""

import sys
from importlib.resources import files

import numpy as np
import pandas as pd

import csdsl

MODELS = files("csdsl.models")
DETECT, FALSE_ALARM = 0.9, 0.02  # as in the spec
MOST_ROUNDS = 100


def responds(sensor, hidden, generator):
    """Stands in for the real detector. The block `2000m_3_1` is the fourth from the west in the second row."""
    size, column, row = map(int, sensor.replace("m", "").split("_"))
    # Blocks are counted from the south-west site, which is at (500, 500).
    inside = ((hidden.x - 500) // size == column) & ((hidden.y - 500) // size == row)
    return int(generator.random() > (1 - FALSE_ALARM) * (1 - DETECT) ** inside.sum())


def search(seed):
    generator = np.random.default_rng(seed)
    area = pd.read_csv(MODELS / "asset_search_area.csv")
    hidden = area[generator.random(len(area)) < area.prior]
    log = pd.DataFrame(columns=["sensor", "value"])
    for number in range(1, MOST_ROUNDS + 1):
        model = csdsl.load(MODELS / "asset_search.cs", params={"responses": log})
        plan = model.solve()
        answers = plan.to_frame()
        answers["value"] = [responds(sensor, hidden, generator) for sensor in answers.sensor]
        log = pd.concat([log, answers])
        belief = model.predict(answers).set_index("site").estimate
        found = list(belief.index[belief > 0.5])
        doubt = np.minimum(belief, 1 - belief).sum()  # the expected number of sites called wrongly
        print(
            f"round {number:2}: {plan.value.estimate:.2f} bits expected, doubt {doubt:.2f}, suspects {found}"
        )
        if doubt < 0.05:
            break
    print(f"The containers were at {list(hidden.id)}. It took {len(log)} sweeps of {len(area)} patches.")
    return found, list(hidden.id)


if __name__ == "__main__":
    search(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
