"""The builders of the objectives on a Gaussian phenomenon."""

from dataclasses import replace

import numpy as np

from csdsl.compiler.builtins.objectives.stand_ins import variance_objective
from csdsl.compiler.objective import ObjectiveContext, ObjectiveTerm, PredictionTask, Remainder
from csdsl.compiler.phenomena.field import Field
from csdsl.compiler.phenomena.prior import FreeTrend
from csdsl.core.gp.free_trend import variance_about_trend
from csdsl.core.linalg.algebra import MAX_DENSE_POINTS, require_room
from csdsl.core.linalg.conditioning import NOISE_FLOOR
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.information import InformationGain, MutualInformation
from csdsl.core.objectives.gaussian.steady import steady_sites
from csdsl.core.objectives.gaussian.steady_information import SteadyInformation
from csdsl.core.objectives.gaussian.worst_deviation import WorstDeviation
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Selection
from csdsl.diagnostics import Span, error
from csdsl.language.ir import Call
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats

# Mutual information is finite without noise, but it is computed as the difference of two terms that are not.
# So its readings get at least this share of their point's prior variance as noise.
_LEAST_NOISE_SHARE = 2e-7
_FLOOR_LEEWAY = 0.999  # a noise that is given as the floor itself must pass, however it rounds
_LEAST_VARIANCE_SHARE = 1e-9  # Less than this share of the field's variance is rounding.
_UNBOUNDED_SHARE = 100  # A plan that leaves so many times the variance has left a part of the trend unknown.
_MOST_JUDGED_READINGS = 3_000  # of a plan whose misclassified share is worked out


def variance_reduction(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `variance_reduction(phenomenon, demand:)`."""
    field = context.field(call)
    demand = context.demand(call)
    term = _variance_term(context, call, field, demand)
    learned = field.process.learned
    if not learned.is_surveyed and learned.free_trend is None:
        return term
    whole = _mean_variance(field, demand) / term.objective.max_value

    def variance_after(plan: Selection, value: float) -> float | None:
        share_left = 1 + term.offset - value
        return None if share_left > _UNBOUNDED_SHARE else whole * share_left

    return replace(term, remainder=Remainder("mean variance", variance_after))


def exceedance(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `exceedance(phenomenon, limit:, demand:)`: variance reduction, weighted by the doubt that there is now."""
    from csdsl.compiler.phenomena.prediction import posterior_moments
    from csdsl.core.objectives.gaussian.exceedance import doubt_weights, misclassified

    field = context.cache.estimating_field(context.field(call).name)
    _refuse_free_trend(field, call)
    demand = context.demand(call)
    now = posterior_moments(context.cache.workspace, field, field.readings)
    limit = field.process.learned.transform.threshold(call.number("limit"))
    weights = doubt_weights(now, limit, demand.ravel()).reshape(demand.shape)
    term = _variance_term(context, call, field, weights)
    assert term.prediction is not None
    outcomes = term.prediction.outcomes

    def misclassified_after(plan: Selection, value: float) -> float | None:
        readings = outcomes.sure_readings(plan)
        if readings is None or len(readings[0]) > _MOST_JUDGED_READINGS:
            return None
        shares = field.variance_shares_left(*readings)
        return float(demand.ravel() @ misclassified(now, limit, now.variance * shares))

    return replace(term, remainder=Remainder("misclassified", misclassified_after))


def worst_sd(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `worst_sd(phenomenon, demand:)`."""
    field = context.field(call)
    _refuse_free_trend(field, call)
    outcomes = context.readings_of(field)
    if context.cache.workspace.clock.slots > 1 or not outcomes.certain.all():
        message = "`worst_sd` needs one slot, and sensors that are sure to read where they are"
        hint = "With slots, or sensors that move or fail, use `worst(variance_reduction(f) per district)`."
        raise error("unsupported", message, hint, call.span)
    goal = context.cache.spec.goal
    limit = goal.target if goal and goal.objective is call else None
    targets = np.flatnonzero(context.demand(call))
    utility = WorstDeviation(
        outcomes, field.posterior, targets, field.known, field.process.learned.nugget, limit
    )
    objective = ExpectedUtility(utility)
    objective.is_steered = limit is None  # Under a limit, the stand-in reaches it just when the plan does.
    return ObjectiveTerm(objective, call, baseline=utility.max_value)


def _variance_term(context: ObjectiveContext, call: Call, field: Field, demand: Floats) -> ObjectiveTerm:
    """Build the share of the variance that is removed, where the whole is what a user would call the variance."""
    outcomes = context.readings_of(field)
    learned = field.process.learned
    max_value = 1.0
    if learned.free_trend:
        about_trend = _variance_about_trend(learned.free_trend, demand, outcomes, call)
        max_value = _mean_variance(field, demand) / about_trend
    elif learned.nugget:
        max_value = 1 - learned.nugget / (_mean_variance(field, demand) + learned.nugget)
    objective = variance_objective(context, field, outcomes, demand, max_value)
    task = PredictionTask(field, demand, outcomes)
    return ObjectiveTerm(objective, call, prediction=task, offset=max(max_value - 1, 0))


def _mean_variance(field: Field, demand: Floats) -> float:
    return float(demand.ravel() @ field.prior.diagonal())


def _variance_about_trend(free: FreeTrend, demand: Floats, outcomes: Outcomes, call: Call) -> float:
    if not outcomes.certain.all():
        message = "sensors that move or fail may leave a `trend` unknown, and its variance then has no limit"
        raise error("unsupported", message, "Give the phenomenon a `survey` or a `mean`.", call.span)
    require_room(free.kernel.size**2, "a `trend` with no data", "Use fewer sites.", call.span)
    variance = variance_about_trend(free.kernel, free.covariates, demand.ravel())
    if variance <= _LEAST_VARIANCE_SHARE * free.kernel.diagonal().max():
        message = "the trend has as many terms as there are sites with demand"
        raise error("bad-value", message, "Use fewer covariates.", call.span)
    return variance


def _refuse_free_trend(field: Field, call: Call) -> None:
    if field.process.learned.free_trend:
        message = f"`{call.name}` has no meaning while nothing is known of the `trend`"
        raise error(
            "unsupported", message, "Give the phenomenon a `survey`, or use `variance_reduction`.", call.span
        )


def information_gain(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `information_gain(phenomenon)`."""
    field = context.field(call)
    _refuse_free_trend(field, call)
    outcomes = context.readings_of(field)
    _require_noise(field, outcomes, call.span)
    n_sites = len(context.cache.workspace.sites)
    has_logs = field.has_earlier_readings or field.has_readings_inside
    sites = None if has_logs else steady_sites(outcomes, field.prior)
    utility: SteadyInformation | InformationGain
    if sites is not None and outcomes.readings.shape[1] >= thresholds.FILTERED_SLOTS:
        utility = SteadyInformation(outcomes, sites, field.prior, context.max_probes)
    else:
        utility = InformationGain(outcomes, field.posterior, n_sites, field.known, context.max_probes)
    utility.nugget = field.process.learned.nugget
    return ObjectiveTerm(ExpectedUtility(utility), call)


def mutual_information(context: ObjectiveContext, call: Call) -> ObjectiveTerm:
    """Build `mutual_information(phenomenon)`."""
    field = context.field(call)
    _require_invertible_size(field, call.span)
    _refuse_free_trend(field, call)
    outcomes = context.readings_of(field)
    least_noise = _LEAST_NOISE_SHARE * field.prior.diagonal()
    outcomes = replace(outcomes, noise=np.maximum(outcomes.noise, least_noise[outcomes.readings[:, 0]]))
    known_points, known_noise = field.known
    known = known_points, np.maximum(known_noise, least_noise[known_points])
    n_sites = len(context.cache.workspace.sites)
    try:
        utility = MutualInformation(outcomes, field.posterior, n_sites, known, context.max_probes)
    except np.linalg.LinAlgError:
        message = (
            "under this kernel some sites determine others, so their mutual information has no useful limit"
        )
        raise error("bad-value", message, "Add `white(sd: ...)` to the kernel.", call.span) from None
    utility.nugget = field.process.learned.nugget
    return ObjectiveTerm(ExpectedUtility(utility), call)


def _require_noise(field: Field, outcomes: Outcomes, span: Span) -> None:
    """Refuse a reading, possible or logged, whose noise is below the floor that conditioning puts on it."""
    possible = np.append(outcomes.chance.indices, outcomes.installed_outcomes)
    known_points, known_noise = field.known
    points = np.append(outcomes.readings[possible, 0], known_points).astype(int)
    noise = np.append(outcomes.noise[possible], known_noise)
    floors = NOISE_FLOOR * field.prior.diagonal()[points]
    if not (noise > _FLOOR_LEEWAY * floors).all():
        message = "a reading without noise gives infinitely many bits, and with almost none, rounding decides"
        hint = f"Give the phenomenon, or every pool, a `noise` of at least {NOISE_FLOOR**0.5:g} of the field's sd."
        raise error("bad-value", message, hint, span)


def _require_invertible_size(field: Field, span: Span) -> None:
    """Refuse a covariance too large to invert. A prior is inverted by its factors in space and in time."""
    n_rows = field.prior.spatial_factor().size
    if field.has_earlier_readings:
        n_rows = max(n_rows, field.posterior.size)
    if n_rows > MAX_DENSE_POINTS:
        message = (
            f"`mutual_information` inverts the whole covariance, which may have {MAX_DENSE_POINTS:,} rows"
        )
        raise error("too-large", message, "Use fewer sites, or `information_gain`.", span)
