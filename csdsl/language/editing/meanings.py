"""What each word of a spec means, in Markdown, from the catalog and the type checker.

Nothing here quotes a value or a comment of the spec, since any number in it may be a private position.
"""

import os
import re
from enum import Enum, auto
from typing import NamedTuple

from csdsl.diagnostics import printable
from csdsl.language.catalog.blocks import BLOCKS
from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.catalog.units import UNITS
from csdsl.language.editing.declarations import Declarations
from csdsl.language.syntax.explain import FORMS
from csdsl.language.typecheck.values import describe


class WordRole(Enum):
    """What a word is in its place."""

    KEYWORD = auto()
    KEY = auto()
    ARGUMENT = auto()
    FUNCTION = auto()
    NAME = auto()
    COLUMN = auto()
    VALUE = auto()
    UNIT = auto()


class Meaning(NamedTuple):
    """A word that may stand in some place."""

    word: str
    role: WordRole
    summary: str = ""  # a few plain words
    doc: str = ""  # Markdown
    type: Type | None = None  # of its value, if it has one and that is known


def escaped(text: str) -> str:
    """Make a user's text show as it is in Markdown."""
    return re.sub(r"[][\\`*_<>&~|$]", r"\\\g<0>", printable(text))


def of_keyword(word: str, starts_statement: bool = True) -> Meaning:
    """Describe a keyword or a measure: the form of the statement that it starts, and a block's keys."""
    if not starts_statement or word not in FORMS:
        return Meaning(word, WordRole.KEYWORD)
    doc = f"The form is `{FORMS[word]}`."
    if word in BLOCKS:
        doc += f"\n\nIts keys are {', '.join(f'`{key}`' for key in BLOCKS[word])}."
    return Meaning(word, WordRole.KEYWORD, doc=doc)


def of_function(builtin: Builtin) -> Meaning:
    """Describe a built-in and each of its arguments."""
    arguments = "".join(
        f"\n- `{parameter.name}`: {_takes(parameter)}. {parameter.doc}"
        for parameter in builtin.parameters.values()
    )
    doc = f"`{builtin.signature}` gives {builtin.result}.\n\n{builtin.doc}\n{arguments}"
    return Meaning(builtin.name, WordRole.FUNCTION, builtin.signature, doc, builtin.result)


def of_parameter(parameter: Parameter, role: WordRole) -> Meaning:
    """Describe a key or an argument."""
    takes = _takes(parameter)
    doc = f"`{parameter.name}` takes {takes}.\n\n{parameter.doc}"
    return Meaning(parameter.name, role, takes.replace("`", ""), doc)


def of_choice(word: str, parameter: Parameter) -> Meaning:
    """Describe one of the words that a parameter takes."""
    return Meaning(word, WordRole.VALUE, doc=of_parameter(parameter, WordRole.VALUE).doc)


def of_unit(symbol: str) -> Meaning:
    """Describe a unit."""
    unit = UNITS[symbol]
    name = unit.spelled[0]
    return Meaning(
        symbol, WordRole.UNIT, name, f"`{symbol}` is the {name}, and makes {unit.type}.", unit.type
    )


def of_name(name: str, declarations: Declarations) -> Meaning:
    """Describe a declared name by its type, and by its file if it is imported."""
    declaration = declarations.by_name[name]
    kind = declarations.type_of(name)
    doc = f"`{declaration.keyword} {name}` " + (
        f"is {kind}." if kind else "has a mistake that hides its type."
    )
    if name not in declarations.own_names:
        doc += f" It is declared in {escaped(os.path.basename(declaration.span.file))}."
    return Meaning(name, WordRole.NAME, kind or "", doc, kind)


def of_column(column: str, path: str) -> Meaning:
    """Describe a column of a file."""
    file = os.path.basename(path)
    doc = f"{escaped(column)} is a column of {escaped(file)}."
    return Meaning(column, WordRole.COLUMN, printable(file), doc, Type.CELL)


def _takes(parameter: Parameter) -> str:
    takes = parameter.range.words if parameter.range.whole else describe(parameter)
    remarks = [] if parameter.range.whole else [parameter.range.words]
    if parameter.required:
        remarks.append("required")
    elif parameter.default is not None:
        units = [symbol for symbol, unit in UNITS.items() if unit.size == 1 and unit.type in parameter.types]
        remarks.append(f"by default `{' '.join([str(parameter.default).lower(), *units[:1]])}`")
    remark = "; ".join(filter(None, remarks))
    return f"{takes} ({remark})" if remark else takes
