"""What users have stored keeps opening. The archives come from fixtures/make.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import HOOK, load, passes, scalars

from mmseg_see import apis
from mmseg_see.apis.configs import load_config
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.sam import Sam
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import read_rgb, resize
from mmseg_see.utils.masks import read_grey, read_mask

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


@pytest.mark.parametrize('record', ['.mmseg_see.json', 'report_files/*.json'])
def test_a_newer_label_folder_is_refused(record):
    for path in Path('labels').glob(record):
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(InputError, match=r'format version 99.*Upgrade'):
        label_again()
