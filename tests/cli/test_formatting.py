"""`csdsl format` on files."""

import codecs
import os
import stat
from pathlib import Path

import pytest

from csdsl.cli import run

UNTIDY = 'model   "Zählung"\nlet a=1 # €\n'
TIDY = 'model "Zählung"\nlet a = 1  # €\n'


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_the_encoding_and_the_line_endings_stay(mark, encoding, ending):
    Path("a.cs").write_bytes(mark + UNTIDY.replace("\n", ending).encode(encoding))
    assert run(["format", "a.cs"]) == 0
    assert Path("a.cs").read_bytes() == mark + TIDY.replace("\n", ending).encode(encoding)
    assert run(["format", "--check", "a.cs"]) == 0


def test_a_link_and_the_permissions_stay_and_a_tidy_file_is_not_written(capsys):
    Path("a.cs").write_text(UNTIDY, "utf-8")
    os.chmod("a.cs", 0o640)
    os.symlink("a.cs", "link.cs")
    assert run(["format", "link.cs"]) == 0
    written = os.stat("a.cs")
    assert Path("link.cs").is_symlink() and stat.S_IMODE(written.st_mode) == 0o640
    assert run(["format", "a.cs"]) == 0
    assert (os.stat("a.cs").st_ino, os.stat("a.cs").st_mtime_ns) == (written.st_ino, written.st_mtime_ns)
    assert capsys.readouterr().out == "Formatted link.cs.\n"
    assert sorted(os.listdir()) == ["a.cs", "link.cs"]


def test_check_names_the_files_and_changes_none(capsys):
    Path("a.cs").write_text(UNTIDY, "utf-8")
    Path("b.cs").write_text(TIDY, "utf-8")
    assert run(["format", "--check", "a.cs", "b.cs"]) == 1
    assert capsys.readouterr().out == "a.cs is not formatted.\n"
    assert Path("a.cs").read_text("utf-8") == UNTIDY


def test_bad_files_are_left_alone_and_hold_up_no_other(capsys):
    broken = "contract c for p { never within 5 m off point(47.6062,-122.3321) }"
    Path("broken.cs").write_text(broken)
    Path("binary.cs").write_bytes(b"\0\1\2")
    Path("a.cs").write_text(UNTIDY, "utf-8")
    assert run(["format", "broken.cs", "binary.cs", "absent.cs", ".", "a.cs"]) == 2
    errors = capsys.readouterr().err
    assert "broken.cs:1:37" in errors and "6062" not in errors
    assert "error[bad-file]" in errors and errors.count("error[missing-file]") == 2
    assert Path("broken.cs").read_text() == broken
    assert Path("a.cs").read_text("utf-8") == TIDY


def test_a_read_only_file_is_refused(monkeypatch, capsys):
    Path("a.cs").write_text(UNTIDY, "utf-8")
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # The superuser may write any file.
    assert run(["format", "a.cs"]) == 2
    assert "a.cs is read-only" in capsys.readouterr().err
    assert Path("a.cs").read_text("utf-8") == UNTIDY
