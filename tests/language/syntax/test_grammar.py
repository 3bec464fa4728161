"""The parser that is kept between runs."""

import pytest

from csdsl.language.syntax import grammar

TEXT = "contract c for p { only if orange or owner.a == 1 }"


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    monkeypatch.setattr(grammar, "user_cache_dir", lambda name: tmp_path / name)
    return grammar.grammar.__wrapped__


def test_a_kept_parser_parses_alike_and_is_not_built_again(fresh, monkeypatch):
    built = fresh().parse(TEXT)
    monkeypatch.setattr(grammar, "build_parser", None)
    assert fresh().parse(TEXT) == built


def test_a_damaged_or_unwritable_cache_only_costs_time(fresh, tmp_path):
    built = fresh().parse(TEXT)
    (kept,) = (tmp_path / "csdsl").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert fresh().parse(TEXT) == built
    kept.unlink()
    kept.parent.rmdir()
    kept.parent.touch()
    assert fresh().parse(TEXT) == built
