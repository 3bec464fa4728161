"""Choosing how variance reduction is searched: exactly, or by a stand-in where exact steps would be dear."""

import numpy as np

from csdsl.compiler.objective import ObjectiveContext
from csdsl.compiler.phenomena.field import Field
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.filtered_reduction import FilteredReduction
from csdsl.core.objectives.gaussian.overlaps import PairOverlaps, SearchedByOverlaps
from csdsl.core.objectives.gaussian.steady import SearchedAsStatic, static_stand_in
from csdsl.core.objectives.gaussian.variance_reach import VarianceReach
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.objectives.reach import SearchedByReach
from csdsl.runtime import thresholds
from csdsl.runtime.arrays import Floats

# The static stand-in leaves out readings from before the first slot, if they can explain no more than this share,
# or if there is no other way.
_MOST_IGNORED_SHARE = 0.2
_MODEST_TARGET = 0.5  # of the variance


def variance_objective(
    context: ObjectiveContext, field: Field, outcomes: Outcomes, demand: Floats, max_value: float
) -> ExpectedUtility:
    """Return the expected variance reduction, with the quickest search that suits it."""
    if objective := _after_known_readings(context, field, outcomes, demand, max_value):
        return objective
    utility = VarianceReduction(
        outcomes, field.posterior, demand, field.known, field.lag_one_correlation, max_value
    )
    utility.nugget = field.process.learned.nugget
    if context.is_drive_by:
        return SearchedByReach(utility, VarianceReach(utility))
    if _has_dear_slots(utility):
        if not utility.has_logged_readings and (stand_in := static_stand_in(utility, outcomes)):
            return SearchedAsStatic(utility, stand_in)
        if overlaps := PairOverlaps.of(utility, _probes_to_allow_for(context, demand)):
            return SearchedByOverlaps(utility, overlaps)
    if outcomes.has_moving_bundles and utility.step_cost > thresholds.REACH_STEP_COST:
        return SearchedByReach(utility, VarianceReach(utility))
    return ExpectedUtility(utility)


def _after_known_readings(
    context: ObjectiveContext, field: Field, outcomes: Outcomes, demand: Floats, max_value: float
) -> ExpectedUtility | None:
    """Return the objective for many slots of a Markov field with known readings, if a stand-in applies."""
    correlation = field.lag_one_correlation
    if correlation is None or len(demand) < thresholds.FILTERED_SLOTS or context.is_drive_by:
        return None
    if not (field.has_earlier_readings or field.has_readings_inside or len(outcomes.installed_outcomes)):
        return None
    utility = FilteredReduction(outcomes, field.posterior, demand, field.known, correlation, max_value)
    utility.nugget = field.process.learned.nugget
    utility.n_districts = context.n_districts
    # Around readings that are logged inside the slots, the exact search gains a few percent more.
    if not _has_dear_slots(utility.plain) or (field.has_readings_inside and utility.can_condition):
        return None
    if _can_ignore_logs(field, demand, utility) and (stand_in := static_stand_in(utility.plain, outcomes)):
        return SearchedAsStatic(utility, stand_in)
    if overlaps := PairOverlaps.of(utility.plain, _probes_to_allow_for(context, demand), utility):
        return SearchedByOverlaps(utility, overlaps)
    return None


def _can_ignore_logs(field: Field, demand: Floats, utility: FilteredReduction) -> bool:
    """Tell whether the static stand-in will do, though it knows of no logged reading."""
    if field.has_readings_inside:
        return False
    if not field.has_earlier_readings or not utility.can_condition:
        return True
    assert field.lag_one_correlation is not None
    # Earlier readings explain at most the share c^(2t) of slot t.
    shares = field.lag_one_correlation ** (2 * np.arange(len(demand)))
    return bool(np.average(shares, weights=demand.sum(axis=1)) <= _MOST_IGNORED_SHARE)


def _probes_to_allow_for(context: ObjectiveContext, demand: Floats) -> int:
    """Return the probes by which to judge if a plan may saturate. Under a modest target it cannot, however many fit."""
    goal = context.cache.spec.goal
    has_modest_target = goal is not None and goal.target is not None and goal.target <= _MODEST_TARGET
    return 0 if has_modest_target and len(demand) >= thresholds.FILTERED_SLOTS else context.max_probes


def _has_dear_slots(utility: VarianceReduction) -> bool:
    """Tell whether exact steps are too dear. They are kept under a proof, since a stand-in forfeits its guarantee."""
    is_dear = utility.has_time and utility.step_cost > thresholds.STAND_IN_STEP_COST
    return is_dear and not utility.submodularity_proof()
