"""Real data, against the values that gstat 2.1.6 gives."""

import numpy as np
import pandas as pd
import pytest

import csdsl

ORDINARY = "exponential(length: 400 m, sd: sqrt(0.6))"
CELLS = 'table("grid.csv")'


def meuse(real_data, kernel, trend="", sites=CELLS, samples="samples.csv", goal=""):
    return csdsl.loads(
        f"""sites cells = {sites}
        phenomenon zinc {{
            survey = table("{samples}").zinc; kernel = {kernel} + white(sd: sqrt(0.05)); transform = log; {trend}
        }}
        sensors cores {{ availability = fixed(cells) }}
        {goal}""",
        folder=real_data("data/meuse"),
    )


@pytest.mark.parametrize(
    ("name", "kernel", "keys"),
    [
        ("ok", ORDINARY, {}),
        ("ok", ORDINARY, {"sites": 'grid(region("area.shp"), spacing: 40 m)', "samples": "samples.gpkg"}),
        ("ok_sph", "spherical(length: 900 m, sd: sqrt(0.59))", {"samples": "samples.gpkg"}),
        ("aniso", "exponential(length: 600 m, sd: sqrt(0.6), angle: 40, ratio: 0.5)", {}),
        (
            "uk",
            "exponential(length: 300 m, sd: sqrt(0.15))",
            {
                "trend": "trend = [sqrt(dist)]",
                "sites": 'raster("dist.tif", name: "dist")',
                "samples": "samples.gpkg",
            },
        ),
    ],
)
def test_kriging_is_that_of_gstat(real_data, name, kernel, keys):
    reference, grid = (
        pd.read_csv(real_data(f"data/meuse/{file}.csv")) for file in ("gstat_reference", "grid")
    )
    found = (
        meuse(real_data, kernel, **keys)
        .predict()
        .merge(reference.merge(grid).astype({"x": float, "y": float}))
    )
    assert len(found) == 3103
    np.testing.assert_allclose(np.log(found["median"]), found[f"{name}_est"], atol=1e-6)
    np.testing.assert_allclose(
        (np.log(found.high / found.low) / 3.919928) ** 2, found[f"{name}_var"], atol=1e-6
    )


@pytest.mark.parametrize(("count", "most"), [(20, 0.1980), (50, 0.1804)])
def test_added_samples_lower_the_mean_variance(real_data, count, most):
    goal = f"maximize variance_reduction(zinc); subject to {{ count <= {count} }}"
    remaining = meuse(real_data, ORDINARY, goal=goal).solve(certify=False).remaining
    assert remaining.before == pytest.approx(0.229836, abs=1e-6) and remaining.after <= most


def test_added_samples_lower_the_largest_variance(real_data):
    plan = meuse(real_data, ORDINARY, goal="minimize worst_sd(zinc); subject to { count <= 20 }").solve()
    assert plan.baseline**2 == pytest.approx(0.532, abs=1e-3) and plan.value.estimate**2 <= 0.32
