"""Formatting a file in place, in the encoding that it has."""

import os

from csdsl.diagnostics import Span, error
from csdsl.language.files import require_legal_path
from csdsl.language.formatting.style import format_text
from csdsl.language.reader import bytes_of, text_in
from csdsl.language.syntax.decoding import encode_like
from csdsl.runtime.outputs import write_atomically


def format_file(path: str, write: bool = True) -> bool:
    """Put a file in the one style, and tell whether that changes it. Without `write`, only tell."""
    require_legal_path(path, None)
    data = bytes_of(path, path, None)
    text = text_in(data, path, None)
    formatted = format_text(text, path)
    if formatted == text:
        return False
    if write:
        if not os.access(path, os.W_OK):  # A rename would replace it all the same.
            raise error(
                "bad-output", f"{path} is read-only", "Make it writable, or leave it out.", Span(path)
            )
        write_atomically(path, encode_like(formatted, data))
    return True
