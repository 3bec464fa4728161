import subprocess
import sys
from pathlib import Path
from runpy import run_path

import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "paper"


def run(*arguments):
    return subprocess.run([sys.executable, EXAMPLE / "run.py", *arguments], capture_output=True, text=True)


def test_quick_run_draws_every_figure(real_data, tmp_path):
    data = real_data("data/seattle_loops")
    done = run(tmp_path, "--quick")
    assert done.returncode == 0, done.stderr
    assert [path.read_bytes()[1:4] for path in tmp_path.glob("figure*.png")] == [b"PNG"] * 3
    panels = {path.stem: pd.read_csv(path, index_col=0) for path in tmp_path.glob("*.csv")}

    train, test = run_path(EXAMPLE / "seattle.py")["read"](data, 0)
    assert not set(train["requests"].route) & set(test["requests"].route)
    assert train["history"].time.max() < test["history"].time.min()
    assert not train["drivers"].equals(test["drivers"])
    # With no sensor, both errors follow from the tables alone.
    before, after = (part["history"].set_index("time") for part in (train, test))
    planned, met = (part["requests"].site.value_counts(normalize=True) for part in (train, test))
    none, ten = panels["1a"].loc[0], panels["1a"].loc[10]
    assert none["optimized, predicted"] == pytest.approx(np.sqrt((before.var() * planned).sum()))
    measured = np.sqrt(((after - before.mean()) ** 2 * met).sum(axis=1)).mean()
    assert none["optimized, measured"] == pytest.approx(measured)

    assert ten["optimized, predicted"] == pytest.approx(ten["optimized, measured"], rel=0.1)
    assert panels["1b"].loc[10].between(0.8, 1).all()
    for name, best in {"1c": "by demand", "2a": "segments", "2b": "segments, optimized"}.items():
        assert panels[name].loc[10].idxmin() == best
    assert panels["2a"].loc[10].idxmax() == "random"
    assert panels["3a"].anchored.is_monotonic_decreasing
    assert list(panels["3b"]["share fixed"]) == [1, 0]
    assert (panels["3c"].loc[10] > panels["2b"].loc[10]).all()  # The same queries serve three slices.


def test_a_folder_without_the_data_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CSDSL_DATA", str(tmp_path))
    done = run(tmp_path / "figures")
    assert done.returncode == 1
    assert f"data/seattle_loops is not in {tmp_path}. Set CSDSL_DATA" in done.stderr

    (tmp_path / "data" / "seattle_loops").mkdir(parents=True)
    done = run(tmp_path / "figures")
    assert done.returncode == 2
    assert "sites.csv" in done.stderr and "Traceback" not in done.stderr
