"""Windows, and making masks whole."""

import numpy as np
from helpers import rectangle
from hypothesis import given
from hypothesis import strategies as st

from mmseg_see.annotations import Annotation, MarkedObject
from mmseg_see.annotations.record import box_window, to_points
from mmseg_see.pseudo_labels import windows
from mmseg_see.pseudo_labels.tidying import obeying_clicks, tidied
from mmseg_see.utils.images import resize
from mmseg_see.utils.regions import Region

SIZE = (60, 80)
NOWHERE, EVERYWHERE = np.zeros(SIZE, bool), np.ones(SIZE, bool)
sizes = st.tuples(st.integers(40, 5000), st.integers(40, 5000))


@given(sizes, st.floats(0, 1), st.floats(0, 1), st.floats(0.001, 0.19))
def test_a_window_holds_its_object_and_lies_on_whole_pixels(size, x, y, share):
    extent = np.minimum(share * max(size) / np.array(size[::-1]), 1)
    corner = np.array([x, y]) * (1 - extent)
    box = np.stack([corner, corner + extent])
    window = windows.Zoom().window_for(box, size, windows.WHOLE)
    assert windows.holds(window, box) and window.min() >= 0 and window.max() <= 1
    pixels = window * size[::-1]
    assert np.allclose(pixels, pixels.round())


@given(st.integers(0, 50), st.integers(0, 70), st.integers(0, 100))
def test_resampling_equals_resizing_and_cropping(top, left, seed):
    values = np.random.default_rng(seed).random((15, 20), np.float32)
    part = np.s_[top : top + 10, left : left + 10]
    ours = windows.resample(values, windows.WHOLE, windows.as_box(part, SIZE), (10, 10))
    assert np.abs(ours - resize(values, SIZE)[part]).max() < 0.02


@given(st.integers(0, 40), st.integers(0, 50))
def test_a_cropped_annotation_draws_as_that_part_of_the_whole(top, left):
    objects = [
        MarkedObject(1, to_points(np.array([[30, 30], [5, 70]]), SIZE)),
        MarkedObject(2, strokes=Region.of(rectangle(SIZE, (20, 22), (10, 70)))),
        MarkedObject(1, mask=Region.of(rectangle(SIZE, (40, 55), (35, 60)))),
    ]
    annotation = Annotation(SIZE, objects, background=Region.of(rectangle(SIZE, (0, 60), (0, 3))))
    window = windows.as_box(np.s_[top : top + 20, left : left + 30], SIZE)
    cropped = windows.crop_annotation(annotation, window)
    assert np.array_equal(cropped.draw((20, 30)), annotation.draw(SIZE)[box_window(window, SIZE)])


def test_specks_and_pinholes_go_but_legs_and_real_holes_stay():
    whole = rectangle() | rectangle(SIZE, (45, 59), (30, 31))
    whole[20:28, 25:35] = False
    noisy = whole.copy()
    noisy[2:4, 2:4], noisy[35:37, 50:52] = True, False
    assert np.array_equal(tidied(noisy, NOWHERE, EVERYWHERE), whole)


def test_a_marked_speck_and_a_marked_hole_stay():
    mask, marks, free = rectangle(), NOWHERE.copy(), EVERYWHERE.copy()
    mask[2:4, 2:4], mask[35:37, 50:52] = True, False
    marks[2, 2], free[35, 50] = True, False
    assert np.array_equal(tidied(mask, marks, free), mask)


def test_a_wrong_click_bends_the_region_around_it_and_a_right_one_nothing():
    belief = rectangle().astype(np.float32)
    inside, outside = (to_points(np.array([pixel]), SIZE) for pixel in ([30, 50], [7, 7]))
    assert np.array_equal(obeying_clicks(belief, inside, outside), belief)
    mask = obeying_clicks(belief, outside, inside) >= 0.5
    assert mask[3:12, 3:12].all() and not mask[26:35, 46:55].any() and mask[20:40, 22:38].all()
