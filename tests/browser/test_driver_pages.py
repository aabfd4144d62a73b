"""A driver's page on a phone, and on paper."""

import pytest

from roundsman.writing.handouts import handouts
from tests.writing.test_handouts import food_bank

PHONE = {"width": 390, "height": 844}


@pytest.fixture
def written(tmp_path):
    """Hands out the same plan anew at each call, and gives a page's address."""

    def write(name):
        (tmp_path / name).write_bytes(handouts(food_bank())[name])
        return (tmp_path / name).as_uri()

    return write


def ticks(page):
    return [box.is_checked() for box in page.get_by_role("checkbox").all()]


def test_ticks_survive_a_reload_and_reach_no_other_page(blank_page, written):
    page, anna = blank_page, written("Anna.html")
    page.goto(anna)
    assert not page.get_by_text("forgets your ticks").count()
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.get_by_label("Stop 2 is done").uncheck()
    page.reload()
    assert ticks(page) == [True, False]
    page.goto(written("Bo.html"))
    assert ticks(page) == [False]
    page.goto(anna)
    assert ticks(page) == [True, False]
    written("Anna.html")  # the same round, a week later
    page.reload()
    assert ticks(page) == [False, False]


def test_a_viewer_that_stores_nothing_says_so(browser):
    with browser.new_context() as viewer:
        page = viewer.new_page()
        page.set_content(handouts(food_bank())["Bo.html"].decode())  # no origin, so no storage
        page.get_by_role("checkbox").check()
        assert page.get_by_text("forgets your ticks").is_visible()


def test_the_page_is_whole_on_a_phone_without_scripts_or_a_network(browser, written):
    options = {"viewport": PHONE, "java_script_enabled": False, "offline": True}
    with browser.new_context(**options) as phone:
        page = phone.new_page()
        page.goto(written("Anna.html"))
        for words in ("Koivutie 22 B", "Door code 7731", "09:00–12:00", "forgets your ticks"):
            assert page.get_by_text(words).is_visible()
        page.get_by_label("Stop 1 is done").check()
        assert ticks(page) == [True, False]
        for target in page.locator("a, label").all():
            box = target.bounding_box()
            assert min(box["width"], box["height"]) >= 44
            assert 0 <= box["x"] <= PHONE["width"] - box["width"]
        page.emulate_media(media="print")
        shown = [link.inner_text() for link in page.locator("a:visible").all()]
        assert shown == ["+358 40 555 0102", "040 555 0101"]
