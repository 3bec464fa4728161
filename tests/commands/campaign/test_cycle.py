"""`next`: which slot it commits, what it keeps to, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.compiler.campaign import cycle_cache, habits
from csdsl.data import sources
from tests.support.campaigns import DRIVERS, FIELD, HOME, SITES, TRACES, answers, asked, at, owners

FIXED = "availability = fixed(area)"


def test_a_slot_is_committed_once_and_an_earlier_one_is_refused(folder):
    campaign = folder.spec()
    first = campaign.next("2026-03-02 10:20")
    assert first.slot == "2026-03-02T10:00:00+01:00" and [probe.id for probe in first.probes] == [1, 2]
    later = campaign.next(at("02 13:00"))
    stored = folder.ledger.read_bytes()
    assert folder.spec().next("2026-03-02T09:59Z") == first
    assert campaign.next(at("02 13:59").timestamp()) == later
    with pytest.raises(csdsl.CsdslError, match="has passed"):
        campaign.next("2026-03-02 11:00")
    assert folder.ledger.read_bytes() == stored


def test_nobody_is_asked_before_the_start_or_from_the_end_on(folder):
    campaign = folder.spec(time='step = 1 h; slots = 4; end = "2026-03-03"')
    assert asked(campaign.next("2026-03-01 23:30")) == [] and "starts at" in campaign.notes[0]
    assert len(asked(campaign.next("2026-03-02 23:30"))) == 2
    assert asked(campaign.next("2026-03-03 00:00")) == [] and "has ended" in campaign.notes[0]


def test_end_also_cuts_the_slots_of_a_plan(folder):
    folder.spec(time='step = 1 h; slots = 4; end = "2026-03-02 02:00"')
    assert len(folder.model.solve(validate=False, certify=False, epsilon=0.2).probes) == 4
    with pytest.raises(csdsl.CsdslError, match="after `start`"):
        folder.spec(time='step = 1 h; slots = 4; end = "2026-03-02"')


@pytest.mark.parametrize(("day", "n_slots"), [("2026-03-29", 23), ("2026-10-25", 25)])
def test_a_day_on_which_the_clocks_change_has_its_own_slots_and_budget(folder, day, n_slots):
    campaign = folder.spec(
        "count per calendar day <= 6", "at least 2 h between probes", FIXED, "step = 1 h; slots = 1"
    )
    midnight = pd.Timestamp(day, tz="Europe/Paris")
    counts = [len(campaign.next(midnight + pd.Timedelta(hours=hour)).probes) for hour in range(n_slots)]
    assert sum(counts) == 6 and max(counts) == 1 and folder.audit().ok
    with pytest.raises(csdsl.CsdslError, match="clocks go"):
        campaign.next(f"{day} 02:30")


def test_slots_that_were_moved_never_overlap(folder):
    first = folder.spec().next("2026-03-02 10:00")
    assert folder.spec(time="step = 15 min; slots = 2").next("2026-03-02 10:30") == first
    longer = folder.spec(time="step = 4 h; slots = 2")
    assert asked(longer.next("2026-03-02 11:30")) == [] and len(asked(longer.next("2026-03-02 12:00"))) == 2


def test_caps_of_every_kind_count_the_whole_ledger(folder):
    terms = "at most 7 probes; at most 5 probes per calendar month; at most 3 probes per calendar week\n"
    terms += "at most 2 probes per calendar day; at least 7 h between probes"
    campaign = folder.spec("count per slot <= 20", terms, FIXED, "step = 8 h; slots = 2")
    times = pd.date_range("2026-03-17", "2026-04-08", freq="16h", tz="UTC")
    for time in times:
        campaign.next(time)
    assert folder.audit().ok
    made = folder.probes().assign(day=lambda rows: pd.to_datetime(rows["time"], unit="s", utc=True))
    assert made.groupby("name").size().tolist() == [7] * len(SITES)
    assert made[made["day"].dt.month == 3].groupby("name").size().tolist() == [5] * len(SITES)


def test_whoever_withdraws_or_closes_within_a_slot_is_not_asked_after_that(folder):
    rows = owners(valid_from="2026-01-01", closes="24:00")
    rows.loc[1, "closes"] = "10:20"
    folder.write(
        "owners.csv", pd.concat([rows, rows[:1].assign(valid_from="2026-03-02 10:10", consent="no")])
    )
    terms = 'only if owner.consent == "yes"; only during 00:00 .. owner.closes'
    campaign = folder.spec("count per slot <= 99", terms)
    assert sorted(asked(campaign.next("2026-03-02 09:30"))) == DRIVERS
    assert sorted(asked(campaign.next("2026-03-02 10:30"))) == DRIVERS[2:]
    assert folder.audit().ok


def test_a_running_model_sees_an_edited_table_of_owners(folder):
    campaign = folder.spec("count per slot <= 99", 'only if owner.consent == "yes"')
    campaign.next("2026-03-02 09:00")
    folder.write("owners.csv", owners(consent=["no"] * 11 + ["yes"]))
    assert asked(campaign.next("2026-03-02 10:00")) == DRIVERS[-1:]
    folder.write("owners.csv", owners(consent="no"))
    assert asked(campaign.next("2026-03-02 11:00")) == []


def test_a_column_outside_the_contracts_may_change_in_the_slots_ahead(folder):
    rows = owners(valid_from="2026-01-01", paused="no")
    folder.write(
        "owners.csv", pd.concat([rows, rows[1:].assign(valid_from="2026-03-02 11:00", paused="yes")])
    )
    campaign = folder.spec('count per slot <= 99; forbid cars where owner.paused == "yes"')
    assert len(asked(campaign.next("2026-03-02 10:00"))) == 12
    assert asked(campaign.next("2026-03-02 11:00")) == DRIVERS[:1]


def test_a_scarce_probe_is_saved_for_the_slot_that_needs_it(folder):
    folder.write(
        "wanted.csv", pd.DataFrame({"site": "s0", "time": ["10:00", "11:00", "12:00"], "value": [1, 1, 50]})
    )
    goal = 'maximize variance_reduction(f, demand: table("wanted.csv"))'
    pool = 'availability = fixed(area where id == "s0")'
    campaign = folder.spec("", "at most 1 probe", pool, "step = 1 h; slots = 3", goal)
    assert [len(campaign.next(f"2026-03-02 {hour}:00").probes) for hour in (10, 11, 12, 18)] == [0, 0, 1, 0]


def test_readings_steer_the_next_slot_elsewhere(folder):
    campaign = folder.spec("count per slot <= 1", pool=FIXED, time="step = 1 min; slots = 1")
    first = campaign.next("2026-03-02 10:00")
    campaign.record({"probe": [1], "value": [11.0]})
    (site,), (other,) = asked(first), asked(campaign.next("2026-03-02 10:01"))
    assert abs(int(site[1]) - int(other[1])) > 1


def test_the_specs_own_past_counts_beside_the_ledger(folder):
    folder.write("past.csv", pd.DataFrame({"sensor": ["s0", "s1", "s1"], "time": "2026-03-02 01:00"}))
    pool = f'{FIXED}; past = "past.csv"; repeat = 2'
    campaign = folder.spec("count per calendar day <= 10", "at most 2 probes", pool)
    probed = asked(campaign.next("2026-03-02 23:00"))
    assert len(probed) == 7 and "s1" not in probed and probed.count("s0") <= 1
    assert campaign.status().budgets[0].left == 0 and folder.audit().ok


def test_a_ledger_that_the_spec_names_counts_once_and_also_serves_solve(folder):
    field = FIELD.replace("mean = 10", 'mean = 10; readings = "ledger.db"')
    parts = ("count per slot <= 8", "at most 2 probes", f'{FIXED}; past = "ledger.db"')
    campaign = folder.spec(*parts, "step = 1 h; slots = 1", field=field)
    first = campaign.next("2026-03-02 01:00")
    campaign.record(answers(first))
    assert len(folder.model.solve(certify=False).probes) == 8
    assert len(campaign.next("2026-03-02 02:00").probes) == 8 and not campaign.next("2026-03-02 03:00").probes
    assert not folder.model.solve(certify=False).probes
    folder.spec(*parts, "step = 1 h; slots = 2", field=field)
    assert folder.audit().ok and folder.model.predict()["sd"].min() < 0.5


@pytest.mark.parametrize(
    ("limits", "check"),
    [
        ("count per slot <= 9; spacing(cars) >= 2 km", lambda sites: np.diff(sorted(sites)).min() > 1),
        ("count per slot == 3", lambda sites: len(sites) == 3),
        ("count per slot >= 2; count per calendar week <= 4", lambda sites: len(sites) == 2),
        ("cost per slot <= 4.5", lambda sites: len(sites) == 3),
        ('count per slot <= 8; forbid cars where id != "s2"', lambda sites: sites == [2]),
    ],
)
def test_limits_on_one_slot(folder, limits, check):
    slot = folder.spec(limits, "pay n + 0.5 * n^2", FIXED).next("2026-03-02 10:00")
    assert check([int(site[1]) for site in asked(slot)])


def test_a_minimum_that_cannot_be_met_commits_nothing(folder):
    with pytest.raises(csdsl.Infeasible, match="too few probes"):
        folder.spec("count per slot >= 9", pool=FIXED).next("2026-03-02 10:00")
    assert folder.probes().empty


@pytest.mark.parametrize(
    "keys",
    [
        {"goal": "maximize information_gain(f)"},
        {"goal": "maximize mutual_information(f)"},
        {"goal": "maximize coverage(radius: 1 km)", "field": ""},
        {"goal": "maximize worst(variance_reduction(f), coverage(radius: 1 km))"},
        {"goal": "maximize variance_reduction(f) - 0.001 * cost", "pool": f"{TRACES}; cost = 1"},
        {"pool": "availability = cells(size: 3 km)"},
        {"pool": 'availability = probabilities("chances.csv")'},
        {"pool": TRACES.replace("500 m", "500 m, smooth: false")},
        {"pool": ""},
        {"more": "solve { solver = random }"},
        {"more": 'sensors poles { availability = fixed(area where id == "s0"); installed = true }'},
        {"more": "sensors poles { availability = fixed(area); noise = 0.1 }"},
    ],
    ids=str,
)
def test_other_goals_and_pools_run(folder, keys):
    folder.write("chances.csv", pd.DataFrame({"sensor": DRIVERS[:4], "site": SITES["id"][:4], "p": 0.9}))
    campaign = folder.spec(**keys)
    for hour in (10, 11):
        slot = campaign.next(
            f"2026-03-02 {hour}:00",
            positions={"sensor": DRIVERS[:1], "time": [at("02 09:50")], "site": ["s3"]},
        )
        assert len(slot.probes) == 2
        campaign.record(answers(slot))
    assert campaign.status([folder.path / "log.csv"]).answered == 4 and folder.audit().ok


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"limits": "count <= 5"}, "no `end`"),
        ({"limits": "count >= 5"}, "a minimum"),
        ({"limits": "require cars"}, "a minimum"),
        ({"pool": f"{TRACES}; reads = always"}, "read all the time"),
        ({"goal": "minimize cost", "limits": "variance_reduction(f) >= 0.2"}, "a target"),
        ({"goal": ""}, "no goal"),
        ({"more": "phenomenon g { kernel = white() }"}, "which phenomenon"),
        ({"limits": "cost per calendar day <= 5"}, "has no price"),
        ({"limits": "cost per calendar day <= 5", "terms": "pay sqrt(answers)"}, "may never come"),
    ],
    ids=str,
)
def test_what_a_campaign_cannot_do_is_refused(folder, keys, message):
    with pytest.raises(csdsl.CsdslError, match=message):
        folder.spec(**keys).next("2026-03-02 10:00")


def test_a_ledger_of_another_pool_is_refused(folder):
    folder.spec().next("2026-03-02 10:00")
    renamed = csdsl.loads((folder.path / "spec.cs").read_text().replace("cars", "vans"), folder=folder.path)
    with pytest.raises(csdsl.CsdslError, match='pool "cars"'):
        renamed.campaign(folder.ledger).next("2026-03-02 11:00")


@pytest.mark.parametrize(
    "kernel",
    [
        "exponential() + white(); temporal = exponential()",
        "empirical(); temporal = exponential(length: 1 h)",
        "empirical()",
        "anchored(matern(nu: 1.5) + white()); temporal = white()",
        'exponential(length: 2 km, sd: 1, along: network("links.csv")); temporal = white()',
        'diffusion(network("links.csv"), length: 2 km, sd: 1); temporal = white()',
    ],
)
def test_a_new_process_learns_nothing_again_until_its_inputs_change(folder, monkeypatch, kernel):
    history = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 8)).cumsum(axis=1), columns=SITES["id"])
    folder.write("history.csv", history.assign(time=pd.date_range("2026-02-01", periods=60, freq="h")))
    folder.write("links.csv", pd.DataFrame({"from": SITES["id"][:-1], "to": SITES["id"].to_numpy()[1:]}))
    keys = {
        "field": f'phenomenon f {{ kernel = {kernel}; history = "history.csv"; noise = 1 }}',
        "terms": f'{HOME}; only if owner.consent == "yes"; pay owner.rate * n',
        "more": "sensors poles { availability = fixed(area); cost = 1 }",
    }
    folder.spec(**keys).next("2026-03-02 10:00")
    calls = []
    for module, name in [(cycle_cache, "learn"), (habits, "polled_fleet"), (sources, "read_file")]:
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *given, real=real, name=name: calls.append((name, given[0])) or real(*given)
        )

    def work_of(time):
        calls.clear()
        folder.spec(**keys).next(time)
        return {given.rpartition("/")[2] if name == "read_file" else name for name, given in calls}

    folder.write("owners.csv", owners(rate=2))
    assert work_of("2026-03-07 23:00") == {"sites.csv", "owners.csv"}
    folder.write("owners.csv", owners(consent=["no"] + ["yes"] * 11))
    assert work_of("2026-03-08 10:00") == {"sites.csv", "owners.csv", "fixes.csv", "polled_fleet"}
