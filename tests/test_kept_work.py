"""No command loses what is in its output folder."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import (
    QUICK_FIT,
    batch,
    class_names,
    command,
    contents,
    label,
    listed,
    paint,
    pixels,
    read_table,
    shown,
)
from helpers import SAM, labelme, photo, rectangle, save, write_json

from mmseg_see import apis
from mmseg_see.annotations import Supervision
from mmseg_see.apis.configs import load_config
from mmseg_see.datasets.dataset import SEEDataset
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.masks import encode_class_map

EDITED, GIVEN = 'the mask was edited by hand', 'the mask was given'


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(run):
    return run / 'epoch_3.pth'


def coco_areas():
    document = json.loads(Path('out/coco.json').read_text())
    names = {image['id']: image['file_name'] for image in document['images']}
    areas = dict.fromkeys(names.values(), 0)
    for item in document['annotations']:
        areas[names[item['image_id']]] += item['area']
    return areas


def test_masks_of_other_calls_stay_and_are_listed():
    assert label(batch('one', a='cat', b='cat'), '--coco') == 0
    before = contents('out/masks')
    assert command('label', 'one/a.png', 'one', '--out', 'out') == 0
    assert label(batch('two', c='cat')) == 0
    assert before.items() < contents('out/masks').items()
    assert list(listed()) == ['a', 'b', 'c'] and list(coco_areas()) == ['a.png', 'b.png', 'c.png']
    assert '"name": "b"' in Path('out/report.html').read_text(encoding='utf-8')
    Path('out/masks/b.png').unlink()
    assert label('two') == 0
    assert list(listed()) == ['a', 'c'] and list(coco_areas()) == ['a.png', 'c.png']


def test_prune_says_what_it_deletes_and_spares_edits(capsys):
    label(batch('one', gone='cat dog', edited='cat'), '--yolo', '--labelme')
    paint('out/masks/edited.png', 255)
    assert label(batch('two', new='dog'), '--prune') == 0
    assert 'Deleted the masks of 1 images: gone.' in capsys.readouterr().err
    assert not list(Path('out').rglob('gone.*'))
    assert listed() == {'edited': EDITED, 'new': GIVEN}
    assert shown('edited') == 'cat background'


def test_an_edited_mask_is_finished_until_it_is_deleted():
    save(Path('in/a.png'), photo())
    write_json(Path('in/a.json'), labelme(('cat', 'rectangle', [[10, 10], [40, 40]])))
    sam = ['--sam', SAM['model'], '--sam-size', SAM['size'], '--coco']
    label('in', *sam, '--views', 1)
    first, edited = Path('out/masks/a.png').read_bytes(), paint('out/masks/a.png', 255)
    assert label('in', *sam, '--views', 2) == 0
    assert Path('out/masks/a.png').read_bytes() == edited and listed() == {'a': EDITED}
    assert coco_areas() == {'a.png': np.count_nonzero(pixels('out/masks/a.png'))}
    Path('out/masks/a.png').unlink()
    label('in', *sam, '--views', 1)
    assert Path('out/masks/a.png').read_bytes() == first and listed()['a'] != EDITED


def test_what_is_added_to_a_mask_takes_the_nearest_class():
    label(batch('in', a='cat dog'))
    edited = paint('out/masks/a.png', 255)
    label('in')
    assert Path('out/masks/a.png').read_bytes() == edited
    assert class_names()[pixels('out/classes/a.png')[55, 55]] == 'dog'


@pytest.mark.parametrize('flags', [[], ['--merge-classes']])
def test_an_edited_class_map_keeps_its_meaning(flags):
    label(batch('in', a='cat dog'))
    edited = paint('out/classes/a.png', 1)
    assert label(batch('in', b='ant'), *flags) == 0  # it would sort before the others
    assert pixels('out/masks/a.png')[55, 55] == 255
    assert label('in', '--labelme') == 0
    assert Path('out/classes/a.png').read_bytes() == edited
    assert class_names() == ['background', 'cat', 'dog', 'ant']
    shapes = json.loads(Path('out/labelme/a.json').read_text())['shapes']
    assert [shape['label'] for shape in shapes] == ['cat', 'cat', 'dog']


def test_a_mask_put_into_the_folder_is_finished():
    label(batch('in', a='cat', b=''))
    given = save(Path('out/masks/b.png'), rectangle()).read_bytes()
    for _ in range(2):
        assert label(batch('in', b='cat')) == 0
        assert Path('out/masks/b.png').read_bytes() == given and listed()['b'] == EDITED


def test_with_classes_it_must_be_a_class_map(capsys):
    label(batch('in', a='cat dog', b=''))
    save(Path('out/masks/b.png'), rectangle())
    assert label('in') == 1
    assert 'Delete it, and draw them in classes/b.png' in capsys.readouterr().err
    Path('out/masks/b.png').unlink()
    Path('out/classes/b.png').write_bytes(encode_class_map(rectangle() * 2))
    assert label('in') == 0
    assert shown('b') == 'background dog'
    assert np.array_equal(pixels('out/masks/b.png') > 0, rectangle())


def test_other_edited_files_are_left_alone_or_refused(capsys):
    label(batch('in', a='cat'), '--labelme')
    Path('out/labelme/a.json').write_text('mine')
    assert label('in') == 0
    assert 'left alone: labelme/a.json' in capsys.readouterr().err
    Path('out/scores.csv').write_text('mine')
    assert label('in') == 1
    assert Path('out/labelme/a.json').read_text() == Path('out/scores.csv').read_text() == 'mine'


def test_fit_trains_on_an_edited_mask_as_a_full_one():
    label(batch('in', a='cat dog', b='cat dog'))
    write_json(Path('in/a.json'), labelme(('cat', 'point', [[15, 30]])))
    edited = paint('out/masks/a.png', 255)
    apis.fit('in', 'in', 'out', **QUICK_FIT)
    settings = load_config('out/config.py').train_dataloader.dataset
    sample = SEEDataset(**{k: settings[k] for k in ('images', 'annotations', 'metainfo')}).samples[
        0
    ]
    assert sample.supervision is Supervision.COMPLETE
    assert np.array_equal(sample.read_annotation().draw((60, 80)), pixels('out/classes/a.png'))
    assert Path('out/masks/a.png').read_bytes() == edited


def test_a_later_batch_adds_its_classes_at_the_end():
    label(batch('one', a='dog'))
    assert not Path('out/classes.txt').exists()
    label(batch('two', b='cat dog'))
    label(batch('three', c='ant cat'))
    assert class_names() == ['background', 'dog', 'cat', 'ant']
    assert list(map(shown, 'abc')) == ['dog background', 'cat dog', 'ant cat']


def test_label_maps_with_other_numbers_are_matched_by_name_or_refused(capsys):
    label(batch('one', a='dog eel'))
    save(Path('maps/b.png'), rectangle().astype(np.uint8) * 2)
    Path('maps/classes.txt').write_text('background\ncat\ndog\n')
    words = ['label', batch('two', b=''), 'maps', '--out', 'out', '--pixels']
    assert command(*words, 'labels') == 1
    assert 'Use --pixels masks' in capsys.readouterr().err
    assert command(*words, 'masks') == 0
    assert shown('b') == 'background dog'


def test_merging_classes_and_back_loses_none():
    label(batch('one', a='cat dog'))
    label(batch('two', b='ant eel'), '--merge-classes')
    assert not Path('out/classes.txt').exists() and not contents('out/classes')
    label('two')
    assert list(map(shown, 'ab')) == ['cat dog', 'ant eel']


def test_merged_masks_are_not_given_another_batchs_class():
    label(batch('one', a='cat dog'), '--merge-classes')
    label(batch('two', b='ant eel'))
    assert list(map(shown, 'ab')) == ['object object', 'ant eel']


def test_label_and_predict_keep_out_of_each_others_folders(model):
    label(batch('in', a='cat'))
    apis.predict(model, 'in', 'predicted')
    before = contents('.')
    with pytest.raises(InputError, match='holds the masks from `label`'):
        apis.predict(model, 'in', 'out')
    for function in (apis.label, apis.fit):
        with pytest.raises(InputError, match='holds the masks from `predict`'):
            function('in', 'in', 'predicted')
    assert contents('.') == before


def test_other_images_with_the_same_names_are_refused(model):
    label(batch('one', a='cat'))
    apis.predict(model, 'one', 'predicted')
    batch('two', a='cat cat')
    before = contents('.')
    with pytest.raises(InputError, match='other images with the same names: a'):
        apis.predict(model, 'two', 'predicted')
    with pytest.raises(InputError, match='other images with the same names: a'):
        apis.label('two', 'two', 'out')
    assert contents('.') == before


def test_predict_refreshes_overlays_and_keeps_edits(model):
    batch('in', a='', b='')
    apis.predict(model, 'in', 'out', overlays=True, threshold=1e-6)
    before, edited = contents('out/overlays'), paint('out/masks/b.png', 0)
    apis.predict(model, 'in', 'out', threshold=1 - 1e-6)
    assert Path('out/overlays/a.jpg').read_bytes() != before['a.jpg']
    assert Path('out/masks/b.png').read_bytes() == edited
    assert [row['area'] for row in read_table('out/objects.csv')] == ['0', str(60 * 80 - 72)]


@pytest.fixture(scope='module')
def first_fit(tmp_path_factory):
    root = tmp_path_factory.mktemp('first_fit')
    photos = batch(root / 'in', a='cat', b='cat', c='')
    apis.fit(photos, photos, root / 'out', yolo=True, **QUICK_FIT)
    return root


def test_a_second_fit_moves_the_first_model_and_its_export_aside(first_fit):
    pytest.importorskip('onnxruntime')
    shutil.copytree(first_fit, '.', symlinks=True, dirs_exist_ok=True)
    apis.export('out/model.pth')
    before = contents('out')
    longer = QUICK_FIT | {'epochs': 2}
    assert apis.fit('in', 'in', 'out', dry_run=True, **longer) is None
    after = contents('out')
    assert b'max_epochs=2' in after.pop('planned_config.py') and after == before

    assert apis.fit('in', 'in', 'out', **longer).read_bytes() != before['model.pth']
    (aside,) = Path('out/earlier').iterdir()
    for name in ('model.pth', 'config.py', 'export/model.onnx'):
        assert (aside / name).read_bytes() == before[name]
    assert not Path('out/export').exists() and not Path('out/planned_config.py').exists()
    assert 'max_epochs=2' in Path('out/config.py').read_text()


def test_a_renamed_photos_folder_is_not_trained_on_again(first_fit):
    shutil.copytree(first_fit, '.', symlinks=True, dirs_exist_ok=True)
    before = contents('out/runs')
    Path('in').rename('renamed')
    apis.fit('renamed', 'renamed', 'out', **QUICK_FIT)
    assert contents('out/runs') == before and not Path('out/earlier').exists()
    assert Path('out/yolo/images/c.png').samefile('renamed/c.png')
    apis.label('renamed', 'renamed', 'out')
    assert sorted(listed()) == sorted(path.stem for path in Path('out/masks').iterdir())
    assert len(listed()) == 3


# Stops just before a finished file gets its name, and waits there to be killed.
STALLED = """
import os, sys, time
from mmseg_see.cli import main

def stall(event, arguments):
    if event == 'os.rename' and str(arguments[1]).endswith(sys.argv[1]):
        print('stalled', flush=True)
        time.sleep(100)

sys.addaudithook(stall)
main(['label', 'in', 'in', '--out', 'out'])
"""


def test_a_second_command_is_refused_and_a_killed_one_is_completed(capsys):
    label(batch('in', a='cat dog', b='cat'))
    batch('in', b='dog dog', c='ant')
    words = [sys.executable, '-c', STALLED, 'classes/b.png']
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as other:
        try:
            assert other.stdout.readline() == 'stalled\n'
            assert label('in') == 1
        finally:
            other.kill()
    assert 'another mmseg-see command is writing here' in capsys.readouterr().err
    assert label('in') == 0
    assert not list(Path('out').rglob('.partial-*'))
    shutil.move('out', 'resumed')
    label('in')
    assert contents('resumed') == contents('out')
