"""Fusion beside each source alone, on real data.

python examples/benchmarks/fusion.py [labels] [speeds]

`labels` reads mushroom and house_votes from CSDSL_DATA (docs/data.md), and `speeds` reads seattle_loops.
"""

import sys
import time

import numpy as np
import pandas as pd
import real_data

import csdsl
from csdsl.core.fusion.bayes import NaiveBayes, fuse_bayes, indicators, posterior

SPEC = """
param places = "sites.csv"; param complete = "complete.csv"; param sparse = "sparse.csv"; param k = 10
sites loops = table(places)
phenomenon speed {{ history = {history}; kernel = empirical(); noise = 2 }}
sensors kept {{ availability = fixed(loops) }}
maximize variance_reduction(speed)
subject to {{ count <= k }}
"""


def plain_em(family, weight):
    """Maximum likelihood from the labelled rows' estimate, with this `weight` on the unlabelled rows."""
    moments = family.complete_moments
    for _ in range(2000):
        local = family.linearize(moments)
        step = (1 - weight) * local.to_complete + weight * local.to_expected
        moments = moments + local.unwhiten(step)
        if np.linalg.norm(step) < 1e-6:
            break
    return moments


def one_split(codes, truth, count, seed):
    """A third of the rows is held out. The draw is repeated until both classes have a labelled row."""
    generator, sizes = np.random.default_rng(seed), codes.max(axis=0) + 1
    while len(set(truth[(order := generator.permutation(len(truth)))[:count]])) < 2:
        pass
    labelled, unlabelled, unseen = np.split(order, [count, 2 * len(order) // 3])
    sources = codes[labelled], truth[labelled], codes[unlabelled], sizes
    family, fused = NaiveBayes(*sources), fuse_bayes(*sources)

    def error(prior, chances):
        guesses = posterior(indicators(codes[unseen], sizes), prior, chances)[0].argmax(axis=1)
        return 100 * np.mean(guesses != truth[unseen])

    alone = family.complete_moments.reshape(-1, 2)
    plain = plain_em(family, fused.even).reshape(-1, 2)
    return {
        "labelled": error(alone[0], alone[1:] / alone[0]),
        "plain EM": error(plain[0], plain[1:] / plain[0]),
        "stable": error(fused.prior, fused.chances),
        "critical": fused.critical is not None,
    }


def labels(splits=100):
    paths = {name: real_data.require(f"data/{name}/data.csv") for name in ("mushroom", "house_votes")}
    print(f"Percent of unseen rows misclassified: mean (standard error) over {splits} splits")
    for name, path in paths.items():
        rows = pd.read_csv(path, dtype=str)
        truth = pd.factorize(rows.pop("label"))[0]
        codes = np.column_stack([pd.factorize(rows[column])[0] for column in rows])
        for count in (10, 20):
            errors = pd.DataFrame([one_split(codes, truth, count, seed) for seed in range(splits)])
            critical = errors.pop("critical")
            for title, part in (("all", errors), ("with a critical point", errors[critical])):
                if part.empty:
                    continue
                cells = [f"{method} {part[method].mean():.1f} ({part[method].sem():.1f})" for method in part]
                print(
                    f"  {name}, {count} labels, {len(part)} splits, {title}: {', '.join(cells)}", flush=True
                )


def speeds(seeds=3):
    """Trains on the first two thirds: 24 random snapshots are complete, and 5% of the other cells are kept."""
    history = pd.read_csv(real_data.require("data/seattle_loops/history.csv.gz"), index_col="time").copy()
    training, unseen = history[: 2 * len(history) // 3], history[2 * len(history) // 3 :]
    places, results = pd.DataFrame({"id": history.columns}), []
    for seed in range(seeds):
        generator = np.random.default_rng(seed)
        whole = generator.permutation(len(training)) < 24
        sparse = training[~whole].where(generator.random(training[~whole].shape) < 0.05)
        start = time.process_time()
        fusion = csdsl.fuse(training[whole], sparse)
        print(f"seed {seed}: {fusion} in {time.process_time() - start:.0f} processor seconds", flush=True)
        for name, source, complete in (
            ("complete rows", "complete", training[whole]),
            ("complete rows, no times", "complete", training[whole].reset_index(drop=True)),
            ("sparse rows", "sparse", training[whole]),
            ("both in one table", "complete", pd.concat([training[whole], sparse])),
            ("both, no times", "complete", pd.concat([training[whole], sparse], ignore_index=True)),
            ("fused", "fuse(complete, sparse)", training[whole]),
            ("nothing thinned", "complete", training),
        ):
            params = {"places": places, "complete": complete, "sparse": sparse}
            model = csdsl.loads(SPEC.format(history=source), params=params)
            for k in (10, 20):
                model = model.with_params({"k": k})
                error = model.evaluate(model.solve(certify=False), test=unseen).error
                results.append({"history": name, "k": k, "plan": error.plan, "random": error.random})
    print(f"Root mean squared error on the last third, in mph, over {seeds} seeds")
    print(pd.DataFrame(results).groupby(["k", "history"], sort=False).agg(["mean", "min", "max"]).round(2))


if __name__ == "__main__":
    parts = {"labels": labels, "speeds": speeds}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
