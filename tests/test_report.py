"""The review page, in headless Chromium."""

import os
import shutil

import pytest
from helpers import photo, save

from mmseg_see.outputs.records import Row
from mmseg_see.outputs.results import picture_of
from mmseg_see.review.report import render_report

HOSTILE = '</script><img src=x onerror="document.title=\'ran\'"> é&蟹'


@pytest.fixture(scope='module')
def browser():
    webdriver = pytest.importorskip('selenium.webdriver')
    binary, driver = shutil.which('chromium'), shutil.which('chromedriver')
    if not binary or not driver:
        pytest.skip('needs chromium and chromedriver')
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = ['headless', 'disable-gpu', 'disable-quic', 'no-first-run', 'disable-sync']
    flags += ['disable-background-networking', 'disable-component-update']
    flags += ['no-sandbox'] if hasattr(os, 'geteuid') and os.geteuid() == 0 else []
    for flag in flags:
        options.add_argument(f'--{flag}')
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def page(browser, tmp_path):
    rows = [
        Row(
            f'image {i:04}',
            'points',
            i % 10 > 0,
            'a reason',
            (i * 7 % 5000 + 1) / 5001,
            i / 5000,
            40,
            15,
        )
        for i in range(4999)
    ]
    rows.append(Row(HOSTILE, 'points', True, 'a reason', 0.0, 0.5, 40, 15))
    save(tmp_path / picture_of(HOSTILE), photo((192, 768)))
    items = [vars(row) | {'picture': picture_of(row.name), 'size': (60, 80)} for row in rows]
    (tmp_path / 'report.html').write_text(render_report(items), encoding='utf-8')
    browser.get((tmp_path / 'report.html').as_uri())
    return browser


def names(page):
    return page.execute_script(
        "return [...document.querySelectorAll('h2')].map(h => h.textContent)"
    )


def test_least_trusted_come_first_and_names_stay_text(page):
    assert names(page)[:2] == [HOSTILE, 'image 0000']
    assert len(names(page)) == 50  # of 5,000: only one page is in the document
    assert page.title == 'Labels to review'
    picture, ring = (page.find_element('css selector', s).rect for s in ('img', '.click'))
    assert (ring['x'] + ring['width'] / 2 - picture['x']) / picture['width'] == pytest.approx(
        1 / 6, abs=0.01
    )
    assert (ring['y'] + ring['height'] / 2 - picture['y']) / picture['height'] == pytest.approx(
        1 / 4, abs=0.01
    )


def test_sorting_filtering_and_paging(page):
    from selenium.webdriver.support.select import Select

    Select(page.find_element('id', 'sort')).select_by_value('-area')
    assert names(page)[0] == 'image 4998'
    Select(page.find_element('id', 'reason')).select_by_value('rejected: a reason')
    page.find_element('id', 'next').click()
    assert names(page)[0] == 'image 4490'
    page.find_element('id', 'search').send_keys('E 012')
    assert names(page) == ['image 0120']
