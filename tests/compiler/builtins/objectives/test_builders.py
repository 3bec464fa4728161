"""Each objective of the catalog, from its text to its value, against the plain formula on made-up data."""

import numpy as np
import pandas as pd
import pytest

from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.types import Type
from tests.oracles.detection import detectors_of, information
from tests.support.models import model, removed

X = np.array([0.0, 300, 1000, 1200])
PEOPLE = np.array([1.0, 2, 3, 4])
KERNEL = np.exp(-abs(X[:, None] - X) / 500)
NOISE = 0.25
READ, UNREAD = [0, 2], [1, 3]
TABLES = {
    "spots": {"id": range(4), "x": X, "y": 0, "people": PEOPLE},
    "hits": {"scenario": ["a", "a", "b"], "sensor": [0, 2, 1], "impact": [4, 3, 1]},
    "events": {"scenario": ["a", "b"], "impact": [10, 20], "probability": [0.75, 0.25]},
    "seen": {"sensor": [0, 0, 2, 2], "site": [0, 1, 1, 3], "p": 0.8},
}
FIELD = "phenomenon f { kernel = exponential(length: 500 m, sd: 1); noise = 0.5; mean = 0 }"
FIXED = "sensors s { availability = fixed(area) }"
DETECTORS = "phenomenon f { occupancy = 0.3 }; sensors s { availability = footprints(seen) }"


def bits(covariance):
    return np.linalg.slogdet(covariance)[1] / np.log(4)


READINGS = KERNEL[np.ix_(READ, READ)] + NOISE * np.eye(2)
COVERAGE = "coverage(radius: 250 m, demand: area.people)"
COVERED = (1 + 3 + 4) / 10
VALUES = {
    "variance_reduction": (
        "variance_reduction(f, demand: area.people)",
        removed(KERNEL, READ, NOISE, PEOPLE),
    ),
    "exceedance": ("exceedance(f, limit: 1, demand: area.people)", removed(KERNEL, READ, NOISE, PEOPLE)),
    "worst_sd": (
        "worst_sd(f)",
        max(1 - (KERNEL[READ] * np.linalg.solve(READINGS, KERNEL[READ])).sum(0)) ** 0.5,
    ),
    "information_gain": ("information_gain(f)", bits(READINGS / NOISE)),
    "mutual_information": (
        "mutual_information(f)",
        bits(READINGS) + bits(KERNEL[np.ix_(UNREAD, UNREAD)]) - bits(KERNEL + NOISE * np.diag([1, 0, 1, 0])),
    ),
    "coverage": (COVERAGE, COVERED),
    "facility_location": (
        "facility_location(exponential(length: 500 m, sd: 1))",
        KERNEL[READ].max(axis=0).mean(),
    ),
    "impact": ("impact(hits, undetected: events)", 0.75 * 3 + 0.25 * 20),
    "detection": (
        "detection(f)",
        information(detectors_of([[0.8, 0.8, 0, 0], [0, 0.8, 0, 0.8]]), np.full(4, 0.3), [0, 1]),
    ),
    "worst": (f"worst({COVERAGE}, coverage(radius: 1 m))", 0.5),
    "min": (f"min({COVERAGE}, 0.7)", 0.7),
    "sqrt": (f"sqrt({COVERAGE})", COVERED**0.5),
    "log1p": (f"log1p({COVERAGE})", np.log(1 + COVERED)),
}


def test_every_built_in_that_gives_or_takes_an_objective_has_a_case():
    assert set(VALUES) == {
        name
        for name, entry in BUILTINS.items()
        if entry.result is Type.OBJECTIVE
        or any(Type.OBJECTIVE in parameter.types for parameter in entry.parameters.values())
    }


@pytest.mark.parametrize("name", VALUES)
def test_the_value_of_a_plan(name):
    expression, expected = VALUES[name]
    direction = "minimize" if name in ("impact", "worst_sd") else "maximize"
    sensors = DETECTORS if name == "detection" else f"{FIELD}\n{FIXED}"
    built = model(f"{sensors}\n{direction} {expression}\nsubject to {{ count <= 2 }}", **TABLES)
    assert built.evaluate(pd.DataFrame({"sensor": READ})).value.estimate == pytest.approx(expected)
    assert "Result" in str(built.solve(polish=False))
