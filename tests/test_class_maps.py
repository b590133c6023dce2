"""Index PNGs as annotations, and in `evaluate` and `simulate`."""

import csv
import json
import zipfile
from pathlib import Path

import exports
import numpy as np
import pytest
from helpers import photo, rectangle, save

from mmseg_see import apis
from mmseg_see.annotations import ONE_CLASS, ReadOptions, Sample, annotation_from_labels, survey
from mmseg_see.annotations.formats.pixels import PixelFile
from mmseg_see.evaluation.tables import format_table
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.masks import encode_class_map

SIZE = (60, 80)
NAMES = ('background', 'weed', 'crop')
LABELS = np.zeros(SIZE, np.uint8)
LABELS[:2], LABELS[5:25, 5:25], LABELS[35:55, 5:25], LABELS[20:50, 40:70] = 255, 1, 1, 2
STROKES = np.full(SIZE, 255, np.uint8)
STROKES[10, 8:22], STROKES[30, 45:65], STROKES[58] = 1, 2, 0


def listing(folder, names=NAMES):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / 'classes.txt').write_text('\n'.join(names), encoding='utf-8')
    return folder / 'classes.txt'


def read(root, array=None, folder='labels', **options):
    save(root / 'images/a.png', photo())
    if array is not None:
        save(root / folder / 'a.png', array)
    found = survey(root / 'images', [(root / folder, ReadOptions(**options))]).require_sound()
    return found.classes, found.samples[0].read_annotation()


def categories(annotation):
    return [item.category for item in annotation.objects]


def test_one_object_per_piece_of_each_class():
    annotation = annotation_from_labels(LABELS)
    assert categories(annotation) == [1, 1, 2] and np.array_equal(annotation.draw(SIZE), LABELS)


def test_values_are_classes_only_where_names_are_given(tmp_path):
    classes, annotation = read(tmp_path, LABELS, pixels='masks')
    assert (classes, categories(annotation), annotation.ignored.area) == (ONE_CLASS, [1, 1, 1], 160)
    for given in (NAMES, NAMES[1:], listing(tmp_path / 'lists'), ('__ignore__', *NAMES)):
        classes, annotation = read(tmp_path, pixels='masks', classes=given)
        assert classes == NAMES and np.array_equal(annotation.draw(SIZE), LABELS)
    listing(tmp_path)
    assert read(tmp_path, pixels='masks')[0] == NAMES
    assert categories(read(tmp_path, pixels='masks', merge_classes=True)[1]) == [1, 1, 1]
    assert categories(read(tmp_path, pixels='masks', foreground=['crop'])[1]) == [1]
    with pytest.raises(InputError, match=r'a\.png: holds 2, but the classes'):
        read(tmp_path, pixels='masks', classes=['weed'])


@pytest.mark.parametrize(('names', 'expected'), [(NAMES[:2], NAMES[:2]), (NAMES, ONE_CLASS)])
def test_black_and_white_masks_beside_a_list(tmp_path, names, expected):
    listing(tmp_path, names)
    classes, annotation = read(tmp_path, rectangle() * np.uint8(255), pixels='masks')
    assert classes == expected and np.array_equal(annotation.draw(SIZE), rectangle())


def test_colours_by_their_label_map(tmp_path):
    rows = '# label:color_rgb:parts:actions\nbackground:0,0,0::\nweed:9,9,9::\ncrop:250,50,83::\n'
    (tmp_path / 'labelmap.txt').write_text(rows)
    colors = np.array([(0, 0, 0), (9, 9, 9), (250, 50, 83)], np.uint8)
    classes, annotation = read(tmp_path, colors[LABELS % 255], pixels='masks')
    assert classes == NAMES and np.array_equal(annotation.draw(SIZE), LABELS % 255)


def test_scribbles_in_mmseg_style(tmp_path):
    assert categories(read(tmp_path, STROKES)[1]) == [1, 1]
    listing(tmp_path)
    assert np.array_equal(read(tmp_path)[1].draw(SIZE), STROKES)
    assert read(tmp_path, np.where(STROKES, 255, 0).astype(np.uint8))[1].kind == 'no object'
    with pytest.raises(InputError, match='is a scribble'):
        read(tmp_path, STROKES, pixels='masks')
    with pytest.raises(InputError, match='--pixels masks'):
        read(tmp_path, LABELS % 255)


@pytest.mark.parametrize(('labels', 'kind'), [(LABELS, 'mask'), (STROKES, 'scribbles')])
def test_a_stock_data_sets_label_maps(tmp_path, labels, kind):
    names = ('road', 'back', 'ignore')
    entry = PixelFile(save(tmp_path / 'm.png', labels), 'a'), ReadOptions('labels', classes=names)
    sample = Sample('a', save(tmp_path / 'a.png', photo()), [entry], classes=names).inspected()
    assert sample.kind == kind and np.array_equal(sample.read_annotation().draw(SIZE), labels)


def test_keys_of_stored_label_pools_never_change(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / 'fixtures/version_1.zip').extractall(tmp_path)
    train = tmp_path / 'data/train'
    shapes = [
        ('a', 'point', [[9, 9]]),
        ('bg', 'point', [[2, 40]]),
        ('a', 'box', [[5, 5], [40, 30]]),
    ]
    shapes += [('a', 'stroke', [[0, 3], [20.3, 17.7]]), ('bg', 'stroke', [[50, 40], [79, 59]])]
    exports.to_labelme(tmp_path / 'x', shapes).rename(tmp_path / 'x/000.json')
    keys = [
        survey(train / 'images', [(source, ReadOptions())]).samples[0].key
        for source in (train / 'scribbles', tmp_path / 'x')
    ]
    assert keys == ['c425488d7a91c42b29607756ed9cf77f', '65202d04355f795a7a1f62f45817b1ad']


@pytest.fixture
def predicted(tmp_path):
    maps = {'a': np.roll(LABELS % 255, (3, 2), (0, 1)), 'b': (LABELS == 2).astype(np.uint8)}
    listing(tmp_path / 'out')
    (tmp_path / 'out/classes').mkdir()
    for name, labels in maps.items():
        save(tmp_path / f'set/masks/{name}.png', LABELS)
        (tmp_path / f'out/classes/{name}.png').write_bytes(encode_class_map(labels))
    return list(maps.values())


def test_class_scores_equal_mmseg(tmp_path, predicted):
    import torch
    from mmseg.evaluation import IoUMetric

    truth = torch.tensor(LABELS)
    areas = [IoUMetric.intersect_and_union(torch.tensor(p), truth, 3, 255) for p in predicted]
    totals = map(sum, zip(*areas, strict=True))
    expected = IoUMetric.total_area_to_metrics(*totals, ['mIoU', 'mDice'])
    files = {'json_file': tmp_path / 'a.json', 'csv_file': tmp_path / 'a.csv'}
    rows = apis.evaluate(tmp_path / 'out/classes', tmp_path / 'set/masks', **files)
    row = json.loads(files['json_file'].read_text())
    for key in ('IoU', 'Dice'):
        assert [row[f'{key}/{name}'] for name in NAMES] == pytest.approx(expected[key])
        assert row[f'm{key}'] == pytest.approx(expected[key].mean())
    assert f'{row["IoU/weed"]:.4f} | {row["Dice/weed"]:.4f}' in format_table(rows)
    lines = files['csv_file'].read_text(encoding='utf-8-sig').splitlines()
    assert float(list(csv.DictReader(lines))[1]['IoU/crop']) == 0


def test_classes_are_matched_by_name(tmp_path):
    listing(tmp_path / 'set')
    listing(tmp_path / 'out', ('background', 'crop', 'weed'))
    save(tmp_path / 'set/masks/a.png', LABELS)
    save(tmp_path / 'out/classes/a.png', np.array([0, 2, 1], np.uint8)[LABELS % 255])
    assert apis.evaluate(tmp_path / 'out/classes', tmp_path / 'set/masks')['classes']['mIoU'] == 1


def test_grey_maps_are_scored_on_any_object(tmp_path):
    save(tmp_path / 'masks/a.png', LABELS)
    save(tmp_path / 'grey/a.png', (LABELS > 0) * np.uint8(200))
    listing(tmp_path / 'grey', ONE_CLASS)
    for classes in (NAMES, ()):
        row = apis.evaluate(tmp_path / 'grey', tmp_path / 'masks', classes=classes)['grey']
        assert (row['MAE'], row['BIoU'], 'mIoU' in row) == (0, 1, False)


@pytest.mark.parametrize('kind', ['points', 'scribbles', 'boxes'])
def test_simulated_marks_lie_on_their_classes(tmp_path, kind):
    save(tmp_path / 'masks/a.png', LABELS)
    apis.simulate(tmp_path / 'masks', kind, tmp_path, classes=NAMES[1:])
    classes, annotation = read(tmp_path, folder=kind)
    assert (classes, categories(annotation)) == (NAMES, [1, 1, 2])
    marks = annotation.draw_marks(SIZE)
    assert np.array_equal(marks[marks != 255], LABELS[marks != 255])
