"""The paper's experiments. Each gives a table with a column for each curve; errors are in mph."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import csdsl
from csdsl.results import Evaluation

SPECS = Path(__file__).parent / "specs"
# Sides that cut these roads into about as many cells as the paper's 13, 53 and 146.
CELL_SIZES = ("8 km", "2.25 km", "550 m")


class Study:
    """Plans are made on `train`, and scored on the speeds, requests and drivers of `test`."""

    def __init__(self, train: dict[str, pd.DataFrame], test: dict[str, pd.DataFrame], quick: bool) -> None:
        self.train, self.test = train, test
        self.values = {
            "queries": (0, 2, 10) if quick else (0, 1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50),
            "price": (1, 4) if quick else (1, 1.25, 1.5, 2, 3, 4, 5),
            "anchors": (16,) if quick else (2, 4, 8, 16, 32, 64, 128, 200),
        }
        self.draws = 1 if quick else 10
        self.options = {"certify": False} | ({"epsilon": 0.2, "polish": False} if quick else {})

    def model(self, *parts: str, **params: object) -> csdsl.Model:
        text = "\n".join(f'import "{part}.cs"' for part in ("common", *parts))
        return csdsl.loads(text, self.train | params, SPECS)

    def judge(self, plan: object, *parts: str, **params: object) -> Evaluation:
        later = {name: self.test[name] for name in ("requests", "drivers")}
        # Only the errors and the random plans are used, so the plan's own value may be rough.
        return self.model(*parts, **params | later).evaluate(plan, self.test["history"], epsilon=0.2)

    def curve(self, *parts: str, over: str = "queries", **params: object) -> pd.DataFrame:
        """With the sample covariance, a row for each value of the parameter `over`."""
        parts, settings = ("sample", *parts), {over: self.values[over]}
        rows = []
        for point in self.model(*parts, **params).sweep(settings, **self.options).points:
            judged = self.judge(point.plan, *parts, **params | point.settings)
            rows.append(
                point.settings
                | {"value": point.plan.value.estimate, "random value": judged.random.mean}
                | {"optimized": judged.error.plan, "random": judged.error.random}
                | {"fixed": sum(probe.pool == "segments" for probe in point.plan.probes)}
                | {"probes": judged.probes}
            )
        return pd.DataFrame(rows).set_index(over)

    @cached_property
    def segments(self) -> pd.DataFrame:
        return self.curve("segments")

    @cached_property
    def unweighted(self) -> pd.DataFrame:
        everywhere = pd.DataFrame({"route": 0, "site": self.train["stations"].id})
        return self.curve("segments", requests=everywhere)

    def accuracy(self) -> pd.DataFrame:
        prior = self.model("sample", "segments").predict(pd.DataFrame({"site": [], "value": []}))
        demand = self.train["requests"].site.value_counts().reindex(prior.site, fill_value=0)
        variance, curve = np.average(prior.sd**2, weights=demand), self.segments
        return pd.DataFrame(
            {
                "optimized, measured": curve.optimized,
                "optimized, predicted": np.sqrt(variance * (1 - curve.value)),
                "random, measured": curve.random,
                "random, predicted": np.sqrt(variance * (1 - curve["random value"])),
            }
        )

    def coverage(self) -> pd.DataFrame:
        return pd.DataFrame({"by demand": self.segments.value, "uniform": self.unweighted.value})

    def weighting(self) -> pd.DataFrame:
        curves = {"by demand": self.segments.optimized, "uniform": self.unweighted.optimized}
        return pd.DataFrame(curves | {"random": self.segments.random})

    def cells(self) -> pd.DataFrame:
        counts = {
            size: self.model("sample", "cells", size=size).check().pools[0].sensors for size in CELL_SIZES
        }
        curves = {
            f"{count} cells": self.curve("cells", size=size).optimized for size, count in counts.items()
        }
        return pd.DataFrame({"segments": self.segments.optimized} | curves | {"random": self.segments.random})

    def cars(self) -> pd.DataFrame:
        return _side_by_side(self.segments, self.curve("cars"))

    def learning(self) -> pd.DataFrame:
        """The mean error of random plans of 10, which are the same plans for every model."""
        stations = self.train["stations"]
        any_ten = pd.DataFrame({"sensor": stations.id[:10]})

        def error(*parts: str, **params: object) -> float:
            return self.judge(any_ten, *parts, "segments", **params).error.random

        errors = {0: error("isotropic")}
        for count in self.values["anchors"]:
            draws = (stations.sample(count, random_state=seed) for seed in range(self.draws))
            errors[count] = np.mean([error("anchored", anchors=anchors) for anchors in draws])
        errors[len(stations)] = error("anchored", anchors=stations)
        return pd.DataFrame({"anchored": errors, "sample covariance": error("sample")}).rename_axis("anchors")

    def prices_of_fixed(self) -> pd.DataFrame:
        curve = self.curve("mixed", over="price")
        return pd.DataFrame({"error": curve.optimized, "share fixed": curve.fixed / curve.probes})

    def slices(self) -> pd.DataFrame:
        return _side_by_side(*(self.curve(pool, "slices") for pool in ("segments", "cars")))


def _side_by_side(segments: pd.DataFrame, cars: pd.DataFrame) -> pd.DataFrame:
    pools = {"segments": segments, "cars": cars}
    return pd.DataFrame(
        {f"{pool}, {way}": curve[way] for pool, curve in pools.items() for way in ("optimized", "random")}
    )
