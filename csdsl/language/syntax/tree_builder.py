"""From Lark's parse tree to the syntax tree. No Lark object gets past this step."""

from typing import Any, NamedTuple

from lark import Token, Tree

from csdsl.diagnostics import Span, error
from csdsl.language.catalog import limits
from csdsl.language.syntax import tree
from csdsl.language.syntax.source import SourceText

# Each level of calls is two levels of the parse tree, and the statement around them takes up to five.
_DEEPEST_PARSE_TREE = 2 * limits.NESTING.value + 5

# The grammar's rules whose children are the fields of a node, in order.
_NODES_BY_RULE = {
    "title": tree.Title,
    "include": tree.Import,
    "definition": tree.Definition,
    "setting": tree.Setting,
    "goal": tree.Goal,
    "rule": tree.Rule,
    "where": tree.Where,
    "every": tree.Every,
    "split": tree.Split,
    "binary": tree.Binary,
    "unary": tree.Unary,
    "attribute": tree.Attribute,
    "number": tree.Number,
}
_CLAUSE_RULES = {
    "quota",
    "gap",
    "uncertainty",
    "only_during",
    "never_during",
    "circle",
    "region",
    "from_until",
    "until",
    "consent",
    "pay",
}


class _Phrase(NamedTuple):
    """A part of a statement that has a rule of its own: its hours, its days or its calendar period."""

    rule: str
    children: list[Any]


class TreeBuilder:
    """A builder for the statement that starts at `offset` in a source."""

    def __init__(self, source: SourceText, offset: int) -> None:
        self._source = source
        self._offset = offset

    def build(self, parsed: Tree[Token] | Token | None, depth: int = 0) -> Any:
        """Convert a parse tree, leaves first. None stands for an optional part that was left out."""
        if parsed is None:
            return None
        if isinstance(parsed, Token):
            return self._leaf(parsed)
        span = self._span(parsed.meta)
        if depth > _DEEPEST_PARSE_TREE:
            raise limits.NESTING.refusal(span)
        children = [self.build(child, depth + 1) for child in parsed.children]
        return _node(str(parsed.data), span, children)

    def _leaf(self, token: Token) -> tree.Expr | str:
        text = str(token)
        match token.type:
            case "NAME":
                return tree.Name(self._span(token), text)
            case "QUOTED":
                return tree.Name(self._span(token), text[1:-1], quoted=True)
            case "TEXT":
                return tree.Text(self._span(token), text[1:-1])
            case "CLOCK":
                return tree.Clock(self._span(token), text)
        return text

    def _span(self, position: Any) -> Span:
        return self._source.span(self._offset + position.start_pos, self._offset + position.end_pos)


def _node(rule: str, span: Span, children: list[Any]) -> Any:
    """Build what one rule of the grammar stands for, from its converted children."""
    if rule in _NODES_BY_RULE:
        return _NODES_BY_RULE[rule](span, *children)
    if rule in _CLAUSE_RULES:
        return _clause(span, rule, children)
    match rule, children:
        case "start", [list() as constraints]:
            return constraints
        case (("start" | "constraints"), statements):
            return statements
        case "block", [keyword, tree.Name() as name, *settings]:
            return tree.Block(span, keyword, name, tuple(settings))
        case "block", [keyword, *settings]:
            return tree.Block(span, keyword, None, tuple(settings))
        case "contract", [name, pool, condition, *clauses]:
            return tree.Contract(span, name, pool, condition, tuple(clauses))
        case "bound", [left, left_per, relation, right, right_per]:
            splits = [split for split in (left_per, right_per) if split]
            per = tuple(split.children[0] if isinstance(split, _Phrase) else split for split in splits)
            by_calendar = any(isinstance(split, _Phrase) for split in splits)
            return tree.Bound(span, left, relation, right, per, by_calendar)
        case "list", items:
            return tree.List(span, tuple(items))
        case "group", [inner]:
            return inner
        case "argument", [key, value]:
            return tree.Setting(span, key, value) if key else value
        case "call", [function, *arguments]:
            return _call(span, function, arguments)
        case "day_range", [first, last]:
            return first, last or first
        case (("hours" | "days" | "calendar"), _):
            return _Phrase(rule, children)
    # The other rules are keywords and operators, of which `not in` has two words.
    return " ".join(children)


def _call(span: Span, function: tree.Name, arguments: list[Any]) -> tree.Call:
    named = tuple(argument for argument in arguments if isinstance(argument, tree.Setting))
    n_positional = len(arguments) - len(named)
    for argument in arguments[n_positional:]:
        if not isinstance(argument, tree.Setting):
            hint = "Put it first, or give it its name, as in `length: 2 km`."
            raise error("syntax", "an argument without a name follows a named one", hint, argument.span)
    return tree.Call(span, function, tuple(arguments[:n_positional]), named)


def _clause(span: Span, kind: str, children: list[Any]) -> tree.Clause:
    values = []
    period = None
    days = []
    for child in children:
        match child:
            case _Phrase("hours", starts_and_ends):
                values += starts_and_ends
            case _Phrase("days", ranges):
                days += ranges
            case _Phrase("calendar", [name]):
                period = name
            case value if value is not None:
                values.append(value)
    return tree.Clause(span, kind, tuple(values), period, tuple(days))
