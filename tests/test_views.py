"""Eq. 1 and 2: views, and fusing over them."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import rectangle

from mmseg_see.annotations.record import box_window, to_pixels, to_points
from mmseg_see.pseudo_labels.photo import Photo
from mmseg_see.pseudo_labels.teachers import VotingNetwork
from mmseg_see.pseudo_labels.views import Views
from mmseg_see.sam import Prompt
from mmseg_see.utils.errors import InputError

ALL = Views(24, (0.5, 1, 2)).choices
SIZE = (48, 80)
MASK = rectangle(SIZE, (4, 20), (10, 44))


@pytest.mark.parametrize('view', ALL)
def test_masks_and_prompts_move_together_and_come_back(view):
    moved = view.apply(torch.tensor(MASK))
    assert np.array_equal(view.undo(moved), MASK)
    assert np.array_equal(view.apply_to_image(MASK), moved)

    numbered = np.arange(48 * 80).reshape(SIZE)
    pixels = np.array([[0, 0], [47, 79], [5, 70], [30, 2]])
    points = to_points(pixels, SIZE)
    box = np.array([[10 / 80, 4 / 48], [44 / 80, 20 / 48]])
    prompt = view.apply_to_prompt(Prompt(points[:2], points[2:], box, MASK))
    landed = to_pixels(np.vstack([prompt.foreground, prompt.background]), moved.shape)
    assert np.array_equal(view.apply_to_image(numbered)[tuple(landed.T)], numbered[tuple(pixels.T)])
    boxed = np.zeros(moved.shape, bool)
    boxed[box_window(prompt.box, moved.shape)] = True
    assert np.array_equal(boxed, moved)
    assert np.array_equal(prompt.mask, moved)


def test_every_view_of_a_perfect_teacher_gives_the_mask():
    image = np.repeat(MASK[..., None], 3, 2).astype(np.uint8) * 255
    for view in ALL:
        teacher = VotingNetwork(lambda x: x[:, :1] - 127.5, SIZE, [view])
        (fused,) = teacher([teacher.prepare(Photo.of(image))])
        assert (fused.share.numpy() != MASK).sum() <= 4  # corners round off


def test_fusion_is_the_mean_of_binarised_views():
    def lopsided(images):
        return images[:, :1] - torch.linspace(0, 255, images.shape[-1])

    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (2, *SIZE, 3), dtype=np.uint8)
    views = Views(12, (0.5, 1, 2), random=True).draw(rng)
    teacher = VotingNetwork(lopsided, SIZE, views)
    inputs = [teacher.prepare(Photo.of(image)) for image in images]
    for scaled, fused in zip(inputs, teacher(inputs), strict=True):
        masks = []
        for view in views:
            logits = view.undo(lopsided(view.apply(scaled[view.scale])[None]))
            back = F.interpolate(logits, SIZE, mode='bilinear', antialias=view.scale > 1)
            masks.append(back[0, 0] > 0)
        assert torch.allclose(fused.share, torch.stack(masks).float().mean(0))


def test_views_vote_on_the_class_too():
    image = np.zeros((*SIZE, 3), np.uint8)
    image[MASK, 1], image[30:, :, 0] = 255, 255
    teacher = VotingNetwork(lambda x: x[:, :2] - 127.5, SIZE, Views(8).choices)
    (fused,) = teacher([teacher.prepare(Photo.of(image))])
    assert np.array_equal(fused.decided(), (image[..., :2] > 0) @ [1, 2])


def test_drawn_views_are_distinct_and_fixed_ones_repeat():
    rng = np.random.default_rng(0)
    random = Views(12, (0.5, 1, 2), random=True)
    assert len(set(random.draw(rng))) == 12
    assert random.draw(rng) != random.draw(rng)
    assert Views(4).draw(rng) == Views(8).draw(rng)[:4]
    with pytest.raises(InputError, match='1 to 8'):
        Views(9)
