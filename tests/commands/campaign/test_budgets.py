"""Budgets hold, last their period, and are spent."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support.campaigns import DRIVERS, HOME, SITES, TRACES, ZONE, answers, owners, usual_site

FIXED = "availability = fixed(area)"
ONE_SLOT = "step = 1 h; slots = 1"


def hours(first, last, among=range(24), weekdays=range(7)):
    times = pd.date_range(f"2026-03-{first}", f"2026-03-{last} 23:00", freq="h", tz=ZONE)
    return times[times.hour.isin(among) & times.day_of_week.isin(weekdays)]


def run(campaign, times):
    return pd.Series([sum(probe.cost for probe in campaign.next(time).probes) for time in times], times)


def test_a_month_with_withdrawals_new_prices_and_late_answers(folder):
    generator = np.random.default_rng(0)
    table = owners(
        valid_from="2026-02-01", rate=generator.choice([0.5, 1, 2], 12), tier=["plus", "basic"] * 6
    )
    folder.write("owners.csv", table)
    contracts = """contract plus for cars where owner.tier == "plus" { pay owner.rate * answers }
        contract basic for cars where owner.tier == "basic" { pay owner.rate * n + 0.02 * n^2 per calendar month }"""
    terms = f"""only if owner.consent == "yes"; only during 08:00 .. 09:00 or 17:00 .. 19:00 on mon .. sat
        {HOME}; at least 2 h between probes; at most 9 probes per calendar week"""
    campaign = folder.spec("cost per calendar week <= 60", terms, more=contracts)
    changes = {
        5: (0, {"consent": "no"}),
        11: (1, {"rate": 3}),
        17: (3, {"consent": "no"}),
        20: (4, {"rate": 0.25}),
    }
    waiting = []
    for time in hours("02", "29", among=[8, 17, 18]):
        if time.hour == 17 and time.day in changes:
            row, change = changes[time.day]
            table = pd.concat(
                [table, table.iloc[[row]].assign(valid_from=f"{time:%Y-%m-%d} 12:00", **change)]
            )
            folder.write("owners.csv", table)
        if generator.random() < 0.1:
            continue  # The job has not run.
        for probe in campaign.next(time + pd.Timedelta(seconds=20)).probes:
            site = usual_site(probe.sensor)
            waiting.append(
                (probe.id, 10.0 if generator.random() < 0.8 and site < 7 else None, f"s{site % 7}")
            )
        if generator.random() < 0.7 and waiting:
            campaign.record(pd.DataFrame(waiting, columns=["probe", "value", "site"]))
            waiting = []

    audit = folder.audit()
    status = campaign.status()
    assert audit.ok and audit.probes == status.probes > 100
    assert [use.period for use in status.budgets] == ["2026-03-02", "2026-03-09", "2026-03-16", "2026-03-23"]
    assert all(54 < use.spent <= use.spent + use.held <= 60 for use in status.budgets)
    pages = folder.model.contracts(folder.path / "pages", folder.ledger)
    totals = {
        owner: re.search(r'Total</th><td class="amount">([\d.]+)<', page.read_text(), re.S)
        for owner, page in pages.items()
    }
    on_pages = {owner: float(total[1]) for owner, total in totals.items() if total}
    assert on_pages == pytest.approx(folder.probes().groupby("owner")["pay"].sum().to_dict())
    assert on_pages == pytest.approx({account.owner: account.owed for account in status.owners})
    assert sum(on_pages.values()) == pytest.approx(sum(use.spent for use in status.budgets))


def test_a_budget_for_the_whole_campaign_lasts_until_its_end(folder):
    campaign = folder.spec(
        "cost <= 18", pool=f"{FIXED}; cost = 1.5", time=f'{ONE_SLOT}; end = "2026-03-03 12:00"'
    )
    spent = run(campaign, hours("02", "03"))
    assert spent.sum() == 18 and spent.max() <= 1.5
    assert abs(spent.iloc[:18].sum() - 9) <= 1.5
    assert folder.audit().ok
    folder.spec("cost <= 17", pool=f"{FIXED}; cost = 0.1", time=f'{ONE_SLOT}; end = "2026-03-03 12:00"')
    assert "the cost for the campaign is 18, over 17" in folder.audit().breaches[0].message


def test_missed_slots_are_made_up_for_evenly(folder):
    spent = run(
        folder.spec("cost per calendar day <= 24", pool=f"{FIXED}; cost = 1", time=ONE_SLOT),
        hours("02", "02", [0, *range(16, 24)]),
    )
    assert spent.sum() == 24 and spent.max() <= 4


def test_the_pace_learns_when_the_campaign_is_run(folder):
    campaign = folder.spec("cost per calendar week <= 30", pool=f"{FIXED}; cost = 1", time=ONE_SLOT)
    spent = run(campaign, hours("02", "13", among=[9, 10], weekdays=range(5)))
    assert spent["2026-03-09":].sum() == 30 and spent["2026-03-09":].max() == 3


def test_a_trial_run_last_week_does_not_make_the_first_slot_spend_it_all(folder):
    campaign = folder.spec(
        "cost per calendar week <= 168", pool=f"{FIXED}; cost = 1; repeat = 20", time=ONE_SLOT
    )
    run(campaign, hours("05", "06", among=[15]))
    assert run(campaign, hours("09", "09", among=[0, 1])).max() <= 2


def test_slots_with_more_demand_get_more(folder):
    wanted = pd.DataFrame(
        {"time": [f"{hour:02}:00" for hour in range(24)], "value": [0] * 18 + [1, 1, 1, 9, 9, 9]}
    )
    folder.write("wanted.csv", wanted.merge(SITES["id"].rename("site"), how="cross"))
    goal = 'maximize variance_reduction(f, demand: table("wanted.csv"))'
    campaign = folder.spec("cost per calendar day <= 24", pool=f"{FIXED}; cost = 1", time=ONE_SLOT, goal=goal)
    assert run(campaign, hours("02", "02", [3, *range(18, 24)])).tolist() == [0, 2, 2, 2, 6, 6, 6]


def test_a_small_allowance_buys_what_is_worth_its_price_and_not_the_cheapest(folder):
    folder.write("sites.csv", SITES.assign(price=[1] + [2] * 7, noise=[30] + [0.5] * 7))
    campaign = folder.spec(
        "cost per calendar day <= 8", pool=f"{FIXED}; cost = price; noise = noise", time=ONE_SLOT
    )
    run(campaign, hours("02", "02"))
    assert folder.probes()["price"].tolist() == [2] * 4


def test_under_a_cap_spare_money_buys_the_better_sensor(folder):
    folder.write("sites.csv", SITES.assign(price=[0.1] + [2] * 7, noise=[3] + [0.1] * 7))
    limits = "count per slot <= 1; cost per calendar day <= 99"
    assert (
        run(folder.spec(limits, pool=f"{FIXED}; cost = price; noise = noise"), hours("02", "02", [9])).sum()
        == 2
    )


def test_limits_for_owners_and_for_groups_are_for_the_whole_campaign(folder):
    folder.write("sites.csv", SITES.assign(district=["north"] * 2 + ["south"] * 6))
    time = f'{ONE_SLOT}; end = "2026-03-02 08:00"'
    campaign = folder.spec("count per district <= 5; count per owner <= 2", pool=FIXED, time=time)
    run(campaign, hours("02", "02", range(8)))
    uses = {use.group: use.spent for use in campaign.status().budgets}
    assert (uses["north"], uses["south"], uses["s0"]) == (4, 5, 2) and folder.audit().ok
    folder.spec("count per district <= 4; count per owner <= 2", pool=FIXED, time=time)
    assert ['district "south"' in breach.message for breach in folder.audit().breaches] == [True]


def test_a_budget_for_one_tier_remembers_who_was_in_it(folder):
    rows = owners(valid_from="2026-01-01", tier=["plus"] * 6 + ["basic"] * 6)
    swapped = rows.assign(valid_from="2026-03-02 22:00", tier=rows["tier"][::-1].to_numpy())
    folder.write("owners.csv", pd.concat([rows, swapped]))
    limits = 'count(cars where owner.tier == "plus") per calendar day <= 8; forbid cars where owner.tier == "basic"'
    campaign = folder.spec(limits, time=ONE_SLOT)
    run(campaign, hours("02", "02", range(20, 24)))
    assert len(folder.probes()) == 8 == campaign.status().budgets[0].spent and folder.audit().ok


def test_an_edited_price_leaves_what_was_spent_and_promised(folder):
    limits = "cost per calendar day <= 12; count per slot <= 4"
    first = folder.spec(limits, "pay answers", f"{TRACES}; cost = 0.5", ONE_SLOT).next("2026-03-02 22:00")
    campaign = folder.spec(limits, "pay 2 * answers", f"{TRACES}; cost = 1", ONE_SLOT)
    assert [probe.cost for probe in first.probes] == [1.5] * 4
    assert [probe.cost for probe in campaign.next("2026-03-02 23:00").probes] == [3, 3]
    campaign.record(answers(first))
    assert campaign.status().budgets[0].left == 0
    audit = folder.audit()
    assert not audit.breaches and "without `valid_from`" in audit.unchecked[0].message
    assert sum(audit.pay.values()) == 4 and set(audit.pay) <= set(DRIVERS)
