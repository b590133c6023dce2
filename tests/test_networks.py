"""Eq. 9 to 16 against loops, and the fast forms against the plain ones."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from helpers import tiny_config
from mmcv.cnn import ConvModule
from mmengine.registry import init_default_scope
from mmseg.registry import MODELS

from mmseg_see.models import HGFGNeck, ReverseAttentionHead
from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.models.necks.grouping import FeatureGrouping, HybridGrouping
from mmseg_see.models.necks.rnet import RNet
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.logits import class_logits, class_probabilities, object_log_odds


def pyramid(channels=(4, 6, 8, 10), size=(23, 31), batch=2):
    return [
        torch.randn(batch, c, -(-size[0] // 2**i), -(-size[1] // 2**i))
        for i, c in enumerate(channels)
    ]


def up(x, like):
    return F.interpolate(x, like.shape[2:], mode='bilinear')


def test_grouping_equals_eq_9_to_12():
    layer, x = FeatureGrouping(8, 4, 3), torch.randn(1, 8, 3, 5)
    places = list(itertools.product(range(3), range(5)))
    position = {}
    for r, c in places:
        y, z = (r + 0.5) / 3, (c + 0.5) / 5
        position[r, c] = layer.position(torch.tensor([y, z, 1 - y, 1 - z]))
    pixels = [layer.norm_features(x[0, :, r, c] + position[r, c]) for r, c in places]
    prototypes = layer.prototypes
    for _ in range(3):
        queries = [layer.query(layer.norm_prototypes(p)) for p in prototypes]
        assigned = [
            torch.stack([layer.key(f) @ q / 8**0.5 for q in queries]).softmax(0) for f in pixels
        ]
        updates = [
            sum(a[j] * layer.value(f) for a, f in zip(assigned, pixels, strict=True))
            / sum(a[j] for a in assigned)
            for j in range(4)
        ]
        prototypes = layer.gru(torch.stack(updates), prototypes)
    out = layer(x)
    for r, c in places:
        expected = torch.cat([layer.reduce(p + position[r, c]) for p in prototypes])
        assert torch.allclose(out[0, :, r, c], expected, atol=1e-5)


@pytest.mark.parametrize('gated', [True, False])
def test_aggregation_equals_eq_13(gated):
    layer, x = HybridGrouping(8, (2, 4), 3, gated, False), torch.randn(2, 8, 4, 6)
    first = layer.steps[0](x)
    second = layer.steps[1](x + first)
    alpha = layer.gate(torch.cat([first, second], 1)).sigmoid() if gated else 0.5
    assert torch.allclose(layer(x), x + alpha * first + (1 - alpha) * second, atol=1e-5)


def test_neck_equals_eq_14_and_15():
    neck, inputs = HGFGNeck([4, 6, 8, 10], 8, append_raw=True).eval(), pyramid()
    *outputs, raw = neck(inputs)
    reduced = [r(x) for r, x in zip(neck.reduce, inputs, strict=True)]
    joint = neck.group[3](reduced[3])
    assert raw is inputs[3]
    assert torch.equal(outputs[3], joint)
    for k in (2, 1, 0):
        attend = neck.attend[k]
        x = attend.merge(torch.cat([reduced[k], up(joint, reduced[k])], 1))
        x = x * attend.channel.excite(x.mean((2, 3)))[..., None, None]
        joint = x * attend.spatial(torch.stack([x.mean(1), x.amax(1)], 1)).sigmoid()
        assert torch.allclose(
            outputs[k], neck.fuse[k](torch.cat([reduced[k], joint], 1)), atol=1e-5
        )


def test_head_equals_eq_16():
    head = ReverseAttentionHead([8, 8, 8, 10], 8).eval()
    inputs = pyramid((8, 8, 8, 10))
    outputs = head.forward_levels(inputs)
    assert torch.equal(outputs[0], head.conv_seg(head.aspp(inputs[3])))
    for k, coarser, finer in zip((2, 1, 0), outputs, outputs[1:], strict=False):
        x, stage = inputs[k], head.refine[k]
        s = up(coarser, x).sigmoid()
        both = torch.cat([stage.outside(x + x * (1 - s)), stage.inside(x + x * s)], 1)
        assert torch.allclose(finer, up(coarser, x) + stage.classify(stage.fuse(both)), atol=1e-5)


def test_with_several_classes_the_head_looks_outside_and_inside_any_object():
    head = ReverseAttentionHead([8, 10], 8, num_classes=4).eval()
    inputs = pyramid((8, 10))
    coarser, finer = head.forward_levels(inputs)
    x, stage = inputs[0], head.refine[0]
    s = 1 - up(coarser, x).softmax(1)[:, :1]
    both = torch.cat([stage.outside(x + x * (1 - s)), stage.inside(x + x * s)], 1)
    assert finer.shape[1] == 4
    assert torch.allclose(finer, up(coarser, x) + stage.classify(stage.fuse(both)), atol=1e-5)


@pytest.mark.parametrize('channels', [1, 2, 5])
def test_class_probabilities_are_the_heads_own(channels):
    output = torch.randn(2, channels, 3, 4) * torch.tensor([1, 5, 50, 500])
    expected = output.sigmoid() if channels == 1 else output.softmax(1)[:, 1:]
    logits = class_logits(output)
    assert torch.allclose(class_probabilities(logits), expected, atol=1e-4)
    assert torch.allclose(object_log_odds(logits).sigmoid(), expected.sum(1), atol=1e-4)


def test_merged_rnet_entry_equals_separate_branches():
    net, x = RNet(6, 4, (3, 5, 7), {'type': 'BN'}), torch.randn(2, 6, 9, 9)
    skip, direct, *entries = (
        F.batch_norm(F.conv2d(x, weight), None, None, training=True)
        for weight in net.entry.conv.weight.split(4)
    )
    branches = [branch(e) for branch, e in zip(net.branches, entries, strict=True)]
    expected = F.relu(net.merge(torch.cat([direct, *branches], 1)) + skip)
    assert torch.allclose(net(x), expected, atol=1e-4)


@pytest.mark.parametrize(
    'settings',
    [
        {},
        {'stages': []},
        {'stages': [0, 1, 2, 3]},
        {'groups': [2]},
        {'groups': [2, 4, 8]},
        {'gated': False, 'iterations': 1},
        {'slot_attention': True},
    ],
)
def test_every_parameter_gets_a_gradient_at_batch_size_one(settings):
    neck = HGFGNeck([4, 6, 8, 10], 8, append_raw=True, **settings)
    head = ReverseAttentionHead([8, 8, 8, 8, 10], 8)
    head(neck(pyramid(batch=1))).sum().backward()
    assert all(p.grad is not None for module in (neck, head) for p in module.parameters())


def test_convolutions_start_at_the_scale_of_their_inputs():
    """MMCV's rule would make ASPP's image-level branch drown the others."""
    for network in (HGFGNeck([64, 512], 16), ReverseAttentionHead([16, 512], 16)):
        network.init_weights()
        for conv in (m.conv for m in network.modules() if isinstance(m, ConvModule)):
            assert conv.weight[0].numel() * conv.weight.detach().var() == pytest.approx(1 / 3, 0.2)


def test_wrong_channels_are_named():
    with pytest.raises(InputError, match=r'backbone gives \[4, 6, 8, 10\]'):
        HGFGNeck([1, 2, 3, 4], 8)(pyramid())


@pytest.mark.parametrize('depth', [18, 50])
def test_frozen_segmentor_equals_the_model(data, depth):
    channels = [c * (4 if depth == 50 else 1) for c in (8, 16, 32, 64)]
    options = {
        'model.segmentor.backbone.depth': depth,
        'model.segmentor.neck.in_channels': channels,
        'model.segmentor.decode_head.in_channels': [8, 8, 8, 8, channels[-1]],
    }
    init_default_scope('mmseg')
    model = MODELS.build(tiny_config(data, options).model)
    rgb = torch.randint(256, (2, 3, 50, 70), dtype=torch.uint8)
    inputs = model.data_preprocessor({'inputs': list(rgb.flip(1))})['inputs']
    for _ in range(20):
        model.student(inputs)  # gives the batch norms statistics to fold
    frozen = FrozenSegmentor(model.student, model.data_preprocessor, 'float32')
    expected = model.eval().encode_decode(inputs, [{'img_shape': (50, 70)}])
    assert torch.allclose(frozen(rgb), expected, atol=1e-3, rtol=1e-3)
    assert not any(isinstance(m, torch.nn.BatchNorm2d) for m in frozen.modules())
