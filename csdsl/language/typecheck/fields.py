"""The keys of a phenomenon that bear on each other: `survey`, `trend`, `transform` and `nugget`."""

from typing import Any

from csdsl.diagnostics import Span, error
from csdsl.language import ir
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.catalog.parameters import NUMBER, TRUTH, Parameter
from csdsl.language.catalog.types import Type
from csdsl.language.typecheck.values import accept, as_number, walk

_COVARIATE = Parameter("a covariate", NUMBER + TRUTH, varies=True)
# Two keys that exclude each other, and what to write instead.
_EXCLUSIONS = (
    ("survey", "history", "Keep one. Samples at the sites may be `readings` beside a history."),
    ("survey", "temporal", "A survey is of a field that stays as it is. Give dated samples as `readings`."),
    ("trend", "mean", "A trend is an unknown mean. Leave one out."),
)


def field_keys(settings: dict[str, ir.Expr]) -> dict[str, Any]:
    """Return the fields of an `ir.Phenomenon`, after refusing keys that do not go together."""
    for key, other, hint in _EXCLUSIONS:
        if key in settings and other in settings:
            raise error(
                "unsupported", f"a phenomenon with `{key}` takes no `{other}`", hint, settings[other].span
            )
    fields: dict[str, Any] = dict(settings)
    for key in ("transform", "nugget", "unit"):
        if key in fields:
            fields[key] = fields[key].value
    if survey := settings.get("survey"):
        fields |= _survey_keys(survey, settings.get("kernel"))
    elif nugget := settings.get("nugget"):
        raise error("unsupported", "`nugget` needs a `survey`", "Leave it out.", nugget.span)
    if "trend" in fields:
        fields["trend"] = _covariates(fields["trend"])
    if fields.get("transform") == "auto" and not learns_its_scale(ir.Phenomenon.model_construct(**fields)):
        message = "`auto` needs a `survey` or one `history`, from which the mean and every `sd` are learned"
        raise error("unsupported", message, "Write `none`, `sqrt` or `log`.", settings["transform"].span)
    return fields


def learns_its_scale(phenomenon: ir.Phenomenon) -> bool:
    """Tell whether nothing in the block says on which scale the phenomenon is modelled, and data can."""
    has_data = phenomenon.survey is not None or len(phenomenon.histories) == 1
    if not has_data or phenomenon.mean or phenomenon.kernel is None:
        return False
    return not any(call.get("sd") or call.entry_as(Kernel).stored for call in _kernels(phenomenon.kernel))


def _kernels(kernel: ir.Expr) -> list[ir.Call]:
    return [part for part in walk(kernel) if isinstance(part, ir.Call) and part.type is Type.KERNEL]


def _survey_keys(survey: ir.Expr, kernel: ir.Expr | None) -> dict[str, Any]:
    if not isinstance(survey, ir.Column):
        hint = "Write a column of a table, such as `samples.zinc`."
        raise error("wrong-type", "`survey` needs the column of a table", hint, survey.span)
    if kernel is None:
        return {"kernel": _default_kernel(survey.span), "has_default_kernel": True}
    for call in _kernels(kernel):
        entry = call.entry_as(Kernel)
        if call.get("along") or not (entry.profile or entry.diagonal):
            message = "a survey's samples need not be sites, so its kernel must be one of plain distance"
            raise error("unsupported", message, "Write `exponential() + white()`, for instance.", call.span)
    return {}


def _default_kernel(span: Span) -> ir.Expr:
    of_distance, white = (
        ir.Call(span=span, type=Type.KERNEL, name=name, arguments={}) for name in ("exponential", "white")
    )
    return ir.Binary(span=span, type=Type.KERNEL, operator="+", left=of_distance, right=white)


def _covariates(trend: ir.Items) -> ir.Items:
    covariates = tuple(accept(as_number(item), _COVARIATE, item.span) for item in trend.items)
    for covariate in covariates:
        if isinstance(covariate, ir.Constant):
            hint = "Write a column without quotes. A constant term is always there."
            raise error("wrong-type", "a covariate must vary from site to site", hint, covariate.span)
    return trend.model_copy(update={"items": covariates})
