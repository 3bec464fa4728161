import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize

from csdsl.core.gp.transforms import transform_for
from tests.support.models import model
from tests.support.surveys import KERNEL, POOL, cells, exponential, kriged, samples, surveyed
from tests.support.tables import refused


def with_constant(*columns):
    return lambda table: np.column_stack([np.ones(len(table)), *(column(table) for column in columns)])


def assert_maps(frame, mean, variance):
    np.testing.assert_allclose(frame["estimate"], mean, atol=1e-6)
    np.testing.assert_allclose(frame["sd"] ** 2, variance, atol=1e-6)


@pytest.mark.parametrize(
    ("trend", "terms"),
    [
        ("", with_constant()),
        ("trend = [wet]", with_constant(lambda table: table.wet)),
        ("trend = [part]", with_constant(lambda table: table.part == "west")),
        ("trend = [category(part)]", with_constant(lambda table: table.part == "east")),
        (
            "trend = [x, log(y), wet > 0]",
            with_constant(lambda t: t.x, lambda t: np.log(t.y), lambda t: t.wet > 0),
        ),
    ],
)
def test_kriging_is_the_textbook_one(trend, terms):
    assert_maps(surveyed(f"{KERNEL}; {trend}").predict(), *kriged(samples(), cells(), terms))


def test_a_given_mean_is_simple_kriging():
    known = samples()
    mean, variance = kriged(known.assign(z=known.z - 3), cells(), lambda table: np.ones((len(table), 0)))
    assert_maps(surveyed(f"{KERNEL}; mean = 3").predict(), mean + 3, variance)


@pytest.mark.parametrize("in_degrees", [False, True])
def test_the_long_axis_is_clockwise_from_north(in_degrees):
    def turned(table):
        along, across = table.x * 0.5 + table.y * 0.75**0.5, table.x * 0.75**0.5 - table.y * 0.5
        return pd.DataFrame({"x": along, "y": across / 0.25})

    def placed(table):
        degrees = table.assign(lat=table.y / 111_195, lon=20 + table.x / 111_195).drop(columns=["x", "y"])
        return degrees if in_degrees else table

    keys = KERNEL.replace("0.6)", "0.6, angle: 30, ratio: 0.25)")
    found = surveyed(keys, spots=placed(cells()), taken=placed(samples())).predict()
    mean, _ = kriged(samples(), cells(), kernel=lambda left, right: exponential(turned(left), turned(right)))
    np.testing.assert_allclose(found["estimate"], mean, atol=1e-4)


def test_estimates_under_a_logarithm_are_lognormal():
    mean, variance = kriged(samples(), cells())
    law = stats.lognorm(np.sqrt(variance), scale=np.exp(mean))
    found = surveyed(f"{KERNEL}; transform = log", column="value").predict(above=25)
    expected = [law.mean(), law.std(), law.median(), law.ppf(0.025), law.ppf(0.975), law.sf(25)]
    np.testing.assert_allclose(
        found[["estimate", "sd", "median", "low", "high", "chance_above"]].T, expected, 1e-6
    )


@pytest.mark.parametrize(("mean", "sd"), [(3, 0.5), (0.3, 1), (-1, 1)])
def test_the_moments_of_a_square_are_those_of_the_integral(mean, sd):
    root = transform_for("sqrt", np.ones(1))
    second, fourth = (stats.norm(mean, sd).expect(lambda z, power=power: z**power, lb=0) for power in (2, 4))
    assert root.mean(np.array(mean), np.array(sd**2)) == pytest.approx(second)
    assert root.variance(np.array(mean), np.array(sd**2)) == pytest.approx(fourth - second**2)


@pytest.mark.parametrize(
    ("kernel", "free"),
    [
        ("exponential() + white()", [0, 1, 2]),
        ("exponential(length: 300 m) + white()", [1, 2]),
        ("exponential(sd: 0.6) + white()", [0, 2]),
        ("exponential() + white(sd: 0.2)", [0, 1]),
        ("exponential(sd: 0.6) + white(sd: 0.2)", [0]),
    ],
)
def test_the_fit_maximizes_the_likelihood_of_the_contrasts(kernel, free):
    known = samples(120, seed=3)
    terms = with_constant(lambda table: table.wet)
    contrasts = np.linalg.svd(terms(known))[0][:, 2:]

    def numbers(logarithms):
        values = np.array([300, 0.36, 0.04])
        values[free] = np.exp(logarithms)
        return values

    def deviance(logarithms):
        length, sill, nugget = numbers(logarithms)
        matrix = contrasts.T @ (exponential(known, known, length, sill) + nugget * np.eye(120)) @ contrasts
        return np.linalg.slogdet(matrix)[1] + known.z @ contrasts @ np.linalg.solve(
            matrix, contrasts.T @ known.z
        )

    length, sill, nugget = numbers(minimize(deviance, np.log([300, 0.36, 0.04])[free]).x)
    mean, variance = kriged(
        known, cells(), terms, lambda left, right: exponential(left, right, length, sill), nugget
    )
    found = surveyed(f"kernel = {kernel}; trend = [wet]; transform = none", taken=known).predict()
    np.testing.assert_allclose(found[["estimate", "sd"]].T, [mean, np.sqrt(variance)], atol=2e-3)


def test_a_large_survey_is_fitted_in_blocks_and_finds_its_direction():
    known = samples(1200, length=150, width=2000)
    known = known.assign(x=known.x * 3, z=known.z - 0.5 * known.wet)
    prior = surveyed("transform = none", taken=known)._cache.field("f").fitted
    numbers = dict(part.split(": ") for part in prior.split("(", 1)[1].split(")")[0].split(", "))
    assert float(numbers["angle"]) == pytest.approx(90, abs=6) and float(numbers["ratio"]) == pytest.approx(
        1 / 3, 0.25
    )
    assert float(numbers["sd"]) == pytest.approx(0.6, 0.15)


def test_what_check_prints_gives_the_same_map_and_plan():
    goal = f"{POOL}; maximize variance_reduction(f); subject to {{ count <= 3 }}"
    fitted = surveyed("trend = [wet]", goal, "value", taken=samples(100, seed=3))
    check = fitted.check()
    assert "transform = log" in check.fitted["f"] and "* wet" in check.fitted["f"]
    pasted = surveyed(
        f"trend = [wet]; kernel = {check.fitted['f']}\n", goal, "value", taken=samples(100, seed=3)
    )
    pd.testing.assert_frame_equal(pasted.predict(), fitted.predict())
    assert pasted.solve().value.estimate == pytest.approx(fitted.solve().value.estimate)
    error = check.cross_validated["f"]
    assert error.rmse < 0.8 * error.rmse_of_mean and 0.85 < error.coverage <= 1


def test_cross_validation_does_not_see_the_sample_that_it_estimates():
    noise = samples(100).assign(z=np.random.default_rng(1).normal(size=100))
    error = surveyed("", taken=noise).check().cross_validated["f"]
    assert error.rmse > 0.97 * error.rmse_of_mean


def test_a_reading_removes_the_nugget_of_a_site_but_not_that_within_a_square():
    reading = {"site": ["c7"], "value": [4.0]}
    at_site = surveyed().predict(reading).iloc[7]
    assert (at_site["estimate"], at_site["sd"]) == pytest.approx((4, 0), abs=1e-4)
    both = pd.concat([samples(), cells().iloc[[7]].assign(z=4.0)])
    assert_maps(surveyed(f"{KERNEL}; nugget = square").predict(reading), *kriged(both, cells()))
    assert surveyed(taken=both).predict().iloc[7]["estimate"] == pytest.approx(4)


def test_a_surveyed_field_is_the_same_in_every_slot():
    slots = 'time { start = "2026-03-02"; slots = 2; step = 1 d; zone = "UTC" }'
    found = surveyed(rest=slots).predict({"site": ["c7"], "time": ["2026-02-01"], "value": [4.0]})
    alone = surveyed().predict({"site": ["c7"], "value": [4.0]})
    assert_maps(found, np.tile(alone["estimate"], 2), np.tile(alone["sd"] ** 2, 2))


def test_a_covariate_that_the_survey_lacks_is_that_of_the_nearest_site():
    known = samples()
    at_cell = known.assign(wet=np.cos((known.x // 200 + 0.5) * 200 / 400))
    found = surveyed(f"{KERNEL}; trend = [wet]", taken=known.drop(columns="wet")).predict()
    assert_maps(found, *kriged(at_cell, cells(), with_constant(lambda table: table.wet)))


def test_a_trend_with_no_data_is_estimated_from_the_readings():
    read = cells().iloc[::4].assign(z=lambda table: 1000 + np.sin(table.y) + table.wet)
    free = model(f"phenomenon f {{ {KERNEL}; trend = [wet] }}", spots=cells())
    found = free.predict(read.rename(columns={"id": "site", "z": "value"})).drop(index=read.index)
    mean, variance = kriged(read, cells().drop(index=read.index), with_constant(lambda table: table.wet))
    np.testing.assert_allclose(found[["estimate", "sd"]].T, [mean, np.sqrt(variance)], atol=2e-4)


def test_a_trend_gives_the_means_of_sites_without_history():
    spots = cells().assign(height=np.random.default_rng(0).uniform(0, 30, 36))
    history = pd.DataFrame(
        spots.height.to_numpy() + np.random.default_rng(1).normal(size=(40, 36)), columns=spots.id
    )
    body = "phenomenon f { history = past; kernel = white(); trend = [height] }"
    found = model(body, spots=spots, past=history.iloc[:, ::2]).predict(
        {"site": ["c0"], "value": [spots.height[0]]}
    )
    np.testing.assert_allclose(found["estimate"], spots.height, atol=0.7)


@pytest.mark.parametrize(
    ("keys", "change", "code", "words"),
    [
        ("transform = log", {"z": [0.0, *range(1, 40)]}, "bad-cell", "has no `log`"),
        ("", {"z": [-9999, *np.linspace(1, 2, 39)]}, "bad-cell", "code for a gap"),
        ("", {"z": 2.0}, "too-little-data", "do not vary"),
        ("", {"z": [1, 2, 3, *[None] * 37]}, "too-little-data", "has 3 samples"),
        ("", {"x": np.linspace(9e5, 9.01e5, 40)}, "bad-coordinates", "km from the sites"),
        ("trend = [part]", {"part": "east"}, "too-little-data", 'part == "west"'),
        ("trend = [wet]", {"wet": [None, *range(39)]}, "bad-cell", "holds no value"),
        ("trend = [1]", {}, "wrong-type", "must vary"),
        ("trend = [wet]; mean = 3", {}, "unsupported", "takes no `mean`"),
        ('history = "h.csv"', {}, "unsupported", "takes no `history`"),
        ("kernel = empirical()", {}, "unsupported", "plain distance"),
        ("kernel = exponential() + rbf()", {}, "unsupported", "only one kernel"),
        ("kernel = exponential(angle: 10)", {}, "missing", "go together"),
        (f"{KERNEL}; transform = auto", {}, "unsupported", "`auto` needs"),
    ],
)
def test_refusals(keys, change, code, words):
    with refused(code, words):
        surveyed(keys, taken=samples().assign(**change)).predict()
