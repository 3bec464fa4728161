"""Every answer is plain data. All data is made up."""

import copy
import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import csdsl
from csdsl.fusion import tables

SPEC = """param spots = "spots.csv"; param k = 2; param tag = "plain"
    sites area = table(spots)
    phenomenon f { kernel = rbf(length: 1 km, sd: 1); noise = 0.5; mean = 10 }
    sensors s { availability = fixed(area) }
    contract c for s { only if owner.id != "secret"; pay 2 * n }
    maximize variance_reduction(f); subject to { count <= k; count >= 1 }"""
SPOTS = pd.DataFrame({"id": ["a", "b", "c", "secret"], "lat": 45, "lon": [7, 7.005, 7.02, 7.04]})
LATER = pd.DataFrame({"a": [9, 10], "b": [10, 10], "c": [11, 9], "secret": [12, 8]})
SURVEY = pd.DataFrame({"north": [-2, -1, 0], "south": [-2, 0, 0]})
PROBES = pd.DataFrame({"north": [4, 4, None, None], "south": [None, None, -4, -1]})
VOTES = pd.DataFrame({"sky": ["grey", "grey", "blue"], "rain": ["yes", "yes", "no"]})

ANSWERS = {
    "check": (csdsl.Check, lambda model: model.check()),
    "plan": (csdsl.Plan, lambda model: model.solve()),
    "evaluation": (csdsl.Evaluation, lambda model: model.evaluate({"sensor": ["a"]}, LATER)),
    "sweep": (csdsl.Sweep, lambda model: model.sweep({"k": [0, 2], "tag": ["nan"]}, LATER)),
    "breaches": (csdsl.Audit, lambda model: model.validate({"sensor": ["a", "secret"]})),
    "clause costs": (csdsl.Audit, lambda model: model.validate()),
    "gaussian": (csdsl.Fusion, lambda _: csdsl.fuse(SURVEY, PROBES)),
    "classifier": (csdsl.Fusion, lambda _: csdsl.fuse(VOTES, VOTES[["sky"]], label="rain")),
}


@pytest.fixture(scope="module")
def model():
    return csdsl.loads(SPEC, {"spots": SPOTS})


@pytest.mark.parametrize("name", ANSWERS)
def test_an_answer_pickles_copies_compares_and_round_trips(model, name):
    answer_class, make = ANSWERS[name]
    answer = make(model)
    twins = [
        pickle.loads(pickle.dumps(answer)),
        copy.deepcopy(answer),
        answer_class.model_validate_json(answer.to_json()),
        answer_class.model_validate(json.loads(json.dumps(answer.to_dict(), allow_nan=False))),
    ]
    for twin in twins:
        assert type(twin) is type(answer) is answer_class
        assert twin == answer and twin.to_json() == answer.to_json()
    last_field = list(answer_class.model_fields)[-1]
    assert answer.model_copy(update={last_field: "changed"}) != answer


def test_a_copy_keeps_the_figures_and_a_pickle_drops_the_owners_data(model):
    sweep = model.sweep({"k": [1]})
    assert copy.deepcopy(sweep).points[0].plan.solution is sweep.points[0].plan.solution is not None
    pickled = pickle.dumps(sweep)
    assert pickle.loads(pickled).points[0].plan.solution is None and b"secret" not in pickled
    assert sweep.points[0].plan.solution is not None


def test_the_plans_in_a_sweep_are_whole_answers(model, tmp_path):
    sweep = model.sweep({"k": [2]}, LATER)
    sweep.points[0].plan.save(tmp_path / "plan.geojson")
    assert len(json.loads((tmp_path / "plan.geojson").read_text())["features"]) == 2
    sweep.save(tmp_path / "sweep.json")
    loaded = csdsl.Sweep.load(tmp_path / "sweep.json")
    details = str(loaded.points[0].plan).split("Technical details")[1]
    assert "2 probes" in details and str(sweep.points[0].plan).endswith(details)
    assert "<table" in loaded.points[0].plan._repr_html_()
    with pytest.raises(csdsl.CsdslError, match=r"is no csdsl-plan/1 file"):
        csdsl.Plan.load(tmp_path / "sweep.json")


def test_no_answer_is_saved_over_its_input_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in {"spots": SPOTS, "later": LATER, "survey": SURVEY, "probes": PROBES}.items():
        frame.to_csv(f"{name}.csv", index=False)
    sweep = csdsl.loads(SPEC).sweep({"k": [1]}, "later.csv")
    fusion = csdsl.fuse("survey.csv", csdsl.table("probes.csv", missing=[]))
    monkeypatch.chdir(tmp_path.parent)
    inputs = [(sweep, "spots"), (sweep, "later"), (sweep.points[0].plan, "later")]
    inputs += [(fusion, "survey"), (fusion, "probes")]
    for answer, name in inputs:
        with pytest.raises(csdsl.CsdslError, match="is an input"):
            pickle.loads(pickle.dumps(answer)).save(tmp_path / f"{name}.csv")


@pytest.mark.parametrize(("answer_class", "name"), [(csdsl.Plan, "plan"), (tables.Fusion, "fusion")])
def test_a_stored_answer_is_saved_byte_for_byte(tmp_path, answer_class, name):
    stored = Path(__file__).parents[1] / "cli" / f"stored_{name}_1.json"
    answer_class.load(stored).save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == stored.read_text()
