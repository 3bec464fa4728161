"""The reference pages, made from the catalog: `python -m csdsl.language.catalog.reference docs/reference`."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.builtins import GROUPS
from csdsl.language.catalog.errors import ERRORS
from csdsl.language.catalog.limits import LIMITS, MISTAKES_SHOWN
from csdsl.language.catalog.parameters import TEXT, Parameter
from csdsl.language.catalog.tables import ROLES
from csdsl.language.catalog.types import Type
from csdsl.language.catalog.units import UNITS
from csdsl.language.wording import either

_COMMAND = "`python -m csdsl.language.catalog.reference docs/reference`"
_NOTICE = f"<!-- Made by {_COMMAND}. Edit csdsl/language/catalog instead. -->"
_LIMITS_NOTICE = f"<!-- The rest is made by {_COMMAND}. -->"
_BASE_UNITS = {Type.LENGTH: "m", Type.DURATION: "s"}


def pages(folder: Path) -> dict[str, str]:
    """Return the Markdown of each page, by file name. The start of the folder's `limits.md` is kept."""
    written_limits = (folder / "limits.md").read_text("utf-8").partition(_LIMITS_NOTICE)[0]
    return {
        "built-ins.md": _page([*_built_in_paragraphs(), _NOTICE]),
        "errors.md": _page([*_error_paragraphs(), _NOTICE]),
        "limits.md": written_limits + _page([_LIMITS_NOTICE, *_limit_paragraphs()]),
    }


def _page(paragraphs: list[str]) -> str:
    return "\n\n".join(paragraphs) + "\n"


def _built_in_paragraphs() -> list[str]:
    paragraphs = [
        "# Built-ins",
        "This page lists every function, key and unit, and [The language](language.md) explains the statements.\n"
        "An argument with a colon is given by name, as in `grid(stops, spacing: 500 m)`.",
    ]
    for group, builtins in GROUPS.items():
        paragraphs.append(f"## {group}")
        described: list[Parameter] = []
        for builtin in builtins:
            paragraphs += [f"### `{builtin.signature}`", builtin.doc]
            paragraphs += _argument_paragraphs(list(builtin.parameters.values()), described)
    paragraphs.append("## Blocks")
    for keyword, keys in BLOCKS.items():
        paragraphs += [f"### `{keyword}`", _parameter_list(keys.values())]
    units = [f"`{symbol}` ({unit.size:,} {_BASE_UNITS[unit.type]})" for symbol, unit in UNITS.items()]
    return [*paragraphs, "## Units", f"A length or a duration is a number followed by {either(units)}."]


def _argument_paragraphs(parameters: list[Parameter], described: list[Parameter]) -> list[str]:
    """Describe the arguments that are new to a group, add them to `described`, and only name the others."""
    repeated = [f"`{parameter.name}`" for parameter in parameters if parameter in described]
    new = [parameter for parameter in parameters if parameter not in described]
    described += new
    roles = [parameter for parameter in new if parameter.name in ROLES and parameter.types == TEXT]
    others = [parameter for parameter in new if parameter not in roles]
    paragraphs = [_parameter_list(others)] if others else []
    if roles:
        names = ", ".join(f"`{role.name}`" for role in roles)
        paragraphs.append(
            f"Each of these takes the name of the [column](tables.md#columns) with that role: {names}."
        )
    if repeated:
        paragraphs.append(f"For {', '.join(repeated)}, see above.")
    return paragraphs


def _error_paragraphs() -> list[str]:
    return [
        "# Errors",
        "An error gives a code, the cause, the place and a remedy. The codes are stable, but the wording is not.\n"
        f"Up to {MISTAKES_SHOWN} mistakes in a spec are reported together. "
        "Types are checked once the syntax is right.",
        "With `--json`, errors are a list called `diagnostics`. Each has `code`, `message`, `file`, `line`,\n"
        "`column` and `hint`, and `related` places where two clash. The exit status is 2, unless stated below.",
        "\n".join(f"- `{code}`: {meaning}" for code, meaning in ERRORS.items()),
    ]


def _limit_paragraphs() -> list[str]:
    return [
        "## Specs",
        "A spec that is past one of these limits is refused with the code `past-limit`, and with a remedy.",
        _table(("What", "Limit"), [(limit.what.rstrip(","), str(limit)) for limit in LIMITS]),
    ]


def _parameter_list(parameters: Iterable[Parameter]) -> str:
    lines = []
    for parameter in parameters:
        facts = _accepted_values(parameter)
        if parameter.required:
            facts += "; required"
        elif parameter.default is not None:
            facts += f"; by default {_default(parameter)}"
        lines.append(f"- `{parameter.name}` ({facts}): {parameter.doc}")
    return "\n".join(lines)


def _accepted_values(parameter: Parameter) -> str:
    options = [f"`{word}`" for word in parameter.words]
    if parameter.every:
        options.append("`every` and a duration")
    for kind in parameter.types:
        options += ["`true`", "`false`"] if kind is Type.TRUTH else [kind]
    if parameter.varies:
        options.append(Type.CELL)
    options = list(dict.fromkeys(map(str, options)))  # two types are both called "a column"
    if parameter.item:
        return f"{either(options)}, each {_accepted_values(parameter.item)}"
    if parameter.range.whole:
        return parameter.range.words
    if parameter.range.words:
        return f"{either(options)}, {parameter.range.words}"
    return either(options)


def _default(parameter: Parameter) -> str:
    value = str(parameter.default).lower()
    if parameter.types and parameter.types[0] in _BASE_UNITS:
        return f"`{value} {_BASE_UNITS[parameter.types[0]]}`"
    return f"`{value}`"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for file, text in pages(folder).items():
        (folder / file).write_text(text, "utf-8")
