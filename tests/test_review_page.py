"""The live page, with real mouse and key events."""

import numpy as np
import pytest
from browsing import Page, chromium, webdriver
from helpers import two_squares
from reviews import middle, reviewing, saved, write_photos
from selenium.webdriver import Keys

SIZE = 64, 96


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos()
    with reviewing() as client:
        page = Page(chromium(), client.address, SIZE)
        page.client = client
        yield page
        page.browser.get('about:blank')


def test_from_bare_photos_to_the_next_command(page):
    page.find('new-class').send_keys('<i>red', Keys.ENTER)
    page.expect('classes', '<i>red')
    page.do(page.at(*middle(0, 1)).click())
    page.do(page.at(48, 60).context_click())
    assert np.allclose(saved(0).background_clicks * (96, 64), [[48.5, 60.5]])
    page.find('new-class').send_keys('blue', Keys.ENTER)
    page.expect('classes', 'blue')
    page.press('b')
    x, y = middle(0, 2)
    page.drag((x - 14, y - 14), (x + 15, y + 15))
    page.press(Keys.ENTER)
    page.expect('name', '1.png')
    assert np.mean(saved(0).draw(SIZE) == two_squares(0)[1]) > 0.95
    page.press('x')
    page.press('z')  # goes back to that image
    assert ('1.png' in page.text('name'), saved(1).kind) == (True, 'unlabelled')
    page.press('y')
    assert saved(1).kind == 'no object'
    page.browser.refresh()
    page.expect('verdict', 'Finished')
    page.press(Keys.ARROW_RIGHT)
    page.press('s')
    assert page.find('commands').is_displayed()
    assert page.text('summary') == '2 of 3 images finished, 1 skipped'
    assert page.text('fit-command').startswith('mmseg-see fit photos --out out')


def test_strokes_the_brush_and_deleting_under_zoom_and_pan(page):
    x, y = middle(0, 1)
    page.drag((x - 8, y), (x + 8, y))
    assert saved(0).kind == 'scribbles'
    page.press('v')
    page.press(Keys.ESCAPE)
    page.do(page.at(x, y).click())
    page.press(Keys.DELETE)
    assert page.text('objects') == 'None'

    # The pixel under the pointer stays there through a zoom, and follows it through a pan.
    canvas, before = page.find('canvas'), page.text('zoom')
    origin = webdriver.common.actions.wheel_input.ScrollOrigin(canvas, *page.offset(70, 20))
    page.do(page.at(70, 20).scroll_from_origin(origin, 0, -200))
    page.wait(lambda: page.text('zoom') != before)
    page.do(
        page.at(70, 20).key_down(' ').click_and_hold().move_by_offset(-90, 40).release().key_up(' ')
    )
    page.press('r' + '[' * 8)
    page.do(page.at(70, 20).move_by_offset(-90, 40).click())
    assert saved(0).objects[0].mask.box == (70, 20, 1, 1)

    page.client.act(0, 'clear')  # as another tab would
    page.expect('objects', 'None')
