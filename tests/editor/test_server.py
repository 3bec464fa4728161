"""`csdsl lsp` as a process: with a bare client, and with Neovim under the manual's set-up."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from csdsl.cli import editor, run
from csdsl.editor.server import SpecServer
from examples.benchmarks.editor import Connection

MANUAL = Path(__file__).resolve().parents[2] / "docs/how-to/editors.md"


def test_a_session_with_bad_messages_goes_on_and_logs_no_spec(tmp_path):
    uri, private = (tmp_path / "a b é.cs").as_uri(), "let home = point(47.6062, -122.3321)"
    connection = Connection()
    try:
        version = connection.open(uri, f'import "terms.cs"; {private}')
        assert [each["code"] for each in connection.diagnostics(version)] == ["missing-file"]
        (tmp_path / "terms.cs").write_text("let a = 1")
        connection.received.clear()
        connection.tell("textDocument/didSave", textDocument={"uri": (tmp_path / "terms.cs").as_uri()})
        assert connection.diagnostics(version) == []

        connection.change("file:///never/opened.cs", private)
        connection.tell("textDocument/didChange", contentChanges=private)
        assert connection.ask_at("hover", (tmp_path / "absent.cs").as_uri(), 0, 0) is None
        assert len(connection.diagnostics(connection.open("untitled:1", f"{private} \ud800\0"))) == 1
        assert "a point" in connection.ask_at("hover", uri, 0, 24)["contents"]["value"]

        connection.tell("textDocument/didClose", textDocument={"uri": uri})
        connection.wait_for(lambda message: message.get("params") == {"uri": uri, "diagnostics": []})
        assert (connection.close(), connection.process.returncode) == ("", 0)
    finally:
        connection.process.kill()
    assert "6062" not in json.dumps(connection.received).replace(str(tmp_path), "")


def test_a_fault_is_logged_without_its_text(monkeypatch):
    server, logged, cell = SpecServer("1"), [], "47.6062 N"
    monkeypatch.setattr(server, "window_log_message", logged.append)
    with server.surviving():
        float(cell)
    assert "ValueError" in logged[0].message and cell not in logged[0].message


def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setattr(editor, "find_spec", lambda _: None)
    assert run(["lsp"]) == 2
    assert 'pip install "csdsl[editor]"' in capsys.readouterr().err


SPEC = """import "terms.cs"
model "Zählung 😀"; sites roads=table("roads.csv")
let   a = rate * 2
"""
# Types as a user would, and uses Neovim's own commands wherever they can be waited for.
SESSION = """
local seen = {}
local function await(condition) assert(vim.wait(30000, condition, 10), debug.traceback()) end
local function ask(method, line, character)
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = line, character = character } }
  return select(2, next(vim.lsp.buf_request_sync(0, "textDocument/" .. method, params, 30000))).result
end

vim.cmd("edit main.csdsl")
local typed = 'let b = "😀é" == roads.'
vim.api.nvim_buf_set_lines(0, 3, 3, true, { typed })
await(function() return #vim.diagnostic.get(0) > 0 end)
local mistake = vim.diagnostic.get(0)[1]
seen.mistake = { mistake.lnum, mistake.col == #typed, mistake.message }
seen.hover = ask("hover", 2, 11).contents.value

local offers
await(function() offers = ask("completion", 3, 999); return not offers.isIncomplete end)
vim.lsp.util.apply_text_edits({ offers.items[2].textEdit }, vim.api.nvim_get_current_buf(), "utf-16")
await(function() return #vim.diagnostic.get(0) == 0 end)

if vim.lsp.buf.format then vim.lsp.buf.format({ timeout_ms = 30000 }) else vim.lsp.buf.formatting_sync(nil, 30000) end
vim.cmd("write")

vim.api.nvim_win_set_cursor(0, { 4, 9 })
vim.api.nvim_feedkeys("gd", "x", false)
await(function() return vim.fn.expand("%:t") == "terms.cs" end)
seen.definition = vim.api.nvim_get_current_line():sub(vim.api.nvim_win_get_cursor(0)[2] + 1)
vim.fn.writefile({ vim.fn.json_encode(seen) }, "seen.json")
"""


@pytest.mark.skipif(not shutil.which("nvim"), reason="Neovim is not installed")
def test_neovim_with_the_manuals_set_up(tmp_path):
    (set_up,) = re.findall(r"```lua\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    files = {
        "init.lua": set_up,
        "session.lua": SESSION,
        "main.csdsl": SPEC,
        "terms.cs": 'model "😀"; param rate = 1 km\n',
        "roads.csv": "id,Straße 1\na,b\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    environment = os.environ | {
        f"XDG_{kind}_HOME": str(tmp_path) for kind in ("CONFIG", "DATA", "STATE", "CACHE")
    }
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    command = ["nvim", "--headless", "-n", "-u", "init.lua", "-c", "luafile session.lua", "-c", "qall!"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=150
    )
    assert (tmp_path / "seen.json").exists(), done.stderr.decode()
    seen = json.loads((tmp_path / "seen.json").read_text("utf-8"))
    assert seen["mistake"][:2] == [3, True] and "expected a name" in seen["mistake"][2]
    assert seen["hover"] == "`param rate` is a length. It is declared in terms.cs."
    assert seen["definition"] == "rate = 1 km"
    assert (tmp_path / "main.csdsl").read_text("utf-8").splitlines()[1:] == [
        'model "Zählung 😀"',
        'sites roads = table("roads.csv")',
        "let a = rate * 2",
        'let b = "😀é" == roads.`Straße 1`',
    ]
