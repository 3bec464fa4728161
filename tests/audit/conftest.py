import pytest

import csdsl


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A model from its text, with a CSV file for each keyword. Lines of a file may be parted by ` | `."""
    monkeypatch.chdir(tmp_path)

    def build(text, **tables):
        for name, content in tables.items():
            (tmp_path / f"{name}.csv").write_text(content.replace(" | ", "\n") + "\n", encoding="utf-8")
        return csdsl.loads(text)

    return build
