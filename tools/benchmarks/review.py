"""The review as a user feels it: from an event in Chromium to the frame that shows its result."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from mmseg_see import apis
from mmseg_see.annotations import Sample
from mmseg_see.outputs.folder import claim
from mmseg_see.outputs.labels import LabelResults
from mmseg_see.utils.images import resize, write_image

from .common import OURS, annotation_file, lay_out, load, row, table, true_masks
from .corrections import amid

MANY, HUGE, THINKING = 5000, (6124, 8165), 1.0  # images; pixels; seconds before each action
STOPWATCH = """
let since, shown;
for (const kind of ['pointerup', 'keydown'])
  addEventListener(kind, event => { since = event.timeStamp; window.taken = null; }, true);
addEventListener('painted', ({ detail }) => {
  if (detail !== shown) window.taken ??= performance.now() - (since ?? 0);
  if (detail.item.id !== shown?.item.id) window.arrived = performance.now() - since;
  window.shown = shown = detail;
}, true);
"""


class Page:
    def __init__(self, browser: Any) -> None:
        self.browser = browser

    def value(self, script: str) -> Any:
        waiting = WebDriverWait(self.browser, 900, 0.3)  # seldom, since asking costs CPU time
        return waiting.until(lambda _: self.browser.execute_script(f'return {script}'))

    def says(self, words: str) -> bool:
        return words in self.browser.find_element('id', 'learner').text

    def timed(self, chain: Any) -> float:
        """In milliseconds."""
        time.sleep(THINKING)
        chain.perform()
        time.sleep(0.4)
        return self.value('window.taken')

    def press(self, key: str) -> float:
        return self.timed(webdriver.ActionChains(self.browser).send_keys(key))

    def clicks_on(self, truth: np.ndarray) -> list[float]:
        """One amid the object, one amid its upper half, and one on the background."""
        canvas, (height, width) = self.browser.find_element('id', 'canvas'), truth.shape
        scale = min((canvas.size['width'] - 12) / width, (canvas.size['height'] - 12) / height)
        upper, times = truth & (np.arange(height) < amid(truth)[1])[:, None], []
        for x, y in map(amid, (truth, upper, ~truth)):
            offset = round((x - width / 2) * scale), round((y - height / 2) * scale)
            chain = webdriver.ActionChains(self.browser, duration=0)
            chain.move_to_element_with_offset(canvas, *offset)
            times.append(self.timed(chain.click() if truth[y, x] else chain.context_click()))
        return times


def run(folders: list[Path], count: int | None) -> None:
    samples, truths = load(folders[0], 'points', count or 60), true_masks(folders[0], count or 60)
    table('In the review', 'Median', '95th percentile', 'Times', 'Target')
    with tempfile.TemporaryDirectory() as name, _chromium() as browser:
        folder, page = lay_out(samples, Path(name)), Page(browser)
        apis.label(folder / 'images', folder / 'points', folder / 'out')
        with _review(page, folder, 'images points --out out'):
            _clicks(page, truths)
        with _review(page, _many(samples, folder), 'images points --out out') as seconds:
            row(f'Opening {MANY:,} labelled images', f'{seconds:.1f} s', '', 1, '5 s')
        write_image(folder / 'huge/images/a.jpg', resize(samples[0].read_image(), HUGE))
        with _review(page, folder / 'huge', 'images --out out') as seconds:
            row('Opening a 50-megapixel photo', f'{seconds:.1f} s', '', 1, 'usable')
            page.clicks_on(truths[samples[0].name])  # these wait for the models to load
            page.press('q')
            _report('A click on it', page.clicks_on(truths[samples[0].name]), 'usable')


def _clicks(page: Page, truths: dict[str, np.ndarray]) -> None:
    quiet: list[float] = []
    busy: list[float] = []
    steps = []
    page.value("!document.getElementById('learner').textContent.includes('Loading')")
    for _ in range(min(30, len(truths) - 1)):
        is_busy = page.says('…')
        times = page.clicks_on(truths[page.value('window.shown.item.name')])
        (busy if is_busy else quiet).extend(times)
        name = page.value('window.shown.item.name')
        page.press('a')
        # The accepted state may get a frame of its own, so time the image that follows.
        page.value(f'window.shown.item.name != {json.dumps(name)}')
        steps.append(page.value('window.arrived'))
    _report('A click to its mask', quiet, '100 ms, 250 ms')
    _report('The same while the teacher refits and proposes', busy, '100 ms, 250 ms')
    _report('Accept to the next image', steps, '200 ms')


def _report(title: str, times: list[float], target: str) -> None:
    figures = [f'{x:.0f} ms' for x in np.percentile(times, [50, 95])] if times else ['', '']
    row(title, *figures, len(times), target)


@contextmanager
def _review(page: Page, folder: Path, arguments: str) -> Iterator[float]:
    """Yields the seconds from the command's start to the first image on screen."""
    words = [sys.executable, *OURS, 'review', *arguments.split(), '--no-browser', '--port', '0']
    started = time.time()
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            page.browser.get(process.stdout.readline().split()[-1])
            yield page.value('window.taken && performance.timeOrigin + taken') / 1000 - started
        finally:
            page.browser.get('about:blank')
            process.send_signal(signal.SIGTERM)


def _many(samples: list[Sample], folder: Path) -> Path:
    """A labelled folder in which the images and their results repeat under new names."""
    many = folder / 'many'
    for part in ('images', 'points'):
        (many / part).mkdir(parents=True)
    with claim(folder / 'out', []) as source, claim(many / 'out', []) as target:
        old, new = LabelResults(source), LabelResults(target)
        for index in range(MANY):
            sample, name = samples[index % len(samples)], f'{index:04}'
            os.link(folder / 'images' / sample.path.name, many / f'images/{name}.jpg')
            shutil.copy(annotation_file(sample), many / f'points/{name}.json')
            record = old.records[sample.name]
            assert record.row
            record = replace(record, name=name, row=replace(record.row, name=name))
            target.write(
                f'masks/{name}.png', (source.path / f'masks/{sample.name}.png').read_bytes()
            )
            new.remember(record, old.read(sample.name))
    shutil.copy(folder / 'out/.records/.teacher.json', many / 'out/.records')
    return many


def _chromium() -> Any:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which('chromium') or ''
    flags = ['headless', 'disable-gpu', 'disable-background-networking', 'window-size=1400,950']
    for flag in flags + ['no-sandbox'] * (os.geteuid() == 0):
        options.add_argument(f'--{flag}')
    browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which('chromedriver')))
    browser.execute_cdp_cmd('Page.addScriptToEvaluateOnNewDocument', {'source': STOPWATCH})
    return browser
