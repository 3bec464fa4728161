"""Calls of built-ins: binding arguments to the catalog's parameters, and the rules for kernels."""

from collections.abc import Iterable, Mapping

from csdsl.diagnostics import Span, error
from csdsl.language import ir
from csdsl.language.catalog.builtins import BUILTINS
from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.kernels import KERNELS, Kernel
from csdsl.language.catalog.parameters import DURATION, LENGTH, Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.mistakes import Mistakes
from csdsl.language.syntax import tree
from csdsl.language.typecheck.values import accept, constant, walk
from csdsl.language.wording import closest, either_word, given_twice, quote, suggest

Binding = tuple[Parameter, tree.Expr]


def find_builtin(function: tree.Name) -> Builtin:
    """Return the catalog's entry for the name of a function."""
    if function.text in BUILTINS:
        return BUILTINS[function.text]
    hint = suggest(function.text, BUILTINS, "The language reference lists the functions.")
    raise error("unknown-name", f"there is no function {quote(function.text)}", hint, function.span)


def bind_by_name(
    settings: Iterable[tree.Setting], parameters: Mapping[str, Parameter], refusal: str, mistakes: Mistakes
) -> list[Binding]:
    """Pair a block's keys, or a call's named arguments, with their parameters.

    `refusal` begins the message for an unknown name, as in "`solve` has no key".
    """
    bindings = []
    seen: dict[str, Span] = {}
    for _, key, value in settings:
        with mistakes:
            if key.text not in parameters:
                hint = suggest(key.text, parameters) if parameters else "It takes none."
                raise error("unknown-name", f"{refusal} {quote(key.text)}", hint, key.span)
            if key.text in seen:
                raise given_twice(f"`{key.text}`", key.span, seen[key.text])
            seen[key.text] = key.span
            bindings.append((parameters[key.text], value))
    return bindings


def bind_arguments(call: tree.Call, builtin: Builtin, mistakes: Mistakes) -> list[Binding]:
    """Pair a call's arguments with their parameters, and add those that do not pair up to `mistakes`."""
    positional = [parameter for parameter in builtin.parameters.values() if parameter.positional]
    nameable = builtin.parameters
    if builtin.variadic:
        (repeated,) = positional
        if call.positional and not call.named:
            # The user never writes this parameter's name, so messages give the function's.
            return [(repeated._replace(name=builtin.name), value) for value in call.positional]
        positional = [repeated] * len(call.positional)
        nameable = {}

    by_position = list(zip(positional, call.positional, strict=False))
    by_name = bind_by_name(call.named, nameable, f"`{builtin.name}` has no argument", mistakes)
    given = {parameter.name: value for parameter, value in by_position}
    for parameter, value in by_name:
        if parameter.name in given:
            mistakes.add(given_twice(f"`{parameter.name}`", value.span, given[parameter.name].span))

    usage = f"The form is `{builtin.signature}`."
    if surplus := call.positional[len(positional) :]:
        hint = usage if len(positional) == len(nameable) else f"Give it its name. {usage}"
        message = f"`{builtin.name}` has no place for this argument"
        mistakes.add(error("wrong-type", message, hint, surplus[0].span))
    else:
        # A misspelt argument is not missing as well.
        meant = {*given, *(closest(argument.key.text, nameable) for argument in call.named)}
        for parameter in builtin.parameters.values():
            if parameter.required and parameter.name not in meant:
                message = f"`{builtin.name}` needs its argument `{parameter.name}`"
                mistakes.add(error("missing", message, usage, call.span))
    return by_position + by_name


def build_call(builtin: Builtin, span: Span, values: list[tuple[str, ir.Expr]]) -> ir.Expr:
    """Make a call from its checked arguments: fill in the defaults, and apply the built-in's type rule."""
    arguments = dict(values)
    if builtin.variadic:
        (name,) = builtin.parameters
        arguments = {name: ir.Items(span=span, type=Type.LIST, items=tuple(value for _, value in values))}
    for parameter in builtin.parameters.values():
        if parameter.name not in arguments and isinstance(parameter.default, int | float):
            arguments[parameter.name] = constant(span, parameter.types[0], float(parameter.default))
    call = ir.Call(span=span, type=builtin.result, name=builtin.name, arguments=arguments)
    if builtin.type_rule is None:
        return call
    type_rule = builtin.load(builtin.type_rule, span)
    return type_rule(call)


def check_kernel(kernel: ir.Expr, spans_time: bool) -> None:
    """Check a kernel where it is used. Where it is written, it is not known whether it will span time."""
    length_parameter = Parameter("length", DURATION if spans_time else LENGTH)
    mistakes = Mistakes()
    for part in walk(kernel):
        if isinstance(part, ir.Call) and part.type is Type.KERNEL:
            with mistakes:
                if spans_time:
                    _check_temporal(part)
                if length := part.get("length"):
                    accept(length, length_parameter, length.span)
    mistakes.raise_if_any()


def _check_temporal(call: ir.Call) -> None:
    if not call.entry_as(Kernel).temporal:
        hint = f"Use {either_word(kernel.name for kernel in KERNELS if kernel.temporal)}."
        raise error("unsupported", f"`{call.name}` cannot span time", hint, call.span)
    for name in ("sd", "along", "angle"):
        if argument := call.get(name):
            hint = f"`temporal` is a correlation between slots. Put `{name}` under `kernel`."
            raise error("unsupported", f"a temporal kernel takes no `{name}`", hint, argument.span)


def require_lengths(temporal: ir.Expr) -> None:
    """Refuse a temporal kernel that leaves out a length, where there is no history to fit it to."""
    for part in walk(temporal):
        if isinstance(part, ir.Call) and "length" in part.entry.parameters and not part.get("length"):
            hint = "Add `length: 30 min`, for instance, or give the phenomenon a `history` to fit it to."
            raise error("missing", "a temporal kernel needs its `length`", hint, part.span)
