"""The objectives of the language."""

from dataclasses import dataclass

from csdsl.language.catalog.entries import Builtin
from csdsl.language.catalog.parameters import (
    KERNEL,
    LENGTH,
    NOT_NEGATIVE,
    NUMBER,
    OBJECTIVE,
    TABLE,
    TEXT,
    Parameter,
    by_name,
    positional,
    rows,
)
from csdsl.language.catalog.types import Type


@dataclass(frozen=True, kw_only=True)
class ObjectiveEntry(Builtin):
    """A function of plans. Its builder takes an `ObjectiveContext` and the call, and gives an `ObjectiveTerm`."""

    result: Type = Type.OBJECTIVE
    label: str  # what a report calls its value
    is_share: bool = False  # whether its value is a share of a whole, which a summary gives in per cent
    minimized: bool  # whether less is better; False where its parts decide
    why_submodular: str | None  # why it is so on any data; None leaves the verdict to the data
    takes_drive_by: bool = False  # whether it can value a sensor that reads several sites in one slot
    in_own_unit: bool = False  # whether its value is in the phenomenon's unit, which a transform would change


_PHENOMENON = positional("phenomenon", (Type.PHENOMENON,), "What is sensed.")
_DEMAND = Parameter(
    "demand", (Type.DEMAND, *TABLE, *NUMBER), "Each site's weight. Left out, all are equal.", varies=True
)
_BEST_READING = "structure: each target counts its best reading"

OBJECTIVES = (
    ObjectiveEntry(
        name="variance_reduction",
        doc="The share of demand-weighted prior variance that the readings remove.",
        parameters=by_name(_PHENOMENON, _DEMAND),
        label="Share of variance removed",
        is_share=True,
        takes_drive_by=True,
        minimized=False,
        why_submodular=None,
        builder="csdsl.compiler.builtins.objectives.gaussian:variance_reduction",
    ),
    ObjectiveEntry(
        name="exceedance",
        doc="The share of variance removed, with most weight where it is most in doubt whether a limit is passed.",
        parameters=by_name(
            _PHENOMENON, Parameter("limit", NUMBER, "In the data's own unit.", required=True), _DEMAND
        ),
        label="Share of variance removed near the limit",
        is_share=True,
        takes_drive_by=True,
        minimized=False,
        why_submodular=None,
        builder="csdsl.compiler.builtins.objectives.gaussian:exceedance",
    ),
    ObjectiveEntry(
        name="worst_sd",
        doc="The largest standard deviation that is left at any site with demand. It is minimized.",
        parameters=by_name(_PHENOMENON, _DEMAND),
        label="Largest standard deviation",
        in_own_unit=True,
        minimized=True,
        why_submodular=None,
        builder="csdsl.compiler.builtins.objectives.gaussian:worst_sd",
    ),
    ObjectiveEntry(
        name="information_gain",
        doc="Bits learned about the whole field.",
        parameters=by_name(_PHENOMENON),
        label="Bits learned about the field",
        minimized=False,
        why_submodular="structure: readings are independent given the field",
        builder="csdsl.compiler.builtins.objectives.gaussian:information_gain",
    ),
    ObjectiveEntry(
        name="mutual_information",
        doc="Bits learned about the unread sites.",
        parameters=by_name(_PHENOMENON),
        label="Bits learned about unread sites",
        minimized=False,
        why_submodular=None,
        builder="csdsl.compiler.builtins.objectives.gaussian:mutual_information",
    ),
    ObjectiveEntry(
        name="coverage",
        doc="The share of demand reached. It takes either a table or a radius.",
        parameters=by_name(
            rows("Rows of sensor and the site it reaches.")._replace(required=False),
            Parameter("radius", LENGTH, "A reading reaches every site within this distance.", NOT_NEGATIVE),
            _DEMAND,
        ),
        label="Share of demand covered",
        is_share=True,
        takes_drive_by=True,
        minimized=False,
        why_submodular=_BEST_READING,
        builder="csdsl.compiler.builtins.objectives.facility_location:coverage",
        type_rule="csdsl.language.typecheck.rules:coverage",
    ),
    ObjectiveEntry(
        name="facility_location",
        doc="The demand-weighted mean of each site's best similarity to a reading.",
        parameters=by_name(
            positional("similarity", KERNEL + TABLE, "A kernel, or rows of sensor, site and value."), _DEMAND
        ),
        label="Mean best similarity",
        minimized=False,
        why_submodular=_BEST_READING,
        builder="csdsl.compiler.builtins.objectives.facility_location:facility_location",
    ),
    ObjectiveEntry(
        name="impact",
        doc="The mean over scenarios of the least impact among the sensors that detect it. It is minimized.",
        parameters=by_name(
            rows("Rows of scenario, sensor and impact."),
            Parameter("undetected", TABLE, "Each scenario's impact when nothing detects it.", required=True),
            Parameter("unit", TEXT, 'What an impact counts, such as `"people"`, for summaries.'),
        ),
        label="Mean impact",
        takes_drive_by=True,
        minimized=True,
        why_submodular=_BEST_READING,
        builder="csdsl.compiler.builtins.objectives.facility_location:impact",
    ),
    ObjectiveEntry(
        name="detection",
        doc="Bits learned about which sites are occupied.",
        parameters=by_name(_PHENOMENON),
        label="Bits learned about the assets",
        minimized=False,
        why_submodular="structure: responses are independent given the assets",
        builder="csdsl.compiler.builtins.objectives.detection:detection",
    ),
    ObjectiveEntry(
        name="worst",
        doc="The worst of several objectives: the least, or of impacts the greatest.",
        parameters=by_name(
            positional(
                "parts",
                OBJECTIVE,
                "Objectives that are all maximized or all minimized. "
                "`f per district` is one for each value of a column of the sites.",
            )._replace(splits=True)
        ),
        variadic=True,
        label="Value of the worst part",
        takes_drive_by=True,
        minimized=False,
        why_submodular=None,
        builder="csdsl.compiler.builtins.objectives.composition:worst",
        type_rule="csdsl.language.typecheck.rules:worst",
    ),
)
