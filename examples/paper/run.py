"""Rerun section 5 of "Toward Community Sensing" (Krause, Horvitz, Kansal and Zhao) and draw its figures.

The speeds are real. The route requests and the drivers are made up.
It reads seattle_loops from CSDSL_DATA (docs/data.md).
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import seattle
from experiments import Study
from matplotlib.axes import Axes
from matplotlib.figure import Figure

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))
import real_data

ERROR, SHARE = "Demand-weighted RMS error, mph", "Share of variance removed"
PANELS = {
    "1a": ("Predicted and measured error", Study.accuracy, ERROR),
    "1b": ("Each objective by its own measure", Study.coverage, SHARE),
    "1c": ("Planning with and without demand", Study.weighting, ERROR),
    "2a": ("Spatial obfuscation", Study.cells, ERROR),
    "2b": ("Sparse querying", Study.cars, ERROR),
    "3a": ("Learning curve, 10 random segments", Study.learning, ERROR),
    "3b": ("Fixed against mobile, budget 50", Study.prices_of_fixed, ERROR),
    "3c": ("Three time slices, an hour apart", Study.slices, ERROR),
}
AXES = {
    "queries": "Queries",
    "anchors": "Stations with a known covariance",
    "price": "Price of a fixed sensor",
}


def draw_curves(axes: Axes, table: pd.DataFrame, measure: str) -> None:
    """Curves named "a, b" share a colour by a, and the second of them is dashed."""
    groups = [name.split(",")[0] for name in table]
    for number, name in enumerate(table):
        first = groups.index(groups[number])
        colour, style = (
            f"C{list(dict.fromkeys(groups)).index(groups[number])}",
            ".-" if first == number else ".--",
        )
        if name == "share fixed":
            right = axes.twinx()
            right.plot(table[name], style, color=colour)
            right.set_ylabel("Share of sensors that are fixed", color=colour)
            axes.plot([], style, color=colour, label=name)
        else:
            axes.plot(table[name], style, color=colour, label=name)
    axes.set(xlabel=AXES[table.index.name], ylabel=measure, ylim=(0, 1.08 * axes.get_ylim()[1]))
    axes.legend(frameon=False, loc="center right" if "share fixed" in table else "best")


def draw_demand(axes: Axes, stations: pd.DataFrame, requests: pd.DataFrame) -> None:
    demand = stations.assign(routes=stations.id.map(requests.site.value_counts())).fillna({"routes": 0})
    dots = axes.scatter("lon", "lat", c="routes", s=14, cmap="plasma_r", data=demand.sort_values("routes"))
    axes.figure.colorbar(dots, label="Requested routes that pass")
    axes.set(title="(2c) Made-up demand", xlabel="Longitude", ylabel="Latitude")
    axes.locator_params(axis="x", nbins=4)
    axes.set_aspect(1 / np.cos(np.radians(stations.lat.mean())), adjustable="datalim")


def queries_to(curve: pd.Series, level: float) -> str:
    """Where a rising curve first reaches `level`, between the counts that were tried."""
    if curve.max() < level:
        return f"over {curve.index[-1]}"
    return f"{np.interp(level, curve.cummax(), curve.index):.1f}"


def report(name: str, table: pd.DataFrame) -> None:
    title, _, measure = PANELS[name]
    shown = table.round(2).rename(index="{:g}".format).astype(object)
    if measure == SHARE:
        shown.loc["to reach 0.8"] = table.apply(queries_to, level=0.8)
    elif table.index.name == "queries":
        shown.loc["to halve"] = (1 - table / table.iloc[0]).apply(queries_to, level=0.5)
    print(f"({name}) {title}. {measure}\n{shown.to_string()}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "output", type=Path, metavar="OUTPUT", help="a folder for the figures and their tables"
    )
    parser.add_argument("--quick", action="store_true", help="a few points of each curve, roughly")
    parser.add_argument("--seed", type=int, default=0, help="of the made-up requests and drivers")
    arguments = parser.parse_args()
    try:
        train, test = seattle.read(real_data.require("data/seattle_loops"), arguments.seed)
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as failure:
        parser.error(f"{failure.filename}: {failure.strerror}")

    study = Study(train, test, arguments.quick)
    figures = {number: Figure(figsize=(14, 4.4), layout="constrained") for number in "123"}
    axes = {
        number + letter: one
        for number, figure in figures.items()
        for letter, one in zip("abc", figure.subplots(1, 3), strict=True)
    }
    draw_demand(axes["2c"], train["stations"], train["requests"])
    for name, (title, experiment, measure) in PANELS.items():
        table = experiment(study)
        table.to_csv(arguments.output / f"{name}.csv")
        report(name, table)
        draw_curves(axes[name], table, measure)
        axes[name].set_title(f"({name}) {title}")
    for number, figure in figures.items():
        figure.supxlabel("Real Seattle speeds; made-up route requests and drivers", fontsize="small")
        figure.savefig(arguments.output / f"figure{number}.png")


if __name__ == "__main__":
    main()
