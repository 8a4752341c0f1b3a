import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


@pytest.fixture
def page(reported):
    """The report, offline. It must ask for nothing, log no error and run no title."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page, requests, errors = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(reported.as_uri())
        yield page
        assert (requests, errors, page.evaluate("window.hacked")) == ([reported.as_uri()], [], None)
        assert page.locator("main img, main a").count() == 0


def test_every_figure_is_drawn(page):
    expect(page.locator(".plot .cartesianlayer")).to_have_count(9)
    expect(page.locator("#network .scatterlayer .point")).to_have_count(12)
    expect(page.locator("#bipartite .scatterlayer .point")).to_have_count(12 + 60)


def test_a_search_marks_its_matches_and_titles_stay_text(page, titles):
    search, labels = page.get_by_label("Search: Item network"), page.locator("#network .annotation-text")
    for word, title in zip(("SCRIPT", "href", "=sum"), titles, strict=False):
        search.fill(word)
        expect(labels).to_have_text([title])
    search.fill("thing")
    expect(page.locator("output").first).to_have_text("9 found")
    faded = page.locator("#network .scatterlayer .point[style*='opacity: 0.15']")
    expect(faded).to_have_count(3)
    search.fill("")
    expect(faded).to_have_count(0)


def test_hovering_names_an_item(page, titles):
    page.locator("#network .scatterlayer .point").first.hover(force=True)
    expect(page.locator("#network .hovertext")).to_have_text(f"{titles[0]}i0 · 20 buyers · group 1")
