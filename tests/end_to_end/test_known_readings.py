"""Many slots after installed stations and logged readings, against plain kriging. All data is made up."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from csdsl.core.objectives.gaussian.filtered_reduction import FilteredReduction
from csdsl.core.objectives.gaussian.steady_information import SteadyInformation
from csdsl.core.problem import Sampling
from csdsl.runtime import thresholds
from tests.support.models import matern, model

N_SITES = 30
N_SLOTS = 12
NOISE = 0.3
START = pd.Timestamp("2026-03-02 08:00", tz="UTC")
GENERATOR = np.random.default_rng(0)
PLACES = GENERATOR.uniform(0, 3_000, (N_SITES, 2))
SPOTS = pd.DataFrame({"id": [f"s{n}" for n in range(N_SITES)], "x": PLACES[:, 0], "y": PLACES[:, 1]})
SPATIAL = matern(PLACES, PLACES, 600)
# Readings as (hours after the start, site).
EARLIER = [(-GENERATOR.uniform(0.1, 3), site) for site in [*range(N_SITES), *range(10)]]
STATIONS = [(slot, site) for slot in range(N_SLOTS) for site in (4, 17)]
INSIDE = [(2, 3), (2, 9), (7, 21)]
KNOWN = {"earlier": EARLIER, "installed": STATIONS, "both": EARLIER + STATIONS, "inside": EARLIER + INSIDE}


def kriged(readings, n_slots=N_SLOTS):
    """Return the mean share of variance removed, where each slot uses the readings up to it."""
    hours, sites = np.array(readings).T
    sites = sites.astype(int)
    total = 0
    for slot in range(n_slots):
        times, read = hours[hours <= slot], sites[hours <= slot]
        among = SPATIAL[np.ix_(read, read)] * np.exp(-np.abs(times[:, None] - times) / 2)
        cross = SPATIAL[read] * np.exp((times - slot) / 2)[:, None]
        total += np.vdot(cross, np.linalg.solve(among + NOISE**2 * np.eye(len(read)), cross))
    return total / (n_slots * N_SITES)


def built(known, pool="", count=4, n_slots=N_SLOTS, goal="variance_reduction(f)"):
    logged = [reading for reading in known if reading not in STATIONS]
    log = pd.DataFrame(
        [
            {"time": START + pd.Timedelta(hours=hours), "site": f"s{site}", "value": 0.5}
            for hours, site in logged
        ]
    )
    stations = 'sensors old { availability = fixed(area where id in ["s4", "s17"]); installed = true }'
    text = f"""time {{ start = "2026-03-02 08:00"; slots = {n_slots}; step = 1 h; zone = "UTC" }}
        phenomenon f {{
          kernel = matern(nu: 1.5, length: 600 m, sd: 1); temporal = exponential(length: 2 h)
          noise = {NOISE}; mean = 0; {"readings = earlier" if logged else ""}
        }}
        sensors s {{ availability = fixed(area); {pool} }}
        {stations if STATIONS[0] in known else ""}
        maximize {goal}; subject to {{ count <= {count} }}"""
    return model(text, spots=SPOTS, **({"earlier": log} if logged else {}))


def polled(plan):
    hour = pd.Timedelta(hours=1)
    return [((pd.Timestamp(probe.time) - START) / hour, int(probe.sensor[1:])) for probe in plan.probes]


@pytest.fixture(autouse=True)
def stand_ins_always(monkeypatch):
    monkeypatch.setattr(thresholds, "STAND_IN_STEP_COST", 0)


@pytest.mark.parametrize("name", KNOWN)
def test_a_polled_plan_has_its_true_value_and_is_near_the_exact_searchs(monkeypatch, name):
    if name == "inside":
        monkeypatch.setattr(FilteredReduction, "can_condition", False)
    known = KNOWN[name]
    quick = built(known)
    assert isinstance(quick._compiled.objective.utility, FilteredReduction)
    plan = quick.solve()
    assert plan.baseline == pytest.approx(kriged(known))
    assert plan.value.estimate == pytest.approx(kriged(known + polled(plan)))

    monkeypatch.setattr(thresholds, "FILTERED_SLOTS", np.inf)
    exact = built(known).solve(polish=False)
    assert plan.value.estimate - plan.baseline > 0.98 * (exact.value.estimate - exact.baseline)
    assert plan.certificate.bound >= exact.value.estimate


@pytest.mark.parametrize("name", ["earlier", "installed", "both"])
def test_steady_sensors_have_their_true_value(name):
    quick = built(KNOWN[name], "reads = always", count=3)
    assert isinstance(quick._compiled.objective.utility, FilteredReduction)
    plan = quick.solve()
    readings = [(slot, int(probe.sensor[1:])) for probe in plan.probes for slot in range(N_SLOTS)]
    assert plan.value.estimate == pytest.approx(kriged(KNOWN[name] + readings))


def test_sensors_that_fail_get_an_interval_around_their_true_value():
    plan = built(KNOWN["both"], "response = 0.5", count=2).solve()
    first, second = polled(plan)
    truth = np.mean([kriged(KNOWN["both"] + taken) for taken in ([], [first], [second], [first, second])])
    assert plan.value.low <= truth <= plan.value.high


@pytest.mark.parametrize(("known", "tolerance"), [(EARLIER, 1e-6), (STATIONS, 0.05)])
def test_first_gains_allow_for_what_is_known(known, tolerance):
    objective = built(known)._compiled.objective
    candidates = np.arange(0, N_SITES * N_SLOTS, 7)
    gains = objective.state_at((), Sampling()).gains(candidates)
    before = objective.value((), Sampling()).estimate
    truths = [objective.value((candidate,), Sampling()).estimate - before for candidate in candidates]
    assert gains == pytest.approx(truths, abs=tolerance * max(truths))


def test_the_memory_for_earlier_readings_does_not_grow_with_the_slots(monkeypatch):
    monkeypatch.setattr("csdsl.core.linalg.algebra.MAX_DENSE_POINTS", 300)
    monkeypatch.setattr(FilteredReduction, "can_condition", False)
    plan = built(EARLIER, n_slots=200).solve()
    assert plan.value.estimate == pytest.approx(kriged(EARLIER + polled(plan), n_slots=200))


def test_first_gains_are_exact_under_a_demand_that_moves(monkeypatch):
    monkeypatch.setattr(FilteredReduction, "can_condition", False)
    objective = built(EARLIER, goal="exceedance(f, limit: 0.8)")._compiled.objective
    assert isinstance(objective.utility, FilteredReduction)
    candidates = np.arange(0, N_SITES * N_SLOTS, 7)
    before = objective.value((), Sampling()).estimate
    truths = [objective.value((candidate,), Sampling()).estimate - before for candidate in candidates]
    assert objective.state_at((), Sampling()).gains(candidates) == pytest.approx(truths, rel=1e-6)


@pytest.mark.parametrize("known", [[], STATIONS], ids=["alone", "installed"])
def test_the_information_of_steady_sensors_is_that_of_all_their_readings(known):
    def bits(chosen):
        sites = [*chosen, *{site for _, site in known}]
        hours = np.arange(N_SLOTS)
        matrix = np.kron(np.exp(-np.abs(hours[:, None] - hours) / 2), SPATIAL[np.ix_(sites, sites)])
        return np.linalg.slogdet(np.eye(len(matrix)) + matrix / NOISE**2).logabsdet / np.log(4)

    steady = built(known, "reads = always", count=2, goal="information_gain(f)")
    assert isinstance(steady._compiled.objective.utility, SteadyInformation)
    plan = steady.solve(polish=False, certify=True)
    assert plan.value.estimate == pytest.approx(bits([int(probe.sensor[1:]) for probe in plan.probes]))
    best = max(map(bits, combinations(range(N_SITES), 2)))
    assert plan.guarantee and plan.certificate.bound >= best - 1e-9 and plan.value.estimate > 0.99 * best
    assert steady._compiled.objective.plan_layers()
