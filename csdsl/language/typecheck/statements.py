"""The type checker for a whole spec: it declares every name, and then checks each statement."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from csdsl.diagnostics import CsdslError, Diagnostic, Span, error
from csdsl.language import ir
from csdsl.language.catalog.types import TRUTH_WORDS, Type
from csdsl.language.files import Files
from csdsl.language.mistakes import Mistakes
from csdsl.language.syntax import tree
from csdsl.language.typecheck.blocks import build_phenomenon, build_pool, build_report, check_settings
from csdsl.language.typecheck.checker import Checker
from csdsl.language.typecheck.constraints import Target, build_bound, build_rule
from csdsl.language.typecheck.contracts import build_contract
from csdsl.language.typecheck.goals import build_goal, with_target
from csdsl.language.typecheck.options import updated
from csdsl.language.typecheck.overrides import Override
from csdsl.language.typecheck.times import build_time
from csdsl.language.wording import given_twice, quote, suggest

_RESERVED = ("cost", "count", "owner", *TRUTH_WORDS)
# How messages name the statements that others depend on.
_THE_GOAL = "the goal"
_THE_TIME_BLOCK = "`time`"


class Symbol(NamedTuple):
    """A declared name."""

    name: str
    kind: str  # the keyword that declares it: param, let, sites, demand, phenomenon or sensors
    span: Span  # of the whole declaration
    type: Type | None  # None if a mistake hides it


class SpecChecker:
    """A checker of one spec. Call `check`, and then ask for what passed."""

    def __init__(self, files: Files, overrides: Mapping[str, Override]) -> None:
        self._files = files
        self._overrides = overrides
        self._checker = Checker(files, overrides)
        self._mistakes = Mistakes()
        self._name_spans: dict[str, Span] = {}
        self._unique_spans: dict[str, Span] = {}  # of each other thing that may stand only once

        self._title: str | None = None
        self._parameters: dict[str, ir.Expr] = {}
        self._sites: dict[str, ir.SitesDeclaration] = {}
        self._time: ir.Time | None = None
        self._phenomena: dict[str, ir.Phenomenon] = {}
        self._pools: dict[str, ir.Pool] = {}
        self._contracts: list[ir.Contract] = []
        self._goal: ir.GoalStatement | None = None
        self._targets: list[Target] = []
        self._constraints: list[ir.ConstraintStatement] = []
        self._options = ir.SolveSettings()
        self._report = ir.ReportSettings()

    def check(self, statements: list[tree.Statement]) -> tuple[Diagnostic, ...]:
        """Check the statements, and return their mistakes."""
        with suppress(CsdslError):  # raised by `self._mistakes`, which holds all that it raises
            declared = []
            for statement in statements:
                with self._mistakes:
                    self._declare(statement)
                    declared.append(statement)
            for name in self._overrides:
                with self._mistakes:
                    self._require_parameter(name)
            for statement in declared:
                with self._mistakes:
                    self._build(statement)
            # A goal or a target that has a mistake is not missing as well.
            self._mistakes.raise_if_any()
            with self._mistakes:
                self._goal = with_target(self._goal, self._unique_spans.get(_THE_GOAL), self._targets)
        return self._mistakes.diagnostics

    def spec(self, file: str) -> ir.Spec:
        """Return the spec that the statements without a mistake make."""
        # Its parts are validated already, and a validator for the whole would slow every start.
        return ir.Spec.model_construct(
            file=file,
            title=self._title,
            sources=tuple(self._files.sources),
            patterns=tuple(self._files.patterns),
            parameters=self._parameters,
            sites=self._sites,
            time=self._time,
            phenomena=self._phenomena,
            pools=self._pools,
            contracts=tuple(self._contracts),
            goal=self._goal,
            constraints=tuple(self._constraints),
            options=self._options,
            report=self._report,
        )

    def symbols(self) -> tuple[Symbol, ...]:
        """Return the declared names, in the order of their declarations."""
        return tuple(
            Symbol(name, declaration.keyword, declaration.span, self._checker.type_of(name))
            for name, declaration in self._checker.declarations.items()
        )

    def _declare(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Definition(name=name) | tree.Block(name=tree.Name() as name):
                self._declare_name(name, statement)
            case tree.Block():
                self._declare_unique(f"`{statement.keyword}`", statement.span)
            case tree.Contract():
                self._declare_unique(f"the contract `{statement.name.text}`", statement.name.span)
            case tree.Title():
                self._declare_unique("the title", statement.span)
            case tree.Goal():
                self._declare_unique(_THE_GOAL, statement.span)

    def _declare_name(self, name: tree.Name, declaration: tree.Declaration) -> None:
        if name.text in _RESERVED:
            message = f"`{name.text}` is a word of the language"
            raise error("duplicate", message, "Choose another name.", name.span)
        if first := self._name_spans.get(name.text):
            hint = "Rename or remove one of the two."
            clash = given_twice(f"the name {quote(name.text)}", name.span, first, hint)
            self._checker.reject(name.text, clash)  # A use of the name may mean either declaration.
            raise clash
        self._name_spans[name.text] = name.span
        self._checker.declarations[name.text] = declaration

    def _declare_unique(self, what: str, span: Span) -> None:
        if first := self._unique_spans.get(what):
            raise given_twice(what, span, first)
        self._unique_spans[what] = span

    def _require_parameter(self, name: str) -> None:
        """Refuse an override of anything but a `param`."""
        declarations = self._checker.declarations
        parameters = [other for other, declaration in declarations.items() if declaration.keyword == "param"]
        if name in parameters:
            return
        if name in declarations:
            hint = f"It is declared with `{declarations[name].keyword}`; only a `param` can be set."
        elif parameters:
            hint = suggest(name, parameters)
        else:
            hint = "Declare it in the spec, with `param` and a default."
        message = f"the spec has no parameter {quote(name)}"
        raise error("unknown-name", message, hint, self._overrides[name].span)

    def _build(self, statement: tree.Statement) -> None:
        checker = self._checker
        match statement:
            case tree.Title():
                self._title = statement.text.value
            case tree.Definition():
                self._build_definition(statement)
            case tree.Block(keyword="phenomenon", name=tree.Name(text=name)):
                self._phenomena[name] = build_phenomenon(checker, name, statement)
            case tree.Block(keyword="sensors", name=tree.Name(text=name)):
                self._pools[name] = build_pool(checker, name, statement)
            case tree.Block(keyword="time"):
                self._time = build_time(statement.span, check_settings(checker, statement))
            case tree.Block(keyword="solve"):
                self._options = updated(self._options, check_settings(checker, statement))
            case tree.Block(keyword="report"):
                self._report = build_report(checker, statement)
            case tree.Contract():
                has_time_zone = _THE_TIME_BLOCK in self._unique_spans
                self._contracts.append(build_contract(checker, statement, has_time_zone))
            case tree.Goal():
                self._goal = build_goal(checker, statement)
            case tree.Rule():
                self._constraints.append(build_rule(checker, statement))
            case tree.Bound():
                bound = build_bound(checker, statement)
                if statement.by_calendar and _THE_TIME_BLOCK not in self._unique_spans:
                    hint = 'Add `time { zone = "Europe/Paris" }`, with your own zone.'
                    raise error("missing", "calendar periods need a time zone", hint, statement.span)
                if isinstance(bound, Target):
                    self._targets.append(bound)
                else:
                    self._constraints.append(bound)

    def _build_definition(self, definition: tree.Definition) -> None:
        name = definition.name.text
        value = self._checker.value_of(definition.name)
        if definition.keyword == "param":
            self._parameters[name] = value
        elif definition.keyword == "sites":
            self._sites[name] = ir.SitesDeclaration(span=definition.span, name=name, table=value)
