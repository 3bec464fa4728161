"""`record`, `status` and `forget`."""

import struct

import numpy as np
import pandas as pd
import pytest

import csdsl
from tests.support.campaigns import DRIVERS, HOME, SITES, TRACES, answers, asked, at, owners

NOW = at("02 10:00")
EVERYONE = "count per slot <= 99"


def faults(call, *arguments):
    with pytest.raises(csdsl.CsdslError) as failure:
        call(*arguments)
    return failure.value.diagnostics


def test_each_bad_row_is_named_and_changes_nothing(folder):
    campaign = folder.spec(EVERYONE, HOME)
    campaign.next(NOW)
    campaign.record({"probe": [1], "value": [9], "site": ["s1"]})
    bad = [
        "1,8,s1,,",
        "99,8,s1,,",
        "two,8,s1,,",
        ",8,s1,,",
        "2,high,s1,,",
        "3,8,nowhere,,",
        "4,8,,,",
        "5,-999,s1,,",
    ]
    bad += ["6,8,,145,7", "7,8,,7.0,45.07", "8,inf,s1,,", "9,8,s1,,", "9,7,s1,,"]
    good = ["1,9,s1,,", "10,8,,45.02,7", "11,,,,", "12,8.5,s2,,", "12,8.5,s2,,"]
    path = folder.path / "answers.csv"
    path.write_text("\n".join(["probe,value,site,lat,lon", *bad, *good]))
    *named, summary = faults(campaign.record, path)
    assert [fault.span.line for fault in named] == list(range(2, 2 + len(bad)))
    assert "13 bad rows" in summary.message and "45.07" not in str(named)
    stored = folder.probes().set_index("id")
    assert stored["value"].dropna().to_dict() == {1: 9, 10: 8, 12: 8.5}
    assert stored["answered"].dropna().to_dict() == {1: 1, 10: 1, 11: 0, 12: 1}


def test_recording_again_changes_no_byte(folder):
    campaign = folder.spec()
    table = answers(campaign.next(NOW))
    campaign.next(at("09 10:00"))
    assert campaign.record(table).answered == 2
    stored = folder.ledger.read_bytes()
    assert campaign.record(table).repeated == 2 and campaign.record(table[:0]).repeated == 0
    assert faults(campaign.record, table.drop(columns="value"))[0].code == "unknown-column"
    assert folder.ledger.read_bytes() == stored


def test_an_answer_from_home_is_a_breach_without_its_place_or_value(folder):
    campaign = folder.spec(EVERYONE, f"{HOME}; pay answers")
    first, second, third, *_ = campaign.next(NOW).probes
    rows = {"probe": [1, 2, 3], "value": [12.34567, 11, None], "lat": [45.07012, None, 45.07012], "lon": 7.0}
    rows["site"] = [None, "s7", None]
    assert campaign.record(rows).breaches == [1, 2, 3] and campaign.record(rows).repeated == 3
    assert not any(struct.pack(">d", number) in folder.ledger.read_bytes() for number in (45.07012, 12.34567))
    status = campaign.status(folder.path / "log.csv")
    assert (status.breaches, status.cost) == (3, 2)
    for log in (folder.ledger, folder.path / "log.csv"):
        breaches = folder.model.validate(log).breaches
        assert {breach.owner for breach in breaches} == {first.owner, second.owner, third.owner}
    campaign.forget(first.owner)
    folder.spec(EVERYONE, "pay answers")
    assert [(breach.owner, breach.rows) for breach in folder.audit().breaches] == [(None, [1, 2, 3])]


def test_a_new_home_hides_earlier_answers_and_makes_them_no_breach(folder):
    rows = owners(valid_from="2026-01-01")
    folder.write("owners.csv", rows)
    campaign = folder.spec(terms=HOME)
    campaign.next(NOW)
    early = {"probe": [1], "value": [11.5], "lat": [45.01003], "lon": [7.0]}
    campaign.record(early)
    folder.write("owners.csv", pd.concat([rows, rows.assign(valid_from="2026-03-02 10:30", lat=45.01)]))
    campaign.next(at("02 11:00"))
    assert campaign.record(early).repeated == 1 and campaign.record(early | {"probe": [2]}).breaches == []
    assert folder.probes()["lat"].notna().sum() == 1 and folder.audit().ok
    campaign.status(folder.path / "log.csv")
    assert "45.01" not in (folder.path / "log.csv").read_text()


def test_a_position_is_refused_while_its_owners_zone_is_unknown(folder):
    campaign = folder.spec(terms=HOME)
    slot = campaign.next(NOW)
    folder.write("owners.csv", owners(lat=None))
    assert "may be private" in faults(campaign.record, answers(slot))[0].message


def test_an_open_probe_holds_its_pay_and_a_blank_gives_it_back(folder):
    campaign = folder.spec("cost per calendar day <= 4", "pay answers", time="step = 1 h; slots = 1")
    first = campaign.next(at("02 22:00"))
    campaign.record(answers(first, None)[:1])
    (use,) = campaign.status().budgets
    assert (len(first.probes), use.spent, use.held, use.left) == (2, 0, 1, 3)
    assert len(campaign.next(at("02 23:00")).probes) == 3
    assert "gone back to the budgets" in faults(campaign.record, answers(first))[0].message
    assert campaign.status().budgets[0].spent == 1


def test_an_answer_may_follow_a_blank_if_the_probe_was_paid_anyway(folder):
    campaign = folder.spec(terms="pay n")
    slot = campaign.next(NOW)
    assert campaign.record(answers(slot, None)).unanswered == 2 == campaign.record(answers(slot)).answered
    assert "different answer" in faults(campaign.record, answers(slot, None))[0].message


@pytest.mark.parametrize("period", ["", "per calendar week"])
def test_pay_by_answers_follows_its_curve_in_whatever_order_they_come(folder, period):
    generator = np.random.default_rng(1)
    pool = "availability = fixed(area where lat < 45.025); repeat = 2"
    campaign = folder.spec(
        "count per slot <= 5", f"pay 0.1 * n + answers^2 {period}", pool, "step = 1 h; slots = 1"
    )
    waiting = []
    for time in pd.date_range(at("06 10:00"), periods=8, freq="13h"):
        waiting += [probe.id for probe in campaign.next(time).probes]
        generator.shuffle(waiting)
        now, waiting = waiting[:4], waiting[4:]
        campaign.record({"probe": now, "value": generator.choice([10, np.nan], 4, p=[0.7, 0.3])})

    made = folder.probes()
    made["week"] = (made["time"] >= at("09").timestamp()) & bool(period)
    groups = made.assign(yes=made["answered"] == 1, maybe=made["answered"] != 0).groupby(["owner", "week"])
    sums = groups[["yes", "maybe", "pay", "held"]].sum()
    assert sums["pay"].tolist() == pytest.approx((0.1 * groups.size() + sums["yes"] ** 2).tolist())
    assert sums["held"].tolist() == pytest.approx((0.1 * groups.size() + sums["maybe"] ** 2).tolist())
    assert folder.audit().ok


def test_forget_leaves_no_byte_of_an_owner_and_the_budget_as_it_was(folder):
    campaign = folder.spec("cost per calendar day <= 72", f"{HOME}; pay n", time="step = 1 h; slots = 1")
    gone = "driverc"
    for hour in range(18, 22):
        slot = campaign.next(at(f"02 {hour}:00"))
        is_theirs = np.array(asked(slot)) == gone
        table = answers(slot, site=None).assign(lat=np.where(is_theirs, 45.020987, 45.01), lon=7.0)
        campaign.record(table.assign(value=np.where(is_theirs, 12.34567, 10)))
    traces = [gone.encode(), struct.pack(">d", 45.020987), struct.pack(">d", 12.34567)]
    before = campaign.status()
    assert all(trace in folder.ledger.read_bytes() for trace in traces)

    assert campaign.forget(gone) == csdsl.ForgottenOwner(probes=4, owed=4)
    assert not any(trace in folder.ledger.read_bytes() for trace in traces)
    after = campaign.status()
    assert after.budgets == before.budgets and after.paid_to_forgotten == 4 and len(after.owners) == 11
    assert campaign.forget(gone).probes == 0 and gone not in asked(campaign.next(at("02 21:00")))
    assert "forgotten" in faults(campaign.record, table)[0].message

    for hour in (22, 23):
        assert gone not in asked(campaign.next(at(f"02 {hour}:00"), online=DRIVERS))
    assert not any(trace in folder.ledger.read_bytes() for trace in traces)
    assert [path.name for path in folder.path.glob("*ledger*")] == ["ledger.db"]
    assert campaign.status().cost == 70 and folder.audit().ok
    folder.spec("cost per calendar day <= 69", f"{HOME}; pay n")
    assert "is 70, over 69" in folder.audit().breaches[0].message


def test_solve_counts_what_forgotten_owners_were_paid(folder):
    pool = 'availability = fixed(area); past = "ledger.db"; cost = 1'
    campaign = folder.spec("cost per calendar day <= 9; count per slot <= 7", pool=pool)
    campaign.forget(asked(campaign.next(at("02 23:00")))[0])
    assert folder.model.solve(certify=False).cost == 2


def test_forgetting_a_misspelt_owner_is_an_error_and_everyone_may_go(folder):
    campaign = folder.spec(pool=TRACES)
    campaign.next(NOW)
    assert faults(campaign.forget, "Drivera")[0].hint == 'Did you mean "drivera"?'
    for driver in DRIVERS:
        campaign.forget(driver)
    assert asked(campaign.next(at("02 11:00"))) == [] and campaign.status().probes == 2


def test_ids_stay_text_in_the_ledger_the_log_and_the_page(folder):
    ids = ["'); DROP TABLE probes; --", "=1+1", "<script>x</script>", "\x1b[2J", "é?", ":owner"]
    folder.write("owners.csv", pd.DataFrame({"owner": ids}))
    campaign = folder.spec(EVERYONE, "pay n", pool="")
    slot = campaign.next(NOW)
    campaign.record(answers(slot).assign(site=SITES["id"][:6]))
    outputs = [folder.path / f"status.{ending}" for ending in ("csv", "html", "json")]
    status = campaign.status(outputs)
    log, page, _ = (path.read_text() for path in outputs)
    assert sorted(asked(slot)) == sorted(ids) == [account.owner for account in status.owners]
    assert ",=1+1" not in log and "<script" not in page and "\x1b" not in page and "Uncertainty" in page
    assert folder.model.validate(outputs[0]).pay == dict.fromkeys(ids, 1)
    assert [path.stat().st_mode & 0o777 for path in outputs] == [0o600] * 3
    assert campaign.forget(ids[0]).probes == 1


def test_status_changes_nothing_and_writes_over_no_input(folder):
    campaign = folder.spec("count per calendar week <= 9")
    assert campaign.status().budgets[0].left == 9 and not folder.ledger.exists()
    assert faults(campaign.record, {"probe": [1], "value": [1]})[0].code == "missing-file"
    campaign.next(NOW)
    stored = folder.ledger.read_bytes()
    (folder.path / "link.csv").symlink_to(folder.ledger)
    for name in ("link.csv", "owners.csv"):
        assert faults(campaign.status, folder.path / name)[0].code == "bad-output"
    campaign.status(folder.path / "page.html")
    assert "ledger itself" in faults(campaign.record, folder.ledger)[0].message
    assert folder.ledger.read_bytes() == stored


def test_a_ledger_gives_the_estimates_of_its_answers(folder):
    campaign = folder.spec()
    campaign.record(answers(campaign.next(at("02 00:00")), 14.0, "s3"))
    plain = pd.DataFrame({"site": "s3", "time": at("02 00:00"), "value": [14.0, 14.0]})
    pd.testing.assert_frame_equal(folder.model.predict(folder.ledger), folder.model.predict(plain))
