"""The static page that lists labels, least trustworthy first."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any


def render_report(items: Sequence[dict[str, Any]]) -> str:
    """Each item is a row of ``scores.csv``, with its ``picture`` and its image's ``size``."""
    # With no "<" left, no name can close the script element that holds the data.
    data = json.dumps(items).replace('<', r'\u003c')
    template = files('mmseg_see.review').joinpath('report.html').read_text(encoding='utf-8')
    return template.replace('ITEMS_AS_JSON', data)
