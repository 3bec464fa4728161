"""Error on unseen history, beside PySensors and random plans; and how often the 95% intervals hold.

python examples/benchmarks/unseen_error.py

It reads seattle_loops, metr_la, ozone_midwest and beijing_pm25 from CSDSL_DATA (docs/data.md).
It needs the `python-sensors` package.
"""

import sys
import warnings
from bisect import bisect_left
from itertools import product

import numpy as np
import pandas as pd
import pysensors
import real_data

import csdsl

COUNTS = {"seattle_loops": (10, 20), "metr_la": (10, 20), "ozone_midwest": (10, 20), "beijing_pm25": (10,)}
SPEC = """
param k = 10
param places = "sites.csv"
param past = "history.csv"
sites stations = table(places)
phenomenon level { history = past; kernel = empirical() }
sensors kept { availability = fixed(stations) }
maximize variance_reduction(level)
subject to { count <= k }
"""


def split(name):
    """The model of the first two thirds, those rows, and the rest. A station that opens later is left out."""
    sites = pd.read_csv(real_data.require(f"data/{name}/sites.csv"), dtype={"id": str})
    file = "history.csv" if name == "ozone_midwest" else "history.csv.gz"
    history = pd.read_csv(real_data.require(f"data/{name}/{file}"))
    cut = 2 * len(history) // 3
    sites = sites[history[sites.id][:cut].count().to_numpy() > 1]
    train, test = history[["time", *sites.id]][:cut], history[["time", *sites.id]][cut:]
    return csdsl.loads(SPEC, {"places": sites, "past": train}), train, test


def filled(values, by_row):
    """PySensors takes no gaps. Centred values get 0 there, or the mean of their row."""
    gaps = np.isnan(values)
    means = np.nansum(values, axis=1) / np.maximum((~gaps).sum(axis=1), 1)
    return np.where(gaps, by_row * means[:, None], values)


def peer_errors(train, test, count):
    """PySensors' least error by basis and method, over the ways to fill gaps, judged on the test rows."""
    train, test = (frame.drop(columns="time").to_numpy(float) for frame in (train, test))
    train, test = train - np.nanmean(train, axis=0), test - np.nanmean(train, axis=0)
    test, errors = test[np.isfinite(test).any(axis=1)], {}
    for basis, train_by_row in product(("default", "svd"), (False, True)):
        modes = pysensors.basis.SVD(count, random_state=0) if basis == "svd" else None
        model = pysensors.SSPOR(modes, n_sensors=count).fit(filled(train, train_by_row), quiet=True, seed=0)
        chosen = model.get_selected_sensors()
        for method, by_row in product((None, "unregularized"), (False, True)):
            with warnings.catch_warnings(action="ignore"):
                misses = model.predict(filled(test[:, chosen], by_row), method=method) - test
            misses[:, chosen] *= 0
            found = np.sqrt(np.nanmean(misses**2, axis=1)).mean()
            errors[basis, method] = min(found, errors.get((basis, method), np.inf))
    return errors


def random_match(model, test, error):
    """The fewest random sensors that do as well, on average over the plans that `evaluate` draws."""
    ids = test.columns[1:]

    def enough(count):
        return model.evaluate(pd.DataFrame({"sensor": ids[:count]}), test=test).error.random <= error

    return bisect_left(range(len(ids)), True, lo=1, key=enough)


def coverage(model, test, count):
    """The share of unread values within 1.96 standard deviations, by the hour of the day."""
    chosen = [probe.sensor for probe in model.with_params({"k": count}).solve().probes]
    shares = []
    for time, truth in test.set_index("time").iterrows():
        log = pd.DataFrame({"sensor": chosen, "time": time, "value": truth[chosen].to_numpy()})
        found = model.predict(log).set_index("site").drop(index=chosen)
        shares.append(((found.estimate - truth[found.index]).abs() <= 1.96 * found.sd).mean())
    return pd.Series(shares).groupby(pd.to_datetime(test.time).dt.hour.to_numpy()).mean()


def compare(name, model, train, test, count):
    model = model.with_params({"k": count})
    ours, peer = model.evaluate(model.solve(), test=test).error.plan, peer_errors(train, test, count)
    best = min(error for setting, error in peer.items() if setting != ("default", "unregularized"))
    return {
        "data": name,
        "sensors": count,
        "csdsl": ours,
        "PySensors": best,
        "ratio": ours / best,
        "ratio, any setting": ours / min(peer.values()),
        "random to match": random_match(model, test, ours),
    }


def main():
    sets = {name: split(name) for name in COUNTS}
    rows = pd.DataFrame(compare(name, *sets[name], count) for name in COUNTS for count in COUNTS[name])
    print(rows.round(3).to_string(index=False))
    print("mean ratio: {:.3f}; against any setting: {:.3f}".format(*rows.filter(like="ratio").mean()))
    for name, (model, _, _) in sets.items():
        print(f"{name}: {model.check().fitted['level']}")
    model, _, test = sets["ozone_midwest"]
    for count in (5, 10, 20, 50):
        sized = model.with_params({"k": count})
        error = sized.evaluate(plan := sized.solve(), test=test).error
        shares = f"share removed {plan.value.estimate:.2f} by the model, {plan.validated:.2f} validated"
        print(f"ozone, {count} sensors: error {error.plan:.2f} of {error.none:.2f}; {shares}")
    model, _, test = sets["seattle_loops"]
    for count in (10, 20):
        held = coverage(model, test, count)
        extremes = f"{held.min():.1%} at {held.idxmin()}:00, {held.max():.1%} at {held.idxmax()}:00"
        print(f"Seattle, {count} sensors: 95% intervals hold {held.mean():.1%} ({extremes})")


if __name__ == "__main__":
    if sys.argv[1:]:
        sys.exit(__doc__)
    main()
