"""Trains config.py in a folder, dying by SIGKILL at each given moment, then to the end.

A moment is ``phase:n``, the nth file written (or step taken) in that phase of one
attempt. Attempts are forked, so that they share the time spent on imports.
"""

import os
import signal
import sys
from pathlib import Path

import torch

from mmseg_see.apis import train
from mmseg_see.engine import MeanTeacherHook
from mmseg_see.pseudo_labels.store import LabelStore

torch.set_num_threads(1)
if torch.__version__ >= '2.2':
    import mmseg_see.sam.hiera_encoder  # noqa: F401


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
    for moment in [*moments, '']:
        attempt(root, 'killed', moment)
    attempt(root, 'whole')
