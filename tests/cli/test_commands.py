import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csdsl
from csdsl.cli.commands import command_group
from csdsl.cli.starter import bundled


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_plan_has_its_documented_fields(cli):
    plan = cli("solve model.cs --json").json
    assert plan["format"] == "csdsl-plan/1" and plan["solver"] == "greedy" and plan["cost"] == 2
    assert plan["probes"][0] == {"pool": "poles", "sensor": "d", "owner": "d", "time": None, "cost": 1}
    assert plan["value"]["samples"] == 0 and plan["value"]["low"] == plan["value"]["high"]
    assert plan["certificate"]["ratio"] == pytest.approx(plan["value"]["low"] / plan["certificate"]["bound"])
    assert list(plan["seconds"]) == ["load", "compile", "search", "polish", "evaluate", "certify"]
    check = cli("check model.cs --json").json
    assert all(check[key] == plan[key] for key in ("submodular", "solver", "guarantee"))
    assert cli("solve model.cs --json --no-certify -D k=3").json["certificate"] is None


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "words"),
    [
        ("model.cs", "exponential", "exponental", "unknown-name", "exponential"),
        ("model.cs", "1 km", "1 h", "wrong-unit", "length"),
        ("model.cs", "sites.csv", "site.csv", "missing-file", "site.csv"),
        ("model.cs", "spots.users", "spots.user", "unknown-column", "users"),
        ("sites.csv", "7,2", "7,NaN", "bad-cell", "line 3"),
    ],
)
def test_a_newcomers_slips_are_explained(cli, folder, file, old, new, code, words):
    edit(folder / file, old, new)
    text, document = cli("solve model.cs"), cli("solve model.cs --json")
    assert (text.status, text.out, document.status) == (2, "", 2)
    assert f"error[{code}]" in text.err and words in text.err and "hint:" in text.err
    assert document.json["diagnostics"][0]["code"] == code and document.json["diagnostics"][0]["line"]


@pytest.mark.parametrize(
    "line",
    ["solve", "solve no.cs", "solve model.cs -D k", "solve model.cs -D q=1", "solve model.cs --epsilon 0",
     "solve model.cs -o plan.txt", "solve model.cs -o no/plan.csv", "sweep model.cs", "init x --from nothing"],
)  # fmt: skip
def test_a_bad_call_is_exit_2(cli, line):
    assert cli(line).status == 2 and cli(f"{line} --json").json["diagnostics"][0]["hint"]


def test_no_plan_is_exit_1(cli, folder):
    edit(folder / "model.cs", "count <= k", "count <= k; count >= 3")
    assert (cli("solve model.cs").status, cli("check model.cs").status) == (1, 1)
    assert [point["plan"] is None for point in cli("sweep model.cs -D k=2,3 --json").json["points"]] == [
        True,
        False,
    ]


def test_no_output_replaces_an_input(cli, folder):
    (folder / "link.csv").symlink_to("sites.csv")
    (folder / "seen.csv").write_text("site,value\na,11\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for line in (
        "solve model.cs -o sites.csv",
        "solve model.cs -o link.csv",
        "predict model.cs seen.csv -o seen.csv",
    ):
        assert "is an input" in cli(line).err
    with pytest.raises(csdsl.CsdslError, match="is an input"):
        csdsl.load("model.cs").solve().save("sites.csv")
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("ending", ["json", "csv", "geojson"])
def test_hostile_ids_stay_text_and_read_back(cli, folder, ending):
    ids = ["=1+1", "<script>", "[red]\x1b[31m", "../x"]
    pd.read_csv("sites.csv").assign(id=ids).to_csv("sites.csv", index=False)
    solved = cli(f"solve model.cs -D k=4 -o plan.{ending}")
    assert "[red]\\x1b[31m" in solved.out and "\x1b" not in solved.out
    assert ",=1+1" not in (folder / f"plan.{ending}").read_text()
    assert cli(f"validate model.cs plan.{ending} -D k=4").status == 0
    again = cli(f"evaluate model.cs plan.{ending} -D k=4 --json").json
    assert again["feasible"] and again["value"] == cli("solve model.cs -D k=4 --json").json["value"]


def test_geojson_holds_the_sensors_points(cli, folder):
    cli("solve model.cs -o plan.geojson")
    assert json.loads((folder / "plan.geojson").read_text())["features"][0]["geometry"]["coordinates"] == [
        7,
        45.03,
    ]


def test_any_plan_is_valued_even_past_the_limits(cli, folder):
    (folder / "mine.csv").write_text("sensor\na\nb\nc\nd\n")
    result = cli("evaluate model.cs mine.csv --json").json
    assert not result["feasible"] and result["random"]["mean"] == pytest.approx(result["value"]["estimate"])
    (folder / "mine.csv").write_text("sensor\nzz\n")
    assert "line 2" in cli("evaluate model.cs mine.csv").err


def test_a_sweep_is_one_solve_for_each_setting(cli, folder):
    assert cli("sweep model.cs -D k=1,2,3 -o curve.csv").status == 0
    curve = pd.read_csv("curve.csv")
    assert list(curve["k"]) == [1, 2, 3]
    assert list(curve["value"]) == pytest.approx(
        [csdsl.load("model.cs", {"k": k}).solve().value.estimate for k in (1, 2, 3)]
    )


def test_a_sweep_over_data_does_not_reuse_the_old_data(folder):
    edit(
        folder / "model.cs",
        'sites spots = table("sites.csv")',
        'param rows = "sites.csv"; sites spots = table(rows)',
    )
    frames = [pd.read_csv("sites.csv").assign(lon=7 + step * np.arange(4)) for step in (0, 0.1)]
    swept = [point.plan.value for point in csdsl.load("model.cs").sweep({"rows": frames}).points]
    assert (
        swept == [csdsl.load("model.cs", {"rows": frame}).solve().value for frame in frames]
        and swept[0] != swept[1]
    )


def test_predict_gives_the_plain_formula(cli, folder):
    (folder / "seen.csv").write_text("site,value\na,15\n")
    first = cli("predict model.cs seen.csv --json").json["sites"][0]
    margin = 1.959964 * 0.2**0.5
    figures = {"estimate": 14, "sd": 0.2**0.5, "median": 14, "low": 14 - margin, "high": 14 + margin}
    assert first == pytest.approx({"site": "a", **figures, "lat": 45, "lon": 7})


def test_a_search_counts_its_own_responses_once(cli, folder):
    (folder / "spot.csv").write_text("id\na\n")
    (folder / "sees.csv").write_text("sensor,site,p\nd1,a,0.8\n")
    (folder / "said.csv").write_text("sensor,value\nd1,1\n")
    (folder / "search.cs").write_text("""sites s = "spot.csv"
        phenomenon assets { occupancy = 0.5; readings = "said.csv" }
        sensors detectors { availability = footprints("sees.csv"); false_alarm = 0.2 }""")
    chance = cli("predict search.cs said.csv --json").json["sites"][0]["estimate"]
    alarm = 1 - (1 - 0.8) * (1 - 0.2)
    assert chance == pytest.approx(alarm / (alarm + 0.2))


def test_contracts_alone_say_what_each_clause_costs(cli, folder):
    terms = 'contract terms for poles { only if owner.id != "d"; at most 5 probes }'
    free = cli("solve model.cs --json").json["value"]["estimate"]
    edit(folder / "model.cs", "maximize", f"{terms}\nmaximize")
    bound = cli("solve model.cs --json").json["value"]["estimate"]
    costs = [cost["value_lost"] for cost in cli("validate model.cs --json").json["clause_costs"]]
    assert costs == pytest.approx([free - bound, 0])


def test_fuse_finds_the_fold(cli, folder):
    (folder / "full.csv").write_text("a,b\n-2,-2\n-1,0\n0,0\n")
    (folder / "thin.csv").write_text("a,b\n4,\n4,\n,-4\n,-1\n")
    assert cli("fuse full.csv thin.csv --shrink 0 --json -o fused.json").json["critical"] == pytest.approx(
        0.8252333
    )
    assert json.loads((folder / "fused.json").read_text())["weight"] < 0.8252333


@pytest.mark.parametrize("name", bundled())
def test_bundled_models_copy_and_check(cli, folder, name):
    assert cli(f"init demo --from {name}").status == cli(f"check demo/{name}.cs").status == 0
    (folder / f"demo/{name}.cs").write_text("mine")
    assert cli(f"init demo --from {name}").status == 2 and (folder / f"demo/{name}.cs").read_text() == "mine"


def test_every_command_has_an_example_and_completes(cli, monkeypatch, capsys):
    assert all("Example: " in cli(f"{name} --help").out for name in command_group.commands)
    assert "_CSDSL_COMPLETE" in cli("completion bash").out
    for name, value in {
        "_CSDSL_COMPLETE": "bash_complete",
        "COMP_WORDS": "csdsl init x --from vo",
        "COMP_CWORD": "4",
    }.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit):
        cli("")
    assert capsys.readouterr().out.strip() == "plain,volunteers"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_and_ends_cleanly_on_ctrl_c(folder):
    import os
    import pty

    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "csdsl",
        "solve",
        str(bundled()["city"]),
        "--epsilon",
        "0.002",
        "-o",
        "plan.json",
    ]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"evaluating" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"Interrupted." not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert process.returncode == 130 and b"Traceback" not in shown
    assert sorted(path.name for path in folder.iterdir()) == ["model.cs", "sites.csv"]


def test_a_stored_plan_opens_whole():
    stored = Path(__file__).with_name("stored_plan_1.json")
    document, plan = json.loads(stored.read_text()), csdsl.Plan.load(stored)
    assert document.items() <= plan.to_dict().items()
    assert csdsl.load(bundled()["buses"]).validate(stored).ok


def test_a_model_sees_a_log_that_has_grown(folder):
    edit(
        folder / "model.cs",
        "cost = 1 }",
        'cost = 1; past = "log.csv" }\ncontract once for poles { at most 1 probe }',
    )
    (folder / "log.csv").write_text("sensor\n")
    model = csdsl.load("model.cs")
    first = model.solve()
    first.to_frame()[["sensor"]].to_csv("log.csv", index=False)
    assert {probe.sensor for probe in [*first.probes, *model.solve().probes]} == set("abcd")


def test_an_argument_can_say_how_its_table_is_read(folder):
    terms = (
        'time { zone = "UTC" }; sensors cars {}; contract c for cars { only during 00:00 .. 24:00 on fri }'
    )
    model = csdsl.loads(terms)
    for time, dates, kept in (
        ("03/04/2026", "day first", True),
        ("03/04/2026", "month first", False),
        (46115.5, "spreadsheet", True),
    ):
        (folder / "log.csv").write_text(f"owner,time\nann,{time}\n")
        assert model.validate(f'table("log.csv", dates: "{dates}")').ok == kept


@pytest.mark.parametrize("condition", ["owner.ok", "owner.ok == true", "not (owner.ok == false)"])
def test_a_column_of_yes_and_no_is_a_condition(folder, condition):
    pd.read_csv("sites.csv").assign(ok=["yes", "no", "", "TRUE"]).to_csv("sites.csv", index=False)
    edit(folder / "model.cs", "maximize", f"contract c for poles {{ only if {condition} }}\nmaximize")
    assert {probe.sensor for probe in csdsl.load("model.cs", {"k": 4}).solve().probes} == {"a", "d"}


def test_a_sweep_refuses_a_test_history_that_is_not_unseen(cli):
    cli("init . --from air")
    assert "none is unseen" in cli("sweep air.cs -D keep=4,8 --test air_history.csv.gz").err
    points = cli("sweep air.cs -D keep=4,8 --test air_later.csv.gz --json").json["points"]
    assert points[1]["error"]["plan"] < points[0]["error"]["plan"] < points[0]["error"]["none"]


def test_a_stored_fusion_opens_whole():
    stored = Path(__file__).with_name("stored_fusion_1.json")
    assert json.loads(stored.read_text()).items() <= csdsl.Fusion.load(stored).to_dict().items()


def test_a_sweep_is_not_saved_over_its_test_history(folder):
    (folder / "later.csv").write_text(text := "a,b,c,d\n9,10,11,12\n10,10,9,8\n")
    with pytest.raises(csdsl.CsdslError, match="is an input"):
        csdsl.load("model.cs").sweep({"k": [1, 2]}, test="later.csv").save("later.csv")
    assert (folder / "later.csv").read_text() == text
