"""The kernels of the language."""

from dataclasses import dataclass

from csdsl.language.catalog import limits
from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import (
    ALONG,
    DURATION,
    KERNEL,
    LENGTH,
    NOT_NEGATIVE,
    NUMBER,
    PATH,
    POSITIVE,
    SHRINK,
    TABLE,
    Parameter,
    Range,
    by_name,
    positional,
)
from csdsl.language.catalog.types import Type

_BUILDERS = "csdsl.compiler.builtins.kernels"
_PROFILES = "csdsl.core.gp.kernels"


@dataclass(frozen=True, kw_only=True)
class Kernel(Builtin):
    """A covariance between sites. Its builder takes the call and a `Domain`, and returns a `Covariance`.

    A `length` or an `sd` that it takes, and that a call leaves out, is fitted to `history` or a `survey`.
    """

    result: Type = Type.KERNEL
    temporal: bool  # whether it may also span time
    diagonal: bool  # whether no two sites, or slots, are correlated
    learned: bool  # whether it learns a covariance for each pair of sites from `history`
    sample_covariance: bool  # whether it is the covariance of `history` itself, which can span lags too
    stored: bool  # whether its entries are read from the file at `path`
    profile: str | None  # for a kernel of distance, what makes its `RadialProfile`, as "module:function"


_ANGLE = Parameter("angle", NUMBER, "The direction of the long axis, in degrees clockwise from north.")
_RATIO = Parameter(
    "ratio",
    NUMBER,
    "The short axis as a share of the long one, to which `length` applies.",
    Range("above 0 and at most 1", lambda value: 0 < value <= 1),
)


def _of_distance(name: str, doc: str, profile: str, *parameters: Parameter) -> Kernel:
    """Describe a kernel of distance. `profile` is the name of its formula in csdsl/core/gp/kernels.py."""
    return Kernel(
        name=name,
        doc=doc,
        parameters=by_name(*parameters, _ANGLE, _RATIO),
        builder=f"{_BUILDERS}:of_distance",
        type_rule="csdsl.language.typecheck.rules:anisotropy",
        temporal=True,
        diagonal=False,
        learned=False,
        sample_covariance=False,
        stored=False,
        profile=f"{_PROFILES}:{profile}",
    )


_NETWORK = positional("network", (Type.NETWORK,), "The graph.")
_SD = Parameter("sd", NUMBER, "Standard deviation. Left out, it is fitted.", POSITIVE)
_LENGTH = Parameter("length", LENGTH, "How far likeness reaches. Left out, it is fitted.", POSITIVE)
_LENGTH_OR_DURATION = _LENGTH._replace(types=LENGTH + DURATION)
_NU = Parameter("nu", NUMBER, "Smoothness.", POSITIVE, limits.SMOOTHNESS, required=True)
# Only a formula that is valid in any number of dimensions may take `along`: a network is embedded in up to 11.
_ANY_DIMENSIONS = (_LENGTH_OR_DURATION, _SD, ALONG)

KERNELS = (
    _of_distance("rbf", "sd² exp(-r² / 2 length²) at distance r.", "SquaredExponential", *_ANY_DIMENSIONS),
    _of_distance("exponential", "sd² exp(-r / length).", "exponential", *_ANY_DIMENSIONS),
    _of_distance(
        "matern", "The Matérn covariance in sqrt(2 nu) r / length.", "Matern", _NU, *_ANY_DIMENSIONS
    ),
    _of_distance("wendland", "Wendland's C2 covariance, 0 beyond `length`.", "Wendland", *_ANY_DIMENSIONS),
    _of_distance(
        "spherical",
        "sd² (1 - 1.5 h + 0.5 h³) for h = r / length below 1, and 0 beyond.",
        "Spherical",
        _LENGTH_OR_DURATION,
        _SD,
    ),
    Kernel(
        name="white",
        doc="Variation that no two sites share; under `temporal`, independent slots.",
        parameters=by_name(_SD._replace(range=NOT_NEGATIVE)),
        builder=f"{_BUILDERS}:white",
        temporal=True,
        diagonal=True,
        learned=False,
        sample_covariance=False,
        stored=False,
        profile=None,
    ),
    Kernel(
        name="empirical",
        doc="The sample covariance of `history`. Without `shrink`, validation chooses it.",
        parameters=by_name(SHRINK),
        builder=f"{_BUILDERS}:empirical",
        temporal=False,
        diagonal=False,
        learned=True,
        sample_covariance=True,
        stored=False,
        profile=None,
    ),
    Kernel(
        name="anchored",
        doc="Empirical among the anchor sites, and `kernel` elsewhere.",
        parameters=by_name(
            positional("kernel", KERNEL, "The covariance away from the anchors."),
            Parameter("at", TABLE, "The anchors. Left out, every site with history."),
        ),
        builder=f"{_BUILDERS}:anchored",
        temporal=False,
        diagonal=False,
        learned=True,
        sample_covariance=False,
        stored=False,
        profile=None,
    ),
    Kernel(
        name="diffusion",
        doc="The heat kernel of a graph.",
        parameters=by_name(_NETWORK, _LENGTH, _SD),
        builder=f"{_BUILDERS}:diffusion",
        temporal=False,
        diagonal=False,
        learned=False,
        sample_covariance=False,
        stored=False,
        profile=None,
    ),
    Kernel(
        name="free_field",
        doc="The inverse of a graph's Laplacian plus a diagonal.",
        parameters=by_name(_NETWORK, _LENGTH, _SD),
        builder=f"{_BUILDERS}:free_field",
        temporal=False,
        diagonal=False,
        learned=False,
        sample_covariance=False,
        stored=False,
        profile=None,
    ),
    Kernel(
        name="matrix",
        doc="A CSV labelled by id, or a `.npy` in the order of the sites.",
        parameters=by_name(PATH),
        builder=f"{_BUILDERS}:matrix",
        temporal=False,
        diagonal=False,
        learned=False,
        sample_covariance=False,
        stored=True,
        profile=None,
    ),
)
