"""Classes and objects in what label, fit and predict write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from folders import (
    QUICK_FIT,
    batch,
    class_names,
    command,
    label,
    pixels,
    read_table,
    shown,
)
from helpers import HOOK, SAM, TINY_VIT, labelme, load, photo, rectangle, save, scalars, write_json
from mmengine.config import Config
from PIL import Image

from mmseg_see import apis
from mmseg_see.apis import Predictor, ReadOptions
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import resize

EXPORTS = {'coco': True, 'yolo': True, 'labelme': True}
NAMES = ('background', 'cat', 'dog')
TRUTH = rectangle(rows=(10, 50), columns=(5, 30)) + 2 * rectangle(rows=(10, 50), columns=(45, 70))
PICTURE = np.array([(20, 60, 40), (230, 40, 40), (40, 40, 230)], np.uint8)[TRUTH]
NO_SAM = ['--cfg-options', 'sam=None']


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope='module')
def fitted(tmp_path_factory):
    """A model that has learnt a red cat and a blue dog."""
    root = tmp_path_factory.mktemp('fitted')
    for path in batch(root / 'in', a='cat dog', b='cat dog', c='').glob('*.png'):
        save(path, PICTURE)
    save(root / 'val/images/a.png', PICTURE)
    # These masks number the classes the other way round.
    save(root / 'val/masks/a.png', np.array([0, 2, 1], np.uint8)[TRUTH])
    (root / 'val/masks/classes.txt').write_text('background\ndog\ncat\n')
    faster = {'optim_wrapper.optimizer.lr': 0.02, 'param_scheduler': None}
    faster |= {'default_hooks.mean_teacher.decay': 0.5, 'train_dataloader.batch_size': 2}
    validation = {'val_images': root / 'val/images', 'val_masks': root / 'val/masks'}
    settings = QUICK_FIT | {'epochs': 25, 'options': QUICK_FIT['options'] | faster}
    return apis.fit(root / 'in', root / 'in', root / 'out', **settings, **validation, **EXPORTS)


def assert_round_trip(images, out):
    """Each export reads back as the class maps beside it."""
    reading = ReadOptions(classes=class_names(out), empty='no-object')
    for export in ('coco.json', 'yolo/labels', 'labelme'):
        found = apis.check(images, Path(out, export), reading=reading).require_sound()
        for sample in found.samples:
            read = sample.read_annotation().draw(sample.size)
            assert np.array_equal(read, pixels(f'{out}/classes/{sample.name}.png')), export


def test_class_maps_index_classes_txt():
    label(batch('in', a='dog cat'))
    assert class_names() == list(NAMES) and shown('a') == 'dog cat'
    assert Image.open('out/classes/a.png').mode == 'P'
    assert np.array_equal(pixels('out/masks/a.png'), 255 * (pixels('out/classes/a.png') > 0))
    command('label', 'in', 'in', '--out', 'merged', '--merge-classes')
    assert np.array_equal(pixels('merged/masks/a.png'), pixels('out/masks/a.png'))
    assert not list(Path('merged').glob('classes*'))


def test_sam_finds_each_class_from_its_click():
    save(Path('in/a.png'), PICTURE)
    clicks = ('cat', 'point', [[15, 30]]), ('dog', 'point', [[55, 30]])
    write_json(Path('in/a.json'), labelme(*clicks))
    apis.label('in', 'in', 'out', sam=SAM['model'], sam_size=SAM['size'], **EXPORTS)
    assert (pixels('out/classes/a.png') == TRUTH).mean() > 0.93
    assert_round_trip('in', 'out')


def write_awkward_objects():
    """A ring with a dot in it, two pieces, a corner pixel, a whole column, and a box."""
    masks = np.zeros((6, 60, 80), bool)
    masks[0, 5:25, 5:25], masks[0, 10:20, 10:20], masks[1, 14:16, 14:16] = True, False, True
    masks[2, 30:40, 5:15] = masks[2, 45:55, 22:33] = True
    masks[3, -1, -1] = masks[4, :, 40] = masks[5, :20, 60:] = True
    coco_mask = pytest.importorskip('pycocotools.mask')
    runs = coco_mask.encode(np.asfortranarray(masks.transpose(1, 2, 0)))
    objects = [
        {'id': n, 'image_id': 1, 'category_id': 1 + n % 2}
        | {'segmentation': x | {'counts': x['counts'].decode()}}
        for n, x in enumerate(runs)
    ]
    save(Path('in/site/a.png'), photo())
    images = [{'id': 1, 'file_name': 'site/a.png', 'height': 60, 'width': 80}]
    categories = [{'id': 1, 'name': 'cat'}, {'id': 2, 'name': 'dog'}]
    document = {'images': images, 'annotations': objects, 'categories': categories}
    apis.label('in', write_json(Path('given.json'), document), 'out', **EXPORTS)
    return masks


def test_holes_pieces_and_single_pixels_come_back():
    masks = write_awkward_objects()
    assert_round_trip('in', 'out')
    for export in ('coco.json', 'yolo/labels', 'labelme'):
        (sample,) = apis.check('in', f'out/{export}').samples
        objects = sample.read_annotation().objects
        assert [x.mask.area for x in objects] == masks.sum((1, 2)).tolist(), export
    coco = pytest.importorskip('pycocotools.coco').COCO('out/coco.json')
    objects = coco.loadAnns(coco.getAnnIds())
    assert np.array_equal([coco.annToMask(item) for item in objects], masks)
    assert [coco.cats[item['category_id']]['name'] for item in objects] == ['cat', 'dog'] * 3
    assert objects[2]['bbox'] == [5, 30, 28, 25] and objects[2]['area'] == 210


def test_outlines_stay_exact_in_a_large_image():
    save(Path('in/a.png'), photo((61, 3001)))
    shapes = ('cat', 'circle', [[2900, 30], [2920, 30]]), ('dog', 'circle', [[25, 30], [45, 30]])
    write_json(Path('in/a.json'), labelme(*shapes))
    apis.label('in', 'in', 'out', **EXPORTS)
    assert_round_trip('in', 'out')


def test_fit_learns_classes_and_validates_them_by_name(fitted):
    out = fitted.parent
    assert class_names(out) == list(NAMES)
    assert (pixels(out / 'classes/c.png') == TRUTH).mean() > 0.8
    (run,) = (out / 'runs').iterdir()
    assert max(scalars(run, 'mIoU')) > 0.6 and list(run.glob('best_mIoU_*.pth'))
    assert_round_trip(out.parent / 'in', out)


def test_predict_writes_what_the_predictor_returns(fitted):
    save(Path('in/a.png'), PICTURE)
    apis.predict(fitted, 'in', 'out', min_area=100, **EXPORTS)
    found = Predictor(fitted, min_area=100)(PICTURE)
    assert found.class_names == NAMES and shown('a') == 'cat dog'
    assert np.array_equal(found.classes, pixels('out/classes/a.png'))
    assert np.array_equal(found.mask, pixels('out/masks/a.png') > 0)
    rows = read_table('out/objects.csv')
    assert [(row['image'], row['class']) for row in rows] == [('a.png', 'cat'), ('a.png', 'dog')]
    for category, row in enumerate(rows, start=1):
        ys, xs = np.nonzero(found.classes == category)
        numbers = [int(row[key]) for key in ('area', 'left', 'top', 'width', 'height')]
        assert numbers == [len(xs), xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
        assert float(row['confidence']) == pytest.approx(found.probability[ys, xs].mean(), abs=1e-4)
    assert_round_trip('in', 'out')


def test_threshold_and_min_area(fitted):
    save(Path('in/a.png'), PICTURE)
    probability = Predictor(fitted)(PICTURE).probability
    for threshold in (0.2, 0.8):
        command('predict', fitted, 'in', '--out', 'out', '--threshold', threshold)
        assert np.array_equal(pixels('out/masks/a.png') > 0, probability > threshold)
    command('predict', fitted, 'in', '--out', 'out', '--min-area', 4801)
    assert not pixels('out/masks/a.png').any()
    assert [list(row.values())[:3] for row in read_table('out/objects.csv')] == [['a.png', '', '0']]
    assert command('predict', fitted, 'in', '--out', 'out', '--threshold', 50) == 1


def test_the_predictor_takes_any_rgb_array_and_nothing_else(fitted):
    predictor = Predictor(fitted)
    flipped = PICTURE[..., ::-1].copy()[..., ::-1]  # as from OpenCV
    assert np.array_equal(predictor(flipped).classes, predictor(PICTURE).classes)
    assert predictor(PICTURE[:1, :1]).mask.shape == (1, 1)
    for wrong in (PICTURE[..., 0], PICTURE / 255, 'a.png', PICTURE[:0]):
        with pytest.raises(InputError, match='must be an RGB uint8 array'):
            predictor(wrong)


def test_a_pipeline_that_keeps_the_ratio(fitted):
    config = Config.fromfile(fitted.with_name('model.py'))
    for name, scale, keep_ratio in (('kept', (512, 96), True), ('fixed', (128, 96), False)):
        config.test_pipeline[1].update(scale=scale, keep_ratio=keep_ratio)
        config.dump(f'{name}.py')
    kept, fixed = (Predictor(fitted, config=f'{name}.py')(PICTURE) for name in ('kept', 'fixed'))
    assert np.array_equal(kept.probability, fixed.probability)
    save(Path('in/wide.png'), PICTURE)
    save(Path('in/tall.png'), np.rot90(PICTURE))
    apis.predict(fitted, 'in', 'out', config='kept.py')
    assert np.array_equal(pixels('out/classes/wide.png'), kept.classes)
    assert pixels('out/classes/tall.png').shape == (80, 60)


def test_onnx_gives_the_classes(fitted):
    onnxruntime = pytest.importorskip('onnxruntime')
    session = onnxruntime.InferenceSession(str(apis.export(fitted, 'export')[-1]))
    image = resize(PICTURE, (88, 88))
    assert [output.name for output in session.get_outputs()] == ['probability', 'classes']
    probability, classes = session.run(None, {'image': image[None]})
    expected = Predictor(fitted)(image)
    assert np.abs(probability[0] - expected.probability).mean() < 0.01
    assert (classes[0] == expected.classes).mean() > 0.98
    assert json.loads(session.get_modelmeta().custom_metadata_map['classes']) == list(NAMES)


@pytest.mark.parametrize(('ending', 'value'), [('weight', torch.nan), ('running_var', -9)])
def test_a_damaged_checkpoint_writes_no_mask(fitted, ending, value, capsys):
    stored = load(fitted)
    next(x for name, x in stored['state_dict'].items() if name.endswith(ending)).fill_(value)
    torch.save(stored, 'damaged.pth')
    assert command('predict', 'damaged.pth', batch('in', a=''), '--out', 'predicted') == 1
    write_json(Path('in/a.json'), labelme(('cat', 'point', [[15, 30]])))
    assert label('in', '--checkpoint', 'damaged.pth', *NO_SAM) == 1
    assert capsys.readouterr().err.count('damaged.pth: is damaged') == 2
    assert not list(Path().glob('*/masks/*'))


def test_a_teacher_labels_alone_and_its_classes_keep_their_numbers(fitted, capsys):
    save(Path(batch('in', a='dog'), 'b.png'), PICTURE)
    assert label('in', *NO_SAM) == 1
    assert 'Give one with --checkpoint' in capsys.readouterr().err
    assert label('in') == 0
    assert label('in', '--checkpoint', fitted, *NO_SAM) == 0
    assert class_names() == list(NAMES)
    assert list(map(shown, 'ab')) == ['dog background', 'cat dog']


def test_a_checkpoint_with_other_classes_is_refused(fitted, capsys):
    teacher = ['--checkpoint', fitted, *NO_SAM]
    assert label(batch('one', a='cat eel'), *teacher) == 1
    assert 'knows cat, dog, but not eel. Name those with --background' in capsys.readouterr().err
    assert label('one', '--background', 'eel', *teacher) == 0
    assert label('one') == 0
    assert label(batch('two', b='cat'), *teacher) == 1
    assert 'holds masks of cat, eel, but the checkpoint has cat, dog' in capsys.readouterr().err
    assert shown('a') == 'cat eel'
    assert label('two', '--prune', *teacher) == 0


def test_label_and_fit_take_the_same_settings(capsys):
    batch('in', a='cat')
    configs = []
    short = {'views': 3, 'options': {'judge.tau_r': 0.7}}
    long = {'options': {f'{HOOK}.sam_views.count': 3, f'{HOOK}.judge.tau_r': 0.7}}
    for given in (short, long):
        options = given['options']
        apis.label('in', 'in', 'labels', **given)
        apis.fit(
            'in', 'in', 'out', size=64, dry_run=True, **given | {'options': TINY_VIT | options}
        )
        configs.append(Config.fromfile('out/config.py').default_hooks.pseudo_label)
    assert (configs[0].sam_views.count, configs[0].judge.tau_r) == (3, 0.7)
    assert configs[0] == configs[1]
    for name in ('label', 'fit'):
        for key in ('judge.tau', f'{HOOK}.judge.tau'):
            assert command(name, 'in', 'in', '--out', 'out', '--cfg-options', f'{key}=1') == 1
            assert "A setting of judge is 'tau'" in capsys.readouterr().err


def test_skipped_files_are_named_and_a_loop_is_not_followed(fitted, capsys):
    Path(batch('in', a='cat', b='dog'), 'scan.dcm').write_bytes(b'DICM')
    os.symlink('.', 'in/loop')
    for words in (['check', 'in'], ['label', 'in'], ['predict', fitted]):
        assert command(*words, 'in', '--out', words[0]) == 0
        assert '1 skipped, not read as images: in/scan.dcm' in ''.join(capsys.readouterr())
    assert len(os.listdir('label/masks')) == len(os.listdir('predict/masks')) == 2


IN_ASCII = f"""
import sys
from mmseg_see import apis
from mmseg_see.cli import main

tuned = []
sys.addaudithook(lambda event, x: event == 'ctypes.dlsym' and tuned.append(x[1] == 'mallopt'))
photos, exports = sys.argv[1], {EXPORTS}
model = apis.fit(photos, photos, 'fit', **{QUICK_FIT}, **exports)
apis.label(photos, photos, 'label')
apis.predict(model, photos, 'predict')
assert not any(tuned), 'only a command may change how the process allocates'
flags = ['--' + name for name in exports]
assert main(['check', photos, photos]) == 0
assert main(['label', photos, photos, '--out', 'label', *flags]) == 0
assert main(['predict', str(model), photos, '--out', 'predict', '--overlays', *flags]) == 0
"""


@pytest.mark.skipif(sys.platform != 'linux', reason='other systems allow only Unicode names')
def test_odd_names_in_an_ascii_locale_and_the_host_is_left_alone():
    latin = os.fsdecode(b'caf\xe9')
    batch(latin, **{latin: '蟹 épi', 'été': '蟹', 'bare': ''})
    locale = {'LC_ALL': 'C', 'PYTHONUTF8': '0', 'PYTHONCOERCECLOCALE': '0'}
    words = [sys.executable, '-c', IN_ASCII, latin]
    result = subprocess.run(words, env=os.environ | locale, capture_output=True)
    assert result.returncode == 0 and b'Traceback' not in result.stderr, result.stderr[-3000:]
    for out in ('fit', 'label', 'predict'):
        assert class_names(out) == ['background', 'épi', '蟹']
        assert {b'caf\xe9.png', 'été.png'.encode()} <= set(os.listdir(f'{out}/masks'.encode()))
    assert {row['name'] for row in read_table('label/scores.csv')} == {r'caf\xe9', 'été'}
    # The same folder goes on in a UTF-8 locale.
    assert len(apis.label(latin, latin, 'label')) == 2
