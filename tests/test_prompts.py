"""Multi-density prompt extraction (Fig. 4), worked by hand."""

import numpy as np
import pytest
import torch
from helpers import rectangle

from mmseg_see.annotations import Annotation, MarkedObject
from mmseg_see.annotations.record import to_pixels
from mmseg_see.pseudo_labels.ablations import PromptSchedule
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.prompts import Prompter
from mmseg_see.pseudo_labels.scene import Scene
from mmseg_see.pseudo_labels.targets import marked_targets, with_teacher
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.regions import Region

SIZE = (60, 90)
NOTHING = Annotation()


def prompts(coarse, annotation=NOTHING, **settings):
    teacher = None if coarse is None else Label.of(torch.tensor(coarse[None]).float())
    scene, prompter = Scene(annotation, SIZE, teacher), Prompter(**settings)
    targets = marked_targets(scene)
    if teacher is not None:
        targets = with_teacher(targets, scene, 1, prompter.min_area, prompter.max_objects)
    return [p for target in targets for p in prompter(target, scene, np.random.default_rng(0))]


def click(x, y, category=1, **fields):
    return MarkedObject(category, np.array([[(x + 0.5) / 90, (y + 0.5) / 60]]), **fields)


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
    strokes = Region.of(rectangle(SIZE, (15, 45), (20, 34)))  # over the teacher's left blocks
    annotation = Annotation(SIZE, [click(50, 30)], background=strokes)
    (prompt,) = prompts(rectangle(SIZE), annotation)
    assert pixels(prompt.foreground)[0] == [30, 50]
    assert all(column >= 34 for _, column in pixels(prompt.foreground))
    assert len(prompt.background) == 9


def test_a_given_box_replaces_the_teachers():
    box = np.array([[0.1, 0.1], [0.9, 0.9]])
    (prompt,) = prompts(rectangle(SIZE), Annotation(SIZE, [MarkedObject(box=box)]))
    assert np.array_equal(prompt.box, box)


@pytest.mark.parametrize('coarse', [None, np.zeros(SIZE)])
def test_without_a_teacher_mask_the_strokes_are_used_alone(coarse):
    strokes = Region.of(rectangle(SIZE, (30, 31), (15, 60)))
    (prompt,) = prompts(coarse, Annotation(SIZE, [MarkedObject(strokes=strokes)]))
    assert pixels(prompt.foreground) == [[30, 22], [30, 37], [30, 52]]
    assert prompt.box is None and prompt.mask is None
    assert prompts(coarse) == []


def test_marks_of_one_class_are_negatives_for_the_others():
    objects = [click(10, 10), click(50, 30, category=2), click(80, 50)]
    first, second, _ = prompts(None, Annotation(SIZE, objects))
    assert pixels(first.background) == [[30, 50]]
    assert pixels(second.background) == [[10, 10], [50, 80]]


def test_a_box_takes_only_the_loose_marks_of_its_class():
    box = MarkedObject(box=np.array([[0.1, 0.1], [0.9, 0.9]]))
    objects = [box, click(30, 30), click(40, 30, category=2), click(50, 30, grouped=True)]
    found = prompts(None, Annotation(SIZE, objects))
    assert [pixels(p.foreground) for p in found] == [[[30, 30]], [[30, 50]], [[30, 40]]]


def test_clicks_share_out_the_piece_that_the_teacher_sees_as_one():
    found = prompts(rectangle(SIZE), Annotation(SIZE, [click(25, 30), click(54, 30)]))
    assert [box_pixels(p) for p in found] == [[20, 15, 40, 45], [40, 15, 60, 45]]


def test_a_finished_mask_is_not_prompted():
    finished = MarkedObject(mask=Region.of(rectangle(SIZE)))
    (prompt,) = prompts(rectangle(SIZE), Annotation(SIZE, [finished, click(80, 55)]))
    assert pixels(prompt.foreground) == [[55, 80]]


def test_sets_choose_the_ingredients():
    sets = ['points', 'box', 'mask']
    kinds = [
        (len(p.foreground) > 0, p.box is not None, p.mask is not None)
        for p in prompts(rectangle(SIZE), sets=sets)
    ]
    assert np.array_equal(kinds, np.eye(3))
    assert PromptSchedule(staged=True).at(Prompter(sets), 0.5) == [Prompter(['box'])]
    with pytest.raises(InputError, match="'boxes'; choose from"):
        Prompter(sets=['boxes'])


@pytest.mark.parametrize('rule', ['random', 'random_in_block'])
def test_random_points_obey_the_mask(rule):
    mask = rectangle(SIZE)
    (prompt,) = prompts(mask, point_rule=rule)
    assert mask[tuple(to_pixels(prompt.foreground, SIZE).T)].sum() == 9
    assert not mask[tuple(to_pixels(prompt.background, SIZE).T)].any()
