"""The docs' few lines, on top of MMSeg's own SegFormer config and data set class."""

import multiprocessing
import shutil
from pathlib import Path

import mmseg
import numpy as np
import pytest
from helpers import CLASSES, REPOSITORY, SAM, passes, python, run_tool, save, scalars, two_squares
from mmengine.registry import init_default_scope
from mmseg.registry import DATASETS, MODELS
from PIL import Image

from mmseg_see import apis
from mmseg_see.apis.configs import load_config
from mmseg_see.cli import main
from mmseg_see.datasets.stock import attach_pool
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.utils.errors import InputError

SEGFORMER = '.mim/configs/segformer/segformer_mit-b0_8xb2-160k_ade20k-512x512.py'
# What a user has before SEE. The network and the sizes are shrunk.
PROJECT = """
_base_ = {base!r}
crop_size = (64, 64)
data_preprocessor = dict(size=crop_size)
model = dict(
    data_preprocessor=data_preprocessor,
    backbone=dict(init_cfg=None, embed_dims=4, num_layers=[1, 1, 1, 1]),
    decode_head=dict(num_classes=3, in_channels=[4, 8, 20, 32], channels=8),
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomResize', scale=(256, 64), ratio_range=(0.5, 2.0), keep_ratio=True),
    dict(type='RandomCrop', crop_size=crop_size, cat_max_ratio=0.75),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PhotoMetricDistortion'),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(256, 64), keep_ratio=True),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
common = dict(
    type='BaseSegDataset', data_root={root!r}, img_suffix='.png', metainfo=dict(classes={classes})
)
train_set = dict(
    **common, data_prefix=dict(img_path='img', seg_map_path='drawn'), pipeline=train_pipeline
)
train_dataloader = dict(
    num_workers=1, dataset=dict(_delete_=True, type='RepeatDataset', times=50, dataset=train_set)
)
val_dataloader = test_dataloader = dict(
    num_workers=1,
    dataset=dict(
        **common, data_prefix=dict(img_path='img', seg_map_path='full'), pipeline=test_pipeline
    ),
)
train_cfg = dict(max_iters=4)
default_hooks = dict(checkpoint=dict(interval=4), logger=dict(interval=1))
randomness = dict(seed=0)
"""
HOOK = 'custom_hooks.1'
QUICK = [
    f'{HOOK}.{setting}'
    for setting in (
        f'sam.model={SAM["model"]}',
        'sam.size=128',
        'sam_views.count=1',
        'teacher_views.count=1',
        'size=(64,96)',
        'burn_in=epoch',
        'interval=2',
    )
]


def documented_change():
    section = (REPOSITORY / 'docs/configs.md').read_text('utf-8').split('## Adding SEE to')[1]
    return section.split('```python\n')[1].split('```')[0]


@pytest.fixture(scope='module')
def config(tmp_path_factory):
    """Two sites, each with 0.png to 2.png: three scribbled, a mask, no object, and unlabelled."""
    root = tmp_path_factory.mktemp('project')
    for seed in range(6):
        image, full, drawn = two_squares(seed)
        drawn = {3: full, 4: np.where(drawn, 255, drawn), 5: drawn | 255}.get(seed, drawn)
        for folder, array in {'img': image, 'full': full, 'drawn': drawn}.items():
            save(root / 'data' / folder / f'site{seed // 3}/{seed % 3}.png', array)
    base = str(Path(mmseg.__file__).parent / SEGFORMER)
    project = PROJECT.format(base=base, root=str(root / 'data'), classes=CLASSES)
    (root / 'my_segformer.py').write_text(project)
    (root / 'see.py').write_text(documented_change())
    return root / 'see.py'


@pytest.fixture(scope='module')
def trained(config):
    folder = config.parent / 'run'
    flags = ['--work-dir', folder, '--data-root', config.parent / 'data', '--cfg-options']
    assert run_tool('train.py', config, *flags, *QUICK) == 0
    return folder


def training_set(config, options=None):
    init_default_scope('mmseg')
    return DATASETS.build(load_config(config, options).train_dataloader.dataset)


def test_it_trains_on_pseudo_labels_and_validates(trained):
    assert passes(trained) == [(0, 3), (3, 4)]
    assert all(max(scalars(trained, x)) > 0 for x in ('loss_sparse', 'loss_pseudo', 'mIoU'))


def test_mmsegs_script_resumes_it_and_we_resume_that(config, trained, mmseg_tools, tmp_path):
    folder = shutil.copytree(trained, tmp_path / 'run')
    (folder / 'last_checkpoint').write_text(str(folder / 'iter_4.pth'))
    flags = [config, '--work-dir', folder, '--resume', '--cfg-options', *QUICK]
    python(mmseg_tools / 'train.py', *flags, 'train_cfg.max_iters=6')
    before = set(multiprocessing.active_children())
    assert run_tool('train.py', *flags, 'train_cfg.max_iters=8') == 0
    assert set(multiprocessing.active_children()) <= before  # persistent workers have ended
    assert passes(folder) == [(0, 3), (3, 4), (5, 4), (7, 4)]
    assert (folder / 'iter_8.pth').exists()


def test_predict_gives_what_test_scores(config, trained, tmp_path):
    checkpoint, images = trained / 'iter_4.pth', config.parent / 'data/img'
    options = {'test_evaluator': {'_delete_': True, 'type': 'ForegroundMetric'}}
    apis.test(config, checkpoint, tmp_path, out=tmp_path / 'tested', options=options)
    assert main(['predict', str(checkpoint), str(images), '--out', str(tmp_path / 'out')]) == 0
    assert (tmp_path / 'out/classes.txt').read_text().split() == list(CLASSES)
    for image in images.rglob('*.png'):
        tested, predicted = (
            np.array(Image.open(tmp_path / x / 'probabilities' / image.relative_to(images)), int)
            for x in ('tested', 'out')
        )
        assert np.abs(tested - predicted).max() <= 3


def test_label_maps_are_read_as_documented_under_unique_names(config, tmp_path):
    dataset = training_set(config)
    assert {sample.name: sample.kind for sample in attach_pool(dataset, LabelStore(tmp_path))} == {
        **{f'site0/{index}': 'scribbles' for index in range(3)},
        'site1/0': 'mask',
        'site1/1': 'no object',
        'site1/2': 'unlabelled',
    }
    empty = dataset[4]['data_samples']
    assert empty.has_mask and not empty.gt_sem_seg.data.any()


@pytest.mark.parametrize(
    ('settings', 'reason'),
    [
        ({'reduce_zero_label': True}, 'set reduce_zero_label=False'),
        ({'metainfo': None}, 'Name the classes'),
        ({'metainfo': {'classes': CLASSES[:2]}}, r'0\.png.*2'),
    ],
)
def test_a_data_set_that_would_be_misread_is_refused(config, tmp_path, settings, reason):
    dataset = training_set(config, {'train_dataloader.dataset.dataset': settings})
    with pytest.raises(InputError, match=reason):
        attach_pool(dataset, LabelStore(tmp_path))


def test_short_names_reach_a_custom_hook(config):
    hook = load_config(config, {'judge.tau_r': 2}, sam='mine.pth').custom_hooks[1]
    assert (hook.judge.tau_r, hook.sam.model, hook.size) == (2, 'mine.pth', (512, 512))


def test_a_top_level_preprocessor_that_disagrees_is_pointed_out(config, monkeypatch):
    logged = []
    monkeypatch.setattr('mmseg_see.models.segmentors.see.print_log', lambda *x: logged.append(x))
    init_default_scope('mmseg')
    for size in ((64, 64), (32, 32)):
        MODELS.build({**load_config(config).model, 'data_preprocessor': {'size': size}})
    ((message, *_),) = logged
    assert "overrides the segmentor's size" in message
