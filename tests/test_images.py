"""Images and masks as people save them."""

import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from helpers import photo, rectangle, save
from PIL import Image

from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import read_rgb
from mmseg_see.utils.masks import read_mask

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


MASKS = {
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


@pytest.mark.parametrize(
    ('values', 'cause'),
    [((1, 2), 'a scribble and not a full mask'), ((1, 255), '1 or 255'), ((3, 9), 'holds 3, 9')],
)
def test_ambiguous_masks_are_refused_by_name(tmp_path, values, cause):
    array = ONES * values[0]
    array[:3] = values[1]
    with pytest.raises(InputError, match=rf'm\.png.*{cause}'):
        read_mask(save(tmp_path / 'm.png', array))


@pytest.mark.parametrize(
    ('name', 'mode', 'options'),
    [
        ('a.JPG', 'RGB', {}),
        ('a.jpeg', 'CMYK', {}),
        ('a.webp', 'RGB', {'lossless': True}),
        ('a.png', 'RGBA', {}),
        ('a.bmp', 'RGB', {}),
        ('a.tif', 'RGB', {'compression': 'tiff_lzw'}),
        ('png.jpg', 'RGB', {'format': 'PNG'}),
    ],
)
def test_images_are_read_as_rgb(tmp_path, name, mode, options):
    path = save(tmp_path / name, Image.fromarray(photo()).convert(mode), **options)
    assert np.abs(read_rgb(path).astype(int) - photo()).mean() < 5


@pytest.mark.parametrize('factor', [1, 16, 257])
def test_grey_of_8_12_and_16_bits(tmp_path, factor):
    grey = photo()[..., 0]
    path = save(tmp_path / 'a.png', grey if factor == 1 else grey.astype(np.uint16) * factor)
    assert np.abs(read_rgb(path).astype(int) - grey[..., None]).max() <= 1


def test_colour_of_16_bits(tmp_path):
    cv2.imwrite(str(tmp_path / 'a.png'), photo()[..., ::-1].astype(np.uint16) * 257)
    assert np.array_equal(read_rgb(tmp_path / 'a.png'), photo())


def test_colour_tiff_tagged_as_grey(tmp_path):
    tifffile.imwrite(tmp_path / 'a.tif', photo(), photometric='minisblack', planarconfig='contig')
    assert np.array_equal(read_rgb(tmp_path / 'a.tif'), photo())


def test_clinicdb_as_released(real_data):
    tif, png = (real_data / f'as-released/clinicdb-{kind}' for kind in ('tif', 'png'))
    assert np.array_equal(read_rgb(tif / 'Original/1.tif'), read_rgb(png / 'images/1.png'))
    assert mask_iou(read_mask(tif / 'Ground Truth/1.tif'), read_mask(png / 'masks/1.png')) > 0.99


def test_a_truncated_image_is_named(tmp_path):
    path = save(tmp_path / 'cut.jpg', photo())
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r'cut\.jpg: not a readable image'):
        read_rgb(path)


@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
@pytest.mark.parametrize('side', [17_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    data = bytearray(save(tmp_path / 'huge.png', ONES).read_bytes())
    data[16:24] = struct.pack('>II', side, side)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    (tmp_path / 'huge.png').write_bytes(data)
    with pytest.raises(InputError, match=r'huge\.png.*limit'):
        read_rgb(tmp_path / 'huge.png')
