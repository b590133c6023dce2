"""Images as people save them."""

import os
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import photo, rectangle, save
from PIL import Image, ImageOps, features

from mmseg_see.utils.errors import InputError
from mmseg_see.utils.images import (
    IMAGE_SUFFIXES,
    encode_image,
    open_image,
    read_rgb,
    read_size,
    write_image,
)

MASK = rectangle()


@pytest.mark.parametrize(
    ('name', 'mode', 'options'),
    [
        ('a.JPG', 'RGB', {}),
        ('a.jpeg', 'CMYK', {}),
        ('a.jfif', 'RGB', {}),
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


def test_a_truncated_image_is_named(tmp_path):
    path = save(tmp_path / 'cut.jpg', photo())
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match=r'cut\.jpg: not a readable image'):
        read_rgb(path)


@pytest.mark.parametrize('side', [17_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    data = bytearray(save(tmp_path / 'huge.png', MASK).read_bytes())
    data[16:24] = struct.pack('>II', side, side)
    data[29:33] = struct.pack('>I', zlib.crc32(data[12:29]))
    (tmp_path / 'huge.png').write_bytes(data)
    with pytest.raises(InputError, match=r'huge\.png.*limit'):
        read_rgb(tmp_path / 'huge.png')


def tiff(folder, array, **options):
    tifffile.imwrite(folder / 'a.tif', array, **options)
    return folder / 'a.tif'


def scene(ground, thing, noise, dtype, mask=MASK):
    values = np.where(mask, thing, ground) + np.random.default_rng(0).normal(0, noise, mask.shape)
    return values.astype(dtype)


def contrast(rgb, mask=MASK):
    return np.median(rgb[mask]) - np.median(rgb[~mask])


def error(path, expected):
    assert read_size(path) == expected.shape[:2]
    return np.abs(read_rgb(path).astype(int) - expected).mean()


SCENES = {
    '12 bits': scene(800, 3200, 40, np.uint16),
    '0 to 1': scene(0.2, 0.8, 0.02, np.float32),
    'reflectance': scene(0.1, 0.45, 0.01, np.float32),
    'decibels': scene(-10, -4, 0.3, np.float32),
    'thermal': scene(29330, 29420, 4, np.uint16),
    'ct': scene(-1000, 40, 20, np.int16),
    'tiny doubles': scene(2e-12, 8e-12, 2e-13, np.float64),
    'far from zero': scene(3e9, 3e9 + 90, 4, np.uint32),
}


@pytest.mark.parametrize('name', SCENES)
@pytest.mark.parametrize('where', [np.s_[5, 70], np.s_[0, 0], np.s_[:, 3], np.s_[:12, :12]])
def test_faulty_pixels_do_not_spoil_a_deep_image(tmp_path, name, where):
    clean = SCENES[name]
    if clean.dtype.kind == 'f':
        faults = [np.nan, np.inf, -np.inf, -999, 1e6, np.finfo(clean.dtype).min]
    else:
        faults = [0, np.iinfo(clean.dtype).min, np.iinfo(clean.dtype).max]
    expected = contrast(read_rgb(tiff(tmp_path, clean)))
    assert expected > 80
    for fault in faults:
        values = clean.copy()
        values[where] = fault
        with warnings.catch_warnings():
            warnings.simplefilter('error')
            assert contrast(read_rgb(tiff(tmp_path, values))) > 0.8 * expected, fault


@pytest.mark.parametrize(('name', 'fill'), [('thermal', 0), ('decibels', -999)])
def test_most_of_an_image_may_be_no_data(tmp_path, name, fill):
    values = np.pad(SCENES[name], 40, constant_values=fill)
    assert contrast(read_rgb(tiff(tmp_path, values))[40:-40, 40:-40]) > 120


@pytest.mark.parametrize('side', [2, 6])
@pytest.mark.parametrize(('ground', 'noise'), [(0, 0), (300, 0), (300, 10)])
def test_a_small_bright_object_stays_visible(tmp_path, side, ground, noise):
    mask = rectangle((400, 400), (90, 90 + side), (90, 90 + side))
    values = scene(ground, 3500, noise, np.uint16, mask)
    values[mask] += np.arange(side**2, dtype=np.uint16)
    rgb = read_rgb(tiff(tmp_path, values))
    assert contrast(rgb, mask) > (100 if noise and side == 2 else 190)


@pytest.mark.parametrize(('value', 'grey'), [(0.5, 128), (0, 0), (np.nan, 0), (-3, 0)])
def test_a_flat_deep_image(tmp_path, value, grey):
    assert (read_rgb(tiff(tmp_path, np.full((1, 9), value, np.float32))) == grey).all()


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])  # OpenCV's TIFFs are LZW
@pytest.mark.parametrize('white', [1023, 4095])
def test_colour_of_10_and_12_bits_with_a_hot_pixel(tmp_path, name, white):
    values = (photo()[..., ::-1] / 255 * white).round().astype(np.uint16)
    values[30, 30] = 65535
    cv2.imwrite(str(tmp_path / name), values)
    assert error(tmp_path / name, photo()) < 0.1


@pytest.mark.parametrize('dtype', [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize(
    'options',
    [
        {'photometric': 'rgb'},
        {'photometric': 'rgb', 'planarconfig': 'separate'},
        {'photometric': 'minisblack', 'planarconfig': 'separate', 'byteorder': '>'},
        {'photometric': 'minisblack'},  # three pages
    ],
)
def test_three_bands_or_pages_are_colour(tmp_path, dtype, options):
    white = 1 if np.dtype(dtype).kind == 'f' else np.iinfo(dtype).max
    values = (photo() * (white / 255)).astype(dtype)
    if options != {'photometric': 'rgb'}:
        values = values.transpose(2, 0, 1)
    assert error(tiff(tmp_path, values, compression='lzw', **options), photo()) == 0


@pytest.mark.parametrize('factor', [np.uint8(1), np.uint16(257)])
def test_infrared_is_not_transparency(tmp_path, factor):
    infrared = photo(seed=1)[..., 0] * MASK  # with a no-data border
    path = tiff(tmp_path, np.dstack([photo(), infrared]) * factor, photometric='rgb')
    assert error(path, photo()) == 0


@pytest.mark.parametrize(
    ('shape', 'options', 'advice'),
    [
        ((2, 60, 80), {}, '2 pages. Save each'),
        ((5, 60, 80), {}, '5 pages. Save each'),
        ((5, 60, 80), {'imagej': True, 'truncate': True}, '5 pages. Save each'),
        ((3, 60, 80, 3), {'photometric': 'rgb'}, '3 pages. Save each'),
        ((60, 80, 2), {'planarconfig': 'contig'}, '2 bands. Convert it to one'),
        ((60, 80, 5), {'planarconfig': 'contig'}, '5 bands. Convert it to one'),
    ],
)
@pytest.mark.parametrize('read', [read_rgb, read_size, open_image])
def test_other_stacks_say_what_to_convert_to(tmp_path, shape, options, advice, read):
    path = tiff(tmp_path, np.zeros(shape, np.uint8), **{'photometric': 'minisblack', **options})
    with pytest.raises(InputError, match=rf'a\.tif: has {advice}'):
        read(path)


@pytest.mark.parametrize('name', ['a.gif', 'a.webp', 'a.png'])
@pytest.mark.parametrize('read', [read_rgb, read_size, open_image])
def test_animations_are_refused(tmp_path, name, read):
    others = [Image.fromarray(photo(seed=1))]
    with pytest.raises(InputError, match='is animated'):
        read(save(tmp_path / name, photo(), save_all=True, append_images=others))


def test_previews_are_not_pages(tmp_path):
    others = [Image.fromarray(photo(seed=1))]
    path = save(tmp_path / 'a.jpg', photo(), format='MPO', save_all=True, append_images=others)
    assert error(path, photo()) < 5
    with tifffile.TiffWriter(tmp_path / 'a.tif') as writer:
        writer.write(photo()[:9, :9], subfiletype=1)
        for step in (1, 2, 4):
            writer.write(photo()[::step, ::step])
    assert error(tmp_path / 'a.tif', photo()) == 0


@pytest.mark.parametrize('name', ['a.png', 'a.tif', 'a.webp', 'a.gif', 'deep.png'])
@pytest.mark.parametrize(('ink', 'ground'), [(0, 255), (255, 0)])
def test_drawings_on_transparency_are_visible(tmp_path, name, ink, ground):
    rgba = np.dstack([np.full(MASK.shape, ink)] * 3 + [MASK * 255]).astype(np.uint8)
    path = save(tmp_path / name, rgba, lossless=True)
    if name == 'deep.png':
        cv2.imwrite(str(path), rgba.astype(np.uint16) * 257)
    assert error(path, np.where(MASK, ink, ground)[..., None]) == 0


def test_black_and_white_strokes_both_show(tmp_path):
    grey = np.zeros(MASK.shape, np.uint8)
    grey[:, 40:] = 255
    path = save(tmp_path / 'a.png', np.dstack([grey, MASK * np.uint8(255)]))
    assert error(path, np.where(MASK, grey, 128)[..., None]) == 0


@pytest.mark.parametrize('orientation', range(1, 9))
@pytest.mark.parametrize('kind', ['jpg', 'png', 'tif', 'deep tif', 'heic', 'avif'])
def test_orientation_is_applied_once(tmp_path, kind, orientation):
    image, path = Image.fromarray(photo()), tmp_path / f'a.{kind}'
    exif = image.getexif()
    exif[274] = orientation
    if kind == 'heic':
        pillow_heif.from_bytes('RGB', image.size, image.tobytes()).save(path, exif=exif.tobytes())
    elif kind == 'deep tif':
        path = tiff(tmp_path, photo() * np.uint16(257), extratags=[(274, 'H', 1, orientation)])
    elif kind == 'avif' and 'avif' not in features.get_supported_modules():
        pytest.skip('this Pillow has no AVIF')
    else:
        image.save(path, exif=exif.tobytes())
    had_opener = 'HEIF' in Image.OPEN  # other libraries register it
    assert path.suffix in IMAGE_SUFFIXES
    assert error(path, np.asarray(ImageOps.exif_transpose(image))) < 6
    assert ('HEIF' in Image.OPEN) == had_opener


@pytest.mark.parametrize('orientation', range(1, 9))
def test_avif_where_pillow_has_none(tmp_path, monkeypatch, orientation):
    path, image = tmp_path / 'a.avif', Image.fromarray(photo())
    if 'avif' in features.get_supported_modules():
        image.getexif()[274] = orientation
        image.save(path, exif=image.getexif().tobytes())
    else:
        path.write_bytes(imagecodecs.avif_encode(photo()))
    monkeypatch.setattr(features, 'get_supported_modules', list)
    assert error(path, np.asarray(ImageOps.exif_transpose(image))) < 6


def test_a_heic_of_several_photos_is_refused(tmp_path):
    burst = pillow_heif.from_pillow(Image.fromarray(photo()))
    burst.add_from_pillow(Image.fromarray(photo(seed=1)))
    burst.save(tmp_path / 'a.heic')
    with pytest.raises(InputError, match='holds 2 photos'):
        read_rgb(tmp_path / 'a.heic')


@pytest.mark.parametrize('dtype', [np.uint16, np.int16, np.int32, np.uint32, np.float32])
def test_open_image_keeps_stored_values(tmp_path, dtype):
    values = (MASK * 300).astype(dtype)
    image = open_image(tiff(tmp_path, values))
    assert image.format == 'TIFF' and np.array_equal(image, values)


def test_open_image_refuses_three_pages(tmp_path):
    with pytest.raises(InputError, match='3 pages'):
        open_image(tiff(tmp_path, photo().transpose(2, 0, 1), photometric='minisblack'))


@pytest.mark.parametrize('name', ['a.jpg', 'progressive.jpg', 'a.png', 'a.tif', 'a.webp', 'a.bmp'])
def test_read_size_fails_when_read_rgb_does(tmp_path, name):
    path = save(tmp_path / name, photo(), progressive=name == 'progressive.jpg')
    whole, outcomes = path.read_bytes(), set()
    for length in [*range(0, len(whole), len(whole) // 15), len(whole) - 1, len(whole)]:
        path.write_bytes(whole[:length])
        try:
            size = read_rgb(path).shape[:2]
        except InputError:
            size = None
            with pytest.raises(InputError, match=name):
                read_size(path)
        else:
            assert read_size(path) == size
        outcomes.add(size)
    assert outcomes == {None, (60, 80)}


@pytest.mark.parametrize('suffix', ['.png', '.tif'])
@pytest.mark.parametrize('deep', [False, True])
def test_names_need_not_be_utf_8(tmp_path, suffix, deep):
    path = tmp_path / os.fsdecode(b'caf\xe9' + suffix.encode())
    array = photo() * np.uint16(257) if deep else photo()
    write_image(path, array)
    assert path.read_bytes() == encode_image(array, suffix)
    assert error(path, photo()) == 0


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('name', ['a.png', 'a.jpg', 'a.bmp', 'a.tif', 'lzw.tif'])
def test_the_limit_is_ours_and_not_pillows(tmp_path, monkeypatch, name):
    path = save(tmp_path / name, photo(), **({'compression': 'tiff_lzw'} if 'lzw' in name else {}))
    monkeypatch.setattr(Image, 'MAX_IMAGE_PIXELS', 100)
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(error, [path] * 8, [photo()] * 8)) < 5
    assert Image.MAX_IMAGE_PIXELS == 100
