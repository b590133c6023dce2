"""Eq. 17 and 19 against a loop over outputs, images and labels."""

import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmseg_see.models import SEELoss
from mmseg_see.models.losses.targets import Targets
from mmseg_see.pseudo_labels.uncertainty import entropy

SIZE = (8, 12)


def sample(given_map, has_mask, pool=(), classes=None):
    result = SegDataSample(metainfo={'has_mask': has_mask})
    result.gt_sem_seg = PixelData(data=given_map[None])
    if len(pool):
        result.pseudo_labels = PixelData(data=pool.to(torch.uint8))
        if classes is not None:
            result.pseudo_classes = PixelData(data=classes.to(torch.uint8))
    return result


def dense(logits, label, weight):
    bce = F.binary_cross_entropy_with_logits(logits, label, weight, reduction='sum')
    p = logits.sigmoid()
    shared, union = (weight * p * label).sum(), (weight * (p + label - p * label)).sum()
    return bce / weight.sum() + 1 - (shared + 1) / (union + 1)


def mean(values):
    return sum(values) / len(values) if values else 0


def naive(outputs, samples, pseudo_weight):
    total = 0
    for level_weight, output in zip((1 / 16, 1 / 8, 1 / 4, 1 / 2, 1), outputs, strict=True):
        output = F.interpolate(output, SIZE, mode='bilinear')
        output = output[:, 0] if output.shape[1] == 1 else output[:, 1] - output[:, 0]
        marked, masks, pseudo = [], [], []
        for logits, s in zip(output, samples, strict=True):
            truth = s.gt_sem_seg.data[0]
            known = truth != 255
            if s.has_mask:
                masks.append(dense(logits, (truth == 1).float(), known.float()))
            else:
                losses = F.binary_cross_entropy_with_logits(logits, truth.float(), reduction='none')
                marked += [losses[known].mean()] if known.any() else []
            if 'pseudo_labels' in s:
                pool = [((c / 254).clamp(max=1), c != 255) for c in s.pseudo_labels.data]
                pseudo.append(mean([dense(logits, y, (1 - entropy(y)) * ok) for y, ok in pool]))
        total += level_weight * (mean(marked) + mean(masks) + pseudo_weight * mean(pseudo))
    return float(total)


@given(
    st.lists(
        st.tuples(st.sampled_from(['mask', 'marks', 'none']), st.integers(0, 3)),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([1, 2]),
    st.integers(0, 1000),
)
def test_equals_the_naive_loss(images, channels, seed):
    torch.manual_seed(seed)
    samples = []
    for kind, labels in images:
        truth = torch.randint(2, SIZE)
        truth[torch.rand(SIZE) < {'mask': 0.1, 'marks': 0.9, 'none': 2}[kind]] = 255
        pool = torch.randint(256, (labels * (kind != 'mask'), *SIZE))
        samples.append(sample(truth, kind == 'mask', pool))
    outputs = [torch.randn(len(images), channels, k, k + 1) * 3 for k in (1, 2, 3, 4, 6)]
    ours = sum(SEELoss(pseudo_weight=3)(outputs, Targets.gather(samples)).values())
    assert float(ours) == pytest.approx(naive(outputs, samples, 3), rel=1e-4, abs=1e-5)


def dense_of_classes(output, label, weight):
    """``label`` holds a share for every channel, the background's first."""
    cross_entropy = (F.cross_entropy(output[None], label[None], reduction='none') * weight).sum()
    ious = [
        ((weight * p * y).sum() + 1) / ((weight * (p + y - p * y)).sum() + 1)
        for p, y in zip(output.softmax(0)[1:], label[1:], strict=True)
    ]
    return cross_entropy / weight.sum() + 1 - mean(ious)


def naive_of_classes(outputs, samples):
    total, count = 0, outputs[0].shape[1]

    def one_hot(classes):
        return torch.stack([classes == c for c in range(count)]).float()

    for level_weight, output in zip((1 / 2, 1), outputs, strict=True):
        marked, masks, pseudo = [], [], []
        for logits, s in zip(F.interpolate(output, SIZE, mode='bilinear'), samples, strict=True):
            truth = s.gt_sem_seg.data[0]
            if s.has_mask:
                masks.append(dense_of_classes(logits, one_hot(truth), truth != 255))
            elif (truth != 255).any():
                marked.append(F.cross_entropy(logits[None], truth[None], ignore_index=255))
            terms = []
            for slot, codes in enumerate(s.pseudo_labels.data if 'pseudo_labels' in s else ()):
                share = (codes / 254).clamp(max=1)
                classes = s.pseudo_classes.data[slot] if 'pseudo_classes' in s else codes * 0 + 1
                label = one_hot(classes) * share
                label[0] = 1 - share
                terms.append(dense_of_classes(logits, label, (1 - entropy(share)) * (codes != 255)))
            pseudo += [mean(terms)] if terms else []
        total += level_weight * (mean(marked) + mean(masks) + mean(pseudo))
    return total


@pytest.mark.parametrize('channels', [2, 3, 6])
def test_loss_and_gradient_equal_the_naive_ones_for_any_number_of_classes(channels):
    samples = []
    # The third image's pool has only class 1, and so no class maps.
    for unknown, labels in [(0.1, 0), (0.9, 3), (0.5, 1), (2, 2), (2, 0)]:
        truth = torch.randint(channels, SIZE)
        truth[torch.rand(SIZE) < unknown] = 255
        classes = torch.randint(1, channels, (labels, *SIZE)) if labels > 1 else None
        samples.append(sample(truth, unknown == 0.1, torch.randint(256, (labels, *SIZE)), classes))
    outputs = [(torch.randn(5, channels, k, k + 1) * 3).requires_grad_() for k in (2, 6)]
    ours = sum(SEELoss()(outputs, Targets.gather(samples, channels)).values())
    expected = naive_of_classes(outputs, samples)
    assert torch.allclose(ours, expected, rtol=1e-4)
    gradients = [torch.autograd.grad(loss, outputs) for loss in (ours, expected)]
    assert all(torch.allclose(a, b, atol=1e-5) for a, b in zip(*gradients, strict=True))


def test_a_box_does_not_drown_the_clicks_in_its_batch():
    clicks, outside_box = torch.full((64, 64), 255), torch.zeros(64, 64, dtype=torch.long)
    clicks[10, 10], clicks[50, 50], outside_box[20:40, 20:40] = 1, 0, 255
    logits = torch.zeros(2, 1, 64, 64, requires_grad=True)
    targets = Targets.gather([sample(clicks, False), sample(outside_box, False)])
    SEELoss()([logits], targets)['loss_sparse'].backward()
    # An error of one half, shared between two clicks and two images.
    assert float(logits.grad[0, 0, 10, 10]) == pytest.approx(-0.5 / 2 / 2)
    assert float(logits.grad[0].abs().sum()) == pytest.approx(float(logits.grad[1].abs().sum()))


def test_by_hand():
    marks = torch.tensor([[1, 255, 255]])
    pool = torch.tensor([[[254, 0, 127]]])  # the tie has no weight
    losses = SEELoss()([torch.zeros(1, 1, 1, 3)], Targets.gather([sample(marks, False, pool)]))
    assert float(losses['loss_sparse']) == pytest.approx(math.log(2))
    assert float(losses['loss_pseudo']) == pytest.approx(math.log(2) + 1 - 1.5 / 2.5)


def test_padding_is_not_supervised():
    pool = torch.full((1, 4, 5), 254)
    targets = Targets.gather([sample(torch.full(SIZE, 255), False, pool)])
    assert targets.weights.sum() == targets.weights[0, 1, :4, :5].sum() == 20


def test_a_batch_without_labels_gives_zero_gradients():
    logits = torch.randn(1, 1, *SIZE, requires_grad=True)
    targets = Targets.gather([sample(torch.full(SIZE, 255), False)])
    sum(SEELoss()([logits], targets).values()).backward()
    assert not logits.grad.any()


@pytest.mark.parametrize('others_have_masks', [False, True])
def test_evened_out_an_empty_image_counts_as_one_of_its_batch(others_have_masks):
    def pull_on_the_empty_image(samples):
        logits = torch.zeros(len(samples), 1, *SIZE, requires_grad=True)
        sum(SEELoss(even_out_empty=True)([logits], Targets.gather(samples)).values()).backward()
        return logits.grad[0]

    empty = sample(torch.zeros(SIZE, dtype=torch.long), True)
    other = sample(torch.ones(SIZE, dtype=torch.long), others_have_masks)
    alone, in_batch = (pull_on_the_empty_image([empty] + [other] * n) for n in (0, 7))
    assert alone.min() > 0 and torch.allclose(in_batch, alone / 8)
