"""Names as tools change them, and files that are neither images nor annotations."""

import os
import sys
import time

import exports
import pytest
from exports import BOX
from helpers import photo, save

from mmseg_see.annotations import ReadOptions, survey
from mmseg_see.annotations.pairing import ImageIndex

ROW = '0 .5 .5 .4 .4\n'


def kinds(images, labels):
    found = survey(images, [(labels, ReadOptions())]).require_sound()
    return {sample.name: sample.kind for sample in found.samples}


@pytest.mark.parametrize(
    ('stems', 'name', 'expected'),
    [
        (['my yard'], 'images/3fa9c01d-my_yard.jpg', 'my yard'),
        (['siteA/a'], '/data/upload/3/3fa9c01d-a.jpg', 'siteA/a'),
        (['my yard'], f'my-yard_jpg.rf.{"0f" * 16}.jpg', 'my yard'),
        (['a', '20240101-a'], '20240101-a.jpg', '20240101-a'),
        (['siteA/a'], 'siteB/a.png', None),
        (['siteA/day1/a'], 'siteB/day1/a.png', None),
        (['siteA/a', 'siteB/a'], 'C:\\work\\siteB\\a.png', 'siteB/a'),
        (['train/images/a', 'valid/images/a'], 'valid/labels/a.txt', 'valid/images/a'),
        (['images/train/a', 'images/val/a'], 'val/a.txt', 'images/val/a'),
    ],
)
def test_a_name_finds_its_image(stems, name, expected):
    match = ImageIndex(stems).find(None, [name], 'export')
    assert (match and match.stem) == expected


def test_equal_names_in_many_folders_pair_quickly():
    stems = [f'case{number}/image' for number in range(3000)]
    start = time.process_time()
    index = ImageIndex(stems)
    assert [index.find(None, [f'/old/{stem}.png'], '').stem for stem in stems] == stems
    assert time.process_time() - start < 2


def test_a_yolo_root_with_notes(tmp_path):
    for split, row in (('train', ROW), ('valid', '')):
        save(tmp_path / f'{split}/images/a.png', photo())
        (tmp_path / split / 'labels').mkdir()
        (tmp_path / split / 'labels/a.txt').write_text(row)
    (tmp_path / 'README.roboflow.txt').write_text('1. Some notes\n')
    (tmp_path / 'train/labels/notes.txt').write_bytes(b'caf\xe9')
    assert kinds(tmp_path, tmp_path) == {'train/images/a': 'boxes', 'valid/images/a': 'no object'}
    assert kinds(tmp_path / 'train/images', tmp_path) == {'a': 'boxes'}


def test_cvat_subsets(tmp_path):
    for subset in ('Train', 'Test'):
        save(tmp_path / f'images/{subset}/a.png', photo())
    path = exports.to_cvat(tmp_path, [BOX])
    path.write_text(path.read_text().replace('name=', 'subset="Train" name='))
    assert kinds(tmp_path / 'images', path) == {'Test/a': 'unlabelled', 'Train/a': 'boxes'}


def test_skipped_files_are_named(tmp_path):
    save(tmp_path / 'a.png', photo())
    for name in ('b.cr2', 'Thumbs.db', 'notes.txt'):
        (tmp_path / name).write_text('x')
    found = survey(tmp_path)
    assert found.skipped == [tmp_path / 'b.cr2'] and '1 skipped' in found.describe()


@pytest.mark.skipif(sys.platform != 'linux', reason='other systems refuse such names')
def test_names_that_are_not_utf8(tmp_path):
    name = os.fsdecode(b'caf\xe9')
    save(tmp_path / f'{name}.png', photo())
    for stem in (name, f'{name}2'):
        (tmp_path / f'{stem}.txt').write_text(ROW)
    text = survey(tmp_path, [(tmp_path, ReadOptions())]).require_sound().describe()
    assert b'1 images: 1 boxes' in text.encode() and '1 without an image' in text
