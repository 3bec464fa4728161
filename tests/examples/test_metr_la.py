import json
from pathlib import Path

import pandas as pd

import csdsl
from csdsl.cli import run

SPEC = Path(__file__).resolve().parents[2] / "examples" / "metr_la.cs"


def test_the_published_files_need_no_editing(real_data, tmp_path):
    speeds = real_data("data/as_published/los_speed.csv")
    locations = real_data("data/as_published/metr_la_graph_sensor_locations.csv")
    output = tmp_path / "plan.geojson"
    assert run(["solve", str(SPEC), f"-Dspeeds={speeds}", f"-Dlocations={locations}", "-o", str(output)]) == 0
    published = pd.read_csv(locations, dtype={"sensor_id": str}).set_index("sensor_id")
    chosen = {
        feature["properties"]["sensor"]: feature["geometry"]["coordinates"]
        for feature in json.loads(output.read_text())["features"]
    }
    assert len(chosen) == 20
    assert list(chosen.values()) == published.loc[list(chosen), ["longitude", "latitude"]].to_numpy().tolist()

    history = pd.read_csv(speeds)
    model = csdsl.load(SPEC, {"locations": locations, "speeds": history[:1344]})
    error = model.evaluate(model.solve(), test=history[1344:]).error
    assert error.plan < 0.9 * error.random < error.none
