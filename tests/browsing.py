"""Headless Chromium, driven by real mouse and key events."""

import atexit
import io
import os
import shutil
from functools import cache

import pytest
from PIL import Image

pytest.importorskip('selenium')
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait


@cache
def chromium():
    binary, driver = shutil.which('chromium'), shutil.which('chromedriver')
    if not binary or not driver:
        pytest.skip('needs chromium and chromedriver')
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = ['headless', 'disable-gpu', 'disable-quic', 'no-first-run', 'disable-sync']
    flags += ['disable-background-networking', 'disable-component-update', 'window-size=1100,900']
    flags += ['no-sandbox'] if hasattr(os, 'geteuid') and os.geteuid() == 0 else []
    for flag in flags:
        options.add_argument(f'--{flag}')
    browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
    atexit.register(browser.quit)
    return browser


class Page:
    """Points are pixels of an image of ``size`` that is fitted to the window."""

    def __init__(self, browser, address, size):
        self.browser, self.size = browser, size
        browser.get(address)
        self.wait(lambda: self.text('name'))

    def find(self, name):
        return self.browser.find_element('id', name)

    def text(self, name):
        return self.browser.execute_script(f'return document.getElementById("{name}").textContent')

    def names(self):
        script = "return [...document.querySelectorAll('.row .name')].map(x => x.textContent)"
        return self.browser.execute_script(script)

    def wait(self, condition):
        WebDriverWait(self.browser, 120, 0.03).until(lambda _: condition())

    def expect(self, name, text):
        self.wait(lambda: text in self.text(name))

    def choose(self, name, value):
        Select(self.find(name)).select_by_value(value)

    def offset(self, x, y):
        """From the middle of the canvas."""
        canvas, (height, width) = self.find('canvas').size, self.size
        scale = min((canvas['width'] - 12) / width, (canvas['height'] - 12) / height)
        return round((x + 0.5 - width / 2) * scale), round((y + 0.5 - height / 2) * scale)

    def at(self, x, y, chain=None):
        chain = chain or webdriver.ActionChains(self.browser, duration=0)
        return chain.move_to_element_with_offset(self.find('canvas'), *self.offset(x, y))

    def do(self, chain):
        chain.perform()
        self.wait(lambda: self.find('stage').get_attribute('aria-busy') != 'true')

    def press(self, keys):
        self.do(webdriver.ActionChains(self.browser).send_keys(keys))

    def drag(self, start, end):
        self.do(self.at(*end, self.at(*start).click_and_hold()).release())

    def colour_at(self, x, y):
        picture = Image.open(io.BytesIO(self.find('canvas').screenshot_as_png))
        across, down = self.offset(x, y)
        return picture.getpixel((picture.width // 2 + across, picture.height // 2 + down))
