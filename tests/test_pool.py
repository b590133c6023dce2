"""Eq. 4 to 8: uncertainty, the pool and selection."""

import math

import numpy as np
import pytest
import safetensors.numpy
import torch
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.pool import PoolRule, Standing
from mmseg_see.pseudo_labels.store import LabelStore, quantise
from mmseg_see.pseudo_labels.uncertainty import Uncertainty, entropy, pixel_weights
from mmseg_see.pseudo_labels.verdict import Judge, Verdict

QUARTER_BITS = 0.811278  # the entropy of 1/4


def of_class(share, category=1):
    return Label(share, torch.full(share.shape, category, dtype=torch.uint8))


def label(sure=0, unsure=0, category=1):
    share = torch.tensor([1.0] * sure + [0.5] * unsure + [0.0] * (100 - sure - unsure))
    return of_class(share.view(10, 10), category)


def slot(new, *stored, seed=0, **rule):
    def standing(values):
        return Standing(len(values) == 3, Uncertainty(*values[:3]))

    rng = np.random.default_rng(seed)
    return PoolRule(**rule).slot_for(standing(new), list(map(standing, stored)), rng)


def test_entropy_and_weights_by_hand():
    p = torch.tensor([0, 0.25, 0.5, 1])
    assert entropy(p).tolist() == pytest.approx([0, QUARTER_BITS, 1, 0], abs=1e-6)
    assert pixel_weights(p)[[0, 2, 3]].tolist() == [1, 0, 1]


@given(st.floats(1e-6, 1 - 1e-6))
def test_entropy_equals_the_formula(p):
    expected = -p * math.log2(p) - (1 - p) * math.log2(1 - p)
    assert float(entropy(torch.tensor(p))) == pytest.approx(expected, abs=1e-5)


def test_the_three_uncertainties_by_hand():
    measured = Uncertainty.of(label(20, 5), of_class(torch.full((10, 10), 0.25)))
    assert measured == pytest.approx((0.05, 0.25, QUARTER_BITS), abs=1e-5)
    assert Uncertainty.of(label(0, 5)).relative == math.inf


def test_votes_that_split_between_classes_are_uncertain():
    shares = torch.zeros(2, 10, 10)
    shares[0, :2], shares[1, 2:4], shares[:, 4] = 1, 1, 0.5
    assert Uncertainty.of(Label.of(shares)) == pytest.approx((0.1, 0.25, 0))


def test_a_student_of_another_class_is_further_from_a_label():
    ours, quarter = of_class(torch.full((4, 4), 0.25), 2), torch.full((4, 4), 0.25)
    assert Uncertainty.of(ours, of_class(quarter, 2)).differential == 0
    assert Uncertainty.of(ours, of_class(quarter, 1)).differential == pytest.approx(QUARTER_BITS)
    assert (label(30).iou(label(30)), label(30).iou(label(30, category=2))) == (1, 0)


@pytest.mark.parametrize(
    ('sure', 'unsure', 'accepted'),
    [(50, 9, True), (50, 10, False), (9, 4, True), (8, 4, False), (0, 0, False)],
)
def test_eq_6(sure, unsure, accepted):
    assert (Judge().rate(label(sure, unsure), None) is Verdict.ACCEPTED) == accepted


def test_sure_but_wrong_labels_are_turned_away():
    marks = np.full((10, 10), 255, np.uint8)
    marks[0, 0], marks[9, 9] = 1, 0
    assert Judge().refusal(label(30), marks) is None
    assert Judge().refusal(label(0), marks) is Verdict.EMPTY
    assert Judge().refusal(label(100), marks) is Verdict.OFF_ANNOTATION
    assert Judge().refusal(of_class(label(30).share.flip(0)), marks) is Verdict.OFF_ANNOTATION
    assert Judge().refusal(label(30, category=2), marks) is Verdict.OFF_ANNOTATION
    assert Judge(min_teacher_iou=0.5).rate(label(10), label(30)) is Verdict.OFF_TEACHER


def test_the_pool_fills_first():
    assert slot((9, 9, 9)) == 0
    assert slot((9, 9, 9), (1, 1, 1), (1, 1, 1)) == 2


def test_two_strict_wins_of_three_replace():
    assert slot((1, 1, 9), (2, 2, 2), size=1) == 0
    assert slot((1, 2, 2), (2, 2, 2), size=1) is None
    assert slot((1, 2, 2), (2, 2, 2), size=1, wins=1) == 0
    assert slot((1, 1, 9), (2, 2, 2), size=1, wins=3) is None
    assert slot((9, 1, 1), (2, 2, 2), size=1, wins=1, metrics=['absolute']) is None


def test_a_random_one_of_the_beaten_goes():
    stored = (5, 5, 5), (0, 0, 0), (6, 6, 6)
    assert {slot((1, 1, 1), *stored, seed=seed) for seed in range(20)} == {0, 2}


def test_a_failing_label_never_holds_out_a_passing_one():
    assert slot((9, 9, 9), (1, 1, 1), (0, 0, 0, 'fails'), size=2) == 1
    assert slot((0, 0, 0, 'fails'), (9, 9, 9), size=1) is None


def test_stored_labels_are_rescored_with_the_newcomer():
    def by_area(x):
        return Standing(bool(x.share.sum() > 15), Uncertainty(0, 0, 0))

    rng = np.random.default_rng(0)
    kept, accepted, where = PoolRule(2).update([label(30), label(10)], label(20), by_area, rng)
    assert ([int(x.share.sum()) for x in kept], accepted, where) == ([30, 20], [True, True], 1)


@pytest.mark.parametrize('categories', [1, 3])
def test_the_store_round_trips_through_a_checkpoint(tmp_path, categories):
    labels = [label(20, 5), quantise(Label.of(torch.rand(categories, 10, 10)))]
    first, second = LabelStore(tmp_path / 'a'), LabelStore(tmp_path / 'b')
    first.write('kept', labels, [True, False])
    first.write('edited', labels, [True, True])
    assert second.unpack(first.pack(['kept', 'edited']), ['kept', 'new']) == 1
    for read, written in zip(second.read('kept'), labels, strict=True):
        assert all(map(torch.equal, read, written))
    assert second.read_entry('kept').accepted.tolist() == [True, False]
    assert second.read('edited') == []


def test_a_version_1_entry_is_of_class_1(tmp_path):
    arrays = {'labels': np.array([[[0, 127, 254]]], np.uint8), 'accepted': np.array([True])}
    (tmp_path / 'old').write_bytes(zstandard.compress(safetensors.numpy.save(arrays)))
    (read,) = LabelStore(tmp_path).read('old')
    assert (read.share.tolist(), read.classes.tolist()) == ([[0, 0.5, 1]], [[1, 1, 1]])


def test_an_image_whose_label_was_refused_is_remembered(tmp_path):
    first, second = LabelStore(tmp_path / 'a'), LabelStore(tmp_path / 'b')
    first.write('refused', [], [])
    second.unpack(first.pack(['refused']), ['refused'])
    assert 'refused' in second and second.read('refused') == []
