"""Files as people save them. All data here is made up, except what the `real_data` fixture gives."""

import bz2
import datetime
import gzip
import io
import json
import random
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from csdsl.data.formats import archives
from csdsl.data.tables.instants import read_times
from csdsl.data.workspace import read_table
from csdsl.diagnostics import CsdslError
from tests.support.tables import SITES, refused

CLEAN = "id,lat,lon,flow\n001,47.6081,-122.3352,1250.5\nCafé,47.6153,-122.3201,980\nNA,47.62,-122.35,0.25\n"


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sites.csv", text)
    return buffer.getvalue()


def clean_frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"id": str}, keep_default_na=False)


def saved(write):
    buffer = io.BytesIO()
    write(clean_frame(), buffer)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Loops, March\nExported:,2026-03-02,,\n\n" + CLEAN,
    "names": CLEAN.replace("id,lat,lon,flow", "Station ID, LATITUDE ,Lng,Flow"),
    "trailing commas": CLEAN.replace("\n", ",\n").replace("flow,", "flow"),
    "accent apart": CLEAN.replace("é", "e\u0301"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2, fastest": bz2.compress(CLEAN.encode(), compresslevel=1),
    "zip": zipped(CLEAN),
    "xlsx": saved(lambda frame, file: frame.to_excel(file, index=False, startrow=2, startcol=1)),
    "parquet": saved(lambda frame, file: frame.to_parquet(file)),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(build, form):
    sites = build(SITES, s=FORMS[form]).sites
    table = sites.tables["s"]
    assert list(sites.ids) == ["001", "Café", "NA"]
    assert sites.coordinates.values.tolist() == [[-122.3352, 47.6081], [-122.3201, 47.6153], [-122.35, 47.62]]
    assert table.numbers(table.column("flow")).tolist() == [1250.5, 980, 0.25]


def test_lines_survive_titles_empty_rows_and_cells_of_two_lines(build):
    table = build(SITES, s='Title\n\nid,note\na,"one\ntwo"\n\nb,\nc,x').sites.tables["s"]
    assert table.lines.tolist() == [4, 7, 8]


def test_utf_16_without_a_mark_must_be_named(build):
    content = CLEAN.encode("utf-16-le")
    with refused("bad-file", "encoding:"):
        len(build(SITES, s=content).sites)
    sites = build('sites s = table("s.csv", encoding: "utf-16-le")', s=content).sites
    assert list(sites.ids) == ["001", "Café", "NA"]


def test_a_lone_column_is_not_split(build):
    assert list(build(SITES, s="id\nMain St\n1e5\n").sites.ids) == ["Main St", "1e5"]


def test_a_column_of_numbers_keeps_its_spelling_as_text(build):
    sites = build('sites s = table("s.csv") where zip == "01234"', s="id,zip\na,01234\nb,1234\n").sites
    assert list(sites.ids) == ["a"]


def test_ids_stay_text_when_a_long_file_turns_to_digits(build, tmp_path):
    table = build("", t="id,n\nx,1\n" + "007,1\n" * 600_000).open(tmp_path / "t.csv")
    assert list(table.labels("id").names) == ["x", "007"]


@pytest.mark.parametrize("rows", ["b,1\n", "b,1,2,3\n", '"b",1\n', "b,1,2\n" * 80 + "c,1,2,3\n"])
def test_a_ragged_row_is_named(build, rows):
    with refused("bad-file", f"line {2 + rows.count(chr(10))} of"):
        len(build(SITES, s="id,x,y\na,0,0\n" + rows).sites)


@pytest.mark.parametrize(
    ("content", "code", "word"),
    [
        ("", "bad-file", "empty"),
        ("id,x,y\n", "bad-file", "no rows"),
        ('id,x\n"a,1\nb,2\n', "bad-file", "s.csv"),
        ("id,flow\na,1\nb,2\nTotal,3\n", "bad-file", "totals"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "bad-file", "damaged"),
        (b"PAR1 but no more", "bad-file", "Parquet"),
        (bytes(range(256)), "bad-file", "encoding"),
        ("a,47.6081,-122.3352\nb,47.7,-122.4\n", "ambiguous", "header: 0"),
        ("name,x,y\na,0,0\n", "unknown-column", "id:"),
        ("site_id,station_id\na,b\n", "ambiguous", "id:"),
        ("id,x\na,1\nb,2\na,3\n", "duplicate", "line 4"),
    ],
)
def test_bad_files_name_their_cause(build, content, code, word):
    with refused(code, word) as caught:
        len(build(SITES, s=content).sites)
    assert "6081" not in str(caught.value)


def test_arguments_settle_a_layout(build):
    spec = 'sites s = table("s.csv", separator: " ", header: 0, columns: ["k", "x", "y"], id: "k", encoding: "cp1250")'
    assert list(build(spec, s="Łódź  1 2\nb 3 4\n".encode("cp1250")).sites.ids) == ["Łódź", "b"]


def test_a_thousand_or_a_fraction(build):
    table = build(SITES, s="id;n\na;1.250\nb;7\n").sites.tables["s"]
    with refused("ambiguous", "decimal:", "line 2"):
        table.numbers("n")
    for mark, value in ((",", 1250), (".", 1.25)):
        assert (
            build(f'sites s = table("s.csv", decimal: "{mark}")').sites.tables["s"].numbers("n")[0] == value
        )


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "12 km", "True", "1e999"])
def test_a_bad_number_names_file_line_and_column(build, cell):
    with refused("bad-cell", "line 3", "s.csv", '"flow"'):
        build(SITES, s=f"id,flow\na,1\nb,{cell}\n").sites.tables["s"].numbers("flow")


def test_near_misses(build, tmp_path):
    with refused("unknown-column", 'Did you mean "flow"'):
        build(SITES, s=CLEAN).sites.tables["s"].column("flwo")
    with refused("missing-file", "Did you mean s.csv"):
        read_table(tmp_path / "ss.csv")


def test_workbooks(build):
    import openpyxl

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me"])
    page = book.create_sheet("loops")
    page.append(["id", "time"])
    page.append([1001, datetime.datetime(2026, 3, 2, 16)])
    page["A2"].number_format = "000000"
    book.save(file)
    with refused("ambiguous", "sheet:"):
        len(build(SITES, s=file.getvalue()).sites)
    table = build('sites s = table("s.csv", sheet: "loops")').sites.tables["s"]
    assert (table.ids()[0], read_times(table, "time")[0]) == ("001001", 1772467200)


@pytest.mark.parametrize(("form", "module"), [("xlsx", "openpyxl"), ("parquet", "pyarrow.parquet")])
def test_a_missing_extra_is_named(build, monkeypatch, form, module):
    monkeypatch.setitem(sys.modules, module, None)
    with refused("missing-extra", f"csdsl[{form}]"):
        len(build(SITES, s=FORMS[form]).sites)


@pytest.mark.parametrize("content", [gzip.compress(b"id\n" * 9000, mtime=0), zipped("id\n" * 9000)])
def test_unpacked_size_is_limited(build, monkeypatch, content):
    monkeypatch.setattr(archives, "MOST_BYTES", 10_000)
    with refused("past-limit"):
        len(build(SITES, s=content).sites)


def test_empty_lines_under_a_wide_header_cannot_exhaust_memory(build):
    with refused("past-limit", "cells"):
        len(build(SITES, s=("id" + ",a" * 5000 + "\n") * 2 + "\n" * 100_000).sites)


def test_geojson_lines_stand_at_their_middle(build):
    line = {"type": "LineString", "coordinates": [[10, 50], [10, 50.01], [10, 50.04]]}
    document = {"type": "FeatureCollection", "features": [{"type": "Feature", "geometry": line}]}
    sites = build(SITES, s=json.dumps(document)).sites
    assert list(sites.ids) == ["1"]
    assert sites.coordinates.values[0] == pytest.approx([10, 50.02])
    assert sites.tables["s"].numbers("length_m") == pytest.approx([0.04 * 111_195], rel=1e-5)
    projected = build(SITES, s=json.dumps(document | {"crs": {"properties": {"name": "EPSG:27700"}}})).sites
    assert projected.tables["s"].numbers("length_m") == pytest.approx([0.04])
    with refused("bad-coordinates", "not known"):
        len(build(SITES, s=json.dumps(document | {"crs": {"properties": {"name": "my grid"}}})).sites)


def test_damage_never_ends_in_a_traceback(tmp_path):
    draw, path = random.Random(0), tmp_path / "t.csv"
    pieces = ['"', ",", ";", "\n", "\r", "\t", " ", "{", "[", "-", ".", "e", ":", "\0", "é", "", "\n\n", '""']
    for _ in range(250):
        text = list("id,time,lat,lon\na,2026-03-02 16:00,47.6,-122.3\nb,14/03/2026 9:00,47.7,-122.4\n")
        for _ in range(draw.randint(1, 5)):
            text[draw.randrange(len(text))] = draw.choice(pieces)
        path.write_text("".join(text), newline="")
        try:
            table = read_table(path)
            assert (
                len(table.ids())
                == len(table.coordinates().values)
                == len(read_times(table, table.need("time")))
            )
        except CsdslError:
            continue


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("largest_sd_meta.csv", 716, "1114091"),
        ("metr_la_graph_sensor_locations.csv", 207, "773869"),
        ("beijing_pm25_latlng.txt", 36, "001001"),
        ("anaheim_nodes.geojson", 416, "1"),
        ("anaheim_links.geojson", 914, "1"),
    ],
)
def test_published_sites(build, real_data, name, count, first):
    path = real_data(f"data/as_published/{name}")
    sites = build(f'sites s = table("{path}")').sites
    assert (len(sites), sites.ids[0]) == (count, first)
    assert np.isfinite(sites.positions(None)).all()


def test_published_history_and_header_only_traces(build, real_data):
    locations, traces, speeds = (
        real_data(f"data/as_published/{name}")
        for name in (
            "metr_la_graph_sensor_locations.csv",
            "capmetro_2016-02-14_header_only.csv",
            "los_speed.csv",
        )
    )
    workspace = build(
        f'sites s = table("{locations}")\nsensors p {{ availability = traces("{traces}", snap: 1 km) }}'
    )
    expected = pd.read_csv(speeds).to_numpy()
    assert np.array_equal(workspace.history(speeds).values, expected)
    with refused("bad-file", "has a header and no rows"):
        workspace.roster("p")
