"""The demo, with a few small images and one epoch."""

import json
from functools import partial

import numpy as np
from helpers import SAM

from mmseg_see import apis
from mmseg_see.apis import demonstration
from mmseg_see.demo.shapes import write_data_set
from mmseg_see.utils.images import read_rgb


def test_the_demo_fits_scores_and_draws(tmp_path, monkeypatch):
    small = {
        'TRAIN_IMAGES': 3,
        'TEST_IMAGES': 3,
        'EPOCHS': 1,
        'write_data_set': partial(write_data_set, size=(96, 128)),
        'fit': partial(apis.fit, size=56, sam=SAM['model'], sam_size=SAM['size']),
    }
    for name, value in small.items():
        monkeypatch.setattr(demonstration, name, value)
    scores = apis.demo(tmp_path)
    assert scores == json.loads((tmp_path / 'scores.json').read_text())
    assert {'IoU/star', 'IoU/leaf', 'found'} <= set(scores['see'])
    assert scores['see']['emptyMasks'] == 1 and not (tmp_path / 'shapes/train/masks').exists()
    unseen = read_rgb(tmp_path / 'shapes/test/images/000.png')
    assert np.array_equal(read_rgb(tmp_path / 'demo.png')[22 : 22 + 96, 264 : 264 + 128], unseen)
