"""The field that estimates are made from, which under `transform = auto` may differ from the one that plans.

A skewed quantity gets honest intervals, and better estimates, on the scale of its logarithm. But a plan that is chosen
on that scale favours sites whose values are small, and so leaves a larger error in the data's own unit.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from csdsl.compiler.phenomena.build import build_field
from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.learning import learning_inputs
from csdsl.compiler.phenomena.scales import transform_word
from csdsl.compiler.stage_cache import StageCache
from csdsl.core.gp.learning.transform_choice import choose_transform
from csdsl.core.gp.transforms import Transform
from csdsl.runtime.arrays import Floats


def chosen_transform(stages: StageCache, planning: Field, values: Floats) -> Transform | None:
    """Return what `auto` chooses for a history; None without either, or if these further `values` can be negative."""
    workspace = stages.workspace
    phenomenon = workspace.spec.phenomena[planning.name]
    training = planning.process.learned.training
    if training is None or transform_word(workspace.spec, phenomenon) != "auto":
        return None
    history = training.snapshots.values
    if np.nanmin(history) < 0:
        return None
    inputs = learning_inputs(workspace, phenomenon)
    transform = stages.get(("choosing the scale", planning.name), inputs, partial(choose_transform, history))
    # Instruments report small negative values near 0.
    if (np.append(planning.readings.values, values) < -transform.floor).any():
        return None
    if not transform.is_linear:
        workspace.notes.add(
            f"Estimates of `{planning.name}` use `transform = {transform.name}`, which fits its history best."
        )
    return transform


def estimating_field(stages: StageCache, planning: Field, values: Floats) -> Field:
    """Return the field that estimates from its own readings and from these further `values`."""
    transform = chosen_transform(stages, planning, values)
    if transform is None:
        return planning
    if transform.is_linear:
        learned = replace(planning.process.learned, transform=transform)
        return replace(planning, process=replace(planning.process, learned=learned))
    phenomenon = stages.workspace.spec.phenomena[planning.name]
    return build_field(
        stages, phenomenon.model_copy(update={"transform": transform.name}), purpose="estimating"
    )
