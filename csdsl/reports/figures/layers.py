"""The numbers behind a plan's maps. The objective offers its layers, and `anonymity` decides what may show."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from csdsl.compiler.compiled import CompiledModel
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.site_layers import Layer, LayerRequest
from csdsl.core.problem import Selection
from csdsl.reports.figures.anonymity import MapCensor, Omission
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Ints


class PlanMaps(NamedTuple):
    """The layers of the goal's first objective, and what had to be left out of them."""

    layers: list[Layer]  # the first shows what matters at each site; it has the kind "sites" if nothing does
    omissions: list[Omission]  # each at most once


def plan_maps(compiled: CompiledModel, plan: Selection, seed: int, shown: Ints) -> PlanMaps:
    """Compute the layers of a plan. Costly ones have values at the `shown` sites alone."""
    objective = next(compiled.term.leaves()).objective
    n_sites = len(compiled.workspace.sites)
    censor = MapCensor(compiled, plan)
    rows = censor.visible_rows(objective.outcomes)
    request = LayerRequest(rows, n_sites, shown, seed, thresholds.FIGURE_WORK)

    source = objective.background_layer()
    background = censor.publish(source, request) if source else None
    layers: list[Layer | None] = [background or Layer("sites", np.zeros(n_sites))]
    if objective.outcomes is not None:
        layers.append(_readings_layer(compiled, objective.outcomes, rows, censor))
    layers += [censor.publish(source, request) for source in objective.plan_layers()]
    return PlanMaps([layer for layer in layers if layer], list(dict.fromkeys(censor.omissions)))


def _readings_layer(
    compiled: CompiledModel, outcomes: Outcomes, rows: list[int], censor: MapCensor
) -> Layer | None:
    """Return the expected readings of the chosen probes that have no fixed site, or None if none can show."""
    n_sites = len(compiled.workspace.sites)
    chosen = [row for row in rows if row < outcomes.n_candidates]
    unplaced = [row for row in chosen if compiled.candidates.find(row)[0].roster.sites is None]
    cells = outcomes.sites_read(n_sites)
    by_outcome = csr_array((np.ones(len(cells.sites)), cells), (len(outcomes), n_sites))
    by_probe = outcomes.chance[unplaced] @ by_outcome
    expected = np.where(censor.seldom_reached(unplaced, by_probe), np.nan, by_probe.sum(axis=0))
    return Layer("readings", expected) if (expected > 0).any() else None
