"""The server's answers, without a connection. For a longer run of the fuzzing: test_answers.py SEED ROUNDS."""

import os
import random
import re
import sys
from collections import Counter
from pathlib import Path

import pytest
from lsprotocol.types import Position
from pygls.workspace import PositionCodec

from csdsl.editor import answers
from csdsl.editor.columns import ColumnCache
from csdsl.editor.documents import OpenSpec
from csdsl.language.formatting.style import format_text
from tests.language.test_fuzz import GOOD, mutated, well_formed

COLUMNS = ColumnCache(patience=0)


def opened(text, folder, encoding="utf-16"):
    return OpenSpec((folder / "main.cs").as_uri(), text, PositionCodec(encoding).client_num_units)


def edited(spec, edits):
    text = spec.text
    for edit in reversed(edits):
        start, end = (spec.cursor(position).offset for position in (edit.range.start, edit.range.end))
        text = text[:start] + edit.new_text + text[end:]
    return text


def fuzz(seed, rounds, folder):
    generator, outcomes = random.Random(seed), Counter()
    for _ in range(rounds):
        text = generator.choice([well_formed, mutated])(generator)
        if generator.random() < 0.3:
            text = text[: generator.randrange(len(text) + 1)]
        spec = opened(text, folder)
        lines = re.split(r"\r\n|\r|\n", text)
        try:
            outcomes["mistakes"] += len(answers.diagnostics(spec))
            if edits := answers.formatting_edits(spec):
                assert edited(spec, edits) == format_text(text)
                outcomes["formatted"] += 1
            for _ in range(5):
                line = generator.choice([len(lines) - 1, generator.randrange(len(lines))])
                at = Position(line, generator.randrange(len(lines[line]) + 3))
                for item in answers.completions(spec, at, COLUMNS).items:
                    assert item.text_edit.range.start.line == item.text_edit.range.end.line == line
                    outcomes["offers"] += 1
                outcomes["hovers"] += answers.hover(spec, at, COLUMNS) is not None
                outcomes["definitions"] += answers.definition(spec, at, COLUMNS) is not None
        except Exception as escaped:
            escaped.add_note(ascii(text))
            raise
    return +outcomes


def test_the_parsers_fuzzing_at_random_cursors(tmp_path):
    assert set(fuzz(0, 30, tmp_path)) == {"mistakes", "formatted", "offers", "hovers", "definitions"}


@pytest.mark.parametrize(("encoding", "size"), [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)])
def test_positions_count_the_editors_units(tmp_path, encoding, size):
    spec = opened('# \f\u2028\r\nmodel "é😀"; let a = 1; let b = a + c', tmp_path, encoding)
    shift = len('model ""; ') + size
    (mistake,) = answers.diagnostics(spec)
    assert repr(mistake.range) == f"1:{shift + 23}-1:{shift + 24}"
    assert (mistake.code, mistake.message.split("\n")[1][:5]) == ("unknown-name", "hint:")
    assert repr(answers.definition(spec, Position(1, shift + 19), COLUMNS).range.start) == f"1:{shift + 4}"
    offer = answers.completions(spec, Position(1, 999), COLUMNS).items[0]
    assert offer.text_edit.range == mistake.range


@pytest.mark.parametrize("mistake", ["let a = b", "let a = +", 'import "main.cs"', 'import "pipe.cs"'])
def test_a_mistake_in_an_import_shows_at_the_import(tmp_path, mistake):
    os.mkfifo(tmp_path / "pipe.cs")
    text = 'import "good.cs"\nimport "near.cs"\n'
    files = {"main": text, "good": "", "near": 'import "far.cs"', "far": f"\n\n{mistake}"}
    for name, content in files.items():
        (tmp_path / f"{name}.cs").write_text(content)
    (found,) = answers.diagnostics(opened(text, tmp_path))
    assert repr(found.range) == "1:7-1:16"
    if "main" not in mistake:
        assert found.message.startswith("far.cs:3: ")
        location = found.related_information[0].location
        assert (location.uri, location.range.start.line) == ((tmp_path / "far.cs").as_uri(), 2)


def test_formatting_edits_hold_only_layout(tmp_path):
    spec = opened(GOOD.replace("\n", "\r\n") + "let last=[1,2,]  # 47.6062 ", tmp_path)
    edits = answers.formatting_edits(spec)
    assert edited(spec, edits) == format_text(spec.text)
    assert set("".join(edit.new_text for edit in edits)) <= set(" \r\n,;{")
    assert answers.formatting_edits(opened("let a = (", tmp_path)) is None


@pytest.mark.parametrize("slip", ["", "+", " 6062", ")", "km"])
def test_no_answer_shows_a_private_position(tmp_path, slip):
    (tmp_path / "homes.csv").write_text("ann,47.6062,-122.3321\nbob,47.6062,-122.3321\n")
    (tmp_path / "home.cs").write_text(f"param west = -122.3321{slip}  # at 47.6062")
    text = f"""import "home.cs"; param north = 47.6062
sensors p {{ owners = "homes.csv" }}
contract c for p {{ never within 5 m of point(north, west + 0.3321{slip}); only if owner.a }}"""
    spec, columns = opened(text, tmp_path), ColumnCache(patience=30)
    shown = [answers.diagnostics(spec)]
    for line, content in enumerate(text.split("\n")):
        for word in re.finditer(r"\w+", content):
            at = Position(line, word.end())
            shown += [
                ask(spec, at, columns) for ask in (answers.completions, answers.hover, answers.definition)
            ]
    assert "`param north` is a number." in repr(shown)
    assert not re.search("6062|3321", repr(shown).replace(str(tmp_path), ""))


if __name__ == "__main__":
    print(fuzz(int(sys.argv[1]), int(sys.argv[2]), Path.cwd()))
