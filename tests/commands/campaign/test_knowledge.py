"""What a cycle makes of positions, of who is online, and of the campaign's own answers."""

import pandas as pd
import pytest

import csdsl
from tests.support.campaigns import (
    DRIVERS,
    HOME,
    SITES,
    answers,
    asked,
    at,
    fixes,
    owners,
    positions,
    usual_site,
)

NOW = at("02 10:00")
EVERYONE = "count per slot <= 99"


def wanting(folder, site, **keys):
    """A campaign that asks one driver in each slot, and cares only for this site."""
    folder.write("sites.csv", SITES.assign(wanted=(SITES.index == site).astype(int)))
    goal = "maximize coverage(radius: 0 m, demand: area.wanted)"
    return folder.spec("count per slot <= 1", goal=goal, **keys)


@pytest.mark.parametrize(
    ("age", "expected"), [("0 min", "drivera"), ("10 min", "drivera"), ("5 h", "driverf")]
)
def test_a_position_counts_until_it_is_old(folder, age, expected):
    seen = positions(NOW - pd.Timedelta(age), drivera=5, driverf=1)
    assert asked(wanting(folder, 5).next(NOW, seen)) == [expected]


def test_the_latest_fix_counts_and_bad_or_future_rows_are_passed_over(folder):
    rows = "Sensor;Time;Lat;Lon\n" + "\n".join(
        [
            "drivera;2026-03-02 09:59;45,05;7",
            "drivera;2026-03-02 09:00;45,00;7",
            "drivera;2026-03-03 09:00;45,00;7",
            "driverb;soon;45,05;7",
            "driverc;2026-03-02 09:59;145,05;7",
            "stranger;2026-03-02 09:59;45,05;7",
            "driverf;2026-03-02 09:59;45,01;7",
        ]
    )
    (folder.path / "now.csv").write_text(rows)
    campaign = wanting(folder, 5)
    assert asked(campaign.next(NOW, folder.path / "now.csv")) == ["drivera"]
    notes = " ".join(campaign.notes)
    assert (
        "2 bad positions" in notes
        and "1 fix from after" in notes
        and '"stranger"' in notes
        and "45" not in notes
    )


@pytest.mark.parametrize(
    "table", [{"sensor": ["drivera"], "time": [NOW]}, {"sensor": ["drivera"], "time": ["x"], "site": ["s1"]}]
)
def test_a_feed_that_is_wrong_as_a_whole_commits_nothing(folder, table):
    with pytest.raises(csdsl.CsdslError):
        folder.spec().next(NOW, table)
    assert folder.probes().empty


@pytest.mark.parametrize(
    "form", [list, set, pd.Series, lambda ids: {"sensor": ids}, "bare.txt", "headed.txt"]
)
def test_only_those_online_are_asked(folder, form):
    ids = DRIVERS[3:6]
    (folder.path / "bare.txt").write_text("\n".join(ids))
    (folder.path / "headed.txt").write_text("\n".join(["Sensor", *ids]))
    online = folder.path / form if isinstance(form, str) else form(ids)
    assert sorted(asked(folder.spec(EVERYONE).next(NOW, online=online))) == ids


def test_with_nobody_online_nobody_is_asked(folder):
    assert asked(folder.spec().next(NOW, online=[])) == []


def test_a_driver_who_is_online_at_an_unusual_hour_can_be_asked(folder):
    folder.write("fixes.csv", fixes(hours=(15, 18)))
    campaign = folder.spec(EVERYONE)
    assert asked(campaign.next(at("02 09:00"))) == []
    assert asked(campaign.next(NOW, online=["drivera"])) == ["drivera"]


def test_a_driver_at_home_is_off_duty_and_no_position_is_stored(folder):
    seen = positions(NOW - pd.Timedelta("2 min"), drivera=7, driverb=6).assign(lon=7.00123456)
    probed = asked(folder.spec(EVERYONE, HOME).next(NOW, seen, online=DRIVERS))
    assert sorted(probed) == DRIVERS[1:]
    assert folder.probes()[["lat", "lon", "site"]].isna().all(axis=None)


def test_location_uncertainty_is_that_of_the_forecast_in_use(folder):
    campaign = folder.spec(EVERYONE, "at least 0.5 bits of location uncertainty")
    by_habit = asked(campaign.next(at("02 09:00")))
    known, *_ = by_habit
    assert known not in asked(campaign.next(at("03 09:00"), positions(at("03 09:00"), **{known: 3})))
    assert 0 < len(by_habit) < 12 and folder.probes()["bits"].min() >= 0.5 and folder.audit().ok
    folder.spec(EVERYONE, "at least 2.9 bits of location uncertainty")
    assert folder.audit().breaches


def test_a_listed_driver_without_traces_joins_by_showing_up(folder):
    folder.write("owners.csv", pd.concat([owners(), owners()[:1].assign(owner="newcomer")]))
    campaign = wanting(folder, 5, terms=f"{HOME}; pay n")
    slot = campaign.next(NOW, positions(NOW, newcomer=5, stranger=5, driverf=0))
    campaign.record(answers(slot, site="s5"))
    assert asked(slot) == ["newcomer"] and folder.audit().pay == {"newcomer": 1} and folder.audit().ok


def test_drivers_who_never_answer_are_asked_less(folder):
    campaign = folder.spec("count per slot <= 4")
    silent = DRIVERS[::2]
    shares = []
    for time in pd.date_range(NOW, periods=24, freq="5h"):
        probes = campaign.next(time).probes
        shares.append(sum(probe.sensor in silent for probe in probes) / 4)
        rows = [
            (probe.id, 10, f"s{usual_site(probe.sensor)}") for probe in probes if probe.sensor not in silent
        ]
        campaign.record(pd.DataFrame(rows, columns=["probe", "value", "site"]))
    assert sum(shares[:2]) > 0.4 and sum(shares[-12:]) / 12 < 0.15


@pytest.mark.parametrize("pool", ["", 'availability = traces("list.csv", snap: 500 m)'])
def test_a_campaign_without_traces_learns_where_its_drivers_are(folder, pool):
    folder.write("list.csv", pd.DataFrame({"sensor": DRIVERS[:6]}))
    folder.write("owners.csv", owners()[:6])
    campaign = wanting(folder, 4, pool=pool)
    probed = []
    for time in pd.date_range(NOW, periods=12, freq="5h"):
        slot = campaign.next(time)
        probed += asked(slot)
        campaign.record(answers(slot, site=f"s{usual_site(probed[-1])}"))
    assert probed[-5:] == ["drivere"] * 5
