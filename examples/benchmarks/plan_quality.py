"""Races the default plan against simple rivals: python plan_quality.py FIRST_SEED END_SEED.

A rival's lead is the share by which its reported figure is better than the plan's: the value, or the least cost.
Restarted swaps get ten times as long as the default solve took, up to a limit. Times are the processor's, on one core.
Where a rival wins, the default solve is run on nine more seeds, which shows what is left of the lead at equal time.
"""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from time import process_time

import numpy as np
from random_problems import draw
from rivals import Rivals
from threadpoolctl import threadpool_limits

import csdsl
from csdsl.commands.solve import Task
from csdsl.core.goals import Cover

PATIENCE = 10
MOST_SECONDS = 45
TOLERATED_LEAD = 0.01


def default_plan(drawn, **settings):
    """Return the default plan, the seconds that its solve took, and the rivals for its problem."""
    model = drawn.model()
    compiled = model._compiled
    route = compiled.route(model._settings(settings))
    start = process_time()
    result = Task.of(compiled, route).run()
    seconds = process_time() - start
    rivals = Rivals(compiled, route.config, drawn.tables["spots"], result.plan)
    return result.plan, seconds, rivals


def lead(compiled, rival, own):
    """Return the share by which the rival's reported figure is better: its cost, or else its value net of cost."""
    problem = compiled.problem
    if problem.level(rival) == -np.inf:
        return -1.0
    if isinstance(problem.goal, Cover):
        # A plan that passed on its own scenarios may fail narrowly on others, so only a clear miss counts.
        has_missed = own.value < 0.99 * problem.goal.target
        return 1.0 if has_missed else (own.cost - rival.cost) / (own.cost or 1)
    return (problem.level(rival) - problem.level(own)) / max(abs(compiled.reported(problem.level(own))), 1e-9)


def race(seed):
    """Return each rival's lead, or None if no plan is feasible."""
    with threadpool_limits(1):
        try:
            drawn = draw(seed)
            plan, seconds, rivals = default_plan(drawn)
        except csdsl.Infeasible:
            print(f"{seed:5} has no feasible plan", flush=True)
            return None
        own = rivals.scored(plan)
        plans = rivals.plans(min(PATIENCE * seconds, MOST_SECONDS))
        scored = {name: rivals.scored(other) for name, other in plans.items()}
        leads = {name: lead(rivals.compiled, other, own) for name, other in scored.items()}
        leader = max(leads, key=leads.get)
        line = f"{seed:5} {drawn.label:50} {seconds:5.2f} s  {leads[leader]:+7.2%} {leader}"
        if leads[leader] > TOLERATED_LEAD:
            line += f", and {lead_at_equal_time(drawn, scored[leader]):+.2%} at equal time"
    print(line, flush=True)
    return leads


def lead_at_equal_time(drawn, rival):
    """Return a rival's lead over the best plan of more seeds. They stop once it is within what is tolerated."""
    least = np.inf
    for seed in range(1, PATIENCE):
        plan, _, rivals = default_plan(drawn, seed=seed)
        least = min(least, lead(rivals.compiled, rival, rivals.scored(plan)))
        if least <= TOLERATED_LEAD:
            break
    return least


def main(first, end):
    leads = defaultdict(list)
    with ProcessPoolExecutor() as workers:
        for result in filter(None, workers.map(race, range(int(first), int(end)))):
            for name, share in result.items():
                leads[name].append(share)
    print(f"\n{'Rival':18} problems  median lead  largest lead  wins by over {TOLERATED_LEAD:.0%}")
    for name, shares in leads.items():
        n_wins = sum(share > TOLERATED_LEAD for share in shares)
        print(f"{name:18} {len(shares):8} {np.median(shares):+12.2%} {max(shares):+13.2%} {n_wins:8}")


if __name__ == "__main__":
    main(*sys.argv[1:])
