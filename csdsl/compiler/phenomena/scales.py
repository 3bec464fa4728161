"""The scale on which a phenomenon is modelled: what its `transform` says, or what its data does."""

from dataclasses import replace

import numpy as np

from csdsl.core.gp.training import TrainingSet
from csdsl.core.gp.transforms import IDENTITY, Transform, transform_for
from csdsl.data.surveys import SurveyRows
from csdsl.diagnostics import error
from csdsl.language.catalog.objectives import ObjectiveEntry
from csdsl.language.ir import Call, Phenomenon, Ref, Spec
from csdsl.language.typecheck.fields import learns_its_scale
from csdsl.language.typecheck.values import walk
from csdsl.runtime.arrays import Floats

# Instruments report small negative values near 0. More than this share of a history is another quantity.
_MOST_NEGATIVE_SHARE = 0.02


def transform_word(spec: Spec, phenomenon: Phenomenon) -> str:
    """Return the phenomenon's `transform`, or its default."""
    if phenomenon.transform:
        return phenomenon.transform
    for part in walk(spec.goal.objective) if spec.goal else ():
        if isinstance(part, Call) and isinstance(part.entry, ObjectiveEntry) and part.entry.in_own_unit:
            subject = part.arguments["phenomenon"]
            if isinstance(subject, Ref) and subject.name == phenomenon.name:
                return "none"
    return "auto" if learns_its_scale(phenomenon) else "none"


def survey_transforms(word: str, survey: SurveyRows) -> list[Transform]:
    """Return the transforms among which the likelihood of a survey is to choose."""
    values = survey.values
    if word == "none" or (word == "auto" and values.min() < 0):
        return [IDENTITY]
    if word == "auto":
        names = ["none", "sqrt", "log"] if values.min() > 0 else ["none", "sqrt"]
    else:
        names = [word]
        hint = "Write a number above 0, such as half of the detection limit, or take another `transform`."
        survey.table.refuse(
            values <= 0 if word == "log" else values < 0, survey.column, f"has no `{word}`", hint
        )
    return [transform_for(name, values, keeps_small_values=True) for name in names]


def history_transform(word: str, phenomenon: Phenomenon, training: TrainingSet) -> Transform:
    """Return the transform of a history. Under `auto` there is none for planning; see `estimating.py`."""
    values = training.snapshots.values
    if word in ("none", "auto"):
        return IDENTITY
    if len(phenomenon.histories) > 1:
        hint = "Transform both tables beforehand."
        raise error("unsupported", "a fused history takes no `transform`", hint, phenomenon.span)
    if (values < 0).sum() > _MOST_NEGATIVE_SHARE * np.isfinite(values).sum():
        message = (
            f"{training.snapshots.name} has {(values < 0).sum():,} negative values, which have no `{word}`"
        )
        raise error("bad-value", message, "Write `transform = none`.", phenomenon.span)
    return transform_for(word, values)


def given_transform(word: str, means: Floats | None) -> Transform:
    """Return the transform of a phenomenon that has no data."""
    if word == "none":
        return IDENTITY
    return transform_for(word, np.ones(1) if means is None else means, keeps_small_values=True)


def transformed_means(transform: Transform, phenomenon: Phenomenon, means: Floats) -> Floats:
    """Return a `mean` on the scale of the transform, where it stands for the median."""
    assert phenomenon.mean is not None
    if not transform.is_linear and (means <= 0).any():
        message = f"under `{transform.name}`, the `mean` must be above 0"
        raise error("bad-value", message, "Give it in the data's own unit.", phenomenon.mean.span)
    return transform.forward(means)


def transformed_training(transform: Transform, phenomenon: Phenomenon, training: TrainingSet) -> TrainingSet:
    """Return a history, and any mean that is given, on the scale of the transform."""
    if transform.is_linear:
        return training
    snapshots = replace(training.snapshots, values=transform.forward(training.snapshots.values))
    means = training.given_mean
    return TrainingSet(snapshots, None if means is None else transformed_means(transform, phenomenon, means))
