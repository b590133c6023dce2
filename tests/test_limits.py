"""The largest photos that users bring, and larger ones, under a cap on memory."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import SAM, labelme, rectangle, write_json
from PIL import Image

from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.utils.images import resize_labels
from mmseg_see.utils.masks import read_mask

pytestmark = pytest.mark.skipif(sys.platform != 'linux', reason='caps memory with ulimit')


def capped(gigabytes, folder, *arguments):
    script = f'ulimit -d {gigabytes * 2**20}; OMP_NUM_THREADS=2 exec "$@"'
    command = ['bash', '-c', script, '-', sys.executable, '-m', 'mmseg_see', *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def test_a_100_megapixel_photo_is_labelled_and_predicted(run, tmp_path):
    size, truth = (8700, 11600), rectangle()
    small = np.where(truth[..., None], (40, 40, 230), (40, 60, 20)).astype(np.uint8)
    write_json(tmp_path / 'in/a.json', labelme(('x', 'point', [[5800, 4350]])))
    cv2.imwrite(str(tmp_path / 'in/a.jpg'), cv2.resize(small, size[::-1]))
    sam = ['--sam', SAM['model'], '--sam-size', SAM['size']]
    for command in (['label', 'in', 'in', *sam], ['predict', run / 'epoch_3.pth', 'in']):
        result = capped(6, tmp_path, *command, '--out', command[0])
        assert result.returncode == 0, result.stderr[-2000:]
        assert Image.open(tmp_path / command[0] / 'masks/a.png').size == size[::-1]
    mask = read_mask(tmp_path / 'label/masks/a.png')
    assert mask_iou(resize_labels(mask, truth.shape), truth) > 0.85


def test_files_past_the_limits_are_refused_without_being_read(tmp_path):
    write_json(tmp_path / 'a.json', labelme(('x', 'point', [[5, 5]])))
    Image.new('1', (20_000, 20_000)).save(tmp_path / 'a.png')
    with (tmp_path / 'b.json').open('wb') as file:
        file.truncate(3 * 2**30)
    result = capped(2, tmp_path, 'check', '.', '.')
    assert result.returncode == 1
    assert 'a.png: 20000 x 20000 pixels is past the limit' in result.stderr
    assert 'b.json: past the limit of 1 GB' in result.stderr
