"""Every shipped config builds, and each kind trains."""

import shutil

import pytest
import torch
from helpers import (
    HOOK,
    REPOSITORY,
    SAM_B,
    TINY_LABELLING,
    TINY_MODEL,
    TINY_SCHEDULE,
    passes,
    scalars,
    tiny_config,
)
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmseg.apis import init_model
from mmseg.registry import HOOKS, MODELS

from mmseg_see import apis
from mmseg_see.apis.configs import load_config
from mmseg_see.checkpoints.stored_config import without_weights
from mmseg_see.checkpoints.trained import Trained
from mmseg_see.utils.errors import InputError

CONFIGS = sorted((REPOSITORY / 'configs').glob('[!_]*/*.py'))
PLUGGED = [path.stem for path in CONFIGS if path.parent.name == 'plug_and_play']
BRIEF = {
    'train_cfg.max_epochs': 2,
    'train_dataloader.dataset.indices': 4,
    'default_hooks.checkpoint.interval': 2,
}
built_models = set()


@pytest.fixture(autouse=True)
def _scope():
    init_default_scope('mmseg')


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_builds_and_is_listed(path):
    cfg = load_config(path)
    assert all(
        HOOKS.build(hook)
        for hook in cfg.default_hooks.values()
        if hook and 'Visual' not in hook.type
    )
    model = str(cfg.model)
    if path.stem not in PLUGGED and model not in built_models:
        if 'SAMAdapter' in model:
            cfg.model.segmentor.backbone.model = SAM_B
        assert MODELS.build(cfg.model).out_channels in (1, 2)
        built_models.add(model)
    assert path.stem in (REPOSITORY / 'docs/experiments.md').read_text(encoding='utf-8')


def test_the_headline_config_is_the_papers_recipe():
    cfg = load_config('see_r50_cod10k_scribble')
    hook = cfg.default_hooks.pseudo_label
    assert (hook.sam.model, hook.teacher_views.count, hook.pool.size) == (
        'facebook/sam-vit-huge',
        12,
        3,
    )
    assert (hook.size, hook.interval, cfg.scale) == ((352, 352), 1, (352, 352))
    assert (cfg.train_dataloader.batch_size, cfg.train_cfg.max_epochs) == (12, 120)


def test_imagenet_weights_reach_both_networks():
    model = MODELS.build(load_config('see_mmpretrain-r18_cod10k_scribble').model)
    model.init_weights()
    assert model.student.backbone.bn1.running_mean.abs().sum() > 0
    assert torch.equal(model.teacher.backbone.conv1.weight, model.student.backbone.conv1.weight)


@pytest.mark.parametrize('name', [*PLUGGED, 'see_fast_ecssd_scribble', 'sam-w_cod10k_scribble'])
def test_other_networks_train_and_predict(name, data, tmp_path):
    cfg = load_config(name, TINY_SCHEDULE | BRIEF, data, size=64)
    cfg.model = without_weights(cfg.model.to_dict())
    if 'sam-w' in name:
        cfg.model.segmentor.backbone.update(model=SAM_B, size=64)
    if 'pseudo_label' in cfg.default_hooks:
        cfg.merge_from_dict(
            TINY_LABELLING | {f'{HOOK}.burn_in': 1, f'{HOOK}.teacher_views.count': 1}
        )
    cfg.default_hooks.checkpoint.save_optimizer = False
    checkpoint = apis.train(cfg, tmp_path)
    losses = scalars(tmp_path, 'loss')
    assert len(losses) == 2 and losses[0] != losses[1]
    assert ('upernet' in name) == bool(scalars(tmp_path, 'aux_0.loss'))
    assert apis.predict(checkpoint, data / 'test/images', tmp_path / 'out') == 4
    if 'sam-w' in name:  # its layers came from the checkpoint, and are those that were trained
        images = torch.randn(1, 3, 64, 64)
        expected = init_model(cfg, str(checkpoint), 'cpu')(images)
        assert torch.allclose(Trained.load(checkpoint).segmentor(images), expected, atol=1e-4)
    if 'fast' in name:  # a ViT, at another size than its position table's
        assert apis.export(checkpoint)[-1].stat().st_size > 2**20
    checkpoint.unlink()


@pytest.fixture(scope='module')
def every_kind(data, tmp_path_factory):
    root = shutil.copytree(data, tmp_path_factory.mktemp('kinds') / 'data')
    for kind in ('points', 'boxes'):
        apis.simulate(root / 'train/masks', kind, root / 'train')
    return root


@pytest.mark.parametrize(
    ('name', 'expected'),
    [
        ('see_r50_kvasir_point', [(0, 4), (1, 4)]),
        ('see_r50_cod10k_box', [(0, 4), (1, 4)]),
        ('see_r50_cod10k_full', []),
        ('ws-sam_r50_cod10k_scribble', [(0, 4)]),
        ('mean-teacher_r50_cod10k_scribble', []),
    ],
)
def test_methods_and_kinds_of_supervision_train(name, expected, every_kind, tmp_path):
    as_in_the_paper = TINY_LABELLING | {f'{HOOK}.selector.rule': 'sam'}
    labelling = {} if name.startswith('mean') else as_in_the_paper
    apis.train(
        name,
        tmp_path,
        data_root=every_kind,
        size=64,
        options=TINY_MODEL | TINY_SCHEDULE | BRIEF | labelling,
    )
    assert passes(tmp_path) == expected
    assert min(scalars(tmp_path, 'loss')) > 0


def test_a_mix_of_kinds_trains(every_kind, tmp_path):
    root = shutil.copytree(every_kind, tmp_path / 'data')
    for index, kind in enumerate(('masks', 'scribbles', 'points', 'boxes')):
        for path in (root / 'train' / kind).iterdir():
            if int(path.stem) != index:
                path.unlink()
    apis.train(tiny_config(root, {'train_cfg.max_epochs': 2}, 'see_r50_cod10k_mixed'), tmp_path)
    assert passes(tmp_path) == [(0, 3), (1, 7)]
    assert all(max(scalars(tmp_path, f'loss_{term}')) > 0 for term in ('mask', 'sparse', 'pseudo'))


@pytest.mark.parametrize(
    ('head', 'reason'),
    [
        ({'type': 'Mask2FormerHead'}, 'predicts queries'),
        ({'type': 'FCNHead', 'in_channels': 8, 'channels': 8, 'num_classes': 256}, '2 to 255'),
    ],
)
def test_a_head_that_cannot_be_a_student_is_refused(data, head, reason):
    model = tiny_config(data).model
    model.segmentor.decode_head = head
    with pytest.raises(InputError, match=reason):
        MODELS.build(model)


def test_any_hook_can_be_turned_off():
    hooks = {'default_hooks': dict.fromkeys(['pseudo_label', 'my_own', 'logger'])}
    left = load_config('see_fast_kvasir_point', hooks).default_hooks
    assert not {'pseudo_label', 'my_own'} & set(left)
    assert left.logger is None  # if it were absent, the Runner would add its default


def test_configs_can_inherit_from_mmseg(tmp_path):
    (tmp_path / 'mine.py').write_text("_base_ = ['mmseg::_base_/models/segformer_mit-b0.py']")
    assert Config.fromfile(tmp_path / 'mine.py').model.decode_head.type == 'SegformerHead'
