"""Small folders of photos with finished shapes, which are labelled without SAM."""

import csv
import zlib
from pathlib import Path

import numpy as np
from helpers import HOOK, TINY_VIT, labelme, photo, save, write_json
from PIL import Image

from mmseg_see.cli import main

LEFT = [[5, 10], [30, 10], [30, 50], [5, 50]]
RIGHT = [[45, 10], [70, 10], [70, 50], [45, 50]]
QUICK_FIT = {'epochs': 1, 'size': 64, 'options': TINY_VIT | {HOOK: None}}


def batch(folder, **classes):
    """``a='cat dog'`` is the image a, with a cat on its left and a dog on its right."""
    for name, words in classes.items():
        seed = zlib.crc32(f'{folder}/{name}'.encode(errors='replace'))
        save(Path(folder, f'{name}.png'), photo(seed=seed))
        shapes = [(x, 'polygon', at) for x, at in zip(words.split(), (LEFT, RIGHT), strict=False)]
        if shapes:
            write_json(Path(folder, f'{name}.json'), labelme(*shapes))
    return folder


def command(*words):
    return main(list(map(str, words)))


def label(folder, *flags):
    return command('label', folder, folder, '--out', 'out', *flags)


def pixels(path):
    return np.array(Image.open(path))


def paint(path, value, window=np.s_[52:58, 48:60]):
    """Edit a PNG as a paint program would, and return its bytes."""
    image, values = Image.open(path), pixels(path)
    values[window] = value
    edited = Image.fromarray(values)
    if image.mode == 'P':
        edited.putpalette(image.getpalette())
    return save(Path(path), edited).read_bytes()


def class_names(out='out'):
    return Path(out, 'classes.txt').read_text(encoding='utf-8').split()


def shown(name):
    """The classes on the left and on the right of a class map."""
    return ' '.join(class_names()[i] for i in pixels(f'out/classes/{name}.png')[30, [15, 55]])


def read_table(path):
    return list(csv.DictReader(Path(path).read_text(encoding='utf-8-sig').splitlines()))


def listed():
    return {row['name']: row['reason'] for row in read_table('out/scores.csv')}


def contents(folder):
    """Of the files that a user sees."""
    files = {path.relative_to(folder).as_posix(): path for path in Path(folder).rglob('*')}
    return {n: x.read_bytes() for n, x in files.items() if x.is_file() and '/.' not in f'/{n}'}
