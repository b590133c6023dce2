"""Whether labelling grows linearly in time and not at all in memory."""

import shutil
import tempfile
import time
from pathlib import Path

from mmseg_see import apis
from mmseg_see.cli.process import reuse_freed_memory

from .common import annotation_file, isolated, load, row, table

TINY = {'sam.size': 64, 'zoom': None, 'quick_teacher.backbone': None}


def run(folders: list[Path], count: int | None) -> None:
    originals = load(folders[0], 'points', count or 100)
    table('Images', 'Checking and labelling (s)', 'Per image (ms)', 'Peak memory (MiB)')
    for total in (400, 2000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for part in ('images', 'points'):
                (folder / part).mkdir()
            for index in range(total):
                sample = originals[index % len(originals)]
                # Trailing bytes make each copy a new image to the cache.
                content = sample.path.read_bytes() + str(index).encode()
                (folder / 'images' / f'{index}{sample.path.suffix}').write_bytes(content)
                shutil.copy(annotation_file(sample), folder / 'points' / f'{index}.json')
            elapsed, peak = isolated(label, folder)
        row(total, elapsed, 1000 * elapsed / total, peak)


def label(folder: Path) -> float:
    reuse_freed_memory()
    started = time.perf_counter()
    apis.label(
        folder / 'images', folder / 'points', folder / 'out', cache=folder / 'cache', options=TINY
    )
    return time.perf_counter() - started
