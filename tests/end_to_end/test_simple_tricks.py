"""Problems too large to enumerate, on which plain greedy loses to a simple trick. All data is made up."""

import numpy as np
import pandas as pd
import pytest

from csdsl.core.constraints.relaxation import LinearRelaxation
from csdsl.core.objectives.gaussian.districts import DistrictState
from csdsl.core.problem import Effort, Sampling
from csdsl.runtime import memory, thresholds
from tests.support.models import chosen, matern, model, removed

RANDOM = np.random.default_rng(0)
PLACES = RANDOM.random((300, 2)) * 5_000
SPOTS = {
    "id": range(300),
    "x": PLACES[:, 0],
    "y": PLACES[:, 1],
    "owner": ["acme"] * 40 + [f"solo{number}" for number in range(260)],
    "district": (PLACES // 1_700) @ [1, 3],
}
MATRIX = matern(PLACES, PLACES, 600)
FIELD = "phenomenon f { kernel = matern(nu: 1.5, length: 600 m, sd: 1); noise = 0.2 }"
FIXED = "sensors s { availability = fixed(area); cost = 1 }"
FLEET_VALUE = removed(MATRIX, list(range(40)), 0.04)


@pytest.fixture(autouse=True)
def short_walks(monkeypatch):
    monkeypatch.setattr(thresholds, "LONG_WALK_ENTRIES", 1e7)


def solved(rest, pools=FIXED, **options):
    return model(f"{FIELD}; {pools}; {rest}", spots=SPOTS).solve(**options)


def with_fleet(pay, rest, **options):
    pools = f"""sensors solo {{ availability = fixed(area where owner != "acme"); cost = 1 }}
        sensors fleet {{ availability = fixed(area where owner == "acme") }}
        contract terms for fleet {{ pay {pay} }}"""
    return solved(rest, pools, certify=False, **options)


@pytest.mark.parametrize("pay", ["10", "8 + 0.05 * n", "1.58 * sqrt(n)"])
@pytest.mark.parametrize("polish", [True, False])
def test_a_fleet_that_costs_10_is_seen_under_every_goal(pay, polish):
    most = with_fleet(pay, "maximize variance_reduction(f); subject to { cost <= 12 }", polish=polish)
    assert most.value.estimate >= FLEET_VALUE - 1e-9
    net = with_fleet(pay, "maximize variance_reduction(f) - 0.04 * cost", polish=polish)
    assert net.value.estimate >= FLEET_VALUE - 0.4 - 1e-9 > 0
    goal = f"minimize cost; subject to {{ variance_reduction(f) >= {FLEET_VALUE - 0.001} }}"
    assert with_fleet(pay, goal, polish=polish).cost <= 10


def test_a_tight_spacing_holds_as_many_as_a_sweep_from_left_to_right():
    swept = []
    for site in np.argsort(PLACES[:, 0]):
        if (np.linalg.norm(PLACES[swept] - PLACES[site], axis=1) >= 700).all():
            swept.append(site)
    for relation in ("<=", "=="):
        limits = f"count {relation} {len(swept)}; spacing(s) >= 700 m"
        plan = solved(f"maximize variance_reduction(f); subject to {{ {limits} }}", certify=False)
        assert plan.value.estimate > removed(MATRIX, swept, 0.04)


TWO_SLOTS = 'time { start = "2026-03-02"; slots = 2; step = 1 h; zone = "UTC" }'
FAILING = FIXED.replace("}", "; response = 0.6 }")
CHANCES = pd.DataFrame(
    {
        "sensor": np.repeat(range(250), 3),
        "site": np.arange(750) * 7 % 50,
        "probability": 0.3,
    }
)
DISTRICT_MODELS = {
    "fixed": f"{FIELD}; {FIXED}",
    "failing": f"{FIELD}; {FAILING}",
    "timed": f"{TWO_SLOTS}; {FIELD.replace('}', '; temporal = exponential(length: 2 h) }')}; {FAILING}",
    "moving": f"{FIELD}; sensors s {{ availability = probabilities(chances) }}",
    "installed": f"{FIELD}; {FAILING}; sensors old {{ availability = fixed(area where x < 400); installed = true; "
    "response = 0.5 }",
}


@pytest.mark.parametrize("name", DISTRICT_MODELS)
def test_districts_that_share_a_posterior_gain_what_each_does_alone(monkeypatch, name):
    def parts():
        goal = "maximize worst(variance_reduction(f) per district); subject to { count <= 9 }"
        compiled = model(f"{DISTRICT_MODELS[name]}; {goal}", spots=SPOTS, chances=CHANCES)._compiled
        state = compiled.objective.state_at((3, 50, 51, 200, 201), Sampling(8, stratified=True, precise=True))
        at_plan = state.without(50).without(3).parts
        gains = at_plan.gains(np.arange(compiled.candidates.size))
        return type(at_plan), compiled.objective.n_parts, at_plan.values, gains

    joint_type, n_joint, *joint = parts()
    monkeypatch.setattr(thresholds, "JOINT_DISTRICT_ENTRIES", 0)
    apart_type, n_apart, *apart = parts()
    assert joint_type is DistrictState and apart_type is not DistrictState
    assert (n_joint, n_apart) == (2 if name == "timed" else 1, 9)
    for ours, theirs in zip(joint, apart, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-9)


def test_the_bound_on_the_worst_district_shares_the_probes_among_all():
    plan = solved("maximize worst(variance_reduction(f) per district); subject to { count <= 18 }")
    picks = list(map(int, chosen(plan)))
    values = [removed(MATRIX, picks, 0.04, 1.0 * (SPOTS["district"] == each)) for each in range(9)]
    assert plan.value.estimate == pytest.approx(min(values)) and plan.certificate.ratio > 0.7


def test_the_largest_deviation_has_a_certificate():
    plan = solved("minimize worst_sd(f); subject to { count <= 30 }", polish=False)
    assert 0.4 * plan.value.estimate < plan.certificate.bound < plan.value.estimate


def test_the_largest_deviation_pays_for_many_probes_though_not_for_the_first():
    def largest_sd(picks):
        explained = MATRIX[picks] * np.linalg.solve(
            MATRIX[np.ix_(picks, picks)] + 0.04 * np.eye(len(picks)), MATRIX[picks]
        )
        return np.sqrt(1 - explained.sum(axis=0).min())

    assert min(largest_sd([site]) for site in range(300)) + 0.003 > 1
    plan = solved("minimize worst_sd(f) + 0.003 * cost", polish=False, certify=False)
    picks = list(map(int, chosen(plan)))
    assert largest_sd(picks) + 0.003 * len(picks) < 0.9


@pytest.mark.parametrize("softness", [0.3, 0.01])
def test_softened_gains_of_the_largest_deviation_are_differences_of_its_values(softness):
    body = f"{FIELD}; {FIXED}; minimize worst_sd(f); subject to {{ count <= 30 }}"
    objective = model(body, spots=SPOTS)._compiled.objective

    def state(plan):
        return objective.state_at(plan, Sampling()).softened(softness)

    plan = tuple(range(25))
    differences = [state((*plan, site)).value - state(plan).value for site in (40, 90, 200)]
    assert state(plan).gains(np.array([40, 90, 200])) == pytest.approx(differences, abs=1e-12)
    assert state(plan).softened(0).value == objective.state_at(plan, Sampling()).value


@pytest.mark.parametrize("goal", ["minimize worst_sd(f)", "minimize cost; subject to { worst_sd(f) <= 0.5 }"])
def test_many_gains_of_the_largest_deviation_agree_with_few_at_a_time(goal):
    limit = "; subject to { count <= 30 }" * (";" not in goal)
    state = model(f"{FIELD}; {FIXED}; {goal}{limit}", spots=SPOTS)._compiled.objective.state_at(
        (1, 2, 3), Sampling()
    )
    in_double = np.concatenate([state.gains(few) for few in np.arange(300).reshape(-1, 10)])
    assert state.gains(np.arange(300)) == pytest.approx(in_double, abs=1e-6)


def test_coverage_by_sensors_that_fail_has_an_exact_value():
    pools = FIXED.replace("cost = 1", "response = 0.7")
    plan = solved("maximize coverage(radius: 900 m); subject to { count <= 20 }", pools)
    picks = list(map(int, chosen(plan)))
    n_covering = (np.linalg.norm(PLACES[:, None] - PLACES[picks], axis=2) <= 900).sum(axis=1)
    assert plan.value.low == plan.value.high == pytest.approx(np.mean(1 - 0.3**n_covering))


def test_the_tangent_of_coverage_lies_above_every_plan_and_near_the_best():
    pools = FIXED.replace("cost = 1", "response = 0.6")
    built = model(f"{pools}; maximize coverage(radius: 900 m); subject to {{ count <= 2 }}", spots=SPOTS)
    misses = 1 - 0.6 * (np.linalg.norm(PLACES[:, None] - PLACES, axis=2) <= 900)
    pair_values = 1 - misses @ misses.T / 300
    relaxation = LinearRelaxation(built._compiled.feasible_set)
    *_, tangent = built._compiled.objective.bounds((0, 1), relaxation, Effort(1e9))
    assert tangent.method == "tangent"
    assert (pair_values <= tangent.constant + tangent.weights[:, None] + tangent.weights).all()
    assert tangent.constant + relaxation.maximize(tangent.weights)[0] < 1.6 * pair_values.max()


@pytest.mark.filterwarnings("error")
def test_coverage_that_installed_sensors_have_completed_needs_no_tangent():
    pools = f"""{FIXED.replace("cost = 1", "response = 0.6")}
        sensors old {{ availability = fixed(area where owner == "acme"); installed = true }}"""
    plan = solved("maximize coverage(radius: 9 km); subject to { count <= 20 }", pools)
    assert plan.value.estimate == pytest.approx(1)


def test_rare_silence_costs_at_most_one_more_probe():
    goal = "minimize cost; subject to { information_gain(f) >= 40 }"
    unreliable = solved(goal, FIXED.replace("cost = 1", "cost = 1; response = 0.99"))
    assert unreliable.value.low >= 40 and unreliable.cost <= solved(goal).cost + 1


def movers(rest):
    chances = pd.DataFrame(
        {"sensor": np.arange(6_000) // 3, "site": np.random.default_rng(1).permutation(6_000) % 300, "p": 0.3}
    )
    pools = "sensors s { availability = probabilities(chances); cost = 1 }"
    return model(
        f"{FIELD}; {pools}; {rest}", spots=SPOTS, chances=chances.drop_duplicates(["sensor", "site"])
    )


def test_a_least_cost_search_is_sized_for_the_plan_that_is_needed():
    built = movers("minimize cost; subject to { variance_reduction(f) >= 0.3 }")
    assert built.check().memory_bytes < 3.6e8
    assert built.solve(polish=False, certify=False).value.low >= 0.3


def test_fewer_scenarios_are_taken_before_a_search_is_refused(monkeypatch):
    built = movers("maximize variance_reduction(f); subject to { count <= 1500 }")
    roomy = built.check()
    monkeypatch.setattr(memory, "capacity", lambda: roomy.memory_bytes / 2)
    assert 2 <= built.check().samples.search < roomy.samples.search
    assert any("memory is short" in note for note in built.notes)


def test_many_readings_of_few_sites_count_as_their_means():
    log = pd.DataFrame({"site": np.arange(20_000) % 50, "value": 0.0})
    field = FIELD.replace("noise = 0.2", "noise = 4; mean = 0; readings = log")
    body = f"{field}; {FIXED}; maximize variance_reduction(f); subject to {{ count <= 1 }}"
    plan = model(body, spots=SPOTS, log=log).solve()
    assert plan.baseline == pytest.approx(removed(MATRIX, list(range(50)), 16 / 400))


def test_districts_share_what_installed_sensors_leave_of_each_slot():
    field = FIELD.replace("}", "; temporal = exponential(length: 2 h) }")
    old = "sensors old { availability = fixed(area where x < 400); installed = true }"
    goal = "maximize worst(variance_reduction(f) per district); subject to { count <= 9 }"
    parts = model(f"{TWO_SLOTS}; {field}; {FIXED}; {old}; {goal}", spots=SPOTS)._compiled.objective.parts
    factors = [view.covariance.conditioning_factors()[-1] for part in parts for view in part.utility.views]
    assert len(factors) == 18 and all(np.shares_memory(factors[0], factor) for factor in factors)


def test_a_plan_that_narrowly_clears_its_target_is_not_passed_over():
    """One sensor answers half of the time. Its mean lies nearer to the target than the first interval's half-width."""
    spots = {"id": [0, 1], "x": [0, 1], "y": [0, 0], "price": [1, 5], "answers": [0.5, 1]}
    pool = "sensors s { availability = fixed(area); cost = price; response = answers }"
    target = 0.5 * removed(matern(np.c_[[0, 1], [0, 0]], np.c_[[0, 1], [0, 0]], 600), [0], 0.04) - 0.012
    goal = f"minimize cost; subject to {{ variance_reduction(f) >= {target} }}"
    plans = [model(f"{FIELD}; {pool}; {goal}", spots=spots).solve(seed=seed) for seed in range(6)]
    assert all(plan.value.low >= target for plan in plans)
    assert sum(plan.cost == 1 for plan in plans) >= 4
