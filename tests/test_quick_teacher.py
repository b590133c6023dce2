"""Labels that learn from the whole folder, with real SAM."""

import json
import logging
import shutil

import cv2
import numpy as np
import pytest
from folders import contents
from helpers import HOOK, SAM, assert_same_run, labelme, load, save, train_tiny, write_json

from mmseg_see import apis
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.masks import read_mask

SIZE = (192, 256)
OPTIONS = {'sam': SAM, 'quick_teacher.fewest_images': 8}


def plant(seed):
    """Thin green shoots on grainy soil, their mask, and the place where they meet."""
    rng, mask = np.random.default_rng(seed), np.zeros(SIZE, np.uint8)
    centre = rng.integers((80, 70), (176, 122))
    cv2.circle(mask, centre.tolist(), 9, 1, -1)
    for angle in rng.uniform(0, 1) + np.arange(11) * 2 * np.pi / 11:
        tip = centre + rng.uniform(40, 65) * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(mask, centre.tolist(), tip.astype(int).tolist(), 1, 2)
    soil = cv2.resize(rng.normal(0, 14, (24, 32)), SIZE[::-1])[..., None] + (105, 85, 70)
    image = np.where(mask[..., None], (50, 190, 60), soil) + rng.normal(0, 4, (*SIZE, 3))
    return image.clip(0, 255).astype(np.uint8), mask > 0, centre.tolist()


def label(folder, out='out', options=None, **arguments):
    photos = folder / 'photos'
    return apis.label(photos, photos, folder / out, options=OPTIONS | (options or {}), **arguments)


def iou(folder, out, seeds):
    masks = [(read_mask(folder / out / f'masks/{seed}.png'), plant(seed)[1]) for seed in seeds]
    return np.mean([mask_iou(*pair) for pair in masks])


@pytest.fixture(scope='module')
def field(tmp_path_factory):
    """Nine clicked plants and one without a click, already labelled. Not to be edited."""
    root = tmp_path_factory.mktemp('field')
    for seed in range(10):
        image, _, centre = plant(seed)
        save(root / f'photos/{seed}.png', image)
        if seed < 9:
            write_json(root / f'photos/{seed}.json', labelme(('plant', 'point', [centre])))
    label(root)
    return root


@pytest.fixture
def copy(field, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger('mmseg_see'), 'propagate', True)
    caplog.set_level(logging.INFO, 'mmseg_see')
    return shutil.copytree(field, tmp_path / 'field')


def test_the_folder_teaches_outlines_that_sam_alone_misses(copy):
    label(copy, 'alone', {'quick_teacher': None})
    assert iou(copy, 'out', range(9)) > max(0.9, iou(copy, 'alone', range(9)) + 0.15)


def test_a_correction_shifts_no_other_mask_until_a_refit(copy, caplog):
    before, path = contents(copy / 'out/masks'), copy / 'photos/0.json'
    document = json.loads(path.read_text())
    document['shapes'] += labelme(('background', 'point', [[2, 2]]))['shapes']
    write_json(path, document)
    label(copy)
    assert 'Labelling 1 images' in caplog.text and 'Fitting' not in caplog.text
    assert all(contents(copy / 'out/masks')[f'{n}.png'] == before[f'{n}.png'] for n in range(1, 9))
    label(copy, refit=True)
    assert 'Fitting the quick teacher, since that was asked for' in caplog.text


def test_unannotated_images_get_proposals_on_request(copy):
    assert not (copy / 'out/masks/9.png').exists()
    assert len(label(copy, propose=True)) == 10
    assert iou(copy, 'out', [9]) > 0.85


def test_too_few_images_are_labelled_by_sam_alone(copy):
    for seed in range(2, 9):
        (copy / f'photos/{seed}.json').unlink()
    label(copy, 'few')
    label(copy, 'alone', {'quick_teacher': None})
    assert contents(copy / 'few/masks') == contents(copy / 'alone/masks')
    with pytest.raises(InputError, match='--propose needs the quick teacher'):
        label(copy, 'few', propose=True)


def test_without_the_backbones_weights_sams_features_serve(copy, caplog, monkeypatch):
    monkeypatch.setattr('huggingface_hub.constants.HF_HUB_OFFLINE', True)
    label(copy, 'offline', {'quick_teacher.backbone': 'vit_giant_patch14_dinov2.lvd142m'})
    assert "makes do with SAM's features" in caplog.text and 'quick_teacher.weights=' in caplog.text
    assert iou(copy, 'offline', range(9)) > 0.9


def test_a_run_starts_from_it_and_resumes_with_it(data, tmp_path):
    options = {f'{HOOK}.quick_teacher': {'fewest_images': 8, 'backbone': None, 'rounds': 1}}
    options['train_cfg.max_epochs'] = 2
    whole = train_tiny(data, tmp_path / 'whole', options)
    assert len(load(whole)['quick_teacher']) > 10**5
    options['load_from'] = str(tmp_path / 'whole/epoch_1.pth')
    resumed = train_tiny(data, tmp_path / 'resumed', options, resume=True)
    assert_same_run(resumed, whole)
    assert load(resumed)['quick_teacher'].equal(load(whole)['quick_teacher'])
