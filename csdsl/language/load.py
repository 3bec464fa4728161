"""The front end's entry points, from a spec's text to its typed form. No data is read."""

import os
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from csdsl.diagnostics import CsdslError, Diagnostic, Span
from csdsl.language import ir
from csdsl.language.files import Files
from csdsl.language.reader import SpecReader
from csdsl.language.typecheck.overrides import Override
from csdsl.language.typecheck.statements import SpecChecker, Symbol

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Analysis(NamedTuple):
    """All that could be learned about a spec, whether or not it has mistakes."""

    # It lacks each statement that has a mistake, even a contract, so nothing may be planned from it.
    partial_spec: ir.Spec
    symbols: tuple[Symbol, ...]
    diagnostics: tuple[Diagnostic, ...]
    imports: Mapping[str, Span]  # for each imported file, the spec's own import that leads to it

    def whole_spec(self) -> ir.Spec:
        """Return the spec if it has no mistakes, and raise them otherwise."""
        if self.diagnostics:
            raise CsdslError(*self.diagnostics)
        return self.partial_spec


def analyse(
    text: str,
    params: Mapping[str, object] = _EMPTY,
    defines: Mapping[str, str] = _EMPTY,
    folder: str | os.PathLike[str] = ".",
    name: str = "<spec>",
    working_folder: str | None = None,
) -> Analysis:
    """Check a spec's text, and return its mistakes in place of raising them.

    `params` (Python values) and `defines` (`-D` strings, which win) replace the defaults of `param`s.
    Paths among them are relative to `working_folder`, by default the current one. The spec's own paths
    are relative to `folder`, and its spans give `name` as their file.
    """
    overrides = _overrides(params, defines)
    return _analyse(
        lambda reader: reader.read_text(text, name, os.fspath(folder)), name, overrides, working_folder
    )


def load_text(
    text: str,
    params: Mapping[str, object] = _EMPTY,
    defines: Mapping[str, str] = _EMPTY,
    folder: str | os.PathLike[str] = ".",
    name: str = "<spec>",
    working_folder: str | None = None,
) -> ir.Spec:
    """Return the spec in a text, or raise all its mistakes. The arguments are those of `analyse`."""
    return analyse(text, params, defines, folder, name, working_folder).whole_spec()


def load_file(
    path: str | os.PathLike[str],
    params: Mapping[str, object] = _EMPTY,
    defines: Mapping[str, str] = _EMPTY,
    working_folder: str | None = None,
) -> ir.Spec:
    """Return the spec in a file, or raise all its mistakes. The other arguments are those of `analyse`."""
    file = os.fspath(path)
    overrides = _overrides(params, defines)
    return _analyse(lambda reader: reader.read_file(file), file, overrides, working_folder).whole_spec()


def _analyse(
    read: Callable[[SpecReader], None], file: str, overrides: dict[str, Override], working_folder: str | None
) -> Analysis:
    files = Files(working_folder)
    reader = SpecReader(files)
    reading_mistakes: tuple[Diagnostic, ...] = ()
    try:
        read(reader)
    except CsdslError as failure:
        reading_mistakes = failure.diagnostics
    checker = SpecChecker(files, overrides)
    type_mistakes = checker.check(reader.statements)
    # A statement that could not be read makes others look wrong, so types are reported only after syntax.
    return Analysis(checker.spec(file), checker.symbols(), reading_mistakes or type_mistakes, reader.imports)


def _overrides(params: Mapping[str, object], defines: Mapping[str, str]) -> dict[str, Override]:
    from_python = {str(name): Override(Span(f"parameter {name}"), value) for name, value in params.items()}
    from_flags = {name: Override(Span(f"-D {name}"), text) for name, text in defines.items()}
    return from_python | from_flags
