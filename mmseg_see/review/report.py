"""The static page that lists labels, least trustworthy first."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

from ..utils.files import write_atomically
from ..utils.images import Size
from .results import Row, picture_of


def write_report(path: Path, rows: Sequence[Row], sizes: Mapping[str, Size]) -> None:
    items = [
        asdict(row) | {'picture': picture_of(row.name), 'size': sizes[row.name]} for row in rows
    ]
    # With no "<" left, no name can close the script element that holds the data.
    data = json.dumps(items).replace('<', r'\u003c')
    template = files('mmseg_see.review').joinpath('report.html').read_text(encoding='utf-8')
    write_atomically(path, template.replace('ITEMS_AS_JSON', data))
