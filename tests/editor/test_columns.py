"""Columns come from the start of a file, keep nobody waiting, and are never a row of private data."""

import gzip
import os
import threading
import zipfile

import geopandas
import pandas as pd
import pytest

from csdsl.editor import headers
from csdsl.editor.columns import ColumnCache
from csdsl.language.load import load_text

ROWS = "id,lat,lon,PM2.5\na,45.1,7.1,3\nb,45.2,7.2,4\n"
NAMES = ["id", "lat", "lon", "PM2.5"]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(arguments):
    return load_text(f"sites s = table({arguments})").sites["s"].table


def columns(arguments):
    return ColumnCache(patience=30).request()(call(arguments))[1]


def test_each_format(tmp_path):
    (tmp_path / "a.csv").write_text(ROWS)
    (tmp_path / "titled.csv").write_text("An export\n\n" + ROWS.replace(",", ";"), "utf-16")
    frame = pd.read_csv("a.csv")
    frame.to_excel("a.xlsx", index=False)
    frame.to_parquet("a.parquet")
    points = geopandas.GeoDataFrame(frame, geometry=geopandas.points_from_xy(frame.lon, frame.lat), crs=4326)
    points.to_file("a.gpkg")
    for name in ("a.csv", "titled.csv", "a.xlsx", "a.parquet", "a.gpkg", "*.csv"):
        assert columns(f'"{name}"') == NAMES, name
    assert columns('"a.csv", columns: ["w", "x", "y", "z"]') == list("wxyz")


def test_only_the_start_of_a_long_file_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "_SAMPLE_BYTES", 1000)
    text = ROWS + "c,45.3,7.3,5\n" * 100 + 'a ragged row, with a quote " that never ends'
    (tmp_path / "a.csv").write_text(text, "utf-16")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile("feed.zip", "w") as feed:
        feed.writestr("stops.txt", text)
        feed.writestr("trips.txt", "trip_id\n")
    assert columns('"a.csv"') == columns('"a.csv.gz"') == columns('"feed.zip"') == NAMES


@pytest.mark.parametrize(
    "row",
    [
        "ann,47.6062,-122.3321,Elm Street",
        "driver;47,6062;-122,3321;Elm Street",
        "ann,N47°36',W122°19'",
        "ann,POINT (-122 47)",
        "ann,550123,5272748",
        "ann,c23nb62w2,Elm Street",
    ],
)
def test_a_first_row_of_data_is_never_offered(tmp_path, row):
    (tmp_path / "homes.csv").write_text(f"{row}\n{row.replace('ann', 'bob')}\n", "utf-8")
    assert columns('"homes.csv"') == columns('"homes.csv", header: 1') == []


def test_a_header_needs_no_usual_name_if_numbers_follow_it(tmp_path):
    (tmp_path / "a.csv").write_text("Segment,Fahrten\na,3\n")
    pd.read_csv("a.csv").to_excel("a.xlsx", index=False)
    assert columns('"a.csv"') == columns('"a.xlsx"') == ["Segment", "Fahrten"]


def test_a_missing_file_and_a_pipe_have_no_columns():
    os.mkfifo("pipe.csv")
    assert columns('"absent.csv"') == columns('"pipe.csv"') == []


def test_a_slow_file_is_not_waited_for_and_is_read_once_for_each_version(tmp_path, monkeypatch):
    may_finish, paths = threading.Event(), []

    def slowly(path, _call):
        paths.append(path)
        may_finish.wait(30)
        return [f"reading {len(paths)}"]

    def eventually():
        while True:
            request = cache.request()
            names = request(table)[1]
            if request.is_whole:
                return names

    monkeypatch.setattr(headers, "column_names", slowly)
    (tmp_path / "a.csv").write_text(ROWS)
    cache, table = ColumnCache(patience=0.01), call('"a.csv"')
    request = cache.request()
    assert request(table)[1] == [] and not request.is_whole
    may_finish.set()
    assert eventually() == eventually() == ["reading 1"]
    (tmp_path / "a.csv").write_text(ROWS + ROWS)
    assert eventually() == ["reading 2"]
