"""The LALR parser. Building it takes a third of a second, so it is kept in the user's cache folder."""

import hashlib
import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import lark
from lark import Lark, Token
from lark.lark import PostLex
from platformdirs import user_cache_dir

from csdsl.diagnostics import CsdslError
from csdsl.runtime.outputs import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


class _WholeWords(PostLex):
    """With NAME in every lexer state, a keyword ends where its word does: `orange` is not `or ange`."""

    always_accept = ("NAME",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def build_parser(strict: bool = False) -> Lark:
    """Build the parser from the grammar. With `strict`, a conflict in it is an error."""
    return Lark(
        _grammar_text(), parser="lalr", postlex=_WholeWords(), propagate_positions=True, strict=strict
    )


@cache
def grammar() -> Lark:
    """Return the parser. A kept one that is missing, damaged or of other code is built again."""
    path = _cache_path()
    with suppress(OSError, pickle.UnpicklingError):
        stored = path.read_bytes()
        digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(content).digest() == digest:
            return Lark.load(io.BytesIO(content))
    parser = build_parser()
    saved = io.BytesIO()
    parser.save(saved)
    with suppress(OSError, CsdslError):  # A home that cannot be written only costs time.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(saved.getvalue()).digest() + saved.getvalue(), private=True)
    return parser


def _grammar_text() -> str:
    return files("csdsl.grammar").joinpath("csdsl.lark").read_text("utf-8")


def _cache_path() -> Path:
    version = repr((_grammar_text(), lark.__version__, sys.version_info[:2], Path(__file__).read_bytes()))
    return Path(user_cache_dir("csdsl")) / f"parser-{hashlib.sha256(version.encode()).hexdigest()[:16]}"
