"""Each command beside what people would run without it, start-up included."""

import tempfile
from pathlib import Path

from .common import OURS, lay_out, load, row, table, wall_time

STOCK = (str(Path(__file__).with_name('stock.py')),)
# What is compared: the alternative's program and arguments, then our arguments.
PAIRS = {
    "label, empty cache | transformers' SAM 2.1": (
        (STOCK, 'label images points stock'),
        'label images points --out labels',
    ),
    'fit | fit on full masks': (
        (OURS, 'fit images masks --masks --out supervised'),
        'fit images points --out fitted',
    ),
    "predict | MMSeg's `inference_model`": (
        (STOCK, 'predict fitted/model.pth images stock_predicted'),
        'predict fitted/model.pth images --out predicted',
    ),
    'evaluate | PySODMetrics': (
        (STOCK, 'evaluate predicted/probabilities masks'),
        'evaluate predicted/probabilities masks',
    ),
}


def run(folders: list[Path], count: int | None) -> None:
    table('Command', 'Alternative', 'Images', 'Its time (s)', 'Ours (s)', 'Speed-up')
    for size in (10, count or 100):
        with tempfile.TemporaryDirectory() as name:
            folder = lay_out(load(folders[0], 'points', size), Path(name))
            lay_out(load(folders[0], 'masks', size), folder)
            for work, (alternative, command) in PAIRS.items():
                theirs, ours = wall_time(*alternative, folder), wall_time(OURS, command, folder)
                row(work, size, f'{theirs:.1f}', f'{ours:.1f}', f'{theirs / ours:.2f}x')
