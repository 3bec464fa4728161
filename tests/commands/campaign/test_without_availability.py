"""A campaign that knows nothing of where its owners go, from `check` to their pages. All data is made up."""

import pytest

import csdsl
from csdsl.reports.summaries import of_check

SPEC = """
sites places = table("places.csv")
time { start = "2026-03-03"; step = 30 min; slots = 4; zone = "Europe/Berlin" }
phenomenon level {
  kernel = exponential(length: 800 m, sd: 2); temporal = exponential(length: 1 h); noise = 0.5; mean = 0
}
sensors phones { owners = "owners.csv" }
contract terms for phones {
  only if owner.consent == "yes"
  only during 09:00 .. 15:00
}
maximize variance_reduction(level, demand: places.people)
subject to { count per slot <= 2 }
"""


@pytest.fixture
def load(tmp_path):
    (tmp_path / "places.csv").write_text("id,x,y,people\na,0,0,1\nb,900,0,2\nc,0,900,3\n")
    (tmp_path / "owners.csv").write_text("owner,consent\nwilling,YES\nkeen,yes\nunwilling,no\nblank,\n")

    def loaded(spec=SPEC):
        (tmp_path / "noise.cs").write_text(spec)
        return csdsl.load(tmp_path / "noise.cs")

    return loaded


def test_check_finds_it_sound_for_a_campaign_and_solve_refuses_it(load):
    check = load().check()
    assert check.only_for_campaigns and check.solver is None and check.notes == []
    assert "sound for `csdsl campaign`" in of_check(check)
    with pytest.raises(csdsl.CsdslError, match=r"(?s)no `availability`.*fixed\(places\)"):
        load().solve()


def test_check_finds_the_faults_that_the_campaign_would_meet(load):
    with pytest.raises(csdsl.CsdslError, match="no column `folk`"):
        load(SPEC.replace("places.people", "places.folk")).check()


def test_a_spec_that_no_campaign_can_run_still_needs_an_availability(load):
    with pytest.raises(csdsl.CsdslError, match="no `availability`"):
        load(SPEC.replace("count per slot", "count")).check()


def test_hours_that_begin_after_the_first_slots_rule_nobody_out(load):
    audit = load().validate()
    assert audit.ok and [finding.owner for finding in audit.unreachable] == ["unwilling", "blank"]


def test_a_campaign_says_why_it_asks_nobody_and_whose_terms_are_blank(load, tmp_path):
    campaign = load().campaign(tmp_path / "ledger.db")
    assert campaign.next("2026-03-03 08:30").probes == []
    assert any("allow no probe in this slot" in note for note in campaign.notes)
    assert {probe.owner for probe in campaign.next("2026-03-03 09:00").probes} == {"willing", "keen"}
    assert [note for note in campaign.notes if 'not known: "blank".' in note]
    campaign.status()
    assert [note for note in campaign.notes if 'not known: "blank".' in note]


def test_an_owners_page_does_not_call_an_open_probe_unanswered(load, tmp_path):
    model = load()
    campaign = model.campaign(tmp_path / "ledger.db")
    closed, still_open = campaign.next("2026-03-03 09:00").probes
    campaign.record([{"probe": closed.id, "value": None}])
    pages = model.contracts(tmp_path / "pages", tmp_path / "ledger.db")
    assert "<td>no</td>" in pages[closed.owner].read_text()
    assert "<td>no</td>" not in pages[still_open.owner].read_text()
