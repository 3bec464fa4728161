"""The language server's time for a keystroke, against a cold `csdsl check`: python editor.py.

The spec is the bundled city, grown to 200 lines with made-up pools and contracts. A keystroke is timed over a real
connection, from sending the changed text until both its diagnostics and the completions at the cursor are back.
Checks and keystrokes take turns, so that a busy machine slows both alike.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

CSDSL = [sys.executable, "-m", "csdsl"]
ROUNDS = 5
LINES = 200
POOL = """
param price{n} = {n}
sensors pool{n} {{
  availability = fixed(roads where has_pole == "yes" and flow > {n})
  cost         = 1 + price{n} / 10
  noise        = 2
}}
contract terms{n} for pool{n} {{
  at most 3 probes
}}
"""
TYPED = "let busy = roads where flow > 2 * max(roads.flow, budget)"


class Connection:
    """The editor's end of a connection to `csdsl lsp`. `received` keeps every message of the server."""

    def __init__(self, **capabilities):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([*CSDSL, "lsp"], stdin=pipe, stdout=pipe, stderr=pipe)
        self.received = []
        self.serial = 0  # of requests and of versions
        self.ask("initialize", processId=None, rootUri=None, capabilities=capabilities)
        self.tell("initialized")

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def wait_for(self, is_wanted):
        found = next(filter(is_wanted, reversed(self.received)), None)
        while found is None:
            length = int(self.process.stdout.readline().partition(b":")[2])
            while self.process.stdout.readline().strip():
                pass
            self.received.append(json.loads(self.process.stdout.read(length)))
            found = self.received[-1] if is_wanted(self.received[-1]) else None
        return found

    def tell(self, method, **params):
        self.send(method=method, params=params)

    def ask(self, method, **params):
        self.serial += 1
        self.send(id=self.serial, method=method, params=params or None)
        return self.wait_for(lambda message: message.get("id") == self.serial).get("result")

    def ask_at(self, feature, uri, line, character):
        position = {"line": line, "character": character}
        return self.ask(f"textDocument/{feature}", textDocument={"uri": uri}, position=position)

    def open(self, uri, text):
        """Open a document, and return its version."""
        self.serial += 1
        document = {"uri": uri, "languageId": "csdsl", "version": self.serial, "text": text}
        self.tell("textDocument/didOpen", textDocument=document)
        return self.serial

    def change(self, uri, text):
        """Replace a document's text, and return its new version."""
        self.serial += 1
        document = {"uri": uri, "version": self.serial}
        self.tell("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])
        return self.serial

    def diagnostics(self, version):
        published = self.wait_for(lambda message: message.get("params", {}).get("version") == version)
        return published["params"]["diagnostics"]

    def close(self):
        """End the server as an editor does, and return what it has written to standard error."""
        self.ask("shutdown")
        self.send(method="exit")
        return self.process.communicate(timeout=30)[1].decode()


def long_spec(folder):
    subprocess.run([*CSDSL, "init", folder], check=True, capture_output=True)
    path = Path(folder, "city.cs")
    text = path.read_text("utf-8")
    while text.count("\n") < LINES:
        text += POOL.format(n=text.count("\n"))
    path.write_text(text, "utf-8")
    return path, text


def cold_check(path):
    start = perf_counter()
    subprocess.run([*CSDSL, "check", path], check=True, capture_output=True)
    return perf_counter() - start


def keystrokes(connection, uri, text):
    """Type a statement at the end of the spec, and yield the seconds that each character takes."""
    for count in range(1, len(TYPED) + 1):
        start = perf_counter()
        version = connection.change(uri, text + TYPED[:count])
        connection.ask_at("completion", uri, text.count("\n"), count)
        mistakes = connection.diagnostics(version)
        yield perf_counter() - start
        connection.received.clear()
    assert mistakes == []


def main():
    with tempfile.TemporaryDirectory() as folder:
        path, text = long_spec(Path(folder, "demo"))
        start = perf_counter()
        connection = Connection()
        assert connection.diagnostics(connection.open(path.as_uri(), text)) == []
        first_answer = perf_counter() - start
        checks, keys = [], []
        for _ in range(ROUNDS):
            keys += keystrokes(connection, path.as_uri(), text)
            checks.append(cold_check(path))
        connection.close()
    check = median(checks)
    print(f"A spec of {len(text.splitlines())} lines, {len(keys)} keystrokes and {ROUNDS} cold checks")
    rows = {
        "cold check, median": check,
        "start to first diagnostics": first_answer,
        "keystroke, median": median(keys),
        "keystroke, 95th percentile": quantiles(keys, n=20)[-1],
        "keystroke, slowest": max(keys),
    }
    for name, seconds in rows.items():
        print(f"{name:28}{1000 * seconds:8.0f} ms{seconds / check:8.3f} of a check")


if __name__ == "__main__":
    main()
