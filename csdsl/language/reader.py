"""Reading a spec and its imports into one list of statements."""

import os
import re

from csdsl.diagnostics import CsdslError, Span, error
from csdsl.language.catalog import limits
from csdsl.language.files import Files, join_written_path, require_legal_path
from csdsl.language.mistakes import Mistakes
from csdsl.language.syntax import tree
from csdsl.language.syntax.decoding import decode
from csdsl.language.syntax.parser import parse
from csdsl.language.wording import suggest

_WIDEST_CHARACTER = 4  # bytes
_WORD_OR_SIGN = re.compile(r"\w+|\S")


class SpecReader:
    """A reader of one spec. What it could read stays in `statements`, even after it has raised an error.

    Each import is replaced by the statements that it brings in. A file is read only once.
    """

    def __init__(self, files: Files) -> None:
        self._files = files
        self.statements: list[tree.Statement] = []
        # For each imported file, by the name that its spans give it: the spec's own import that leads to it.
        self.imports: dict[str, Span] = {}
        self._own_import = Span("")  # the latest
        self._seen: set[str] = set()  # real paths
        self._being_read: set[str] = set()  # the real paths of the current file and those that import it
        self._n_characters = 0
        self._n_words = 0

    def read_file(self, path: str, span: Span | None = None, depth: int = 0) -> None:
        """Read a file. For an import, `span` is where it is named, and `depth` counts the files above it."""
        location = self._files.locate(path, span)
        real_path = os.path.realpath(location)
        if real_path in self._being_read:
            hint = "Move what both files need to a third, and import that."
            raise error("cycle", f"{path} imports itself, directly or through other files", hint, span)
        if real_path in self._seen:
            return
        self._seen.add(real_path)
        limits.FILES.check(len(self._seen), span)
        limits.IMPORT_DEPTH.check(depth, span)
        if (
            depth > 0
            and os.path.exists(location)
            and not (os.path.isfile(location) or os.path.isdir(location))
        ):
            # Reading a pipe or a terminal could hold an editor up for good.
            raise error("bad-file", f"{path} is no ordinary file", "Import a .cs or .csdsl file.", span)
        self._files.add_spec_file(location)
        if depth > 0:
            self.imports[path] = self._own_import
        self._being_read.add(real_path)
        try:
            text = text_in(bytes_of(location, path, span), path, span)
            self.read_text(text, path, os.path.dirname(path), depth)
        finally:
            self._being_read.remove(real_path)

    def read_text(self, text: str, file: str, folder: str, depth: int = 0) -> None:
        """Read a text that spans call `file`, and whose paths are relative to `folder`."""
        self._check_size(text, file)
        self._files.set_folder(file, folder)
        parsed = parse(text, file)
        if parsed.diagnostics:
            self.statements += parsed.statements
            raise CsdslError(*parsed.diagnostics)
        mistakes = Mistakes()
        for statement in parsed.statements:
            match statement:
                case tree.Import(path=path):
                    if depth == 0:
                        self._own_import = path.span
                    with mistakes:
                        require_legal_path(path.value, path.span)
                        self.read_file(join_written_path(folder, path.value), path.span, depth + 1)
                case tree.Title() if depth > 0:
                    pass  # A title belongs to its own file.
                case _:
                    self.statements.append(statement)
        mistakes.raise_if_any()

    def _check_size(self, text: str, file: str) -> None:
        self._n_characters += len(text)
        limits.SPEC_SIZE.check(self._n_characters, Span(file))
        self._n_words += len(_WORD_OR_SIGN.findall(text))
        limits.WORDS.check(self._n_words, Span(file))


def bytes_of(location: str, path: str, span: Span | None) -> bytes:
    """Return the content of the spec file at `location`, which messages call `path`."""
    most_bytes = _WIDEST_CHARACTER * int(limits.SPEC_SIZE.value)
    try:
        with open(location, "rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as failure:
        raise _unreadable(path, failure, span) from None
    if len(data) > most_bytes:
        raise limits.SPEC_SIZE.refusal(span or Span(path))
    return data


def text_in(data: bytes, path: str, span: Span | None) -> str:
    """Return the text of a spec file, from its content."""
    text = decode(data)
    if text is None:
        hint = "Save the spec as UTF-8 text."
        raise error("bad-file", f"{path} is not a text file", hint, span or Span(path))
    return text


def _unreadable(path: str, failure: OSError, span: Span | None) -> CsdslError:
    hint = "Give the path of a .cs or .csdsl file."
    if span:
        hint = "An import is relative to the file that names it."
    folder = os.path.dirname(path) or "."
    if isinstance(failure, FileNotFoundError) and os.access(folder, os.R_OK):
        hint = suggest(os.path.basename(path), os.listdir(folder), hint)
    return error("missing-file", f"cannot read {path}: {str(failure.strerror).lower()}", hint, span)
