from datetime import timedelta

import pytest
from playwright.sync_api import expect

from staged_report import CHROMIUM, DESKTOP, HEBREW, NOW, PHONE, TITLES, chromium, opened

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]

# The left edge of a text's first and last letter.
ENDS = """(element) => {
    const text = element.firstChild, range = document.createRange();
    return [0, text.length - 1].map((at) => {
        range.setStart(text, at), range.setEnd(text, at + 1);
        return range.getBoundingClientRect().left;
    });
}"""
# Words of headings, and numbers, that are broken over two lines or reach out of their card.
BROKEN_WORDS = r"""() => [...document.querySelectorAll("h1, h2, h3, h4, .tiles b, .number")].flatMap((element) =>
    [...element.childNodes].filter((node) => node.data).flatMap((text) =>
        [...text.data.matchAll(/[\w,.]+/g)].filter((word) => {
            const range = document.createRange();
            range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
            const edge = (element.closest(".card") ?? document.body).getBoundingClientRect().right;
            return range.getClientRects().length > 1 || range.getBoundingClientRect().right > edge;
        }).map((word) => word[0])))"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def page(request, browser, staged):
    with opened(browser, staged, request.param) as page:
        yield page


@pytest.fixture
def phone(browser, staged):
    with opened(browser, staged, PHONE) as page:
        yield page


def choose(page, words):
    page.get_by_label("Find a product").fill(words)
    page.locator("#matches a").first.click()


def test_any_product_is_found_however_it_is_spelled(page):
    search, matches = page.get_by_label("Find a product"), page.locator("#matches a")
    expected = {
        "SCRIPT": TITLES[0],
        "href": TITLES[1],
        "=sum": TITLES[2],
        "  tier 3   cake stand regency": TITLES[3],
        "sku 777": TITLES[3],
        "GROSSE cremebrulee": TITLES[4],
        " ".join(HEBREW.split()[1::-1]): HEBREW,
        "bracelet pink": "PINK SWEETHEART BRACELET",
        "I899": "PINK SWEETHEART BRACELET",
    }
    for words, title in expected.items():
        search.fill(words)
        expect(matches).to_have_text([title])
    search.fill("thing 45")
    expect(matches.first).to_have_text("Thing 45")
    search.fill("thing")
    expect(page.locator("#found")).to_have_text("The first 10 of 892 found")
    page.get_by_role("button", name="Show more").click()
    expect(matches).to_have_count(40)
    search.fill("no such")
    expect(page.locator("#found")).to_have_text("0 found")


def test_a_product_has_its_lists_with_their_evidence_in_the_network(page):
    card, rows, numbers = map(page.locator, ("#item", "#list li", "#network .textpoint"))
    choose(page, "regency")
    expect(rows).to_have_text(
        [f"{title}from also bought · 4 shared buyers" for title in (TITLES[4], "Thing 898")]
    )
    expect(numbers).to_have_text(["1", "2"])
    for fact in (
        "Number 1 of the best sellers",
        "Number 2 of the trending",
        "448 of the customers in the placement",
    ):
        expect(card).to_contain_text(fact)
    card.get_by_role("button", name="Complements").click()
    expect(rows).to_have_text([f"{HEBREW}1,200 shared orders · 25% of this item's orders · 3.2\u00d7 chance"])
    card.get_by_role("button", name="Also bought").click()
    expect(card).to_contain_text("20 of 29 items")
    expect(numbers).to_have_count(20)

    choose(page, "bracelet")
    expect(card).to_contain_text("No list holds it, because it is out of stock")
    expect(rows).to_have_text([f"{TITLES[1]}50% alike"])
    rows.get_by_role("link").click()
    expect(card.locator("h3")).to_have_text(TITLES[1])
    page.go_back()
    expect(card.locator("h3")).to_have_text("PINK SWEETHEART BRACELET")


def test_a_dot_opens_its_item_and_a_group_can_be_picked_out(page):
    dots = page.locator("#network .scatterlayer .point")
    expect(dots).to_have_count(400)
    page.locator("#explorer [data-group='3']").click()
    lit = page.locator("#network .scatterlayer .point:not([style*='opacity: 0.15'])")
    expect(lit).to_have_count(30)
    if page.evaluate("navigator.maxTouchPoints"):
        lit.first.tap(force=True)
    else:
        lit.first.hover(force=True)
        expect(page.locator("#network .hovertext")).to_contain_text("4 buyers · 4 viewers")
        lit.first.click(force=True)
    expect(page.locator("#item h3")).to_contain_text("Thing")


def test_everything_is_drawn_and_fits(page):
    expect(page.locator(".plot .cartesianlayer")).to_have_count(4)
    choose(page, "www")
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert page.locator("#network .nsewdrag").bounding_box()["width"] > min(0.85 * width, 500)
    expect(page.locator("#fate")).to_contain_text("541,909")
    assert page.evaluate(BROKEN_WORDS) == []


def test_a_right_to_left_title_runs_from_the_right(page):
    choose(page, HEBREW)
    for place in ("#matches", "#item h3", "#trending", ".sample"):
        first, last = page.locator(f"{place} bdi").filter(has_text=HEBREW).first.evaluate(ENDS)
        assert first > last, place


def test_a_swipe_scrolls_the_page_unless_the_drawing_is_zoomed(phone):
    touch = phone.context.new_cdp_session(phone)

    def scrolled_by_swipe(plot):
        phone.locator(f"{plot} .nsewdrag").evaluate("(area) => area.scrollIntoView({block: 'center'})")
        before = phone.evaluate("scrollY")
        for step, kind in enumerate(["touchStart", *["touchMove"] * 6, "touchEnd"]):
            points = [] if kind == "touchEnd" else [{"x": 200, "y": 480 - 20 * min(step, 5)}]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            phone.wait_for_timeout(60)
        return phone.evaluate("scrollY") - before

    for plot in ("#network", "#bipartite", "#tail"):
        assert scrolled_by_swipe(plot) > 50, plot
    phone.get_by_label("Zoom in").first.click()
    assert scrolled_by_swipe("#network") == 0
    phone.get_by_role("button", name="Reset").first.click()
    assert scrolled_by_swipe("#network") > 50
    expect(phone.locator("#item")).to_be_hidden()


def test_an_old_page_says_so(phone):
    expect(phone.locator("#page-age")).to_be_hidden()
    phone.clock.set_fixed_time(NOW + timedelta(days=5, hours=12))
    phone.reload()
    expect(phone.locator("#page-age")).to_contain_text("5 days ago")
