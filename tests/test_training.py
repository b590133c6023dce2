"""SEE under the Runner, with real SAM."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    HOOK,
    SAM,
    assert_same_run,
    load,
    passes,
    rectangle,
    save,
    scalars,
    tiny_config,
    train_tiny,
)
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image

from mmseg_see import apis
from mmseg_see.checkpoints.format import read_checkpoint
from mmseg_see.datasets import SEEDataset
from mmseg_see.engine import PseudoLabelHook, estimate
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.sam import Sam
from mmseg_see.sam.cache import PackedEmbedding
from mmseg_see.utils.errors import InputError, TrainingError
from mmseg_see.utils.images import read_rgb


def runner_for(data, work_dir, options=None):
    names = {'work_dir': str(work_dir), 'experiment_name': work_dir.name}
    return Runner.from_cfg(tiny_config(data, names | (options or {})))


def test_loss_falls_and_the_pool_fills(run):
    assert passes(run) == [(0, 8), (1, 8), (2, 8)]
    filled = scalars(run, 'pseudo_labels/pool_filled')
    assert 0 < filled[0] < filled[1] < filled[2]
    losses = scalars(run, 'loss_pseudo')
    assert losses[-1] < losses[0]


def test_a_checkpoint_holds_two_networks_and_no_sam(run):
    roles = {name.split('.')[0] for name in load(run / 'epoch_3.pth')['state_dict']}
    assert roles == {'student', 'teacher'}
    assert (run / 'epoch_3.pth').stat().st_size < 5 * 2**20


def test_the_teacher_follows_eq_18_and_gets_no_gradient(data, tmp_path):
    class Watch(Hook):
        priority = 'LOWEST'
        steps = 0

        def before_train_iter(self, runner, **_):
            self.before = {k: v.clone() for k, v in runner.model.teacher.state_dict().items()}
            if runner.iter == 0:
                for name, tensor in runner.model.student.state_dict().items():
                    assert torch.equal(tensor, self.before[name])

        def after_train_iter(self, runner, **_):
            student, teacher = runner.model.student, runner.model.teacher
            decay = min(0.3, (1 + runner.iter) / (10 + runner.iter))
            for name, tensor in student.state_dict().items():
                if tensor.is_floating_point():
                    expected = decay * self.before[name] + (1 - decay) * tensor
                    assert torch.allclose(teacher.state_dict()[name], expected, atol=1e-6)
            assert student.training and not any(m.training for m in teacher.modules())
            assert all(p.grad is None and not p.requires_grad for p in teacher.parameters())
            self.steps += 1

    options = {HOOK: None, 'default_hooks.mean_teacher.decay': 0.3, 'model.consistency_weight': 1}
    runner, watch = runner_for(data, tmp_path, options), Watch()
    runner.register_hook(watch)
    runner.train()
    assert watch.steps == 6


def test_resuming_in_a_moved_folder_gives_the_same_run(run, data, tmp_path):
    shutil.copy(run / 'epoch_1.pth', tmp_path)
    (tmp_path / 'last_checkpoint').write_text(str(run / 'epoch_1.pth'))
    moved = shutil.copytree(data, tmp_path / 'moved')
    assert_same_run(train_tiny(moved, tmp_path, resume=True), run / 'epoch_3.pth')
    assert passes(tmp_path) == [(1, 8), (2, 8)]


def test_masks_never_reach_a_weak_run_and_nothing_is_encoded_twice(
    run, data, tmp_path, monkeypatch
):
    monkeypatch.delattr(Sam, 'encode')
    bare = shutil.copytree(data, tmp_path / 'bare', ignore=shutil.ignore_patterns('masks'))
    assert_same_run(train_tiny(bare, tmp_path / 'a'), run / 'epoch_3.pth')
    scored = train_tiny(data, tmp_path / 'b', {f'{HOOK}.score_masks': 'masks'})
    assert_same_run(scored, run / 'epoch_3.pth')
    assert scalars(tmp_path / 'b', 'pseudo_labels/label_iou')[0] > 0.5


def test_an_edited_annotation_loses_its_labels_and_gets_new_ones(run, data, tmp_path):
    edited = shutil.copytree(data, tmp_path / 'edited')
    path = edited / 'train/scribbles/003.png'
    codes = np.array(Image.open(path))
    codes[0, :5] = 2
    save(path, codes)
    train_tiny(edited, tmp_path, {'load_from': str(run / 'epoch_2.pth')}, resume=True)
    assert passes(tmp_path) == [(0, 1), (2, 8)]


def test_resuming_labels_new_images_and_corrected_ones_that_had_been_refused(data, tmp_path):
    root, options = shutil.copytree(data, tmp_path / 'data') / 'train', {f'{HOOK}.interval': None}
    for folder in ('images', 'scribbles'):
        (root / folder / '007.png').unlink()
    hopeless = np.zeros((96, 128), np.uint8)  # a comb with background between its teeth
    hopeless[20, 8:120] = hopeless[20:80, 8:120:8] = 1
    hopeless[26:80, 12:112:8] = 2
    for name in ('000', '001'):
        save(root / f'scribbles/{name}.png', hopeless)

    def labelled(checkpoint):
        store, keys = LabelStore(tmp_path / checkpoint.stem), _keys(root.parent)
        store.unpack(load(checkpoint)['label_pool'], keys)
        return [index for index, key in enumerate(keys) if store.read(key)]

    first = train_tiny(root.parent, tmp_path, options | {'train_cfg.max_epochs': 1})
    assert labelled(first) == [2, 3, 4, 5, 6]
    for file in ('images/007.png', 'scribbles/007.png', 'scribbles/001.png'):
        shutil.copy(data / 'train' / file, root / file)
    second = train_tiny(root.parent, tmp_path, options | {'train_cfg.max_epochs': 2}, resume=True)
    assert labelled(second) == [1, 2, 3, 4, 5, 6, 7]
    assert passes(tmp_path) == [(0, 7), (0, 2)]


def test_between_passes_the_teacher_labels_an_image_without_annotation(run, data, tmp_path):
    grown = shutil.copytree(data, tmp_path / 'data')
    shutil.copy(data / 'test/images/000.png', grown / 'train/images/new.png')
    options = {'load_from': str(run / 'epoch_2.pth'), f'{HOOK}.interval': 5}
    train_tiny(grown, tmp_path, options, resume=True)
    assert passes(tmp_path) == [(2, 1)]


def test_a_model_is_tested_and_resumed_at_the_size_it_was_trained_at(run, data, tmp_path):
    unsized, last = tiny_config(data, size=None), run / 'epoch_3.pth'
    expected = pytest.approx(apis.test(tiny_config(data), last, tmp_path))
    assert apis.test(unsized, last, tmp_path) == expected
    exported = apis.export(last, tmp_path / 'export', onnx=False)[0]
    assert apis.test(unsized, exported, tmp_path) == expected
    assert apis.test(unsized, last, tmp_path, size=96) != expected
    options = {'load_from': str(run / 'epoch_2.pth')}
    assert_same_run(apis.train(unsized, tmp_path, resume=True, options=options), last)


def test_full_masks_need_no_sam(data, tmp_path):
    options = {'train_dataloader.dataset.annotations': 'masks', 'train_cfg.max_epochs': 1}
    assert train_tiny(data, tmp_path, options | {'sam.model': 'absent.pth'}).exists()


@pytest.mark.parametrize('persistent', [False, True])
def test_workers_see_labels_and_augment_anew_each_epoch(data, tmp_path, persistent):
    class Watch(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch):
            samples = data_batch['data_samples']
            flips.setdefault(runner.epoch, []).extend(s.flip for s in samples)
            labelled.append(any('pseudo_labels' in s for s in samples))

    flips, labelled = {}, []
    loader = {'num_workers': 1, 'persistent_workers': persistent}
    runner = runner_for(data, tmp_path, {'train_dataloader': loader, f'{HOOK}.interval': None})
    runner.register_hook(Watch())
    runner.train()
    assert all(labelled)
    assert len({tuple(f) for f in flips.values()}) == 3
    assert passes(tmp_path) == [(0, 8)]


def test_an_iteration_loop_labels_and_resumes(data, tmp_path):
    options = {
        'train_cfg': {'_delete_': True, 'type': 'IterBasedTrainLoop', 'max_iters': 3},
        'train_dataloader.sampler.type': 'InfiniteSampler',
        'train_dataloader.batch_sampler': None,
        'train_dataloader.num_workers': 1,
        'param_scheduler.by_epoch': False,
        'log_processor.by_epoch': False,
        'default_hooks.checkpoint': {'by_epoch': False, 'interval': 3},
        HOOK: {'burn_in': 2, 'interval': 2},
    }
    train_tiny(data, tmp_path, options)
    assert scalars(tmp_path, 'loss_pseudo')[0] > 0
    options['train_cfg']['max_iters'] = 5
    assert train_tiny(data, tmp_path, options, resume=True).name == 'iter_5.pth'
    assert passes(tmp_path) == [(0, 8), (2, 8), (4, 8)]


@pytest.mark.parametrize('sampler', ['InfiniteSampler', 'DefaultSampler'])
def test_an_iteration_loop_goes_on_without_loading_what_it_has_seen(
    data, tmp_path, monkeypatch, sampler
):
    def loaded_by(steps, folder, resume=False):
        loaded.clear()
        options['train_cfg'] = {'_delete_': True, 'type': 'IterBasedTrainLoop', 'max_iters': steps}
        train_tiny(data, tmp_path / folder, options, resume=resume)
        return loaded[1:]  # the first is for the check of the network

    loaded, stock = [], SEEDataset.__getitem__
    monkeypatch.setattr(SEEDataset, '__getitem__', lambda s, i: loaded.append(i) or stock(s, i))
    monkeypatch.setattr('mmengine.runner.loops.time.sleep', lambda _: None)  # between epochs
    options = {
        HOOK: None,
        'train_dataloader': {'sampler': {'type': sampler}, 'batch_sampler': None},
        'log_processor.by_epoch': False,
        'default_hooks.checkpoint': {'by_epoch': False, 'interval': 2},
    }
    whole = loaded_by(3, 'whole')
    options['load_from'] = str(tmp_path / 'whole/iter_2.pth')
    assert loaded_by(3, 'resumed', resume=True) == whole[8:] != whole[:4]


def test_pseudo_labels_teach_what_the_scribbles_alone_do_not(tmp_path):
    """With the paper's selector and bounds, and scored on unseen images."""

    def square(seed):
        rng = np.random.default_rng(seed)
        top, left = rng.integers(8, 30), rng.integers(8, 56)
        mask = rectangle((64, 96), (top, top + 28), (left, left + 32))
        image = np.where(mask[..., None], (190, 80, 70), 120) + rng.integers(-10, 10, (64, 96, 3))
        scribbles = np.zeros((64, 96), np.uint8)
        scribbles[2:4, 5:90], scribbles[top + 13 : top + 15, left + 12 : left + 20] = 2, 1
        return image.astype(np.uint8), mask, scribbles

    def iou(name, options):
        options |= {'train_cfg.max_epochs': 24, 'default_hooks.checkpoint.interval': 24}
        last = train_tiny(tmp_path, tmp_path / name, options | {'optim_wrapper.optimizer.lr': 0.01})
        predict, unseen = apis.Predictor(last), map(square, range(10, 18))
        return np.mean([mask_iou(predict(x).probability > 0.5, mask) for x, mask, _ in unseen])

    for index, (image, _, scribbles) in enumerate(map(square, range(4))):
        save(tmp_path / f'train/images/{index}.png', image)
        save(tmp_path / f'train/scribbles/{index}.png', scribbles)
    paper = {
        'selector.rule': 'sam',
        'judge': {'tau_a': 0.1, 'tau_r': 0.5},
        HOOK: {'burn_in': 15, 'interval': 15},
    }
    assert iou('see', paper) > iou('scribbles', {HOOK: None}) + 0.3
    assert passes(tmp_path / 'see') == [(0, 4), (15, 4)]


def test_semi_supervised_labels_only_the_unlabelled_after_the_burn_in(data, tmp_path):
    options = {
        'train_dataloader.dataset': {'annotations': 'masks', 'labelled_fraction': 0.25},
        f'{HOOK}.burn_in': 14,
        'optim_wrapper.optimizer.lr': 0.01,
        'train_cfg.max_epochs': 15,
        'default_hooks.checkpoint.interval': 15,
    }
    train_tiny(data, tmp_path, options)
    assert passes(tmp_path) == [(14, 6)]
    assert min(scalars(tmp_path, 'loss_mask')) > 0
    assert scalars(tmp_path, 'loss_pseudo')[-1] > 0


@pytest.mark.parametrize(('size', 'batch_size'), [((70, 100), 1), ((50, 50), 3)])
def test_odd_sizes_and_mixed_precision_train(data, tmp_path, size, batch_size):
    options = {'train_dataloader.batch_size': batch_size, 'train_cfg.max_epochs': 2}
    last = apis.train(tiny_config(data, options, size=size), tmp_path, amp=True)
    store, keys = LabelStore(tmp_path / 'pool'), _keys(data)
    store.unpack(load(last)['label_pool'], keys)
    assert {label.size for key in keys for label in store.read(key)} == {size}


def _keys(data):
    return [s.key for s in apis.check(data / 'train/images', data / 'train/scribbles').samples]


def test_a_run_without_any_accepted_label_stops(data, tmp_path):
    with pytest.raises(TrainingError, match=r'No pseudo-label.*the views disagree'):
        train_tiny(data, tmp_path, {f'{HOOK}.judge.tau_a': 0})


def test_a_nan_loss_stops_before_it_is_saved(data, tmp_path):
    rate, options = 'optim_wrapper.optimizer.lr', {HOOK: None, 'train_cfg.max_epochs': 1}
    with pytest.raises(TrainingError, match=rf'loss is nan.*without --resume.*lower {rate}\. '):
        train_tiny(data, tmp_path, options | {rate: 1e30})
    with pytest.raises(TrainingError, match=r'optim_wrapper\.precision=float32 and no --amp'):
        train_tiny(data, tmp_path, options | {rate: 1e30}, amp=True)
    assert not list(tmp_path.glob('*.pth'))
    advised = {rate: 1e-3, 'optim_wrapper.precision': 'float32'}
    assert train_tiny(data, tmp_path, options | advised).name == 'epoch_1.pth'


def test_fits_config_tests_its_model(data, tmp_path):
    def fit(out, **arguments):
        tiny = tiny_config(data).model.segmentor.to_dict()
        options = {HOOK: None, 'model.segmentor': {'_delete_': True, **tiny}}
        train = data / 'train/images', data / 'train/scribbles'
        apis.fit(*train, tmp_path / out, epochs=1, size=56, options=options, **arguments)
        return tmp_path / out / 'config.py', tmp_path / 'plain/model.pth', tmp_path / 'work'

    def scored(files, **arguments):
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        assert 'mIoU' in apis.test(*files, out=out, **arguments)
        return len(list(out.rglob('*.png')))

    plain = fit('plain')
    with pytest.raises(InputError, match='Give --data-root a folder with images/ and masks/'):
        scored(plain)
    assert scored(plain, data_root=data / 'test') == 4
    validation = {'val_images': data / 'train/images', 'val_masks': data / 'train/masks'}
    validated = fit('validated', dry_run=True, **validation)
    assert (scored(validated), scored(validated, data_root=data / 'test')) == (8, 4)


def test_bad_data_is_refused_before_sam_starts(data, tmp_path):
    broken = shutil.copytree(data, tmp_path / 'broken')
    (broken / 'train/images/007.png').write_bytes(b'')
    with pytest.raises(InputError, match=r'007\.png'):
        train_tiny(broken, tmp_path, {f'{HOOK}.sam.model': 'absent.pth'})


@pytest.mark.parametrize(
    ('part', 'channels', 'message'),
    [
        ('neck', [8, 16, 32, 65], r'the backbone gives \[8, 16, 32, 64\]'),
        ('decode_head', [8, 8, 8, 8, 65], r'decode_head does not run.*\[8, 8, 8, 8, 64\]'),
    ],
)
def test_wrong_channels_are_found_before_sam_starts(data, tmp_path, part, channels, message):
    options = {f'model.segmentor.{part}.in_channels': channels, 'sam.model': 'absent.pth'}
    with pytest.raises(InputError, match=message):
        train_tiny(data, tmp_path, options)


def test_a_long_run_says_what_it_will_cost_before_sam_starts(data, tmp_path, monkeypatch):
    def stop(*_):
        raise TrainingError

    def expectation(folder, options):
        with pytest.raises(TrainingError):
            train_tiny(data, tmp_path / folder, {'train_cfg.max_epochs': 50} | options)
        (log,) = tmp_path.glob(f'{folder}/*/*.log')
        return ''.join(re.findall('Expect .*', log.read_text()))

    monkeypatch.setattr(PseudoLabelHook, 'before_train', stop)
    monkeypatch.setattr(estimate, 'gigabytes', lambda size: f'{size} bytes')
    options = {'cache': {'folder': str(tmp_path / 'cache'), 'max_gb': 1e-6}}
    found = re.fullmatch(
        r'Expect about \d+ \w+ for 100 steps on the \w+, .* and (\d+) bytes more in the cache. '
        r'Raise cache.max_gb.*',
        expectation('cold', options),
    )
    sam = Sam(**SAM)
    each = PackedEmbedding.pack(sam.encode([read_rgb(data / 'train/images/000.png')])[0]).to_bytes()
    assert int(found[1]) == 8 * 2 * len(each)
    assert not expectation('quiet', {'log_level': 'WARNING'})


def test_init_cfg_reads_weights_as_data(run, data, tmp_path, monkeypatch):
    stored = load(run / 'epoch_3.pth')['state_dict']['student.backbone.conv1.weight']
    monkeypatch.delattr(torch, 'load')
    start = {'type': 'Pretrained', 'checkpoint': str(run / 'epoch_3.pth')}
    options = {
        HOOK: None,
        'model.segmentor.backbone.init_cfg': start | {'prefix': 'student.backbone.'},
        'optim_wrapper.optimizer.lr': 0,
        'train_cfg.max_epochs': 1,
    }
    state = read_checkpoint(train_tiny(data, tmp_path, options))['state_dict']
    assert torch.equal(state['student.backbone.conv1.weight'], stored)


def test_a_misspelt_setting_is_refused(data, tmp_path):
    with pytest.raises(InputError, match='max_epochs: the config has no such setting'):
        train_tiny(data, tmp_path, {'max_epochs': 1})
    with pytest.raises(InputError, match=r"'taua'; choose from 'tau_a'"):
        train_tiny(data, tmp_path, {f'{HOOK}.judge.taua': 1})
