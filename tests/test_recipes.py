"""How a recipe adapts to a folder, what its crops show, and the check without masks."""

import numpy as np
import pytest
import torch
from helpers import photo, rectangle, save
from mmengine.dataset import DefaultSampler
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmseg_see.annotations import UNLABELLED, Annotation, MarkedObject, ReadOptions, survey
from mmseg_see.apis.recipes import fit_scale, hold_out, recipe_for
from mmseg_see.apis.self_check import marks_right
from mmseg_see.datasets import LabelledInEveryBatchSampler, RandomWindow, SEEDataset
from mmseg_see.models.losses.see_loss import weighted_sums
from mmseg_see.models.losses.targets import Targets
from mmseg_see.pseudo_labels.ablations import TeacherOnlyLabeller
from mmseg_see.pseudo_labels.object_sizes import small_object_length
from mmseg_see.pseudo_labels.verdict import Judge
from mmseg_see.utils.errors import InputError

CPU = torch.device('cpu')
SIZE = (300, 400)
SPOT = rectangle(SIZE, (200, 212), (300, 312))


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """24 masks with one long and one short object, and a crumb in one of them."""
    root = tmp_path_factory.mktemp('sizes')
    for index in range(24):
        mask = rectangle((60, 100), (5, 15), (10, 60)) | rectangle((60, 100), (40, 45), (80, 85))
        mask[55, 2] = index == 0
        save(root / f'images/{index}.png', photo((60, 100), index))
        save(root / f'masks/{index}.png', mask)
    return root


@pytest.fixture(scope='module')
def found(folder):
    return survey(folder / 'images', [(folder / 'masks', ReadOptions(pixels='masks'))])


def crops(count, mask=SPOT, has_mask=True, **options):
    np.random.seed(0)
    image = np.dstack([mask * np.uint8(200) + np.uint8(50)] * 3)
    given = {'img': image, 'gt_seg_map': mask.astype(np.uint8), 'seg_fields': ['gt_seg_map']}
    window = RandomWindow((64, 80), **options)
    return [window(given | {'has_mask': has_mask}) for _ in range(count)]


def test_a_crop_and_its_labels_stay_aligned():
    for crop in crops(60, rectangle(SIZE, (100, 150), (90, 170))):
        labels, bright = crop['gt_seg_map'], crop['img'][..., 0] > 150
        assert labels.shape == (64, 80)
        assert (bright != (labels == 1))[labels != UNLABELLED].mean() < 0.01


def test_crops_find_a_tiny_object_and_parts_without_one():
    def shown(**options):
        return np.mean([(crop['gt_seg_map'] == 1).any() for crop in crops(100, **options)])

    assert shown(on_object=0, close_up=0) < 0.2 and 0.55 < shown() < 0.8
    large = rectangle(SIZE, (20, 280), (20, 330))
    assert shown(mask=large, object_free=1) == 0
    # Without a label, nothing is known to be background.
    assert shown(mask=large, object_free=1, has_mask=False) > 0.9


def test_the_loss_keeps_falling_with_the_area_of_a_false_alarm():
    def loss(pixels, label, weight):
        logits = torch.full((1, 1, 1, 4000), -20.0)
        logits[..., :pixels] = 20
        return weighted_sums(
            logits, torch.full_like(logits, label), torch.ones(1, 1, 4000), weight
        )[1]

    assert loss(1000, 0, 0) - loss(100, 0, 0) < 0.01
    assert (loss(1000, 0, 0.2) - loss(1000, 0, 0)).item() == pytest.approx(0.2 * np.log(1001))
    assert loss(1000, 1, 0.2) == loss(1000, 1, 0)


def test_the_small_objects_set_the_scale_and_a_crumb_does_not(found):
    assert small_object_length(found.samples, TeacherOnlyLabeller(Judge())) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ('small_object', 'image_side', 'side'),
    [
        (0.3, 4000, None),
        (0.03, 4000, 1216),
        (0.03, 400, 800),
        (0.001, 4000, 2048),
        (0.03, 99, None),
    ],
)
def test_small_objects_get_crops_and_tiles_at_one_scale(found, small_object, image_side, side):
    cfg = recipe_for('fast', found, None, None, CPU)
    fit_scale(cfg, small_object, image_side)
    load, resize = cfg.train_dataloader.dataset.pipeline[0], cfg.test_pipeline[1]
    assert (load.scale, load.keep_ratio) == (resize.scale, resize.keep_ratio)
    assert resize.scale == (side or 308,) * 2 and resize.keep_ratio == bool(side)
    assert ('test_cfg' in cfg.model.segmentor) == bool(side)


def test_only_unannotated_images_need_a_teacher_pass(found, folder):
    def passes(name, found):
        cfg = recipe_for(name, found, None, None, CPU)
        hook, epochs = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs
        return len(range(hook.burn_in, epochs, hook.interval)) if hook.interval else 0

    save(folder / 'one/0.png', SPOT[::5, ::4])
    mostly_bare = survey(folder / 'images', [(folder / 'one', ReadOptions(pixels='masks'))])
    for name in ('fast', 'best'):
        assert (passes(name, found), passes(name, mostly_bare)) == (0, 1)
    with pytest.raises(InputError, match=r'fast.*best'):
        passes('better', found)


def test_held_out_images_are_in_no_batch(found, folder):
    init_default_scope('mmseg')
    cfg = recipe_for('fast', found, None, None, CPU)
    held_out = {sample.name for sample in hold_out(cfg, found.samples)}
    dataset = SEEDataset(str(folder))
    names = cfg.train_dataloader.batch_sampler.held_out
    batches = LabelledInEveryBatchSampler(DefaultSampler(dataset, seed=0), 4, held_out=names)
    seen = {dataset.samples[index].name for batch in batches for index in batch}
    assert len(held_out) == 2 and seen == {sample.name for sample in found.samples} - held_out
    assert hold_out(cfg, found.samples[:10]) == []


def test_marks_are_right_only_in_their_own_class():
    on_spot, beside = np.array([[0.765, 0.685]]), np.array([[0.1, 0.1]])
    around = np.array([[0.74, 0.66], [0.79, 0.72]])
    objects = [MarkedObject(1, on_spot), MarkedObject(2, on_spot), MarkedObject(1, box=around)]
    annotation = Annotation(SIZE, objects, beside)
    assert marks_right(SPOT.astype(np.uint8), annotation) == [True, False, True, True]
    assert marks_right(np.full(SIZE, 2, np.uint8), annotation) == [False, True, False, False]
    assert marks_right(SPOT.astype(np.uint8), Annotation(SIZE, is_complete=True)) == [False]


def test_a_hardened_label_is_its_majority():
    sample = SegDataSample(gt_sem_seg=PixelData(data=torch.full((1, 1, 3), UNLABELLED)))
    sample.pseudo_labels = PixelData(data=torch.tensor([[[100, 160, UNLABELLED]]]))
    soft, hard = (Targets.gather([sample], 2, False, harden) for harden in (False, True))
    assert soft.labels[0, 1].flatten().tolist() == pytest.approx([100 / 254, 160 / 254, 0])
    assert hard.labels[0, 1].flatten().tolist() == [0, 1, 0]
    assert hard.weights[0, 1].flatten().tolist() == [1, 1, 0]
