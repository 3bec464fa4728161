"""Each page's examples run in order, in an empty folder.

A `console` block's `$ csdsl` and `$ cd` lines run, and what a `text output` block shows must have been
printed. A `csdsl` block is type-checked, and saved if it opens with `# file: NAME`; so is `csv NAME`.
"""

import re
import shlex
from pathlib import Path

import pytest

import csdsl
from csdsl.cli import run

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shape(line):
    """Timings differ between runs, and sampled digits between processors."""
    return re.sub(r"\d[\d,.]*", "0", " ".join(line.split()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, label, block in re.findall(
        r"^```(\w+) ?(.*?)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    ):
        if kind == "csdsl":
            csdsl.loads(block)
            label = "".join(re.findall(r"\A# file: (\S+)", block))
        if kind in ("csdsl", "csv") and label:
            Path(label).write_text(block, encoding="utf-8")
        elif kind == "python":
            exec(block, names)
        elif label == "output":
            printed = "".join(capsys.readouterr()).splitlines()
            assert {shape(line) for line in block.splitlines() if line != "..."} <= {"", *map(shape, printed)}
        for line in re.findall(r"^\$ (.*)", block, re.M) if kind == "console" else []:
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                monkeypatch.chdir(*arguments)
            else:
                assert (program, run(arguments)) == (
                    "csdsl",
                    int("".join(re.findall(r"# exit (\d)", line)) or 0),
                ), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text(encoding="utf-8")
