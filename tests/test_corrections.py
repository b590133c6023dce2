"""Correcting clicks change a mask where they point, and nowhere else."""

import numpy as np
import pytest
from helpers import rectangle
from hypothesis import given, settings
from hypothesis import strategies as st

from mmseg_see.annotations.record import to_points
from mmseg_see.pseudo_labels.corrections import obeying
from mmseg_see.sam import Prompt

SIZE = (96, 96)
BODY, LIMB = rectangle(SIZE, (30, 60), (10, 40)), rectangle(SIZE, (36, 54), (40, 70))
MARKS = Prompt(to_points(np.array([45, 25]), SIZE))


def logits_of(mask):
    return np.where(mask, np.float32(6), np.float32(-6))


def mended(mask, answer, on_object=(), elsewhere=()):
    """``answer`` stands for whatever SAM might say, however wrong."""
    clicks = Prompt(*(to_points(np.array(x), SIZE) for x in (on_object, elsewhere)))
    return obeying(logits_of(mask), MARKS, clicks, lambda _: logits_of(answer)) > 0


def test_a_click_adds_the_part_that_it_lies_on_and_nothing_else():
    stray = rectangle(SIZE, (75, 90), (60, 80))
    shrunk = BODY & ~rectangle(SIZE, (30, 40), (10, 20))
    assert np.array_equal(mended(BODY, shrunk | LIMB | stray, [(45, 55)]), BODY | LIMB)


def test_a_background_click_removes_its_part():
    assert np.array_equal(mended(BODY | LIMB, BODY, elsewhere=[(45, 55)])[:, 41:], BODY[:, 41:])


@pytest.mark.parametrize(('on_object', 'elsewhere'), [([(45, 9)], []), ([], [(45, 10)])])
def test_a_click_at_the_edge_cannot_spoil_the_mask(on_object, elsewhere):
    found = mended(BODY, np.full(SIZE, bool(on_object)), on_object, elsewhere)
    changed = found != BODY
    assert changed.any() and not changed[:, 26:].any() and not changed[:, :3].any()


def test_clicks_that_are_right_cost_nothing():
    clicks = Prompt(*(to_points(np.array(x), SIZE) for x in ([40, 20], [5, 5])))
    logits = logits_of(BODY)
    assert obeying(logits, MARKS, clicks, pytest.fail) is logits


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 95), st.integers(0, 95)), min_size=1, max_size=4))
def test_clicks_on_the_object_are_obeyed_and_only_add_even_if_sam_refuses(clicks):
    found = mended(BODY, np.zeros(SIZE, bool), clicks)
    assert found[BODY].all() and all(found[click] for click in clicks)
