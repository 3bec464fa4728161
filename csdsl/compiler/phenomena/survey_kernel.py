"""The kernel of a survey: which of its numbers are to be fitted, and the expression once they are."""

from csdsl.compiler.builtins.kernels import anisotropy_of, profile_of
from csdsl.compiler.phenomena.fitting import rounded
from csdsl.compiler.phenomena.kernel_expressions import spatial_unknowns
from csdsl.core.gp.kernels import RadialProfile
from csdsl.core.gp.learning.variogram import Variogram, VariogramForm
from csdsl.diagnostics import error
from csdsl.language.catalog.kernels import Kernel
from csdsl.language.catalog.types import Type
from csdsl.language.ir import Binary, Call, Constant, Expr


def form_to_fit(kernel: Expr, tries_anisotropy: bool) -> VariogramForm | None:
    """Return what the kernel leaves to be fitted, or None if it gives every number."""
    if not spatial_unknowns(kernel):
        return None
    of_distance, white = _parts(kernel)

    def correlation(length: float) -> RadialProfile:
        return profile_of(_with_numbers(of_distance, length=length, sd=1.0))

    return VariogramForm(
        profile=correlation,
        length=of_distance.number("length") if of_distance.get("length") else None,
        sill=_variance(of_distance),
        nugget=_variance(white) if white else 0.0,
        anisotropy=anisotropy_of(of_distance),
        tries_anisotropy=tries_anisotropy,
    )


def fitted_kernel(kernel: Expr, fit: Variogram) -> Expr:
    """Return the kernel with the numbers that it left out, rounded as they are shown."""
    of_distance, white = _parts(kernel)
    numbers = {
        "length": fit.length,
        "sd": fit.sill**0.5,
        **(fit.anisotropy._asdict() if fit.anisotropy else {}),
    }
    of_distance = _with_missing(of_distance, numbers)
    if white is None:
        return of_distance
    return kernel.model_copy(
        update={"left": of_distance, "right": _with_missing(white, {"sd": fit.nugget**0.5})}
    )


def without_white(kernel: Expr) -> tuple[Expr, float]:
    """Return a kernel that has all its numbers without its term `white`, and the variance of that term."""
    if isinstance(kernel, Binary) and kernel.operator == "+":
        for white, rest in ((kernel.right, kernel.left), (kernel.left, kernel.right)):
            if isinstance(white, Call) and white.entry_as(Kernel).diagonal:
                return rest, white.number("sd") ** 2
    return kernel, 0.0


def _parts(kernel: Expr) -> tuple[Call, Call | None]:
    """Return the kernel of distance, and any `white` beside it."""
    terms = [kernel.left, kernel.right] if isinstance(kernel, Binary) and kernel.operator == "+" else [kernel]
    calls = [term for term in terms if isinstance(term, Call)]
    of_distance = [call for call in calls if call.entry_as(Kernel).profile]
    if len(calls) < len(terms) or len(of_distance) != 1:
        message = "one survey can fit only one kernel of distance, and a `white` beside it"
        hint = "Write `exponential() + white()`, for instance, or give every `length` and `sd`."
        raise error("unsupported", message, hint, kernel.span)
    return of_distance[0], next((call for call in calls if call is not of_distance[0]), None)


def _variance(call: Call) -> float | None:
    return call.number("sd") ** 2 if call.get("sd") else None


def _with_missing(call: Call, numbers: dict[str, float]) -> Call:
    missing = {name: rounded(value) for name, value in numbers.items() if not call.get(name)}
    return _with_numbers(call, **missing)


def _with_numbers(call: Call, **numbers: float) -> Call:
    constants = {
        name: Constant(
            span=call.span, type=Type.LENGTH if name == "length" else Type.NUMBER, value=float(value)
        )
        for name, value in numbers.items()
    }
    return call.model_copy(update={"arguments": call.arguments | constants})
