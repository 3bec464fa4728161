"""An editable install hides what a wheel leaves out."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from csdsl.models import make_data

ROOT = Path(__file__).resolve().parents[2]
SHIPPED = {"csdsl": "csdsl", "grammar": "csdsl/grammar", "models": "csdsl/models"}


def test_a_wheel_holds_every_file_and_solves_outside_the_checkout(tmp_path):
    build = pytest.importorskip("build")
    source = tmp_path / "source"
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = {
        f"{place}/{path.relative_to(source / folder).as_posix()}"
        for folder, place in SHIPPED.items()
        for path in (source / folder).rglob("*.*")
    }
    with zipfile.ZipFile(build.ProjectBuilder(source).build("wheel", tmp_path)) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    # With -S the editable install's hook does not run.
    paths = [str(tmp_path / "site"), *(path for path in sys.path if path.endswith("-packages"))]
    for arguments in (["init", "demo", "--from", "water"], ["solve", "demo/water.cs", "--json"]):
        command, environment = (
            [sys.executable, "-S", "-m", "csdsl", *arguments],
            {"PYTHONPATH": os.pathsep.join(paths)},
        )
        output = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, check=True
        )
    assert json.loads(output.stdout)["cost"] == 10


def test_the_bundled_data_is_what_its_script_makes(tmp_path):
    make_data.write_all(tmp_path)
    assert {made.name for made in tmp_path.iterdir()} == {path.name for path in ROOT.glob("models/*.csv*")}
    for made in tmp_path.iterdir():
        pd.testing.assert_frame_equal(pd.read_csv(made), pd.read_csv(ROOT / "models" / made.name), atol=0.11)
    assert len(pd.read_csv(tmp_path / "roads.csv")) == 534
    assert pd.read_csv(tmp_path / "drivers.csv")["sensor"].nunique() == 85
