"""From a folder of photos to masks and a deployable model."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys

import exports
import numpy as np
import pytest
from helpers import HOOK, SAM, TINY_VIT, labelme, passes, rectangle, save, tiny_config, write_json
from PIL import Image

from mmseg_see import apis
from mmseg_see.cli import main
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.sam import Sam
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import read_rgb, resize
from mmseg_see.utils.masks import read_grey, read_mask

SMALL_SAM = {'sam': SAM['model'], 'sam_size': SAM['size']}


def red_on_green(mask):
    return np.where(mask[..., None], (230, 40, 40), (20, 60, 40)).astype(np.uint8)


@pytest.fixture
def train(data, tmp_path):
    return shutil.copytree(data / 'train', tmp_path / 'train')


def test_label_writes_good_masks_and_scores(train, tmp_path):
    (train / 'scribbles/007.png').unlink()
    flags = ['--out', str(tmp_path / 'out'), '--sam', SAM['model'], '--sam-size', '256', '--coco']
    assert main(['label', str(train / 'images'), str(train / 'scribbles'), *flags]) == 0
    written = sorted((tmp_path / 'out/masks').iterdir())
    assert [path.name for path in written] == [f'00{i}.png' for i in range(7)]
    assert set(np.unique(read_grey(written[0]))) == {0, 255}
    assert (
        np.mean([mask_iou(read_mask(p), read_mask(train / 'masks' / p.name)) for p in written])
        > 0.7
    )
    assert read_grey(tmp_path / 'out/uncertainty/000.png').shape == (96, 128)
    lines = (tmp_path / 'out/scores.csv').read_text(encoding='utf-8-sig').splitlines()
    trust = [float(row['trust']) for row in csv.DictReader(lines)]
    assert len(trust) == 7 and trust == sorted(trust)
    again = apis.check(train / 'images', tmp_path / 'out/coco.json').samples[0]
    assert np.array_equal(again.read_annotation().draw(again.size) > 0, read_mask(written[0]))


def test_only_changed_images_are_redone(train, monkeypatch, capsys):
    def relabel(*flags):
        sam = ['--sam', SAM['model'], '--sam-size', SAM['size']]
        words = ['label', train / 'images', train / 'scribbles', '--out', train, *sam, *flags]
        assert main(list(map(str, words))) == 0
        return int(re.search(r'Labelling (\d+) images;', capsys.readouterr().err)[1])

    shutil.rmtree(train / 'masks')
    assert relabel() == 8
    save(train / 'images/005.png', read_rgb(train / 'images/005.png') // 2)
    assert relabel() == 1
    monkeypatch.delattr(Sam, 'encode')
    codes = np.array(Image.open(train / 'scribbles/002.png'))
    codes[0, 0] = 2
    save(train / 'scribbles/002.png', codes)
    (train / 'scribbles/003.png').unlink()
    (train / 'masks/004.png').unlink()
    assert relabel() == 2
    assert len(os.listdir(train / 'masks')) == 8
    assert relabel('--cfg-options', 'selector.rule=sam') == 7


def test_a_rerun_without_changes_loads_no_model_library(train, tmp_path):
    paths = [str(path) for path in (train / 'images', train / 'scribbles', tmp_path / 'out')]
    apis.label(*paths, **SMALL_SAM)
    script = f"""
import sys
from mmseg_see.apis import label
assert len(label(*{paths}, **{SMALL_SAM})) == 8
print({{'mmseg', 'segment_anything', 'torchvision', 'transformers'}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, '-c', script], text=True).strip() == 'set()'


@pytest.mark.parametrize(
    ('options', 'views'), [({}, 1), ({'teacher_views.count': 2}, 2), ({'judge.tau_r': 1}, 1)]
)
def test_a_trained_teacher_sees_one_view_unless_told(
    options, views, run, data, tmp_path, monkeypatch
):
    def spy(self, images, forward=FrozenSegmentor.forward):
        seen.append(len(images))
        return forward(self, images)

    seen = []
    monkeypatch.setattr(FrozenSegmentor, 'forward', spy)
    paths = data / 'train/images', data / 'train/scribbles', tmp_path
    apis.label(*paths, checkpoint=run / 'epoch_3.pth', options=options, **SMALL_SAM)
    assert sum(seen) == 8 * views


def test_a_corrective_click_changes_the_mask(tmp_path):
    left, right = (
        rectangle((96, 160), (10, 50), (12, 60)),
        rectangle((96, 160), (55, 85), (100, 150)),
    )
    save(tmp_path / 'a.png', red_on_green(left | right))
    first, second = ('x', 'point', [[30, 30]]), ('x', 'point', [[120, 70]])
    for shapes, expected in (([first, second], left | right), ([first, ('bg', *second[1:])], left)):
        write_json(tmp_path / 'a.json', labelme(*shapes))
        assert len(apis.label(tmp_path, tmp_path, tmp_path / 'out', **SMALL_SAM)) == 1
        assert mask_iou(read_mask(tmp_path / 'out/masks/a.png'), expected) > 0.8


def test_each_format_gives_the_same_mask(tmp_path):
    save(tmp_path / 'images/a.png', red_on_green(rectangle()))
    masks = []
    for write in exports.WRITERS:
        out = tmp_path / f'out_{write.__name__}'
        apis.label(
            tmp_path / 'images', write(tmp_path / write.__name__, [exports.BOX]), out, **SMALL_SAM
        )
        masks.append(read_mask(out / 'masks/a.png'))
    assert mask_iou(masks[0], rectangle()) > 0.85
    assert all(np.array_equal(mask, masks[0]) for mask in masks)


def test_a_rotated_phone_photo_lines_up(run, tmp_path):
    upright = rectangle((120, 80), (10, 45), (10, 50))
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / 'in/a.jpg', np.rot90(red_on_green(upright)).copy(), exif=exif, quality=95)
    write_json(
        tmp_path / 'in/a.json', labelme(('x', 'point', [[30, 25]]), imageHeight=120, imageWidth=80)
    )
    apis.label(tmp_path / 'in', tmp_path / 'in', tmp_path / 'out', **SMALL_SAM)
    assert mask_iou(read_mask(tmp_path / 'out/masks/a.png'), upright) > 0.85
    apis.predict(run / 'epoch_3.pth', tmp_path / 'in', tmp_path / 'predicted')
    assert read_mask(tmp_path / 'predicted/masks/a.png').shape == upright.shape


def test_odd_but_legal_annotations(tmp_path):
    cases = {
        'no_object': [('background', 'point', [[5, 5]])],
        'on_the_edge': [('x', 'point', [[80, 0]])],
        'two_pixels': [('x', 'rectangle', [[3, 3], [5, 4]])],
        'outline': [('x', 'polygon', [[20, 15], [60, 15], [60, 45]])],
    }
    for name, shapes in cases.items():
        save(tmp_path / f'in/{name}.png', red_on_green(rectangle()))
        write_json(tmp_path / f'in/{name}.json', labelme(*shapes))
    apis.label(tmp_path / 'in', tmp_path / 'in', tmp_path, **SMALL_SAM)
    masks = {name: read_mask(tmp_path / f'masks/{name}.png') for name in cases}
    assert not masks['no_object'].any()
    assert masks['on_the_edge'][0, -1]
    assert masks['two_pixels'].sum() <= 2
    assert masks['outline'].sum() == pytest.approx(600, rel=0.15)


def test_the_users_files_are_never_overwritten(run, train):
    before = {path: path.read_bytes() for path in train.rglob('*.png')}
    with pytest.raises(InputError, match='masks: exists, and was not written by'):
        apis.label(train / 'images', train / 'scribbles', train, **SMALL_SAM)
    with pytest.raises(InputError, match='masks: is an input too'):
        apis.predict(run / 'epoch_3.pth', train / 'masks', train)
    with pytest.raises(InputError, match='scribbles: exists'):
        apis.simulate(train / 'masks', 'scribbles', train)
    assert before == {path: path.read_bytes() for path in train.rglob('*.png')}


def test_predict_does_the_rest_and_names_what_is_broken(run, train, tmp_path):
    (train / 'images/003.png').write_bytes(b'junk')
    with pytest.raises(InputError, match=r'003\.png'):
        apis.predict(run / 'epoch_3.pth', train / 'images', tmp_path / 'out', overlays=True)
    for folder in ('masks', 'probabilities', 'overlays'):
        assert len(os.listdir(tmp_path / 'out' / folder)) == 7


def test_predict_at_another_size_is_as_if_the_config_said_so(run, data, tmp_path):
    checkpoint, images = run / 'epoch_3.pth', data / 'test/images'
    tiny_config(data, size=96).dump(tmp_path / 'larger.py')
    ways = {'own': [], 'flag': ['--size', 96], 'config': ['--config', tmp_path / 'larger.py']}
    for name, flags in ways.items():
        words = ['predict', checkpoint, images, '--out', tmp_path / name, *flags]
        assert main(list(map(str, words))) == 0
    own, flag, config = (read_grey(tmp_path / name / 'probabilities/000.png') for name in ways)
    assert flag.shape == own.shape and (flag != own).any() and (flag == config).all()
    for size in (0, 10**6):
        with pytest.raises(InputError, match='use 32 to 8192'):
            apis.predict(checkpoint, images, tmp_path / 'refused', size=size)


def test_fit_then_predict_and_export(train, data, tmp_path, capsys):
    onnxruntime = pytest.importorskip('onnxruntime')
    for name in ('006', '007'):
        (train / f'scribbles/{name}.png').unlink()
    options = TINY_VIT | {
        f'{HOOK}.judge': {'tau_a': 0.5, 'tau_r': 2},
        'default_hooks.checkpoint.interval': 1,
    }
    arguments = train / 'images', train / 'scribbles', tmp_path / 'out'
    validation = {'val_images': data / 'test/images', 'val_masks': data / 'test/masks'}
    for _ in range(2):  # the second call finds the work done
        model = apis.fit(*arguments, epochs=2, size=64, options=options, **validation, **SMALL_SAM)
    printed = capsys.readouterr().out
    assert 'train_dataloader' not in printed and 'FileClient' not in printed
    (run,) = (tmp_path / 'out/runs').iterdir()
    assert passes(run) == [(0, 6), (1, 8)]
    assert len(os.listdir(tmp_path / 'out/masks')) == 8
    assert 'max_epochs=2' in (tmp_path / 'out/config.py').read_text()

    assert (
        main(['predict', str(model), str(data / 'test/images'), '--out', str(tmp_path / 'new')])
        == 0
    )
    assert main(['export', str(model)]) == 0
    session = onnxruntime.InferenceSession(str(tmp_path / 'out/export/model.onnx'))
    image = read_rgb(data / 'test/images/000.png')
    (probability,) = session.run(None, {'image': resize(image, (88, 88))[None]})
    expected = read_grey(tmp_path / 'new/probabilities/000.png') / 255
    assert np.abs(resize(probability[0], (96, 128)) - expected).mean() < 0.02
    assert json.loads(session.get_modelmeta().custom_metadata_map['mmseg_see_format']) == 2


def test_errors_are_one_line_without_a_traceback(tmp_path, capsys):
    assert main(['label', str(tmp_path / 'absent'), str(tmp_path), '--out', str(tmp_path)]) == 1
    assert capsys.readouterr().err == f'error: {tmp_path / "absent"}: no such folder.\n'
