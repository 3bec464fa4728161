"""The commands of a campaign, as a shell sees them."""

import pytest

from tests.support.campaigns import Folder, fixes

FILES = "spec.cs ledger.db"


@pytest.fixture(autouse=True)
def campaign(folder):
    files = Folder(folder)
    files.spec("count per slot <= 2; cost per calendar week <= 900", "pay 1.25 * answers")
    files.write("later.csv", fixes("2026-03-02", 1, hours=(9, 11)))


def test_a_cycle_in_json(cli, folder):
    asked = cli(f"campaign next {FILES} --at 2026-03-02T10:05 --json")
    assert asked.status == 0 and list(asked.json) == ["slot", "probes"]
    assert set(asked.json["probes"][0]) == {"id", "pool", "sensor", "owner", "time", "cost"}
    assert cli(f"campaign next {FILES} --at 1772442600 --json").out == asked.out

    (folder / "answers.csv").write_text("probe,value,site\n1,9,s1\n7,9,s1\n")
    refused = cli(f"campaign record {FILES} answers.csv --json")
    assert refused.status == 2 and refused.json["diagnostics"][0]["line"] == 3
    status = cli(f"campaign status {FILES} --json").json
    assert (status["format"], status["answered"], status["cost"]) == ("csdsl-ledger/1", 1, 1.25)
    assert cli(f"validate {FILES}").status == 0
    assert cli(f"campaign forget {FILES} {status['owners'][0]['owner']} --json").json["probes"] == 1


@pytest.mark.parametrize("time", ["soon", "2026-13-01", "nan", "0001-01-01", "9999-01-01"])
def test_a_bad_time_makes_no_ledger(cli, folder, time):
    assert cli(f"campaign next {FILES} --at {time}").status == 2 and not (folder / "ledger.db").exists()


def test_without_a_time_it_is_now(cli):
    first = cli(f"campaign next {FILES}")
    assert first.status == 0 and "has passed" in cli(f"campaign next {FILES} --at 2026-03-02").err


def test_a_replay_says_what_it_knew(cli):
    shown = cli("campaign replay spec.cs later.csv --knows positions --delay 15min")
    assert shown.status == 0 and "the latest positions, 15 min late" in shown.out and "No breach" in shown.out
