"""Real data, with values that were published or computed apart from csdsl."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from tests.support.models import chosen, model, removed


@pytest.mark.parametrize(
    ("k", "sensors", "value"), [(1, "cyd", 0.289533), (2, "bob cyd", 0.502019), (3, "bob cyd dee", 0.592726)]
)
def test_tiny(real_data, k, sensors, value):
    plan = csdsl.load(real_data("specs/tiny/model.cs"), {"k": k}).solve()
    assert sorted(chosen(plan)) == sensors.split()
    assert plan.value.low < value < plan.value.high and plan.value.samples == 4612
    assert plan.value.estimate == pytest.approx(value, abs=0.01)


@pytest.mark.parametrize(
    ("k", "greedy", "polished", "certified"), [(10, 0.780360, 0.7859, 0.92), (50, 0.892467, 0.8947, 0.96)]
)
def test_seattle(real_data, k, greedy, polished, certified):
    seattle = csdsl.load(real_data("specs/seattle_loops.cs"), {"k": k})
    plain, plan = seattle.solve(polish=False), seattle.solve()
    assert chosen(plain)[:3] == ["i005es16302", "i005es17551", "d005es17722"]
    assert plain.value.estimate == pytest.approx(greedy, abs=1e-6)
    assert plan.value.estimate >= polished and plan.certificate.ratio >= certified


def test_seattles_witness_holds_in_plain_numpy(real_data):
    witness = csdsl.load(real_data("specs/seattle_loops.cs")).check().submodular.witness
    speeds = pd.read_csv(real_data("data/seattle_loops/history.csv.gz"), index_col=0)
    sample = np.cov(speeds.to_numpy().T)
    matrix = 0.95 * sample + 0.05 * np.diag(sample.diagonal())

    def gain(base):
        picks = [speeds.columns.get_loc(probe.sensor) for probe in (*base, witness.probe)]
        return removed(matrix, picks, 4) - removed(matrix, picks[:-1], 4)

    gains = gain(witness.base), gain([*witness.base, witness.added])
    assert gains == pytest.approx((witness.gain_before, witness.gain_after)) and gains[0] < gains[1]


@pytest.mark.parametrize("name", ["austin_buses", "austin_contracts"])
def test_austin_plans_pass_the_audit_and_beat_random_ones(real_data, name):
    austin = csdsl.load(real_data(f"specs/{name}.cs"))
    plan = austin.solve()
    assert austin.validate(plan).ok
    assert austin.evaluate(plan, epsilon=0.1).random.most < plan.value.low < plan.certificate.bound < 1


def test_chicago(real_data):
    plan = csdsl.load(real_data("specs/chicago_regional.cs")).solve(polish=False)
    assert plan.value.estimate == pytest.approx(0.4647, abs=1e-4)


@pytest.mark.parametrize(("case", "optimum"), list(enumerate([8655.806, 8760.594, 9146.646, 9400.531])))
def test_chamas_optima(real_data, case, optimum):
    folder = real_data("data/chama_net3")
    spills = pd.read_csv(folder / "scenarios.csv")
    special = spills["scenario"] == 165
    if case in (1, 2):
        spills.loc[special, "undetected_impact"] = 30_000
    if case == 2:
        spills["probability"] = np.where(special, 1 - 0.0041 * (len(spills) - 1), 0.0041)
    groups = 'count(s where id in ["15", "16", "17"]) == 2; count(s where id in ["16", "17", "18"]) <= 1' * (
        case == 3
    )
    body = f"""sensors s {{ availability = fixed(area); cost = area.cost }}
        minimize impact(harms, undetected: spills); subject to {{ cost <= 5; {groups} }}"""
    net3 = model(body, spots=folder / "sensors.csv", harms=folder / "impact.csv", spills=spills)
    for solver in ("exact", "auto"):
        plan = net3.solve(solver=solver)
        assert plan.value.estimate == pytest.approx(optimum, abs=1e-3)
        assert plan.certificate.bound <= optimum + 1e-3


def test_facility_location_on_digits_starts_as_apricot_does():
    digits = pytest.importorskip("sklearn.datasets").load_digits().data
    body = """sensors s { availability = fixed(area) }
        maximize facility_location(matrix(alike)); subject to { count <= 5 }"""
    plan = model(body, spots={"id": range(len(digits))}, alike=np.corrcoef(digits) ** 2).solve(polish=False)
    assert chosen(plan) == ["424", "1647", "396", "339", "1030"]
