"""``report.html``: the review page without a server, to look at and not to change."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

STATIC = Path(__file__).with_name('static')
MODULES = ('dom', 'colours', 'overlay', 'viewer', 'queue', 'place', 'panels', 'report')


def render_report(items: Sequence[dict[str, Any]], classes: Sequence[str]) -> str:
    """Each item is a row of ``scores.csv``, with its image's ``file`` name and ``files``' stem."""
    # A page that is opened from disk may not import files, so the modules are joined.
    script = ''.join(_read(f'{name}.js') for name in MODULES)
    script = re.sub(r'^import [^;]*;\n|^export ', '', script, flags=re.MULTILINE)
    data = _as_script({'items': items, 'classes': classes})
    head = f'<title>Labels to review</title>\n<style>{_read("page.css")}</style>'
    tail = f'<script type="module">{script}\nstart({data});</script>'
    return page(head, _read('report.html'), tail)


def render_shapes(stem: str, shapes: dict[str, Any]) -> str:
    """One image's outlines as a script, the only kind of data that such a page may load."""
    return f'showShapes({_as_script(stem)}, {_as_script(shapes)});\n'


def page(head: str, panel: str, tail: str) -> str:
    """The frame that both pages share."""
    parts = {'HEAD': head, 'PANEL': panel, 'TAIL': tail}
    return re.sub('<!--(HEAD|PANEL|TAIL)-->', lambda found: parts[found[1]], _read('page.html'))


def live_page() -> str:
    head = '<title>Review</title>\n<link rel="stylesheet" href="static/page.css">'
    tail = '<script type="module" src="static/review.js"></script>'
    return page(head, _read('review.html'), tail)


def _as_script(value: object) -> str:
    # With no "<" left, no name can close the script element that holds it.
    return json.dumps(value).replace('<', r'\u003c')


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding='utf-8')
