"""The race against simple rivals uses the solver's inner parts, so it must be run to stay in step with them."""

from pathlib import Path

BENCHMARKS = Path(__file__).parents[2] / "examples" / "benchmarks"


def test_no_rival_wins_a_small_race_for_a_target(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    import plan_quality
    import rivals

    monkeypatch.setattr(rivals, "RANDOM_PLANS", 3)
    plan, _, race = plan_quality.default_plan(plan_quality.draw(12, sizes=(60, 80)))
    own = race.scored(plan)
    leads = [plan_quality.lead(race.compiled, race.scored(other), own) for other in race.plans(0).values()]
    assert len(leads) == 6 and max(leads) <= plan_quality.TOLERATED_LEAD
