"""Pairing images with annotation files, and checking all of them."""

import cv2
import numpy as np
import pytest
from helpers import labelme, photo, rectangle, save, write_json
from PIL import Image

from mmseg_see.annotations import BACKGROUND, ReadOptions, survey
from mmseg_see.cli import main
from mmseg_see.utils.errors import InputError

SIZE = (60, 80)
CODES = np.zeros(SIZE, np.uint8)
CODES[28:31, 25:55], CODES[5:8, 10:70] = 1, 2
DRAWN = np.array([255, 1, BACKGROUND], np.uint8)[CODES]
MASK = rectangle().astype(np.uint8) * 255


def look(root, images='images', labels='labels', **options):
    return survey(root / images, [(root / labels, ReadOptions(**options))])


def only_drawing(root, **options):
    save(root / 'images/a.png', photo())
    (sample,) = look(root, **options).require_sound().samples
    return sample.read_annotation().draw(SIZE)


def paletted():
    image = Image.fromarray(CODES).convert('P')
    image.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    return image


@pytest.mark.parametrize(
    'image', [CODES, np.dstack([CODES] * 3), paletted(), CODES.astype(np.uint16)]
)
def test_scribble_encodings(tmp_path, image):
    save(tmp_path / 'labels/a.png', image)
    assert np.array_equal(only_drawing(tmp_path), DRAWN)


def test_converted_s_duts(tmp_path):
    save(tmp_path / 'labels/gt/a.png', CODES == 1)
    save(tmp_path / 'labels/mask/a.png', CODES > 0)
    assert np.array_equal(only_drawing(tmp_path), DRAWN)


@pytest.mark.parametrize('canvas', [(0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 0, 0)])
def test_painted_strokes(tmp_path, canvas):
    painted = np.full((*SIZE, 4), canvas, np.uint8)
    cv2.line(painted, (25, 27), (55, 33), (255, 0, 0, 255), 4, cv2.LINE_AA)
    cv2.line(painted, (10, 5), (70, 9), (0, 0, 255, 255), 4, cv2.LINE_AA)
    save(tmp_path / 'labels/a.png', painted)
    drawn = only_drawing(tmp_path, colors=['red', '#0000ff'])
    assert (drawn[30, 40], drawn[7, 40], drawn[50, 40]) == (1, BACKGROUND, 255)
    assert not (drawn[20:] == BACKGROUND).any() and not (drawn[:20] == 1).any()
    with pytest.raises(InputError, match='--colors'):
        only_drawing(tmp_path)
    with pytest.raises(InputError, match='neither red nor lime'):
        only_drawing(tmp_path, colors=['red', 'lime'])


@pytest.mark.parametrize(
    ('array', 'pixels', 'cause'),
    [
        (MASK, None, 'full mask'),
        (MASK // 255, None, 'full mask'),
        (CODES, 'masks', 'is a scribble'),
        (np.where(CODES == 2, 7, CODES).astype(np.uint8), None, 'this has 7'),
        (MASK.T.copy(), 'masks', 'another aspect ratio'),
    ],
)
def test_the_wrong_kind_of_file_is_named(tmp_path, array, pixels, cause):
    save(tmp_path / 'labels/a.png', array)
    with pytest.raises(InputError, match=rf'labels.a\.png.*{cause}'):
        only_drawing(tmp_path, pixels=pixels)


def test_a_mask_a_few_pixels_off_is_resized_and_counted(tmp_path):
    save(tmp_path / 'labels/a.png', np.pad(MASK, ((0, 2), (0, 1))))
    assert (only_drawing(tmp_path, pixels='masks') != rectangle()).mean() < 0.04
    assert '1 resized' in look(tmp_path, pixels='masks').describe()


def test_names_clutter_and_subfolders(tmp_path):
    names = ['a b.v2', 'caf\u00e9', '蟹', 'x/same', 'y/same']
    for index, name in enumerate(names):
        save(tmp_path / f'images/{name}.JPG', photo(), format='JPEG')
        decomposed = name.replace('\u00e9', 'e\u0301')  # as macOS spells it
        write_json(tmp_path / f'labels/{decomposed}.json', labelme(('a', 'point', [[index, 0]])))
    for clutter in ('.DS_Store', '._x.jpg', 'Thumbs.db'):
        for folder in ('images', 'labels'):
            (tmp_path / folder / clutter).write_bytes(b'\0')
    samples = look(tmp_path).require_sound().samples
    assert {s.name: int(s.read_annotation().clicks[0, 0] * 80) for s in samples} == {
        name: index for index, name in enumerate(names)
    }


def test_no_two_images_share_a_label(tmp_path):
    for name in ('x/same.png', 'y/same.png'):
        save(tmp_path / 'images' / name, photo())
    save(tmp_path / 'labels/same.png', CODES)
    assert 'could belong to x/same, y/same' in look(tmp_path).faults[0]
    save(tmp_path / 'images/x/same.jpg', photo())
    with pytest.raises(InputError, match='share a name'):
        look(tmp_path)


def test_a_label_from_another_subfolder_is_not_borrowed(tmp_path):
    for name in ('x/same', 'x/other'):
        save(tmp_path / f'images/{name}.png', photo())
    for name in ('y/same', 'x/other'):
        save(tmp_path / f'labels/{name}.png', CODES)
    assert [s.kind for s in look(tmp_path).samples] == ['scribbles', 'unlabelled']


def test_unlabelled_and_unpaired_are_counted(tmp_path):
    for name in 'ab':
        save(tmp_path / f'images/{name}.png', photo())
    save(tmp_path / 'labels/stray.png', CODES)
    with pytest.raises(InputError, match=r'stray\.png.*a\.png'):
        look(tmp_path)
    save(tmp_path / 'labels/a.png', CODES)
    text = look(tmp_path).require_sound().describe()
    assert '1 scribbles, 1 unlabelled' in text and '1 without an image' in text


def test_a_prefix_pairs_files_in_one_folder(tmp_path):
    for image, mask in (('1.tiff', 'p1.tiff'), ('77.tif', 'p77.tiff')):
        save(tmp_path / image, photo())
        save(tmp_path / mask, MASK)
    found = look(tmp_path, '.', '.', pixels='masks', prefix='p')
    assert [(s.name, s.kind) for s in found.samples] == [('1', 'mask'), ('77', 'mask')]
    with pytest.raises(InputError, match=r'1\.tiff.*p77\.tiff.*--prefix'):
        look(tmp_path, '.', '.', pixels='masks')


def test_colondb_as_released(real_data):
    found = look(real_data / 'as-released/colondb', '.', '.', pixels='masks', prefix='p')
    assert [s.kind for s in found.require_sound().samples] == ['mask', 'mask']


def test_labelme_files_beside_their_images(tmp_path):
    save(tmp_path / 'a.png', photo())
    write_json(tmp_path / 'a.json', labelme(('a', 'point', [[3, 3]])))
    assert [s.kind for s in look(tmp_path, '.', '.').require_sound().samples] == ['points']


def test_check_names_every_broken_file(tmp_path, capsys):
    for name in ('good', 'cut', 'broken', 'outside'):
        path = save(tmp_path / f'images/{name}.jpg', photo())
        write_json(tmp_path / f'labels/{name}.json', labelme(('crab', 'point', [[9, 9]])))
    arguments = [
        'check',
        str(path.parent),
        str(tmp_path / 'labels'),
        '--out',
        str(tmp_path / 'out'),
    ]
    assert main(arguments) == 0
    assert "'crab' -> object" in capsys.readouterr().out
    assert cv2.imread(str(tmp_path / 'out/previews/good.jpg')) is not None

    (tmp_path / 'images/cut.jpg').write_bytes(path.read_bytes()[:-300])
    (tmp_path / 'labels/broken.json').write_text('{"shapes": [')
    write_json(tmp_path / 'labels/outside.json', labelme(('crab', 'point', [[900, 9]])))
    assert main(arguments) == 1
    errors = capsys.readouterr().err
    assert 'cut.jpg: not a readable image' in errors
    assert 'broken.json: not valid JSON' in errors
    assert 'outside.json: the point (900, 9) lies outside' in errors
