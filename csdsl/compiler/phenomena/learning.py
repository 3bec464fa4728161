"""Learning a phenomenon: all that follows from its kernel, history or survey, and not from readings or slots."""

from dataclasses import replace

from csdsl.compiler.builtins.kernels import shrink_of
from csdsl.compiler.phenomena.domains import SiteDomain
from csdsl.compiler.phenomena.fitting import fit_spatial, fit_temporal
from csdsl.compiler.phenomena.history import fit_empirical, fit_mean, read_training_set, require_windows
from csdsl.compiler.phenomena.kernel_expressions import (
    filled,
    is_learned_pairwise,
    is_sample_covariance,
    kernel_calls,
    kernel_text,
    spatial_unknowns,
    temporal_unknowns,
)
from csdsl.compiler.phenomena.prior import FreeTrend, LearnedPrior
from csdsl.compiler.phenomena.scales import (
    given_transform,
    history_transform,
    transform_word,
    transformed_means,
    transformed_training,
)
from csdsl.compiler.phenomena.survey import SurveyModel
from csdsl.compiler.phenomena.trend import read_trend
from csdsl.core.gp.free_trend import with_free_trend
from csdsl.core.gp.learning.empirical import Regularization
from csdsl.core.gp.snapshots import Mean
from csdsl.core.gp.training import EmpiricalFit, LaggedCovariance, TrainingSet, validation_cut
from csdsl.core.gp.transforms import Transform
from csdsl.data.history.stations import require_shared_times
from csdsl.data.workspace import Workspace
from csdsl.diagnostics import CsdslError, error
from csdsl.language.ir import Call, Constant, Expr, Phenomenon
from csdsl.runtime.arrays import Floats

# A shorter history is not split to validate a plan on.
_MIN_VALIDATED_SNAPSHOTS = 12
_LEAST_VALUE = 1e-30  # of a positive quantity whose usual size nothing shows


def learning_inputs(workspace: Workspace, phenomenon: Phenomenon) -> object:
    """Return all that `learn` depends on, other than the sites and the time zone."""
    kernel = kernel_of(phenomenon)
    fits_temporal = bool(temporal_unknowns(phenomenon.temporal))
    fits_numbers = fits_temporal or bool(spatial_unknowns(kernel))
    return (
        kernel,
        phenomenon.history,
        phenomenon.mean,
        _spans_lags(workspace, phenomenon),
        (phenomenon.temporal, workspace.clock.step) if fits_temporal else None,
        phenomenon.noise if fits_numbers or phenomenon.survey else None,
        (phenomenon.survey, phenomenon.trend, phenomenon.nugget, phenomenon.has_default_kernel),
        transform_word(workspace.spec, phenomenon),
        _shared_calls(kernel),
        _shared_calls(phenomenon.temporal) if fits_temporal else None,
    )


def learn(workspace: Workspace, phenomenon: Phenomenon) -> LearnedPrior:
    """Read a phenomenon's data, fit what it leaves out, and build its covariance."""
    kernel = kernel_of(phenomenon)
    if phenomenon.survey:
        return survey_model(workspace, phenomenon).prior()
    given_mean = workspace.site_scope().numbers(phenomenon.mean) if phenomenon.mean else None
    word = transform_word(workspace.spec, phenomenon)
    if phenomenon.history is None:
        return _as_given(workspace, phenomenon, given_transform(word, given_mean), given_mean)
    training = read_training_set(workspace, phenomenon.history, given_mean)
    is_pairwise = is_learned_pairwise(kernel)
    if len(phenomenon.histories) == 1 and (is_pairwise or spatial_unknowns(kernel)):
        history = workspace.history(phenomenon.history)
        require_shared_times(history, workspace.sites.ids, is_pairwise, phenomenon.history.span)
    if _spans_lags(workspace, phenomenon):
        require_windows(training.snapshots, workspace.clock.slots, workspace.clock.step, kernel.span)
    if phenomenon.trend and not training.needs_kriging:
        message = "beside a history, a `trend` gives the means of the sites without one, and there are none"
        raise error(
            "unsupported", message, "Leave it out, or give one snapshot as a `survey`.", phenomenon.trend.span
        )
    transform = history_transform(word, phenomenon, training)
    return _learn_from(
        workspace, phenomenon, transformed_training(transform, phenomenon, training), transform
    )


def survey_model(workspace: Workspace, phenomenon: Phenomenon) -> SurveyModel:
    """Read a phenomenon's `survey`."""
    return SurveyModel(workspace, phenomenon, noise_variance(phenomenon) or 0.0)


def learn_from_earlier(
    workspace: Workspace, phenomenon: Phenomenon, whole: TrainingSet, transform: Transform
) -> LearnedPrior | None:
    """Learn again from the first two thirds of the history alone; None if they are too short."""
    if len(whole.snapshots) < _MIN_VALIDATED_SNAPSHOTS:
        return None
    earlier = whole.earliest(validation_cut(whole.snapshots))
    try:
        return _learn_from(workspace, phenomenon, earlier, transform)
    except CsdslError:  # The whole history could be learned from, so the fault is that this part is short.
        return None


def kernel_of(phenomenon: Phenomenon) -> Expr:
    """Return the kernel of a phenomenon that is known to have one."""
    assert phenomenon.kernel is not None
    return phenomenon.kernel


def noise_variance(phenomenon: Phenomenon) -> float | None:
    """Return the variance of a reading, if the phenomenon gives a `noise`."""
    return float(phenomenon.noise.value) ** 2 if isinstance(phenomenon.noise, Constant) else None


def fitted_temporal(phenomenon: Phenomenon, prior: LearnedPrior) -> Expr | None:
    """Return the phenomenon's `temporal` kernel with all its lengths."""
    temporal = phenomenon.temporal
    return temporal and filled(temporal, temporal_unknowns(temporal), prior.temporal_values)


def fitted_text(phenomenon: Phenomenon, prior: LearnedPrior) -> str | None:
    """Write the kernels with what was fitted or chosen filled in; None if nothing was."""
    kernel = kernel_of(phenomenon)
    chosen = prior.regularization
    if not (prior.spatial_values or prior.temporal_values or chosen):
        return prior.fitted_to_survey
    spatial = kernel_text(filled(kernel, spatial_unknowns(kernel), prior.spatial_values))
    in_time = fitted_temporal(phenomenon, prior)
    temporal = f"; temporal = {kernel_text(in_time)}" if in_time and prior.temporal_values else ""
    if chosen is None:
        return spatial + temporal
    if chosen.only_shrinks and is_sample_covariance(kernel):
        assert isinstance(kernel, Call)
        return f"{kernel.name}(shrink: {chosen.shrink:g}){temporal}"
    return f"{spatial}{temporal}  # validation chose {chosen}"


def _as_given(
    workspace: Workspace, phenomenon: Phenomenon, transform: Transform, given_mean: Floats | None
) -> LearnedPrior:
    """Build the prior of a phenomenon that has no data to learn from."""
    kernel = kernel_of(phenomenon)
    domain = SiteDomain(workspace)
    fit_spatial(domain, kernel, noise=0.0)  # It refuses a kernel that leaves out a number.
    covariance = domain.build(kernel)
    if given_mean is not None:
        return LearnedPrior(
            Mean(transformed_means(transform, phenomenon, given_mean)), covariance, transform=transform
        )
    has_noise = phenomenon.noise or any(
        pool.reading(phenomenon.name).noise for pool in workspace.spec.pools.values()
    )
    if has_noise and not transform.is_linear:
        message = f"what `noise` comes to under `{transform.name}` depends on the level, which is not known"
        raise error(
            "missing", message, "Give the phenomenon a `mean`, a `history` or a `survey`.", phenomenon.span
        )
    if not transform.is_linear:
        transform = replace(transform, floor=_LEAST_VALUE)
    if phenomenon.trend is None:
        return LearnedPrior(None, covariance, transform=transform)
    free = FreeTrend(read_trend(workspace, phenomenon.trend).matrix, covariance)
    return LearnedPrior(
        None, with_free_trend(covariance, free.covariates), transform=transform, free_trend=free
    )


def _learn_from(
    workspace: Workspace, phenomenon: Phenomenon, training: TrainingSet, transform: Transform
) -> LearnedPrior:
    """Learn from a history that is on the scale of the `transform`."""
    kernel = kernel_of(phenomenon)
    domain = SiteDomain(workspace, training)
    if _spans_lags(workspace, phenomenon):
        assert isinstance(kernel, Call)
        return replace(_learn_lags(domain, kernel), transform=transform)
    noise = (noise_variance(phenomenon) or 0.0) * transform.noise_factor
    values = fit_spatial(domain, kernel, noise)
    covariance = domain.build(filled(kernel, spatial_unknowns(kernel), values))
    covariates = None
    if phenomenon.trend:
        trend = read_trend(workspace, phenomenon.trend)
        trend.require_estimable(training.stations, "the stations")
        covariates = trend.matrix
    mean, kriged = fit_mean(workspace.sites, training, domain.fits, covariates)
    if kriged:
        covariance = kriged.added_to(covariance)
    chosen = _last_validated(domain.fits)
    prior = LearnedPrior(mean, covariance, training, values, regularization=chosen, transform=transform)
    if phenomenon.temporal and temporal_unknowns(phenomenon.temporal):
        assert workspace.clock.step is not None
        lengths = fit_temporal(phenomenon.temporal, training, mean, workspace.clock.step, noise)
        return replace(prior, temporal_values=lengths)
    return prior


def _learn_lags(domain: SiteDomain, call: Call) -> LearnedPrior:
    training = domain.training_for(call)
    sites = domain.workspace.sites
    fit = fit_empirical(sites, training, shrink_of(call), call.span, may_pull=False)
    mean = fit_mean(sites, training, [fit]).mean
    lagged = LaggedCovariance(training.snapshots, fit)
    return LearnedPrior(mean, lagged, training, regularization=_last_validated([fit]))


def _spans_lags(workspace: Workspace, phenomenon: Phenomenon) -> bool:
    """Tell whether the history itself gives the covariance between slots, in place of a `temporal` kernel."""
    needs_lags = bool(workspace.clock.step) and phenomenon.temporal is None
    is_fused = len(phenomenon.histories) > 1
    return needs_lags and not is_fused and is_sample_covariance(kernel_of(phenomenon))


def _last_validated(fits: list[EmpiricalFit]) -> Regularization | None:
    return next((fit.regularization for fit in reversed(fits) if fit.is_validated), None)


def _shared_calls(kernel: Expr | None) -> tuple[int, ...]:
    """Number the calls so that the uses of one `let` are alike. They share their fitted numbers."""
    calls = list(kernel_calls(kernel))
    return tuple(map(calls.index, calls))
