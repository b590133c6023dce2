"""Tiles, and the same answer from `predict`, `test` and ONNX."""

import re
from itertools import product

import cv2
import numpy as np
import pytest
import torch
from helpers import CLASSES, REPOSITORY, save, tiny_config, two_squares
from hypothesis import given
from hypothesis import strategies as st
from mmcv.image import rescale_size
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmseg.registry import MODELS

from mmseg_see import apis
from mmseg_see.checkpoints.trained import Trained
from mmseg_see.evaluation.scores import KEYS
from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.models.tiling import Tiling
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.input_size import InputSize

SLIDE = {'mode': 'slide', 'crop_size': (40, 48), 'stride': (30, 32)}
sizes = st.tuples(st.integers(1, 130), st.integers(1, 130))


@given(*[st.tuples(st.integers(1, 5000), st.integers(1, 5000))] * 2)
def test_input_size_is_that_of_mmcv(scale, image):
    width, height = rescale_size(image[::-1], scale)
    assert InputSize(scale, True)(image) == (max(32, height), max(32, width))


@given(sizes, st.tuples(st.integers(8, 40), st.integers(8, 48)), st.integers(1, 9))
def test_tiles_put_every_pixel_back_in_its_place(size, stride, batch):
    def network(tiles):
        assert len(tiles) <= batch and tiles.shape[2:] == (40, 48)
        return tiles[:, :2]

    images = torch.rand(2, 3, *size)
    blended = Tiling((40, 48), stride).blend(network, images, batch)
    assert torch.allclose(blended, images[:, :2], atol=1e-5)


def test_blending_equals_a_weighted_mean_of_tiles():
    image = torch.rand(1, 1, 60, 100)
    down, across = (np.sin(np.pi * (np.arange(n) + 0.5) / n) ** 2 for n in (40, 48))
    total, weight = np.zeros((2, 60, 100))
    for top, left in product((0, 20), (0, 26, 52)):
        place = np.s_[top : top + 40, left : left + 48]
        total[place] += np.outer(down, across) * image[0, 0][place].flip(1).numpy()
        weight[place] += np.outer(down, across)
    blended = Tiling.of(SLIDE).blend(lambda tiles: tiles.flip(3), image, 4)
    assert np.allclose(blended[0, 0], total / weight, atol=1e-5)


def test_tiles_that_disagree_leave_no_seam():
    def network(tiles):  # 0 and 1 in turns; a plain mean would step by a half
        return (torch.arange(len(tiles)) % 2.0).view(-1, 1, 1, 1).expand_as(tiles)

    blended = Tiling((280, 280), (210, 210)).blend(network, torch.zeros(1, 1, 280, 910), 4)
    assert blended.max() == 1 and blended.min() == 0 and blended.diff().abs().max() < 0.03


@pytest.mark.parametrize(
    'change',
    [{'mode': 'tiles'}, {'stride': (41, 8)}, {'stride': (1, 1)}, {'crop_size': None}],
)
def test_bad_tiles_are_refused_with_the_files_name(change, tiled, tmp_path):
    stored = torch.load(tiled / 'model.pth', weights_only=True)
    config = Config.fromfile(tiled / 'config.py')
    config.model.segmentor.test_cfg.update(change)
    stored['meta']['cfg'] = config.pretty_text
    torch.save(stored, tmp_path / 'bad.pth')
    with pytest.raises(InputError, match=rf'bad\.pth.*test_cfg\.{next(iter(change))}'):
        Trained.load(tmp_path / 'bad.pth')


@pytest.fixture(scope='module')
def tiled(tmp_path_factory):
    """A folder with test images, a config and a small stock network of three classes."""
    root = tmp_path_factory.mktemp('tiled')
    for seed in range(2):
        image, classes, _ = two_squares(seed)
        save(root / f'test/images/{seed}.png', image)
        save(root / f'test/masks/{seed}.png', classes)
    (root / 'classes.txt').write_text('\n'.join(CLASSES))
    config = tiny_config(root)
    config.model.segmentor.pop('neck')
    config.model.segmentor.update(
        decode_head={
            'type': 'FCNHead',
            'in_channels': 8,
            'in_index': 0,
            'channels': 8,
            'num_classes': 3,
        },
        test_cfg=SLIDE,
    )
    config.model.segmentor.backbone.update(
        num_stages=1, strides=[1], dilations=[1], out_indices=[0]
    )
    config.test_pipeline[1] = {'type': 'Resize', 'scale': (96, 96), 'keep_ratio': True}
    config.tta_pipeline[1] = config.test_pipeline[1]
    config.test_dataloader.dataset.update(
        pipeline=config.test_pipeline, metainfo={'classes': CLASSES}
    )
    config.test_cfg = {'type': 'FrozenTestLoop'}
    config.dump(root / 'config.py')
    init_default_scope('mmseg')
    torch.manual_seed(0)
    model = MODELS.build(config.model)
    for _ in range(30):  # gives the batch norms statistics
        model.student(torch.randn(2, 3, 32, 32))
    model.student.decode_head.conv_seg.bias.data = torch.tensor([0.7, 0, 0])
    model.student.decode_head.conv_seg.weight.data.normal_()
    model.teacher.load_state_dict(model.student.state_dict())
    meta = {'cfg': config.pretty_text, 'dataset_meta': {'classes': CLASSES}}
    torch.save({'meta': meta, 'state_dict': dict(model.state_dict())}, root / 'model.pth')
    return root


def test_tiles_that_only_touch_equal_mmsegs_slide(tiled):
    segmentor = Trained.load(tiled / 'model.pth').segmentor
    segmentor.test_cfg.stride = SLIDE['crop_size']
    inputs = torch.randn(2, 3, 80, 144)
    frozen = FrozenSegmentor(segmentor, segmentor.data_preprocessor, 'float32')
    assert torch.allclose(
        frozen.inference(inputs), segmentor.slide_inference(inputs, [{}]), atol=1e-3
    )


def test_size_is_the_longer_side_of_a_tiled_input(tiled):
    image = np.zeros((100, 300, 3), np.uint8)
    assert apis.Predictor(tiled / 'model.pth', size=150).shrink(image).shape == (50, 150, 3)


def test_predict_takes_large_inputs_one_at_a_time(tiled, tmp_path, monkeypatch):
    def spy(self, inputs, infer=apis.Predictor.infer):
        counts.append(len(inputs))
        return infer(self, [image[:40, :48] for image in inputs])

    counts = []
    monkeypatch.setattr(apis.Predictor, 'infer', spy)
    apis.predict(tiled / 'model.pth', tiled / 'test/images', tmp_path, size=2048)
    assert counts == [1, 1]


def test_test_scores_as_predict_and_evaluate(tiled, tmp_path, monkeypatch):
    def spy(self, inputs, inference=FrozenSegmentor.inference):
        counts.append(len(inputs))
        return inference(self, inputs)

    counts = []
    monkeypatch.setattr(FrozenSegmentor, 'inference', spy)
    tested = apis.test(tiled / 'config.py', tiled / 'model.pth', tmp_path / 'work')
    apis.predict(tiled / 'model.pth', tiled / 'test/images', tmp_path / 'out')
    (maps,) = apis.evaluate(tmp_path / 'out/probabilities', tiled / 'test/masks').values()
    (classes,) = apis.evaluate(tmp_path / 'out/classes', tiled / 'test/masks').values()
    assert [tested[key] for key in KEYS] == pytest.approx([maps[key] for key in KEYS], abs=1e-3)
    assert tested['mIoU'] / 100 == pytest.approx(classes['mIoU'], abs=1e-3)
    averaged = apis.test(tiled / 'config.py', tiled / 'model.pth', tmp_path / 'work', tta=True)
    assert counts == [2, 2, 2] and averaged['MAE'] != tested['MAE']


def test_the_documented_onnx_program_agrees_with_predict(tiled, tmp_path, monkeypatch):
    pytest.importorskip('onnxruntime')
    monkeypatch.setattr('mmseg_see.utils.hardware.has_fast_bfloat16', lambda _: False)
    monkeypatch.chdir(tmp_path)
    exported, *_ = apis.export(tiled / 'model.pth', 'model/export')
    predictor = apis.Predictor(exported)
    page = (REPOSITORY / 'docs/models.md').read_text()
    (program,) = re.findall(r'```python\n(import cv2.*?)```', page, re.DOTALL)
    for size in ((150, 211), (70, 20), (31, 200)):  # the last two are thinner than a tile
        cv2.imwrite('photo.jpg', cv2.resize(two_squares(0)[0], size[::-1]))
        exec(program, names := {})
        found, twice = predictor(names['image']), np.stack([names['image']] * 2)
        assert (names['mask'] != found.mask).mean() < 0.01
        probability, classes = names['session'].run(None, {'image': twice})
        # OpenCV resizes in fixed point, so some input pixels differ by a level.
        gap = np.abs(probability - found.probability)
        assert gap.mean() < 0.005 and gap.max() < 0.05
        assert (classes != found.classes).mean() < 0.01 and len(np.unique(classes)) > 1
