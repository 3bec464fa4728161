"""The figures of a plan's page, with their titles and captions: its maps, and its value against spending."""

from typing import NamedTuple

import numpy as np

from csdsl.commands.decision.yardsticks import value_label
from csdsl.commands.solve import Solution
from csdsl.core.objectives.site_layers import Layer
from csdsl.diagnostics import counted
from csdsl.language.ir import Call, Ref
from csdsl.reports.figures import charts
from csdsl.reports.figures.anonymity import Omission
from csdsl.reports.figures.colours import ColourScale
from csdsl.reports.figures.curves import spending_curve
from csdsl.reports.figures.drawing import Figures, Picture
from csdsl.reports.figures.exposure import CROWD, VISITORS
from csdsl.reports.figures.layers import plan_maps
from csdsl.reports.figures.maps import SiteMap
from csdsl.reports.figures.overlay import Markers, overlay
from csdsl.reports.html.base_map import base_map
from csdsl.reports.html.stations import Station, station_markers, survey_markers
from csdsl.reports.words import number
from csdsl.results import PlanRecord

# With more sensors than this, only the first map marks them: they would hide what they achieve.
_MAX_REPEATED_MARKERS = 100


class _LayerStyle(NamedTuple):
    """How one kind of layer is presented."""

    title: str
    caption: str
    label: str | None  # of the colour scale; None for a map without shades
    colours: str = "Blues"
    low: float | None = 0  # where the scale starts; None for the least value
    shows_sensors: bool = True
    has_unit: bool = False  # whether its values are in the phenomenon's unit
    is_sampled: bool = False  # on a map of squares, it is computed at only one site of each


_STYLES = {
    "sites": _LayerStyle("Sites", "Every site, in grey, matters equally.", label=None),
    "demand": _LayerStyle("Demand", "Darker sites matter more.", label="Demand (average site = 1)"),
    "impact": _LayerStyle(
        "Sites", "The shade is what one sensor there would avoid alone.", label="Mean impact avoided"
    ),
    "belief": _LayerStyle(
        "Where assets may be", "The belief before this plan's probes.", label="Chance of an asset"
    ),
    "watched": _LayerStyle(
        "Where the plan looks",
        "A site known to be empty or occupied counts as 0.",
        label="Probes that watch the site",
        colours="Oranges",
    ),
    "readings": _LayerStyle(
        "Where readings are expected",
        "The readings of all sensors that have no fixed site. "
        f"Sites that fewer than {VISITORS} owners can reach are not shaded.",
        label="Expected readings",
        colours="Oranges",
        shows_sensors=False,
    ),
    "served": _LayerStyle(
        "What is covered",
        "Each site's score from its best reading. Darker is better served.",
        label="Coverage, or best similarity",
    ),
    "deviation": _LayerStyle(
        "Remaining uncertainty",
        "How far an estimate is likely to be off, once the readings are in. Darker is less certain.",
        label="Standard deviation",
        colours="Purples",
        low=None,
        has_unit=True,
        is_sampled=True,
    ),
}
_OMISSION_REMARKS = {
    Omission.CROWD: (
        f"Moving sensors of fewer than {CROWD} owners are left off the maps, and so is what they would tell."
    ),
    Omission.LOG: (
        f"Uncertainty is not mapped: it would show where fewer than {CROWD} moving owners gave logged readings."
    ),
    Omission.DEMAND: f"Demand comes from traces, so it is not shaded where fewer than {VISITORS} owners went.",
    Omission.SIZE: "Uncertainty is not mapped: the plan has too many readings to do that quickly.",
}


def map_figures(solution: Solution, stations: list[Station]) -> Figures:
    """Draw a map for each layer of the goal's first objective. The first map marks the fixed sensors."""
    compiled = solution.compiled
    site_map, remarks = base_map(compiled.workspace)
    if site_map is None:
        return Figures([], remarks)
    markers = survey_markers(compiled.workspace, site_map) + station_markers(stations, site_map)
    # On later maps, only the sensors that read matter.
    reading = [each._replace(names=()) for each in markers if each.role != "closed"]
    if sum(len(each.positions) for each in reading if each.role != "sampled") > _MAX_REPEATED_MARKERS:
        reading = []
    chosen = np.unique([station.site for station in stations if station.role in ("new", "kept")]).astype(int)
    is_chosen_on_map = site_map.is_located[chosen]
    if not is_chosen_on_map.all():
        sensors = counted((~is_chosen_on_map).sum(), "sensor")
        remarks.append(f"The plan has {sensors} among the sites that are left out.")
    if compiled.term.parts:
        first_part = next(compiled.term.leaves()).span.one_line
        remarks.append(f"The maps are of the goal's first part, {first_part}.")

    remarks += _scale_remarks(solution)

    layers, omissions = plan_maps(compiled, solution.selection, solution.seed, site_map.representatives)
    unit = _unit_of_maps(solution)
    pictures = []
    for layer in layers:
        if np.isnan(layer.values[site_map.located]).all():
            continue
        if layer.kind == "sites" and not markers and len(layers) > 1:
            continue  # The next map shows the sites too.
        style = _style_of(layer, unit)
        is_first = layer is layers[0]
        if is_first and is_chosen_on_map.any():
            style = style._replace(title=f"{style.title} and chosen sensors")
        later_markers = reading if style.shows_sensors else []
        pictures.append(_map_picture(site_map, layer, style, markers if is_first else later_markers))
    return Figures(pictures, remarks + [_OMISSION_REMARKS[omission] for omission in omissions])


def _scale_remarks(solution: Solution) -> list[str]:
    """Say which phenomena have their standard deviations on the scale of a transform."""
    compiled = solution.compiled
    fields = compiled.cache.fields | {
        leaf.prediction.field.name: leaf.prediction.field
        for leaf in compiled.term.leaves()
        if leaf.prediction
    }
    transforms = {name: field.process.learned.transform for name, field in fields.items()}
    return [
        f"Standard deviations are those of {transform.name}({name}), and not in its own unit."
        for name, transform in transforms.items()
        if not transform.is_linear
    ]


def _unit_of_maps(solution: Solution) -> str | None:
    """Return the unit of the phenomenon that is mapped or, if it is transformed, the name of its scale."""
    compiled = solution.compiled
    leaf = next(compiled.term.leaves())
    subject = leaf.expr.get("phenomenon") if isinstance(leaf.expr, Call) else None
    if not isinstance(subject, Ref) or subject.name not in compiled.cache.fields:
        return None
    field = leaf.prediction.field if leaf.prediction else compiled.cache.fields[subject.name]
    transform = field.process.learned.transform
    if not transform.is_linear:
        return f"{transform.name} scale"
    return compiled.workspace.spec.phenomena[subject.name].unit


def _style_of(layer: Layer, unit: str | None) -> _LayerStyle:
    """Return the layer's style. A kind that has none of its own gets a plain one, titled by the kind."""
    style = _STYLES.get(layer.kind) or _LayerStyle(layer.kind, "Darker is more.", label=layer.kind, low=None)
    return style._replace(label=f"{style.label} ({unit})") if style.has_unit and unit else style


def _map_picture(site_map: SiteMap, layer: Layer, style: _LayerStyle, markers: list[Markers]) -> Picture:
    values = layer.values[site_map.located]
    scale = None
    subject = style.title
    if style.label:
        scale = ColourScale.robust(style.label, style.colours, values, style.low)
        subject = (
            f"{style.label}, from {number(float(np.nanmin(values)))} to {number(float(np.nanmax(values)))}"
        )

    caption = style.caption
    averaged_over = []
    if layer.slots > 1:
        averaged_over.append(f"{layer.slots} time slots")
    if layer.scenarios:
        averaged_over.append(f"{layer.scenarios} draws of where the readings fall")
    if averaged_over:
        caption += f" It is a mean over {' and '.join(averaged_over)}."
    if style.is_sampled and site_map.has_squares:
        caption += " One site stands for each square."
    symbols = overlay(site_map.frame, markers)
    if symbols and symbols.n_unnamed:
        caption += " Point at a symbol to see its name."
    return Picture(
        title=style.title,
        url=site_map.draw(layer.values, scale),
        overlay=symbols,
        alt=f"Map of {counted(len(values), 'site')}. {subject}.",
        caption=caption,
    )


def curve_figures(plan: PlanRecord, solution: Solution) -> Figures:
    """Draw the value against spending of the plan and of random plans, unless the plan is empty or too large."""
    if not solution.selection:
        return Figures([], [])
    curve = spending_curve(solution.compiled, solution.selection, solution.seed)
    if curve is None:
        return Figures([], ["There is no curve: the plan is too large to score many times over."])

    caption = (
        "The blue line adds this plan's probes in the solver's order; a plan made for a smaller budget may do better. "
        "The grey lines are random plans that spend no more."
    )
    estimated_from = []
    if curve.scenarios:
        estimated_from.append(f"{curve.scenarios} scenarios")
    if curve.points:
        estimated_from.append(f"a sample of {curve.points:,} points of demand")
    if estimated_from:
        caption += f" The lines are estimates from {' and '.join(estimated_from)}."

    goal = solution.compiled.goal
    label = value_label(goal)
    first_value = curve.plan[0, 1]
    picture = Picture(
        title="Value against spending",
        url=charts.spending_chart(curve, plan, label, goal.target),
        alt=f"Line chart. {label} goes from {number(first_value)} to {number(plan.value.estimate)}.",
        caption=caption,
    )
    return Figures([picture], [])
