"""Where a GTFS feed puts its vehicles, against answers worked by hand or by a plain loop. Feeds are made up."""

import csv
import zipfile
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from csdsl.compiler.builtins.timetables.builders import build_itineraries
from csdsl.compiler.sensors.landings import plain_landings, site_chances
from tests.support.feeds import CALENDAR, FREQUENCIES, STOP_TIMES, TRIPS, calls, feed, place, shape, spec
from tests.support.tables import refused

DATES = "service_id,date,exception_type\n"


def minutes(workspace):
    """The expected minutes at each site, as (sensors, slots, sites)."""
    roster = workspace.roster("p")
    chances = site_chances(workspace, roster).toarray()
    return chances.reshape(len(roster), workspace.clock.slots, -1) * workspace.clock.step / 60


def itineraries(workspace, instants):
    roster = workspace.roster("p")
    return build_itineraries(workspace, roster, roster.pool.availability, np.array(instants, dtype=float))


def ways(workspace):
    """Each itinerary's sensor, chance and sites at the slots' starts, with a dot for none."""
    names = np.append(workspace.sites.ids, ".")
    sensors = workspace.roster("p").sensors
    found = zip(*itineraries(workspace, workspace.clock.starts), strict=True)
    return [(sensors[sensor], round(chance, 6), "".join(names[sites])) for sensor, chance, sites in found]


def one_trip(text, service="all", **changes):
    trips = f"{TRIPS}r1,{service},t,b1,{'s' if 'shapes' in changes else ''}\n"
    return feed(**{"trips": trips, "stop_times": STOP_TIMES + calls("t", text)} | changes)


def close(found, expected):
    np.testing.assert_allclose(np.squeeze(found), expected, atol=0.01)


def noted(workspace, words):
    return any(words in note for note in workspace.notes)


# Along a trip


def test_a_block_drives_waits_and_drives_back(build):
    workspace = build(spec(slots=2, step="30 min"), feed_zip=feed())
    close(minutes(workspace), [[2.5, 5, 5, 5, 12.5], [2.5, 5, 5, 5, 2.5]])
    assert ways(build(spec(slots=12, step="5 min"))) == [("b1", 1, "ABCDEEEDCB..")]
    assert noted(workspace, "assumes that vehicles keep to it. A block is a day's work")


def test_a_vehicle_counts_only_within_snap(build):
    close(minutes(build(spec(snap="100 m"), feed_zip=feed())), [1, 2, 2, 2, 11])


def test_dwelling_and_stops_without_a_time(build):
    # C is the only stop between A and D, and lies at two thirds of the way.
    content = one_trip("A@8:00 C D@8:06-8:16 E@8:26")
    close(minutes(build(spec(), feed_zip=content)), [1, 2, 2, 1 + 10 + 5, 5])


def test_stops_that_share_a_minute(build):
    close(minutes(build(spec(), feed_zip=one_trip("A@8:00 B@8:00 C@8:10 E@8:10"))), [0, 5, 5, 0, 0])


def test_rows_in_any_order(build):
    rows = "t,8:12:00,,E,100\nt,,8:00:00,A,9\nt,8:10:00,8:10:00,C,20\n"
    close(minutes(build(spec(), feed_zip=one_trip("", stop_times=STOP_TIMES + rows))), [2.5, 5, 3, 1, 0.5])


@pytest.mark.parametrize(
    ("second", "at_end"), [("E@9:20 A@9:40", 65), ("E@9:21 A@9:41", 5), ("C@8:30 A@8:40", 2.5)]
)
def test_no_layover_in_a_long_break_or_before_another_terminus(build, second, at_end):
    content = feed(stop_times=STOP_TIMES + calls("out", "A@8:00 E@8:20") + calls("back", second))
    close(minutes(build(spec(step="2 h"), feed_zip=content))[0, 0, 4], at_end)


# Shapes


def test_a_shape_makes_a_detour(build):
    content = one_trip("A@8:00 E@8:08", shapes=shape((0, 0), (0, 2), (4, 2), (4, 0)))
    close(minutes(build(spec(), feed_zip=content)), [0.6, 0, 0, 0, 0.6])


@pytest.mark.parametrize(
    ("stops", "expected"),
    [
        ("A@8:00 B@8:01 E@8:04 B@8:10 A@8:12", [1.5, 3, 3, 3, 1.5]),
        ("A@8:00 B@8:01 B@8:07 A@8:08", [1, 2, 2, 2, 1]),
        ("A@8:00 A@8:08", [1, 2, 2, 2, 1]),
        ("D@8:00 E@8:01 B@8:04", [0, 0.5, 1, 1.5, 1]),
    ],
)
def test_a_shape_out_and_back(build, stops, expected):
    close(minutes(build(spec(), feed_zip=one_trip(stops, shapes=shape((0,), (4,), (4,), (0,))))), expected)


def test_a_loop(build):
    content = one_trip("A@8:00 C@8:02 A@8:14", shapes=shape((0, 0), (2, 0), (2, 2), (0, 2), (0, 0)))
    close(minutes(build(spec(), feed_zip=content)), [0.5 + 1.2, 1, 0.5 + 1.2, 0, 0])


@pytest.mark.parametrize(
    ("distances", "expected"),
    [
        (
            (0, 7, 8),
            [0.5 + 3.5, 1.5 + 3.5, 2, 2, 1],
        ),  # B is passed on the way out, and called at on the way back.
        ((0, 1, 8), [3.5 + 0.5, 3.5 + 1.5, 2, 2, 1]),
        ((0, 1000, 8000), [4, 5, 2, 2, 1]),  # in another unit than the shape's
    ],
)
def test_the_distances_that_a_feed_states(build, distances, expected):
    def with_distances(text, values):
        cells = ["shape_dist_traveled", *values]
        return "".join(f"{line},{cell}\n" for line, cell in zip(text.splitlines(), cells, strict=True))

    content = one_trip(
        "",
        stop_times=with_distances(STOP_TIMES + calls("t", "A@8:00 B@8:07 A@8:14"), distances),
        shapes=with_distances(shape((0,), (4,), (0,)), (0, 4, 8)),
    )
    close(minutes(build(spec(), feed_zip=content)), expected)
    if distances[1] <= 7:
        at_four_past = {7: "E", 1: "B"}[distances[1]]
        assert ways(build(spec(start="2026-03-02 08:04"))) == [("b1", 1, at_four_past)]


def test_a_shape_that_runs_the_wrong_way_is_not_used(build):
    workspace = build(spec(), feed_zip=one_trip("A@8:00 C@8:10 E@8:20", shapes=shape((4,), (0,))))
    close(minutes(workspace), [2.5, 5, 5, 5, 2.5])
    assert noted(workspace, "does not pass the stops in their order: 1 trip; the first is on line 2 of")


def test_a_long_leg_follows_the_globe(build):
    stops = f"stop_id,stop_lat,stop_lon\nA,{place(0)}\nC,{place(150)}\nE,{place(300)}\n"
    close(minutes(build(spec(step="5 h"), feed_zip=one_trip("A@8:00 E@13:00", stops=stops))), [0.6, 1.2, 0.6])


# Days


def test_the_calendar_and_its_exceptions(build):
    content = feed(calendar_dates=DATES + "week,20260304,2\nweek,20260308,1\n")
    assert ways(build(spec(slots=8, step="24 h"), feed_zip=content)) == [("b1", 1, "AA.AA.AA")]
    content = feed(calendar=None, calendar_dates=DATES + "week,20260302,1\nweek,20260304,1\n")
    assert ways(build(spec(slots=3, step="24 h"), feed_zip=content)) == [("b1", 1, "A.A")]


@pytest.mark.parametrize(
    ("start", "sites"), [("2026-03-07", "CDE"), ("2026-03-03", "CDE"), ("2027-01-01", "CD")]
)
def test_times_past_midnight_belong_to_the_day_before(build, start, sites):
    content = one_trip("A@23:40 E@24:20-24:25", "week")
    workspace = build(spec(start=f"{start} 00:00", slots=len(sites), step="10 min"), feed_zip=content)
    assert ways(workspace) == [("b1", 1, sites)]


def test_no_service_is_never_silent(build):
    workspace = build(spec(start="2026-03-02 00:00"), feed_zip=one_trip("A@23:40 E@24:20", "week"))
    assert not minutes(workspace).any()
    assert ways(workspace) == []
    assert noted(workspace, "No block of feed.zip runs in the model's time")
    mounted = build(spec(start="2026-03-02 00:00", keys="reads = always"))
    assert plain_landings(mounted, mounted.spec.pools["p"]).chance.nnz == 0


@pytest.mark.parametrize(
    ("stops", "start"),
    [
        ("A@8:00 E@8:20", "2026-03-29T08:00+02:00"),
        ("A@8:00 E@8:20", "2026-10-25T08:00+01:00"),
        ("A@0:30 E@0:50", "2026-03-28T23:30+01:00"),
        ("A@0:30 E@0:50", "2026-10-25T01:30+02:00"),
        ("A@27:00 E@27:20", "2026-03-29T04:00+02:00"),
    ],
)
def test_times_count_from_noon_less_twelve_hours(build, stops, start):
    workspace = build(spec(start=start, slots=5, step="5 min"), feed_zip=one_trip(stops))
    assert ways(workspace) == [("b1", 1, "ABCD.")]


@pytest.mark.parametrize(("start", "words"), [("2026-01-04 23:30", "before"), ("2026-12-31 23:30", "after")])
def test_a_date_outside_the_feed(build, start, words):
    workspace = build(spec(start=start, slots=2), feed_zip=feed())
    for ask in (minutes, ways):
        with refused("too-little-data", "2026-01-05 to 2026-12-31", words):
            ask(workspace)


def test_the_agency_has_its_own_zone(build):
    workspace = build(spec(start="2026-03-02 07:00").replace("Europe/Paris", "UTC"), feed_zip=feed())
    assert ways(workspace) == [("b1", 1, "A")]
    assert noted(workspace, "where the model starts at 2026-03-02 08:00")


def test_without_slots_the_chances_are_shares_of_a_full_week(build):
    calendar = CALENDAR + "week,1,1,1,1,1,0,0,20260105,99991231\n"
    content = feed(calendar=calendar, calendar_dates=DATES + "week,20260106,2\nweek,20260110,2\n")
    workspace = build(spec(start=None), feed_zip=content)
    shares = site_chances(workspace, workspace.roster("p")).toarray()
    close(shares * 7 * 24 * 60 / 5, [5, 10, 10, 10, 15])
    assert noted(workspace, "from 2026-01-07 to 2026-01-13")


# What a sensor rides


def test_a_trip_has_no_layover(build):
    found = ways(build(spec("trip", slots=11, step="5 min"), feed_zip=feed()))
    assert found == [("out", 1, "ABCD......."), ("back", 1, "......EDCB.")]


def test_a_route_rides_one_of_its_blocks_wherever_that_goes(build):
    trips = TRIPS + "r1,week,out,b1,\nr2,week,back,b1,\nr1,week,short,b2,\n"
    times = calls("out", "A@8:00 E@8:20") + calls("back", "E@8:30 A@8:50") + calls("short", "C@8:00 B@8:05")
    workspace = build(
        spec("route", slots=5, step="10 min"), feed_zip=feed(trips=trips, stop_times=STOP_TIMES + times)
    )
    assert ways(workspace) == [("r1", 0.8, "ACEEC"), ("r1", 0.2, "C...."), ("r2", 1, "ACEEC")]
    close(minutes(workspace)[0, 0], [0.8 * 2.5, 0.8 * 5 + 0.2 * 2.5, 0.8 * 2.5 + 0.2 * 2.5, 0, 0])
    mounted = build(spec("route", slots=5, step="10 min", keys="reads = always"))
    landing = plain_landings(mounted, mounted.spec.pools["p"])
    assert landing.readings.tolist() == [[0, 7, 14, 19, 22], [2, -1, -1, -1, -1]]
    close(landing.chance.toarray(), [[0.8, 0.2], [1, 0]])


def test_frequencies_without_blocks_take_as_few_vehicles_as_can_make_them(build):
    content = feed(
        trips=TRIPS + "r1,week,out,,\nr1,week,back,,\n",
        frequencies=FREQUENCIES + "out,6:00:00,7:00:00,1800\nback,6:00:00,7:00:00,1800\n",
    )
    found = ways(build(spec("route", "2026-03-02 06:00", 8, "10 min"), feed_zip=content))
    assert found == [("r1", 0.5, "ACEEC..."), ("r1", 0.5, "ECAAC...")]
    # Empty, the 4 km back take 12 minutes, which is too long for the next departure.
    assert ways(build(spec("trip", "2026-03-02 06:00", 8, "10 min")))[:2] == [
        ("out", 0.5, "AC......"),
        ("out", 0.5, "...AC..."),
    ]
    with refused("missing", "`block_id`", "by: route", "by: trip"):
        build(spec()).roster("p")


def test_a_block_whose_trips_overlap_takes_two_vehicles(build):
    content = feed(stop_times=STOP_TIMES + calls("out", "A@8:00 D@8:30") + calls("back", "E@8:20 D@8:30"))
    workspace = build(spec(slots=3, step="10 min"), feed_zip=content)
    assert ways(workspace) == [("b1", 0.75, "ABC"), ("b1", 0.25, "..E")]
    assert noted(workspace, "line 3 of feed.zip")


def test_a_sensor_is_never_on_the_vehicles_of_two_days(build):
    times = STOP_TIMES + calls("out", "A@0:00 A@0:30") + calls("back", "E@23:50 E@24:10")
    workspace = build(spec(start="2026-03-03 00:00", slots=4, step="10 min"), feed_zip=feed(stop_times=times))
    assert ways(workspace) == [("b1", 1, "EAA.")]
    close(minutes(workspace).sum(axis=1), [20, 0, 0, 0, 10])


def test_sites_elsewhere(build):
    text = spec().replace('table("feed.zip")', 'table("s.csv")')
    with refused("too-little-data", "`snap`"):
        minutes(build(text, feed_zip=feed(), s=f"id,lat,lon\na,{place(0, 9)}\n"))
    with refused("bad-coordinates", "metres"):
        minutes(build(text, s="id,x,y\na,0,0\nb,1000,0\n"))


# Against a plain loop


def random_blocks(generator):
    """Each block's service and trips, and each trip's calls as (stop, arrival, departure) in minutes."""
    blocks = []
    for _ in range(6):
        now = int(generator.integers(300, 1300))
        trips = []
        for _ in range(4):
            trips.append([])
            for stop in generator.integers(5, size=4):
                departure = now + int(generator.integers(3))
                trips[-1].append((stop, now, departure))
                now = departure + int(generator.integers(1, 20))
            now += int(generator.integers(70))
        blocks.append((generator.choice(["week", "all"]), trips))
    return blocks


def plain_site(service, trips, instant):
    for day in (date(2026, 3, 26) + timedelta(days) for days in range(6)):
        noon = datetime(day.year, day.month, day.day, 12, tzinfo=ZoneInfo("Europe/Paris")).timestamp()
        minute = (instant - noon) / 60 + 720
        if service == "week" and day.weekday() > 4:
            continue
        for trip, following in zip(trips, [*trips[1:], None], strict=True):
            last_stop, _, end = trip[-1]
            if trip[0][1] <= minute < end:
                km = np.interp(
                    minute,
                    [time for call in trip for time in call[1:]],
                    [call[0] for call in trip for _ in "ad"],
                )
                return round(km) if abs(km - round(km)) < 0.3 else -1
            waits = following and following[0][0] == last_stop and following[0][1] - end <= 60
            if waits and end <= minute < following[0][1]:
                return last_stop
    return -1


@pytest.mark.parametrize("seed", range(3))
def test_random_feeds_over_a_change_of_the_clocks(build, seed):
    generator = np.random.default_rng(seed)
    blocks = random_blocks(generator)
    trips, times = TRIPS, STOP_TIMES
    for block, (service, block_trips) in enumerate(blocks):
        for number, trip in enumerate(block_trips):
            trips += f"r{1 + block % 2},{service},t{block}x{number},b{block},\n"
            words = (f"{'ABCDE'[stop]}@{a // 60}:{a % 60:02}-{d // 60}:{d % 60:02}" for stop, a, d in trip)
            times += calls(f"t{block}x{number}", " ".join(words))
    window = {"start": "2026-03-27 00:00", "slots": 12, "step": "8 h", "snap": "300 m"}
    workspace = build(spec(**window), feed_zip=feed(trips=trips, stop_times=times))
    start = workspace.clock.starts[0]
    instants = np.sort(start + generator.uniform(0, 96 * 3600, 500))
    plain = [[plain_site(*block, instant) for instant in instants] for block in blocks]
    assert itineraries(workspace, instants).sites.tolist() == plain

    # A slot's chances are the mean of the itineraries over its seconds.
    for each in (workspace, build(spec("route", **window))):
        sensors, chances, sites = itineraries(each, start + 1 + 2 * np.arange(48 * 3600))
        expected = np.zeros((sensors.max() + 1, 12, 5))
        for sensor, chance, row in zip(sensors, chances, sites, strict=True):
            expected[sensor] += chance * (row.reshape(12, -1, 1) == np.arange(5)).sum(axis=1) / 30
        np.testing.assert_allclose(np.bincount(sensors, chances), 1)
        np.testing.assert_allclose(minutes(each), expected, atol=0.15)


# Published feeds


def published(build, path, by, start, zone, snap):
    text = spec(by, start, 1, "24 h", snap=snap, path=path.as_posix())
    return build(text.replace("Europe/Paris", zone))


def test_the_buses_of_cairns_are_at_their_stops_on_time(build, real_data):
    path = real_data("data/timetables/cairns_gtfs.zip")
    workspace = published(build, path, "trip", "2014-06-02 00:00", "Australia/Brisbane", "100 m")
    rows = csv.DictReader(zipfile.Path(path, "stop_times.txt").read_text(encoding="utf-8-sig").splitlines())
    stops_by_call = {}
    for row in rows:
        if row["arrival_time"]:
            hour, minute, _ = map(int, row["arrival_time"].split(":"))
            stops_by_call.setdefault((row["trip_id"], 60 * hour + minute), []).append(row["stop_id"])
    sensors, _, sites = itineraries(workspace, workspace.clock.starts[0] + 60 * np.arange(1440))
    places = dict(zip(workspace.sites.ids, workspace.sites.positions(None), strict=True))
    gaps = [
        np.linalg.norm(places[workspace.sites.ids[site]] - places[stops[-1]])
        for trip, row in zip(workspace.roster("p").sensors[sensors], sites, strict=True)
        for minute, site in enumerate(row)
        if site >= 0 and (stops := stops_by_call.get((trip, minute)))
    ]
    assert len(gaps) > 10_000
    assert max(gaps) < 100


def test_the_sample_feed_of_the_standard(build, real_data):
    path = real_data("data/timetables/sample_gtfs.zip")
    workspace = published(build, path, "trip", "2007-06-05 00:00", "America/Los_Angeles", "100 km")
    # The shuttle takes 20 minutes, and leaves every half hour from 6:00 to 22:00.
    sensors, _, sites = itineraries(workspace, workspace.clock.starts[0] + 60 * np.arange(1440))
    assert (sites[workspace.roster("p").sensors[sensors] == "STBA"] >= 0).sum() == 32 * 20
