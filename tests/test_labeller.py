"""One image in memory, with real SAM."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import SAM, needs_sam_2, rectangle

from mmseg_see.annotations import Annotation, MarkedObject
from mmseg_see.apis.configs import label_settings
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.outlines import outline
from mmseg_see.pseudo_labels.photo import Photo
from mmseg_see.pseudo_labels.selection import Evidence, Selector
from mmseg_see.pseudo_labels.settings import LabelSettings
from mmseg_see.pseudo_labels.trust import assess
from mmseg_see.pseudo_labels.verdict import Verdict
from mmseg_see.sam import Prompt
from mmseg_see.utils.regions import Region

SIZE = (96, 160)
LEFT, RIGHT = rectangle(SIZE, (10, 50), (12, 60)), rectangle(SIZE, (55, 85), (100, 150))
TEACHER = Label.of(torch.tensor(LEFT | RIGHT)[None].float())


def red_on_green(mask):
    return np.where(mask[..., None], np.uint8((230, 40, 40)), np.uint8((20, 60, 40)))


PHOTO = Photo.of(red_on_green(LEFT | RIGHT))


def build(settings):
    embedder = settings.build_embedder(torch.device('cpu'))
    return settings.build_labeller(embedder, np.random.default_rng(0))


def papers(**settings):
    return build(LabelSettings.parse({'sam': SAM, **settings}))


@pytest.fixture(scope='module')
def default():
    return build(label_settings({'sam': SAM}))


@pytest.fixture(scope='module')
def full_size():
    return build(label_settings({}))


def click(x, y, category=1, size=SIZE):
    return MarkedObject(category, (np.array([[x, y]]) + 0.5) / size[::-1])


def box(left, top, right, bottom, category=1, size=SIZE):
    return MarkedObject(category, box=np.array([[left, top], [right, bottom]]) / size[::-1])


def segment(labeller, image, *objects, elsewhere=(), coarse=None):
    size = image.shape[:2]
    annotation = Annotation(size, objects, (np.reshape(elsewhere, (-1, 2)) + 0.5) / size[::-1])
    result = labeller.label(
        Photo.of(image), annotation, coarse.size if coarse else (224, 224), coarse
    )
    rated = assess(result)
    return outline(result, size, ('background', 'a', 'b'), rated.trust_by_guess), rated


def test_all_eight_views_agree_on_a_plain_object():
    annotation = Annotation(SIZE, [box(10, 8, 62, 52)])
    result = papers(sam_views={'count': 8}).label(PHOTO, annotation, SIZE)
    assert result.verdict is Verdict.ACCEPTED
    assert mask_iou(result.label.share.numpy() == 1, LEFT) > 0.85


def test_fusion_equals_one_call_per_view():
    labeller = papers(sam_views={'count': 8})
    result = labeller.label(PHOTO, Annotation(SIZE, [click(30, 30), click(120, 70)]), SIZE)
    embedder, per_object = labeller.embedder, []
    for guess in result.guesses:
        masks = []
        for view in labeller.views:
            prompts = [view.apply_to_prompt(prompt) for prompt in guess.prompts]
            logits, scores = embedder.model.decode(embedder.embed(PHOTO, [view]), prompts)
            best = view.undo(logits[:, 1 + scores[0, 1:].argmax()]).cpu()
            masks.append(F.interpolate(best[None], SIZE, mode='bilinear')[0, 0] > 0)
        per_object.append(torch.stack(masks).float().mean(0))
    assert len(per_object) == 2
    assert (result.label.share - torch.maximum(*per_object)).abs().mean() < 1e-3


def test_the_teacher_finds_what_no_one_marked():
    labeller = papers()
    assert labeller.label(PHOTO, Annotation(), SIZE).verdict is Verdict.NO_PROMPT
    taught = labeller.label(PHOTO, Annotation(), SIZE, TEACHER)
    assert mask_iou(taught.label.decided() > 0, LEFT | RIGHT) > 0.85


def test_without_sam_the_coarse_mask_is_the_label():
    result = papers(sam=None).label(PHOTO, Annotation(), SIZE, TEACHER)
    assert np.array_equal(result.label.share, LEFT | RIGHT)
    assert result.verdict is Verdict.ACCEPTED


@pytest.mark.parametrize(
    ('guide', 'clicks', 'expected'), [(None, [], 1), (0, [], 0), (None, [[19, 19, 0]], 0)]
)
def test_the_whole_object_wins_unless_the_teacher_or_a_click_objects(guide, clicks, expected):
    size = (32, 32)
    part, whole = rectangle(size, (10, 16), (10, 16)), rectangle(size, (8, 23), (8, 23))
    masks = torch.tensor(np.stack([part, whole, np.ones(size, bool), ~whole])).float()
    evidence = Evidence(
        masks[0], masks[3], None if guide is None else masks[guide], torch.tensor(clicks)
    )
    scores = torch.tensor([[[0.95, 0.9, 0.9, 0.9]]])
    choice = Selector('agreement')(masks[None, None] * 20 - 10, scores, [Prompt()], evidence)
    chosen = choice.logits[choice.weights.argmax()] > 0
    assert mask_iou(chosen.numpy(), masks[expected].numpy() > 0) > 0.85


def test_clicks_on_one_object_are_one_object(default):
    clicks = [click(20, 20), click(50, 40), click(120, 70)]
    found, _ = segment(default, PHOTO.pixels, *clicks)
    assert len(found.objects) == 2 and mask_iou(found.mask, LEFT | RIGHT) > 0.85


def test_each_object_keeps_its_class_and_a_finished_mask_stays(default):
    corner = rectangle(SIZE, (70, 90), (10, 40))
    objects = click(30, 30, 2), box(98, 53, 152, 87), MarkedObject(2, mask=Region.of(corner))
    found, _ = segment(default, PHOTO.pixels, *objects)
    assert mask_iou(found.classes == 1, RIGHT) > 0.85
    assert mask_iou(found.classes == 2, LEFT | corner) > 0.85
    assert np.array_equal(found.objects[0].region.to_mask(SIZE), corner)


def test_a_small_object_lies_on_the_large_one_around_it(default):
    inner, outer = rectangle(SIZE, (35, 60), (65, 95)), rectangle(SIZE, (10, 85), (25, 135))
    image = red_on_green(outer)
    image[inner] = 240, 240, 60
    found, _ = segment(default, image, box(63, 33, 97, 62, 2), box(23, 8, 137, 87))
    assert mask_iou(found.classes == 2, inner) > 0.8
    assert mask_iou(found.classes == 1, outer & ~inner) > 0.85


@needs_sam_2
@pytest.mark.parametrize('kind', ['click', 'box'])
def test_a_tiny_object_in_a_large_photo_gets_a_window(full_size, kind):
    size = (1500, 2000)
    ground = cv2.resize(np.random.default_rng(0).normal(0, 9, (19, 25, 3)), size[::-1])
    image = np.add(ground, (90, 120, 70)).astype(np.uint8)
    truth = cv2.circle(np.zeros(size, np.uint8), (1250, 650), 10, 1, -1) > 0
    image[truth] = 230, 40, 30
    mark = click(1250, 650, size=size) if kind == 'click' else box(1238, 638, 1262, 662, size=size)
    assert mask_iou(segment(full_size, image, mark)[0].mask, truth) > 0.8


def test_a_large_object_costs_no_window():
    labeller = build(label_settings({'sam': SAM, 'cache.max_gb': 0}))
    segment(labeller, PHOTO.pixels[::-1].copy(), click(30, 60))
    assert labeller.embedder.encoded == 1


@needs_sam_2
def test_forty_clicks_are_forty_objects(full_size):
    size, truth = (300, 480), np.zeros((300, 480), np.uint8)
    spots = [(30 + 60 * (i % 8), 30 + 60 * (i // 8)) for i in range(40)]
    for spot in spots:
        cv2.circle(truth, spot, 16, 1, -1)
    found, _ = segment(full_size, red_on_green(truth > 0), *(click(*x, size=size) for x in spots))
    assert len(found.objects) == 40 and mask_iou(found.mask, truth > 0) > 0.8


def test_a_background_click_clears_the_region_around_it(default):
    # Nothing in the image gives SAM an edge to cut along.
    found, _ = segment(default, PHOTO.pixels, box(10, 8, 62, 52), elsewhere=[[48, 36]])
    assert found.mask[32:41, 44:53].mean() < 0.2 and found.mask[15:25, 17:30].all()


def test_a_background_click_at_the_edge_leaves_the_rest_of_a_good_mask(default):
    before, _ = segment(default, PHOTO.pixels, click(30, 30), coarse=TEACHER)
    after, _ = segment(default, PHOTO.pixels, click(30, 30), elsewhere=[[57, 30]], coarse=TEACHER)
    assert before.mask[30, 57] and not after.mask[30, 57]
    assert np.array_equal(before.mask[:, :44], after.mask[:, :44])


def test_a_label_is_redrawn_as_sharply_as_sam_drew_it(default):
    result = default.label(PHOTO, Annotation(SIZE, [click(30, 30)]), (12, 20))
    coarse, sharp = result.label.resized(SIZE).decided(), result.redrawn(SIZE).label.decided()
    assert mask_iou(sharp > 0, LEFT) > mask_iou(coarse > 0, LEFT) + 0.03


def test_trust_tells_a_plain_object_from_a_click_on_nothing(default):
    noise = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)
    _, plain = segment(default, PHOTO.pixels, click(30, 30))
    _, vague = segment(default, cv2.blur(cv2.resize(noise, SIZE[::-1]), (25, 25)), click(30, 30))
    assert plain.is_accepted and plain.trust > 0.8
    assert not vague.is_accepted and vague.trust < plain.trust - 0.15


def test_finding_nothing_is_not_trusted(default):
    found, rated = segment(default, PHOTO.pixels, coarse=Label.blank(SIZE))
    assert not found.objects and rated.trust == 0 and rated.reason == 'nothing was found'


@pytest.mark.parametrize(('marked', 'missed'), [((30, 30), RIGHT), ((120, 70), LEFT)])
def test_the_suggested_click_lies_on_what_the_teacher_sees_and_the_mask_lacks(
    default, marked, missed
):
    _, rated = segment(default, PHOTO.pixels, click(*marked), coarse=TEACHER)
    x, y = (rated.click * SIZE[::-1]).astype(int)
    assert missed[y, x]
