"""What users have stored keeps opening. The archives come from fixtures/make.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from folders import read_table
from helpers import HOOK, labelme, load, passes, save, scalars, write_json

from mmseg_see import apis
from mmseg_see.apis.configs import load_config
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.sam import Sam
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import read_rgb, resize
from mmseg_see.utils.masks import read_grey, read_labels, read_mask

ARCHIVES = sorted((Path(__file__).parent / 'fixtures').glob('version_*.zip'))
IMAGES, SCRIBBLES = Path('data/train/images'), Path('data/train/scribbles')


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.stem, autouse=True)
def _unpacked(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(Sam, 'encode')  # so the stored embeddings must serve


def assert_as_predicted_then(levels):
    assert np.abs(levels - read_grey(Path('predicted/probabilities/000.png'))).max() < 5


def label_again():
    sam = load_config('config.py').default_hooks.pseudo_label.sam
    return apis.label(IMAGES, SCRIBBLES, 'labels', cache='cache', options={'sam': sam})


def test_a_checkpoint_resumes_with_its_pool():
    options = {'load_from': 'checkpoint.pth', 'train_cfg.max_epochs': 2, f'{HOOK}.interval': None}
    last = apis.train('config.py', 'run', resume=True, options=options)
    assert passes('run') == []
    assert scalars('run', 'loss_pseudo')[0] > 0
    assert load(last)['label_pool'].equal(load('checkpoint.pth')['label_pool'])


@pytest.mark.parametrize('model', ['checkpoint.pth', 'export/model.pth'])
def test_models_predict_as_they_did(model):
    apis.predict(model, IMAGES, 'now')
    assert_as_predicted_then(read_grey(Path('now/probabilities/000.png')).astype(int))


def test_the_onnx_model_predicts_as_it_did():
    session = pytest.importorskip('onnxruntime').InferenceSession('export/model.onnx')
    image = resize(read_rgb(IMAGES / '000.png'), (64, 64))
    (probability,) = session.run(None, {'image': image[None]})
    assert_as_predicted_then(255 * resize(probability[0], (48, 64)))


def test_a_label_folder_is_completed_from_the_cache():
    lost = Path('labels/masks/000.png')
    before = read_mask(lost)
    lost.unlink()
    assert len(label_again()) == 2
    assert mask_iou(read_mask(lost), before) > 0.9
    assert [model.embeddings for model in apis.cache('cache')] == [4]


def draw_on(path):
    mask = read_mask(path)
    mask[:9, :9] = ~mask[:9, :9]
    return save(path, mask).read_bytes()


def test_a_label_folder_keeps_its_masks_and_lists_them():
    kept = Path('labels/masks/001.png').read_bytes()
    (SCRIBBLES / '001.png').unlink()
    assert sorted(row.name for row in label_again()) == ['000', '001']
    assert Path('labels/masks/001.png').read_bytes() == kept
    edited = draw_on(Path('labels/masks/001.png'))
    assert [row.name for row in label_again() if 'edited' in row.reason] == ['001']
    assert Path('labels/masks/001.png').read_bytes() == edited


def test_a_label_edited_before_the_upgrade_is_finished():
    edited = draw_on(Path('labels/masks/000.png'))
    for _ in range(2):
        assert [row.name for row in label_again() if 'edited' in row.reason] == ['000']
        assert Path('labels/masks/000.png').read_bytes() == edited


@pytest.mark.parametrize('images', [IMAGES, IMAGES / '001.png'])
def test_a_predict_folder_keeps_its_masks_and_edits(images):
    edited = draw_on(Path('predicted/masks/000.png'))
    before = read_mask(Path('predicted/masks/001.png'))
    apis.predict('checkpoint.pth', images, 'predicted')
    assert Path('predicted/masks/000.png').read_bytes() == edited
    assert (read_mask(Path('predicted/masks/001.png')) == before).mean() > 0.98
    rows = read_table('predicted/objects.csv')
    area = sum(int(row['area']) for row in rows if row['image'].startswith('000.'))
    assert area == read_mask(Path('predicted/masks/000.png')).sum()


def test_each_folder_is_refused_by_the_other_command():
    with pytest.raises(InputError, match='holds the masks from `label`'):
        apis.predict('checkpoint.pth', IMAGES, 'labels')
    with pytest.raises(InputError, match='holds the masks from `predict`'):
        apis.label(IMAGES, SCRIBBLES, 'predicted')


def test_a_one_class_model_teaches_whatever_the_classes_are_called():
    def label():
        teacher = {'checkpoint': 'checkpoint.pth', 'options': {'sam': None}}
        apis.label(IMAGES, 'clicks', 'labels', coco=True, **teacher)
        return [x['name'] for x in json.loads(Path('labels/coco.json').read_text())['categories']]

    write_json(Path('clicks/000.json'), labelme(('crab', 'point', [[9, 9]])))
    assert label() == ['crab']
    write_json(Path('clicks/001.json'), labelme(('eel', 'point', [[9, 9]])))
    assert label() == ['object']


@pytest.mark.parametrize('records', ['.mmseg_see.json', '[.r]*/[!.]*.json'])
def test_a_newer_label_folder_is_refused(records):
    for path in Path('labels').glob(records):
        write_json(path, json.loads(path.read_text()) | {'format_version': 99})
    with pytest.raises(InputError, match=r'format version 99.*Upgrade'):
        label_again()


def test_classes_and_the_quick_teacher_open():
    if not Path('two').exists():
        pytest.skip('version 1 had neither')
    options = {
        'load_from': 'two/checkpoint.pth',
        'train_cfg.max_epochs': 2,
        f'{HOOK}.interval': None,
    }
    resumed = load(apis.train('two/config.py', 'run', resume=True, options=options))
    for key in ('label_pool', 'quick_teacher'):
        assert resumed[key].equal(load('two/checkpoint.pth')[key])
    assert apis.Predictor('two/checkpoint.pth').class_names == ('background', 'red', 'blue')

    hook = load_config('two/config.py').default_hooks.pseudo_label
    settings = {name: hook[name] for name in ('sam', 'cache', 'quick_teacher')}
    lost, exported = Path('two/labels/classes/0.png'), Path('two/labels/coco.json')
    before = read_labels(lost)
    lost.unlink()
    Path('two/train/points/1.json').unlink()  # too few to fit a teacher, so the stored one serves
    apis.label('two/train/images', 'two/train/points', 'two/labels', propose=True, options=settings)
    assert (read_labels(lost) == before).mean() > 0.95
    assert [x['name'] for x in json.loads(exported.read_text())['categories']] == ['blue', 'red']
