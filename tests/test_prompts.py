"""Multi-density prompt extraction (Fig. 4), worked by hand."""

import numpy as np
import pytest
from helpers import rectangle

from mmseg_see.annotations import BACKGROUND, FOREGROUND, UNLABELLED, Annotation
from mmseg_see.annotations.record import to_pixels
from mmseg_see.pseudo_labels.prompts import Prompter
from mmseg_see.utils.errors import InputError

SIZE = (60, 90)
NOTHING = Annotation()


def prompts(coarse, annotation=NOTHING, progress=0, **settings):
    coarse = None if coarse is None else coarse.astype(np.float32)
    rng = np.random.default_rng(0)
    return [
        p
        for _, found in Prompter(**settings)(annotation, SIZE, coarse, rng, progress)
        for p in found
    ]


def pixels(points):
    return to_pixels(points, SIZE).tolist()


def box_pixels(prompt):
    return (prompt.box * SIZE[::-1]).ravel().round(4).tolist()


def test_foreground_points_are_the_block_centres():
    (prompt,) = prompts(rectangle(SIZE, (10, 37), (20, 65)))
    assert pixels(prompt.foreground) == [[r, c] for r in (14, 23, 32) for c in (27, 42, 57)]
    assert len(prompt.background) == 0  # every block is full
    assert box_pixels(prompt) == [20, 10, 65, 37]


def test_background_points_are_farthest_from_the_foreground():
    cross = rectangle(SIZE, (10, 37), (35, 50)) | rectangle(SIZE, (19, 28), (20, 65))
    (prompt,) = prompts(cross)
    assert len(prompt.foreground) == 5
    inside = np.argwhere(cross)
    distances = [np.hypot(*(inside - p).T).min() for p in pixels(prompt.background)]
    assert distances == [9] * 4


@pytest.mark.parametrize(
    ('rule', 'expected'),
    [
        # The left third is 40% unsure, and so are the top and bottom 2/15.
        ('directional', [20 - 0.4 * 15, 10 - 1.2, 65, 37 + 1.2]),
        ('tight', [20, 10, 65, 37]),
        ('max', [14, 10 - 3.6, 71, 37 + 3.6]),
        ('min', [20, 10, 65, 37]),
    ],
)
def test_box_grows_where_the_teacher_is_unsure(rule, expected):
    coarse = rectangle(SIZE, (10, 37), (20, 65)).astype(float)
    coarse[10:37, 20:26] = 0.6
    (prompt,) = prompts(coarse, box_rule=rule)
    assert box_pixels(prompt) == pytest.approx(expected)
    assert np.array_equal(prompt.mask, coarse == 1)
    assert prompts(coarse, mask_rule='soft')[0].mask[20, 22] == pytest.approx(0.6)


def test_with_nothing_sure_the_majority_is_used():
    (prompt,) = prompts(rectangle(SIZE) * 0.6)
    assert len(prompt.foreground) == 9
    assert prompt.box.min() >= 0


def test_objects_are_prompted_apart_and_specks_dropped():
    coarse = rectangle(SIZE, (5, 25), (5, 25)) | rectangle(SIZE, (30, 55), (50, 80))
    coarse[50:53, 5:8] = True
    assert [box_pixels(p) for p in prompts(coarse)] == [[50, 30, 80, 55], [5, 5, 25, 25]]


def test_annotations_are_always_there_and_win():
    strokes = np.full(SIZE, UNLABELLED, np.uint8)
    strokes[15:45, 20:34] = BACKGROUND  # over the teacher's left blocks
    annotation = Annotation(np.array([[50.5 / 90, 30.5 / 60]]), strokes=strokes)
    (prompt,) = prompts(rectangle(SIZE), annotation)
    assert pixels(prompt.foreground)[0] == [30, 50]
    assert all(column >= 34 for _, column in pixels(prompt.foreground))
    assert len(prompt.background) == 9


def test_a_given_box_replaces_the_teachers():
    box = np.array([[0.1, 0.1], [0.9, 0.9]])
    (prompt,) = prompts(rectangle(SIZE), Annotation(boxes=box[None]))
    assert np.array_equal(prompt.box, box)


@pytest.mark.parametrize('coarse', [None, np.zeros(SIZE)])
def test_without_a_teacher_mask_the_strokes_are_used_alone(coarse):
    strokes = np.full(SIZE, UNLABELLED, np.uint8)
    strokes[30, 15:60] = FOREGROUND
    (prompt,) = prompts(coarse, Annotation(strokes=strokes))
    assert pixels(prompt.foreground) == [[30, 22], [30, 37], [30, 52]]
    assert prompt.box is None and prompt.mask is None
    assert prompts(coarse) == []


def test_an_image_marked_as_background_has_no_object():
    assert prompts(rectangle(SIZE), Annotation(background=np.array([[0.05, 0.05]]))) == []


def test_sets_choose_the_ingredients():
    sets = ['points', 'box', 'mask']
    kinds = [
        (len(p.foreground) > 0, p.box is not None, p.mask is not None)
        for p in prompts(rectangle(SIZE), sets=sets)
    ]
    assert np.array_equal(kinds, np.eye(3))
    (middle,) = prompts(rectangle(SIZE), progress=0.5, sets=sets, staged=True)
    assert middle.box is not None
    with pytest.raises(InputError, match="'boxes'; choose from"):
        Prompter(sets=['boxes'])


@pytest.mark.parametrize('rule', ['random', 'random_in_block'])
def test_random_points_obey_the_mask(rule):
    mask = rectangle(SIZE)
    (prompt,) = prompts(mask, point_rule=rule)
    assert mask[tuple(to_pixels(prompt.foreground, SIZE).T)].sum() == 9
    assert not mask[tuple(to_pixels(prompt.background, SIZE).T)].any()
