from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from tests.support.models import model
from tests.support.surveys import KERNEL, POOL, cells, exponential, kriged, samples, surveyed
from tests.support.tables import refused

SITES = cells(4, 300)
KNOWN = samples(12)
PAIRS = [list(pair) for pair in combinations(range(16), 2)]


def planned(goal, count=2, keys=f"{KERNEL}; nugget = square", rest=POOL, **options):
    return surveyed(
        keys, f"{rest}; {goal}; subject to {{ count <= {count} }}", spots=SITES, taken=KNOWN
    ).solve(**options)


def variances(picks):
    return kriged(pd.concat([KNOWN, SITES.iloc[picks].assign(z=0.0)]), SITES)[1]


def picks(plan):
    return [int(probe.sensor[1:]) for probe in plan.probes]


def test_the_value_is_the_share_of_the_mean_kriging_variance():
    plan = planned("maximize variance_reduction(f)", certify=True)
    before, after, least = (
        variances([]).mean(),
        variances(picks(plan)).mean(),
        min(variances(p).mean() for p in PAIRS),
    )
    assert (plan.remaining.before, plan.remaining.after) == pytest.approx((before, after))
    assert plan.value.estimate == pytest.approx(1 - after / before) and after == pytest.approx(least)
    assert plan.certificate.bound >= 1 - least / before


def test_sensors_that_fail_are_valued_after_a_survey():
    plan = planned("maximize variance_reduction(f)", rest=POOL.replace("cost = 1", "response = 0.5"))
    first, second = picks(plan)
    left = np.mean([variances(each).mean() for each in ([], [first], [second], [first, second])])
    assert plan.value.low <= 1 - left / variances([]).mean() <= plan.value.high


def test_a_trend_with_no_data_is_valued_against_the_variance_about_it():
    def terms(table):
        return np.column_stack([np.ones(len(table)), table.y])

    def value(chosen):
        _, left = kriged(SITES.iloc[chosen].assign(z=0.0), SITES.drop(index=chosen), terms)
        return 1 - left.sum() / np.trace((np.eye(16) - terms(SITES) @ np.linalg.pinv(terms(SITES))) @ matrix)

    matrix = exponential(SITES, SITES) + 0.04 * np.eye(16)
    goal = "maximize variance_reduction(f); subject to { count <= 2 }"
    body = f"phenomenon f {{ {KERNEL}; trend = [y] }}; {POOL}; {goal}"
    plan = model(body, spots=SITES).solve(certify=True)
    best = max(value(pair) for pair in PAIRS if SITES.y[pair].nunique() == 2)
    assert plan.value.estimate == pytest.approx(value(picks(plan)), abs=1e-3) == pytest.approx(best, abs=1e-3)
    assert plan.certificate.bound >= best and any("too few" in note for note in plan.notes)


def test_exceedance_weighs_by_doubt_and_tells_the_share_that_is_misclassified():
    plan = planned("maximize exceedance(f, limit: 3.2)")
    mean, before = kriged(KNOWN, SITES)
    after = variances(picks(plan))
    chance = norm.sf(3.2, mean, np.sqrt(before))
    weights = chance * (1 - chance) / before
    assert plan.value.estimate == pytest.approx(1 - weights @ after / (weights @ before))
    generator = np.random.default_rng(0)
    later_mean = generator.normal(mean, np.sqrt(before - after), (100_000, 16))
    is_wrong = (generator.normal(later_mean, np.sqrt(after)) > 3.2) != (later_mean > 3.2)
    assert plan.remaining.after == pytest.approx(is_wrong.mean(), abs=2e-3)
    assert plan.remaining.before == pytest.approx(np.minimum(chance, 1 - chance).mean())


def test_worst_per_district_is_the_least_of_the_districts():
    def value(chosen):
        sums = pd.DataFrame({"before": variances([]), "after": variances(chosen)}).groupby(SITES.part).sum()
        return (1 - sums.after / sums.before).min()

    plan = planned("maximize worst(variance_reduction(f) per part)")
    assert (
        plan.value.estimate
        == pytest.approx(value(picks(plan)))
        == pytest.approx(max(map(value, PAIRS)), 0.02)
    )


def test_worst_sd_as_a_goal():
    plan = planned("minimize worst_sd(f)")
    least = min(variances(pair).max() for pair in PAIRS) ** 0.5
    assert (
        plan.value.estimate
        == pytest.approx(variances(picks(plan)).max() ** 0.5)
        == pytest.approx(least, 0.01)
    )
    assert plan.baseline == pytest.approx(variances([]).max() ** 0.5)
    assert planned("minimize worst_sd(f)", solver="exact").value.estimate == pytest.approx(least)


def test_worst_sd_as_a_target():
    limit = min(variances(pair).max() for pair in PAIRS) ** 0.5 + 1e-4
    plan = planned(f"minimize cost; subject to {{ worst_sd(f) <= {limit} }}", count=16)
    assert len(plan.probes) == 2 and variances(picks(plan)).max() ** 0.5 <= limit
    with refused("infeasible"):
        planned("minimize cost; subject to { worst_sd(f) <= 0.19 }", count=16)


def test_worst_sd_keeps_the_unit_of_the_data():
    goal = f"{POOL}; minimize worst_sd(f); subject to {{ count <= 1 }}"
    skewed = surveyed("", goal, "value", taken=samples(100, seed=3))
    assert skewed.solve().baseline == pytest.approx(skewed.predict()["sd"].max())


@pytest.mark.parametrize(
    ("goal", "pool", "code", "words"),
    [
        ("minimize worst_sd(f)", POOL.replace("cost = 1", "response = 0.5"), "unsupported", "sure to read"),
        ("maximize worst(information_gain(f) per part)", POOL, "unsupported", "cannot split"),
        ("maximize worst(variance_reduction(f) per prat)", POOL, "unknown-column", "part"),
        ("maximize sqrt(variance_reduction(f) per part)", POOL, "wrong-type", "belongs in `worst`"),
    ],
)
def test_refusals(goal, pool, code, words):
    with refused(code, words):
        planned(goal, rest=pool)


def two_pollutants(dust, gas, budget=4):
    return model(
        f"""phenomenon pm {{ kernel = white(sd: 1); noise = 1 }}; phenomenon co {{ kernel = white(sd: 1); noise = 1 }}
        sensors dust {{ availability = fixed(area); {dust} }}
        sensors gas {{ availability = fixed(area); cost = 3; {gas} }}
        maximize variance_reduction(pm) + variance_reduction(co); subject to {{ cost <= {budget} }}""",
        spots={"id": ["a"]},
    )


def test_a_pool_is_credited_only_with_what_it_measures():
    apart = two_pollutants("measures = pm; cost = 1", "measures = [co]")
    assert apart.evaluate({"pool": ["dust"], "sensor": ["a"]}).value.estimate == pytest.approx(0.5)
    assert len(apart.solve().probes) == 2 and apart.solve().value.estimate == pytest.approx(1)
    both = two_pollutants("measures = pm; cost = 1", "measures = [co, pm]; noise = [2, 0.5]", budget=3)
    assert both.solve().value.estimate == pytest.approx(1 / 5 + 4 / 5)
    installed = two_pollutants("measures = pm; installed = true", "measures = co").solve()
    assert (installed.baseline, installed.value.estimate) == pytest.approx((0.5, 1))


@pytest.mark.parametrize(
    ("gas", "code", "words"),
    [
        ("", "missing", "`gas` does not say"),
        ("measures = pm", "missing", "no pool measures `co`"),
        ("measures = co; noise = [1, 2]", "bad-value", "one number for each"),
        ("measures = [co, co]", "duplicate", "twice"),
    ],
)
def test_measures_are_never_guessed(gas, code, words):
    with refused(code, words):
        two_pollutants("measures = pm; cost = 1", gas).solve()


def test_the_page_maps_the_nugget_too_and_names_the_scale(tmp_path):
    goal = f"{POOL}; maximize variance_reduction(f); subject to {{ count <= 2 }}"
    plan = surveyed(f"{KERNEL}; nugget = square; transform = log", goal, "value", SITES, KNOWN).solve()
    plan.save(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text()
    assert f"from {variances(picks(plan)).min() ** 0.5:.4g} to" in page and "those of log(f)" in page
