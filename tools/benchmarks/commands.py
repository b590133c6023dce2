"""Wall time of each command as users call it, start-up included, with the cache as it is."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from mmseg_see.annotations import Sample

from .common import load, row, seconds, table

COMMANDS = {
    'check': 'check images points',
    'label': 'label images points --out labels',
    'label, nothing changed': 'label images points --out labels',
    'fit, one epoch': 'fit images points --out fitted --epochs 1',
    'predict': 'predict fitted/model.pth images --out predicted',
    'export': 'export fitted/model.pth',
    'evaluate': 'evaluate predicted/probabilities labels/masks',
    'cache': 'cache',
}


def run(folders: list[Path], count: int | None) -> None:
    samples = [sample for folder in folders for sample in load(folder, 'points', None)]
    sizes = (10, min(len(samples), count or 1000))
    table('Command', *(f'{size} images (s)' for size in sizes))
    with tempfile.TemporaryDirectory() as root:
        places = [_lay_out(samples[:size], Path(root, str(size))) for size in sizes]
        for name, command in COMMANDS.items():
            row(name, *(f'{_time(command, place):.1f}' for place in places))


def _lay_out(samples: list[Sample], folder: Path) -> Path:
    for sample in samples:
        for part, source in (('images', sample.path), ('points', sample.entries[0][0].source)):
            (folder / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / part)
    return folder


def _time(command: str, folder: Path) -> float:
    words = [sys.executable, '-m', 'mmseg_see', *command.split()]
    return seconds(
        lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), 1, False
    )
