"""`replay`, against the plain formula and against the loop as a caller runs it."""

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.commands.campaign import replay
from tests.support.campaigns import HOME, SITES, TRACES, at, fixes

HOURS = (9, 13)


def variance_removed(readings, n_slots):
    """The plain formula for the campaign's field, where a slot uses no later one's readings."""
    step = 6_371_008.8 * np.radians(0.01)

    def kernel(left, right):
        apart = np.abs(left[:, None] - right[None])
        return 4 * np.exp(-apart[..., 0] - apart[..., 1] * step / 1500)

    removed = 0
    for slot in range(n_slots):
        read = np.array([pair for pair in readings if pair[0] <= slot]).reshape(-1, 2)
        cross = kernel(read, np.array([(slot, site) for site in range(len(SITES))]))
        removed += (cross * np.linalg.solve(kernel(read, read) + np.eye(len(read)), cross)).sum()
    return removed / (4 * len(SITES) * n_slots)


@pytest.mark.parametrize(("knows", "delay"), [("nothing", 0), ("online", 0), ("positions", "20 min")])
def test_a_replay_is_the_loop_that_a_caller_would_run(folder, knows, delay):
    later = fixes("2026-03-03", 1, seed=5, hours=HOURS)
    later = later[(later["sensor"] != "driverb") & (later.index // 6 % 5 != 0)]
    campaign = folder.spec("cost per calendar day <= 60", "pay 2 * answers")
    readings = []
    for slot, hour in enumerate(range(*HOURS)):
        now = at(f"03 {hour}:00").timestamp()
        latest = later[later["time"] <= now - (1200 if delay else 0)].groupby("sensor").tail(1)
        here = later[later["time"] == now].set_index("sensor")["lat"]
        feeds = {"nothing": {}, "online": {"online": here.index}, "positions": {"positions": latest}}
        for probe in campaign.next(now, **feeds[knows]).probes:
            lat = here.get(probe.sensor)
            campaign.record([{"probe": probe.id, "value": lat and 10.0, "lat": lat, "lon": 7.0}])
            readings += [(slot, round((lat - 45) * 100))] if lat else []

    result = folder.model.replay(later, knows, delay)
    assert (result.probes, result.cost) == (campaign.status().probes, 2 * len(readings))
    assert result.value == pytest.approx(variance_removed(readings, 4), rel=1e-3)
    assert result.audit.ok and [day.date for day in result.by_day] == ["2026-03-03"]


def test_positions_are_worth_more_than_nothing_and_private_ones_are_no_breach(folder):
    folder.spec(terms=HOME, pool=f"{TRACES}; response = 0.9")
    later = fixes("2026-03-02", 3, seed=5, hours=HOURS)
    blind, live = (folder.model.replay(later, knows) for knows in ("nothing", "positions"))
    assert live.value > blind.value and live.audit.ok and blind.audit.ok


def test_days_from_before_the_campaign_are_moved_onto_it_by_whole_weeks(folder):
    folder.spec(terms='only during 10:00 .. 12:00 on wed; only from "2026-03-02"')
    result = folder.model.replay(fixes("2025-07-01", 2, hours=HOURS))
    assert [(day.date, day.probes) for day in result.by_day] == [("2025-07-01", 0), ("2025-07-02", 4)]
    assert result.audit.covered.first == "2026-03-04T10:00:00+01:00" and result.by_day[0].value == 0


def test_days_that_the_model_has_learned_from_are_pointed_out(folder):
    folder.spec()
    folder.model.replay(fixes("2026-02-24", 1, hours=(9, 10)))
    assert any("flatters" in note for note in folder.model.notes)


@pytest.mark.parametrize(
    ("limits", "terms", "lengths"),
    [
        ("count per slot <= 1", "at least 3 h between probes", [1, 1, 1, 1]),
        ("count per slot <= 1", "at most 1 probe per 30 h", [4]),
        ("count per calendar week <= 3", "", [2, 2]),
        ("count per slot <= 1", "pay n", [4]),
    ],
)
def test_days_run_apart_only_if_nothing_links_them(folder, monkeypatch, limits, terms, lengths):
    seen = []
    run = replay._Operator.run
    monkeypatch.setattr(
        replay._Operator, "run", lambda self, part: seen.append(len(part.starts)) or run(self, part)
    )
    folder.spec(limits, terms)
    assert folder.model.replay(fixes("2026-03-07", 4, hours=(23, 24))).audit.ok and seen == lengths


def test_a_cluster_gives_the_same_result(folder):
    distributed = pytest.importorskip("distributed")
    folder.spec(terms=HOME)
    later = fixes("2026-03-02", 2, seed=5, hours=(9, 11))
    with distributed.Client(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as client:
        assert folder.model.replay(later, "positions", scheduler=client) == folder.model.replay(
            later, "positions"
        )


@pytest.mark.parametrize(
    ("keys", "arguments", "message"),
    [
        ({}, ("everything",), "none of"),
        ({}, ("nothing", "5 min"), "needs something"),
        ({}, ("online", "5 km"), "duration"),
        ({}, ("online", pd.Timedelta("-5 min")), "0 or more"),
        ({"pool": "availability = fixed(area)"}, (), "no pool"),
        ({"pool": "availability = cells(size: 1 km)"}, (), "no traces show"),
        ({"time": 'step = 1 h; slots = 1; end = "2026-03-02 03:00"'}, (), "in any slot"),
    ],
    ids=str,
)
def test_what_cannot_be_replayed_is_refused(folder, keys, arguments, message):
    folder.spec(**keys)
    with pytest.raises(csdsl.CsdslError, match=message):
        folder.model.replay(fixes("2026-03-02", 1, hours=HOURS), *arguments)
