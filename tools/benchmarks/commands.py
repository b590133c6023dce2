"""Wall time of each command as users call it, start-up included."""

import json
import shutil
import tempfile
from pathlib import Path

from .common import OURS, lay_out, load, row, table, wall_time

COMMANDS = {
    'check': 'check images points',
    'label, empty cache': 'label images points --out first',
    'label': 'label images points --out labels',
    'label, nothing changed': 'label images points --out labels',
    'label, one correction': 'label images corrected --out labels',
    'fit, one epoch': 'fit images points --out fitted --epochs 1',
    'label --checkpoint': 'label images points --out taught --checkpoint fitted/model.pth',
    'predict': 'predict fitted/model.pth images --out predicted',
    'predict --size 224': 'predict fitted/model.pth images --out smaller --size 224',
    'export': 'export fitted/model.pth',
    'evaluate': 'evaluate predicted/probabilities labels/masks',
    'cache': 'cache',
}


def run(folders: list[Path], count: int | None) -> None:
    samples = [sample for folder in folders for sample in load(folder, 'points', None)]
    sizes = (10, min(len(samples), count or 1000))
    table('Command', *(f'{size} images (s)' for size in sizes))
    with tempfile.TemporaryDirectory() as root:
        places = [lay_out(samples[:size], Path(root, str(size))) for size in sizes]
        for place in places:
            _add_a_click(place)
        for name, command in COMMANDS.items():
            row(name, *(f'{wall_time(OURS, command, place):.1f}' for place in places))


def _add_a_click(place: Path) -> None:
    path = min(shutil.copytree(place / 'points', place / 'corrected').iterdir())
    document = json.loads(path.read_bytes())
    document['shapes'].append({'label': 'background', 'shape_type': 'point', 'points': [[3, 3]]})
    path.write_text(json.dumps(document))
