"""Slips in a spec, an owners table or a log never give a clean audit. All data is made up."""

import json
from pathlib import Path

import pandas as pd
import pytest

import csdsl
from csdsl.reports.summaries import of_audit

HOME = "never within 300 m of point(owner.lat, owner.lon)"
NOON = "2026-06-15 12:00"


@pytest.fixture
def audit(model):
    def run(terms, log, pool='owners = "owners.csv"', more="", **tables):
        terms = terms if terms.startswith("contract") else f"contract c for vans {{ {terms} }}"
        spec = f'time {{ zone = "Australia/Sydney" }}\nsensors vans {{ {pool} }}\n{terms}\n{more}'
        return model(spec, log=log, **{"owners": "owner | kim | lee"} | tables).validate("log.csv")

    return run


@pytest.mark.parametrize("others", ["", " | lee,-33.9,151.1 | max,-33.8,151.0"])
@pytest.mark.parametrize(
    "home", ["33.87,151.21", "-33.87,-151.21", "33.87,-151.21", "0,0", "-0.591143,2.639112", "-3.387,151.21"]
)
def test_a_misplaced_home_hides_no_reading(audit, home, others):
    log = "owner,lat,lon,value | kim,-33.8701,151.2101,4"
    result = audit(HOME, log, owners=f"owner,lat,lon | kim,{home}{others}")
    assert not result.ok
    assert "151" not in result.to_json()


@pytest.mark.parametrize("position", ["-48.21,16.37", "48.21,-16.37", "16.37,48.21"])
@pytest.mark.parametrize(
    "zone", [HOME, "never within 300 m of point(48.21, 16.37)", 'never inside region("z.json")']
)
def test_a_misplaced_position_is_unchecked(audit, zone, position):
    ring = [[16.3, 48.2], [16.4, 48.2], [16.4, 48.22], [16.3, 48.22], [16.3, 48.2]]
    Path("z.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    log = f"owner,lat,lon | kim,48.3,16.3 | kim,{position}"
    owners = "owner,lat,lon | kim,48.21,16.37"
    assert audit(zone, log, owners=owners).unchecked
    assert audit(zone, "owner,lat,lon | kim,48.3,16.3 | kim,41.9,12.5", owners=owners).ok  # a holiday


def test_a_region_counted_to_360_degrees_holds(audit):
    ring = [[254, 39], [256, 39], [256, 41], [254, 41], [254, 39]]
    Path("z.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert audit('never inside region("z.json")', "owner,lat,lon | kim,40,-105").breaches


def test_a_radius_in_kilometres_fails_closed(audit):
    clause = "never within owner.radius * 1 m of point(owner.lat, owner.lon)"
    assert audit(
        clause, "owner,lat,lon | kim,48.2101,16.37", owners="owner,lat,lon,radius | kim,48.21,16.37,0.5"
    ).breaches


def test_a_zone_in_the_spec_that_lost_its_sign_is_refused(model):
    spec = """sites s = "s.csv"; sensors p { availability = fixed(s) }
        contract c for p { never within 1 km of point(%s) }"""
    sites = "id,lat,lon | a,30.27,-97.74"
    with pytest.raises(csdsl.CsdslError, match="minus sign"):
        model(spec % "30.27, 97.74", s=sites).validate()
    assert model(spec % "40.71, -74.01", s=sites).validate().ok  # another city's


def test_a_position_at_home_is_a_breach_without_a_reading(audit):
    owners = "owner,lat,lon | kim,48.21,16.37"
    assert audit(HOME, "owner,lat,lon,value | kim,48.21,16.37,", owners=owners).breaches
    assert audit(HOME, "owner,lat,lon,value | kim,,,", owners=owners).ok


@pytest.mark.parametrize(
    ("condition", "allows", "forbids"),
    [
        ('owner.x >= "2026-06-15"', "16/06/2026", "31/12/2025"),
        ('owner.x >= "2026-06-15"', "15 June 2026", "9 Mar 2026"),
        ('"2026-06-15 09:00" < owner.x', "2026-06-14T23:30:00Z", "2026-06-15T09:30:00+12:00"),
        ('owner.x > "2026-06"', "20260602", "20260530"),
        ('owner.x != "2026-06-15"', "16.06.2026", "15.06.2026"),
        ('owner.x not in ["2026-06-15"]', "16.06.2026", "15.06.2026"),
        ("owner.x > owner.since", "13/01/2026", "31/12/2025"),
        ('owner.x >= "18"', "100", "9"),
        ('owner.x >= "10:00"', "1:00 pm", "9:30"),
        ("owner.x >= 10:00", "1:00 pm", "9:30"),
        ('owner.x != "yes"', "N", "TRUE"),
        ('owner.x != "yes"', "0", "opted out"),
        ('owner.x != "Y"', "no", "yes"),
        ('owner.x == "true"', "Y", "F"),
        ('owner.x != "withdrawn"', "active", "withdrwan"),
        ('owner.x != "opted out"', "active", "Opted-Out"),
    ],
)
def test_conditions_go_by_meaning(audit, condition, allows, forbids):
    owners = f"owner,x,since | kim,{allows},2026-01-01 | lee,{forbids},2026-01-01"
    result = audit(f"only if {condition}", "owner | kim | lee", owners=owners)
    assert [breach.owner for breach in result.breaches] == ["lee"]


@pytest.mark.parametrize(
    ("condition", "clean"),
    [
        ('owner.tier == "premium"', False),
        ('owner.tier in ["gold", "silvre"]', False),
        ('id == "kym"', False),
        ('id in ["Kim", "lee"]', False),
        ("owner.age < 18", True),
    ],
)
def test_a_contract_is_not_switched_off_by_a_spelling(audit, condition, clean):
    terms = f"contract all for vans {{ at most 9 probes }}\ncontract c for vans where {condition} {{ at most 1 probe }}"
    owners = "owner,tier,age | kim,silver,30 | lee,gold,40"
    assert audit(terms, "owner | kim | kim", owners=owners).ok == clean


def test_a_tier_may_be_empty_where_every_owner_has_another(audit):
    terms = """contract a for vans where owner.tier == "basic" { at most 2 probes }
        contract b for vans where owner.tier == "plus" { at most 5 probes }"""
    assert audit(terms, "owner | kim", owners="owner,tier | kim,basic").ok


@pytest.mark.parametrize("other", ["Kim", "KIM.", "k im"])
def test_lookalike_owners_need_a_table_that_lists_both(audit, other):
    log = f"owner | kim | {other}"
    assert not audit("at most 1 probe", log, pool="").ok
    assert not audit("at most 1 probe", "owner | kim", pool='past = "past.csv"', past=f"owner | {other}").ok
    assert audit("at most 1 probe", log, owners=log).ok


@pytest.mark.parametrize(
    ("past", "log", "is_one_probe"),
    [
        (f"owner,time,value | kim,{NOON},3", "owner,time,value | kim,2026-06-15T02:00Z,3", True),
        (f"owner,time,value | kim,{NOON},", f"owner,time,value | kim,{NOON},3", True),
        (f"owner,time,value | kim,{NOON},3", f"owner,time,value | kim,{NOON},4", False),
        (f"owner,sensor,time | kim,phone,{NOON}", f"owner,sensor,time | kim,van,{NOON}", False),
        ("owner,time | kim,2026-06-15", "owner,time | kim,2026-06-15", False),
        ("owner | kim", "owner | kim", False),
    ],
)
def test_rows_merge_only_if_they_are_surely_one_probe(audit, past, log, is_one_probe):
    pool = 'owners = "owners.csv"; past = "past.csv"'
    assert audit("at most 1 probe", log, pool, past=past).ok == is_one_probe


@pytest.mark.parametrize("stranger", ["Kim", "kimberly", ""])
def test_no_row_of_past_is_lost(audit, stranger):
    pool = 'owners = "owners.csv"; past = "past.csv"'
    assert audit("at most 1 probe", "owner | kim", pool, past=f"owner,value | {stranger},1").unchecked


def test_an_audit_says_what_it_covered(audit):
    result = audit(
        "at most 2 probes; only on mon", f"owner,time | kim,{NOON} | lee,2026-06-15T03:00Z | kim,{NOON}"
    )
    assert result.covered.to_dict() == {
        "kind": "log",
        "clauses": 2,
        "owners": 2,
        "probes": 3,
        "first": "2026-06-15T12:00:00+10:00",
        "last": "2026-06-15T13:00:00+10:00",
        "zone": "Australia/Sydney",
        "local_times": 2,
    }
    assert "Read as Australia/Sydney time: 2 times" in of_audit(result)
    assert audit("at most 2 probes", "owner,time").unchecked


def test_a_column_that_says_utc_is_read_so(model):
    terms = 'time { zone = "Asia/Tokyo" }; sensors p { }; contract c for p { only during 07:00 .. 19:00 }'
    assert (
        model(terms, log=f"owner,time_utc | kim,{NOON}")
        .validate('table("log.csv", time: "time_utc")')
        .breaches
    )


def test_a_log_given_as_an_expression_is_read_afresh(model):
    terms = model("sensors p { }; contract c for p { at most 1 probe }", log="owner | kim")
    assert terms.validate('table("log.csv")').ok
    Path("log.csv").write_text("owner\nkim\nkim\n")
    assert not terms.validate('table("log.csv")').ok


def test_no_verdict_depends_on_who_else_is_in_the_log(model):
    owners = (
        "owner,lat,lon,until | null,0,0,2027-01-01 | sign,-48.2,16.3,2027-01-01 | short,48.2,16.3,05/06/2026"
        " | late,48.2,16.4,13/06/2026 | day,48.3,16.3,2027-01-01 | fine,48.1,16.2,2027-01-01"
    )
    clauses = f'{HOME}; never during 07:00 .. 19:00; only if owner.until >= "2026-06-01"'
    terms = model(
        f'time {{ zone = "UTC" }}; sensors p {{ owners = "o.csv" }}; contract c for p {{ {clauses} }}',
        o=owners,
    )
    log = pd.DataFrame(
        {"owner": ["null", "sign", "short", "late", "day", "fine"], "lat": 48.25, "lon": 16.35}
    )
    log["time"] = ["2026-06-15" if owner == "day" else "2026-06-15 22:00" for owner in log.owner]
    together = terms.validate(log)
    alone = {owner: terms.validate(rows) for owner, rows in log.groupby("owner")}
    assert {breach.owner for breach in together.breaches} == {"null", "sign"}
    assert {owner for owner, result in alone.items() if result.breaches} == {"null", "sign"}
    assert {owner for owner, result in alone.items() if result.unchecked} == {"day"}
    assert ["1 probe cannot" in doubt.message for doubt in together.unchecked] == [True]
