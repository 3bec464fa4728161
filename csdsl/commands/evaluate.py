"""Any plan's value, beside that of random plans which spend no more."""

from functools import partial

import numpy as np

from csdsl.commands.decision.benefit import benefit_by_model, benefit_on_days, benefit_on_test
from csdsl.commands.held_out import unseen_error
from csdsl.commands.later_days import delivered
from csdsl.commands.locate import LocatedPlan
from csdsl.commands.rivals import random_plans, rival_sampling
from csdsl.commands.solve import Solution, estimate, value_without_probes
from csdsl.commands.targets import reaches_target
from csdsl.compiler.compiled import CompiledModel
from csdsl.core.problem import Objective, Sampling, Selection
from csdsl.core.solvers.sample_size import value_sampling
from csdsl.language.ir import SolveSettings
from csdsl.results import Baseline, Evaluation
from csdsl.runtime.cluster import cluster_map

_RANDOM_SCENARIOS = 64  # for each random plan, at most; few will do, as the plans' errors average out


def evaluate(
    compiled: CompiledModel, located: LocatedPlan, test: object, traces: object, options: SolveSettings
) -> Evaluation:
    """Value a plan and compare it with random ones, also on any unseen history `test` and later `traces`."""
    plan = located.present
    objective = compiled.objective
    epsilon = compiled.affordable(options).epsilon
    sampling = value_sampling(objective, epsilon, options.delta, options.seed)
    # A fault in the later traces is found before the long work.
    on_later_days = None if traces is None else delivered(compiled, located, traces, options.seed)
    value_of = partial(objective.value, sampling=sampling)
    cost = compiled.feasible_set.cost(located.paid)
    value = estimate(compiled, value_of(plan), cost)
    rivals = random_plans(compiled, located.paid, options.seed)
    n_scenarios = _RANDOM_SCENARIOS
    if epsilon > options.epsilon:
        n_scenarios = int(np.clip(sampling.count // len(rivals), 1, _RANDOM_SCENARIOS))
    baseline = _random_baseline(compiled, rivals, Sampling(n_scenarios, options.seed))
    reached = None
    if compiled.goal.target is not None:
        answer, _ = reaches_target(compiled, plan, options)
        reached = answer is True  # A plan that is too near to tell is not known to reach it.
    error = None if test is None else unseen_error(compiled, test, plan, rivals, options.seed)

    solution = Solution(compiled, plan, options.seed)
    if on_later_days:
        benefit = benefit_on_days(solution, on_later_days, value_without_probes(compiled, value_of).estimate)
    elif error:
        benefit = benefit_on_test(compiled, error)
    else:
        without = value_without_probes(compiled, value_of)
        benefit = benefit_by_model(solution, value.estimate, cost, without.estimate)
    return Evaluation(
        probes=located.n_probes,
        cost=cost,
        feasible=compiled.feasible_set.feasible(located.paid) and reached is not False,
        reaches_target=reached,
        value=value,
        random=baseline,
        error=error,
        from_traces=bool(compiled.traced_pools),
        delivered=on_later_days,
        benefit=benefit,
    )


def _random_baseline(compiled: CompiledModel, plans: list[Selection], sampling: Sampling) -> Baseline:
    """Return the mean and the range of these plans' values, net of cost and as the user reads them."""
    values = cluster_map(
        _rough_value, (compiled.objective, sampling), list(enumerate(plans, 1)), "random plans"
    )
    net_values = [
        compiled.reported(value - compiled.goal.cost_weight * compiled.feasible_set.cost(plan))
        for value, plan in zip(values, plans, strict=True)
    ]
    return Baseline(
        mean=float(np.mean(net_values)), least=min(net_values), most=max(net_values), plans=len(plans)
    )


def _rough_value(shared: tuple[Objective, Sampling], numbered_plan: tuple[int, Selection]) -> float:
    """Return a random plan's value on a few scenarios of its own."""
    objective, sampling = shared
    number, plan = numbered_plan
    own = rival_sampling(sampling.count, sampling.seed, number)
    return objective.value(plan, own).estimate
