"""What MMSeg users already know works unchanged."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import HOOK, REPOSITORY, load, passes, python, tiny_config, train_tiny
from mmseg.apis import MMSegInferencer, inference_model, init_model

from mmseg_see import apis
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import read_rgb
from mmseg_see.utils.masks import read_grey


def test_mmsegs_own_train_and_test_scripts(mmseg_tools, data, tmp_path):
    tiny_config(data, {'train_cfg.max_epochs': 2}).dump(tmp_path / 'config.py')
    python(mmseg_tools / 'train.py', 'config.py', '--work-dir', 'run', cwd=tmp_path)
    assert passes(tmp_path / 'run') == [(0, 8), (1, 8)]
    flags = ['--work-dir', 'test', '--tta', '--show-dir', 'shown']
    output = python(mmseg_tools / 'test.py', 'config.py', 'run/epoch_2.pth', *flags, cwd=tmp_path)
    assert 'mIoU' in output and 'meanDice' in output


def test_importing_a_subpackage_first_registers_everything():
    python(
        '-c',
        'import mmseg_see.datasets.dataset; from mmseg.registry import HOOKS, MODELS; '
        'assert "PseudoLabelHook" in HOOKS.module_dict and "SEE" in MODELS.module_dict',
    )


def test_the_metric_equals_evaluate_on_the_saved_maps(run, data, tmp_path):
    sets = tmp_path / 'data/test'
    shutil.copytree(data / 'test', sets / 'A')
    shutil.copytree(data / 'train', sets / 'B')
    metrics = apis.test(
        tiny_config(sets.parent),
        run / 'epoch_3.pth',
        tmp_path,
        out=tmp_path / 'out',
        show_dir=tmp_path / 'shown',
    )
    for name, row in apis.evaluate(tmp_path / 'out/probabilities', sets).items():
        assert {key: metrics[f'{name}/{key}'] for key in row} == pytest.approx(row)
    assert metrics['S'] == pytest.approx((metrics['A/S'] + metrics['B/S']) / 2)
    assert 'mIoU' in metrics
    assert list((tmp_path / 'shown').rglob('*.png'))


def test_tta_is_the_mean_of_the_mirrored_predictions(run, data, tmp_path):
    apis.test(tiny_config(data), run / 'epoch_3.pth', tmp_path, tta=True, out=tmp_path / 'out')
    model = init_model(tiny_config(data), str(run / 'epoch_3.pth'), 'cpu')
    image = read_rgb(data / 'test/images/000.png')[..., ::-1].copy()
    plain, mirrored = (
        inference_model(model, x).seg_logits.data[0] for x in (image, image[:, ::-1].copy())
    )
    expected = (plain + mirrored.flip(1)) / 2
    assert (
        np.abs(read_grey(tmp_path / 'out/probabilities/000.png') / 255 - expected.numpy()).max()
        < 0.01
    )


def test_init_model_inferencer_export_and_predict_agree(run, data, tmp_path, monkeypatch):
    monkeypatch.setattr('mmseg_see.utils.hardware.has_fast_bfloat16', lambda _: False)
    checkpoint, image = str(run / 'epoch_3.pth'), str(data / 'test/images/000.png')
    slim, config = map(str, apis.export(checkpoint, tmp_path / 'export', onnx=False))
    apis.predict(checkpoint, image, tmp_path)
    expected = read_grey(tmp_path / 'probabilities/000.png') / 255
    results = [
        inference_model(init_model(tiny_config(data), checkpoint, 'cpu'), image),
        inference_model(init_model(config, slim, 'cpu'), image),
        inference_model(init_model(tiny_config(data), slim, 'cpu'), image),
        MMSegInferencer(tiny_config(data), checkpoint, device='cpu')(
            image, return_datasamples=True
        ),
        MMSegInferencer(config, slim, device='cpu')(image, return_datasamples=True),
    ]
    for result in results:
        assert np.abs(result.seg_logits.data[0].numpy() - expected).max() < 0.005
    assert load(slim)['state_dict'].keys() == init_model(config, device='cpu').state_dict().keys()


def test_a_checkpoint_that_fits_nothing_is_refused(data, tmp_path):
    torch.save({'state_dict': {'other.weight': torch.ones(1)}}, tmp_path / 'other.pth')
    with pytest.raises(InputError, match='None of the weights'):
        apis.test(tiny_config(data), tmp_path / 'other.pth', tmp_path)


def test_save_best_tensorboard_and_label_pictures(data, tmp_path):
    events = pytest.importorskip('tensorboard.backend.event_processing.event_accumulator')
    root = shutil.copytree(data, tmp_path / 'data')
    (root / 'test').rename(root / 'val')
    options = {
        'train_cfg': {'max_epochs': 2, 'val_interval': 1},
        'default_hooks.checkpoint': {'save_best': ['S', 'mIoU'], 'rule': 'greater'},
        'visualizer.vis_backends': [{'type': 'LocalVisBackend'}, {'type': 'TensorboardVisBackend'}],
        f'{HOOK}.draw': 1,
    }
    train_tiny(root, tmp_path / 'run', options)
    for best in ('best_S_*.pth', 'best_mIoU_*.pth'):
        (path,) = (tmp_path / 'run').glob(best)
        assert 'label_pool' in load(path)
    tags = events.EventAccumulator(str(next(tmp_path.glob('run/*/vis_data')))).Reload().Tags()
    assert {'label_000', 'groups_000'} <= set(tags['images'])
    assert {'loss', 'S', 'pseudo_labels/accepted'} <= set(tags['scalars'])


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])


RECORDER = """
import atexit, hashlib, json, os
from pathlib import Path
import torch.distributed as dist
from mmengine.hooks import Hook
from mmseg.registry import HOOKS
from mmseg_see.engine import PseudoLabelHook, labelling_passes

labelled, refresh = [], labelling_passes.refresh_pool
def recording(result, *rest):
    labelled.append(result.sample.name)
    return refresh(result, *rest)
labelling_passes.refresh_pool = recording

@atexit.register
def note_threads():
    names = [path.read_text() for path in Path('/proc/self/task').glob('*/comm')]
    left = [dist.is_initialized(), [name for name in names if 'gloo' in name]]
    Path(f'left{os.environ["RANK"]}.json').write_text(json.dumps(left))

@HOOKS.register_module()
class Recorder(Hook):
    def after_train(self, runner):
        (hook,) = [h for h in runner.hooks if isinstance(h, PseudoLabelHook)]
        pool = hook.store.pack(s.key for s in hook.samples)
        tensors = [*runner.model.module.teacher.parameters(), pool]
        digest = hashlib.sha256(b''.join(t.numpy().tobytes() for t in tensors)).hexdigest()
        Path(f'rank{runner.rank}.json').write_text(json.dumps([labelled, digest]))
"""


@pytest.mark.skipif(torch.cuda.is_available(), reason='two CPU ranks')
@pytest.mark.parametrize('launcher', ['pytorch', 'slurm'])
def test_two_ranks_agree_and_resume_as_one(data, tmp_path, launcher):
    root = shutil.copytree(data, tmp_path / 'data')
    for path in sorted((root / 'train/scribbles').iterdir())[1:]:
        path.unlink()  # so that at first, one rank has nothing to label
    (tmp_path / 'recorder.py').write_text(RECORDER)
    options = {
        'train_cfg.max_epochs': 2,
        'custom_imports.imports': ['mmseg_see', 'recorder'],
        'custom_hooks': [{'type': 'Recorder'}],
    }
    tiny_config(root, options).dump(tmp_path / 'config.py')
    port = free_port()
    env = os.environ | {
        'PYTHON': sys.executable,
        'PYTHONPATH': os.pathsep.join([str(tmp_path), str(REPOSITORY)]),
        'PORT': port,
        'OMP_NUM_THREADS': '1',
    }
    if launcher == 'pytorch':
        commands = [([REPOSITORY / 'tools/dist_train.sh', 'config.py', '2'], {})]
    else:  # what srun gives each task
        task = [sys.executable, REPOSITORY / 'tools/train.py', 'config.py', '--launcher', 'slurm']
        job = {'SLURM_NTASKS': '2', 'MASTER_ADDR': '127.0.0.1', 'MASTER_PORT': port}
        commands = [(task, job | {'SLURM_PROCID': rank, 'SLURM_LOCALID': rank}) for rank in '01']
    ranks = [
        subprocess.Popen([*c, '--work-dir', 'run'], cwd=tmp_path, env=env | e) for c, e in commands
    ]
    assert not any(rank.wait(240) for rank in ranks)

    (first, ours), (second, theirs) = (
        json.loads((tmp_path / f'rank{r}.json').read_text()) for r in (0, 1)
    )
    assert ours == theirs
    for rank in (0, 1):  # a process group that outlives the run can abort the exit
        assert json.loads((tmp_path / f'left{rank}.json').read_text()) == [False, []]
    assert (first, second) == (['000', '000', '002', '004', '006'], ['001', '003', '005', '007'])
    assert train_tiny(root, tmp_path / 'run', resume=True).name == 'epoch_3.pth'
    assert passes(tmp_path / 'run') == [(0, 1), (1, 8), (2, 8)]
