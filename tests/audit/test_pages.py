"""Owners' pages, and what no output may show. All data is made up."""

import re
from pathlib import Path

import pandas as pd
import pytest

from csdsl.diagnostics import CsdslError

TERMS = """
    time { zone = "Europe/Rome" }
    sensors cars { owners = "owners.csv" }
    contract all for cars {
      only if owner.id != "zelda"
      only during 22:00 .. 02:00 on [fri, sat]
      at most 1 probe per 90 min
      pay owner.rate * n
    }
    contract zelda_only for cars where owner.id == "zelda" { at most 777 probes }"""
OWNERS = "owner,rate | yorick,1.25 | zelda,9.87 | xavier,"
LOG = "owner,time | yorick,2026-03-06 22:00 | yorick,2026-03-06 23:00 | zelda,2026-03-07 01:11 | ghost,"


def words(path):
    return " ".join(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", path.read_text("utf-8")).split())


def test_a_page_holds_its_owners_matters_and_no_others(model):
    pages = model(TERMS, owners=OWNERS, log=LOG).contracts("pages", "log.csv")
    assert list(pages) == ["yorick", "zelda", "xavier"]
    text = words(pages["yorick"])
    for phrase in (
        "only from 22:00 until 02:00 the next day starting on Friday and Saturday. Kept",
        "at most 1 time in any 90 minutes. Broken",
        "Fri 6 Mar 2026, 23:00 CET 3 1.25",
        "Total 2.50",
    ):
        assert phrase in text
    assert not re.search(r"zelda|xavier|ghost|9\.87|777|01:11|://|src=|href=", pages["yorick"].read_text())
    assert "must not be asked at all" in words(pages["xavier"])


def test_no_page_calls_an_unchecked_term_kept(model):
    text = words(model(TERMS, owners=OWNERS, log="owner | yorick").contracts("pages", "log.csv")["yorick"])
    assert "90 minutes. Not checked" in text and "keeps all" not in text


def test_without_a_log_a_page_states_the_terms(model):
    text = words(model(TERMS, owners=OWNERS).contracts("pages")["yorick"])
    assert "Total pay 1 1.25 2 2.50" in text and "Kept" not in text


def test_no_id_steers_a_file_or_a_browser(model, tmp_path):
    ids = [
        "<script>alert(1)</script>",
        "../x",
        "/tmp/x",
        "..\\x",
        "CON",
        "con",
        "nul.txt",
        "index",
        ".",
        "..",
    ]
    ids += [
        "ann",
        "Ann",
        "ANN",
        "a" * 5000,
        "a" * 5001,
        "\u00e9",
        "a\nb",
        "{{ 7 * 7 }}",
        "C:x",
        "-rf",
    ]
    cars = model("sensors cars {}; contract c for cars { pay n }")
    pages = cars.contracts("out/pages", pd.DataFrame({"owner": ids}))
    assert list(pages) == ids
    assert {path.resolve() for path in pages.values()} == {p for p in tmp_path.rglob("*") if p.is_file()}
    assert len({path.name.casefold() for path in pages.values()}) == len(ids)
    for path in pages.values():
        assert path.parent == Path("out/pages") and re.fullmatch(
            r"[a-z0-9][\w~-]{,60}\.html", path.name, re.A
        )
        assert path.stem not in ("con", "index") and "<script" not in path.read_text("utf-8")


def test_a_page_replaces_no_input(model):
    cars = model("sensors cars {}; contract c for cars { pay n }")
    Path("ann.html").write_text("owner\nann\n")
    for folder in (".", "ann.html"):
        with pytest.raises(CsdslError, match="bad-output"):
            cars.contracts(folder, "ann.html")
    assert Path("ann.html").read_text() == "owner\nann\n"


@pytest.mark.parametrize(
    "centre", ["point(owner.lat, owner.lon)", "point(45.61728, 7.39506)", "point(north, east)"]
)
def test_no_output_shows_a_centre_or_a_fix_inside_a_zone(model, centre):
    places = ["45.61733,7.39511", "45.64,7.42", "45.65,7.43", "45.66,7.42"]
    fixes = [f"ann,2026-03-02 16:{10 * step:02},{place}" for step, place in enumerate(places)]
    cars = model(
        f"""param north = 45.61728; let east = 7.39506
        sites area = grid("fixes.csv", spacing: 500 m)
        time {{ start = "2026-03-02 16:00"; slots = 2; step = 20 min; zone = "Europe/Rome" }}
        phenomenon air {{ kernel = rbf(length: 1 km, sd: 1); temporal = white(); noise = 1 }}
        sensors cars {{ availability = traces("fixes.csv", snap: 400 m); owners = "owners.csv" }}
        contract c for cars {{ never within 500 m of {centre}; pay n }}
        maximize variance_reduction(air)
        subject to {{ cost <= 2 }}""",
        owners="owner,lat,lon | ann,45.61728,7.39506",
        fixes=" | ".join(["owner,time,lat,lon", *fixes]),
        bad="owner,lat,lon | ann,45.61733,7.39511x",
    )
    plan, audit = cars.solve(epsilon=0.2), cars.validate("fixes.csv")
    assert [breach.rows for breach in audit.breaches] == [[2]]
    saved = [Path(f"plan.{ending}") for ending in ("json", "csv", "geojson", "html")]
    for path in saved:
        plan.save(path)
    saved += [*cars.contracts("logged", "fixes.csv").values(), *cars.contracts("planned", plan).values()]
    with pytest.raises(CsdslError) as refusal:
        cars.validate("bad.csv")
    outputs = [
        plan,
        audit.to_json(),
        cars.validate().to_json(),
        cars.check().to_json(),
        cars.notes,
        refusal.value,
    ]
    for output in [*map(str, outputs), *(path.read_text("utf-8") for path in saved)]:
        assert not re.search(r"45\.617[23]|7\.395[01]", output)
