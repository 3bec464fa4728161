"""The checks on data let real, sound data through."""

import pandas as pd
import pytest

import csdsl

HISTORIES = [
    ("beijing_pm25", "sites.csv", "history.csv.gz"),
    ("german_pm10", "stations.csv", "history.csv"),
    ("german_pm10", "stations.csv", "later.csv"),
    ("irish_wind", "sites.csv", "history.csv"),
    ("metr_la", "sites.csv", "history.csv.gz"),
    ("metr_la", "sites.csv", "../as_published/los_speed.csv"),
    ("ozone_midwest", "sites.csv", "history.csv"),
    ("seattle_loops", "sites.csv", "history.csv.gz"),
]


@pytest.mark.parametrize(("folder", "sites", "history"), HISTORIES)
def test_histories_load_with_no_argument(real_data, folder, sites, history):
    spec = f'sites s = "{sites}"; phenomenon f {{ history = "{history}"; kernel = white() }}'
    values = pd.read_csv(real_data(f"data/{folder}/{history}")).select_dtypes("number")
    (health,) = csdsl.loads(spec, folder=real_data(f"data/{folder}")).check().data
    assert health.rows == len(values.dropna(how="all"))
    assert health.sources == values.notna().any().sum()


@pytest.mark.parametrize(
    ("folder", "sites", "edges"),
    [
        ("metr_la", "sites.csv", "edges.csv"),
        ("seattle_loops", "sites.csv", "edges.csv"),
        ("net_anaheim", "sites.csv", "edges.csv"),
        ("net_chicago_sketch", "sites.csv", "edges.csv"),
        ("net_chicago_regional", "sites.csv", "edges.csv.gz"),
    ],
)
def test_link_lengths_agree_with_the_coordinates(real_data, folder, sites, edges):
    kernel = f'exponential(length: 1 km, sd: 1, along: network("{edges}"))'
    spec = f'sites s = "{sites}"; phenomenon f {{ kernel = {kernel} }}'
    assert csdsl.loads(spec, folder=real_data(f"data/{folder}")).check().sites > 200


@pytest.mark.parametrize(
    "traces", ["austin_buses/traces.csv.gz", "austin_weeks/train.csv.gz", "sf_cabs/later.csv.gz"]
)
def test_real_fleets_lose_hardly_any_fixes(real_data, traces):
    path = real_data(f"data/{traces}")
    spec = f'sites s = grid("{path}", spacing: 1 km); sensors v {{ availability = traces("{path}", snap: 1 km) }}'
    (health,) = csdsl.loads(spec).check().data
    assert health.missing < 0.001
