"""Whether labelling grows linearly in time and not at all in memory."""

import shutil
import tempfile
import time
from pathlib import Path

from mmseg_see.apis.configs import labeller_settings
from mmseg_see.pseudo_labels.labeller import Labeller, Round
from mmseg_see.pseudo_labels.passes import refresh_pool
from mmseg_see.pseudo_labels.pool import PoolRule
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.utils import hardware

from .common import isolated, load, row, table

TINY = {'sam.size': 64, 'sam_views.count': 1}


def run(folders: list[Path], count: int | None) -> None:
    originals = load(folders[0], 'points', count or 100)
    table('Images', 'Checking and labelling (s)', 'Per image (ms)', 'Peak memory (MiB)')
    for total in (400, 4000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for part in ('images', 'points'):
                (folder / part).mkdir()
            for index in range(total):
                sample = originals[index % len(originals)]
                # Trailing bytes make each copy a new image to the cache.
                content = sample.path.read_bytes() + str(index).encode()
                (folder / 'images' / f'{index}{sample.path.suffix}').write_bytes(content)
                shutil.copy(sample.entries[0][0].source, folder / 'points' / f'{index}.json')
            elapsed, peak = isolated(label_into_pool, folder)
        row(total, elapsed, 1000 * elapsed / total, peak)


def label_into_pool(folder: Path) -> float:
    hardware.reuse_freed_memory()
    size, settings = labeller_settings(TINY | {'cache.folder': str(folder / 'cache')})
    labeller, store = Labeller(**settings), LabelStore(folder / 'pool')
    started = time.perf_counter()
    for result in labeller.label(load(folder, 'points', None), Round(size)):
        refresh_pool(result, store, PoolRule(), labeller.judge)
    return time.perf_counter() - started
