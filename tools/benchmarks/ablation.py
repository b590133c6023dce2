"""The fast recipe with parts left out, at one short budget. DATA holds train/ and test/."""

import tempfile
import time
from pathlib import Path

from mmseg_see import apis
from mmseg_see.apis.configs import load_config

from .common import row, table

CONFIG, HOOK = 'see_fast_kvasir_point', 'default_hooks.pseudo_label'
SHORT = {'train_cfg.max_epochs': 5, f'{HOOK}.burn_in': 3, 'log_level': 'ERROR'}
RUNS: dict[str, dict[str, object]] = {
    'Annotations only': {HOOK: None},
    'Mean teacher without SAM': {HOOK: None, 'model.consistency_weight': 1.0},
    'Without the quick teacher': {f'{HOOK}.quick_teacher': None},
    'The recipe': {},
    'The recipe, another seed': {'randomness.seed': 1},
    'With a pass of the mean teacher': {f'{HOOK}.interval': 3},
    'Full masks': {HOOK: None, 'train_dataloader.dataset.annotations': 'masks'},
}
SHOWN = ('MAE', 'S', 'adpF', 'meanE', 'meanIoU')


def run(folders: list[Path], count: int | None) -> None:
    short = SHORT | {'train_dataloader.dataset.indices': count or 200}
    base = load_config(CONFIG, short, folders[0])
    table('Run', *SHOWN, 'Training (s)')
    for name, options in RUNS.items():
        config = load_config(base, options)
        with tempfile.TemporaryDirectory() as work_dir:
            started = time.perf_counter()
            checkpoint = apis.train(config, work_dir)
            elapsed = time.perf_counter() - started
            assert checkpoint is not None
            scores = apis.test(config, checkpoint, work_dir)
        row(name, *(f'{scores[key]:.3f}' for key in SHOWN), round(elapsed))
