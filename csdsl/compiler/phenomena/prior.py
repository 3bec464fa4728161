"""What learning gives: a phenomenon before any reading."""

from dataclasses import dataclass
from typing import NamedTuple

from csdsl.core.gp.learning.empirical import Regularization
from csdsl.core.gp.snapshots import Mean
from csdsl.core.gp.training import LaggedCovariance, TrainingSet
from csdsl.core.gp.transforms import IDENTITY, Transform
from csdsl.core.linalg.covariance import Covariance
from csdsl.runtime.arrays import Floats


class FreeTrend(NamedTuple):
    """A trend of which only the readings to come can tell the coefficients."""

    covariates: Floats  # (sites, terms)
    kernel: Covariance  # of the field about the trend


@dataclass(frozen=True, eq=False)
class LearnedPrior:
    """All is on the scale of the `transform`. It holds no part of a spec, so it serves any with the same inputs."""

    mean: Mean | None  # None without a `mean`, a `history` and a `survey`
    # Between sites, with the errors of kriged means; or over sites and slots, if the history's lags serve.
    covariance: Covariance | LaggedCovariance
    training: TrainingSet | None = None
    spatial_values: tuple[float, ...] = ()  # of the kernel's `spatial_unknowns`
    temporal_values: tuple[float, ...] = ()  # of the `temporal_unknowns`
    regularization: Regularization | None = None  # what validation chose
    transform: Transform = IDENTITY
    is_surveyed: bool = False  # The field then stays as it is from slot to slot.
    nugget: float = 0.0  # the variance within a site's square, which is no part of `covariance`
    fitted_to_survey: str | None = None  # the keys that were, as a spec would write them
    free_trend: FreeTrend | None = None
