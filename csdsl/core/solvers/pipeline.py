"""The stages of solving: search, polish, evaluate, certify."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from time import perf_counter
from typing import Literal, NamedTuple

import numpy as np

from csdsl.core.goals import Cover, Incumbent
from csdsl.core.problem import (
    Objective,
    Problem,
    Relaxation,
    Sampling,
    Selection,
    Stream,
    ValueInterval,
)
from csdsl.core.solvers.certificate import UpperBound, certify
from csdsl.core.solvers.effort import certificate_effort
from csdsl.core.solvers.exact.branch_and_bound import solve_exactly
from csdsl.core.solvers.exact.enumeration import Enumerated, enumerate_plans
from csdsl.core.solvers.greedy.search import Search, SearchPasses
from csdsl.core.solvers.polish.rounding import relax_and_round
from csdsl.core.solvers.polish.stages import improve_by_swaps, improve_by_walk, improve_packing
from csdsl.core.solvers.random_plans import random_plan
from csdsl.core.solvers.sample_size import value_sampling
from csdsl.runtime import thresholds

_STAGES = ("search", "polish", "evaluate", "certify")
_TARGET_ATTEMPTS = 5  # at a target on sampled values
# A plan for a target is valued on all scenarios, unless that takes so many times the usual work.
_TARGET_WORK = 10
_TARGET_TOLERANCE = 0.25  # Its interval may then be this share of epsilon wide.
_FIRST_LOOK_SHARE = 0.8  # of an attempt's delta
_SECOND_LOOK_EPSILON = 1 / 3  # as a share of the first
_AIM_GROWTH = 0.5  # Each miss after the first adds this share more of its shortfall and its interval.
# A plan that clears its target is tried again with a lower aim, if that is lower by this share of a mean probe's gain.
_SPARE_SHARE = 0.1
_THOROUGH_ENUMERATION = 15  # times the usual work
_WORK_PER_NODE = 2e5  # the array entries of enumeration that take as long as a node of branch and bound
_BOUND_TOLERANCE = 1e-7  # a bound may lie below the plan's own level by this share through rounding


@dataclass(frozen=True)
class SolverConfig:
    """How to solve a problem."""

    solver: str  # "random", "exact", or the name of a greedy solver; all of those run what `passes` calls for
    search: Sampling  # the scenarios on which the plan is chosen
    passes: SearchPasses
    factor: float | None  # a guarantee that a plan chosen on stratified scenarios must be shown to keep
    epsilon: float  # the error of the reported value, as a share of the range
    delta: float  # the probability of a larger error
    polish: bool
    certify: bool | Literal["auto"]
    nodes: int  # the most that the exact solver may search

    @property
    def may_improve(self) -> bool:
        """Whether the plan may be other than the one that the search found."""
        return self.solver == "exact" or (self.polish and self.solver != "random")


@dataclass
class Stopwatch:
    """The seconds spent in each stage. Use it as `with watch("search"): ...`."""

    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + perf_counter() - start


@dataclass(frozen=True)
class SolverResult:
    """A plan, its value on fresh scenarios, a bound on the best plan, and the seconds of each stage."""

    plan: Selection
    value: ValueInterval
    upper_bound: UpperBound | None
    seconds: dict[str, float]


class ChosenPlans(NamedTuple):
    """The plan before and after polish, and the best of all if the problem is small enough to tell."""

    unpolished: Selection
    polished: Selection
    enumerated: Enumerated | None = None


class _Valued(NamedTuple):
    plan: Selection
    value: ValueInterval
    enumerated: Enumerated | None


def solve(problem: Problem, relaxation: Relaxation, config: SolverConfig) -> SolverResult:
    """Run every stage. The constraints must allow some plan; the plan returned may still miss a target."""
    watch = Stopwatch(dict.fromkeys(_STAGES, 0.0))
    is_value_unsure = problem.objective.n_sampled_means > 0 or problem.objective.is_steered
    if isinstance(problem.goal, Cover) and is_value_unsure and config.solver not in ("random", "exact"):
        plan, value, enumerated = _reach_sampled_target(problem, problem.goal.target, config, watch)
    else:
        plan, value, enumerated = _choose_and_evaluate(problem, config, watch)
    if enumerated:
        bound = UpperBound(enumerated.level, "enumeration", is_attained=set(plan) == set(enumerated.plan))
        wants_bound = config.certify or config.solver == "exact"
        return SolverResult(plan, value, bound if wants_bound else None, watch.seconds)

    improved, program_bound = _improve_by_program(problem, plan, value, config, watch)
    if improved != plan:
        plan = improved
        value = evaluate(problem.objective, plan, config)

    found = problem.incumbent(plan, value.low)
    bounds = [program_bound] if program_bound else []
    if config.certify:
        with watch("certify"):
            effort = certificate_effort(
                problem.objective,
                config.search,
                len(plan),
                value.samples,
                config.delta,
                config.certify is True,
            )
            bound = certify(problem, found, relaxation, effort)
            # Where a program has run, more effort would only run the same one.
            bounds.append(replace(bound, is_rough=False) if program_bound else bound)
    return SolverResult(plan, value, _least_sound_bound(problem, found, bounds), watch.seconds)


def choose(problem: Problem, config: SolverConfig, watch: Stopwatch) -> ChosenPlans:
    """Search and polish, with no valuing on fresh scenarios and no certificate but that of enumeration."""
    if config.solver == "random":
        with watch("search"):
            plan = random_plan(problem.feasible_set, config.search.seed)
        return ChosenPlans(plan, plan, _enumerate_if_small(problem, plan, config, watch))
    with watch("search"):
        search = Search(problem, config.search, config.passes)
        unpolished = plan = search.run().plan
    if config.polish:
        with watch("polish"):
            packed = improve_packing(search, plan)
            plan = packed or improve_by_swaps(search, plan)
    enumerated = _enumerate_if_small(problem, plan, config, watch)
    # A search that rotates its sensors means to prefer other plans than the model's value does.
    if enumerated and config.may_improve and config.passes.rotation is None:
        return ChosenPlans(unpolished, enumerated.plan, enumerated)
    if config.polish and not packed:
        with watch("polish"):
            plan = improve_by_walk(search, plan)
    if config.factor is not None:
        with watch("search"):
            plan = _keep_factor(problem, plan, config, config.factor)
    return ChosenPlans(unpolished, plan, enumerated)


def evaluate(
    objective: Objective,
    plan: Selection,
    config: SolverConfig,
    stream: int = Stream.VALUE,
    delta_share: float = 1,
    is_for_target: bool = False,
) -> ValueInterval:
    """Return a plan's value on fresh scenarios. The interval fails with probability delta_share * delta."""
    sampling = value_sampling(
        objective, config.epsilon, delta_share * config.delta, config.search.seed, stream
    )
    # A wider interval would loosen a thorough certificate.
    if config.certify is True:
        return objective.value(plan, sampling)
    tolerance = config.epsilon
    if is_for_target:
        # The narrower the interval, the less a plan must buy beyond its target, so that is worth far more work.
        work = sampling.count * objective.value_work(len(plan), 1)
        is_dear = work > _TARGET_WORK * thresholds.VALUE_WORK
        tolerance = _TARGET_TOLERANCE * config.epsilon if is_dear else 0.0
    return objective.value(plan, replace(sampling, tolerance=tolerance))


def _choose_and_evaluate(problem: Problem, config: SolverConfig, watch: Stopwatch) -> _Valued:
    unpolished, plan, enumerated = choose(problem, config, watch)
    with watch("evaluate"):
        value = evaluate(problem.objective, plan, config)
        if plan != unpolished and not problem.objective.n_sampled_means and not config.search.precise:
            # Polish may have followed approximate gains, so the exact values have the last word.
            value_before = evaluate(problem.objective, unpolished, config)
            before = problem.incumbent(unpolished, value_before.low)
            if problem.better(before, problem.incumbent(plan, value.low)):
                return _Valued(unpolished, value_before, enumerated)
    return _Valued(plan, value, enumerated)


def _keep_factor(problem: Problem, plan: Selection, config: SolverConfig, factor: float) -> Selection:
    """Return `plan` if it keeps the factor on independent scenarios, and otherwise greedy's plan for those.

    The guarantee covers any plan that keeps the factor on an independent sample, however it was found. The
    online bound on that sample's optimum usually shows this, and saves the second search.
    """
    feasible_set = problem.feasible_set
    sampling = replace(config.search, stream=Stream.PROOF, stratified=False)
    state = problem.objective.state_at(plan, sampling)
    gains = np.maximum(state.gains(np.flatnonzero(feasible_set.usable)), 0)
    largest_gains = np.sort(gains)[::-1][: feasible_set.max_size]
    online_bound = min(problem.max_value, state.value + largest_gains.sum())
    if state.value >= factor * online_bound:
        return plan
    reference = Search(problem, sampling, replace(config.passes, rotation=None)).run()
    return plan if state.value >= reference.value else reference.plan


def _reach_sampled_target(problem: Problem, target: float, config: SolverConfig, watch: Stopwatch) -> _Valued:
    """Return the cheapest plan found whose interval clears the target, or else the last that was tried.

    The search's own value of a plan differs from the low end of its interval, so each attempt corrects the aim by
    that difference. Attempt i is judged on scenarios of its own with delta / 2^i, so that all attempts together
    fail with probability below delta.
    """
    aim = target
    tried: list[_Valued] = []
    for attempt in range(1, _TARGET_ATTEMPTS + 1):
        _, plan, enumerated = choose(replace(problem, goal=Cover(aim)), config, watch)
        with watch("evaluate"):
            stream = Stream.VALUE + attempt
            value = _value_against(target, problem.objective, plan, config, stream, 0.5**attempt)
            search_value = Search(problem, config.search, config.passes).state_at(plan).value
        tried.append(_Valued(plan, value, enumerated))
        shortfall = target - value.low
        is_first_sure = problem.reaches_target(tried[0].value.low)
        if attempt == 1 and is_first_sure:
            # A search that underrates its plans may have bought more than is needed.
            aim = search_value + shortfall
            if enumerated or target - aim <= _SPARE_SHARE * target / max(len(plan), 1):
                break
        elif is_first_sure or problem.reaches_target(value.low):
            break
        else:
            # After each miss the aim rises further, in case the search's values are rough.
            growth = _AIM_GROWTH * (attempt - 1) * (value.estimate - value.low + shortfall)
            claimed = value.estimate if enumerated and config.may_improve else search_value
            aim = max(aim, claimed + shortfall) + growth
    sure = [each for each in tried if problem.reaches_target(each.value.low)]
    cheapest = min(sure, key=lambda each: problem.feasible_set.cost(each.plan), default=tried[-1])
    return cheapest._replace(enumerated=tried[0].enumerated)  # Only the first was for the target itself.


def _value_against(
    target: float,
    objective: Objective,
    plan: Selection,
    config: SolverConfig,
    stream: int,
    delta_share: float,
) -> ValueInterval:
    """Value a plan for a target. After a narrow miss, take a second look on more scenarios, if they are cheap.

    The two looks split the share of delta, so that either interval may be reported.
    """
    value = evaluate(objective, plan, config, stream, _FIRST_LOOK_SHARE * delta_share, is_for_target=True)
    narrowed_low = value.estimate - (value.estimate - value.low) * _SECOND_LOOK_EPSILON
    work = value.samples * objective.value_work(len(plan), 1) / _SECOND_LOOK_EPSILON**2
    if not value.low < target <= narrowed_low or work > _TARGET_WORK * thresholds.VALUE_WORK:
        return value
    closer = replace(config, epsilon=_SECOND_LOOK_EPSILON * config.epsilon)
    share = (1 - _FIRST_LOOK_SHARE) * delta_share
    return evaluate(objective, plan, closer, stream + _TARGET_ATTEMPTS, share, is_for_target=True)


def _enumerate_if_small(
    problem: Problem, plan: Selection, config: SolverConfig, watch: Stopwatch
) -> Enumerated | None:
    """Return the best of all plans, if that is wanted and the effort allows it."""
    if not config.may_improve and not config.certify:
        return None
    max_work = thresholds.ENUMERATION_WORK
    if config.certify is True:
        max_work *= _THOROUGH_ENUMERATION
    if config.solver == "exact":
        max_work = max(max_work, config.nodes * _WORK_PER_NODE)
    with watch("polish" if config.may_improve else "certify"):
        return enumerate_plans(problem, plan, max_work)


def _improve_by_program(
    problem: Problem, plan: Selection, value: ValueInterval, config: SolverConfig, watch: Stopwatch
) -> tuple[Selection, UpperBound | None]:
    """Run the exact solver or the linear relaxation, as asked. Return the plan after it, and its bound."""
    if config.solver == "exact":
        with watch("search"):
            return solve_exactly(problem, plan, config.nodes)
    may_round = config.may_improve and not problem.objective.n_sampled_means
    if not may_round and not config.certify:
        return plan, None
    polisher = partial(_polish_afresh, problem, config) if may_round else None
    with watch("polish" if may_round else "certify"):
        plan, bound = relax_and_round(problem, plan, value.low, config.certify is True, polisher)
    if bound is None or not config.certify:
        return plan, None
    return plan, UpperBound(bound, "linear relaxation")


def _polish_afresh(problem: Problem, config: SolverConfig, plan: Selection) -> Selection:
    return improve_by_swaps(Search(problem, config.search, config.passes), plan)


def _least_sound_bound(problem: Problem, found: Incumbent, bounds: list[UpperBound]) -> UpperBound | None:
    """Return the least bound that the plan itself does not beat.

    One that it does beat has been spoilt by rounding, and would pass for a proof that the plan is the best.
    """
    level = problem.level(found)
    magnitude = abs(level) + found.value * problem.goal.linear_form.value_weight
    sound = [bound for bound in bounds if bound.level >= level - _BOUND_TOLERANCE * magnitude]
    return min(sound, key=lambda bound: bound.level, default=None)
