import shutil

import pandas as pd
import pytest

import csdsl


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page on a phone's screen, and checks that it is whole, quiet and offline."""

    def opened(html):
        path, tab = (
            tmp_path / "page.html",
            browser.new_page(viewport={"width": 360, "height": 700}, offline=True),
        )
        path.write_text(html, "utf-8")
        complaints, requests = [], []
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: complaints.append(what))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        assert not complaints and [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
        assert tab.evaluate("document.scripts.length == 0 && document.documentElement.scrollWidth <= 360")
        return tab

    return opened


@pytest.mark.parametrize("name", ["air", "asset_search", "buses", "city", "water"])
def test_bundled_plans(visit, bundled, name, page_of):
    plan = bundled(name).solve(polish=False, epsilon=0.1)
    tab = visit(page_of(plan))
    assert tab.inner_text("h1") == plan.model and tab.locator("img").count() >= 2
    assert tab.locator('[role=region]:not([aria-label$="close"]) tbody tr').count() == len(plan.probes)
    # A phone's first screen says what to do, what that brings, and whether it was tested.
    box = tab.locator(".tested").bounding_box()
    assert tab.inner_text(".instruction") and box["y"] + box["height"] < 700


def test_hostile_ids_stay_text(visit, hostile, page_of, predict_with_page):
    ids, model = hostile
    plan = model.solve()
    tab = visit(page_of(plan))
    assert tab.title() == tab.inner_text("h1") == plan.model
    assert set(tab.locator("bdi").all_inner_texts()) == set(ids) <= set(tab.locator("td").all_inner_texts())
    assert {f"{id}: Ask" for id in ids} == set(tab.locator("path title").all_text_contents())
    tab.set_content(plan._repr_html_())
    assert set(ids) <= set(tab.locator("td").all_inner_texts()) and not tab.locator("script, img").count()
    _, page = predict_with_page(
        model, pd.DataFrame({"site": ids[:1], "time": ["2026-03-02 16:00"], "value": [1.0]})
    )
    assert set(ids) <= set(visit(page).locator("td").all_inner_texts())


def test_hostile_settings_stay_text(visit, hostile, page_of):
    ids, model = hostile
    for settings in ({"k": [1, 2], "tag": [ids[0], ids[2], ids[-1]]}, {"tag": ids}):
        tab = visit(page_of(model.with_params({"k": 1}).sweep(settings)))
        assert set(settings["tag"]) <= set(tab.locator("td").all_inner_texts())


def test_fusion(visit, page_of):
    complete = pd.DataFrame({"north": [-2, -1, 0], "south": [-2, 0, 0]})
    incomplete = pd.DataFrame({"north": [4, 4, None, None], "south": [None, None, -4, -1]})
    tab = visit(page_of(csdsl.fuse(complete, incomplete, shrink=0)))
    assert "a fold at 0.8252333" in tab.inner_text("dl") and tab.locator("img").count() == 2
