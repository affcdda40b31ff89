"""The report in chromium."""

from contextlib import contextmanager
from operator import le

import pytest

from tests.ledgers import Life, hostile, night, troubled, write_ledger
from tests.real.browser import browser_page

pytestmark = pytest.mark.real


@contextmanager
def opened(project, width=1280):
    """The page must ask for nothing but itself, and the browser must have no complaint."""
    url = project.run("report", "--json").json["url"]
    with browser_page(width, 800) as page:
        asked, complaints = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.goto(url)
        yield page
        assert (asked, complaints) == ([url], [])


def test_five_hundred_units_can_be_taken_in_and_looked_into(project):
    write_ledger(project.home, [*troubled(), *night(500)])
    with opened(project) as page:
        for answer in ("#landed", "#needs-you", "#cost"):
            box = page.locator(answer).bounding_box()
            assert box["y"] + box["height"] < 400
        attempts = len(project.events("dispatched"))
        assert page.locator(".lane :is(.running, .broken)").count() == attempts

        width = page.locator(".lanes").bounding_box()["width"]
        page.locator("#zoom").fill("2")
        assert page.locator(".lanes").bounding_box()["width"] == pytest.approx(4 * width, rel=0.02)

        page.locator("#graph g.critical").first.click()
        page.locator(".unit[open]").get_by_text("Landed as").wait_for()

        page.locator("#filter").fill("stopped owner")
        assert page.locator(".unit:not([hidden]) .name").all_text_contents() == ["needs-owner"]
        page.locator("#andon").get_by_role("link", name="review-open").click()
        page.locator("#unit-review-open b", has_text="The last page is skipped").wait_for()


@pytest.mark.parametrize("start", [0, 3, 7])
def test_the_timelines_labels_stay_apart_and_whole_at_its_narrowest(project, start):
    write_ledger(project.home, Life("a", at=start).run(took=22).events)
    with opened(project, width=375) as page:
        boxes = [label.bounding_box() for label in page.locator(".axis div span").all()]
        axis = page.locator(".axis div").bounding_box()
        ends = [box["x"] + box["width"] for box in boxes]
        limits = [*(box["x"] for box in boxes[1:]), axis["x"] + axis["width"]]
        assert len(boxes) > 2 and all(map(le, ends, limits))


def test_hostile_text_shows_as_text_even_on_a_phone(project):
    hostile(project.home)
    with opened(project, width=375) as page:
        page.locator("#unit-evil > summary").click()
        page.locator("#unit-evil dl").wait_for()
        assert "<script>document.title = 1</script>" in page.inner_text("#unit-evil")
        assert page.title() == "repo · flywheel report"
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
