"""Training, testing and predicting with two object classes."""

import numpy as np
import pytest
from helpers import CLASSES, HOOK, passes, run_tool, save, scalars, tiny_config, two_squares
from mmseg.apis import inference_model, init_model

from mmseg_see import apis
from mmseg_see.apis.configs import LOADERS
from mmseg_see.utils.errors import InputError

HEAD = 'model.segmentor.decode_head'
NAMED = {f'{loader}.dataset.metainfo': {'classes': CLASSES} for loader in LOADERS}
SETTINGS = NAMED | {
    f'{HEAD}.num_classes': 3,
    HOOK: {'burn_in': 18, 'interval': 18, 'score_masks': 'masks', 'draw': 1},
    'sam.size': 128,
    'train_cfg.max_epochs': 20,
    'optim_wrapper.optimizer.lr': 0.01,
    'default_hooks.checkpoint.interval': 20,
}


@pytest.fixture(scope='module')
def squares(tmp_path_factory):
    root = tmp_path_factory.mktemp('squares')
    for seed in range(10):
        for folder, array in zip(('images', 'masks', 'scribbles'), two_squares(seed), strict=True):
            save(root / ('train' if seed < 8 else 'test') / folder / f'{seed}.png', array)
    return root


@pytest.fixture(scope='module')
def checkpoint(squares, tmp_path_factory):
    folder = tmp_path_factory.mktemp('run')
    tiny_config(squares, SETTINGS).dump(folder / 'config.py')
    assert run_tool('train.py', folder / 'config.py', '--work-dir', folder / 'run') == 0
    return folder / 'run/epoch_20.pth'


def test_sam_and_the_teacher_label_each_class(checkpoint):
    assert passes(checkpoint.parent) == [(0, 8), (18, 8)]
    assert min(scalars(checkpoint.parent, 'pseudo_labels/usable_iou')) > 0.75
    assert scalars(checkpoint.parent, 'pseudo_labels/teacher_iou')[0] > 0.4


def test_iou_metric_scores_each_class_as_it_is_predicted(checkpoint, squares, tmp_path, capfd):
    config = tiny_config(squares, SETTINGS)
    metrics = apis.test(config, checkpoint, tmp_path)
    model = init_model(config, str(checkpoint), 'cpu')
    images, truths, _ = map(np.stack, zip(*map(two_squares, (8, 9)), strict=True))
    results = inference_model(model, [image[..., ::-1].copy() for image in images])
    found = np.stack([result.pred_sem_seg.data[0] for result in results])
    ious = [
        ((found == c) & (truths == c)).sum() / ((found == c) | (truths == c)).sum()
        for c in range(3)
    ]
    assert min(ious) > 0.5
    assert metrics['mIoU'] == pytest.approx(100 * np.mean(ious), abs=0.05)
    table = capfd.readouterr().out
    assert all(f' {name} ' in table for name in CLASSES)


def test_tta_averages_the_classes_probabilities(checkpoint, squares, tmp_path):
    config = tiny_config(squares, SETTINGS)
    metrics = apis.test(config, checkpoint, tmp_path, tta=True)
    model = init_model(config, str(checkpoint), 'cpu')
    right = []
    for image, truth, _ in map(two_squares, (8, 9)):
        plain, mirrored = (
            inference_model(model, view.copy()).seg_logits.data.softmax(0)
            for view in (image[..., ::-1], image[:, ::-1, ::-1])
        )
        right.append((plain + mirrored.flip(2)).argmax(0).numpy() == truth)
    assert metrics['aAcc'] == pytest.approx(100 * np.mean(right), abs=0.05)


def test_a_stock_head_and_an_auxiliary_one_train(squares, tmp_path):
    head = {'type': 'FCNHead', 'in_channels': 8, 'in_index': 0, 'channels': 8, 'num_classes': 3}
    options = {
        HEAD: {'_delete_': True, **head},
        'model.segmentor.auxiliary_head': head,
        'model.consistency_weight': 1,
        'train_cfg.max_epochs': 1,
        HOOK: None,
    }
    trained = apis.train(tiny_config(squares, NAMED | options), tmp_path)
    assert min(scalars(tmp_path, 'loss_sparse') + scalars(tmp_path, 'aux_0.loss')) > 0
    assert apis.Predictor(trained).class_names == CLASSES


@pytest.mark.parametrize('hook', [{}, {HOOK: None}])
def test_a_head_with_another_number_of_classes_is_refused(squares, tmp_path, hook):
    with pytest.raises(InputError, match=r'num_classes=2.* 3 classes: background, red, blue'):
        apis.train(tiny_config(squares, NAMED | hook), tmp_path)


@pytest.mark.parametrize('tta', [False, True])
def test_a_test_set_with_another_number_of_classes_is_refused(checkpoint, data, tmp_path, tta):
    with pytest.raises(InputError, match=r'num_classes=3.* 2 classes'):
        apis.test(tiny_config(data, {f'{HEAD}.num_classes': 3}), checkpoint, tmp_path, tta=tta)
