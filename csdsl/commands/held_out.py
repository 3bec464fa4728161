"""Plans tried on history that the model did not learn from."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from csdsl.compiler.compiled import CompiledModel
from csdsl.core.gp.backtest import Backtest
from csdsl.core.linalg.covariance import Covariance
from csdsl.core.objectives.expectation import ExpectedUtility
from csdsl.core.objectives.gaussian.utility import NOTHING_READ
from csdsl.core.objectives.gaussian.variance_reduction import VarianceReduction
from csdsl.core.objectives.outcomes import Outcomes
from csdsl.core.problem import Sampling, Selection, Stream
from csdsl.core.solvers.pipeline import SolverConfig, Stopwatch, choose
from csdsl.diagnostics import counted, error
from csdsl.results import UnseenError
from csdsl.runtime.arrays import Floats, Ints

# The most scenarios of the search that plans again on the earlier history.
_MAX_SCENARIOS = 16
# The least share of the goal's weight that must be testable, closed stations aside. A figure from the stations
# alone would say little about a map of new sites, which is the harder problem.
_MIN_TESTABLE_SHARE = 0.9


class HistoryTrial(NamedTuple):
    """The plan that the earlier history gives, and the share of variance that it removes on the rest."""

    plan: Selection
    share: float


def history_trial(compiled: CompiledModel, config: SolverConfig) -> HistoryTrial | None:
    """Learn from the earlier history, plan again, and try that plan on the rest.

    The result is None unless the goal scores predictions of a field that was learned from enough history.
    """
    task = compiled.term.prediction
    if task is None or not task.field.learned:
        return None
    is_closed = compiled.cache.closed_sites()
    testable = task.field.testable_share(task.demand * ~is_closed)
    if testable < _MIN_TESTABLE_SHARE:
        compiled.workspace.notes.add(
            f"Nothing is validated: the last third of the history has values for only {testable:.0%} of what the "
            "goal weighs. For a tested figure, give the other sites no `demand`, or leave them out with `where`."
        )
        return None
    if n_closed := int((is_closed & task.demand.any(axis=0)).sum()):
        compiled.workspace.notes.add(
            f"The goal and its value count {counted(n_closed, 'closed station')}, and the validation does so only "
            "as far as they have values. To plan for the open ones alone, leave them out with `where`."
        )

    plans = []

    def plan_again(prior: Covariance, cases: int) -> tuple[Ints, Floats]:
        objective = ExpectedUtility(VarianceReduction(task.outcomes, prior, task.demand, NOTHING_READ))
        problem = replace(compiled.problem, objective=objective, submodular=False)
        plans.append(choose(problem, quick_search(config), Stopwatch()).polished)
        return _draw_readings(task.outcomes, plans[0], cases, config.search.seed)

    share = task.field.validated(plan_again, task.demand.ravel())
    return None if share is None else HistoryTrial(plans[0], share)


def unseen_error(
    compiled: CompiledModel, test: object, plan: Selection, random_plans: list[Selection], seed: int
) -> UnseenError:
    """Return the plan's error on the history `test`, beside those of no plan and of the `random_plans`."""
    from csdsl.compiler.phenomena.prediction import unseen

    phenomena = compiled.workspace.spec.phenomena
    if len(phenomena) != 1:
        message = f"a test history is of one phenomenon, and the spec has {len(phenomena)}"
        hint = "Evaluate with a spec that declares just that one."
        raise error("unsupported", message, hint, compiled.goal.span)
    field = compiled.cache.estimating_field(next(iter(phenomena)))
    tasks = [leaf.prediction for leaf in compiled.term.leaves() if leaf.prediction]
    demand = tasks[0].demand.ravel() if tasks else np.ones(1)
    backtest = unseen(compiled.workspace, field, test)
    outcomes = compiled.context.readings_of(field)

    error_of = partial(backtest_error, backtest, outcomes, demand, seed)
    plan_error = error_of(plan)
    if np.isnan(plan_error):
        message = "the test history has no value at any site with demand"
        raise error("too-little-data", message, "Check its columns.")
    at_unread = error_of(plan, only_unread=True)
    return UnseenError(
        unread=None if np.isnan(at_unread) else at_unread,
        sites=int(backtest.tested_sites.sum()),
        all_sites=len(compiled.workspace.sites),
        plan=plan_error,
        none=backtest.error(demand, *NOTHING_READ),
        random=float(np.mean([error_of(selection) for selection in random_plans])),
    )


def backtest_error(
    backtest: Backtest,
    outcomes: Outcomes,
    demand: Floats,
    seed: int,
    plan: Selection,
    only_unread: bool = False,
) -> float:
    """Return the error that the readings of a plan and of the installed sensors leave, in the data's own unit."""
    return backtest.error(demand, *_draw_readings(outcomes, plan, len(backtest), seed), only_unread)


def quick_search(config: SolverConfig) -> SolverConfig:
    """Return a search with few scenarios, no polish and no guarantee. Its plan is only scored, never shown."""
    search = Sampling(min(_MAX_SCENARIOS, config.search.count), config.search.seed, stratified=True)
    passes = replace(config.passes, threshold_budget=None)
    return replace(config, search=search, passes=passes, factor=None, polish=False, certify=False)


def _draw_readings(outcomes: Outcomes, plan: Selection, cases: int, seed: int) -> tuple[Ints, Floats]:
    """Draw the points that the plan and the installed sensors read in each case, with their noise variances."""
    sampling = Sampling(cases, seed, Stream.VALUE)
    rows = (*outcomes.installed_rows, *plan)
    landed = np.empty((cases, len(rows)), int)
    for column, row in enumerate(rows):
        landed[:, column] = outcomes.draw(row, sampling)
    return outcomes.unpack(outcomes.with_installed(landed))
