"""Masks as people save them."""

import numpy as np
import pytest
from helpers import rectangle, save
from PIL import Image

from mmseg_see.utils.masks import class_palette, encode_class_map, read_grey, read_labels, read_mask

MASK = rectangle()
ONES = MASK.astype(np.uint8)


def paletted(indices, *colors):
    image = Image.fromarray(indices).convert('P')
    image.putpalette([value for color in colors for value in color])
    return image


def with_strays():
    grey = ONES * 255
    grey[14, 20:60], grey[15, 20:60] = 7, 249
    return grey


def with_a_stray_patch():
    """As in CVC-ClinicDB: a corner that is almost black, with noise along its edge."""
    grey = ONES * 255
    grey[:12], grey[12] = 11, np.arange(80) % 25 + 5
    return grey


def soft():
    grey = ONES * 255
    grey[14, 20:60], grey[15, 20:60] = np.arange(40) * 3, 255 - np.arange(40) * 3
    return grey


MASKS = {
    'stray patch': with_a_stray_patch(),
    'soft edge': soft(),
    'soft edge in a palette': Image.fromarray(soft()).convert('RGB').quantize(),
    'soft edge in a palette without pure white': paletted(
        soft() // 16, *[(grey,) * 3 for grey in (0, *range(24, 240, 16), 254)]
    ),
    'soft edge in red': np.dstack([soft(), ONES * 0, ONES * 0]),
    'soft edge in 16 bits': soft().astype(np.uint16) * 257,
    'maroon in alpha': np.dstack([ONES * 0 + 128, ONES * 0, ONES * 0, ONES * 255]),
    'trimap': np.maximum(ONES * 255, rectangle(rows=(5, 55)) * np.uint8(128)),
    'video range': ONES * 219 + 16,
    'black and white palette': paletted(ONES, (0, 0, 0), (255, 255, 255)),
    '0-255': ONES * 255,
    '0-1': ONES,
    '0-128': ONES * 128,
    'stray greys': with_strays(),
    '1-bit': MASK,
    '16-bit': ONES.astype(np.uint16) * 65535,
    '16-bit 0-1': ONES.astype(np.uint16),
    'rgb': np.dstack([ONES * 255] * 3),
    'blue': np.dstack([ONES * 0, ONES * 0, ONES * 255]),
    'opaque rgba': np.dstack([ONES * 255] * 3 + [np.full_like(ONES, 255)]),
    'white in alpha': np.dstack([np.full_like(ONES, 255)] * 3 + [ONES * 255]),
    'black in alpha': np.dstack([ONES * 0] * 3 + [ONES * 255]),
    'voc palette': paletted(ONES, (0, 0, 0), (128, 0, 0)),
    'white-first palette': paletted(1 - ONES, (255, 255, 255), (0, 0, 0)),
}


@pytest.mark.parametrize('name', MASKS)
def test_mask_encodings_give_the_same_object(tmp_path, name):
    assert np.array_equal(read_mask(save(tmp_path / 'm.png', MASKS[name])), MASK)


def test_jpeg_noise_is_not_object(tmp_path):
    assert np.array_equal(read_mask(save(tmp_path / 'm.jpg', ONES * 255, quality=60)), MASK)


def numbered(count):
    ids = np.zeros((120, 160), np.uint16)
    for index in range(count):
        ids[8 * (index // 20) :, 8 * (index % 20) :][:6, :6] = index + 1
    return ids if count > 255 else ids.astype(np.uint8)


@pytest.mark.parametrize('count', [2, 12, 100, 300])
def test_every_numbered_object_is_read(tmp_path, count):
    labels = read_labels(path := save(tmp_path / 'm.png', numbered(count)))
    assert len(np.unique(labels)) == count + 1
    assert np.array_equal(read_mask(path), numbered(count) > 0)


@pytest.mark.parametrize('value', [1, 15, 90])
@pytest.mark.parametrize('mode', ['L', 'P', 'RGB'])
def test_the_void_rim_is_ignored(tmp_path, mode, value):
    labels = np.where(MASK, value, 255 * rectangle(rows=(13, 47), columns=(18, 62))).astype('u1')
    image = paletted(labels, *class_palette(256)).convert(mode) if mode != 'L' else labels
    path = save(tmp_path / 'm.png', image)
    assert np.array_equal(read_labels(path), labels) and np.array_equal(read_mask(path), MASK)


def test_a_palette_is_read_by_index_however_dark(tmp_path):
    labels = ONES * 2
    labels[:5] = 1
    for colors in (
        [(0, 0, 0), (255, 0, 0), (0, 0, 0)],
        [(120, 120, 120), (6, 230, 230), (4, 9, 3)],
    ):
        assert np.array_equal(
            read_labels(save(tmp_path / 'm.png', paletted(labels, *colors))), labels
        )


@pytest.mark.parametrize('values', [[0], [255], [0, 255], [0, 1, 2], [0, 128, 255], range(256)])
def test_class_maps_are_read_back_exactly(tmp_path, values):
    labels = np.random.default_rng(0).choice(values, (60, 80))
    (tmp_path / 'm.png').write_bytes(encode_class_map(labels))
    assert np.array_equal(read_labels(tmp_path / 'm.png'), labels)


def test_class_colours_are_distinct():
    assert len(set(class_palette(256))) == 256 and class_palette(2)[0] == (0, 0, 0)


def test_faint_probability_maps_stay_faint(tmp_path):
    grey = ONES * 20 + 10
    files = {'a.png': grey, 'b.png': grey.astype('u2') * 257, 'c.tif': grey / np.float32(255)}
    for name, values in files.items():
        assert np.array_equal(read_grey(save(tmp_path / name, values)), grey)
