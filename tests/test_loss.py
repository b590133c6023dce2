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


def sample(given_map, has_mask, pool=()):
    result = SegDataSample(metainfo={'has_mask': has_mask})
    result.gt_sem_seg = PixelData(data=given_map[None])
    if len(pool):
        result.pseudo_labels = PixelData(data=pool.to(torch.uint8))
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
                marked += list(losses[known])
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
