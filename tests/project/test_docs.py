"""Each page's examples run in order, in an empty folder. The words after a fence say what a block is.

- `console`: its `$ csdsl` and `$ cd` lines run, with the status in any `# exit N`.
- `python`: it runs.
- `csdsl`: it is type-checked and must be formatted. It is saved if it opens with `# file: NAME`.
- `csv NAME`: it is saved. `csv start of NAME` shows the first lines of a file that is already there.
- `text output`: its lines were printed since the last such block, in this order and with these very figures.
  `text output within 2%` is for figures that are sampled or fitted, and so may differ between processors.

A line of `...` stands for any lines, and `...` at the end of a line for the rest of it, such as a timing.
"""

import gzip
import math
import re
import shlex
from pathlib import Path

import pytest

import csdsl
from csdsl.cli import run
from csdsl.language.formatting.style import format_text

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
MANUAL = sorted(DOCS.rglob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
BLOCK = re.compile(r"^```(\w+) ?(.*?)\n(.*?)^```", re.M | re.S)
FIGURE = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*(?:\.\d+)?)")  # not the digits of an id such as st05


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def is_close(shown, printed, tolerance):
    """Allow the share `tolerance`, or the one in the last place that rounding can make of any difference."""
    last_place = 10.0 ** -len(shown.partition(".")[2])
    shown, printed = (float(figure.replace(",", "")) for figure in (shown, printed))
    return math.isclose(shown, printed, rel_tol=tolerance, abs_tol=1.001 * last_place)


def line_matches(shown, printed, tolerance=0.0):
    shown, printed = " ".join(shown.split()), " ".join(printed.split())
    words_and_figures = FIGURE.split(shown.removesuffix("..."))
    pattern = FIGURE.pattern.join(map(re.escape, words_and_figures[::2]))
    found = (re.match if shown.endswith("...") else re.fullmatch)(pattern, printed)
    if not found:
        return False
    pairs = zip(words_and_figures[1::2], found.groups(), strict=True)
    return all(is_close(ours, theirs, tolerance) if tolerance else ours == theirs for ours, theirs in pairs)


def first_missing_line(shown, printed, tolerance=0.0):
    remaining = iter(printed.splitlines())
    for line in shown.splitlines():
        if line not in ("", "...") and not any(line_matches(line, other, tolerance) for other in remaining):
            return line
    return None


def run_console(block, monkeypatch):
    for line in re.findall(r"^\$ (.*)", block, re.M):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        status = re.search(r"# exit (\d)", line)
        assert program == "csdsl", line
        assert run(arguments) == (int(status[1]) if status else 0), line


def check_spec(block):
    assert block == format_text(block)
    csdsl.loads(block)
    if name := re.match(r"# file: (\S+)", block):
        Path(name[1]).write_text(block, "utf-8")


def check_start_of_file(block, name):
    with (gzip.open if name.endswith(".gz") else open)(name, "rt", encoding="utf-8") as lines:
        for shown in block.splitlines():
            assert line_matches(shown, next(lines)), (name, shown)


def check_output(block, label, printed):
    percent = re.fullmatch(r"output(?: within ([\d.]+)%)?", label)[1]
    missing = first_missing_line(block, printed, float(percent or 0) / 100)
    assert missing is None, f"The page shows\n{missing}\nbut csdsl printed\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, label, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "console":
            run_console(block, monkeypatch)
        elif language == "python":
            exec(block, names)
        elif language == "csdsl":
            check_spec(block)
        elif label.startswith("start of "):
            check_start_of_file(block, label.removeprefix("start of "))
        elif language == "csv" and label:
            Path(label).write_text(block, "utf-8")
        elif label.startswith("output"):
            check_output(block, label, "".join(capsys.readouterr()))


@pytest.mark.parametrize(
    ("shown", "tolerance", "passes"),
    [
        ("Value 0.6377 of st05\n...\nSolver celf, ...", 0, True),
        ("Value 0.6378 of st05", 0, False),
        ("Value 0.63...", 0, False),
        ("Value 0.6377", 0, False),
        ("Solver celf, ...\nValue 0.6377 of st05", 0, False),
        ("Value 0.6400 of st05", 0.01, True),
        ("Value 0.6500 of st05", 0.01, False),
        ("Value 0.6377 of st06", 0.01, False),
    ],
)
def test_a_wrong_figure_is_caught(shown, tolerance, passes):
    printed = "Value   0.6377 of st05\nSolver  celf, 0.24 s\n"
    assert (first_missing_line(shown, printed, tolerance) is None) == passes


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
        assert page not in MANUAL or target.is_relative_to(DOCS), f"the built site lacks {path}"


def test_the_site_lists_each_page_once():
    listed = re.findall(r"- (\S+\.md)$", (DOCS / "site" / "mkdocs.yml").read_text("utf-8"), re.M)
    assert sorted(DOCS / name for name in listed) == MANUAL
