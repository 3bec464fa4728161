"""Maps from real surveys, and intervals by level: python surveys.py [accuracy] [levels].

`accuracy` reads meuse and jura from CSDSL_DATA (docs/data.md), and `levels` reads german_pm10.
With `Rscript` and R's automap on the path, `accuracy` also runs `autoKrige` on the same splits.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import real_data

import csdsl

SURVEY = """
param known = "known.csv"
param wanted = "wanted.csv"
sites places = table(wanted)
phenomenon metal {{ survey = table(known).{metal}; {trend} }}
"""
AUTOMAP = """
suppressMessages({library(sp); library(automap)})
for (case in readLines("cases.txt")) {
  parts <- strsplit(case, ";")[[1]]
  known <- read.csv(paste0(parts[1], "_known.csv")); coordinates(known) <- ~x + y
  wanted <- read.csv(paste0(parts[1], "_wanted.csv")); coordinates(wanted) <- ~x + y
  found <- autoKrige(as.formula(parts[2]), known, wanted, debug.level = 0)$krige_output
  write.csv(data.frame(estimate = found$var1.pred, sd = found$var1.stdev), paste0(parts[1], "_found.csv"))
}
"""
STATIONS = """
param places = "stations.csv"
param past = "history.csv"
sites stations = table(places)
phenomenon pm10 {{ history = past; kernel = empirical(); transform = {transform} }}
sensors kept {{ availability = fixed(stations) }}
maximize variance_reduction(pm10)
subject to {{ count <= 20 }}
"""


def cases():
    """Each case's metal, its covariate if it has one, and its splits into known and wanted samples."""
    meuse = pd.read_csv(real_data.require("data/meuse/samples.csv"))
    jura = [tuple(pd.read_csv(real_data.require(f"data/jura/{name}.csv")) for name in ("train", "test"))]
    folds = [(meuse[meuse.index % 5 != fold], meuse[meuse.index % 5 == fold]) for fold in range(5)]
    for metal in ("cadmium", "copper", "lead", "zinc"):
        yield metal, None, folds
        yield metal, "sqrt(dist)", folds
    for metal in ("Cd", "Co", "Cr", "Cu", "Ni", "Pb", "Zn"):
        yield metal, None, jura


def by_csdsl(metal, covariate, splits):
    spec = SURVEY.format(metal=metal, trend=f"trend = [{covariate}]" if covariate else "")
    return pd.concat(
        csdsl.loads(spec, {"known": known, "wanted": wanted}).predict() for known, wanted in splits
    )


def by_automap(metal, covariate, splits):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, (known, wanted) in enumerate(splits):
            known.to_csv(folder / f"{number}_known.csv")
            wanted.to_csv(folder / f"{number}_wanted.csv")
        lines = [f"{number};{metal} ~ {covariate or 1}\n" for number in range(len(splits))]
        (folder / "cases.txt").write_text("".join(lines))
        (folder / "run.R").write_text(AUTOMAP)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        found = pd.concat(pd.read_csv(folder / f"{number}_found.csv") for number in range(len(splits)))
    return found.assign(
        median=found.estimate, low=found.estimate - 1.96 * found.sd, high=found.estimate + 1.96 * found.sd
    )


def scores(found, truth):
    return {
        "RMSE": np.sqrt(np.mean((found["estimate"].to_numpy() - truth) ** 2)),
        "MAE": np.mean(np.abs(found["median"].to_numpy() - truth)),
        "held": np.mean((found["low"].to_numpy() <= truth) & (truth <= found["high"].to_numpy())),
    }


def accuracy():
    tools = {"csdsl": by_csdsl} | ({"automap": by_automap} if shutil.which("Rscript") else {})
    rows = {}
    for metal, covariate, splits in cases():
        truth = np.concatenate([wanted[metal] for _, wanted in splits])
        by_tool = {
            name: pd.Series(scores(run(metal, covariate, splits), truth)) for name, run in tools.items()
        }
        rows[f"{metal} ~ {covariate or 1}"] = pd.concat(by_tool)
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string())
    print("held:", table.xs("held", axis=1, level=1).mean().round(3).to_dict())
    if "automap" in tools:
        print("mean ratio:", (table["csdsl"] / table["automap"]).mean()[["RMSE", "MAE"]].round(3).to_dict())


def levels():
    """20 of the 41 active stations are read on every day of two later years, and the others are estimated."""
    stations, history, later = (
        pd.read_csv(real_data.require(f"data/german_pm10/{name}.csv"))
        for name in ("stations", "history", "later")
    )
    stations = stations.query("active == 'yes'")
    history = history[["date", *stations.id]]
    truth = later.melt("date", stations.id, "site").dropna()
    for transform in ("none", "auto"):
        model = csdsl.loads(STATIONS.format(transform=transform), {"places": stations, "past": history})
        plan = model.solve()
        is_read = truth.site.isin([probe.sensor for probe in plan.probes])
        found = model.predict(truth[is_read], each_time=True)
        found = found.assign(date=found.time.str[:10]).merge(truth[~is_read])
        is_held = found.value.between(found.low, found.high)
        print(
            f"{transform}: RMSE {np.sqrt(np.mean((found.estimate - found.value) ** 2)):.3f};",
            f"{model.evaluate(plan, test=later[['date', *stations.id]]).error.unread:.3f} on the mean day;",
            f"intervals hold {is_held.mean():.1%}, and {is_held[found.estimate > 40].mean():.1%} above 40;",
            f"{(found.low < 0).mean():.0%} reach below 0",
        )


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "levels": levels}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
