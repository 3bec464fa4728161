"""One slip at a time in a clean, made-up study gives the clean result, a refusal, or an audit that is not clean.

A fix or an owner that a slip makes unusable is left out with a note, and the result is then exactly the one
without it. The slips that cannot be detected, which docs/reference/checks.md lists, are not drawn.
"""

import numpy as np
import pandas as pd
import pytest

import csdsl

OWNERS = ["ann", "bob", "cyd", "dee", "eli"]
STATIONS = """sites s = "sites.csv"
    phenomenon f { history = "history.csv"; kernel = empirical(); noise = 0.5 }
    sensors k { availability = fixed(s) }
    maximize variance_reduction(f); subject to { count <= 2 }"""
TERMS = """contract everyone for cars {
      only if owner.optout != "yes" and owner.until >= "2026-03-20"
      never within owner.radius * 1 m of point(owner.lat, owner.lon)
    }
    contract basic for cars where owner.tier == "basic" { at least 30 min between probes }"""
AUDIT = f'time {{ zone = "America/Denver" }}; sensors cars {{ owners = "owners.csv" }}\n{TERMS}'
FLEET = f"""time {{ start = "2026-03-20 08:00"; slots = 2; step = 30 min; zone = "America/Denver" }}
    sites s = grid(around("traces.csv"), spacing: 800 m)
    sensors cars {{ availability = traces("traces.csv", snap: 600 m); owners = "owners.csv" }}
    {TERMS}
    maximize coverage(radius: 900 m); subject to {{ count <= 4 }}"""
LAYOUTS = ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d"]


def study(random):
    """Every table as text. Each owner in the log breaks one clause."""
    values = random.normal(40, 3, (36, 1)) + random.normal(0, 1.5, (36, 5))
    history = pd.DataFrame(
        values.round(1), pd.date_range("2026-01-13", periods=36).rename("time"), list("abcde")
    )
    history = history.melt(var_name="site", ignore_index=False).reset_index().assign(unit="ug/m3")
    homes = random.uniform(0, 0.03, (5, 2)) + np.array([39.7, -105.0])
    owners = pd.DataFrame({"owner": OWNERS, "lat": homes[:, 0].round(4), "lon": homes[:, 1].round(4)})
    owners = owners.assign(radius=400, tier=["plus", "plus", "plus", "basic", "basic"])
    owners = owners.assign(optout=["no", "yes", "no", "no", "no"], until="2026-12-31")
    owners.loc[2, "until"] = "2025-11-30"
    walks = (homes[:, None] + random.normal(0, 0.003, (5, 20, 2)).cumsum(axis=1)).reshape(-1, 2).round(4)
    times = np.tile(pd.date_range("2026-03-19 08:00", periods=20, freq="3min"), 5)
    traces = pd.DataFrame(
        {"owner": np.repeat(OWNERS, 20), "time": times, "lat": walks[:, 0], "lon": walks[:, 1]}
    )
    logs = {
        owner: pd.DataFrame(
            {"owner": owner, "time": ["2026-03-20 08:00", "2026-03-20 09:00"], "lat": 39.8, "lon": -104.9}
        )
        for owner in OWNERS[:4]
    }
    logs["ann"].loc[1, ["lat", "lon"]] = homes[0].round(4)
    logs["dee"].loc[1, "time"] = "2026-03-20 08:10"
    log = logs[random.choice(OWNERS[:4])].assign(value=7)
    tables = {
        "sites": pd.DataFrame({"id": list("abcde")}),
        "history": history,
        "owners": owners,
        "traces": traces,
    }
    return {name: table.astype(str) for name, table in (tables | {"log": log}).items()}


def spoil(table, random):
    """Change one row, or one whole column, and return the rows that were changed."""
    numbers = [name for name in ("value", "lat", "lon", "radius") if name in table]
    texts = [name for name in ("site", "owner", "tier", "optout", "unit") if name in table]
    date = "time" if "time" in table else "until"
    rows = [random.integers(len(table))]
    slip = random.choice(["code", "unit", "sign", "swap", "date", "case"])
    if slip in ("date", "case") and random.random() < 0.3:
        rows = list(table.index)
    column = random.choice(texts if slip == "case" else numbers)
    cells = table.loc[rows, column]
    if slip == "code":
        table.loc[rows, column] = random.choice(
            ["-999", "-9999"] if column == "radius" else ["-999", "9999", "0"]
        )
    elif slip == "unit":
        factor = {"value": 1000, "radius": 0.001}.get(column, np.pi / 180)
        table.loc[rows, column] = (cells.astype(float) * factor).astype(str)
    elif slip == "sign":
        table.loc[rows, column] = (-cells.astype(float)).astype(str)
    elif slip == "swap":
        pair = ["lat", "lon"] if "lat" in table else ["site", "value"]
        table.loc[rows, pair] = table.loc[rows, pair[::-1]].to_numpy()
    elif slip == "date":
        times = pd.to_datetime(table.loc[rows, date])
        table.loc[rows, date] = times.dt.strftime(
            random.choice(LAYOUTS) + (" %H:%M" if date == "time" else "")
        )
    else:
        table.loc[rows, column] = cells.str.upper() if random.random() < 0.5 else cells.str.title()
    return rows


def outcome(folder, spec, tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    model = csdsl.loads(spec, folder=folder)
    try:
        return (
            model.validate(folder / "log.csv")
            if spec is AUDIT
            else model.solve(certify=False, polish=False, validate=False, epsilon=0.1)
        )
    except csdsl.CsdslError:
        return None


def same(plan, other):
    return other is not None and plan.probes == other.probes and plan.value == other.value


@pytest.mark.parametrize("name", ["owners", "log"])
def test_no_slip_makes_an_audit_clean(tmp_path, name):
    for seed in range(150):
        random = np.random.default_rng(seed)
        tables = study(random)
        assert seed > 10 or outcome(tmp_path, AUDIT, tables).breaches
        spoil(tables[name], random)
        audit = outcome(tmp_path, AUDIT, tables)
        assert audit is None or not audit.ok, seed


@pytest.mark.parametrize("name", ["history", "traces", "owners"])
def test_no_slip_changes_a_plan_in_silence(tmp_path, name):
    spec = STATIONS if name == "history" else FLEET
    for seed in range(60):
        random = np.random.default_rng(seed)
        tables = study(random)
        clean = outcome(tmp_path, spec, tables)
        spoilt = tables[name].copy()
        rows = spoil(spoilt, random)
        plan = outcome(tmp_path, spec, tables | {name: spoilt})
        if plan is None or same(plan, clean):
            continue
        assert name != "history" and set(plan.notes) - set(clean.notes), seed
        if name == "traces":
            assert same(plan, outcome(tmp_path, spec, tables | {name: tables[name].drop(rows)})), seed
        else:
            assert not {probe.owner for probe in plan.probes} & set(tables[name].owner[rows]), seed
