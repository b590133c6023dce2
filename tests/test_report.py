"""``report.html``, opened from disk in headless Chromium."""

import numpy as np
import pytest
from browsing import Page, chromium
from folders import batch, label
from helpers import photo, rectangle, save
from hypothesis import given
from hypothesis.extra.numpy import arrays

from mmseg_see.annotations.work import Work
from mmseg_see.outputs.records import Row
from mmseg_see.review.report import render_report, render_shapes
from mmseg_see.review.shapes import outline_of, shapes_of
from mmseg_see.segmentation import Segmentation
from mmseg_see.utils.regions import Region

MARKUP = '</script><img src=x onerror="document.title=\'ran\'"> é&蟹'
CLASSES = ('background', '<b>crab')


@pytest.fixture
def page(tmp_path):
    def row(i):
        trust, reason = (i * 7 % 5000 + 1) / 5001, 'one reason' if i % 20 else 'another'
        return Row(f'image {i:04}', 'points', i % 10 > 0, reason, trust, i / 5000, 40, 15)

    rows = [*map(row, range(4999)), Row(MARKUP, 'points', False, 'another', 0.0, 0.5, 40, 15)]
    found = Segmentation.of_classes(rectangle(rows=(20, 45)).view(np.uint8), CLASSES)
    save(tmp_path / 'a.photo.jpg', photo())
    (tmp_path / 'a.js').write_text(render_shapes('a', shapes_of(found, Work(), None)))
    items = [vars(x) | {'file': f'{x.name}.jpg', 'files': 'a'} for x in rows]
    (tmp_path / 'report.html').write_text(render_report(items, CLASSES), encoding='utf-8')
    return Page(chromium(), (tmp_path / 'report.html').as_uri(), (60, 80))


def test_least_trusted_come_first_and_names_stay_text(page):
    page.expect('name', MARKUP)
    assert page.names()[:2] == [f'{MARKUP}.jpg', 'image 0000.jpg']
    assert len(page.names()) < 50  # of 5,000
    assert page.browser.title == 'Labels to review'
    assert '<b>crab' in page.text('objects')
    assert 'leaves out the ring' in page.text('advice')
    page.press('\ue014')  # the right arrow, twice
    page.press('\ue014')
    page.expect('verdict', 'Accepted')
    assert page.text('advice') == ''  # a good mask has no suggested click


def test_a_reload_and_back_keep_the_place(page):
    page.choose('sort', '-area')
    assert page.names()[0] == 'image 4998.jpg'
    page.choose('filter', 'Rejected')
    assert page.text('matches') == '1 of 501 images'
    page.browser.find_elements('css selector', '.row')[2].click()
    page.expect('name', 'image 4970')
    page.browser.refresh()
    page.expect('name', 'image 4970')
    assert page.text('matches') == '3 of 501 images'
    page.browser.back()
    page.expect('name', 'image 4990')
    page.find('search').send_keys('E 0121.jpg')
    assert page.names() == ['image 0121.jpg']


def test_the_report_of_a_folder_shows_its_masks_and_can_hide_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert label(batch('photos', a='cat dog')) == 0
    page = Page(chromium(), (tmp_path / 'out/report.html').as_uri(), (60, 80))
    page.expect('objects', 'dog')
    tinted, beside = page.colour_at(15, 30), page.colour_at(38, 30)
    page.press('h')
    page.wait(lambda: page.colour_at(15, 30) != tinted)
    assert page.colour_at(38, 30) == beside


@given(arrays(bool, (7, 9)))
def test_outlines_enclose_exactly_the_masks_pixels(mask):
    crossings = np.zeros((7, 10), int)
    for ring in outline_of(Region.of(mask)):
        corners = np.reshape(ring, (-1, 2))
        for (x, y), (next_x, next_y) in zip(corners, np.roll(corners, -1, 0), strict=True):
            assert x == next_x or y == next_y
            crossings[min(y, next_y) : max(y, next_y), x] += 1
    assert np.array_equal(crossings.cumsum(1)[:, :9] % 2, mask)
