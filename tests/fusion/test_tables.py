import json

import numpy as np
import pandas as pd
import pytest

from csdsl.diagnostics import CsdslError
from csdsl.fusion.tables import Fusion, fuse_tables

LABELLED = "a,b,c,d,kind\n1,1,1,0,yes\n0,0,1,0,yes\n1,0,1,1,no\n"
UNLABELLED = "d,c,b,a\n0,0,0,0\n0,0,0,0\n0,1,1,0\n"
SURVEY = "time,north,south\n2026-01-01,-2,-2\n2026-01-02,-1,0\n2026-01-03,0,0\n"
PROBES = "south,north\n,4\n,4\n-4,\n-1,\n"


@pytest.fixture
def fuse(tmp_path):
    def run(first, second, **options):
        (tmp_path / "first.csv").write_text(first)
        (tmp_path / "second.csv").write_text(second)
        return fuse_tables(tmp_path / "first.csv", str(tmp_path / "second.csv"), **options)

    return run


@pytest.mark.parametrize(
    "probes",
    [
        PROBES,
        PROBES.replace("south", "SOUTH"),
        "time,id,value\n1,north,4\n2,north,4\n3,south,-4\n4,south,-1\n",
    ],
)
def test_columns_join_by_name_and_time_is_no_variable(fuse, probes):
    fusion = fuse(SURVEY, probes, shrink=0, weight=0.82)
    assert (fusion.critical, fusion.kind) == (pytest.approx(0.8252333, abs=1e-7), "fold")
    assert fusion.mean.to_dict() == pytest.approx({"north": 0.2748, "south": 0.04323}, abs=1e-4)
    assert list(fusion.covariance.index) == ["north", "south"]


def test_the_path_runs_from_the_first_source_to_the_critical_point(fuse):
    path = fuse(SURVEY, PROBES, shrink=0).path
    assert path.iloc[0].to_dict() == {"weight": 0, "distance": 0, "eigenvalue": 0}
    assert path.iloc[-1][["weight", "eigenvalue"]].tolist() == pytest.approx([0.8252333, 1], abs=1e-3)
    assert path.weight.is_monotonic_increasing and path.distance.is_monotonic_increasing


@pytest.mark.parametrize("unlabelled", [UNLABELLED, UNLABELLED.replace("0", "0.0"), UNLABELLED + ",,,\n"])
def test_a_label_makes_it_naive_bayes(fuse, unlabelled):
    assert fuse(LABELLED, unlabelled, label="kind").critical == pytest.approx(0.8280625, abs=1e-7)


def test_rows_without_a_label_join_the_second_source(fuse):
    fusion = fuse(LABELLED + "0,1,1,0,\n", "a,b,c,d\n0,0,0,0\n0,0,0,0\n", label="kind")
    assert fusion.critical == pytest.approx(0.8280625, abs=1e-7) and "have no label" in fusion.notes[0]


def test_classifying_skips_blanks_and_unknown_values(fuse):
    rows = pd.DataFrame({"d": [1, np.nan, 7], "b": [0, np.nan, 1]}, index=[5, 3, 9])
    result = fuse(LABELLED, UNLABELLED, label="kind", weight=0).classify(rows)
    yes = 4 / 7 * np.array([1 / 4 * 1 / 2, 1, 1 / 2])
    no = 3 / 7 * np.array([2 / 3 * 2 / 3, 1, 1 / 3])
    assert result.p_yes.tolist() == pytest.approx(yes / (yes + no))
    assert result.kind.to_dict() == {5: "no", 3: "yes", 9: "yes"}


@pytest.mark.parametrize("arguments", [(SURVEY, PROBES, None), (LABELLED, UNLABELLED, "kind")])
def test_a_saved_fusion_loads_as_it_was(fuse, tmp_path, arguments):
    fusion, path = fuse(*arguments[:2], label=arguments[2], adversary=4), tmp_path / "saved.json"
    document = fusion.to_dict()
    assert (document["format"], document["weight"]) == ("csdsl-fusion/1", fusion.weight)
    path.write_text(json.dumps(document))
    assert Fusion.load(path) == fusion
    document["estimate"]["prior" if arguments[2] else "mean"].pop()
    for damaged in (document, {"format": "csdsl-fusion/1"}, []):
        path.write_text(json.dumps(damaged))
        with pytest.raises(CsdslError, match="is no saved fusion"):
            Fusion.load(path)


@pytest.mark.parametrize(
    ("first", "second", "options", "message"),
    [
        (SURVEY, "east\n1\n", {}, "no variable in common"),
        (SURVEY, "north,south\n", {}, "no rows"),
        (LABELLED, UNLABELLED, {}, "line 2 .* is no number(.|\n)*as the label"),
        (LABELLED, UNLABELLED, {"label": "kinds"}, "Did you mean"),
        (LABELLED, UNLABELLED, {"label": "kind", "shrink": 0.1}, "a classifier has none"),
        (LABELLED.replace("no", "yes"), UNLABELLED, {"label": "kind"}, "fewer than two classes"),
        (
            LABELLED,
            "a\n" + "".join(f"{n}.5\n" for n in range(20)),
            {"label": "kind"},
            "too many for categories",
        ),
    ],
)
def test_bad_tables(fuse, first, second, options, message):
    with pytest.raises(CsdslError, match=message):
        fuse(first, second, **options)


def test_ten_labelled_votes_give_a_useful_classifier(real_data):
    rows = pd.read_csv(real_data("data/house_votes/data.csv")).sample(frac=1, random_state=0)
    fusion = fuse_tables(rows[:10], rows[10:].drop(columns="label"), label="label")
    assert (fusion.classify(rows[10:]).label != rows.label[10:]).mean() < 0.15
