"""Tightening the nearest-landing bound: guess the best fractional plan on a few targets, and then bound them all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from csdsl.core.linalg.covariance import Covariance
from csdsl.core.linalg.points import PointIndex
from csdsl.core.objectives.gaussian.nearest_landing.fields import trial_fields
from csdsl.core.objectives.gaussian.nearest_landing.floors import VarianceFloor, variance_floor
from csdsl.core.objectives.gaussian.nearest_landing.tangents import FloorBlock
from csdsl.core.objectives.gaussian.nearest_landing.view import Guess, LandingView
from csdsl.core.objectives.gaussian.views import SlotView
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Effort, LinearBound, Relaxation, Selection
from csdsl.runtime.arrays import Bools, Floats, Ints, chunks
from csdsl.runtime.progress import advance
from csdsl.runtime.threads import thread_map

# These keep rounding from breaking the bound. They limit the ratio of a reading's variance to its noise.
_MAX_SIGNAL = 1e4
_MAX_SINGLE_PRECISION_SIGNAL = 200
_DOUBLE_PRECISION_POINTS = 100  # Up to so many, single precision would save no time.
_ROUNDING_MARGINS = {np.float32: 2e-4, np.float64: 1e-6}  # as shares of the variance

# These affect only how tight it is.
_PLAN_SHARE = 0.35  # of the first guess; the rest is spread evenly
_GUESS_STEP = 0.4  # the share of the way to the relaxed optimum that each round moves the guess
_MOMENTUM = 0.4  # the power of a step's growth that the next step repeats
_GROWTH_RANGE = (0.3, 3)
_LEAST_FRACTION = 1e-3  # A multiplicative step could never raise a fraction of 0.
_AVERAGED_SHARE = 0.4  # of the climb's tangents, the last
_BLOCK_TARGETS = 32

_MAX_ENTRIES = 1.5e8  # of a view's covariance, and of all targets' rates
# In array entries: the work for each target, and then for each of its strata and each point, probe or chance.
_WORK_PER_TARGET = 3.5e5
_WORK_PER_POINT = 1.5
_WORK_PER_PROBE = 2.5
_WORK_PER_CHANCE = 0.15
_WORK_PER_PRODUCT = 0.015
_WORK_PER_KERNEL_ENTRY = 20
_WORK_PER_RATE = 0.5  # in each step of a climb


class Detail(NamedTuple):
    """How finely the bound is worked out."""

    max_points: int  # m
    n_steps: int  # between levels
    n_rounds: int  # of improving the guess
    round_targets: int  # for each view
    n_climbs: int


# The first that the effort allows is taken. By default, only the last is tried.
_DETAILS = (
    Detail(max_points=160, n_steps=14, n_rounds=3, round_targets=120, n_climbs=100),
    Detail(max_points=90, n_steps=10, n_rounds=3, round_targets=80, n_climbs=80),
    Detail(max_points=50, n_steps=8, n_rounds=2, round_targets=60, n_climbs=50),
    Detail(max_points=36, n_steps=6, n_rounds=1, round_targets=40, n_climbs=24),
)


def applies_to(outcomes: Outcomes, index: PointIndex, prior: Covariance) -> bool:
    """Return whether each probe gives one reading, and the points and their noise are within the bound's limits."""
    if outcomes.readings.shape[1] > 1 or not outcomes.chance.nnz:
        return False
    is_landed_on = np.zeros(len(outcomes), bool)
    is_landed_on[outcomes.chance.indices] = True
    n_read = len(np.unique(outcomes.readings[is_landed_on]))
    is_noisy = prior.diagonal().max() <= _MAX_SIGNAL * outcomes.noise[is_landed_on].min()
    return bool(is_noisy and n_read * (n_read + index.n_sites) <= _MAX_ENTRIES)


def nearest_landing_bound(
    slot_views: Sequence[SlotView],
    outcomes: Outcomes,
    index: PointIndex,
    plan: Selection,
    relaxation: Relaxation,
    effort: Effort,
) -> LinearBound | None:
    """Return a bound on the weighted variance that probes remove from these views, if the effort allows one.

    By default it is tried only where every probe of the plan lands by chance. It overrates fixed sensors.
    """
    if not effort.is_thorough and outcomes.certain[list(plan)].any():
        return None
    if sum(np.count_nonzero(view.demand) for view in slot_views) * _WORK_PER_TARGET > effort.work:
        return None
    views = [LandingView.of(view, outcomes, index) for view in slot_views]
    views = [view for view in views if len(view.rows)]
    details = _DETAILS if effort.is_thorough else _DETAILS[-1:]
    detail = next((detail for detail in details if _is_affordable(views, detail, effort.work)), None)
    return _bound(views, outcomes, plan, relaxation, detail) if views and detail else None


def _is_affordable(views: Sequence[LandingView], detail: Detail, max_work: float) -> bool:
    n_rates = sum(_n_rates(view, detail) for view in views)
    work = sum(_floors_work(view, detail) for view in views) + _WORK_PER_RATE * n_rates * detail.n_climbs
    return work <= max_work and n_rates <= _MAX_ENTRIES


def _n_rates(view: LandingView, detail: Detail) -> float:
    """Return about how many numbers the floors of all the view's targets hold."""
    n_near = min(len(view.rows), detail.max_points * view.chance.nnz / view.n_read)
    return len(view.targets) * (len(view.rows) + n_near * (detail.n_steps + 1))


def _floors_work(view: LandingView, detail: Detail) -> float:
    """Return the work of a view's guesses and floors, over all rounds."""
    m = min(detail.max_points, view.n_read)
    fields = view.n_read * (_WORK_PER_POINT + _WORK_PER_PRODUCT * m)
    losses = min(view.chance.nnz * _WORK_PER_CHANCE, len(view.rows) * view.n_read * _WORK_PER_PRODUCT)
    per_target = _WORK_PER_TARGET + m * (fields + losses + _WORK_PER_PROBE * len(view.rows))
    n_targets = len(view.targets) + detail.n_rounds * min(detail.round_targets, len(view.targets))
    per_guess = len(view.points) * view.n_read * (_WORK_PER_KERNEL_ENTRY + _WORK_PER_PRODUCT * view.n_read)
    return n_targets * per_target + (detail.n_rounds + 1) * per_guess


def _bound(
    views: Sequence[LandingView], outcomes: Outcomes, plan: Selection, relaxation: Relaxation, detail: Detail
) -> LinearBound:
    n_candidates = outcomes.n_candidates
    is_calm = max(view.largest_signal for view in views) <= _MAX_SINGLE_PRECISION_SIGNAL
    is_large = max(view.n_read for view in views) > _DOUBLE_PRECISION_POINTS
    dtype = np.float32 if is_calm and is_large else np.float64

    in_plan = np.ones(outcomes.chance.shape[0])
    in_plan[:n_candidates] = np.bincount(np.array(plan, int), minlength=n_candidates)
    # A fraction of a fixed sensor is far from any real plan, and would mislead the fields.
    is_guessed = ~outcomes.certain | (in_plan > 0)
    even = _with_installed(relaxation.balance(is_guessed[:n_candidates].astype(float)), outcomes)
    fractions = (_PLAN_SHARE * in_plan + (1 - _PLAN_SHARE) * even) * is_guessed
    for number in range(detail.n_rounds):
        advance("certifying", number, detail.n_rounds)
        blocks = [block for view in views for block in _floors(view, fractions, dtype, detail, number)]
        _, _, best = _climb(blocks, fractions, is_guessed, outcomes, relaxation, detail.n_climbs // 2, dtype)
        fractions += _GUESS_STEP * (best * is_guessed - fractions)

    blocks = [block for view in views for block in _floors(view, fractions, dtype, detail, None)]
    left, weights, _ = _climb(blocks, fractions, True, outcomes, relaxation, detail.n_climbs, dtype)
    total = sum(float(view.demand @ view.variances[view.targets]) for view in views)
    constant = total * (1 + _ROUNDING_MARGINS[dtype]) - left + weights[n_candidates:].sum()
    return LinearBound(constant, weights[:n_candidates], "nearest landing")


def _floors(
    view: LandingView, fractions: Floats, dtype: type[np.floating], detail: Detail, round_number: int | None
) -> list[FloorBlock]:
    """Return the floors of all the view's targets or, in a round of guessing, of a sample that stands for them."""
    guess = Guess(view, fractions, dtype)
    targets, demand = view.targets, view.demand
    if round_number is not None:
        targets, demand = _sampled_targets(view, detail.round_targets, round_number)

    def floor_of(target: int) -> VarianceFloor:
        return variance_floor(guess, trial_fields(guess, target, detail.max_points), detail.n_steps)

    def block_of(chunk: slice) -> FloorBlock:
        floors = [floor_of(target) for target in targets[chunk].tolist()]
        return FloorBlock(floors, demand[chunk], view.rows, guess.fractions)

    return thread_map(block_of, chunks(len(targets), 1, _BLOCK_TARGETS), "certifying")


def _sampled_targets(view: LandingView, count: int, seed: int) -> tuple[Ints, Floats]:
    """Return a systematic sample by weighted variance, with the demand under which it stands for all targets."""
    if len(view.targets) <= count:
        return view.targets, view.demand
    masses = view.demand * view.variances[view.targets]
    step = masses.sum() / count
    levels = (np.arange(count) + np.random.default_rng(seed).random()) * step
    drawn, repeats = np.unique(
        np.searchsorted(np.cumsum(masses)[:-1], levels, side="right"), return_counts=True
    )
    return view.targets[drawn], view.demand[drawn] * repeats * step / np.maximum(masses[drawn], 1e-300)


def _climb(
    blocks: list[FloorBlock],
    fractions: Floats,
    is_free: Bools | bool,
    outcomes: Outcomes,
    relaxation: Relaxation,
    n_steps: int,
    dtype: type[np.floating],
) -> tuple[float, Floats, Floats]:
    """Take multiplicative steps towards the fractional plan with the least floors.

    Return the mean of the last tangents, as a constant and weights, and the fractions that were reached.
    """
    n_candidates = outcomes.n_candidates
    fractions = fractions + _LEAST_FRACTION
    n_averaged = max(1, int(_AVERAGED_SHARE * n_steps))
    growth = np.ones(len(fractions))
    mean_constant = 0.0
    mean_weights = np.zeros(len(fractions))
    for steps_left in reversed(range(n_steps)):
        advance("certifying", n_steps - steps_left, n_steps)
        weights = np.zeros(len(fractions))
        constant = sum(block.tangent(fractions, weights, dtype) for block in blocks)
        if steps_left < n_averaged:
            mean_constant += constant / n_averaged
            mean_weights += weights / n_averaged
        masses = fractions * is_free * weights * growth**_MOMENTUM
        moved = _with_installed(relaxation.balance(masses[:n_candidates]), outcomes)
        growth = np.clip(moved / np.maximum(fractions, 1e-300), *_GROWTH_RANGE)
        fractions = moved
    return mean_constant, mean_weights, fractions


def _with_installed(fractions: Floats, outcomes: Outcomes) -> Floats:
    return np.append(fractions, np.ones(len(outcomes.installed_rows)))
