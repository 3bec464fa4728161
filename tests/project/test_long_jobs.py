"""Jobs with many slots or readings give, by their shortcuts, what the plain ways give. The data is made up."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.runtime import memory, thresholds

GENERATOR = np.random.default_rng(0)
SITES = pd.DataFrame(GENERATOR.random((40, 2)) * 4_000, columns=["x", "y"]).assign(id=range(40))
FIELD = "kernel = matern(nu: 2.5, length: 900 m, sd: 2); noise = 0.5; mean = 1"
TIMED = f"""time {{ start = "2026-05-04 00:00"; slots = 30; step = 1 h; zone = "UTC" }}
    phenomenon f {{ {FIELD}; temporal = exponential(length: 2 h) }}"""
GOAL = "maximize variance_reduction(f)"
TERMS = "contract terms for s { at most 2 probes per 6 h; pay 0.5 * n + 0.1 * n^2 }"


def model(text, **tables):
    params = "".join(f'param {name} = "{name}.csv"\n' for name in ("spots", *tables))
    return csdsl.loads(f"{params}sites area = table(spots)\n{text}", {"spots": SITES, **tables})


def log(n_readings, first_hour=0):
    generator = np.random.default_rng(1)
    hours = pd.to_timedelta(generator.integers(first_hour, 30, n_readings), unit="h")
    sites = generator.integers(40, size=n_readings)
    return pd.DataFrame({"site": sites, "time": pd.Timestamp("2026-05-04") + hours, "value": sites % 3})


@pytest.mark.parametrize(
    ("text", "switches"),
    [
        ("sensors s { availability = fixed(area); reads = always }; subject to { count <= 6 }", {}),
        (f"sensors s {{ availability = fixed(area) }}; {TERMS}; subject to {{ cost <= 50 }}", {}),
        (
            f"sensors s {{ availability = fixed(area) }}; {TERMS}; subject to {{ cost <= 90 }}",
            {"SHORTLISTED_CANDIDATES": 0},
        ),
    ],
    ids=["steady", "overlaps", "shortlists"],
)
def test_a_stand_in_plans_about_as_well_as_the_exact_search(monkeypatch, text, switches):
    monkeypatch.setattr(thresholds, "STAND_IN_STEP_COST", np.inf)
    exact = model(f"{TIMED}; {text}; {GOAL}").solve(polish=False, certify=False)
    for name, value in {"STAND_IN_STEP_COST": 0, "OVERLAP_GAIN": 2, **switches}.items():
        monkeypatch.setattr(thresholds, name, value)
    steered = model(f"{TIMED}; {text}; {GOAL}")
    assert steered._compiled.objective.is_steered
    assert steered.solve(polish=False, certify=False).value.estimate >= 0.985 * exact.value.estimate


def test_estimates_by_the_smoother_are_those_of_one_factorization(monkeypatch):
    estimates = []
    for saving in (0, np.inf):
        monkeypatch.setattr(thresholds, "SMOOTHER_SAVING", saving)
        estimates.append(model(TIMED).predict(log(300, first_hour=-4))[["estimate", "sd"]].to_numpy())
    assert estimates[0] == pytest.approx(estimates[1], abs=1e-9)


def test_a_stored_posterior_gives_the_same_plan(monkeypatch):
    text = f"""phenomenon f {{ {FIELD}; readings = earlier }}
        sensors s {{ availability = fixed(area) }}; {GOAL}; subject to {{ count <= 7 }}"""
    plans = []
    for share in (0, np.inf):
        monkeypatch.setattr(thresholds, "WELL_KNOWN_SHARE", share)
        plans.append(model(text, earlier=log(25).drop(columns="time")).solve(polish=False))
    assert plans[0].probes == plans[1].probes
    assert plans[0].value.estimate == pytest.approx(plans[1].value.estimate)


def test_too_many_possible_probes_are_refused_before_their_landings_are_built(monkeypatch):
    monkeypatch.setattr("csdsl.compiler.sensors.candidates.MOST_CANDIDATES", 1_000)
    monkeypatch.delattr("csdsl.compiler.sensors.landings.site_chances")
    with pytest.raises(csdsl.CsdslError, match="1,200 possible probes"):
        model(
            f"{TIMED}; sensors s {{ availability = fixed(area) }}; {GOAL}; subject to {{ count <= 3 }}"
        ).solve()


@pytest.mark.parametrize(
    ("pool", "goal", "what"),
    [
        ("sensors s { availability = fixed(area) }", "maximize coverage(radius: 9 km)", "this radius"),
        (f"{TIMED}; sensors s {{ availability = fixed(area) }}", GOAL, "the pool `s`"),
    ],
)
def test_a_table_that_would_not_fit_is_refused_before_it_is_built(monkeypatch, pool, goal, what):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "capacity", lambda: 30_000)
    with pytest.raises(csdsl.CsdslError, match=f"{what} needs about"):
        model(f"{pool}; {goal}; subject to {{ count <= 3 }}").solve()


def test_coverage_that_is_built_and_read_in_pieces_is_the_same(monkeypatch):
    text = """sensors s { availability = fixed(area where x > 900) }
        maximize coverage(radius: 700 m); subject to { count <= 6 }"""
    monkeypatch.setattr("csdsl.compiler.builtins.objectives.facility_location._CHUNK_PAIRS", 20)
    monkeypatch.setattr("csdsl.core.objectives.facility_location.score_tables._CHUNK_SCORES", 10)
    monkeypatch.setattr("csdsl.core.objectives.facility_location.score_tables._WHOLE_PRODUCT_SHARE", 1)
    plan = model(text).solve()
    places = SITES[["x", "y"]].to_numpy()
    picks = [int(probe.sensor) for probe in plan.probes]
    is_covered = (np.linalg.norm(places[:, None] - places[picks], axis=2) <= 700).any(axis=1)
    assert plan.value.estimate == pytest.approx(is_covered.mean())
    monkeypatch.undo()
    assert plan.probes == model(text).solve().probes


def test_a_stand_in_never_enters_the_exact_solver(monkeypatch):
    monkeypatch.setattr(thresholds, "ENUMERATION_WORK", 0)
    pool = "sensors s { availability = fixed(area where x < 1200); reads = always }"
    plans = []
    for least_cost in (0, np.inf):
        monkeypatch.setattr(thresholds, "STAND_IN_STEP_COST", least_cost)
        plans.append(model(f"{TIMED}; {pool}; {GOAL}; subject to {{ count <= 2 }}").solve(solver="exact"))
    assert plans[0].value.estimate == pytest.approx(plans[1].value.estimate, rel=1e-9)
    assert plans[0].certificate.bound == pytest.approx(plans[1].certificate.bound, rel=1e-9)
