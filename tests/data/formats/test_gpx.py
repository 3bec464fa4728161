"""GPX files, and fleets that come as many files. All data is made up."""

import gzip

import numpy as np
import pytest

from csdsl.compiler.sensors.landings import site_chances
from csdsl.data.tables.instants import read_times
from csdsl.data.workspace import read_table
from tests.support.tables import refused

EIGHT = 1772438400  # 2026-03-02 08:00 UTC
SPOTS = "id,lat,lon\na,50.00,10\nb,50.01,10\n"
FLEET = 'sites s = table("s.csv"); sensors p {{ availability = traces({}, snap: 100 m) }}'


def point(lat, minute=None, inside="", tag="trkpt", offset="Z"):
    time = "" if minute is None else f"<time>2026-03-02T08:{minute:02}:00{offset}</time>"
    return f'<{tag} lat="{lat}" lon="10.0">{time}{inside}</{tag}>'


def track(*segments, name=""):
    return f"<trk><name>{name}</name>{''.join(f'<trkseg>{points}</trkseg>' for points in segments)}</trk>"


def gpx(*parts, version="1/1"):
    head = f'<?xml version="1.0"?>\n<gpx xmlns="http://www.topografix.com/GPX/{version}">'
    return f"{head}<metadata><time>2001-01-01T00:00:00Z</time></metadata>\n{''.join(parts)}</gpx>"


def chances(workspace):
    roster = workspace.roster("p")
    return dict(zip(roster.sensors, site_chances(workspace, roster).toarray().tolist(), strict=True))


def table_of(workspace):
    return workspace.table(workspace.spec.sites["s"].table)


RIDE = track(point(50, 0) + point(50.01, 2), point(50.01, 5), name="out") + track(point(50, 8))


@pytest.mark.parametrize(
    "content",
    [
        gpx(RIDE),
        gpx(RIDE, version="1/0"),
        "\ufeff \n" + gpx(RIDE),
        gpx(RIDE).encode("utf-16"),
        gzip.compress(gpx(RIDE).encode()),
        gpx(point(51, tag="wpt"), RIDE),
        f"<gpx>{RIDE}</gpx>".replace("<", "<g:").replace("<g:/", "</g:"),
    ],
)
def test_a_file_is_one_sensor(build, content):
    assert chances(build(FLEET.format('"bus.gpx"'), s=SPOTS, bus_gpx=content)) == {"bus": [0.25, 0.75]}


def test_tracks_may_be_the_sensors(build):
    workspace = build(FLEET.format('table("bus.gpx", sensor: "track")'), s=SPOTS, bus_gpx=gpx(RIDE))
    assert list(workspace.roster("p").sensors) == ["out", "2"]


@pytest.mark.parametrize("traces", ['"*.gpx*"', 'table("*.gpx*", sensor: filename)'])
def test_each_file_of_many_is_a_sensor(build, traces):
    other = gzip.compress(gpx(track(point(50.01, 4, "<ele>3</ele>"))).encode())
    workspace = build(FLEET.format(traces), s=SPOTS, bus_gpx=gpx(RIDE), idle_gpx=gpx(), tram_gpx_gz=other)
    assert chances(workspace) == {"bus": [0.25, 0.75], "tram": [0, 0.5]}
    assert "idle.gpx has no track point." in workspace.notes


def test_a_folder_may_be_the_sensor(build, tmp_path):
    for rider, ride, minute in [("ann", "1", 0), ("ann", "2", 4), ("bob", "1", 8)]:
        (tmp_path / rider).mkdir(exist_ok=True)
        (tmp_path / rider / f"{ride}.gpx").write_text(gpx(track(point(50, minute))))
    workspace = build(FLEET.format('table("*/*.gpx", sensor: "folder")'), s=SPOTS)
    assert chances(workspace) == {"ann": [1, 0], "bob": [0, 0]}
    workspace = build(FLEET.format('"*/*.gpx"'))
    assert list(workspace.roster("p").sensors) == ["1", "2"]
    assert any('2 files are named "1"' in note for note in workspace.notes)


def test_a_csv_file_for_each_vehicle(build):
    workspace = build(
        FLEET.format('table("bus*", sensor: filename)'),
        s=SPOTS,
        bus1=f"time,lat,lon\n{EIGHT},50,10\n{EIGHT + 120},50.01,10\n{EIGHT + 480},50,10\n",
        bus2_csv_gz=gzip.compress(f"Lon;Lat;Time\n10;50.01;{EIGHT + 240}\n".encode()),
        bus3="time,lat,lon\n",
    )
    assert chances(workspace) == {"bus1": [0.25, 0.75], "bus2": [0, 0.5]}


def test_fields_and_extensions_are_columns(build):
    extension = "<extensions><x:a><x:NO2>31</x:NO2><x:time>9</x:time></x:a></extensions>"
    content = gpx(track(point(50, 0, f"<ele>7.5</ele>{extension}") + point(50, 1)))
    table = table_of(build('sites s = table("a.gpx")', a_gpx=content))
    np.testing.assert_equal(table.block(["ele", "no2"], blanks=True), [[7.5, 31], [np.nan, np.nan]])
    assert list(read_times(table, "time")) == [EIGHT, EIGHT + 60]


@pytest.mark.parametrize(("argument", "shift"), [("", 0), (', zone: "Europe/Paris"', -3600)])
def test_times_without_an_offset_are_utc(build, argument, shift):
    spec = f'time {{ zone = "Asia/Tokyo" }}; sites s = table("a.gpx"{argument})'
    table = table_of(build(spec, a_gpx=gpx(track(point(50, 0, offset="") + point(50, 1, offset="+02:00")))))
    assert list(read_times(table, "time")) == [EIGHT + shift, EIGHT + 60 - 7200]


def test_points_without_a_time(build):
    workspace = build(
        FLEET.format('"a.gpx"'), s=SPOTS, a_gpx=gpx(track(point(50, 0) + point(50.01) + point(50, 5)))
    )
    assert chances(workspace) == {"a": [1, 0]}
    assert "a.gpx: left out for want of a time: 1 track point, from number 2 on." in workspace.notes
    with refused("unknown-column", "a.gpx", "time"):
        chances(build(FLEET.format('"a.gpx"'), a_gpx=gpx(track(point(50) + point(50.01)))))


def test_waypoints_and_routes_are_sites(build):
    named = [point(50 + index / 100, None, f"<name>{name}</name>", "wpt") for index, name in enumerate("xy")]
    route = f"<rte>{point(50, tag='rtept') * 3}</rte>"
    assert list(build('sites s = table("a.gpx")', a_gpx=gpx(*named)).sites.ids) == ["x", "y"]
    assert list(build('sites s = table("a.gpx")', a_gpx=gpx(*named, *named)).sites.ids) == list("1234")
    assert list(build('sites s = table("a.gpx")', a_gpx=gpx(route)).sites.ids) == list("123")
    sites = build('sites s = table("a.gpx", sheet: "waypoints")', a_gpx=gpx(*named, route, RIDE)).sites
    assert sites.coordinates.values.tolist() == [[10, 50], [10, 50.01]]
    with refused("bad-value", "waypoints"):
        table_of(build('sites s = table("a.gpx", sheet: "stops")'))


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (gpx(RIDE)[:-30], "bad-file", "damaged on line 3, after 4 points"),
        (gpx(RIDE.replace("50.01", "50.01x", 1)), "bad-cell", "track point 2 of"),
        (gpx(RIDE.replace("50.01", "950.01", 1)), "bad-coordinates", "track point 2 of"),
        (gpx(RIDE.replace("08:05", "08:65")), "bad-cell", "track point 3 of"),
        ('<?xml version="1.0"?><kml/>', "bad-file", "only GPX"),
        ('<!DOCTYPE gpx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>', "bad-file", "entity"),
        ('<!DOCTYPE gpx [<!ENTITY a SYSTEM "s.csv">]><gpx>&a;</gpx>', "bad-file", "entity"),
    ],
)
def test_a_fault_names_the_point_and_shows_no_coordinate(build, content, code, words):
    with refused(code, "bus.gpx", words) as caught:
        chances(build(FLEET.format('"*.gpx"'), s=SPOTS, a_gpx=gpx(RIDE), bus_gpx=content))
    assert "50.01" not in str(caught.value)


def test_a_private_zone_hides_its_points_alone(build):
    contract = "\ncontract home for p { never within 200 m of point(50.01, 10) }"
    workspace = build(FLEET.format('"bus.gpx"') + contract, s=SPOTS, bus_gpx=gpx(RIDE))
    assert list(workspace.roster("p").table.hidden) == [False, True, True, False]


def test_a_published_ride(real_data):
    table = read_table(real_data("data/timetables/limerick_bus_304.gpx"))
    assert len(table) == 2144
    assert table.coordinates().known.all()
    assert (np.diff(read_times(table, "time")) >= 0).all()
