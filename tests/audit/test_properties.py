"""The audit, the solver and a checker in plain loops must agree. All data is made up."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from random import Random

import pandas as pd
import pytest

import csdsl
from tests.oracles.audit import STARTS, breaches, found, plan_of, random_contract

OWNER_OF = {"a1": "ann", "a2": "ann", "b1": "bob", "c1": "cy"}
SITES = "id,x,y,owner | a1,0,0,ann | a2,900,0,ann | b1,0,900,bob | c1,900,900,cy"
STEP, SLOTS = timedelta(minutes=30), 14


def contract(clauses):
    return "contract terms for poles {\n" + "\n".join(clauses) + "\n}\n"


def log_text(probes, random):
    offsets = [timezone(timedelta(minutes=random.choice([0, -480, 330]))) for _ in probes]
    rows = [
        f"{who},{time.astimezone(at).isoformat()}" for (who, time), at in zip(probes, offsets, strict=True)
    ]
    return "\n".join(["sensor,time", *rows])


def owned(probes):
    return [(OWNER_OF[sensor], time) for sensor, time in probes]


def times_of(owner, probes):
    return [time for who, time in owned(probes) if who == owner]


def field(zone, start, clauses, limits):
    return f"""
        sites town = table("sites.csv")
        time {{ start = "{start.isoformat()}"; slots = {SLOTS}; step = 30 min; zone = "{zone}" }}
        phenomenon air {{ kernel = rbf(length: 500 m, sd: 1); temporal = exponential(length: 1 h); noise = 1 }}
        sensors poles {{ availability = fixed(town); past = "past.csv" }}
        {contract(clauses)}
        maximize variance_reduction(air)
        subject to {{ {limits} }}
        solve {{ certify = false }}"""


@pytest.mark.parametrize("seed", range(120))
def test_logs_are_judged_as_plain_loops_judge_them(model, seed):
    random = Random(seed)
    (zone, start), (clauses, pay) = random.choice(STARTS), random_contract(random)
    step = timedelta(minutes=random.choice([15, 15, 600]))
    probes = [(random.choice(list(OWNER_OF)), start + step * random.randrange(40)) for _ in range(16)]
    past = [(random.choice(list(OWNER_OF)), start - step * random.randint(1, 9)) for _ in range(seed % 5)]
    audit = model(
        f'time {{ zone = "{zone}" }}; sites town = table("sites.csv")\n'
        'sensors poles { availability = fixed(town); past = "past.csv" }\n' + contract(clauses),
        sites=SITES,
        log=log_text(probes, random),
        past=log_text(past + probes[: seed % 17], random),  # What both files hold counts once.
    ).validate("log.csv")
    assert found(audit) == breaches(clauses, zone, owned(probes), owned(past), first_row=2)
    assert not audit.unchecked
    assert set(audit.pay) == {owner for owner, _ in owned(probes)}
    for owner, amount in audit.pay.items():
        before = pay(times_of(owner, past), zone)
        assert amount == pytest.approx(pay(times_of(owner, past + probes), zone) - before)


@pytest.mark.parametrize("seed", range(25))
def test_plans_pass_and_altered_plans_are_caught_for_the_right_clause(model, seed):
    random = Random(seed)
    (zone, start), (clauses, _) = STARTS[seed % len(STARTS)], random_contract(random)
    limits = random.choice(["cost <= 14", "count <= 30", "count per slot <= 2; cost per owner <= 7"])
    # Earlier plans may reach into this one's slots.
    past = [(random.choice(list(OWNER_OF)), start + STEP * random.randint(-6, 6) / 2) for _ in range(3)]
    poles = model(field(zone, start, clauses, limits), sites=SITES, past=log_text(past, random))
    plan = poles.solve(polish=seed < 5)  # Polish takes most of the time.
    probes = [(probe.sensor, datetime.fromisoformat(probe.time).astimezone(UTC)) for probe in plan.probes]
    audit = poles.validate(plan)
    assert audit.ok and not breaches(clauses, zone, owned(probes), owned(past))
    assert sum(audit.pay.values()) == pytest.approx(plan.cost)

    for _ in range(6):
        altered = [*probes, (random.choice(list(OWNER_OF)), start + STEP * random.randrange(SLOTS))]
        audit = poles.validate(plan_of(*(("poles", sensor, time.isoformat()) for sensor, time in altered)))
        caught = {key: rows for key, rows in found(audit).items() if key[1] in clauses}
        assert caught == breaches(clauses, zone, owned(altered), owned(past))


def test_a_week_of_replanning_passes_as_one_log_and_costs_what_the_audit_pays(model):
    clauses = [
        "at most 2 probes per 3 h",
        "at most 3 probes per calendar day",
        "at most 12 probes per calendar week",
        "at least 45 min between probes",
        "never during 23:00 .. 05:00",
        "pay 0.5 * n + 0.1 * n^2 per calendar month",
    ]
    rows, spent = ["sensor,time"], 0
    for cycle in range(21):  # Over a month's end and a change of the clocks.
        start = datetime(2026, 10, 28, 12, tzinfo=UTC) + timedelta(hours=8 * cycle)
        poles = model(
            field("America/Chicago", start, clauses, "cost <= 6"), sites=SITES, past="\n".join(rows)
        )
        plan = poles.solve(polish=False)
        rows += [f"{probe.sensor},{probe.time}" for probe in plan.probes]
        spent += plan.cost
    audit = model(field("America/Chicago", start, clauses, ""), past="\n".join(rows)).validate("past.csv")
    assert audit.ok and audit.probes > 30
    assert sum(audit.pay.values()) == pytest.approx(spent)


@pytest.mark.parametrize("name", ["volunteers", "buses"])
def test_a_bundled_plan_passes_in_every_format(name, tmp_path):
    bundled = csdsl.load(Path(__file__).parents[2] / "models" / f"{name}.cs")
    plan = bundled.solve(epsilon=0.2, certify=False, polish=False)
    for ending in ("json", "csv", "geojson"):
        plan.save(tmp_path / f"plan.{ending}")
        audit = bundled.validate(tmp_path / f"plan.{ending}")
        assert audit.ok and audit.probes == len(plan.probes) > 0
    doubled = pd.concat([pd.read_csv(tmp_path / "plan.csv")] * 2)
    assert bundled.spec.constraints[0].span.text in {
        breach.clause for breach in bundled.validate(doubled).breaches
    }
