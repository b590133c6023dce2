"""A real SEE run, small enough to take seconds."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image

from mmseg_see import apis
from mmseg_see.apis.configs import load_config

REPOSITORY = Path(__file__).parents[1]
HEADLINE = REPOSITORY / 'configs/see/see_r50_cod10k_scribble.py'
SAM_B, SAM_2 = 'facebook/sam-vit-base', 'facebook/sam2.1-hiera-tiny'
HAS_SAM_2 = torch.__version__ >= '2.2'
needs_sam_2 = pytest.mark.skipif(not HAS_SAM_2, reason='SAM 2.1 needs torch 2.2')
SAM = {'model': SAM_2 if HAS_SAM_2 else SAM_B, 'size': 256}
HOOK = 'default_hooks.pseudo_label'
CLASSES = ('background', 'red', 'blue')

TINY_LABELLING = {
    f'{HOOK}.sam': SAM,
    f'{HOOK}.sam_views.count': 2,
    f'{HOOK}.teacher_views.count': 3,
    f'{HOOK}.selector.rule': 'agreement',
    f'{HOOK}.judge': {'tau_a': 0.5, 'tau_r': 2},
}
TINY_MODEL = {
    'model.segmentor.backbone': {
        '_delete_': True,
        'type': 'ResNet',
        'depth': 18,
        'stem_channels': 8,
        'base_channels': 8,
    },
    'model.segmentor.neck.in_channels': [8, 16, 32, 64],
    'model.segmentor.neck.channels': 8,
    'model.segmentor.decode_head.in_channels': [8, 8, 8, 8, 64],
    'model.segmentor.decode_head.channels': 8,
}
TINY_VIT = {  # for the fast recipe
    'model.segmentor.backbone.pretrained': False,
    'model.segmentor.backbone.embed_dim': 24,
    'model.segmentor.backbone.depth': 2,
    'model.segmentor.backbone.out_indices': [1],
    'model.segmentor.backbone.frozen': 0,
    'model.segmentor.decode_head.in_channels': [24, 3],
    'model.segmentor.decode_head.channels': 64,
}
TINY_SCHEDULE = {
    'train_dataloader.batch_size': 4,
    'train_dataloader.num_workers': 0,
    'val_dataloader.num_workers': 0,
    'test_dataloader.num_workers': 0,
    'train_cfg.max_epochs': 3,
    'optim_wrapper.optimizer.lr': 3e-3,
    'default_hooks.checkpoint.max_keep_ckpts': -1,
    'default_hooks.logger.interval': 1,
}


def tiny_config(data, options=None, config=HEADLINE, size=64):
    tiny = load_config(config, TINY_MODEL | TINY_LABELLING | TINY_SCHEDULE, data, size)
    return load_config(tiny, options)


def train_tiny(data, work_dir, options=None, **arguments):
    config = tiny_config(data, options)
    return apis.train(config, work_dir, options=options, **arguments)


def python(*arguments, **options):
    result = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=300, **options
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def run_tool(name, *arguments):
    """The exit code of a script in tools/. It runs in this process, to save the imports."""
    script = str(REPOSITORY / 'tools' / name)
    with mock.patch('sys.argv', [script, *map(str, arguments)]), pytest.raises(SystemExit) as end:
        runpy.run_path(script, run_name='__main__')
    return end.value.code


def load(path):
    return torch.load(path, weights_only=True)


def assert_same_run(first, second):
    first, second = load(first), load(second)
    assert torch.equal(first['label_pool'], second['label_pool'])
    for name, tensor in first['state_dict'].items():
        assert torch.equal(tensor, second['state_dict'][name]), name


def scalars(work_dir, key):
    files = sorted(Path(work_dir).glob('*/vis_data/scalars.json'))
    lines = [json.loads(line) for f in files for line in f.read_text().splitlines()]
    return [line[key] for line in lines if key in line]


def passes(work_dir):
    """The step and the number of images of each labelling pass in the logs."""
    text = ''.join(f.read_text() for f in sorted(Path(work_dir).glob('*/*.log')))
    found = re.findall(r'Pseudo-labels at step (\d+) \(\w+, (\d+) images', text)
    return [(int(step), int(count)) for step, count in found]


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = array if isinstance(array, Image.Image) else Image.fromarray(array)
    image.save(path, **options)
    return path


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document), encoding='utf-8')
    return path


def photo(size=(60, 80), seed=0):
    small = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(small).resize(size[::-1], Image.BICUBIC))


def rectangle(size=(60, 80), rows=(15, 45), columns=(20, 60)):
    mask = np.zeros(size, bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def two_squares(seed):
    """A red and a blue one on grey, 64 x 96: the image, its classes, and MMSeg-style scribbles."""
    rng = np.random.default_rng(seed)
    classes, scribbles = np.zeros((64, 96), np.uint8), np.full((64, 96), 255, np.uint8)
    scribbles[2:4, 5:90] = scribbles[10:60, 47:49] = 0
    for category, left in zip(rng.permutation([1, 2]), (8, 56), strict=True):
        top, left = rng.integers(8, 30), left + rng.integers(6)
        classes[top : top + 28, left : left + 28] = category
        scribbles[top + 13 : top + 15, left + 5 : left + 23] = category
    colours = np.array([(120, 120, 120), (210, 50, 50), (50, 50, 210)])
    image = colours[classes] + rng.integers(-10, 10, (64, 96, 3))
    return image.astype(np.uint8), classes, scribbles


def labelme(*shapes, **fields):
    """Each shape is (label, type, points)."""
    keys = ('label', 'shape_type', 'points')
    return {'shapes': [dict(zip(keys, s, strict=True)) for s in shapes], **fields}
