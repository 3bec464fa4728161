"""Made-up places in the Dutch national grid, saved in every format and system. GDAL reads what csdsl writes."""

import sys
import zipfile

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import xarray

import csdsl
from tests.support.surveys import KERNEL, cells, kriged, samples
from tests.support.tables import refused

GRID = "EPSG:28992"
CORNER = np.array([155_000, 463_000])
SITES = 'table("cells.gpkg")'
GOAL = (
    "sensors cores { availability = fixed(area) }; maximize variance_reduction(f); subject to { count <= 3 }"
)
# netCDF4's wheel is built against another NumPy, and says so when it is imported.
pytestmark = pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")


def placed(table):
    points = geopandas.points_from_xy(table.x + CORNER[0], table.y + CORNER[1], crs=GRID)
    return geopandas.GeoDataFrame(table.drop(columns=["x", "y"]), geometry=points)


def write_tif(path, values, **profile):
    height, width = values.shape
    transform = rasterio.Affine(200, 0, CORNER[0], 0, -200, CORNER[1] + 1200)
    profile = {"crs": GRID, "transform": transform, "dtype": "float64", "count": 1} | profile
    with rasterio.open(path, "w", "GTiff", width, height, **profile) as file:
        file.write(values, 1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    placed(cells()).to_file("cells.gpkg")
    placed(samples()).to_file("samples.gpkg")
    write_tif("wet.tif", cells().wet.to_numpy().reshape(6, 6)[::-1])
    return tmp_path


def load(sites=SITES, taken='table("samples.gpkg")', keys="", rest="", **params):
    declared = "".join(f'param {name} = "none.csv"\n' for name in params)
    return csdsl.loads(
        f"{declared}sites area = {sites}; phenomenon f {{ survey = {taken}.z; {KERNEL}; {keys} }}; {rest}",
        params,
    )


def assert_is_the_map(frame, tolerance=1e-5):
    np.testing.assert_allclose(
        np.sort(frame["estimate"]), np.sort(kriged(samples(), cells())[0]), atol=tolerance
    )


@pytest.mark.parametrize("name", ["s.gpkg", "s.shp", "s.fgb", "s.parquet", "s.geojson", "s.zip"])
@pytest.mark.parametrize("system", [GRID, "EPSG:4326", "EPSG:3857", "EPSG:4230"])
def test_a_survey_in_any_format_and_system_gives_one_map(folder, name, system):
    table = placed(samples()).to_crs(system)
    if name == "s.parquet":
        table.to_parquet(name)
    else:
        table.to_file(name.replace("zip", "shp"))
    if name == "s.zip":
        with zipfile.ZipFile(name, "w") as archive:
            for part in folder.glob("s.[sdp][hbr]*"):
                archive.write(part, f"inner/{part.name}")
    assert_is_the_map(load(taken=f'table("{name}")').predict(), 4e-3)  # ED50 is known to about a metre.


def test_feet_are_converted_and_written_back():
    feet = "+proj=sterea +lat_0=52.15 +lon_0=5.39 +ellps=WGS84 +units=us-ft"
    sites = placed(cells()).to_crs(feet)
    sites.get_coordinates().assign(id=sites.id).to_csv("feet.csv", index=False)
    found = load(f'table("feet.csv", crs: "{feet}")').predict(save_to="out.gpkg")
    assert_is_the_map(found, 1e-3)
    np.testing.assert_allclose(found[["x", "y"]], sites.get_coordinates(), atol=1e-4)
    assert geopandas.read_file("out.gpkg").to_crs(GRID).distance(placed(cells())).max() < 0.01


def test_distances_are_not_measured_in_web_mercator():
    assert_is_the_map(load("table(given)", given=placed(cells()).to_crs("EPSG:3857")).predict(), 3e-3)


def test_plain_coordinates_join_a_named_system_only_where_they_meet():
    near = load("table(given)", given=cells().assign(x=cells().x + CORNER[0], y=cells().y + CORNER[1]))
    assert_is_the_map(near.predict())
    assert any("no named system" in note for note in near.notes)
    with refused("bad-coordinates", "lie far apart", "crs:"):
        load("table(given)", given=cells()).predict()
    with refused("bad-coordinates", "mix degrees with metres"):
        load(
            "table(given)", "table(other)", given=cells(), other=placed(samples()).to_crs("EPSG:4326")
        ).predict()


def test_a_raster_gives_sites_a_covariate_and_a_demand():
    assert_is_the_map(load('raster("wet.tif")').predict())
    at_cells = placed(samples().assign(wet=np.cos((samples().x // 200 + 0.5) / 2)))
    by_column = load(taken="table(given)", keys="trend = [wet]", given=at_cells).predict()
    pd.testing.assert_frame_equal(load(keys='trend = [2 * raster("wet.tif")]').predict(), by_column)
    people = np.full((6, 6), -1.0)
    people[0, 5] = 7
    write_tif("people.tif", people, nodata=-1)
    goal = GOAL.replace("(f)", '(f, demand: raster("people.tif"))')
    assert [probe.sensor for probe in load(rest=goal).solve().probes] == ["c35"]
    assert load('raster("people.tif")').predict()[["site", "x", "y"]].values.tolist() == [
        ["r0_c5", 156_100, 464_100]
    ]
    assert len(load(f'{SITES} where raster("wet.tif") > 0').predict()) == 18


def test_a_region_is_filled_on_its_own_plane():
    geopandas.GeoSeries([shapely.box(*CORNER, *(CORNER + 1200))], crs=GRID).to_file("area.shp")
    assert_is_the_map(load('grid(region("area.shp"), spacing: 200 m)').predict())


@pytest.mark.parametrize("sites", [SITES, 'raster("wet.tif")'])
def test_what_is_written_opens_at_the_right_place(sites):
    model = load(sites, rest=GOAL)
    found = model.predict(above=3, save_to=["out.tif", "out.nc", "out.gpkg"])
    for path in ("out.tif", "netcdf:out.nc:estimate"):
        with rasterio.open(path) as file:
            assert file.crs.to_epsg() == 28992 and file.bounds == (*CORNER, *(CORNER + 1200))
            read = [values[0] for values in file.sample(found[["x", "y"]].to_numpy())]
        np.testing.assert_allclose(read, found["estimate"], 1e-6)
    layer = geopandas.read_file("out.gpkg")
    assert layer.crs.to_epsg() == 28992 and layer.get_coordinates().equals(found[["x", "y"]])
    assert_is_the_map(load('raster("out.nc", variable: "sd")').predict())

    plan = model.solve()
    expected = found.set_index("site").loc[[probe.sensor for probe in plan.probes], ["x", "y"]]
    for name in ("plan.gpkg", "plan.geojson", "plan.csv"):
        plan.save(name)
        places = (
            pd.read_csv(name)
            if name == "plan.csv"
            else geopandas.read_file(name).to_crs(GRID).get_coordinates()
        )
        np.testing.assert_allclose(places[["x", "y"]], expected, atol=0.01)
        assert model.evaluate(name).value.estimate == pytest.approx(plan.value.estimate)


@pytest.mark.parametrize("saved", [False, True])
def test_a_time_axis_is_a_history(saved):
    times = pd.date_range("2026-01-01", periods=30)
    values = np.random.default_rng(0).normal(size=(30, 2, 3))
    cube = xarray.DataArray(
        values, {"time": times, "lat": [10.0, 11.0], "lon": [250.0, 251.0, 252.0]}, name="rain"
    )
    cube.to_netcdf("rain.nc")
    spots = pd.DataFrame({"id": ["a", "b"], "lat": [10.2, 10.9], "lon": [-110.3, -108.1]})
    spec = 'param past = "rain.nc"; param spots = "s.csv"; sites s = table(spots)\n'
    spec += "phenomenon f { history = %s(past); kernel = empirical(shrink: 0) }"
    gridded = csdsl.loads(spec % "raster", {"spots": spots} | ({} if saved else {"past": cube}))
    wide = pd.DataFrame({"time": times, "a": values[:, 0, 0], "b": values[:, 1, 2]})
    log = pd.DataFrame({"site": "a", "time": times[:2], "value": [0.5, 1]})
    found = gridded.predict(log, each_time=True)
    pd.testing.assert_frame_equal(
        found, csdsl.loads(spec % "table", {"spots": spots, "past": wide}).predict(log, each_time=True)
    )


def test_private_zones_hold_in_every_system():
    home = placed(cells()).iloc[[14]]
    home.buffer(50).to_crs("EPSG:3035").to_file("home.gpkg")
    lon, lat = home.to_crs("EPSG:4326").get_coordinates().iloc[0]
    for clause in ('never inside region("home.gpkg")', f"never within 50 m of point({lat}, {lon})"):
        model = load(rest=f"{GOAL.replace('<= 3', '<= 36')}; contract c for cores {{ {clause} }}")
        assert set(cells().id) - {probe.sensor for probe in model.solve(certify=False).probes} == {"c14"}
        cars = csdsl.loads(f"sensors cars {{}}; contract c for cars {{ {clause} }}")
        log = placed(cells()).assign(sensor="ann", value=1).drop(columns="id").to_crs("EPSG:32631")
        assert [breach.rows for breach in cars.validate(log).breaches] == [[15]]


def cars_with_a_home(clock="", goal=""):
    """Ann may be at any site, and lives at c14."""
    lon, lat = placed(cells()).iloc[[14]].to_crs("EPSG:4326").get_coordinates().iloc[0]
    pool = "sensors cars { availability = probabilities(chances); repeat = 3 }"
    contract = f"contract c for cars {{ never within 50 m of point({lat}, {lon}) }}"
    return load(
        rest=f"{clock}; {pool}; {contract}; {goal}",
        chances=cells().assign(sensor="ann", p=1 / 36).rename(columns={"id": "site"}),
    )


@pytest.mark.parametrize("by", ["site", "position"])
def test_a_reading_from_a_zone_feeds_no_estimate_in_a_projected_system(by):
    log = placed(cells()).iloc[[14]].assign(sensor="ann", value=5.5)
    log = log.drop(columns="id") if by == "position" else {"sensor": ["ann"], "site": ["c14"], "value": [5.5]}
    assert_is_the_map(cars_with_a_home().predict(log))


def test_a_campaign_on_projected_sites_keeps_no_private_answer():
    clock = 'time { start = "2026-03-02"; step = 1 h; slots = 1; zone = "UTC" }'
    campaign = cars_with_a_home(
        clock, "maximize variance_reduction(f); subject to { count per slot <= 3 }"
    ).campaign("l.db")
    assert len(campaign.next("2026-03-02").probes) == 3
    east, north = CORNER + 500
    answers = {
        "probe": [1, 2, 3],
        "value": 3.0,
        "site": ["c14", None, None],
        "x": [None, east, east + 200],
        "y": [None, north, north],
    }
    assert campaign.record(answers).breaches == [1, 2]


def test_the_squares_of_projected_sites_lie_on_their_plane():
    squares = "sensors squares { availability = cells(size: 400 m) }"
    limits = "subject to { count <= 1; require squares where x == 155300 and y == 463300 }"
    model = load(rest=f"{squares}; maximize variance_reduction(f); {limits}")
    assert [probe.sensor for probe in model.solve(certify=False).probes] == ["cell_0_0"]


def test_an_edit_of_a_shapefiles_attributes_is_seen(folder):
    placed(samples().assign(z=samples().z + 1)).to_file("other.shp")
    placed(samples()).to_file("s.shp")
    model = load(taken='table("s.shp")')
    before = model.predict()["estimate"]
    (folder / "other.dbf").replace("s.dbf")
    np.testing.assert_allclose(model.predict()["estimate"], before + 1)


def test_refusals(folder):
    placed(samples()).to_file("cells.gpkg", layer="second")
    with refused("ambiguous", "2 layers", "second"):
        load().predict()
    assert_is_the_map(load('table("cells.gpkg", sheet: "cells")').predict())
    with rasterio.open(
        "huge.tif",
        "w",
        "GTiff",
        10**5,
        10**5,
        1,
        GRID,
        rasterio.Affine.scale(2),
        "uint8",
        sparse_ok=True,
        tiled=True,
    ):
        pass
    write_tif("coded.tif", np.where(np.eye(6), -9999, cells().wet.to_numpy().reshape(6, 6)))
    (folder / "cut.tif").write_bytes((folder / "wet.tif").read_bytes()[:60])
    (folder / "cut.gpkg").write_bytes((folder / "samples.gpkg").read_bytes()[:3000])
    for sites, code, words in [
        ('raster("huge.tif")', "past-limit", "10,000,000,000 cells"),
        ('raster("coded.tif")', "bad-cell", "raster(..., missing: -9999"),
        ('raster("cut.tif")', "bad-file", "no sound GeoTIFF"),
        ('table("cut.gpkg")', "bad-file", "damaged"),
        ('raster("samples.gpkg")', "bad-file", "no raster"),
        ('raster("wet.tif", variable: "dry")', "unknown-column", "no variable"),
        ('raster("wet.tif", crs: "Dutch")', "bad-coordinates", "not known"),
    ]:
        with refused(code, words):
            load(sites).predict()
    assert len(load('raster("coded.tif", missing: -9999)').predict()) == 30
    with refused("bad-output", "no cells of one grid"):
        load('table("samples.gpkg")').predict(save_to="out.tif")
    with refused("bad-output", "is an input"):
        load('raster("wet.tif")').predict(save_to="wet.tif")


def test_without_the_extra_a_file_gets_the_command_that_installs_it(monkeypatch):
    for module in ("pyogrio", "rasterio"):
        monkeypatch.setitem(sys.modules, module, None)
    for sites in (SITES, 'raster("wet.tif")'):
        with refused("missing-extra", 'pip install "csdsl[gis]"'):
            load(sites).predict()
