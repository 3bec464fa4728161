"""Each place imports only from the rows above it, and slow libraries load only where they are used."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "csdsl"
ROWS = [
    "diagnostics progress arrays host grammar models",
    "problem parallel memory outputs",
    "highs passes",
    "catalog",
    "syntax",
    "ir results",
    "data",
    "fusion",
    "phenomena population",
    "objectives constraints",
    "solvers",
    "compiler",
    "audit",
    "jobs",
    "reports arguments",
    "api",
    "cli",
]
RANK = {place: rank for rank, row in enumerate(ROWS) for place in row.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import | ast.ImportFrom) else []
        for name in (
            [f"{node.module}.{name}" for name in names] if isinstance(node, ast.ImportFrom) else names
        ):
            if name.startswith("csdsl."):
                yield name.split(".")[1]


def edges():
    for path in PACKAGE.rglob("*.py"):
        place = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if not place.startswith("__"):
            yield from ((place, other) for other in imports(path) if other != place)


def test_imports_only_go_up():
    # A plan's `save` and its notebook form call the reports, when they are used.
    assert {(place, other) for place, other in edges() if RANK[other] >= RANK[place]} == {
        ("results", "reports")
    }


def test_the_audit_shares_no_logic_with_the_solvers():
    assert max(RANK[other] for place, other in edges() if place == "audit") == RANK["data"]


def test_only_the_command_line_prints():
    printing = {
        path.parent.name
        for path in PACKAGE.rglob("*.py")
        if "echo(" in (text := path.read_text(encoding="utf-8")).replace("_echo(", "") or " print(" in text
    }
    assert printing == {"cli"}


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"lark", "pydantic", "numpy"}),
        (["solve", "typo.cs"], {"numpy", "pandas"}),
        (
            ["solve", str(PACKAGE.parent / "models/air.cs")],
            {"matplotlib", "networkx", "jinja2", "highspy", "distributed", "shapely"},
        ),
    ],
)
def test_start_up_loads_no_more_than_it_needs(tmp_path, arguments, spared):
    (tmp_path / "typo.cs").write_text("maximize variance_redution(speed)")
    program = f"import sys; from csdsl.cli import run; run({arguments}); print('\\n', *sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = set(output.stdout.splitlines()[-1].split())
    assert "click" in loaded and not loaded & spared
