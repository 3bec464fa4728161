"""Every statement about a plan, checked against all plans: python -m tests.oracles.enumeration [FIRST] END.

By default csdsl enumerates models this small itself, which would hide its search and its bounds. So every fifth
model is also solved with that turned off, and every linear bound of every method is checked
against every plan.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import combinations
from unittest.mock import patch

import numpy as np

import csdsl
from csdsl.core.constraints.relaxation import LinearRelaxation
from csdsl.core.objectives.gaussian import variance_bounds
from csdsl.core.objectives.gaussian.nearest_landing import bound as nearest_landing
from csdsl.core.problem import Effort
from csdsl.runtime import thresholds
from csdsl.runtime.host import borrowed_settings
from tests.oracles.instances import Instance, key_of

ROUNDING = 1e-7
SEARCHED_EVERY = 5
# A tight interval does miss as often as `delta` allows, so that is set to what no survey will meet.
SURE = {"delta": 1e-6, "epsilon": 0.05}
# A bound holds after any number of steps towards the tightest one.
SHORT_CLIMBS = {"_LONG_CLIMB": 4, "_SHORT_CLIMB": 4, "_SPECTRAL_CLIMB": 2}
QUICK_DETAIL = nearest_landing.Detail(max_points=5, n_steps=8, n_rounds=1, round_targets=3, n_climbs=6)
# These make a small map take the bounds that are meant for large ones.
AS_IF_LARGE = {"_RELAXATION_WORK": 1e30, "_EIGENVALUE_WORK": 1e30, "_SOME_WORK": 2e-7}


def without_enumeration():
    return patch.object(thresholds, "ENUMERATION_WORK", 0)


def examine(instance, **options):
    """Asserts what must always hold. Returns the plan, and its gain as a share of the best plan's."""
    feasible, sign, target = instance.feasible_plans(), instance.sign, instance.target
    reaching = [p for p in feasible if target is None or sign * (instance.value(p) - target) >= -1e-12]
    try:
        result = instance.model().solve(**SURE | options)
    except csdsl.Infeasible as refusal:
        assert not reaching or refusal.diagnostics[0].code == "target-missed"
        return None, None
    plan, value, certificate = instance.read(result.probes), result.value, result.certificate
    assert instance.feasible(plan)
    assert abs(result.cost - instance.cost(plan)) < 1e-9

    def worth(plan):
        return sign * instance.value(plan) - instance.weight * instance.cost(plan)

    assert value.low - ROUNDING <= sign * worth(plan) <= value.high + ROUNDING
    check_verdict(instance, result.submodular)
    if target is not None:
        least = min(map(instance.cost, reaching))
        assert plan in reaching
        assert certificate.bound <= least + ROUNDING
        assert certificate.ratio < 1 or result.cost <= least + ROUNDING
        # A sampled plan must clear the target by its interval, so it is set against others that do.
        clear = [p for p in reaching if sign * (instance.value(p) - target) >= value.high - value.low]
        least = min([result.cost, *map(instance.cost, clear)])
        return result, least / result.cost if result.cost else 1.0
    best = max(map(worth, feasible))
    assert sign * certificate.bound >= best - ROUNDING
    assert certificate.ratio != 1 or worth(plan) >= best - 10 * ROUNDING
    nothing = -instance.untouched
    if guarantee := result.guarantee:
        assert worth(plan) - nothing >= guarantee.factor * (best - nothing) - guarantee.slack - ROUNDING
    return result, 1 - (best - worth(plan)) / max(abs(best - nothing), 1e-9)


def check_verdict(instance, submodular):
    def gain(plan, extra):
        joined = tuple(probe for probe in instance.probes if probe in plan or probe == extra)
        return instance.sign * (instance.value(joined) - instance.value(plan))

    if submodular.verdict == "refuted":
        witness = submodular.witness
        for base, claimed in (
            (witness.base, witness.gain_before),
            ([*witness.base, witness.added], witness.gain_after),
        ):
            before, after = (instance.value(instance.read(named)) for named in (base, [*base, witness.probe]))
            assert abs(instance.sign * (after - before) - claimed) < ROUNDING
        assert witness.gain_after > witness.gain_before
    if submodular.verdict == "proved":
        # The verdict speaks of the probes that some feasible plan could hold.
        usable = sorted(set().union(*instance.feasible_plans()), key=instance.probes.index)
        for plan in instance.plans(usable):
            for one, other in combinations([probe for probe in usable if probe not in plan], 2):
                wider = tuple(probe for probe in usable if probe in plan or probe == other)
                assert gain(wider, one) <= gain(plan, one) + 1e-9


def check_bounds(instance, plan):
    """Asserts that no feasible plan exceeds any bound near this one. Returns the methods that gave some."""
    compiled = instance.model()._compiled
    names = [key_of(compiled.candidates.name(each)) for each in range(compiled.feasible_set.size)]
    candidates = {(*name, names[:number].count(name)): number for number, name in enumerate(names)}

    def selection(plan):
        return [candidates[probe.pool, probe.sensor, probe.slot, probe.copy] for probe in plan]

    bounds = []
    for changes, effort in (({}, Effort(1e10, True, 1e-7)), (AS_IF_LARGE, Effort(1e9, False, 1e-7))):
        with ExitStack() as stack:
            stack.enter_context(borrowed_settings())
            stack.enter_context(patch.object(nearest_landing, "_DETAILS", [QUICK_DETAIL]))
            for name, value in (SHORT_CLIMBS | changes).items():
                stack.enter_context(patch.object(variance_bounds, name, value))
            bounds += compiled.objective.bounds(
                tuple(selection(plan)), LinearRelaxation(compiled.feasible_set), effort
            )
    for other in instance.feasible_plans():
        value = compiled.term.unreported(instance.value(other))
        for bound in bounds:
            assert value <= bound.constant + bound.weights[selection(other)].sum() + ROUNDING, bound.method
    return {method for bound in bounds for method in bound.method.split(" and ")}


def examine_fully(seed):
    """Returns the default plan's share of the best, the share without enumeration, and what was met."""
    instance = Instance(seed)
    result, share = examine(instance)
    if not result:
        return None, None, ["no plan"]
    searched_share = None
    if seed % SEARCHED_EVERY == 0:
        with without_enumeration():
            _, searched_share = examine(instance)
    methods = check_bounds(instance, instance.read(result.probes))
    met = [result.submodular.verdict, result.solver, *methods, *["guaranteed"] * bool(result.guarantee)]
    return share, searched_share, met + ["proved the best"] * (result.certificate.ratio == 1)


def attempt(seed):
    try:
        return examine_fully(seed)
    except Exception as failure:
        print(f"seed {seed} FAILED: {failure!r}", flush=True)
        return None, None, ["failed"]


def survey(seeds):
    with ProcessPoolExecutor() as workers:
        results = dict(zip(seeds, workers.map(attempt, seeds, chunksize=10), strict=True))
    tally = Counter(word for _, _, met in results.values() for word in met)
    print(dict(tally))
    for column, label in enumerate(("by default", "without enumeration")):
        shares = {seed: result[column] for seed, result in results.items() if result[column] is not None}
        worst = {seed: round(float(shares[seed]), 3) for seed in sorted(shares, key=shares.get)[:5]}
        print(f"{label}: mean {np.mean(list(shares.values())):.5f}; worst {worst}")
    return tally["failed"]


if __name__ == "__main__":
    sys.exit(survey(range(*map(int, sys.argv[1:]))) > 0)
