"""Choosing one slot's probes with the next slots in view, as in receding-horizon control.

Greedy picks from all slots, so a scarce sensor is saved for a later one that needs it more. It stops as soon as
the first slot can take no more, since further picks would change nothing that is carried out.
"""

from dataclasses import replace

import numpy as np

from csdsl.core.constraints.pacing import PacedFeasibleSet
from csdsl.core.problem import Problem, Sampling, Selection
from csdsl.core.solvers.greedy.loop import Greedy
from csdsl.core.solvers.greedy.rules import ScoringRule, best_ratio, largest_gain, net_of_cost
from csdsl.core.solvers.greedy.search import Search, SearchPasses


def choose_first_slot(problem: Problem, sampling: Sampling) -> Selection:
    """Return the first slot's probes, in the order in which they were picked. Some plan must meet the minimums."""
    feasible_set = problem.feasible_set
    assert isinstance(feasible_set, PacedFeasibleSet)
    if problem.objective.has_worst:
        # Its search compares whole plans, which must not differ in their later slots.
        first_slot_alone = replace(problem, feasible_set=feasible_set.only_now())
        return Search(first_slot_alone, sampling, SearchPasses()).run().plan
    greedy = Greedy(problem)
    reserve = feasible_set.reserve or ()

    def picks(rule: ScoringRule) -> Selection:
        if cost_weight := problem.goal.cost_weight:
            rule = net_of_cost(cost_weight, rule)
        queue = greedy.start(problem.objective.state_at(feasible_set.required, sampling))
        _, plan = greedy.run(queue, feasible_set.required, rule, reserve, extends=False)
        return tuple(candidate for candidate in plan if feasible_set.is_now[candidate])

    if len(np.unique(greedy.prices(())[feasible_set.usable])) < 2:
        return picks(largest_gain)
    thrifty = picks(best_ratio)
    if feasible_set.is_out_of_money(thrifty):
        return thrifty
    # Something other than money has stopped it, so dearer probes may do more.
    plans = (thrifty, picks(largest_gain))
    valued = [problem.incumbent(plan, problem.objective.state_at(plan, sampling).value) for plan in plans]
    return problem.best_of(*valued).plan
