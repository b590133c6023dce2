"""Which pixels the quick teacher learns from, and what marks take from SAM's answer."""

import numpy as np
import torch
from helpers import rectangle

from mmseg_see.annotations import Annotation, MarkedObject
from mmseg_see.pseudo_labels.guesses import Guess
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.labeller import Labelled
from mmseg_see.pseudo_labels.scene import Scene
from mmseg_see.pseudo_labels.selection import TRAITS, Choice
from mmseg_see.pseudo_labels.targets import marked_targets
from mmseg_see.pseudo_labels.trimming import within_fences
from mmseg_see.pseudo_labels.trust import trust_of
from mmseg_see.pseudo_labels.verdict import Verdict
from mmseg_see.quick_teacher.lessons import SIZE, FirstLook, lessons_of
from mmseg_see.utils.regions import Region

BODY, LIMB = rectangle(SIZE, (60, 120), (20, 80)), rectangle(SIZE, (72, 108), (80, 160))
CLICK = MarkedObject(1, np.array([[0.25, 0.45]]))


def label(mask, category=1):
    return Label(torch.tensor(mask).float(), torch.full(SIZE, category, dtype=torch.uint8))


def cells(mask):
    return torch.tensor(mask[::4, ::4]).float()


def first_look(mask, is_complete=False):
    return FirstLook(label(mask), torch.full(SIZE, is_complete), is_complete)


def test_what_a_teacher_added_is_left_open():
    labels, weights = lessons_of([first_look(BODY)], [label(BODY | LIMB)], 2)
    assert labels[0, 0].equal(cells(BODY)) and weights[0].equal(cells(~LIMB))


def test_a_change_of_class_is_left_open():
    labels, weights = lessons_of([first_look(BODY)], [label(BODY, 2)], 3)
    assert not labels.any() and weights[0].equal(cells(~BODY))


def test_marks_count_even_where_the_labels_differ():
    look = first_look(BODY)._replace(is_given=torch.tensor(LIMB))
    labels, _ = lessons_of([look], [label(BODY | LIMB)], 2)
    assert labels[0, 0].equal(cells(BODY) + 3 * cells(LIMB))


def test_a_full_mask_teaches_every_pixel():
    labels, weights = lessons_of([first_look(BODY, True)], [label(BODY)], 2)
    assert labels[0, 0].equal(cells(BODY)) and weights.eq(1).all()


def answered(mask, stroke, *objects):
    """A guess of that mask, and its scene, with a stroke on the background."""
    scene = Scene(Annotation(SIZE, objects or [CLICK], background=Region.of(stroke)), SIZE)
    logits = torch.tensor(np.where(mask, 6.0, -6.0)).float()[None]
    choice = Choice(logits, torch.ones(1), torch.zeros(len(TRAITS)))
    return Guess(marked_targets(scene)[0], [], choice), scene


def fenced(*arguments):
    return within_fences(*answered(*arguments)).belief >= 0.5


def test_a_background_stroke_cuts_off_what_lies_beyond_it():
    island, across = rectangle(SIZE, (150, 180), (20, 50)), rectangle(SIZE, (50, 130), (80, 82))
    assert np.array_equal(fenced(BODY | LIMB | island, across), BODY | island)


def test_a_marked_part_stays_beyond_the_stroke():
    across = rectangle(SIZE, (50, 130), (80, 82))
    twice = MarkedObject(1, np.array([[0.25, 0.45], [0.7, 0.45]]))
    assert np.array_equal(fenced(BODY | LIMB, across, twice), BODY | LIMB)


def test_a_stroke_that_ends_inside_the_mask_does_not_hide_that_sam_ignored_it():
    halfway = rectangle(SIZE, (50, 90), (100, 102))
    assert np.array_equal(fenced(BODY | LIMB, halfway), BODY | LIMB)


def test_a_mask_is_trusted_more_the_closer_other_marks_surround_it():
    def trust(gap):
        outer, inner = (
            rectangle(SIZE, (60 - x, 120 + x), (20 - x, 80 + x)) for x in (gap + 1, gap)
        )
        guess, scene = answered(BODY, outer & ~inner)
        result = Labelled(scene.annotation, None, [guess], label(BODY), Verdict.ACCEPTED)
        return trust_of(guess, result)

    assert trust(2) > trust(8) > trust(18)
