"""The figures that a summary leads with, against the plain formulas. All data is made up."""

import pickle
from importlib.resources import files
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import csdsl
from csdsl.reports.summaries import of_evaluation

X, Y, PEOPLE = np.random.default_rng(1).uniform(1, 4000, (3, 14))
SITES = pd.DataFrame({"id": [f"s{n}" for n in range(14)], "x": X, "y": Y, "people": PEOPLE})
WEIGHTS = PEOPLE / PEOPLE.sum()
CORRELATION = np.exp(-cdist(SITES[["x", "y"]], SITES[["x", "y"]]) / 1500)
FIELD = "kernel = exponential(length: 1.5 km, sd: 3); noise = 1"
POOL = "sensors c { availability = fixed(s); cost = 1 }"
GOAL = "maximize variance_reduction(f, demand: s.people)"
THREE = "subject to { count <= 3 }"


def model(field, *rest, **tables):
    declared = "".join(f'param {name} = "{name}.csv"\n' for name in ["places", *tables])
    spec = f"{declared}sites s = table(places)\nphenomenon f {{ {field} }}\n" + "\n".join(rest)
    return csdsl.loads(spec, {"places": SITES} | tables)


def read_by(plan):
    return [int(probe.sensor[1:]) for probe in plan.probes]


def variances(read, sd=3, noise=1):
    prior = sd**2 * CORRELATION
    cross = prior[list(read)]
    weights = np.linalg.solve(cross[:, list(read)] + noise**2 * np.eye(len(cross)), cross)
    return np.diag(prior - cross.T @ weights)


def error(read):
    return np.sqrt(WEIGHTS @ variances(read))


def test_the_error_is_that_of_kriging_and_random_choice_is_near_the_mean_of_all_plans():
    plan = model(f'{FIELD}; unit = "ppb"', POOL, GOAL, THREE).solve()
    benefit = plan.benefit
    assert (benefit.quantity, benefit.basis, benefit.unit) == ("error", "model", "ppb")
    assert (benefit.before, benefit.after) == pytest.approx((3, error(read_by(plan))))
    assert benefit.random == pytest.approx(
        np.mean([error(each) for each in combinations(range(14), 3)]), rel=0.02
    )


def test_installed_sensors_count_before_and_cost_is_not_taken_off_the_error():
    installed = 'sensors old { availability = fixed(s where id == "s0"); installed = true }'
    plan = model(FIELD, POOL, installed, f"{GOAL} - 0.06 * cost").solve()
    assert plan.probes
    assert (plan.benefit.before, plan.benefit.after) == pytest.approx(
        (error([0]), error([0, *read_by(plan)]))
    )


def test_a_lognormal_error_is_in_the_datas_own_unit():
    field = "kernel = exponential(length: 1.5 km, sd: 0.5); noise = 10; mean = 100; transform = log"
    plan = model(field, POOL, GOAL, THREE).solve()
    left = variances(read_by(plan), sd=0.5, noise=0.1)
    squares = 100**2 * np.exp(2 * 0.25) * (1 - np.exp(-left))
    assert plan.benefit.after == pytest.approx(np.sqrt(WEIGHTS @ squares), rel=1e-5)
    assert plan.benefit.before == pytest.approx(100 * np.sqrt(np.exp(0.25) * np.expm1(0.25)), rel=1e-5)


@pytest.mark.parametrize("transform", ["none", "log"])
def test_the_error_on_history_is_what_evaluate_finds_for_the_earlier_plan(transform):
    normal = np.random.default_rng(2).multivariate_normal(np.zeros(14), CORRELATION, 300)
    history = pd.DataFrame(np.exp(3 + 0.3 * normal), columns=SITES.id)
    field = f"history = past; kernel = empirical(); noise = 1; transform = {transform}"
    plan = model(field, POOL, GOAL, THREE, past=history).solve()
    chosen = pd.DataFrame({"sensor": SITES.id[list(plan.solution.earlier_plan)]})
    unseen = model(field, POOL, GOAL, THREE, past=history[:200]).evaluate(chosen, test=history[200:]).error
    benefit = plan.benefit
    assert benefit.basis == "history"
    assert (benefit.after, benefit.before, benefit.unread, benefit.random) == pytest.approx(
        (unseen.plan, unseen.none, unseen.unread, unseen.random), rel=0.01
    )
    if transform == "none":
        about_mean = np.square(history[200:] - history[:200].mean()).to_numpy()
        assert benefit.before == pytest.approx(np.sqrt(about_mean @ WEIGHTS).mean(), rel=0.01)
    assert model(field, POOL, GOAL, THREE, past=history).solve(validate=False).benefit.basis == "model"


def test_a_target_that_held_out_history_misses_is_said():
    generator = np.random.default_rng(3)
    alike = generator.multivariate_normal(np.zeros(14), CORRELATION, 200)
    history = pd.DataFrame(np.vstack([alike, generator.standard_normal((100, 14))]), columns=SITES.id)
    target = "minimize cost\nsubject to { variance_reduction(f) >= 0.5 }"
    plan = model("history = past; kernel = empirical(); noise = 0.1", POOL, target, past=history).solve()
    assert plan.validated < 0.5 and "missed the target" in str(plan)


def test_held_out_days_give_the_error_that_their_share_leaves():
    plan = csdsl.load(files("csdsl.models") / "buses.cs").solve(polish=False, certify=False, epsilon=0.1)
    benefit, replay = plan.benefit, plan.replay
    shares = np.array([replay.plan, replay.random, replay.busiest, replay.high, replay.low, 0])
    assert benefit.basis == "days"
    assert [
        benefit.after,
        benefit.random,
        benefit.busiest,
        *benefit.day_range,
        benefit.before,
    ] == pytest.approx(10 * np.sqrt(1 - shares))


def test_other_goals_keep_their_own_terms():
    plan = model(FIELD, POOL, "maximize coverage(radius: 800 m)", THREE).solve()
    assert plan.benefit.is_share and plan.benefit.after == plan.value.estimate > plan.benefit.random
    assert f"Share of demand covered: {100 * plan.value.estimate:.3g}%" in str(plan)
    plan = model(
        FIELD, POOL, "maximize worst(coverage(radius: 800 m), coverage(radius: 1 km))", THREE
    ).solve()
    assert f"Share of demand covered, where it is worst: {100 * plan.value.estimate:.3g}%" in str(plan)
    plan = model(f'{FIELD}; unit = "ppb"', POOL, "minimize worst_sd(f)", THREE).solve()
    assert (plan.benefit.before, plan.benefit.after) == pytest.approx(
        (3, np.sqrt(variances(read_by(plan)).max()))
    )
    assert plan.benefit.less_is_better and plan.benefit.unit == "ppb"


def test_an_unknown_trend_has_no_error_before():
    plan = model(f"{FIELD}; trend = []", POOL, GOAL, THREE).solve()
    assert plan.benefit.before is None and plan.benefit.after**2 == pytest.approx(plan.remaining.after)


def test_the_json_is_as_it_was_and_a_pickled_plan_still_says_what_to_do():
    plan = model(FIELD, POOL, GOAL, THREE).solve()
    fields = plan.to_dict()
    assert plan.benefit and plan.to_dict() == fields and "benefit" not in fields
    copy = pickle.loads(pickle.dumps(plan))
    assert copy.benefit is None and str(copy).startswith("Use 3 sensors of the pool c.")


def test_evaluate_leads_with_the_figures_that_solve_gave():
    built = model(f'{FIELD}; unit = "ppb"', POOL, GOAL, THREE)
    plan = built.solve()
    evaluation = built.evaluate(plan)
    assert evaluation.benefit.to_dict() == pytest.approx(plan.benefit.to_dict())
    assert f"Typical error in f: {error(read_by(plan)):.3g} ppb" in of_evaluation(evaluation)


def correlated_history(n_rows, seed):
    values = np.random.default_rng(seed).multivariate_normal(np.zeros(14), 9 * CORRELATION, n_rows)
    return pd.DataFrame(
        values, pd.date_range(f"{2020 + 2 * seed}-01-01", periods=n_rows), SITES["id"].tolist()
    )


def test_a_network_with_closed_stations_is_tested_on_the_others():
    history = correlated_history(600, seed=0)
    history.iloc[150:, :6] = np.nan
    built = model("history = past; kernel = empirical(); noise = 0.1", POOL, GOAL, THREE, past=history)
    plan = built.solve()
    assert (plan.benefit.basis, plan.benefit.untested_sites) == ("history", 6)
    assert "leave out 6 sites" in str(plan) and any("6 closed stations" in note for note in plan.notes)

    later = correlated_history(200, seed=1).iloc[:, 6:]
    evaluation = built.evaluate(plan, test=later)
    assert (evaluation.benefit.after, evaluation.benefit.untested_sites) == (evaluation.error.plan, 6)
    assert evaluation.benefit.after == pytest.approx(plan.benefit.after, rel=0.15)
