"""The generated pages stay in step with the catalog."""

import pytest

from csdsl.language.catalog.builtins import GROUPS
from csdsl.language.catalog.reference import pages
from tests.language.helpers import ROOT

FOLDER = ROOT / "docs" / "reference"
PAGES = pages(FOLDER)


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    remedy = "run `python -m csdsl.language.catalog.reference docs/reference`"
    assert (FOLDER / name).read_text("utf-8") == PAGES[name], remedy


def test_each_built_in_names_all_its_arguments():
    for builtins in GROUPS.values():
        for builtin in builtins:
            section = PAGES["built-ins.md"].partition(f"### `{builtin.signature}`")[2].partition("\n##")[0]
            assert [name for name in builtin.parameters if f"`{name}`" not in section] == [], (
                builtin.signature
            )
