"""Kills, full disks and hostile checkpoints."""

import gc
import os
import pickle
import random
import shutil
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import pytest
import torch
from helpers import HOOK, assert_same_run, load, passes, tiny_config, train_tiny

from mmseg_see import apis
from mmseg_see.engine import MeanTeacherHook
from mmseg_see.utils.errors import InputError

HERE = Path(__file__).parent
WEIGHT = 'student.decode_head.conv_seg.bias'


def test_a_run_killed_24_times_ends_as_an_uninterrupted_one(data, tmp_path):
    options = {f'{HOOK}.sam.size': 128, 'default_hooks.checkpoint.max_keep_ckpts': 1}
    tiny_config(data, options | {'train_cfg.max_epochs': 4}).dump(tmp_path / 'config.py')
    phases = ['encode'] * 6 + ['label', 'train', 'save'] * 6
    rng = random.Random(0)
    kills = [f'{phase}:{rng.randint(1, 3)}' for phase in phases]
    result = subprocess.run(
        [sys.executable, HERE / 'killed_runs.py', tmp_path, *kills], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert result.stdout.count('KILLED') >= 20
    assert_same_run(tmp_path / 'killed/epoch_4.pth', tmp_path / 'whole/epoch_4.pth')
    assert not list((tmp_path / 'killed').glob('.partial*'))


@pytest.mark.skipif(os.name != 'posix', reason='limits the file size')
def test_a_full_disk_stops_clearly_and_keeps_the_last_checkpoint(run, data, tmp_path):
    last = Path(shutil.copy(run / 'epoch_2.pth', tmp_path))
    (tmp_path / 'last_checkpoint').write_text(str(last))
    tiny_config(data, {'default_hooks.checkpoint.max_keep_ckpts': 1}).dump(tmp_path / 'config.py')
    command = (
        f'ulimit -f 500; exec "{sys.executable}" -m mmseg_see train config.py --work-dir . --resume'
    )
    result = subprocess.run(['bash', '-c', command], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert 'Could not write' in result.stderr and 'Traceback' not in result.stderr
    assert 'make room' in result.stderr and '--resume' in result.stderr
    assert [path.name for path in tmp_path.glob('*.pth')] == [last.name]
    assert_same_run(train_tiny(data, tmp_path, resume=True), run / 'epoch_3.pth')


def test_a_new_run_neither_uses_nor_destroys_an_old_one(run, data, tmp_path):
    old = shutil.copytree(run, tmp_path / 'old')
    last = train_tiny(data, old, {'train_cfg.max_epochs': 1})
    assert_same_run(last, run / 'epoch_1.pth')
    assert [path.name for path in old.glob('*.pth')] == ['epoch_1.pth']
    assert len(list(old.glob('earlier_run_*/epoch_*.pth'))) == 3


def test_load_from_takes_the_weights_but_not_the_pool(run, data, tmp_path):
    options = {
        'load_from': str(run / 'epoch_3.pth'),
        'train_cfg.max_epochs': 1,
        'optim_wrapper.optimizer.lr': 0,
    }
    state, name = (
        load(train_tiny(data, tmp_path, options))['state_dict'],
        'student.backbone.conv1.weight',
    )
    assert torch.equal(state[name], load(run / 'epoch_3.pth')['state_dict'][name])
    assert passes(tmp_path) == [(0, 8)]


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), 'w')


def edited(run, tmp_path, edit):
    checkpoint = load(run / 'epoch_2.pth')
    edit(checkpoint)
    torch.save(checkpoint, tmp_path / 'edited.pth')
    return tmp_path / 'edited.pth'


def every_reader(path, data, out):
    return [
        lambda: apis.predict(path, data / 'test/images', out),
        lambda: apis.export(path, out),
        lambda: apis.test(tiny_config(data), path, out),
        lambda: train_tiny(data, out, {'load_from': str(path)}, resume=True),
    ]


def test_pickled_code_does_not_run(run, data, tmp_path):
    proof = tmp_path / 'ran'
    zipped = edited(run, tmp_path, lambda c: c.update(extra=Payload(proof)))
    (tmp_path / 'raw.pth').write_bytes(pickle.dumps(Payload(proof), protocol=2))
    for path in (zipped, tmp_path / 'raw.pth'):
        for read in every_reader(path, data, tmp_path / 'out'):
            with pytest.raises(InputError, match='could run code'):
                read()
    assert not proof.exists()


@pytest.mark.parametrize(
    'backbone',
    [
        "open({proof!r}, 'w')",
        "dict(type='builtins.open', file={proof!r}, mode='w')",
        "dict(type='os.mkdir', path='ran')",
        "dict(type='ResNet', depth=18, norm_cfg=dict(type='os.mkdir', path='ran'))",
        "dict(type='open', _scope_='builtins', file='ran', mode='w')",
        "dict(type='TimmBackbone', model='hf-hub:someone/model')",
    ],
)
def test_the_stored_config_does_not_run(run, data, tmp_path, monkeypatch, backbone):
    monkeypatch.chdir(tmp_path)
    text = backbone.format(proof=str(tmp_path / 'ran'))

    def edit(checkpoint):
        cfg = checkpoint['meta']['cfg']
        checkpoint['meta']['cfg'] = cfg.replace('backbone=dict(', f'backbone={text}, other=dict(')

    for read in every_reader(edited(run, tmp_path, edit), data, tmp_path / 'out')[:2]:
        with pytest.raises(InputError, match=r'edited\.pth: its.*config'):
            read()
    assert not (tmp_path / 'ran').exists()


def test_statements_in_a_checkpoint_are_ignored(run, data, tmp_path):
    code = f'open({str(tmp_path / "ran")!r}, "w")\n'
    path = edited(
        run, tmp_path, lambda c: c['meta'].update(config=code, cfg=code + c['meta']['cfg'])
    )
    readers = every_reader(path, data, tmp_path / 'out')
    assert readers[0]() == 4
    assert readers[3]().name == 'epoch_3.pth'
    assert not (tmp_path / 'ran').exists()


def test_a_checkpoint_with_nan_is_refused(run, data, tmp_path):
    path = edited(run, tmp_path, lambda c: c['state_dict'][WEIGHT].view(-1)[:1].fill_(torch.nan))
    for read in every_reader(path, data, tmp_path / 'out'):
        with pytest.raises(InputError, match=r'edited\.pth: is damaged.*NaN'):
            read()


def test_torch_load_is_never_given_a_checkpoint(run, data, tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    monkeypatch.delattr(torch, 'load')
    options = {'load_from': str(run / 'epoch_2.pth'), HOOK: None}
    assert train_tiny(data, tmp_path, options, resume=True).name == 'epoch_3.pth'
    expected = apis.test(tiny_config(data), run / 'epoch_3.pth', tmp_path)
    with HTTPServer(('127.0.0.1', 0), partial(SimpleHTTPRequestHandler, directory=run)) as server:
        Thread(target=server.handle_request, daemon=True).start()
        url = f'http://127.0.0.1:{server.server_port}/epoch_3.pth'
        assert apis.test(tiny_config(data), url, tmp_path) == pytest.approx(expected)


def test_a_resumed_run_lets_go_of_its_checkpoint(run, data, tmp_path, monkeypatch):
    """Tensors that still mapped the file would end the process once it is overwritten."""
    path, mapped = Path(shutil.copy(run / 'epoch_2.pth', tmp_path)), []
    if not (maps := Path('/proc/self/maps')).exists():
        pytest.skip('needs /proc')

    def look(*_, **__):
        gc.collect()
        mapped.append(str(path) in maps.read_text())

    monkeypatch.setattr(MeanTeacherHook, 'after_train_epoch', look)
    train_tiny(data, tmp_path, {'load_from': str(path)}, resume=True)
    assert mapped == [False]


def test_a_second_training_in_a_work_folder_is_refused(data, tmp_path, monkeypatch):
    def start_another(*_):
        monkeypatch.setenv('SLURM_PROCID', '1')  # a task of its own, without --launcher
        with pytest.raises(InputError, match='another mmseg-see command is writing here'):
            train_tiny(data, tmp_path)
        refused.append(True)

    refused = []
    monkeypatch.setattr(MeanTeacherHook, 'after_train_epoch', start_another)
    train_tiny(data, tmp_path, {HOOK: None, 'train_cfg.max_epochs': 1})
    assert refused == [True]


def test_a_newer_format_is_refused(run, data, tmp_path):
    path = edited(run, tmp_path, lambda c: c['meta'].update(mmseg_see_format=3))
    for read in every_reader(path, data, tmp_path / 'out'):
        with pytest.raises(InputError, match=r'format version 3.*Upgrade'):
            read()
