"""Trains config.py in a folder, dying by SIGKILL at each given moment, then to the end.

A moment is ``phase:n``, the nth file written (or step taken) in that phase of one
attempt. Attempts are forked, so that they share the time spent on imports.
"""

import gc
import importlib
import os
import signal
import sys
from functools import cache
from pathlib import Path

import mmengine.runner.runner
import torch
from mmengine.visualization import Visualizer

from mmseg_see.apis import train
from mmseg_see.apis.configs import load_config
from mmseg_see.engine import MeanTeacherHook
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.sam import model as sam
from mmseg_see.utils import weights

torch.set_num_threads(1)


def share_start_up(config):
    """Does once what every attempt would do alike, and what a kill cannot affect."""
    encoder = 'hiera_encoder' if torch.__version__ >= '2.2' else 'vit_encoder'
    for name in (encoder, 'decoder', 'prompt_encoder'):
        importlib.import_module(f'mmseg_see.sam.{name}')
    mmengine.runner.runner.collect_env = cache(mmengine.runner.runner.collect_env)
    mmengine.runner.runner.collect_env()
    sam.file_digest = cache(sam.file_digest)
    sam.file_digest(weights.locate(config.default_hooks.pseudo_label.sam.model))
    assert config.pretty_text  # loads yapf's grammar
    Visualizer()  # imports matplotlib
    gc.freeze()  # or each attempt's collector would copy the shared pages


def phase_of(path):
    if path.suffix == '.embedding':
        return 'encode'
    if path.suffix == '.pth' or path.name == 'last_checkpoint':
        return 'save'
    return 'label' if path.parent.name.startswith('pool_') else None


def arm(moment):
    phase, _, count = moment.partition(':')
    left, replace, step = int(count or 0), Path.replace, MeanTeacherHook.after_train_iter

    def tick(current, partial=None):
        nonlocal left
        left -= current == phase
        if current == phase and left == 0:
            if partial is not None:
                os.truncate(partial, partial.stat().st_size // 2)  # as if mid-write
            os.kill(os.getpid(), signal.SIGKILL)

    def replace_or_die(partial, target):
        tick(phase_of(target), partial)
        assert phase_of(target) != 'encode' or not target.exists(), 'encoded twice'
        return replace(partial, target)

    def step_or_die(*args, **kwargs):
        tick('train')
        step(*args, **kwargs)

    def unpack_and_compare(store, packed, keys, unpack=LabelStore.unpack):
        stale = unpack(store, packed, keys)
        assert torch.equal(store.pack(os.listdir(store.folder)), packed.cpu())
        return stale

    Path.replace, MeanTeacherHook.after_train_iter = replace_or_die, step_or_die
    LabelStore.unpack = unpack_and_compare


def attempt(folder, name, moment=''):
    if (child := os.fork()) == 0:
        arm(moment)
        train(folder / 'config.py', folder / name, resume=True)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    print('KILLED' if code else 'FINISHED', flush=True)


if __name__ == '__main__':
    root, moments = Path(sys.argv[1]), sys.argv[2:]
    os.environ['MMSEG_SEE_CACHE'] = str(root / 'cache')
    share_start_up(load_config(root / 'config.py'))
    for moment in [*moments, '']:
        attempt(root, 'killed', moment)
    attempt(root, 'whole')
