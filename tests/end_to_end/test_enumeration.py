"""Plans, values, verdicts, guarantees and certificates against all plans of small models."""

import numpy as np
import pytest

from csdsl.core.solvers import pipeline
from tests.oracles.enumeration import examine, examine_fully, without_enumeration
from tests.oracles.instances import Instance


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_no_statement_is_false_and_plans_are_near_the_best(first):
    results = [examine_fully(seed) for seed in range(first, first + 40)]
    shares = [share for result in results for share in result[:2] if share is not None]
    assert min(shares) > 0.97 and np.mean(shares) > 0.999
    assert {"nearest landing", "sampled spectrum", "relaxation"} <= {
        word for *_, met in results for word in met
    }


@pytest.mark.parametrize(
    "options", [{"polish": False}, {"search": "proven", "epsilon": 0.05}, {"certify": True}]
)
def test_statements_hold_under_other_options(options):
    with without_enumeration():
        instances = [Instance(seed) for seed in range(5000, 5010)]
        instances += [Instance(seed, "coverage", goals=False) for seed in range(5010, 5030)]
        results = [examine(instance, delta=1e-3, **options)[0] for instance in instances]
    assert any(result and result.guarantee and result.guarantee.slack for result in results)


def test_random_plans_are_feasible_and_bounded():
    results = [examine(Instance(seed, goals=False), solver="random")[0] for seed in range(6000, 6040)]
    assert not any(result.guarantee for result in results if result)


@pytest.mark.parametrize(
    "objective", ["variance", "information", "mutual", "facility", "impact", "sum", "worst"]
)
@pytest.mark.parametrize("enumerates", [True, False])
def test_exact_finds_the_best_plan_and_says_so(objective, enumerates, monkeypatch):
    if not enumerates:
        monkeypatch.setattr(pipeline, "enumerate_plans", lambda *arguments: None)
    for seed in range(7000, 7015):
        result, share = examine(Instance(seed, objective, fixed=True), solver="exact", polish=False)
        if result:
            assert share == pytest.approx(1, abs=1e-6)
            assert result.certificate.bound == pytest.approx(
                result.cost if result.aim == "least_cost" else result.value.estimate, abs=1e-6
            )
